//! What every page shares: the fields that were sent, the frame, and how text is shown.

use std::fmt::Display;

use askama::Template;
use registry_client::{Client, Error, ErrorKind, Result};
use registry_protocol::visible;
use registry_runtime::{Options, Runtime, Skill};
use url::form_urlencoded;

pub(super) const STYLE: &str = include_str!("../../../registry-server/assets/site.css");
pub(super) const ICON: &str = include_str!("../../../registry-server/assets/icon.svg");

/// One request, with the fields of its query or its form.
pub(super) struct Visit {
    pub(super) options: Options,
    fields: Vec<(String, String)>,
}

pub(super) struct Content {
    title: String,
    body: String,
}

pub(super) enum Reply {
    Page(Content),
    Done { notice: String, next: String },
    Quit,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    content: &'a Content,
    page: &'a str,
    notice: Option<String>,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure<'a> {
    error: &'a Error,
}

/// With each hidden character spelled out. The template then escapes it.
pub(super) fn shown(text: impl Display) -> String {
    text.to_string().lines().map(visible).collect::<Vec<_>>().join("\n")
}

fn link(page: &str, fields: &[(&str, &str)]) -> String {
    format!("{page}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish())
}

pub(super) fn skill_link(skill: &Skill) -> String {
    link("skill", &[("skill", &skill.path.to_string_lossy())])
}

pub(super) fn file_link(skill: &Skill, file: &str) -> String {
    link("file", &[("skill", &skill.path.to_string_lossy()), ("file", file)])
}

pub(super) fn show(title: &str, page: &impl Template) -> Result<Reply> {
    Ok(Reply::Page(Content { title: title.to_owned(), body: page.render().map_err(Error::failed)? }))
}

pub(super) fn done(notice: impl Into<String>, next: impl Into<String>) -> Result<Reply> {
    Ok(Reply::Done { notice: notice.into(), next: next.into() })
}

pub(super) fn failure(error: &Error) -> Content {
    Content { title: "Not done".to_owned(), body: Failure { error }.to_string() }
}

impl Content {
    pub(super) fn framed(&self, page: &str, notice: Option<String>) -> String {
        Frame { content: self, page, notice }.to_string()
    }
}

impl Visit {
    pub(super) fn new(options: Options, fields: &[u8]) -> Self {
        Self { options, fields: form_urlencoded::parse(fields).into_owned().collect() }
    }

    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it was not sent.
    pub(super) fn field<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().unwrap_or_default()
    }

    pub(super) fn client(&self) -> Result<Client> {
        Client::open(self.options.client.clone())
    }

    /// The skills as they are now.
    pub(super) fn runtime(&self) -> Result<Runtime> {
        Runtime::open(self.options.clone())
    }

    /// The one whose folder the request names. No other folder can be reached.
    pub(super) fn skill(&self) -> Result<(Runtime, Skill)> {
        let runtime = self.runtime()?;
        let skill = runtime.find(self.field("skill")).cloned();
        let gone =
            |_| Error::new(ErrorKind::NotFound, "that skill is not here").hint("it may have been removed or disabled");
        Ok((runtime, skill.map_err(gone)?))
    }
}
