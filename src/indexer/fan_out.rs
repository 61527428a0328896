//! From a changed row to the documents that show it.

use super::{context::Indexer, timesheet::Activity};
use crate::{
    document::{address::Routes, key::Key, plan::Clock},
    fault::Result,
    protocol::records::Lane,
    source::{
        snapshot::{ReadError, STATEMENT_LIMIT},
        statements::Lookup,
        ticket::Ticket,
    },
};

/// A lookup that gives this many more ids than it had keys is a wide fan-out, and goes to the work topic.
const WIDE: usize = 500;
const IDS_AT_ONCE: usize = 2000;
const BYTES_AT_ONCE: usize = 128 << 10;
/// So many of a work item's documents are asked for their versions, to tell whether asking all would pay.
const SAMPLE: usize = 16;

pub struct FanOut {
    /// To be built now.
    pub ids: Vec<Key>,
    /// Its ids have gone to the work topic.
    pub is_wide: bool,
}

/// The ids of a wide fan-out go to the work topic as they come. `ticket` must have seen the changes and their clocks.
pub(super) async fn follow(
    indexer: &Indexer,
    lookup: &Lookup,
    mut keys: Vec<Key>,
    arrivals: &[(&Clock, Vec<Key>)],
    ticket: &Ticket,
    committed_micros: i64,
) -> Result<FanOut, ReadError> {
    let arrivals: Vec<_> =
        arrivals.iter().filter(|(clock, rows)| clock.table == lookup.table && !rows.is_empty()).collect();
    if arrivals.is_empty() && (keys.is_empty() || (lookup.sql.is_none() && lookup.evaluation.is_none())) {
        return Ok(FanOut { ids: keys, is_wide: false });
    }
    indexer.health.beat(Lane::Changes);
    let mut snapshot = indexer.reader.snapshot(&indexer.layout.plan, ticket, STATEMENT_LIMIT).await?;
    for (clock, rows) in arrivals {
        let query = indexer.reader.database.dialect().values_by(lookup, &clock.key);
        keys.extend(snapshot.look_up(&query, &clock.key, rows).await?.all().await?);
    }
    let (keys, has_failures) = snapshot.links(lookup, keys).await?;
    if has_failures {
        indexer.failing_join_seen.notify_one();
    }
    let Some(query) = &lookup.sql else {
        snapshot.end().await?;
        return Ok(FanOut { ids: keys, is_wide: false });
    };
    let defer = async |ids: Vec<Key>| indexer.defer(&ids, &Routes::new(), committed_micros, Some(ticket.version)).await;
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
pub(super) async fn undone(indexer: &Indexer, mut ids: Vec<Key>, seen_by: Option<u64>) -> Result<Vec<Key>> {
    let Indexer { engine, index, layout, health, .. } = indexer;
    // Only a row can tell where a routed document is, and a version does not show that a vector has been asked for.
    let can_tell = layout.plan.routing.is_none() && indexer.config.embeddings.is_empty();
    let Some(seen_by) = seen_by.filter(|_| can_tell) else { return Ok(ids) };
    let are_done = async |keys: Vec<String>| -> Result<Vec<bool>> {
        let versions = health.during(Lane::Work, Activity::Engine, engine.versions(index, &keys)).await?;
        Ok(versions.into_iter().map(|version| version >= Some(seen_by)).collect())
    };
    let names: Vec<_> = ids.iter().map(|key| layout.plan.id_of(key)).collect();
    let sample = names.iter().step_by(names.len() / SAMPLE + 1).cloned().collect();
    if are_done(sample).await?.into_iter().filter(|is_done| *is_done).count() >= SAMPLE / 4 {
        let mut are_done = are_done(names).await?.into_iter();
        ids.retain(|_| are_done.next() != Some(true));
    }
    Ok(ids)
}
