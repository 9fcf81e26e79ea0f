//! Reads a folder or an archive into a [`SkillTree`], within the limits.

pub(crate) mod archive;
pub(crate) mod folder;
mod paths;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(crate) use paths::{forbidden_folder, is_litter, is_manifest_name};
use registry_protocol::Limits;

use crate::findings::{Findings, Hit};
use crate::rules::structure::{FILE_TOO_LARGE, SKILL_TOO_LARGE, TOO_MANY_FILES};
use crate::{Policy, Rule, SkillFile, SkillTree};

/// A file or folder that the operating system would not let us read.
#[derive(Debug, thiserror::Error)]
#[error("can't read {}: {cause}", path.display())]
pub struct ReadError {
    path: PathBuf,
    cause: io::Error,
}

impl ReadError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { path: path.to_owned(), cause }
    }
}

enum Entry {
    File(SkillFile),
    Folder,
    Refused(&'static Rule, Option<String>),
}

/// What has been read so far, under normalised but unchecked paths.
pub(crate) struct Intake {
    limits: Limits,
    entries: Vec<(String, Entry)>,
    files: u64,
    bytes: u64,
    /// Why reading ended early.
    stopped: Option<(&'static Rule, String)>,
    pub(crate) left_out: Vec<String>,
}

impl Intake {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { limits: *limits, entries: Vec::new(), files: 0, bytes: 0, stopped: None, left_out: Vec::new() }
    }

    fn stop(&mut self, rule: &'static Rule, message: String) {
        self.stopped.get_or_insert((rule, message));
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    fn stop_at_size(&mut self) {
        self.stop(&SKILL_TOO_LARGE, format!("It unpacks to more than {} bytes", self.limits.total_bytes));
    }

    fn push(&mut self, path: String, entry: Entry) {
        self.files += u64::from(!matches!(entry, Entry::Folder));
        self.entries.push((path, entry));
        if self.files > self.limits.files || self.entries.len() as u64 > self.limits.files.saturating_mul(4) {
            self.stop(&TOO_MANY_FILES, format!("It has more than {} files", self.limits.files));
        }
    }

    fn refuse(&mut self, path: String, rule: &'static Rule) {
        self.push(path, Entry::Refused(rule, None));
    }

    fn read_file(&mut self, path: String, executable: bool, reader: impl Read) -> io::Result<()> {
        let mut bytes = Vec::new();
        let length = reader.take(self.limits.file_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64;
        self.bytes += length;
        if length > self.limits.file_bytes {
            let message = format!("It is larger than {} bytes", self.limits.file_bytes);
            self.push(path, Entry::Refused(&FILE_TOO_LARGE, Some(message)));
        } else {
            self.push(path, Entry::File(SkillFile { bytes, executable }));
        }
        if self.bytes > self.limits.total_bytes {
            self.stop_at_size();
        }
        Ok(())
    }

    /// Removes the one folder that holds everything, if there is one, and gives its name.
    pub(crate) fn strip_wrapper(&mut self) -> Option<String> {
        let wrapper = paths::wrapper(&self.entries)?.to_owned();
        self.entries.retain(|(path, _)| *path != wrapper);
        for (path, _) in &mut self.entries {
            path.replace_range(..=wrapper.len(), "");
        }
        Some(wrapper)
    }

    pub(crate) fn finish(self, findings: &mut Findings) -> SkillTree {
        if let Some((rule, message)) = self.stopped {
            findings.add(rule, Hit::default().saying(message));
        }
        paths::check(self.entries, &self.limits, findings)
    }
}

impl SkillTree {
    /// The files that a scan would find in a folder, without scanning them.
    #[doc(hidden)]
    pub fn of_folder(path: &Path, policy: &Policy) -> Result<Self, ReadError> {
        let mut intake = Intake::new(policy.limits());
        folder::read(&path.canonicalize().map_err(ReadError::at(path))?, folder::Lists::None, &mut intake)?;
        Ok(intake.finish(&mut Findings::new(policy)))
    }

    /// Reads the files of an archive that was accepted earlier, without scanning them again.
    pub fn reopen(archive: &[u8]) -> Self {
        let policy = Policy::for_release(Default::default());
        let mut intake = Intake::new(policy.limits());
        archive::read(archive, &mut intake);
        intake.finish(&mut Findings::new(&policy))
    }
}
