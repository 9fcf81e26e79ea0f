//! A publisher's Markdown as HTML that runs nothing, loads nothing and hides nothing.

use pulldown_cmark::{CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use url::Url;

use super::text::shown;

/// Past this, the page links to the file.
pub(super) const MOST_BYTES: usize = 200_000;
/// Browsers, and the sanitiser, slow down on deeper nesting.
const DEEPEST: usize = 32;

/// The page has its own first two levels.
fn demote(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

/// A relative link leads to the skill's own file, under `files`, and to no other page of the registry.
fn resolve<'a>(files: &str, target: CowStr<'a>) -> CowStr<'a> {
    if Url::parse(&target).is_ok() {
        return target;
    }
    let joined = Url::parse(&format!("https://registry.invalid{files}")).and_then(|base| base.join(&target)).ok();
    let inside = joined.filter(|url| {
        url.host_str() == Some("registry.invalid") && url.path().starts_with(files) && url.path() != files
    });
    inside.map_or_else(|| format!("{files}SKILL.md"), |url| url.path().to_owned()).into()
}

/// `files` is the path of the skill's file browser, with its closing slash.
pub(super) fn render(markdown: &str, files: &str) -> String {
    let markdown = &markdown[..markdown.floor_char_boundary(MOST_BYTES)];
    let html = |text: String| Event::InlineHtml(text.into());
    let mut depth = 0;
    let events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter_map(|event| {
            depth += usize::from(matches!(event, Event::Start(_)));
            let is_too_deep = depth > DEEPEST && matches!(event, Event::Start(_) | Event::End(_));
            depth -= usize::from(matches!(event, Event::End(_)));
            Some(match event {
                _ if is_too_deep => return None,
                // An agent reads comments and tags as text, so a reviewer must too.
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => html(shown(text).to_string()),
                Event::Code(text) => html(format!("<code>{}</code>", shown(text))),
                Event::Start(Tag::HtmlBlock) => html("<pre>".to_owned()),
                Event::End(TagEnd::HtmlBlock) => html("</pre>".to_owned()),
                // An image becomes a link to itself: loading it would tell its host who is reading.
                Event::Start(
                    Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
                ) => {
                    let is_email = link_type == pulldown_cmark::LinkType::Email;
                    Event::Start(Tag::Link {
                        link_type,
                        dest_url: if is_email { dest_url } else { resolve(files, dest_url) },
                        title,
                        id,
                    })
                }
                Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
                Event::Start(Tag::Heading { level, id, classes, attrs }) => {
                    Event::Start(Tag::Heading { level: demote(level), id, classes, attrs })
                }
                Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(demote(level))),
                other => other,
            })
        });
    let mut unchecked = String::new();
    pulldown_cmark::html::push_html(&mut unchecked, events);
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .rm_tags(["img", "area", "map"])
        .url_schemes(["http", "https", "mailto"].into())
        .add_allowed_classes("span", ["unseen"]);
    sanitiser.link_rel(Some("nofollow noopener noreferrer")).clean(&unchecked).to_string()
}

#[cfg(test)]
mod tests {
    use super::render;

    #[test]
    fn markup_stays_text_images_become_links_and_links_stay_harmless() {
        for (markdown, html) in [
            ("<!-- note -->", "<pre>&lt;!-- note --&gt;</pre>"),
            ("a<img src=x>\u{202e}", r#"a&lt;img src=x&gt;<span class="unseen">U+202E</span>"#),
            ("![chart](https://example.com/a.png)", r#"<a href="https://example.com/a.png""#),
            ("[a](javascript:void(0))", "<a rel="),
            ("[a](docs/b%20c.md#top)", r#"href="/f/docs/b%20c.md""#),
            ("[a](../../logout) [b](//example.com)", r#"href="/f/SKILL.md""#),
            ("# Title", "<h3>Title</h3>"),
        ] {
            assert!(render(markdown, "/f/").contains(html), "{}", render(markdown, "/f/"));
        }
        assert_eq!(render(&(">".repeat(100_000) + " deep"), "/f/").matches("<blockquote>").count(), 32);
    }
}
