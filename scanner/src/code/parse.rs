//! Runs tree-sitter within bounds. They count work and not seconds, so every machine gives the same report.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tree_sitter::{LogType, ParseOptions, ParseState, Parser, Tree};

use super::Language;

/// The parser is handed the source in pieces of this size, so that what it reads twice can be counted.
const PIECE: usize = 256;
/// If the source ends too early, the parser copies its whole stack for each place where the code could be read in two
/// ways, and nothing can stop it meanwhile. This keeps that under about 100 MB.
const MOST_FORKS_BY_TOKENS: usize = 12_000_000;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

/// What the parser has done. Only its log tells.
#[derive(Default)]
struct Steps {
    tokens: AtomicUsize,
    forks: AtomicUsize,
    /// Recovering from an error is its slow path, and is of no use here.
    recoveries: AtomicUsize,
}

impl Steps {
    fn count(&self, line: &str) {
        for (start, counter) in
            [("shift", &self.tokens), ("process version:1,", &self.forks), ("resume", &self.recoveries)]
        {
            if line.starts_with(start) {
                counter.fetch_add(1, Relaxed);
            }
        }
    }

    fn are_too_many(&self) -> bool {
        self.recoveries.load(Relaxed) > 0
            || self.forks.load(Relaxed).saturating_mul(self.tokens.load(Relaxed)) > MOST_FORKS_BY_TOKENS
    }
}

/// None if the source has an error, or is past a bound. Counting [`Steps`] doubles the cost, so short source is spared
/// it while the caller `is_trusting`. At these sizes, the worst that is known takes under half a second and 30 MB.
pub(super) fn parse(language: Language, source: &str, is_trusting: bool) -> Option<Tree> {
    let short = if language == Language::Python { 16 << 10 } else { 3 << 10 };
    parse_counting(language, source, (!is_trusting || source.len() > short).then(Arc::default).as_ref())
}

fn parse_counting(language: Language, source: &str, steps: Option<&Arc<Steps>>) -> Option<Tree> {
    let grammar = match language {
        Language::Shell => tree_sitter_bash::LANGUAGE,
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
    };
    let pieces_left = Cell::new(200 + source.len() / 4);
    let mut read = |offset: usize, _| {
        pieces_left.set(pieces_left.get().saturating_sub(1));
        let end = if pieces_left.get() > 0 { source.ceil_char_boundary(offset.saturating_add(PIECE)) } else { 0 };
        source.as_bytes().get(offset..end).unwrap_or_default()
    };
    // It reports after every hundred steps.
    let mut reports_left = 20 + source.len() / 10;
    let mut progress = |state: &ParseState| {
        reports_left = reports_left.saturating_sub(1);
        let is_over = reports_left == 0 || state.has_error() || steps.is_some_and(|steps| steps.are_too_many());
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let log = steps.cloned().map(|steps| {
        Box::new(move |kind, line: &str| {
            if kind == LogType::Parse {
                steps.count(line)
            }
        }) as _
    });
    let tree = PARSER.with_borrow_mut(|parser| {
        parser.reset();
        parser.set_language(&grammar.into()).expect("the grammars suit this tree-sitter");
        parser.set_logger(log);
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
    })?;
    (pieces_left.get() > 0 && !tree.root_node().has_error()).then_some(tree)
}

/// This fails if another release of tree-sitter words its log differently.
#[test]
fn the_parser_is_stopped_long_before_the_end_of_what_would_be_costly() {
    for (language, unit) in [(Language::Shell, "a |"), (Language::JavaScript, "<a>"), (Language::JavaScript, "a?a:;")] {
        let steps = Arc::default();
        assert!(parse_counting(language, &format!("a\n{}", unit.repeat(6000)), Some(&steps)).is_none());
        assert!(steps.are_too_many() && steps.tokens.load(Relaxed) < 11_000, "{unit}");
    }
}
