//! Full-text search on FTS5 and on PostgreSQL. Text is split into words here, so that both find the same skills.

use std::collections::HashSet;

use registry_protocol::SkillPath;
use registry_scanner::{SkillFile, SkillTree, instructions};
use registry_search::{is_stop_word, phrases};
use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{ConnectionTrait, DbBackend, QueryFilter, QueryTrait, Select, Statement, Value};

use crate::db::Write;
use crate::db::tables::skill;
use crate::error::Result;

/// The labels twice and the instructions, with the short fields, then fit the 16,383 positions of a `tsvector`.
const WORDS_PER_FIELD: usize = 4000;
const WORDS_PER_QUERY: usize = 32;
/// A title's words are indexed again after this, so that they can be found without reading every other use of them.
const IN_TITLE: char = '§';
/// The same for all but the instructions, on PostgreSQL, whose index doesn't know a word's weight.
const IN_SUMMARY: char = '¶';
/// PostgreSQL's index gives all matches at once, in no order. So a skill whose id is at most one of these has a word
/// that says so, and a search for a common word can keep to those.
const OLDEST: [usize; 3] = [250, 2_500, 25_000];

pub(in crate::ops) fn of_instructions(tree: &SkillTree) -> String {
    for_index(&instructions(tree.get(&SkillPath::manifest()).and_then(SkillFile::text).unwrap_or_default()))
}

pub(in crate::ops) fn for_index(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(WORDS_PER_FIELD * 16)];
    phrases(start).split_ascii_whitespace().take(WORDS_PER_FIELD).collect::<Vec<_>>().join(" ")
}

/// Every word is searched as a prefix, so dropping its ending finds `convert` for `converting`.
fn stem(word: &str) -> &str {
    let mut stems = ["ies", "ing", "ed", "es", "s"].iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 4).or(word.strip_suffix('s').filter(|stem| stem.len() == 3)).unwrap_or(word)
}

pub(in crate::ops) async fn index(write: &Write, skill: &skill::Model, body: &str) -> Result<()> {
    let title = for_index(&format!("{} {}", *skill.name, skill.display_name));
    let fields = [
        title.split(' ').fold(title.clone(), |all, word| format!("{all} {IN_TITLE}{word}")),
        for_index(&format!("{} {}", skill.category.as_deref().unwrap_or_default(), skill.tags.join(" "))),
        for_index(skill.description.as_deref().unwrap_or_default()),
        body.to_owned(),
    ];
    let backend = write.get_database_backend();
    let (sql, values): (_, Vec<Value>) = if backend == DbBackend::Sqlite {
        (
            "INSERT OR REPLACE INTO search (rowid, title, labels, summary, body) VALUES (?, ?, ?, ?, ?)",
            fields.map(Value::from).into(),
        )
    } else {
        let weighted = fields.iter().zip("ABCD".chars());
        let weighted = weighted.flat_map(|(field, weight)| field.split_whitespace().map(move |word| (word, weight)));
        let summary = weighted.clone().filter(|(word, weight)| *weight != 'D' && !word.starts_with(IN_TITLE));
        let summary = summary.map(|(word, weight)| (format!("{IN_SUMMARY}{word}"), weight));
        let weighted = weighted.map(|(word, weight)| (word.to_owned(), weight)).chain(summary);
        let words = weighted.zip(1..).map(|((word, weight), position)| format!("'{word}':{position}{weight} "));
        let ages = OLDEST.into_iter().filter(|most| skill.id <= *most as i64).map(|most| format!("'#{most}' "));
        let vector: String = words.chain(ages).collect();
        (
            "INSERT INTO search VALUES ($1, $2::tsvector) ON CONFLICT (rowid) DO UPDATE SET words = excluded.words",
            vec![vector.into()],
        )
    };
    write
        .execute_raw(Statement::from_sql_and_values(backend, sql, [skill.id.into()].into_iter().chain(values)))
        .await?;
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Title,
    /// The title, the labels and the description.
    Summary,
    Everything,
}

