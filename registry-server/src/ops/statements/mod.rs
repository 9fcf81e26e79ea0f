//! The statements that the head commits to. An operation that changes what one says restates it in the same transaction.

pub(super) mod disclose;

use std::collections::BTreeMap;

use registry_protocol::{Audience, Disclosure, Hash, Revision, SignedMember, SkillName, Statement};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};

use crate::db::tables::{assignment, central_approval, collection, member, statement, statement_index};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::registry::Registry;
use crate::time::now;

/// For one skill, the newest.
const MOST_APPROVALS: usize = 20;

/// None until there is a statement.
pub(super) async fn revision(db: &impl ConnectionTrait) -> Result<Option<Revision>> {
    let row = statement_index::Entity::find().select_only();
    let row = row.columns([statement_index::Column::Revision, statement_index::Column::Hash]);
    let row: Option<(i64, Text<Hash>)> = row.into_tuple().all(db).await?.pop();
    Ok(row.map(|(number, index)| Revision { number: number as u64, index: index.0 }))
}

fn parse(row: &statement::Model) -> Result<Statement> {
    Statement::parse(&row.body).map_err(Error::internal)
}

fn collection_subject(name: &SkillName) -> String {
    format!("collection:{name}")
}

async fn store(write: &Write, statement: &Statement, body: String) -> Result<Hash> {
    let (member_of, skill) = match statement {
        Statement::Member { collection, member } => (Some(Text(collection.clone())), Some(Text(member.name.clone()))),
        _ => (None, None),
    };
    let (subject, hash) = (statement.subject(), Hash::of(&body));
    statement::Entity::delete_by_id(subject.clone()).exec(write).await?;
    let row = statement::Model { subject, member_of, skill, hash: Text(hash), body };
    statement::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
    Ok(hash)
}

/// One that says the same as the `old` one keeps its salt, so that nobody fetches it again.
async fn replace(write: &Write, old: Option<statement::Model>, new: Statement) -> Result<Hash> {
    match old {
        Some(old) if parse(&old)? == new => Ok(*old.hash),
        _ => store(write, &new, new.salted(random())).await,
    }
}

async fn state(write: &Write, new: Statement) -> Result<Hash> {
    replace(write, statement::Entity::find_by_id(new.subject()).only(write).await?, new).await
}

async fn store_index(write: &Write, number: u64, text: String) -> Result<()> {
    statement_index::Entity::delete_many().exec(write).await?;
    let row = statement_index::Model { id: 1, revision: number as i64, hash: Text(Hash::of(&text)), text };
    Ok(statement_index::Entity::insert(row.into_active_model()).exec_without_returning(write).await.map(drop)?)
}

/// A revision is at least the time. So after a restore, the next change is newer than all that clients have seen.
async fn reindex(write: &Write) -> Result<()> {
    let rows = statement::Entity::find().select_only().columns([statement::Column::Subject, statement::Column::Hash]);
    let rows: Vec<(String, Text<Hash>)> =
        rows.filter(statement::Column::MemberOf.is_null()).into_tuple().all(write).await?;
    let text = Statement::index(rows.into_iter().map(|(subject, hash)| (subject, hash.0)));
    match revision(write).await? {
        Some(old) if old.index == Hash::of(&text) => Ok(()),
        old => store_index(write, old.map_or(0, |old| old.number + 1).max(now() as u64), text).await,
    }
}

pub(super) async fn restate_policy(write: &Write, text: String) -> Result<()> {
    state(write, Statement::Policy { text }).await?;
    reindex(write).await
}

/// An audience that is left with nothing keeps an empty statement, so a mirror can tell that from one that it lacks.
pub(super) async fn restate_audience(write: &Write, audience: &Audience) -> Result<()> {
    let rows = assignment::Entity::find().filter(assignment::Column::Audience.eq(audience.to_string()));
    let mut collections: Vec<_> = rows.all(write).await?.into_iter().map(|row| row.collection.0).collect();
    collections.sort();
    state(write, Statement::Assignment { audience: audience.clone(), collections }).await?;
    reindex(write).await
}

/// Also for one that was deleted.
pub(super) async fn restate_collection(write: &Write, name: &SkillName) -> Result<()> {
    state_collection(write, name).await?;
    reindex(write).await
}

