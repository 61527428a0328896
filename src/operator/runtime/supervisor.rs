//! Watches the pipelines, and gives each a task of its own.
//!
//! A pipeline that hangs, fails or panics therefore delays no other pipeline.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use kube::{
    Api, Client, ResourceExt,
    core::{DeserializeGuard, error_boundary::InvalidObject},
    runtime::{WatchStreamExt, watcher, watcher::Event},
};
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::{
    access::saved_logins, context::OperatorContext, deadline::within, real_services::RealServices,
};
use crate::{
    api::IndexPipeline,
    operator::{act::kubernetes, reconciler::Reconciler, status},
};

const CLEAN_UP_WITHIN: Duration = Duration::from_secs(10);

/// A pipeline, or the error of one that cannot be decoded. Without the guard, one such object would
/// break the watch for all pipelines.
type WatchedPipeline = DeserializeGuard<IndexPipeline>;

/// Runs the pipelines of one namespace, or of all namespaces. Returns only if the watch ends.
pub async fn run(context: Arc<OperatorContext>, namespace: Option<&str>) {
    let client = context.client.clone();
    let api: Api<WatchedPipeline> = match namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    };
    let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());

    let mut supervisor = Supervisor {
        context,
        senders: BTreeMap::new(),
        tasks: JoinSet::new(),
    };
    // The watch begins with a list of all pipelines, and lists them again after a break.
    let mut listed = Vec::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => listed.push(object),
            Ok(Event::InitDone) => {
                remove_stray_logins(&supervisor.context, &listed).await;
                supervisor.replace_all(std::mem::take(&mut listed));
            }
            Ok(Event::Apply(object)) => supervisor.apply(object),
            Ok(Event::Delete(object)) => supervisor.forget(&object.uid().unwrap_or_default()),
            Err(error) => tracing::warn!(%error, "cannot watch pipelines"),
        }
        supervisor.release_ended_tasks();
    }
}

struct Supervisor {
    context: Arc<OperatorContext>,
    /// Passes each new version of a pipeline to that pipeline's task, by the pipeline's uid. A task
    /// ends when its sender is dropped.
    senders: BTreeMap<String, watch::Sender<Arc<IndexPipeline>>>,
    tasks: JoinSet<()>,
}

impl Supervisor {
    /// Makes the listed pipelines the only ones that run.
    fn replace_all(&mut self, listed: Vec<WatchedPipeline>) {
        let listed_uids = uids_of(&listed);
        let running_uids: Vec<String> = self.senders.keys().cloned().collect();
        for uid in running_uids {
            if !listed_uids.contains(&uid) {
                self.forget(&uid);
            }
        }

        // Every claim to an alias must be known before any pipeline acts on its own claim.
        for object in &listed {
            if let Ok(pipeline) = &object.0 {
                self.context.claims.note(pipeline);
            }
        }
        for object in listed {
            self.apply(object);
        }
    }

    /// Takes in a pipeline that is new or has changed.
    fn apply(&mut self, object: WatchedPipeline) {
        let uid = object.uid().unwrap_or_default();
        let pipeline = match object.0 {
            Ok(pipeline) => Arc::new(pipeline),
            Err(invalid) => {
                self.senders.remove(&uid);
                let client = self.context.client.clone();
                self.tasks.spawn(report_unreadable(client, invalid));
                return;
            }
        };
        self.context.claims.note(&pipeline);

        let Some(sender) = self.senders.get(&uid) else {
            self.start_task(uid, pipeline);
            return;
        };
        // The task always gets the new version, but is woken only if the user asks for something
        // else. Our own status writes come back here, and must not start a pass.
        sender.send_if_modified(|known| {
            let asks_anew = !known.asks_the_same_as(&pipeline);
            *known = pipeline;
            asks_anew
        });
    }

    fn start_task(&mut self, uid: String, pipeline: Arc<IndexPipeline>) {
        let span = tracing::info_span!("pipeline", pipeline = pipeline.names().owner());
        let (sender, receiver) = watch::channel(pipeline);
        let task = run_passes(self.context.clone(), receiver);
        self.tasks.spawn(task.instrument(span));
        self.senders.insert(uid, sender);
    }

    /// Ends the task of a pipeline that is gone, and removes the pipeline's claim and saved logins.
    fn forget(&mut self, uid: &str) {
        self.senders.remove(uid);
        self.context.claims.forget(uid);
        self.tasks
            .spawn(remove_logins(self.context.clone(), uid.into()));
    }

    fn release_ended_tasks(&mut self) {
        while self.tasks.try_join_next().is_some() {}
    }
}

/// Runs one pipeline's passes, until the sender of `versions` is dropped.
async fn run_passes(
    context: Arc<OperatorContext>,
    mut versions: watch::Receiver<Arc<IndexPipeline>>,
) {
    let first_version = versions.borrow().clone();
    let uid = first_version.uid().unwrap_or_default();
    let services = RealServices::new(context.clone(), &first_version);
    let mut reconciler = Reconciler::new(services, first_version);

    loop {
        let pipeline = versions.borrow_and_update().clone();
        let pass = AssertUnwindSafe(Box::pin(reconciler.pass(pipeline)))
            .catch_unwind()
            .await;
        let pause = match pass {
            Ok(pause) => pause,
            Err(_panic) => reconciler.recover_from_panic().await,
        };

        // An edit of the pipeline cuts the pause short.
        let woken = tokio::time::timeout(pause, versions.changed()).await;
        if let Ok(Err(_sender_dropped)) = woken {
            context.metrics.forget(&uid);
            return;
        }
    }
}

fn uids_of(pipelines: &[WatchedPipeline]) -> Vec<String> {
    pipelines.iter().filter_map(ResourceExt::uid).collect()
}

/// Removes the saved logins of every pipeline that is not listed.
async fn remove_stray_logins(context: &OperatorContext, listed: &[WatchedPipeline]) {
    let uids = uids_of(listed);
    let removal = saved_logins::remove_all_but(context, &uids);
    if let Err(fault) = within(CLEAN_UP_WITHIN, "Kubernetes", removal).await {
        tracing::warn!(
            reason = fault.reason.as_str(),
            "cannot remove the logins of former pipelines: {fault}"
        );
    }
}

/// Removes one pipeline's saved logins. If that fails, the operator's next start removes them.
async fn remove_logins(context: Arc<OperatorContext>, uid: String) {
    let removal = saved_logins::remove(&context, &uid);
    if let Err(fault) = within(CLEAN_UP_WITHIN, "Kubernetes", removal).await {
        tracing::warn!(
            reason = fault.reason.as_str(),
            "cannot remove a former pipeline's logins: {fault}"
        );
    }
}

/// Writes the status of an object that the API server took, but that we cannot decode.
async fn report_unreadable(client: Client, object: InvalidObject) {
    let status = status::unreadable(&object.metadata, &object.error);
    if let Err(fault) = kubernetes::write_status(client, &object.metadata, &status).await {
        tracing::warn!(
            reason = fault.reason.as_str(),
            "cannot write status: {fault}"
        );
    }
}
