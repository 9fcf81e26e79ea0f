//! What will not work as its author meant, though it is no danger.

use std::sync::LazyLock;

use regex::Regex;

use crate::SkillTree;

const MOST: usize = 20;

/// The target of an inline link or of a link's definition, if it goes up a folder.
static UPWARD_LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:\]\(\s*<?|^ {0,3}\[[^\]\n]{1,200}\]:\s*<?)((?:\./)?\.\.[/\\][^\s)>#]{0,300})").expect("valid")
});

fn leaves_the_skill(file: &str, target: &str) -> bool {
    let step = |depth: usize, part: &str| match part {
        ".." => depth.checked_sub(1),
        "." | "" => Some(depth),
        _ => Some(depth + 1),
    };
    target.split(['/', '\\']).try_fold(file.matches('/').count(), step).is_none()
}

impl SkillTree {
    /// A sentence for each file that won't work once it is installed.
    #[doc(hidden)]
    pub fn cautions(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (path, file) in self.iter() {
            let (bytes, ending) = (&file.bytes, path.extension());
            let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
            let is_shell = matches!(ending.as_str(), "sh" | "bash" | "zsh");
            if bytes.len() < 1024 && bytes.starts_with(b"version https://git-lfs.github.com/spec/") {
                all.push(format!(
                    "{path} is a Git LFS pointer, and not the file; run `git lfs pull` in a clone, and publish that"
                ));
            } else if (is_shell && memchr::memmem::find(bytes, b"\r\n").is_some())
                || (bytes.starts_with(b"#!") && first_line.ends_with(b"\r"))
            {
                all.push(format!(
                    "{path} has CRLF line endings, so it can't be run on Linux or macOS; save it with LF"
                ));
            } else if bytes.starts_with(b"\xef\xbb\xbf#!") {
                all.push(format!(
                    "{path} has a byte order mark before its `#!`, so it can't be run; save it without one"
                ));
            } else if bytes.starts_with(b"../") && first_line.len() == bytes.len() && bytes.len() < 300 {
                all.push(format!(
                    "{path} holds only a path, as git leaves a link where it can make none; put the file there"
                ));
            } else if ending == "md" {
                let links = UPWARD_LINK.captures_iter(file.text().unwrap_or_default()).map(|found| found[1].to_owned());
                let outside: std::collections::BTreeSet<_> =
                    links.filter(|target| leaves_the_skill(path.as_str(), target)).take(1000).collect();
                if let Some(first) = outside.first() {
                    let more =
                        if outside.len() > 1 { format!(" and {} more", outside.len() - 1) } else { String::new() };
                    all.push(format!("{path} links to {first}{more}, outside the skill; copy that in, or list its skill in `requires.skills`"));
                }
            }
        }
        if all.len() > MOST {
            let more = all.drain(MOST..).len();
            all.push(format!("{more} more files have such faults"));
        }
        all
    }
}