async fn state_collection(write: &Write, name: &SkillName) -> Result<()> {
    let old = statement::Entity::find().filter(statement::Column::MemberOf.eq(name.as_str())).all(write).await?;
    let mut old: BTreeMap<_, _> = old.into_iter().map(|row| (row.subject.clone(), row)).collect();
    let members = member::Entity::find().filter(member::Column::Collection.eq(name.as_str()));
    let skills = members.clone().select_only().column(member::Column::Skill).into_query();
    let approvals = central_approval::Entity::find().filter(central_approval::Column::Skill.in_subquery(skills));
    let approvals = approvals.order_by_desc(central_approval::Column::Id).all(write).await?;

    let mut hashes = Vec::new();
    for row in members.all(write).await? {
        let own = approvals.iter().filter(|approval| approval.skill == row.skill).take(MOST_APPROVALS);
        let approvals = own.map(|approval| approval.details.0.clone()).collect();
        let member = SignedMember { name: row.skill.0, range: row.selector.0, approvals };
        let new = Statement::Member { collection: name.clone(), member };
        hashes.push(replace(write, old.remove(&new.subject()), new).await?);
    }
    hashes.sort();
    let mut gone: Vec<_> = old.into_keys().collect();
    match collection::Entity::find_by_id(Text(name.clone())).only(write).await? {
        Some(row) => {
            state(write, Statement::Collection { name: name.clone(), private: row.private, members: hashes }).await?;
        }
        None => gone.push(collection_subject(name)),
    }
    statement::Entity::delete_many().filter(statement::Column::Subject.is_in(gone)).exec(write).await?;
    Ok(())
}

/// Restates the collections that have a skill. It gets a new salt, so machines also notice a change in who may read it.
pub(super) async fn restate_skill(write: &Write, skill: &SkillName) -> Result<()> {
    let rows = member::Entity::find().filter(member::Column::Skill.eq(skill.as_str())).all(write).await?;
    if rows.is_empty() {
        return Ok(());
    }
    statement::Entity::delete_many().filter(statement::Column::Skill.eq(skill.as_str())).exec(write).await?;
    for row in rows {
        state_collection(write, &row.collection).await?;
    }
    reindex(write).await
}

/// States the collections that an earlier release made.
pub(crate) async fn catch_up(registry: &Registry) -> Result<()> {
    let unstated = "SELECT name FROM collections WHERE 'collection:' || name NOT IN (SELECT subject FROM statements)";
    let db = registry.db.read();
    let rows = db.query_all_raw(sea_orm::Statement::from_string(db.get_database_backend(), unstated)).await?;
    for rows in rows.chunks(20) {
        transact(&registry.db, async |write| {
            for row in rows {
                state_collection(write, &row.try_get::<Text<SkillName>>("", "name")?.0).await?;
            }
            reindex(write).await
        })
        .await?;
    }
    Ok(())
}

/// Stores a bundle's statements on a mirror, if they are those of the mirror's own `checkpoint`.
pub(super) async fn take(write: &Write, disclosure: &Disclosure, checkpoint: &str) -> Result<()> {
    let (Ok(Some(revision)), Ok(verified)) = (Revision::in_checkpoint(checkpoint), disclosure.verify(checkpoint))
    else {
        return Ok(());
    };
    let known = statement::Entity::find().select_only().column(statement::Column::Hash).into_tuple::<Text<Hash>>();
    let known: std::collections::BTreeSet<_> = known.all(write).await?.into_iter().map(|hash| hash.0).collect();
    for (statement, body) in verified.iter() {
        if !known.contains(&Hash::of(body)) {
            store(write, statement, body.clone()).await?;
        }
    }
    for (statement, _) in verified.iter() {
        if let Statement::Collection { name, members, .. } = statement
            && verified.members_of(name).is_some_and(|(_, withheld)| withheld == 0)
        {
            let gone = statement::Entity::delete_many().filter(statement::Column::MemberOf.eq(name.as_str()));
            gone.filter(statement::Column::Hash.is_not_in(members.iter().copied().map(Text))).exec(write).await?;
        }
    }
    store_index(write, revision.number, disclosure.index.clone()).await
}
