//! Finds the functions, operators, types, collations and text search objects that a plan's values
//! rest on.
//!
//! When such an object is redefined, documents change although no row does, and no event tells of
//! the change. For example, a field may call a function `slug(name)` whose body a migration
//! replaces.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{
    document::plan::Plan,
    fault::Result,
    source::{
        postgres::{
            catalog::table::{PG_TYPE, REGCONFIG},
            checks::prerequisites::Prerequisites,
            connection::pool::Database,
        },
        schema::Object,
    },
};

/// The OID of the catalog `pg_collation`, which is the same in every version.
const PG_COLLATION: u32 = 3456;

/// An object with a lower OID is built in, and cannot be changed.
const FIRST_CHANGEABLE_OID: u32 = 12_000;

/// One object that a plan rests on. Each label of an enum counts as an object of its own.
#[derive(Debug, Deserialize)]
pub struct CatalogDefinition {
    pub oid: u32,
    /// The text of an enum's label. `None` for every other kind of object.
    pub label: Option<String>,
    /// The object's kind and name, such as `function public.slug(text)`. `None` for a label.
    pub name: Option<String>,
    /// A text that changes with every write to the object's rows in the catalog.
    pub version: String,
    pub grants: Option<String>,
    /// The names of the tables that a function reads.
    pub reads: Vec<String>,
}

/// Returns a clause for each function that reads a table which `follows` does not name. Such a
/// function gives other values when the table changes, and no event leads to the documents.
pub fn hidden_reads(definitions: &[CatalogDefinition], plan: &Plan) -> Vec<String> {
    let declared = plan.nodes.iter().flat_map(|node| &node.following.declared);
    let is_declared = |name: &String| {
        let with_schema = format!(".{name}");
        declared
            .clone()
            .any(|follow| follow.table == *name || follow.table.ends_with(&with_schema))
    };

    let mut clauses = Vec::new();
    for definition in definitions {
        let mut reads = definition.reads.clone();
        reads.retain(|name| !is_declared(name));
        if let Some(function) = &definition.name
            && !reads.is_empty()
        {
            let tables = reads.join(" and ");
            clauses.push(format!(
                "{function} reads {tables}, whose changes do not reach the documents"
            ));
        }
    }
    clauses
}

/// Reads the definitions of all that a plan rests on, directly or through other objects.
///
/// The search starts from the types and collations of the plan's columns, and from
/// `named_objects`, which are the objects that the plan's expressions name.
pub async fn read(
    database: &Database,
    prerequisites: &Prerequisites,
    plan: &Plan,
    named_objects: BTreeSet<Object>,
) -> Result<Vec<CatalogDefinition>> {
    let mut objects = named_objects;
    for (used, table) in prerequisites.tables_of(plan) {
        for column in table.used_columns(used) {
            objects.insert((PG_TYPE, column.type_oid));
            if let Some(collation) = &column.collation {
                objects.insert((PG_COLLATION, collation.oid));
            }
        }
    }

    objects.retain(can_change);
    if objects.is_empty() {
        return Ok(Vec::new());
    }

    let (catalogs, oids): (Vec<u32>, Vec<u32>) = objects.into_iter().unzip();
    let query = include_str!("definitions.sql");
    database.json(query, &[&catalogs, &oids]).await
}

/// Returns a text that changes when something is created that could take over a name in the spec:
/// a table of the same name, an overload of a function, an operator or a cast.
pub async fn namesakes(database: &Database, plan: &Plan) -> Result<String> {
    let query = "select to_json(concat_ws(' ',
        (select sum(oid::int8) from pg_class
            where relname = any($1::text[]::name[]) and relpersistence <> 't'),
        (select sum(oid::int8) from pg_proc where oid >= 16384),
        (select sum(oid::int8) from pg_operator where oid >= 16384),
        (select sum(oid::int8) from pg_cast where oid >= 16384)))";
    let mut table_names: Vec<_> = plan.tables.iter().map(|table| &table.name.name).collect();
    table_names.extend(plan.views.iter().map(|view| &view.name.name));
    let mut rows = database.json(query, &[&table_names]).await?;
    Ok(rows.remove(0))
}

/// Returns true if the object, or something that it rests on, can be redefined. `REGCONFIG` is
/// built in, but the configurations that its values name are not.
fn can_change(object: &Object) -> bool {
    let (_, oid) = *object;
    oid >= FIRST_CHANGEABLE_OID || *object == REGCONFIG
}
