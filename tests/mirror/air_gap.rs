//! The weekly transfer, into a network namespace that has no route to the origin.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::*;

const MIRROR: &str = "http://127.0.0.1:7";

#[test]
#[ignore = "needs unshare, nsenter and ip, and the right to make a namespace"]
fn a_lockfile_and_then_a_revocation_cross_the_gap() {
    let origin = Server::start();
    let (author, operator, user) = (origin.admin(), User::new(), User::new());
    author.publish("pdf", "1.0.0", "allowed-tools: Read");
    author.publish("csv", "1.0.0", "");
    author.ok("install pdf csv --yes");

    let mut mirror = operator.program("unshare");
    mirror.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "-"]);
    mirror.arg(env!("CARGO_BIN_EXE_registry-server")).args(origin.mirror_flags(&["--offline"]));
    mirror.args(["--listen", MIRROR.trim_start_matches("http://")]).env("REGISTRY_ADMIN_TOKEN", ADMIN_TOKEN);
    let mut mirror = Running(mirror.stdout(Stdio::piped()).spawn().unwrap());
    assert!(BufReader::new(mirror.0.stdout.take().unwrap()).lines().next().unwrap().unwrap().contains(MIRROR));
    let inside = |who: &User, line: &str| {
        let mut command = who.program("nsenter");
        command.args(["--user", "--net", "--preserve-credentials", "--target", &mirror.0.id().to_string()]);
        Run::from(command.arg(env!("CARGO_BIN_EXE_registry")).args(line.split(' ')).output().unwrap())
    };
    let carry = |choice: &str| {
        author.ok(&format!("mirror export week.bundle {choice}"));
        operator.write("week.bundle", std::fs::read(author.path("week.bundle")).unwrap());
        inside(&operator, &format!("mirror verify week.bundle --key {}", origin.key)).exits(0);
        inside(&operator, "mirror import week.bundle --json").exits(0).json()["status"]["since"].clone()
    };
    inside(&author, "search").exits(1).says("can't reach");

    inside(&operator, &format!("login {MIRROR} --token {ADMIN_TOKEN}")).exits(0);
    let since = carry("");
    user.write("skills.lock", author.read("skills.lock"));
    inside(&user, &format!("trust add {} --key {} --mirror {MIRROR}", origin.url, origin.key)).exits(0);
    inside(&user, "install --locked").exits(0);
    assert_eq!(user.read("skills.lock"), author.read("skills.lock"));
    assert_eq!(user.read("skills/pdf/SKILL.md"), author.read("src/pdf/SKILL.md"));

    author.ok("revoke pdf@1.0.0 --reason Harmful --yes");
    inside(&user, "audit").exits(0);
    carry(&format!("--since {since}"));
    inside(&user, "audit").exits(4).says("Harmful");
    inside(&user, "audit --fix").exits(0);
    assert!(!user.path("skills/pdf").exists() && user.path("skills/csv").exists());
}
