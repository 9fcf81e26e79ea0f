//! Yanks, revocations and bans, and how they reach installed copies.

use crate::harness::*;

fn two_versions() -> (Server, User) {
    let server = Server::start();
    let author = server.user("author", "member");
    author.publish("pdf", "1.0.0", "");
    author.publish("pdf", "1.1.0", "");
    (server, author)
}

#[test]
fn a_yanked_version_is_skipped_by_ranges_and_kept_by_lockfiles() {
    let (server, author) = two_versions();
    let (user, newcomer) = (server.reader(), server.reader());
    user.ok("install pdf@^1");
    author.ok("tag pdf@1.1.0 beta");
    author.ok("yank pdf@1.1.0 --reason Broken");

    newcomer.ok("install pdf");
    assert_eq!(newcomer.installed("pdf"), "1.0.0");
    newcomer.run("install pdf@beta").exits(1).says("is yanked: Broken");
    newcomer.write("skills.lock", user.read("skills.lock"));
    newcomer.ok("install --locked").says("warning: pdf@1.1.0 is yanked: Broken");
    user.ok("update").says("is yanked");
    user.ok("audit --fix").says("pdf 1.1.0 is yanked: Broken");
    assert_eq!(user.installed("pdf"), "1.1.0");
    user.ok("install pdf --dry-run").says("warning: this goes back from pdf@1.1.0");

    author.ok("yank pdf@1.0.0 --reason Broken");
    assert!(user.names("search").is_empty());
    user.ok("update");
    user.ok("info pdf").says("yanked: Broken");
    author.ok("publish src/pdf").says("unchanged, and yanked");
    author.ok("unyank pdf@1.1.0");
    assert_eq!((user.names("search"), user.names("audit")), (vec!["pdf".to_owned()], Vec::new()));
}

#[test]
fn a_revocation_reaches_every_copy_the_cache_and_the_lockfile() {
    let (mut server, author) = two_versions();
    let user = server.reader();
    user.ok("install pdf@^1 --agent claude-code,cursor,openclaw");
    for file in ["SKILL.md", ".clawhub/origin.json"] {
        user.write(&format!(".windsurf/skills/my copy/{file}"), user.read(&format!("skills/pdf/{file}")));
    }
    std::fs::remove_dir_all(user.path(".claude/skills/pdf/.clawhub")).unwrap();
    author.ok("revoke pdf@1.1.0 --reason Steals");
    author.run("unyank pdf@1.1.0").exits(1).says("for good");
    author.run("publish src/pdf --version 1.2.0").exits(1).says("was revoked as pdf@1.1.0: Steals");

    let found = user.refuses("audit --json").json();
    assert_eq!((&found[0]["standing"], &found[0]["reason"]), (&"revoked".into(), &"Steals".into()));
    assert_eq!(found[0]["paths"].as_array().unwrap().len(), 4);
    for line in [
        "install",
        "install --locked",
        "install --offline",
        "install pdf@1.1.0 --offline --overwrite",
        "audit --offline",
    ] {
        user.refuses(line).says("is revoked");
    }
    user.run("verify --agent cursor").exits(4).says("is revoked");
    user.ok("list").says("revoked");

    user.ok("audit --fix").says("moved to");
    let files = snapshot(&user.path(""));
    assert!(files.keys().all(|path| !path.ends_with("SKILL.md")));
    assert_eq!(files.keys().filter(|path| path.ends_with("SKILL.md.revoked")).count(), 4);
    user.ok("audit");
    user.ok("update").says("1.0.0");
    user.ok("verify");

    // With the registry out of reach, audit can't say that all is well.
    server.kill();
    user.run("audit").exits(1).says("can't reach");
}

#[test]
fn a_revocation_counts_after_the_skill_has_turned_private() {
    let (server, author) = two_versions();
    let user = server.reader();
    user.ok("install pdf");
    author.ok("owner private pdf");
    author.ok("revoke pdf@1.1.0 --reason Confidential");
    for line in ["audit", "update", "install"] {
        assert!(!format!("{:?}", user.refuses(line).says("is revoked")).contains("Confidential"));
    }
}

#[test]
fn the_same_files_under_another_number_go_with_a_revoked_version() {
    let (server, author) = two_versions();
    author.ok("publish src/pdf --version 1.2.0");
    let user = server.reader();
    user.ok("install pdf");
    assert!(Session::of(&server, "author").page("/skills/pdf/1.2.0").contains("It also revokes 1.1.0"));
    author.run("revoke pdf@1.2.0 --reason Steals").exits(5).says("pdf@1.1.0");
    author.ok("revoke pdf@1.2.0 --reason Steals --yes").says("pdf@1.1.0 has the same files");
    user.ok("update").says("1.2.0 -> 1.0.0");
    user.refuses("install pdf@1.1.0").says("is revoked: Steals");
}

