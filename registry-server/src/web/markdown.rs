//! A publisher's Markdown as HTML that runs nothing, loads nothing and hides nothing.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use url::Url;

use super::text::shown;

/// Past this, the page links to the file.
pub(super) const MOST_BYTES: usize = 200_000;
/// Browsers, and the sanitiser, slow down on deeper nesting.
const DEEPEST: usize = 32;
/// A short row is filled up with empty cells, so a few bytes can ask for any number.
const MOST_CELLS: usize = 100_000;
/// Keeps a publisher's anchors apart from the page's own.
const ID_PREFIX: &str = "md-";

/// The page has its own first two levels.
fn demote(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

/// Tables are left as text if they could have too many cells.
fn options(markdown: &str) -> Options {
    let (mut columns, mut cells) = (0, 0);
    for line in markdown.lines() {
        // A blank line ends a table, and a lone carriage return starts a row.
        columns = if line.is_empty() { 0 } else { columns.max(line.matches('|').count() + 1) };
        cells += columns * (line.matches('\r').count() + 1);
    }
    Options::ENABLE_STRIKETHROUGH | if cells <= MOST_CELLS { Options::ENABLE_TABLES } else { Options::empty() }
}

/// A heading's anchor, as GitHub makes it.
fn slug(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.flat_map(char::to_lowercase).map(|c| if c == ' ' { '-' } else { c }).collect()
}

/// Each heading's anchor, in order. One that comes again is numbered.
fn anchors(markdown: &str, options: Options) -> Vec<String> {
    let (mut anchors, mut heading, mut uses) = (Vec::new(), None, HashMap::new());
    for event in Parser::new_ext(markdown, options) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(heading)) => heading.push_str(&text),
            (Event::End(TagEnd::Heading(_)), _) => {
                let slug = slug(&heading.take().unwrap_or_default());
                let earlier = *uses.entry(slug.clone()).and_modify(|count| *count += 1).or_insert(0);
                anchors.push(if earlier == 0 { slug } else { format!("{slug}-{earlier}") });
            }
            _ => {}
        }
    }
    anchors
}

/// A relative link leads to the skill's own file, under `files`, and to no other page of the registry.
fn resolve<'a>(files: &str, target: CowStr<'a>) -> CowStr<'a> {
    if Url::parse(&target).is_ok() {
        return target;
    }
    if let Some(anchor) = target.strip_prefix('#') {
        return format!("#{ID_PREFIX}{}", slug(&percent_decode_str(anchor).decode_utf8_lossy())).into();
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
    let options = options(markdown);
    let (mut depth, mut anchors) = (0, anchors(markdown, options).into_iter());
    let events = Parser::new_ext(markdown, options).filter_map(|event| {
        depth += usize::from(matches!(event, Event::Start(_)));
        let is_too_deep = depth > DEEPEST && matches!(event, Event::Start(_) | Event::End(_));
        depth -= usize::from(matches!(event, Event::End(_)));
        let anchor = if matches!(event, Event::Start(Tag::Heading { .. })) { anchors.next() } else { None };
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
            Event::Start(Tag::Heading { level, classes, attrs, .. }) => {
                let id = anchor.map(|anchor| format!("{ID_PREFIX}{anchor}").into());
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
        .add_generic_attributes(["id"])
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
            ("# A `b`, c\n# A b c", r#"<h3 id="md-a-b-c-1">A b c</h3>"#),
            ("[a](#A-b)", r##"href="#md-a-b""##),
        ] {
            assert!(render(markdown, "/f/").contains(html), "{}", render(markdown, "/f/"));
        }
        assert_eq!(render(&(">".repeat(100_000) + " deep"), "/f/").matches("<blockquote>").count(), 32);
        let table = |size| format!("{}|\n{}|\n{}", "|a".repeat(size), "|-".repeat(size), "x\n".repeat(size));
        assert_eq!([20, 500].map(|size| render(&table(size), "/f/").contains("<table>")), [true, false]);
        assert!(
            render(&format!("{}\n{}\n\n{}", table(2), "a|".repeat(200), "- b\n".repeat(600)), "/f/")
                .contains("<table>")
        );
    }
}
