//! The only way to the terminal. Data goes to stdout and all else to stderr, and no text can move the cursor.

use std::io::{self, Write};

use registry_client::{Error, ErrorKind};
use registry_protocol::{Severity, visible};
use serde::Serialize;

use crate::render;

pub(crate) const EXIT_CODES: &str = "\
Exit codes:
  0  done                      4  not trusted: allowlist, signature, log, revocation or policy
  1  failed    2  wrong usage  5  needs approval
  3  rejected by the scanner   6  files on disk differ, or are not ours";

/// The exit code of a command that ran to its end. With several skills, it is the highest of theirs.
pub(crate) type Exit = Result<u8, Error>;

pub(crate) const REJECTED: u8 = 3;
pub(crate) const UNTRUSTED: u8 = 4;
pub(crate) const NEEDS_APPROVAL: u8 = 5;

/// Prints one line of data.
macro_rules! out {
    ($($format:tt)+) => { $crate::output::data(&registry_protocol::visible(&format!($($format)+))) };
}

/// Prints one line for the person at the terminal.
macro_rules! say {
    ($($format:tt)+) => { $crate::output::remark(&format!($($format)+)) };
}

// A reader that has gone, as `head` does, must not stop an install halfway. Any other failure loses data.
pub(crate) fn data(text: &str) {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            say!("error: can't write the output: {error}");
            std::process::exit(1);
        }
        _ => {}
    }
}

pub(crate) fn remark(text: &str) {
    drop(writeln!(io::stderr(), "{}", visible(text)));
}

pub(crate) fn json(value: &impl Serialize) {
    match serde_json::to_string_pretty(value) {
        Ok(text) => data(&text),
        Err(error) => say!("error: can't write JSON: {error}"),
    }
}

/// A bar on stderr, if that is a terminal. `counts` is an indicatif template for what follows it.
pub(crate) fn progress(length: u64, counts: &str) -> indicatif::ProgressBar {
    let style =
        indicatif::ProgressStyle::with_template(&format!("{{bar:30}} {counts}")).expect("the template is valid");
    indicatif::ProgressBar::new(length).with_style(style)
}

/// The same for bytes, of a total if that is known.
pub(crate) fn meter(total: Option<u64>) -> indicatif::ProgressBar {
    let known = |total| progress(total, "{bytes}/{total_bytes} {msg}");
    let style = || {
        indicatif::ProgressStyle::with_template("{spinner} {bytes}, {bytes_per_sec}").expect("the template is valid")
    };
    total.map_or_else(|| indicatif::ProgressBar::no_length().with_style(style()), known)
}

/// Prints lines between two blank ones.
pub(crate) fn block(lines: Vec<String>) {
    if !lines.is_empty() {
        remark("");
        for line in &lines {
            remark(line);
        }
        remark("");
    }
}

/// Explains an error, and gives its exit code.
pub(crate) fn failure(error: &Error) -> u8 {
    // Parsers draw the place of a mistake over several lines. They are indented, so none can pass for ours.
    let mut lines = error.message.lines();
    say!("error: {}", lines.next().unwrap_or_default());
    for line in lines {
        say!("       {line}");
    }
    block([render::gains(&error.escalations), render::findings(&error.findings, Severity::Warn)].concat());
    if let Some(hint) = &error.hint {
        say!("hint: {hint}");
    }
    match error.kind {
        ErrorKind::Rejected => REJECTED,
        ErrorKind::Untrusted => UNTRUSTED,
        ErrorKind::NeedsApproval => NEEDS_APPROVAL,
        ErrorKind::Modified => 6,
        _ => 1,
    }
}

/// Ends the program as clap does for wrong usage.
pub(crate) fn wrong_usage(message: &str) -> ! {
    say!("error: {message}");
    std::process::exit(2)
}
