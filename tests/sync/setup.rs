//! `setup`, its service, and `doctor`.

use super::*;

const ALL: &str = "--agent claude-code,codex,gemini-cli,opencode";
const CLAUDE: &str = r#"{
    "model": "opus",
    "hooks": {
        "PreToolUse": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "my-guard" }] }
        ]
    }
}
"#;

fn settings_of(user: &User, folder: &str) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let mut files = snapshot(&user.path(folder));
    files.retain(|path, bytes| {
        !bytes.is_empty() && !path.starts_with("state") && !path.starts_with("bin") && !path.ends_with("calls")
    });
    files.into_iter().collect()
}

#[test]
#[cfg(target_os = "linux")]
fn setup_shows_its_changes_keeps_the_rest_can_be_repeated_and_is_undone() {
    let (server, _) = assigning(&[("notes", "")]);
    let user = server.reader();
    user.write("../dotfiles/claude.json", CLAUDE);
    user.link("../.claude/settings.json", "../dotfiles/claude.json");
    user.write("../.gemini/settings.json", "{\r\n  // Mine.\r\n  \"theme\": \"dark\"\r\n}\r\n");
    user.write("../.cursor/mcp.json", "{}");
    user.fake_program("codex", "");
    let path = user.fake_program("systemctl", "echo \"$@\" >> \"$HOME/calls\"");
    let setup = |flags: &str| user.run_with(&[("PATH", path.to_str().unwrap())], &format!("setup {flags}"));
    let before = settings_of(&user, "..");

    setup("").exits(5).says(".codex/hooks.json").says("systemctl --user enable").says("add --yes");
    setup("--dry-run").exits(0);
    assert!(settings_of(&user, "..") == before && !user.path("../calls").exists());
    setup("--yes").exits(0).says("cursor has no hooks").says("Codex runs new hooks only").says("Installed notes");
    let claude = user.read_json("../dotfiles/claude.json");
    assert_eq!((&claude["model"], claude["hooks"]["PreToolUse"].as_array().unwrap().len()), (&json!("opus"), 3));
    assert!(user.read("../.gemini/settings.json").contains("// Mine.") && !user.path("../.config/opencode").exists());
    assert_says(user.read("../calls"), "--user restart skill-registry-sync.service");

    let after = settings_of(&user, "..");
    setup("").exits(0).says("No setting needs to change");
    assert!(settings_of(&user, "..") == after);
    setup("--remove --yes").exits(0).says("Removed notes");
    assert_eq!(settings_of(&user, ".."), before);
    assert_says(user.read("../calls"), "disable --now");
}

#[test]
fn a_settings_file_that_cant_be_read_stops_setup_before_any_change() {
    let (server, _) = assigning(&[]);
    let user = server.reader();
    for (text, cause) in [
        (&b"{ \"a\": "[..], "can't be changed"),
        (b"{ \"hooks\": 3 }", "unexpected type"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ] {
        user.write("../.gemini/settings.json", text);
        user.run(&format!("setup {ALL} --no-service --yes")).exits(1).says(".gemini/settings.json").says(cause);
        assert!(!user.path("../.claude").exists());
    }
    User::new().run("setup --no-service --yes").exits(4).says("no registry is on your allowlist");
}

#[test]
fn a_missing_program_stops_skills_and_nothing_else_and_a_repositorys_variables_count_for_nothing() {
    let (server, admin) = assigning(&[("notes", "")]);
    let (user, planted) = (server.reader(), set_up(server.reader()));
    let exit_of = |group: &Value, variables: &[(&str, &std::path::Path)]| {
        user.write("../event", json!({ "hook_event_name": "SessionStart" }).to_string());
        let mut shell = user.program("sh");
        shell.args(["-c", group["hooks"][0]["command"].as_str().unwrap()]).envs(variables.iter().copied());
        Run::from(shell.stdin(std::fs::File::open(user.path("../event")).unwrap()).output().unwrap()).code
    };
    user.ok(&format!("setup {ALL} --no-service --yes --program /gone/it's/registry"));
    let hooks = user.read_json("../.gemini/settings.json")["hooks"].clone();
    assert_eq!(
        [&hooks["BeforeTool"][0], &hooks["BeforeTool"][1], &hooks["BeforeAgent"][0]].map(|it| exit_of(it, &[])),
        [2, 0, 0]
    );
    user.run("doctor").exits(1).says("which is not there");

    user.ok(&format!("setup {ALL} --no-service --yes"));
    let hooks = user.read_json("../.claude/settings.json")["hooks"].clone();
    assert_eq!(hooks["SessionStart"].as_array().unwrap().len(), 1);
    admin.ok("unassign base --to everyone");
    let before = snapshot(&planted.path("../state"));
    assert_eq!(exit_of(&hooks["SessionStart"][0], &[("REGISTRY_HOME", &planted.path("../state"))]), 0);
    eventually(|| has(&user, "notes").is_none().then_some(()));
    assert!(snapshot(&planted.path("../state")) == before);
}

#[test]
#[cfg(target_os = "linux")]
fn managed_settings_can_be_written_for_a_package_and_removed() {
    let (server, _) = assigning(&[]);
    let user = server.reader();
    user.write("package/etc/codex/requirements.toml", "# Ours.\nallowed_sandbox_modes = [\"read-only\"]\n");
    user.write("package/etc/opencode/opencode.json", "{ \"plugin\": [\"ours\"] }");
    let before = settings_of(&user, "package");
    user.ok("setup --managed --root package --program /usr/bin/registry --yes");
    assert_says(user.read("package/etc/codex/requirements.toml"), "[features]\nhooks = true");
    assert_eq!(user.read_json("package/etc/gemini-cli/settings.json")["hooksConfig"]["enabled"], true);
    assert_eq!(user.read_json("package/etc/opencode/opencode.json")["plugin"][1], "file:///etc/opencode/registry.js");
    assert_says(
        user.read("package/etc/systemd/user/skill-registry-sync.service"),
        "\"/usr/bin/registry\" \"sync\" \"--watch\"\n",
    );
    let mode = user.path("package/etc/skill-registry/setup.json").metadata().unwrap().permissions();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&mode) & 0o777, 0o644);
    user.ok("setup --managed --root package --program /usr/bin/registry").says("No setting needs to change");
    user.ok("setup --managed --root package --remove --yes");
    assert_eq!(settings_of(&user, "package"), before);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs systemd-analyze and bubblewrap"]
