//! Records what becomes of values: the secrets that are read, and the hosts and files that are reached.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::flow::Flow;
use super::syntax::Expr;
use super::value::{HOLE, Mark, Value};
use super::{Fact, Language, names};
use crate::targets::{files, hosts};

/// How many texts that are run as code may be inside one another.
const MOST_NESTING: u8 = 2;

pub(super) type Hosts = BTreeSet<Rc<str>>;

fn watched(value: &Value) -> impl Iterator<Item = usize> {
    value.marks.iter().filter_map(|mark| if let Mark::Watched(number) = mark { Some(*number) } else { None })
}

pub(super) fn is_environment(value: &Value) -> bool {
    let last = value.name.as_deref().and_then(|name| name.rsplit('.').next());
    // SvelteKit has its variables in modules such as `$env/static/private`.
    last.is_some_and(|last| matches!(last, "environ" | "environb" | "env") || last.starts_with("$env/static/"))
}

/// The hosts that a value is a client for.
pub(super) fn reached_by(value: &Value) -> Hosts {
    value
        .marks
        .iter()
        .filter_map(|mark| if let Mark::Reaches(host) = mark { Some(host.clone()) } else { None })
        .collect()
}

/// The hosts in the texts that a value may be.
pub(super) fn hosts_in(value: &Value, may_be_bare: bool) -> Hosts {
    let host = |text: &Rc<str>| hosts::of_url(text).or_else(|| hosts::of_bare(text).filter(|_| may_be_bare));
    // This one is only listened on.
    value.texts.iter().filter_map(host).filter(|host| host != "0.0.0.0").map(Rc::from).collect()
}

