//! Reads the definitions of views and of stored functions.

use std::collections::{BTreeMap, BTreeSet};

use super::tables::{SchemaFilter, schema_filters};
use crate::{
    document::plan::{Plan, TableName, ViewKind},
    fault::Result,
    source::{
        mysql::{
            connection::{calls::Connection, pool::Pool},
            sql::{list, literal},
        },
        sql::objections,
    },
};

pub struct View {
    /// The view's query as MySQL prints it. It is empty unless the user has SHOW VIEW.
    pub printed: String,
    /// See `ViewUse::definition`.
    pub definition: String,
}

/// A stored function that the user may call.
pub struct StoredFunction {
    /// The function's name, with its database.
    pub name: TableName,
    /// A text that changes when the function is replaced.
    pub version: String,
    /// Whether its body names something that tells who is reading, as far as the user can see it.
    pub names_the_session: bool,
}

/// Returns those of the named views that exist.
pub async fn read(
    connection: &mut Connection,
    names: &BTreeSet<TableName>,
) -> Result<BTreeMap<TableName, View>> {
    let mut views = BTreeMap::new();
    for SchemaFilter { schema, is_named } in schema_filters(names) {
        let query = format!(
            "select table_schema, table_name, view_definition, md5(view_definition)
             from information_schema.views where table_schema = {schema} and {is_named}"
        );
        for [schema, name, printed, definition] in connection.query(&query).await?.texts() {
            views.insert(
                TableName { schema, name },
                View {
                    printed,
                    definition,
                },
            );
        }
    }
    Ok(views)
}

/// Returns the views of a plan that exist.
pub async fn of_plan(
    connection: &mut Connection,
    plan: &Plan,
) -> Result<BTreeMap<TableName, View>> {
    read(
        connection,
        &plan.views.iter().map(|view| view.name.clone()).collect(),
    )
    .await
}

/// Returns true if each view of a plan has the definition that the plan's paths were inferred from.
/// Any other definition could read tables that are not followed, or hide rows from our user.
pub async fn are_as_planned(connection: &mut Connection, plan: &Plan) -> Result<bool> {
    let views = of_plan(connection, plan).await?;
    let mut planned_views = plan.views.iter().filter(|view| view.kind == ViewKind::View);
    Ok(planned_views.all(|planned| {
        let found = views.get(&planned.name);
        found.is_some_and(|view| view.definition == planned.definition)
    }))
}

/// Returns the stored functions that an entry's `functions` name, as far as the user may call them.
pub async fn stored_functions(pool: &Pool, admitted: &[String]) -> Result<Vec<StoredFunction>> {
    if admitted.is_empty() {
        return Ok(Vec::new());
    }
    let schemas = admitted
        .iter()
        .filter_map(|written| Some(written.split_once('.')?.0));
    let schemas = list(schemas.chain([pool.uri.database.as_str()]).map(literal));
    let query = format!(
        "select routine_schema, routine_name, concat(created, ' ', last_altered),
             routine_definition regexp '\\\\b(current_user|current_role|session_user|user *[(])'
         from information_schema.routines
         where routine_type = 'FUNCTION' and routine_schema in ({schemas})
         order by 1, 2"
    );

    let mut functions = Vec::new();
    for [schema, name, version, names_the_session] in pool.query(&query).await?.texts() {
        if objections::is_admitted(&name, admitted) {
            functions.push(StoredFunction {
                name: TableName { schema, name },
                version,
                names_the_session: names_the_session == "1",
            });
        }
    }
    Ok(functions)
}

/// Returns the stored functions that any entry of a plan admits.
pub async fn functions_of_plan(pool: &Pool, plan: &Plan) -> Result<Vec<StoredFunction>> {
    let admitted = plan.nodes.iter().flat_map(|node| &node.following.functions);
    stored_functions(pool, &Vec::from_iter(admitted.cloned())).await
}
