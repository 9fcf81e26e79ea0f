use registry_protocol::{ContentDigest, Hash, Selector, Signer};
use registry_scanner::{Policy, Scan};

use super::*;
use crate::state::lockfile::Source;

/// A version of `pdf`, as the gate would be shown it.
#[derive(Clone)]
struct Made {
    owner: Handle,
    report: Report,
    entry: Entry,
}

fn made(fields: &str) -> Made {
    made_with(fields, &[])
}

fn made_with(fields: &str, files: &[(&str, &str)]) -> Made {
    let manifest = format!("---\nname: pdf\ndescription: A skill.\n{fields}\n---\n");
    let files = files.iter().copied().chain([("SKILL.md", manifest.as_str())]);
    let scan = Scan::files(files.map(|(path, text)| (path.to_owned(), text.into())), &Policy::default());
    let (owner, content_digest): (Handle, _) = ("acme".parse().unwrap(), ContentDigest::of(&scan.tree().entries()));
    let entry = Entry {
        required_by: Default::default(),
        range: Selector::default(),
        version: Version::new(1, 0, 0),
        source: Source::Registry { name: "skills.example".to_owned(), url: "https://skills.example".parse().unwrap() },
        integrity: Integrity::of(content_digest.to_string().as_bytes()),
        content_digest,
        statement: Some(Hash::of("")),
        signer: None,
        targets: Default::default(),
        rules_version: scan.report().rules_version,
        grant: Grant::of(&owner, scan.report()),
        unknown: Default::default(),
    };
    Made { owner, report: scan.report().clone(), entry }
}

impl Made {
    fn but(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    fn at_gate<'a>(&'a self, name: &'a SkillName) -> Applicant<'a> {
        let Self { owner, report, entry } = self;
        Applicant {
            name,
            owner,
            facts: entry,
            report,
            signed_report: Some(report),
            first_rules_report: None,
            strict_scripts: false,
        }
    }

    /// Whether it is an escalation, and the identity of each gain.
    fn asked(&self, history: &History, rescanned: Option<&Made>) -> Option<(bool, Vec<String>)> {
        let rescan = |_: &Integrity| rescanned.map(|old| old.report.clone());
        let question = self.at_gate(&"pdf".parse().unwrap()).question(history, &rescan)?;
        Some((question.is_escalation, question.gains.iter().map(|gain| gain.id.to_string()).collect()))
    }
}

fn approved(old: &Made) -> History<'_> {
    History { approved: vec![&old.entry], ..History::default() }
}

fn escalates(gain: &str) -> Option<(bool, Vec<String>)> {
    Some((true, vec![gain.to_owned()]))
}

#[test]
fn a_first_install_asks_without_escalating_and_only_for_what_it_needs() {
    assert_eq!(made("").asked(&History::default(), None), None);
    assert_eq!(made("tools: Read").asked(&History::default(), None), Some((false, vec!["tool:Read".to_owned()])));
}

#[test]
fn only_what_goes_beyond_the_approval_is_asked() {
    for (old, new, expected) in [
        ("tools: Bash", "tools: Bash(git:*)", None),
        ("tools: Read Bash", "tools: Read", None),
        ("tools: Read", "tools: Read Bash", escalates("tool:Bash")),
        ("walletActions: {actions: quote}", "walletActions: {actions: quote send}", escalates("wallet:action send")),
        ("walletActions: {maxAmount: '5'}", "walletActions: {maxAmount: '6'}", escalates("wallet:amount 6")),
    ] {
        assert_eq!(made(new).asked(&approved(&made(old)), None), expected, "{old} to {new}");
    }
}

#[test]
fn a_lockfile_or_an_installed_copy_can_raise_a_question_and_never_answer_one() {
    let (narrow, wide) = (made("tools: Read"), made("tools: Read Bash"));
    let history = History {
        locked: Some(&wide.entry),
        installed: vec![&wide.entry],
        elsewhere: vec![&wide.entry],
        ..approved(&narrow)
    };
    assert_eq!(wide.asked(&history, None), escalates("tool:Bash"));

    let understated = wide.but(|it| (it.entry.grant, it.entry.rules_version) = (narrow.entry.grant.clone(), 0));
    let history = History { locked: Some(&understated.entry), ..approved(&wide) };
    assert_eq!(wide.asked(&history, None), escalates("tool:Bash"));

    let history = History { installed: vec![&narrow.entry], ..History::default() };
    assert!(wide.asked(&history, None).is_some_and(|(is_escalation, _)| is_escalation));
}

#[test]
fn the_same_files_escalate_under_another_owner_signer_or_source() {
    let key = Signer::from_pem("author", &Signer::pem_from_seed([1; 32])).unwrap().key().clone();
    let old = made("").but(|it| it.entry.signer = Some(key));
    for (new, gain) in [
        (old.but(|it| it.owner = "other".parse().unwrap()), "owner:other"),
        (old.but(|it| it.entry.signer = None), "signer:none"),
        (old.but(|it| it.entry.source = Source::Folder { path: "vendor".into() }), "source:folder vendor"),
    ] {
        assert_eq!(new.asked(&approved(&old), None), escalates(gain));
    }
}

#[test]
fn what_an_older_scanner_missed_is_new_only_if_the_approved_files_lack_it() {
    let old = made("tools: Read");
    let recorded = old.but(|it| it.entry.grant = made("").entry.grant);
    assert_eq!(old.asked(&approved(&recorded), None), None);
    assert_eq!(made("tools: [Read]").asked(&approved(&recorded), Some(&old)), None);
    assert_eq!(made("tools: [Read]").asked(&approved(&recorded), None), escalates("tool:Read"));
    assert_eq!(made("tools: Read Bash").asked(&approved(&recorded), Some(&old)), escalates("tool:Bash"));
}

#[test]
fn a_capability_of_an_unknown_kind_is_a_gain_until_it_is_approved() {
    let with_camera = |fields| {
        made(fields).but(|it| {
            it.report.capabilities.insert(CapabilityId::new("camera", "front"));
            it.entry.grant = Grant::of(&it.owner, &it.report);
        })
    };
    let old = made("");
    assert_eq!(with_camera("a: 1").asked(&approved(&old), Some(&old)), escalates("camera:front"));
    assert_eq!(with_camera("a: 2").asked(&approved(&with_camera("a: 1")), None), None);
}

#[test]
fn a_changed_script_is_asked_about_if_it_runs_by_itself_or_the_gate_is_strict() {
    let hook = "hooks: {Stop: [{command: sh start.sh}]}";
    let version = |start, other| made_with(hook, &[("start.sh", start), ("other.sh", other)]);
    let (old, edited) = (version("echo 1", "echo 1"), version("echo 1", "echo 2"));
    assert_eq!(version("echo 2", "echo 1").asked(&approved(&old), Some(&old)), escalates("script:start.sh"));
    assert_eq!(edited.asked(&approved(&old), None), None);

    let name = "pdf".parse().unwrap();
    let strict = Applicant { strict_scripts: true, ..edited.at_gate(&name) };
    assert_eq!(strict.question(&approved(&old), &|_| None).unwrap().gains[0].id.to_string(), "script:other.sh");
}
