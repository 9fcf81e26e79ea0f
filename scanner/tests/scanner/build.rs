//! Builds archives, well-formed or not.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use registry_protocol::Severity;
use registry_scanner::{Policy, Scan};
use tar::{EntryType, Header};
use zip::write::SimpleFileOptions;

pub(crate) const MANIFEST: &str = "---\nname: demo\ndescription: A demo.\n---\nBody.\n";

pub(crate) fn zip_of<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        zip.start_file(*path, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Writes names into the header as they are, which the tar crate's own setters refuse to do.
pub(crate) fn tar_of(entries: &[(&str, EntryType, u32, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, kind, mode, bytes) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(*mode);
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        tar.append(&header, *bytes).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

pub(crate) fn scan(archive: &[u8]) -> Scan {
    Scan::archive(archive, &Policy::default())
}

/// Scans a skill that has a plain manifest and these further files.
pub(crate) fn scan_with<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Scan {
    let files = files.iter().map(|(path, bytes)| (*path, bytes.as_ref()));
    scan(&zip_of(&[("SKILL.md", MANIFEST.as_bytes())].into_iter().chain(files).collect::<Vec<_>>()))
}

pub(crate) fn rules_at(scan: &Scan, severity: Severity) -> Vec<&str> {
    scan.report()
        .findings
        .iter()
        .filter(|finding| finding.severity == severity)
        .map(|finding| finding.rule.as_str())
        .collect()
}

pub(crate) fn blocks(scan: &Scan) -> Vec<&str> {
    rules_at(scan, Severity::Block)
}

pub(crate) fn paths(scan: &Scan) -> Vec<&str> {
    scan.tree().iter().map(|(path, _)| path.as_str()).collect()
}
