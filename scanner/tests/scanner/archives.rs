use registry_protocol::Limits;
use registry_scanner::{Policy, Scan};
use tar::EntryType::{self, Block, Char, Directory, Fifo, Link, Regular, Symlink, XGlobalHeader};

use crate::build::*;

fn tar_with(path: &str, kind: EntryType) -> Vec<u8> {
    tar_of(&[("SKILL.md", Regular, 0o644, MANIFEST.as_bytes()), (path, kind, 0o644, b"")])
}

/// Changes a byte in every zip header that starts with `signature`.
fn patch(zip: &mut [u8], signature: &[u8], offset: usize, change: impl Fn(u8) -> u8) {
    for at in memchr::memmem::find_iter(zip, signature).collect::<Vec<_>>() {
        zip[at + offset] = change(zip[at + offset]);
    }
}

fn replace(zip: &mut [u8], old: &[u8], new: &[u8]) {
    for at in memchr::memmem::find_iter(zip, old).collect::<Vec<_>>() {
        zip[at..at + new.len()].copy_from_slice(new);
    }
}

#[test]
fn links_and_special_files_are_rejected() {
    for (kind, rule) in
        [(Symlink, "link"), (Link, "link"), (Fifo, "special-file"), (Char, "special-file"), (Block, "special-file")]
    {
        assert_eq!(blocks(&scan(&tar_with("x", kind))), [rule]);
    }
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.add_symlink("SKILL.md", "../elsewhere", zip::write::SimpleFileOptions::default()).unwrap();
    assert_eq!(blocks(&scan(&zip.finish().unwrap().into_inner())), ["link"]);
}

#[test]
fn a_bad_path_is_rejected_in_either_format() {
    for (path, rule) in [
        (".git/config", "vcs-folder"),
        ("a/b/.GIT/hooks/x", "vcs-folder"),
        (".hg/x", "vcs-folder"),
        ("a/.Svn", "vcs-folder"),
        ("lib/Node_Modules/a/b.txt", "node-modules"),
        ("/etc/motd", "unsafe-path"),
        ("\\motd", "unsafe-path"),
        ("C:\\motd", "unsafe-path"),
        ("../up", "unsafe-path"),
        ("a\\..\\..\\up", "unsafe-path"),
        ("../.DS_Store", "unsafe-path"),
        ("aux.txt", "unsafe-path"),
        ("a:stream", "unsafe-path"),
        ("dot./x", "unsafe-path"),
        ("GIT~1/config", "unsafe-path"),
        ("bell\x07", "unsafe-path"),
        ("./SKILL.md", "path-collision"),
        ("skill.MD", "path-collision"),
        ("SKILL.md/inside", "path-collision"),
    ] {
        assert_eq!(blocks(&scan(&tar_with(path, Regular))), [rule], "{path} in a tar");
        assert_eq!(blocks(&scan_with(&[(path, "")])), [rule], "{path} in a zip");
    }
    assert_eq!(blocks(&scan_with(&[(("a/".repeat(128) + "b").as_str(), "")])), ["unsafe-path"]);
}

#[test]
fn names_that_a_filesystem_would_join_collide() {
    for (a, b) in [("caf\u{e9}", "cafe\u{301}"), ("Docs/a", "docs/b"), ("stra\u{df}e", "STRASSE"), ("a/b", "a")] {
        assert_eq!(blocks(&scan_with(&[(a, ""), (b, "")])), ["path-collision"], "{a} and {b}");
    }
    let mut twice = zip_of(&[("SKILL.md", MANIFEST), ("SKILL.m_", "other")]);
    replace(&mut twice, b"SKILL.m_", b"SKILL.md");
    assert_eq!(blocks(&scan(&twice)), ["path-collision"]);
}

#[test]
fn a_forbidden_folder_is_not_taken_for_a_wrapper() {
    assert!(blocks(&scan(&zip_of(&[(".git/SKILL.md", MANIFEST)]))).contains(&"vcs-folder"));
    assert!(blocks(&scan(&zip_of(&[("../SKILL.md", MANIFEST)]))).contains(&"unsafe-path"));
}

