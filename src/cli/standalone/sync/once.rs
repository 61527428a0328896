//! One sync: make the index or find it, bring it in line, and give it the aliases once it has passed.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    decide::{self, Foreign},
    outcome::SyncOutcome,
};
use crate::{
    api::{Object, Span, split_settings},
    cli::standalone::{
        checks,
        interruption::{self, Interrupted, unless_interrupted},
        output::IndexReport,
        session::Session,
    },
    fault::Fault,
    protocol::{
        migration,
        sync_mark::{self, SyncMark},
    },
    search::{
        creation::NewIndex,
        indices::{IndexInfo, Indices},
        refusals,
    },
    sync::{Target, adapters::EngineReader, standalone::Findings},
};

const REFRESH: &str = "index.refresh_interval";
/// Left unset, an index that nobody searches stops refreshing.
const DEFAULT_REFRESH: Span = Span::seconds(1);

pub struct OneSync<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub foreign: Foreign,
    pub interruption: &'s CancellationToken,
}

impl OneSync<'_, '_> {
    /// After an error or an interruption, an index that this call has made is removed again.
    pub async fn run(mut self) -> Result<SyncOutcome> {
        let started_at = Instant::now();
        let indices = unless_interrupted(self.interruption, self.observe()).await?;
        let names = self.session.pipeline.names();
        let choice = decide::choose_index(
            self.session.spec(),
            &names,
            &self.mappings_digest(),
            &indices,
        );
        let index = choice.index;

        let proved = self
            .build_and_prove(&index, indices.get(&index), started_at)
            .await;
        let report = match proved {
            Ok(report) => report,
            Err(error) if choice.exists => return Err(error),
            Err(error) => return Err(self.remove_unfinished(&index, error).await),
        };

        let max_rejected = self.session.spec().cutover.max_rejected.unwrap_or(0);
        let has_too_many_rejected = report.findings.rejected.count > max_rejected;
        let mut outcome = SyncOutcome {
            is_live: indices.behind(&names.alias).contains(&index.as_str()),
            alias: names.alias,
            was_built: !choice.exists,
            has_passed: !report.has_differences()
                && !report.has_failed_checks()
                && !has_too_many_rejected,
            replaced: Vec::new(),
            notes: Vec::new(),
            report,
        };
        if has_too_many_rejected {
            outcome.notes.push("Correct the rejected rows or the mappings, or allow for them with cutover.maxRejected.".into());
        }
        if outcome.was_built {
            outcome.notes.extend(self.differences_from_a_pipeline());
        }
        if outcome.has_passed {
            // This is short, and must not be left half done, so it is not interrupted.
            self.go_live(&index, &mut outcome).await?;
        }
        Ok(outcome)
    }

    /// Returns the indices that matter to this alias, unless it must be left alone.
    async fn observe(&self) -> Result<Indices> {
        let spec = self.session.spec();
        let mut names = vec![
            spec.index.alias.clone(),
            self.session.pipeline.names().index("r*"),
        ];
        names.extend(spec.index.aliases.keys().cloned());
        let indices = self.session.engine.indices(&names).await?;
        if let Some(refusal) = decide::refusal(spec, &indices, self.foreign) {
            bail!(refusal);
        }
        Ok(indices)
    }

    async fn build_and_prove(
        &mut self,
        index: &str,
        existing: Option<&IndexInfo>,
        started_at: Instant,
    ) -> Result<IndexReport> {
        let engine = self.session.engine;
        let write_alias = sync_mark::write_alias(index);
        let target = Target {
            index: Arc::new(EngineReader::new(engine, index).writing_through(&write_alias)),
            on_reject: self.session.spec().index.on_reject.unwrap_or_default(),
            refresh_on_write: false,
        };

        match existing {
            None => {
                self.create(index).await?;
                let run = self.session.run(
                    self.session.spec().backfill.rows_per_second,
                    self.interruption,
                );
                self.follow(run.load(&target)).await?;
            }
            Some(info) if !info.aliases.contains_key(&write_alias) => {
                engine.move_alias(&write_alias, &[], Some(index)).await?
            }
            Some(_) => {}
        }
        self.apply_settings(index, existing).await?;

        let findings = self.repair(index, &target).await?;
        let checking = async { Ok(checks::run(self.session, index, Duration::ZERO).await) };
        Ok(IndexReport {
            index: index.into(),
            findings,
            checks: unless_interrupted(self.interruption, checking).await?,
            not_compared: self.session.rules().ignore,
            took: started_at.elapsed(),
        })
    }

