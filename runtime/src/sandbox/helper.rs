//! Two jobs need a process of their own, and the program that embeds this crate is started again to do them: to set a
//! granted sandbox up from inside, and to end a script after that program has been killed.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::tree::Tree;
use crate::{Error, Result};

#[cfg(target_os = "linux")]
pub(super) const LAUNCH: &str = "--registry-runtime-launch";
const GUARD: &str = "--registry-runtime-guard";

static THIS_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Call this first in `main`, before any thread starts. It returns at once, unless the program was started as a helper
/// of [`Runtime::run`](crate::Runtime::run): then it does that job and exits.
///
/// Without it, a granted run needs `registry` on the `PATH`, and a script on the host outlives a program that is killed.
pub fn init() {
    match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        #[cfg(target_os = "linux")]
        Some(LAUNCH) => super::launch::inside(),
        Some(GUARD) => guard(),
        _ => {
            if let Ok(program) = std::env::current_exe() {
                _ = THIS_PROGRAM.set(program);
            }
        }
    }
}

#[cfg(target_os = "linux")]
pub(super) fn launcher() -> Result<PathBuf> {
    THIS_PROGRAM.get().cloned().or_else(|| super::programs::on_path("registry")).ok_or_else(|| {
        Error::failed("a granted run needs a helper program, and there is none")
            .hint("put `registry` on your PATH, or have this program call `registry_runtime::init` first")
    })
}

/// Its input ends only when the program that started it has gone.
fn guard() -> ! {
    #[cfg(unix)]
    let parent = std::os::unix::process::parent_id();
    let told = std::io::stdin().lines().map_while(Result::ok).last();
    // A dying program closes its files before its children lose it. If the script were stopped in between, the kernel
    // would hang it up as an orphan, and the children that only it leads to would get away.
    #[cfg(unix)]
    for _ in 0..100 {
        let has_gone = std::os::unix::process::parent_id() != parent;
        std::thread::sleep(std::time::Duration::from_millis(10));
        if has_gone {
            break;
        }
    }
    if let Some(tree) = told.and_then(|line| serde_json::from_str::<Tree>(&line).ok()) {
        tree.end(false);
    }
    std::process::exit(0)
}

/// A process that ends a tree if we die before this is dropped.
pub(super) struct Guard(Child);

impl Guard {
    pub(super) fn start(tree: &Tree) -> Result<Option<Self>> {
        let Some(program) = THIS_PROGRAM.get() else { return Ok(None) };
        let mut command = Command::new(program);
        command.arg(GUARD).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In our group, Ctrl-C would end it with us.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.spawn().map_err(|error| Error::failed(format!("can't run {}: {error}", program.display())));
        let mut guard = Self(child?);
        guard.tell(tree);
        Ok(Some(guard))
    }

    pub(super) fn tell(&mut self, tree: &Tree) {
        if let Some(pipe) = &mut self.0.stdin {
            _ = pipe.write_all(format!("{}\n", serde_json::json!(tree)).as_bytes());
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
