//! What an indexer's loops share.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::health::Health;
use crate::{
    api::Reason,
    document::{address::Routes, assemble::Layout, key::Key},
    fault::{Fault, Result},
    ledger::{Ledger, vector_cache::VectorCache},
    net::secrets::Secrets,
    protocol::{
        indexer_config::IndexerConfig,
        lineage::Lineage,
        records::{GapNote, IndexerLoop},
        work::Work,
    },
    search::Engine,
    source::{
        Servers,
        reader::Reader,
        statements::{Lookup, Query},
        ticket::{Ticket, Transaction},
    },
    stream::{Cluster, Ends, Outbox},
};

const IDS_PER_ITEM: usize = 2000;
const BYTES_PER_ITEM: usize = 128 << 10;

pub(super) struct Indexer {
    pub config: IndexerConfig,
    pub layout: Layout,
    pub queries: Vec<Query>,
    pub lookups: Vec<Lookup>,
    pub reader: Reader,
    pub engine: Engine,
    pub ledger: Ledger,
    pub vector_cache: VectorCache,
    pub outbox: Outbox,
    /// Of all that `defer` has sent.
    pub deferred: Mutex<Ends>,
    pub health: Health,
    pub index: String,
    pub write_alias: String,
    /// See `work::connection`.
    pub connection: String,
    /// The server that the ledger last said to believe.
    believed: Mutex<Option<Lineage>>,
    /// Told when an event has had a value on which a join's expression fails.
    pub failing_join_seen: Notify,
    pub shutdown: CancellationToken,
}

impl Indexer {
    pub fn new(
        config: IndexerConfig,
        secrets: &Secrets,
        cluster: &Cluster,
        health: Health,
        shutdown: CancellationToken,
    ) -> Result<Self> {
        let (access, servers) = (
            config.servers.access(),
            Servers::of(&config.servers, secrets)?,
        );
        let connection = servers.connection(&config.search.url);
        let database = servers.open(access.connections_per_indexer(), "indexpipe-indexer")?;
        let engine = Engine::new(&config.search, secrets)?;
        Ok(Self {
            layout: Layout::new(config.plan.clone()),
            queries: database.dialect().queries(&config.plan),
            lookups: database.dialect().lookups(&config.plan),
            reader: Reader::new(
                database,
                &config.names,
                access.falls_back(),
                config.source.clone(),
            ),
            ledger: Ledger::new(&engine, &config.names, &config.revision),
            vector_cache: VectorCache::new(&engine, &config.names),
            outbox: Outbox::new(cluster)?,
            deferred: Mutex::default(),
            index: config.names.index(&config.revision),
            write_alias: config.names.write_alias(&config.revision),
            believed: Mutex::default(),
            failing_join_seen: Notify::new(),
            connection,
            engine,
            health,
            shutdown,
            config,
        })
    }

    /// A ticket that has seen these transactions. None is taken from a server that the operator has yet to compare
    /// with the index (rule 9), so nothing from a staging copy is ever written.
    pub async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket> {
        let ticket = self.reader.ticket(transactions).await?;
        if !self.believes(&ticket.lineage) {
            let mut lineages = crate::ledger::PipelineLedger::new(&self.engine, &self.config.names)
                .lineages()
                .await?;
            *self.believed.lock() = lineages.remove(&self.config.revision);
        }
        if !self.believes(&ticket.lineage) {
            let message = "The indexers have reached a server that the operator has not compared with the index yet, \
                           so they hold its changes.";
            return Err(Fault::new(Reason::ComparingSource, message));
        }
        Ok(ticket)
    }

    fn believes(&self, lineage: &Lineage) -> bool {
        self.believed
            .lock()
            .as_ref()
            .is_some_and(|believed| believed.is_same_server(lineage))
    }

    /// Leaves these ids to a work loop. The last two are those of `Work::Index`.
    pub async fn defer(
        &self,
        ids: &[Key],
        routes: &Routes,
        committed_micros: i64,
        seen_by: Option<crate::document::version::TicketNumber>,
    ) -> Result<()> {
        let topic = self.config.names.work_topic(&self.config.revision);
        let size = |id: &Key| {
            let of_routes = routes
                .get(id)
                .into_iter()
                .flatten()
                .flatten()
                .map(|route| id.size() + route.len());
            id.size() + of_routes.sum::<usize>()
        };
        let longest = ids.iter().map(size).max().unwrap_or(0);
        for ids in ids.chunks((BYTES_PER_ITEM / longest.max(1)).clamp(1, IDS_PER_ITEM)) {
            let routes = ids
                .iter()
                .filter_map(|id| Some((id.clone(), routes.get(id)?.clone())))
                .collect();
            let work = Work::Index {
                ids: ids.into(),
                committed_micros,
                routes,
                seen_by,
            };
            let (partition, end) = self
                .outbox
                .send(&topic, self.config.kafka.partitions(), &work)
                .await?;
            self.deferred.lock().insert(partition, end);
            self.health.beat(IndexerLoop::Changes);
        }
        Ok(())
    }

    /// After a statement has failed on a row: whether that may have been a join's value which is now stepped around.
    pub async fn exclude_failing_join_rows(&self) -> Result<bool> {
        self.reader
            .database
            .exclude_failing_join_rows(&self.layout.plan)
            .await
    }

    /// Rule 5. It is durable before the offsets that led to it are committed.
    pub async fn report_gap(&self, cause: &str) -> Result<()> {
        tracing::warn!(cause, "changes may have been lost");
        let note = GapNote {
            noticed_at: jiff::Timestamp::now(),
            cause: cause.into(),
        };
        self.ledger.record_gap(&note).await
    }
}