#[test]
fn limits_hold_whatever_the_archive_declares() {
    let mut limits = Limits::default();
    (limits.file_bytes, limits.total_bytes, limits.files) = (1000, 2500, 5);
    let blocked = |archive: &[u8]| blocks(&Scan::archive(archive, &Policy::default().with_limits(limits))).join(" ");
    let zip = |sizes: &[usize]| {
        let names = ["SKILL.md", "a", "b", "c", "d", "e"];
        zip_of(&names.into_iter().zip(sizes).map(|(name, size)| (name, " ".repeat(*size))).collect::<Vec<_>>())
    };
    assert_eq!(blocked(&zip(&[1000, 1000, 500, 0, 0])), "");
    assert_eq!(blocked(&zip(&[1, 1001])), "file-too-large");
    assert_eq!(blocked(&zip(&[1000, 1000, 501])), "skill-too-large");
    assert_eq!(blocked(&zip(&[0; 6])), "too-many-files");

    let mut understated = zip(&[1, 0x1_0001]);
    patch(&mut understated, b"PK\x01\x02", 26, |_| 0);
    patch(&mut understated, b"PK\x03\x04", 24, |_| 0);
    assert_ne!(blocked(&understated), "");

    let zeros = vec![0; 4 << 20];
    assert_eq!(
        blocked(&tar_of(&[("SKILL.md", Regular, 0o644, b"x"), (".DS_Store", Regular, 0o644, &zeros)])),
        "skill-too-large"
    );
}

#[test]
fn damaged_and_encrypted_archives_are_rejected() {
    let (zip, tar) = (zip_of(&[("SKILL.md", MANIFEST)]), tar_with("a", Regular));
    let mut wrong_checksum = tar.clone();
    wrong_checksum[tar.len() - 6] ^= 1;
    let mut wrong_crc = zip.clone();
    patch(&mut wrong_crc, b"PK\x01\x02", 16, |byte| !byte);
    for archive in [&b""[..], b"plain text", &zip[..zip.len() - 9], &tar[..tar.len() - 9], &wrong_checksum, &wrong_crc]
    {
        assert_eq!(blocks(&scan(archive)), ["archive-corrupt"]);
    }
    let mut encrypted = zip;
    patch(&mut encrypted, b"PK\x01\x02", 8, |flags| flags | 1);
    patch(&mut encrypted, b"PK\x03\x04", 6, |flags| flags | 1);
    assert_eq!(blocks(&scan(&encrypted)), ["archive-encrypted"]);
}

#[test]
fn a_manifest_must_be_at_the_root() {
    assert_eq!(blocks(&scan(&zip_of(&[("README.md", ""), ("a/SKILL.md", MANIFEST)]))), ["manifest-missing"]);
}

#[test]
fn archives_as_people_make_them_pack_to_the_same_bytes() {
    let clean = scan_with(&[("docs/é.md", "x")]).accept().unwrap().pack();
    let mut unflagged = zip_of(&[("SKILL.md", MANIFEST), ("docs/__.md", "x")]);
    replace(&mut unflagged, b"__.md", "é.md".as_bytes());
    let finder = zip_of(&[
        ("demo/SKILL.md", MANIFEST),
        ("demo/docs/é.md", "x"),
        ("demo/.DS_Store", ""),
        ("demo/._SKILL.md", ""),
        ("demo/.clawhub/origin.json", "{}"),
        ("__MACOSX/demo/._SKILL.md", ""),
    ]);
    let powershell = zip_of(&[("demo\\", ""), ("demo\\docs\\é.md", "x"), ("demo\\skill.md", MANIFEST)]);
    let git_archive = tar_of(&[
        ("pax_global_header", XGlobalHeader, 0o666, b"12 comment=\n"),
        ("./", Directory, 0o755, b""),
        ("./docs/é.md", Regular, 0o664, b"x"),
        ("./SKILL.md", Regular, 0o600, MANIFEST.as_bytes()),
    ]);
    for archive in [unflagged, finder, powershell, git_archive] {
        assert!(scan(&archive).accept().unwrap().pack() == clean);
    }
}

#[test]
fn every_fault_is_reported_in_one_pass_with_a_remedy() {
    let scan =
        scan_with(&[("../a", ""), (".git/x", ""), (".env", "A=1"), ("package.json", r#"{"scripts":{"install":"x"}}"#)]);
    assert_eq!(blocks(&scan), ["unsafe-path", "env-file", "vcs-folder", "lifecycle-script"]);
    assert!(scan.report().findings.iter().all(|finding| !finding.remedy.is_empty()));
    assert!(scan.accept().is_err());
}
