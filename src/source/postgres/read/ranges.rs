//! Reads a range of a table's rows, in the order of a unique key.

use tokio_postgres::{Row, types::Json};

use crate::{
    api::DatabaseKind,
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan},
    },
    fault::{Fault, Result},
    source::{
        backend::Scan,
        direction::Direction,
        expression::Expression,
        postgres::{
            connection::{
                client::parameters,
                error::{CallError, class},
                pool::Database,
            },
            sql::{self, PostgresSyntax, identifier},
        },
        sql::{
            ranges::{self, MOST_EXAMPLES},
            syntax::Syntax,
        },
    },
    verify::tally::Count,
};

/// A range of keys as SQL.
#[derive(Default)]
pub struct SqlBounds<'a> {
    /// A condition for each side of the range that is not open.
    conditions: Vec<String>,
    /// The values of the conditions' parameters, from `$1` on.
    pub values: Vec<&'a str>,
}

impl KeyRange {
    /// Returns the conditions that keep a statement within this range of `key`.
    pub(in crate::source::postgres) fn bounds(&self, key: &[Column]) -> SqlBounds<'_> {
        let mut bounds = SqlBounds::default();
        if let Some(after) = &self.after {
            bounds.add(key, ">", after);
        }
        if let Some(until) = &self.until {
            bounds.add(key, "<=", until);
        }
        bounds
    }
}

impl<'a> SqlBounds<'a> {
    /// Returns a WHERE clause with a space before it, or nothing if both sides are open.
    pub fn where_clause(&self) -> String {
        sql::where_clause(self.conditions.clone())
    }

    /// Adds the condition `key operator bound`.
    fn add(&mut self, key: &[Column], operator: &str, bound: &'a Key) {
        let first_number = self.values.len() + 1;
        let mut typed_parameters = Vec::new();
        for (column, number) in key.iter().zip(first_number..) {
            typed_parameters.push(format!("${number}::text::{}", column.ty.sql));
        }

        let columns = sql::names(key);
        let typed_parameters = sql::list(typed_parameters);
        self.conditions
            .push(format!("({columns}) {operator} ({typed_parameters})"));
        self.values.extend(bound.parts());
    }
}

/// Returns the values of `scan.columns` in one page of a range. Leaves out a row with a null there.
pub async fn scan(database: &Database, search_path: &str, scan: Scan<'_>) -> Result<Vec<Key>> {
    let bounds = scan.range.bounds(scan.key);
    let query = scan_query(&scan, &bounds);

    let read = database.read(search_path, [scan.table]).await?;
    let rows = read.query(&query, &parameters(&bounds.values)).await?;
    read.end().await?;
    Ok(rows.iter().filter_map(key_in_row).collect())
}

/// Runs a statement that lists ids of a root which is a view or a query.
pub async fn list_ids(database: &Database, plan: &Plan, statement: &str) -> Result<Vec<Key>> {
    let read = database
        .read(&plan.search_path, plan.locked_tables())
        .await?;
    let rows = read.query(statement, &[]).await?;
    read.end().await?;
    Ok(rows.iter().filter_map(key_in_row).collect())
}

/// Returns the ids of the root's first and last rows.
pub async fn outer_ids(database: &Database, plan: &Plan) -> Result<Vec<Key>> {
    let root = &plan.nodes[0].table;
    let table = root.sql();
    let columns = sql::names(&plan.id);
    let texts = sql::list(PostgresSyntax.key_texts(&plan.id));
    let first_key_column = sql::names(&plan.range_key[..1]);

    let ends = ["asc", "desc"].map(|direction| {
        let order = sql::list(plan.range_key.iter().map(|column| format!("{} {direction}", identifier(&column.name))));
        format!("(select {columns} from {table} where {first_key_column} is not null order by {order} limit 1)")
    });
    let query = format!("select {texts} from ({}) found", ends.join(" union all "));

    let read = database.read(&plan.search_path, [root]).await?;
    let rows = read.query(&query, &[]).await?;
    read.end().await?;
    Ok(rows.iter().filter_map(key_in_row).collect())
}

/// Returns the ids of up to `limit` root rows beside each of these values of the range key.
pub async fn ids_beside_each(
    database: &Database,
    plan: &Plan,
    places: &[Key],
    direction: Direction,
    limit: usize,
) -> Result<Vec<Key>> {
    let root = &plan.nodes[0].table;
    let table = root.sql();
    let key = &plan.range_key;
    let key_columns = sql::names(key);
    let columns = sql::names(&plan.id);
    let texts = sql::list(PostgresSyntax.key_texts(&plan.id));
    let all_places = sql::unnest(key);
    let place =
        sql::list((1..=key.len()).map(|part| PostgresSyntax.alias(&format!("place{part}"))));
    let operator = direction.operator();
    let order = sql::list(
        key.iter()
            .map(|column| format!("{} {}", identifier(&column.name), direction.order())),
    );
    let query = format!(
        "select {texts} from {all_places} places ({place}) cross join lateral (
            select {columns} from {table} where ({key_columns}) {operator} ({place})
            order by {order} limit {limit}) found"
    );

    let arrays = Key::transpose(places, key.len());
    let read = database.read(&plan.search_path, [root]).await?;
    let rows = read.query(&query, &parameters(&arrays)).await?;
    read.end().await?;
    Ok(rows.iter().filter_map(key_in_row).collect())
}

