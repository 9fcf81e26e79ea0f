//! The pages in real Chromium, behind an HTTPS proxy and below a path.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::harness::*;

fn sign_in(browser: &Chromium, name: &str) {
    browser.fill("[name=name]", name);
    browser.fill("[name=password]", PASSWORD);
    browser.follow("form.card button");
}

#[test]
#[ignore = "needs Chromium, chromedriver and nginx"]
fn a_reviewer_approves_a_held_version_and_it_can_then_be_installed() {
    let (server, proxy) = Proxy::start(&[]);
    let (author, user) = (server.user("author", "member"), server.reader());
    server.add_user("reviewer", "reviewer");
    Session::of(&server, "reviewer");
    author.publish_risky("setup", "1.0.0");
    for name in ["first", "second"] {
        author.write(&format!("src/{name}/run.sh"), "");
        author.publish(name, "1.0.0", "");
    }
    author.ok("yank second@1.0.0 --reason Early");
    author.publish("second", "1.0.1", "allowed-tools: Read");
    user.run("install setup --yes").exits(1).says("no skill named");

    let browser = Chromium::start();
    browser.open(&format!("{}/review", proxy.url));
    sign_in(&browser, "reviewer");
    assert_eq!(browser.evaluate("document.cookie"), "");
    browser.follow(".queued a");
    assert_eq!(browser.text("h1"), "setup 1.0.0 held");
    assert_eq!(browser.text(".finding .flagged.high"), format!("3 {RISKY}"));
    browser.fill(".dock [name=reason]", "The address is ours.\u{e007}");
    assert_eq!(browser.text("h1"), "setup 1.0.0 held", "Enter decides nothing");
    browser.follow("[value=approve]");
    assert_eq!(browser.text(".notice"), "setup 1.0.0 is signed and published.");
    user.ok("install setup --yes");
    author.ok("info setup").says("reviewer: The address is ours.");

    let ticked = || browser.evaluate("document.querySelectorAll('[name=version]:checked').length");
    browser.click("[data-select-only] option:last-child");
    assert_eq!(ticked(), 1);
    browser.click("[data-select-all] input");
    assert_eq!(ticked(), 2);
    browser.fill(".dock [name=reason]", "Empty scripts.");
    browser.follow(".dock button");
    assert_eq!([browser.text(".notice"), browser.text(".empty")], ["Acknowledged 2.", "Nothing waits for review."]);
}

#[test]
#[ignore = "needs Chromium, chromedriver and nginx"]
fn a_publishers_script_never_runs() {
    let (server, proxy) = Proxy::start(&[]);
    let author = server.admin();
    let session = Session::of(&server, "admin");
    let (run, quote) = ("localStorage.ran=1", "\"'>");
    let tags = format!("{quote}<script>{run}</script><img src=x onerror={run}>");
    let file = format!("a' onfocus='{run}' autofocus x='&lt;b&gt;.md");
    let fields = json!({"description": tags, "category": tags, "tags": [tags], "license": tags, "homepage": format!("javascript:{run}"), "allowed-tools": tags});
    let body = format!(
        "{tags}\n\n<svg onload={run}>\n\n[link](javascript:{run}) ![image](http://127.0.0.1:9/a.png)\n\n```{tags}\n```"
    );
    let svg = format!("<svg xmlns='http://www.w3.org/2000/svg' onload='{run}'><script>{run}</script></svg>");
    let manifest = format!("---\n{fields}\n---\n{body}");
    author.write("sly.zip", zip_of(&[("SKILL.md", &manifest), (&file, &tags), ("a.svg", &svg), ("a.html", &tags)]));

    let browser = Chromium::start();
    browser.open(&format!("{}/upload", proxy.url));
    sign_in(&browser, "admin");
    browser.fill("[name=archive]", author.path("sly.zip").to_str().unwrap());
    browser.fill("[name=name]", "sly");
    browser.follow(".primary");
    assert!(browser.text(".lead").contains("<script>") && browser.text(".prose").contains("<svg onload"));
    assert!(author.command("review approve sly@1.0.0 --reason").arg(&tags).output().unwrap().status.success());

    // The second pass has no content security policy, to show that escaping alone is enough.
    let pages = [
        "/",
        "/skills/sly",
        "/review/sly/1.0.0",
        "/skills/sly/diff?from=1.0.0&to=1.0.0",
        "/audit",
        "/skills/sly/1.0.0/files/a.svg",
    ];
    let raw = ["/skills/sly/1.0.0/raw/a.svg", "/skills/sly/1.0.0/raw/a.html"];
    // An error page has nothing active either.
    for path in pages.iter().chain(&raw) {
        assert_eq!(session.get(path).status(), 200, "{path}");
    }
    for bypass in [false, true] {
        browser.devtools("Page.setBypassCSP", json!({ "enabled": bypass }));
        for path in pages.iter().chain(&raw) {
            browser.open(&format!("{}{path}", proxy.url));
            let active = "main script, main img, [onerror], [onload], [onfocus], [href^='javascript']";
            assert_eq!(browser.evaluate(&format!("document.querySelectorAll({active:?}).length")), 0, "{path}");
        }
        browser.open(&format!("{}/skills/sly", proxy.url));
        browser.follow(".files a[href*=onfocus]");
        assert_eq!(browser.text("h1"), file);
        assert_eq!(browser.evaluate("localStorage.ran"), json!(null));
    }
    // The same markup does run when it is put in unescaped, so the checks above can fail.
    browser.evaluate(&format!("document.body.innerHTML = {tags:?}"));
    eventually(|| (browser.evaluate("localStorage.ran") == "1").then_some(()));
}

