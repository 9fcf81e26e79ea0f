//! Finding the skill for a task: on the server, in a prompt, in the terminal catalog and on the local page.

mod installed;
mod local_page;
mod meaning;
mod related;
#[cfg(unix)]
mod terminal;

use serde_json::{Value, json};

use crate::harness::*;

const SKILLS: [(&str, &str); 4] = [
    ("minutes", "Summarizes meetings from a transcript."),
    ("pdf-tools", "Splits and merges PDF documents."),
    ("rooms", "Books a room for a meeting."),
    ("weather", "Gives the forecast of rain and temperature for a city."),
];

fn write(user: &User, folder: &str, name: &str, description: &str) {
    user.write(
        &format!("{folder}/{name}/SKILL.md"),
        format!("---\nname: {name}\ndescription: {description}\n---\nSteps.\n"),
    );
}

/// Publishes [`SKILLS`], and gives their author.
fn fill(server: &Server) -> User {
    let author = server.admin();
    for (name, description) in SKILLS {
        write(&author, "src", name, description);
    }
    author.ok("publish src");
    author
}
