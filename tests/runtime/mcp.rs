//! `registry mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;

fn official_client(user: &User, flags: &[&str], calls: &Value) -> Value {
    let mut python = user.program("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/verifiers/mcp_client.py")).arg(calls.to_string());
    Run::from(python.args([env!("CARGO_BIN_EXE_registry"), "mcp"]).args(flags).output().unwrap()).exits(0).json()
}

#[test]
#[ignore = "needs Python with `mcp`, and bubblewrap"]
fn the_official_client_lists_reads_runs_and_installs_but_approves_nothing() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("plain", "1.0.0", "");
    author.publish("asking", "1.0.0", "allowed-tools: Bash");
    for place in ["skills/notes", "skills/off", "vendor/loose"] {
        user.plant(place, "");
    }
    user.write("skills/notes/go.sh", "cat; pwd");
    user.ok("disable off");

    let calls = json!([
        ["skills_list", {}],
        ["skill_view", { "name": "notes" }],
        ["skill_view", { "name": "off" }],
        ["skill_search", { "query": "plain", "registries": true }],
    ]);
    let session = official_client(&user, &[], &calls);
    assert_eq!(session["tools"], json!(["skill_search", "skill_view", "skills_list"]));
    let [list, view, disabled, search] = [0, 1, 2, 3].map(|index| &session["answers"][index]);
    assert_eq!((list["skills"].as_array().unwrap().len(), &list["skills"][0]["allowedTools"]), (1, &json!(["read"])));
    assert_eq!(
        [&view["text"], &view["files"]],
        [&json!(user.read("skills/notes/SKILL.md")), &json!(["SKILL.md", "go.sh"])]
    );
    assert_eq!([&disabled["failed"], &search["notInstalled"][0]["name"]], [&json!(true), &json!("plain")]);

    assert_eq!(disabled["error"]["message"], "`off` is disabled");
    let calls = json!([ ["skill_run", { "name": "notes", "script": "go.sh", "input": "In " }],
        ["install_skill", { "name": "plain" }],
        ["skill_view", { "name": "plain" }],
        ["install_skill", { "name": "asking" }],
        ["install_skill", { "name": "./vendor" }],
    ]);
    let answers = &official_client(&user, &["--allow-run", "--allow-install", "--yes"], &calls)["answers"];
    assert_eq!(
        [&answers[0]["stdout"], &answers[2]["source"], &answers[3]["error"]["kind"]],
        ["In /skill\n", "verified", "needs-approval"]
    );
    assert_eq!((&answers[4]["failed"], user.names("list")), (&json!(true), vec!["plain".to_owned()]));
    assert!(answers[4]["error"]["message"].as_str().unwrap().contains("is not a valid skill name"));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Python with `mcp`, and bubblewrap"]
fn a_run_through_mcp_has_the_users_grant_and_no_more() {
    let user = User::new();
    user.configure("{ skills: { run: { sandbox: 'bubblewrap' } } }");
    for folder in ["skills/notes", "elsewhere"] {
        user.plant(folder, "");
        user.write(&format!("{folder}/go.sh"), "cp \"$1\" out/copy");
    }
    user.write("in/a", "granted");
    user.write("private", "");
    user.ok("grant notes --read in --write out");
    let call = |name: &str, file: &str| json!(["skill_run", { "name": name, "script": "go.sh", "args": [file] }]);
    let calls = json!([call("notes", "in/a"), call("notes", "private"), call("./elsewhere", "in/a")]);
    let answers = &official_client(&user, &["--allow-run", "--yes"], &calls)["answers"];
    assert!(answers[0]["written"][0].as_str().unwrap().ends_with("out/copy") && user.read("out/copy") == "granted");
    assert!(answers[1]["grantCommand"].as_str().unwrap().starts_with("registry grant notes --read /"));
    assert_eq!(answers[2]["error"]["kind"], "not-found");
}

