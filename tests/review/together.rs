//! Two reviewers and an author, none of them an administrator.

use crate::harness::*;

const CASE: &str = "/review/setup/1.0.0";

struct People {
    author: User,
    first: User,
}

/// `setup` 1.0.0 is held.
fn start() -> (Server, People) {
    let server = Server::start();
    let people = People { author: server.user("author", "member"), first: server.user("first", "reviewer") };
    server.add_user("second", "reviewer");
    people.author.publish_risky("setup", "1.0.0");
    (server, people)
}

fn finding(reviewer: &User, label: &str) -> String {
    reviewer.ok(&format!("review show {label} --json")).json()["newFindings"][0]["fingerprint"].as_str().unwrap().into()
}

#[test]
fn both_sides_read_the_whole_conversation_and_a_stale_tab_decides_nothing() {
    let (server, People { author, first }) = start();
    let (second, own) = (Session::of(&server, "second"), Session::of(&server, "author"));
    shows(&second.page("/skills/setup/1.0.0"), &["Waiting for a reviewer"]);
    let rule = first.ok("review list --json").json()[0]["reasons"][0].as_str().unwrap().to_owned();
    shows(&own.page("/skills/setup/1.0.0"), &[&format!("It was held for: {rule}")]);
    let waivers = format!("{CASE}/waivers");
    let (decision, waiver) = (second.open_form(CASE, CASE), second.open_form(CASE, &waivers));

    first.ok("review reject setup@1.0.0 --reason Unexplained");
    shows(&waiver.stops(&[("reason", "Fine")], 409), &["by first: Unexplained"]);
    author.ok("review appeal setup@1.0.0 --reason Ours");
    author.ok("review appeal setup@1.0.0 --reason Documented");
    let approve = [("verdict", "approve"), ("reason", "Fine")];
    shows(&decision.stops(&approve, 409), &["by first: Unexplained", "by author: Ours"]);
    first.ok("review show setup@1.0.0").says("Unexplained").says("Ours").says("Documented");
    first.ok("review reject setup@1.0.0 --reason Still");
    for page in [second.page(CASE), own.page("/skills/setup/1.0.0")] {
        shows(&page, &["Unexplained", "Ours", "Documented", "Still"]);
    }
}

#[test]
fn a_decision_on_a_private_skill_is_told_to_the_reviewer_who_comes_late() {
    let (server, People { author, first }) = start();
    author.ok("owner private setup");
    let second = Session::of(&server, "second");
    let (decision, waiver) = (second.open_form(CASE, CASE), second.open_form(CASE, &format!("{CASE}/waivers")));
    first.ok("review reject setup@1.0.0 --reason Unexplained");
    shows(&decision.stops(&[("verdict", "approve"), ("reason", "Fine")], 409), &["first decided: Unexplained"]);
    shows(&waiver.stops(&[("reason", "Fine")], 409), &["first decided: Unexplained"]);
    assert_eq!(second.get("/skills/setup/1.0.0/files/SKILL.md").status(), 404);
    author.ok("publish src/setup --name again");
    first.ok("review approve again@1.0.0 --reason Fine").says("same files as the rejected version of a private skill");
}

#[test]
fn approving_files_that_were_rejected_under_another_number_takes_a_confirmation() {
    let (server, People { author, first }) = start();
    author.ok("publish src/setup --version 2.0.0");
    first.ok("review reject setup@2.0.0 --reason Unexplained");
    let warning = "files as the rejected setup@2.0.0 (first: Unexplained)";
    first.ok("review show setup@1.0.0").says(warning);
    let second = Session::of(&server, "second");
    let question = second.open_form(CASE, CASE).stops(&[("verdict", "approve"), ("reason", "Fine")], 200);
    shows(&question, &["Approve setup 1.0.0?", warning]);
    let confirmed = OpenForm::on(&second, &question, CASE);
    for _ in 0..2 {
        shows(&second.follow(&confirmed.send(&[("confirmed", "yes")])), &["is signed and published"]);
    }
}

#[test]
fn a_rejection_ends_only_the_waivers_that_were_granted_on_that_version() {
    let (server, People { author, first }) = start();
    author.publish_risky("setup", "2.0.0");
    first.ok(&format!("review waive setup@2.0.0 {} --reason Ours", finding(&first, "setup@2.0.0")));
    let waivers = || first.ok("review show setup@2.0.0 --json").json()["waivers"].as_array().unwrap().len();
    first.ok("review reject setup@1.0.0 --reason Old");
    assert_eq!(waivers(), 1);
    server.admin().ok("revoke --publisher author --reason Bad --yes");
    assert_eq!(waivers(), 0);
}

#[test]
fn pages_show_the_severity_that_was_signed() {
    let (server, People { first, .. }) = start();
    let id = finding(&first, "setup@1.0.0");
    first.ok("review approve setup@1.0.0 --reason Ours");
    first.ok(&format!("review waive setup@1.0.0 {id} --reason Late"));
    let second = Session::of(&server, "second");
    shows(&second.page("/skills/setup"), &[r#"<span class="badge high">"#]);
    shows(&second.page(CASE), &["Clients still see these as they were signed", "/skills/setup/1.0.0#withdraw"]);
}

#[test]
fn the_queue_keeps_its_filter_and_hides_a_version_while_it_is_yanked() {
    let (server, People { author, first }) = start();
    let (second, case) = (Session::of(&server, "second"), format!("{CASE}?state=held"));
    shows(&second.page("/review?state=held"), &[&format!(r#"href="{case}""#)]);
    let reply = second.open_form(&case, &case).send(&[("verdict", "reject"), ("reason", "No")]);
    assert_eq!(reply.headers()["location"], "/review?state=held");

    author.write("src/tool/run.sh", "");
    author.publish("tool", "1.0.0", "");
    let waiting = || first.ok("review list --json").json().as_array().unwrap().len();
    author.ok("yank tool@1.0.0 --reason Oops");
    assert_eq!(waiting(), 0);
    author.ok("owner private tool");
    assert_eq!(second.get("/skills/tool/1.0.0").status(), 404);
    author.ok("unyank tool@1.0.0");
    assert_eq!(waiting(), 1);
}

#[test]
fn diff_shows_a_held_version_to_those_who_may_read_it() {
    let (server, People { author, first }) = start();
    author.publish("notes", "1.0.0", "");
    author.publish_risky("notes", "2.0.0");
    first.ok("diff notes 1.0.0 2.0.0").says(&format!("+{RISKY}")).says("is held, and so not signed");
    server.reader().run("diff notes 1.0.0 2.0.0").exits(1).says("no version");
}

#[test]
fn a_rejected_version_takes_no_waiver_and_is_hidden_from_a_reviewers_narrow_token() {
    let (server, People { first, .. }) = start();
    first.ok("review reject setup@1.0.0 --reason Unexplained");
    first
        .run(&format!("review waive setup@1.0.0 {} --reason Fine", finding(&first, "setup@1.0.0")))
        .exits(1)
        .says("is rejected");
    let narrow = server.signed_in(first.ok("token create job").stdout.trim());
    narrow.run("info setup@1.0.0").exits(1).says("no skill named");
}
