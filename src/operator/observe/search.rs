//! Observes the pipeline's indices and aliases in the search engine.

use std::collections::BTreeSet;

use crate::{
    api::is_index_name,
    fault::Result,
    operator::{
        model::{Rival, SearchObservation, View},
        runtime::{clients::Clients, context::OperatorContext},
    },
    search::{Engine, indices::Indices},
};

/// Describes every index that a decision may need to know of.
pub async fn observe(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Result<SearchObservation> {
    let engine = clients.engine()?;
    let mut indices = engine.indices(&names_of_interest(view)).await?;
    add_mappings(engine, view, &mut indices).await?;

    let mut observation = SearchObservation {
        rivals: rivals(context, view, &indices),
        indices,
        ..SearchObservation::default()
    };
    // An index that cannot be read must not hide the rest of the observation.
    match engine
        .shards(&open_own_indices(view, &observation.indices))
        .await
    {
        Ok(shards) => observation.shards = shards,
        Err(fault) => observation.shards_fault = Some(fault),
    }
    count_documents(engine, view, &mut observation).await;
    Ok(observation)
}

/// Lists the names of the indices and aliases to ask about.
fn names_of_interest(view: View) -> Vec<String> {
    let names = view.names;
    let mut wanted = vec![
        names.alias.clone(),
        names.shadow_alias(),
        names.ledger_index(),
        names.ledger_alias(),
        names.vector_cache_index(),
        names.vector_cache_alias(),
        // The pattern finds the indices of revisions that the state does not know.
        names.write_alias("r*"),
        names.index(&view.memory.desired.id),
    ];
    for id in view.known_revisions(None) {
        wanted.push(names.index(&id));
    }
    wanted.extend(view.state.held.clone());
    wanted.extend(view.state.copy.clone());

    let spec = view.spec();
    if let Some(replace_index) = &spec.cutover.replace_index {
        wanted.push(replace_index.keep_as.clone());
    }
    for alias in spec.index.aliases.keys() {
        if is_index_name(alias) {
            wanted.push(alias.clone());
        }
    }
    if let Some(pin) = view.pipeline.pin()
        && is_plain_name(pin)
    {
        wanted.push(pin.into());
    }
    wanted
}

/// Returns false for a text that the engine would read as a pattern, a list or an expression.
fn is_plain_name(name: &str) -> bool {
    !name.contains(['*', ',']) && !name.starts_with(['_', '-', '<'])
}

/// Reads the mappings of each active revision's index, which the overview leaves out.
async fn add_mappings(engine: &Engine, view: View<'_>, indices: &mut Indices) -> Result<()> {
    for revision in &view.state.revisions {
        let index = view.names.index(&revision.id);
        if revision.is_active() && indices.has(&index) {
            let described = engine.describe(&index).await?;
            indices.0.extend(described.0);
        }
    }
    Ok(())
}

fn rivals(context: &OperatorContext, view: View, indices: &Indices) -> Vec<Rival> {
    let behind_alias = indices.behind(&view.names.alias);
    let index_owners: Vec<&str> = behind_alias
        .iter()
        .filter_map(|index| indices.get(index)?.owner())
        .collect();
    context.claims.rivals(view.pipeline, &index_owners)
}

/// Lists the open indices of the active revisions, the ledger and the vector cache.
fn open_own_indices(view: View, indices: &Indices) -> Vec<String> {
    let mut own = vec![view.names.ledger_index(), view.names.vector_cache_index()];
    for revision in &view.state.revisions {
        if revision.is_active() {
            own.push(view.names.index(&revision.id));
        }
    }
    own.retain(|index| indices.get(index).is_some_and(|info| !info.is_closed()));
    own
}

/// Counts the documents in the live index and in each revision's index.
async fn count_documents(engine: &Engine, view: View<'_>, observation: &mut SearchObservation) {
    let indices = &observation.indices;
    let mut to_count = BTreeSet::new();
    for revision in &view.state.revisions {
        to_count.insert(view.names.index(&revision.id));
    }
    if let Some(live_index) = view.live_index_in(indices) {
        to_count.insert(live_index.to_owned());
    }

    to_count.retain(|index| indices.has(index));

    for index in to_count {
        match engine.count(&index).await {
            Ok(count) => {
                observation.documents.insert(index, count);
            }
            Err(fault) => {
                observation.count_faults.insert(index, fault);
            }
        }
    }
}
