//! Sign-in with the claims that real providers document.

use serde_json::{Value, json};

use crate::harness::*;

fn start(flags: &str) -> (Provider, Server) {
    let provider = Provider::start();
    let line = format!("--oidc-issuer {} --oidc-client-id skills --oidc-role security=reviewer {flags}", provider.url);
    let server = Server::start_with(&Vec::from_iter(line.split_whitespace()));
    (provider, server)
}

/// Gives the status and the page at the end of a sign-in.
fn sign_in(provider: &Provider, server: &Server, claims: Value) -> (u16, String) {
    let mut browser = Session::none(server);
    let reply = browser.get("/login/oidc");
    let header = |name| reply.headers()[name].to_str().unwrap();
    let query: std::collections::HashMap<_, _> =
        reqwest::Url::parse(header("location")).unwrap().query_pairs().into_owned().collect();
    browser.cookie = header("set-cookie").split(';').next().unwrap().to_owned();
    provider.keys.write("token", provider.token("real.pem", &[&json!({ "nonce": query["nonce"] }), &claims]));
    let reply = browser.get(&format!("/login/oidc/callback?code=1&state={}", query["state"]));
    (reply.status().as_u16(), reply.text().unwrap())
}

#[test]
#[ignore = "needs `openssl`, to sign a provider's tokens"]
fn what_auth0_zitadel_and_entra_send_signs_a_user_in_with_their_role() {
    let (provider, server) = start("");
    let person = json!({ "name": "José Müller", "groups": ["security"] });
    for claims in [
        person,
        json!({ "groups": ["security"], "updated_at": "2026-01-31T09:30:00.000Z", "email_verified": "true" }),
        json!({ "groups": ["security"], "aud": ["skills", "a-project"], "azp": "skills" }),
        json!({ "_claim_names": { "groups": "src1" } }),
        json!({ "hasgroups": true }),
    ] {
        assert_eq!(sign_in(&provider, &server, claims.clone()).0, 303, "{claims}");
        let users = server.admin().ok("user list --json").json();
        assert_eq!([&users[1]["handle"], &users[1]["role"]], ["jose-muller", "reviewer"], "{claims}");
    }
    for claims in [
        json!({ "aud": ["skills", "other"], "azp": "other" }),
        json!({ "aud": ["skills", "other"] }),
        json!({ "aud": "other" }),
    ] {
        assert_eq!(sign_in(&provider, &server, claims).0, 503);
    }

    server.admin().ok("user role jose-muller member").says("at their next sign-in");
    let session = Session::of(&server, "admin");
    let reply = session.post("/people/users", &[("action", "role"), ("name", "jose-muller"), ("role", "admin")]);
    shows(&session.follow(&reply), &["only until they next sign in"]);
}

#[test]
#[ignore = "needs `openssl`, to sign a provider's tokens"]
fn only_the_required_group_and_domain_get_an_account() {
    let (provider, server) = start("--oidc-require-group staff --oidc-require-domain example.com");
    let person =
        |group, email, is_verified| json!({ "groups": [group], "email": email, "email_verified": is_verified });
    for (claims, cause) in [
        (person("guests", "a@example.com", true), "none of the groups"),
        (json!({ "hasgroups": true }), "too many groups"),
        (person("staff", "a@example.com.example.net", true), "none of the domains"),
        (person("staff", "a@example.com", false), "has not verified"),
    ] {
        let (status, page) = sign_in(&provider, &server, claims);
        assert!(status == 403 && page.contains(cause), "{cause}: {status} {page}");
    }
    assert_eq!(server.admin().ok("user list --json").json().as_array().unwrap().len(), 1);
    assert_eq!(sign_in(&provider, &server, person("staff", "a@Example.com", true)).0, 303);
}

#[test]
#[ignore = "needs `openssl`, to sign a provider's tokens"]
fn an_address_counts_as_verified_only_by_an_answer_that_names_it() {
    let (provider, server) = start("--oidc-require-domain example.com");
    provider.keys.write("user-info", json!({ "sub": "job", "email": "a@example.com" }).to_string());
    assert_eq!(sign_in(&provider, &server, json!({ "email": "a@example.net", "email_verified": true })).0, 403);
    provider
        .keys
        .write("user-info", json!({ "sub": "job", "email": "a@example.com", "email_verified": true }).to_string());
    assert_eq!(sign_in(&provider, &server, json!({ "email": "a@example.com", "groups": [] })).0, 303);
}