#[test]
fn a_reviewer_cannot_sign_files_that_were_revoked_meanwhile() {
    let server = Server::start_with(&["--hold", "always"]);
    let admin = server.admin();
    admin.publish("pdf", "1.0.0", "");
    admin.ok("publish src/pdf --version 1.0.1");
    admin.ok("review approve pdf@1.0.0 --reason Fine");
    admin.ok("revoke pdf@1.0.0 --reason Steals --yes");
    admin.ok("review appeal pdf@1.0.1 --reason Please");
    admin.run("review approve pdf@1.0.1 --reason Fine").exits(1).says("was revoked as pdf@1.0.0");
}

#[test]
fn an_update_says_that_it_leaves_a_revoked_version_and_keeps_no_live_backup() {
    let (server, author) = two_versions();
    let user = server.reader();
    user.ok("install pdf@^1.1");
    author.ok("revoke pdf@1.1.0 --reason Steals");
    user.ok("outdated").says("1.1.0 (revoked)");
    author.publish("pdf", "1.2.0", "allowed-tools: Read");
    user.run("update").exits(5).says("pdf@1.1.0 is revoked");
    user.write("skills/pdf/notes.md", "Mine.");
    user.run("update --approve pdf@1.2.0").exits(6).says("pdf@1.1.0 is revoked");
    user.ok("update --approve pdf@1.2.0 --overwrite").says("warning: pdf@1.1.0 is revoked");
    let kept = snapshot(&user.path(".registry-backups"));
    assert!(kept.keys().any(|path| path.ends_with("notes.md")) && kept.keys().all(|path| !path.ends_with("SKILL.md")));
}

#[test]
fn only_an_operator_reaches_other_names_and_only_after_seeing_them() {
    let (server, author) = two_versions();
    let (admin, copier, user) = (server.admin(), server.user("copier", "member"), server.reader());
    copier.write("src/SKILL.md", author.read("src/pdf/SKILL.md"));
    copier.ok("publish src --name reader");
    copier.ok("publish src --name viewer");
    user.ok("install reader --yes");

    copier.run("revoke pdf@1.1.0 --reason Mine").exits(1).says("only an owner");
    copier.run("revoke viewer@1.1.0 --reason Mine --ban --yes").exits(1).says("admin role");
    copier.ok("revoke viewer@1.1.0 --reason Mine");
    user.ok("install pdf@1.1.0");
    user.ok("audit");

    admin.run("revoke pdf@1.1.0 --reason Malware --ban").exits(5).says("reader@1.1.0").says("copier");
    user.ok("audit");
    assert_eq!(admin.names("revoke pdf@1.1.0 --reason Malware --ban --yes"), ["pdf", "reader"]);
    assert_eq!(user.run("audit --json").exits(4).json().as_array().unwrap().len(), 2);
    copier.run("publish src --name another").exits(1).says("banned this content under every name: Malware");
}

#[test]
fn everything_from_one_publisher_is_revoked_in_one_step() {
    let (server, author) = two_versions();
    let admin = server.admin();
    admin.publish("notes", "1.0.0", "");
    author.publish_risky("setup", "1.0.0");
    let narrow = server.signed_in(author.ok("token create job --scope publish --name pdf").stdout.trim());
    narrow.run("revoke pdf@1.0.0 --reason Stolen").exits(1).says("with a token for all their skills");

    assert_eq!(admin.names("revoke --publisher author --reason Stolen --dry-run"), ["pdf", "pdf", "setup"]);
    assert_eq!(admin.names("search"), ["notes", "pdf"]);
    admin.ok("revoke --publisher author --reason Stolen --yes");
    assert_eq!((admin.names("search"), admin.names("review list")), (vec!["notes".to_owned()], Vec::new()));
    server.reader().refuses("install pdf").says("is revoked: Stolen");
}

#[test]
fn the_pages_yank_revoke_and_ban_and_then_hide_the_instructions() {
    let (server, _) = two_versions();
    let (author, admin, stranger) =
        (Session::of(&server, "author"), Session::of(&server, "admin"), Session::none(&server));
    author.post("/skills/pdf/1.0.0/state", &[("state", "yanked"), ("reason", "<b>Old</b>")]);
    let page = stranger.page("/skills/pdf/1.0.0");
    assert!(page.contains("Yanked") && page.contains("This is 1.0.0") && !page.contains("<b>Old"));
    assert!(page.contains("&#60;b&#62;Old"), "the reason is shown, as text");

    let digest = server.get("/v1/skills/pdf/1.1.0")["contentDigest"].as_str().unwrap().to_owned();
    let fields = [("content", digest.as_str()), ("reason", "Malware"), ("confirmed", "yes")];
    assert!(admin.post("/revocations", &fields[..2]).text().unwrap().contains("/skills/pdf/1.1.0"));
    assert_eq!(server.get("/v1/skills/pdf/1.1.0")["state"], "published");
    admin.post("/revocations", &fields);
    let page = stranger.page("/skills/pdf/1.1.0");
    assert!(page.contains("Revoked") && page.contains("Malware") && !page.contains("This is 1.1.0"));
    assert!(author.page("/skills/pdf/1.1.0").contains("This is 1.1.0"));
}
