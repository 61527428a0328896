//! Keeps two lists of the ledger in line with the documents: the queue for vectors, and the list of
//! documents whose text is cut for the model.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::{
    document::key::Key,
    fault::Result,
    ledger::DocumentEntry,
    protocol::records::QueuedDocument,
    sync::{build::Documents, context::Context, vectors::Vectors},
};

/// A batch of changes that brings new texts for more documents is a bulk update, and not edits.
const MAX_EDITS: usize = 100;

/// Returns the entries for documents that have just been written, deleted or rejected. A rejected
/// document waits for no vector, since its retry builds it again.
pub(super) async fn entries_after_write(
    context: &Context,
    vectors: &Vectors,
    documents: &Documents<'_>,
    written: &[Key],
    rejected: &[&Key],
) -> Result<Vec<(String, DocumentEntry)>> {
    let keys: Vec<&Key> = written.iter().chain(rejected.iter().copied()).collect();
    let ids = context.ids_of(keys.iter().copied());
    let queued = vectors.store.queued(&ids).await?;
    let lacking: HashSet<&Key> = documents
        .lacking_vectors(documents.ticket.seconds())
        .into_iter()
        .collect();
    let now = Timestamp::now();

    let mut entries = Vec::new();
    for (position, (id, queued)) in ids.into_iter().zip(queued).enumerate() {
        let key = keys[position];
        let was_written = position < written.len();
        if was_written && lacking.contains(key) && documents.vectors.needs_model(key) {
            // A document that is in the queue already keeps its place.
            let since = queued.map_or(now, |queued| queued.since);
            entries.push((
                id,
                DocumentEntry::Queued(QueuedDocument {
                    key: key.clone(),
                    since,
                }),
            ));
        } else if queued.is_some() {
            entries.push((id, DocumentEntry::NotQueued));
        }
    }
    entries.extend(cut_text_entries(context, vectors, documents, &keys).await?);
    Ok(entries)
}

/// Takes the entries of a batch of changes, and returns further ones that let its documents go
/// first in the queue for vectors.
pub(super) fn edit_entries(entries: &[(String, DocumentEntry)]) -> Vec<(String, DocumentEntry)> {
    let mut edits = Vec::new();
    for (id, entry) in entries {
        if matches!(entry, DocumentEntry::Queued(_)) {
            edits.push((id.clone(), DocumentEntry::Edited));
        }
    }
    if edits.len() > MAX_EDITS {
        return Vec::new();
    }
    edits
}

/// Queues each of these documents that lacks a vector, unless it is in the queue already.
///
/// A comparison calls this for every document that it builds. That makes up for a lost queue or a
/// lost cache.
pub async fn queue_documents_that_lack_vectors(
    context: &Context,
    vectors: &Vectors,
    documents: &Documents<'_>,
    as_of: i64,
) -> Result<()> {
    let keys = documents.lacking_vectors(as_of);
    let ids = context.ids_of(keys.iter().copied());
    let queued = vectors.store.queued(&ids).await?;
    let since = Timestamp::now();

    let mut entries = Vec::new();
    for ((key, id), queued) in keys.into_iter().zip(ids).zip(queued) {
        if queued.is_none() {
            entries.push((
                id,
                DocumentEntry::Queued(QueuedDocument {
                    key: key.clone(),
                    since,
                }),
            ));
        }
    }
    let with_cut_texts: Vec<&Key> = documents.vectors.with_cut_texts.iter().collect();
    entries.extend(cut_text_entries(context, vectors, documents, &with_cut_texts).await?);
    context
        .ledger
        .record(&entries, documents.ticket.number)
        .await
}

/// Returns the entries that list those of `keys` that have a cut text, and take the others off.
async fn cut_text_entries(
    context: &Context,
    vectors: &Vectors,
    documents: &Documents<'_>,
    keys: &[&Key],
) -> Result<Vec<(String, DocumentEntry)>> {
    let ids = context.ids_of(keys.iter().copied());
    let are_listed = vectors.store.have_cut_texts(&ids).await?;

    let mut entries = Vec::new();
    for ((&key, id), is_listed) in keys.iter().zip(ids).zip(are_listed) {
        let is_cut = documents.vectors.with_cut_texts.contains(key);
        if is_cut && !is_listed {
            entries.push((id, DocumentEntry::TextCut(key.clone())));
        } else if !is_cut && is_listed {
            entries.push((id, DocumentEntry::TextNotCut));
        }
    }
    Ok(entries)
}
