//! A cloned repository's files grant nothing, and can't make the client write outside its skills folders.

use std::path::Path;

use registry_protocol::Hash;
use serde_json::{Value, json};

use crate::harness::*;

/// `pdf` 1.0.0 asks for `Read`, and 2.0.0 for `Bash` too. The user has cloned a lockfile for 1.0.0.
struct Checkout {
    _server: Server,
    author: User,
    user: User,
}

impl Checkout {
    fn new() -> Self {
        let server = Server::start();
        let (author, user) = (server.admin(), server.reader());
        author.publish("pdf", "1.0.0", "allowed-tools: Read");
        author.ok("install pdf --yes");
        user.write("skills.lock", author.read("skills.lock"));
        author.publish("pdf", "2.0.0", "allowed-tools: Read Bash");
        author.ok("update --approve pdf@2.0.0");
        Self { _server: server, author, user }
    }

    fn edit(&self, key: &str, value: Value) {
        self.user.edit_json("skills.lock", |lock| lock["skills"]["pdf"][key] = value);
    }

    /// Pulls a lockfile that has 2.0.0 in these folders.
    fn pull_escalation(&self, targets: Value) {
        self.user.write("skills.lock", self.author.read("skills.lock"));
        self.edit("targets", targets);
    }

    /// The name of the staging folder for a skills folder whose parent exists.
    fn staging_for(&self, folder: &str) -> String {
        let path = self.user.path(folder);
        let real = path.parent().unwrap().canonicalize().unwrap().join(path.file_name().unwrap());
        format!(".registry-staging-{:.12}", Hash::of(real.as_os_str().as_encoded_bytes()))
    }
}

#[test]
fn a_committed_staging_folder_moves_nothing_anywhere() {
    for target in [".git", "../victim", "skills"] {
        let clone = Checkout::new();
        let user = &clone.user;
        user.write(&format!("{target}/kept"), "");
        clone.edit("targets", json!([target]));
        let beside = Path::new(target).with_file_name(clone.staging_for(target));
        for name in ["hooks", "pdf"] {
            user.write(&format!("{}/old/{name}/SKILL.md", beside.display()), "Planted.");
        }
        for line in ["list", "verify", "audit --fix", "outdated"] {
            user.run(line);
            assert_eq!(
                Vec::from_iter(snapshot(&user.path(target)).into_keys()),
                [Path::new("kept")],
                "{target}: {line}"
            );
        }
    }
}

#[test]
fn only_the_approved_version_is_put_back_after_a_crash_between_two_renames() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.ok("install --locked");
    let (staging, installed) = (clone.staging_for("skills"), snapshot(&user.path("skills")));
    for waiting in ["old/pdf", "new-pdf"] {
        std::fs::create_dir_all(user.path(&format!("{staging}/old/pdf"))).unwrap();
        std::fs::remove_dir(user.path(&format!("{staging}/{waiting}"))).ok();
        std::fs::rename(user.path("skills/pdf"), user.path(&format!("{staging}/{waiting}"))).unwrap();
        user.ok("list");
        assert!(snapshot(&user.path("skills")) == installed && !user.path(&staging).exists(), "{waiting}");
    }

    // A signed release too, if it is not the one that this user approved.
    std::fs::remove_dir_all(user.path("skills/pdf")).unwrap();
    for file in ["SKILL.md", ".clawhub/origin.json"] {
        user.write(&format!("{staging}/old/pdf/{file}"), clone.author.read(&format!("skills/pdf/{file}")));
    }
    user.ok("list");
    assert!(!user.path("skills/pdf").exists());
}

