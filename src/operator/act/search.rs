//! Performs the actions in the search engine.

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
    search::{
        Engine,
        creation::NewIndex,
        indices::{AliasChange, mappings_of},
        refusals,
    },
};

/// Performs an action. Replies `LeastRefresh` if the engine refuses the action with a minimum
/// refresh interval that the operator does not know yet.
pub async fn perform(
    engine: &Engine,
    view: View<'_>,
    action: &SearchAction,
) -> Result<ActionReply> {
    let fault = match try_perform(engine, view, action).await {
        Ok(reply) => return Ok(reply),
        Err(fault) => fault,
    };

    // Once the minimum is known, only the spec's own setting can fall below it. That is a fault.
    match refusals::least_refresh_interval(&fault) {
        Some(least) if view.memory.least_refresh != Some(least) => {
            Ok(ActionReply::LeastRefresh(least))
        }
        _ => Err(fault),
    }
}

async fn try_perform(
    engine: &Engine,
    view: View<'_>,
    action: &SearchAction,
) -> Result<ActionReply> {
    let names = view.names;
    match action {
        SearchAction::CreateLedger => {
            remove_ledger(engine, names).await?;
            let ledger = PipelineLedger::new(engine, names);
            ledger.create(view.memory.least_refresh).await?;
        }
        SearchAction::RecordEpoch => {
            let ledger = PipelineLedger::new(engine, names);
            ledger.record_epoch(view.state.ledger_epoch).await?;
        }
        SearchAction::RecordLineages => {
            let ledger = PipelineLedger::new(engine, names);
            let lineages = view.state.lineages();
            ledger
                .record_lineages(&lineages, view.state.ledger_epoch)
                .await?;
        }
        SearchAction::RecordOwner(record) => {
            PipelineLedger::new(engine, names)
                .record_owner(record)
                .await?;
        }
        SearchAction::TidyLedger => return tidy_ledger(engine, view).await,
        SearchAction::RemoveLedger => remove_ledger(engine, names).await?,

        SearchAction::CreateVectorCache => create_vector_cache(engine, view).await?,
        SearchAction::TidyVectorCache { compared_since } => {
            let cache = VectorCache::new(engine, names);
            let may_have_more = cache.tidy(*compared_since).await?;
            return Ok(ActionReply::done_if(!may_have_more));
        }
        SearchAction::RemoveVectorCache => engine.delete_index(&names.vector_cache_index()).await?,

        SearchAction::CreateIndex { revision, settings } => {
            create_index(engine, names, view.revision(revision), settings).await?;
        }
        SearchAction::AddWriteAlias(revision) => add_write_alias(engine, names, revision).await?,
        SearchAction::Configure { index, settings } => {
            engine.set(index, &settings.clone().into()).await?;
        }
        SearchAction::TakeOverIndex { index, meta } => take_over_index(engine, index, meta).await?,
        SearchAction::AddMappings { index, mappings } => {
            engine.add_mappings(index, mappings).await?;
        }
        SearchAction::Refresh { index, .. } => engine.refresh(index).await?,
        SearchAction::ReleaseIndex { revision, delete } => {
            let release = if *delete {
                Release::Delete
            } else {
                Release::Keep
            };
            release_index(engine, names, revision, release).await?;
        }

        SearchAction::MoveAlias { to, changes, .. } => {
            engine.refresh(to).await?;
            engine.change_aliases(changes).await?;
        }
        SearchAction::ChangeAliases(changes) => engine.change_aliases(changes).await?,
        SearchAction::MoveShadowAlias { from, to } => {
            let from: Vec<&str> = from.iter().map(String::as_str).collect();
            engine
                .move_alias(&names.shadow_alias(), &from, to.as_deref())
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
            if let Err(fault) = engine.copy_whole_index(&names.alias, copy).await {
                if !was_blocked {
                    unblock_writes(engine, &names.alias).await?;
                }
                return Err(fault);
            }
        }
        SearchAction::ReplaceIndex { to, changes } => {
            replace_index(engine, names, to, changes).await?;
        }
    }
    Ok(ActionReply::Done)
}

