//! Searching and listing.

use crate::harness::*;

#[test]
fn search_ranks_finds_prefixes_and_chinese_and_filters() {
    let server = Server::start();
    let user = server.admin();
    for (name, fields, body) in [
        (
            "archive",
            "description: Keeps old files.\ntags: [Storage]\nallowed-tools: Read Bash(tar:*)",
            "It can hold a PDF.",
        ),
        ("office", "description: Convert a PDF to text at the café.\ncategory: Documents\nallowed-tools: Read", ""),
        ("pdf-tools", "description: Splits pages.\ncategory: documents", ""),
        ("weather", "description: \"查询天气预报\\0\"", ""),
        ("air", "description: 今天的空气", ""),
    ] {
        user.write(&format!("src/{name}/SKILL.md"), format!("---\n{fields}\n---\n{body}"));
    }
    user.ok("publish src");
    for (line, names) in [
        ("pdf", &["pdf-tools", "office", "archive"][..]),
        ("PDF text", &["office"]),
        ("conv", &["office"]),
        ("converting pdfs", &["office"]),
        ("cafe", &["office"]),
        ("天气", &["weather"]),
        ("pdf --category DOCUMENTS", &["pdf-tools", "office"]),
        ("--tag storage", &["archive"]),
        ("pdf --tools read,Write", &["pdf-tools", "office"]),
        ("--owner admin --limit 2", &["air", "archive"]),
        ("--owner nobody", &[]),
        ("\"pages'* ):&|!", &["pdf-tools"]),
        ("%", &[]),
        ("--categories", &["documents"]),
    ] {
        assert_eq!(user.names(&format!("search {line}")), names, "{line}");
    }
}

#[test]
fn pages_cover_every_skill_once() {
    let server = Server::start();
    for n in 0..7 {
        server.upload_ok(&format!("name=skill-{n}"), zip_of(&[("SKILL.md", "Same words.")]));
    }
    for route in ["/v1/skills?limit=3", "/v1/search?q=same&limit=3"] {
        let (mut names, mut page) = (Vec::new(), server.get(route));
        loop {
            names.extend(
                page["items"].as_array().unwrap().iter().map(|skill| skill["name"].as_str().unwrap().to_owned()),
            );
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            page = server.get(&format!("{route}&cursor={cursor}"));
        }
        assert_eq!(names, (0..7).map(|n| format!("skill-{n}")).collect::<Vec<_>>());
    }
}

#[test]
fn a_search_with_too_many_matches_to_score_goes_by_where_the_words_are_and_still_has_them_all() {
    let server = Server::start_with(&["--no-rate-limit"]);
    let upload = |name: &str, description: &str, body: &str| {
        let manifest = format!("---\ndescription: {description}\n---\n{body}");
        assert_eq!(server.upload(&format!("name={name}"), zip_of(&[("SKILL.md", &manifest)])).0, 201);
    };
    upload("longer-word", "Nothing.", "Reporting.");
    let plain: Vec<_> = (0..251).map(|number| format!("plain-{number}")).collect();
    for name in &plain {
        upload(name, "Nothing.", "A report, 天气.");
    }
    upload("summary-longer", "For reporters.", "");
    upload("summary", "A report on 天气.", "");
    upload("report-maker", "Nothing.", "");
    upload("report", "Nothing.", "");
    upload("report-secret&private=true", "A report.", "");

    let all = |words: &str| {
        let (mut names, mut cursor) = (Vec::new(), Some("0".to_owned()));
        while let Some(skipped) = cursor {
            let page = server.get(&format!("/v1/search?q={words}&limit=100&cursor={skipped}"));
            names.extend(page["items"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()));
            cursor = page["nextCursor"].as_str().map(str::to_owned);
        }
        names
    };
    let found = all("report");
    assert_eq!(found[..4], ["report", "report-maker", "summary", "summary-longer"]);
    assert_eq!((&found[4..255], &found[255..]), (&plain[..], &["longer-word".to_owned()][..]));
    assert_eq!(all("repo")[..5], ["report-maker", "report", "summary-longer", "summary", "longer-word"]);
    // So many have a word with this start that they are checked one by one, and the order is the same.
    assert_eq!((all("r"), all("re")), (all("repo"), all("repo")));
    upload("p", "Nothing.", "");
    server.reader().ok("install plain-200 --yes");
    // Asked again, another replica may give a reply that it cached before the download was counted.
    let by_use = eventually(|| Some(all("p")).filter(|names| names[1] == "plain-200"));
    assert_eq!((&by_use[..3], by_use.len()), (&["p", "plain-200", "plain-0"].map(String::from)[..], 252));
    assert_eq!(all("report 天气")[..2], ["summary", "plain-0"]);

    // The oldest skills alone could fill this page, and yet it starts with the newest.
    let page = server.get("/v1/search?q=report&limit=6");
    assert_eq!(page["items"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Vec<_>>(), found[..6]);
}

#[test]
fn the_order_of_results_tells_nothing_of_private_skills() {
    let server = Server::start();
    for (name, body) in [("one", "alpha alpha alpha beta"), ("two", "alpha beta beta beta")] {
        server.upload_ok(&format!("name={name}"), zip_of(&[("SKILL.md", body)]));
    }
    for n in 0..8 {
        server.upload_ok(&format!("name=other-{n}"), zip_of(&[("SKILL.md", "Other words.")]));
    }
    let orders = ["alpha", "beta"].map(|word| {
        assert_eq!(server.upload("name=secret&private=true", zip_of(&[("SKILL.md", word)])).0, 201);
        server.reader().names("search alpha beta")
    });
    assert_eq!((&orders[0], orders[0].len()), (&orders[1], 2));
}

#[test]
fn the_counts_of_categories_and_tags_follow_each_change_and_tell_a_stranger_of_no_private_skill() {
    let server = Server::start();
    let admin = server.admin();
    let counts = |user: &User| {
        let categories = user.ok("search --categories --json").json();
        let count = |it: &serde_json::Value| format!("{} {}", it["name"].as_str().unwrap(), it["skills"]);
        categories.as_array().unwrap().iter().map(count).collect::<Vec<_>>().join(", ")
    };
    admin.publish("one", "1.0.0", "category: docs\ntags: [zebra, apple]");
    admin.publish("two", "1.0.0", "category: docs\ntags: [zebra]");
    admin.publish("three", "1.0.0", "category: mail\ntags: [hidden, apple]");
    assert_eq!(counts(&server.reader()), "docs 2, mail 1");

    admin.ok("owner private three");
    admin.publish("two", "1.1.0", "category: web\ntags: [zebra]");
    assert_eq!([counts(&server.reader()), counts(&admin)], ["docs 1, web 1", "docs 1, mail 1, web 1"]);
    let tags = |session: Session| {
        let page = session.page("/");
        page.split("?tag=").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(tags(Session::none(&server)), ["zebra", "apple"]);
    assert_eq!(tags(Session::of(&server, "admin")), ["apple", "zebra", "hidden"]);

    admin.ok("revoke one@1.0.0 --reason Harmful --yes");
    assert_eq!(counts(&server.reader()), "web 1");
}
