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
        expression::Expression,
        mysql::{
            connection::pool::{Answer, Pool},
            sql::{self, MySqlSyntax, list, literal, where_clause},
            types,
        },
        sql::{
            ranges::{self, MOST_EXAMPLES},
            syntax::Syntax,
        },
    },
    verify::tally::Count,
};

/// An enum sorts by its labels' numbers, and compares by their texts. Here it must do both alike.
fn ordered(column: &Column) -> String {
    match column.ty.kind {
        Kind::Enum => format!("concat({})", sql::column(column)),
        _ => sql::column(column),
    }
}

fn bound(column: &Column, part: &str) -> String {
    let text = literal(&types::input(&column.ty, part));
    match column.ty.kind {
        // As text, a number would be compared as a double.
        Kind::Integer | Kind::Boolean => format!("cast({text} as signed)"),
        Kind::Unsigned => format!("cast({text} as unsigned)"),
        Kind::Number => format!("cast({text} as {})", column.ty.sql),
        Kind::Bytes => format!("unhex({text})"),
        _ => text,
    }
}

/// Column by column, since MySQL uses no index to compare whole rows.
pub fn conditions(range: &KeyRange, key: &[Column]) -> Vec<String> {
    let compare = |limit: &Key, strictly: &str, at_last: &str| {
        let pairs: Vec<_> = key
            .iter()
            .zip(limit.parts())
            .map(|(column, part)| (ordered(column), bound(column, part)))
            .collect();
        let ((column, value), earlier) = pairs.split_last().expect("a key has a column");
        let around = |rest: String, (column, value): &(String, String)| {
            format!("({column} {strictly} {value} or ({column} = {value} and {rest}))")
        };
        earlier
            .iter()
            .rfold(format!("{column} {at_last} {value}"), around)
    };
    let after = range.after.iter().map(|after| compare(after, ">", ">"));
    after
        .chain(range.until.iter().map(|until| compare(until, "<", "<=")))
        .collect()
}

fn keys(answer: Answer) -> Vec<Key> {
    answer.rows.into_iter().filter_map(Key::new).collect()
}

pub async fn scan(pool: &Pool, scan: Scan<'_>) -> Result<Vec<Key>> {
    let Scan {
        table,
        key,
        columns,
        range,
        offset,
        limit,
    } = scan;
    let query = format!(
        "select {} from {}{} order by {} limit {limit} offset {offset}",
        list(MySqlSyntax.key_texts(columns)),
        sql::table(table),
        where_clause(conditions(range, key)),
        list(key.iter().map(ordered))
    );
    Ok(keys(pool.ask(&query).await?))
}

pub async fn ids_where(
    pool: &Pool,
    plan: &Plan,
    range: &KeyRange,
    condition: &Expression,
) -> Result<Vec<Key>> {
    let bounds = conditions(range, &plan.range_key);
    let query = ranges::ids_where(&MySqlSyntax, plan, bounds, condition);
    match pool.get().await?.ask_read_only(&query).await {
        Ok(answer) => Ok(keys(answer)),
        Err(error) if error.is_about_a_row() => Err(error.into()),
        Err(error) => Err(ranges::refused_condition(
            DatabaseKind::MySql,
            &error.complaint()?,
        )),
    }
}

/// Rows come to share a unique key when they are loaded under `unique_checks = 0`.
pub async fn without_own_id(pool: &Pool, plan: &Plan, range: &KeyRange) -> Result<Count> {
    let query = format!(
        "select count(*) - 1, {} from {}{} group by {} having count(*) > 1",
        list(MySqlSyntax.key_texts(&plan.id)),
        sql::table(&plan.nodes[0].table),
        where_clause(conditions(range, &plan.range_key)),
        list(sql::columns(&plan.id))
    );
    let rows = pool.ask(&query).await?.rows;
    let examples = rows
        .iter()
        .filter_map(|row| Key::new(row[1..].iter().cloned()))
        .take(MOST_EXAMPLES);
    Ok(Count {
        count: rows
            .iter()
            .filter_map(|row| row[0].as_ref()?.parse::<i64>().ok())
            .sum(),
        examples: examples.map(|key| plan.id_of(&key)).collect(),
    })
}
