//! Answers an agent that is about to use a skill, from local state.
//!
//! `dialect` reads the agent's event and writes the answer. `locate` and `shell` find the skills that the event is
//! about, `verdict` says whether each may be used, and `session` whether the text that the agent holds is still that.

mod dialect;
mod locate;
mod session;
mod shell;
mod verdict;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::dialect::Event;
pub use self::dialect::HookCall;
use self::locate::Finder;
use self::session::Session;
use self::shell::Shell;
use self::verdict::Judge;
use crate::agents::Hooked;
use crate::check::forbidden::in_one_line;
use crate::client::Client;
use crate::home::Home;
use crate::settings::options::Options;
use crate::state::home_folder;
use crate::sync::{Status, since_last_attempt};
use crate::{Error, Result};

const STALE_AFTER_MILLISECONDS: u128 = 30_000;
const WAIT_AT_START: Duration = Duration::from_secs(3);
const WAIT_AT_USE: Duration = Duration::from_millis(1500);

/// What to tell the agent.
#[derive(Debug, PartialEq)]
pub enum Answer {
    /// With a line for the user, if there is one.
    Allow(Option<String>),
    Refuse(String),
    /// Run this shell command instead.
    Rewrite(String),
}

impl Answer {
    /// For a failure while a skill was being judged.
    pub fn failed(error: &Error) -> Self {
        Self::Refuse(format!(
            "The skill registry could not check this skill, so it is not used: {}. `registry doctor` may say more.",
            in_one_line(error)
        ))
    }
}

/// What the program around a hook does for it.
pub trait Host {
    /// Starts a sync for this folder, and waits for it at most this long.
    fn refresh(&self, folder: &Path, wait: Duration);
    /// From here on, a failure or a timeout must refuse.
    fn is_about_a_skill(&self);
    /// The shell words that start `registry` with this user's state.
    fn command(&self) -> String;
}

impl HookCall {
    /// A failure is a refusal only once the host has been told that the event is about a skill.
    pub fn answer(&self, options: &Options, host: &dyn Host) -> Result<Answer> {
        if matches!(self.event, Event::Skill { .. }) {
            host.is_about_a_skill();
        }
        let (home, user_folder) = (Home::locate(options.home.as_deref())?, home_folder()?);
        let session = matches!(self.event, Event::Skill { .. }).then(|| Session::read(&home, self)).flatten();
        // An agent keeps the skills of the folder that it started in.
        let folders = session.iter().map(|session| &*session.cwd).chain([&*self.cwd]);
        let mut finder = Finder::new(self.agent, folders, &user_folder);
        if let (Hooked::Opencode, Event::Skill { name, .. }, Some(session)) = (self.agent, &self.event, &session) {
            let loaded = session.skills.iter().filter(|it| it.names.contains(name)).map(|it| it.path.clone());
            finder.loaded = Some(loaded.collect()).filter(|paths: &Vec<_>| !paths.is_empty());
        }
        let mut shell = None;
        let (names, paths) = match &self.event {
            Event::Other => return Ok(Answer::Allow(None)),
            Event::Start { source } => return self.start(source, &home, &finder, host),
            Event::Skill { name, .. } => (vec![name.clone()], Vec::new()),
            Event::Read(path) => (Vec::new(), vec![finder.absolute(path, &self.cwd)]),
            Event::Prompt(text) => finder.in_prompt(text, &self.cwd),
            Event::Shell(command) => {
                (Vec::new(), shell.insert(Shell::parse(command, &finder, &self.cwd, &host.command())).paths())
            }
        };
        let find = || {
            let named = names.iter().flat_map(|name| finder.named(name));
            let mut skills: Vec<PathBuf> = named.chain(paths.iter().filter_map(|path| finder.around(path))).collect();
            skills.sort();
            skills.dedup();
            skills
        };
        let mut skills = find();
        if skills.is_empty() && !matches!(self.event, Event::Skill { .. }) {
            return Ok(verdict::of_missing(&home, None, &paths).map_or(Answer::Allow(None), Answer::Refuse));
        }

        host.is_about_a_skill();
        if since_last_attempt(&home).is_none_or(|age| age > STALE_AFTER_MILLISECONDS) {
            host.refresh(&self.cwd, WAIT_AT_USE);
            let had_some = !skills.is_empty();
            skills = find();
            if had_some && let Some(reason) = verdict::of_missing(&home, None, &paths) {
                return Ok(Answer::Refuse(reason));
            }
        }
        let client = Client::open(options.clone())?;
        let judge = Judge::new(&client, self.agent, &self.cwd)?;
        let mut remark = None;
        for skill in &skills {
            match judge.judge(skill)? {
                Answer::Allow(line) => remark = remark.or(line),
                Answer::Refuse(why)
                    if shell.is_some() && self.cwd.canonicalize().is_ok_and(|it| it.starts_with(skill)) =>
                {
                    return Ok(Answer::Refuse(why + " To go on, leave its folder with `cd`."));
                }
                refusal => return Ok(refusal),
            }
        }
        if let Event::Skill { name, is_command } = &self.event
            && let Some(reason) = judge.of_memory(self.agent, name, &skills, session.as_ref(), *is_command)?
        {
            return Ok(Answer::Refuse(reason));
        }
        match shell {
            Some(shell) => self.confine(&shell, &judge, &finder, &skills, host, remark),
            None => Ok(Answer::Allow(remark)),
        }
    }