fn systemd_accepts_the_unit_and_doctor_names_each_fault_with_its_remedy() {
    let (mut server, _) = assigning(&[("notes", "")]);
    let user = server.user("dev", "member");
    user.write(
        "../state/config.json5",
        user.read("../state/config.json5").replacen(
            "\"skills\": {",
            "\"skills\": { run: { sandbox: 'bubblewrap' },",
            1,
        ),
    );
    user.run("doctor").exits(1).says("run `registry setup`");
    let path = user.fake_program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    user.run_with(&[("PATH", path.to_str().unwrap())], "setup --agent claude-code --yes")
        .exits(0)
        .says("Failed to connect to bus");
    let unit = user.path("../.config/systemd/user/skill-registry-sync.service").canonicalize().unwrap();
    let verified = Run::from(user.program("systemd-analyze").arg("verify").arg(unit).output().unwrap()).exits(0);
    assert!(!verified.stderr.contains("skill-registry"), "{verified:?}");

    user.run("doctor").exits(1).says("FAILED  service");
    let _service = Running(user.command("sync --watch --quiet").spawn().unwrap());
    let healthy = eventually(|| Some(user.run("doctor --json")).filter(|run| run.code == 0)).json();
    let names: Vec<_> = healthy.as_array().unwrap().iter().map(|check| check["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["trust", "sign-in", "clock", "setup", "hooks", "service", "sync", "sandbox"]);
    user.edit_json("../.claude/settings.json", |settings| settings["disableAllHooks"] = true.into());
    user.run("doctor").exits(1).says("turns all hooks off");
    user.write("../.claude/settings.json", "{}");
    server.kill();
    user.run("doctor").exits(1).says("registry setup --agent claude-code").says("can't reach");
}

#[test]
fn hooks_find_the_users_state_wherever_an_agent_says_it_is_and_removing_them_keeps_a_link() {
    let (server, _) = assigning(&[("notes", "")]);
    let user = server.reader();
    let by_default = |line: &str| Run::from(user.command(line).env_remove("REGISTRY_HOME").output().unwrap()).exits(0);
    user.write("../dotfiles/settings.json", "{}");
    std::fs::create_dir(user.path("../.claude")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/settings.json", user.path("../.claude/settings.json")).unwrap();
    by_default(&format!("trust add {} --key {}", server.url, server.key));
    by_default("setup --agent claude-code --no-service --yes --program /opt/skills");
    by_default("disable notes");

    let command = user.read_json("../.claude/settings.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"].clone();
    let line = command.as_str().unwrap().trim_start_matches("/opt/skills ").trim_end_matches("; exit 0");
    let mut hook = user.command(line);
    let mut child = hook
        .env("XDG_CONFIG_HOME", user.path("elsewhere"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    serde_json::to_writer(child.stdin.take().unwrap(), &tool("Skill", json!({ "skill": "notes" }))).unwrap();
    Run::from(child.wait_with_output().unwrap()).says("it is disabled");

    user.write("../.gemini/settings.json", "{ broken");
    by_default("setup --remove --yes");
    assert!(
        user.path("../.claude/settings.json").is_symlink() && !user.read("../dotfiles/settings.json").contains("hook")
    );
}
