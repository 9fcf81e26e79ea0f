//! Scores skills by the words that they share with a request: BM25, with stems and with typos.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rust_stemmers::{Algorithm, Stemmer};

use crate::text::{Summary, keywords};

/// BM25's `k1` and `b`: how much a repeated word adds, and how much a long text takes away.
const SATURATION: f32 = 2.0;
const LENGTH_WEIGHT: f32 = 0.75;
/// In words. It stands in for the average while few skills are public.
const USUAL_LENGTH: u64 = 20;
/// What a word counts for if it is only nearly the one that was typed.
const NEAR_WEIGHT: f32 = 0.5;
const MOST_WORDS: usize = 48;
/// In bytes. The rest of a request is not read.
const LONGEST_REQUEST: usize = 4000;

/// A word as it is spelled.
struct Word {
    stem: usize,
    /// Each skill that has it and how often, in the order of their numbers.
    uses: Vec<(u32, u8)>,
}

#[derive(Default)]
struct Stem {
    text: Box<str>,
    words: Vec<u32>,
    public_skills: u32,
}

#[derive(Default)]
struct Entry {
    words: Box<[u32]>,
    length: u32,
    is_public: bool,
}

/// The words of many skills, each of which has a number.
///
/// A skill's score depends on itself and on the public skills alone, so no order tells of a private one.
#[derive(Default)]
pub struct WordIndex {
    spellings: BTreeMap<Box<str>, u32>,
    words: Vec<Word>,
    stem_numbers: HashMap<Box<str>, usize>,
    stems: Vec<Stem>,
    entries: Vec<Entry>,
    public_skills: u32,
    public_length: u64,
}

fn stem_of(word: &str) -> Box<str> {
    Stemmer::create(Algorithm::English).stem(word).into()
}

fn typos_allowed(typed: &str) -> usize {
    match typed.chars().count() {
        0..5 => 0,
        5..9 => 1,
        _ => 2,
    }
}

fn is_typo_of(typed: &str, word: &str) -> bool {
    let typos = typos_allowed(typed);
    typos > 0 && word.len().abs_diff(typed.len()) <= typos && strsim::osa_distance(typed, word) <= typos
}

impl WordIndex {
    /// Adds a skill, or replaces the one with that number.
    pub fn set(&mut self, number: u32, summary: &Summary, is_public: bool) {
        self.remove(number);
        let (words, mut counts) = (summary.words(), BTreeMap::<u32, u8>::new());
        for word in &words {
            let count = counts.entry(self.number_of(word)).or_default();
            *count = count.saturating_add(1);
        }
        for (&word, &count) in &counts {
            let uses = &mut self.words[word as usize].uses;
            uses.insert(uses.partition_point(|(other, _)| *other < number), (number, count));
        }
        let entry = Entry { words: counts.into_keys().collect(), length: words.len() as u32, is_public };
        self.count(&entry, 1);
        if self.entries.len() <= number as usize {
            self.entries.resize_with(number as usize + 1, Entry::default);
        }
        self.entries[number as usize] = entry;
    }

    /// Takes a skill out, if it is there.
    pub fn remove(&mut self, number: u32) {
        let Some(entry) = self.entries.get_mut(number as usize).map(std::mem::take) else { return };
        self.count(&entry, -1);
        for &word in &entry.words {
            let uses = &mut self.words[word as usize].uses;
            uses.remove(uses.partition_point(|(other, _)| *other < number));
        }
    }

    /// Whether the skill with this number was set as public.
    pub fn is_public(&self, number: usize) -> bool {
        self.entries.get(number).is_some_and(|entry| entry.is_public)
    }

    fn count(&mut self, entry: &Entry, change: i32) {
        if !entry.is_public {
            return;
        }
        self.public_skills = self.public_skills.saturating_add_signed(change);
        self.public_length = self.public_length.saturating_add_signed(i64::from(change) * i64::from(entry.length));
        for stem in BTreeSet::from_iter(entry.words.iter().map(|word| self.words[*word as usize].stem)) {
            let skills = &mut self.stems[stem].public_skills;
            *skills = skills.saturating_add_signed(change);
        }
    }

    fn number_of(&mut self, spelling: &str) -> u32 {
        if let Some(number) = self.spellings.get(spelling) {
            return *number;
        }
        let number = self.words.len() as u32;
        let text = stem_of(spelling);
        let stem = *self.stem_numbers.entry(text.clone()).or_insert(self.stems.len());
        if stem == self.stems.len() {
            self.stems.push(Stem { text, ..Stem::default() });
        }
        self.stems[stem].words.push(number);
        self.words.push(Word { stem, uses: Vec::new() });
        self.spellings.insert(spelling.into(), number);
        number
    }

