//! Where each revision gets its vectors, the cache that they share, and what waits for them.

use crate::{
    api::Embedding,
    operator::{
        decide::{gaps, pass::Pass},
        model::{Area, SearchAction, View},
    },
    protocol::{
        fingerprint::Subject,
        state::{Phase, Revision},
    },
};

fn has_embeddings(revision: &Revision) -> bool {
    !revision.embeddings.is_empty()
}

pub fn decide(pass: &mut Pass) {
    follow_the_spec(pass);
    note_loads(pass);
    let users = pass.positions(|revision| revision.is_active() && has_embeddings(revision));
    let Some(search) = pass.observed.search.fresh().filter(|_| !users.is_empty()) else {
        return;
    };
    let is_missing = !search.indices.has_vector_cache(pass.names);
    gaps::track_absence(pass, &users, &Subject::MissingVectorCache, is_missing);
    if is_missing {
        pass.change(Area::Ledger, SearchAction::CreateVectorCache);
    }
}

/// A revision whose model the spec no longer names goes on with the URL and the key that it had.
fn follow_the_spec(pass: &mut Pass) {
    let declared = &pass.pipeline.spec.embeddings;
    for embedding in pass
        .state
        .revisions
        .iter_mut()
        .flat_map(|revision| &mut revision.embeddings)
    {
        if let Some(successor) = successor(embedding, declared) {
            *embedding = embedding.with_endpoint_of(successor);
        }
    }
}

/// One server may know a model's name and give other dimensions than the next, so both must agree.
fn successor<'a>(embedding: &Embedding, declared: &'a [Embedding]) -> Option<&'a Embedding> {
    let is_the_same = |other: &&Embedding| {
        other.model == embedding.model && other.dimensions == embedding.dimensions
    };
    declared
        .iter()
        .filter(is_the_same)
        .min_by_key(|other| other.field != embedding.field)
}

fn note_loads(pass: &mut Pass) {
    let loaded =
        pass.positions(|revision| revision.phase() == Phase::Loaded && has_embeddings(revision));
    let known = std::mem::take(&mut pass.memory.loaded_at);
    for position in loaded {
        let id = &pass.state.revisions[position].id;
        pass.memory
            .loaded_at
            .insert(id.clone(), known.get(id).copied().unwrap_or(pass.now));
    }
}

/// Until then a comparison would read every document twice, and a check of nearest neighbours would fail.
pub fn has_vectors_of_its_load(view: View, revision: &Revision) -> bool {
    let loaded_at = view.memory.loaded_at.get(&revision.id).copied();
    view.has_vectors_until(revision, loaded_at.unwrap_or(view.now))
}

/// Texts that have just changed do not hold the gate, or it would never open on a busy table.
pub fn holds_the_gate(view: View, revision: &Revision) -> bool {
    let Some(queue) = view.vector_queue(revision) else {
        return false;
    };
    let proved_at = revision.valid_proof().map(|proof| proof.report.finished_at);
    let has_trouble = view
        .news(revision)
        .is_some_and(|news| news.model_trouble.is_some());
    !has_vectors_of_its_load(view, revision)
        || Some(queue.since) <= proved_at
        || queue.since <= view.memory.desired.since
        || view.since(queue.since) >= view.spec().cutover.max_lag().0
        || has_trouble
}

/// Only a whole comparison shows which vectors a revision holds, so each must have had one.
pub fn tidying(view: View) -> Option<SearchAction> {
    view.observed
        .search
        .fresh()
        .filter(|search| search.indices.has_vector_cache(view.names))?;
    let mut compared_since = view.now;
    for revision in view
        .state
        .revisions
        .iter()
        .filter(|revision| has_embeddings(revision))
    {
        compared_since = compared_since.min(revision.proof.as_ref()?.report.started_at);
    }
    Some(SearchAction::TidyVectorCache { compared_since })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_follows_its_model_to_a_new_server_and_not_another_model() {
        let embedding = |model: &str, url: &str| -> Embedding {
            let spec =
                json!({"field": "v", "input": ["a"], "url": url, "model": model, "dimensions": 3});
            serde_json::from_value(spec).unwrap()
        };
        let follows =
            |model, url| successor(&embedding("m", "http://a"), &[embedding(model, url)]).is_some();
        assert!(
            follows("m", "http://b")
                && !follows("other", "http://a")
                && !follows("other", "http://b")
        );
    }
}
