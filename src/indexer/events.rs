//! What a delivery of change events asks for.

use std::collections::BTreeSet;

use super::context::Indexer;
use crate::{
    document::plan::TableName,
    fault::Result,
    source::{affected::AffectedKeys, backend::EventCheck, event::Event, ticket::Transaction},
    stream::Delivery,
};

pub struct EventBatch {
    pub affected: AffectedKeys,
    pub transactions: Vec<Transaction>,
    pub committed_micros: Vec<i64>,
    pub skipped: u64,
    pub gap: Option<String>,
}

/// Holds what the events were trusted for against the catalog, and reads them again where that was wrong.
pub(super) async fn read(indexer: &Indexer, delivery: &Delivery) -> Result<EventBatch> {
    let mut batch = decode(indexer, delivery, BTreeSet::new());
    let trusted = std::mem::take(&mut batch.affected.trusted);
    if trusted.is_empty() {
        return Ok(batch);
    }
    let EventCheck { distrusted, gap } = indexer
        .reader
        .database
        .check_events(&indexer.layout.plan, &trusted)
        .await?;
    if !distrusted.is_empty() {
        batch = decode(indexer, delivery, distrusted);
    }
    batch.gap = batch.gap.or(gap);
    Ok(batch)
}

fn decode(indexer: &Indexer, delivery: &Delivery, distrusted: BTreeSet<TableName>) -> EventBatch {
    let (plan, dialect) = (&indexer.layout.plan, indexer.reader.database.dialect());
    let affected = AffectedKeys::new(dialect, distrusted);
    let mut batch = EventBatch {
        affected,
        transactions: Vec::new(),
        committed_micros: Vec::new(),
        skipped: 0,
        gap: None,
    };
    if delivery.follows_loss {
        batch.gap = Some("Kafka removed change events before they were read".into());
    }
    for payload in &delivery.payloads {
        match dialect.decode(plan, payload) {
            Event::Change(change) => match batch.affected.follow(plan, &indexer.lookups, &change) {
                Ok(true) => {
                    batch.transactions.extend(change.transaction);
                    batch.committed_micros.push(change.committed_micros);
                }
                Ok(false) => batch.skipped += 1,
                Err(cause) => batch.gap = Some(cause),
            },
            Event::Truncate(table) if plan.table(&table).is_some() => {
                batch.gap = Some(format!("{table} was truncated"))
            }
            Event::Migration(cause) => batch.gap = Some(cause),
            Event::Unreadable => {
                batch.gap = Some("the changes topic held a message that is no change event".into())
            }
            Event::Truncate(_) | Event::Nothing => {}
        }
    }
    batch.gap = batch.gap.or(batch.affected.gap.take());
    batch.transactions.sort_unstable();
    batch.transactions.dedup();
    batch
}
