//! The git addresses and the index of files, with the real git and the real agents.

use serde_json::json;

use crate::harness::CodingAgent::{Claude, Codex, Gemini, Opencode};
use crate::harness::*;

/// With the collection `office`, of `notes` and `pdf`. Each one's description is `ABOUT-NAME`.
fn registry() -> (Server, User) {
    let server = Server::start();
    let author = server.admin();
    author.ok("collection create office");
    author.write("src/pdf/scripts/a b/é.txt", "Nested.");
    author.write("src/pdf/scripts.md", "Sorts before the folder.");
    for name in ["notes", "pdf"] {
        publish(&author, name, "1.0.0");
        author.ok(&format!("collection add office {name}"));
    }
    (server, author)
}

fn publish(author: &User, name: &str, version: &str) {
    let text =
        format!("---\nname: {name}\nversion: {version}\ndescription: ABOUT-{name}\n---\nBODY-{name}-{version}\n");
    author.write(&format!("src/{name}/SKILL.md"), text);
    author.ok(&format!("publish src/{name}"));
}

#[test]
#[ignore = "needs git"]
fn git_clones_what_its_user_may_read_and_never_a_revoked_version() {
    let (server, author) = registry();
    let (user, url) = (User::new(), &server.url);
    let git = |line: &str| {
        Run::from(user.program("git").env("GIT_TERMINAL_PROMPT", "0").args(line.split(' ')).output().unwrap())
    };
    author.write("src/pdf/run.sh", "echo\n".repeat(5000));
    std::fs::set_permissions(author.path("src/pdf/run.sh"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    publish(&author, "pdf", "1.1.0");
    git(&format!("clone {url}/skills/pdf.git full")).exits(0);
    git(&format!("clone --depth 1 {url}/collections/office.git shallow")).exits(0);
    for clone in ["full", "shallow"] {
        user.git(clone, "fsck --strict");
        assert_eq!(snapshot(&user.path(&format!("{clone}/skills/pdf"))), snapshot(&author.path("src/pdf")));
    }
    assert!(user.git("full", "ls-files -s skills/pdf/run.sh").starts_with("100755"));
    git("-C full push origin HEAD:other").exits(128).says("can only be cloned and fetched");

    let revoked = user.git("full", "rev-parse HEAD");
    author.ok("revoke pdf@1.1.0 --reason Bad --yes");
    for (clone, flags) in [("full", ""), ("shallow", " --depth 1")] {
        user.git(clone, &format!("fetch{flags}"));
        assert!(user.git(clone, "show origin/main:skills/pdf/SKILL.md").contains("BODY-pdf-1.0.0"));
    }
    user.git(".", "init -q fresh");
    git(&format!("-C fresh fetch {url}/skills/pdf.git {revoked}")).exits(128);

    author.ok("owner private pdf");
    git(&format!("clone {url}/skills/pdf.git refused")).exits(128).says("Username");
    git(&format!("clone {url}/collections/office.git public")).exits(0);
    assert!(user.path("public/skills/notes").exists() && !user.path("public/skills/pdf").exists());
    let signed_in = url.replace("://", &format!("://anyone:{ADMIN_TOKEN}@"));
    git(&format!("clone {signed_in}/skills/pdf.git private")).exits(0);
}

/// Installs with the agent's own commands, in which `URL` is the registry's. Gives all that its model was then sent.
fn after_installing(agent: CodingAgent, lines: &[&str]) -> String {
    let ((server, _), user, model) = (registry(), User::new(), Model::start());
    agent.configure(&user, &model);
    for line in lines {
        agent.run(&user, &model, &line.replace("URL", &server.url)).exits(0);
    }
    model.follow(|_| None);
    agent.session(&user, &model, "Hello").exits(0);
    model.requests().concat()
}

#[test]
#[ignore = "needs Codex, and user namespaces"]
fn codex_installs_a_collection_from_its_git_address() {
    if is_isolated() {
        let sent = after_installing(
            Codex,
            &["plugin marketplace add URL/collections/office.git", "plugin add office@registry-office"],
        );
        assert!(sent.contains("office:notes") && sent.contains("office:pdf"), "{sent}");
    }
}

#[test]
#[ignore = "needs Claude Code, and user namespaces"]
fn claude_code_installs_a_skill_from_its_git_address() {
    if is_isolated() {
        let sent =
            after_installing(Claude, &["plugin marketplace add URL/skills/pdf.git", "plugin install pdf@registry-pdf"]);
        assert!(sent.contains("ABOUT-pdf"), "{sent}");
    }
}

#[test]
#[ignore = "needs Gemini CLI, and user namespaces"]
fn gemini_installs_skills_and_an_extension_from_git_addresses() {
    if is_isolated() {
        let lines = [
            "skills install URL/skills/pdf.git --path skills --consent",
            "extensions install URL/skills/notes.git --consent",
        ];
        let sent = after_installing(Gemini, &lines);
        assert!(sent.contains("ABOUT-pdf") && sent.contains("ABOUT-notes"), "{sent}");
    }
}

#[test]
#[ignore = "needs opencode, and user namespaces"]
fn opencode_loads_a_collection_from_its_index_and_follows_updates_and_revocations() {
    if !is_isolated() {
        return;
    }
    let ((server, author), user, model) = (registry(), User::new(), Model::start());
    Opencode.configure(&user, &model);
    let index = format!("{}/collections/office/.well-known/skills/", server.url);
    user.edit_json("../.config/opencode/opencode.json", |settings| settings["skills"] = json!({ "urls": [index] }));
    let sent = || {
        let call = Opencode.activate(&user, "pdf");
        model.follow(move |turn| (turn == 0).then(|| call.clone()));
        Opencode.session(&user, &model, "Hello").exits(0);
        model.requests().concat()
    };
    let first = sent();
    assert!(first.contains("ABOUT-notes") && first.contains("BODY-pdf-1.0.0"), "{first}");
    assert_eq!(user.read("../.cache/opencode/skills/pdf/scripts/a b/é.txt"), "Nested.");
    publish(&author, "pdf", "1.1.0");
    author.ok("revoke notes@1.0.0 --reason Bad --yes");
    let second = sent();
    assert!(!second.contains("ABOUT-notes") && second.contains("BODY-pdf-1.1.0"), "{second}");
}
