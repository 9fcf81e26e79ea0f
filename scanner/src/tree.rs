//! A skill's files, in memory.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use registry_protocol::{FileEntry, Hash, SkillPath};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

use crate::Policy;
use crate::findings::Findings;
use crate::read::{self, Intake};

/// One regular file of a skill.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkillFile {
    /// Its whole content.
    pub bytes: Vec<u8>,
    /// Whether it is packed with mode 0755, and not 0644.
    pub executable: bool,
}

impl SkillFile {
    /// The file as text, unless it is binary or not UTF-8.
    pub fn text(&self) -> Option<&str> {
        std::str::from_utf8(&self.bytes).ok().filter(|text| !text.contains('\0'))
    }
}

/// Regular files under paths that every system can hold, no two of which collide.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkillTree(pub(crate) BTreeMap<SkillPath, SkillFile>);

impl SkillTree {
    /// Reads the files of an archive that was accepted earlier, without scanning them again.
    pub fn reopen(archive: &[u8]) -> Self {
        let policy = Policy::for_release(BTreeMap::new());
        let mut intake = Intake::new(policy.limits());
        read::archive::read(archive, &mut intake);
        intake.finish(&mut Findings::new(&policy))
    }

    /// The file at exactly this path, letter case included.
    pub fn get(&self, path: &SkillPath) -> Option<&SkillFile> {
        self.0.get(path)
    }

    /// In byte order of the paths.
    pub fn iter(&self) -> impl Iterator<Item = (&SkillPath, &SkillFile)> {
        self.0.iter()
    }

    /// Why the `skills` command line would drop the skill without a word, if it would.
    #[doc(hidden)]
    pub fn skills_cli_obstacle(&self) -> Option<&'static str> {
        if self.0.len() > 1000 {
            return Some("it has more than 1,000 files");
        }
        let text = self.get(&SkillPath::manifest()).and_then(SkillFile::text).unwrap_or_default();
        crate::manifest::strict_fault(text)
    }

    /// Each file's path, size and hash, in byte order of the paths. Each call hashes every file.
    pub fn entries(&self) -> Vec<FileEntry> {
        let entry = |(path, file): (&SkillPath, &SkillFile)| FileEntry {
            path: path.clone(),
            size: file.bytes.len() as u64,
            sha256: Hash::of(&file.bytes),
            executable: file.executable,
        };
        self.iter().map(entry).collect()
    }

    /// The canonical archive: sorted files, no folder entries, one fixed time, and mode 0644 or 0755.
    pub(crate) fn zip(&self) -> zip::result::ZipResult<Vec<u8>> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(DateTime::DEFAULT)
            .system(System::Unix);
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, file) in self.iter() {
            zip.start_file(path, options.unix_permissions(if file.executable { 0o755 } else { 0o644 }))?;
            zip.write_all(&file.bytes)?;
        }
        Ok(zip.finish()?.into_inner())
    }
}
