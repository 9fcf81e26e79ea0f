//! Skills that are brought in from outside.

use registry_protocol::Hash;
use serde_json::{Value, json};

use crate::harness::*;

const INDEX: &str = "/.well-known/agent-skills/index.json";

fn manifest(name: &str, text: &str) -> String {
    format!("---\nname: {name}\ndescription: From outside.\n---\n{text}\n")
}

/// Lists each skill as an archive with its digest.
fn list(site: &Site, skills: &[(&str, &str)]) {
    let entry = |(name, text): &(&str, &str)| {
        let zip = zip_of(&[("SKILL.md", &manifest(name, text))]);
        site.put(&format!("/{name}.zip"), &zip);
        json!({ "name": name, "type": "archive", "url": format!("/{name}.zip"), "digest": format!("sha256:{}", Hash::of(&zip)) })
    };
    let skills: Vec<_> = skills.iter().map(entry).collect();
    let schema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
    site.put(INDEX, json!({ "$schema": schema, "skills": skills }).to_string());
}

fn source_of(user: &User, name: &str) -> Value {
    user.ok(&format!("review approve {name} --reason Read"));
    let release = user.ok(&format!("info {name} --json")).json();
    release["selected"]["attribution"]["import"].clone()
}

#[test]
fn an_index_is_held_whatever_the_policy_and_then_brings_only_changes() {
    let (server, site) = (Server::start_with(&["--hold", "never"]), Site::start());
    let (admin, import) = (server.admin(), format!("import {}", site.url));
    list(&site, &[("pdf", "One."), ("csv", "One.")]);
    admin.ok(&import).says("2 held for review");
    server.reader().run("install pdf").exits(1).says("no skill named");
    assert_eq!(source_of(&admin, "pdf@1.0.0")["source"], format!("well-known+{}#pdf", site.url));
    server.reader().ok("install pdf");

    list(&site, &[("pdf", "One."), ("csv", "Two.")]);
    site.asked();
    admin.ok(&import).says("pdf@1.0.0 unchanged").says("csv@1.0.1 held for review");
    assert_eq!(site.asked(), [INDEX, "/csv.zip"]);
}

#[test]
fn an_outside_name_never_replaces_an_internal_skill_or_another_source() {
    let (server, site, other) = (Server::start(), Site::start(), Site::start());
    let admin = server.admin();
    admin.publish("pdf", "1.0.0", "");
    list(&site, &[("pdf", "One."), ("csv", "One.")]);
    list(&other, &[("csv", "Mine.")]);
    admin.run(&format!("import {}", site.url)).exits(1).says("`pdf` is this registry's own").says("csv@1.0.0 held");
    admin.run(&format!("import {}", other.url)).exits(1).says("`csv` was imported from");
    admin.ok(&format!("import {} --skill pdf --prefix ext", site.url)).says("ext-pdf@1.0.0 held");
}

#[test]
fn a_wrong_digest_an_unsafe_skill_and_another_host_are_refused() {
    let (server, site, elsewhere) = (Server::start(), Site::start(), Site::start());
    let (admin, import) = (server.admin(), format!("import {}", site.url));
    list(&site, &[("pdf", "One.")]);
    list(&elsewhere, &[("pdf", "One.")]);
    site.put("/pdf.zip", zip_of(&[("SKILL.md", "Swapped.")]));
    admin.run(&import).exits(4).says("but the source lists");

    site.put("/pdf.zip", format!("->{}/pdf.zip", elsewhere.url));
    admin.run(&import).exits(4).says("--allow-host");
    assert!(elsewhere.asked().is_empty());
    admin.ok(&format!("{import} --allow-host {}", elsewhere.url.trim_start_matches("http://")));

    // The older index lists loose files.
    let old = Site::start();
    let skills =
        json!([{ "name": "keys", "files": ["SKILL.md", ".env"] }, { "name": "out", "files": ["../SKILL.md"] }]);
    old.put("/.well-known/skills/index.json", json!({ "skills": skills }).to_string());
    old.put("/.well-known/skills/keys/SKILL.md", manifest("keys", "One."));
    old.put("/.well-known/skills/keys/.env", "TOKEN=1");
    admin
        .run(&format!("import {}", old.url))
        .exits(3)
        .says("2 failed")
        .says("env-file")
        .says("leaves the skill's folder");
}

#[test]
fn a_clawhub_registry_is_paged_through_and_its_malware_left() {
    let (server, site) = (Server::start(), Site::start());
    let page = |slug: &str, next: Value| {
        json!({ "items": [{ "slug": slug, "latestVersion": { "version": "2.1.0" } }], "nextCursor": next }).to_string()
    };
    site.put("/api/v1/skills?limit=200&sort=createdAt", page("pdf", "more".into()));
    site.put("/api/v1/skills?limit=200&sort=createdAt&cursor=more", page("bad", Value::Null));
    for slug in ["pdf", "bad"] {
        let detail =
            json!({ "latestVersion": { "version": "2.1.0" }, "moderation": { "isMalwareBlocked": slug == "bad" } });
        site.put(&format!("/api/v1/skills/{slug}"), detail.to_string());
        site.put(
            &format!("/api/v1/download?slug={slug}&version=2.1.0"),
            zip_of(&[("SKILL.md", &manifest(slug, "One."))]),
        );
    }
    let admin = server.admin();
    admin.run(&format!("import {}", site.url)).exits(3).says("pdf@2.1.0 held").says("blocked it as malware");
    assert_eq!(
        source_of(&admin, "pdf@2.1.0"),
        json!({ "source": format!("clawhub+{}#pdf", site.url), "revision": "2.1.0" })
    );
}

#[test]
#[ignore = "needs git"]
fn a_repository_is_imported_by_commit() {
    let server = Server::start();
    let admin = server.admin();
    admin.write("repo/.gitattributes", "* text eol=crlf\n");
    for name in ["pdf", "csv"] {
        admin.write(&format!("repo/office/{name}/SKILL.md"), manifest(name, "One."));
    }
    let commit = admin.commit("repo");
    admin.ok("import repo").says("2 held for review");
    let source = source_of(&admin, "pdf@1.0.0");
    assert!(
        source["revision"] == commit && source["source"].as_str().unwrap().ends_with("/repo#office/pdf"),
        "{source}"
    );
    admin.ok("install pdf");
    assert_eq!(admin.read("skills/pdf/SKILL.md"), manifest("pdf", "One."));

    admin.write("repo/office/csv/SKILL.md", manifest("csv", "Two."));
    admin.commit("repo");
    admin.ok("import repo").says("pdf@1.0.0 unchanged").says("csv@1.0.1 held");
    admin.run("import repo --ref missing").exits(1).says("check the address, the ref");
}

#[test]
#[ignore = "needs git"]
fn changed_files_under_an_old_number_do_not_become_the_newest_version() {
    let server = Server::start();
    let admin = server.admin();
    for (version, fields, held) in [("1.0.0", "", "1.0.0"), ("2.0.0", "", "2.0.0"), ("1.0.0", "license: MIT", "1.0.1")]
    {
        admin.draft("notes", version, fields);
        admin.commit("src");
        admin.ok("import src").says(&format!("notes@{held} held"));
    }
    admin.ok("import src").says("notes@1.0.1 unchanged");
    admin.ok("review show notes@1.0.1").says("changed the files of 1.0.0");
}
