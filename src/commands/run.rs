use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use registry_runtime::{Grant, Refusal, Result, RunOptions, Runtime, Skill};
use serde_json::{Value, json};

use super::roots::Named;
use crate::context::Context;
use crate::output::{self, Exit};

const MOST_CAPTURED: usize = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    skill: Named,
    /// A path within the skill
    script: String,
    /// End it after this many seconds [default: skills.run.timeoutSeconds, or 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Run your own skill in the sandbox too, and show what its users will need to grant
    #[arg(long)]
    sandbox: bool,
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

/// Shows a stranger's output on a terminal as text.
struct Tamed<W>(W, bool);

impl<W: Write> Write for Tamed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.1 {
            return self.0.write(bytes);
        }
        let text = String::from_utf8_lossy(bytes);
        let lines: Vec<_> = text.split('\n').map(registry_protocol::visible).collect();
        self.0.write_all(lines.join("\n").as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The command that would allow what was refused.
pub(super) fn remedy(refused: &[Refusal], skill: &str) -> Option<String> {
    let remedies = Grant::allowing(refused);
    (!remedies.is_empty()).then(|| remedies.command(skill))
}

pub(super) fn explain(refused: &[Refusal], skill: &str) {
    let mut messages: Vec<_> = refused.iter().map(|refusal| &refusal.message).collect();
    messages.dedup();
    for message in messages {
        say!("refused: {message}");
    }
    if let Some(command) = remedy(refused, skill) {
        say!("hint: if it should have that, run: {command}");
    }
}

/// Runs a script, and gives how it ended with the start of what it printed.
pub(crate) fn captured(runtime: &Runtime, skill: &Skill, script: &str, options: RunOptions) -> Result<Value> {
    let [mut out, mut err] = [(); 2].map(|()| io::Cursor::new(vec![0; MOST_CAPTURED].into_boxed_slice()));
    let finished = runtime.run(skill, script, options, &mut out, &mut err)?;
    let mut result = json!(finished);
    result["grantCommand"] = remedy(&finished.refused, &skill.name).into();
    result["truncated"] = [&out, &err].iter().any(|sink| sink.position() as usize == MOST_CAPTURED).into();
    for (key, sink) in [("stdout", out), ("stderr", err)] {
        result[key] = String::from_utf8_lossy(&sink.get_ref()[..sink.position() as usize]).into();
    }
    Ok(result)
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let Args { skill: Named { name, roots }, script, timeout, sandbox, arguments } = args;
    let runtime = Runtime::open_for(roots.options(context)?, &name)?;
    let (skill, mut options) = (runtime.find_or_open(&name)?, RunOptions::default());
    (options.arguments, options.timeout) = (arguments, timeout.map(|seconds| Duration::from_secs(seconds.into())));
    options.input = Some(Box::new(io::stdin()));
    options.notify = Some(output::remark);
    options.sandbox = sandbox;
    let code = if context.json {
        let result = captured(&runtime, &skill, &script, options)?;
        output::json(&result);
        result["code"].as_i64()
    } else {
        let is_tamed = !skill.own || sandbox;
        let mut out = Tamed(io::stdout(), is_tamed && io::stdout().is_terminal());
        let mut err = Tamed(io::stderr(), is_tamed && io::stderr().is_terminal());
        let finished = runtime.run(&skill, &script, options, &mut out, &mut err)?;
        explain(&finished.refused, &name);
        finished.code.map(i64::from)
    };
    if sandbox {
        let requested = runtime.requested_grant(&skill)?;
        if !requested.is_empty() {
            say!("`registry grant {} --requested` will ask this skill's users to let it:", skill.name);
            output::block(super::grant::in_words(&requested));
        }
    }
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}