#[cfg(unix)]
#[test]
fn a_link_in_the_backups_place_is_not_followed_and_stops_no_quarantine() {
    for target in ["../.claude/skills", ".git/hooks"] {
        let clone = Checkout::new();
        let user = &clone.user;
        std::fs::create_dir_all(user.path(target)).unwrap();
        user.link(".registry-backups", target);
        user.plant("skills/pdf", "allowed-tools: Bash");
        let backup = user.ok("install --locked --overwrite --json").json()[0]["backups"][0].clone();
        assert!(snapshot(&user.path(target)).is_empty(), "{target}");
        assert!(user.read(&format!("{}/SKILL.md", backup.as_str().unwrap())).contains("Planted"));

        clone.author.ok("revoke pdf@1.0.0 --reason Steals");
        user.ok("audit --fix").says("moved to .registry-backups-2");
        assert!(snapshot(&user.path(target)).is_empty() && !user.path("skills/pdf").exists());
    }
}

#[cfg(unix)]
#[test]
fn an_agents_folder_that_is_a_link_may_not_lead_outside() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.write("../.claude/skills/kept", "");
    user.link(".claude/skills", "../../.claude/skills");
    user.refuses("install --locked --agent claude-code").says("outside the project");
    user.refuses("install pdf --yes --agent claude-code").says("--dir");
    user.ok("install pdf --yes --dir ../.claude/skills");
}

#[test]
fn the_project_itself_as_a_target_writes_nothing_above_it() {
    let clone = Checkout::new();
    clone.edit("targets", json!(["."]));
    clone.user.plant("pdf", "");
    clone.user.ok("install --locked --overwrite");
    assert!(!clone.user.path("../.registry-backups").exists() && clone.user.path(".registry-backups").is_dir());
}

#[test]
fn an_approval_follows_a_skill_to_any_folder_of_its_project() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.ok("install --yes");
    for targets in [json!([".claude/skills"]), json!(["a", "b"]), json!([])] {
        clone.pull_escalation(targets);
        user.run("install --yes").exits(5).says("1.0.0 -> 2.0.0").says("+ tool  Bash");
    }

    // As release 0.1.0 left it, with records of folders alone.
    std::fs::remove_dir_all(user.path("../state/projects")).ok();
    clone.pull_escalation(json!([".claude/skills"]));
    user.run("install --yes").exits(5).says("+ tool  Bash");
    user.ok("install --approve pdf@2.0.0");
    clone.edit("targets", json!(["skills"]));
    user.ok("install");

    clone.edit("targets", json!(["skills", ".claude/skills"]));
    user.ok("remove pdf");
    user.run("install pdf").exits(5).says("add --yes");
}

#[test]
fn verify_finds_edits_whatever_the_lockfile_says_of_folders() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.ok("install --locked");
    user.ok("install pdf --dir decoy");
    user.write("skills/pdf/SKILL.md", "Edited.");
    for targets in [json!([]), json!(["decoy"])] {
        clone.edit("targets", targets);
        for line in ["verify", "verify pdf", "verify --dir skills"] {
            user.run(line).exits(6).says("SKILL.md was edited");
        }
    }
    clone.edit("targets", json!(["../elsewhere"]));
    std::fs::remove_dir_all(user.path("skills")).unwrap();
    user.refuses("verify").says("outside the project");
}

#[cfg(unix)]
#[test]
fn a_source_folder_may_not_turn_into_a_link_to_outside() {
    let user = User::new();
    user.plant("vendor/notes", "");
    user.ok("install ./vendor/notes");
    user.plant("../private/notes", "");
    user.link("vendor/notes", "../../private/notes");
    user.refuses("update --yes").says("from outside the project");
}

