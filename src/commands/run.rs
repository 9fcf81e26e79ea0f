use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use registry_runtime::{Result, RunOptions, Runtime, Skill};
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

/// Runs a script, and gives how it ended with the start of what it printed.
pub(crate) fn captured(runtime: &Runtime, skill: &Skill, script: &str, options: RunOptions) -> Result<Value> {
    let [mut out, mut err] = [(); 2].map(|()| io::Cursor::new(vec![0; MOST_CAPTURED].into_boxed_slice()));
    let mut result = json!(runtime.run(skill, script, options, &mut out, &mut err)?);
    result["truncated"] = [&out, &err].iter().any(|sink| sink.position() as usize == MOST_CAPTURED).into();
    for (key, sink) in [("stdout", out), ("stderr", err)] {
        result[key] = String::from_utf8_lossy(&sink.get_ref()[..sink.position() as usize]).into();
    }
    Ok(result)
}

pub(crate) fn run(Args { skill: Named { name, roots }, script, timeout, arguments }: Args, context: &Context) -> Exit {
    let runtime = roots.open(context)?;
    let (skill, mut options) = (runtime.find(&name)?, RunOptions::default());
    (options.arguments, options.timeout) = (arguments, timeout.map(|seconds| Duration::from_secs(seconds.into())));
    options.input = Some(Box::new(io::stdin()));
    let code = if context.json {
        let result = captured(&runtime, skill, &script, options)?;
        output::json(&result);
        result["code"].as_i64()
    } else {
        let mut out = Tamed(io::stdout(), !skill.own && io::stdout().is_terminal());
        let mut err = Tamed(io::stderr(), !skill.own && io::stderr().is_terminal());
        runtime.run(skill, &script, options, &mut out, &mut err)?.code.map(i64::from)
    };
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}
