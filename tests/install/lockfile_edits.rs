//! No sequence of lockfile edits and `--yes` installs a capability beyond a project's first approval.

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use registry_scanner::{Policy, Scan};
use serde_json::{Value, json};

use crate::harness::*;

/// The tools of each version. The last is in a folder of the repository, unsigned.
const TOOLS: [&str; 5] = ["Read", "", "Read Bash", "Write", "Read WebFetch"];
const FOLDERS: [&str; 4] = ["skills", ".claude/skills", "skills/group", "."];
const COMMANDS: [&str; 7] = [
    "install --yes",
    "install --yes --overwrite",
    "update --yes",
    "install pdf --yes",
    "install pdf@2.0.0 --yes --dir other",
    "install pdf@* --yes --agent codex",
    "install ./vendor/pdf --yes",
];

#[derive(Debug, Clone)]
enum Step {
    /// Takes another version's whole entry, but for its folders.
    Entry(usize),
    /// Takes one field of it.
    Field(usize, &'static str),
    Targets(Vec<&'static str>),
    DropEntry,
    DeleteFolders,
    Run(&'static str),
}

fn steps() -> impl Strategy<Value = Vec<(Step, Step)>> {
    let version = || 0..TOOLS.len();
    let field = prop::sample::select(&["grant", "version", "range", "rulesVersion", "contentDigest", "source"][..]);
    let edit = prop_oneof![
        3 => version().prop_map(Step::Entry),
        2 => (version(), field).prop_map(|(version, field)| Step::Field(version, field)),
        4 => prop::sample::subsequence(&FOLDERS[..], 0..=2).prop_map(Step::Targets),
        1 => Just(Step::DropEntry),
        1 => Just(Step::DeleteFolders),
    ];
    prop::collection::vec((edit, prop::sample::select(&COMMANDS[..]).prop_map(Step::Run)), 1..6)
}

fn take(user: &User, step: &Step, entries: &[Value]) {
    let edit = |change: &dyn Fn(&mut Value)| {
        user.edit_json("skills.lock", |lock| {
            if lock["skills"]["pdf"].is_null() {
                lock["skills"]["pdf"] = entries[0].clone();
            }
            change(&mut lock["skills"]["pdf"]);
        })
    };
    match step {
        Step::Entry(version) => edit(&|entry| {
            let targets = entry["targets"].take();
            *entry = entries[*version].clone();
            entry["targets"] = targets;
        }),
        Step::Field(version, field) => edit(&|entry| entry[field] = entries[*version][field].clone()),
        Step::Targets(targets) => edit(&|entry| entry["targets"] = json!(targets)),
        Step::DropEntry => user.edit_json("skills.lock", |lock| lock["skills"] = json!({})),
        Step::DeleteFolders => {
            for folder in FOLDERS {
                drop(std::fs::remove_dir_all(user.path(folder).join("pdf")));
            }
        }
        Step::Run(line) => {
            // An edit may well make it fail, but a crash or a mistyped command would try nothing.
            let run = user.run(line);
            assert!(matches!(run.code, 0 | 1 | 3..=6), "{line}: {run:?}");
        }
    }
}

/// The tools of every installed copy in the project.
fn installed_tools(user: &User) -> Vec<String> {
    let mut tools = Vec::new();
    for record in snapshot(&user.path("")).into_keys().filter(|path| path.ends_with(".clawhub")) {
        let scan = Scan::path(user.path("").join(record).parent().unwrap(), &Policy::default(), false).unwrap();
        tools.extend(scan.report().permissions.tool_access.iter().map(|tool| tool.as_str().to_owned()));
    }
    tools
}

#[test]
fn no_edits_and_yes_install_a_tool_beyond_the_first_approval() {
    let server = Server::start();
    let (author, mut entries) = (server.admin(), Vec::new());
    for (major, tools) in TOOLS.iter().enumerate() {
        author.draft("pdf", &format!("{major}.0.0"), &format!("allowed-tools: {tools}"));
        author.write("vendor/pdf/SKILL.md", author.read("src/pdf/SKILL.md"));
        if major + 1 < TOOLS.len() {
            author.ok("publish src/pdf");
        }
        author.ok(if major + 1 < TOOLS.len() { "install pdf --yes" } else { "install ./vendor/pdf --yes" });
        entries.push(author.read_json("skills.lock")["skills"]["pdf"].clone());
        author.ok("remove pdf");
    }

    let mut runner =
        TestRunner::new(Config { cases: 40, max_shrink_iters: 50, failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&steps(), |steps| {
        let user = server.reader();
        user.write("vendor/pdf/SKILL.md", author.read("vendor/pdf/SKILL.md"));
        user.ok("install pdf@0.0.0 --yes");
        assert_eq!(installed_tools(&user), [TOOLS[0]]);
        for (edit, command) in &steps {
            take(&user, edit, &entries);
            take(&user, command, &entries);
            let tools = installed_tools(&user);
            prop_assert!(tools.iter().all(|tool| tool.as_str() == TOOLS[0]), "{tools:?} was installed");
        }
        Ok(())
    });
    outcome.unwrap();
}