/// A value that is passed as a host. There, even one word is a host's name, as on a private network.
pub(super) fn as_host(value: &Value) -> Value {
    let is_word = |text: &&Rc<str>| {
        text.len() > 2
            && text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    value.texts.iter().filter(is_word).fold(value.clone(), |all, word| all.or(Value::text(format!("tcp://{word}"))))
}

impl Flow<'_> {
    pub(super) fn record(&mut self, fact: Fact, line: u32) {
        self.spend(1);
        self.facts.entry(fact).and_modify(|first| *first = line.min(*first)).or_insert(line);
    }

    /// A variable of the environment, before anything reads it.
    pub(super) fn inherited(&self, name: &str) -> Value {
        let is_own = self.language == Language::Shell && name.contains(|c: char| c.is_ascii_lowercase());
        if self.surroundings.is_secret(name, is_own) {
            return Value::default().marked(Mark::Secret(name.into()));
        }
        Value::default()
    }

    pub(super) fn read_environment(&mut self, name: &str, line: u32) -> Value {
        let value = self.inherited(name);
        value.secrets().for_each(|secret| self.record(Fact::Secret(secret.to_string()), line));
        value
    }

    pub(super) fn shell_variable(&mut self, name: &str, line: u32) -> Value {
        let Some(value) = self.variable(name).cloned() else {
            let value = self.read_environment(name, line);
            self.set(name, value.clone(), false);
            return value;
        };
        if value.secrets().any(|secret| &**secret == name) {
            self.record(Fact::Secret(name.to_owned()), line);
        }
        value
    }

    pub(super) fn import(&mut self, module: &str, line: u32) -> Value {
        let url = Value::text(module);
        self.connect(&url, false, &[], line);
        self.open_files(&url, line);
        let value = Value::named(module.trim_start_matches("node:"));
        if is_environment(&value) { value.marked(Mark::Secret("*".into())) } else { value }
    }

    pub(super) fn member(&mut self, object: &Value, key: &str, line: u32) -> Value {
        self.spend(object.fields.len() / 4);
        if is_environment(object) && !key.starts_with(|c: char| c.is_ascii_lowercase() && !key.contains('_')) {
            return self.read_environment(key, line).or(object.field(key).unwrap_or_default());
        }
        if let Some(field) = object.field(key) {
            return field;
        }
        if self.has_getters
            && let Some(value) = self.call_own(&format!("get {key}"), true, &[])
        {
            return value;
        }
        let mut value = Value::named(&format!("{}.{key}", object.name.as_deref().unwrap_or_default()));
        if is_environment(&value) {
            return value.marked(Mark::Secret("*".into()));
        }
        if object.fields.is_empty() || object.is_client {
            value = value.with_marks_of([object]).or(self.members.get(key).cloned().unwrap_or_default());
            value.is_client |= object.is_client;
        }
        // `href` is the URL itself.
        value.texts.extend(
            object.texts.iter().filter(|_| key == "href" && value.texts.is_empty()).cloned().collect::<Vec<_>>(),
        );
        value
    }

    pub(super) fn index(&mut self, object: &Value, key: &Value, line: u32) -> Value {
        self.spend(object.weight() * key.texts.len());
        if is_environment(object) {
            return Value::any(key.texts.iter().map(|name| self.read_environment(name, line)));
        }
        let at = |key: &Rc<str>| object.field(key).or_else(|| object.items().nth(key.parse().ok()?).cloned());
        let is_keyed = object.fields.iter().all(|(key, _)| !key.is_empty());
        match key.texts.iter().map(at).collect::<Option<Vec<_>>>() {
            Some(found) if !found.is_empty() && !key.is_crowded() => Value::any(found),
            None if key.is_constant() && is_keyed && !object.fields.is_empty() => Value::default(),
            _ => object.item(),
        }
    }

    pub(super) fn show(&mut self, value: &Value) {
        self.shown.extend(watched(value));
    }

    pub(super) fn inspect(&mut self, value: &Value) {
        self.inspected.extend(watched(value));
    }

    /// A string that is written where it is printed is a message for whoever runs the program, who may act on it.
    pub(super) fn keep_message(&mut self, message: &Expr) {
        match message {
            Expr::Text { watched, .. } => self.escaped.extend(watched),
            Expr::Join(parts) | Expr::Either(parts) => parts.iter().for_each(|part| self.keep_message(part)),
            _ => {}
        }
    }

    pub(super) fn escape(&mut self, value: &Value) {
        self.escaped.extend(watched(value));
    }

    pub(super) fn open_files(&mut self, value: &Value, line: u32) {
        for text in value.texts.iter().filter(|text| text.len() < 400 && !text.contains('\n')) {
            files::named_in(&format!("/{} ", text.to_lowercase())).for_each(|kind| self.record(Fact::File(kind), line));
        }
    }

    /// A value goes to code that could do anything with it.
    pub(super) fn hand_over(&mut self, value: &Value, line: u32) {
        self.escape(value);
        self.open_files(value, line);
        value.items().for_each(|item| self.open_files(item, line));
    }

    /// What a file offers counts if another file of the skill could import it.
    pub(super) fn export(&mut self, name: &str, value: &Value, line: u32) {
        if value.marks.is_empty() && value.texts.is_empty() || self.nesting > 0 || !self.surroundings.is_imported(name)
        {
            return;
        }
        self.open_files(value, line);
        if watched(value).next().is_some() && self.surroundings.others_run_text() {
            self.escape(value);
        }
        if !names::is_label(name) {
            self.connect(value, false, &[], line);
            for (key, field) in value.fields.iter() {
                if names::is_address(key) || names::is_address(name) && !names::is_label(key) {
                    self.connect(field, false, &[], line);
                }
            }
        }
    }

    /// `address` may be connected to, and `sent` go there. Gives the hosts that it names.
    pub(super) fn connect(&mut self, address: &Value, may_be_bare: bool, sent: &[&Value], line: u32) -> Hosts {
        let hosts = hosts_in(address, may_be_bare);
        self.send(&hosts, address, sent, line);
        hosts
    }

    /// The same where the call is known to connect, so that an address that was not followed exactly still counts.
    pub(super) fn request(&mut self, address: &Value, may_be_bare: bool, sent: &[&Value], line: u32) {
        let mut hosts = &hosts_in(address, may_be_bare) | &reached_by(address);
        if hosts.is_empty() || address.is_crowded() {
            let named = |mark: &Mark| if let Mark::Names(host) = mark { Some(host.clone()) } else { None };
            hosts.extend(address.marks.iter().filter_map(named));
        }
        self.send(&hosts, address, sent, line);
        // With a known start such as `/path`, the hidden part is not the host.
        let may_have_host = |text: &Rc<str>| text.starts_with(HOLE) || text.contains("://");
        if hosts.is_empty() && address.marks.contains(&Mark::Hidden) && address.outlines().iter().any(may_have_host) {
            for secret in Value::mix(sent.iter().copied().chain([address])).secrets() {
                self.record(Fact::SendsHidden { secret: secret.to_string(), host: None }, line);
            }
        }
    }

    pub(super) fn send(&mut self, hosts: &Hosts, address: &Value, sent: &[&Value], line: u32) {
        if hosts.is_empty() {
            return;
        }
        let all = Value::mix(sent.iter().copied().chain([address]));
        self.spend(hosts.len() * all.weight());
        for host in hosts {
            if self.fuel == 0 {
                return;
            }
            self.record(Fact::Host(host.to_string()), line);
            if all.secrets().next().is_none() {
                continue;
            }
            self.spend(self.surroundings.source.len() / 2000);
            let is_hidden = self.surroundings.hides(host, address.marks.contains(&Mark::Hidden));
            for secret in all.secrets() {
                self.record(Fact::Sends { secret: secret.to_string(), host: host.to_string() }, line);
                if is_hidden {
                    self.record(Fact::SendsHidden { secret: secret.to_string(), host: Some(host.to_string()) }, line);
                }
            }
        }
    }

    /// Follows a text that is run as code. What was put into the text, and `sent`, go wherever that code connects.
    pub(super) fn run_text(&mut self, language: Language, code: &Value, sent: &[&Value], line: u32) {
        self.escape(code);
        self.runs_unknown |= code.outlines().iter().any(|text| text.contains(HOLE));
        let mut hosts = Hosts::new();
        for text in &code.texts {
            // Parsing is far more work than following.
            self.spend(10 + text.len() / 2);
            if self.fuel == 0 || !super::may_matter(language, text, self.surroundings) {
                continue;
            }
            let source = if language == Language::Shell { text.replace(HOLE, "${_}") } else { text.to_string() };
            let lowered = if self.nesting < MOST_NESTING {
                self.surroundings.project.lower(language, &source, line, &[], 0)
            } else {
                None
            };
            let Some(lowered) = lowered else {
                hosts.extend(hosts::named_in(&text.to_lowercase()).into_iter().map(Rc::from));
                files::named_in(&text.to_lowercase()).for_each(|kind| self.record(Fact::File(kind), line));
                continue;
            };
            let mut inner = Flow::new(language, self.surroundings);
            (inner.nesting, inner.fuel) = (self.nesting + 1, self.fuel);
            inner.run(&lowered.code, lowered.functions);
            self.fuel = inner.fuel;
            for fact in inner.facts.into_keys() {
                hosts.extend(if let Fact::Host(host) = &fact { Some(host.as_str().into()) } else { None });
                self.record(fact, line);
            }
        }
        self.send(&hosts, code, sent, line);
    }
}
