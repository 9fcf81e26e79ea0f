//! Follows calls into a file's own functions.

use std::rc::Rc;

use super::Language;
use super::flow::{Arguments, Flow, Frame};
use super::syntax::{Function, ITEM};
use super::value::Value;

/// How many of the file's own calls may be open at once.
const MOST_FRAMES: usize = 7;
/// How often one function is followed for arguments that may matter. Later calls count as unknown ones.
const MOST_VISITS: usize = 40;

#[derive(Default)]
pub(super) struct Visits {
    count: usize,
    is_open: bool,
    result: Value,
}

impl Flow<'_> {
    /// Follows a call into the file's own function of this name. None if there is none, or it can't be followed.
    pub(super) fn call_own(&mut self, name: &str, is_method: bool, arguments: &Arguments) -> Option<Value> {
        let may_matter = |(_, value): &(_, Value)| {
            !value.marks.is_empty() || value.texts.iter().any(|text| !text.contains(' ') && text.contains(['.', '_']))
        };
        let (matters, mut result) = (arguments.iter().any(may_matter), Value::default());
        for function in self.functions.get(&(name.to_owned(), is_method))?.clone() {
            let visits = self.visits.entry(Rc::as_ptr(&function)).or_default();
            let value = match visits.count {
                _ if visits.is_open => Value::mix(arguments.iter().map(|(_, value)| value)),
                2.. if !matters => visits.result.clone(),
                count if count >= MOST_VISITS || self.frames.len() > MOST_FRAMES => return None,
                _ => self.visit(&function, arguments),
            };
            result = result.or(value);
        }
        Some(result)
    }

    /// Goes through a function's body with these arguments, and gives what it returns.
    pub(super) fn visit(&mut self, function: &Rc<Function>, arguments: &Arguments) -> Value {
        self.spend(function.parameters.len() * (1 + arguments.len()));
        if self.fuel == 0 {
            return Value::default();
        }
        self.frames.push(Frame::default());
        let mut positional = arguments.iter().filter(|(key, _)| &**key == ITEM).map(|(_, value)| value.clone());
        if self.language == Language::Shell {
            self.set("@", Value::collection(arguments.iter().cloned()), true);
            (1..10).for_each(|number| self.set(&number.to_string(), positional.next().unwrap_or_default(), true));
        }
        for (index, (name, target)) in function.parameters.iter().enumerate() {
            let keyword = arguments.iter().find(|(key, _)| !name.is_empty() && &**key == name);
            let mut value = keyword.map(|(_, value)| value.clone()).or_else(|| positional.next());
            // The last parameter may be one that takes all the others, as `**options` does.
            if index + 1 == function.parameters.len() {
                let is_spare = |key: &str| key != ITEM && function.parameters.iter().all(|(name, _)| name != key);
                let spare = arguments.iter().filter(|(key, _)| is_spare(key)).cloned();
                let spare = Value::collection(spare.chain(positional.by_ref().map(|value| (ITEM.into(), value))));
                value = if spare.fields.is_empty() { value } else { Some(value.unwrap_or_default().or(spare)) };
            }
            let unknown = || Value::named(name).or(self.members.get(name).cloned().unwrap_or_default());
            let value = value.unwrap_or_else(unknown);
            self.bind(target, value, true, function.line);
        }
        let visits = self.visits.entry(Rc::as_ptr(function)).or_default();
        (visits.count, visits.is_open) = (visits.count + 1, true);
        self.visited.extend((visits.count == 1).then(|| function.clone()));
        self.evaluate(&function.body);
        self.visit_uncalled();
        let result = self.frames.pop().unwrap_or_default().result;
        let visits = self.visits.entry(Rc::as_ptr(function)).or_default();
        visits.is_open = false;
        if visits.count == 1 || arguments.is_empty() {
            visits.result = result.clone();
        }
        result
    }

    pub(super) fn visit_uncalled(&mut self) {
        for function in std::mem::take(&mut self.frame().written) {
            if self.fuel > 0 && self.visits.get(&Rc::as_ptr(&function)).is_none_or(|visits| visits.count == 0) {
                let result = self.visit(&function, &[]);
                self.exports.insert(function.name.clone(), (result, function.line));
            }
        }
    }
}
