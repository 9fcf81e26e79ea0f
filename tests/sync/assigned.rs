//! Assigned skills, from the command line and the page to a user's folders.

use super::*;

#[test]
fn assigned_skills_come_change_and_go_with_their_collection() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let user = server.user("dev", "member");
    user.ok("sync").says("registry setup");
    assert!(!user.path("../.agents").exists(), "only `setup` lets a registry install");
    user.ok("setup --agent claude-code,codex --no-service --yes").says("Installed notes 1.0.0");
    assert!(user.path("../.agents/skills/csv/SKILL.md").exists());

    admin.publish("notes", "1.1.0", "");
    user.ok("sync --dry-run").says("Would update notes");
    user.ok("sync").says("Updated notes 1.0.0 -> 1.1.0");
    admin.ok("collection add base notes@1.0.0");
    user.ok("sync");
    assert_eq!(has(&user, "notes").unwrap(), "1.0.0");

    user.write("../.claude/skills/csv/mine.md", "My work.");
    admin.ok("collection remove base csv");
    let backup = user.ok("sync --json").json()["changes"][0]["backups"][0].clone();
    assert_eq!(user.read(&format!("{}/mine.md", backup.as_str().unwrap())), "My work.");
    std::fs::remove_dir_all(user.path("../.claude/skills/notes")).unwrap();
    user.ok("sync").says("notes 1.0.0");
    user.ok("setup --remove --agent codex --yes");
    assert!(has(&user, "notes").is_some() && !user.path("../.agents/skills/notes").exists());
    admin.ok("unassign base --to everyone");
    user.ok("sync").says("Removed notes");
    assert!(snapshot(&user.path("../.claude/skills")).is_empty());
}

#[test]
fn the_narrowest_audience_decides_a_range_and_others_learn_nothing_of_it() {
    let (server, admin) = assigning(&[("notes", "")]);
    admin.publish("notes", "2.0.0", "");
    let [lead, member, other] = ["lead", "member", "other"].map(|name| server.user(name, "member"));
    for line in ["team create acme", "team add acme lead --owner", "team add acme member"] {
        admin.ok(line);
    }
    lead.draft("hush", "1.0.0", "");
    for line in [
        "publish src/hush --owner acme --private",
        "collection create ours --owner acme --private",
        "collection add ours hush notes@^1",
    ] {
        lead.ok(line);
    }
    member.run("assign ours --to team:acme").exits(1).says("may not");
    lead.run("assign ours --to everyone").exits(1).says("may not");
    lead.run("assign base --to team:acme").exits(1).says("belongs to");
    admin.run("assign base --to team:member").exits(1).says("no team named");
    lead.ok("assign ours --to team:acme --dry-run").says("Would assign");
    lead.ok("assign ours --to team:acme");
    member.run("collection remove ours hush").exits(1).says("only those who may assign it");
    lead.run("collection delete ours").exits(1).says("registry unassign");
    admin.ok("collection add base hush");
    admin.ok("assign base --to everyone").says("`hush` is private, so only acme will get it");

    let [member, other] = [member, other].map(set_up);
    assert_eq!([has(&member, "notes"), has(&member, "hush")].map(Option::unwrap), ["1.0.0", "1.0.0"]);
    assert_eq!((has(&other, "notes").unwrap(), has(&other, "hush")), ("2.0.0".into(), None));
    other.ok("sync").says("you may not read 1 of the skills in `base`");
    let stranger = server.request(reqwest::Method::POST, "/v1/sync").json(&json!({ "collections": ["ours", "base"] }));
    other.ok("mirror export all.bundle");
    let bundle = String::from_utf8_lossy(&std::fs::read(other.path("all.bundle")).unwrap()).into_owned();
    for shown in [stranger.send().unwrap().text().unwrap(), other.ok("assignments").stdout, bundle] {
        assert!(shown.contains("base") && !["hush", "ours", "acme"].iter().any(|name| shown.contains(name)), "{shown}");
    }

    lead.ok("owner public hush");
    admin.ok("team remove acme member");
    other.ok("sync").says("Installed hush");
    member.ok("sync").says("Updated notes 1.0.0 -> 2.0.0");
}

