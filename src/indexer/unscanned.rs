//! The documents that a scan of the index cannot have compared: the missing ones, and those written since it began.

use std::collections::BTreeMap;

use super::{comparer::Comparer, context::Indexer, timesheet::Activity};
use crate::{
    document::{
        address::Address,
        key::{self, Key},
    },
    fault::Result,
    protocol::records::IndexerLoop,
};

const IDS_AT_ONCE: usize = 2000;

/// The others that should have a document count as checked.
pub async fn among(comparer: &mut Comparer<'_, '_>, ids: Vec<Key>) -> Result<Vec<Key>> {
    let (indexer, rules) = (comparer.indexer, comparer.rules);
    let Indexer { layout, health, .. } = indexer;
    let roots = health
        .during(
            IndexerLoop::Work,
            Activity::Database,
            comparer.writer.builder.present(ids),
        )
        .await?;
    let current = roots
        .into_iter()
        .filter(|root| !root.has_expired(&layout.plan, rules.as_of));
    let mut keys: BTreeMap<_, _> = current
        .map(|root| (layout.plan.id_of(&root.key), root.key))
        .collect();
    let (possible, mut unscanned): (Vec<_>, Vec<_>) = keys
        .keys()
        .cloned()
        .partition(|id| key::id_problem(id).is_none());
    let may_be_written = indexer
        .engine
        .may_be_written_since(&indexer.index, &rules.scanned_to);
    let may_be_written = health
        .during(IndexerLoop::Work, Activity::Engine, may_be_written)
        .await?;
    for ids in possible.chunks(IDS_AT_ONCE) {
        if may_be_written {
            let rewritten = indexer
                .engine
                .written_since(&indexer.index, ids, &rules.scanned_to);
            unscanned.extend(
                health
                    .during(IndexerLoop::Work, Activity::Engine, rewritten)
                    .await?,
            );
        }
        unscanned.extend(
            health
                .during(IndexerLoop::Work, Activity::Engine, absent(indexer, ids))
                .await?,
        );
    }
    let unscanned = unscanned.iter().filter_map(|id| keys.remove(id)).collect();
    comparer.tally.checked += keys.len() as i64;
    Ok(unscanned)
}

/// A count costs the engine a fraction of what fetching does, and mostly shows that all are there.
async fn absent(Indexer { engine, index, .. }: &Indexer, ids: &[String]) -> Result<Vec<String>> {
    if engine.count_among(index, ids).await? == ids.len() {
        return Ok(Vec::new());
    }
    let addresses: Vec<_> = ids.iter().map(Address::unrouted).collect();
    let stored = engine.get(index, &addresses, false).await?;
    Ok(ids
        .iter()
        .zip(stored)
        .filter(|(_, stored)| stored.is_none())
        .map(|(id, _)| id.clone())
        .collect())
}
