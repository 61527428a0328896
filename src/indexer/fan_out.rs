//! From a changed row to the documents that show it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{context::Indexer, portion::Portion, timesheet::Activity};
use crate::{
    api::Reason,
    document::{address::Routes, key::Key, plan::ChangedAtColumn},
    fault::{Fault, Result},
    protocol::records::IndexerLoop,
    source::{
        snapshot::{ReadError, STATEMENT_LIMIT},
        statements::Lookup,
        ticket::Ticket,
    },
};

/// A lookup that gives this many more ids than it had keys is a wide fan-out, and goes to the work topic.
const WIDE: usize = 500;
/// For all the lookups of one batch. Past this a sweep costs less, and Kafka would soon give the partition to another.
const BATCH_LIMIT: Duration = Duration::from_secs(600);
const IDS_AT_ONCE: usize = 2000;
const BYTES_AT_ONCE: usize = 128 << 10;
/// So many of a work item's documents are asked for their versions, to tell whether asking all would pay.
const SAMPLE: usize = 16;

#[derive(Default)]
pub struct FanOut {
    /// To be built now.
    pub ids: Vec<Key>,
    /// Some of its ids have gone to the work topic.
    pub is_wide: bool,
}

/// What the lookups for one batch of events share.
pub(super) struct Errand<'a> {
    pub indexer: &'a Indexer,
    /// It must have seen the changes and their clocks.
    pub ticket: &'a Ticket,
    /// The keys that each clock's times were carried to.
    pub arrivals: &'a [(&'a ChangedAtColumn, Vec<Key>)],
    pub committed_micros: i64,
    pub began: Instant,
}

/// Follows the keys in parts that the database can answer in time. `TooSlow` means that no split will do.
pub(super) async fn follow(
    errand: &Errand<'_>,
    lookup: &Lookup,
    mut keys: Vec<Key>,
    portion: &Mutex<Portion>,
) -> Result<FanOut, ReadError> {
    let indexer = errand.indexer;
    keys.extend(arrived_keys(errand, lookup).await?);
    let mut all = FanOut::default();
    let mut rest = keys.as_slice();
    while !rest.is_empty() {
        if errand.began.elapsed() > BATCH_LIMIT {
            return Err(ReadError::TooSlow);
        }
        let count = portion.lock().of(rest.len());
        let start = Instant::now();
        match follow_part(errand, lookup, rest[..count].into()).await {
            Ok(part) => {
                portion.lock().note_answer(count, start.elapsed());
                all.ids.extend(part.ids);
                all.is_wide |= part.is_wide;
                rest = &rest[count..];
            }
            Err(ReadError::TooSlow) if count > 1 => {
                portion.lock().note_too_slow(count);
                let message = format!(
                    "Finding the documents that changes in {} affect is slow, so it is done in smaller parts. Look for \
                     a join with no index.",
                    lookup.table
                );
                indexer
                    .health
                    .back_off(
                        IndexerLoop::Changes,
                        Fault::new(Reason::SourceSlow, message),
                    )
                    .await;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(all)
}

/// The lookup's keys in the rows that a clock's times were carried to.
async fn arrived_keys(errand: &Errand<'_>, lookup: &Lookup) -> Result<Vec<Key>, ReadError> {
    let Indexer { reader, layout, .. } = errand.indexer;
    let mut keys = Vec::new();
    for (clock, rows) in errand
        .arrivals
        .iter()
        .filter(|(clock, rows)| clock.table == lookup.table && !rows.is_empty())
    {
        let query = reader.database.dialect().values_by(lookup, &clock.key);
        let mut snapshot = reader
            .snapshot(&layout.plan, errand.ticket, STATEMENT_LIMIT)
            .await?;
        keys.extend(
            snapshot
                .look_up(&query, &clock.key, rows)
                .await?
                .all()
                .await?,
        );
        snapshot.end().await?;
    }
    Ok(keys)
}

/// The ids of a wide fan-out go to the work topic as they come.
async fn follow_part(
    errand: &Errand<'_>,
    lookup: &Lookup,
    keys: Vec<Key>,
) -> Result<FanOut, ReadError> {
    let &Errand {
        indexer,
        ticket,
        committed_micros,
        ..
    } = errand;
    if lookup.sql.is_none() && lookup.evaluation.is_none() {
        return Ok(FanOut {
            ids: keys,
            is_wide: false,
        });
    }
    indexer.health.beat(IndexerLoop::Changes);
    let mut snapshot = indexer
        .reader
        .snapshot(&indexer.layout.plan, ticket, STATEMENT_LIMIT)
        .await?;
    let (keys, has_failures) = snapshot.links(lookup, keys).await?;
    if has_failures {
        indexer.failing_join_seen.notify_one();
    }
    let Some(query) = &lookup.sql else {
        snapshot.end().await?;
        return Ok(FanOut {
            ids: keys,
            is_wide: false,
        });
    };
    let defer = async |ids: Vec<Key>| {
        indexer
            .defer(&ids, &Routes::new(), committed_micros, Some(ticket.number))
            .await
    };
    let (mut ids, mut bytes, mut is_wide) = (Vec::new(), 0, false);
    let mut found = snapshot.look_up(query, &lookup.links, &keys).await?;
    indexer.health.queries.inc();
    while let Some(id) = found.next().await? {
        bytes += id.size();
        ids.push(id);
        is_wide |= ids.len() > keys.len() + WIDE;
        if (is_wide && ids.len() >= IDS_AT_ONCE) || bytes > BYTES_AT_ONCE {
            defer(std::mem::take(&mut ids)).await?;
            bytes = 0;
        }
    }
    drop(found);
    snapshot.end().await?;
    if is_wide {
        defer(std::mem::take(&mut ids)).await?;
    }
    Ok(FanOut { ids, is_wide })
}

/// Leaves out the documents that have been written under the ticket `seen_by`, or a later one.
pub(super) async fn undone(
    indexer: &Indexer,
    mut ids: Vec<Key>,
    seen_by: Option<crate::document::version::TicketNumber>,
) -> Result<Vec<Key>> {
    let Indexer {
        engine,
        index,
        layout,
        health,
        ..
    } = indexer;
    // Only a row can tell where a routed document is, and a version does not show that a vector has been asked for.
    let can_tell = layout.plan.routing.is_none() && indexer.config.embeddings.is_empty();
    let Some(seen_by) = seen_by.filter(|_| can_tell) else {
        return Ok(ids);
    };
    let are_done = async |keys: Vec<String>| -> Result<Vec<bool>> {
        let versions = health
            .during(
                IndexerLoop::Work,
                Activity::Engine,
                engine.versions(index, &keys),
            )
            .await?;
        Ok(versions
            .into_iter()
            .map(|version| version >= Some(layout.plan.write_version(seen_by)))
            .collect())
    };
    let names: Vec<_> = ids.iter().map(|key| layout.plan.id_of(key)).collect();
    let sample = names
        .iter()
        .step_by(names.len() / SAMPLE + 1)
        .cloned()
        .collect();
    if are_done(sample)
        .await?
        .into_iter()
        .filter(|is_done| *is_done)
        .count()
        >= SAMPLE / 4
    {
        let mut are_done = are_done(names).await?.into_iter();
        ids.retain(|_| are_done.next() != Some(true));
    }
    Ok(ids)
}
