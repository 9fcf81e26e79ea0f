//! The few forms that shell, Python and JavaScript are reduced to, so that one interpreter can follow all three.

use std::rc::Rc;

/// The key of a list's item, or of a positional argument.
pub(super) const ITEM: &str = "";
/// The key of a collection that is spread into another.
pub(super) const SPREAD: &str = "...";

/// An expression or a statement. A number is a line of the file.
pub(super) enum Expr {
    /// A constant. `watched` is its place in the list of strings that the caller asked about.
    Text {
        text: Rc<str>,
        watched: Option<usize>,
    },
    Name(String),
    /// A shell's `$NAME`, which comes from the environment unless the script has set it.
    Variable(String, u32),
    /// What an import or `require` gives.
    Module(String, u32),
    /// Texts one after another.
    Join(Vec<Expr>),
    /// Any one of these. As an assignment's target: a target and its default.
    Either(Vec<Expr>),
    /// Something unknown that is made from these.
    Mix(Vec<Expr>),
    /// These in order, for no value.
    Steps(Vec<Expr>),
    /// Code that may not run. If it `is_complete`, one of the arms does.
    Branches {
        arms: Vec<Expr>,
        is_complete: bool,
    },
    /// A list, a dictionary or an object.
    Collection(Vec<(String, Expr)>),
    Member(Box<Expr>, String, u32),
    Index(Box<Expr>, Box<Expr>, u32),
    /// Any item of a collection, as a loop takes them.
    Each(Box<Expr>),
    Call(Box<Expr>, Vec<(String, Expr)>, u32),
    Assign {
        target: Box<Expr>,
        value: Box<Expr>,
        is_local: bool,
        line: u32,
    },
    /// Where a function is written.
    Function(Rc<Function>),
    Return(Box<Expr>),
    /// A program and its arguments. Its value is what it prints.
    Command(Vec<Expr>, u32),
    /// The value of each is the input of the next.
    Pipe(Vec<Expr>),
}

pub(super) struct Function {
    /// Empty for a callback. A constructor has its class's name, and a getter has `get ` before its own.
    pub(super) name: String,
    pub(super) is_method: bool,
    /// Each is an assignment's target, under the name that a keyword argument has for it.
    pub(super) parameters: Vec<(String, Expr)>,
    pub(super) body: Expr,
    pub(super) line: u32,
}

impl Expr {
    pub(super) fn unknown() -> Self {
        Self::Mix(Vec::new())
    }

    pub(super) fn text(text: &str) -> Self {
        Self::Text { text: text.into(), watched: None }
    }

    pub(super) fn maybe(code: Self) -> Self {
        Self::Branches { arms: vec![code], is_complete: false }
    }

    pub(super) fn list(items: Vec<Self>) -> Self {
        Self::Collection(items.into_iter().map(|item| (ITEM.to_owned(), item)).collect())
    }

    /// A field of the object that a method belongs to.
    pub(super) fn own_field(name: &str, line: u32) -> Self {
        Self::Member(Box::new(Self::Name("self".to_owned())), name.to_owned(), line)
    }

    pub(super) fn assign(target: Self, value: Self, is_local: bool, line: u32) -> Self {
        Self::Assign { target: Box::new(target), value: Box::new(value), is_local, line }
    }

    pub(super) fn method(self, name: &str, arguments: Vec<Self>, line: u32) -> Self {
        let arguments = arguments.into_iter().map(|argument| (ITEM.to_owned(), argument)).collect();
        Self::Call(Box::new(Self::Member(Box::new(self), name.to_owned(), line)), arguments, line)
    }
}
