//! The source's part of a pass: the server, the desired revision's plan, the tables and the publication.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{limits, reconciler::Reconciler, seen::Part, services::Services};
use crate::{
    api::Definition,
    document::fields,
    fault::{Fault, Result},
    protocol::state::{Phase, Reset, Revision},
    source::postgres::{audit::Audit, clocks, fitness, inspect, publication, server::Server},
};

/// Planning makes temporary views, so a spec that keeps failing is not tried at every pass.
const REPLAN_AFTER: Duration = Duration::from_secs(9);

/// The first problem's reason, and the words of the first few.
fn summary(problems: Vec<Fault>) -> Result<()> {
    let Some(first) = problems.first() else { return Ok(()) };
    let mut words: Vec<_> = problems.iter().take(4).map(|problem| problem.message.clone()).collect();
    if problems.len() > words.len() {
        words.push(format!("({} more: `indexpipe check` lists all)", problems.len() - words.len()));
    }
    Err(Fault { message: words.join("\n"), ..first.clone() })
}

impl Reconciler {
    pub(super) async fn observe_server(&mut self, services: &Services) -> Result<()> {
        let server = Server::read(services.database()?).await?;
        summary(server.problems())?;
        if self.state.revisions.iter().any(|revision| !revision.obsolete && revision.system_id != server.system_id) {
            self.start_over("it has a new system identifier");
        }
        self.seen.server = Some(server);
        Ok(())
    }

    pub(super) fn start_over(&mut self, evidence: &str) {
        self.gap("the database is another one");
        self.state.start_over();
        self.publisher.event(
            "SourceReplaced",
            false,
            format!("The database is another one: {evidence}. Building a new revision. If the former one still runs, drop slot {} there.", self.names.in_postgres()),
        );
        self.name_desired();
        self.look_again_soon();
    }

    pub(super) fn name_desired(&mut self) {
        let desired = Definition::of(&self.pipeline.spec, self.state.rebuilds).revision();
        if self.seen.desired != desired {
            (self.seen.desired, self.seen.desired_since, self.seen.hold) = (desired, Timestamp::now(), None);
            (self.planned_at, self.progressed_at) = (None, Instant::now());
            self.seen.faults.remove(&Part::Spec);
        }
    }

    /// A revision exists only once its plan is whole and the source fits it.
    pub(super) async fn admit_desired(&mut self, services: &Services) -> Result<()> {
        summary(limits::setting_problems(&self.pipeline.spec.index))?;
        let (pipeline, database) = (self.pipeline.clone(), services.database()?);
        let is_due = self.state.revision(&self.seen.desired).is_none()
            && self.acts()
            && !self.seen.faults.contains_key(&Part::Search);
        let Some(server) = self.seen.server.clone().filter(|_| is_due) else { return Ok(()) };
        if let Some(fault) =
            self.seen.faults.get(&Part::Spec).filter(|_| self.planned_at.is_some_and(|at| at.elapsed() < REPLAN_AFTER))
        {
            return Err(fault.clone());
        }
        self.planned_at = Some(Instant::now());
        let (definition, schema) = (Definition::of(&pipeline.spec, self.state.rebuilds), self.names.in_postgres());
        let draft = inspect::draft(database, &definition.tables, Some(&schema)).await?;
        let audit = Audit::read(database, &pipeline.spec.source.postgres, &self.names, &[&draft.plan]).await?;
        summary([draft.problems.clone(), audit.problems(&server, &draft.plan)].concat())?;
        let revision = Revision {
            id: definition.revision(),
            mappings: fields::mappings(&draft.plan, &definition.mappings),
            static_settings: definition.settings,
            system_id: server.system_id,
            warnings: draft.warnings(),
            swept: self.state.sweeps,
            plan: draft.plan,
            ..Revision::default()
        };
        limits::size_problem(&revision.plan, &pipeline.spec.index).map_or(Ok(()), Err)?;
        if !revision.plan.clocks.is_empty() {
            clocks::ensure(database, &schema).await?;
        }
        self.publisher.event(
            "RevisionPlanned",
            false,
            format!("Building revision {} as {}.", revision.id, self.names.index(&revision.id)),
        );
        self.state.revisions.push(revision);
        self.progressed_at = Instant::now();
        self.save().await
    }

    pub(super) async fn audit_and_publish(&mut self, services: &Services) -> Result<()> {
        let (pipeline, database) = (self.pipeline.clone(), services.database()?);
        let captured: Vec<_> =
            (0..self.state.revisions.len()).filter(|&at| self.state.revisions[at].is_captured()).collect();
        let Some(server) = self.seen.server.clone().filter(|_| !captured.is_empty()) else { return Ok(()) };
        let plans: Vec<_> = captured.iter().map(|&at| self.state.revisions[at].plan.clone()).collect();
        let (plans, postgres) = (plans.iter().collect::<Vec<_>>(), &pipeline.spec.source.postgres);
        let mut audit = Audit::read(database, postgres, &self.names, &plans).await?;
        let mut published = Ok(());
        if self.acts() && postgres.publication.is_none() {
            self.state.capture.begun = true;
            self.save().await?;
            // Rule 6: a table whose updates would now fail leaves the publication at once.
            let wanted: BTreeSet<_> = audit
                .tables
                .iter()
                .filter(|table| fitness::is_safe_to_publish(table))
                .map(|table| table.name.clone())
                .collect();
            match publication::ensure(database, &self.names.in_postgres(), audit.publication.as_ref(), &wanted).await {
                Ok(false) => {}
                Ok(true) => audit = Audit::read(database, postgres, &self.names, &plans).await?,
                Err(fault) => published = Err(fault),
            }
        }
        if self.acts()
            && plans.iter().any(|plan| !plan.clocks.is_empty())
            && clocks::ensure(database, &self.names.in_postgres()).await?
        {
            self.gap("the changedAt table was dropped");
        }
        for (at, plan) in captured.into_iter().zip(plans) {
            let unfit = summary(audit.problems(&server, plan)).err();
            let fit = [("the source did not fit the plan for a time".into(), unfit.is_none().to_string())];
            self.observe_facts(at, audit.facts(&server, plan).into_iter().chain(fit));
            let revision = &mut self.state.revisions[at];
            for table in &audit.tables {
                let uses = revision.plan.tables.iter_mut().filter(|used| used.name == table.name);
                uses.for_each(|used| used.full_identity = table.has_full_identity());
            }
            let seen = self.seen.revision(&revision.id);
            seen.estimated_rows = audit
                .tables
                .iter()
                .find(|table| table.name == plan.nodes[0].table)
                .map_or(0, |root| root.estimated_rows);
            seen.unfit = unfit;
            if revision.phase == Phase::Joining {
                let is_published =
                    |name| audit.publication.as_ref().is_some_and(|publication| publication.stamp(name).is_some());
                seen.is_published = plan.tables.iter().all(|table| is_published(&table.name));
            }
        }
        // A slot cannot be decoded through a publication that is younger than its position.
        let capture = &mut self.state.capture;
        if let Some(now) = audit.publication.map(|publication| publication.oid)
            && capture.publication.replace(now).is_some_and(|was| was != now)
        {
            capture.reset = Some(Reset::OffsetsAndSlot);
        }
        published
    }
}
