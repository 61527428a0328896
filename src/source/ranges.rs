//! Cuts a table into ranges of equal row counts along a unique key, whatever its type and holes.

use super::backend::{Database, Scan};
use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan, TableName},
    },
    fault::Result,
};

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
    let scan = Scan {
        table,
        key,
        columns: key,
        range: &range,
        offset: rows - 1,
        limit: 1,
    };
    let until = database.scan(plan, scan).await?.pop();
    Ok(KeyRange { until, ..range })
}

/// Up to `limit` ids from the start of a range of the root, and what is left of the range.
pub async fn ids(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    limit: usize,
) -> Result<(Vec<Key>, Option<KeyRange>)> {
    ids_after_skipping(database, plan, range, 0, limit).await
}

/// The same, but for the range's first `offset` rows.
pub async fn ids_after_skipping(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    offset: usize,
    limit: usize,
) -> Result<(Vec<Key>, Option<KeyRange>)> {
    let (table, key) = (&plan.nodes[0].table, &plan.range_key[..]);
    let ids = database
        .scan(
            plan,
            Scan {
                table,
                key,
                columns: &plan.id,
                range,
                offset,
                limit,
            },
        )
        .await?;
    let rest = ids.last().filter(|_| ids.len() == limit).map(|last| {
        let part = |column| {
            last.parts()
                .nth(plan.id.iter().position(|id| id == column)?)
        };
        KeyRange {
            after: Key::new(key.iter().map(part)),
            until: range.until.clone(),
        }
    });
    Ok((ids, rest))
}
