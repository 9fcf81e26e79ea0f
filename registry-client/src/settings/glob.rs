//! Tells whether two patterns have any text in common. Libraries only match a pattern against a text.

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Char(char),
    AnyChar,
    Anything,
}

/// A set of texts, whatever their letter case.
pub(crate) struct Glob(Vec<Part>);

impl Glob {
    /// `*` is any text, and `?` any one character.
    pub(crate) fn pattern(text: &str) -> Self {
        let part = |c| match c {
            '*' => Part::Anything,
            '?' => Part::AnyChar,
            _ => Part::Char(c),
        };
        Self(text.to_lowercase().chars().map(part).collect())
    }

    pub(crate) fn literal(text: &str) -> Self {
        Self(text.to_lowercase().chars().map(Part::Char).collect())
    }

    pub(crate) fn and_anything(mut self) -> Self {
        self.0.push(Part::Anything);
        self
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        // `row[j]` says whether what is left of this one has a text in common with `other` from `j` on.
        let mut row = Vec::new();
        for ours in [None].into_iter().chain(self.0.iter().rev().map(Some)) {
            let next = std::mem::replace(&mut row, vec![false; other.0.len() + 1]);
            for j in (0..=other.0.len()).rev() {
                row[j] = match (ours, other.0.get(j)) {
                    (None, None) => true,
                    (None, Some(theirs)) => *theirs == Part::Anything && row[j + 1],
                    (Some(ours), None) => *ours == Part::Anything && next[j],
                    (Some(Part::Anything), Some(_)) | (Some(_), Some(Part::Anything)) => next[j] || row[j + 1],
                    (Some(Part::Char(a)), Some(Part::Char(b))) => a == b && next[j + 1],
                    (Some(_), Some(_)) => next[j + 1],
                };
            }
        }
        row[0]
    }
}
