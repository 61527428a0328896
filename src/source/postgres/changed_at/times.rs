//! Makes, reads and removes the tables of recorded times, and aligns the times with a user's table.

use serde::Deserialize;

use super::{
    renames,
    store::{
        Store, begin_write, columns_table, key_from_columns, key_names, lock_users_table,
        moves_table, times_table,
    },
};
use crate::{
    document::{
        key::KeyRange,
        plan::{ChangedAtColumn, Plan},
        types::{Kind, Type},
    },
    fault::Result,
    source::changed_at::NewRows,
    source::postgres::{
        connection::{client::parameters, pool::Database, transaction::OpenTransaction},
        sql::{self, identifier},
    },
};

/// Returns a subquery for the time that is recorded for the current row of the user's table.
pub fn recorded_time(watched: &ChangedAtColumn, schema: &str) -> String {
    let users_table = identifier(&watched.table.name);
    let key = sql::list(watched.key.iter().map(|column| {
        let column = identifier(&column.name);
        format!("{users_table}.{column}::text collate \"default\"")
    }));

    let times_table = times_table(schema);
    let name = sql::literal(&watched.name());
    format!(
        "(select \"ip:c\".changed_at from {times_table} as \"ip:c\" \
         where \"ip:c\".clock = {name} and \"ip:c\".key = array[{key}])"
    )
}

/// Returns SQL for a row's time where no times are recorded: its `initial` column, or null.
pub fn initial_time(watched: &ChangedAtColumn) -> String {
    match &watched.initial {
        Some(initial) => format!("{}::timestamptz", identifier(&initial.name)),
        None => "null::timestamptz".into(),
    }
}

/// Returns true if `schema` has the table of recorded times.
pub async fn exist(database: &Database, schema: &str) -> Result<bool> {
    let presence = Presence::read(database, schema).await?;
    Ok(presence.has_times_table)
}

/// Makes the schema and the table of recorded times, unless they exist.
///
/// A row's `observed_at` is the commit time of the latest event, and null until there is an event.
/// It keeps an event that is delivered again from changing the row.
pub async fn ensure(database: &Database, schema: &str) -> Result<()> {
    let presence = Presence::read(database, schema).await?;

    if !presence.has_schema {
        let create = format!("create schema {}", identifier(schema));
        database.execute(&create).await?;
    }

    if !presence.has_times_table {
        let table = times_table(schema);
        let create = format!(
            "create table {table} (
                clock text, key text[], value text, changed_at timestamptz, observed_at timestamptz,
                estimated boolean not null, primary key (clock, key));
            create index on {table} (clock) where estimated"
        );
        database.execute(&create).await?;
    }
    Ok(())
}

/// Drops the tables. Drops the schema too, unless it belongs to another role, such as a DBA's.
pub async fn remove(database: &Database, schema: &str) -> Result<()> {
    let tables = sql::list([
        times_table(schema),
        columns_table(schema),
        moves_table(schema),
    ]);
    let drop_tables = format!("drop table if exists {tables}");
    database.execute(&drop_tables).await?;

    let query =
        "select to_json(pg_has_role(nspowner, 'usage')) from pg_namespace where nspname = $1::text";
    let owns_schema = database.json::<bool>(query, &[&schema]).await? == [true];
    if owns_schema {
        let drop_schema = format!("drop schema {}", identifier(schema));
        database.execute(&drop_schema).await?;
    }
    Ok(())
}

/// Makes the two tables beside `changed_at`, and notes each column that the plan watches, so that
/// the column's times can be found after a rename or under a new key.
pub async fn register(database: &Database, plan: &Plan, schema: &str) -> Result<()> {
    let transaction = begin_write(database, &plan.search_path).await?;
    ensure_side_tables(&transaction, schema).await?;
    for watched in &plan.changed_at {
        renames::note_column(&transaction, &Store::new(watched, schema)).await?;
    }
    transaction.commit().await
}

/// Catches up on changes for which no event came, within a range of the user's table.
///
/// A row whose value differs from the recorded value gets the present time, marked as an estimate.
/// So does a row with no recorded time, unless `new_rows` says otherwise. Such a row then takes the
/// time that it had under a former name or key, or else the time in its `initial` column. In each case, an
/// event that is still on its way overrides the time.
pub async fn align(
    database: &Database,
    plan: &Plan,
    schema: &str,
    watched: &ChangedAtColumn,
    range: &KeyRange,
    new_rows: NewRows,
) -> Result<()> {
    let store = Store::new(watched, schema);
    if new_rows == NewRows::TakeInitialTime {
        register(database, plan, schema).await?;
    }

    let transaction = begin_write(database, &plan.search_path).await?;
    lock_users_table(&transaction, &watched.table).await?;
    if new_rows == NewRows::TakeInitialTime {
        renames::inherit_times(&transaction, &store, range).await?;
    }

    let bounds = range.bounds(&watched.key);
    let statement = align_statement(&store, &bounds.where_clause(), new_rows);
    transaction
        .query(&statement, &parameters(&bounds.values))
        .await?;
    transaction.commit().await
}

