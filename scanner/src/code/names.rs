//! What is known of calls, commands and their arguments by name, from `rules/calls.toml`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use serde::Deserialize;

/// The file says what each means.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Requests,
    Connects,
    Runs,
    Evaluates,
    Shows,
    Inspects,
    Keeps,
    Paths,
    Decodes,
    Reverses,
    Adds,
    Options,
    Wraps,
    Pulls,
}

#[derive(Deserialize)]
#[serde(from = "HashMap<Role, Vec<String>>")]
struct Roles(HashMap<String, Role>);

impl From<HashMap<Role, Vec<String>>> for Roles {
    fn from(lists: HashMap<Role, Vec<String>>) -> Self {
        Self(lists.into_iter().flat_map(|(role, names)| names.into_iter().map(move |name| (name, role))).collect())
    }
}

#[derive(Deserialize)]
struct Words {
    addresses: HashSet<String>,
    labels: HashSet<String>,
}

#[derive(Deserialize)]
struct Table {
    calls: Roles,
    commands: Roles,
    names: Words,
}

const SOURCE: &str = include_str!("../../rules/calls.toml");
static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(SOURCE).expect("the built-in names are valid"));

pub(super) fn of_call(dotted: &str) -> Option<Role> {
    let dotted = dotted.to_ascii_lowercase();
    let mut parts = dotted.rsplit('.');
    let (last, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let (both, any) = (&dotted[dotted.len().saturating_sub(owner.len() + 1 + last.len())..], [owner, ".*"].concat());
    [both, &any, last].iter().find_map(|name| TABLE.calls.0.get(*name).copied()).or_else(|| match last {
        _ if last.ends_with("error") || last.ends_with("exception") || last.starts_with("print") => Some(Role::Shows),
        _ if last.starts_with("assert") || last.starts_with("mock") || owner == "assert" => Some(Role::Inspects),
        _ => None,
    })
}

pub(super) fn of_command(program: &str) -> Option<Role> {
    TABLE.commands.0.get(program).copied()
}

/// The words of `baseURL`, `base_url` or `--base-url`, in lowercase.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in name.chars().take(80) {
        spaced.extend((c.is_ascii_uppercase() && last.is_ascii_lowercase()).then_some(' '));
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        last = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether what is passed under this name is content, or an address for somebody else.
pub(super) fn is_label(name: &str) -> bool {
    words(name).iter().any(|word| TABLE.names.labels.contains(word))
}

/// Whether what is passed under this name is an address to connect to.
pub(super) fn is_address(name: &str) -> bool {
    words(name).last().is_some_and(|last| TABLE.names.addresses.contains(last)) && !is_label(name)
}

/// Whether the address under this name may have no scheme.
pub(super) fn is_host(name: &str) -> bool {
    words(name).last().is_some_and(|last| ["host", "hostname", "server"].contains(&last.as_str())) && !is_label(name)
}

#[test]
fn no_name_has_two_roles() {
    let lists: HashMap<String, HashMap<String, Vec<String>>> = toml::from_str(SOURCE).unwrap();
    let listed = |table: &str| lists[table].values().flatten().count();
    assert_eq!((listed("calls"), listed("commands")), (TABLE.calls.0.len(), TABLE.commands.0.len()));
}