#[test]
fn a_new_skill_appears_only_with_watch_and_a_disabled_one_goes_at_once() {
    for is_watched in [true, false] {
        let user = User::new();
        user.plant("skills/first", "");
        user.configure(&format!("{{ skills: {{ load: {{ watch: {is_watched}, watchDebounceMs: 20 }} }} }}"));
        let mut server = Running(user.command("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let (mut input, mut lines) =
            (server.0.stdin.take().unwrap(), BufReader::new(server.0.stdout.take().unwrap()).lines());
        let mut ask = |method: &str, params: Value| {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).unwrap();
            if method == "initialize" {
                writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).unwrap();
            }
            lines.next().unwrap().unwrap()
        };
        ask(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } }),
        );
        assert!(
            ask("tools/call", json!({ "name": "skill_run", "arguments": { "name": "first", "script": "x" } }))
                .contains("tool not found")
        );
        let mut list = || ask("tools/call", json!({ "name": "skills_list" }));
        assert!(list().contains("first"));

        user.plant(".claude/skills/second", "");
        eventually(|| (list().contains("second") == is_watched).then_some(()));
        user.ok("disable first");
        let after = list();
        assert!(after.contains(r#""isError":false"#), "{after}");
        assert_eq!((after.contains("first"), after.contains("second")), (false, is_watched));
    }
}

#[test]
#[ignore = "needs Python with `mcp`"]
fn the_official_client_finds_the_skill_for_a_sentence() {
    let user = User::new();
    user.write("skills/minutes/SKILL.md", "---\ndescription: Summarizes meetings.\n---\n");
    user.plant("skills/other", "");
    let query = "how do I summarize a meeting";
    user.configure("{ skills: { agents: { codex: ['minutes', 'other'] } } }");
    let calls = json!([
        ["skill_search", { "query": query }],
        ["skill_search", { "query": "meetings", "budget": 10 }],
        ["install_skill", { "name": "third" }],
    ]);
    let answers = official_client(&user, &["--agent-id", "codex", "--allow-install"], &calls)["answers"].take();
    assert_eq!(answers[2]["error"]["message"], "`third` is not among this agent's skills");
    let skills = answers[0]["skills"].as_array().unwrap();
    assert_eq!((skills.len(), &skills[0]["name"], &skills[0]["related"]), (1, &json!("minutes"), &json!(true)));
    assert_eq!([&answers[1]["skills"], &answers[1]["leftOut"]], [&json!([]), &json!(1)]);
}

#[test]
#[ignore = "needs Python with `mcp`"]
fn the_official_client_loads_skills_by_the_extension_but_no_blocked_skill_or_hidden_file() {
    let user = User::new();
    let saved = "\u{feff}---\r\nname: notes\r\ndescription: Keeps notes.\r\nversion: 1.0.0\r\n---\r\nWrite.\r\n";
    user.write("skills/notes/SKILL.md", saved);
    user.write("skills/notes/a b/é.bin", [0xff, 0, 1]);
    user.write("skills/notes/.env", "KEY=1");
    user.plant("skills/off", "name: \"off\"");
    user.plant("skills/nameless", "");
    user.ok("disable off");
    let addresses =
        ["notes/SKILL.md", "notes/.env", "notes/../off/SKILL.md", "off/SKILL.md"].map(|it| format!("skill://{it}"));

    let mut python = user.program("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/verifiers/mcp_skills.py")).arg(json!(addresses).to_string());
    let run = Run::from(python.args([env!("CARGO_BIN_EXE_registry"), "mcp"]).output().unwrap());
    let seen = run.exits(0).says("leaves out `nameless`").json();
    assert_eq!(seen["files"], json!({ "skill://notes/SKILL.md": saved.len(), "skill://notes/a%20b/%C3%A9.bin": 3 }));
    assert_eq!(seen["readable"], json!(["skill://notes/SKILL.md"]));
}
