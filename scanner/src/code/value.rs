//! What is known of a value without running the code.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::syntax::{ITEM, SPREAD};

/// Stands in a text for a part that is not known.
pub(super) const HOLE: &str = "{}";

// Past these a value is known less exactly. Its marks are always kept.
const MOST_TEXTS: usize = 24;
const MOST_FIELDS: usize = 200;
const LONGEST_JOIN: usize = 8192;
const DEEPEST: u8 = 4;

/// Something that went into a value. It stays with whatever is made from the value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Secret(Rc<str>),
    /// A URL at this host was written.
    Names(Rc<str>),
    /// It is a client or a request for this host.
    Reaches(Rc<str>),
    /// A constant was decoded or turned around.
    Hidden,
    /// The watched string of this number.
    Watched(usize),
}

/// The default is a value of which nothing is known.
#[derive(Clone, Default)]
pub(super) struct Value {
    /// The texts that it may be.
    pub(super) texts: Vec<Rc<str>>,
    pub(super) marks: BTreeSet<Mark>,
    /// The dotted name of something that the file doesn't define, such as `requests.get`.
    pub(super) name: Option<Rc<str>>,
    /// What a collection holds. A key can come more than once.
    pub(super) fields: Rc<[(Rc<str>, Value)]>,
    /// Whether it is an object that keeps its secrets to itself, as an API's client does.
    pub(super) is_client: bool,
    /// How many collections deep it is.
    pub(super) depth: u8,
}

impl Value {
    pub(super) fn text(text: impl Into<Rc<str>>) -> Self {
        Self { texts: vec![text.into()], ..Self::default() }
    }

    pub(super) fn named(name: &str) -> Self {
        Self { name: Some(name[name.ceil_char_boundary(name.len().saturating_sub(100))..].into()), ..Self::default() }
    }

    pub(super) fn marked(mut self, mark: Mark) -> Self {
        self.marks.insert(mark);
        self
    }

    pub(super) fn with_marks_of<'a>(mut self, others: impl IntoIterator<Item = &'a Self>) -> Self {
        others.into_iter().for_each(|other| self.marks.extend(other.marks.iter().cloned()));
        self
    }

    /// Something unknown that is made from these.
    pub(super) fn mix<'a>(values: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::default().with_marks_of(values)
    }

    pub(super) fn collection(entries: impl IntoIterator<Item = (Rc<str>, Self)>) -> Self {
        let (mut all, mut fields) = (Self::default(), Vec::new());
        for (key, mut value) in entries {
            all = all.with_marks_of([&value]);
            if &*key == SPREAD && !value.fields.is_empty() {
                all.depth = all.depth.max(value.depth);
                fields.extend(value.fields.iter().take(MOST_FIELDS.saturating_sub(fields.len())).cloned());
            } else if fields.len() < MOST_FIELDS {
                if value.depth == DEEPEST {
                    (value.fields, value.depth) = Default::default();
                }
                all.depth = all.depth.max(value.depth + 1);
                fields.push((if &*key == SPREAD { ITEM.into() } else { key }, value));
            }
        }
        // The last one stands for all that didn't fit.
        if let Some(last) = fields.get_mut(MOST_FIELDS - 1) {
            *last = (ITEM.into(), Self::mix([&all]));
        }
        Self { fields: fields.into(), ..all }
    }

    /// A value that may be this one or the other.
    pub(super) fn or(mut self, other: Self) -> Self {
        if self.fields.is_empty() {
            (self.fields, self.depth) = (other.fields, other.depth);
        } else if !other.fields.is_empty() && !Rc::ptr_eq(&self.fields, &other.fields) {
            let both = Self::collection(self.fields.iter().chain(other.fields.iter()).cloned());
            (self.fields, self.depth) = (both.fields, both.depth);
        }
        other.texts.into_iter().for_each(|text| self.add_text(text));
        self.marks.extend(other.marks);
        Self { name: self.name.or(other.name), is_client: self.is_client || other.is_client, ..self }
    }

    pub(super) fn any(values: impl IntoIterator<Item = Self>) -> Self {
        values.into_iter().fold(Self::default(), Self::or)
    }

    fn add_text(&mut self, text: Rc<str>) {
        if self.texts.len() < MOST_TEXTS && !self.texts.contains(&text) {
            self.texts.push(text);
        }
    }

    /// Whether it may be a text that is not among its `texts`.
    pub(super) fn is_crowded(&self) -> bool {
        self.texts.len() == MOST_TEXTS
    }

    /// Its texts, or one hole.
    pub(super) fn outlines(&self) -> Vec<Rc<str>> {
        if self.texts.is_empty() { vec![HOLE.into()] } else { self.texts.clone() }
    }

    /// What `combine` makes of each text of this and each of the other.
    pub(super) fn combined(self, other: &Self, combine: impl Fn(&str, &str) -> String) -> Self {
        let (own, others) = (self.outlines(), other.outlines());
        let mut all = Self { marks: self.marks, ..Self::default() }.with_marks_of([other]);
        // Each start comes once before any comes twice, since the start has the host.
        for (end, start) in others.iter().flat_map(|end| own.iter().map(move |start| (end, start))).take(2 * MOST_TEXTS)
        {
            let text = combine(start, end);
            all.add_text(text[..text.floor_char_boundary(LONGEST_JOIN)].into());
        }
        all
    }

    /// This followed by the other, as texts or as lists.
    pub(super) fn then(self, other: Self) -> Self {
        let is_list = |value: &Self| value.texts.is_empty() && !value.fields.is_empty();
        if is_list(&self) || is_list(&other) {
            return Self::collection([(SPREAD.into(), self), (SPREAD.into(), other)]);
        }
        self.combined(&other, |start, end| [start, end].concat())
    }

    pub(super) fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let join = |all: Self, part: Self| all.combined(&part, |start, end| [start, separator, end].concat());
        parts.into_iter().reduce(join).unwrap_or_else(|| Self::text(""))
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Self> {
        self.fields.iter().map(|(_, value)| value)
    }

    /// Any one of its items.
    pub(super) fn item(&self) -> Self {
        if self.fields.is_empty() { Self::mix([self]) } else { Self::any(self.items().cloned()) }
    }

    pub(super) fn field(&self, key: &str) -> Option<Self> {
        self.fields.iter().filter(|(own, _)| &**own == key).map(|(_, value)| value.clone()).reduce(Self::or)
    }

    /// Whether it is one of the file's own constants, with no unknown part.
    pub(super) fn is_constant(&self) -> bool {
        match &self.texts[..] {
            [] => !self.fields.is_empty() && self.items().all(|item| !item.texts.is_empty()),
            texts => texts.iter().all(|text| !text.contains(HOLE)),
        }
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &Rc<str>> {
        self.marks.iter().filter_map(|mark| if let Mark::Secret(name) = mark { Some(name) } else { None })
    }

    /// The work that copying it takes.
    pub(super) fn weight(&self) -> usize {
        1 + self.marks.len() + self.texts.iter().map(|text| 1 + text.len() / 64).sum::<usize>() + self.fields.len() / 4
    }
}
