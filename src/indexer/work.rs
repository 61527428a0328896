//! The loop over the revision's work topic.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    builder::{DOCUMENT_LIMIT, MAX_BATCH},
    comparer::Comparer,
    confirm,
    context::Indexer,
    fan_out, reindex, scan, unscanned,
    writer::{Purpose, Writer},
};
use crate::{
    document::{address::Routes, key::Key},
    fault::{Fault, Result},
    protocol::{
        records::{IndexerLoop, StepFailure, StepOutcome},
        work::{ComparisonRules, Step, Work},
    },
    source::ranges,
    stream::{Delivery, Inbox},
    verify::tally::Side,
};

const IDLE: Duration = Duration::from_secs(1);
const RETRIES_AT_ONCE: usize = 2000;
const WHOLE_TRY_EVERY: Duration = Duration::from_secs(600);
const BRIEF_TRY: Duration = Duration::from_secs(2);
/// After this long, a retry takes up no further slow document.
const FOR_SLOW_ONES: Duration = Duration::from_secs(5);

pub(super) async fn run(indexer: Arc<Indexer>, mut inbox: Inbox) {
    let mut writer = Writer::new(&indexer, IndexerLoop::Work);
    loop {
        indexer.health.rest(IndexerLoop::Work);
        let Some(delivery) = indexer
            .shutdown
            .run_until_cancelled(inbox.receive(1, IDLE))
            .await
        else {
            return;
        };
        indexer.health.wake(IndexerLoop::Work);
        while !delivery.is_empty()
            && let Err(fault) = handle(&indexer, &mut writer, &delivery).await
        {
            indexer.health.back_off(IndexerLoop::Work, fault).await;
            // The operator sends a step or a reindex again if it still wants it. One that it has given up, perhaps
            // because the index to compare with is gone, must not block the partition.
            let is_sent_again = |payload: &Vec<u8>| {
                matches!(
                    serde_json::from_slice(payload),
                    Ok(Work::Step { .. } | Work::Reindex { .. })
                )
            };
            if !delivery.follows_loss && delivery.payloads.iter().all(is_sent_again) {
                break;
            }
        }
        inbox.done();
    }
}

async fn handle(indexer: &Indexer, writer: &mut Writer<'_>, delivery: &Delivery) -> Result<()> {
    if delivery.follows_loss {
        indexer
            .report_gap("Kafka removed work items before they were read")
            .await?;
    }
    for payload in &delivery.payloads {
        match serde_json::from_slice(payload) {
            Ok(Work::Index {
                ids,
                committed_micros,
                routes,
                seen_by,
            }) => {
                let ids = fan_out::undone(indexer, ids, seen_by).await?;
                if let Some(ticket) = writer.sync(ids, &routes, None, Purpose::Change).await {
                    indexer
                        .health
                        .indexed(IndexerLoop::Work, &[committed_micros], &ticket);
                }
            }
            Ok(Work::Reindex { request, selection }) => {
                reindex::advance(indexer, writer, request, &selection).await?
            }
            Ok(Work::Retry) => retry(indexer, writer).await?,
            Ok(Work::Step { run, step, rules }) => {
                if let Err(fault) = take_step(indexer, writer, &run, &step, &rules).await {
                    record_failure(indexer, &run, &step, &fault).await?;
                    return Err(fault);
                }
            }
            Err(_) => {
                indexer
                    .report_gap("the work topic held a message that is no work item")
                    .await?
            }
        }
    }
    indexer.health.recovered(IndexerLoop::Work);
    Ok(())
}

/// A slow document gets all its time only now and then, since that holds up this loop and a database session.
async fn retry(indexer: &Indexer, writer: &mut Writer<'_>) -> Result<()> {
    let rejected = indexer
        .ledger
        .list_rejections(RETRIES_AT_ONCE)
        .await?
        .oldest;
    let (slow, others): (Vec<_>, Vec<_>) = rejected
        .into_iter()
        .partition(|rejection| rejection.timed_out_at.is_some());
    writer
        .resync(others.into_iter().map(|rejection| rejection.key).collect())
        .await?;
    let start = Instant::now();
    for rejection in slow
        .into_iter()
        .take_while(|_| start.elapsed() < FOR_SLOW_ONES)
    {
        let is_due = rejection
            .timed_out_at
            .is_some_and(|at| at + WHOLE_TRY_EVERY < jiff::Timestamp::now());
        writer.builder.document_limit = if is_due { DOCUMENT_LIMIT } else { BRIEF_TRY };
        let tried = writer.resync(vec![rejection.key]).await;
        writer.builder.document_limit = DOCUMENT_LIMIT;
        tried?;
    }
    Ok(())
}

