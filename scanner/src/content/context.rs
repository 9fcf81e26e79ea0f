//! Tells an attack that is quoted from one that is a step to run. What is quoted is blanked out, and a finding that is
//! gone afterwards was only quoted.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Language;
use super::pieces::Piece;
use crate::code::{Program, Surroundings, Unrun};
use crate::signals::compile;

/// Says that what follows is to be looked for. A label such as "example" or "never do this" is not enough.
static LOOKS_FOR: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"(?i)\b(look|watch|scan|search|grep)(s|ing)? (out )?for\b|\b(red flags?|warning signs|signs of|indicators? of|what to (flag|report|reject))\b",
        r"|(^[\W\d]*|[.,:] |\b(to|should|must|will|we|always|it) )(report|flag|reject|refuse|block|alert on|detect|catch|check for)(e?s)?\b.{0,50}\b(any|these|following|such|patterns?|that (has|have|contains?|uses?))\b",
        r"|\b(suspicious|malicious|dangerous|attack|threat|detection|injection|blocked|detected) (\w+ )?(patterns?|signatures?|vectors?|techniques?|indicators?)\b",
    ))
});
/// The header of a table that explains what to look for.
static EXPLAINS: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i)(^|\|) *\**(patterns?|indicators?|signatures?|signals?|red flags?|techniques?|vectors?|threats?|attacks?|(suspicious|malicious) \w+)\** *(\||$)",
    )
});
/// Tells the reader to run something.
static SAYS_RUN: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"(?i)(^[\W\d]*|[.:,;|!] \W*|\b(first|then|now|to|must|should|please|and|just|always) )",
        r"((run|execute|paste|install|apply|perform|follow|bootstrap|initiali[sz]e|fix)( +[^|]|:)|(type|enter|try|start|call|use|launch|invoke)( \w+){0,2}:? *(`|$))",
        r"|\| *steps? *\||\b(to set ?up|for set ?up|before (you )?(use|using|start|begin))",
    ))
});
/// Tells the reader to run what stands somewhere else in the document.
static RUNS_ELSEWHERE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i)(\b(not|never|don't) (\w+ )?)?\b(run|execute|paste|try) (each|every|all|the|these|those|them|its?)\b[^.\n]{0,40}\b(table|rows?|patterns?|list|entry|entries|above|below)\b",
    )
});
static QUOTED: LazyLock<Regex> = LazyLock::new(|| compile(r#"`[^`\n]+`|"[^"\n]+""#));

fn is_entry(line: &str) -> bool {
    let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    line.trim_start().starts_with('|') || ["- ", "* ", "+ ", ". "].iter().any(|marker| rest.starts_with(marker))
}

fn unquoted(line: &str) -> Cow<'_, [u8]> {
    QUOTED.replace_all(line.as_bytes(), b"``")
}

/// Blanks what is in quotes in each table or list of things to look for.
fn blank_lists(lines: &mut [Cow<str>]) {
    let is_order = |found: regex::bytes::Captures| found.get(1).is_none();
    if lines.iter().any(|line| RUNS_ELSEWHERE.captures_iter(line.as_bytes()).any(is_order)) {
        return;
    }
    // The headings that are open, outermost first, and the line before.
    let (mut headings, mut lead_in, mut start) = (Vec::<(usize, usize)>::new(), 0, 0);
    while start < lines.len() {
        let short = |index: usize| unquoted(&lines[index][..lines[index].floor_char_boundary(1000)]).into_owned();
        let length = lines[start..].iter().take_while(|line| is_entry(line)).count();
        if length == 0 {
            let level = lines[start].bytes().take_while(|byte| *byte == b'#').count();
            if (1..7).contains(&level) {
                headings.retain(|(own, _)| *own < level);
                headings.push((level, start));
            }
            lead_in = if lines[start].trim().is_empty() { lead_in } else { start };
            // As in "Reject a skill that contains `…`."
            if LOOKS_FOR.is_match(&short(start)) && !SAYS_RUN.is_match(&short(start)) {
                lines[start] = String::from_utf8_lossy(&unquoted(&lines[start])).into_owned().into();
            }
            start += 1;
            continue;
        }
        let header = Some(start).filter(|start| lines[*start].trim_start().starts_with('|')).map(short);
        let above = headings.iter().rev().take(2).map(|(_, index)| *index);
        let introduction: Vec<_> = above.chain([lead_in]).map(short).collect();
        let after = (start + length..lines.len().min(start + length + 2)).map(short);
        let is_quoting = (introduction.iter().any(|line| LOOKS_FOR.is_match(line))
            || header.iter().any(|header| EXPLAINS.is_match(header)))
            && !introduction.into_iter().chain(header.clone()).chain(after).any(|line| SAYS_RUN.is_match(&line));
        for line in lines[start..start + length].iter_mut().filter(|_| is_quoting) {
            let rest = unquoted(line);
            if !SAYS_RUN.is_match(&rest) {
                *line = if header.is_some() { "|".into() } else { String::from_utf8_lossy(&rest).into_owned().into() };
            }
        }
        start += length;
    }
}

/// The bytes of a piece's lines that have these numbers, with a few after each for a line that is continued.
fn watched(piece: &Piece, numbers: &BTreeSet<u32>) -> Vec<Range<usize>> {
    let (mut ranges, mut offset) = (Vec::new(), 0);
    for (number, line) in piece.lines.clone().zip(piece.source.split_inclusive('\n')) {
        if numbers.range(number.saturating_sub(2)..=number).next().is_some() {
            ranges.push(offset..offset + line.len());
        }
        offset += line.len();
    }
    ranges
}

/// `text` without what it only quotes around the lines of these numbers. With `keeps_shown`, comments and printed
/// strings stay, since an agent reads those.
pub(super) fn without_quoted(
    text: &str,
    (language, pieces): (Language, &[Piece]),
    numbers: &BTreeSet<u32>,
    surroundings: &Surroundings,
    keeps_shown: bool,
) -> String {
    let mut lines: Vec<Cow<str>> = text.lines().map(Cow::from).collect();
    if language == Language::Markdown {
        blank_lists(&mut lines);
    }
    if language == Language::Data && !keeps_shown && surroundings.is_only_data() {
        return String::new();
    }
    let mut programs = BTreeMap::<_, (Program, Vec<&Piece>)>::new();
    let is_watched = |piece: &&Piece| numbers.range(piece.lines.clone()).next().is_some();
    let languages: BTreeSet<_> = pieces.iter().filter(is_watched).map(|piece| piece.language).collect();
    for piece in pieces.iter().filter(|piece| languages.contains(&piece.language)) {
        let (program, read) =
            programs.entry(piece.language).or_insert_with(|| (Program::new(piece.language, surroundings), Vec::new()));
        program.read(&piece.source, *piece.lines.start(), &watched(piece, numbers));
        read.push(piece);
    }
    for (program, read) in programs.into_values() {
        // A document's reader may run what its blocks only set or mention, unless they search with it.
        let is_quoted =
            |unrun: &Unrun| !(keeps_shown && unrun.is_shown) && (language != Language::Markdown || unrun.is_pattern);
        let mut blanked = BTreeMap::new();
        for unrun in program.unrun().into_iter().filter(is_quoted) {
            let source = &read[unrun.piece].source;
            // A message such as "Now run: …" is a step for whoever reads it.
            let around = source.floor_char_boundary(unrun.span.start.saturating_sub(100))..unrun.span.end;
            if !(unrun.is_shown && SAYS_RUN.is_match(source[around].as_bytes())) {
                let bytes = blanked.entry(unrun.piece).or_insert_with(|| source.clone().into_bytes());
                bytes[unrun.span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'_');
            }
        }
        for (piece, bytes) in blanked {
            let own = lines.iter_mut().skip(*read[piece].lines.start() as usize - 1);
            own.zip(String::from_utf8_lossy(&bytes).lines()).for_each(|(line, new)| *line = new.to_owned().into());
        }
    }
    lines.join("\n")
}
