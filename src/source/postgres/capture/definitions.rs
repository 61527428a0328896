//! The functions, operators, types, collations and text search objects that a plan's values rest on.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{
    document::plan::Plan,
    fault::Result,
    source::{
        postgres::{
            catalog::table::REGCONFIG, checks::prerequisites::Prerequisites,
            connection::pool::Database,
        },
        schema::Object,
    },
};

/// The OIDs of those catalogs, which are the same in every version.
const PG_TYPE: u32 = 1247;
const PG_COLLATION: u32 = 3456;
/// Lower OIDs are built in.
const FIRST_CHANGEABLE: u32 = 12_000;

#[derive(Debug, Deserialize)]
pub struct Definition {
    pub oid: u32,
    /// Set for a label of an enum, and `name` for all else.
    pub label: Option<String>,
    pub name: Option<String>,
    pub version: String,
    pub grants: Option<String>,
}

/// `named` is what the plan's expressions name.
pub async fn read(
    database: &Database,
    prerequisites: &Prerequisites,
    plan: &Plan,
    named: &BTreeSet<Object>,
) -> Result<Vec<Definition>> {
    let mut objects = named.clone();
    for (used, table) in prerequisites.tables_of(plan) {
        for column in used.columns.keys().filter_map(|name| table.column(name)) {
            objects.insert((PG_TYPE, column.type_oid));
            objects.extend(
                column
                    .collation
                    .as_ref()
                    .map(|collation| (PG_COLLATION, collation.oid)),
            );
        }
    }
    objects.retain(|object| object.1 >= FIRST_CHANGEABLE || *object == REGCONFIG);
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let (classes, oids): (Vec<u32>, Vec<u32>) = objects.into_iter().unzip();
    database
        .json(include_str!("definitions.sql"), &[&classes, &oids])
        .await
}

/// Changes when something is made that could take over a name in the spec: a table, an overload, an operator or a cast.
pub async fn namesakes(database: &Database, plan: &Plan) -> Result<String> {
    let query = "select to_json(concat_ws(' ',
        (select sum(oid::int8) from pg_class where relname = any($1::text[]::name[]) and relpersistence <> 't'),
        (select sum(oid::int8) from pg_proc where oid >= 16384),
        (select sum(oid::int8) from pg_operator where oid >= 16384),
        (select sum(oid::int8) from pg_cast where oid >= 16384)))";
    let names: Vec<_> = plan.tables.iter().map(|table| &table.name.name).collect();
    Ok(database.json(query, &[&names]).await?.remove(0))
}
