//! Reads a range of a table along a unique key.

use crate::{
    api::DatabaseKind,
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan},
        types::Kind,
    },
    fault::Result,
    source::{
        backend::Scan,
        direction::Direction,
        expression::Expression,
        mysql::{
            connection::{pool::Pool, result_set::ResultSet},
            passing::typed_literal,
            sql::{self, MySqlSyntax, list, where_clause},
        },
        sql::{
            ids::IdSyntax,
            ranges::{self, MOST_EXAMPLES},
            syntax::Syntax,
        },
    },
    verify::tally::Count,
};

/// Returns the scan's columns of each row, as a key. Leaves out a row that has a null in them.
pub async fn scan(pool: &Pool, scan: Scan<'_>) -> Result<Vec<Key>> {
    let cells = list(MySqlSyntax.key_texts(scan.columns));
    let table = sql::table(scan.table);
    let in_range = where_clause(conditions(scan.range, scan.key));
    let order = list(scan.key.iter().map(sort_value));
    let query = format!(
        "select {cells} from {table}{in_range} order by {order} limit {} offset {}",
        scan.limit, scan.offset
    );

    let result = pool.query(&query).await?;
    Ok(into_keys(result))
}

/// Runs a statement that lists ids of a root which is a view or a query.
pub async fn list_ids(pool: &Pool, statement: &str) -> Result<Vec<Key>> {
    let connection = pool.get().await?;
    Ok(into_keys(connection.query_read_only(statement).await?))
}

/// Returns the ids of the root's first and last rows.
pub async fn outer_ids(pool: &Pool, plan: &Plan) -> Result<Vec<Key>> {
    let ends = ["asc", "desc"].map(|direction| first_ids_query(plan, Vec::new(), direction, 1));
    Ok(into_keys(pool.query(&ends.join(" union all ")).await?))
}

/// Returns the ids of up to `limit` root rows beside each of these values of the range key.
pub async fn ids_beside_each(
    pool: &Pool,
    plan: &Plan,
    places: &[Key],
    direction: Direction,
    limit: usize,
) -> Result<Vec<Key>> {
    let mut selects = Vec::new();
    for place in places {
        let conditions = indexed_conditions_beside(&plan.range_key, place, direction);
        selects.push(first_ids_query(plan, conditions, direction.order(), limit));
    }
    Ok(into_keys(pool.query(&selects.join(" union all ")).await?))
}

/// Returns a query, in parentheses, for the ids of the first root rows that meet the conditions. It
/// follows the order of the key's index.
fn first_ids_query(plan: &Plan, conditions: Vec<String>, direction: &str, limit: usize) -> String {
    let cells = list(MySqlSyntax.key_texts(&plan.id));
    let table = sql::table(&plan.nodes[0].table);
    let filter = where_clause(conditions);
    let order = list(
        plan.range_key
            .iter()
            .map(|column| format!("{} {direction}", sql::column(column))),
    );
    format!("(select {cells} from {table}{filter} order by {order} limit {limit})")
}

/// Returns conditions for rows beside a value of the key, in a form that the key's index serves.
///
/// An index can compare an enum only for equality. So enums at the start of the key must equal the
/// value's, and the comparison ends before any later enum.
fn indexed_conditions_beside(key: &[Column], place: &Key, direction: Direction) -> Vec<String> {
    let is_enum = |column: &Column| column.ty.kind == Kind::Enum;
    let leading_enums = key.iter().take_while(|column| is_enum(column)).count();

    let mut conditions = Vec::new();
    for (column, part) in key[..leading_enums].iter().zip(place.parts()) {
        conditions.push(format!(
            "{} = {}",
            sql::column(column),
            typed_literal(column, part)
        ));
    }

    let rest = &key[leading_enums..];
    let compared = &rest[..rest.iter().position(is_enum).unwrap_or(rest.len())];
    if !compared.is_empty()
        && let Some(bound) = Key::new(place.parts().skip(leading_enums).map(Some))
    {
        conditions.push(match direction {
            Direction::After => compare(compared, &bound, ">", ">"),
            Direction::UpTo => compare(compared, &bound, "<", "<="),
        });
    }
    conditions
}

