//! One revision's indexer: a loop each for changes, work and vectors, so that none waits for another.

mod builder;
mod changes;
mod comparer;
mod confirm;
mod context;
mod cut_texts;
mod embedder;
mod events;
mod failing_joins;
mod fan_out;
mod health;
mod pace;
mod partitions;
mod portion;
mod pulse;
mod queue;
mod reindex;
mod repeats;
mod sampler;
mod scan;
mod timesheet;
mod unscanned;
mod work;
mod writer;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use tokio::task::JoinSet;

use self::{context::Indexer, health::Health};
use crate::{
    net::{secrets::Secrets, serve},
    protocol::indexer_config::{FORMAT, IndexerConfig},
    stream::{Cluster, Inbox},
};

/// How long the batch in hand may take after SIGTERM. Past that, the next owner of its partition repeats it.
const GRACE: Duration = Duration::from_secs(5);

pub async fn run(
    config: &Path,
    secrets_folder: &Path,
    pod: String,
    listen: &str,
) -> anyhow::Result<()> {
    let text = std::fs::read_to_string(config)
        .with_context(|| format!("cannot read {}", config.display()))?;
    let config: IndexerConfig =
        serde_json::from_str(&text).context("the stored plan is unreadable")?;
    ensure!(
        config.format == FORMAT,
        "the stored plan has format {}; run the operator's own image",
        config.format
    );
    let references = config
        .servers
        .secrets()
        .chain(config.kafka.secrets())
        .chain(config.search.secrets());
    let secrets =
        Secrets::mounted(secrets_folder, references).context("cannot read a mounted Secret")?;
    let (cluster, shutdown) = (Cluster::new(&config.kafka, &secrets)?, serve::shutdown()?);
    let panicked = serve::panics();
    let (names, revision) = (&config.names, &config.revision);
    let changes = Inbox::new(
        &cluster,
        &names.changes_group(revision),
        &names.changes_topic(),
    )?;
    let work = Inbox::new(
        &cluster,
        &names.work_group(revision),
        &names.work_topic(revision),
    )?;
    let (health, registry) = Health::new(names, revision);
    let indexer = Arc::new(Indexer::new(
        config,
        &secrets,
        &cluster,
        health,
        shutdown.clone(),
    )?);
    let probed = indexer.clone();
    serve::probes_and_metrics(listen, registry, move || {
        probed.health.stuck(Instant::now())
    })
    .await?;
    tracing::info!(index = indexer.index, "indexing");

    let (samples, sampled) = tokio::sync::mpsc::channel(1);
    tokio::spawn(sampler::run(indexer.clone(), sampled));
    let pulses = tokio::spawn(pulse::run(indexer.clone(), pod.clone()));
    tokio::spawn(partitions::run(indexer.clone()));
    tokio::spawn(failing_joins::run(indexer.clone()));
    let mut loops = JoinSet::new();
    if !indexer.config.embeddings.is_empty() {
        loops.spawn(embedder::run(
            indexer.clone(),
            work.progress(),
            secrets_folder.to_owned(),
        ));
    }
    loops.spawn(changes::run(
        indexer.clone(),
        changes,
        work.progress(),
        samples,
    ));
    loops.spawn(work::run(indexer.clone(), work));
    tokio::select! {
        () = shutdown.cancelled() => {}
        // Whatever has panicked no longer does its part, so the others must not go on as if all were well.
        () = panicked.cancelled() => {
            pulses.abort();
            tokio::time::timeout(GRACE, pulse::report_panic(&indexer, &pod)).await.ok();
            bail!("a task of the indexer panicked");
        }
    }
    let finished =
        tokio::time::timeout(GRACE, async { while loops.join_next().await.is_some() {} }).await;
    loops.shutdown().await;
    tokio::time::timeout(GRACE, indexer.reader.database.end_abandoned_queries())
        .await
        .ok();
    tracing::info!(batch_finished = finished.is_ok(), "stopped");
    Ok(())
}
