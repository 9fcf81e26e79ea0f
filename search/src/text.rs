//! Splits text into the words that are searched.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// In bytes. The rest of a word is dropped.
const LONGEST_WORD: usize = 64;

/// Chinese and Japanese put no spaces between words, so each character is indexed, and found as part of a phrase.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3134f}')
}

/// Lowercase runs of letters and digits, without accents. They hold nothing that either query language reads. A space
/// parts the words of one phrase, and a line break the phrases.
pub fn phrases(text: &str) -> String {
    let (mut phrases, mut previous, mut start) = (String::with_capacity(text.len()), None, 0);
    // The same result, at a fraction of the cost.
    if text.is_ascii() {
        for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
            phrases.extend([if phrases.is_empty() { "" } else { "\n" }, &word[..word.len().min(LONGEST_WORD)]]);
        }
        phrases.make_ascii_lowercase();
        return phrases;
    }
    for c in text.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase) {
        let kind = c.is_alphanumeric().then(|| is_unspaced(c));
        if kind.is_some() && !phrases.is_empty() && (kind != previous || kind == Some(true)) {
            phrases.push(if kind == previous { ' ' } else { '\n' });
            start = phrases.len();
        }
        if kind.is_some() && phrases.len() - start < LONGEST_WORD {
            phrases.push(c);
        }
        previous = kind;
    }
    phrases
}

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("stop_words.txt").split_whitespace().collect());

/// Whether a word from [`phrases`] is one that nearly all English text has.
pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(word)
}

/// The words that say what a text is about. Unspaced text gives each pair of neighbouring characters.
pub(crate) fn keywords(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for phrase in phrases(text).lines() {
        match &phrase.split(' ').collect::<Vec<_>>()[..] {
            [word] if is_stop_word(word) => {}
            [word] => words.push((*word).to_owned()),
            characters => words.extend(characters.windows(2).map(<[_]>::concat)),
        }
    }
    words
}

/// `PDFTools`, `pdfTools` and `pdf-tools` are each two words.
fn spaced(title: &str) -> String {
    let (letters, mut spaced) = (Vec::from_iter(title.chars()), String::new());
    for (at, &letter) in letters.iter().enumerate() {
        if at > 0 && letter.is_uppercase() {
            let starts_a_word = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
            if letters[at - 1].is_lowercase() || (letters[at - 1].is_uppercase() && starts_a_word) {
                spaced.push(' ');
            }
        }
        spaced.push(if matches!(letter, '-' | '_') { ' ' } else { letter });
    }
    spaced
}

/// What a skill is found by.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// The name that it is installed by.
    pub name: String,
    /// The name as its author wrote it.
    pub title: String,
    /// Its category and its tags.
    pub labels: String,
    /// Its description.
    pub description: String,
}

impl Summary {
    /// Those of its name and its title count twice.
    pub(crate) fn words(&self) -> Vec<String> {
        let title = BTreeSet::from_iter(keywords(&format!("{} {}", self.name, spaced(&self.title))));
        let rest = keywords(&format!("{} {}", self.labels, self.description));
        title.iter().chain(&title).cloned().chain(rest).collect()
    }

    /// What a model reads.
    pub fn as_sentence(&self) -> String {
        format!("{}: {}", spaced(&self.title), self.description)
    }
}
