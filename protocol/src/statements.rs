//! What a registry says of its policy, its assignments and its collections.
//!
//! Each statement is salted JSON. An index lists their hashes, and a line of the signed head has the index's hash. So a
//! reader can check the statements that it is shown, learns nothing of the others, and can't be given old ones with a
//! fresh head.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Handle, Hash, InvalidValue, Review, Selector, SkillName, VerifyError, Version};

/// Whom a collection is assigned to. The narrowest sorts last.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Audience {
    /// All who use the registry.
    Everyone,
    /// The members of a team.
    Team(Handle),
    /// One user.
    User(Handle),
}

impl FromStr for Audience {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.split_once(':') {
            None if text == "everyone" => Ok(Self::Everyone),
            Some(("team", team)) => team.parse().map(Self::Team),
            Some(("user", user)) => user.parse().map(Self::User),
            _ => Err(InvalidValue::new("audience", text, "write everyone, team:NAME or user:NAME")),
        }
    }
}

impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everyone => f.write_str("everyone"),
            Self::Team(team) => write!(f, "team:{team}"),
            Self::User(user) => write!(f, "user:{user}"),
        }
    }
}

travels_as_text!(Audience);

/// A reviewer's word that a release may have all that it asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CentralApproval {
    /// The approved version.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub version: Version,
    /// Its release's [`statement_hash`](crate::Envelope::statement_hash).
    pub statement: Hash,
    /// Who approved it, and why. It is never the one who published it.
    #[serde(flatten)]
    pub review: Review,
}

/// One skill of a collection.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedMember {
    pub name: SkillName,
    pub range: Selector,
    pub approvals: Vec<CentralApproval>,
}

#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Statement {
    Policy {
        text: String,
    },
    Assignment {
        audience: Audience,
        collections: Vec<SkillName>,
    },
    /// Its members are statements of their own, since a reader may not be allowed to know of some.
    Collection {
        name: SkillName,
        private: bool,
        members: Vec<Hash>,
    },
    Member {
        collection: SkillName,
        #[serde(flatten)]
        member: SignedMember,
    },
}

#[derive(Serialize, Deserialize)]
struct Salted<T> {
    v: u32,
    salt: String,
    #[serde(flatten)]
    statement: T,
}

fn fault(cause: impl ToString) -> VerifyError {
    VerifyError::Assignments(cause.to_string())
}

impl Statement {
    pub const POLICY: &str = "policy";

    /// What it is about. A later statement with the same subject replaces it.
    pub fn subject(&self) -> String {
        match self {
            Self::Policy { .. } => Self::POLICY.to_owned(),
            Self::Assignment { audience, .. } => audience.to_string(),
            Self::Collection { name, .. } => format!("collection:{name}"),
            Self::Member { collection, member } => format!("member:{collection}/{}", member.name),
        }
    }

    /// The text that is hashed. `salt` must be random.
    pub fn salted(&self, salt: [u8; 16]) -> String {
        serde_json::to_string(&Salted { v: 1, salt: hex::encode(salt), statement: self })
            .expect("a statement has only string keys")
    }

    pub fn parse(text: &str) -> Result<Self, VerifyError> {
        match serde_json::from_str(text).map_err(fault)? {
            Salted { v: 1, statement, .. } => Ok(statement),
            Salted { v, .. } => Err(fault(format!("one has format version {v}"))),
        }
    }

    /// The index of these subjects and hashes, which leave out the members. Only the two statements that are for all
    /// are named, so that nobody can be told that there is none.
    pub fn index(statements: impl IntoIterator<Item = (String, Hash)>) -> String {
        let lines = statements.into_iter().map(|(subject, hash)| index_line(&subject, hash) + "\n");
        BTreeSet::from_iter(lines).into_iter().collect()
    }
}

fn index_line(subject: &str, hash: Hash) -> String {
    let label = if matches!(subject, Statement::POLICY | "everyone") { subject } else { "other" };
    format!("{label} {hash}")
}

/// The line of a head that commits to the index.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// It only goes up.
    pub number: u64,
    pub index: Hash,
}

