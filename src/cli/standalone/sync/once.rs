//! One sync: make the index or find it, bring it in line, and give it the aliases once it has passed.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    aliases::AliasKeeper,
    decide::{self, Foreign, Origin},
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
        lineage::Site,
        migration,
        sync_mark::{self, SyncMark},
    },
    search::{creation::NewIndex, indices::IndexInfo, refusals},
    sync::{Target, adapters::EngineReader, standalone::Findings},
};

const REFRESH: &str = "index.refresh_interval";
/// Left unset, an index that nobody searches stops refreshing.
const DEFAULT_REFRESH: Span = Span::seconds(1);

pub struct OneSync<'s, 'a> {
    pub session: &'s mut Session<'a>,
    /// The database that the session reads.
    pub site: Site,
    pub foreign: Foreign,
    pub interruption: &'s CancellationToken,
}

impl OneSync<'_, '_> {
    /// After an error or an interruption, an index that this call has made is removed again.
    pub async fn run(mut self) -> Result<SyncOutcome> {
        let started_at = Instant::now();
        let indices = unless_interrupted(self.interruption, self.aliases().observe()).await?;
        let names = self.session.pipeline.names();
        let choice = decide::choose_index(self.session.spec(), &names, &self.origin(), &indices);
        let index = choice.index;
        if !choice.exists {
            self.create(&index).await?;
        }

        let mut notes = Vec::new();
        let proved = self
            .load_and_prove(&index, indices.get(&index), started_at, &mut notes)
            .await;
        let report = match proved {
            Ok(report) => report,
            Err(error) if choice.exists => return Err(error),
            Err(error) => {
                self.remove_unfinished(&index).await;
                return Err(error);
            }
        };

        let max_rejected = self.session.spec().cutover.max_rejected.unwrap_or(0);
        let has_too_many_rejected = report.findings.rejected.count > max_rejected;
        let was_live = indices.behind(&names.alias).contains(&index.as_str());
        let mut outcome = SyncOutcome {
            was_live,
            is_live: was_live,
            alias: names.alias,
            was_built: !choice.exists,
            has_passed: !report.has_differences()
                && !report.has_failed_checks()
                && !has_too_many_rejected,
            replaced: Vec::new(),
            notes,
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
            self.aliases()
                .go_live(&index, &self.meta(), &mut outcome)
                .await?;
        }
        Ok(outcome)
    }

    fn aliases(&self) -> AliasKeeper<'_> {
        AliasKeeper {
            engine: self.session.engine,
            pipeline: &self.session.pipeline,
            origin: self.origin(),
            foreign: self.foreign,
        }
    }

    fn origin(&self) -> Origin {
        Origin {
            spec_name: self.session.pipeline.name_any(),
            database: self.site.id.clone(),
            mappings_digest: sync_mark::mappings_digest(&self.session.mappings),
        }
    }

    async fn load_and_prove(
        &mut self,
        index: &str,
        existing: Option<&IndexInfo>,
        started_at: Instant,
        notes: &mut Vec<String>,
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
                let run = self.session.run(
                    self.session.spec().backfill.rows_per_second,
                    self.interruption,
                );
                self.follow(run.load(&target)).await?;
            }
            Some(info) if !info.aliases.contains_key(&write_alias) => {
                engine.free_alias_name(&write_alias).await?;
                engine.move_alias(&write_alias, &[], Some(index)).await?;
            }
            Some(_) => {}
        }
        let changed_settings = self.apply_settings(index, existing).await?;
        let is_live = existing
            .is_some_and(|info| info.aliases.contains_key(&self.session.spec().index.alias));
        if is_live && !changed_settings.is_empty() {
            notes.push(format!("Changed {}.", changed_settings.join(", ")));
        }

        let mut findings = self.repair(index, &target).await?;
        if self.session.plan.is_transformed && findings.count_widespread_changes_as_differences() {
            notes.push(
                "These documents differ again after each repair. If the transform gives a field \
                 another value at each call, as with a time or an unsorted list, correct that or add \
                 the field to verification.ignoreFields."
                    .into(),
            );
        }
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
        mappings["_meta"] = self.meta();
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

    /// Applies the settings that can change in place, and unsets those that have left the spec. Returns
    /// the names of those that the spec has changed.
    async fn apply_settings(
        &self,
        index: &str,
        existing: Option<&IndexInfo>,
    ) -> Result<Vec<String>> {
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
            return Ok(Vec::new());
        }

        let engine = self.session.engine;
        match engine.set(index, &changes.clone().into()).await {
            Err(fault) if !has_own_refresh => {
                changes.insert(REFRESH.into(), least_refresh_or(fault)?.as_setting().into());
                engine.set(index, &changes.clone().into()).await?;
                changes.remove(REFRESH);
            }
            result => result?,
        }
        Ok(changes.keys().cloned().collect())
    }

    async fn remove_unfinished(&self, index: &str) {
        let aliases = self.aliases();
        let removing = aliases.delete_unless_live(index);
        let removal = tokio::time::timeout(interruption::GRACE, removing).await;
        if !matches!(removal, Ok(Ok(_))) {
            eprintln!("warning: {index} may be left unfinished. The next sync completes it.");
        }
    }

    /// Returns the index's `_meta`: the spec's own, with the mark that a later sync or a pipeline reads.
    fn meta(&self) -> Value {
        let spec = self.session.spec();
        let site = &self.site;
        let origin = self.origin();
        let (_, dynamic_settings) = split_settings(spec.index.settings.as_ref());
        let sync = SyncMark {
            alias: spec.index.alias.clone(),
            spec_name: origin.spec_name,
            mappings_digest: origin.mappings_digest,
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
        meta.into()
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