async fn remove_ledger(engine: &Engine, names: &Names) -> Result<()> {
    engine.delete_index(&names.ledger_index()).await?;
    engine.free_alias_name(&names.ledger_alias()).await
}

/// Removes some of the ledger's records of revisions and runs that have ended.
async fn tidy_ledger(engine: &Engine, view: View<'_>) -> Result<ActionReply> {
    let mut revisions = Vec::new();
    let mut runs = Vec::new();
    for revision in &view.state.revisions {
        revisions.push(revision.id.as_str());
        if let Some(run) = &revision.run {
            runs.push(run.id.as_str());
        }
    }
    let spot_checks = &view.memory.spot_checks.under_way;
    runs.extend(spot_checks.iter().map(|check| check.id.as_str()));

    let ledger = PipelineLedger::new(engine, view.names);
    let may_have_more = ledger.remove_ended_records(&revisions, &runs).await?;
    Ok(ActionReply::done_if(!may_have_more))
}

/// Creates the vector cache. A cache that has only lost its alias gets the alias back instead,
/// since its vectors have been paid for.
async fn create_vector_cache(engine: &Engine, view: View<'_>) -> Result<()> {
    let index = view.names.vector_cache_index();
    let alias = view.names.vector_cache_alias();
    engine.free_alias_name(&alias).await?;

    let existing = engine.indices(std::slice::from_ref(&index)).await?;
    if existing.has(&index) {
        engine.move_alias(&alias, &[], Some(&index)).await
    } else {
        vector_cache::create(engine, view.names, view.memory.least_refresh).await
    }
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

async fn add_write_alias(engine: &Engine, names: &Names, revision: &str) -> Result<()> {
    let index = names.index(revision);
    let alias = names.write_alias(revision);
    engine.free_alias_name(&alias).await?;
    engine.move_alias(&alias, &[], Some(&index)).await
}

/// Removes the alias through which `indexpipe sync` writes to an index, and replaces the index's
/// `_meta`.
async fn take_over_index(engine: &Engine, index: &str, meta: &Value) -> Result<()> {
    let sync_alias = sync_mark::write_alias(index);
    let existing = engine.indices(&[index.into()]).await?;
    let has_sync_alias = !existing.behind(&sync_alias).is_empty();
    if has_sync_alias {
        engine.move_alias(&sync_alias, &[index], None).await?;
    }
    engine.add_mappings(index, &json!({"_meta": meta})).await
}

/// What becomes of the index of a revision that is removed.
#[derive(PartialEq)]
enum Release {
    Delete,
    /// The index stays, without our private aliases.
    Keep,
}

/// Lets go of a revision's index. An index that we did not make is left alone.
async fn release_index(
    engine: &Engine,
    names: &Names,
    revision: &str,
    release: Release,
) -> Result<()> {
    let index = names.index(revision);
    let write_alias = names.write_alias(revision);
    engine.free_alias_name(&write_alias).await?;

    let existing = engine.indices(std::slice::from_ref(&index)).await?;
    let Some(info) = existing.own(&index, names) else {
        return Ok(());
    };
    if release == Release::Delete {
        return engine.delete_index(&index).await;
    }

    // The write alias goes last, since it marks the index as one that is still in use.
    for alias in [names.shadow_alias(), write_alias] {
        if info.aliases.contains_key(&alias) {
            engine.move_alias(&alias, &[&index], None).await?;
        }
    }
    Ok(())
}

async fn unblock_writes(engine: &Engine, index: &str) -> Result<()> {
    engine
        .set(index, &json!({"index.blocks.write": null}))
        .await
}

/// Replaces the concrete index that has the alias's name by an alias of the index `to`.
async fn replace_index(
    engine: &Engine,
    names: &Names,
    to: &str,
    changes: &[AliasChange],
) -> Result<()> {
    engine.refresh(to).await?;
    if let Err(fault) = engine.change_aliases(changes).await {
        let message = format!("{fault} Meanwhile {} takes no writes.", names.alias);
        return Err(Fault::new(fault.reason, message));
    }
    Ok(())
}
