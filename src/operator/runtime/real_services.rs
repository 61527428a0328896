//! Implements `Services` for one pipeline with real clients, and puts each call under a deadline.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Resource, ResourceExt,
    api::PostParams,
    runtime::events::{self, EventType, Recorder},
};

use super::{
    access::{credentials::Credentials, loopback},
    clients::Clients,
    context::OperatorContext,
    deadline::within,
    manifests,
    tasks::Tasks,
};
use crate::{
    api::{IndexPipeline, Status},
    fault::Result,
    net::service_account::ServiceAccount,
    operator::{
        act,
        decide::pace,
        model::{
            Action, ActionReply, Depth, Event, GuardOrders, MarkerOrders, Observation,
            SourceAction, View,
        },
        observe,
        services::{Counts, Services, StoredState},
    },
    protocol::{migration, state::State},
};

const KUBERNETES_DEADLINE: Duration = Duration::from_secs(30);
const ACTION_DEADLINE: Duration = Duration::from_secs(120);
/// The API server refuses an event with a longer note.
const MAX_NOTE_BYTES: usize = 1000;

pub struct RealServices {
    context: Arc<OperatorContext>,
    credentials: Credentials,
    clients: Clients,
    tasks: Tasks,
}

impl RealServices {
    /// Starts the guard and the markers' task. The clients are made later, by `prepare`.
    pub fn new(context: Arc<OperatorContext>, pipeline: &IndexPipeline) -> Self {
        Self {
            context,
            credentials: Credentials::default(),
            clients: Clients::default(),
            tasks: Tasks::start(pipeline.names()),
        }
    }

    async fn prepare_without_deadline(&mut self, pipeline: &IndexPipeline) -> Result<()> {
        let context = &self.context;
        let mut secrets = self
            .credentials
            .read(context, pipeline, &self.clients)
            .await?;
        loopback::permit(&context.options, pipeline, &secrets).await?;
        act::kubernetes::add_finalizer(context, pipeline).await?;

        if context.options.allow_service_accounts_and_sidecars {
            secrets.account = ServiceAccount::of(&context.client, pipeline);
        }
        self.clients.update(context, pipeline, secrets).await;
        self.tasks.equip(&self.clients);
        Ok(())
    }
}

impl Services for RealServices {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn prepare(&mut self, pipeline: &IndexPipeline) -> Result<()> {
        in_kubernetes(self.prepare_without_deadline(pipeline)).await
    }

    fn start_afresh(&mut self) {
        // The URIs of former databases are kept, since the spec cannot give them back.
        let known_databases = std::mem::take(&mut self.clients.known_databases);
        self.clients = Clients::default();
        self.clients.known_databases = known_databases;

        self.tasks.revive();
    }

