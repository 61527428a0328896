//! Runs the indexer's real loops, and starts them again after each crash.

use std::{sync::Arc, time::Duration};

use indexpipe::{
    api::Names,
    indexer::{
        health::Health,
        loops::{self, LoopParts},
    },
    protocol::records::IndexerLoop,
    sync::{Context, PipelineServices, Target, vectors::Vectors, work::Embedder},
};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    kafka::{Member, Which, WorkTopic},
    world::{Client, Shared},
};

/// Starts the consumers, and the engine's refreshes.
pub fn start(world: &Shared) {
    let setup = world.lock().setup.clone();
    for pod in 0..setup.consumers {
        tokio::spawn(keep_running(world.clone(), pod));
    }
    let world = world.clone();
    tokio::spawn(async move {
        loop {
            sleep(setup.refresh_every).await;
            world.lock().engine.refresh();
        }
    });
}

async fn keep_running(world: Shared, pod: usize) {
    for start in 1.. {
        let crash = CancellationToken::new();
        let name = format!("indexer {pod}.{start}");
        let client = Client {
            world: world.clone(),
            name: name.clone(),
            crash: Some(crash.clone()),
        };
        world.lock().changes.join(&name);
        world.lock().work.join(&name);

        let mut tasks = start_loops(&client);
        if let Some(ended) = crash.run_until_cancelled(tasks.join_next()).await {
            world
                .lock()
                .fail(format!("a loop of {name} has ended: {ended:?}"));
        }
        tasks.shutdown().await;
        world.lock().log(|| format!("{name} crashes"));
        world.lock().note("a crash");

        // The group notices after a while.
        world.sleep_up_to(Duration::from_secs(5)).await;
        world.lock().changes.leave(&name);
        world.lock().work.leave(&name);
        world.sleep_up_to(Duration::from_secs(3)).await;
    }
}

fn start_loops(client: &Client) -> JoinSet<()> {
    let setup = client.world.lock().setup.clone();
    let (health, _) = Health::new(&Names::new("shop", "items", "items"), "r1");
    let services = Arc::new(client.clone());

    let mut context = Context::new(
        setup.plan(),
        services.clone(),
        services.clone(),
        health.monitor(IndexerLoop::Work),
    );
    if setup.has_transform {
        context = context.with_transform(services.clone());
    }
    if setup.has_vectors {
        context = context.with_vectors(Vectors {
            embeddings: setup.embeddings().into(),
            store: services.clone(),
        });
    }
    let queue = Arc::new(WorkTopic {
        client: client.clone(),
        sent_up_to: Default::default(),
    });
    let parts_for = |indexer_loop| LoopParts {
        context: context.for_loop(health.monitor(indexer_loop)),
        target: Target {
            index: services.clone(),
            on_reject: setup.on_reject,
            refresh_on_write: false,
        },
        services: PipelineServices {
            changes: services.clone(),
            original: services.clone(),
            queue: queue.clone(),
            reports: services.clone(),
        },
        shutdown: CancellationToken::new(),
    };

    let mut tasks = JoinSet::new();
    let (samples, _) = tokio::sync::mpsc::channel(1);
    tasks.spawn(loops::follow_changes(
        parts_for(IndexerLoop::Changes),
        Member::new(client, Which::Changes),
        samples,
    ));
    tasks.spawn(loops::follow_work(
        parts_for(IndexerLoop::Work),
        Member::new(client, Which::Work),
        String::new(),
    ));
    if setup.has_vectors {
        tasks.spawn(follow_vector_queue(
            parts_for(IndexerLoop::Vectors),
            client.clone(),
        ));
    }
    tasks
}

async fn follow_vector_queue(parts: LoopParts, client: Client) {
    let mut embedder = Embedder::new(&parts.context, &parts.target).unwrap();
    loop {
        let has_work = {
            let world = client.world.lock();
            world.work.is_assigned(0, &client.name) && !world.ledger.queued.is_empty()
        };
        if !has_work
            || !embedder
                .take_page(&mut client.clone(), &mut client.clone())
                .await
        {
            sleep(Duration::from_millis(500)).await;
        }
    }
}
