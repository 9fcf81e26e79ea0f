//! The library's `plan` and `apply`, and the lock that readers share.

use std::fs::File;

use registry_client::{Action, Client, ErrorKind, InstallOptions, Options, Outcome, Request};

use crate::harness::*;

fn client_of(user: &User) -> Client {
    let mut options = Options::default();
    options.home = Some(user.path("../state"));
    Client::open(options).unwrap()
}

fn skills(specs: &[&str]) -> Request {
    Request::Skills(specs.iter().map(|spec| spec.parse().unwrap()).collect())
}

fn actions(outcomes: Vec<Outcome<registry_client::Change>>) -> Vec<Result<Action, ErrorKind>> {
    outcomes.into_iter().map(|outcome| outcome.result.map(|change| change.action).map_err(|error| error.kind)).collect()
}

/// `notes` asks for nothing, and `pdf` for a tool.
fn with_two_skills() -> (Server, User) {
    let server = Server::start();
    let author = server.admin();
    author.publish("notes", "1.0.0", "");
    author.publish("notes", "2.0.0", "");
    author.publish("pdf", "1.0.0", "allowed-tools: Bash");
    let user = server.reader();
    (server, user)
}

#[test]
fn a_plan_changes_nothing_and_applying_it_installs_only_what_was_approved() {
    let (_server, user) = with_two_skills();
    let client = client_of(&user);
    let mut project = client.project(&user.path("")).unwrap();
    let plan = project.plan(&skills(&["notes", "pdf"]), &InstallOptions::default()).unwrap();
    assert_eq!(Vec::from_iter(plan.questions().map(|question| question.name.as_str())), ["pdf"]);
    assert_eq!(actions(plan.changes()), [Ok(Action::Installed), Err(ErrorKind::NeedsApproval)]);
    assert!(snapshot(&user.path("")).is_empty());
    assert!(!user.path("../state/approvals").exists() && !user.path("../state/projects").exists());

    assert_eq!(actions(plan.apply()), [Ok(Action::Installed), Err(ErrorKind::NeedsApproval)]);
    assert!(user.path("skills/notes").exists() && !user.path("skills/pdf").exists());

    let mut plan = project.plan(&skills(&["notes", "pdf"]), &InstallOptions::default()).unwrap();
    plan.answer(&mut |_| true);
    assert_eq!(actions(plan.apply()), [Ok(Action::Unchanged), Ok(Action::Installed)]);
    drop(project);
    user.ok("verify").says("pdf 1.0.0 matches");
}

#[test]
fn what_changes_between_a_plan_and_its_applying_is_noticed() {
    let (_server, user) = with_two_skills();
    let client = client_of(&user);
    let mut project = client.project(&user.path("")).unwrap();

    let plan = project.plan(&skills(&["notes"]), &InstallOptions::default()).unwrap();
    for archive in std::fs::read_dir(user.path("../state/cache/archives")).unwrap() {
        std::fs::write(archive.unwrap().path(), zip_of(&[("SKILL.md", RISKY)])).unwrap();
    }
    assert_eq!(actions(plan.apply()), [Err(ErrorKind::Failed)]);
    assert!(!user.path("skills/notes").exists() && !user.path("skills.lock").exists());
    assert!(!user.path("../state/approvals").exists());

    let plan = project.plan(&skills(&["notes"]), &InstallOptions::default()).unwrap();
    user.write("skills/notes/SKILL.md", "Mine.");
    assert_eq!(actions(plan.apply()), [Err(ErrorKind::Modified)]);
    assert_eq!(user.read("skills/notes/SKILL.md"), "Mine.");
}

#[test]
fn a_skill_that_is_named_twice_ends_as_the_last_version_named() {
    let (_server, user) = with_two_skills();
    user.ok("install notes@2.0.0");
    user.ok("install notes@1.0.0 notes@2.0.0");
    assert_eq!(user.installed("notes"), "2.0.0");
    user.ok("verify");

    let client = client_of(&user);
    let mut project = client.project(&user.path("")).unwrap();
    let plan = project.plan(&skills(&["notes@1.0.0", "notes@2.0.0"]), &InstallOptions::default()).unwrap();
    assert_eq!(actions(plan.changes()), [Ok(Action::Updated), Err(ErrorKind::Failed)]);
}

#[test]
fn a_project_that_was_opened_to_read_refuses_changes() {
    let (_server, user) = with_two_skills();
    user.ok("install notes@1.0.0");
    let (client, before) = (client_of(&user), snapshot(&user.path("")));
    let mut project = client.project_to_read(&user.path("")).unwrap();
    let plan = project.plan(&skills(&["notes@2.0.0"]), &InstallOptions::default()).unwrap();
    assert_eq!(actions(plan.apply()), [Err(ErrorKind::Failed)]);
    assert_eq!(actions(project.remove(&["notes".parse().unwrap()], false)), [Err(ErrorKind::Failed)]);
    assert!(snapshot(&user.path("")) == before);
}

#[cfg(unix)]
#[test]
fn commands_that_only_read_run_beside_a_reader_and_a_writer_is_kept_out() {
    let (_server, user) = with_two_skills();
    user.ok("install notes@1.0.0");
    let client = client_of(&user);
    let _reader = client.project_to_read(&user.path("")).unwrap();
    assert!(File::open(user.path("")).unwrap().try_lock().is_err());
    for line in ["list", "verify", "outdated", "audit", "install notes --dry-run", "update --dry-run"] {
        let mut command = Running(user.command(line).stdout(std::process::Stdio::null()).spawn().unwrap());
        assert!(eventually(|| command.0.try_wait().unwrap()).success(), "{line}");
    }
}
