//! The ledger's queue of documents that wait for a vector. An entry has the version of its document's write, so the two
//! agree in whatever order they land.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{builder::Documents, context::Indexer, cut_texts};
use crate::{
    document::{embedding::Vector, key::Key},
    fault::Result,
    ledger::DocumentEntry,
    protocol::records::QueuedDocument,
};

async fn listed(indexer: &Indexer, keys: &[&Key]) -> Result<Vec<(String, Option<QueuedDocument>)>> {
    let ids: Vec<_> = keys
        .iter()
        .map(|key| indexer.layout.plan.id_of(key))
        .collect();
    let entries = indexer.ledger.queued_documents(&ids).await?;
    Ok(ids.into_iter().zip(entries).collect())
}

/// For documents that have just been written or deleted, and others that are rejected and so wait for nothing.
pub(super) async fn update(
    indexer: &Indexer,
    entries: &mut Vec<(String, DocumentEntry)>,
    documents: &Documents<'_>,
    written: &[Key],
    rejected: &[&Key],
) -> Result<()> {
    if indexer.config.embeddings.is_empty() {
        return Ok(());
    }
    let now = Timestamp::now();
    let keys: Vec<_> = written.iter().chain(rejected.iter().copied()).collect();
    let lacking: HashSet<_> = documents
        .lacking_vectors(&indexer.layout.plan, documents.ticket.seconds())
        .collect();
    for (at, (id, entry)) in listed(indexer, &keys).await?.into_iter().enumerate() {
        let key = keys[at];
        if at < written.len()
            && lacking.contains(key)
            && documents.vectors(key).iter().any(Vector::needs_model)
        {
            let since = entry.map_or(now, |entry| entry.since);
            entries.push((
                id,
                DocumentEntry::Queued(QueuedDocument {
                    key: key.clone(),
                    since,
                }),
            ));
        } else if entry.is_some() {
            entries.push((id, DocumentEntry::NotQueued));
        }
    }
    cut_texts::update(indexer, entries, documents, &keys).await
}

/// For documents that are only compared. This is what makes up for a lost queue or a lost cache.
pub(super) async fn make_sure_of(
    indexer: &Indexer,
    documents: &Documents<'_>,
    as_of: i64,
) -> Result<()> {
    let keys: Vec<_> = documents
        .lacking_vectors(&indexer.layout.plan, as_of)
        .collect();
    let mut entries = Vec::new();
    for (&key, (id, entry)) in keys.iter().zip(listed(indexer, &keys).await?) {
        if entry.is_none() {
            entries.push((
                id,
                DocumentEntry::Queued(QueuedDocument {
                    key: key.clone(),
                    since: Timestamp::now(),
                }),
            ));
        }
    }
    cut_texts::update(
        indexer,
        &mut entries,
        documents,
        &Vec::from_iter(&documents.with_cut_texts),
    )
    .await?;
    indexer
        .ledger
        .record_documents(&entries, documents.ticket.number)
        .await
}

/// Those of these ids that are in the queue.
pub(super) async fn among<'a>(indexer: &Indexer, ids: &[&'a str]) -> Result<HashSet<&'a str>> {
    if indexer.config.embeddings.is_empty() {
        return Ok(HashSet::new());
    }
    let entries = indexer
        .ledger
        .queued_documents(&Vec::from_iter(ids.iter().map(|id| id.to_string())))
        .await?;
    Ok(ids
        .iter()
        .zip(entries)
        .filter(|(_, entry)| entry.is_some())
        .map(|(id, _)| *id)
        .collect())
}
