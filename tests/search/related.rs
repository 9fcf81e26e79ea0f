//! Related skills, by their words.

use super::*;

#[test]
fn a_sentence_or_a_typo_finds_related_skills_and_they_follow_those_with_every_word() {
    let server = Server::start();
    let user = fill(&server);
    for (line, names) in [
        ("how do I summarize a meeting", &["minutes", "rooms"][..]),
        ("trnascript", &["minutes"]),
        ("room meeting", &["rooms"]),
        ("a room for a meeting", &["rooms"]),
        ("my room --no-related", &[]),
        ("room meeting --related", &["rooms", "minutes"]),
        ("room meeting --related --limit 1", &["rooms"]),
        ("how do I summarize a meeting --no-related", &[]),
        ("summarize my meeting --owner nobody", &[]),
        ("zebra", &[]),
    ] {
        assert_eq!(user.names(&format!("search {line}")), names, "{line}");
    }
    let found = user.ok("search room meeting --related --json").json();
    assert_eq!([&found[0]["related"], &found[1]["related"]], [&Value::Null, &json!(true)]);
    user.ok("search trnascript").says("(related) Summarizes");
    assert_eq!(server.get("/api/v1/search?q=trnascript")["results"][0]["slug"], "minutes");

    let second = server.get("/v1/search?q=room+meeting&related=true&limit=1&cursor=1");
    assert_eq!([&second["items"][0]["name"], &second["nextCursor"]], [&json!("minutes"), &Value::Null]);
    let page = Session::none(&server).get("/?q=room+meeting").text().unwrap();
    let places = ["/skills/rooms", "Related skills", "/skills/minutes"].map(|text| page.find(text).expect(text));
    assert!(places.is_sorted(), "{page}");
}

#[test]
fn related_skills_follow_every_change_at_once() {
    let server = Server::start();
    let (author, reader) = (fill(&server), server.reader());
    let found = |user: &User| user.names("search my forecasts please");
    assert_eq!(found(&reader), ["weather"]);
    author.ok("owner private weather");
    assert_eq!((found(&reader), found(&author)), (vec![], vec!["weather".to_owned()]));
    author.ok("owner public weather");
    assert_eq!(found(&reader), ["weather"]);

    write(&author, "src", "rooms", "Forecasts how full a building is.");
    author.ok("publish src/rooms");
    author.ok("yank weather@1.0.0 --reason Wrong");
    assert_eq!(found(&reader), ["rooms"]);
    assert_eq!(reader.names("search my meetings please"), ["minutes"]);
}

#[test]
fn private_skills_neither_reorder_related_ones_nor_crowd_them_out() {
    let server = Server::start_with(&["--no-rate-limit"]);
    let (_, member) = (fill(&server), server.user("member", "member"));
    let orders = || {
        ["merge my transcript", "my forecast room", "trnascript"]
            .map(|it| member.names(&format!("search {it} --limit 2")))
    };
    let before = orders();
    assert_eq!(before.each_ref().map(Vec::len), [2, 2, 1]);
    for (number, word) in ["merge", "forecast", "transcript trnascript"].into_iter().cycle().take(36).enumerate() {
        let manifest = format!("---\nname: {word}\ndescription: {word} {word}\n---\n");
        server.upload_ok(&format!("name=secret-{number}&private=true"), zip_of(&[("SKILL.md", &manifest)]));
    }
    assert_eq!(orders(), before);
}