    /// Sends a script through `registry run`, where a policy says so.
    fn confine(
        &self,
        shell: &Shell,
        judge: &Judge,
        finder: &Finder,
        skills: &[PathBuf],
        host: &dyn Host,
        remark: Option<String>,
    ) -> Result<Answer> {
        let mut confined = Vec::new();
        for skill in skills {
            confined.extend(judge.sandbox_rule(skill)?.map(|source| (skill, source)));
        }
        let Some((skill, source)) = confined.iter().find(|(skill, _)| shell.runs_code_of(skill)) else {
            return Ok(Answer::Allow(remark));
        };
        let registry = host.command();
        let rewritten = shell.through_run(skill, &registry).filter(|command| {
            let again = Shell::parse(command, finder, &self.cwd, &registry);
            confined.iter().all(|(skill, _)| !again.runs_code_of(skill))
        });
        Ok(match rewritten {
            // Codex takes a new command only together with leave to run it, which is not ours to give.
            Some(command) if self.agent != Hooked::Codex => Answer::Rewrite(command),
            command => Answer::Refuse(format!(
                "An installed skill's scripts run only in its sandbox here, as `skills.policy` in {source} says. Run this instead: {}",
                command.unwrap_or_else(|| format!("{registry} run {} SCRIPT -- ARGUMENTS", shell::quoted(skill)))
            )),
        })
    }

    /// Syncs, notes what the session has loaded, and tells of what waits.
    fn start(&self, source: &str, home: &Home, finder: &Finder, host: &dyn Host) -> Result<Answer> {
        // Claude Code and Gemini have read the skills by now. opencode reads them next, and Codex at each use.
        let mut session = Session::default();
        if self.agent == Hooked::Gemini && source == "clear" {
            session = Session::newest(home, self).unwrap_or_default();
        } else if matches!(self.agent, Hooked::Claude | Hooked::Gemini) {
            session = Session::of(finder, &self.cwd);
        }
        host.refresh(&self.cwd, WAIT_AT_START);
        match self.agent {
            Hooked::Claude => session.add_reloaded(finder),
            Hooked::Opencode => session = Session::of(finder, &self.cwd),
            Hooked::Codex | Hooked::Gemini => {}
        }
        if self.agent != Hooked::Codex {
            session.save(home, self)?;
        }

        let here = self.cwd.canonicalize().unwrap_or_default();
        let Status { mut pending, errors, is_signed_out, .. } = Status::read(home);
        pending.retain(|it| it.project.as_ref().is_none_or(|project| here.starts_with(project)));
        let listed: Vec<_> = pending.iter().take(3).map(|it| it.name.as_str()).collect();
        let more = if pending.len() > listed.len() {
            format!(" and {} more", pending.len() - listed.len())
        } else {
            String::new()
        };
        let line = format!("Skills wait for your approval: {}{more}. Run `registry approve`.", listed.join(", "));
        let lines = [
            (!pending.is_empty(), line.as_str()),
            (
                is_signed_out,
                "Your sign-in to the skill registry has ended, so your skills are not updated. Run `registry login`.",
            ),
            (!errors.is_empty(), "Some skills could not be brought up to date. `registry sync` says why."),
        ];
        let lines: Vec<_> = lines.into_iter().filter_map(|(is_due, line)| is_due.then_some(line)).collect();
        Ok(Answer::Allow((!lines.is_empty()).then(|| lines.join(" "))))
    }
}
