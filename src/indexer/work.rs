//! The loop over the revision's work topic.

use std::sync::Arc;

use super::{
    builder::MAX_BATCH,
    comparer::Comparer,
    confirm,
    context::Indexer,
    health::Lane,
    writer::{Purpose, Writer},
};
use crate::{
    fault::Result,
    protocol::{
        records::{Outcome, Rejection},
        work::{Rules, Step, Work},
    },
    search::ledger::Kind,
    source::postgres::ranges,
    stream::{Delivery, Inbox},
};

const RETRIES_AT_ONCE: usize = 2000;

pub(super) async fn run(indexer: Arc<Indexer>, mut inbox: Inbox) {
    let mut writer = Writer::new(&indexer, Lane::Work);
    while let Some(delivery) = indexer.shutdown.run_until_cancelled(inbox.receive(1)).await {
        while let Err(fault) = handle(&indexer, &mut writer, &delivery).await {
            indexer.health.back_off(Lane::Work, fault).await;
            // The operator sends a step again if it still wants it. One that it has given up, perhaps because the
            // index to compare with is gone, must not block the partition.
            let is_step = |payload: &Vec<u8>| matches!(serde_json::from_slice(payload), Ok(Work::Step { .. }));
            if !delivery.follows_loss && delivery.payloads.iter().all(is_step) {
                break;
            }
        }
        inbox.done();
    }
}

async fn handle(indexer: &Indexer, writer: &mut Writer<'_>, delivery: &Delivery) -> Result<()> {
    if delivery.follows_loss {
        indexer.report_gap("Kafka removed work items before they were read").await?;
    }
    for payload in &delivery.payloads {
        match serde_json::from_slice(payload) {
            Ok(Work::Index { ids, committed_micros }) => {
                if let Some(ticket) = writer.sync(ids, None, Purpose::Change).await {
                    indexer.health.indexed(&[committed_micros], &ticket);
                }
            }
            Ok(Work::Retry) => {
                let (_, rejected) = indexer.ledger.list::<Rejection>(Kind::Rejected, 0, RETRIES_AT_ONCE).await?;
                writer.sync(rejected.into_iter().map(|rejection| rejection.key).collect(), None, Purpose::Retry).await;
            }
            Ok(Work::Step { run, step, rules }) => take_step(indexer, writer, &run, &step, &rules).await?,
            Err(_) => indexer.report_gap("the work topic held a message that is no work item").await?,
        }
    }
    indexer.health.recovered(Lane::Work);
    Ok(())
}

async fn take_step(indexer: &Indexer, writer: &mut Writer<'_>, run: &str, step: &Step, rules: &Rules) -> Result<()> {
    let mut comparer = Comparer::new(indexer, writer, rules);
    let mut rows = 0;
    match step {
        Step::Load(range) | Step::Compare(range) => {
            let mut rest = Some(range.clone());
            while let Some(range) = rest {
                let ids;
                (ids, rest) = ranges::ids(&indexer.reader.primary, &indexer.layout.plan, &range, MAX_BATCH).await?;
                indexer.health.queries.inc();
                rows += ids.len() as i64;
                match step {
                    Step::Load(_) => drop(comparer.writer.sync(ids, None, Purpose::Load).await),
                    _ => comparer.compare(ids).await?,
                }
            }
        }
        Step::Scan { side, shard, after, until, values } => {
            comparer.scan(*side, *shard, *after, *until, *values).await?
        }
        Step::Confirm(suspects) => confirm::settle(&mut comparer, suspects).await?,
    }
    let (id, Comparer { tally, found, suspects, .. }) = (step.id(run), comparer);
    let mut entries = indexer.ledger.entries();
    if !suspects.is_empty() {
        entries.put(Kind::Suspects, &id, Some(run), None, &suspects).write(false).await?;
    }
    let connection = indexer.connection.clone();
    let outcome = Outcome { rows, tally, found, has_suspects: !suspects.is_empty(), connection };
    entries.put(Kind::Outcome, &id, Some(run), None, &outcome).write(false).await
}
