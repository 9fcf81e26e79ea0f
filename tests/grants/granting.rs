//! Making a grant, and when it holds.

use serde_json::{Value, json};

use super::*;

fn flags(powers: &Value) -> Vec<String> {
    powers
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["kind"].as_str().unwrap(), it["value"].as_str().unwrap()))
        .collect()
}

#[track_caller]
fn granted(user: &User, name: &str) -> Vec<String> {
    flags(&user.ok(&format!("permissions {name} --json")).json()["sandbox"]["granted"])
}

#[test]
fn flags_add_to_a_grant_and_revoke_takes_them_away() {
    let user = with_tool();
    user.run("grant tool").exits(2);
    user.ok("grant tool --secret TOKEN=a.test --host b.test:8443");
    user.ok("grant tool --build npm:left-pad");
    assert_eq!(
        granted(&user, "tool"),
        ["host a.test", "host b.test:8443", "secret TOKEN=a.test", "package npm:left-pad", "build npm:left-pad"]
    );
    user.run("grant tool --revoke --host a.test --host c.test").exits(1).says("no grant of --host c.test");
    user.ok("grant tool --revoke --host a.test --package npm:left-pad");
    assert_eq!(granted(&user, "tool"), ["host b.test:8443"]);

    for (line, message) in [
        ("--read ..", "your whole home folder"),
        ("--read ../state", "own settings"),
        ("--read nowhere", "there is no folder"),
        ("--write .git/hooks", "start with a dot"),
        ("--host https://a.test/", "is not a host"),
        ("--secret T=a.test --secret-plain T", "both bound to a host and plain"),
    ] {
        user.run(&format!("grant tool --host new.test {line}")).exits(1).says(message);
    }
    assert!(!user.run("grant tool --secret TOKEN=sk-pasted").exits(1).stderr.contains("pasted"));
    assert!(granted(&user, "tool") == ["host b.test:8443"] && !user.path(".git").exists());

    std::fs::remove_dir_all(user.path("skills/tool")).unwrap();
    user.ok("grant tool --revoke");
    user.run("grant tool --revoke").exits(1).says("has no grant");
}

#[test]
fn what_is_requested_is_only_printed_without_a_terminal() {
    let user = with_tool();
    user.plant("skills/tool", "metadata: { fased: { requires: { env: [REGION], pip: ['httpx>=0.20'] } } }");
    user.write("skills/tool/examples.md", "```sh\ncurl https://docs.test/\n```");
    user.write(
        "skills/tool/go.py",
        "import os, yaml, httpx, helper\n\
         httpx.get(f'https://api.test:8443/{os.environ[\"REGION\"]}', headers={'X-Api-Key': os.environ['API_KEY']})\n\
         open(os.environ['SIGNING_SECRET'][:4])",
    );
    let run = user.run("grant tool --requested --yes --host mine.test").exits(5);
    let expected = format!(
        "registry grant tool --host mine.test --secret API_KEY=api.test:8443,header=x-api-key --secret-plain REGION \
         --secret-plain SIGNING_SECRET --read {} --package pip:httpx --package pip:pyyaml\n",
        user.path("").canonicalize().unwrap().display()
    );
    assert_eq!(run.stdout, expected);
    assert!(granted(&user, "tool").is_empty());
    user.ok(expected.strip_prefix("registry ").unwrap());
    user.ok("grant tool --requested").says("nothing more");
}

