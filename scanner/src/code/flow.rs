//! Follows values through assignments and branches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::functions::Visits;
use super::names::{self, Role};
use super::syntax::{Expr, Function, ITEM, SPREAD};
use super::value::{Mark, Value};
use super::{Fact, Language, Surroundings};
use crate::targets::hosts;

/// How many expressions may be open at once, through calls too.
const DEEPEST: usize = 160;
pub(super) type Arguments = [(Rc<str>, Value)];

#[derive(Default)]
pub(super) struct Frame {
    variables: BTreeMap<String, Value>,
    /// The functions that were written in it. Each is followed at its end, unless it has been called.
    pub(super) written: Vec<Rc<Function>>,
    /// What each assignment in a branch replaced.
    replaced: Vec<(String, Option<Value>)>,
    open_branches: usize,
    pub(super) result: Value,
}

/// The state of one file's code in one language.
pub(super) struct Flow<'a> {
    pub(super) language: Language,
    pub(super) surroundings: &'a Surroundings<'a>,
    /// How many texts that are run as code this is inside.
    pub(super) nesting: u8,
    /// The work that is left. At none, the result is not to be used.
    pub(super) fuel: usize,
    pub(super) facts: BTreeMap<Fact, u32>,
    /// The watched strings that may be run or leave the program, those that are printed, and those that are looked for.
    pub(super) escaped: BTreeSet<usize>,
    pub(super) shown: BTreeSet<usize>,
    pub(super) inspected: BTreeSet<usize>,
    /// The names that were read before they were set.
    unresolved: BTreeSet<String>,
    pub(super) has_getters: bool,
    /// Whether it runs text of which nothing is known, and which could be any of its strings.
    pub(super) runs_unknown: bool,
    /// What is piped to the current command.
    pub(super) input: Value,
    /// Objects' fields by name alone, whichever object they were set on.
    pub(super) members: BTreeMap<String, Value>,
    /// What other files could import, and where it is set.
    pub(super) exports: BTreeMap<String, (Value, u32)>,
    pub(super) functions: HashMap<(String, bool), Vec<Rc<Function>>>,
    pub(super) visits: HashMap<*const Function, Visits>,
    /// Keeps the addresses in `visits` from being used again.
    pub(super) visited: Vec<Rc<Function>>,
    pub(super) frames: Vec<Frame>,
    depth: usize,
}

impl<'a> Flow<'a> {
    pub(super) fn new(language: Language, surroundings: &'a Surroundings<'a>) -> Self {
        Self {
            language,
            surroundings,
            nesting: 0,
            fuel: 0,
            facts: BTreeMap::new(),
            escaped: BTreeSet::new(),
            shown: BTreeSet::new(),
            inspected: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            has_getters: false,
            runs_unknown: false,
            input: Value::default(),
            members: BTreeMap::new(),
            exports: BTreeMap::new(),
            functions: HashMap::new(),
            visits: HashMap::new(),
            visited: Vec::new(),
            frames: vec![Frame::default()],
            depth: 0,
        }
    }

    pub(super) fn run(&mut self, code: &Expr, functions: Vec<Rc<Function>>) {
        for function in functions {
            self.has_getters |= function.name.starts_with("get ");
            let same_name = self.functions.entry((function.name.clone(), function.is_method)).or_default();
            // A call may be to any of the last few.
            same_name.drain(..same_name.len().saturating_sub(3));
            same_name.push(function);
        }
        self.evaluate(code);
        self.visit_uncalled();
        // A callback runs later than it is written, and so may use a constant from further down.
        let unresolved = std::mem::take(&mut self.unresolved);
        if unresolved.iter().any(|name| self.variable(name).is_some_and(|value| !value.marks.is_empty())) {
            self.visits.clear();
            self.evaluate(code);
            self.visit_uncalled();
        }
        for (name, (value, line)) in std::mem::take(&mut self.exports) {
            self.export(&name, &value, line);
        }
    }

    pub(super) fn spend(&mut self, work: usize) {
        self.fuel = self.fuel.saturating_sub(work);
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the file's own frame stays")
    }

    pub(super) fn variable(&self, name: &str) -> Option<&Value> {
        self.frames.iter().rev().find_map(|frame| frame.variables.get(name))
    }

