//! Python's tree.

use tree_sitter::Node;

use super::{Lowerer, named, unescape};
use crate::code::syntax::{Expr, Function, ITEM, SPREAD};

impl Lowerer<'_> {
    pub(super) fn python(&mut self, node: Node) -> Expr {
        let line = self.line(node);
        match node.kind() {
            "identifier" => Expr::Name(self.text(node).to_owned()),
            "integer" => Expr::text(self.text(node)),
            "string" => self.python_string(node),
            "interpolation" => self.field(node, "expression"),
            "concatenated_string" => Expr::Join(self.all(node)),
            "attribute" => {
                Expr::Member(Box::new(self.field(node, "object")), self.field_text(node, "attribute").to_owned(), line)
            }
            "subscript" if self.field_text(node, "subscript").replace(' ', "") == "::-1" => {
                self.field(node, "value").method("reverse", Vec::new(), line)
            }
            "subscript" => {
                Expr::Index(Box::new(self.field(node, "value")), Box::new(self.field(node, "subscript")), line)
            }
            "call" => {
                let arguments = match node.child_by_field_name("arguments") {
                    Some(list) if list.kind() == "argument_list" => self.python_entries(list),
                    _ => vec![(ITEM.to_owned(), self.field(node, "arguments"))],
                };
                Expr::Call(Box::new(self.field(node, "function")), arguments, line)
            }
            "binary_operator" | "boolean_operator" => self.python_operation(node),
            "augmented_assignment" => Expr::assign(self.field(node, "left"), self.python_operation(node), false, line),
            "assignment" => {
                let is_local = !self.globals.contains(self.field_text(node, "left"));
                Expr::assign(self.field(node, "left"), self.field(node, "right"), is_local, line)
            }
            "named_expression" => Expr::assign(self.field(node, "name"), self.field(node, "value"), true, line),
            "as_pattern" => {
                let mut parts = self.all(node);
                Expr::assign(parts.pop().unwrap_or_else(Expr::unknown), Expr::Either(parts), true, line)
            }
            "as_pattern_target" | "list_splat_pattern" | "dictionary_splat_pattern" | "typed_parameter" => {
                self.children(node).first().map_or_else(Expr::unknown, |name| self.node(*name))
            }
            "default_parameter" | "typed_default_parameter" => {
                Expr::Either(vec![self.field(node, "name"), self.field(node, "value")])
            }
            "conditional_expression" => {
                let mut parts = self.all(node);
                let condition = Expr::Steps(parts.drain(1..parts.len().min(2)).collect());
                Expr::Either(parts.into_iter().chain([condition]).collect())
            }
            "parenthesized_expression" | "await" => Expr::Either(self.all(node)),
            "list" | "tuple" | "set" | "dictionary" | "expression_list" | "pattern_list" | "tuple_pattern" => {
                Expr::Collection(self.python_entries(node))
            }
            "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
                let mut parts = self.all(node);
                let item = parts.drain(..parts.len().min(1)).collect();
                Expr::Either(vec![Expr::Steps(parts), Expr::list(item)])
            }
            "for_in_clause" | "for_statement" => {
                let target = self.field(node, "left");
                let each = self.each(node, target, "right");
                Expr::Steps(vec![each, Expr::maybe(self.field(node, "body")), self.field(node, "alternative")])
            }
            "if_statement" | "elif_clause" | "else_clause" | "while_statement" | "try_statement" | "case_clause" => {
                Expr::Branches { arms: self.all(node), is_complete: true }
            }
            "function_definition" | "lambda" => self.python_function(node, None, false),
            "class_definition" => self.python_class(node),
            "return_statement" | "yield" => Expr::Return(Box::new(Expr::Either(self.all(node)))),
            "import_statement" | "import_from_statement" => self.python_import(node),
            "global_statement" | "nonlocal_statement" => {
                let names: Vec<_> = self.children(node).into_iter().map(|name| self.text(name)).collect();
                self.globals.extend(names);
                Expr::unknown()
            }
            "module" | "block" | "expression_statement" | "comparison_operator" | "not_operator" => {
                Expr::Steps(self.all(node))
            }
            "type" => Expr::unknown(),
            _ => Expr::Mix(self.all(node)),
        }
    }

    fn python_string(&mut self, node: Node) -> Expr {
        let parts = self.children(node);
        let [start, inside @ .., end] = &parts[..] else { return Expr::unknown() };
        let holes: Vec<_> = inside.iter().filter(|part| part.kind() == "interpolation").copied().collect();
        let read = if self.text(*start).contains(['r', 'R']) { str::to_owned } else { unescape };
        self.template(start.end_byte()..end.start_byte(), &holes, read)
    }

    fn python_operation(&mut self, node: Node) -> Expr {
        let (left, right) = (self.field(node, "left"), self.field(node, "right"));
        match self.field_text(node, "operator").trim_end_matches('=') {
            "+" => Expr::Join(vec![left, right]),
            "/" => Expr::Join(vec![left, Expr::text("/"), right]),
            "%" => left.method("format", vec![right], self.line(node)),
            "or" | "and" | "|" => Expr::Either(vec![left, right]),
            _ => Expr::Mix(vec![left, right]),
        }
    }

    /// The items of a list or a dictionary, or the arguments of a call.
    fn python_entries(&mut self, node: Node) -> Vec<(String, Expr)> {
        let mut entries = Vec::new();
        for entry in self.children(node) {
            entries.push(match entry.kind() {
                "keyword_argument" => (self.field_text(entry, "name").to_owned(), self.field(entry, "value")),
                "pair" => self.pair(entry),
                "list_splat" | "dictionary_splat" => (SPREAD.to_owned(), Expr::Either(self.all(entry))),
                _ => (ITEM.to_owned(), self.node(entry)),
            });
        }
        entries
    }

    /// A key and its value. The key can be code, or a string that is watched, so it is evaluated too.
    pub(super) fn pair(&mut self, node: Node) -> (String, Expr) {
        let name = self.field_text(node, "key").trim_matches(['"', '\'']).to_owned();
        let (key, value) = (self.field(node, "key"), self.field(node, "value"));
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
        (name, if is_plain { value } else { Expr::Either(vec![value, Expr::Mix(vec![key])]) })
    }

    fn python_function(&mut self, node: Node, class: Option<&str>, is_getter: bool) -> Expr {
        let written = node.child_by_field_name("parameters").map(|list| self.children(list)).unwrap_or_default();
        let written = written.into_iter().filter(|parameter| !parameter.kind().ends_with("_separator"));
        let mut parameters: Vec<_> = written.map(|parameter| named(self.node(parameter))).collect();
        parameters.retain(|(name, _)| !matches!(name.as_str(), "self" | "cls"));
        let (name, is_method) = match (self.field_text(node, "name"), class) {
            ("__init__", Some(class)) => (class, false),
            (name, class) => (name, class.is_some()),
        };
        let body = self.field(node, "body");
        let body = if node.kind() == "lambda" { Expr::Return(Box::new(body)) } else { body };
        self.function(Function {
            name: if is_getter { format!("get {name}") } else { name.to_owned() },
            is_method,
            parameters,
            body,
            line: self.line(node),
        })
    }

    fn python_class(&mut self, node: Node) -> Expr {
        let (class, mut steps) = (self.field_text(node, "name"), vec![self.field(node, "superclasses")]);
        for statement in node.child_by_field_name("body").map(|body| self.children(body)).unwrap_or_default() {
            let is_wrapped = matches!(statement.kind(), "decorated_definition" | "expression_statement");
            let is_getter = ["@property", "@cached_property", "@functools.cached"]
                .iter()
                .any(|it| self.text(statement).starts_with(it));
            for member in if is_wrapped { self.children(statement) } else { vec![statement] } {
                let line = self.line(member);
                steps.push(match member.kind() {
                    "function_definition" => self.python_function(member, Some(class), is_getter),
                    "assignment" => {
                        let field = Expr::own_field(self.field_text(member, "left"), line);
                        let local = Expr::assign(self.field(member, "left"), self.field(member, "right"), true, line);
                        Expr::assign(field, local, true, line)
                    }
                    _ => self.node(member),
                });
            }
        }
        Expr::Steps(steps)
    }

    fn python_import(&mut self, node: Node) -> Expr {
        let (from, line) = (self.field_text(node, "module_name"), self.line(node));
        let bind = |imported: Node| {
            let (name, alias) = match imported.kind() {
                "aliased_import" => (self.field_text(imported, "name"), self.field_text(imported, "alias")),
                _ => self.text(imported).split('.').next().map(|first| (first, first)).unwrap_or_default(),
            };
            let module = if from.is_empty() { name.to_owned() } else { format!("{from}.{name}") };
            Expr::assign(Expr::Name(alias.to_owned()), Expr::Module(module, line), true, line)
        };
        Expr::Steps(node.children_by_field_name("name", &mut node.walk()).map(bind).collect())
    }
}
