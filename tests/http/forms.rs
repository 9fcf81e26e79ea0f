//! What every form does when it is sent twice, is out of date, can't be undone or is wrong.

use reqwest::Method;

use crate::harness::*;

fn secret_on(page: &str) -> String {
    format!("skr_{}", &page.split("skr_").nth(1).expect(page)[..48])
}

#[test]
fn a_form_that_is_sent_again_is_carried_out_once() {
    let server = Server::start();
    let session = Session::of(&server, "admin");
    let form = session.open_form("/account", "/account/tokens");
    let tokens = || server.admin().ok("token list --json").json().as_array().unwrap().len();
    let (before, typed) = (tokens(), [("label", "Job")]);
    let replies =
        std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(|| form.send(&typed))).map(|it| it.join().unwrap()));
    let secrets = replies.each_ref().map(|reply| secret_on(&session.follow(reply)));
    assert!(secrets.iter().all(|secret| *secret == secrets[0]));
    assert_eq!(tokens(), before + 1);
    assert!(!session.page("/account").contains("skr_"));
    for bytes in snapshot(server.data()).values() {
        let text = String::from_utf8_lossy(bytes);
        let in_hex = String::from_iter(secrets[0].bytes().map(|byte| format!("{byte:02x}")));
        assert!(!text.contains(&secrets[0]) && !text.contains(&in_hex));
    }

    let (invite, typed) =
        (session.open_form("/people", "/people/users"), [("action", "add"), ("name", "author"), ("role", "member")]);
    let [first, second] = [(); 2].map(|()| secret_on(&session.follow(&invite.send(&typed))));
    assert_eq!(first, second);
    let (stranger, link) = (Session::none(&server), format!("/invitation/{first}"));
    let accept = stranger.open_form(&link, &link);
    for _ in 0..2 {
        shows(&Session::from_reply(&server, &accept.send(&[("password", PASSWORD)])).page("/account"), &["<h1>author"]);
    }
    accept.stops(&[("password", "another long password")], 404);
}

