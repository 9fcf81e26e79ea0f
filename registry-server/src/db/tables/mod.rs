//! A sea-orm entity for each table. Times are epoch milliseconds.

// The derives make public items, in this private module.
#![allow(unreachable_pub)]

use sea_orm::{ColumnTrait, ColumnType, EntityTrait, IdenStatic, Iterable, PrimaryKeyToColumn};

/// A table as data, for what treats them all alike.
pub(crate) struct Table {
    pub(crate) name: &'static str,
    pub(crate) columns: Vec<(&'static str, ColumnType)>,
    pub(crate) key: Vec<&'static str>,
}

fn describe<E: EntityTrait>(name: &'static str) -> Table {
    let columns = E::Column::iter().map(|column| (column.as_str(), column.def().get_column_type().clone())).collect();
    Table { name, columns, key: E::PrimaryKey::iter().map(|part| part.into_column().as_str()).collect() }
}

macro_rules! tables {
    ($($(#[$doc:meta])* $module:ident = $table:literal { $($fields:tt)+ })+) => {
        pub(super) fn listed() -> Vec<super::Table> {
            vec![$(super::describe::<$module::Entity>($table)),+]
        }
    $(
        $(#[$doc])*
        pub(crate) mod $module {
            #[allow(unused_imports)]
            use registry_protocol::{api::*, *};
            use sea_orm::entity::prelude::*;

            #[allow(unused_imports)]
            use crate::db::{Json, Text};

            #[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { $($fields)+ }

            #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    )+};
}

mod accounts;
mod assignments;
mod catalog;
mod fleet;
#[expect(dead_code, reason = "its tables are not listed")]
mod search;
mod server;
mod upstreams;

pub(crate) use accounts::*;
pub(crate) use assignments::*;
pub(crate) use catalog::*;
pub(crate) use fleet::*;
pub(crate) use search::*;
pub(crate) use server::*;
pub(crate) use upstreams::*;

/// A table comes after those that it refers to.
pub(crate) fn all() -> Vec<Table> {
    [
        server::listed(),
        accounts::listed(),
        catalog::listed(),
        assignments::listed(),
        fleet::listed(),
        upstreams::listed(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