/// Returns the ids of the root's rows that lie in a range and meet a user's condition.
pub async fn ids_where(
    pool: &Pool,
    plan: &Plan,
    range: &KeyRange,
    condition: &Expression,
) -> Result<Vec<Key>> {
    let bounds = conditions(range, &plan.range_key);
    let query = ranges::ids_where(&MySqlSyntax, plan, bounds, condition);

    let connection = pool.get().await?;
    match connection.query_read_only(&query).await {
        Ok(result) => Ok(into_keys(result)),
        Err(error) if error.is_about_a_row() => Err(error.into()),
        Err(error) => {
            let complaint = error.into_complaint()?;
            Err(ranges::refused_condition(DatabaseKind::MySql, &complaint))
        }
    }
}

/// Counts the root's rows in a range that repeat another row's id. Rows can come to share a unique
/// key when they are loaded under `unique_checks = 0`.
pub async fn without_own_id(pool: &Pool, plan: &Plan, range: &KeyRange) -> Result<Count> {
    let id_texts = list(MySqlSyntax.key_texts(&plan.id));
    let table = sql::table(&plan.nodes[0].table);
    let in_range = where_clause(conditions(range, &plan.range_key));
    let id_columns = list(sql::columns(&plan.id));
    let query = format!(
        "select count(*) - 1, {id_texts} from {table}{in_range} \
         group by {id_columns} having count(*) > 1"
    );
    let result = pool.query(&query).await?;

    let mut count = 0;
    let mut examples = Vec::new();
    for row in result.rows {
        let mut cells = row.into_iter();
        let repeats = cells.next().flatten().unwrap_or_default();
        count += repeats.parse::<i64>().unwrap_or(0);

        if examples.len() < MOST_EXAMPLES
            && let Some(key) = Key::new(cells)
        {
            examples.push(plan.id_of(&key));
        }
    }
    Ok(Count { count, examples })
}

/// Returns the conditions under which a row's `key` lies in a range.
pub fn conditions(range: &KeyRange, key: &[Column]) -> Vec<String> {
    let mut conditions = Vec::new();
    if let Some(after) = &range.after {
        conditions.push(compare(key, after, ">", ">"));
    }
    if let Some(until) = &range.until {
        conditions.push(compare(key, until, "<", "<="));
    }
    conditions
}

impl IdSyntax for MySqlSyntax {
    fn sort_value(&self, column: &Column) -> String {
        sort_value(column)
    }

    fn compare_row(&self, columns: &[Column], operator: &str, values: &[&str]) -> String {
        if operator == "=" {
            let pairs = columns.iter().zip(values);
            let literals: Vec<String> = pairs
                .map(|(column, value)| typed_literal(column, value))
                .collect();
            return sql::equal(&sql::columns(columns), &literals);
        }
        let bound = Key::new(values.iter().map(Some)).expect("no value is null");
        compare(columns, &bound, operator.trim_end_matches('='), operator)
    }
}

/// Compares a key with a bound column by column, since MySQL uses no index to compare whole rows.
/// For example, `(a, b) <= (1, 2)` becomes `(a < 1 or (a = 1 and b <= 2))`.
///
/// `last_operator` compares the last column, and `strict_operator` each of the others.
fn compare(key: &[Column], bound: &Key, strict_operator: &str, last_operator: &str) -> String {
    let mut pairs = Vec::new();
    for (column, part) in key.iter().zip(bound.parts()) {
        pairs.push((sort_value(column), typed_literal(column, part)));
    }

    let (column, value) = pairs.pop().expect("a key has a column");
    let mut condition = format!("{column} {last_operator} {value}");
    while let Some((column, value)) = pairs.pop() {
        condition =
            format!("({column} {strict_operator} {value} or ({column} = {value} and {condition}))");
    }
    condition
}

/// Returns SQL for a column's value that sorts in the same order in which it compares.
fn sort_value(column: &Column) -> String {
    match column.ty.kind {
        // An enum sorts by its labels' numbers, and compares by their texts.
        Kind::Enum => format!("concat({})", sql::column(column)),
        _ => sql::column(column),
    }
}

fn into_keys(result: ResultSet) -> Vec<Key> {
    result.rows.into_iter().filter_map(Key::new).collect()
}