#[test]
fn a_stale_tab_is_refused_with_what_changed() {
    let server = Server::start();
    let (session, admin) = (Session::of(&server, "admin"), server.admin());
    admin.publish("notes", "1.0.0", "");
    admin.ok("collection create kit");
    admin.ok("user add author");
    let collection = session.open_form("/collections/kit", "/collections/kit");
    let skill = session.open_form("/skills/notes", "/skills/notes");
    let user = session.open_form("/people", "/people/users");
    assert_eq!(session.post("/collections/kit", &[("action", "change"), ("private", "true")]).status(), 303);
    admin.ok("owner private notes");
    admin.ok("user role author reviewer");

    let page = collection.stops(&[("action", "change"), ("private", "false"), ("description", "My words")], 409);
    shows(&page, &["has changed since the page was shown", "by admin: private", r#"value="My words""#]);
    assert!(!page.contains("Send it again"));
    shows(&skill.stops(&[("private", "false")], 409), &["skill.visibility"]);
    shows(&user.stops(&[("action", "role"), ("name", "author"), ("role", "member")], 409), &["user.role"]);
    assert_eq!(Session::none(&server).get("/collections/kit").status(), 404);
    assert_eq!(session.open_form("/skills/notes", "/skills/notes").send(&[("private", "false")]).status(), 303);
}

#[test]
fn what_cannot_be_undone_is_asked_about_first() {
    let server = Server::start();
    let (session, author) = (Session::of(&server, "admin"), server.user("author", "member"));
    author.publish("notes", "1.0.0", "");
    let parent = server.admin().ok("token create parent --scope publish --json").json();
    let child = server.signed_in(parent["secret"].as_str().unwrap()).ok("token create child").stdout;
    let child = server.signed_in(child.trim());
    let is_published = || server.get("/v1/skills/notes")["versions"][0]["state"] == "published";
    let confirm = |path: &str, fields: &[(&str, &str)], parts: &[&str], is_undone: &dyn Fn() -> bool| {
        let question = session.post(path, fields).text().unwrap();
        shows(&question, parts);
        assert!(is_undone(), "{path}");
        assert_eq!(OpenForm::on(&session, &question, path).send(&[("confirmed", "yes")]).status(), 303);
        assert!(!is_undone(), "{path}");
    };
    let revoke = [("state", "revoked"), ("reason", "Bad")];
    confirm("/skills/notes/1.0.0/state", &revoke, &["Revoke notes 1.0.0?", "for good"], &is_published);
    let works = |user: &User| user.command("whoami").output().unwrap().status.success();
    let disable = [("action", "disable"), ("name", "author")];
    confirm("/people/users", &disable, &["Disable author?", "they have 1"], &|| works(&author));
    let id = parent["id"].as_str().unwrap();
    confirm("/account/tokens", &[("revoke", id)], &["Revoke the token parent?", "<code>child</code>"], &|| {
        works(&child)
    });
}

#[test]
fn a_sweep_hits_only_what_its_preview_listed() {
    let server = Server::start();
    let (session, author) = (Session::of(&server, "admin"), server.user("author", "member"));
    author.publish("first", "1.0.0", "");
    let preview = session.post("/revocations", &[("publisher", "author"), ("reason", "Bad")]).text().unwrap();
    author.publish("second", "1.0.0", "");
    let yes = [("confirmed", "yes"), ("reason", "Bad")];
    let again = OpenForm::on(&session, &preview, "/revocations").stops(&yes, 200);
    shows(&again, &["nothing was revoked", "<b>second</b>"]);
    server.reader().ok("install first second");
    shows(&session.follow(&OpenForm::on(&session, &again, "/revocations").send(&yes)), &["Revoked 2"]);
}

#[test]
fn an_error_keeps_what_was_typed_gives_every_reason_and_names_no_flag() {
    let server = Server::start();
    let session = Session::of(&server, "admin");
    let typed = [("label", "Release job"), ("names", "a/b"), ("days", "999")];
    let page = session.post("/account/tokens", &typed).text().unwrap();
    shows(
        &page,
        &["Only for these names: ", "from 1 to 366", r#"value="Release job""#, r#"value="999""#, "Send it again"],
    );
    let page =
        session.post("/account/password", &[("current", "my wrong guess"), ("password", PASSWORD)]).text().unwrap();
    assert!(page.contains(r#"type="password""#) && !page.contains("my wrong guess") && !page.contains(PASSWORD));

    server.upload_ok("name=notes&version=1.0.0", zip_of(&[("SKILL.md", "One.")]));
    let page = session.upload(&[("name", "notes"), ("version", "1.0.0")], "Two.").text().unwrap();
    shows(&page, &["Type 1.0.1 as the Version", r#"name="name" value="notes""#]);
    assert!(!page.contains("--version"));

    for path in ["/skills/notes/one", "/skills/notes/diff?from=x", "/skills/notes/1.0.0/state", "/skills/No%20Name"] {
        let reply = session.get(path);
        assert!(reply.status().is_client_error(), "{path}");
        let page = reply.text().unwrap();
        assert!(page.contains("<h1>") && !page.contains("deserialize"), "{page}");
    }
}

#[test]
fn signing_in_returns_to_the_page_that_asked() {
    let server = Server::start();
    let stranger = Session::none(&server);
    shows(&stranger.page("/collections"), &[r#"href="/login?next=%2Fcollections""#]);
    let asked = stranger.get("/login/device").headers()["location"].to_str().unwrap().to_owned();
    shows(&stranger.page(&asked), &[r#"href="/login?next=%2Flogin%2Fdevice""#, r#"name="next" value="/login/device""#]);
    for (referrer, next) in [("/login/device", "%2Flogin%2Fdevice"), ("//example.com/", "%2F")] {
        let expired =
            stranger.request(Method::POST, "/login/device").header("referer", format!("{}{referrer}", server.url));
        assert_eq!(expired.form(&[("code", "x")]).send().unwrap().headers()["location"], format!("/login?next={next}"));
    }
}

#[test]
fn looking_at_a_one_time_link_leaves_it_and_it_has_the_servers_address() {
    let server = Server::start_with(&["--public-url", "https://skills.example.com"]);
    let link = server.operate("admin-link").exits(0).stdout;
    let (stranger, path) = (Session::none(&server), link.trim().strip_prefix("https://skills.example.com").unwrap());
    assert_eq!(stranger.request(Method::HEAD, path).send().unwrap().status(), 200);
    shows(&stranger.page(path), &["Sign in as admin"]);
    assert_eq!([(); 2].map(|()| stranger.post(path, &[]).status()), [303, 404]);
}

#[test]
fn an_upload_that_is_sent_again_later_publishes_nothing() {
    let server = Server::start();
    let session = Session::of(&server, "admin");
    let upload = || session.upload(&[("form", "one"), ("name", "notes")], "One.").headers()["location"].clone();
    assert_eq!(upload(), "/skills/notes/1.0.0");
    server.upload_ok("name=notes", zip_of(&[("SKILL.md", "Two.")]));
    assert_eq!(upload(), "/skills/notes/1.0.0");
    assert_eq!(server.get("/v1/skills/notes")["version"], "1.0.1");
}

#[test]
fn a_revocation_hits_no_twin_that_its_confirmation_did_not_name() {
    let server = Server::start();
    let (session, admin, path) = (Session::of(&server, "admin"), server.admin(), "/skills/notes/1.0.0/state");
    admin.publish("notes", "1.0.0", "");
    let question = session.post(path, &[("state", "revoked"), ("reason", "Bad")]).text().unwrap();
    admin.ok("publish src/notes --version 2.0.0");
    shows(&OpenForm::on(&session, &question, path).stops(&[("confirmed", "yes")], 409), &["notes@2.0.0"]);
    admin.ok("install notes@1.0.0");
}

#[test]
fn an_upload_as_yourself_never_goes_to_the_team_that_reserved_its_name() {
    let server = Server::start();
    server.add_user("author", "member");
    for line in ["team create acme", "team add acme author", "team reserve acme acme"] {
        server.admin().ok(line);
    }
    let session = Session::of(&server, "author");
    shows(&session.page("/upload"), &[r#"<option value="author">You</option>"#]);
    let fields = [("name", "acme-notes"), ("owner", "author"), ("private", "true")];
    let page = session.upload(&fields, "Mine.").text().unwrap();
    shows(&page, &["are reserved for acme", r#"name="private" value="true" checked"#]);
    server.admin().run("info acme-notes").exits(1).says("no skill named");
}
