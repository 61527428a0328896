//! One pass over one pipeline. A full pass looks at everything; between them, quick ones follow the stream and the runs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{
    Context,
    capture::ConnectorMemory,
    freshness::Tracker,
    publish::Publisher,
    seen::{Part, Seen, View},
    services::Services,
    store::Store,
    supervisor,
};
use crate::{
    api::{IndexPipeline, Names, Reason},
    fault::{Fault, Result},
    protocol::state::{Phase, State},
};

pub const FINALIZER: &str = "indexpipe.dev/cleanup";
pub const AT_REST: Duration = Duration::from_secs(5);
const SETTING_UP: Duration = Duration::from_secs(1);
const BUSY: Duration = Duration::from_millis(120);

pub struct Reconciler {
    pub(super) context: Arc<Context>,
    pub pipeline: Arc<IndexPipeline>,
    pub names: Names,
    pub state: State,
    pub seen: Seen,
    pub tracker: Tracker,
    pub connector: ConnectorMemory,
    pub publisher: Publisher,
    pub services: Option<Arc<Services>>,
    store: Store,
    last_full_pass: Option<Instant>,
    /// When a run last moved on.
    pub progressed_at: Instant,
    pub planned_at: Option<Instant>,
    pub chores: super::reports::Chores,
}

/// Runs one part of a pass under a deadline, notes its fault, and says whether it went well.
macro_rules! part {
    ($self:ident, $part:ident, $seconds:expr, $work:expr) => {{
        let result = tokio::time::timeout(Duration::from_secs($seconds), Box::pin($work)).await;
        let late = || {
            Fault::new(Reason::TimedOut, format!("{:?}: no answer in {} s. Check that service.", Part::$part, $seconds))
        };
        $self.note(Part::$part, result.unwrap_or_else(|_| Err(late())))
    }};
}

impl Reconciler {
    pub(super) fn new(context: Arc<Context>, pipeline: Arc<IndexPipeline>) -> Self {
        let names = pipeline.names();
        Self {
            store: Store::new(Api::namespaced(context.client.clone(), &names.namespace)),
            publisher: Publisher::new(&pipeline),
            state: State::default(),
            seen: Seen::default(),
            tracker: Tracker::default(),
            connector: ConnectorMemory::default(),
            chores: Default::default(),
            services: None,
            last_full_pass: None,
            progressed_at: Instant::now(),
            planned_at: None,
            context,
            pipeline,
            names,
        }
    }

