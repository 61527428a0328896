//! Decodes change events into the keys at which to look.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use crate::{
    document::plan::TableName,
    fault::Result,
    source::{affected::AffectedKeys, event::Event, statements::Lookup, ticket::Transaction},
    sync::{
        context::Context,
        contracts::{ChangeSource, Messages},
    },
};

/// What some change events ask for.
pub struct EventBatch {
    pub(super) affected: AffectedKeys,
    /// The transactions that a ticket must wait for.
    pub(super) transactions: Vec<Transaction>,
    /// When each change that can matter was committed.
    pub(super) committed_micros: Vec<i64>,
    /// Counts the changes that touched no column in use.
    pub(super) skipped: usize,
    /// Why some rows may have changed with no event that leads to their documents.
    pub(super) gap: Option<String>,
    /// The connector's latest idea of the tables that were migrated. See `Migration::columns`.
    pub(super) columns: BTreeMap<TableName, String>,
}

/// Decodes the events, and holds what that assumed against the catalog. If an assumption was wrong,
/// the events are decoded again without it.
pub async fn read(
    context: &Context,
    changes: &dyn ChangeSource,
    lookups: &[Lookup],
    messages: Messages<'_>,
) -> Result<EventBatch> {
    let mut batch = decode(context, lookups, messages, BTreeSet::new());
    let assumptions = mem::take(&mut batch.affected.trusted);
    if assumptions.is_empty() {
        return Ok(batch);
    }

    let check = changes.check_events(&assumptions).await?;
    if !check.distrusted.is_empty() {
        batch = decode(context, lookups, messages, check.distrusted);
    }
    batch.gap = batch.gap.or(check.gap);
    Ok(batch)
}

/// No update of a `distrusted` table is skipped, since its events may misstate the old row.
fn decode(
    context: &Context,
    lookups: &[Lookup],
    messages: Messages<'_>,
    distrusted: BTreeSet<TableName>,
) -> EventBatch {
    let plan = context.plan();
    let dialect = context.source.dialect();
    let mut batch = EventBatch {
        affected: AffectedKeys::new(dialect, distrusted),
        transactions: Vec::new(),
        committed_micros: Vec::new(),
        skipped: 0,
        gap: None,
        columns: BTreeMap::new(),
    };
    if messages.follows_loss {
        batch.gap = Some("Kafka removed change events before they were read".into());
    }

    for payload in messages.payloads {
        match dialect.decode(plan, payload) {
            Event::Change(change) => match batch.affected.follow(plan, lookups, &change) {
                Ok(true) => {
                    batch.transactions.extend(change.transaction);
                    batch.committed_micros.push(change.committed_micros);
                }
                Ok(false) => batch.skipped += 1,
                Err(cause) => batch.gap = Some(cause),
            },
            Event::Truncate(table) if plan.table(&table).is_some() => {
                batch.gap = Some(format!("{table} was truncated"));
            }
            Event::Migration(migration) => {
                batch.gap = migration.gap.or(batch.gap);
                batch.columns.extend(migration.columns);
            }
            Event::Unreadable => {
                batch.gap = Some("the changes topic held a message that is no change event".into());
            }
            Event::Truncate(_) | Event::Nothing => {}
        }
    }

    batch.gap = batch.gap.or(batch.affected.gap.take());
    batch.transactions.sort_unstable();
    batch.transactions.dedup();
    batch
}
