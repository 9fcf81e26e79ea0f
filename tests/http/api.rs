//! The native API, on the wire.

use reqwest::Method;
use serde_json::Value;

use crate::harness::*;

#[test]
fn downloads_revalidate_and_private_ones_are_never_stored() {
    let server = Server::start();
    server.upload_ok("name=open", zip_of(&[("SKILL.md", "")]));
    server.upload_ok("name=closed&private=true", zip_of(&[("SKILL.md", "")]));
    let download = |name: &str| server.request(Method::GET, &format!("/v1/skills/{name}/1.0.0/archive"));

    let first = download("open").send().unwrap();
    assert_eq!(first.status(), 200);
    assert_eq!(first.headers()["cache-control"], "no-cache");
    let etag = &first.headers()["etag"];
    assert_eq!(download("open").header("if-none-match", etag).send().unwrap().status(), 304);
    assert_eq!(download("closed").header("if-none-match", etag).send().unwrap().status(), 404);
    let private = download("closed").bearer_auth(ADMIN_TOKEN).send().unwrap();
    assert_eq!(private.status(), 200);
    assert_eq!(private.headers()["cache-control"], "no-store");
}

#[test]
fn every_error_is_a_problem_document() {
    let server = Server::start();
    for (method, path, token, status) in [
        (Method::GET, "/v1/nothing", ADMIN_TOKEN, 404),
        (Method::GET, "/v1/skills/Bad%00Name", ADMIN_TOKEN, 404),
        (Method::GET, "/v1/search?limit=0", ADMIN_TOKEN, 400),
        (Method::GET, "/v1/search?limit=x", ADMIN_TOKEN, 400),
        (Method::GET, "/v1/search?q=a&cursor=x", ADMIN_TOKEN, 400),
        (Method::POST, "/v1/resolve", ADMIN_TOKEN, 400),
        (Method::DELETE, "/v1/search", ADMIN_TOKEN, 405),
        (Method::GET, "/v1/search", "wrong", 401),
    ] {
        let reply = server.request(method, path).bearer_auth(token).send().unwrap();
        assert_eq!(reply.headers()["content-type"], "application/problem+json", "{path}");
        assert_eq!(reply.json::<Value>().unwrap()["status"], status, "{path}");
    }
    assert_eq!(
        server.get("/v1/skills?category=%00&cursor=%00&owner=%00&tag=%00&tools=%00")["items"],
        serde_json::json!([])
    );
}

#[test]
fn an_upload_past_the_limit_is_refused_before_it_is_sent() {
    use std::io::{BufRead, Write};
    let server = Server::start();
    let mut socket = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(
        socket,
        "POST /v1/skills HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {ADMIN_TOKEN}\r\ncontent-length: 99000000\r\n\r\n"
    )
    .unwrap();
    assert!(std::io::BufReader::new(socket).lines().next().unwrap().unwrap().contains("413"));
}

#[test]
fn the_api_viewer_names_no_outside_validator() {
    let server = Server::start();
    let text = |path| server.request(Method::GET, path).send().unwrap().error_for_status().unwrap().text().unwrap();
    assert!(text("/docs/swagger-initializer.js").contains(r#""validatorUrl": "none""#));
    assert_eq!([text("/healthz"), text("/readyz")], ["ok\n"; 2]);
}
