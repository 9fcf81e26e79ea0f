//! The names of skills, owners and tags.

checked_text!(
    /// A skill's name, unique in a registry and usable as a folder name on every system.
    SkillName, "skill name", check_skill_name
);
checked_text!(
    /// The name of a user or a team.
    Handle, "user or team name", check_slug
);
checked_text!(
    /// A movable label on a version, such as `latest`.
    Tag, "tag", check_tag
);

checked_text!(
    /// A skill's name, or a prefix as in `acme-*`.
    NamePattern, "name or prefix", |text: &str| check_slug(text.strip_suffix("-*").unwrap_or(text))
);

impl NamePattern {
    /// `acme-`, for `acme-*`.
    pub fn prefix(&self) -> Option<&str> {
        self.0.strip_suffix('*')
    }

    /// Whether `name` is this very name, or starts with this prefix.
    pub fn matches(&self, name: &SkillName) -> bool {
        self.prefix().map_or(self.0 == name.0, |prefix| name.0.starts_with(prefix))
    }
}

const MAX_LENGTH: usize = 64;

fn check_slug(text: &str) -> Result<(), &'static str> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    if text.len() > MAX_LENGTH {
        Err("use at most 64 characters")
    } else if !text.split('-').all(is_word) {
        Err("use lowercase letters and digits, with single hyphens between them")
    } else {
        Ok(())
    }
}

fn check_skill_name(text: &str) -> Result<(), &'static str> {
    check_slug(text)?;
    if crate::path::is_windows_device(text) { Err("Windows can't hold a folder of that name") } else { Ok(()) }
}

fn check_tag(text: &str) -> Result<(), &'static str> {
    check_slug(text)?;
    let bare = text.strip_prefix('v').unwrap_or(text);
    if text == "x" || bare.starts_with(|c: char| c.is_ascii_digit()) {
        return Err("it would be read as a version; start with a word, such as `beta`");
    }
    Ok(())
}

/// Lowercases `text` and joins its ASCII words with hyphens.
fn slug(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-").to_ascii_lowercase();
    slug.truncate(MAX_LENGTH);
    slug.trim_end_matches('-').to_owned()
}

impl SkillName {
    /// The name for a title such as `LLM Wallet`, if anything is left of it.
    pub fn from_title(title: &str) -> Option<Self> {
        slug(title).parse().ok()
    }
}

impl Handle {
    /// The handle for a name such as `Build.Bot`, if anything is left of it.
    pub fn from_title(title: &str) -> Option<Self> {
        slug(title).parse().ok()
    }
}

impl Tag {
    /// The tag `latest`, which is on the highest stable published version unless it has been moved.
    pub fn latest() -> Self {
        Self("latest".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slugs_are_names() {
        for bad in ["", "-a", "a-", "a--b", "A", "a_b", "a/b", "..", "é", "con", &"a".repeat(65)] {
            assert!(bad.parse::<SkillName>().is_err(), "{bad}");
        }
        assert!("a".repeat(64).parse::<SkillName>().is_ok());
    }

    #[test]
    fn titles_become_slugs() {
        assert_eq!(SkillName::from_title(" LLM Wallet! ").unwrap().as_str(), "llm-wallet");
        assert_eq!(SkillName::from_title("天气"), None);
    }

    #[test]
    fn a_tag_never_looks_like_a_version() {
        assert!(["1", "v2", "x", "2-beta"].iter().all(|tag| tag.parse::<Tag>().is_err()));
        assert!("vnext".parse::<Tag>().is_ok());
    }
}