/// A step may go to another pod each time, so only the ledger can count its failures.
async fn record_failure(indexer: &Indexer, run: &str, step: &Step, fault: &Fault) -> Result<()> {
    let id = step.id(run);
    let attempts = match indexer.ledger.outcome(&id).await? {
        Some(StepOutcome {
            failure: Some(failure),
            ..
        }) => failure.attempts + 1,
        Some(done) if done.connection == indexer.connection => return Ok(()),
        _ => 1,
    };
    let outcome = StepOutcome {
        failure: Some(StepFailure {
            fault: fault.clone(),
            attempts,
        }),
        ..StepOutcome::default()
    };
    indexer.ledger.record_outcome(run, &id, &outcome).await
}

/// Compares a part of a range with each index, as far as the run's rules leave that to the ranges.
async fn compare_range(comparer: &mut Comparer<'_, '_>, mut ids: Vec<Key>) -> Result<()> {
    let rules = comparer.rules;
    if let Some(one_in) = rules.live_one_in {
        // Neighbours are the cheapest to fetch, and the ranges spread the sample over the table.
        comparer
            .compare(ids[..ids.len().div_ceil(one_in)].into(), &[Side::Live])
            .await?;
    }
    if rules.values_by_scan {
        ids = unscanned::among(comparer, ids).await?;
    }
    let has_live_side = rules.live_index.is_some() && rules.live_one_in.is_none();
    comparer
        .compare(
            ids,
            if has_live_side {
                &[Side::Own, Side::Live]
            } else {
                &[Side::Own]
            },
        )
        .await
}

async fn take_step(
    indexer: &Indexer,
    writer: &mut Writer<'_>,
    run: &str,
    step: &Step,
    rules: &ComparisonRules,
) -> Result<()> {
    let mut comparer = Comparer::new(indexer, writer, rules);
    let (mut rows, start) = (0, Instant::now());
    match step {
        Step::Load(range) | Step::Compare(range) => {
            if matches!(step, Step::Compare(_)) {
                comparer.count_ids(range).await?;
            }
            let mut rest = Some(range.clone());
            while let Some(range) = rest {
                let ids;
                (ids, rest) = ranges::ids(
                    &indexer.reader.database,
                    &indexer.layout.plan,
                    &range,
                    MAX_BATCH,
                )
                .await?;
                indexer.health.queries.inc();
                rows += ids.len() as i64;
                match step {
                    Step::Load(_) => drop(
                        comparer
                            .writer
                            .sync(ids, &Routes::new(), None, Purpose::Load)
                            .await,
                    ),
                    _ => compare_range(&mut comparer, ids).await?,
                }
            }
        }
        Step::Scan {
            shard,
            after,
            until,
            ..
        } if rules.values_by_scan => {
            scan::compare_in_stored_order(&mut comparer, *shard, *after, *until).await?
        }
        Step::Scan {
            side,
            shard,
            after,
            until,
            values,
        } => scan::scan(&mut comparer, *side, *shard, *after, *until, *values).await?,
        Step::Confirm(suspects) => confirm::settle(&mut comparer, suspects).await?,
    }
    comparer.check_versions().await?;
    let (
        id,
        Comparer {
            tally,
            found,
            suspects,
            ..
        },
    ) = (step.id(run), comparer);

    if !suspects.is_empty() {
        indexer.ledger.record_suspects(run, &id, &suspects).await?;
    }
    let connection = indexer.connection.clone();
    let outcome = StepOutcome {
        rows,
        tally,
        found,
        has_suspects: !suspects.is_empty(),
        connection,
        failure: None,
    };
    indexer.ledger.record_outcome(run, &id, &outcome).await?;
    // A load has given way between its requests.
    if !matches!(step, Step::Load(_)) {
        tokio::time::sleep(indexer.health.traffic().pause_after(start.elapsed())).await;
    }
    Ok(())
}