/// Counts the recorded times that are estimates.
pub async fn estimated(database: &Database, schema: &str) -> Result<i64> {
    let table = times_table(schema);
    let query = format!("select to_json(count(*)) from {table} where estimated");
    Ok(database.json(&query, &[]).await?.remove(0))
}

/// Which of the things that [`ensure`] makes are there.
#[derive(Deserialize)]
struct Presence {
    has_schema: bool,
    has_times_table: bool,
}

impl Presence {
    async fn read(database: &Database, schema: &str) -> Result<Self> {
        let query = "select json_build_object(
            'has_schema', to_regnamespace($1) is not null,
            'has_times_table', exists (
                select from pg_class
                where relnamespace = to_regnamespace($1) and relname = 'changed_at'))";
        Ok(database.json(query, &[&schema]).await?.remove(0))
    }
}

/// Makes the tables `clock_columns` and `clock_moves`, unless they exist.
async fn ensure_side_tables(transaction: &OpenTransaction, schema: &str) -> Result<()> {
    // Two processes that make a table at once would collide, so they take turns.
    let columns_table = columns_table(schema);
    let lock_name = sql::literal(&columns_table);
    let create_columns = format!(
        "select pg_advisory_xact_lock(hashtextextended({lock_name}, 0));
        create table if not exists {columns_table} (
            relation oid, number int2, clock text, key int2[],
            primary key (relation, number, clock, key))"
    );
    transaction.batch_execute(&create_columns).await?;

    let moves_table = moves_table(schema);
    let query = "select to_json(to_regclass($1) is null)";
    let lacks_moves_table = transaction.json::<bool>(query, &[&moves_table]).await? == [true];
    if lacks_moves_table {
        let create_moves = format!(
            "create table {moves_table} (
                clock text, old_key text[], new_key text[], at timestamptz, lsn int8, value text,
                changed_at timestamptz, observed_at timestamptz, estimated boolean,
                primary key (clock, old_key, at, lsn));
            create index on {moves_table} (clock, at, new_key)"
        );
        transaction.batch_execute(&create_moves).await?;
    }
    Ok(())
}

/// Returns the statement of [`align`], for the rows that `where_clause` selects. In the statement,
/// `now` is a row of the user's table, and `known` is what is recorded for that row.
fn align_statement(store: &Store, where_clause: &str, new_rows: NewRows) -> String {
    let Store {
        watched,
        name,
        times_table,
        ..
    } = store;
    let users_table = watched.table.sql();
    let key = key_from_columns(&key_names(watched));
    let value = identifier(&watched.column.name);
    let is_respelt = respelt_condition(&watched.column.ty);

    let is_seeding = new_rows == NewRows::TakeInitialTime;
    let initial = match &watched.initial {
        Some(column) if is_seeding => identifier(&column.name),
        _ => "null".into(),
    };

    format!(
        r#"insert into {times_table} as c
        select {name}, now.key, now.value,
            case when {is_respelt} then known.changed_at
                when {is_seeding} and known.key is null then now.initial
                else now() end,
            known.observed_at,
            case when {is_respelt} then known.estimated
                else not ({is_seeding} and known.key is null) end
        from (
            select {key} as key, {value}::text collate "default" as value,
                {initial}::timestamptz as initial
            from {users_table}{where_clause}) now
        left join lateral (
            select * from {times_table} where clock = {name} and key = now.key limit 1) known
            on true
        where known.key is null or known.value is distinct from now.value
        order by now.key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at, estimated = excluded.estimated
        where c.observed_at is not distinct from excluded.observed_at"#
    )
}

/// Returns a condition that holds if a migration has changed only how the recorded value is spelt,
/// as from `5` to `5.00`. Such a row keeps its time.
fn respelt_condition(ty: &Type) -> String {
    match ty.kind {
        Kind::Integer | Kind::Number => {
            let number_pattern = "'^-?[0-9]+([.][0-9]+)?$'";
            format!(
                "case when known.value ~ {number_pattern} and now.value ~ {number_pattern} \
                 then known.value::numeric = now.value::numeric end"
            )
        }
        // An enum's label cannot be dropped, so a label that is gone was renamed.
        Kind::Enum => format!(
            "(now.value is not null and known.value <> all(enum_range(null::{})::text[]))",
            ty.sql
        ),
        _ => "false".into(),
    }
}