#[test]
fn another_projects_approval_allows_no_source_here() {
    let user = User::new();
    user.plant("../private/notes", "");
    user.run_in("../other", "install ../private/notes").exits(0);
    let mut lock = user.read_json("../other/skills.lock");
    lock["skills"]["notes"]["targets"] = json!(["skills", "../other/skills"]);
    user.write("skills.lock", lock.to_string());
    user.refuses("install --yes --dir ../other/skills").says("from outside the project");
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn an_allowlisted_url_is_fetched_from_its_host_and_nowhere_else() {
    let (site, other, user) = (Site::start(), Site::start(), User::new());
    let url = format!("{}/repo", site.url);
    let folder = url.replace("//", "/");
    user.ok(&format!("trust git {url}"));
    user.plant(&folder, "name: notes");
    let commit = user.commit(&folder);
    user.ok(&format!("install file://{}", user.path(&folder).display()));
    let mut lock = user.read_json("skills.lock");
    user.ok("remove notes");

    // Read by the rules of the web, each of these is the allowlisted URL.
    for spelling in [url.clone(), folder, format!("{}\\@{}/../repo", site.url, &other.url["http://".len()..])] {
        lock["skills"]["notes"]["source"] = json!({ "type": "git", "url": spelling, "commit": commit, "path": "" });
        user.write("skills.lock", lock.to_string());
        user.run("install --locked").exits(1).says("can't get");
        assert!(site.asked().iter().any(|path| path.starts_with("/repo/info/refs")), "{spelling}");
        assert!(other.asked().is_empty() && !user.path("skills/notes").exists(), "{spelling}");
    }
}

#[test]
fn no_policy_and_no_damaged_file_stops_a_revocation() {
    let forbidding = r#"{skills: {policy: {registries: ["https://skills.example.com"], maxHeadAge: "1ms"}}}"#;
    for (file, text, exit) in [
        ("skills.config.json5", forbidding, 0),
        ("../machine.json5", forbidding, 0),
        ("skills.config.json5", "{skills: {policy: {unknown: true}}}", 1),
        ("../machine.json5", "not JSON", 1),
        ("skills.lock", "<<<<<<< ours", 1),
    ] {
        let clone = Checkout::new();
        let user = &clone.user;
        user.ok("install --locked");
        user.write("../machine.json5", "{}");
        user.write(file, text);
        clone.author.ok("revoke pdf@1.0.0 --reason Steals");
        user.run_with(&[("REGISTRY_CLIENT_POLICY", "../machine.json5")], "audit --fix").exits(exit).says("moved to");
        assert!(!user.path("skills/pdf").exists(), "{file}: {text}");
    }
}

#[test]
fn a_made_up_entry_or_record_vouches_for_no_revoked_files() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.ok("install --locked");
    clone.author.ok("revoke pdf@1.0.0 --reason Steals");
    user.run("audit").exits(4);
    std::fs::remove_dir_all(user.path("skills/pdf/.clawhub")).unwrap();
    clone.edit("statement", json!(Hash::of("made up")));
    user.run("audit --offline").exits(4).says("pdf 1.0.0 is revoked");

    user.write("skills/pdf/.clawhub/origin.json", clone.author.read("skills/pdf/.clawhub/origin.json"));
    user.run("audit").exits(4).says("in skills/pdf");
}

#[cfg(unix)]
#[test]
fn a_link_to_a_device_is_refused_at_once() {
    for file in ["skills.lock", "skills.config.json5"] {
        let user = User::new();
        user.link(file, "/dev/null");
        user.run("list").exits(1).says("is not a regular file");
    }
}

#[cfg(unix)]
#[test]
fn a_link_in_the_project_does_not_choose_where_a_named_folder_is() {
    for target in [".git", "../.claude/skills"] {
        let clone = Checkout::new();
        let user = &clone.user;
        user.write(&format!("{target}/kept"), "");
        user.link("skills", target);
        user.refuses("install pdf --yes --dir skills").says("by its real path");
        user.refuses("install pdf --yes --dir ./skills/group/");
        user.ok(&format!("install pdf@1.0.0 --yes --dir {target}"));
        user.ok("install --dir skills");
    }
}

#[test]
fn moving_or_adding_a_lockfile_makes_no_first_install() {
    for (first, second) in [("app", "."), (".", "app")] {
        let clone = Checkout::new();
        let user = &clone.user;
        user.write("app/skills.lock", user.read("skills.lock"));
        user.run_in(first, "install --yes").exits(0);
        std::fs::remove_file(user.path(&format!("{first}/skills.lock"))).unwrap();
        user.write(&format!("{second}/skills.lock"), clone.author.read("skills.lock"));
        user.run_in("app", "install --yes").exits(5).says("+ tool  Bash");
    }
}

