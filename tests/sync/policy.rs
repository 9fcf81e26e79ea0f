//! The served policy, and what a sync does with skills that are denied or disabled.

use super::*;

#[test]
fn a_served_policy_takes_out_what_it_denies_and_its_correction_puts_that_back_with_its_edits() {
    let (server, admin) = assigning(&[("notes", "")]);
    admin.publish("shell", "1.0.0", "allowed-tools: Bash");
    let user = set_up(server.reader());
    user.ok("install shell --yes");
    user.write("skills/shell/mine.md", "My work.");
    let before = snapshot(&user.path("skills"));

    serve_policy(&admin, "deny: ['tool:Bash'], registries: ['https://elsewhere.example']");
    user.ok("sync").says("Took out skills/shell").says("asks for what is never allowed (tool Bash)");
    assert!(!user.path("skills/shell").exists() && has(&user, "notes").is_some());
    user.ok("policy show").says(&format!("the policy that {} serves", server.url)).says("tool:Bash");
    user.run("install shell --yes").exits(4).says("serves says so");
    assert_says(skill_refusal(&user, "shell"), "never allowed");

    serve_policy(&admin, "");
    user.ok("sync").says("Put back skills/shell");
    assert!(snapshot(&user.path("skills")) == before);
    let trail = server.request(reqwest::Method::GET, "/v1/audit?action=policy").bearer_auth(ADMIN_TOKEN);
    assert_says(trail.send().unwrap().text().unwrap(), "version 2: - { skills: { policy: { deny");
}

#[test]
fn only_the_managing_registrys_policy_binds_other_skills_and_a_projects_binds_only_that_project() {
    let ((first, first_admin), (second, second_admin)) = (assigning(&[]), assigning(&[("other", "")]));
    first_admin.publish("one", "1.0.0", "allowed-tools: Read");
    second_admin.publish("two", "1.0.0", "allowed-tools: Read");
    let user = set_up(first.reader());
    user.ok(&format!("trust add {} --key {}", second.url, second.key));
    user.ok("install one two --global --agent claude-code --yes");
    user.write("skills.config.json5", "{ skills: { policy: { deny: ['tool'] } } }");
    user.ok("install other");
    user.ok("sync");
    let present = || ["one", "two", "other"].map(|name| has(&user, name).is_some());
    assert_eq!(present(), [true, true, false]);

    serve_policy(&second_admin, "deny: ['tool:Read'], unmanaged: 'block'");
    user.ok("sync");
    user.plant("../.claude/skills/dropped", "");
    assert_eq!((present(), skill_refusal(&user, "dropped")), ([true, false, false], String::new()));
    serve_policy(&second_admin, "");
    serve_policy(&first_admin, "deny: ['tool:Read']");
    user.ok("sync");
    assert_eq!(present(), [false; 3]);
}

#[test]
fn a_policy_is_checked_before_it_is_served_and_one_that_cant_be_read_stops_skills_but_not_revocations() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    for (text, cause) in
        [("{ skills: { policy: { denny: [] } } }", "denny"), ("{ policy: {} }", "policy"), ("", "not valid")]
    {
        admin.write("served.json5", text);
        admin.run("policy set served.json5").exits(1).says(cause);
    }
    admin.write("served.json5", "\u{feff}// Ours.\r\n{ skills: { policy: { scripts: 'sandbox' } } }\r\n");
    server
        .user("dev", "member")
        .run(&format!("policy set {}", admin.path("served.json5").display()))
        .exits(1)
        .says("admin");
    admin.ok("policy set served.json5 --dry-run");
    admin.ok("policy set served.json5").says("now serves");
    assert!(admin.ok("policy show --served").stdout.starts_with("// Ours.\n{"));

    let user = set_up(server.reader());
    let file = snapshot(&user.path("../state/served")).into_keys().next().unwrap();
    let file = format!("../state/served/{}", file.display());
    user.write(&file, user.read(&file).replace("scripts:", "fromALaterRelease:"));
    assert_says(skill_refusal(&user, "notes"), "can't be read");
    user.run("install notes").exits(4).says("upgrade `registry`");
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    user.run("sync").says("Took out");
    assert!(has(&user, "csv").is_none() && has(&user, "notes").is_some());
}

#[test]
fn a_disabled_skill_leaves_the_agents_folders_until_it_is_enabled_with_no_network() {
    let (mut server, _) = assigning(&[("notes", "")]);
    let user = set_up(server.reader());
    user.plant("../library/linked", "");
    user.link("../.claude/skills/linked", "../../library/linked");
    let before = snapshot(&user.path("../.claude/skills"));
    for name in ["notes", "linked"] {
        user.ok(&format!("disable {name}"));
        assert_says(skill_refusal(&user, name), "disabled");
    }
    user.ok("sync");
    user.ok("sync");
    assert!(snapshot(&user.path("../.claude/skills")).is_empty() && user.path("../library/linked/SKILL.md").exists());
    assert_says(skill_refusal(&user, "notes"), "registry enable notes");

    server.kill();
    for name in ["notes", "linked"] {
        user.ok(&format!("enable {name}")).says("Put back");
    }
    assert!(snapshot(&user.path("../.claude/skills")) == before);
}
