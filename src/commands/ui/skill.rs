//! One skill's page.

use askama::Template;
use registry_client::Result;
use registry_runtime::{Blocked, Skill, Step};

use super::grants::{Grants, Wallet};
use super::page::{self, Reply, Visit};
use super::settings::Entry;
use crate::render;

const MOST_FILES: usize = 500;

#[derive(Template)]
#[template(path = "skill.html")]
struct SkillPage<'a> {
    skill: &'a Skill,
    files: Vec<String>,
    /// The registries that signed it.
    registries: Vec<String>,
    steps: Vec<Step>,
    grants: Grants,
    wallet: Wallet,
    entry: Option<Entry>,
}

impl SkillPage<'_> {
    fn lacks_config(&self) -> bool {
        self.skill.missing.iter().any(|missing| missing.kind == "config")
    }
}

pub(super) fn show(visit: &Visit) -> Result<Reply> {
    let ((runtime, skill), client) = (visit.skill()?, visit.client()?);
    let registries: Vec<_> = client.examine(&skill.path)?.registries.iter().map(ToString::to_string).collect();
    let page = SkillPage {
        files: skill.files(MOST_FILES),
        // A skill that is blocked has none.
        steps: runtime.install_steps(&skill).unwrap_or_default(),
        grants: Grants::of(&runtime, &skill)?,
        wallet: Wallet::of(&runtime, &skill, &registries)?,
        entry: Entry::of(&client, &runtime, &skill)?,
        registries,
        skill: &skill,
    };
    page::show(&skill.name, &page)
}
