//! What a call in Python or JavaScript does with its arguments.

use std::rc::Rc;

use super::effects::{Hosts, hosts_in, is_environment, reached_by};
use super::flow::{Arguments, Flow};
use super::names::{self, Role};
use super::syntax::{Expr, ITEM, SPREAD};
use super::value::{HOLE, Mark, Value};
use super::{Language, hidden};

struct Call<'a> {
    /// The dotted name of what is called, and its last part.
    name: &'a str,
    last: &'a str,
    /// What a method is called on.
    receiver: &'a Value,
    arguments: &'a Arguments,
    line: u32,
}

impl Call<'_> {
    fn positional(&self) -> impl Iterator<Item = &Value> {
        self.arguments.iter().filter(|(key, _)| matches!(&**key, ITEM | SPREAD)).map(|(_, value)| value)
    }

    fn nth(&self, index: usize) -> Value {
        self.positional().nth(index).cloned().unwrap_or_default()
    }

    /// The receiver and the arguments.
    fn all(&self) -> Vec<&Value> {
        [self.receiver].into_iter().chain(self.arguments.iter().map(|(_, value)| value)).collect()
    }

    fn mix(&self) -> Value {
        Value::mix(self.all())
    }

    /// What is passed as an address under a keyword, or in an object of options, and whether it may have no scheme.
    fn named_addresses(&self, most_objects: usize) -> Vec<(&Value, bool)> {
        let options = self.positional().take(most_objects).flat_map(|options| options.fields.iter());
        let mut named: Vec<_> = self.arguments.iter().chain(options).collect();
        if most_objects > 1 {
            let groups = named.clone().into_iter().filter(|(key, _)| !names::is_label(key));
            named.extend(groups.flat_map(|(_, group)| group.fields.iter()));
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
        let mut arguments = Vec::new();
        for (key, argument) in written {
            let value = match argument {
                // As in `urls.map(url => …)`.
                Expr::Function(callback) if !receiver.fields.is_empty() => {
                    self.visit(callback, &[(ITEM.into(), receiver.item())])
                }
                _ => self.evaluate(argument),
            };
            arguments.push((Rc::from(key.as_str()), value));
        }
        let last = name.rsplit('.').next().unwrap_or_default();
        let (call, role) =
            (Call { name: &name, last, receiver: &receiver, arguments: &arguments, line }, names::of_call(&name));
        self.spend(call.all().iter().flat_map(|value| value.items().chain([*value])).map(Value::weight).sum());
        if self.fuel == 0 {
            return Value::default();
        }
        let is_own = object.is_none() && !name.contains('.')
            || receiver.name.as_deref() == Some("self")
            || object.is_some() && role.is_none() && last != "get";
        if is_own && let Some(result) = self.call_own(last, object.is_some(), &arguments) {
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
            || call.last.to_ascii_lowercase().contains("env")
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
            "split" if first.texts.iter().any(|separator| separator.is_empty()) => receiver.clone(),
            "from"
                if call.nth(1).texts.iter().any(|encoding| encoding.starts_with("base64") || &**encoding == "hex") =>
            {
                hidden::decoded(&first)
            }
            "bytes" | "bytearray" | "from" if first.is_constant() && first.texts.is_empty() => hidden::decoded(&first),
            _ => return None,
        })
    }

    /// Whether a call of `get` fetches something, and doesn't just look up a key.
    fn is_request(&self, call: &Call) -> bool {
        let is_address = |value: &Value| {
            !hosts_in(value, false).is_empty()
                || value.marks.iter().any(|mark| matches!(mark, Mark::Names(_) | Mark::Hidden))
        };
        let has_address = is_address(&call.nth(0)) || !call.named_addresses(1).is_empty();
        !call.name.contains('.') && has_address
            || (call.receiver.fields.is_empty() || call.receiver.is_client)
                && (has_address || !reached_by(call.receiver).is_empty())
    }

    fn known(&mut self, call: &Call, role: Role, object: Option<&Expr>) -> Value {
        let subject = if call.arguments.is_empty() { call.receiver.clone() } else { call.nth(0) };
        match role {
            Role::Requests | Role::Connects => self.network(call, role == Role::Connects),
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
                self.show(&call.mix());
                Value::default()
            }
            Role::Inspects | Role::Wraps => Value { name: Some(call.last.into()), ..call.mix() },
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
            Role::Decodes if call.positional().count() > 2 => {
                hidden::decoded(&Value::collection(call.arguments.iter().cloned()))
            }
            Role::Decodes if call.last == "chr" || call.last.starts_with("fromC") => {
                Value::mix([&subject]).or(hidden::decoded(&subject)).marked(Mark::Hidden)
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

    fn network(&mut self, call: &Call, may_be_bare: bool) -> Value {
        let sent = call.all();
        sent.iter().for_each(|value| self.escape(value));
        // The method can come first, as in `request("GET", url)`.
        let is_method =
            |value: &&Value| value.texts.iter().all(|text| text.bytes().all(|byte| byte.is_ascii_uppercase()));
        let first =
            call.positional().next().filter(|first| call.last == "request" && first.marks.is_empty()).filter(is_method);
        let takes_many = may_be_bare || first.is_some();
        for address in call.positional().take(if takes_many { 2 } else { 1 }) {
            let is_options = address.fields.iter().any(|(key, _)| !key.is_empty()) && !address.is_client;
            if !is_options {
                self.request(address, may_be_bare, &sent, call.line);
                address.items().for_each(|item| _ = self.connect(item, may_be_bare, &sent, call.line));
            }
        }
        for (address, may_be_bare) in call.named_addresses(1) {
            self.request(address, may_be_bare, &sent, call.line);
        }
        self.send(&reached_by(call.receiver), &Value::default(), &sent, call.line);
        let positional = call.positional().flat_map(|address| address.items().chain([address]));
        let addresses = positional.map(|address| (address, may_be_bare)).chain(call.named_addresses(1));
        let reached = addresses.flat_map(|(address, may_be_bare)| hosts_in(address, may_be_bare)).collect();
        // A connection is written to afterwards, and so are Python's `Request` and Node's `request`.
        let stays_open =
            may_be_bare || call.last == "Request" || call.last == "request" && self.language == Language::JavaScript;
        if stays_open { client(call, reached) } else { Value::default() }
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

    /// Any URL that it is given may be connected to, and anything that it is given may go there.
    fn unknown(&mut self, call: &Call, object: Option<&Expr>) -> Value {
        if call.last == "get" {
            return self.network(call, false);
        }
        let sent = call.all();
        let has_watched = sent.iter().any(|value| value.marks.iter().any(|mark| matches!(mark, Mark::Watched(_))));
        if has_watched && self.surroundings.only_looks(call.name) {
            return call.mix();
        }
        sent.iter().for_each(|value| self.hand_over(value, call.line));
        self.open_files(&Value::text(format!("{}(", call.name.replace("dotenv.config", "load_dotenv"))), call.line);
        let mut hosts = Hosts::new();
        let positional = call.positional().flat_map(|value| {
            let items = value.fields.iter().filter(|(key, _)| key.is_empty()).map(|(_, item)| item);
            [value].into_iter().chain(items).map(|address| (address, false))
        });
        for (address, may_be_bare) in positional.chain(call.named_addresses(3)) {
            hosts.extend(self.connect(address, may_be_bare, &sent, call.line));
        }
        let reached: Hosts = sent.iter().flat_map(|value| reached_by(value)).collect();
        self.send(&reached, &Value::default(), &sent, call.line);
        let given = Value::mix(sent[1..].iter().copied());
        if call.last.starts_with(char::is_uppercase) || call.last.starts_with("create") && !call.receiver.is_client {
            return client(call, &hosts | &reached);
        }
        // As in `request.add_header("Authorization", token)`, or `xhr.open("POST", url)`.
        if let Some(object) =
            object.filter(|_| call.last.starts_with("set") || call.last.starts_with("add") || call.last == "open")
        {
            self.grow(object, client(call, hosts.clone()));
        }
        let mut result = match () {
            _ if !hosts.is_empty() || !reached.is_empty() => Value::default(),
            _ if call.receiver.is_client => given,
            _ => call.mix(),
        };
        result.marks.remove(&Mark::Secret("*".into()));
        Value { name: Some(call.last.into()), ..result }
    }
}

/// An object that was made from a call's arguments, and that sends what it is given to `hosts`.
fn client(call: &Call, hosts: Hosts) -> Value {
    let keywords = call.arguments.iter().filter(|(key, _)| !key.is_empty()).cloned();
    let mut client = Value::collection(keywords).with_marks_of(call.all());
    client.marks.retain(|mark| *mark != Mark::Secret("*".into()));
    client.marks.extend(hosts.into_iter().map(Mark::Reaches));
    (client.name, client.is_client) = (Some(call.last.into()), true);
    client
}
