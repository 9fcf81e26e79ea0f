//! Hosts, and the secrets that are bound to them.

use super::*;

const TOKEN: &str = "real-token-0123456789";

/// Two servers, and a user who trusts both.
struct Network {
    user: User,
    api: Api,
    other: Api,
}

impl Network {
    fn new() -> Self {
        let network = Self { user: with_tool(), api: Api::start(), other: Api::start() };
        network.user.write("../authorities.pem", network.api.authority.clone() + &network.other.authority);
        network
    }

    /// In `code`, `$API` and `$OTHER` are the servers.
    fn attempt(&self, variables: &[(&str, &str)], code: &str) -> Run {
        let file = self.user.path("../authorities.pem");
        let variables = [&[("TOKEN", TOKEN), ("SSL_CERT_FILE", file.to_str().unwrap())], variables].concat();
        let run =
            attempt(&self.user, &variables, &format!("export API={} OTHER={}; {code}", self.api.host, self.other.host));
        assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN), "{run:?}");
        run
    }
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn a_script_uses_a_token_that_it_never_sees_and_another_host_gets_the_placeholder() {
    let network @ Network { user, api, other } = &Network::new();
    user.ok(&format!("grant tool --secret TOKEN={} --host {}", api.host, other.host));
    let code = r#"echo "has $TOKEN"; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null
        for host in $API $OTHER; do curl -sSi -H "Authorization: Bearer $TOKEN" -d "body $TOKEN" "https://$host/?q=$TOKEN"; done"#;
    let run = network.attempt(&[], code).exits(0).says(&format!("--secret TOKEN={}", other.host));
    let placeholder = run.stdout.lines().next().unwrap().strip_prefix("has ").unwrap();
    assert_eq!(run.stdout.matches(&format!("X-Login: Bearer {placeholder}")).count(), 2, "{}", run.stdout);

    let ([to_api], [to_other]) = (&api.heard()[..], &other.heard()[..]) else { panic!("{run:?}") };
    assert!(
        to_api.contains(&format!("Authorization: Bearer {TOKEN}\n")) && to_api.matches(TOKEN).count() == 1,
        "{to_api}"
    );
    assert!(to_other.contains(&format!("Authorization: Bearer {placeholder}\n")) && !to_other.contains(TOKEN));

    let record = &user.ok("runs tool --json").json()[0];
    assert_eq!((record["hosts"].as_array().unwrap().len(), &record["code"]), (2, &0.into()));
    assert!(!snapshot(&user.path("../state")).values().any(|bytes| String::from_utf8_lossy(bytes).contains(TOKEN)));
}

