//! The tables that hold the times, and what the statements on those tables have in common.
//!
//! | Table | Has a row for each |
//! |---|---|
//! | `changed_at` | row of a user's table and watched column, with the value and its time |
//! | `clock_moves` | recent change of a row's key; see `moves` |
//! | `clock_columns` | name and key under which a column has been watched; see `renames` |
//!
//! In all three tables, `clock` is the name of the watched column. A key is an array of texts.

use crate::{
    document::{
        key::Key,
        plan::{ChangedAtColumn, Column, TableName},
        types::Type,
    },
    fault::Result,
    source::postgres::{
        connection::{locks::lock_by_select, pool::Database, transaction::OpenTransaction},
        sql::{self, identifier},
    },
};

/// SQL for a commit's time, in a statement that has the microseconds since 1970 as `micros`.
pub const COMMIT_TIME: &str = "timestamptz 'epoch' + micros * interval '1 microsecond'";

/// Waiting for another writer of our own tables is harmless, so a write waits far longer than a
/// read does.
const WAIT_FOR_WRITERS: &str = "set local lock_timeout = '5s'";

/// One parameter of a statement, with a value for each row that the statement is given.
pub type TextArray = Vec<Option<String>>;

/// Where the times of one watched column are kept. The names are ready to be put into SQL.
pub struct Store<'a> {
    pub watched: &'a ChangedAtColumn,
    /// The watched column's name as a literal, which its rows have in `clock`.
    pub name: String,
    pub times_table: String,
    pub moves_table: String,
    pub columns_table: String,
}

impl<'a> Store<'a> {
    pub fn new(watched: &'a ChangedAtColumn, schema: &str) -> Self {
        Self {
            watched,
            name: sql::literal(&watched.name()),
            times_table: times_table(schema),
            moves_table: moves_table(schema),
            columns_table: columns_table(schema),
        }
    }

    /// Returns the number of columns in the key of the user's table.
    pub fn key_width(&self) -> usize {
        self.watched.key.len()
    }

    /// Turns keys into one parameter for each key column.
    pub fn key_arrays<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> Vec<TextArray> {
        let mut arrays = Vec::new();
        for parts in Key::transpose(keys, self.key_width()) {
            let array = parts.into_iter().map(|part| Some(part.to_owned()));
            arrays.push(array.collect());
        }
        arrays
    }
}

pub fn times_table(schema: &str) -> String {
    ChangedAtColumn::store(schema).sql()
}

pub fn moves_table(schema: &str) -> String {
    format!("{}.clock_moves", identifier(schema))
}

pub fn columns_table(schema: &str) -> String {
    format!("{}.clock_columns", identifier(schema))
}

/// Begins a transaction that writes to the pipeline's own tables.
pub async fn begin_write(database: &Database, search_path: &str) -> Result<OpenTransaction> {
    let begin = format!(
        "begin; {WAIT_FOR_WRITERS}; set local plan_cache_mode = force_custom_plan; \
         set local search_path = {search_path}"
    );
    OpenTransaction::open(database.client().await?, &begin).await
}

/// Locks a user's table, so that a transaction from [`begin_write`] can read the table.
///
/// Fails at once if the table is locked, because waiting for it could deadlock a migration.
pub async fn lock_users_table(transaction: &OpenTransaction, table: &TableName) -> Result<()> {
    let statements = format!("{}; {WAIT_FOR_WRITERS}", lock_by_select(&[table]));
    transaction.batch_execute(&statements).await?;
    Ok(())
}

/// Returns the names of the columns that identify a row of the user's table.
pub fn key_names(watched: &ChangedAtColumn) -> Vec<String> {
    let columns = watched.key.iter();
    columns.map(|column| column.name.clone()).collect()
}

/// Returns SQL for a key in its stored form, made from the columns of the user's table.
pub fn key_from_columns(names: &[String]) -> String {
    let parts = names
        .iter()
        .map(|name| format!("{}::text collate \"default\"", identifier(name)));
    format!("array[{}] collate \"default\"", sql::list(parts))
}

/// Returns SQL for a key in its stored form, made from the aliases of `sql::aliases(stem, width)`.
pub fn key_from_aliases(stem: &str, width: usize) -> String {
    let aliases = sql::each_alias(stem, width);
    let parts = aliases.iter().map(|alias| format!("{alias}::text"));
    format!("array[{}]", sql::list(parts))
}

/// Makes a column that only tells `sql::unnest` the built-in type of one more parameter.
pub fn parameter_of_type(type_name: &str) -> Column {
    Column::new("", Type::builtin(type_name))
}
