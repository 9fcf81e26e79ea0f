//! One pass over a skill, and the proof that it was not rejected.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use registry_protocol::{CapabilityId, ContentDigest, FileEntry, Manifest, Report, SkillName, SkillPath};

use crate::findings::{Findings, Hit};
use crate::manifest::Declarations;
use crate::read::folder::Lists;
use crate::read::{self, Intake};
use crate::rules::opacity::LEFT_OUT;
use crate::rules::structure::{MANIFEST_MISSING, NEEDED_SKILL_UNREADABLE, PERMISSION_INVALID};
use crate::{Policy, RULES_VERSION, ReadError, SkillTree, content, files, manifest};

const MOST_NEEDED_SKILLS: usize = 100;

/// What was read and what was found. Faults of the skill are findings, never errors.
#[derive(Debug, Clone)]
pub struct Scan {
    tree: SkillTree,
    manifest: Manifest,
    report: Report,
    folder: Option<String>,
    left_out: Vec<String>,
}

impl Scan {
    /// Scans a folder, a zip or a tar.gz.
    pub fn path(path: &Path, policy: &Policy, honour_gitignore: bool) -> Result<Self, ReadError> {
        Self::following(path, policy, if honour_gitignore { Lists::All } else { Lists::None })
    }

    /// Scans a folder of a git checkout, without what its author has listed as not for publishing.
    #[doc(hidden)]
    pub fn to_import(path: &Path, policy: &Policy) -> Result<Self, ReadError> {
        Self::following(path, policy, Lists::Unpublished)
    }

    fn following(path: &Path, policy: &Policy, lists: Lists) -> Result<Self, ReadError> {
        if path.is_dir() {
            let mut intake = Intake::new(policy.limits());
            let folder = path.canonicalize().map_err(ReadError::at(path))?;
            read::folder::read(&folder, lists, &mut intake)?;
            return Ok(Self::check(intake, folder.file_name().map(|name| name.to_string_lossy().into_owned()), policy));
        }
        let mut bytes = Vec::new();
        let most = policy.limits().archive_bytes().saturating_add(1);
        File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(ReadError::at(path))?;
        let mut scan = Self::archive(&bytes, policy);
        let stem = path.file_stem().map(|stem| stem.to_string_lossy().trim_end_matches(".tar").to_owned());
        scan.folder = scan.folder.or(stem);
        Ok(scan)
    }

    /// Scans a zip or a tar.gz.
    pub fn archive(bytes: &[u8], policy: &Policy) -> Self {
        let mut intake = Intake::new(policy.limits());
        read::archive::read(bytes, &mut intake);
        let wrapper = intake.strip_wrapper();
        Self::check(intake, wrapper, policy)
    }

    /// Scans files that are in memory, under their paths. None of them is executable.
    pub fn files(files: impl IntoIterator<Item = (String, Vec<u8>)>, policy: &Policy) -> Self {
        let mut intake = Intake::new(policy.limits());
        read::archive::read_loose(files, &mut intake);
        Self::check(intake, None, policy)
    }

