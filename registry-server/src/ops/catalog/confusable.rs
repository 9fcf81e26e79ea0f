//! Whether a new name could be taken for one that exists.

use sea_orm::{ColumnTrait, Condition};

use crate::db::tables::skill;

/// Short names are one letter apart by chance: `jira` and `kira`.
const SHORTEST_TYPO: usize = 6;

/// Equal for names that look alike at a glance.
pub(super) fn skeleton(name: &str) -> String {
    name.replace('-', "")
        .replace("rn", "m")
        .replace("vv", "w")
        .replace('0', "o")
        .replace(['1', 'i'], "l")
        .replace('5', "s")
}

/// Whether a word has only such runs of three letters as words have. `_` is its start or its end. The list has each pair
/// of letters with those that can follow it, counted over 11,000 words of English and of software.
fn is_wordlike(word: &str) -> bool {
    let follows = |triple: &[u8]| {
        let mut entries = include_str!("letter_triples.txt").split_whitespace().map(str::as_bytes);
        entries.any(|entry| entry[..2] == triple[..2] && entry[3..].contains(&triple[2]))
    };
    word.split(|c: char| c.is_ascii_digit())
        .filter(|part| part.len() > 1)
        .all(|part| format!("_{part}_").as_bytes().windows(3).all(follows))
}

/// A suffix that says nothing about what the skill does, as clones get to make their names unique. `text` is what the
/// skill says of itself, as search words.
fn is_filler(suffix: &str, text: &str) -> bool {
    let switches =
        suffix.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    let digits = suffix.bytes().filter(u8::is_ascii_digit).count();
    let has_no_vowel = !suffix.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    matches!(suffix, "official" | "original" | "latest" | "real" | "new")
        || suffix.trim_start_matches('v').parse::<u64>().is_ok()
        || (suffix.len() >= 4 && (switches >= 2 || digits >= 2 || (has_no_vowel && (digits == 1 || suffix.len() >= 5))))
        || (suffix.len() >= 3
            && (!is_wordlike(suffix) || digits > 0 && suffix.len() == 3)
            && !text.split(' ').any(|word| word == suffix))
}

/// The name, and what is left of it without each of up to two fillers.
pub(in crate::ops) fn readings<'a>(name: &'a str, text: &str) -> Vec<&'a str> {
    // That it repeats its own name explains no part of the name.
    let text = text.replace(&name.replace('-', " "), "");
    let stem =
        |name: &&'a str| name.rsplit_once('-').filter(|(_, suffix)| is_filler(suffix, &text)).map(|(stem, _)| stem);
    std::iter::successors(Some(name), stem).take(3).collect()
}

pub(in crate::ops) fn is_confusable(readings: &[&str], existing: &str) -> bool {
    let is_alike = |name: &&str| {
        let (a, b) = (skeleton(name), skeleton(existing));
        a == b
            || (a.len().min(b.len()) >= SHORTEST_TYPO
                && a.len().abs_diff(b.len()) <= 1
                && strsim::osa_distance(&a, &b) == 1)
    };
    readings.iter().any(is_alike)
}

/// One typo leaves the start or the end of a name whole. These are the two, the end backwards.
fn ends(skeleton: &str) -> [String; 2] {
    let middle = skeleton.len() / 2;
    [skeleton[..middle].to_owned(), skeleton[middle + 1..].chars().rev().collect()]
}

/// Every skill that a name with these readings could be taken for, and few others, by index.
pub(in crate::ops) fn candidates(readings: &[&str]) -> Condition {
    readings.iter().copied().map(skeleton).fold(Condition::any(), |any, skeleton| {
        if skeleton.len() < SHORTEST_TYPO {
            return any.add(skill::Column::Skeleton.eq(skeleton));
        }
        let columns = [skill::Column::Skeleton, skill::Column::SkeletonReversed].into_iter().zip(ends(&skeleton));
        columns.fold(any, |any, (column, start)| any.add(column.between(start.clone(), start + "~")))
    })
}

#[cfg(test)]
mod tests {
    use super::{ends, is_confusable, readings};

    #[test]
    fn every_typo_keeps_one_end() {
        for name in ["abcdef", "abcdefg"] {
            let [start, end] = ends(name);
            for at in 0..=name.len() {
                let (before, after) = name.split_at(at);
                let rest = after.get(1..).unwrap_or_default();
                let swapped: String =
                    after.chars().take(2).collect::<Vec<_>>().into_iter().rev().chain(after.chars().skip(2)).collect();
                for typo in [format!("x{after}"), format!("x{rest}"), rest.to_owned(), swapped]
                    .map(|tail| before.to_owned() + &tail)
                {
                    assert!(
                        typo.starts_with(&start) || typo.chars().rev().collect::<String>().starts_with(&end),
                        "{typo}"
                    );
                }
            }
        }
    }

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
            "clawhub-qzvek",
            "clawhub-uxaoi",
            "clawhub-z7p",
            "clawhub-jiv-wuq",
        ] {
            assert!(is_confusable(&readings(name, &name.replace('-', " ")), "clawhub"), "{name}");
        }
        for (name, existing) in [
            ("clawhub-sync", "clawhub"),
            ("clawhub-s3", "clawhub"),
            ("clawhub-html", "clawhub"),
            ("clawhub-zigbee", "clawhub"),
            ("clawhub-alerts", "clawhub"),
            ("gitlab", "github"),
            ("kira", "jira"),
        ] {
            assert!(!is_confusable(&readings(name, "for zigbee lamps"), existing), "{name}");
        }
    }
}