    async fn repair(&mut self, index: &str, target: &Target) -> Result<Findings> {
        self.session.engine.refresh(index).await?;
        let survey = self.session.survey(index).await?;
        let rules = self.session.rules();
        let tickets = self.session.tickets.clone();
        let run = self
            .session
            .run(self.session.spec().sweep.rows_per_second, self.interruption);
        let findings = self
            .follow(run.repair(target, &survey, &rules, &tickets))
            .await?;

        // A test that searches as soon as the command has ended must find every repair.
        self.session.engine.refresh(index).await?;
        Ok(findings)
    }

    /// Awaits a run. At an interruption the run takes no further job, and the jobs in hand get a moment
    /// to end, so that no document is left under two routes.
    async fn follow<T>(&mut self, run: impl Future<Output = T>) -> Result<T> {
        let interruption = self.interruption;
        let grace_ends = async {
            interruption.cancelled().await;
            tokio::time::sleep(interruption::GRACE).await;
        };
        tokio::select! {
            result = self.session.follow(run) => {
                let result = result?;
                ensure!(!interruption.is_cancelled(), Interrupted);
                Ok(result)
            }
            () = grace_ends => Err(Interrupted.into()),
        }
    }

    /// Creates the index with refreshing off, which makes the load faster.
    async fn create(&self, index: &str) -> Result<()> {
        let spec = self.session.spec();
        let (static_settings, mut settings) = split_settings(spec.index.settings.as_ref());
        settings.extend(static_settings);
        settings.insert(REFRESH.into(), "-1".into());

        let mut mappings = self.session.mappings.clone();
        mappings["_meta"] = self.meta().await?;
        let write_alias = sync_mark::write_alias(index);
        let create = async |settings: &Object| {
            let new_index = NewIndex {
                name: index,
                settings,
                mappings: &mappings,
                embeddings: &spec.embeddings,
                write_alias: &write_alias,
                readers_alias: &spec.index.alias,
            };
            self.session.engine.create_revision_index(new_index).await
        };

        let Err(fault) = create(&settings).await else {
            return Ok(());
        };
        let least_refresh = least_refresh_or(fault)?;
        settings.insert(REFRESH.into(), least_refresh.as_setting().into());
        Ok(create(&settings).await?)
    }

    /// Applies the settings that can change in place, and unsets those that have left the spec.
    async fn apply_settings(&self, index: &str, existing: Option<&IndexInfo>) -> Result<()> {
        let (_, mut changes) = split_settings(self.session.spec().index.settings.as_ref());
        let has_own_refresh = changes.contains_key(REFRESH);
        changes
            .entry(REFRESH)
            .or_insert(DEFAULT_REFRESH.as_setting().into());
        if let Some(info) = existing {
            for key in info
                .sync_mark()
                .map_or_else(Vec::new, |mark| mark.dynamic_settings)
            {
                changes.entry(key).or_insert(Value::Null);
            }
            changes.retain(|key, value| info.settings.get(key) != Some(value));
        }
        if changes.is_empty() {
            return Ok(());
        }

        let engine = self.session.engine;
        match engine.set(index, &changes.clone().into()).await {
            Err(fault) if !has_own_refresh => {
                changes.insert(REFRESH.into(), least_refresh_or(fault)?.as_setting().into());
                Ok(engine.set(index, &changes.into()).await?)
            }
            result => Ok(result?),
        }
    }

