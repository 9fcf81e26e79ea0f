//! A version as other clients know it: ClawHub's fingerprint, and Claude Code's plugin zip.

use std::io::{Cursor, Write};

use icu_collator::Collator;
use ignore::gitignore::GitignoreBuilder;
use registry_protocol::{FileEntry, Hash, SkillName};
use registry_scanner::SkillTree;
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

use crate::error::{Error, Result};

/// Worked out once, since a list of many skills can't wait for all their archives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[allow(unreachable_pub, reason = "a column's type must be as public as its entity")]
pub struct CompatDigests {
    /// Of the files as they are installed, and as an author has them whose manifest is `skill.md`.
    pub(crate) fingerprints: [Hash; 2],
    pub(crate) plugin: Hash,
}

impl CompatDigests {
    pub(crate) fn of(name: &SkillName, tree: &SkillTree, files: &[FileEntry], archive: &[u8]) -> Result<Self> {
        let files = counted_files(tree, files);
        let named = |manifest| {
            fingerprint(files.iter().map(|&(path, hash)| (if path == "SKILL.md" { manifest } else { path }, hash)))
        };
        Ok(Self { fingerprints: [named("SKILL.md")?, named("skill.md")?], plugin: Hash::of(plugin(name, archive)?) })
    }
}

/// The files that `clawhub` looks at, with their hashes.
fn counted_files<'a>(tree: &SkillTree, files: &'a [FileEntry]) -> Vec<(&'a str, Hash)> {
    let mut rules = GitignoreBuilder::new("");
    _ = rules.case_insensitive(true);
    for name in [".gitignore", ".clawhubignore", ".clawdhubignore"] {
        let text = name.parse().ok().and_then(|path| tree.get(&path)?.text()).unwrap_or_default();
        for line in text.lines() {
            _ = rules.add_line(None, line);
        }
    }
    let rules = rules.build().ok();
    let is_counted = |path: &str| {
        !path.split('/').any(|part| part.starts_with('.') || part == "node_modules")
            && rules.as_ref().is_none_or(|rules| !rules.matched_path_or_any_parents(path, false).is_ignore())
    };
    files.iter().map(|file| (file.path.as_str(), file.sha256)).filter(|(path, _)| is_counted(path)).collect()
}

/// The client sorts with JavaScript's `localeCompare`, which is Unicode collation and not byte order.
fn fingerprint<'a>(files: impl Iterator<Item = (&'a str, Hash)>) -> Result<Hash> {
    let collator = Collator::try_new(Default::default(), Default::default()).map_err(Error::internal)?;
    let mut files: Vec<_> = files.collect();
    files.sort_by(|a, b| collator.compare(a.0, b.0));
    Ok(Hash::of(files.iter().map(|(path, hash)| format!("{path}:{hash}")).collect::<Vec<_>>().join("\n")))
}

/// The canonical archive's entries, as they are compressed there, under `skills/NAME`. So nothing in a skill lands
/// where a plugin's hooks or servers are declared.
pub(crate) fn plugin(name: &SkillName, archive: &[u8]) -> Result<Vec<u8>> {
    let write = || -> zip::result::ZipResult<_> {
        let (mut source, mut zip) = (ZipArchive::new(Cursor::new(archive))?, ZipWriter::new(Cursor::new(Vec::new())));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let options = options.last_modified_time(DateTime::DEFAULT).system(System::Unix).unix_permissions(0o644);
        zip.start_file(".claude-plugin/plugin.json", options)?;
        writeln!(zip, r#"{{"name": "{name}"}}"#)?;
        for index in 0..source.len() {
            let file = source.by_index_raw(index)?;
            let path = format!("skills/{name}/{}", String::from_utf8_lossy(file.name_raw()));
            zip.raw_copy_file_rename(file, path)?;
        }
        Ok(zip.finish()?.into_inner())
    };
    write().map_err(Error::internal)
}

#[cfg(test)]
mod tests {
    use registry_scanner::{Policy, Scan};

    use super::*;

    #[test]
    fn the_fingerprint_is_the_one_that_clawhub_computes() {
        let paths = ["SKILL.md", "_x.md", "references/a.md", ".hidden/b.md", "Draft.tmp"];
        let files = paths.map(|path| (path, path)).into_iter().chain([(".clawhubignore", "draft.*\r\n")]);
        let scan = Scan::files(files.map(|(path, text)| (path.to_owned(), text.into())), &Policy::default());
        assert_eq!(
            fingerprint(counted_files(scan.tree(), &scan.tree().entries()).into_iter()).unwrap().to_string(),
            "e0fef8e0ff3334053644772ee181a0b10064e0f0341cdf0bfe1312dd4b462a73"
        );
    }

    /// Stored digests are of these bytes. If a new `zip` writes others, every one of them must be migrated.
    #[test]
    fn a_plugin_zip_keeps_its_bytes_between_releases() {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let options = options.last_modified_time(DateTime::DEFAULT).system(System::Unix).unix_permissions(0o755);
        zip.start_file("é.sh", options).unwrap();
        let plugin = plugin(&"notes".parse().unwrap(), zip.finish().unwrap().get_ref()).unwrap();
        assert_eq!(Hash::of(plugin).to_string(), "5faa11b23a47f9fd0c1aff980be7631562e54d64be753dd053e356e7486b269c");
    }
}
