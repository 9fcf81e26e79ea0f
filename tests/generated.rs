//! Committed files that the binaries generate.

use crate::harness::*;

#[track_caller]
fn assert_current(path: &str, command: &str, output: Run) {
    let committed =
        std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap().replace("\r\n", "\n");
    assert!(committed == output.exits(0).stdout, "{path} is stale; run `cargo run -q --bin {command} > {path}`");
}

#[test]
fn the_openapi_document_is_current() {
    assert_current(
        "openapi/openapi.json",
        "registry-server openapi",
        server_command().arg("openapi").output().unwrap().into(),
    );
}

#[test]
fn the_rule_reference_is_current() {
    assert_current("docs/rules.md", "registry rules", User::new().run("rules"));
}