    async fn read_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
    ) -> Result<StoredState> {
        let names = pipeline.names();
        let name = names.state();
        let read = self.clients.config_maps.get(&self.context, &names, &name);
        let Some(stored) = in_kubernetes(read).await? else {
            return Ok(StoredState::Missing);
        };

        let stored_version = stored.resource_version().unwrap_or_default();
        if version == Some(&stored_version) {
            return Ok(StoredState::Unchanged);
        }

        manifests::check_owner(pipeline, "ConfigMap", &stored.metadata)?;
        let state = migration::read_state(&stored)?;
        Ok(StoredState::Changed {
            version: stored_version,
            state: Box::new(state),
        })
    }

    async fn write_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
        state: &State,
    ) -> Result<String> {
        let names = pipeline.names();
        let name = names.state();
        let mut config_map = manifests::state_config_map(pipeline, state);
        config_map.metadata.resource_version = version.map(Into::into);

        self.clients.config_maps.forget(&name);
        let api = self.context.api::<ConfigMap>(&names);
        let params = PostParams::default();
        in_kubernetes(async {
            let written = match version {
                Some(_) => api.replace(&name, &params, &config_map).await?,
                None => api.create(&params, &config_map).await?,
            };
            Ok(written.resource_version().unwrap_or_default())
        })
        .await
    }

    async fn observe(&self, view: View<'_>, depth: Depth) -> Observation {
        if pace::wants_marker(view) {
            self.tasks.ask_for_marker();
        } else if depth == Depth::Full && !pace::is_working(view) {
            self.tasks.await_marker().await;
        }
        // The markers are read before everything else; see `Observation`.
        let markers = self.tasks.marker_report();

        let clients = &self.clients;
        clients.close_unused_groups(view);
        let observation = match depth {
            Depth::Quick => Box::pin(observe::observe_quickly(clients, view)).await,
            Depth::Full => Box::pin(observe::observe_fully(&self.context, clients, view)).await,
        };

        Observation {
            markers,
            guard: self.tasks.guard_report(),
            operator: self.context.id.clone(),
            unsaved_logins: self.credentials.save_fault.clone(),
            allows_placeholders: self.context.options.allow_connect_placeholders,
            ..observation
        }
    }

    async fn perform(&self, view: View<'_>, action: &Action) -> Result<ActionReply> {
        let context = &self.context;
        let clients = &self.clients;

        // Planning comes before anything is made, so a spec whose pods would be refused stops here.
        if let Action::Source(SourceAction::Plan(_)) = action {
            context.options.permit(view.spec())?;
        }

        let call: BoxFuture<Result<ActionReply>> = match action {
            Action::Source(action) => {
                Box::pin(act::source::perform(context, clients, view, action))
            }
            Action::Slot(action) => Box::pin(act::source::perform_on_slot(clients, view, action)),
            Action::Connect(action) => {
                Box::pin(act::connect::perform(context, clients, view, action))
            }
            Action::Kafka(action) => Box::pin(act::kafka::perform(clients, view, action)),
            Action::Search(action) => {
                Box::pin(act::search::perform(clients.engine()?, view, action))
            }
            Action::Kubernetes(action) => {
                Box::pin(act::kubernetes::perform(context, clients, view, action))
            }
            Action::Run(action) => Box::pin(act::runs::perform(clients, view, action)),
            Action::Searches(action) => {
                Box::pin(act::searches::perform(context, clients, view, action))
            }
        };
        within(ACTION_DEADLINE, service_name(view, action), call).await
    }

    fn direct_guard(&self, orders: GuardOrders) {
        self.tasks.direct_guard(orders);
    }

    fn direct_markers(&self, orders: MarkerOrders) {
        self.tasks.direct_markers(orders);
    }

    async fn write_status(&self, pipeline: &IndexPipeline, status: &Status) -> Result<()> {
        let client = self.context.client.clone();
        let write = act::kubernetes::write_status(client, pipeline.meta(), status);
        in_kubernetes(write).await
    }

    async fn send_event(&self, pipeline: &IndexPipeline, event: &Event) {
        // Events are a courtesy. One that cannot be sent is at least in the log.
        tracing::info!(reason = event.reason, "{}", event.message);

        // A recorder merges repeats whatever their messages, so each event gets its own recorder.
        let recorder = Recorder::new(self.context.client.clone(), "indexpipe".into());
        let event = kubernetes_event(event);
        let regarding = pipeline.object_ref(&());
        let publish = async { Ok(recorder.publish(&event, &regarding).await?) };
        if let Err(fault) = in_kubernetes(publish).await {
            tracing::debug!("cannot send an event: {fault}");
        }
    }

    fn measure(&self, pipeline: &IndexPipeline, status: &Status, counts: Counts) {
        self.context.metrics.observe(pipeline, status, counts);
    }
}

/// Puts a call to Kubernetes under its deadline.
async fn in_kubernetes<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    within(KUBERNETES_DEADLINE, "Kubernetes", Box::pin(call)).await
}

/// Names the service that an action calls, for the message of a timeout.
fn service_name(view: View, action: &Action) -> &'static str {
    match action {
        Action::Source(_) | Action::Slot(_) => view.spec().source.kind().name(),
        Action::Connect(_) => "Kafka Connect",
        Action::Kafka(_) => "Kafka",
        Action::Search(_) | Action::Searches(_) => "The search engine",
        Action::Kubernetes(_) => "Kubernetes",
        Action::Run(_) => "The database or the search engine",
    }
}

fn kubernetes_event(event: &Event) -> events::Event {
    let event_type = if event.is_warning {
        EventType::Warning
    } else {
        EventType::Normal
    };
    let note_end = event.message.floor_char_boundary(MAX_NOTE_BYTES);
    events::Event {
        type_: event_type,
        reason: event.reason.clone(),
        note: Some(event.message[..note_end].into()),
        action: "Reconcile".into(),
        secondary: None,
    }
}
