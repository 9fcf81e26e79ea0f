//! `registry ui`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::blocking::{RequestBuilder, Response};

use super::*;

fn start(user: &User, flags: &str) -> (Running, String) {
    let mut page = Running(user.command(&format!("ui {flags}")).stdout(Stdio::piped()).spawn().unwrap());
    let link = BufReader::new(page.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (page, link)
}

/// A client that has opened the link.
struct Visitor {
    origin: String,
    home: String,
    cookie: String,
}

impl Visitor {
    fn of(link: &str) -> Self {
        let (reply, origin) = (http().get(link).send().unwrap(), link.rsplit_once('/').unwrap().0.to_owned());
        let header = |name: &str| reply.headers()[name].to_str().unwrap().split(';').next().unwrap().to_owned();
        Self { home: format!("{origin}{}", header("location")), cookie: header("set-cookie"), origin }
    }

    fn get(&self, page: &str) -> RequestBuilder {
        http().get(format!("{}{page}", self.home)).header("cookie", &self.cookie)
    }

    fn form(&self, page: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        http().post(format!("{}{page}", self.home)).header("cookie", &self.cookie).form(fields)
    }

    fn post(&self, page: &str, fields: &[(&str, &str)]) -> Response {
        self.form(page, fields).header("origin", &self.origin).send().unwrap()
    }
}

fn value_of(page: &str, field: &str) -> String {
    page.split(&format!("name=\"{field}\" value=\"")).nth(1).expect(page).split('"').next().unwrap().to_owned()
}

#[test]
fn only_the_browser_that_opened_the_link_gets_in_and_only_from_the_page_itself() {
    let user = User::new();
    user.plant("skills/notes", "");
    let (_page, link) = start(&user, "");
    assert!(link.starts_with("http://127.0.0.1:"), "{link}");
    assert_eq!(http().get(&link).header("host", "evil.example").send().unwrap().status(), 403);
    let visitor = Visitor::of(&link);
    let disable = || visitor.form("enable", &[("name", "notes"), ("enabled", "false")]);
    for refused in [
        http().get(&link),
        http().get(&visitor.home),
        http().get(&visitor.home).header("cookie", "registry_ui=guess"),
        http().get(format!("{}/", visitor.origin)).header("cookie", &visitor.cookie),
        visitor.get("").header("host", "evil.example"),
        visitor.get("").header("origin", "http://evil.example"),
        disable(),
        disable().header("origin", "null"),
        disable().header("origin", "http://127.0.0.1:1"),
    ] {
        assert_eq!(refused.send().unwrap().status(), 403);
    }
    assert_eq!(visitor.get("enable?name=notes&enabled=false").send().unwrap().status(), 404);
    user.ok("view notes");
    assert_eq!(disable().header("origin", &visitor.origin).send().unwrap().status(), 303);
    user.run("view notes").exits(1).says("disabled");
}

#[test]
fn it_ends_when_idle() {
    User::new().ok("ui --idle 200ms").says("after 200ms unused");
}

#[test]
fn an_edit_keeps_the_files_line_endings_and_never_loses_a_change_or_leaves_ones_own_skills() {
    let user = User::new();
    user.plant("skills/theirs", "");
    user.ok("new mine --dir skills");
    user.write("skills/mine/SKILL.md", "\u{feff}---\r\nname: mine\r\n---\r\nOld.\r\n");
    user.write("secret.txt", "Hidden.");
    let (_page, link) = start(&user, "");
    let visitor = Visitor::of(&link);
    let hash = value_of(&visitor.get("file?skill=mine&file=SKILL.md").send().unwrap().text().unwrap(), "hash");
    let save =
        |skill, file, text| visitor.post("file", &[("skill", skill), ("file", file), ("hash", &hash), ("text", text)]);
    let says = |reply: Response, texts: [&str; 2]| {
        let page = reply.text().unwrap();
        assert!(texts.iter().all(|text| page.contains(text)), "{page}");
    };
    says(save("theirs", "SKILL.md", ""), ["not your own", "registry own"]);
    says(save("mine", "SKILL.md", "---\r\nname: draft"), ["no closing", "name: draft"]);
    says(save("mine", "../../secret.txt", "Outside."), ["Not saved", "Outside."]);
    says(save("mine", "deleted.md", "My work."), ["Not saved", "My work."]);
    user.write("skills/mine/mixed.sh", "one\ntwo\r\n");
    says(save("mine", "mixed.sh", "one\r\ntwo\r\n"), ["Not saved", "one kind of line ending"]);
    assert_eq!(visitor.get("file?skill=./&file=secret.txt").send().unwrap().status(), 404);

    let new = "\u{feff}---\r\nname: mine\r\n---\r\nNew.\r\n";
    assert_eq!(save("mine", "SKILL.md", new).status(), 303);
    says(save("mine", "SKILL.md", "From an old page."), ["changed on disk", "From an old page."]);
    assert_eq!([user.read("skills/mine/SKILL.md"), user.read("secret.txt")], [new, "Hidden."]);
}

#[test]
fn a_yes_holds_only_for_the_version_that_was_shown() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("deploy", "1.0.0", "allowed-tools: Read");
    let (_page, link) = start(&user, "");
    let (visitor, skill) = (Visitor::of(&link), format!("deploy {}", server.url));
    let install = |stamp: &str| visitor.post("install", &[("skill", &skill), ("approve", stamp)]);
    let first = value_of(&install("").text().unwrap(), "approve");
    author.publish("deploy", "1.1.0", "allowed-tools: Read Write");
    let second = value_of(&install(&first).text().unwrap(), "approve");
    assert!(!user.path("skills/deploy").exists());
    assert_eq!((install(&second).status().as_u16(), user.installed("deploy")), (303, json!("1.1.0")));

    author.publish("deploy", "1.2.0", "allowed-tools: Read Write Edit");
    let shown = value_of(&visitor.get("approvals").send().unwrap().text().unwrap(), "approve");
    author.publish("deploy", "1.3.0", "allowed-tools: Bash");
    assert_eq!(visitor.post("update", &[("name", "deploy"), ("approve", &shown)]).status(), 422);
    // Nor for one that asks for nothing, and so would need no yes.
    author.publish("deploy", "1.4.0", "");
    assert_eq!(visitor.post("update", &[("name", "deploy"), ("approve", &shown)]).status(), 422);
    assert_eq!(install(&shown).status(), 422);
    assert_eq!(user.installed("deploy"), "1.1.0");
}

