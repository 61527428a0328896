//! Actions in the search engine.

use serde_json::json;

use crate::{
    api::{Names, Object, Reason},
    fault::{Fault, Result},
    ledger::{
        PipelineLedger,
        vector_cache::{self, VectorCache},
    },
    operator::model::{ActionReply, SearchAction, View},
    protocol::state::Revision,
    search::{Engine, creation::Attempt, indices::mappings_of, refusals},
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
            free_name(engine, &alias).await?;
            engine
                .move_alias(&alias, &[], Some(&names.index(revision)))
                .await?;
        }
        SearchAction::Configure { index, settings } => {
            engine.set(index, &settings.clone().into()).await?
        }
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
            let copied = copy_and_check(engine, &names.alias, copy).await;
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

/// A delete that names a missing alias makes the engine create an index of that name.
async fn free_name(engine: &Engine, alias: &str) -> Result<()> {
    if engine.indices(&[alias.into()]).await?.has(alias) {
        engine.delete_index(alias).await?;
    }
    Ok(())
}

async fn remove_ledger(engine: &Engine, names: &Names) -> Result<()> {
    engine.delete_index(&names.ledger_index()).await?;
    free_name(engine, &names.ledger_alias()).await
}

/// One that has only lost its alias gets that back, since what it holds is paid for.
async fn create_vector_cache(engine: &Engine, view: View<'_>) -> Result<()> {
    let (index, alias) = (
        view.names.vector_cache_index(),
        view.names.vector_cache_alias(),
    );
    free_name(engine, &alias).await?;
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
    let index = names.index(&revision.id);
    let write_alias = names.write_alias(&revision.id);
    let mappings = mappings_of(revision, &names.owner());
    free_name(engine, &write_alias).await?;
    let mut attempt = Attempt::first(settings, &mappings, &revision.embeddings);
    while let Err(fault) = engine
        .create_index(
            &index,
            &attempt.settings(),
            &attempt.mappings(),
            &write_alias,
        )
        .await
    {
        attempt = attempt.after(&fault.message).ok_or(fault)?;
    }
    // An index template can put the readers' alias on every new index.
    if !engine
        .indices(std::slice::from_ref(&index))
        .await?
        .behind(&names.alias)
        .is_empty()
    {
        engine.move_alias(&names.alias, &[&index], None).await?;
    }
    Ok(())
}

async fn copy_and_check(engine: &Engine, index: &str, copy: &str) -> Result<()> {
    engine.block_writes(index).await?;
    engine.clone_index(index, copy).await?;
    engine.refresh(index).await?;
    engine.refresh(copy).await?;
    let original = engine.count(index).await?;
    let copied = engine.count(copy).await?;
    if original != copied {
        let message = format!(
            "{copy} has {copied} of the {original} documents of {index}. It is made again."
        );
        return Err(Fault::new(Reason::CopyIncomplete, message));
    }
    Ok(())
}

/// An index that we did not make is left alone.
async fn release_index(engine: &Engine, names: &Names, revision: &str, delete: bool) -> Result<()> {
    let index = names.index(revision);
    let write_alias = names.write_alias(revision);
    free_name(engine, &write_alias).await?;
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
