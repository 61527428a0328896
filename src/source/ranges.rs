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
    source::{direction::Direction, statements::IdListing},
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

/// Does what [`next`] does for the root, along the plan's range key.
pub async fn next_of_root(
    database: &Database,
    plan: &Plan,
    after: Option<Key>,
    rows: usize,
) -> Result<KeyRange> {
    let mut range = KeyRange { after, until: None };
    let last_id = page_of_ids(database, plan, &range, rows - 1, 1)
        .await?
        .pop();
    range.until = last_id.and_then(|id| range_key_of(plan, &id));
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
    let ids = page_of_ids(database, plan, range, offset, limit).await?;

    let rest = match ids.last() {
        Some(last) if ids.len() == limit => Some(KeyRange {
            after: range_key_of(plan, last),
            until: range.until.clone(),
        }),
        _ => None,
    };
    Ok((ids, rest))
}

/// Returns the ids of the root's first and last rows. Returns none if no index leads to them.
pub async fn outer_ids(database: &Database, plan: &Plan) -> Result<Vec<Key>> {
    if plan.derived_root().is_none() {
        return database.outer_ids(plan).await;
    }
    list_by_index(database, plan, &IdListing::Ends).await
}

/// Returns the ids of up to `rows` root rows beside each of these values of the range key. Returns
/// none if no index leads to them.
pub async fn ids_beside_each(
    database: &Database,
    plan: &Plan,
    places: &[Key],
    direction: Direction,
    rows: usize,
) -> Result<Vec<Key>> {
    if plan.derived_root().is_none() {
        return database
            .ids_beside_each(plan, places, direction, rows)
            .await;
    }
    let listing = IdListing::Beside {
        places,
        direction,
        rows,
    };
    list_by_index(database, plan, &listing).await
}

/// Returns about how many rows the root has, according to the database's statistics.
pub async fn estimated_root_rows(database: &Database, plan: &Plan) -> Result<i64> {
    let mut rows = 0;
    for table in plan.root_tables() {
        rows += database.estimated_rows(table).await?;
    }
    Ok(rows)
}

async fn page_of_ids(
    database: &Database,
    plan: &Plan,
    range: &KeyRange,
    offset: usize,
    limit: usize,
) -> Result<Vec<Key>> {
    if plan.derived_root().is_some() {
        let page = IdListing::Page {
            range,
            offset,
            limit,
        };
        let statement = database.dialect().derived_ids(plan, &page);
        return database.list_ids(plan, &statement).await;
    }

    let scan = Scan {
        table: &plan.nodes[0].table,
        key: &plan.range_key,
        columns: &plan.id,
        range,
        offset,
        limit,
    };
    database.scan(plan, scan).await
}

/// Lists ids for a spot check, whose cost must not grow with the tables.
async fn list_by_index(
    database: &Database,
    plan: &Plan,
    listing: &IdListing<'_>,
) -> Result<Vec<Key>> {
    if !plan.has_indexed_ids() {
        return Ok(Vec::new());
    }
    let statement = database.dialect().derived_ids(plan, listing);
    database.list_ids(plan, &statement).await
}

/// Picks the parts of the plan's range key out of an id.
pub fn range_key_of(plan: &Plan, id: &Key) -> Option<Key> {
    let parts = plan.range_key.iter().map(|column| {
        let position = plan.id.iter().position(|id_column| id_column == column)?;
        id.parts().nth(position)
    });
    Key::new(parts)
}
