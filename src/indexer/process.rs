//! Starts an indexer from its stored plan, and stops it.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context as _, bail, ensure};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    background::{HealthReporter, LiveIndexSampler, failing_joins, partitions},
    health::Health,
    kafka::WorkTopic,
    loops::{self, LoopParts},
    models::{self, Models},
    source::{BelievedTickets, DatabaseChanges},
};
use crate::{
    ledger::{Ledger, PipelineLedger, vector_cache::VectorCache},
    net::{endpoint::SecretSource, secrets::Secrets, serve},
    protocol::{
        indexer_config::{FORMAT, IndexerConfig},
        records::IndexerLoop,
    },
    search::Engine,
    source::{Database, Servers, reader::Reader},
    stream::{Cluster, Inbox, Stamper},
    sync::{
        Context, PipelineServices, Target,
        adapters::{DatabaseSource, EngineReader, LedgerVectorQueue, StoredVectors},
        contracts::Source,
        vectors::Vectors,
    },
    transform::TransformService,
};

/// How long the batch in hand may take after SIGTERM. Past that, the next owner of its partition
/// repeats it.
const GRACE: Duration = Duration::from_secs(5);

/// The clients of one indexer.
struct Indexer {
    config: IndexerConfig,
    database: Database,
    engine: Engine,
    cluster: Cluster,
    ledger: Ledger,
    /// Stands for the database's servers and the engine. See `work::connection`.
    connection: String,
    health: Arc<Health>,
    /// Is told when an event has had a value on which a join's expression fails.
    failing_join_seen: Arc<Notify>,
    shutdown: CancellationToken,
}

pub async fn run(
    config: &Path,
    secrets_folder: &Path,
    pod: String,
    listen: &str,
) -> anyhow::Result<()> {
    let config = read_config(config)?;
    let (health, registry) = Health::new(&config.names, &config.revision);
    let indexer = Indexer::new(config, secrets_folder, health.clone())?;
    let panicked = serve::panics();

    let mut loops = indexer.start_loops(secrets_folder)?;
    indexer.start_watching_the_source();
    let reporter = Arc::new(HealthReporter {
        health: health.clone(),
        ledger: indexer.ledger.clone(),
        database: indexer.database.clone(),
        plan: indexer.config.plan.clone(),
        pod,
    });
    let reporting = tokio::spawn(reporter.clone().run());
    serve::probes_and_metrics(listen, registry, move || health.stuck_loop(Instant::now())).await?;
    tracing::info!(index = indexer.index_name(), "indexing");

    tokio::select! {
        () = indexer.shutdown.cancelled() => {}
        // A task that has panicked no longer does its part, so the others must not go on as if all
        // were well.
        () = panicked.cancelled() => {
            reporting.abort();
            timeout(GRACE, reporter.report_panic()).await.ok();
            bail!("a task of the indexer panicked");
        }
    }

    let all_ended = async { while loops.join_next().await.is_some() {} };
    let batch_finished = timeout(GRACE, all_ended).await.is_ok();
    loops.shutdown().await;
    timeout(GRACE, indexer.database.end_abandoned_queries())
        .await
        .ok();
    tracing::info!(batch_finished, "stopped");
    Ok(())
}

fn read_config(path: &Path) -> anyhow::Result<IndexerConfig> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let config: IndexerConfig =
        serde_json::from_str(&text).context("the stored plan is unreadable")?;
    ensure!(
        config.format == FORMAT,
        "the stored plan has format {}; run the operator's own image",
        config.format
    );
    Ok(config)
}

impl Indexer {
    fn new(
        config: IndexerConfig,
        secrets_folder: &Path,
        health: Arc<Health>,
    ) -> anyhow::Result<Self> {
        let references = config
            .servers
            .secrets()
            .chain(config.kafka.secrets())
            .chain(config.search.secrets());
        let secrets =
            Secrets::mounted(secrets_folder, references).context("cannot read a mounted Secret")?;

        let servers = Servers::of(&config.servers, &secrets)?;
        let connections = config.servers.access().connections_per_indexer();
        let engine = Engine::new(&config.search, &secrets)?;
        Ok(Self {
            database: servers.open(connections, "indexpipe-indexer")?,
            cluster: Cluster::new(&config.kafka, &secrets)?,
            ledger: Ledger::new(&engine, &config.names, &config.revision),
            connection: servers.connection(&config.search.url),
            failing_join_seen: Arc::default(),
            shutdown: serve::shutdown()?,
            engine,
            health,
            config,
        })
    }

