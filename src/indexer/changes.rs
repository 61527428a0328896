//! The loop over the changes topic.

use std::{collections::BTreeSet, pin::pin, sync::Arc};

use futures::TryStreamExt;
use tokio::sync::mpsc::Sender;

use super::{
    context::Indexer,
    health::Lane,
    writer::{Purpose, Writer},
};
use crate::{
    document::key::Key,
    fault::Result,
    protocol::work::Work,
    source::postgres::{
        affected::AffectedKeys,
        clocks,
        event::{self, Event},
        reader::ReadError,
        ticket::{Ticket, Visibility},
    },
    stream::{Delivery, Inbox},
};

const MAX_EVENTS: usize = 4000;
/// A lookup that gives this many more ids than it had keys is a wide fan-out, and goes to the work topic.
const WIDE: usize = 500;
const IDS_PER_ITEM: usize = 2000;
const BYTES_PER_ITEM: usize = 128 << 10;

/// What a delivery asks for.
#[derive(Default)]
struct EventBatch {
    affected: AffectedKeys,
    transactions: Vec<u32>,
    committed_micros: Vec<i64>,
    gap: Option<String>,
}

pub(super) async fn run(indexer: Arc<Indexer>, mut inbox: Inbox, samples: Sender<String>) {
    let mut writer = Writer::new(&indexer, Lane::Changes);
    while let Some(delivery) = indexer.shutdown.run_until_cancelled(inbox.receive(MAX_EVENTS)).await {
        let batch = decode_batch(&indexer, delivery);
        let (ids, ticket) = loop {
            match locate(&indexer, &batch).await {
                Ok(located) => break located,
                Err(fault) => indexer.health.back_off(Lane::Changes, fault).await,
            }
        };
        let sample = ids.first().map(Key::id);
        if let Some(ticket) = writer.sync(ids, ticket, Purpose::Change).await {
            indexer.health.indexed(&batch.committed_micros, &ticket);
        }
        inbox.done();
        indexer.health.recovered(Lane::Changes);
        // While the sampler is busy, samples are dropped.
        if let Some(id) = sample {
            samples.try_send(id).ok();
        }
    }
}

fn decode_batch(indexer: &Indexer, delivery: Delivery) -> EventBatch {
    let plan = &indexer.layout.plan;
    let mut batch = EventBatch::default();
    if delivery.follows_loss {
        batch.gap = Some("Kafka removed change events before they were read".into());
    }
    for payload in &delivery.payloads {
        match event::decode(payload) {
            Event::Change { change, transaction } => match batch.affected.follow(plan, &indexer.routes, &change) {
                Ok(true) => {
                    batch.transactions.extend(transaction);
                    batch.committed_micros.push(change.committed_micros);
                }
                Ok(false) => drop(indexer.health.skipped.inc()),
                Err(cause) => batch.gap = Some(cause),
            },
            Event::Truncate(table) if plan.table(&table).is_some() => {
                batch.gap = Some(format!("{table} was truncated"))
            }
            Event::Unreadable => batch.gap = Some("the changes topic held a message that is no change event".into()),
            Event::Truncate(_) | Event::Nothing => {}
        }
    }
    indexer.health.events.inc_by(delivery.payloads.len() as u64);
    batch.transactions.sort_unstable();
    batch.transactions.dedup();
    batch
}

/// Gives the ids to build now, and a ticket that has seen their changes. All else is durable when it returns.
async fn locate(indexer: &Indexer, batch: &EventBatch) -> Result<(Vec<Key>, Option<Ticket>)> {
    if let Some(cause) = &batch.gap {
        indexer.report_gap(cause).await?;
    }
    if batch.committed_micros.is_empty() {
        return Ok((Vec::new(), None));
    }
    let (plan, reader) = (&indexer.layout.plan, &indexer.reader);
    let mut ticket = reader.ticket(&batch.transactions).await?;
    if batch.transactions.iter().any(|&xid| ticket.sees(xid) == Visibility::Future) {
        indexer.report_gap("an event named a transaction that this database has not begun").await?;
    }
    for (clock, ticks) in &batch.affected.ticks {
        clocks::record(&reader.primary, plan, &indexer.config.names.in_postgres(), &plan.clocks[*clock], ticks).await?;
    }
    if !batch.affected.ticks.is_empty() {
        ticket = reader.ticket(&[]).await?;
    }
    let mut ids = BTreeSet::new();
    for (route, keys) in &batch.affected.keys {
        let (route, keys) = (&indexer.routes[*route], keys.iter().cloned().collect::<Vec<_>>());
        let Some(query) = route.sql.as_ref().filter(|_| !keys.is_empty()) else {
            ids.extend(keys);
            continue;
        };
        let oldest = batch.committed_micros.iter().copied().min().unwrap_or_default();
        match look_up(indexer, query, route.columns.len(), &keys, &ticket, oldest).await {
            Ok(found) => ids.extend(found),
            Err(ReadError::Fault(fault)) => return Err(fault),
            Err(_) => {
                indexer
                    .report_gap(&format!("an event of {} had a key that PostgreSQL cannot read", route.table))
                    .await?
            }
        }
    }
    Ok((ids.into_iter().collect(), Some(ticket)))
}

/// Gives the ids of a narrow fan-out. Those of a wide one go to the work topic as they come.
async fn look_up(
    indexer: &Indexer,
    query: &str,
    width: usize,
    keys: &[Key],
    ticket: &Ticket,
    committed_micros: i64,
) -> Result<Vec<Key>, ReadError> {
    let (config, snapshot) = (&indexer.config, indexer.reader.snapshot(&indexer.layout.plan, ticket).await?);
    let topic = config.names.work_topic(&config.revision);
    let defer = async |ids| {
        indexer.outbox.send(&topic, config.kafka.partitions(), &Work::Index { ids, committed_micros }).await
    };
    let (mut ids, mut bytes, mut is_wide) = (Vec::new(), 0, false);
    let mut found = pin!(snapshot.look_up(query, width, keys).await?);
    indexer.health.queries.inc();
    while let Some(id) = found.try_next().await? {
        bytes += id.size();
        ids.push(id);
        is_wide |= ids.len() > keys.len() + WIDE;
        if (is_wide && ids.len() >= IDS_PER_ITEM) || bytes > BYTES_PER_ITEM {
            defer(std::mem::take(&mut ids)).await?;
            bytes = 0;
        }
    }
    snapshot.end().await?;
    if is_wide && !ids.is_empty() {
        defer(std::mem::take(&mut ids)).await?;
    }
    Ok(ids)
}
