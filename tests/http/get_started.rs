//! The page that offers the client.

use reqwest::Method;

use crate::harness::*;

const NEWEST: &str = "registry-0.10.0-x86_64-unknown-linux-gnu.tar.gz";

fn with_packages() -> User {
    let operator = User::new();
    let others = ["registry-0.9.0-x86_64-unknown-linux-gnu.tar.gz", "registry-0.9.0-x86_64-pc-windows-msvc.zip"];
    for name in [NEWEST, "SHA256SUMS", "signing-key.pem", "registry-backup.tar.gz", "registry-1.0.0-$(id).zip"]
        .iter()
        .chain(&others)
    {
        operator.write(&format!("dist/{name}"), name);
    }
    operator.write("registry-1.0.0-outside.zip", "");
    operator
}

#[test]
fn it_offers_each_systems_newest_archive_and_no_file_that_is_not_a_package() {
    let operator = with_packages();
    let server = Server::start_with(&["--client-folder", operator.path("dist").to_str().unwrap(), "--require-sign-in"]);
    assert_eq!(Session::none(&server).get("/start").status(), 303);
    let page = Session::of(&server, "admin").page("/start");
    let login = format!("registry login {} --key", server.url);
    shows(&page, &[&format!("{}/start/{NEWEST}", server.url), "Windows, on x86-64", &login, "registry setup"]);
    assert_eq!(page.matches("mkdir -p").count(), 1);
    assert!(!page.contains("signing-key") && !page.contains("$(id)"));

    let get = |name: &str| server.request(Method::GET, &format!("/start/{name}")).send().unwrap();
    assert_eq!(get(NEWEST).text().unwrap(), NEWEST);
    for name in ["signing-key.pem", "registry-backup.tar.gz", "..%2Fregistry-1.0.0-outside.zip"] {
        assert_eq!(get(name).status(), 404, "{name}");
    }
    operator.write("dist/registry-0.11.0-aarch64-apple-darwin.tar.gz", "");
    operator.write("dist/registry-0.11.0-rc.1-aarch64-apple-darwin.tar.gz", "");
    let page = Session::of(&server, "admin").page("/start");
    shows(&page, &["Apple silicon", &format!("{}/start/registry-0.11.0-aarch64", server.url)]);
    assert_eq!(page.matches("mkdir -p").count(), 2);

    std::fs::remove_dir_all(operator.path("dist")).unwrap();
    shows(&Session::of(&server, "admin").page("/start"), &[&login, "ask its operator"]);
}

#[test]
fn a_mirror_routes_its_origin_and_a_missing_folder_stops_the_start() {
    let origin = Server::start();
    let mirror = origin.mirror(&[]);
    let trust = format!("registry trust add {} --key", origin.url);
    shows(&Session::none(&mirror).page("/start"), &[&trust, &format!("--mirror {}", mirror.url), "ask its operator"]);
    origin.operate("--client-folder nowhere").exits(2).says("can't read that folder");
}