    async fn go_live(&self, index: &str, outcome: &mut SyncOutcome) -> Result<()> {
        let engine = self.session.engine;
        let spec = self.session.spec();
        let alias = &spec.index.alias;

        // A pipeline may have begun meanwhile, or another sync may have moved the alias.
        let indices = self.observe().await?;
        ensure!(
            indices
                .get(index)
                .is_some_and(|info| info.sync_mark().is_some()),
            "{index} was deleted meanwhile, or a pipeline has taken it over"
        );
        let live = decide::live_indices(alias, &indices);
        outcome.replaced = live
            .into_iter()
            .filter(|live| *live != index)
            .map(String::from)
            .collect();

        let changes = decide::alias_changes(spec, index, &indices);
        if indices.has(alias) {
            let copy = self.keep_copy_of_index(alias).await?;
            outcome
                .notes
                .push(format!("The former index {alias} is kept as {copy}."));
        }
        if !changes.is_empty() {
            let changed = engine.change_aliases(&changes).await;
            if changed.is_err() && indices.has(alias) {
                engine
                    .set(alias, &json!({"index.blocks.write": null}))
                    .await?;
            }
            changed?;
        }
        outcome.is_live = true;

        let meta = self.meta().await?;
        if indices
            .get(index)
            .is_some_and(|info| info.mappings["_meta"] != meta)
        {
            engine.add_mappings(index, &json!({"_meta": meta})).await?;
        }
        for former in decide::former_indices(&self.session.pipeline.names(), index, &indices) {
            engine.delete_index(former).await?;
            outcome
                .notes
                .push(format!("Deleted {former}, which an earlier sync had made."));
        }
        Ok(())
    }

    /// An alias cannot have the name of an index, so that index must go. Its documents are kept in a copy.
    async fn keep_copy_of_index(&self, index: &str) -> Result<String> {
        let engine = self.session.engine;
        let copy = match &self.session.spec().cutover.replace_index {
            Some(replace) => replace.keep_as.clone(),
            None => format!("{index}-before-sync"),
        };
        let is_taken = !engine
            .indices(std::slice::from_ref(&copy))
            .await?
            .0
            .is_empty();
        ensure!(
            !is_taken,
            "{index} would be kept as {copy}, which exists. Delete it, or set cutover.replaceIndex.keepAs"
        );

        if let Err(fault) = engine.copy_whole_index(index, &copy).await {
            engine
                .set(index, &json!({"index.blocks.write": null}))
                .await?;
            engine.delete_index(&copy).await?;
            return Err(fault.into());
        }
        Ok(copy)
    }

    async fn remove_unfinished(&self, index: &str, error: anyhow::Error) -> anyhow::Error {
        let removing = self.session.engine.delete_index(index);
        if !matches!(
            tokio::time::timeout(interruption::GRACE, removing).await,
            Ok(Ok(()))
        ) {
            eprintln!(
                "warning: {index} may be left unfinished. It has no readers, and the next sync completes it."
            );
        }
        error
    }

    fn mappings_digest(&self) -> String {
        sync_mark::mappings_digest(&self.session.mappings)
    }

    /// Returns the index's `_meta`: the spec's own, with the mark that a later sync or a pipeline reads.
    async fn meta(&self) -> Result<Value> {
        let spec = self.session.spec();
        let site = self.session.database.site().await?;
        let (_, dynamic_settings) = split_settings(spec.index.settings.as_ref());
        let sync = SyncMark {
            alias: spec.index.alias.clone(),
            mappings_digest: self.mappings_digest(),
            aliases: spec.index.aliases.keys().cloned().collect(),
            dynamic_settings: dynamic_settings.keys().cloned().collect(),
        };

        let mut mark = json!({"systemId": site.id.system_id, "database": site.id.database, "lineage": site.lineage, "sync": sync});
        migration::mark_rendering(&self.session.plan, &mut mark);
        let mut meta = self.session.mappings["_meta"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        meta.insert("indexpipe".into(), mark);
        Ok(meta.into())
    }

    fn differences_from_a_pipeline(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.session.plan.changed_at.is_empty() {
            notes.push("Each changedAt field shows its initial column, or null. Only a pipeline records the changes.".into());
        }
        let vector_fields = self.session.vector_fields();
        if !vector_fields.is_empty() {
            notes.push(format!(
                "No document has {}. Only a pipeline asks a model for vectors.",
                vector_fields.join(" or ")
            ));
        }
        notes
    }
}

/// Returns the cluster's minimum refresh interval if that is what a fault is about, and else the fault.
fn least_refresh_or(fault: Fault) -> Result<Span, Fault> {
    refusals::least_refresh_interval(&fault).ok_or(fault)
}
