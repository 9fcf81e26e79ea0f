//! Servers that change what they send.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::harness::*;

#[track_caller]
fn assert_refused(server: &Server, spec: &str, cause: &str, lie: impl FnMut(&mut Exchange) + Send + 'static) {
    let liar = Liar::start(server, lie);
    liar.victim().refuses(&format!("install {spec} --yes --overwrite --approve pdf@1.0.0")).says(cause);
}

fn registry_with_pdf() -> Server {
    let server = Server::start();
    server.admin().publish("pdf", "1.0.0", "");
    server
}

#[test]
fn a_tampered_archive_is_refused() {
    let server = registry_with_pdf();
    let changes: [fn(&mut Vec<u8>); 4] =
        [|zip| zip[50] ^= 1, |zip| zip.push(0), |zip| zip.clear(), |zip| *zip = zip_of(&[("SKILL.md", "Other text.")])];
    for change in changes {
        assert_refused(&server, "pdf", "digest", move |reply| {
            if reply.path.ends_with("/archive") {
                change(&mut reply.body);
            }
        });
    }
}

#[test]
fn a_forged_or_missing_signature_is_refused() {
    let (server, other) = (registry_with_pdf(), registry_with_pdf());
    let by_another_key = other.get("/v1/skills/pdf/1.0.0")["release"].clone();
    assert_refused(&server, "pdf", "signature", move |reply| {
        reply.edit_release(|release| *release = by_another_key.clone())
    });
    let forgeries: [fn(&mut Value); 4] = [
        |release| *release = Value::Null,
        |release| release["signatures"] = Value::Array(Vec::new()),
        |release| release["signatures"][0]["sig"] = BASE64_STANDARD.encode([0; 64]).into(),
        |release| {
            let statement =
                String::from_utf8(BASE64_STANDARD.decode(release["payload"].as_str().unwrap()).unwrap()).unwrap();
            release["payload"] = BASE64_STANDARD.encode(statement.replace("admin", "other")).into();
        },
    ];
    for forge in forgeries {
        assert_refused(&server, "pdf", "signature", move |reply| reply.edit_release(forge));
    }
}

#[test]
fn a_valid_release_of_another_name_or_version_is_refused() {
    let server = registry_with_pdf();
    let author = server.admin();
    author.publish("pdf", "2.0.0", "");
    author.publish("other", "1.0.0", "");
    for (spec, swapped) in [("pdf", "other/1.0.0"), ("pdf@2.0.0", "pdf/1.0.0"), ("pdf@^1", "pdf/2.0.0")] {
        let release = server.get(&format!("/v1/skills/{swapped}"))["release"].clone();
        assert_refused(&server, spec, "but the signed release is", move |reply| {
            reply.edit_release(|real| *real = release.clone())
        });
    }
    assert_refused(&server, "@somebody/pdf", "is from admin, not somebody", |_| {});
}

#[test]
fn a_damaged_cache_is_never_unpacked() {
    let server = registry_with_pdf();
    let user = server.reader();
    user.ok("install pdf");
    user.ok("remove pdf");
    let cached = std::fs::read_dir(user.path("../state/cache/archives")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(cached, zip_of(&[("SKILL.md", "Other text.")])).unwrap();
    user.run("install pdf --offline").exits(1).says("not in the cache");
    user.ok("install pdf");
    assert!(user.read("skills/pdf/SKILL.md").ends_with("This is 1.0.0.\n"));
}

#[test]
fn a_forged_origin_record_does_not_hide_an_edit() {
    let server = registry_with_pdf();
    let user = server.reader();
    user.ok("install pdf");
    user.write("skills/pdf/SKILL.md", "edited");
    user.edit_json("skills/pdf/.clawhub/origin.json", |origin| {
        origin["files"][0]["sha256"] = registry_protocol::Hash::of("edited").to_string().into();
    });
    user.run("verify").exits(6).says("not the ones that the release names");
    user.edit_json("skills/pdf/.clawhub/origin.json", |origin| {
        origin["release"]["signatures"][0]["sig"] = "AAAA".into()
    });
    user.run("verify").exits(4).says("no valid signature");
}
