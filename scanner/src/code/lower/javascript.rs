//! The tree of JavaScript and TypeScript. One grammar reads both.

use tree_sitter::Node;

use super::{Lowerer, named, unescape};
use crate::code::syntax::{Expr, Function, ITEM, SPREAD};

fn is_function(node: &Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression")
}

impl Lowerer<'_> {
    pub(super) fn javascript(&mut self, node: Node) -> Expr {
        let line = self.line(node);
        match node.kind() {
            "identifier" | "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
                Expr::Name(self.text(node).to_owned())
            }
            "meta_property" | "import" => Expr::Name(self.text(node).to_owned()),
            "this" => Expr::Name("self".to_owned()),
            "number" => Expr::text(self.text(node)),
            "string" | "template_string" => {
                let mut holes = self.children(node);
                holes.retain(|part| part.kind() == "template_substitution");
                self.template(node.start_byte() + 1..node.end_byte().saturating_sub(1), &holes, unescape)
            }
            "regex" => Expr::Either(vec![self.string(node.byte_range(), ""), Expr::Name("RegExp".to_owned())]),
            "member_expression" => {
                Expr::Member(Box::new(self.field(node, "object")), self.field_text(node, "property").to_owned(), line)
            }
            "subscript_expression" => {
                Expr::Index(Box::new(self.field(node, "object")), Box::new(self.field(node, "index")), line)
            }
            "call_expression" | "new_expression" => {
                let callee = self.field(node, if node.kind() == "new_expression" { "constructor" } else { "function" });
                let arguments = match node.child_by_field_name("arguments") {
                    Some(list) if list.kind() == "arguments" => self.javascript_entries(list),
                    template => template.map(|text| (ITEM.to_owned(), self.node(text))).into_iter().collect(),
                };
                Expr::Call(Box::new(callee), arguments, line)
            }
            "binary_expression" => self.javascript_operation(node),
            "augmented_assignment_expression" => {
                Expr::assign(self.field(node, "left"), self.javascript_operation(node), false, line)
            }
            "assignment_expression" => Expr::assign(self.field(node, "left"), self.field(node, "right"), false, line),
            "variable_declarator" => match node.child_by_field_name("value").filter(is_function) {
                Some(function) => self.javascript_function(function, self.field_text(node, "name"), false),
                None => Expr::assign(self.field(node, "name"), self.field(node, "value"), true, line),
            },
            "assignment_pattern" | "object_assignment_pattern" => {
                Expr::Either(vec![self.field(node, "left"), self.field(node, "right")])
            }
            "required_parameter" | "optional_parameter" => {
                Expr::Either(vec![self.field(node, "pattern"), self.field(node, "value")])
            }
            "ternary_expression" => {
                let condition = Expr::Steps(vec![self.field(node, "condition")]);
                Expr::Either(vec![condition, self.field(node, "consequence"), self.field(node, "alternative")])
            }
            "parenthesized_expression" | "template_substitution" | "await_expression" | "sequence_expression" => {
                Expr::Either(self.all(node))
            }
            "as_expression" | "satisfies_expression" | "non_null_expression" | "rest_pattern" => {
                self.children(node).first().map_or_else(Expr::unknown, |value| self.node(*value))
            }
            "array" | "object" | "array_pattern" | "object_pattern" => Expr::Collection(self.javascript_entries(node)),
            "for_in_statement" => {
                let target = self.field(node, "left");
                Expr::Steps(vec![self.each(node, target, "right"), Expr::maybe(self.field(node, "body"))])
            }
            "if_statement" | "while_statement" | "for_statement" | "try_statement" | "switch_body" => {
                Expr::Branches { arms: self.all(node), is_complete: true }
            }
            "function_declaration" | "generator_function_declaration" | "method_definition" => {
                self.javascript_function(node, self.field_text(node, "name"), node.kind() == "method_definition")
            }
            "arrow_function" | "function_expression" | "generator_function" => {
                self.javascript_function(node, "", false)
            }
            "class_declaration" | "abstract_class_declaration" | "class" => self.javascript_class(node),
            "return_statement" | "yield_expression" => Expr::Return(Box::new(Expr::Either(self.all(node)))),
            "enum_declaration" => {
                let members = node.child_by_field_name("body").map(|body| self.children(body)).unwrap_or_default();
                let members = members
                    .into_iter()
                    .map(|it| (self.field_text(it, "name").to_owned(), self.field(it, "value")))
                    .collect();
                Expr::assign(self.field(node, "name"), Expr::Collection(members), true, line)
            }
            "import_statement" => self.javascript_import(node),
            "export_statement" if node.child_by_field_name("value").is_some() => {
                Expr::assign(Expr::own_field("exports", line), self.field(node, "value"), true, line)
            }
            "program" | "statement_block" | "expression_statement" | "unary_expression" => Expr::Steps(self.all(node)),
            "type_annotation" | "interface_declaration" | "type_alias_declaration" => Expr::unknown(),
            _ => Expr::Mix(self.all(node)),
        }
    }

    fn javascript_operation(&mut self, node: Node) -> Expr {
        let sides = vec![self.field(node, "left"), self.field(node, "right")];
        match self.field_text(node, "operator").trim_end_matches('=') {
            "+" => Expr::Join(sides),
            "||" | "??" | "&&" => Expr::Either(sides),
            "" | "!" | "<" | ">" | "in" | "instanceof" => Expr::Steps(sides),
            _ => Expr::Mix(sides),
        }
    }

    /// The items of an array, an object or a pattern of either, or the arguments of a call.
    fn javascript_entries(&mut self, node: Node) -> Vec<(String, Expr)> {
        let mut entries = Vec::new();
        for entry in self.children(node) {
            entries.push(match entry.kind() {
                "pair" | "pair_pattern" => self.pair(entry),
                "spread_element" => (SPREAD.to_owned(), Expr::Either(self.all(entry))),
                _ if node.kind().starts_with("object") => named(self.node(entry)),
                _ => (ITEM.to_owned(), self.node(entry)),
            });
        }
        entries
    }

    fn javascript_function(&mut self, node: Node, name: &str, is_method: bool) -> Expr {
        let name =
            if is_method && self.text(node).starts_with("get ") { format!("get {name}") } else { name.to_owned() };
        let written = match node.child_by_field_name("parameters") {
            Some(list) => self.children(list),
            None => node.child_by_field_name("parameter").into_iter().collect(),
        };
        let (line, mut steps) = (self.line(node), Vec::new());
        let parameters: Vec<_> = written.iter().map(|parameter| named(self.node(*parameter))).collect();
        // In TypeScript, `constructor(private url)` also sets the field.
        for (parameter, (name, _)) in written.iter().zip(&parameters) {
            if ["private ", "public ", "protected ", "readonly "]
                .iter()
                .any(|word| self.text(*parameter).starts_with(word))
            {
                steps.push(Expr::assign(Expr::own_field(name, line), Expr::Name(name.clone()), true, line));
            }
        }
        steps.push(Expr::Return(Box::new(self.field(node, "body"))));
        self.function(Function { name, is_method, parameters, body: Expr::Steps(steps), line })
    }

    fn javascript_class(&mut self, node: Node) -> Expr {
        let mut steps = Vec::new();
        for member in node.child_by_field_name("body").map(|body| self.children(body)).unwrap_or_default() {
            let (name, line) = (self.field_text(member, "name"), self.line(member));
            steps.push(match (member.kind(), member.child_by_field_name("value").filter(is_function)) {
                (_, Some(function)) => self.javascript_function(function, name, true),
                _ if name == "constructor" => self.javascript_function(member, self.field_text(node, "name"), false),
                ("public_field_definition", _) => {
                    Expr::assign(Expr::own_field(name, line), self.field(member, "value"), true, line)
                }
                _ => self.node(member),
            });
        }
        Expr::Steps(steps)
    }

    fn javascript_import(&mut self, node: Node) -> Expr {
        let (source, line) = (self.field_text(node, "source").trim_matches(['"', '\'']), self.line(node));
        let (mut steps, mut open) = (vec![Expr::Module(source.to_owned(), line)], self.children(node));
        while let Some(part) = open.pop() {
            let (alias, module) = match part.kind() {
                "identifier" => (self.text(part), source.to_owned()),
                "import_specifier" => {
                    let name = self.field_text(part, "name");
                    (
                        part.child_by_field_name("alias").map_or(name, |alias| self.text(alias)),
                        format!("{source}.{name}"),
                    )
                }
                _ => {
                    open.extend(self.children(part));
                    continue;
                }
            };
            steps.push(Expr::assign(Expr::Name(alias.to_owned()), Expr::Module(module, line), true, line));
        }
        Expr::Steps(steps)
    }
}
