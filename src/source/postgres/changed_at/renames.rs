//! Keeps a column's times when the column or its table is renamed, or the table gets a new key.
//!
//! Times are recorded under the column's name and the row's key, so each of those changes would
//! lose them. The table `clock_columns` therefore notes each watched column and its key by the
//! catalog's numbers, which outlast a rename. When `price` becomes `amount`, the numbers show that
//! both names are one column, and `amount` inherits the times of `price`.

use serde::Deserialize;

use super::store::{Store, key_from_columns, key_names};
use crate::{
    document::key::KeyRange,
    fault::Result,
    source::postgres::{
        connection::{client::parameters, transaction::OpenTransaction},
        sql,
    },
};

/// A name and a key under which a column's times have been recorded.
#[derive(Deserialize, PartialEq)]
struct Registration {
    name: String,
    /// The present names of the key's columns.
    key: Vec<String>,
}

/// Notes the watched column and its key by their numbers. Does nothing if any of them is gone.
pub async fn note_column(transaction: &OpenTransaction, store: &Store<'_>) -> Result<()> {
    let Store {
        watched,
        columns_table,
        ..
    } = store;
    let statement = format!(
        "insert into {columns_table}
        select * from (
            select attrelid, attnum, $3, array(
                select attnum from unnest($4::text[]) with ordinality k (name, position)
                join pg_attribute on attrelid = a.attrelid and attname = name
                order by position) as key
            from pg_attribute a
            where attrelid = to_regclass($1) and attname = $2::text) found
        where cardinality(key) = cardinality($4)
        on conflict do nothing"
    );

    let table = watched.table.sql();
    let name = watched.name();
    let key = key_names(watched);
    transaction
        .query(&statement, &[&table, &watched.column.name, &name, &key])
        .await?;
    Ok(())
}

/// Copies the times that a range of rows has under the column's former names and keys, wherever
/// such a time is later than the time under the present name and key.
pub async fn inherit_times(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    range: &KeyRange,
) -> Result<()> {
    let bounds = range.bounds(&store.watched.key);
    let where_clause = bounds.where_clause();

    for former in former_registrations(transaction, store).await? {
        let statement = inherit_statement(store, &former, &where_clause);
        transaction
            .query(&statement, &parameters(&bounds.values))
            .await?;
    }
    Ok(())
}

/// Returns the other names and keys under which the column has been watched. Leaves out a key that
/// has a column which we can no longer read.
async fn former_registrations(
    transaction: &OpenTransaction,
    store: &Store<'_>,
) -> Result<Vec<Registration>> {
    let Store {
        watched,
        columns_table,
        ..
    } = store;
    let query = format!(
        "select json_build_object('name', clock, 'key', names)
        from {columns_table} join pg_attribute a on attrelid = relation and attnum = number,
            lateral (select array(
                select attname from unnest(key) with ordinality k (part, position)
                join pg_attribute on attrelid = relation and attnum = part
                where has_column_privilege(attrelid, attnum, 'select')
                order by position) as names) present
        where relation = to_regclass($1) and a.attname = $2::text
            and cardinality(names) = cardinality(key)"
    );
    let mut registrations: Vec<Registration> = transaction
        .json(&query, &[&watched.table.sql(), &watched.column.name])
        .await?;

    let present = Registration {
        name: watched.name(),
        key: key_names(watched),
    };
    registrations.retain(|registration| *registration != present);
    Ok(registrations)
}

/// Returns the statement that copies the times of `former`, for the rows that `where_clause`
/// selects. The user's table tells which former key and present key belong to one row.
fn inherit_statement(store: &Store, former: &Registration, where_clause: &str) -> String {
    let Store {
        watched,
        name,
        times_table,
        ..
    } = store;
    let users_table = watched.table.sql();
    let key = key_from_columns(&key_names(watched));
    let former_key = key_from_columns(&former.key);
    let former_name = sql::literal(&former.name);

    format!(
        "insert into {times_table} as c
        select {name}, now.key, value, changed_at, observed_at, estimated
        from (select {key} as key, {former_key} as former_key from {users_table}{where_clause}) now,
            lateral (
                select * from {times_table}
                where clock = {former_name} and key = former_key limit 1) former
        order by now.key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at,
            observed_at = excluded.observed_at, estimated = excluded.estimated
        where excluded.changed_at > coalesce(c.changed_at, '-infinity')"
    )
}
