//! Full-text search on FTS5 and on PostgreSQL. Text is split into words here, so that both find the same skills.

use registry_protocol::SkillPath;
use registry_scanner::{SkillFile, SkillTree, instructions};
use sea_orm::sea_query::Expr;
use sea_orm::{ConnectionTrait, DbBackend, Statement, Value};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::db::Write;
use crate::db::tables::skill;
use crate::error::Result;

/// Four fields of this many words stay within the 16,383 positions of a PostgreSQL `tsvector`.
const WORDS_PER_FIELD: usize = 4000;
const WORDS_PER_QUERY: usize = 32;

/// Chinese and Japanese put no spaces between words, so each character is indexed, and found as part of a phrase.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3134f}')
}

/// Lowercase runs of letters and digits, without accents. They hold nothing that either query language reads.
fn phrases(text: &str) -> Vec<Vec<String>> {
    let mut phrases: Vec<Vec<String>> = Vec::new();
    let mut previous = None;
    for c in text.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase) {
        let kind = c.is_alphanumeric().then(|| is_unspaced(c));
        match (kind, phrases.last_mut().filter(|_| kind == previous)) {
            (None, _) => {}
            (Some(true), Some(phrase)) => phrase.push(c.into()),
            (Some(false), Some(phrase)) if phrase[0].len() < 64 => phrase[0].push(c),
            (Some(false), Some(_)) => {}
            (Some(_), None) => phrases.push(vec![c.into()]),
        }
        previous = kind;
    }
    phrases
}

pub(super) fn of_instructions(tree: &SkillTree) -> String {
    for_index(&instructions(tree.get(&SkillPath::manifest()).and_then(SkillFile::text).unwrap_or_default()))
}

fn for_index(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(WORDS_PER_FIELD * 16)];
    phrases(start).into_iter().flatten().take(WORDS_PER_FIELD).collect::<Vec<_>>().join(" ")
}

/// Every word is searched as a prefix, so dropping its ending finds `convert` for `converting`.
fn stem(word: &str) -> &str {
    let mut stems = ["ies", "ing", "ed", "es", "s"].iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 4).or(word.strip_suffix('s').filter(|stem| stem.len() == 3)).unwrap_or(word)
}

pub(super) async fn index(write: &Write<'_>, skill: &skill::Model, body: &str) -> Result<()> {
    let fields = [
        for_index(&format!("{} {}", *skill.name, skill.display_name)),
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
        let weighted = fields
            .iter()
            .zip("ABCD".chars())
            .flat_map(|(field, weight)| field.split_whitespace().map(move |word| (word, weight)));
        let vector: String =
            weighted.zip(1..).map(|((word, weight), position)| format!("'{word}':{position}{weight} ")).collect();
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

/// The condition that a row of `search` has every word of `text`, and its rank, lowest best. `None` if `text` has no words.
pub(super) fn query(backend: DbBackend, text: &str) -> Option<(Expr, Expr)> {
    let phrases = phrases(&text[..text.floor_char_boundary(WORDS_PER_QUERY * 16)]);
    let terms =
        phrases.iter().take(WORDS_PER_QUERY).map(|phrase| phrase.iter().map(|word| stem(word)).collect::<Vec<_>>());
    if phrases.is_empty() {
        None
    } else if backend == DbBackend::Sqlite {
        let query = terms.map(|words| format!("\"{}\"*", words.join(" "))).collect::<Vec<_>>().join(" AND ");
        Some((Expr::cust_with_values("search MATCH ?", [query]), Expr::cust("bm25(search, 40.0, 10.0, 8.0, 0.5)")))
    } else {
        let query = terms.map(|words| format!("'{}':*", words.join("' <-> '"))).collect::<Vec<_>>().join(" & ");
        // With `&`, PostgreSQL ranks by how near the words are; with `|`, by the fields that they are in.
        let rank = Expr::cust_with_values(
            "-ts_rank('{0.02, 0.3, 0.4, 1.0}', search.words, $1::tsquery)",
            [query.replace('&', "|")],
        );
        Some((Expr::cust_with_values("search.words @@ $1::tsquery", [query]), rank))
    }
}
