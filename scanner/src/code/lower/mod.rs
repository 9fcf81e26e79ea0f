//! Reduces a parsed tree to the forms in `syntax`.

mod javascript;
mod python;
mod shell;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use tree_sitter::Node;

use super::Language;
use super::parse::parse;
use super::syntax::{Expr, Function};

/// How deep a tree may be.
const DEEPEST: usize = 100;

/// Source in the forms of `syntax`.
pub(super) struct Lowered {
    pub(super) code: Expr,
    pub(super) functions: Vec<Rc<Function>>,
    /// The strings and the comments that touch a watched range.
    pub(super) strings: Vec<Range<usize>>,
    pub(super) comments: Vec<Range<usize>>,
}

/// None if it doesn't parse within the bounds. The watched strings are numbered from `first_string`.
pub(super) fn lower(
    language: Language,
    source: &str,
    first_line: u32,
    watched: &[Range<usize>],
    first_string: usize,
    is_trusting: bool,
) -> Option<Lowered> {
    // Interpreters end a line, or a comment, at characters where these grammars don't.
    if source.contains(['\r', '\0', '\u{2028}', '\u{2029}']) {
        return None;
    }
    let tree = parse(language, source, is_trusting)?;
    let lowered = Lowered { code: Expr::unknown(), functions: Vec::new(), strings: Vec::new(), comments: Vec::new() };
    let globals = BTreeSet::new();
    let mut lowerer =
        Lowerer { language, source, first_line, watched, first_string, depth: 0, is_too_deep: false, globals, lowered };
    let code = lowerer.node(tree.root_node());
    (!lowerer.is_too_deep).then_some(Lowered { code, ..lowerer.lowered })
}

struct Lowerer<'a> {
    language: Language,
    source: &'a str,
    first_line: u32,
    watched: &'a [Range<usize>],
    first_string: usize,
    depth: usize,
    is_too_deep: bool,
    /// The names in Python's `global` statements.
    globals: BTreeSet<&'a str>,
    lowered: Lowered,
}

impl<'a> Lowerer<'a> {
    fn node(&mut self, node: Node) -> Expr {
        self.deeper(|this| match this.language {
            Language::Shell => this.shell(node),
            Language::Python => this.python(node),
            Language::JavaScript => this.javascript(node),
        })
    }

    fn deeper(&mut self, lower: impl FnOnce(&mut Self) -> Expr) -> Expr {
        self.is_too_deep |= self.depth == DEEPEST;
        if self.is_too_deep {
            return Expr::unknown();
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn line(&self, node: Node) -> u32 {
        self.first_line + node.start_position().row as u32
    }

    fn is_watched(&self, span: &Range<usize>) -> bool {
        self.watched.iter().any(|range| range.start < span.end && span.start < range.end)
    }

    /// Its named children, without the comments.
    fn children<'t>(&mut self, node: Node<'t>) -> Vec<Node<'t>> {
        let mut children = Vec::new();
        for child in node.named_children(&mut node.walk()) {
            match child.kind() {
                "comment" if self.is_watched(&child.byte_range()) => self.lowered.comments.push(child.byte_range()),
                "comment" | "line_continuation" => {}
                _ => children.push(child),
            }
        }
        children
    }

    fn all(&mut self, node: Node) -> Vec<Expr> {
        self.children(node).into_iter().map(|child| self.node(child)).collect()
    }

    fn field(&mut self, node: Node, name: &str) -> Expr {
        node.child_by_field_name(name).map_or_else(Expr::unknown, |child| self.node(child))
    }

    fn field_text(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    /// A quoted string, or a part of one, that stands at `span` and means `text`.
    fn string(&mut self, span: Range<usize>, text: &str) -> Expr {
        let watched = self.is_watched(&span).then(|| {
            self.lowered.strings.push(span);
            self.first_string + self.lowered.strings.len() - 1
        });
        Expr::Text { text: text.into(), watched }
    }

    /// The source at `span` as text, with the values of `holes` in their places.
    fn template(&mut self, span: Range<usize>, holes: &[Node], unescape: fn(&str) -> String) -> Expr {
        let (mut parts, mut from) = (Vec::new(), span.start);
        for hole in holes.iter().map(Some).chain([None]) {
            let to = hole.map_or(span.end, |hole| hole.start_byte());
            if let Some(text) = self.source.get(from..to).filter(|text| !text.is_empty()) {
                parts.push(self.string(from..to, &unescape(text)));
            }
            if let Some(hole) = hole {
                // The shell's grammar counts the space before a variable as a part of it.
                let written = self.text(*hole);
                parts.extend(written.starts_with(char::is_whitespace).then(|| Expr::text(" ")));
                parts.push(self.node(*hole));
                from = hole.end_byte();
            }
        }
        Expr::Join(parts)
    }

    fn function(&mut self, function: Function) -> Expr {
        let function = Rc::new(function);
        if !function.name.is_empty() {
            self.lowered.functions.push(function.clone());
        }
        Expr::Function(function)
    }

    /// A loop that gives `target` each item of the field `items`.
    fn each(&mut self, node: Node, target: Expr, items: &str) -> Expr {
        Expr::assign(target, Expr::Each(Box::new(self.field(node, items))), true, self.line(node))
    }
}

/// The name that a keyword argument has for a parameter.
fn named(parameter: Expr) -> (String, Expr) {
    let target = if let Expr::Either(with_default) = &parameter { with_default.first() } else { Some(&parameter) };
    (if let Some(Expr::Name(name)) = target { name.clone() } else { String::new() }, parameter)
}

/// Reads the backslash escapes that the three languages share. Another escape stays as it is.
fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let number = |skip: usize, digits: usize, radix| {
            let code = u32::from_str_radix(after.get(skip..skip + digits)?, radix).ok()?;
            Some((char::from_u32(code)?, skip + digits))
        };
        let escape = match after.chars().next() {
            Some('x') => number(1, 2, 16),
            Some('u') => number(1, 4, 16),
            Some('0'..='7') => number(0, 3, 8),
            Some('n') => Some(('\n', 1)),
            Some('t') => Some(('\t', 1)),
            Some(same @ ('\\' | '"' | '\'' | '`' | '/')) => Some((same, 1)),
            _ => None,
        };
        let (character, length) = escape.unwrap_or(('\\', 0));
        plain.push(character);
        rest = &after[length..];
    }
    plain + rest
}