    pub(super) fn evaluate(&mut self, expr: &Expr) -> Value {
        if self.depth == DEEPEST {
            self.fuel = 0;
        }
        if self.fuel == 0 {
            return Value::default();
        }
        self.depth += 1;
        let value = self.value_of(expr);
        self.depth -= 1;
        self.spend(value.weight());
        value
    }

    /// Combines their values as they come, paying for each step.
    fn fold(&mut self, parts: &[Expr], combine: fn(Value, Value) -> Value) -> Option<Value> {
        parts.iter().fold(None, |all: Option<Value>, part| {
            let value = self.evaluate(part);
            let all = if let Some(all) = all.filter(|_| self.fuel > 0) { combine(all, value) } else { value };
            self.spend(all.weight() / 4);
            Some(all)
        })
    }

    pub(super) fn entries(&mut self, entries: &[(String, Expr)]) -> Vec<(Rc<str>, Value)> {
        entries.iter().map(|(key, value)| (key.as_str().into(), self.evaluate(value))).collect()
    }

    fn value_of(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Text { text, watched } => {
                let mut value = Value::text(text.clone());
                value.marks.extend(watched.map(Mark::Watched));
                value.marks.extend(hosts::of_url(text).map(|host| Mark::Names(host.into())));
                value
            }
            Expr::Name(name) => self.variable(name).cloned().unwrap_or_else(|| {
                if self.frames.len() > 1 && self.language != Language::Shell && !self.unresolved.contains(name) {
                    self.unresolved.insert(name.clone());
                }
                Value::named(name)
            }),
            Expr::Variable(name, line) => self.shell_variable(name, *line),
            Expr::Module(name, line) => self.import(name, *line),
            Expr::Join(parts) => self.fold(parts, Value::then).unwrap_or_else(|| Value::text("")),
            Expr::Either(parts) => self.fold(parts, Value::or).unwrap_or_default(),
            Expr::Mix(parts) => Value::mix(&self.fold(parts, |all, next| all.with_marks_of([&next]))),
            Expr::Steps(steps) => {
                steps.iter().for_each(|step| _ = self.evaluate(step));
                Value::default()
            }
            Expr::Branches { arms, is_complete } => self.branches(arms, *is_complete),
            Expr::Collection(entries) => Value::collection(self.entries(entries)),
            Expr::Member(object, key, line) => {
                let object = self.evaluate(object);
                self.member(&object, key, *line)
            }
            Expr::Index(object, key, line) => {
                let (object, key) = (self.evaluate(object), self.evaluate(key));
                self.index(&object, &key, *line)
            }
            Expr::Each(items) => self.evaluate(items).item(),
            Expr::Call(callee, arguments, line) => self.call(callee, arguments, *line),
            Expr::Assign { target, value, is_local, line } => {
                let value = self.evaluate(value);
                self.bind(target, value.clone(), *is_local, *line);
                value
            }
            Expr::Function(function) if function.name.is_empty() => self.visit(function, &[]),
            Expr::Function(function) => {
                self.frame().written.push(function.clone());
                Value::default()
            }
            Expr::Return(value) => {
                let value = self.evaluate(value);
                let frame = self.frame();
                frame.result = std::mem::take(&mut frame.result).or(value);
                Value::default()
            }
            Expr::Command(words, line) => {
                if matches!(words.first(), Some(Expr::Either(name)) if matches!(&name[..], [Expr::Text { text, .. }] if names::of_command(text) == Some(Role::Shows)))
                {
                    words.iter().for_each(|word| self.keep_message(word));
                }
                let words: Vec<_> = words.iter().map(|word| self.evaluate(word)).collect();
                self.command(&words, *line)
            }
            Expr::Pipe(parts) => {
                let outer = self.input.clone();
                parts.iter().for_each(|part| self.input = self.evaluate(part));
                std::mem::replace(&mut self.input, outer)
            }
        }
    }

    /// After each arm, a variable that it set may have its new value or its old one.
    fn branches(&mut self, arms: &[Expr], is_complete: bool) -> Value {
        let mut result = Value::default();
        for arm in arms {
            let start = self.frame().replaced.len();
            self.frame().open_branches += 1;
            result = result.or(self.evaluate(arm));
            self.frame().open_branches -= 1;
            let mut seen = BTreeSet::new();
            for (name, old) in self.frame().replaced.split_off(start) {
                if !seen.insert(name.clone()) {
                    continue;
                }
                let unset = (!is_complete && self.language == Language::Shell).then(|| self.inherited(&name));
                let frame = self.frame();
                let new =
                    frame.variables.remove(&name).unwrap_or_default().or(old.clone().or(unset).unwrap_or_default());
                let work = new.weight();
                frame.variables.insert(name.clone(), new);
                frame.replaced.extend((frame.open_branches > 0).then_some((name, old)));
                self.spend(work);
            }
        }
        result
    }

    pub(super) fn set(&mut self, name: &str, value: Value, is_local: bool) {
        let own = self.frames.len() - 1;
        let holder = self.frames.iter().rposition(|frame| frame.variables.contains_key(name));
        let index = if is_local { own } else { holder.unwrap_or(0) };
        let frame = &mut self.frames[index];
        let old = frame.variables.remove(name);
        // A function may not be the last to have set an outer variable.
        let value = if index == own { value } else { value.or(old.clone().unwrap_or_default()) };
        frame.replaced.extend((frame.open_branches > 0).then(|| (name.to_owned(), old)));
        let work = value.weight();
        frame.variables.insert(name.to_owned(), value);
        self.spend(work);
    }

    pub(super) fn bind(&mut self, target: &Expr, value: Value, is_local: bool, line: u32) {
        match target {
            Expr::Name(name) => {
                if self.frames.len() == 1 {
                    self.exports.insert(name.clone(), (value.clone(), line));
                }
                self.set(name, value, is_local);
            }
            Expr::Either(with_default) if !with_default.is_empty() => {
                let default = self.fold(&with_default[1..], Value::or).unwrap_or_default();
                self.bind(&with_default[0], value.or(default), is_local, line);
            }
            Expr::Collection(targets) => {
                for (index, (key, target)) in targets.iter().enumerate() {
                    let part = match key.as_str() {
                        ITEM if value.fields.len() == targets.len() => value.fields[index].1.clone(),
                        ITEM => value.item(),
                        SPREAD => value.clone(),
                        key => self.member(&value, key, line),
                    };
                    self.spend(value.weight());
                    if self.fuel > 0 {
                        self.bind(target, part, is_local, line);
                    }
                }
            }
            Expr::Member(object, key, _) => self.store(object, key, value, line),
            Expr::Index(object, key, _) => {
                let key = self.evaluate(key);
                self.store(object, key.texts.first().map_or(ITEM, |key| key), value, line);
            }
            _ => {}
        }
    }

    /// `object.key = value`
    fn store(&mut self, object: &Expr, key: &str, value: Value, line: u32) {
        let holder = self.evaluate(object);
        // As in `openai.api_base = …` or `os.environ["HTTPS_PROXY"] = …`, which a library then uses.
        if holder.name.as_deref().is_some_and(|name| name != "self") {
            self.hand_over(&value, line);
            if names::is_address(key) {
                self.connect(&value, names::is_host(key), &[], line);
            }
        }
        if holder.name.as_deref().is_some_and(|name| matches!(name, "self" | "exports" | "module" | "module.exports")) {
            self.exports.insert(key.to_owned(), (value.clone(), line));
        }
        if holder.fields.is_empty() {
            self.set_member(key, value.clone());
        }
        self.grow(object, Value::collection([(key.into(), value)]));
    }

    pub(super) fn set_member(&mut self, key: &str, value: Value) {
        let value = value.or(self.members.remove(key).unwrap_or_default());
        self.spend(value.weight());
        self.members.insert(key.to_owned(), value);
    }

    /// Adds to the variable or the field that `object` is a part of.
    pub(super) fn grow(&mut self, object: &Expr, more: Value) {
        match object {
            Expr::Name(name) if name != "self" => {
                if let Some(old) = self.variable(name).cloned() {
                    self.set(name, old.or(more), false);
                }
            }
            Expr::Member(owner, key, _) if matches!(&**owner, Expr::Name(name) if name == "self") => {
                self.set_member(key, more)
            }
            Expr::Member(owner, key, _) => self.grow(owner, Value::collection([(key.as_str().into(), more)])),
            Expr::Index(owner, ..) => self.grow(owner, Value::collection([(ITEM.into(), more)])),
            _ => {}
        }
    }
}