impl Revision {
    /// None if the registry has made no statement. The caller must have verified the checkpoint.
    pub fn in_checkpoint(checkpoint: &str) -> Result<Option<Self>, VerifyError> {
        let note = signed_note::Note::from_bytes(checkpoint.as_bytes()).map_err(|_| VerifyError::Checkpoint)?;
        let text = std::str::from_utf8(note.text()).map_err(|_| VerifyError::Checkpoint)?;
        let Some(line) = text.lines().skip(5).find_map(|line| line.strip_prefix("statements ")) else {
            return Ok(None);
        };
        let parts = line.split_once(' ').and_then(|(number, index)| number.parse().ok().zip(index.parse().ok()));
        let (number, index) = parts.ok_or(VerifyError::Checkpoint)?;
        Ok(Some(Self { number, index }))
    }

    /// Refuses what a head shows, unless that is this revision or a later one.
    pub fn check_next(&self, shown: Option<Self>) -> Result<(), VerifyError> {
        match shown {
            Some(shown) if shown.number > self.number || shown == *self => Ok(()),
            _ => Err(VerifyError::OldAssignments),
        }
    }
}

/// The index, and the statements that one reader may see. None of it is believed until it is checked against a head.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Disclosure {
    /// A line for each statement that the registry now makes, with its hash.
    pub index: String,
    /// Each statement's JSON, exactly as it was hashed.
    pub statements: Vec<String>,
}

/// Statements that a head commits to.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct VerifiedStatements {
    by_subject: BTreeMap<String, (Statement, String)>,
    lacks_everyone: bool,
}

impl Disclosure {
    /// `checkpoint` must have been verified.
    #[doc(hidden)]
    pub fn verify(&self, checkpoint: &str) -> Result<VerifiedStatements, VerifyError> {
        let committed = Revision::in_checkpoint(checkpoint)?.map_or(Hash::of(""), |revision| revision.index);
        if Hash::of(&self.index) != committed {
            return Err(fault("their index is not the one that the log's head commits to"));
        }
        let lines: BTreeSet<_> = self.index.lines().collect();
        let parsed = self.statements.iter().map(|text| Ok((Statement::parse(text)?, text)));
        let parsed = parsed.collect::<Result<Vec<_>, VerifyError>>()?;
        let mut members = BTreeSet::<&Hash>::new();
        for (statement, _) in &parsed {
            if let Statement::Collection { members: listed, .. } = statement {
                members.extend(listed);
            }
        }

        let mut by_subject = BTreeMap::new();
        for (statement, text) in &parsed {
            let (subject, hash) = (statement.subject(), Hash::of(text));
            let is_current = match statement {
                Statement::Member { .. } => members.contains(&hash),
                _ => lines.contains(index_line(&subject, hash).as_str()),
            };
            if !is_current {
                return Err(fault(format!("the one for {subject} is old or forged")));
            }
            by_subject.insert(subject, (statement.clone(), (*text).clone()));
        }
        let lacks = |subject: &str| {
            !by_subject.contains_key(subject) && lines.iter().any(|line| line.split(' ').next() == Some(subject))
        };
        if lacks(Statement::POLICY) {
            return Err(fault("the policy is left out"));
        }
        Ok(VerifiedStatements { lacks_everyone: lacks("everyone"), by_subject })
    }
}

impl VerifiedStatements {
    /// Each with its text.
    pub fn iter(&self) -> impl Iterator<Item = &(Statement, String)> {
        self.by_subject.values()
    }

    fn about(&self, subject: &str) -> Option<&Statement> {
        self.by_subject.get(subject).map(|(statement, _)| statement)
    }

    pub fn policy(&self) -> Option<&str> {
        if let Some(Statement::Policy { text }) = self.about(Statement::POLICY) { Some(text) } else { None }
    }

    /// Whether there is an assignment to everyone, and it was not shown.
    pub fn lacks_everyone(&self) -> bool {
        self.lacks_everyone
    }

    pub fn assigned_to(&self, audience: &Audience) -> &[SkillName] {
        match self.about(&audience.to_string()) {
            Some(Statement::Assignment { collections, .. }) => collections,
            _ => &[],
        }
    }

    /// The members that were shown, and how many were not. None if the collection itself was not.
    pub fn members_of(&self, name: &SkillName) -> Option<(Vec<SignedMember>, usize)> {
        let Statement::Collection { members: listed, .. } = self.about(&format!("collection:{name}"))? else {
            return None;
        };
        let mut shown = Vec::new();
        for (statement, _) in self.iter() {
            if let Statement::Member { collection, member } = statement
                && collection == name
            {
                shown.push(member.clone());
            }
        }
        let withheld = listed.len().saturating_sub(shown.len());
        Some((shown, withheld))
    }
}
