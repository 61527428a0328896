//! The search engine's part of a pass: the ledger, and each revision's index and settings.

use serde_json::Value;

use super::{reconciler::Reconciler, services::Services};
use crate::{
    api::{Object, Reason, split_settings},
    fault::{Fault, Result},
    protocol::state::{Phase, Task},
    search::{Engine, indices::owned_by, ledger},
};

const REFRESH: &str = "index.refresh_interval";
const BLOCKS: [&str; 4] = [
    "index.blocks.write",
    "index.blocks.read_only",
    "index.blocks.read_only_allow_delete",
    "index.verified_before_close",
];

impl Reconciler {
    pub(super) async fn observe_indices(&mut self, services: &Services) -> Result<()> {
        let (names, engine) = (&self.names, services.engine()?);
        let mut wanted = vec![names.alias.clone(), names.shadow_alias(), names.ledger_index(), names.ledger_alias()];
        for id in self.state.revisions.iter().map(|revision| &revision.id).chain([&self.seen.desired]) {
            wanted.extend([names.index(id), names.write_alias(id)]);
        }
        wanted.extend(self.state.held.iter().chain(&self.state.copy).cloned());
        wanted.extend(self.pipeline.spec.cutover.replace_index.iter().map(|replace| replace.keep_as.clone()));
        wanted.extend(
            self.pipeline
                .pin()
                .filter(|pin| !pin.contains(['*', ',']) && !pin.starts_with(['_', '-', '<']))
                .map(Into::into),
        );
        self.seen.indices = engine.indices(&wanted).await?;
        let behind = self.seen.indices.behind(&names.alias);
        let ours = behind.iter().find(|index| {
            [&self.state.moving_to, &self.state.held].iter().any(|known| known.as_deref() == Some(**index))
        });
        let concrete = self.seen.indices.0.contains_key(&names.alias).then_some(names.alias.as_str());
        self.seen.live = ours.or(behind.first()).copied().or(concrete).map(Into::into);
        Ok(())
    }

    /// Whether the alias can ever be ours. Nothing is built until it can.
    pub(super) fn check_claim(&mut self) -> Result<()> {
        let (alias, indices) = (&self.names.alias, &self.seen.indices);
        let behind = indices.behind(alias);
        let owners: Vec<_> = behind.iter().filter_map(|index| indices.0[*index].owner()).collect();
        let rivals = self.context.claims.rivals(&self.pipeline, &owners);
        self.seen.rivals = rivals.iter().map(|(rival, _)| rival.clone()).collect();
        if let Some((winner, _)) = rivals.iter().find(|(_, wins)| *wins) {
            return Err(Fault::new(
                Reason::AliasConflict,
                format!("Pipeline {winner} has the alias {alias}. Delete one of the two."),
            ));
        }
        if behind.len() > 1 && self.state.held.is_none() {
            return Err(Fault::new(
                Reason::AliasConflict,
                format!("The alias {alias} is on several indices ({}). Leave it on one.", behind.join(", ")),
            ));
        }
        if !indices.0.contains_key(alias) {
            return Ok(());
        }
        let problem = match self.pipeline.spec.cutover.replace_index.as_ref().map(|replace| &replace.keep_as) {
            None => {
                "Set cutover.replaceIndex.keepAs to the name of a copy, and it is copied and replaced at the cut-over."
                    .into()
            }
            Some(copy) if indices.0.contains_key(copy) && self.state.copy.as_ref() != Some(copy) => {
                format!("It cannot be copied to {copy}, which exists. Give cutover.replaceIndex.keepAs another name.")
            }
            Some(_) => return Ok(()),
        };
        Err(Fault::new(Reason::AliasIsIndex, format!("{alias} is an index, not an alias. {problem}")))
    }

    pub(super) async fn ensure_indices(&mut self, services: &Services) -> Result<()> {
        let engine = services.engine()?;
        let kept: Vec<_> = (0..self.state.revisions.len())
            .filter(|&at| !self.state.revisions[at].retiring && !self.state.revisions[at].obsolete)
            .collect();
        if kept.is_empty() || !self.acts() {
            return Ok(());
        }
        self.ensure_ledger(engine).await?;
        let mut settings = Ok(());
        for at in kept {
            let fault = self.ensure_index(engine, at).await.err();
            if fault.is_none() && self.state.revisions[at].is_captured() {
                settings = settings.and(self.ensure_settings(engine, at).await);
            }
            self.seen.revision(&self.state.revisions[at].id).index_fault = fault;
        }
        settings
    }

    /// A delete that names a missing alias makes the engine create an index of that name.
    async fn free_alias_name(&self, engine: &Engine, alias: &str) -> Result<()> {
        if self.seen.indices.0.contains_key(alias) { engine.delete_index(alias).await } else { Ok(()) }
    }

    async fn ensure_ledger(&mut self, engine: &Engine) -> Result<()> {
        let (index, alias) = (self.names.ledger_index(), self.names.ledger_alias());
        if self.seen.indices.behind(&alias) == [&index] {
            return Ok(());
        }
        self.gap("the ledger index was deleted");
        self.state
            .revisions
            .iter_mut()
            .for_each(|revision| drop(revision.run.take_if(|run| run.task != Task::Backfill)));
        self.save().await?;
        self.free_alias_name(engine, &alias).await?;
        engine.delete_index(&index).await?;
        ledger::create(engine, &self.names).await
    }

