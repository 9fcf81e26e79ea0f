//! Tool grants such as `Read` and `Bash(git status:*)`, and which of them covers which.

checked_text!(
    /// One item of `allowed-tools`: a tool's name, perhaps with a restriction in brackets.
    ToolPattern, "tool", check
);

fn check(text: &str) -> Result<(), &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(()) }
}

impl ToolPattern {
    /// Splits a list written as one string, at the spaces and commas that stand outside brackets.
    ///
    /// The first `)` closes a bracket, however many were opened. Otherwise `Read(() Bash )` would pass as one
    /// narrow item here, while an agent that doesn't count brackets would grant `Bash`.
    pub fn split(list: &str) -> Vec<Self> {
        let mut inside = false;
        let items = list.split(|c: char| {
            inside = c == '(' || (inside && c != ')');
            !inside && (c == ',' || c.is_whitespace())
        });
        let tidy = |item: &str| item.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        items.filter_map(|item| tidy(item).parse().ok()).collect()
    }

    /// The tool's name, without the restriction.
    pub fn tool(&self) -> &str {
        self.parts().0
    }

    /// The tool, and its restriction unless that is `*`. Text of any other shape is an opaque name.
    fn parts(&self) -> (&str, Option<&str>) {
        match self.0.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((tool, "*")) => (tool, None),
            Some((tool, restriction)) if !restriction.contains(')') => (tool, Some(restriction)),
            _ => (&self.0, None),
        }
    }

    /// Whether any call could be allowed by both. When that is not certain, it is true.
    pub fn may_overlap(&self, other: &Self) -> bool {
        // The text that everything matching a pattern starts with. A whole word is followed by a space.
        let start = |pattern: &str| {
            let words = format!("{} ", command_prefix(pattern).unwrap_or(pattern).trim()).to_lowercase();
            words.split('*').next().unwrap_or_default().to_owned()
        };
        let meet = |a: &str, b: &str| start(a).starts_with(&start(b)) || start(b).starts_with(&start(a));
        let name = |pattern: &Self| {
            // `bash="ask"` is the tool `bash`, and an MCP server's name stands for all of its tools.
            let name = pattern.0.split(['(', '=']).next().unwrap_or_default();
            let is_server = name.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__"));
            if is_server { [name.to_owned(), format!("{name}__*")] } else { [name.to_owned(), name.to_owned()] }
        };
        let ((tool, a), (_, b)) = (self.parts(), other.parts());
        // Only a command can be told from another by its first words: two paths can name one file.
        name(self).iter().any(|ours| name(other).iter().any(|theirs| meet(ours, theirs)))
            && a.zip(b).is_none_or(|(a, b)| !tool.eq_ignore_ascii_case("bash") || meet(a, b))
    }

    /// Whether everything that `other` allows, this allows too. When that is not certain, it is false.
    pub fn covers(&self, other: &Self) -> bool {
        match (self.parts(), other.parts()) {
            ((tool, _), (other_tool, _)) if tool != other_tool => false,
            ((_, None), _) => true,
            ((_, Some(wide)), (_, Some(narrow))) if wide == narrow => true,
            (("Bash", Some(wide)), (_, Some(narrow))) => command_covers(wide, narrow),
            _ => false,
        }
    }
}

/// The words before a closing `:*` or ` *`.
fn command_prefix(restriction: &str) -> Option<&str> {
    restriction.strip_suffix(":*").or_else(|| restriction.strip_suffix(" *"))
}

fn command_covers(wide: &str, narrow: &str) -> bool {
    let Some(prefix) = command_prefix(wide).filter(|prefix| !prefix.contains('*')) else { return false };
    let command = command_prefix(narrow).unwrap_or(narrow);
    let chains_another = command.contains([';', '&', '|', '`', '$', '<', '>', '(', '\n', '\r']);
    !chains_another && command.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_split_outside_brackets() {
        let split = |list| ToolPattern::split(list).iter().map(ToString::to_string).collect::<Vec<_>>();
        assert_eq!(split("Read, Grep  Bash(git  add *),Bash(a, b)"), ["Read", "Grep", "Bash(git add *)", "Bash(a, b)"]);
        assert_eq!(split("Read(() Bash )"), ["Read(()", "Bash", ")"]);
    }

    #[test]
    fn only_certainly_different_tools_do_not_overlap() {
        for (a, b, overlap) in [
            ("Bash(curl:*)", "Bash", true),
            ("Bash(curl:*)", "bash(c*)", true),
            ("Bash(curl:*)", "Bash(curl -s *)", true),
            ("Bash(curl:*)", "Bash(git", true),
            ("Bash(curl:*)", "*", true),
            ("mcp__*", "mcp__mail__send", true),
            ("mcp__mail", "mcp__mail__send", true),
            ("mcp__mail", "mcp__mailer__send", false),
            ("Bash(curl:*)", r#"bash="ask""#, true),
            ("Read(~/.ssh/*)", "Read(../*)", true),
            ("Bash(git:*)", "Bash(gitleaks:*)", false),
            ("Bash", "BashOutput", false),
        ] {
            let (a, b): (ToolPattern, ToolPattern) = (a.parse().unwrap(), b.parse().unwrap());
            assert_eq!((a.may_overlap(&b), b.may_overlap(&a)), (overlap, overlap), "{a} and {b}");
        }
    }

    #[test]
    fn only_certain_narrowing_is_covered() {
        for (wide, narrow, covered) in [
            ("Bash", "Bash(git:*)", true),
            ("Bash(*)", "Bash", true),
            ("Bash(git:*)", "Bash(git *)", true),
            ("Bash(git *)", "Bash(git status)", true),
            ("Bash(git:*)", "Bash(git*)", false),
            ("Bash(git:*)", "Bash(git status; curl x)", false),
            ("Bash(git status)", "Bash(git status:*)", false),
            ("Read", "Read(a)Bash(b)", false),
            ("Read(./a *)", "Read(./a b)", false),
            ("Read", "read", false),
        ] {
            let (wide, narrow): (ToolPattern, ToolPattern) = (wide.parse().unwrap(), narrow.parse().unwrap());
            assert_eq!(wide.covers(&narrow), covered, "{wide} over {narrow}");
        }
    }
}
