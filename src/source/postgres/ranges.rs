//! Cuts a table into ranges of equal row counts along a unique key, whatever its type and holes.

use tokio_postgres::{Row, types::Json};

use super::{
    database::{Database, parameters},
    expression::Expression,
    sql::{self, where_clause},
};
use crate::{
    api::Reason,
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan, TableName},
    },
    fault::{Fault, Result},
    verify::tally::Count,
};

impl KeyRange {
    /// A WHERE clause and its parameters.
    pub(super) fn clause(&self, key: &[Column]) -> (String, Vec<&str>) {
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        for (operator, bound) in [(">", &self.after), ("<=", &self.until)] {
            let Some(bound) = bound else { continue };
            let casts = key.iter().zip(values.len() + 1..).map(|(column, n)| format!("${n}::text::{}", column.ty.sql));
            conditions.push(format!("({}) {operator} ({})", sql::names(key), sql::list(casts)));
            values.extend(bound.parts());
        }
        (where_clause(conditions), values)
    }
}

struct Scan<'a> {
    table: &'a TableName,
    key: &'a [Column],
    columns: &'a [Column],
    range: &'a KeyRange,
    window: String,
}

impl Scan<'_> {
    async fn run(self, database: &Database, search_path: &str) -> Result<Vec<Key>> {
        let (clause, values) = self.range.clause(self.key);
        let order = sql::list(self.key.iter().map(|column| format!("t.{}", sql::identifier(&column.name))));
        let rows = format!(
            "select {} from {} t{clause} order by {order} {}",
            sql::names(self.columns),
            self.table.sql(),
            self.window
        );
        let read = database.read(search_path, [self.table]).await?;
        let rows = read
            .query(&format!("select {} from ({rows}) found", sql::texts(self.columns)), &parameters(&values))
            .await?;
        read.end().await?;
        Ok(keys(&rows))
    }
}

fn keys(rows: &[Row]) -> Vec<Key> {
    rows.iter().filter_map(|row| Key::new((0..row.len()).map(|column| row.get::<_, Option<&str>>(column)))).collect()
}

/// The range of the next `rows` rows. The last one is open at its end.
pub async fn next(
    database: &Database,
    plan: &Plan,
    table: &TableName,
    key: &[Column],
    after: Option<Key>,
    rows: usize,
) -> Result<KeyRange> {
    let range = KeyRange { after, until: None };
    let scan = Scan { table, key, columns: key, range: &range, window: format!("offset {} limit 1", rows - 1) };
    let until = scan.run(database, &plan.search_path).await?.pop();
    Ok(KeyRange { until, ..range })
}

/// Up to `limit` ids from the start of a range of the root, and what is left of the range.
pub async fn ids(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    limit: usize,
) -> Result<(Vec<Key>, Option<KeyRange>)> {
    let (table, key) = (&plan.nodes[0].table, &plan.range_key[..]);
    let ids = Scan { table, key, columns: &plan.id, range, window: format!("limit {limit}") }
        .run(database, &plan.search_path)
        .await?;
    let rest = ids.last().filter(|_| ids.len() == limit).map(|last| {
        let part = |column| last.parts().nth(plan.id.iter().position(|id| id == column)?);
        KeyRange { after: Key::new(key.iter().map(part)), until: range.until.clone() }
    });
    Ok((ids, rest))
}

/// The ids of the rows in a range of the root that meet a user's condition.
pub async fn ids_where(database: &Database, plan: &Plan, range: &KeyRange, condition: &Expression) -> Result<Vec<Key>> {
    let root = &plan.nodes[0].table;
    let (clause, values) = range.clause(&plan.range_key);
    let joiner = if clause.is_empty() { "where" } else { "and" };
    let query = format!("select {} from {}{clause} {joiner} {}", sql::texts(&plan.id), root.sql(), condition.sql);
    let read = database.read(&plan.search_path, [root]).await?;
    let rows = read.query(&query, &parameters(&values)).await.map_err(|error| match error.refusal() {
        Some(refusal) if error.is_in(&["42"]) => Fault::new(
            Reason::InvalidExpression,
            format!("PostgreSQL refuses its where: {}. Correct it.", refusal.message()),
        ),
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
        rows += &format!(" union all select {names} from {table} where {} is null", sql::names(&plan.range_key[..1]));
    }
    let parts = plan.id.iter().map(|column| format!("{}::text collate \"C\"", sql::identifier(&column.name)));
    let query = format!(
        "select coalesce(sum(surplus), 0)::int8, coalesce(to_json((array_agg(to_json(id)))[:5]), '[]') from (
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
        examples: ids.into_iter().filter_map(Key::new).map(|key| plan.id_of(&key)).collect(),
    })
}
