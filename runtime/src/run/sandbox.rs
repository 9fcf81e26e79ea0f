//! The two sandboxes. Each has no network, no capabilities, a read-only root with the skill at `/skill`, and `/tmp`.

use std::path::Path;
use std::process::{Command, Stdio};

use super::process::Tree;
use crate::needs::program;
use crate::settings::{Docker, Sandbox};
use crate::{Error, Result};

const IMAGE: &str = "debian:stable-slim";
const NOBODY: &str = "65534";
/// The system's programs and libraries, and nothing that holds a setting or a secret.
const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"];

pub(super) struct Cell<'a> {
    pub(super) folder: &'a Path,
    pub(super) home: &'a Path,
    pub(super) workspace: &'a Path,
    pub(super) docker: &'a Docker,
}

fn probe(mut command: Command) -> Result<(), String> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()) }
}

impl Cell<'_> {
    /// The command for the first backend that works.
    pub(super) fn command(
        &self,
        chosen: Option<Sandbox>,
        words: &[String],
        tree: &mut Tree,
    ) -> Result<(Command, Sandbox)> {
        if self.home.starts_with(self.folder) {
            return Err(Error::failed(format!(
                "{} holds your home folder, so no sandbox may see it",
                self.folder.display()
            )));
        }
        let mut failures = Vec::new();
        for (sandbox, name) in [(Sandbox::Bubblewrap, "bwrap"), (Sandbox::Docker, "docker")] {
            if chosen.is_some_and(|chosen| chosen != sandbox) {
                continue;
            }
            let command =
                program(name).ok_or_else(|| "it is not on your PATH".to_owned()).and_then(|path| match sandbox {
                    Sandbox::Bubblewrap => {
                        probe(self.bubblewrap(&path, &["true".to_owned()])).map(|()| self.bubblewrap(&path, words))
                    }
                    Sandbox::Docker => self.docker(&path, words, tree),
                });
            match command {
                Ok(command) => return Ok((command, sandbox)),
                Err(cause) => failures.push(format!("{name}: {cause}")),
            }
        }
        Err(Error::failed(format!("no sandbox works here, so the script was not run\n{}", failures.join("\n")))
            .hint("install bubblewrap or Docker; if you wrote this skill, mark it with `registry own FOLDER`"))
    }

    fn bubblewrap(&self, program: &Path, words: &[String]) -> Command {
        let mut command = Command::new(program);
        // The sandbox's first process is bubblewrap itself, whose environment a script can read.
        command.env_clear().envs([("PATH", "/usr/local/bin:/usr/bin:/bin"), ("HOME", "/tmp"), ("LANG", "C.UTF-8")]);
        command.envs(&self.docker.env).current_dir("/");
        command.args(["--unshare-all", "--unshare-user", "--uid", NOBODY, "--gid", NOBODY, "--hostname", "sandbox"]);
        command.args(["--cap-drop", "ALL", "--die-with-parent", "--new-session"]);
        for path in SYSTEM {
            command.args(["--ro-bind-try", path, path]);
        }
        // Where these are below /usr, as in many containers, they are covered up.
        let mut private = vec![self.home, self.workspace];
        private.retain(|path| path.is_dir() && path.starts_with("/usr") && path.components().count() > 2);
        private.sort();
        private.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in private {
            command.arg("--tmpfs").arg(path).arg("--remount-ro").arg(path);
        }
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"]);
        command.arg("--ro-bind").arg(self.folder).args(["/skill", "--chdir", "/skill"]);
        command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--"]).args(words);
        command
    }

    fn docker(&self, program: &Path, words: &[String], tree: &mut Tree) -> Result<Command, String> {
        let image = self.docker.image.as_deref().unwrap_or(IMAGE);
        let docker = |arguments: &[&str]| {
            let mut command = Command::new(program);
            command.args(arguments);
            command
        };
        probe(docker(&["image", "inspect", "--", image]))
            .map_err(|cause| format!("it needs the image {image}: {cause}"))?;
        tree.stop = Some(docker(&["rm", "--force", &tree.id]));

        let mut command = docker(&["run", "--rm", "--interactive", "--init", "--pull=never", "--name", &tree.id]);
        command.args(["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
        command.args(["--pids-limit=512", "--tmpfs=/tmp", "--workdir=/skill", &format!("--user={NOBODY}:{NOBODY}")]);
        // The value is a line of CSV, so a comma in the path must not start another field.
        let source = self.folder.to_str().ok_or("the folder's name is not UTF-8")?.replace('"', "\"\"");
        command.arg(format!("--mount=type=bind,\"source={source}\",target=/skill,readonly")).arg("--env=HOME=/tmp");
        command.args(self.docker.env.iter().map(|(name, value)| format!("--env={name}={value}")));
        command.args(["--entrypoint=", "--", image]).args(words);
        Ok(command)
    }
}
