//! Versions as authors write them, and the ways to ask for one.

use std::fmt;
use std::str::FromStr;

use semver::{BuildMetadata, Version, VersionReq};

use crate::version_state::VersionState;
use crate::{Handle, InvalidValue, SkillName, Tag};

/// Completes `1.10` to 1.10.0 and `v2` to 2.0.0. Build metadata is dropped, since SemVer gives it no order.
pub fn complete_version(text: &str) -> Result<Version, InvalidValue> {
    let invalid = || InvalidValue::new("version", text, "write it as MAJOR.MINOR.PATCH, such as 1.2.0");
    let bare = text.trim().trim_start_matches(['v', 'V']);
    let (core, suffix) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
    let mut numbers = core.split('.').map(u64::from_str).collect::<Result<Vec<_>, _>>().map_err(|_| invalid())?;
    // `2026-01-31` is a date, not a pre-release of 2026.0.0.
    let is_date = numbers.len() == 1 && suffix.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    if numbers.len() > 3 || is_date || text.len() > 64 {
        return Err(invalid());
    }
    numbers.resize(3, 0);
    let version = Version::parse(&format!("{}.{}.{}{suffix}", numbers[0], numbers[1], numbers[2]));
    Ok(Version { build: BuildMetadata::EMPTY, ..version.map_err(|_| invalid())? })
}

/// Which version to take: a tag, one exact version, or a range as npm writes them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    text: String,
    choice: Choice,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Choice {
    Tag(Tag),
    Exact(Version),
    AnyOf(Vec<VersionReq>),
}

impl Selector {
    /// The tag, if this is one.
    pub fn tag(&self) -> Option<&Tag> {
        if let Choice::Tag(tag) = &self.choice { Some(tag) } else { None }
    }

    /// The version, if this names exactly one.
    pub fn exact(&self) -> Option<&Version> {
        if let Choice::Exact(version) = &self.choice { Some(version) } else { None }
    }

    /// The range of the versions that both allow. A tag limits nothing. None if no version can fit, or it is too long.
    #[doc(hidden)]
    pub fn and(&self, other: &Self) -> Option<Self> {
        match (&self.choice, &other.choice) {
            _ if self == other => Some(self.clone()),
            (Choice::Tag(_), _) => Some(other.clone()),
            (_, Choice::Tag(_)) => Some(self.clone()),
            (Choice::Exact(version), _) => other.allows(version).then(|| self.clone()),
            (_, Choice::Exact(version)) => self.allows(version).then(|| other.clone()),
            (Choice::AnyOf(ours), Choice::AnyOf(theirs)) => {
                let both =
                    ours.iter().flat_map(|a| theirs.iter().map(move |b| a.comparators.iter().chain(&b.comparators)));
                let parts: Vec<_> = both.map(|all| semver::VersionReq::from_iter(all.cloned()).to_string()).collect();
                parts.join(" || ").parse().ok()
            }
        }
    }

    /// Whether `version` could be the answer. A tag can point at any version.
    pub fn allows(&self, version: &Version) -> bool {
        match &self.choice {
            Choice::Tag(_) => true,
            Choice::Exact(exact) => exact == version,
            Choice::AnyOf(ranges) => ranges.iter().any(|range| range.matches(version)),
        }
    }
}

/// A version, as much as [`Selector::pick`] needs to know of it.
#[doc(hidden)]
pub struct VersionFacts<'a> {
    pub version: &'a Version,
    pub state: VersionState,
    pub published_at: Option<i64>,
}

impl Selector {
    /// The best of `rows` that fits: a published one if there is any, one from before `published_before` if there is
    /// any, and then the highest. `tagged` is where the selector's tag points.
    #[doc(hidden)]
    pub fn pick<'a, T>(
        &self,
        tagged: Option<&Version>,
        published_before: Option<i64>,
        rows: impl IntoIterator<Item = &'a T>,
        describe: impl Fn(&'a T) -> VersionFacts<'a>,
    ) -> Option<&'a T> {
        let fits = |version: &Version| match self.tag() {
            Some(_) if Some(version) == tagged => true,
            Some(tag) => {
                *tag == Tag::latest() && version.pre.is_empty() && tagged.is_none_or(|latest| version < latest)
            }
            None => self.allows(version),
        };
        rows.into_iter().filter(|row| fits(describe(row).version)).max_by_key(|row| {
            let VersionFacts { version, state, published_at } = describe(row);
            let is_old = published_before.is_none_or(|limit| published_at <= Some(limit));
            (state.is_released(), state != VersionState::Revoked, state != VersionState::Yanked, is_old, version)
        })
    }
}

impl Default for Selector {
    fn default() -> Self {
        Self { text: Tag::latest().to_string(), choice: Choice::Tag(Tag::latest()) }
    }
}

impl From<Version> for Selector {
    fn from(version: Version) -> Self {
        Self { text: version.to_string(), choice: Choice::Exact(version) }
    }
}

/// Reads comparators such as `>=1.2 <3`. Every release reads these alike, so a range is stored and sent only as them.
/// Cargo's grammar differs from npm's in wanting commas, and in reading a bare `1.2` as `^1.2`.
fn parse_comparators(text: &str) -> Option<VersionReq> {
    let mut comparators = Vec::new();
    let mut operator = String::new();
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let number = word.trim_start_matches(['<', '>', '=', '^', '~']);
        operator.push_str(&word[..word.len() - number.len()]);
        if !number.is_empty() {
            let number = number.trim_start_matches('v');
            let implied =
                if operator.is_empty() && number.starts_with(|c: char| c.is_ascii_digit()) { "=" } else { "" };
            comparators.push(format!("{implied}{}{number}", std::mem::take(&mut operator)));
        }
    }
    if !operator.is_empty() {
        return None;
    }
    VersionReq::parse(&comparators.join(", ")).ok()
}