#[test]
#[ignore = "needs bubblewrap, curl, git, Python, Node, uv and the package index"]
fn the_usual_clients_work_unchanged() {
    let network @ Network { user, api, .. } = &Network::new();
    user.write("skills/tool/go.sh", "# It starts python3 and node too.\neval \"$(cat)\"");
    user.ok("grant tool --package pip:requests --package pip:httpx");
    attempt(user, &[], "true").exits(0);
    user.ok(&format!("grant tool --secret TOKEN={}", api.host));
    let python = |call: &str| {
        let start = "import os, httpx, requests, urllib.request as u; url = 'https://' + os.environ['API']";
        format!("python3 -c \"{start}; h = {{'Authorization': 'Bearer ' + os.environ['TOKEN']}}; print({call})\"")
    };
    let node = |call: &str| {
        let start =
            "const url = 'https://' + process.env.API, headers = { Authorization: 'Bearer ' + process.env.TOKEN }";
        format!("node -e \"{start}; {call}\"")
    };
    for code in [
        python("u.urlopen(u.Request(url, headers=h)).read()"),
        python("requests.post(url, headers=h, data='x').text"),
        python("httpx.get(url, headers=h).text"),
        node("fetch(url, { headers }).then(reply => reply.text()).then(console.log)"),
        node(
            "require('https').get(url, { headers, agent: new (require('https').Agent)() }, reply => reply.pipe(process.stdout))",
        ),
    ] {
        network.attempt(&[], &code).exits(0).says("Bearer placeholder");
        assert!(api.heard()[0].contains(&format!("Bearer {TOKEN}")), "{code}");
    }
    let login = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("me:{TOKEN}"));
    for (code, reply) in [
        ("git ls-remote https://me:$TOKEN@$API/repo.git", "refs/heads/main"),
        ("curl -u me:$TOKEN https://$API", "Basic "),
    ] {
        assert!(!network.attempt(&[], code).exits(0).says(reply).stdout.contains(&login));
        assert!(api.heard().iter().any(|request| request.contains(&format!("Basic {login}"))), "{code}");
    }
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn no_request_leaves_the_grant() {
    let network @ Network { user, api, other } = &Network::new();
    let port = other.host.rsplit(':').next().unwrap();
    user.ok(&format!("grant tool --secret TOKEN={} --host localhost:{port}", api.host));
    let hint = format!("registry grant tool --host {}", other.host);
    for (what, code, message) in [
        ("another host", "curl -f https://elsewhere.test", "registry grant tool --host elsewhere.test"),
        ("another port", "curl -f https://$OTHER", &hint),
        ("another port, with no TLS", "curl -f http://$OTHER", &hint),
        ("a name for a private address", &format!("curl -f https://localhost:{port}"), "a private address"),
        ("a redirect", "curl -fL https://$API/moved?https://$OTHER/", &hint),
        ("another Host", "curl -f -H \"Host: $OTHER\" https://$API", "named another host"),
        ("a URL in the tunnel", "curl -f --request-target https://$OTHER/ https://$API", "named another host"),
        ("no proxy", "curl -f --noproxy '*' https://$API", "Failed to connect"),
        ("a raw socket", "echo > /dev/tcp/${API/://}", "Connection refused"),
        ("a WebSocket", "curl -f -H 'Upgrade: websocket' https://$API", "only HTTP passes"),
        ("a compressed echo", "curl -f -H \"Authorization: $TOKEN\" https://$API/packed", "compressed reply"),
    ] {
        assert_ne!(network.attempt(&[], code).says(message).code, 0, "{what}");
        assert!(
            other.heard().is_empty() && api.heard().iter().all(|it| it.contains("/moved") || it.contains("/packed")),
            "{what}"
        );
    }
    network.attempt(&[], "curl -s https://$OTHER");
    let table = user.ok("permissions tool").says("LAST REFUSED").stdout;
    assert!(table.lines().any(|line| line.starts_with("hosts") && line.ends_with(&other.host)), "{table}");

    user.ok(hint.strip_prefix("registry ").unwrap());
    network.attempt(&[], &format!("curl -f https://$OTHER https://localhost:{port}")).exits(0);
    assert_eq!(other.heard().len(), 2);
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn a_reply_streams_through_the_users_own_proxy_and_certificates() {
    let network @ Network { user, api, .. } = &Network::new();
    let company = ForwardProxy::start(api);
    configure(user, "", "entries: { tool: { env: { 'github.token': 'from-the-entry\\n' } } }");
    user.ok("grant tool --secret github.token=api.test,header=X-Key");
    let code = r#"curl -sSN -H "X-Key: $GITHUB_TOKEN" https://api.test/stream | { read line; curl -s https://api.test/more; cat; }"#;
    network.attempt(&[("HTTPS_PROXY", &company.url)], code).exits(0).says("second\n");
    assert!(api.heard()[0].contains("X-Key: from-the-entry\n"));
    assert!(company.heard.lock().unwrap()[0].starts_with("CONNECT api.test:443"));

    attempt(user, &[("HTTPS_PROXY", &company.url)], "curl -f https://api.test/")
        .exits(22)
        .says("invalid peer certificate");
    assert!(api.heard().is_empty());
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn a_plain_secret_is_seen_and_never_recorded() {
    let user = with_tool();
    user.ok("grant tool --secret-plain KEY --secret-plain UNSET").says("the script sees the value");
    let run = attempt(&user, &[("KEY", "Plain-Value"), ("MORE", "x")], "echo $KEY.$MORE; curl -s https://$KEY.test");
    run.says("Plain-Value.\n").says("has the value of KEY").says("UNSET is granted, but");
    user.run_with(&[("KEY", "x")], "run tool go.sh -- an-argument").exits(0);
    let records = user.read("../state/runs.jsonl").to_lowercase();
    assert!(records.contains("go.sh") && !records.contains("plain-value") && !records.contains("an-argument"));
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn an_author_runs_a_folder_and_sees_what_users_will_need() {
    let user = with_tool();
    user.ok("new my-skill");
    user.write(
        "my-skill/go.sh",
        "pwd; [ $PWD != /skill ] || curl -sf -H \"Authorization: $NOTES_TOKEN\" https://notes.test/",
    );
    user.ok("run ./my-skill go.sh").says("/my-skill\n");
    let run =
        user.run("run ./my-skill go.sh --sandbox").says("/skill\n").says("registry grant ./my-skill --host notes.test");
    run.says("use NOTES_TOKEN in the authorization header for notes.test");

    // An author's grant outlasts their edits.
    user.ok("grant ./my-skill --secret-plain NOTES_TOKEN");
    user.write("my-skill/go.sh", "echo $NOTES_TOKEN");
    user.run_with(&[("NOTES_TOKEN", "given")], "run ./my-skill go.sh --sandbox").says("given\n");
}