#[test]
fn an_update_keeps_a_grant_and_a_new_owner_signer_or_source_suspends_it() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("notes", "1.0.0", "");
    user.ok("install notes --yes");
    assert!(granted(&user, "notes").is_empty());
    user.ok("grant notes --host a.test");
    author.publish("notes", "1.1.0", "metadata: { fased: { requires: { pip: [more] } } }");
    user.ok("update --approve notes@1.1.0");
    assert_eq!(granted(&user, "notes"), ["host a.test"]);

    let is_suspended = |cause: &str| {
        user.ok("permissions notes").says(cause);
        assert!(granted(&user, "notes").is_empty(), "{cause}");
    };
    author.ok("key generate");
    author.draft("notes", "1.2.0", "");
    author.ok("publish src/notes --sign");
    user.ok("update --approve notes@1.2.0");
    is_suspended("its signer has changed");
    user.ok("grant notes --host b.test");
    assert_eq!(granted(&user, "notes"), ["host b.test"]);

    user.write("skills/notes/more.sh", "");
    is_suspended("not as it was installed");
    user.run("grant notes --host c.test").exits(6);
    std::fs::remove_file(user.path("skills/notes/more.sh")).unwrap();

    author.ok("team create acme");
    author.ok("owner transfer notes acme");
    author.draft("notes", "1.3.0", "");
    author.ok("publish src/notes --sign");
    user.ok("update --approve notes@1.3.0");
    is_suspended("is now acme");

    user.ok("remove notes");
    user.plant("skills/notes", "");
    is_suspended("from another source");
}

#[test]
fn an_unsigned_skills_grant_is_for_its_content() {
    let user = with_tool();
    user.ok("grant tool --host a.test");
    user.write("skills/tool/node_modules/.hidden/more.js", "");
    user.ok("permissions tool").says("its files have changed").says("registry grant tool --host a.test");
    std::fs::remove_dir_all(user.path("skills/tool/node_modules")).unwrap();
    assert_eq!(granted(&user, "tool"), ["host a.test"]);
    user.write("skills/tool/.git/more.sh", "");
    user.run("run tool .git/more.sh").exits(1).says("no part of the skill");
}

#[test]
fn a_policy_refuses_a_new_grant_and_suspends_an_old_one() {
    let user = with_tool();
    user.write("data/deep/.env", "");
    let denied = [
        "--host a.corp.test",
        "--secret AWS_KEY=b.test",
        "--secret-plain AWS_ID",
        "--package pip:bad.name",
        "--read data",
    ];
    user.ok(&format!("grant tool {}", denied.join(" ")));
    user.write(
        "skills.config.json5",
        "{ skills: { policy: { deny: ['host:*.corp.test', 'secret:AWS_*', 'package:bad_name', 'file:.env'] } } }",
    );
    user.ok("permissions tool").says("skills.config.json5 says so");
    assert_eq!(granted(&user, "tool"), ["host b.test"]);
    for flag in denied {
        user.run(&format!("grant tool {flag}")).exits(4).says("never allowed");
    }
}

#[test]
fn a_sandboxed_skill_is_judged_by_what_it_will_get() {
    let user = with_tool();
    user.plant("skills/tool", "metadata: { fased: { requires: { env: [github.token], npm: [left-pad] } } }");
    user.write(
        "skills/tool/go.py",
        "# /// script\n# dependencies = ['inline-one', 'only-there; os_name == \"nt\"']\n# ///\n",
    );
    user.write("skills/tool/requirements.txt", "\u{feff}Listed_One>=1 # why\r\n");
    user.write(
        "skills/tool/scripts/requirements.txt",
        Vec::from_iter("\u{feff}wide\r\n".encode_utf16().flat_map(u16::to_le_bytes)),
    );
    user.write("skills/tool/examples/app/requirements.txt", "not-its-own");
    let missing = |line: &str| user.run_with(&[("GITHUB_TOKEN", "x")], line).exits(0).json()["missing"].clone();
    let packages = ["pip:inline-one", "pip:listed-one", "pip:wide", "npm:left-pad"]
        .map(|name| json!({ "kind": "package", "value": name }));
    assert_eq!(
        missing("view tool --json"),
        json!([&[json!({ "kind": "variable", "value": "github.token" })], &packages[..]].concat())
    );
    user.ok("discover").says("package pip:inline-one");

    user.ok("grant tool --package pip:inline-one --package pip:listed-one --package pip:wide --package npm:left-pad");
    user.configure("{ agents: { list: [{ id: 'ops', sandbox: { docker: { env: { GITHUB_TOKEN: 'y' } } } }] } }");
    assert_eq!(missing("view tool --json --agent-id ops"), json!([]));
    user.run("view tool --agent-id dev").exits(1).says("no agent `dev`");
    user.ok("grant tool --secret github.token=a.test");
    assert_eq!(missing("view tool --json"), json!([]));
}