#[test]
#[ignore = "needs Chromium, chromedriver, nginx, Node.js, and `npm ci` for the OpenID provider"]
fn single_sign_on_maps_groups_to_roles_and_teams() {
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oidc/provider.mjs"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut provider = Running(node.spawn().unwrap());
    let (mut orders, mut replies) =
        (provider.0.stdin.take().unwrap(), BufReader::new(provider.0.stdout.take().unwrap()).lines());
    let mut reply = || replies.find_map(|line| Some(line.unwrap().strip_prefix("ready ")?.to_owned())).unwrap();
    let issuer = reply();
    let (server, proxy) = Proxy::start(&[
        "--oidc-issuer",
        &issuer,
        "--oidc-client-id",
        "registry",
        "--oidc-client-secret",
        "only-for-tests",
        "--oidc-scopes",
        "profile,groups",
        "--oidc-role",
        "cn=security=reviewer",
        "--oidc-team",
        "platform=acme",
    ]);
    let mut set_user = |claims: serde_json::Value| {
        writeln!(orders, "{}", json!({"redirect": format!("{}/login/oidc/callback", proxy.url), "claims": claims}))
            .unwrap();
        reply();
    };
    let browser = Chromium::start();
    let sign_in = || {
        browser.devtools("Network.clearBrowserCookies", json!({}));
        browser.open(&format!("{}/people", proxy.url));
        browser.follow("a.primary");
    };

    // A provider's user who is called `admin` must not become ours.
    set_user(json!({"sub": "1001", "preferred_username": "Admin", "groups": ["cn=security", "platform"]}));
    sign_in();
    let handle = browser.text(".who a");
    assert!(handle.starts_with("admin-") && browser.text("nav").contains("Review"), "{handle}");
    assert!(browser.text("main").contains(&format!("{handle} publisher")));

    set_user(json!({"sub": "1001", "preferred_username": "renamed", "groups": []}));
    sign_in();
    assert_eq!(browser.text(".who a"), handle);
    assert!(!browser.text("nav").contains("Review") && browser.text("main").contains("You are in no team"));

    server.admin().ok(&format!("user disable {handle}"));
    sign_in();
    assert_eq!(browser.text("[role=alert]"), "Your account is disabled.");
}

#[test]
#[ignore = "needs Chromium, chromedriver and nginx"]
fn a_double_click_and_a_reload_make_one_token_and_no_page_is_wider_than_a_phone() {
    let (server, proxy) = Proxy::start(&[]);
    let browser = Chromium::start();
    browser.open(server.operate("admin-link").exits(0).stdout.trim());
    browser.follow("form.card button");
    browser.follow(".who a");
    browser.fill("[name=label]", "Release job");
    browser.evaluate("document.querySelector('form.stack button').onclick = event => setTimeout(() => event.target.form.submit(), 5)");
    browser.follow("form.stack button");
    assert!(browser.text(".attention code").starts_with("skr_"));
    browser.evaluate("location.reload()");
    assert_eq!(server.admin().ok("token list").stdout.matches("Release job").count(), 1);

    server.admin().publish("notes", "1.0.0", "");
    let phone = json!({"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": true});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    for (path, shown) in [("/docs", ".opblock"), ("/skills/notes", "h1"), ("/upload", "h1"), ("/account", "h1")] {
        browser.open(&format!("{}{path}", proxy.url));
        browser.text(shown);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 375, "{path}");
    }
}
