use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use registry_client::{Answer, Error, HookCall, Hooked, Host, Options};

use crate::context::Context;
use crate::output::{self, Exit};

/// Less than the agents are told to wait, since Gemini allows what it has given up on.
const DEADLINE: Duration = Duration::from_secs(10);
/// It can only forbid.
const POLICY_VARIABLE: &str = "REGISTRY_CLIENT_POLICY";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// claude-code, codex, gemini-cli or opencode
    agent: Hooked,
    /// The folder of your state, in place of REGISTRY_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Don't read REGISTRY_HOME, which a repository can set in an agent. The variables that name a registry are never read
    #[arg(long)]
    fixed_home: bool,
}

struct ThisProgram {
    home: Option<PathBuf>,
    is_about_a_skill: AtomicBool,
}

impl Host for ThisProgram {
    /// A process of its own can finish after the wait, and is never stopped halfway.
    fn refresh(&self, folder: &Path, wait: Duration) {
        let Ok(program) = std::env::current_exe() else { return };
        let mut command = Command::new(program);
        command.args(["sync", "--quiet"]).args(self.home.iter().flat_map(|home| ["--home".as_ref(), home.as_path()]));
        command.current_dir(folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(folder));
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("REGISTRY_") && name != POLICY_VARIABLE {
                command.env_remove(name);
            }
        }
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let Ok(mut child) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() else {
            return;
        };
        let start = Instant::now();
        while matches!(child.try_wait(), Ok(None)) && start.elapsed() < wait {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn is_about_a_skill(&self) {
        self.is_about_a_skill.store(true, Ordering::SeqCst);
    }

    fn command(&self) -> String {
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from).unwrap_or_default();
        let home = self.home.as_deref().map(|home| format!("REGISTRY_HOME={} ", quoted(home))).unwrap_or_default();
        home + &std::env::current_exe().map_or_else(|_| "registry".to_owned(), |program| quoted(&program))
    }
}

pub(crate) fn run(Args { agent, home, fixed_home }: Args, _: &Context) -> Exit {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).map_err(Error::failed)?;
    let call = Arc::new(HookCall::parse(agent, &input)?);
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = if fixed_home { home } else { home.or_else(|| std::path::absolute(variable("REGISTRY_HOME")?).ok()) };
    let mut options = Options::default();
    options.home.clone_from(&home);
    options.policy_file = variable(POLICY_VARIABLE);
    let host = Arc::new(ThisProgram { home, is_about_a_skill: AtomicBool::new(false) });

    let (sender, answers) = std::sync::mpsc::channel();
    let (its_call, its_host) = (call.clone(), host.clone());
    std::thread::spawn(move || sender.send(its_call.answer(&options, &*its_host)));
    let answer = match answers.recv_timeout(DEADLINE).unwrap_or_else(|_| Err(Error::failed("the check did not finish")))
    {
        Ok(answer) => answer,
        Err(error) if host.is_about_a_skill.load(Ordering::SeqCst) => Answer::failed(&error),
        Err(error) => {
            say!("warning: {error}");
            Answer::Allow(None)
        }
    };
    if let Some(text) = call.render(&answer) {
        output::data(&text);
    }
    Ok(0)
}
