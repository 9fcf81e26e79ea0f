//! The allowlist, pinned keys and connections.

use std::process::Stdio;
use std::sync::mpsc;

use crate::harness::*;

#[test]
fn a_registry_that_is_not_allowlisted_is_never_contacted() {
    let server = Server::start();
    let liar = Liar::start(&server, |exchange| panic!("{} was requested", exchange.path));
    let user = server.reader();
    for command in ["install pdf", "search", "info pdf"] {
        user.run(&format!("{command} --yes --registry {}", liar.url))
            .exits(4)
            .says(&format!("registry trust add {}", liar.url));
    }
    User::new().run("install pdf").exits(4).says("no registry is on your allowlist");
}

#[test]
fn a_key_is_pinned_only_when_given_or_confirmed() {
    let (server, other) = (Server::start(), Server::start());
    server.admin().publish("pdf", "1.0.0", "");
    let (user, url) = (User::new(), &server.url);
    user.run(&format!("login {url} --token {ADMIN_TOKEN} --key {}", other.key)).exits(4).says("another key");
    user.run(&format!("login {url} --token wrong")).exits(1).says("unknown");
    user.ok(&format!("login {url} --token {ADMIN_TOKEN}"));
    user.run("install pdf").exits(4).says("pinned key");
    user.run(&format!("trust add {url}")).exits(5).says("SHA256:");
    user.ok(&format!("trust add {url} --yes"));
    user.run(&format!("trust add {url} --key {}", other.key)).exits(4).says("trust reset");
    user.ok("install pdf");
    user.ok(&format!("trust reset {url} --key {}", other.key));
    user.run("update").exits(4).says("is pinned as");
    user.ok("logout");
    user.run("whoami").exits(1).says("needs a token");
}

#[test]
fn a_name_on_two_registries_needs_a_choice_that_then_lasts() {
    let (first, second) = (Server::start(), Server::start());
    first.admin().publish("pdf", "1.0.0", "");
    let author = second.admin();
    author.publish("pdf", "9.0.0", "");
    author.publish("only-here", "1.0.0", "");
    let user = first.reader();
    user.ok(&format!("trust add {} --key {}", second.url, second.key));

    user.run("install pdf --yes").exits(1).says("several registries").says("--registry");
    user.ok("install only-here");
    user.ok(&format!("install pdf --registry {}", first.url));
    user.ok("update");
    user.ok("install pdf");
    assert_eq!(user.installed("pdf"), "1.0.0");
    user.run(&format!("install pdf --yes --registry {}", second.url)).exits(5).says("+ registry");
}

#[test]
fn variables_configure_a_job_and_its_token_goes_nowhere_else() {
    let server = Server::start();
    let liar = Liar::start(&server, |exchange| assert_eq!(exchange.token, None));
    let job = liar.victim();
    job.draft("pdf", "1.0.0", "");
    let variables =
        [("REGISTRY_URL", server.url.as_str()), ("REGISTRY_KEY", &server.key), ("REGISTRY_TOKEN", ADMIN_TOKEN)];
    for line in ["publish src/pdf", "install pdf", &format!("search --registry {}", liar.url)] {
        Run::from(job.command(line).envs(variables).output().unwrap()).exits(0);
    }
    assert!(!job.ok("trust list").says(&liar.url).stdout.contains(&server.url));
}

#[test]
fn editing_the_allowlist_keeps_comments_and_unknown_keys() {
    let (server, user) = (Server::start(), User::new());
    let before = "// Mine.\n{\n  theme: 'dark',\n  skills: {\n    marketplace: {\n      allowRegistries: [\n        'https://skills.example.com', // Work.\n      ],\n    },\n  },\n}\n";
    user.write("fased.json", before);
    user.ok(&format!("trust add {} --key {} --config fased.json", server.url, server.key));
    assert_eq!(user.ok("trust list --json --config fased.json").json().as_array().unwrap().len(), 2);
    user.ok(&format!("trust remove {}/ --config fased.json", server.url));
    assert_eq!(user.read("fased.json"), before);
    user.write("fased.json", "{ skills: \n[ }");
    user.run("trust list --config fased.json").exits(1).says("fased.json is not a valid configuration");
}

#[test]
fn plain_http_beyond_loopback_needs_consent_and_goes_through_the_proxy() {
    let server = Server::start();
    server.admin().publish("pdf", "1.0.0", "");
    let proxy = Liar::start(&server, |exchange| assert!(exchange.path.starts_with("http://skills.invalid/")));
    let (user, add) = (User::new(), format!("trust add http://skills.invalid --key {}", server.key));
    user.run(&add).exits(4).says("--allow-http");
    user.ok(&format!("{add} --allow-http"));
    Run::from(user.command("install pdf").env("HTTP_PROXY", &proxy.url).output().unwrap()).exits(0);
}

#[test]
fn retry_after_is_honoured_within_reason_and_redirects_are_not_followed() {
    let server = Server::start();
    let (script, replies) = mpsc::channel();
    let liar = Liar::start(&server, move |exchange| {
        if let Ok((status, header, value)) = replies.try_recv() {
            (exchange.status, exchange.headers) = (status, vec![(header, value)]);
        }
    });
    let user = liar.victim();
    script.send((429, "retry-after", "0".to_owned())).unwrap();
    script.send((503, "retry-after", "Sun, 06 Nov 1994 08:49:37 GMT".to_owned())).unwrap();
    user.ok("search");
    script.send((429, "retry-after", "3600".to_owned())).unwrap();
    user.run("search").exits(1).says("try again in 3600 seconds");
    script.send((307, "location", format!("{}/v1/search", server.url))).unwrap();
    user.run("search").exits(1).says("redirects to");
}

#[test]
#[ignore = "needs `openssl`, for a TLS server"]
fn a_private_authority_is_trusted_only_through_the_ca_file() {
    use std::io::BufRead;
    let (server, user) = (Server::start(), User::new());
    user.write("v1/registry", server.get("/v1/registry").to_string());
    let openssl = |line: &str| {
        user.program("openssl").args(line.split(' ')).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    let new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for line in [
        format!("{new} -subj /CN=ca -keyout ca.key -out ca.pem"),
        format!(
            "{new} -subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ),
    ] {
        assert!(openssl(&line).wait().unwrap().success());
    }
    let mut tls = openssl("s_server -WWW -accept 127.0.0.1:0 -cert leaf.pem -key leaf.key");
    let mut lines = std::io::BufReader::new(tls.stdout.take().unwrap()).lines();
    let address = lines.find_map(|line| Some(line.ok()?.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let [without, with] =
        ["", "--ca-file ca.pem"].map(|flag| user.run(&format!("trust add https://{address} --yes {flag}")));
    tls.kill().unwrap();
    tls.wait().unwrap();
    without.exits(1).says("--ca-file");
    with.exits(0).says(&server.key);
}