#[test]
fn what_the_gate_would_ask_waits_and_only_its_exact_version_approves_a_gain() {
    let (server, admin) = assigning(&[("notes", "allowed-tools: Read")]);
    let user = set_up(server.reader());
    user.run("sync --yes").exits(5).says("notes@1.0.0 waits for approval");
    let start = hook(&user, "claude-code", json!({ "hook_event_name": "SessionStart" }));
    assert_eq!(start["systemMessage"], "Skills wait for your approval: notes. Run `registry approve`.");
    user.run("approve").exits(5).says("+ tool  Read");
    user.ok("approve --yes").says("Installed notes");

    admin.publish("notes", "1.1.0", "allowed-tools: Read Bash");
    user.run("approve --yes").exits(5).says("after 1.0.0, gains").says("registry approve notes@1.1.0");
    user.run("approve notes@1.2.0").exits(1).says("not waiting");
    assert_eq!((has(&user, "notes").unwrap(), skill_refusal(&user, "notes")), ("1.0.0".into(), String::new()));
    user.ok("approve notes@1.1.0").says("Updated notes");
    user.ok("approve").says("Nothing waits");
}

#[test]
fn a_central_approval_counts_only_where_the_user_said_so_and_never_for_ones_own_upload_or_a_new_signer() {
    let (server, admin) = assigning(&[]);
    let rita = server.user("rita", "reviewer");
    admin.ok("key generate");
    admin.draft("notes", "1.0.0", "allowed-tools: Read");
    admin.ok("publish src/notes --sign");
    admin.draft("notes", "1.1.0", "allowed-tools: Read Write");
    admin.ok("publish src/notes --sign");
    admin.ok("collection add base notes");
    admin.run("review endorse notes@1.0.0 --reason Mine").exits(1).says("your own upload");
    rita.ok("review endorse notes@1.0.0 --reason Read");

    let (plain, user) = (set_up(server.reader()), server.reader());
    plain.write("skills.config.json5", format!("{{ skills: {{ centralApproval: ['{}'] }} }}", server.url));
    plain.run("sync").exits(5);
    admin.write("served.json5", plain.read("skills.config.json5"));
    admin.run("policy set served.json5").exits(1).says("centralApproval");
    user.ok("setup --agent claude-code --central-approval --no-service --yes").says("notes@1.1.0 waits");
    assert_eq!((has(&plain, "notes"), has(&user, "notes").unwrap()), (None, "1.0.0".into()));
    rita.ok("review endorse notes@1.1.0 --reason Read");
    user.ok("sync").says("Updated notes 1.0.0 -> 1.1.0");

    admin.publish("notes", "1.2.0", "allowed-tools: Read Write");
    rita.ok("review endorse notes@1.2.0 --reason Read");
    user.run("approve").exits(5).says("signer");
    for (name, reviewer) in [("own", &admin), ("reviewed", &rita)] {
        admin.publish_risky(name, "1.0.0");
        reviewer.ok(&format!("review approve {name}@1.0.0 --reason Read"));
        admin.ok(&format!("collection add base {name}"));
    }
    user.run("sync").exits(5).says("own@1.0.0 waits").says("Installed reviewed");
}

#[test]
fn nothing_of_the_users_is_replaced_or_removed() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let user = server.reader();
    user.ok("install csv --global");
    user.plant("../.claude/skills/notes", "");
    user.run("setup --agent claude-code --no-service --yes").exits(6).says("was not installed by `registry`");
    assert_says(user.read("../.claude/skills/notes/SKILL.md"), "Planted");
    user.ok("sync --overwrite").says("the old folder is kept in");
    admin.ok("unassign base --to everyone");
    user.ok("sync").says("Removed notes");
    assert!(user.path("../.agents/skills/csv/SKILL.md").exists());
}

#[test]
fn a_sync_with_nothing_to_do_is_one_request_and_many_at_once_download_once() {
    let (server, admin) = assigning(&[("notes", "")]);
    let requests = |route: &str| -> u64 {
        let of = |replica: &Replica| http().get(format!("{}/metrics", replica.url)).send().unwrap().text().unwrap();
        let text = String::from_iter(server.running.iter().map(of));
        let counted =
            text.lines().filter(|line| line.contains("requests_total") && line.contains(&format!("route=\"{route}")));
        counted.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    let user = set_up(server.user("dev", "member"));
    admin.publish("unrelated", "1.0.0", "");
    let before = requests("/v1/");
    user.ok("sync").says("up to date");
    assert_eq!(requests("/v1/") - before, 1);

    admin.publish("notes", "1.1.0", "");
    let before = requests("/v1/resolve");
    let all: Vec<_> = (0..8).map(|_| user.command("sync --quiet").spawn().unwrap()).collect();
    assert!(all.into_iter().all(|mut one| one.wait().unwrap().success()));
    assert_eq!((requests("/v1/resolve") - before, has(&user, "notes").unwrap()), (1, "1.1.0".into()));
}

#[test]
fn a_token_that_has_ended_keeps_no_revocation_away_and_removes_nothing_else() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let user = set_up(server.user("dev", "member"));
    admin.ok("user disable dev");
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    user.run("sync").exits(1).says("token").says("csv@1.0.0 is revoked");
    assert_eq!((has(&user, "notes").is_some(), has(&user, "csv")), (true, None));

    serve_policy(&admin, "requireAuthorSignature: true");
    user.run("sync").exits(1).says("Took out").says("has no author's signature");
    let start = hook(&user, "claude-code", json!({ "hook_event_name": "SessionStart", "source": "startup" }));
    assert_says(start["systemMessage"].to_string(), "Run `registry login`");
}

