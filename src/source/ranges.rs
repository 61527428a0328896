//! Cuts a table into ranges with equal numbers of rows, along a unique key.
//!
//! Each bound is the key of a real row, which the database finds by counting. So the key may have
//! any type, and holes among its values do no harm.

use super::backend::{Database, Scan};
use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan, TableName},
    },
    fault::Result,
};

/// Returns the range that holds the next `rows` rows above `after`. If fewer rows are left, the
/// range is open at its end.
pub async fn next(
    database: &Database,
    plan: &Plan,
    table: &TableName,
    key: &[Column],
    after: Option<Key>,
    rows: usize,
) -> Result<KeyRange> {
    let mut range = KeyRange { after, until: None };
    let last_row = Scan {
        table,
        key,
        columns: key,
        range: &range,
        offset: rows - 1,
        limit: 1,
    };
    range.until = database.scan(plan, last_row).await?.pop();
    Ok(range)
}

/// Returns up to `limit` ids from the start of a range of the root. Also returns the rest of the
/// range, unless the range is used up.
pub async fn ids(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    limit: usize,
) -> Result<(Vec<Key>, Option<KeyRange>)> {
    ids_after_skipping(database, plan, range, 0, limit).await
}

/// Does what [`ids`] does, after skipping the first `offset` rows of the range.
pub async fn ids_after_skipping(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    offset: usize,
    limit: usize,
) -> Result<(Vec<Key>, Option<KeyRange>)> {
    let scan = Scan {
        table: &plan.nodes[0].table,
        key: &plan.range_key,
        columns: &plan.id,
        range,
        offset,
        limit,
    };
    let ids = database.scan(plan, scan).await?;

    let rest = match ids.last() {
        Some(last) if ids.len() == limit => Some(KeyRange {
            after: range_key_of(plan, last),
            until: range.until.clone(),
        }),
        _ => None,
    };
    Ok((ids, rest))
}

/// Picks the parts of the plan's range key out of an id.
pub fn range_key_of(plan: &Plan, id: &Key) -> Option<Key> {
    let parts = plan.range_key.iter().map(|column| {
        let position = plan.id.iter().position(|id_column| id_column == column)?;
        id.parts().nth(position)
    });
    Key::new(parts)
}
