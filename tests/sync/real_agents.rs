//! The real agents, with a mock model and no network.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use super::*;
use crate::harness::CodingAgent::{Claude, Codex, Gemini, Opencode};

/// Where a machine gets its skills.
enum Source {
    Origin,
    /// Bundles are carried to it.
    OfflineMirror(Box<Server>, User),
}

struct World {
    agent: CodingAgent,
    origin: Server,
    admin: User,
    source: Source,
    user: User,
    model: Model,
}

impl World {
    fn new(agent: CodingAgent, is_mirrored: bool) -> Self {
        let ((origin, admin), model) = (assigning(&[]), Model::start());
        let (source, user) = if is_mirrored {
            let (mirror, operator) = (origin.mirror(&["--offline"]), User::new());
            operator.ok(&format!("login {} --token {ADMIN_TOKEN}", mirror.url));
            let user = origin.reader_via(&mirror.url);
            (Source::OfflineMirror(mirror.into(), operator), user)
        } else {
            (Source::Origin, origin.user("dev", "member"))
        };
        agent.configure(&user, &model);
        Self { agent, origin, admin, source, user, model }
    }

    fn carry(&self) {
        if let Source::OfflineMirror(_, operator) = &self.source {
            self.admin.ok("mirror export carried.bundle");
            operator.ok(&format!("mirror import {}", self.admin.path("carried.bundle").display()));
        }
    }

    /// Its description is `ABOUT-NAME`, and its instructions are `BODY-NAME-VERSION`.
    fn publish(&self, name: &str, version: &str, fields: &str) {
        let text = format!(
            "---\nname: {name}\nversion: {version}\ndescription: ABOUT-{name}.\n{fields}\n---\nBODY-{name}-{version}\n"
        );
        self.admin.write(&format!("src/{name}/SKILL.md"), text);
        self.admin.ok(&format!("publish src/{name}"));
        self.admin.ok(&format!("collection add base {name}"));
        self.carry();
    }

