//! A skill's grant and its wallet grant, each beside what the skill asks for.

use registry_client::{Error, Result};
use registry_runtime::{Grant, Power, Runtime, Skill, WalletGrant};
use serde_json::{Map, Value, json};

use super::page::{self, Reply, Visit};
use crate::commands::permissions::{WALLET, cell};

pub(super) struct Row {
    pub(super) power: Power,
    pub(super) is_requested: bool,
    pub(super) is_granted: bool,
}

pub(super) struct Grants {
    pub(super) rows: Vec<Row>,
    pub(super) suspended: Vec<String>,
}

impl Grants {
    pub(super) fn of(runtime: &Runtime, skill: &Skill) -> Result<Self> {
        let (requested, standing) = (runtime.requested_grant(skill)?, runtime.standing(skill)?);
        let wanted = requested.iter().filter(|power| !standing.granted.covers(power));
        let row = |power: &Power| Row {
            is_requested: requested.covers(power),
            is_granted: standing.granted.covers(power),
            power: power.clone(),
        };
        let rows = standing.granted.iter().chain(wanted).map(row).collect();
        Ok(Self { rows, suspended: standing.suspended.iter().map(|it| it.message.clone()).collect() })
    }
}

fn power(visit: &Visit) -> Result<Power> {
    Power::new(visit.field("kind"), visit.field("value").trim())
}

pub(super) fn add(visit: &Visit) -> Result<Reply> {
    let ((runtime, skill), power) = (visit.skill()?, power(visit)?);
    runtime.grant(&skill, &Grant::from_iter([power.clone()]))?;
    page::done(format!("The scripts of {} may {power}.", skill.name), page::skill_link(&skill))
}

/// With no power named, it takes the whole grant, suspended parts too.
pub(super) fn remove(visit: &Visit) -> Result<Reply> {
    let (runtime, skill) = visit.skill()?;
    let powers = if visit.field("kind").is_empty() { Vec::new() } else { vec![power(visit)?] };
    runtime.revoke_grant(&skill.name, &powers)?;
    page::done(format!("That is no longer granted to {}.", skill.name), page::skill_link(&skill))
}

#[derive(PartialEq)]
pub(super) enum Input {
    List,
    Amount,
    Number,
    Switch,
}

/// One for each key of [`WALLET`].
const INPUTS: [(&str, Input); WALLET.len()] = [
    ("Actions", Input::List),
    ("Roles", Input::List),
    ("Wallets", Input::List),
    ("Chains", Input::List),
    ("Signed by", Input::List),
    ("Mints to spend", Input::List),
    ("Mints to receive", Input::List),
    ("Most per request, in base units", Input::Amount),
    ("Most slippage, in basis points", Input::Number),
    ("With no confirmation", Input::Switch),
    ("On a schedule", Input::Switch),
];

pub(super) struct WalletRow {
    pub(super) key: &'static str,
    pub(super) label: &'static str,
    pub(super) is_switch: bool,
    pub(super) requested: String,
    pub(super) granted: String,
}

pub(super) struct Wallet {
    pub(super) is_requested: bool,
    pub(super) is_granted: bool,
    pub(super) rows: Vec<WalletRow>,
}

impl Wallet {
    /// The form never starts from what the skill asks for: a person types each limit.
    pub(super) fn of(runtime: &Runtime, skill: &Skill, registries: &[String]) -> Result<Self> {
        let (requested, granted) = (json!(skill.requested().wallet_actions), runtime.wallet_grant(&skill.name)?);
        let form =
            granted.as_ref().map_or_else(|| json!({ "roles": ["agent"], "registries": registries }), |it| json!(it));
        let row = |(key, (label, input)): (&'static str, (&'static str, Input))| WalletRow {
            key,
            label,
            is_switch: input == Input::Switch,
            requested: cell(&requested[key]),
            granted: Some(cell(&form[key])).filter(|text| text != "-").unwrap_or_default(),
        };
        let rows = WALLET.into_iter().zip(INPUTS).map(row).collect();
        Ok(Self { is_requested: !requested.is_null(), is_granted: granted.is_some(), rows })
    }
}

fn wallet_grant(visit: &Visit) -> Result<WalletGrant> {
    let mut fields = Map::new();
    for (key, (label, input)) in WALLET.into_iter().zip(INPUTS) {
        let text = visit.field(key).trim();
        let value = match input {
            _ if text.is_empty() => continue,
            Input::List => text.split([',', ' ']).filter(|word| !word.is_empty()).collect(),
            Input::Amount => text.into(),
            Input::Number => text
                .parse::<u32>()
                .map_err(|_| Error::failed(format!("{label}: `{text}` is not a whole number")))?
                .into(),
            Input::Switch => Value::Bool(true),
        };
        fields.insert(key.to_owned(), value);
    }
    serde_json::from_value(fields.into()).map_err(|error| Error::failed(format!("that is not a wallet grant: {error}")))
}

pub(super) fn set_wallet(visit: &Visit) -> Result<Reply> {
    let (runtime, skill) = visit.skill()?;
    let grant = visit.field("remove").is_empty().then(|| wallet_grant(visit)).transpose()?;
    runtime.set_wallet_grant(&skill.name.parse()?, grant.as_ref())?;
    page::done(
        if grant.is_some() { "The wallet grant is saved." } else { "The wallet grant is removed." },
        page::skill_link(&skill),
    )
}
