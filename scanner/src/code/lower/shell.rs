//! The shell's tree. A statement's value is what it prints.

use tree_sitter::Node;

use super::{Lowerer, unescape};
use crate::code::syntax::{Expr, Function};

/// For one command. Each can nest the code more deeply.
const MOST_REDIRECTS: usize = 20;

fn is_expansion(node: &Node) -> bool {
    matches!(node.kind(), "simple_expansion" | "expansion" | "command_substitution" | "arithmetic_expansion")
}

/// In double quotes and here-documents, a backslash escapes only these.
fn unquote(text: &str) -> String {
    text.replace("\\\n", "").replace("\\\"", "\"").replace("\\$", "$").replace("\\`", "`")
}

/// The words of the command that a redirection written after `code` belongs to.
fn last_command(code: &mut Expr) -> Option<&mut Vec<Expr>> {
    match code {
        Expr::Pipe(parts) | Expr::Either(parts) | Expr::Branches { arms: parts, .. } => last_command(parts.last_mut()?),
        Expr::Command(words, _) => Some(words),
        _ => None,
    }
}

impl Lowerer<'_> {
    pub(super) fn shell(&mut self, node: Node) -> Expr {
        let (line, text) = (self.line(node), self.text(node));
        match node.kind() {
            "word" | "number" | "regex" | "extglob_pattern" => Expr::text(&text.replace('\\', "")),
            "variable_name" | "special_variable_name" => Expr::Variable(text.to_owned(), line),
            "raw_string" => self.template(node.start_byte() + 1..node.end_byte().saturating_sub(1), &[], str::to_owned),
            "ansi_c_string" => self.template(node.start_byte() + 2..node.end_byte().saturating_sub(1), &[], unescape),
            "string" => {
                let holes: Vec<_> = self.children(node).into_iter().filter(is_expansion).collect();
                self.template(node.start_byte() + 1..node.end_byte().saturating_sub(1), &holes, unquote)
            }
            "concatenation" => Expr::Join(self.all(node)),
            "array" => Expr::list(self.all(node)),
            "subscript" if matches!(self.field_text(node, "index"), "@" | "*") => self.field(node, "name"),
            "subscript" => Expr::Index(Box::new(self.field(node, "name")), Box::new(self.field(node, "index")), line),
            "expansion" => {
                let mut parts = self.all(node);
                // Only a default, as in `${A:-default}`, can be the value.
                let has_default = self.field_text(node, "operator").ends_with(['-', '=', '+']);
                let rest = parts.split_off(parts.len().min(1));
                parts.push(if has_default { Expr::Join(rest) } else { Expr::Steps(rest) });
                match parts.first() {
                    Some(Expr::Variable(name, _)) if self.field_text(node, "operator").ends_with('=') => {
                        Expr::assign(Expr::Name(name.clone()), Expr::Either(parts), false, line)
                    }
                    _ => Expr::Either(parts),
                }
            }
            "variable_assignment" => self.shell_assignment(node, false),
            "declaration_command" => self.shell_declaration(node),
            "command" => self.shell_command(node),
            "redirected_statement" => {
                let (code, body) = (self.field(node, "body"), node.child_by_field_name("body"));
                let redirects = self.children(node).into_iter().filter(|child| Some(*child) != body).collect();
                self.shell_redirects(code, redirects)
            }
            "pipeline" => Expr::Pipe(self.all(node)),
            "list" => {
                let mut parts = self.all(node);
                let arms = parts.split_off(parts.len().min(1));
                parts.push(Expr::Branches { arms, is_complete: true });
                Expr::Either(parts)
            }
            "if_statement" => {
                let mut steps = self.children(node);
                let clauses = steps.split_off(steps.partition_point(|step| !step.kind().ends_with("_clause")));
                let is_complete = clauses.last().is_some_and(|last| last.kind() == "else_clause");
                let first = Expr::Either(steps.into_iter().map(|step| self.node(step)).collect());
                let arms = [first].into_iter().chain(clauses.into_iter().map(|clause| self.node(clause))).collect();
                Expr::Branches { arms, is_complete }
            }
            "case_statement" | "do_group" => {
                let arms = if node.kind() == "do_group" { vec![Expr::Either(self.all(node))] } else { self.all(node) };
                Expr::Branches { arms, is_complete: true }
            }
            "for_statement" => {
                let values: Vec<_> = node.children_by_field_name("value", &mut node.walk()).collect();
                let items = Expr::list(values.into_iter().map(|value| self.node(value)).collect());
                let target = Expr::Name(self.field_text(node, "variable").to_owned());
                let each = Expr::assign(target, Expr::Each(Box::new(items)), false, line);
                Expr::Either(vec![Expr::Steps(vec![each]), self.field(node, "body")])
            }
            "function_definition" => {
                let (name, body) = (self.field_text(node, "name").to_owned(), self.field(node, "body"));
                let body = Expr::Return(Box::new(Expr::Either(vec![body, self.field(node, "redirect")])));
                self.function(Function { name, is_method: false, parameters: Vec::new(), body, line })
            }
            "test_command" | "arithmetic_expansion" => Expr::Steps(self.all(node)),
            "unset_command" => Expr::Steps(Vec::new()),
            // `$(< file)`
            "file_redirect" | "herestring_redirect" => self.shell_redirect(Expr::unknown(), node),
            _ => Expr::Either(self.all(node)),
        }
    }

    fn shell_assignment(&mut self, node: Node, is_local: bool) -> Expr {
        let (written, line) = (self.field_text(node, "name"), self.line(node));
        let name = written.split('[').next().unwrap_or_default().to_owned();
        let mut value = node.child_by_field_name("value").map_or_else(|| Expr::text(""), |value| self.node(value));
        if written.contains('[') {
            value = Expr::Join(vec![Expr::Name(name.clone()), Expr::list(vec![value])]);
        } else if self.text(node).get(written.len()..).is_some_and(|rest| rest.starts_with("+=")) {
            value = Expr::Join(vec![Expr::Name(name.clone()), value]);
        }
        Expr::Steps(vec![Expr::assign(Expr::Name(name), value, is_local, line)])
    }

    /// Tells the interpreter that programs will see a variable.
    fn shell_export(&self, assignment: Node) -> Expr {
        let name = assignment.child_by_field_name("name").map_or(self.text(assignment), |name| self.text(name));
        Expr::Command(vec![Expr::text("export"), Expr::text(name)], self.line(assignment))
    }

    fn shell_declaration(&mut self, node: Node) -> Expr {
        let (is_export, line) = (self.text(node).starts_with("export"), self.line(node));
        let is_local = !is_export && !self.text(node).starts_with("readonly");
        let mut steps = Vec::new();
        for child in self.children(node) {
            match child.kind() {
                "variable_assignment" => steps.push(self.shell_assignment(child, is_local)),
                "variable_name" if is_local => {
                    steps.push(Expr::assign(Expr::Name(self.text(child).to_owned()), Expr::text(""), true, line))
                }
                "variable_name" => {}
                _ => steps.push(self.node(child)),
            }
            steps.extend(is_export.then(|| self.shell_export(child)));
        }
        Expr::Steps(steps)
    }

    fn shell_command(&mut self, node: Node) -> Expr {
        let (mut settings, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        for child in self.children(node) {
            match child.kind() {
                "variable_assignment" => settings.extend([self.node(child), self.shell_export(child)]),
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                _ => words.push(self.node(child)),
            }
        }
        let code = self.shell_redirects(Expr::Command(words, self.line(node)), redirects);
        // `A=1 program` sets it for that program alone.
        if settings.is_empty() { code } else { Expr::Either(vec![Expr::maybe(Expr::Steps(settings)), code]) }
    }

    fn shell_redirects(&mut self, code: Expr, redirects: Vec<Node>) -> Expr {
        self.is_too_deep |= redirects.len() > MOST_REDIRECTS;
        redirects.into_iter().take(MOST_REDIRECTS).fold(code, |code, redirect| self.shell_redirect(code, redirect))
    }

    /// Makes a redirection a step of a pipe: `cat FILE` or a text before the command, or `tee FILE` after it.
    fn shell_redirect(&mut self, mut code: Expr, redirect: Node) -> Expr {
        let line = self.line(redirect);
        let (mut before, mut after, mut words, mut next) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut children = self.children(redirect);
        children.retain(|child| !matches!(child.kind(), "file_descriptor" | "heredoc_start" | "heredoc_end"));
        self.is_too_deep |= children.len() > MOST_REDIRECTS;
        for (index, child) in children.into_iter().enumerate().take(MOST_REDIRECTS) {
            match (redirect.kind(), child.kind()) {
                ("heredoc_redirect", "heredoc_body") => {
                    let holes: Vec<_> = self.children(child).into_iter().filter(is_expansion).collect();
                    before.push(self.template(child.byte_range(), &holes, unquote));
                }
                ("heredoc_redirect", "pipeline") => after.push(self.node(child)),
                ("heredoc_redirect", "file_redirect") => code = self.deeper(|this| this.shell_redirect(code, child)),
                ("heredoc_redirect", _) if redirect.child_by_field_name("right") == Some(child) => {
                    next.push(self.node(child))
                }
                ("herestring_redirect", _) => before.push(self.node(child)),
                ("file_redirect", "number") if index == 0 => {}
                ("file_redirect", _) if index == 0 && self.text(child) == "/dev/null" => {}
                ("file_redirect", _) if index == 0 => {
                    let is_input = self.text(redirect).trim_start_matches(char::is_numeric).starts_with('<');
                    let (side, program) = if is_input { (&mut before, "cat") } else { (&mut after, "tee") };
                    side.push(Expr::Command(vec![Expr::text(program), self.node(child)], line));
                }
                // The grammar gives the words that follow a redirection to the redirection.
                _ => words.push(self.node(child)),
            }
        }
        last_command(&mut code).unwrap_or(&mut next).extend(words);
        let code = match code {
            Expr::Pipe(parts) => Expr::Pipe(before.into_iter().chain(parts).chain(after).collect()),
            code => Expr::Pipe(before.into_iter().chain([code]).chain(after).collect()),
        };
        if next.is_empty() { code } else { Expr::Either([code].into_iter().chain(next).collect()) }
    }
}
