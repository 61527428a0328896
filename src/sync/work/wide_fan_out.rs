//! Spares a wide fan-out the documents that already show its change.
//!
//! A work item names a ticket that has seen the change. By rule 3, a document with that ticket's
//! version or a higher one was built from rows that include the change.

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
    let in_sample = are_written(context, index, &sample, version).await?;
    if in_sample
        .into_iter()
        .filter(|is_written| *is_written)
        .count()
        < SAMPLE_SIZE / 4
    {
        return Ok(keys);
    }

    let mut unwritten = Vec::new();
    for (key, is_written) in keys
        .into_iter()
        .zip(are_written(context, index, &ids, version).await?)
    {
        if !is_written {
            unwritten.push(key);
        }
    }
    Ok(unwritten)
}

async fn are_written(
    context: &Context,
    index: &dyn Index,
    ids: &[String],
    version: Version,
) -> Result<Vec<bool>> {
    let stored_versions = context
        .monitor()
        .during(Activity::Engine, index.fetch_versions(ids))
        .await?;
    Ok(stored_versions
        .into_iter()
        .map(|stored| stored >= Some(version))
        .collect())
}
