//! The views, materialised views, foreign tables and polled tables of a plan, as they are now.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{
    document::plan::{Plan, TableName, ViewKind, ViewUse},
    fault::Result,
    source::postgres::connection::{client::Connection, pool::Database},
};

/// A subquery for `ViewUse::definition`, of the row of `pg_class` that has the alias `c`.
pub const VIEW_DEFINITION: &str = include_str!("view_definition.sql");

/// Gives a [`View`] for each of the schemas in `$1` and the names in `$2` that exists.
static VIEWS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "select json_build_object(
            'name', json_build_object('schema', nspname, 'name', relname),
            'definition', ({VIEW_DEFINITION}),
            'is_schema_usable', has_schema_privilege(n.oid, 'usage'),
            'is_readable', has_table_privilege(c.oid, 'select'),
            'is_populated', relispopulated,
            'refresh', concat_ws(' ', c.oid, c.xmin, relfilenode),
            'estimated_rows', greatest(reltuples, 0)::int8)
        from unnest($1::text[]::name[], $2::text[]::name[]) wanted (schema, name)
        join pg_namespace n on nspname = wanted.schema
        join pg_class c on relnamespace = n.oid and relname = wanted.name"
    )
});

#[derive(Clone, Debug, Deserialize)]
pub struct View {
    pub name: TableName,
    pub definition: String,
    /// Whether our role has USAGE on its schema.
    pub is_schema_usable: bool,
    /// Whether our role has SELECT on it.
    pub is_readable: bool,
    /// False for a materialised view that has never been refreshed.
    pub is_populated: bool,
    /// A text that changes with each refresh of a materialised view.
    pub refresh: String,
    pub estimated_rows: i64,
}

/// Describes those of the named views that exist.
pub async fn read(database: &Database, names: &[&TableName]) -> Result<Vec<View>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    read_on(&database.client().await?, names).await
}

/// Returns true if each view of a plan has the definition that the plan's paths were inferred from.
/// Any other definition could read tables that are not followed, or hide rows from our role.
pub async fn are_as_planned(connection: &Connection, plan: &Plan) -> Result<bool> {
    let names: Vec<&TableName> = plan.views.iter().map(|view| &view.name).collect();
    if names.is_empty() {
        return Ok(true);
    }
    let views = read_on(connection, &names).await?;
    Ok(plan
        .views
        .iter()
        .all(|planned| is_as_planned(planned, &views)))
}

/// Returns true if a view of a plan is among those that exist, with the planned definition.
pub fn is_as_planned(planned: &ViewUse, views: &[View]) -> bool {
    views.iter().any(|view| {
        let has_definition =
            planned.kind == ViewKind::PolledTable || view.definition == planned.definition;
        view.name == planned.name && has_definition
    })
}

async fn read_on(connection: &Connection, names: &[&TableName]) -> Result<Vec<View>> {
    let schemas: Vec<&str> = names.iter().map(|name| name.schema.as_str()).collect();
    let bare_names: Vec<&str> = names.iter().map(|name| name.name.as_str()).collect();
    Ok(connection.json(&VIEWS, &[&schemas, &bare_names]).await?)
}
