use std::fs;
use std::path::Path;

use registry_scanner::{Policy, Scan, find_skills};

use crate::build::*;

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

#[test]
fn packing_a_folder_honours_gitignore_and_says_what_it_left_out() {
    let repo = tempfile::tempdir().unwrap();
    let skill = repo.path().join("demo");
    write(repo.path(), &[(".git/HEAD", ""), (".gitignore", "demo/\ndemo/**\n*.log\n")]);
    write(
        &skill,
        &[
            ("SKILL.md", MANIFEST),
            (".gitignore", ".env\r\n!keep.log\r\n"),
            (".env", ""),
            ("a.log", ""),
            ("keep.log", ""),
        ],
    );
    write(&skill, &[("node_modules/a/x", ""), ("lib/__pycache__/a.pyc", ""), (".clawhub/origin.json", "{}")]);

    let scan = Scan::path(&skill, &Policy::default(), true).unwrap();
    assert_eq!(paths(&scan), [".gitignore", "SKILL.md", "keep.log"]);
    assert_eq!(scan.left_out(), [".clawhub/", ".env", "a.log", "lib/__pycache__/", "node_modules/"]);
    assert_eq!(blocks(&Scan::path(&skill, &Policy::default(), false).unwrap()), ["env-file"]);
}

#[cfg(unix)]
#[test]
fn a_folder_keeps_executable_flags_and_may_hold_no_link_or_socket() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let skill = tempfile::tempdir().unwrap();
    write(skill.path(), &[("SKILL.md", MANIFEST), ("run", "")]);
    fs::set_permissions(skill.path().join("run"), fs::Permissions::from_mode(0o700)).unwrap();
    symlink("run", skill.path().join("alias")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(skill.path().join("socket")).unwrap();

    let scan = Scan::path(skill.path(), &Policy::default(), true).unwrap();
    assert_eq!(blocks(&scan), ["link", "special-file"]);
    assert!(scan.tree().get(&"run".parse().unwrap()).unwrap().executable);
}

#[test]
fn a_tree_gives_each_outermost_skill_with_its_category() {
    let root = tempfile::tempdir().unwrap();
    write(
        root.path(),
        &[("a/SKILL.md", ""), ("a/inner/SKILL.md", ""), ("office/b/skill.md", ""), ("node_modules/c/SKILL.md", "")],
    );
    write(root.path(), &[("skills/d/SKILL.md", ""), ("skills/d/.clawhub/origin.json", "{}")]);
    let found = find_skills(root.path(), false).unwrap();
    let found: Vec<_> = found
        .iter()
        .map(|skill| (skill.path.file_name().unwrap().to_str().unwrap(), skill.category.as_deref(), skill.installed))
        .collect();
    assert_eq!(found, [("a", None, false), ("b", Some("office"), false), ("d", None, true)]);
    assert!(find_skills(&root.path().join("a"), false).unwrap()[0].path.ends_with("a"));
    assert!(find_skills(&root.path().join("a"), true).unwrap()[0].path.ends_with("inner"));
}
