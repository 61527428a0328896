//! Writes status, and events on its transitions.

use std::time::{Duration, Instant};

use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    core::error_boundary::InvalidObject,
    runtime::events::{Event, EventType, Recorder},
};
use serde_json::json;

use super::{reconciler::Reconciler, status};
use crate::{
    api::{Condition, IndexPipeline, Status, drop_nulls},
    fault::Result,
    protocol::state::Revision,
};

/// How often live figures alone are worth a write.
const WHILE_WORKING: Duration = Duration::from_secs(1);
const WHILE_IDLE: Duration = Duration::from_secs(14);
/// After a restart, the stored status stands until a marker has had time to come through.
const WARM_UP: Duration = Duration::from_secs(10);

pub struct Publisher {
    written: Status,
    written_at: Instant,
    started_at: Option<Instant>,
    events: Vec<Event>,
}

impl Publisher {
    pub fn new(pipeline: &IndexPipeline) -> Self {
        let written = pipeline.status.clone().unwrap_or_default();
        let was_capturing = written.condition("Capturing").is_some_and(Condition::is_true);
        Self { written, written_at: Instant::now(), started_at: was_capturing.then(Instant::now), events: Vec::new() }
    }

    /// A warning is for what needs a person.
    pub fn event(&mut self, reason: &str, is_warning: bool, message: String) {
        tracing::info!(reason, "{message}");
        let type_ = if is_warning { EventType::Warning } else { EventType::Normal };
        // The API server refuses a longer note.
        let note = Some(message[..message.floor_char_boundary(1000)].into());
        self.events.push(Event { type_, reason: reason.into(), note, action: "Reconcile".into(), secondary: None });
    }

    fn note_transitions(&mut self, status: &Status) {
        let (before, mut told) = (self.written.clone(), Vec::new());
        for condition in status.conditions.iter().filter(|condition| {
            ["Ready", "Serving", "SourceValid", "Capturing", "SlotHealthy", "Fresh", "Verified"]
                .contains(&&*condition.kind)
        }) {
            let known = before.condition(&condition.kind);
            let is_news =
                known.is_none_or(|known| known.reason != condition.reason) && !told.contains(&&condition.reason);
            // Besides Ready, a condition is worth an event when it stops holding, or holds again.
            let matters = condition.kind == "Ready"
                || known.is_some_and(|known| {
                    known.is_true() || (known.status == "False" && condition.is_true() && before.live.is_some())
                });
            if is_news && matters {
                let is_stalled = status.condition("Stalled").is_some_and(|stalled| stalled.reason == condition.reason);
                let is_alarming =
                    ["NearBudget", "OverBudget", "VerificationFailed", "CheckFailed", "DocumentsRejected"]
                        .contains(&&*condition.reason);
                self.event(
                    &condition.reason,
                    is_stalled || is_alarming || (condition.kind == "SourceValid" && condition.status == "False"),
                    condition.message.clone(),
                );
                told.push(&condition.reason);
            }
        }
    }
}

async fn write(client: Client, of: &ObjectMeta, status: &Status) -> Result<()> {
    let mut object = json!({"apiVersion": IndexPipeline::api_version(&()), "kind": IndexPipeline::kind(&()), "metadata": {"uid": of.uid}, "status": status});
    drop_nulls(&mut object);
    let api = Api::<kube::core::DeserializeGuard<IndexPipeline>>::namespaced(
        client,
        of.namespace.as_deref().unwrap_or_default(),
    );
    match api
        .patch_status(
            of.name.as_deref().unwrap_or_default(),
            &PatchParams::apply("indexpipe").force(),
            &Patch::Apply(object),
        )
        .await
    {
        Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Ok(()),
        result => Ok(result.map(drop)?),
    }
}

/// For an object that the API server took but that we cannot decode.
pub async fn unreadable(client: Client, object: InvalidObject) {
    let observed_generation = object.metadata.generation.unwrap_or(0);
    let condition = |kind: &str, status: &str| Condition {
        kind: kind.into(),
        status: status.into(),
        reason: "InvalidSpec".into(),
        message: format!(
            "The resource cannot be read: {}. Correct it, or upgrade the operator with its CRD.",
            object.error
        ),
        // A fixed time, or each write would cause the next.
        last_transition_time: object.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
        observed_generation,
    };
    let status = Status {
        observed_generation,
        conditions: vec![condition("Ready", "False"), condition("Stalled", "True")],
        ..Status::default()
    };
    if let Err(fault) = write(client, &object.metadata, &status).await {
        tracing::warn!(reason = fault.reason.as_str(), "cannot write status: {fault}");
    }
}

impl Reconciler {
    pub(super) fn has_news(&self) -> bool {
        status::steady_part(&status::of(self.view(), &self.publisher.written))
            != status::steady_part(&self.publisher.written)
    }

    pub(super) async fn publish(&mut self) -> Result<()> {
        let is_warm = self.seen.has_marker_arrived
            && self
                .state
                .revisions
                .iter()
                .filter(|revision| revision.is_running())
                .all(|revision| self.view().of(revision).current_as_of.is_some());
        self.publisher.started_at.take_if(|at| is_warm || at.elapsed() > WARM_UP || !self.seen.faults.is_empty());
        if self.publisher.started_at.is_some() {
            return Ok(());
        }
        let status = status::of(self.view(), &self.publisher.written);
        self.context.metrics.observe(&self.pipeline, &status);
        let is_working = self.state.revisions.iter().any(|revision: &Revision| revision.run.is_some());
        let is_due = self.publisher.written_at.elapsed() > if is_working { WHILE_WORKING } else { WHILE_IDLE };
        let was_wiped = self.pipeline.status.as_ref().is_none_or(|stored| stored.conditions.is_empty());
        if self.has_news() || (is_due && (status != self.publisher.written || was_wiped)) {
            write(self.context.client.clone(), self.pipeline.meta(), &status).await?;
            self.publisher.note_transitions(&status);
            (self.publisher.written, self.publisher.written_at) = (status, Instant::now());
        }
        self.send_events().await;
        Ok(())
    }

    /// Events are a courtesy: one that cannot be sent has been logged.
    pub(super) async fn send_events(&mut self) {
        for event in std::mem::take(&mut self.publisher.events) {
            // A recorder merges repeats whatever their messages, so each event gets its own.
            let recorder = Recorder::new(self.context.client.clone(), "indexpipe".into());
            if let Err(error) = recorder.publish(&event, &self.pipeline.object_ref(&())).await {
                tracing::debug!(%error, pipeline = self.pipeline.name_any(), "cannot send an event");
            }
        }
    }
}
