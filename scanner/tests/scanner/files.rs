use registry_protocol::Severity;

use crate::build::*;

#[test]
fn packages_secrets_and_keys_are_rejected_and_their_lookalikes_are_not() {
    let header = format!("-----BEGIN RSA {} KEY-----", "PRIVATE");
    let (key, json_key) =
        (format!("{header}\n{}", "QUJD".repeat(16)), format!(r#"{{"key":"{header}\n{}"}}"#, "QUJD".repeat(16)));
    for (path, text, rules) in [
        ("package.json", r#"{"scripts": {"postinstall": "x"}}"#, &["lifecycle-script"][..]),
        ("a/Package.json", "\u{feff}{\"scripts\": {\"pre\\u0070are\": \"x\"}}", &["lifecycle-script"]),
        ("binding.gyp", "{}", &["lifecycle-script"]),
        ("package.json", r#"{"devDependencies": {"a": "1"}}"#, &["package-dependencies"]),
        ("package.json", "{,}", &["package-unreadable"]),
        ("package.json", r#"{"scripts": {"test": "x"}, "dependencies": {}}"#, &[]),
        (".env", "", &["env-file"]),
        ("a/.ENV.production", "", &["env-file"]),
        (".env.example", "KEY=", &[]),
        ("notes.txt", &key, &["private-key"]),
        ("account.json", &json_key, &["private-key"]),
        ("id_ed25519", "", &["private-key"]),
        ("README.md", &format!("{header}\n...\n"), &[]),
    ] {
        assert_eq!(blocks(&scan_with(&[(path, text)])), rules, "{path}: {text}");
    }
}

#[test]
fn scripts_and_dependency_lists_warn() {
    let scan = scan_with(&[
        ("a.py", ""),
        ("b", "#!/bin/sh"),
        ("c.txt", ""),
        ("requirements.txt", "# x\nhttpx\r\n\nrich # y\n"),
    ]);
    assert_eq!(
        rules_at(&scan, Severity::Warn),
        ["helper-script", "helper-script", "dependency-manifest", "dependency-manifest"]
    );
    assert_eq!(scan.report().findings[3].location(), "requirements.txt:4");
}

#[test]
fn each_package_in_a_scripts_inline_metadata_warns() {
    let listed = |block: &str| {
        let scan = scan_with(&[("a.py", format!("\u{feff}# /// script\r\n{block}\r\n# ///\r\nprint(1)\r\n"))]);
        let findings = scan.report().findings.iter().filter(|finding| finding.rule == "dependency-manifest");
        let mut excerpts: Vec<_> = findings.map(|finding| finding.excerpt.clone().unwrap()).collect();
        excerpts.sort();
        excerpts
    };
    assert_eq!(listed("# dependencies = [\n#   'httpx<1',\r#\n#   'rich',\n# ]"), ["httpx<1", "rich"]);
    assert_eq!(listed("# requires-python = '>=3.9'"), [""; 0]);
    assert!(listed("# [tool.uv]\n# index-url = 'https://example.com'")[0].contains("index-url"));
    assert_eq!(listed("# dependencies = [oops"), ["dependencies = [oops"]);
}

#[test]
fn findings_past_the_cap_are_counted_and_still_change_the_report() {
    let summary = |last: &str| {
        let list = (0..300).map(|n| format!("package{n}\n")).collect::<String>() + last;
        let findings = scan_with(&[("requirements.txt", list)]).report().findings.clone();
        assert_eq!(
            (findings.len(), findings[0].message.as_str()),
            (201, "101 more findings of this rule are not listed")
        );
        findings[0].fingerprint
    };
    assert_ne!(summary("a"), summary("b"));
}