    fn start_loops(&self, secrets_folder: &Path) -> anyhow::Result<JoinSet<()>> {
        let IndexerConfig {
            names,
            revision,
            embeddings,
            ..
        } = &self.config;
        let stamper = Stamper::new(&self.config.pipeline_uid);
        let changes = Inbox::new(
            &self.cluster,
            &names.changes_group(revision),
            &names.changes_topic(),
            &stamper,
        )?;
        let work = Inbox::new(
            &self.cluster,
            &names.work_group(revision),
            &names.work_topic(revision),
            &stamper,
        )?;

        let context = self.context(secrets_folder);
        let services = PipelineServices {
            changes: Arc::new(self.database_changes()),
            original: self.source(self.reader().of_original_rows()),
            queue: Arc::new(WorkTopic::new(
                &self.config,
                &self.cluster,
                work.progress(),
            )?),
            reports: Arc::new(self.ledger.clone()),
        };
        let parts_for = |indexer_loop| LoopParts {
            context: context.for_loop(self.health.monitor(indexer_loop)),
            target: self.target(),
            services: services.clone(),
            shutdown: self.shutdown.clone(),
        };

        let (sample_sender, sample_receiver) = mpsc::channel(1);
        let sampler = LiveIndexSampler::new(&self.config, &self.engine, &self.health);
        tokio::spawn(sampler.run(sample_receiver));

        let mut tasks = JoinSet::new();
        if !embeddings.is_empty() {
            let cache = VectorCache::new(&self.engine, names);
            let models = Models::new(
                embeddings,
                secrets_folder,
                cache,
                &self.health,
                self.shutdown.clone(),
            );
            let queue = LedgerVectorQueue::new(self.ledger.clone());
            tasks.spawn(models::follow_vector_queue(
                parts_for(IndexerLoop::Vectors),
                queue,
                models,
                work.progress(),
            ));
        }
        if self.config.plan.follows_the_clock() {
            tasks.spawn(loops::follow_clock(parts_for(IndexerLoop::Clock)));
        }
        tasks.spawn(loops::follow_changes(
            parts_for(IndexerLoop::Changes),
            changes,
            sample_sender,
        ));
        tasks.spawn(loops::follow_work(
            parts_for(IndexerLoop::Work),
            work,
            self.connection.clone(),
        ));
        Ok(tasks)
    }

    fn start_watching_the_source(&self) {
        tokio::spawn(partitions::watch(
            self.database.clone(),
            self.ledger.clone(),
        ));
        tokio::spawn(failing_joins::watch(
            self.database.clone(),
            self.config.plan.clone(),
            self.failing_join_seen.clone(),
        ));
    }

    fn index_name(&self) -> String {
        self.config.names.index(&self.config.revision)
    }

    fn reader(&self) -> Reader {
        let config = &self.config;
        let falls_back = config.servers.access().falls_back();
        Reader::new(
            self.database.clone(),
            &config.names,
            falls_back,
            config.source.clone(),
        )
    }

    fn source(&self, reader: Reader) -> Arc<dyn Source> {
        let config = &self.config;
        let ledger = PipelineLedger::new(&self.engine, &config.names);
        Arc::new(DatabaseSource {
            database: self.database.clone(),
            plan: config.plan.clone(),
            tickets: BelievedTickets::new(reader, ledger, &config.revision),
        })
    }

    fn context(&self, secrets_folder: &Path) -> Context {
        let config = &self.config;
        let ledger = Arc::new(self.ledger.clone());
        let monitor = self.health.monitor(IndexerLoop::Work);
        let mut context = Context::new(
            config.plan.clone(),
            self.source(self.reader()),
            ledger,
            monitor,
        );
        if let Some(transform) = &config.transform {
            let secrets = SecretSource::Mounted(secrets_folder.into());
            context = context.with_transform(Arc::new(TransformService::new(transform, secrets)));
        }
        if config.embeddings.is_empty() {
            return context;
        }

        let store = StoredVectors {
            cache: VectorCache::new(&self.engine, &config.names),
            ledger: self.ledger.clone(),
        };
        context.with_vectors(Vectors {
            embeddings: config.embeddings.clone().into(),
            store: Arc::new(store),
        })
    }

    fn target(&self) -> Target {
        let write_alias = self.config.names.write_alias(&self.config.revision);
        let index =
            EngineReader::new(&self.engine, &self.index_name()).writing_through(&write_alias);
        Target {
            index: Arc::new(index),
            on_reject: self.config.on_reject,
            refresh_on_write: self.config.refresh_on_write,
        }
    }

    fn database_changes(&self) -> DatabaseChanges {
        DatabaseChanges {
            database: self.database.clone(),
            plan: self.config.plan.clone(),
            schema: self.config.names.database_object(),
            failing_join_seen: self.failing_join_seen.clone(),
        }
    }
}
