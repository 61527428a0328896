//! Observes the pipeline's indices and aliases in the search engine.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{RevisionId, is_index_name},
    document::dynamic,
    fault::Result,
    operator::{
        model::{Rival, SearchObservation, View},
        runtime::{clients::Clients, context::OperatorContext},
    },
    protocol::state::Phase,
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
    add_dynamic_mappings(engine, view, &mut indices).await?;

    let rivals = rivals(context, view, &indices);
    let written = written_planned_indices(engine, view, &indices).await;
    let documents = count_documents(engine, view, &indices).await;
    Ok(SearchObservation {
        indices,
        documents,
        written,
        rivals,
    })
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

/// Reads the full description of each active index that has dynamic rules. Only such an index can
/// have members that the engine has mapped by itself.
async fn add_dynamic_mappings(
    engine: &Engine,
    view: View<'_>,
    indices: &mut Indices,
) -> Result<()> {
    for revision in &view.state.revisions {
        let index = view.names.index(&revision.id);
        if revision.is_active() && dynamic::has_rules(&revision.mappings) && indices.has(&index) {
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

/// Finds out, for each planned revision that has an index, whether the index has been written to.
async fn written_planned_indices(
    engine: &Engine,
    view: View<'_>,
    indices: &Indices,
) -> BTreeMap<RevisionId, bool> {
    let mut written = BTreeMap::new();
    for revision in &view.state.revisions {
        let index = view.names.index(&revision.id);
        if revision.phase() != Phase::Planned || !indices.has(&index) {
            continue;
        }

        // If the index's shards are away, its revision stays Planned. That failure must not hide
        // the rest of the observation.
        if let Ok(sequence_numbers) = engine.sequence_numbers(&index).await {
            let is_written = sequence_numbers.writes() > 0;
            written.insert(revision.id.clone(), is_written);
        }
    }
    written
}

/// Counts the documents in the live index and in each revision's index. An index that cannot be
/// counted is left out.
async fn count_documents(
    engine: &Engine,
    view: View<'_>,
    indices: &Indices,
) -> BTreeMap<String, i64> {
    let mut to_count = BTreeSet::new();
    for revision in &view.state.revisions {
        to_count.insert(view.names.index(&revision.id));
    }
    if let Some(live_index) = view.live_index_in(indices) {
        to_count.insert(live_index.to_owned());
    }

    let mut documents = BTreeMap::new();
    for index in to_count {
        if indices.has(&index)
            && let Ok(count) = engine.count(&index).await
        {
            documents.insert(index, count);
        }
    }
    documents
}
