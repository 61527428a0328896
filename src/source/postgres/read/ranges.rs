//! Reads a range of a table along a unique key.

use tokio_postgres::{Row, types::Json};

use crate::{
    api::DatabaseKind,
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan},
    },
    fault::Result,
    source::{
        backend::Scan,
        expression::Expression,
        postgres::{
            connection::pool::{Database, parameters},
            sql::{self, PostgresSyntax, where_clause},
        },
        sql::{
            ranges::{self, MOST_EXAMPLES},
            syntax::Syntax,
        },
    },
    verify::tally::Count,
};

impl KeyRange {
    /// A WHERE clause and its parameters.
    pub(crate) fn clause(&self, key: &[Column]) -> (String, Vec<&str>) {
        let (conditions, values) = self.conditions(key);
        (where_clause(conditions), values)
    }

    /// Returns a condition for each bound, and their parameters.
    fn conditions(&self, key: &[Column]) -> (Vec<String>, Vec<&str>) {
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        for (operator, bound) in [(">", &self.after), ("<=", &self.until)] {
            let Some(bound) = bound else { continue };
            let casts = key
                .iter()
                .zip(values.len() + 1..)
                .map(|(column, n)| format!("${n}::text::{}", column.ty.sql));
            conditions.push(format!(
                "({}) {operator} ({})",
                sql::names(key),
                sql::list(casts)
            ));
            values.extend(bound.parts());
        }
        (conditions, values)
    }
}

pub async fn scan(database: &Database, search_path: &str, scan: Scan<'_>) -> Result<Vec<Key>> {
    let Scan {
        table,
        key,
        columns,
        range,
        offset,
        limit,
    } = scan;
    let (clause, values) = range.clause(key);
    let order = sql::list(
        key.iter()
            .map(|column| format!("t.{}", sql::identifier(&column.name))),
    );
    let rows = format!(
        "select {} from {} t{clause} order by {order} offset {offset} limit {limit}",
        sql::names(columns),
        table.sql()
    );
    let read = database.read(search_path, [table]).await?;
    let rows = read
        .query(
            &format!(
                "select {} from ({rows}) found",
                sql::list(PostgresSyntax.key_texts(columns))
            ),
            &parameters(&values),
        )
        .await?;
    read.end().await?;
    Ok(keys(&rows))
}

fn keys(rows: &[Row]) -> Vec<Key> {
    rows.iter()
        .filter_map(|row| Key::new((0..row.len()).map(|column| row.get::<_, Option<&str>>(column))))
        .collect()
}

/// The ids of the rows in a range of the root that meet a user's condition.
pub async fn ids_where(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    condition: &Expression,
) -> Result<Vec<Key>> {
    let root = &plan.nodes[0].table;
    let (bounds, values) = range.conditions(&plan.range_key);
    let query = ranges::ids_where(&PostgresSyntax, plan, bounds, condition);
    let read = database.read(&plan.search_path, [root]).await?;
    let rows = read
        .query(&query, &parameters(&values))
        .await
        .map_err(|error| match error.refusal() {
            Some(refusal) if error.is_in(&["42"]) => {
                ranges::refused_condition(DatabaseKind::Postgres, refusal.message())
            }
            _ => error.into(),
        })?;
    read.end().await?;
    Ok(keys(&rows))
}

/// The rows in a range of the root that have no id of their own. It rests on no constraint, and on nothing that the
/// builder does: it counts rows against distinct ids.
pub async fn without_own_id(database: &Database, plan: &Plan, range: &KeyRange) -> Result<Count> {
    let root = &plan.nodes[0].table;
    let (clause, values) = range.clause(&plan.range_key);
    let (table, names) = (root.sql(), sql::names(&plan.id));
    let mut rows = format!("select {names} from {table}{clause}");
    // A null lies in no range that has a bound, so the last one takes those rows.
    if range.after.is_some() && range.until.is_none() {
        rows += &format!(
            " union all select {names} from {table} where {} is null",
            sql::names(&plan.range_key[..1])
        );
    }
    let parts = plan
        .id
        .iter()
        .map(|column| format!("{}::text collate \"C\"", sql::identifier(&column.name)));
    let query = format!(
        "select coalesce(sum(surplus), 0)::int8, coalesce(to_json((array_agg(to_json(id)))[:{MOST_EXAMPLES}]), '[]') from (
            select id, count(*) - (array_position(id, null) is null)::int as surplus
            from (select array[{}] as id from ({rows}) found) ids group by id) counted
        where surplus > 0",
        sql::list(parts)
    );
    let read = database.read(&plan.search_path, [root]).await?;
    let row = read.query(&query, &parameters(&values)).await?.remove(0);
    read.end().await?;
    let Json::<Vec<Vec<Option<String>>>>(ids) = row.get(1);
    Ok(Count {
        count: row.get(0),
        examples: ids
            .into_iter()
            .filter_map(Key::new)
            .map(|key| plan.id_of(&key))
            .collect(),
    })
}
