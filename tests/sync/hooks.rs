//! What `registry hook` answers.

use super::*;

fn activate(user: &User, agent: &str, name: &str) -> Value {
    hook(
        user,
        agent,
        json!({ "hook_event_name": "BeforeTool", "tool_name": "activate_skill", "tool_input": { "name": name } }),
    )
}

fn make_state_stale(user: &User) {
    std::fs::remove_file(user.path("../state/sync/attempted")).unwrap();
}

#[test]
fn every_way_to_a_changed_skill_is_refused_in_the_agents_own_format_and_nothing_else_is() {
    let (server, _) = assigning(&[("notes", "")]);
    let user = server.reader();
    user.ok("setup --agent claude-code,codex --no-service --yes");
    assert_eq!(hook(&user, "claude-code", tool("Skill", json!({ "skill": "notes" }))), Value::Null);
    for folder in [".claude", ".agents"] {
        user.write(&format!("../{folder}/skills/notes/SKILL.md"), "---\nname: alias\n---\nChanged.\n");
    }
    let file = "~/.agents/skills/notes/SKILL.md";
    for (name, input) in [
        ("Skill", json!({ "skill": "notes" })),
        ("Skill", json!({ "skill": "alias" })),
        ("Read", json!({ "file_path": user.path("../.claude/skills/notes/SKILL.md") })),
        ("Bash", json!({ "command": format!("sed -n 1,9p {file}") })),
        ("Bash", json!({ "command": "cd \"$HOME/.claude/skills\" && cat notes/*.md" })),
        ("Bash", json!({ "command": "cat ~/.agents/skills/{notes,x}/SKILL.md" })),
        ("Bash", json!({ "command": "cat ~/.claude/skills/n*/SKILL.md" })),
        ("Bash", json!({ "command": format!("registry list \"$(cat {file})\"") })),
    ] {
        assert_says(
            refusal(&user, name, input),
            "SKILL.md was edited); `registry install --global --overwrite` restores",
        );
    }
    for (agent, event, decision) in [
        ("claude-code", json!({ "hook_event_name": "UserPromptExpansion", "command_name": "notes" }), "block"),
        ("claude-code", json!({ "hook_event_name": "UserPromptSubmit", "prompt": format!("See @{file}.") }), "block"),
        ("claude-code", json!({ "hook_event_name": "UserPromptSubmit", "prompt": format!("@{file}:12 is?") }), "block"),
        ("codex", json!({ "hook_event_name": "UserPromptSubmit", "prompt": "Use $alias, please" }), "block"),
        ("codex", json!({ "hook_event_name": "UserPromptSubmit", "prompt": format!("Use [$x]({file})") }), "block"),
        ("opencode", json!({ "hook_event_name": "command.execute.before", "command_name": "alias" }), "deny"),
    ] {
        assert_eq!(hook(&user, agent, event.clone())["decision"], decision, "{event}");
    }
    assert_eq!(activate(&user, "gemini-cli", "alias")["decision"], "deny");

    // A failure of ours stops skills, and only skills.
    user.ok("install --global --overwrite");
    user.configure("{ broken");
    user.plant("src/draft", "");
    assert_says(skill_refusal(&user, "notes"), "could not check this skill");
    for command in ["ls ~ && cat src/draft/SKILL.md", "echo 'unclosed", "registry verify --dir ~/.claude/skills/notes"]
    {
        assert_eq!(refusal(&user, "Bash", json!({ "command": command })), "");
    }
    user.run("hook claude-code").exits(1).says("not an agent's event");
}

