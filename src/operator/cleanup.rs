//! Deleting a pipeline. Each service is tried whatever the others do, and the slot above all.

use super::{reconciler::Reconciler, services::Services};
use crate::{
    api::{DeletionPolicy, Reason, annotation},
    fault::{Fault, Result},
    protocol::state::Revision,
    search::Engine,
    source::postgres::{clocks, publication, slot},
};

/// A wait that lasts longer is a blockage.
const OVERDUE: std::time::Duration = std::time::Duration::from_secs(180);

fn waiting(what: &str) -> Fault {
    Fault::new(Reason::Deleting, format!("Waiting for {what}."))
}

impl Reconciler {
    pub(super) fn is_abandoned(&self) -> bool {
        self.pipeline.annotation(annotation::ABANDON) == Some("true")
    }

    pub(super) async fn clean_up(&mut self) -> Result<()> {
        let (connector, postgres) = (self.names.connector(), self.names.in_postgres());
        let mut left = Vec::new();
        self.recall_from_status();
        match self.services.clone() {
            _ if self.state.revisions.is_empty() && !self.state.capture.begun && self.services.is_some() => {}
            None => left.push((
                format!("anything named {connector} or {postgres}"),
                Fault::new(Reason::KubernetesUnavailable, "The state cannot be read."),
            )),
            Some(services) => {
                let indexers = self.remove_all_indexers().await;
                let stopped = self.remove_connector(&services).await;
                let source = self.remove_from_source(&services).await;
                let kafka = match stopped.clone().and(indexers.clone()) {
                    Ok(()) => self.remove_from_kafka(&services).await,
                    blocked => blocked,
                };
                let search = match indexers {
                    Ok(()) => self.remove_from_search(&services).await,
                    blocked => blocked,
                };
                let results = [
                    (format!("connector {connector} and its offsets"), stopped),
                    (format!("slot and publication {postgres}"), source),
                    (format!("topics and groups {connector}.*"), kafka),
                    (format!("index {}", self.names.ledger_index()), search),
                ];
                left.extend(results.into_iter().filter_map(|(what, result)| Some((what, result.err()?))));
            }
        }
        let is_overdue =
            self.pipeline.metadata.deletion_timestamp.as_ref().is_some_and(|time| self.view().since(time.0) > OVERDUE);
        let remains = left.iter().map(|(what, _)| what.as_str()).collect::<Vec<_>>().join("; ");
        match left.iter().map(|(_, fault)| fault).min_by_key(|fault| fault.reason == Reason::Deleting) {
            None => {}
            Some(fault) if fault.reason == Reason::Deleting && !self.is_abandoned() && !is_overdue => {
                return Err(fault.clone());
            }
            Some(_) if self.is_abandoned() => {
                self.publisher.event(
                    "DeletionAbandoned",
                    true,
                    format!("Left behind: {remains}. A slot that is left keeps WAL until it is dropped."),
                );
                self.send_events().await;
            }
            Some(fault) => {
                let fix = format!("To leave them behind, annotate the pipeline with {}=true.", annotation::ABANDON);
                return Err(Fault::new(Reason::DeletionBlocked, format!("Cannot remove: {remains}. {fault} {fix}")));
            }
        }
        self.set_finalizer(false).await
    }

    /// A deletion in the foreground, or of the namespace, can take the state before we have read it.
    fn recall_from_status(&mut self) {
        let Some(status) = self.pipeline.status.as_ref().filter(|_| self.state.revisions.is_empty()) else { return };
        for id in [&status.live, &status.shadow, &status.previous]
            .into_iter()
            .flatten()
            .filter_map(|index| index.revision.clone())
        {
            self.state.revisions.push(Revision { id, ..Revision::default() });
            (self.state.capture.begun, self.state.capture.has_connector) = (true, true);
        }
    }

    async fn remove_all_indexers(&self) -> Result<()> {
        let mut gone = true;
        for revision in &self.state.revisions {
            gone &= self.remove_indexers(&revision.id).await?;
        }
        gone.then_some(()).ok_or_else(|| waiting("the indexers to stop"))
    }

    async fn remove_connector(&mut self, services: &Services) -> Result<()> {
        if !self.state.capture.has_connector {
            return Ok(());
        }
        let config = self.connector_config(services, &self.state.revisions.iter().collect::<Vec<_>>()).await.ok();
        if !services.connector()?.remove(config.as_ref().filter(|_| self.state.capture.may_have_offsets)).await? {
            return Err(waiting("the connector to stop and its offsets to be removed"));
        }
        self.state.capture.has_connector = false;
        // A namespace that is being deleted may take no ConfigMap, and the removal can be repeated.
        self.save().await.or(Ok(()))
    }

    async fn remove_from_source(&self, services: &Services) -> Result<()> {
        let (database, name) = (services.database()?, self.names.in_postgres());
        slot::remove(database, &name).await?;
        if self.pipeline.spec.source.postgres.publication.as_ref() != Some(&name) {
            publication::remove(database, &name).await?;
        }
        if self.pipeline.spec.deletion_policy == Some(DeletionPolicy::Delete) {
            clocks::remove(database, &name).await?;
        }
        Ok(())
    }

    /// False while a group still has members.
    pub(super) async fn remove_work_topic(&self, services: &Services, revision: &str) -> Result<bool> {
        if !self.state.capture.begun {
            return Ok(true);
        }
        let admin = &services.broker()?.admin;
        if !admin.remove_group(&self.names.changes_group(revision)).await?
            || !admin.remove_group(&self.names.work_group(revision)).await?
        {
            return Ok(false);
        }
        admin.remove_topic(&self.names.work_topic(revision)).await.map(|()| true)
    }

    async fn remove_from_kafka(&mut self, services: &Services) -> Result<()> {
        if !self.state.capture.begun {
            return Ok(());
        }
        self.tracker.reconnect();
        for revision in &self.state.revisions {
            if !self.remove_work_topic(services, &revision.id).await? {
                return Err(waiting("the indexers to leave their groups"));
            }
        }
        let admin = &services.broker()?.admin;
        admin.remove_topic(&self.names.changes_topic()).await?;
        admin.remove_topic(&self.names.markers_topic()).await
    }

    /// Deletes a revision's index, or keeps it without our own aliases. One that we did not make is left alone.
    pub(super) async fn release_index(&self, engine: &Engine, revision: &str, delete: bool) -> Result<()> {
        let (index, write_alias) = (self.names.index(revision), self.names.write_alias(revision));
        let found = engine.indices(&[index.clone(), write_alias.clone()]).await?;
        if found.0.contains_key(&write_alias) {
            engine.delete_index(&write_alias).await?;
        }
        let Some(info) = found.0.get(&index).filter(|info| info.owner() == Some(&self.names.owner())) else {
            return Ok(());
        };
        if delete {
            return engine.delete_index(&index).await;
        }
        for alias in [write_alias, self.names.shadow_alias()].iter().filter(|alias| info.aliases.contains_key(*alias)) {
            engine.move_alias(alias, &[&index], None).await?;
        }
        Ok(())
    }

    async fn remove_from_search(&self, services: &Services) -> Result<()> {
        let (engine, delete) = (services.engine()?, self.pipeline.spec.deletion_policy == Some(DeletionPolicy::Delete));
        for revision in &self.state.revisions {
            self.release_index(engine, &revision.id, delete).await?;
        }
        engine.delete_index(&self.names.ledger_index()).await?;
        engine.delete_index(&self.names.ledger_alias()).await
    }
}