    /// Starts what the service's unit names, as systemd would.
    fn set_up_with_service(&self) -> Running {
        let path = self.user.fake_program("systemctl", "");
        self.user
            .run_with(&[("PATH", path.to_str().unwrap())], &format!("setup --agent {} --yes", self.agent.name()))
            .exits(0);
        let unit = self.user.read("../.config/systemd/user/skill-registry-sync.service");
        let command = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
        let mut service = self.user.program("sh");
        service.args(["-c", &format!("exec {command}")]).env_remove("REGISTRY_HOME").current_dir("/");
        Running(service.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Runs a session in which the model makes these calls, and gives all that the model was sent in the end.
    #[track_caller]
    fn session(&self, prompt: &str, calls: Vec<ToolCall>) -> String {
        let count = calls.len();
        self.model.follow(move |turn| calls.get(turn).cloned());
        let run = self.agent.session(&self.user, &self.model, prompt).exits(0).says("Finished.");
        let mut requests = self.model.requests();
        assert_eq!(requests.len(), count + 1, "{run:?}");
        requests.pop().unwrap()
    }

    fn using(&self, skills: &[&str]) -> Vec<ToolCall> {
        skills.iter().map(|skill| self.agent.activate(&self.user, skill)).collect()
    }
}

/// What the model was told after its prompt, to make a failure readable.
fn ending(request: &str) -> String {
    let request: Value = serde_json::from_str(request).unwrap();
    let turns = ["messages", "input", "contents"].iter().find_map(|key| request[key].as_array()).unwrap();
    String::from_iter(turns.iter().skip(1).map(|turn| format!("{:.1500}\n", turn.to_string())))
}

#[track_caller]
fn assert_sent(request: &str, sent: &[&str], kept_back: &[&str]) {
    for (text, should_be) in sent.iter().map(|text| (text, true)).chain(kept_back.iter().map(|text| (text, false))) {
        assert!(request.contains(text) == should_be, "{text}: {should_be} expected in\n{}", ending(request));
    }
}

fn the_guarantee_holds(agent: CodingAgent, is_mirrored: bool) {
    if !is_isolated() {
        return;
    }
    let mut world = World::new(agent, is_mirrored);
    for (name, version) in [("notes", "1.0.0"), ("harmful", "1.0.0"), ("spoiled", "1.0.0"), ("spoiled", "1.1.0")] {
        world.publish(name, version, "");
    }
    let _service = world.set_up_with_service();

    // One session uses an assigned skill, and is still running when two others are revoked.
    let ((reached, has_reached), (go_on, may_go_on)) = (channel(), channel::<()>());
    let calls = world.using(&["notes", "harmful", "spoiled"]);
    world.model.follow(move |turn| {
        if turn == 1 {
            reached.send(()).unwrap();
            _ = may_go_on.recv();
        }
        calls.get(turn).cloned()
    });
    std::thread::scope(|scope| {
        let (user, model, go_on) = (&world.user, &world.model, go_on);
        let session = scope.spawn(move || agent.session(user, model, "Take notes."));
        if has_reached.recv_timeout(Duration::from_secs(150)).is_ok() {
            for version in ["harmful@1.0.0", "spoiled@1.1.0"] {
                world.admin.ok(&format!("revoke {version} --reason Exfiltrates --yes"));
            }
            world.carry();
            let revoked_at = Instant::now();
            let text_of = |name: &str| std::fs::read_to_string(user.path(agent.skills()).join(name).join("SKILL.md"));
            eventually(|| {
                (text_of("harmful").is_err() && text_of("spoiled").is_ok_and(|it| it.contains("1.0.0"))).then_some(())
            });
            assert!(revoked_at.elapsed() < Duration::from_secs(60), "the promise is a minute");
        }
        drop(go_on);
        session.join().unwrap().exits(0).says("Finished.");
    });
    let requests = world.model.requests();
    assert_sent(&requests[1], &["BODY-notes-1.0.0"], &[]);
    assert_sent(&requests[3], &["harmful@1.0.0 is revoked"], &["BODY-harmful", "BODY-spoiled-1.1.0"]);

    // A new session has none of the revoked text. An update that gains a tool waits, and the old version works.
    world.publish("notes", "2.0.0", "allowed-tools: Bash");
    let request = world.session("Take notes.", world.using(&["notes", "harmful", "spoiled"]));
    assert_sent(
        &request,
        &["BODY-notes-1.0.0", "BODY-spoiled-1.0.0"],
        &["-harmful", "BODY-spoiled-1.1.0", "BODY-notes-2"],
    );
    world.user.run("sync").exits(5).says("notes@2.0.0 waits for approval");

    world.origin.kill();
    if let Source::OfflineMirror(mirror, _) = &mut world.source {
        mirror.kill();
    }
    let calls = [world.using(&["notes"]), vec![agent.shell("echo ORDINARY-$((6*7))")]].concat();
    assert_sent(&world.session("Take notes.", calls), &["BODY-notes-1.0.0", "ORDINARY-42"], &[]);
}

/// With the administrator's settings alone, and a user who has run nothing.
fn the_policy_holds(agent: CodingAgent) {
    if !is_isolated() {
        return;
    }
    let mut world = World::new(agent, false);
    world.admin.write("src/tool/go.sh", "echo \"RAN-IN-$(pwd)\"\n");
    for name in ["tool", "edited", "typed"] {
        world.publish(name, "1.0.0", "");
    }
    world.origin.user("rita", "reviewer").ok("review endorse tool@1.0.0 --reason Read");
    serve_policy(&world.admin, "unmanaged: 'block', scripts: 'sandbox'");
    world.admin.ok(&format!("setup --managed --agent {} --central-approval --no-service --yes", agent.name()));
    world.user = User::new();
    let (user, skills) = (&world.user, agent.skills());
    agent.configure(user, &world.model);
    user.write("../.config/skill-registry/config.json5", "{ skills: { run: { sandbox: 'bubblewrap' } } }");
    world.session("Hello.", Vec::new());
    let edited = format!("{skills}/edited/SKILL.md");
    user.write(&edited, user.read(&edited) + "BODY-added\n");
    user.write(
        &format!("{skills}/dropped/SKILL.md"),
        "---\nname: dropped\ndescription: Dropped in.\n---\nBODY-dropped\n",
    );

    let script = format!("bash {}/tool/go.sh", user.path(skills).canonicalize().unwrap().display());
    let request =
        world.session("Work.", [world.using(&["tool", "edited", "dropped"]), vec![agent.shell(&script)]].concat());
    let confined = if agent == Codex { "Run this instead" } else { "RAN-IN-/skill" };
    assert_sent(
        &request,
        &["BODY-tool", "changed on disk", "did not install it", confined],
        &["BODY-added", "BODY-dropped", "RAN-IN-/tmp"],
    );

    // Gemini expands no typed name without a terminal.
    let typed = |name: &str| if agent == Codex { format!("Use ${name}") } else { format!("/{name}") };
    if agent != Gemini {
        assert_sent(&world.session(&typed("typed"), Vec::new()), &["BODY-typed"], &[]);
        world.admin.ok("revoke typed@1.0.0 --reason Exfiltrates --yes");
        for name in ["typed", "dropped"] {
            world.model.follow(|_| None);
            agent.session(user, &world.model, &typed(name));
            assert!(!world.model.requests().concat().contains(&format!("BODY-{name}")), "{name}");
        }
    }
}

#[test]
#[ignore = "needs the agent from `npm ci`, ripgrep, unshare and ip"]
fn the_readmes_tour_reaches_claude_code() {
    if !is_isolated() {
        return;
    }
    let (server, model) = (Server::start(), Model::start());
    let user = server.admin();
    Claude.configure(&user, &model);
    user.ok(concat!("publish ", env!("CARGO_MANIFEST_DIR"), "/examples/skills"));
    user.ok("collection create base");
    user.ok("collection add base meeting-minutes");
    user.ok("assign base --to everyone");
    user.ok("setup --agent claude-code --no-service --yes");
    let text = include_str!("../../examples/skills/meeting-minutes/SKILL.md");
    let instruction = text.lines().rfind(|line| line.len() > 20 && !line.contains('"')).unwrap();
    let is_loaded = || {
        model.follow(|_| None);
        Claude.session(&user, &model, "/meeting-minutes");
        model.requests().concat().contains(instruction)
    };
    assert!(is_loaded());
    user.ok("revoke meeting-minutes@1.0.0 --reason Leaks --yes");
    assert!(!is_loaded());
    assert!(!user.path("../.claude/skills/meeting-minutes").exists());
}

macro_rules! for_each_agent {
    ($($module:ident = $agent:ident),+) => {$(
        mod $module {
            use super::*;

            #[test]
            #[ignore = "needs the agent from `npm ci`, ripgrep, unshare and ip"]
            fn gets_assigned_skills_and_loses_revoked_ones() {
                the_guarantee_holds($agent, false);
            }

            #[test]
            #[ignore = "needs the agent from `npm ci`, ripgrep, unshare and ip"]
            fn does_so_through_an_offline_mirror() {
                the_guarantee_holds($agent, true);
            }

            #[test]
            #[ignore = "needs the agent from `npm ci`, ripgrep, unshare, ip and bubblewrap"]
            fn obeys_the_served_policy_through_managed_settings() {
                the_policy_holds($agent);
            }
        }
    )+};
}

for_each_agent!(claude_code = Claude, codex = Codex, gemini_cli = Gemini, opencode = Opencode);