/// Returns the ids of the rows in a range of the root table that meet a user's condition.
pub async fn ids_where(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    condition: &Expression,
) -> Result<Vec<Key>> {
    let SqlBounds { conditions, values } = range.bounds(&plan.range_key);
    let query = ranges::ids_where(&PostgresSyntax, plan, conditions, condition);

    let read = database
        .read(&plan.search_path, plan.locked_tables())
        .await?;
    let rows = read
        .query(&query, &parameters(&values))
        .await
        .map_err(condition_fault)?;
    read.end().await?;
    Ok(rows.iter().filter_map(key_in_row).collect())
}

/// Counts the rows in a range of the root table that have no id of their own, because the id is
/// null or another row has the same id.
///
/// The count rests on no constraint, and on nothing that the builder does. It compares the number
/// of rows with the number of distinct ids.
pub async fn without_own_id(database: &Database, plan: &Plan, range: &KeyRange) -> Result<Count> {
    let root = &plan.nodes[0].table;
    let bounds = range.bounds(&plan.range_key);
    let query = surplus_rows_query(plan, &id_rows_query(plan, range, &bounds));

    let read = database.read(&plan.search_path, [root]).await?;
    let rows = read.query(&query, &parameters(&bounds.values)).await?;
    read.end().await?;

    let count = rows[0].get(0);
    let Json(example_ids): Json<Vec<Vec<Option<String>>>> = rows[0].get(1);
    let examples = example_ids
        .into_iter()
        .filter_map(Key::new)
        .map(|key| plan.id_of(&key))
        .collect();
    Ok(Count { count, examples })
}

fn scan_query(scan: &Scan, bounds: &SqlBounds) -> String {
    let Scan { offset, limit, .. } = scan;
    let table = scan.table.sql();
    let columns = sql::names(scan.columns);
    let texts = sql::list(PostgresSyntax.key_texts(scan.columns));
    let where_clause = bounds.where_clause();

    let key_columns = scan.key.iter();
    let order = sql::list(key_columns.map(|column| format!("t.{}", identifier(&column.name))));

    format!(
        "select {texts} from (select {columns} from {table} t{where_clause} \
         order by {order} offset {offset} limit {limit}) found"
    )
}

/// Returns a query for the id columns of every row in a range of the root table.
fn id_rows_query(plan: &Plan, range: &KeyRange, bounds: &SqlBounds) -> String {
    let table = plan.nodes[0].table.sql();
    let id_columns = sql::names(&plan.id);
    let select = format!("select {id_columns} from {table}");
    let mut query = format!("{select}{}", bounds.where_clause());

    // A null lies in no range that has a bound, so the last range takes the rows with a null key.
    let is_last_of_several = range.after.is_some() && range.until.is_none();
    if is_last_of_several {
        let first_key_column = sql::names(&plan.range_key[..1]);
        query += &format!(" union all {select} where {first_key_column} is null");
    }
    query
}

/// Returns a query for the number of surplus rows among `id_rows`, and for some of their ids. One
/// row of each id is not surplus, unless the id has a null in it.
fn surplus_rows_query(plan: &Plan, id_rows: &str) -> String {
    let id_parts = sql::list(
        plan.id
            .iter()
            .map(|column| format!("{}::text collate \"C\"", identifier(&column.name))),
    );
    format!(
        "select coalesce(sum(surplus), 0)::int8,
            coalesce(to_json((array_agg(to_json(id)))[:{MOST_EXAMPLES}]), '[]')
        from (
            select id, count(*) - (array_position(id, null) is null)::int as surplus
            from (select array[{id_parts}] as id from ({id_rows}) found) ids
            group by id) counted
        where surplus > 0"
    )
}

/// Makes a key of all the cells of a row. Returns `None` if any cell is null.
fn key_in_row(row: &Row) -> Option<Key> {
    let cells = (0..row.len()).map(|position| row.get::<_, Option<&str>>(position));
    Key::new(cells)
}

/// Returns the fault for a failed query with a user's condition, which is blamed if it is invalid.
fn condition_fault(error: CallError) -> Fault {
    match error.refusal() {
        Some(refusal) if error.is_in(&[class::SYNTAX_OR_ACCESS_RULE]) => {
            ranges::refused_condition(DatabaseKind::Postgres, refusal.message())
        }
        _ => error.into(),
    }
}
