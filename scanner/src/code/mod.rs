//! Parses shell, Python and JavaScript, and follows constants and secrets to where they are used.

mod calls;
mod commands;
mod effects;
mod flow;
mod functions;
mod hidden;
mod lower;
mod names;
mod network;
mod parse;
mod surroundings;
mod syntax;
mod value;
mod worth;

use std::collections::BTreeMap;
use std::ops::Range;

use self::flow::Flow;
pub(crate) use self::surroundings::{Project, Surroundings};
pub(crate) use self::worth::may_matter;

/// The work that following code may take, for each of its bytes.
const FUEL_PER_BYTE: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Shell,
    Python,
    /// TypeScript too.
    JavaScript,
}

impl Language {
    /// By a file's ending, or a fenced block's label, in lowercase.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "sh" | "bash" | "zsh" | "ksh" | "dash" | "command" | "shell" | "console" | "terminal" => Self::Shell,
            "py" | "pyw" | "python" | "python3" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "javascript" | "typescript" | "node" | "bun" | "deno" => Self::JavaScript,
            _ => return None,
        })
    }

    /// By its first line, since that decides what runs it, or else by its ending.
    pub(crate) fn of_script(path: &str, source: &str) -> Option<Self> {
        let first = source.lines().next().filter(|first| first.starts_with("#!")).unwrap_or_default();
        let by_ending = || Self::named(&path.rsplit_once('.')?.1.to_ascii_lowercase());
        first.split([' ', '/']).find_map(Self::named).or_else(by_ending)
    }
}

/// Something that code does.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fact {
    Host(String),
    Secret(String),
    File(&'static str),
    /// The secret `*` is the whole environment.
    Sends {
        secret: String,
        host: String,
    },
    /// The secret goes to a host that a reader would not find in the file. It has no name if it couldn't be worked out.
    SendsHidden {
        secret: String,
        host: Option<String>,
    },
}

/// A string or a comment that nothing runs.
pub(crate) struct Unrun {
    /// Which of the pieces that were read has it, counting those that didn't parse.
    pub(crate) piece: usize,
    pub(crate) span: Range<usize>,
    /// Whether it is a comment or is printed, so that an agent may read it as an instruction.
    pub(crate) is_shown: bool,
    /// Whether something is searched for it, or compared with it.
    pub(crate) is_pattern: bool,
}

/// One file's code in one language: a script, or the blocks of a document, which share their variables.
pub(crate) struct Program<'a> {
    flow: Flow<'a>,
    pieces: usize,
    has_failed: bool,
    strings: Vec<(usize, Range<usize>)>,
    comments: Vec<Unrun>,
}

impl<'a> Program<'a> {
    pub(crate) fn new(language: Language, surroundings: &'a Surroundings<'a>) -> Self {
        let flow = Flow::new(language, surroundings);
        Self { flow, pieces: 0, has_failed: false, strings: Vec::new(), comments: Vec::new() }
    }

    /// What a piece of code does, with the first line where it does so. None if it doesn't parse or is past a bound.
    /// The strings and comments that touch a `watched` range are followed for [`Self::unrun`].
    pub(crate) fn read(
        &mut self,
        source: &str,
        first_line: u32,
        watched: &[Range<usize>],
    ) -> Option<BTreeMap<Fact, u32>> {
        let facts = self.follow(source, first_line, watched);
        self.pieces += 1;
        self.has_failed |= facts.is_none();
        facts
    }

    fn follow(&mut self, source: &str, first_line: u32, watched: &[Range<usize>]) -> Option<BTreeMap<Fact, u32>> {
        let lowered = self.flow.surroundings.project.lower(
            self.flow.language,
            source,
            first_line,
            watched,
            self.strings.len(),
        )?;
        self.strings.extend(lowered.strings.into_iter().map(|span| (self.pieces, span)));
        self.comments.extend(lowered.comments.into_iter().map(|span| Unrun {
            piece: self.pieces,
            span,
            is_shown: true,
            is_pattern: false,
        }));
        self.flow.fuel = (source.len() + 64) * FUEL_PER_BYTE;
        self.flow.run(&lowered.code, lowered.functions);
        Some(std::mem::take(&mut self.flow.facts)).filter(|_| self.flow.fuel > 0)
    }

    /// The watched strings and comments that reach no execution. There are none if any code was not followed.
    pub(crate) fn unrun(self) -> Vec<Unrun> {
        let Self { flow, has_failed, strings, comments, .. } = self;
        if has_failed || flow.runs_unknown {
            return Vec::new();
        }
        let kept = strings.into_iter().enumerate().filter(|(number, _)| !flow.escaped.contains(number));
        kept.map(|(number, (piece, span))| Unrun {
            piece,
            span,
            is_shown: flow.shown.contains(&number),
            is_pattern: flow.inspected.contains(&number),
        })
        .chain(comments)
        .collect()
    }
}
