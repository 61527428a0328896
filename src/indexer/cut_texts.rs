//! The ledger's list of documents whose text is cut for the model, which status counts. An entry has the version of its
//! document's write, so the two agree in whatever order they land.

use super::{builder::Documents, context::Indexer};
use crate::{document::key::Key, fault::Result, ledger::DocumentEntry};

/// Lists those of `keys` that have a cut text, and takes the others off the list.
pub(super) async fn update(
    indexer: &Indexer,
    entries: &mut Vec<(String, DocumentEntry)>,
    documents: &Documents<'_>,
    keys: &[&Key],
) -> Result<()> {
    let ids: Vec<_> = keys
        .iter()
        .map(|key| indexer.layout.plan.id_of(key))
        .collect();
    let listed = indexer.ledger.have_cut_texts(&ids).await?;

    for ((key, id), listed) in keys.iter().zip(&ids).zip(listed) {
        match (documents.with_cut_texts.contains(key), listed) {
            (true, false) => {
                entries.push((id.clone(), DocumentEntry::TextCut((*key).clone())));
            }
            (false, true) => entries.push((id.clone(), DocumentEntry::TextNotCut)),
            _ => {}
        }
    }
    Ok(())
}
