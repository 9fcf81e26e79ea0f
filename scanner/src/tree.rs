//! A skill's files, in memory.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use registry_protocol::{FileEntry, Hash, SkillPath};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

const SCRIPT_ENDINGS: &[&str] = &[
    "applescript",
    "bash",
    "bat",
    "cjs",
    "cmd",
    "command",
    "cts",
    "fish",
    "go",
    "js",
    "jsx",
    "ksh",
    "lua",
    "mjs",
    "mts",
    "php",
    "pl",
    "ps1",
    "psm1",
    "py",
    "pyw",
    "r",
    "rb",
    "scpt",
    "sh",
    "swift",
    "ts",
    "tsx",
    "vbs",
    "zsh",
];
pub(crate) fn is_script(path: &str, bytes: &[u8], executable: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    // A FAT drive or a careless chmod marks every file executable, so the flag alone counts only with no ending.
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default();
    let is_prose = matches!(name, "LICENSE" | "NOTICE" | "README" | "VERSION");
    SCRIPT_ENDINGS.contains(&ending.as_str())
        || bytes.starts_with(b"#!")
        || (executable && ending.is_empty() && !is_prose)
}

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
    /// The file at exactly this path, letter case included.
    pub fn get(&self, path: &SkillPath) -> Option<&SkillFile> {
        self.0.get(path)
    }

    /// In byte order of the paths.
    pub fn iter(&self) -> impl Iterator<Item = (&SkillPath, &SkillFile)> {
        self.0.iter()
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

    /// Unpacks only `wanted` from a canonical archive. None unless each is there as its entry says.
    #[doc(hidden)]
    pub fn pick(archive: &[u8], wanted: &[FileEntry]) -> Option<Self> {
        let mut zip = ZipArchive::new(Cursor::new(archive)).ok()?;
        let mut unpack = |entry: &FileEntry| {
            let mut bytes = Vec::with_capacity(entry.size as usize);
            zip.by_name(entry.path.as_str()).ok()?.take(entry.size).read_to_end(&mut bytes).ok()?;
            (Hash::of(&bytes) == entry.sha256).then_some(SkillFile { bytes, executable: entry.executable })
        };
        wanted.iter().map(|entry| Some((entry.path.clone(), unpack(entry)?))).collect::<Option<_>>().map(Self)
    }

    /// The size of a canonical archive's files, as it states it. It is the most there can be if that is unreadable.
    #[doc(hidden)]
    pub fn unpacked_size(archive: &[u8]) -> u64 {
        let stated = ZipArchive::new(Cursor::new(archive)).ok().and_then(|zip| zip.decompressed_size());
        stated.and_then(|size| size.try_into().ok()).unwrap_or(u64::MAX)
    }

    /// Takes one file out.
    #[doc(hidden)]
    pub fn into_file(mut self, path: &SkillPath) -> Option<SkillFile> {
        self.0.remove(path)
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
