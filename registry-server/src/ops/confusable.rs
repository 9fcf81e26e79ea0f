//! Whether a new name could be taken for one that exists.

/// Equal for names that look alike at a glance.
fn skeleton(name: &str) -> String {
    name.replace('-', "")
        .replace("rn", "m")
        .replace("vv", "w")
        .replace('0', "o")
        .replace(['1', 'i'], "l")
        .replace('5', "s")
}

/// A suffix that says nothing about what the skill does, as clones get to make their names unique.
fn is_filler(suffix: &str) -> bool {
    let switches =
        suffix.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    let digits = suffix.bytes().filter(u8::is_ascii_digit).count();
    let has_no_vowel = !suffix.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    matches!(suffix, "official" | "original" | "latest" | "real" | "new")
        || suffix.trim_start_matches('v').parse::<u64>().is_ok()
        || (suffix.len() >= 4 && (switches >= 2 || digits >= 2 || (has_no_vowel && (digits == 1 || suffix.len() >= 5))))
}

pub(super) fn is_confusable(new: &str, existing: &str) -> bool {
    let is_alike = |name: &str| {
        let (a, b) = (skeleton(name), skeleton(existing));
        // Short names are one letter apart by chance: `jira` and `kira`.
        a == b || (a.len().min(b.len()) >= 6 && a.len().abs_diff(b.len()) <= 1 && strsim::osa_distance(&a, &b) == 1)
    };
    is_alike(new) || new.rsplit_once('-').is_some_and(|(stem, suffix)| is_filler(suffix) && is_alike(stem))
}

#[cfg(test)]
mod tests {
    use super::is_confusable;

    #[test]
    fn typos_lookalikes_and_filler_suffixes_are_confusable_and_real_words_are_not() {
        for name in [
            "cllawhub",
            "clawhbu",
            "c1awhub",
            "claw-hub",
            "clavvhub",
            "clawhub-x7k2",
            "clawhub-2",
            "clawhub-ab12",
            "clawhubb-official",
            "clawhub-qzxkp",
        ] {
            assert!(is_confusable(name, "clawhub"), "{name}");
        }
        for (name, existing) in [
            ("clawhub-sync", "clawhub"),
            ("clawhub-s3", "clawhub"),
            ("clawhub-html", "clawhub"),
            ("gitlab", "github"),
            ("kira", "jira"),
        ] {
            assert!(!is_confusable(name, existing), "{name}");
        }
    }
}
