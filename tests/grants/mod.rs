//! What a grant lets a script reach, and what it doesn't.
#![cfg(target_os = "linux")]

mod backends;
mod folders;
mod granting;
mod limits;
mod network;
mod packages;

use crate::harness::*;

/// Writes the configuration, with these further keys of `skills.run` and of `skills`.
fn configure(user: &User, run: &str, skills: &str) {
    user.configure(&format!("{{ skills: {{ run: {{ sandbox: 'bubblewrap', {run} }}, {skills} }} }}"));
}

/// A user with the skill `tool`, whose script `go.sh` runs its input.
fn with_tool() -> User {
    let user = User::new();
    user.plant("skills/tool", "");
    user.write("skills/tool/go.sh", "eval \"$(cat)\"\n");
    configure(&user, "", "");
    user
}

/// Has `tool` run some shell code.
fn attempt(user: &User, variables: &[(&str, &str)], code: &str) -> Run {
    user.write("../code", code);
    let mut command = user.command("run tool go.sh");
    command.envs(variables.iter().copied()).stdin(std::fs::File::open(user.path("../code")).unwrap());
    command.output().unwrap().into()
}
