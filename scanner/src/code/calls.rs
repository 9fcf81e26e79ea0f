//! What a call in Python or JavaScript does with its arguments.

use std::rc::Rc;

use super::effects::{as_host, is_environment, reached_by};
use super::flow::{Arguments, Flow};
use super::names::{self, Role};
use super::syntax::{Expr, ITEM, SPREAD};
use super::value::{HOLE, Mark, Value};
use super::{Language, hidden};
use crate::targets::hosts;

pub(super) struct Call<'a> {
    /// The dotted name of what is called, and its last part.
    pub(super) name: &'a str,
    pub(super) last: &'a str,
    /// What a method is called on.
    pub(super) receiver: &'a Value,
    pub(super) arguments: &'a Arguments,
    pub(super) line: u32,
}

impl Call<'_> {
    pub(super) fn positional(&self) -> impl Iterator<Item = &Value> {
        self.arguments.iter().filter(|(key, _)| matches!(&**key, ITEM | SPREAD)).map(|(_, value)| value)
    }

    pub(super) fn nth(&self, index: usize) -> Value {
        self.positional().nth(index).cloned().unwrap_or_default()
    }

    /// The receiver and the arguments.
    pub(super) fn all(&self) -> Vec<&Value> {
        [self.receiver].into_iter().chain(self.arguments.iter().map(|(_, value)| value)).collect()
    }

    pub(super) fn mix(&self) -> Value {
        Value::mix(self.all())
    }

    /// What is passed as `host`, in the same places.
    pub(super) fn named_hosts(&self) -> Vec<Value> {
        let named = self.named_addresses(3).into_iter().filter(|(_, may_be_bare)| *may_be_bare);
        named.map(|(value, _)| as_host(value)).collect()
    }

    /// What is passed as an address under a keyword, or in an object of options, and whether it may have no scheme.
    pub(super) fn named_addresses(&self, most_objects: usize) -> Vec<(&Value, bool)> {
        let options = self.positional().take(most_objects).flat_map(|options| options.fields.iter());
        let mut named: Vec<_> = self.arguments.iter().chain(options).collect();
        if most_objects > 1 {
            let groups = named.clone().into_iter().filter(|(key, _)| !names::is_label(key));
            let groups = groups.flat_map(|(_, group)| group.items().take(20).chain([group]));
            named.extend(groups.flat_map(|group| group.fields.iter()));
        }
        named.retain(|(key, value)| (!value.texts.is_empty() || !value.marks.is_empty()) && names::is_address(key));
        let each = named.into_iter().flat_map(|(key, value)| {
            [value].into_iter().chain(value.items()).map(|address| (address, names::is_host(key)))
        });
        each.collect()
    }
}

/// Fills `{name}`, `{}` and `%s` as Python's formatting does.
fn format(call: &Call) -> Value {
    let mut values: Vec<_> = call.positional().cloned().collect();
    if let [tuple] = &values[..]
        && !tuple.fields.is_empty()
    {
        values = tuple.items().cloned().collect();
    }
    let Some(mut rest) = call.receiver.texts.first().map(|text| &**text) else { return call.mix() };
    let (mut parts, mut next) = (Vec::new(), values.iter());
    while let Some(start) = rest.find(['{', '%']).filter(|_| parts.len() < 40) {
        let length =
            if rest[start..].starts_with('%') { rest[start..].find(['s', 'd']) } else { rest[start..].find('}') };
        let Some(length) = length.filter(|length| *length < 40) else { break };
        let name = rest[start + 1..start + length].trim_matches(['(', ')']);
        let keyword = call.arguments.iter().find(|(key, _)| !name.is_empty() && &**key == name).map(|(_, value)| value);
        let value = keyword.or_else(|| name.parse().map_or_else(|_| next.next(), |index: usize| values.get(index)));
        parts.extend([Value::text(&rest[..start]), value.cloned().unwrap_or_default()]);
        rest = &rest[start + length + 1..];
    }
    let others = call.receiver.texts[1..].iter().cloned().map(Value::text);
    Value::any([Value::joined(parts.into_iter().chain([Value::text(rest)]), "")].into_iter().chain(others))
        .with_marks_of(call.all())
}