/// Rewrites npm's other forms as comparators: `1.0.0 - 2.0.0` becomes `>=1.0.0 <=2.0.0`.
fn as_comparators(text: &str) -> Option<String> {
    let text = text.replace("~> ", "~>");
    let mut words: Vec<_> = text.split_whitespace().collect();
    if let [low, "-", high] = words[..]
        && [low, high].iter().all(|end| !end.starts_with(['<', '>', '=', '^', '~']))
    {
        words = vec![low, high];
    }
    // The library skips a word that it can't read, and takes `>*` for `>0.0.0`. Either would widen the range.
    let is_clear = |word: &&str| {
        let bounds_a_wildcard = word.starts_with(['<', '>']) && !word.contains(|c: char| c.is_ascii_digit());
        !bounds_a_wildcard && nodejs_semver::Range::parse(word).is_ok()
    };
    if words.is_empty() || !words.iter().all(is_clear) {
        return None;
    }
    Some(nodejs_semver::Range::parse(&text).ok()?.to_string())
}

impl FromStr for Selector {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        if let Ok(version) = Version::parse(text.trim_start_matches(['=', 'v'])) {
            return Ok(version.into());
        }
        if let Ok(tag) = text.parse() {
            return Ok(Self { text: text.to_owned(), choice: Choice::Tag(tag) });
        }
        let invalid = || {
            InvalidValue::new("version range", text, "use a version (1.2.0), a range (^1.2, >=1 <3) or a tag (beta)")
        };
        let (mut stored, mut ranges) = (text.to_owned(), Vec::new());
        if text.split("||").any(|part| parse_comparators(part).is_none()) {
            let rewrite =
                |part: &str| parse_comparators(part).map(|_| part.to_owned()).or_else(|| as_comparators(part));
            stored = text
                .split("||")
                .map(str::trim)
                .map(rewrite)
                .collect::<Option<Vec<_>>>()
                .ok_or_else(invalid)?
                .join(" || ");
        }
        for part in stored.split("||") {
            ranges.push(parse_comparators(part).ok_or_else(invalid)?);
        }
        Ok(Self { text: stored, choice: Choice::AnyOf(ranges) })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

travels_as_text!(Selector);

/// `[@owner/]name[@selector]`, as typed on a command line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkillSpec {
    /// If given, a release from any other owner is refused.
    pub owner: Option<Handle>,
    /// The skill's name.
    pub name: SkillName,
    /// None where no version, range or tag was given.
    pub selector: Option<Selector>,
}

impl FromStr for SkillSpec {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (owner, rest) = match text.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
            Some((owner, rest)) => (Some(owner.parse()?), rest),
            None => (None, text),
        };
        let (name, selector) = match rest.split_once('@').filter(|(name, _)| !name.is_empty()) {
            Some((name, selector)) => (name, Some(selector.parse()?)),
            None => (rest, None),
        };
        Ok(Self { owner, name: name.parse()?, selector })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_versions_are_completed_and_others_refused() {
        for (text, full) in
            [("1.10", "1.10.0"), ("v2", "2.0.0"), ("1.0-rc.1", "1.0.0-rc.1"), ("2026.01.5+x", "2026.1.5")]
        {
            assert_eq!(complete_version(text).unwrap().to_string(), full);
        }
        for text in ["", "latest", "1.2.3.4", "1..2", "2026-01-31", "1.x"] {
            assert!(complete_version(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ranges_mean_what_they_mean_in_npm() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("1.2", "1.2.9", "1.3.0"),
            ("1.x", "1.9.0", "2.0.0"),
            ("^1.2", "1.9.0", "1.9.1-rc.1"),
            ("~1.2.0", "1.2.5", "1.3.0"),
            (">= 1 <3", "2.5.0", "3.0.0"),
            ("^1 || ^3", "3.1.0", "2.0.0"),
            ("*", "9.0.0", "9.0.0-rc.1"),
            (">=1.2, <1.5", "1.4.0", "1.1.0"),
            ("1.0.0 - 2.0.0", "2.0.0", "2.0.1"),
            ("1.2 - 2.3", "2.3.9", "2.4.0"),
            ("1 - 2 || ^4", "4.1.0", "3.0.0"),
            ("~> 1.2", "1.2.5", "1.3.0"),
        ] {
            let selector: Selector = range.parse().unwrap();
            assert!(selector.allows(&inside.parse().unwrap()), "{range}");
            assert!(!selector.allows(&outside.parse().unwrap()), "{range}");
        }
        for text in
            ["", ">=", "1 ||", "Beta", "^1 beta", ">*", "1 -", "- 2", "1 - beta", "1 - 2 - 3", ">1 - 2", ">=1.2.3.4 <2"]
        {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_range_is_stored_in_a_form_that_release_0_1_0_reads() {
        for (typed, stored) in [("1.0.0 - 2.0.0 || 3", ">=1.0.0 <=2.0.0 || 3"), (">= 1, <3 || ^5", ">= 1, <3 || ^5")] {
            assert_eq!(typed.parse::<Selector>().unwrap().to_string(), stored);
        }
    }

    #[test]
    fn a_spec_may_name_the_owner_and_a_tag() {
        let spec: SkillSpec = "@acme/pdf@beta".parse().unwrap();
        assert_eq!((spec.owner.unwrap().as_str(), spec.name.as_str()), ("acme", "pdf"));
        assert_eq!(spec.selector.unwrap().tag().unwrap().as_str(), "beta");
    }
}