#[test]
fn enabling_reaches_a_skills_own_key_and_lifting_an_agents_list_keeps_the_agent() {
    let user = User::new();
    user.plant("skills/notes", "metadata: { fased: { skillKey: jotter } }");
    user.configure("{ skills: { entries: { jotter: { enabled: false } }, agents: { helper: [] } } }");
    let (_page, link) = start(&user, "");
    let visitor = Visitor::of(&link);
    assert!(!visitor.get("").send().unwrap().text().unwrap().contains("jotter"));
    assert_eq!(visitor.post("enable", &[("name", "notes"), ("enabled", "true")]).status(), 303);
    user.ok("view notes --agent-id codex");
    user.run("view notes --agent-id helper").exits(1).says("not among this agent's skills");
    assert_eq!(visitor.post("agents", &[("agent", "helper"), ("all", "true")]).status(), 303);
    user.ok("view notes --agent-id helper");
}

#[test]
#[cfg(unix)]
#[ignore = "needs Chromium and chromedriver"]
fn a_person_installs_approves_grants_configures_and_writes_a_skill_in_chromium() {
    let (server, author) = crate::sync::assigning(&[("team-rules", "allowed-tools: Grep")]);
    let needs = "metadata: { fased: { requires: { bins: [no-such-tool], env: [PAY_KEY] }, walletActions: { actions: [send] } } }";
    author.write("src/payouts/pay.sh", "curl https://pay.example.com/v1\n");
    author.publish("payouts", "1.0.0", needs);
    let user = server.reader();
    user.run("setup --agent claude-code --no-service --yes");
    write(&user, "skills", "odd", "<img src=x> <b>Bold</b>");
    let ((mut page, link), browser) = (start(&user, ""), Chromium::start());
    let says = |text: &str| {
        let shown = browser.text("main");
        assert!(shown.contains(text), "no {text:?} in:\n{shown}");
    };
    browser.open(&link);
    says("<img src=x> <b>Bold</b>");

    browser.follow("nav [href=install]");
    browser.follow("[data-skill=payouts] button");
    says("pay.example.com");
    assert!(!user.path("skills/payouts").exists());
    browser.follow("main .primary");
    says("payouts 1.0.0 is installed.");

    author.publish("payouts", "1.1.0", &format!("{needs}\nallowed-tools: Write"));
    author.publish("team-rules", "1.1.0", "allowed-tools: Grep Bash");
    browser.follow("nav [href=approvals]");
    assert!(browser.text("[data-skill=payouts] .added").contains("1.1.0"));
    browser.follow("[data-skill=payouts] .primary");
    browser.follow("[data-skill=team-rules] .primary");
    says("Nothing waits");
    assert_eq!(
        (user.installed("payouts"), crate::sync::has(&user, "team-rules").unwrap()),
        (json!("1.1.0"), "1.1.0".into())
    );

    browser.follow(".brand");
    browser.follow("[data-skill=payouts] a");
    assert!(browser.text("#missing").contains("no-such-tool"));
    browser.follow("#grant form:has([value='pay.example.com']) button");
    browser.fill("#wallet [name=actions]", "quote, send");
    browser.fill("#wallet [name=maxAmount]", "5000");
    browser.follow("#wallet .primary");
    browser.fill("#set [name=name]", "PAY_KEY");
    browser.fill("#set [name=value]", "hunter2");
    browser.follow("#set button");
    assert_eq!(browser.evaluate("document.documentElement.outerHTML.includes('hunter2')"), false);
    let permissions = user.ok("permissions payouts --json").json();
    assert_eq!(permissions["sandbox"]["granted"], json!([{ "kind": "host", "value": "pay.example.com" }]));
    assert_eq!(permissions["granted"]["walletActions"]["actions"], json!(["quote", "send"]));
    assert!(user.read("../state/config.json5").contains("hunter2"));
    browser.follow("#grant .danger");
    browser.follow("[action=enable] button");
    assert_eq!(user.ok("permissions payouts --json").json()["sandbox"]["granted"], json!([]));
    user.run("view payouts").exits(1).says("disabled");

    browser.follow(".brand");
    browser.fill("#create [name=name]", "mine");
    browser.follow("#create button");
    browser.fill("textarea", "One more step.\n");
    browser.follow("main .primary");
    assert!(user.ok("view mine").stdout.contains("should follow.\nOne more step.\n"));

    browser.follow("nav [href=agents]");
    browser.click("[data-agent=claude-code] [value=team-rules]");
    browser.follow("[data-agent=claude-code] button");
    assert!(crate::sync::skill_refusal(&user, "team-rules").contains("not among this agent's skills"));
    browser.follow("[data-agent=claude-code] [name=all]");
    assert_eq!(crate::sync::skill_refusal(&user, "team-rules"), "");

    browser.follow(".who button");
    assert!(page.0.wait().unwrap().success());
}
