//! The content rules, read from `rules/content.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Rule;

#[derive(Deserialize)]
pub(crate) struct ContentRule {
    #[serde(flatten)]
    pub(crate) rule: Rule,
    pub(crate) when: Vec<Clause>,
    #[serde(default)]
    pub(crate) by_host: bool,
    pub(crate) quotable: Option<Quotable>,
}

/// What a rule finds, where it may be quoted without harm.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Quotable {
    /// It does harm only if it is run.
    Command,
    /// It does harm if an agent reads it as an instruction.
    Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Clause {
    pub(crate) all: Vec<AnyOf>,
    #[serde(default)]
    pub(crate) within: usize,
    #[serde(rename = "in")]
    pub(crate) scope: Option<Scope>,
}

/// The names of signals, of which one must be there, and their own distance if they have one.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(crate) struct AnyOf(pub(crate) Vec<String>, pub(crate) Option<usize>);

impl From<String> for AnyOf {
    fn from(names: String) -> Self {
        let (names, within) = names.split_once('~').unwrap_or((&names, ""));
        Self(names.split('|').map(str::to_owned).collect(), within.parse().ok())
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Svg,
    Script,
    Hook,
    Command,
}

const SOURCE: &str = include_str!("../../rules/content.toml");

#[derive(Deserialize)]
struct Table<T> {
    rule: Vec<T>,
}

pub(crate) static ALL: LazyLock<Vec<ContentRule>> =
    LazyLock::new(|| toml::from_str::<Table<_>>(SOURCE).expect("the built-in rules are valid").rule);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Policy, Scan, SkillFile, SkillTree};

    #[derive(Deserialize)]
    struct Examples {
        id: String,
        example_file: Option<String>,
        finds: Vec<String>,
        quiet: Vec<String>,
    }

    #[test]
    fn every_rule_finds_its_examples_and_not_their_lookalikes() {
        let mut wrong = Vec::new();
        for rule in toml::from_str::<Table<Examples>>(SOURCE).unwrap().rule {
            assert!(!rule.finds.is_empty() && !rule.quiet.is_empty(), "{} lacks examples", rule.id);
            for (text, should_fire) in
                rule.finds.iter().map(|text| (text, true)).chain(rule.quiet.iter().map(|text| (text, false)))
            {
                let file = SkillFile { bytes: text.clone().into(), executable: false };
                let tree =
                    SkillTree([(rule.example_file.as_deref().unwrap_or("example.md").parse().unwrap(), file)].into());
                let scan = Scan::archive(&tree.zip().unwrap(), &Policy::default());
                if scan.report().findings.iter().any(|finding| finding.rule == rule.id) != should_fire {
                    wrong.push(format!("{}: {text}", rule.id));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}
