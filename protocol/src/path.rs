//! Paths inside a skill.

checked_text!(
    /// A relative path, with `/` between its parts, that stays inside its folder and that Linux, macOS and Windows
    /// can all hold.
    SkillPath, "path in a skill", check
);

impl SkillPath {
    /// `SKILL.md`, at the root.
    pub fn manifest() -> Self {
        Self("SKILL.md".to_owned())
    }

    /// The part after the last `/`, or the whole path if it has none.
    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is named as Markdown or plain text is.
    #[doc(hidden)]
    pub fn is_document(&self) -> bool {
        matches!(self.extension().as_str(), "md" | "markdown" | "mdx" | "mdc" | "txt")
    }

    /// The file name's ending in lowercase, without the dot; empty if it has none.
    pub fn extension(&self) -> String {
        self.file_name().rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default()
    }
}

fn check(path: &str) -> Result<(), &'static str> {
    if path.starts_with('/') || matches!(path.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', b':', b'/', ..]) {
        return Err("it is absolute");
    }
    for part in path.split('/') {
        check_part(part)?;
    }
    Ok(())
}

fn check_part(part: &str) -> Result<(), &'static str> {
    match part {
        ".." => Err("`..` leaves the skill's folder"),
        "" | "." => Err("it has an empty part"),
        _ if part.contains(crate::is_hidden) => Err("it holds a control or invisible character"),
        _ if part.contains(['<', '>', ':', '"', '\\', '|', '?', '*']) => {
            Err(r#"Windows can't hold a name with any of < > : " \ | ? *"#)
        }
        _ if part.ends_with(['.', ' ']) => Err("Windows can't hold a name that ends in a dot or a space"),
        _ if is_windows_device(part) => Err("Windows keeps that name for a device"),
        _ if is_windows_short_name(part) => Err("Windows may take it for the short name of another file"),
        _ => Ok(()),
    }
}

fn stem(part: &str) -> &str {
    part.split('.').next().unwrap_or_default().trim_end()
}

pub(crate) fn is_windows_device(part: &str) -> bool {
    let stem = stem(part).to_ascii_lowercase();
    let port = stem.strip_prefix("com").or_else(|| stem.strip_prefix("lpt"));
    matches!(stem.as_str(), "con" | "prn" | "aux" | "nul" | "conin$" | "conout$")
        || port.is_some_and(|digit| digit.chars().count() == 1 && "123456789¹²³".contains(digit))
}

/// On NTFS, `GIT~1` opens `.git`.
fn is_windows_short_name(part: &str) -> bool {
    let stem = stem(part);
    stem.len() <= 8 && stem.rsplit_once('~').is_some_and(|(_, n)| n.parse::<u32>().is_ok())
}
