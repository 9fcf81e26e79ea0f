//! Shows a skill's file, and saves a change to one of the user's own.

use askama::Template;
use registry_client::{Error, Result};
use registry_protocol::Hash;
use registry_runtime::Skill;
use registry_scanner::Declared;

use super::page::{self, Reply, Visit};

const LARGEST_SHOWN: usize = 1 << 20;

#[derive(Template)]
#[template(path = "file.html")]
struct File<'a> {
    skill: &'a Skill,
    file: &'a str,
    /// None if it is not text, or is too large.
    text: Option<&'a str>,
    /// Of the file on disk, so that saving never overwrites a change made elsewhere.
    hash: Hash,
    problem: Option<String>,
}

fn text_of(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| text.len() <= LARGEST_SHOWN && !text.contains('\0'))
}

pub(super) fn show(visit: &Visit) -> Result<Reply> {
    let ((_, skill), file) = (visit.skill()?, visit.field("file"));
    let bytes = skill.read(file)?;
    page::show(file, &File { skill: &skill, file, text: text_of(&bytes), hash: Hash::of(&bytes), problem: None })
}

pub(super) fn save(visit: &Visit) -> Result<Reply> {
    let ((_, skill), file) = (visit.skill()?, visit.field("file"));
    if !skill.own {
        return Err(Error::failed(format!("`{}` is not your own, so it can't be edited here", skill.name))
            .hint("if you wrote it, run `registry own FOLDER`"));
    }
    let old = skill.read(file)?;
    let Some(old_text) = text_of(&old) else { return Err(Error::failed(format!("{file} can't be edited as text"))) };
    // A browser sends every line ending as CRLF.
    let text = visit.field("text").replace("\r\n", if old_text.contains("\r\n") { "\r\n" } else { "\n" });
    let write = || {
        if visit.field("hash") != Hash::of(&old).to_string() {
            return Err(
                "The file has changed on disk since you opened it. Save again to replace that change.".to_owned()
            );
        }
        if file.eq_ignore_ascii_case("SKILL.md") {
            Declared::parse(text.as_bytes()).map_err(|error| format!("{error}."))?;
        }
        std::fs::write(skill.path.join(file), &text).map_err(|error| format!("It can't be written: {error}."))
    };
    match write() {
        Ok(()) => page::done(format!("{file} is saved."), page::skill_link(&skill)),
        Err(cause) => page::show(
            file,
            &File { skill: &skill, file, text: Some(&text), hash: Hash::of(&old), problem: Some(cause) },
        ),
    }
}
