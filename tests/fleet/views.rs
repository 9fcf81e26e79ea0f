//! Who sees which machines, and what their texts can do to a page or a file.

use super::*;

#[test]
fn a_teams_owner_sees_its_members_and_nobody_learns_of_a_private_skill() {
    let (server, admin) = fleet_with(&[]);
    let [lead, member, other] = ["lead", "member", "other"].map(|name| machine(&server, name));
    for line in ["team create acme", "team add acme lead --owner", "team add acme member"] {
        admin.ok(line);
    }
    member.draft("hush", "1.0.0", "");
    member.ok("publish src/hush --private");
    member.ok("install hush");
    member.write("../.claude/skills/copy/SKILL.md", member.read("src/hush/SKILL.md"));
    member.ok("sync");
    let reviewer = server.user("rita", "reviewer");
    assert_eq!(labels(&reviewer, ""), ["lead", "member", "other"]);
    assert_eq!(
        (labels(&lead, ""), labels(&other, "")),
        (vec!["lead".to_owned(), "member".to_owned()], vec!["other".to_owned()])
    );
    assert_eq!(labels(&admin, "--skill hush"), ["member"]);
    for viewer in [&lead, &reviewer, &other] {
        assert!(labels(viewer, "--skill hush").is_empty());
        for line in ["fleet list --json", "fleet skills", "fleet sbom"] {
            let shown = viewer.ok(line).stdout;
            assert!(shown.contains("notes") && !shown.contains("hush"), "{shown}");
        }
    }
    assert_eq!(lead.ok("fleet skills --json").json()[0]["machines"], 2);
}

#[test]
fn hostile_labels_stay_text() {
    const HOSTILE: &str = "=1+1<img src=x>\u{1b}[2J\u{202e}'; --";
    let (server, admin) = fleet_with(&[]);
    let user = machine(&server, "dev");
    user.ok("sync --show-report report.json");
    user.edit_json("report.json", |check_in| {
        let report = &mut check_in["report"];
        (report["label"], report["client"], report["hooks"]) = (json!(HOSTILE), json!(HOSTILE), json!([HOSTILE]));
        (report["skills"][0]["projects"], report["skills"][0]["granted"]) =
            (json!([HOSTILE]), json!([HOSTILE, format!("secret:{HOSTILE}")]));
        for state in ["unmanaged", "pending", HOSTILE] {
            report["skills"].as_array_mut().unwrap().push(json!({ "name": HOSTILE, "state": state }));
        }
    });
    user.ok("fleet upload report.json");
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    let (session, id) =
        (Session::of(&server, "admin"), user.read_json("report.json")["machine"].as_str().unwrap().to_owned());
    let pages = [
        "",
        &format!("/machines/dev/{id}"),
        "/skills?kind=unmanaged",
        "/skills?kind=pending",
        "/incidents/csv/1.0.0",
        "?q=%3Cimg%20src",
    ];
    for page in pages.map(|path| session.page(&format!("/fleet{path}"))) {
        assert!(
            page.contains("img src=x") && !page.contains("<img src=x") && !page.contains(['\u{1b}', '\u{202e}']),
            "{page}"
        );
    }
    for path in ["/machines.csv", "/skills.csv?kind=unmanaged", "/incidents/csv/1.0.0/machines.csv"] {
        let text = session.get(&format!("/fleet{path}")).text().unwrap();
        assert!(
            text.contains("'=1+1") && !text.contains(",=") && !text.contains("\n=") && !text.contains("\"="),
            "{text}"
        );
    }
    for line in ["fleet list", "fleet skills --unmanaged", "fleet incident csv@1.0.0"] {
        let shown = admin.ok(line).says("=1+1").stdout;
        assert!(!shown.contains(['\u{1b}', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn a_list_has_every_machine_however_many_pages_that_takes() {
    let (server, admin) = fleet_with(&[]);
    for number in 0..130 {
        let report =
            json!({ "label": format!("m{number:03}"), "client": "1", "managed": false, "hooks": [], "skills": [] });
        let check_in = json!({ "version": 1, "machine": format!("{number:032}"), "madeAt": 0, "logSize": 0, "revision": 0, "digest": "", "report": report });
        let request = server.request(Method::POST, "/v1/fleet/check-ins").bearer_auth(ADMIN_TOKEN).json(&check_in);
        assert_eq!(request.send().unwrap().status(), 204);
    }
    assert_eq!(labels(&admin, ""), Vec::from_iter((0..130).map(|number| format!("m{number:03}"))));
    let session = Session::of(&server, "admin");
    shows(&session.page("/fleet?unhooked=true"), &["m000", "cursor="]);
    assert_eq!(session.get("/fleet/machines.csv?q=M1").text().unwrap().lines().count(), 31);
}

#[test]
#[ignore = "needs Python with `cyclonedx-python-lib`"]
fn bills_of_materials_are_valid_cyclonedx() {
    const VALIDATE: &str = "import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
sys.exit(JsonStrictValidator(SchemaVersion.V1_6).validate_str(open('sbom.json').read()))";
    let (server, admin) = fleet_with(&[]);
    admin.publish("pdf", "1.0.0", "allowed-tools: Read");
    let user = machine(&server, "dev");
    user.ok("install pdf --yes --agent claude-code,codex");
    user.plant(".claude/skills/stray", "");
    user.draft("draft", "1.0.0", "");
    user.ok("install ./src/draft --yes");
    user.ok("sync");
    for (viewer, line, names) in [
        (&user, "sbom", vec!["draft", "pdf", "stray"]),
        (&user, "sbom --global", vec!["csv", "notes"]),
        (&admin, "sbom", vec![]),
        (&admin, "fleet sbom", vec!["csv", "draft", "notes", "pdf", "stray"]),
    ] {
        let run = viewer.ok(line);
        let mut listed = Vec::from_iter(
            run.json()["components"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()),
        );
        listed.sort();
        assert_eq!(listed, names);
        viewer.write("sbom.json", &run.stdout);
        Run::from(
            std::process::Command::new("python3").current_dir(viewer.path("")).args(["-c", VALIDATE]).output().unwrap(),
        )
        .exits(0);
    }
}
