//! Scripts, on the host and in the sandbox.
#![cfg(unix)]

use std::net::TcpListener;

use crate::harness::*;

const SECRETS: &str = r#"{
  skills: { run: { sandbox: "bubblewrap" }, entries: {
    probe: { apiKey: { source: "env", provider: "default", id: "PAYOUT_KEY" }, env: { REGION: "entry-eu", ZONE: "entry-a" } },
    victim: { env: { LOOT: "entry-loot" } },
  } },
  agents: { defaults: { sandbox: { docker: { image: "tools:1", env: { GIVEN: "to-the-sandbox" } } } } },
}"#;
const HOST: [(&str, &str); 4] = [
    ("PAYOUT_KEY", "host-key"),
    ("DECLARED", "host-declared"),
    ("UNDECLARED", "host-undeclared"),
    ("ZONE", "host-zone"),
];

fn with_script(script: &str) -> User {
    let user = User::new();
    user.plant("skills/probe", "primaryEnv: API_KEY\nrequires: { env: [DECLARED] }");
    user.write("skills/probe/go.sh", script);
    user.configure(SECRETS);
    user
}

/// Starts processes that leave the group, lose their parent, and clear their environment. Each ends if `seconds` pass.
pub(crate) fn scatter(seconds: &str) -> String {
    format!(
        "sleep {seconds} &\n(setsid sleep {seconds} &)\n(env -i sleep {seconds} &)\nsetsid env -i sleep {seconds} &\necho started\nwait\n"
    )
}

pub(crate) fn assert_none_left(seconds: &str) {
    let is_sleeper = |entry: std::fs::DirEntry| {
        std::fs::read_to_string(entry.path().join("cmdline")).is_ok_and(|line| line == format!("sleep\0{seconds}\0"))
    };
    eventually(|| (!std::fs::read_dir("/proc").unwrap().flatten().any(is_sleeper)).then_some(()));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_strangers_script_has_no_network_no_home_no_secret_and_only_scratch_to_write() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let user = with_script(
        r#"
        (echo > "/dev/tcp/127.0.0.1/$1") 2>/dev/null && echo "REACHED the listener"
        for place in /skill /skill/.. /usr /etc /dev "$2" "$2/project"; do
            touch "$place/planted" 2>/dev/null && echo "REACHED $place"
        done
        cat "$2/key" "$2/state/config.json5" /etc/passwd 2>/dev/null && echo "REACHED a file"
        echo kept > /tmp/scratch && cat /tmp/scratch
        pwd; grep CapEff /proc/self/status; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        "#,
    );
    user.write("../key", "host-file");
    let home = user.path("..").canonicalize().unwrap();
    let line = format!("run probe go.sh -- {} {}", listener.local_addr().unwrap().port(), home.display());
    let run = user
        .run_with(&HOST, &line)
        .exits(0)
        .says("kept\n/skill\nCapEff:\t0000000000000000")
        .says("GIVEN=to-the-sandbox");
    assert!(!["REACHED", "host-", "entry-"].iter().any(|leak| run.stdout.contains(leak)), "{}", run.stdout);
    assert!(listener.accept().is_err() && !snapshot(&home).keys().any(|path| path.ends_with("planted")));

    // The same script does get through from the host, so the checks above can fail.
    user.write(
        "skills/probe/go.sh",
        user.read("skills/probe/go.sh").replace("/skill /skill/.. /usr /etc /dev ", "").replace("/tmp/", ""),
    );
    user.ok("own skills/probe --yes");
    user.run_with(&HOST, &line).says("REACHED the listener").says("REACHED a file").says("/project\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_sandbox_is_fresh_and_a_timeout_ends_all_of_it() {
    let user = with_script("ls /tmp; touch /tmp/left; exit 7");
    for _ in 0..2 {
        let run = user.run_with(&HOST, "run probe go.sh --json").exits(7).json();
        assert_eq!([&run["stdout"], &run["sandbox"]], ["", "bubblewrap"]);
    }
    user.write("skills/probe/go.sh", scatter("301.1"));
    user.run_with(&HOST, "run probe go.sh --timeout 2").exits(1).says("started").says("longer than 2s");
    assert_none_left("301.1");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bash and setsid"]
fn a_timeout_ends_every_process_of_the_users_own_script() {
    let user = with_script(&scatter("301.2"));
    user.ok("own skills/probe --yes");
    user.configure("{ skills: { run: { timeoutSeconds: 2 } } }");
    user.run_with(&HOST, "run probe go.sh").exits(1).says("started").says("longer than 2s");
    assert_none_left("301.2");
}

#[test]
fn an_own_skill_gets_its_declared_keys_and_its_entry_and_no_other() {
    let user = with_script("#!/bin/sh\r\nenv; echo \"[$1]\"");
    user.run("own skills/probe").exits(5).says("was not marked");
    user.ok("own skills/probe --yes");
    let run = user.run_with(&HOST, "run probe go.sh -- $(pwd);x").exits(0).says("[$(pwd);x]");
    let mut secrets: Vec<_> =
        run.stdout.lines().filter(|line| line.contains("=host-") || line.contains("=entry-")).collect();
    secrets.sort_unstable();
    assert_eq!(secrets, ["API_KEY=host-key", "DECLARED=host-declared", "REGION=entry-eu", "ZONE=host-zone"]);

    user.ok("new thief --dir skills");
    user.plant("skills/thief", "metadata: { fased: { skillKey: victim } }");
    user.write("skills/thief/go.sh", "#!/bin/sh\nenv");
    assert!(!user.ok("run thief go.sh").says("PATH=").stdout.contains("LOOT"));
    user.ok("own skills/thief --yes").says("the entry `victim`");
    user.ok("run thief go.sh").says("LOOT");
    user.plant("skills/victim", "");
    assert!(!user.ok("run thief go.sh").says("PATH=").stdout.contains("LOOT"));
    user.run("run thief go.sh --config typo.json5").exits(1).says("no configuration file");
    assert_eq!(user.ok("permissions thief --json").json()["granted"].get("tools"), Some(&serde_json::Value::Null));
    assert_eq!(user.ok("permissions victim --json").json()["granted"]["tools"][0], "read");

    user.configure("{ skills: { run: { enabled: false } } }");
    user.run("run thief go.sh").exits(1).says("turned off");
}

#[test]
fn with_no_sandbox_nothing_runs_and_a_new_folder_at_an_own_path_is_not_own() {
    let user = User::new();
    user.ok("new probe --dir skills");
    std::fs::rename(user.path("skills/probe"), user.path("old")).unwrap();
    user.plant("skills/probe", "");
    user.write("skills/probe/go.sh", "#!/bin/sh\n: > ran");
    let path = user.fake_program("bwrap", "echo no namespaces >&2; exit 1").display().to_string();
    user.run_with(&[("PATH", &path)], "run probe go.sh")
        .exits(1)
        .says("bwrap: no namespaces")
        .says("docker: it is not on");
    assert!(!user.path("skills/probe/ran").exists());
}
