//! Other people's verifiers, on our output.

use serde_json::{Value, json};

use crate::harness::*;

fn check(program: &str, arguments: &[&str], input: &Value) -> Run {
    let user = User::new();
    user.write("input.json", input.to_string());
    let mut command = std::process::Command::new(program);
    command
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/verifiers"))
        .args(arguments)
        .arg(user.path("input.json"));
    command.output().unwrap().into()
}

#[test]
#[ignore = "needs Python with `securesystemslib`"]
fn securesystemslib_verifies_a_release_envelope() {
    let server = Server::start();
    server.admin().publish("pdf", "1.0.0", "");
    let mut input = json!({ "key": server.key, "envelope": server.get("/v1/skills/pdf/1.0.0")["release"] });
    check("python3", &["envelope.py"], &input).exits(0).says("pdf@1.0.0");
    server.admin().publish("pdf", "2.0.0", "");
    input["envelope"]["payload"] = server.get("/v1/skills/pdf/2.0.0")["release"]["payload"].clone();
    check("python3", &["envelope.py"], &input).exits(1).says("VerificationError");
}

#[test]
#[ignore = "needs Go with golang.org/x/mod on GOPATH"]
fn go_verifies_a_checkpoint_and_its_proofs() {
    let server = Server::start();
    let publish = |versions: std::ops::Range<u32>| {
        for number in versions {
            assert_eq!(server.upload("name=pdf", zip_of(&[("SKILL.md", &number.to_string())])).0, 201);
        }
    };
    publish(0..5);
    let old = server.get("/v1/log/head")["checkpoint"].clone();
    publish(5..11);
    server.admin().ok("revoke pdf@1.0.1 --reason Bad");
    server.rotate_key();
    publish(11..13);
    let input = json!({ "key": server.key, "old": old, "reply": server.resolve("pdf", "1.0.6", 5) });
    check("go", &["run", "log.go"], &input)
        .exits(0)
        .says("leaf 6 is in a log of 15, which extends 5, after 1 rotations");

    let other = Value::from("00".repeat(32));
    for (pointer, value, cause) in [
        ("/reply/log/consistency/0", other.clone(), "consistency"),
        ("/reply/results/0/inclusion/proof/0", other, "inclusion"),
        ("/reply/log/revocations", "".into(), "revocation"),
    ] {
        let mut input = input.clone();
        *input.pointer_mut(pointer).unwrap() = value;
        check("go", &["run", "log.go"], &input).exits(1).says(cause);
    }
}

#[test]
#[ignore = "needs Python with `standardwebhooks`"]
fn the_standard_webhooks_library_verifies_a_message_with_either_form_of_secret() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let plain = "0123456789abcdef".repeat(4);
    let prefixed = format!("whsec_{}", BASE64_STANDARD.encode(&plain));
    for secret in [&prefixed, &plain] {
        let receiver = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", receiver.server_addr());
        let server = Server::start_with(&["--webhook-url", &url, "--webhook-secret", secret]);
        server.admin().publish("pdf", "1.0.0", "");
        let mut request = receiver.recv().unwrap();
        let body = std::io::read_to_string(request.as_reader()).unwrap();
        let headers = Value::from_iter(request.headers().iter().map(|it| (it.field.to_string(), it.value.to_string())));
        let input = json!({ "secret": prefixed, "body": body, "headers": headers });
        check("python3", &["webhook.py"], &input).exits(0).says("version.published");
    }
}