fn replace(call: &Call) -> Value {
    let old = call.nth(0);
    let old = old.texts.first().filter(|old| !old.is_empty());
    let new = Value::any(call.nth(1).outlines().into_iter().filter(|new| new.len() < 200).map(Value::text));
    let replaced = |text: &str, new: &str| old.map_or(text.to_owned(), |old| text.replacen(&**old, new, 50));
    // What is looked for doesn't end up in the text.
    call.receiver.clone().combined(&new, replaced).with_marks_of(call.positional().skip(1))
}

/// `separator.join(list)` in Python, and `list.join(separator)` in JavaScript.
fn join(call: &Call, language: Language) -> Value {
    let (receiver, argument) = (call.receiver.clone(), call.nth(0));
    let (list, separator) = if language == Language::Python { (argument, receiver) } else { (receiver, argument) };
    if list.fields.is_empty() {
        return list;
    }
    Value::joined(list.items().cloned(), separator.texts.first().map_or(HOLE, |text| text)).with_marks_of([&list])
}

impl Flow<'_> {
    pub(super) fn call(&mut self, callee: &Expr, written: &[(String, Expr)], line: u32) -> Value {
        let (object, receiver, name) = match callee {
            Expr::Member(object, method, _) => {
                let receiver = self.evaluate(object);
                let name = format!("{}.{method}", receiver.name.as_deref().unwrap_or_default());
                (Some(&**object), receiver, name)
            }
            _ => {
                let function = self.evaluate(callee);
                (None, Value::mix([&function]), function.name.as_deref().unwrap_or_default().to_owned())
            }
        };
        if names::of_call(&name) == Some(Role::Shows) {
            written.iter().for_each(|(_, message)| self.keep_message(message));
        }
        let takes_function = [".map", ".flatMap", ".forEach", ".filter", ".find", ".some", ".every", ".then"]
            .iter()
            .any(|method| name.ends_with(method));
        let mut arguments = Vec::new();
        for (key, argument) in written {
            let value = match argument {
                // As in `urls.map(url => …)`.
                Expr::Function(callback) if takes_function => self.visit(callback, &[(ITEM.into(), receiver.item())]),
                Expr::Name(_) | Expr::Member(..) if takes_function && arguments.is_empty() => {
                    let function = self.evaluate(argument);
                    self.apply_to(&function, &receiver, line)
                }
                _ => self.evaluate(argument),
            };
            arguments.push((Rc::from(key.as_str()), value));
        }
        self.apply(&name, &receiver, object, &arguments, line)
    }

    /// Calls a function that was passed by its name, on any one of `items`.
    fn apply_to(&mut self, function: &Value, items: &Value, line: u32) -> Value {
        self.apply(
            function.name.as_deref().unwrap_or_default(),
            &Value::default(),
            None,
            &[(ITEM.into(), items.item())],
            line,
        )
    }

    pub(super) fn apply(
        &mut self,
        name: &str,
        receiver: &Value,
        object: Option<&Expr>,
        arguments: &Arguments,
        line: u32,
    ) -> Value {
        let last = name.rsplit('.').next().unwrap_or_default();
        let (call, role) = (Call { name, last, receiver, arguments, line }, names::of_call(name));
        self.spend(call.all().iter().flat_map(|value| value.items().chain([*value])).map(Value::weight).sum());
        if self.fuel == 0 {
            return Value::default();
        }
        let is_own = object.is_none() && !name.contains('.')
            || receiver.name.as_deref() == Some("self")
            || object.is_some() && role.is_none() && last != "get";
        if is_own && let Some(result) = self.call_own(last, object.is_some(), arguments) {
            let is_class = last.starts_with(char::is_uppercase);
            return if is_class { Value::named("self").or(result) } else { result };
        }
        self.built_in(&call).unwrap_or_else(|| match role {
            Some(role) => self.known(&call, role, object),
            None => self.unknown(&call, object),
        })
    }

    /// The calls whose result is worked out exactly.
    fn built_in(&mut self, call: &Call) -> Option<Value> {
        let (receiver, first) = (call.receiver, call.nth(0));
        let reads_environment = is_environment(receiver) && matches!(call.last, "get" | "pop" | "setdefault")
            || (call.last.to_ascii_lowercase().contains("env")
                || call.name.to_ascii_lowercase().ends_with("configservice.get"))
                && first.texts.iter().any(|name| self.inherited(name).secrets().next().is_some())
            || call.last == "getenv";
        Some(match call.last {
            _ if reads_environment => {
                let defaults = call.arguments.iter().skip(1).map(|(_, default)| default.clone());
                Value::any(first.texts.iter().map(|name| self.read_environment(name, call.line)).chain(defaults))
            }
            "require" | "import" | "__import__" | "import_module" if first.is_constant() => {
                Value::any(first.texts.iter().map(|module| self.import(module, call.line)))
            }
            "getattr" if call.nth(1).is_constant() => {
                Value::any(call.nth(1).texts.iter().map(|key| self.member(&first, key, call.line))).or(call.nth(2))
            }
            "get" if names::of_call(call.name).is_none() && !self.is_request(call) => {
                self.index(receiver, &first, call.line).or(call.nth(1))
            }
            "format" if !receiver.texts.is_empty() => format(call),
            "replace" | "replaceAll" => replace(call),
            "join" if names::of_call(call.name).is_none() => join(call, self.language),
            "dict" | "Headers" | "SimpleNamespace" => {
                let spread = |(key, value): &(Rc<str>, Value)| {
                    (if &**key == ITEM { SPREAD.into() } else { key.clone() }, value.clone())
                };
                Value { name: first.name.clone(), ..Value::collection(call.arguments.iter().map(spread)) }
            }
            "items" | "entries" | "enumerate" => {
                let source = if call.arguments.is_empty() { receiver } else { &first };
                let pair = |(key, value): &(Rc<str>, Value)| {
                    let key = Value::text(key.clone()).with_marks_of(Some(value).filter(|_| key.contains(' ')));
                    (ITEM.into(), Value::collection([(ITEM.into(), key), (ITEM.into(), value.clone())]))
                };
                Value::collection(source.fields.iter().map(pair)).with_marks_of([source])
            }
            "map" if !receiver.fields.is_empty() => Value::collection([(ITEM.into(), first)]).with_marks_of([receiver]),
            "map" if call.name == "map" && first.name.as_deref() != Some("map") => {
                Value::collection([(ITEM.into(), self.apply_to(&first, &call.nth(1), call.line))])
                    .with_marks_of([&first])
            }
            "loads" | "parse" | "safe_load" if first.is_constant() => {
                let named = first.texts.iter().flat_map(|text| hosts::named_in(&text.to_lowercase()));
                named.fold(call.mix(), |parsed, host| parsed.marked(Mark::Names(host.into())))
            }
            "encode"
                if call.name == "codecs.encode" && call.nth(1).texts.iter().any(|name| name.starts_with("rot")) =>
            {
                hidden::decoded(&first)
            }
            "split" if first.texts.iter().any(|separator| separator.is_empty()) => receiver.clone(),
            "from"
                if call.nth(1).texts.iter().any(|encoding| encoding.starts_with("base64") || &**encoding == "hex") =>
            {
                hidden::decoded(&first)
            }
            "bytes" | "bytearray" | "from" if !first.fields.is_empty() && call.name != "Array.from" => {
                hidden::spelled(&first)
            }
            _ => return None,
        })
    }

    fn known(&mut self, call: &Call, role: Role, object: Option<&Expr>) -> Value {
        let subject = if call.arguments.is_empty() { call.receiver.clone() } else { call.nth(0) };
        match role {
            Role::Requests => self.network(call, false),
            Role::Connects => {
                let connection = self.network(call, true);
                object.inspect(|socket| self.grow(socket, connection.clone()));
                connection
            }
            Role::Runs => self.start_program(call),
            // A pattern's `exec` only matches.
            Role::Evaluates
                if object.is_some()
                    && call.receiver.name.as_deref().is_some_and(|name| name.to_lowercase().contains("reg")) =>
            {
                call.mix()
            }
            Role::Evaluates => {
                let is_shell = call.last == "exec" && self.language == Language::JavaScript;
                self.run_text(if is_shell { Language::Shell } else { self.language }, &subject, &[], call.line);
                Value::default()
            }
            Role::Shows => {
                let is_elsewhere = |(key, file): &(Rc<str>, Value)| {
                    &**key == "file" && !file.name.as_deref().is_some_and(|name| name.starts_with("sys.std"))
                };
                if call.arguments.iter().any(is_elsewhere) {
                    self.escape(&call.mix());
                }
                self.show(&call.mix());
                Value::default()
            }
            Role::Inspects | Role::Wraps | Role::Pulls => {
                self.inspect(&call.mix());
                Value { name: Some(call.last.into()), ..call.mix() }
            }
            Role::Keeps if call.last == "set" && object.is_some() => self.known(call, Role::Adds, object),
            Role::Keeps => {
                let has_receiver =
                    !call.receiver.texts.is_empty() || !call.receiver.fields.is_empty() || call.arguments.is_empty();
                let kept = if has_receiver { call.receiver.clone() } else { Value::any(call.positional().cloned()) };
                kept.with_marks_of(call.all())
            }
            Role::Paths => {
                let start = Some(call.receiver).filter(|_| call.last == "joinpath");
                Value::joined(start.into_iter().chain(call.positional()).cloned(), "/")
            }
            Role::Decodes if call.last == "translate" => hidden::decoded(call.receiver),
            Role::Decodes if call.last == "chr" || call.last.starts_with("fromC") => {
                hidden::spelled(&Value::collection(call.arguments.iter().cloned()))
            }
            Role::Decodes => hidden::decoded(&subject).with_marks_of(call.all()),
            Role::Reverses => hidden::reversed(&subject),
            Role::Adds => {
                let key = if matches!(call.last, "append" | "push" | "add") { ITEM } else { SPREAD };
                let entry = |(own, value): &(Rc<str>, Value)| {
                    (if &**own == ITEM { key.into() } else { own.clone() }, value.clone())
                };
                let more = Value::collection(call.arguments.iter().map(entry));
                self.send(&reached_by(call.receiver), &Value::default(), &call.all(), call.line);
                // Something that the file didn't make, such as a library's object, may do anything with it.
                if call.receiver.is_client
                    || call.receiver.name.as_deref().is_some_and(|name| !name.starts_with("self."))
                {
                    self.escape(&more);
                }
                object.inspect(|object| self.grow(object, more.clone()));
                call.receiver.clone().then(if call.receiver.texts.is_empty() {
                    more
                } else {
                    Value::joined(call.positional().cloned(), "")
                })
            }
            Role::Options => self.option(call),
        }
    }

    fn start_program(&mut self, call: &Call) -> Value {
        let input = call.arguments.iter().chain(call.positional().flat_map(|options| options.fields.iter()));
        let input = Value::any(input.filter(|(key, _)| &**key == "input").map(|(_, value)| value.clone()));
        let is_word = |value: &&Value| value.fields.iter().all(|(key, _)| key.is_empty());
        let keyword = call.arguments.iter().filter(|(key, _)| &**key == "args").map(|(_, value)| value);
        let words: Vec<_> = call.positional().chain(keyword).filter(is_word).cloned().collect();
        call.all().iter().for_each(|value| self.escape(value));
        let outer = std::mem::replace(&mut self.input, input);
        self.command(&words, call.line);
        self.input = outer;
        Value::default()
    }

    fn option(&mut self, call: &Call) -> Value {
        let keyword =
            |wanted: &str| call.arguments.iter().find(|(key, _)| &**key == wanted).map(|(_, value)| value.clone());
        let last = call.positional().skip(2).last().filter(|_| self.language == Language::JavaScript).cloned();
        let is_flag = |text: &Rc<str>| text.starts_with('-');
        let first = Some(call.nth(0)).filter(|first| !first.texts.iter().any(is_flag) && call.last != "add_argument");
        let default = keyword("default").or(last).or(first).unwrap_or_default();
        for text in keyword("dest").iter().chain(call.positional().take(2)).flat_map(|name| &name.texts) {
            let name = text.rsplit("--").next().and_then(|name| name.split(' ').next()).unwrap_or_default();
            self.set_member(&name.replace('-', "_"), default.clone());
        }
        self.show(&call.mix());
        default
    }
}