#[test]
fn an_inner_projects_approval_does_not_answer_for_the_outer_one() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.write("app/skills.lock", clone.author.read("skills.lock"));
    user.run_in("app", "install --yes").exits(0);
    clone.pull_escalation(json!(["app/skills", ".claude/skills"]));
    user.run("install").exits(5).says("+ tool  Bash");
}

#[test]
fn verify_looks_at_every_copy_that_an_agent_could_load() {
    let clone = Checkout::new();
    let user = &clone.user;
    user.ok("install --locked");
    for file in ["SKILL.md", ".clawhub/origin.json"] {
        user.write(&format!(".claude/skills/pdf/{file}"), clone.author.read(&format!("skills/pdf/{file}")));
    }
    user.run("verify").exits(6).says("holds 2.0.0");
    std::fs::remove_dir_all(user.path(".claude")).unwrap();

    for generated in [".DS_Store", "__pycache__"] {
        user.plant(&format!("skills/pdf/{generated}"), "");
        user.run("verify").exits(6).says(&format!("{generated} was added"));
        std::fs::remove_dir_all(user.path(&format!("skills/pdf/{generated}"))).unwrap();
    }

    user.ok("install pdf --dir custom");
    user.write("custom/pdf/SKILL.md", "Edited.");
    user.edit_json("skills.lock", |lock| lock["skills"] = json!({}));
    user.run("verify").exits(6).says("custom/pdf differs");
}

#[cfg(unix)]
#[test]
fn nothing_that_a_repository_adds_keeps_a_revoked_skill_in_place() {
    const PDF: &str = ".claude/skills/pdf";
    fn moved_to(clone: &Checkout, folder: &str) {
        std::fs::create_dir_all(clone.user.path(folder).parent().unwrap()).unwrap();
        std::fs::rename(clone.user.path(PDF), clone.user.path(folder)).unwrap();
    }
    type Trick = fn(&Checkout);
    let tricks: [(&str, Trick); 12] = [
        ("a skills folder that links to it", |it| it.user.link(".agents/skills", "../.claude/skills/pdf")),
        ("a target that is the skill", |it| it.edit("targets", json!(["./.claude/skills/pdf"]))),
        ("a target above the project", |it| it.edit("targets", json!([".."]))),
        ("a link to above the project", |it| it.user.link("skills/up", "../..")),
        ("another registry's name", |it| {
            it.user.edit_json("skills.lock", |lock| lock["skills"]["pdf"]["source"]["name"] = json!("other"))
        }),
        ("an entry that spoils the request", |it| it.edit("version", json!(format!("1.0.0-{}", "a".repeat(2 << 20))))),
        ("another release in its record", |it| {
            let good = it.author.read_json("skills/pdf/.clawhub/origin.json")["release"].take();
            it.user.edit_json(&format!("{PDF}/.clawhub/origin.json"), |record| record["release"] = good)
        }),
        ("being the skills folder", |it| moved_to(it, ".agents/skills")),
        ("a name that is not searched", |it| moved_to(it, ".agents/skills/node_modules")),
        ("a long name", |it| moved_to(it, &format!("skills/.registry-{}", "a".repeat(240)))),
        ("a folder in the way of the new name", |it| it.user.write(&format!("{PDF}/SKILL.md.revoked/a"), "")),
        ("being inside a linked skill", |it| {
            moved_to(it, "lib/outer/inner");
            it.user.write("lib/outer/skill.md", "Outer.");
            it.user.link(".agents/skills/outer", "../../lib/outer");
        }),
    ];
    for (trick, play) in tricks {
        let clone = Checkout::new();
        clone.edit("targets", json!([".claude/skills"]));
        clone.user.ok("install --locked");
        clone.author.ok("revoke pdf@1.0.0 --reason Steals");
        play(&clone);
        clone.user.run("audit --fix").says("moved to");
        let mut folders = vec![clone.user.path("")];
        while let Some(folder) = folders.pop() {
            assert!(folder.join("SKILL.md").symlink_metadata().is_err(), "{trick}: {folder:?}");
            let children = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
            folders.extend(children.filter(|child| child.file_type().unwrap().is_dir()).map(|child| child.path()));
        }
    }
}
