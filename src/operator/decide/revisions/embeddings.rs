//! Decides where each revision gets its vectors, keeps the cache that the revisions share, and says
//! what must wait for vectors.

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

/// Keeps each revision's embeddings up to date with the spec, and the vector cache in place.
pub fn decide(pass: &mut Pass) {
    follow_endpoints(pass);
    note_loads(pass);
    keep_cache(pass);
}

/// Says whether the documents of the revision's backfill have all got their vectors. Until then, a
/// comparison would read every document twice, and a check of nearest neighbours would fail.
pub fn has_vectors_of_its_load(view: View, revision: &Revision) -> bool {
    let loaded_at = view.memory.loaded_at.get(&revision.id).copied();
    view.has_vectors_until(revision, loaded_at.unwrap_or(view.now))
}

/// Says whether the documents that wait for a vector keep the gate closed. Texts that have just
/// changed do not, or the gate would never open on a busy table.
pub fn holds_the_gate(view: View, revision: &Revision) -> bool {
    let Some(queue) = view.vector_queue(revision) else {
        return false;
    };

    let proof = revision.valid_proof();
    let waits_since_proof = proof.is_some_and(|proof| queue.since <= proof.report.finished_at);
    let waits_since_asked_for = queue.since <= view.memory.desired.since;
    let lags_too_far = view.since(queue.since) >= view.spec().cutover.max_lag().0;
    let has_model_trouble = view
        .indexer_reports(revision)
        .is_some_and(|reports| reports.model_trouble.is_some());

    !has_vectors_of_its_load(view, revision)
        || waits_since_proof
        || waits_since_asked_for
        || lags_too_far
        || has_model_trouble
}

/// Returns the action that drops unused vectors from the cache. Only a whole comparison shows which
/// vectors a revision holds, so there is no such action until each revision has had one.
pub fn cache_tidying(view: View) -> Option<SearchAction> {
    let search = view.observed.search.fresh()?;
    if !search.indices.has_vector_cache(view.names) {
        return None;
    }

    let mut compared_since = view.now;
    for revision in &view.state.revisions {
        if has_embeddings(revision) {
            let proof = revision.proof.as_ref()?;
            compared_since = compared_since.min(proof.report.started_at);
        }
    }
    Some(SearchAction::TidyVectorCache { compared_since })
}

/// Gives each revision the URL and the key that the spec has for its model. A revision whose model
/// the spec no longer names goes on with the URL and the key that it had.
fn follow_endpoints(pass: &mut Pass) {
    let declared = &pass.pipeline.spec.embeddings;
    for revision in &mut pass.state.revisions {
        for embedding in &mut revision.embeddings {
            if let Some(successor) = successor(embedding, declared) {
                *embedding = embedding.with_endpoint_of(successor);
            }
        }
    }
}

/// Finds a declared embedding with the same model, and if possible for the same field. Two servers
/// may give other dimensions under one model's name, so the dimensions must agree too.
fn successor<'a>(embedding: &Embedding, declared: &'a [Embedding]) -> Option<&'a Embedding> {
    let mut of_same_model = declared
        .iter()
        .filter(|other| other.model == embedding.model && other.dimensions == embedding.dimensions);
    let of_same_field = of_same_model
        .clone()
        .find(|other| other.field == embedding.field);
    of_same_field.or(of_same_model.next())
}

/// Remembers when each revision with embeddings was first seen to be loaded.
fn note_loads(pass: &mut Pass) {
    let earlier = std::mem::take(&mut pass.memory.loaded_at);
    for revision in &pass.state.revisions {
        if revision.phase() == Phase::Loaded && has_embeddings(revision) {
            let loaded_at = earlier.get(&revision.id).copied().unwrap_or(pass.now);
            pass.memory.loaded_at.insert(revision.id.clone(), loaded_at);
        }
    }
}

/// Makes the vector cache if an active revision needs it. The loss of the cache opens a gap.
fn keep_cache(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let users = pass.positions_where(|revision| revision.is_active() && has_embeddings(revision));
    if users.is_empty() {
        return;
    }

    let is_missing = !search.indices.has_vector_cache(pass.names);
    gaps::track_absence(pass, &users, &Subject::MissingVectorCache, is_missing);
    if is_missing {
        pass.act_and_observe(Area::Ledger, SearchAction::CreateVectorCache);
    }
}

fn has_embeddings(revision: &Revision) -> bool {
    !revision.embeddings.is_empty()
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