#[test]
fn a_slip_in_the_configuration_stops_no_quarantine() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let user = set_up(server.reader());
    user.configure("{ broken");
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    user.run("sync").exits(1).says("not a valid configuration");
    assert_eq!((has(&user, "notes").is_some(), has(&user, "csv")), (true, None));
    assert_eq!(user.read("../.claude/.registry-backups/.gitignore"), "*\n");
    set_up(server.reader()).ok("sync").says("`csv` stays out");
}

#[test]
fn another_agent_gets_the_approved_version_while_an_update_waits_and_overwrite_restores_it() {
    let (server, admin) = assigning(&[("notes", "")]);
    let user = set_up(server.reader());
    admin.publish("notes", "1.1.0", "allowed-tools: Bash");
    user.ok("setup --agent codex --no-service --yes");
    user.ok("setup --remove --agent claude-code --yes");
    user.run("approve --yes").exits(5);
    let (file, before) = ("../.agents/skills/notes/SKILL.md", user.read("../.agents/skills/notes/SKILL.md"));
    assert!(before.contains("1.0.0") && has(&user, "notes").is_none(), "{before}");
    user.write(file, "Edited");
    user.run("sync --overwrite").exits(5);
    assert_eq!(user.read(file), before);
}

#[test]
fn an_adopted_copy_takes_the_assigned_range_and_a_link_to_it_is_left_as_it_is() {
    let (server, admin) = assigning(&[]);
    admin.publish("notes", "1.0.0", "");
    admin.ok("collection add base notes@^1");
    let user = server.reader();
    user.write("../.agents/skills/notes/SKILL.md", admin.read("src/notes/SKILL.md"));
    user.run("setup --agent claude-code,codex --no-service --yes").exits(6).says("registry adopt --global");
    assert!(has(&user, "notes").is_some(), "one agent's copy keeps it from no other");
    user.ok("remove --global notes");
    std::os::unix::fs::symlink("../../.agents/skills/notes", user.path("../.claude/skills/notes")).unwrap();
    user.ok("adopt --global --yes");
    admin.publish("notes", "1.1.0", "");
    admin.publish("notes", "2.0.0", "");
    user.ok("sync");
    assert_eq!(has(&user, "notes").unwrap(), "1.1.0");
    assert!(user.path("../.claude/skills/notes").is_symlink());
}

#[test]
fn adopt_takes_any_folder_that_has_a_releases_files_and_submits_the_others() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let user = server.user("dev", "member");
    user.write(".claude/skills/notes/SKILL.md", admin.read("src/notes/SKILL.md"));
    user.write(".claude/skills/My Tables/SKILL.md", admin.read("src/csv/SKILL.md"));
    user.plant(".claude/skills/found", "");
    user.ok("adopt --yes").says("Adopted notes").says("Adopted csv").says(".claude/skills/found").says("--submit");
    assert_eq!(
        (user.names("list"), user.path(".claude/skills/My Tables").exists()),
        (vec!["csv".into(), "notes".into()], false)
    );
    assert!(admin.names("review list").is_empty());
    user.ok("adopt --submit").says("Submitted found@1.0.0, which is held");
    admin.ok("review approve found@1.0.0 --reason Read");
    user.ok("adopt").says("Adopted found");
    user.ok("verify");
}

#[test]
fn what_an_assigned_skill_needs_comes_is_kept_current_and_goes_with_it() {
    let (server, admin) = assigning(&[("app", "metadata: {registry: {requires: {skills: [notes]}}}")]);
    admin.publish("notes", "1.0.0", "allowed-tools: Read");
    let user = set_up(server.reader());
    user.run("approve").exits(5).says("in notes@1.0.0");
    user.ok("approve app@1.0.0").says("Installed notes");
    admin.publish("notes", "1.1.0", "");
    user.ok("sync").says("Updated notes");
    for version in ["1.0.0", "1.1.0"] {
        admin.ok(&format!("revoke notes@{version} --reason Harmful --yes"));
    }
    user.run("sync");
    assert_says(skill_refusal(&user, "app"), "it needs `notes`");
    admin.publish("notes", "1.2.0", "");
    user.ok("sync");
    assert_eq!(skill_refusal(&user, "app"), "");
    admin.ok("unassign base --to everyone");
    user.ok("sync").says("Removed app").says("Removed notes");
}
