//! Reads every `SKILL.md` of a skill, in every dialect.

mod autorun;
mod autorun_files;
mod catalog;
mod declared;
mod frontmatter;
mod lenient;
mod permissions;
mod plugin;
mod snippets;
mod wallet;

use std::collections::BTreeMap;

use registry_protocol::{Hash, Limits, Manifest, Permissions, SkillPath};

pub use self::declared::{Declared, ManifestError};
pub(crate) use self::frontmatter::strict_fault;
use self::frontmatter::{Document, Fault};
pub(crate) use self::snippets::Snippet;
use crate::decode::to_text;
use crate::findings::{Findings, Hit};
use crate::read::is_manifest_name;
use crate::rules::structure::{MANIFEST_INVALID, NESTED_MANIFEST_INVALID, PERMISSION_INVALID};
use crate::{SkillFile, SkillTree};

/// Nobody can review more than this.
const MOST_PERMISSIONS: usize = 1000;

/// The text of a `SKILL.md` after its frontmatter.
pub fn instructions(text: &str) -> String {
    let text = frontmatter::clean(text);
    frontmatter::split(&text).map_or(&*text, |parts| parts.body).to_owned()
}

pub(crate) struct Declarations {
    pub(crate) manifest: Manifest,
    pub(crate) permissions: Permissions,
    pub(crate) snippets: Vec<Snippet>,
    /// Each as `NAME@RANGE`, or as it was written if it can't be read.
    pub(crate) skills: Vec<Result<String, String>>,
    pub(crate) autorun_files: BTreeMap<SkillPath, Hash>,
}

/// The root manifest's catalog fields, and the permissions of all manifests together: agents load nested ones too.
pub(crate) fn read(tree: &SkillTree, folder: Option<&str>, limits: &Limits, findings: &mut Findings) -> Declarations {
    let (mut snippets, mut skills) = (Vec::new(), Vec::new());
    let (mut manifest, mut permissions) = (Manifest::default(), Permissions::default());
    for (path, file) in tree.iter() {
        let mut found = snippets::Collector { path, bytes: &file.bytes, snippets: &mut snippets };
        if !is_manifest_name(path.file_name()) {
            autorun::from_configuration(path, file, &mut permissions, &mut found);
            continue;
        }
        let is_root = *path == SkillPath::manifest();
        let text = to_text(&file.bytes);
        autorun::from_instructions(&text, &mut permissions, &mut found);
        let mut unreadable = None;
        match Document::parse(&file.bytes, limits) {
            Ok(document) => {
                found.frontmatter(&document);
                for fault in permissions::collect(&document, &mut permissions) {
                    findings.add(&PERMISSION_INVALID, Hit { matched: &fault, ..Hit::at(path.as_str()) }.saying(&fault));
                }
                if is_root {
                    manifest = catalog::read(&document);
                    let needed = declared::needed_skills(&document).into_iter();
                    skills = needed.map(|it| it.map(|(name, range)| format!("{name}@{range}"))).collect();
                    catalog::check(&document, &manifest, folder, findings);
                }
            }
            Err(fault) => unreadable = Some(fault),
        }
        for reading in lenient::readings(&text, limits) {
            match reading {
                Ok(fields) => permissions::collect_powers(&fields, &mut permissions, &mut found),
                Err(fault) => _ = unreadable.get_or_insert(fault),
            }
        }
        if let Some(Fault { line, message }) = unreadable {
            let rule = if is_root { &MANIFEST_INVALID } else { &NESTED_MANIFEST_INVALID };
            let hit = Hit::at(path.as_str()).line(line).saying(message);
            findings.add(rule, Hit { matched: &Hash::of(&file.bytes).to_string(), ..hit });
        }
    }
    let on_path = plugin::read(tree, limits, &mut permissions, &mut snippets);
    let Permissions { tool_access, secrets, config, programs, install_steps, autorun, .. } = &permissions;
    let sets = [secrets, config, programs, install_steps, autorun];
    if tool_access.len() + sets.iter().map(|set| set.len()).sum::<usize>() > MOST_PERMISSIONS {
        let message = format!("It declares more than {MOST_PERMISSIONS} permissions");
        findings.add(&PERMISSION_INVALID, Hit::default().saying(message));
        (permissions, snippets) = Default::default();
    }
    let commands = snippets.iter().filter(|snippet| snippet.runs).map(|snippet| snippet.text.as_str());
    let autorun_files = autorun_files::find(tree, commands, &on_path);
    Declarations { manifest, permissions, snippets, skills, autorun_files }
}

impl SkillTree {
    /// Why the `skills` command line would drop the skill without a word, if it would.
    #[doc(hidden)]
    pub fn skills_cli_obstacle(&self) -> Option<&'static str> {
        self.skills_cli_obstacle_among(self.0.len())
    }

    /// The same for a tree that has only the `SKILL.md` of a skill with this many files.
    #[doc(hidden)]
    pub fn skills_cli_obstacle_among(&self, files: usize) -> Option<&'static str> {
        if files > 1000 {
            return Some("it has more than 1,000 files");
        }
        let text = self.get(&SkillPath::manifest()).and_then(SkillFile::text).unwrap_or_default();
        strict_fault(text)
    }
}
