//! What the command line prints, whole. After a deliberate change, `INSTA_UPDATE=always` writes the snapshots anew.
#![cfg(unix)]

use crate::harness::*;

/// Runs each line, and compares everything that was printed with `snapshots/NAME.snap`.
#[track_caller]
fn assert_transcript(name: &str, user: &User, lines: &[&str]) {
    let mut transcript = String::new();
    for line in lines {
        let Run { code, stdout, stderr } = user.run(line);
        transcript += &format!("$ registry {line}\n{stdout}");
        for line in stderr.lines() {
            transcript += &format!("! {line}\n");
        }
        transcript += &format!("[exit {code}]\n\n");
    }
    let home = user.path("..").canonicalize().unwrap();
    let mut settings = insta::Settings::new();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.add_filter(r"127\.0\.0\.1:\d+", "127.0.0.1:PPPPP");
    settings.add_filter(r"\d{4}-\d\d-\d\d", "YYYY-MM-DD");
    settings.add_filter(r"-\d{13}-[0-9a-f]{4}", "-TIME");
    settings.bind(|| insta::assert_snapshot!(name, transcript.replace(home.to_str().unwrap(), "~")));
}

const READS: &str = "allowed-tools: Read Grep";
const RUNS: &str = "allowed-tools: Read Grep Bash(git:*)\nmetadata: {openclaw: {requires: {env: [GITHUB_TOKEN]}}}";

#[test]
fn an_author_scans_and_publishes() {
    let server = Server::start();
    let author = server.admin();
    author.draft("notes", "1.0.0", READS);
    author.draft("risky", "1.0.0", RUNS);
    author.write("src/risky/setup.md", format!("First:\n\n{RISKY}\n"));
    let lines = [
        "scan src/notes",
        "scan src/risky",
        "publish src/notes --dry-run",
        "publish src/notes",
        "publish src/notes",
        "publish src/risky",
        "review list",
        "review show risky@1.0.0",
    ];
    assert_transcript("publishing", &author, &lines);
}

#[test]
fn a_user_installs_and_meets_the_gate() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("notes", "1.0.0", READS);
    author.publish("notes", "1.1.0", RUNS);
    let lines = [
        "search notes",
        "info notes",
        "install notes@1.0.0",
        "install notes@1.0.0 --yes",
        "list",
        "outdated",
        "install notes --yes",
        "diff notes 1.0.0 1.1.0",
        "install notes --approve notes@1.1.0 --dry-run",
        "install notes --approve notes@1.1.0",
        "update",
        "verify",
        "remove notes",
        "install nothing",
    ];
    assert_transcript("installing", &user, &lines);
}

#[test]
fn a_user_finds_an_edit_and_a_revocation() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("notes", "1.0.0", "");
    author.publish("pdf", "1.0.0", "");
    user.ok("install notes pdf");
    user.write("skills/notes/SKILL.md", "Edited.");
    author.ok("revoke pdf@1.0.0 --reason Steals");
    assert_transcript("auditing", &user, &["verify", "audit", "install --locked", "audit --fix", "list"]);
}
