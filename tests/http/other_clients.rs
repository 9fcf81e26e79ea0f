//! The real `clawhub` and `skills` command lines, against the real server.

use crate::harness::*;

fn signed_in(server: &Server, name: &str) -> User {
    let token = server.add_user(name, "member");
    let user = server.signed_in(&token);
    user.clawhub(server, &format!("login --token {token}")).exits(0);
    user
}

/// Paths whose order by bytes is not their order in JavaScript, and files that the fingerprint leaves out.
fn awkward(user: &User, name: &str, text: &str) {
    user.write(&format!("src/{name}/SKILL.md"), format!("---\nname: {name}\ndescription: Takes notes.\n---\n{text}\n"));
    for path in ["_a.md", "a-b.md", "a_b.md", "a/b.md", "Zed.md", "éa.md", "ez.md", "10.md", "9.md", ".hidden.md"] {
        user.write(&format!("src/{name}/{path}"), path);
    }
    user.write(&format!("src/{name}/.clawhubignore"), "9.md\n");
}

#[test]
#[ignore = "needs Node 22 and `npm ci`"]
fn clawhub_runs_every_command() {
    let server = Server::start();
    let author = signed_in(&server, "author");
    let run = |line: &str| author.clawhub(&server, line).exits(0);
    run("whoami").says("author");
    awkward(&author, "notes", "First.");
    run("publish src/notes --changelog Begun").says("1.0.0");
    run("publish src/notes").says("already");
    awkward(&author, "notes", "Second.");
    author.write("src/lower/skill.md", "---\nname: lower\ndescription: In lower case.\n---\n");
    for _ in 0..2 {
        run("sync --root src --all");
    }
    let count = |name: &str| server.get(&format!("/v1/skills/{name}"))["versions"].as_array().unwrap().len();
    assert_eq!([count("notes"), count("lower")], [2, 1]);

    run("search notes").says("notes");
    run("search lower --exact").says("lower");
    run("search --prefix no").says("notes");
    run("explore").says("notes").says("lower");
    run("inspect notes --versions").says("1.0.1").says("Begun");
    run("inspect notes --files").says("a/b.md");
    run("inspect notes --version 1.0.0 --file SKILL.md").says("First.");

    run("star notes --yes");
    run("star notes --yes");
    assert_eq!(server.get("/api/v1/skills?sort=stars")["items"][0]["stats"]["stars"], 1);
    run("unstar notes --yes");
    assert_eq!(server.get("/api/v1/skills/notes")["skill"]["stats"]["stars"], 0);

    run("install notes --version 1.0.0");
    run("update notes");
    assert!(author.read("skills/notes/SKILL.md").contains("Second."));

    let states = || [0, 1].map(|index| server.get("/v1/skills/notes")["versions"][index]["state"].clone());
    run("delete notes --version 1.0.0 --yes");
    run("delete notes --reason Outdated --yes");
    assert_eq!(states(), ["yanked", "yanked"]);
    User::new().clawhub(&server, "install notes").exits(1).says("Outdated");
    run("undelete notes --yes");
    run("undelete notes --yes");
    assert_eq!(states(), ["published", "yanked"]);
    run("undelete notes --version 1.0.0 --yes");
    assert_eq!(states(), ["published", "published"]);
    signed_in(&server, "stranger").clawhub(&server, "delete notes --yes").exits(1).says("another owner");
}

#[test]
#[ignore = "needs Node 22 and `npm ci`"]
fn what_either_client_publishes_installs_with_all_three() {
    let server = Server::start();
    let author = signed_in(&server, "author");
    for (name, by_clawhub) in [("theirs", true), ("ours", false)] {
        let publish = |text: &str| {
            awkward(&author, name, text);
            let line = format!("publish src/{name}");
            if by_clawhub { author.clawhub(&server, &line) } else { author.run(&line) }.exits(0);
        };
        publish("First.");
        let (native, clawhub, skills) = (server.reader(), User::new(), User::new());
        native.ok(&format!("install {name}"));
        clawhub.clawhub(&server, &format!("install {name}")).exits(0);
        skills.skills_add(&server, &format!("/skills/{name}")).exits(0);
        for (user, folder) in [(&native, "skills"), (&clawhub, "skills"), (&skills, ".agents/skills")] {
            for file in ["SKILL.md", "éa.md", "a/b.md"] {
                assert_eq!(user.read(&format!("{folder}/{name}/{file}")), author.read(&format!("src/{name}/{file}")));
            }
        }
        // Without its own record of the fingerprint, the client has only the server's word that nothing was edited.
        clawhub.edit_json(&format!("skills/{name}/.clawhub/origin.json"), |origin| origin["fingerprint"] = "0".into());
        publish("Second.");
        let update = clawhub.clawhub(&server, &format!("update {name}")).exits(0);
        assert!(clawhub.read(&format!("skills/{name}/SKILL.md")).contains("Second."), "{update:?}");

        clawhub.ok(&format!("trust add {} --key {}", server.url, server.key));
        clawhub.ok("adopt").says(&format!("Adopted {name} 1.0.1"));
        clawhub.ok("verify");
    }
    author.ok("collection create starter");
    author.ok("collection add starter ours@1.0.0");
    let (some, all) = (User::new(), User::new());
    some.skills_add(&server, "/collections/starter").exits(0);
    assert!(
        some.read(".agents/skills/ours/SKILL.md").contains("First.") && !some.path(".agents/skills/theirs").exists()
    );
    all.skills_add(&server, "").exits(0);
    assert!(["ours", "theirs"].iter().all(|name| all.path(&format!(".agents/skills/{name}")).exists()));
}

