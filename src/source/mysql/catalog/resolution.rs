//! Finds the table that a spec names.

use std::collections::BTreeSet;

use super::{table::MySqlTable, tables};
use crate::{
    api::Reason,
    document::plan::TableName,
    fault::{Fault, Result},
    source::{mysql::connection::pool::Pool, schema::Table},
};

/// Returns the one table that `written` stands for. The outer error is the database's, and the
/// inner one is the spec's.
pub async fn resolve(pool: &Pool, written: &str) -> Result<Result<Table>> {
    let candidates = possible_names(written, &pool.uri.database);
    let mut found = tables::describe(pool, &candidates).await?;

    if found.len() > 1 {
        let problem = format!("{written} can be read as two tables; put its database first");
        return Ok(Err(Fault::new(Reason::UnknownTable, problem)));
    }
    match found.pop() {
        Some(table) => Ok(usable_outline(table)),
        None => Ok(Err(unknown_table(pool, written).await?)),
    }
}

/// Returns each way to read a name. A name may itself hold dots, so `a.b` is either the table `b`
/// in the database `a`, or the table `a.b` in the default database.
fn possible_names(written: &str, default_schema: &str) -> BTreeSet<TableName> {
    let mut names = BTreeSet::from([TableName {
        schema: default_schema.into(),
        name: written.into(),
    }]);
    for (dot, _) in written.match_indices('.') {
        names.insert(TableName {
            schema: written[..dot].into(),
            name: written[dot + 1..].into(),
        });
    }
    names
}

/// Returns a table's outline, or the reason why a pipeline cannot use the table.
fn usable_outline(table: MySqlTable) -> Result<Table> {
    let name = &table.outline.name;
    if !table.outline.is_readable {
        let problem = format!("the user cannot read {name}; `indexpipe sql` prints the grants");
        return Err(Fault::new(Reason::PermissionDenied, problem));
    }
    Ok(table.outline)
}

/// Returns the fault for a table that was not found. It suggests a table of the default database
/// whose name differs only in case or quotes.
async fn unknown_table(pool: &Pool, written: &str) -> Result<Fault> {
    let last_part = written.rsplit('.').next().unwrap_or_default();
    let wanted = last_part.replace('`', "").to_lowercase();

    let query = "select table_name from information_schema.tables where table_schema = database()";
    let mut names = pool.query(query).await?.texts();
    let fix = match names.find(|[name]| name.to_lowercase() == wanted) {
        Some([name]) => format!("did you mean {name}?"),
        None => "spell it as stored, as table or database.table, or run what `indexpipe sql` \
                 prints for a user who sees it"
            .into(),
    };

    let problem = format!("there is no table {written} that the user can see; {fix}");
    Ok(Fault::new(Reason::UnknownTable, problem))
}
