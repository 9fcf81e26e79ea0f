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

/// None if it has several kinds. A browser sends every one as CRLF, so those could not be kept.
fn line_ending(text: &str) -> Option<&'static str> {
    let [pairs, returns, feeds] = ["\r\n", "\r", "\n"].map(|ending| text.matches(ending).count());
    match returns {
        0 => Some("\n"),
        _ if returns == pairs && feeds == pairs => Some("\r\n"),
        _ => None,
    }
}

/// What agents would trip over in a `SKILL.md` that can still be read.
fn caution(text: &str) -> &'static str {
    let fields = Declared::frontmatter(text.as_bytes());
    match fields.is_some_and(|fields| {
        ["name", "description"].iter().all(|key| fields.get(*key).is_some_and(|it| it.is_string()))
    }) {
        true => "",
        false => " Many agents will skip it, until it starts with valid YAML that has a name and a description.",
    }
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
    let (old, sent) = (skill.read(file), visit.field("text"));
    let hash = Hash::of(old.as_deref().unwrap_or_default());
    let write = || {
        let old = old.as_deref().map_err(|error| format!("{}.", error.message))?;
        let ending = text_of(old).and_then(line_ending).ok_or("The file is not text with one kind of line ending.")?;
        if visit.field("hash") != hash.to_string() {
            return Err(
                "The file has changed on disk since you opened it. Save again to replace that change.".to_owned()
            );
        }
        let (text, is_manifest) = (sent.replace("\r\n", ending), file.eq_ignore_ascii_case("SKILL.md"));
        if is_manifest {
            Declared::parse(text.as_bytes()).map_err(|error| format!("{error}."))?;
        }
        std::fs::write(skill.path.join(file), &text).map_err(|error| format!("It can't be written: {error}."))?;
        Ok(if is_manifest { caution(&text) } else { "" })
    };
    match write() {
        Ok(caution) => page::done(format!("{file} is saved.{caution}"), page::skill_link(&skill)),
        Err(cause) => page::show(file, &File { skill: &skill, file, text: Some(sent), hash, problem: Some(cause) }),
    }
}