    fn check(mut intake: Intake, folder: Option<String>, policy: &Policy) -> Self {
        let mut findings = Findings::new(policy);
        let (is_whole, left_out) = (!intake.is_stopped(), std::mem::take(&mut intake.left_out));
        let tree = intake.finish(&mut findings);
        if is_whole && tree.get(&SkillPath::manifest()).is_none() && !findings.has_path(SkillPath::manifest().as_str())
        {
            findings.add(&MANIFEST_MISSING, Hit::default());
        }
        let is_harmless = |path: &&String| {
            path.split('/').any(|part| read::is_litter(part) || matches!(part, ".git" | ".hg" | ".svn"))
        };
        if let Some(first) = left_out.iter().find(|path| !is_harmless(path)) {
            findings.add(&LEFT_OUT, Hit::at(first));
        }
        let Declarations { manifest, permissions, snippets, skills, autorun_files } =
            manifest::read(&tree, folder.as_deref(), policy.limits(), &mut findings);

        let mut report = Report::default();
        report.rules_version = RULES_VERSION;
        report.permissions = permissions;
        if skills.len() > MOST_NEEDED_SKILLS {
            findings.add(
                &PERMISSION_INVALID,
                Hit::at("SKILL.md").saying(format!("It needs more than {MOST_NEEDED_SKILLS} skills")),
            );
        }
        for skill in skills.into_iter().take(MOST_NEEDED_SKILLS).filter(|_| !policy.is_first_rules()) {
            match skill {
                Ok(skill) => _ = report.capabilities.insert(CapabilityId::Skill(skill)),
                Err(text) => findings.add(&NEEDED_SKILL_UNREADABLE, Hit::at("SKILL.md").matching(&text)),
            }
        }
        // What is past a limit is refused whatever else it holds, and so at once.
        if is_whole {
            files::check(&tree, &mut report, policy, &mut findings);
            content::check(&tree, &snippets, &mut report, policy, &mut findings);
        }
        report.autorun_files = autorun_files;
        report.findings = findings.finish();
        Self { tree, manifest, report, folder, left_out }
    }

    /// The manifest's name as a slug, or else the folder's. Other alphabets are transliterated.
    pub fn name(&self) -> Option<SkillName> {
        Some(self.naming()?.name)
    }

    /// The same, with what it was made from.
    #[doc(hidden)]
    pub fn naming(&self) -> Option<crate::Naming> {
        crate::Naming::of(self.manifest.name.as_deref(), self.folder.as_deref())
    }

    /// The catalog fields of the root `SKILL.md`. They are empty if it is missing or can't be read.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Its permissions, what its code does, and the findings.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The files that could be read.
    pub fn tree(&self) -> &SkillTree {
        &self.tree
    }

    /// What was dropped without a finding: ignored files, VCS folders, caches and Finder's leavings.
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// The skill, or the report if that has a `block` finding.
    pub fn accept(self) -> Result<CheckedSkill, Box<Report>> {
        if self.report.is_blocked() {
            return Err(Box::new(self.report));
        }
        Ok(CheckedSkill { files: self.tree.entries(), scan: self })
    }
}

/// A skill with no `block` finding. Only this can be packed.
#[derive(Debug, Clone)]
pub struct CheckedSkill {
    scan: Scan,
    files: Vec<FileEntry>,
}

impl CheckedSkill {
    /// The same skill with another `name:` in its `SKILL.md`. None if that is not on a line of its own.
    #[doc(hidden)]
    pub fn renamed(&self, name: &SkillName, policy: &Policy) -> Option<Scan> {
        let mut renamed = self.clone();
        let file = renamed.scan.tree.0.get_mut(&SkillPath::manifest())?;
        let mut lines: Vec<_> = file.text()?.split_inclusive('\n').map(str::to_owned).collect();
        let is_name = |line: &str| {
            line.split_once(':').is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == "name")
        };
        let line = lines.iter_mut().find(|line| is_name(line))?;
        // Without quotes, YAML would take some names for numbers or dates.
        let quote = if name.as_str().starts_with(|c: char| c.is_ascii_digit()) { "\"" } else { "" };
        *line = format!("name: {quote}{name}{quote}{}", &line[line.trim_end().len()..]);
        file.bytes = lines.concat().into_bytes();
        let scan = Scan::archive(&renamed.pack(), policy);
        (scan.manifest.name.as_deref() == Some(name.as_str())).then_some(scan)
    }

    /// Each file's path, size and hash, in byte order of the paths.
    pub fn files(&self) -> &[FileEntry] {
        &self.files
    }

    /// The digest of its files, which survives repacking.
    pub fn content_digest(&self) -> ContentDigest {
        ContentDigest::of(&self.files)
    }

    /// The canonical archive: the same files give the same bytes.
    pub fn pack(&self) -> Vec<u8> {
        self.scan.tree.zip().expect("distinct paths within the limits always fit a zip in memory")
    }
}

impl std::ops::Deref for CheckedSkill {
    type Target = Scan;

    fn deref(&self) -> &Scan {
        &self.scan
    }
}
