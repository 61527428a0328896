//! The real services of one pipeline.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Resource, ResourceExt,
    runtime::events::{self, EventType, Recorder},
};

use super::{
    clients::Clients, context::Context, credentials::Credentials, deadline::within, loopback,
    manifests, tasks::Tasks,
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

pub struct Worker {
    context: Arc<Context>,
    credentials: Credentials,
    clients: Clients,
    tasks: Tasks,
}

impl Worker {
    pub fn new(context: Arc<Context>, pipeline: &IndexPipeline) -> Self {
        let tasks = Tasks::start(pipeline.names());
        Self {
            context,
            credentials: Credentials::default(),
            clients: Clients::default(),
            tasks,
        }
    }
}

async fn in_kubernetes<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    within(KUBERNETES_DEADLINE, "Kubernetes", Box::pin(call)).await
}

impl Services for Worker {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn prepare(&mut self, pipeline: &IndexPipeline) -> Result<()> {
        in_kubernetes(async {
            let mut secrets = self
                .credentials
                .read(&self.context, pipeline, &self.clients)
                .await?;
            loopback::permit(&self.context.options, pipeline, &secrets).await?;
            act::kubernetes::add_finalizer(&self.context, pipeline).await?;
            if self.context.options.allow_service_accounts_and_sidecars {
                secrets.account = ServiceAccount::of(&self.context.client, pipeline);
            }
            self.clients.update(&self.context, pipeline, secrets).await;
            self.tasks.equip(&self.clients);
            Ok(())
        })
        .await
    }

    fn start_afresh(&mut self) {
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
        let read = async {
            self.clients
                .config_maps
                .get(&self.context, &names, &names.state())
                .await
        };
        let Some(stored) = in_kubernetes(read).await? else {
            return Ok(StoredState::Missing);
        };
        let stored_version = stored.resource_version().unwrap_or_default();
        if version == Some(&stored_version) {
            return Ok(StoredState::Unchanged);
        }
        manifests::check_owner(pipeline, "ConfigMap", &stored.metadata)?;
        Ok(StoredState::Changed {
            version: stored_version,
            state: Box::new(migration::read_state(&stored)?),
        })
    }

    async fn write_state(
        &self,
        pipeline: &IndexPipeline,
        version: Option<&str>,
        state: &State,
    ) -> Result<String> {
        let names = pipeline.names();
        let api = self.context.api::<ConfigMap>(&names);
        let mut object = manifests::state(pipeline, state);
        object.metadata.resource_version = version.map(Into::into);
        self.clients.config_maps.forget(&names.state());
        in_kubernetes(async {
            let written = match version {
                Some(_) => {
                    api.replace(&names.state(), &Default::default(), &object)
                        .await?
                }
                None => api.create(&Default::default(), &object).await?,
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
        let markers = self.tasks.marker_report();
        self.clients.close_unused_groups(view);
        let observation = match depth {
            Depth::Quick => Box::pin(observe::observe_quickly(&self.clients, view)).await,
            Depth::Full => {
                Box::pin(observe::observe_fully(&self.context, &self.clients, view)).await
            }
        };
        let allows_placeholders = self.context.options.allow_connect_placeholders;
        Observation {
            markers,
            allows_placeholders,
            guard: self.tasks.guard_report(),
            unsaved_logins: self.credentials.fault.clone(),
            ..observation
        }
    }

    async fn perform(&self, view: View<'_>, action: &Action) -> Result<ActionReply> {
        let Self {
            context, clients, ..
        } = self;
        // Before anything is made for a spec whose pods would be refused.
        if let Action::Source(SourceAction::Plan(_)) = action {
            context.options.permit(view.spec())?;
        }
        let (service, call): (_, BoxFuture<Result<ActionReply>>) = match action {
            Action::Source(action) => (
                view.spec().source.kind().name(),
                Box::pin(act::source::perform(clients, view, action)),
            ),
            Action::Slot(action) => (
                view.spec().source.kind().name(),
                Box::pin(act::source::perform_on_slot(clients, view, action)),
            ),
            Action::Connect(action) => (
                "Kafka Connect",
                Box::pin(act::connect::perform(context, clients, view, action)),
            ),
            Action::Kafka(action) => (
                "Kafka",
                Box::pin(act::kafka::perform(clients, view, action)),
            ),
            Action::Search(action) => (
                "The search engine",
                Box::pin(act::search::perform(clients.engine()?, view, action)),
            ),
            Action::Kubernetes(action) => (
                "Kubernetes",
                Box::pin(act::kubernetes::perform(context, clients, view, action)),
            ),
            Action::Run(action) => (
                "The database or the search engine",
                Box::pin(act::runs::perform(clients, view, action)),
            ),
        };
        within(ACTION_DEADLINE, service, call).await
    }

    fn direct_guard(&self, orders: GuardOrders) {
        self.tasks.direct_guard(orders);
    }

    fn direct_markers(&self, orders: MarkerOrders) {
        self.tasks.direct_markers(orders);
    }

    async fn write_status(&self, pipeline: &IndexPipeline, status: &Status) -> Result<()> {
        in_kubernetes(act::kubernetes::write_status(
            self.context.client.clone(),
            pipeline.meta(),
            status,
        ))
        .await
    }

    /// Events are a courtesy: one that cannot be sent has been logged.
    async fn send_event(&self, pipeline: &IndexPipeline, event: &Event) {
        let Event {
            reason,
            is_warning,
            message,
        } = event;
        tracing::info!(reason, "{message}");
        let event = events::Event {
            type_: if *is_warning {
                EventType::Warning
            } else {
                EventType::Normal
            },
            reason: reason.clone(),
            note: Some(message[..message.floor_char_boundary(MAX_NOTE_BYTES)].into()),
            action: "Reconcile".into(),
            secondary: None,
        };
        // A recorder merges repeats whatever their messages, so each event gets its own.
        let recorder = Recorder::new(self.context.client.clone(), "indexpipe".into());
        if let Err(fault) =
            in_kubernetes(async { Ok(recorder.publish(&event, &pipeline.object_ref(&())).await?) })
                .await
        {
            tracing::debug!("cannot send an event: {fault}");
        }
    }

    fn measure(&self, pipeline: &IndexPipeline, status: &Status, counts: Counts) {
        self.context.metrics.observe(pipeline, status, counts);
    }
}