/// Both engines read all of a prefix's matches, however few are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Whole,
    Prefix,
}

/// What was typed into a search.
pub(super) struct Words {
    backend: DbBackend,
    phrases: String,
}

impl Words {
    /// None if `text` has no words.
    pub(super) fn of(backend: DbBackend, text: &str) -> Option<Self> {
        let phrases = phrases(&text[..text.floor_char_boundary(WORDS_PER_QUERY * 16)]);
        let mut seen = HashSet::new();
        let phrases = phrases.lines().filter(|phrase| seen.insert(*phrase)).collect::<Vec<_>>().join("\n");
        (!phrases.is_empty()).then_some(Self { backend, phrases })
    }

    /// Whether it has three words or more, of which one tells skills apart.
    pub(super) fn is_sentence(&self) -> bool {
        self.phrases.lines().count() >= 3 && !self.phrases.lines().all(is_stop_word)
    }

    /// Whether it is only the start of a word: one or two letters.
    pub(super) fn is_short(&self) -> bool {
        self.phrases.len() <= 2 && self.phrases.is_ascii()
    }

    pub(super) fn is_one_letter(&self) -> bool {
        self.phrases.len() == 1
    }

    /// That a row of `skills` has a short word as a prefix. It is checked for each row, with no use of the index.
    pub(super) fn on_skill(&self, within: Within) -> Expr {
        let check = self.on_row(within).into_iter().reduce(Expr::and).unwrap_or(Expr::cust("TRUE"));
        let is_its_row = Expr::col(("search", "rowid")).equals(("skills", "id"));
        Query::select().expr(check).from("search").and_where(is_its_row).take().into()
    }

    /// The phrases to look up in the index, and the words to check on each match. So many words start with `a` or `to`
    /// that reading them all from the index takes longer than the rest of a search.
    fn split(&self, form: Form) -> (Self, Self) {
        let is_checked = |phrase: &&str| form == Form::Prefix && phrase.len() <= 3 && is_stop_word(phrase);
        let (mut checked, mut indexed): (Vec<_>, Vec<_>) =
            self.phrases.lines().take(WORDS_PER_QUERY).partition(is_checked);
        if indexed.is_empty() {
            std::mem::swap(&mut checked, &mut indexed);
        }
        let words = |phrases: Vec<&str>| Self { backend: self.backend, phrases: phrases.join("\n") };
        (words(indexed), words(checked))
    }

    /// That a row of `search` has each of these single words as a prefix, without the index.
    fn on_row(&self, within: Within) -> Vec<Expr> {
        if self.backend != DbBackend::Sqlite {
            let check = || Expr::cust_with_values("search.words @@ $1::tsquery", [self.query(within, Form::Prefix)]);
            return Vec::from_iter((!self.phrases.is_empty()).then(check));
        }
        let columns = match within {
            Within::Title => &["title"][..],
            Within::Summary => &["title", "labels", "summary"],
            Within::Everything => &["title", "labels", "summary", "body"],
        };
        let has = |word: &str, column| {
            Expr::cust_with_values(format!("instr(' ' || search.{column}, ?) > 0"), [format!(" {word}")])
        };
        self.phrases
            .lines()
            .filter_map(|word| columns.iter().map(|column| has(word, column)).reduce(Expr::or))
            .collect()
    }