    pub fn view(&self) -> View<'_> {
        View {
            pipeline: &self.pipeline,
            names: &self.names,
            state: &self.state,
            seen: &self.seen,
            now: Timestamp::now(),
        }
    }

    pub fn api<K: Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.names.namespace)
    }

    /// While suspended, the operator looks and reports, and changes nothing.
    pub fn acts(&self) -> bool {
        self.pipeline.spec.suspend != Some(true)
    }

    /// Comes before any action that would destroy the evidence for it.
    pub async fn save(&mut self) -> Result<()> {
        self.store.save(&self.pipeline, &self.state).await
    }

    pub fn gap(&mut self, cause: &str) {
        if self.state.open_gap(cause, Timestamp::now()) {
            self.publisher.event("GapOpened", false, format!("Changes may have been lost: {cause}. A sweep follows."));
        }
    }

    /// Compares a revision's facts with those it had, and opens a gap if one has changed.
    pub fn observe_facts(&mut self, at: usize, facts: impl IntoIterator<Item = (String, String)>) {
        let revision = &mut self.state.revisions[at];
        let changed = facts
            .into_iter()
            .filter(|(cause, now)| revision.facts.insert(cause.clone(), now.clone()).is_some_and(|was| was != *now));
        if let Some((cause, _)) = changed.collect::<Vec<_>>().first().filter(|_| revision.is_running()) {
            self.gap(cause);
        }
    }

    pub fn look_again_soon(&mut self) {
        self.last_full_pass = None;
    }

    /// The cached object can be older than the stored one, which matters before a cut-over or a delete.
    pub async fn is_spec_current(&self) -> Result<bool> {
        let stored = self.api::<IndexPipeline>().get(&self.names.name).await?;
        Ok(stored.uid() == self.pipeline.uid() && supervisor::asks(&stored) == supervisor::asks(&self.pipeline))
    }

    fn note(&mut self, part: Part, result: Result<()>) -> bool {
        let Err(fault) = result else {
            self.seen.faults.remove(&part);
            return true;
        };
        if self.seen.faults.get(&part) != Some(&fault) {
            tracing::warn!(?part, reason = fault.reason.as_str(), "{fault}");
        }
        self.seen.faults.insert(part, fault);
        false
    }

    /// Gives the time until the next pass. Status is written on every way out.
    pub async fn reconcile(&mut self, pipeline: Arc<IndexPipeline>) -> Duration {
        if supervisor::asks(&pipeline) != supervisor::asks(&self.pipeline) {
            (self.last_full_pass, self.planned_at) = (None, None);
        }
        self.pipeline = pipeline;
        let is_full =
            self.store.is_stale || self.last_full_pass.is_none_or(|last| last.elapsed() >= self.full_pass_interval());
        if is_full {
            self.last_full_pass = Some(Instant::now());
        }
        let is_prepared = !is_full || part!(self, Kubernetes, 30, self.prepare());
        if self.pipeline.meta().deletion_timestamp.is_some() {
            if is_prepared || self.is_abandoned() {
                part!(self, Deletion, 180, self.clean_up());
            }
        } else if let Some(services) = self.services.clone().filter(|_| is_prepared) {
            self.pass(&services, is_full).await;
        }
        if !self.store.is_stale && self.pipeline.meta().deletion_timestamp.is_none() {
            // Progress alone can wait a moment: after a crash, the steps since the last save are only repeated.
            if is_full || self.store.saved_at.elapsed() > SETTING_UP || self.has_news() {
                part!(self, Kubernetes, 30, self.save());
            }
        }
        if let Ok(Err(fault)) = tokio::time::timeout(Duration::from_secs(30), self.publish()).await {
            tracing::warn!(reason = fault.reason.as_str(), "cannot write status: {fault}");
        }
        if self.store.is_stale || !is_prepared { AT_REST } else { self.pause() }
    }

    async fn prepare(&mut self) -> Result<()> {
        if self.pipeline.meta().deletion_timestamp.is_none()
            && !self.pipeline.finalizers().iter().any(|name| name == FINALIZER)
        {
            self.set_finalizer(true).await?;
        }
        self.store.refresh(&self.pipeline, &mut self.state).await?;
        let services = Services::connect(&self.context, &self.pipeline, self.services.as_ref()).await?;
        let same_broker = |known: &Arc<Services>| {
            known.broker().ok().zip(services.broker().ok()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
        };
        if !self.services.as_ref().is_some_and(same_broker) {
            self.tracker.reconnect();
        }
        self.services = Some(services);
        Ok(())
    }

    pub async fn set_finalizer(&self, present: bool) -> Result<()> {
        let api = self.api::<IndexPipeline>();
        let Some(stored) = api.get_opt(&self.names.name).await?.filter(|stored| stored.uid() == self.pipeline.uid())
        else {
            return Ok(());
        };
        let others = stored.finalizers().iter().map(String::as_str).filter(|name| *name != FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"resourceVersion": stored.resource_version(), "finalizers": finalizers}});
        api.patch(&self.names.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    async fn pass(&mut self, services: &Services, is_full: bool) {
        if is_full {
            self.take_requests();
            let sees_indices = part!(self, Search, 30, self.observe_indices(services));
            let claim = self.check_claim();
            let has_claim = self.note(Part::Claim, claim);
            let sees_source = part!(self, Source, 30, self.observe_server(services));
            if sees_source && has_claim {
                part!(self, Spec, 120, self.admit_desired(services));
            }
            if sees_indices {
                part!(self, Indices, 60, self.ensure_indices(services));
            }
            if sees_source {
                part!(self, Publication, 60, self.audit_and_publish(services));
                part!(self, Slot, 30, self.guard_slot(services));
            }
            if part!(self, Topics, 60, self.ensure_topics(services)) && sees_source {
                part!(self, Connector, 120, self.ensure_capture(services));
            }
        }
        if !self.seen.faults.contains_key(&Part::Topics) {
            part!(self, Marker, 30, self.send_marker(services));
            part!(self, Offsets, 60, self.follow_stream(services));
        }
        if is_full {
            part!(self, Deployments, 30, self.ensure_deployments(services));
        }
        if !self.seen.faults.contains_key(&Part::Search) {
            if is_full {
                part!(self, Ledger, 60, self.read_ledger(services));
            }
            if self.acts() {
                part!(self, Runs, 300, self.advance_runs(services));
            }
            part!(self, Alias, 120, self.hold_or_move_alias(services, is_full));
        }
        if is_full && self.acts() {
            part!(self, Retirement, 60, self.retire_revisions(services));
        }
        self.finish_requests();
    }

    fn full_pass_interval(&self) -> Duration {
        let is_settling = self.state.capture.reset.is_some()
            || self.pipeline.meta().deletion_timestamp.is_some()
            || self
                .state
                .revisions
                .iter()
                .any(|revision| revision.retiring || (revision.phase < Phase::Loading && !revision.obsolete));
        let is_blocked = !self.acts() || self.seen.faults.values().any(|fault| fault.reason != Reason::Deleting);
        if is_settling && !is_blocked { SETTING_UP } else { AT_REST }
    }

    fn pause(&self) -> Duration {
        let Some(last) = self.last_full_pass else { return Duration::ZERO };
        let until_full = self.full_pass_interval().saturating_sub(last.elapsed()).max(BUSY);
        let is_working =
            self.state.revisions.iter().any(|revision| revision.run.is_some() || revision.phase == Phase::Joining)
                || self.seen.hold.as_ref().is_some_and(|hold| hold.passes_soon());
        match self.seen.faults.is_empty() {
            _ if self.pipeline.meta().deletion_timestamp.is_some() => until_full,
            true if is_working && self.progressed_at.elapsed() < 2 * AT_REST => BUSY,
            true if is_working || !self.tracker.is_settled() => until_full.min(SETTING_UP / 2),
            _ => until_full,
        }
    }
}