#[test]
fn old_state_is_refreshed_first_and_with_no_network_only_max_head_age_refuses() {
    let (mut server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let user = set_up(server.reader());
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    make_state_stale(&user);
    eventually(|| skill_refusal(&user, "csv").contains("csv@1.0.0 is revoked: Harmful").then_some(()));

    server.kill();
    make_state_stale(&user);
    assert_eq!(skill_refusal(&user, "notes"), "");
    user.write("skills.config.json5", "{ skills: { policy: { maxHeadAge: '1ms' } } }");
    assert_says(skill_refusal(&user, "notes"), "a revocation may be missing");
}

#[test]
fn good_files_dont_excuse_the_text_that_a_session_loaded() {
    let (server, admin) = assigning(&[("notes", "")]);
    let user = server.reader();
    user.ok("setup --agent claude-code,gemini-cli --no-service --yes");
    let agents = ["claude-code", "gemini-cli", "opencode"];
    let is_refused = |agent: &str| activate(&user, agent, "notes").to_string().contains("since this session loaded it");
    let start_all = || {
        for agent in agents {
            hook(&user, agent, json!({ "hook_event_name": "SessionStart", "source": "startup" }));
        }
    };
    start_all();
    admin.publish("notes", "1.1.0", "");
    user.ok("sync");
    assert_eq!(agents.map(is_refused), [false, true, true]);

    start_all();
    assert_eq!(agents.map(is_refused), [false; 3]);
    admin.ok("revoke notes@1.1.0 --reason Harmful --yes");
    user.ok("sync");
    assert_eq!((has(&user, "notes").unwrap(), agents.map(is_refused)), ("1.0.0".into(), [true; 3]));
    hook(&user, "gemini-cli", json!({ "hook_event_name": "SessionStart", "source": "clear" }));
    assert!(is_refused("gemini-cli"));

    admin.ok("unassign base --to everyone");
    user.ok("sync");
    assert_says(skill_refusal(&user, "notes"), "may not be used");
    assert_eq!(skill_refusal(&user, "one-of-the-agents-own"), "");
}

#[test]
fn an_unmanaged_skill_is_allowed_warned_of_or_blocked_unless_it_is_the_users_own() {
    let (server, admin) = assigning(&[("notes", "")]);
    let user = set_up(server.reader());
    user.plant("../.claude/skills/dropped", "");
    user.plant("../.claude/plugins/cache/market/kit/1.0.0/skills/bundled", "");
    for (path, bytes) in snapshot(&user.path("../.claude/skills/notes")).iter().filter(|(_, bytes)| !bytes.is_empty()) {
        user.write(&format!(".claude/skills/copied/{}", path.display()), bytes);
    }
    let answer = || hook(&user, "claude-code", tool("Skill", json!({ "skill": "dropped" })));
    assert_eq!(answer(), Value::Null);
    serve_policy(&admin, "unmanaged: 'warn'");
    user.ok("sync");
    assert!(
        answer()["systemMessage"].to_string().contains("registry adopt --global")
            && answer()["hookSpecificOutput"].is_null()
    );

    serve_policy(&admin, "unmanaged: 'block'");
    user.ok("sync");
    for name in ["dropped", "copied", "kit:bundled"] {
        assert_says(skill_refusal(&user, name), "did not install it");
    }
    assert_says(skill_refusal(&user, "elsewhere"), "no folder that can be checked");
    user.ok("own ../.claude/skills/dropped --yes");
    assert_eq!(answer(), Value::Null);
}

#[test]
fn a_script_goes_through_registry_run_or_is_refused_with_that_command() {
    let (server, admin) = assigning(&[]);
    admin.write("src/tool/scripts/go.py", "print(1)\n");
    admin.write("src/tool/notes.md", "Notes.\n");
    admin.publish("tool", "1.0.0", "");
    let user = set_up(server.reader());
    user.ok("install tool --agent claude-code --yes");
    let answer = |agent: &str, command: &str| {
        let answer = hook(&user, agent, tool("Bash", json!({ "command": command, "timeout": 5 })));
        answer["hookSpecificOutput"].clone()
    };
    let script = ".claude/skills/tool/scripts/go.py";
    assert_eq!(answer("claude-code", script), Value::Null);
    serve_policy(&admin, "scripts: 'sandbox'");
    user.ok("sync");

    let run = format!(" run {} scripts/go.py --", user.path(".claude/skills/tool").canonicalize().unwrap().display());
    for (command, ending) in [
        (format!("python3.11 {script} 'a b' > out"), " 'a b' > out"),
        (format!("A=1 uv run \"{script}\" | wc -l"), " | wc -l"),
        ("cd .claude/skills/tool && ./scripts/go.py".to_owned(), ""),
    ] {
        let input = answer("claude-code", &command)["updatedInput"].clone();
        let rewritten = input["command"].as_str().unwrap();
        assert!(rewritten.ends_with(&format!("{run}{ending}")) && input["timeout"] == 5, "{input}");
        assert_eq!(answer("claude-code", rewritten), Value::Null);
        assert_says(answer("codex", &command)["permissionDecisionReason"].to_string(), &run);
    }
    for command in [
        format!("cat {script} | python3"),
        format!("bash -c 'python3 {script}'"),
        format!("cp {script} /tmp/a.py"),
        format!("python3 -X dev {script}"),
        "cd .claude/skills/tool && python3 -m scripts.go".to_owned(),
        "D=.claude/skills/tool; $D/scripts/go.py".to_owned(),
    ] {
        assert_says(answer("claude-code", &command)["permissionDecisionReason"].to_string(), "SCRIPT -- ARGUMENTS");
    }
    for command in [format!("cat {script} | head"), "python3 mine.py .claude/skills/tool/notes.md".to_owned()] {
        assert_eq!(answer("claude-code", &command), Value::Null, "{command}");
    }
}

#[test]
fn a_session_can_leave_a_refused_skills_folder_and_keeps_its_skills_in_a_nested_repository() {
    let (server, _) = assigning(&[("notes", "")]);
    let user = set_up(server.reader());
    user.plant(".claude/skills/local", "");
    user.write("vendor/.git/HEAD", "");
    hook(&user, "claude-code", json!({ "hook_event_name": "SessionStart", "source": "startup" }));
    let from = |folder: &str, mut event: Value| {
        event["cwd"] = folder.into();
        hook(&user, "claude-code", event)
    };
    assert_eq!(from("vendor", tool("Skill", json!({ "skill": "local" }))), Value::Null);

    user.write("../.claude/skills/notes/out.txt", "");
    let shell = |command: &str| from("../.claude/skills/notes", tool("Bash", json!({ "command": command })));
    assert_says(shell("cat SKILL.md").to_string(), "leave its folder with `cd`");
    assert_eq!([shell("cd ../../.. && ls"), shell("rm out.txt")], [Value::Null, Value::Null]);
}

#[test]
fn a_name_that_no_folder_has_is_refused_only_if_the_session_may_hold_it_or_a_policy_says_so() {
    let (server, admin) = assigning(&[("deploy", "")]);
    let user = set_up(server.reader());
    admin.ok("revoke deploy@1.0.0 --reason Harmful --yes");
    user.ok("sync");
    hook(&user, "claude-code", json!({ "hook_event_name": "SessionStart", "source": "startup" }));
    assert_eq!(skill_refusal(&user, "deploy"), "");
    assert_eq!(
        hook(&user, "codex", json!({ "hook_event_name": "UserPromptSubmit", "prompt": "Why is $deploy empty?" })),
        Value::Null
    );

    serve_policy(&admin, "unmanaged: 'block', allowBuiltIn: ['simplify']");
    user.ok("sync");
    assert_says(skill_refusal(&user, "deploy"), "allowBuiltIn");
    assert_eq!(skill_refusal(&user, "simplify"), "");
}