    fn query(&self, within: Within, form: Form) -> String {
        let word = |word| match (within, if form == Form::Prefix { stem(word) } else { word }) {
            (Within::Title, word) => format!("{IN_TITLE}{word}"),
            (Within::Summary, word) if self.backend != DbBackend::Sqlite => format!("{IN_SUMMARY}{word}"),
            (_, word) => word.to_owned(),
        };
        let (star, is_summary) = (if form == Form::Prefix { "*" } else { "" }, within == Within::Summary);
        let term = |words: Vec<_>| match self.backend {
            DbBackend::Sqlite => format!("{}\"{}\"{star}", if is_summary { "-body:" } else { "" }, words.join(" ")),
            _ => format!("'{}'{}", words.join("' <-> '"), star.replace('*', ":*")),
        };
        let terms =
            self.phrases.lines().take(WORDS_PER_QUERY).map(|phrase| term(phrase.split(' ').map(word).collect()));
        terms.collect::<Vec<_>>().join(if self.backend == DbBackend::Sqlite { " AND " } else { " & " })
    }

    /// The highest ids that a search can keep to, if that makes it faster.
    pub(super) fn bounds(&self) -> &'static [usize] {
        if self.backend == DbBackend::Sqlite { &[] } else { &OLDEST }
    }

    /// Those of `skills` that have them all, each with its row of `search`. `bound` is one of [`Self::bounds`].
    pub(super) fn matching(
        &self,
        mut skills: Select<skill::Entity>,
        (within, form): (Within, Form),
        bound: Option<usize>,
    ) -> Select<skill::Entity> {
        let (indexed, checked) = self.split(form);
        let mut query = indexed.query(within, form);
        let select = QueryTrait::query(&mut skills).from_clear();
        if self.backend == DbBackend::Sqlite {
            // It joins tables in this order. In the other, it would search once for each skill of a category.
            select.from("search").cross_join("skills").and_where(Expr::cust_with_values("search MATCH ?", [query]));
        } else {
            if let Some(most) = bound {
                query = format!("{query} & '#{most}'");
            }
            // The inner select hides the words from the planner, and the offset hides the limit. Knowing either, it
            // may read the table in the hope of early matches, and take a second where there are few.
            let found = Expr::cust_with_values("words @@ (SELECT $1::tsquery)", [query]);
            let found = Query::select().columns(["rowid", "words"]).from("search").and_where(found).offset(0).take();
            select.from_subquery(found, "search").cross_join("skills");
        }
        for check in checked.on_row(within) {
            skills = skills.filter(check);
        }
        skills.filter(Expr::col(("search", "rowid")).equals(("skills", "id")))
    }

    /// What orders matches oldest first.
    pub(super) fn age(&self) -> Expr {
        // Asked for the bare column, PostgreSQL would get that order by reading all skills up to the last match.
        Expr::cust(if self.backend == DbBackend::Sqlite { "search.rowid" } else { "search.rowid + 0" })
    }

    /// How well a skill's title, labels and description have them. Each word counts once, in its best place.
    pub(super) fn score(&self, summary: [String; 3]) -> u32 {
        let fields = summary.map(|field| format!(" {}", for_index(&field)));
        let best = |phrase: &str| {
            let start: String = phrase.split(' ').flat_map(|word| [" ", stem(word)]).collect();
            fields.iter().zip([20, 5, 4]).find(|(field, _)| field.contains(&start)).map_or(0, |(_, weight)| weight)
        };
        self.phrases.lines().take(WORDS_PER_QUERY).map(best).sum()
    }

    /// How much of a row they make up, as prefixes. The lowest is best.
    pub(super) fn sparseness(&self) -> Expr {
        match self.backend {
            // It weighs several words by how rare each is, which would tell of the words in private skills.
            DbBackend::Sqlite if self.phrases.contains('\n') => Expr::cust("0.0"),
            DbBackend::Sqlite => Expr::cust("bm25(search, 40.0, 10.0, 8.0, 0.5)"),
            // With `&`, PostgreSQL ranks by how near the words are; with `|`, by how often they occur.
            _ => Expr::cust_with_values(
                "-ts_rank('{0.02, 0.3, 0.4, 1.0}', search.words, $1::tsquery)::float8",
                [self.query(Within::Everything, Form::Prefix).replace('&', "|")],
            ),
        }
    }
}
