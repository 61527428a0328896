//! Actions in the search engine.

use serde_json::{Value, json};

use crate::{
    api::{Names, Object},
    fault::{Fault, Result},
    ledger::{
        PipelineLedger,
        vector_cache::{self, VectorCache},
    },
    operator::model::{ActionReply, SearchAction, View},
    protocol::{state::Revision, sync_mark},
    search::{Engine, creation::NewIndex, indices::mappings_of, refusals},
};

pub async fn perform(
    engine: &Engine,
    view: View<'_>,
    action: &SearchAction,
) -> Result<ActionReply> {
    change(engine, view, action).await.or_else(|fault| {
        // Once the minimum is known, what falls below it is the spec's own setting.
        let news = refusals::least_refresh_interval(&fault)
            .filter(|least| view.memory.least_refresh != Some(*least));
        news.map(ActionReply::LeastRefresh).ok_or(fault)
    })
}

async fn change(engine: &Engine, view: View<'_>, action: &SearchAction) -> Result<ActionReply> {
    let names = view.names;
    match action {
        SearchAction::CreateLedger => {
            remove_ledger(engine, names).await?;
            PipelineLedger::new(engine, names)
                .create(view.memory.least_refresh)
                .await?;
        }
        SearchAction::RecordEpoch => {
            PipelineLedger::new(engine, names)
                .record_epoch(view.state.ledger_epoch)
                .await?
        }
        SearchAction::RecordLineages => {
            PipelineLedger::new(engine, names)
                .record_lineages(&view.state.lineages(), view.state.ledger_epoch)
                .await?;
        }
        SearchAction::TidyLedger => return tidy_ledger(engine, view).await,
        SearchAction::RemoveLedger => remove_ledger(engine, names).await?,
        SearchAction::CreateVectorCache => create_vector_cache(engine, view).await?,
        SearchAction::TidyVectorCache { compared_since } => {
            let found_some = VectorCache::new(engine, names)
                .tidy(*compared_since)
                .await?;
            return Ok(ActionReply::done_if(!found_some));
        }
        SearchAction::RemoveVectorCache => engine.delete_index(&names.vector_cache_index()).await?,
        SearchAction::CreateIndex { revision, settings } => {
            create_index(engine, names, view.revision(revision), settings).await?;
        }
        SearchAction::AddWriteAlias(revision) => {
            let alias = names.write_alias(revision);
            engine.free_alias_name(&alias).await?;
            engine
                .move_alias(&alias, &[], Some(&names.index(revision)))
                .await?;
        }
        SearchAction::Configure { index, settings } => {
            engine.set(index, &settings.clone().into()).await?
        }
        SearchAction::TakeOverIndex { index, meta } => take_over_index(engine, index, meta).await?,
        SearchAction::AddMappings { index, mappings } => {
            engine.add_mappings(index, mappings).await?
        }
        SearchAction::MoveAlias { to, changes, .. } => {
            engine.refresh(to).await?;
            engine.change_aliases(changes).await?;
        }
        SearchAction::ChangeAliases(changes) => engine.change_aliases(changes).await?,
        SearchAction::Refresh { index, .. } => engine.refresh(index).await?,
        SearchAction::MoveShadowAlias { from, to } => {
            engine
                .move_alias(&names.shadow_alias(), &borrowed(from), to.as_deref())
                .await?;
        }
        SearchAction::CopyIndex {
            copy,
            replaces_a_copy,
            was_blocked,
        } => {
            if *replaces_a_copy {
                engine.delete_index(copy).await?;
            }
            let copied = engine.copy_whole_index(&names.alias, copy).await;
            if copied.is_err() && !was_blocked {
                engine
                    .set(&names.alias, &json!({"index.blocks.write": null}))
                    .await?;
            }
            copied?;
        }
        SearchAction::ReplaceIndex { to, changes } => {
            engine.refresh(to).await?;
            let swapped = engine.change_aliases(changes).await;
            swapped.map_err(|fault| {
                Fault::new(
                    fault.reason,
                    format!("{fault} Meanwhile {} takes no writes.", names.alias),
                )
            })?;
        }
        SearchAction::ReleaseIndex { revision, delete } => {
            release_index(engine, names, revision, *delete).await?
        }
    }
    Ok(ActionReply::Done)
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

async fn remove_ledger(engine: &Engine, names: &Names) -> Result<()> {
    engine.delete_index(&names.ledger_index()).await?;
    engine.free_alias_name(&names.ledger_alias()).await
}

/// One that has only lost its alias gets that back, since what it holds is paid for.
async fn create_vector_cache(engine: &Engine, view: View<'_>) -> Result<()> {
    let (index, alias) = (
        view.names.vector_cache_index(),
        view.names.vector_cache_alias(),
    );
    engine.free_alias_name(&alias).await?;
    match engine
        .indices(std::slice::from_ref(&index))
        .await?
        .has(&index)
    {
        true => engine.move_alias(&alias, &[], Some(&index)).await,
        false => vector_cache::create(engine, view.names, view.memory.least_refresh).await,
    }
}

async fn tidy_ledger(engine: &Engine, view: View<'_>) -> Result<ActionReply> {
    let revisions = &view.state.revisions;
    let ids: Vec<_> = revisions
        .iter()
        .map(|revision| revision.id.as_str())
        .collect();
    let runs: Vec<_> = revisions
        .iter()
        .filter_map(|revision| Some(revision.run.as_ref()?.id.as_str()))
        .collect();
    let found_some = PipelineLedger::new(engine, view.names)
        .remove_ended_records(&ids, &runs)
        .await?;
    Ok(ActionReply::done_if(!found_some))
}

async fn create_index(
    engine: &Engine,
    names: &Names,
    revision: &Revision,
    settings: &Object,
) -> Result<()> {
    let index = NewIndex {
        name: &names.index(&revision.id),
        settings,
        mappings: &mappings_of(revision, &names.owner()),
        embeddings: &revision.embeddings,
        write_alias: &names.write_alias(&revision.id),
        readers_alias: &names.alias,
    };
    engine.create_revision_index(index).await
}

async fn take_over_index(engine: &Engine, index: &str, meta: &Value) -> Result<()> {
    let sync_alias = sync_mark::write_alias(index);
    if !engine
        .indices(&[index.into()])
        .await?
        .behind(&sync_alias)
        .is_empty()
    {
        engine.move_alias(&sync_alias, &[index], None).await?;
    }
    engine.add_mappings(index, &json!({"_meta": meta})).await
}

/// An index that we did not make is left alone.
async fn release_index(engine: &Engine, names: &Names, revision: &str, delete: bool) -> Result<()> {
    let index = names.index(revision);
    let write_alias = names.write_alias(revision);
    engine.free_alias_name(&write_alias).await?;
    let found = engine.indices(std::slice::from_ref(&index)).await?;
    let Some(info) = found.own(&index, names) else {
        return Ok(());
    };
    if delete {
        return engine.delete_index(&index).await;
    }
    // The write alias goes last, since it marks the index as one that is still in use.
    for alias in [names.shadow_alias(), write_alias]
        .iter()
        .filter(|alias| info.aliases.contains_key(*alias))
    {
        engine.move_alias(alias, &[&index], None).await?;
    }
    Ok(())
}
