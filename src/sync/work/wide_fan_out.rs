//! Spares a wide fan-out the documents that already show its change.
//!
//! A work item names a ticket that has seen the change. By rule 3, a document with that ticket's
//! version or a higher one was built from rows that include the change. That holds only for
//! versions that are tickets, so nothing is spared once another client has raised a version that
//! far.

use crate::{
    document::{
        key::Key,
        version::{TicketNumber, Version},
    },
    fault::Result,
    sync::{
        context::Context,
        contracts::{Activity, Index},
    },
};

/// This many of an item's documents are asked for first, to tell whether asking for all would pay.
const SAMPLE_SIZE: usize = 16;

/// Returns those of these ids that may not have been written under the ticket `seen_by` or a later one.
pub async fn not_yet_written(
    context: &Context,
    index: &dyn Index,
    keys: Vec<Key>,
    seen_by: TicketNumber,
) -> Result<Vec<Key>> {
    // Only its row can tell where a routed document is. And a document's version does not show that
    // the document has been queued for its vector.
    if context.plan().routing.is_some() || context.vectors.is_some() {
        return Ok(keys);
    }
    let version = context.plan().write_version(seen_by);
    let ids = context.ids_of(&keys);

    let sample: Vec<String> = ids
        .iter()
        .step_by(ids.len() / SAMPLE_SIZE + 1)
        .cloned()
        .collect();
    let sampled_versions = fetch_versions(context, index, &sample).await?;
    let written_in_sample = sampled_versions
        .into_iter()
        .filter(|stored| *stored >= Some(version))
        .count();
    if written_in_sample < SAMPLE_SIZE / 4 {
        return Ok(keys);
    }

    let stored_versions = fetch_versions(context, index, &ids).await?;
    if !are_tickets(context, &stored_versions, version).await? {
        return Ok(keys);
    }

    let mut unwritten = Vec::new();
    for (key, stored) in keys.into_iter().zip(stored_versions) {
        if stored < Some(version) {
            unwritten.push(key);
        }
    }
    Ok(unwritten)
}

/// Says whether those of these versions that are at least `lowest` can be taken for tickets.
async fn are_tickets(
    context: &Context,
    versions: &[Option<Version>],
    lowest: Version,
) -> Result<bool> {
    let ticket = context.source.ticket(&[]).await?;
    let newest = Some(context.plan().write_version(ticket.number));
    if versions.iter().any(|version| *version >= newest) {
        return Ok(false);
    }
    // A writer records a version that is no ticket before it writes with that version.
    let highest_foreign = context.ledger.highest_foreign_version().await?;
    Ok(highest_foreign < Some(lowest))
}

async fn fetch_versions(
    context: &Context,
    index: &dyn Index,
    ids: &[String],
) -> Result<Vec<Option<Version>>> {
    let fetching = index.fetch_versions(ids);
    context.monitor().during(Activity::Engine, fetching).await
}