#[test]
#[ignore = "needs Node 22 and `npm ci`"]
fn clawhub_shows_why_a_publish_was_rejected_or_held() {
    let server = Server::start();
    let author = signed_in(&server, "author");
    author.draft("hooked", "1.0.0", "");
    author.write("src/hooked/package.json", r#"{"scripts": {"postinstall": "node setup.js"}}"#);
    author.clawhub(&server, "publish src/hooked").exits(1).says("the scanner rejected").says("package.json");
    author.draft("risky", "1.0.0", "");
    author.write("src/risky/setup.md", RISKY);
    author.clawhub(&server, "publish src/risky").exits(0).says("pending");

    let admin = server.admin();
    for line in ["team create acme", "team add acme author", "team reserve acme acme"] {
        admin.ok(line);
    }
    for text in ["First.", "Second."] {
        awkward(&author, "acme-notes", text);
        author.clawhub(&server, "publish src/acme-notes").exits(0);
    }
    let skill = server.get("/v1/skills/acme-notes");
    assert_eq!([&skill["owner"], &skill["version"]], ["acme", "1.0.1"]);
}

#[test]
#[ignore = "needs Node 22 and `npm ci`"]
fn neither_client_gets_a_private_held_or_revoked_version() {
    let server = Server::start();
    let (author, stranger) = (signed_in(&server, "author"), signed_in(&server, "stranger"));
    super::adapters::publish_hidden(&author);
    // Both clients do get a public skill, so the failures below are refusals.
    author.publish("open", "1.0.0", "");
    User::new().clawhub(&server, "install open").exits(0);
    User::new().skills_add(&server, "/skills/open").exits(0);
    for name in ["secret", "held", "revoked"] {
        for flag in ["", "--version 1.0.0"] {
            stranger.clawhub(&server, &format!("install {name} --force {flag}")).exits(1);
        }
        assert_ne!(stranger.skills_add(&server, &format!("/skills/{name}")).code, 0);
        assert_eq!(author.clawhub(&server, &format!("install {name} --version 1.0.0")).code == 0, name == "secret");
    }
    assert!(!snapshot(&stranger.path("")).keys().any(|path| path.ends_with("SKILL.md")));
}

#[test]
#[ignore = "needs Node 22 and `npm ci`"]
fn the_author_is_warned_of_just_what_the_skills_client_drops() {
    let server = Server::start();
    let (author, reader) = (server.admin(), User::new());
    let long = format!("---\nname: x\ndescription: {}\n---\n", "😀".repeat(600));
    let manifests = [
        ("plain", "\u{feff}---\r\nname: Any Title\r\ndescription: Fine.\r\n---\r\n", true),
        ("long", &long, true),
        ("bare", "No frontmatter.\n", false),
        ("late", "\n---\nname: late\ndescription: After a blank line.\n---\n", false),
        ("colon", "---\nname: colon\ndescription: Use when: asked\n---\n", false),
        ("number", "---\nname: 2048\ndescription: A game.\n---\n", false),
        ("mute", "---\nname: mute\n---\n", false),
    ];
    for (name, text, is_read) in manifests {
        author.write(&format!("src/{name}/SKILL.md"), text);
        let published = author.ok(&format!("publish src/{name} --name {name}"));
        assert_eq!(!published.stderr.contains("`npx skills add` will skip it"), is_read, "{name}");
    }
    reader.skills_add(&server, "").exits(0);
    for (name, _, is_read) in manifests {
        assert_eq!(reader.path(&format!(".agents/skills/{name}")).exists(), is_read, "{name}");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs `npm ci`, for Claude Code"]
fn claude_code_finds_the_marketplace_valid() {
    let server = Server::start_with(&["--public-url", "https://skills.example.com"]);
    for name in ["notes", "claude-api", "my-official-claude", "my-claude"] {
        server.upload_ok(&format!("name={name}"), zip_of(&[("SKILL.md", "Notes.")]));
    }
    let (user, catalog) = (User::new(), server.get("/marketplace.json"));
    assert_eq!([&catalog["plugins"][0]["name"], &catalog["plugins"][1]["name"]], ["my-claude", "notes"]);
    user.write(".claude-plugin/marketplace.json", catalog.to_string());
    user.claude("plugin validate .").exits(0).says("Validation passed");

    let browser = Session::none(&server);
    assert!(browser.page("/skills/notes").contains("plugin install notes@registry-skills-example-com"));
    assert!(browser.page("/skills/claude-api").contains("It keeps this name"));
}
