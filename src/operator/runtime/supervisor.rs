//! Gives each pipeline a task of its own, so that one which hangs, fails or panics delays no other.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use kube::{
    Api, Client, ResourceExt,
    core::{DeserializeGuard, error_boundary::InvalidObject},
    runtime::{WatchStreamExt, watcher, watcher::Event},
};
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::{context::Context, deadline::within, saved_logins, worker::Worker};
use crate::{
    api::IndexPipeline,
    operator::{act::kubernetes, reconciler::Reconciler, status},
};

const CLEAN_UP_WITHIN: Duration = Duration::from_secs(10);

type Guarded = DeserializeGuard<IndexPipeline>;

struct Supervisor {
    context: Arc<Context>,
    /// By uid. A task ends when its sender is dropped.
    workers: BTreeMap<String, watch::Sender<Arc<IndexPipeline>>>,
    tasks: JoinSet<()>,
}

pub async fn run(context: Arc<Context>, namespace: Option<&str>) {
    let client = context.client.clone();
    let api: Api<Guarded> = namespace.map_or_else(
        || Api::all(client.clone()),
        |namespace| Api::namespaced(client.clone(), namespace),
    );
    let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());
    let mut supervisor = Supervisor {
        context,
        workers: BTreeMap::new(),
        tasks: JoinSet::new(),
    };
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
        while supervisor.tasks.try_join_next().is_some() {}
    }
}

impl Supervisor {
    fn replace_all(&mut self, listed: Vec<Guarded>) {
        let is_gone = |uid: &&String| {
            !listed
                .iter()
                .any(|object| object.uid().as_ref() == Some(uid))
        };
        let gone: Vec<_> = self.workers.keys().filter(is_gone).cloned().collect();
        for uid in gone {
            self.forget(&uid);
        }
        // All claims are in before any pipeline acts on its own.
        for pipeline in listed.iter().flat_map(|object| &object.0) {
            self.context.claims.note(pipeline);
        }
        for object in listed {
            self.apply(object);
        }
    }

    fn forget(&mut self, uid: &str) {
        self.workers.remove(uid);
        self.context.claims.forget(uid);
        self.tasks
            .spawn(remove_logins(self.context.clone(), uid.into()));
    }

    fn apply(&mut self, object: Guarded) {
        let uid = object.uid().unwrap_or_default();
        let pipeline = match object.0 {
            Ok(pipeline) => Arc::new(pipeline),
            Err(invalid) => {
                self.workers.remove(&uid);
                self.tasks
                    .spawn(report_unreadable(self.context.client.clone(), invalid));
                return;
            }
        };
        self.context.claims.note(&pipeline);
        if let Some(worker) = self.workers.get(&uid) {
            // Our own status writes come back here, and must not start a pass.
            worker.send_if_modified(|known| {
                let asks_anew = !known.asks_the_same_as(&pipeline);
                *known = pipeline;
                asks_anew
            });
            return;
        }
        let span = tracing::info_span!("pipeline", pipeline = pipeline.names().owner());
        let (sender, receiver) = watch::channel(pipeline);
        self.tasks
            .spawn(work(self.context.clone(), receiver).instrument(span));
        self.workers.insert(uid, sender);
    }
}

async fn remove_stray_logins(context: &Context, listed: &[Guarded]) {
    let uids: Vec<_> = listed.iter().filter_map(ResourceExt::uid).collect();
    if let Err(fault) = within(
        CLEAN_UP_WITHIN,
        "Kubernetes",
        saved_logins::remove_all_but(context, &uids),
    )
    .await
    {
        tracing::warn!(
            reason = fault.reason.as_str(),
            "cannot remove the logins of former pipelines: {fault}"
        );
    }
}

/// If this fails, the next start of the operator removes them.
async fn remove_logins(context: Arc<Context>, uid: String) {
    if let Err(fault) = within(
        CLEAN_UP_WITHIN,
        "Kubernetes",
        saved_logins::remove(&context, &uid),
    )
    .await
    {
        tracing::warn!(
            reason = fault.reason.as_str(),
            "cannot remove a former pipeline's logins: {fault}"
        );
    }
}

/// For an object that the API server took but that we cannot decode.
async fn report_unreadable(client: Client, object: InvalidObject) {
    let status = status::unreadable(&object.metadata, &object.error);
    if let Err(fault) = kubernetes::write_status(client, &object.metadata, &status).await {
        tracing::warn!(
            reason = fault.reason.as_str(),
            "cannot write status: {fault}"
        );
    }
}

async fn work(context: Arc<Context>, mut pipelines: watch::Receiver<Arc<IndexPipeline>>) {
    let first = pipelines.borrow().clone();
    let mut reconciler = Reconciler::new(Worker::new(context.clone(), &first), first.clone());
    loop {
        let pipeline = pipelines.borrow_and_update().clone();
        let pass = AssertUnwindSafe(Box::pin(reconciler.pass(pipeline)))
            .catch_unwind()
            .await;
        let pause = match pass {
            Ok(pause) => pause,
            Err(_) => reconciler.recover_from_panic().await,
        };
        if let Ok(Err(_)) = tokio::time::timeout(pause, pipelines.changed()).await {
            return context.metrics.forget(&first.uid().unwrap_or_default());
        }
    }
}