    /// The words that start with `typed`, or are a typo away from it or from its stem. Its first letter must be right.
    fn near<'a>(&'a self, typed: &'a str) -> impl Iterator<Item = u32> {
        let first = if typos_allowed(typed) == 0 { typed } else { &typed[..typed.ceil_char_boundary(1)] };
        let (alike, stem) = (self.spellings.range(Box::from(first)..), stem_of(typed));
        let is_near = move |spelling: &str, number: u32| {
            (typed.len() >= 3 && spelling.starts_with(typed))
                || is_typo_of(typed, spelling)
                || is_typo_of(&stem, &self.stems[self.words[number as usize].stem].text)
        };
        let alike = alike.take_while(move |(spelling, _)| spelling.starts_with(first));
        alike.filter(move |(spelling, number)| is_near(spelling, **number)).map(|(_, number)| *number)
    }

    /// The words that `typed` stands for, each with its weight, and how many public skills have one of them.
    fn meant(&self, typed: &str) -> (Vec<(&Word, f32)>, u32) {
        let word = |number: u32| &self.words[number as usize];
        let stem = self.stem_numbers.get(&stem_of(typed)).copied();
        let same = stem.iter().flat_map(|stem| &self.stems[*stem].words);
        let mut meant: Vec<_> = same.map(|number| (word(*number), 1.0)).collect();
        let public = stem.map_or(0, |stem| self.stems[stem].public_skills);
        if public > 0 {
            return (meant, public);
        }
        meant.extend(self.near(typed).map(word).filter(|near| Some(near.stem) != stem).map(|near| (near, NEAR_WEIGHT)));
        let uses = meant.iter().flat_map(|(word, _)| &word.uses);
        let public = uses.filter(|(skill, _)| self.is_public(*skill as usize)).count() as u32;
        (meant, public.min(self.public_skills))
    }

    /// Each skill's score, by its number. One use of a word that no other skill has gives about 1, and no word gives 0.
    pub fn scores(&self, request: &str) -> Vec<f32> {
        let mut typed = keywords(&request[..request.floor_char_boundary(LONGEST_REQUEST)]);
        let mut stems = BTreeSet::new();
        typed.retain(|word| stems.insert(stem_of(word)));

        let all = self.public_skills as f32;
        let rarity = |skills: f32| ((all - skills + 0.5) / (skills + 0.5)).ln_1p();
        let average = (self.public_length + USUAL_LENGTH) as f32 / (all + 1.0);
        let (mut scores, mut counts) = (vec![0.0; self.entries.len()], vec![0.0; self.entries.len()]);
        for word in typed.iter().take(MOST_WORDS) {
            let (meant, public) = self.meant(word);
            let worth = rarity(public as f32) / rarity(0.0);
            for (word, weight) in &meant {
                for &(skill, count) in &word.uses {
                    counts[skill as usize] += f32::from(count) * weight;
                }
            }
            for &(skill, _) in meant.iter().flat_map(|(word, _)| &word.uses) {
                let count = std::mem::take(&mut counts[skill as usize]);
                let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.entries[skill as usize].length as f32 / average;
                scores[skill as usize] += worth * count * (SATURATION + 1.0) / (count + SATURATION * length);
            }
        }
        scores
    }
}

/// The places in `skills` of those that suit a request, best first. One with under a quarter of the best score doesn't.
pub fn suiting(skills: impl IntoIterator<Item = Summary>, request: &str) -> Vec<usize> {
    let mut index = WordIndex::default();
    for (summary, number) in skills.into_iter().zip(0..) {
        index.set(number, &summary, true);
    }
    let scores = index.scores(request);
    let least = scores.iter().copied().fold(0.0, f32::max) / 4.0;
    let mut places: Vec<_> = (0..scores.len()).filter(|place| scores[*place] > least).collect();
    places.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(title: &str, description: &str) -> Summary {
        Summary { title: title.to_owned(), description: description.to_owned(), ..Summary::default() }
    }

    fn skills() -> [Summary; 4] {
        [
            summary("minutes", "Summarizes meetings from a transcript."),
            summary("PDFTools", "Splits and merges documents."),
            summary("weather", "查询天气预报"),
            summary("calendar", "Books a room for a meeting."),
        ]
    }

    #[test]
    fn sentences_typos_and_unspaced_text_find_their_skill() {
        for (request, found) in [
            ("How do I summarize a meeting?", &[0, 3][..]),
            ("sumarizes", &[0]),
            ("sumarize", &[0]),
            ("trnascript", &[0]),
            ("merging a PDF", &[1]),
            ("calen", &[3]),
            ("明天的天气怎么样", &[2]),
            ("how do I", &[]),
            ("zebra", &[]),
            ("", &[]),
        ] {
            assert_eq!(suiting(skills(), request), found, "{request}");
        }
    }

    #[test]
    fn no_private_or_removed_skill_changes_the_score_of_another() {
        let mut index = WordIndex::default();
        for (summary, number) in skills().iter().zip(0..) {
            index.set(number, summary, true);
        }
        let requests = ["summarize a meeting", "transcripz", "sumarizing", "booking rooms", "mergers"];
        let scores = |index: &WordIndex| requests.map(|request| index.scores(request)[..4].to_vec());
        let (before, secret) =
            (scores(&index), summary("secret", "Summarizing a meeting: transcripz, mergers, rooms."));
        index.set(4, &secret, false);
        assert_eq!(scores(&index), before);
        assert!(index.scores("sumarizing")[4] > 0.0);
        index.set(4, &secret, true);
        assert_ne!(scores(&index), before);
        index.remove(4);
        assert_eq!((scores(&index), index.scores("secret")[4]), (before, 0.0));
    }
}