    fn dynamic_settings(&self, at: usize) -> Object {
        let mut settings = split_settings(self.pipeline.spec.index.settings.as_ref()).1;
        // Left unset, an index that nobody searches stops refreshing.
        settings.entry(REFRESH).or_insert("1s".into());
        // Beside a live index, one huge refresh at the end of the load would hold up that index's own.
        if self.state.revisions[at].phase < Phase::Loaded && self.seen.live.is_none() {
            settings.insert(REFRESH.into(), "-1".into());
        }
        settings
    }

    async fn ensure_index(&mut self, engine: &Engine, at: usize) -> Result<()> {
        let id = self.state.revisions[at].id.clone();
        let (index, alias, owner) = (self.names.index(&id), self.names.write_alias(&id), self.names.owner());
        let Some(info) = self.seen.indices.0.get(&index).cloned() else { return self.create_index(engine, at).await };
        if info.owner() != Some(&owner) {
            let fix = "Delete it, or build under another name with `indexpipe rebuild`.";
            return Err(Fault::new(
                Reason::NameTaken,
                format!("Index {index} was not made by this pipeline, so it is left alone. {fix}"),
            ));
        }
        if info.system_id() != Some(&self.state.revisions[at].system_id) {
            self.start_over(&format!("{index} was built from a different one"));
            return Ok(());
        }
        if !info.aliases.contains_key(&alias) {
            if self.state.revisions[at].is_running() {
                self.gap(&format!("the write alias of {index} was removed"));
                self.save().await?;
            }
            self.free_alias_name(engine, &alias).await?;
            engine.move_alias(&alias, &[], Some(&index)).await?;
        }
        self.observe_facts(at, [(format!("{index} was replaced"), info.uuid().into())]);
        let revision = &mut self.state.revisions[at];
        if revision.phase == Phase::Planned {
            (revision.phase, revision.adopted) =
                (Phase::Joining, engine.sequence_numbers(&index).await?.iter().any(|highest| *highest >= 0));
        }
        match BLOCKS.iter().find(|block| info.settings.get(**block).is_some_and(|value| value == "true")) {
            Some(block) => Err(Fault::new(
                Reason::IndexBlocked,
                format!("{index} is blocked or closed ({block}). Lift that, or free disk space."),
            )),
            None => Ok(()),
        }
    }

    async fn create_index(&mut self, engine: &Engine, at: usize) -> Result<()> {
        let index = self.names.index(&self.state.revisions[at].id);
        if self.state.revisions[at].is_running() {
            self.gap(&format!("{index} was deleted"));
            let revision = &mut self.state.revisions[at];
            (revision.phase, revision.run) = (Phase::Loading, None);
            revision.facts.remove(&format!("{index} was replaced"));
            self.save().await?;
        }
        let (mut settings, revision) = (self.dynamic_settings(at), &self.state.revisions[at]);
        let (alias, dynamic) = (self.names.write_alias(&revision.id), settings.keys().cloned().collect());
        settings.extend(revision.static_settings.clone());
        let mappings = owned_by(revision.mappings.clone(), &self.names.owner(), Some(&revision.system_id));
        self.free_alias_name(engine, &alias).await?;
        engine.create_index(&index, &settings, &mappings, &alias).await?;
        let mut created = engine.indices(std::slice::from_ref(&index)).await?;
        // An index template can put the readers' alias on every new index.
        if created.0.values_mut().any(|info| info.aliases.remove(&self.names.alias).is_some()) {
            engine.move_alias(&self.names.alias, &[&index], None).await?;
        }
        self.seen.indices.0.extend(created.0);
        let revision = &mut self.state.revisions[at];
        (revision.phase, revision.dynamic_settings) = (revision.phase.max(Phase::Joining), dynamic);
        Ok(())
    }

    pub(super) async fn ensure_settings(&mut self, engine: &Engine, at: usize) -> Result<()> {
        let (wanted, index) = (self.dynamic_settings(at), self.names.index(&self.state.revisions[at].id));
        let Some(info) = self
            .seen
            .indices
            .0
            .get_mut(&index)
            .filter(|_| super::limits::setting_problems(&self.pipeline.spec.index).is_empty())
        else {
            return Ok(());
        };
        let known = &mut self.state.revisions[at].dynamic_settings;
        let mut changes: Object =
            wanted.clone().into_iter().filter(|(key, value)| info.settings.get(key) != Some(value)).collect();
        changes.extend(known.iter().filter(|key| !wanted.contains_key(*key)).map(|key| (key.clone(), Value::Null)));
        // On its own, so that a setting which the engine refuses cannot keep refresh off.
        let refresh: Object = changes.remove_entry(REFRESH).into_iter().collect();
        for changes in [refresh, changes].into_iter().filter(|changes| !changes.is_empty()) {
            engine.set(&index, &changes.clone().into()).await?;
            info.settings.extend(changes);
        }
        *known = wanted.into_iter().map(|(key, _)| key).collect();
        Ok(())
    }
}
