//! The state of every simulated service. It shares no logic with the operator.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use indexpipe::{
    api::{DatabaseKind, IndexPipeline, Names, RevisionId},
    operator::model::StoredPlan,
    protocol::{
        lineage::Lineage,
        owner::OwnerRecord,
        records::{ForeignVersion, GapNote, StepOutcome},
        source_id::SourceId,
        state::State,
        work::Work,
    },
    search::indices::IndexInfo,
    stream::{Marker, connect::Config},
    verify::tally::Differences,
};

use crate::{
    mysql::{connector::Task, server::MySqlServer},
    other_cluster::OtherCluster,
    postgres::server::{PostgresServer, Publication},
    spec::{self, Document, OWN_WORKER, Table},
};

use jiff::Timestamp;

pub const ROWS: usize = 8;
pub const FOREIGN_INDEX: &str = "nightly";
/// The server of each database.
pub const SERVER_OF: [usize; 4] = [0, 0, 1, 2];
/// The database that is a physical copy of the first, and so has its identity.
pub const COPY: usize = 3;

/// Returns the database that this one is a copy of, or else the database itself.
pub fn original_of(database: usize) -> usize {
    if database == COPY { 0 } else { database }
}

pub struct World {
    pub kind: DatabaseKind,
    pub random: Rng,
    pub now: Timestamp,
    pub names: Names,
    pub servers: [Server; 3],
    pub databases: [Database; 4],
    pub connects: [ConnectCluster; 3],
    pub kafka: Kafka,
    pub engine: Engine,
    pub kubernetes: Kubernetes,
    pub other_cluster: Option<OtherCluster>,
    /// Whether this history draws damage that leaves no sign, and expects spot checks to find it. The
    /// other histories have no spot checks, which would repair what a missed gap has left.
    pub has_silent_damage: bool,
    pub witness: Witness,
    /// Gives each row value, OID and UUID a number of its own.
    counter: u32,
}

#[derive(Default)]
pub struct Server {
    pub is_down: bool,
    /// Changes with a failover: PostgreSQL's timeline, or MySQL's server UUID.
    pub timeline: u64,
    /// Changes whenever the server starts.
    pub started: u32,
    /// A history uses only the one of these two that is of its kind.
    pub postgres: PostgresServer,
    pub mysql: MySqlServer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Row(Table, usize),
    Marker(String),
}

#[derive(Default)]
pub struct Database {
    /// By table and id. 0 is no row.
    pub rows: [[u32; ROWS]; 2],
    pub files: [u32; 2],
    pub lacks_identity: [bool; 2],
    pub publication: Option<Publication>,
    /// How far in MySQL's binlog the connectors for this database have read or skipped.
    pub read_until: usize,
    /// For the copy: none of its rows is as the original has it.
    pub is_scrubbed: bool,
}

#[derive(Default)]
pub struct ConnectCluster {
    pub is_down: bool,
    pub connector: Option<Connector>,
    /// They outlast the connector.
    pub offsets: Option<StoredOffsets>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoredOffsets {
    Slot {
        incarnation: u32,
    },
    /// A position in the binlog of the server `original`, which also fits that server's copy.
    Binlog {
        original: usize,
        position: usize,
    },
}

pub struct Connector {
    pub config: Config,
    pub is_paused: bool,
    pub failure: Option<&'static str>,
    /// Only MySQL's connector is simulated this closely.
    pub task: Task,
}

impl Connector {
    pub fn database(&self) -> usize {
        self.config["database.hostname"].parse().unwrap()
    }
}

#[derive(Default)]
pub struct Kafka {
    pub is_down: bool,
    pub topics: BTreeMap<String, Topic>,
    pub committed: BTreeMap<String, usize>,
    /// The offset of each group's last commit that had no stamp.
    pub foreign_commits: BTreeMap<String, usize>,
    pub owner: Option<OwnerRecord>,
}

impl Kafka {
    /// Adds a message to a topic. The broker makes a missing topic, with its own settings.
    pub fn produce(&mut self, topic: String, message: Message) {
        self.topics.entry(topic).or_default().messages.push(message);
    }
}

#[derive(Default)]
pub struct Topic {
    pub has_settings: bool,
    pub start: usize,
    pub messages: Vec<Message>,
}

#[derive(Clone)]
pub enum Message {
    Row(Table, usize),
    Marker(Marker),
    Work(Work),
    /// The content of a schema history topic.
    Definitions,
}

#[derive(Default)]
pub struct Engine {
    pub is_down: bool,
    /// The one shard of each revision's index is away.
    pub lacks_shards: bool,
    pub indices: BTreeMap<String, Index>,
    pub ledger: Ledger,
}

#[derive(Default)]
pub struct Index {
    pub info: IndexInfo,
    pub documents: [StoredDocument; ROWS],
    pub sequence: i64,
    /// The history UUID of its one shard.
    pub history: u32,
    /// What it was built as, and from which database. `None` if it is not the pipeline's.
    pub origin: Option<(Document, usize)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StoredDocument {
    pub content: Option<[u32; 2]>,
    pub version: u64,
    pub sequence: i64,
    pub was_loaded: bool,
    pub was_compared: bool,
    /// Written by something else, or its row has changed without an event, which only a comparison can find.
    pub is_tampered: bool,
    pub tampered_at: Timestamp,
    pub was_found_wrong: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub owner: Option<OwnerRecord>,
    pub epoch: u64,
    pub lineages: BTreeMap<String, Lineage>,
    pub outcomes: BTreeMap<String, StepOutcome>,
    /// By step: ids, with their documents' sequence numbers.
    pub suspects: BTreeMap<String, Vec<Suspect>>,
    pub gaps: BTreeMap<String, GapNote>,
    pub foreign_versions: BTreeMap<String, ForeignVersion>,
}

#[derive(Clone, Copy, Debug)]
pub struct Suspect {
    pub id: usize,
    pub sequence: i64,
    pub has_outlasted_a_marker: bool,
}

pub struct Kubernetes {
    pub is_down: bool,
    pub refuses_status: bool,
    pub denies_secrets: bool,
    pub pauses_rollouts: bool,
    pub pipeline: Arc<IndexPipeline>,
    pub document: Document,
    pub has_finalizer: bool,
    pub is_gone: bool,
    pub secret: Option<Uri>,
    /// With its version. The inner `None` is junk.
    pub state: Option<(u32, Option<State>)>,
    pub backups: Vec<State>,
    pub plans: BTreeMap<RevisionId, StoredPlan>,
    pub pods: BTreeMap<RevisionId, Pod>,
    pub has_worker: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uri {
    pub database: usize,
    /// A copy of the server that has the same identity, and has not kept up.
    pub is_stale_clone: bool,
    pub spelling: u8,
}

#[derive(Clone)]
pub struct Pod {
    pub uri: Uri,
    pub source: SourceId,
    pub has_tags: bool,
    pub is_stopping: bool,
}

/// What the invariants need to know of the past.
#[derive(Default)]
pub struct Witness {
    pub is_printing: bool,
    pub tally: BTreeMap<String, u64>,
    pub disturbed_at: Timestamp,
    /// When the last full observation began that every service answered.
    pub clear_observation_at: Timestamp,
    /// Something other than the operator has moved the alias since the operator last did.
    pub is_alias_displaced: bool,
    pub alias_moved_at: Timestamp,
    pub has_undetected_older_state: bool,
    pub highest_epoch: u64,
    /// The indices that readers have had. One that is loaded again needs no second approval.
    pub served: BTreeSet<String>,
    pub left_behind: String,
    /// Set from the restore of an old backup until the next disturbance.
    pub old_backup: Option<OldBackup>,
}

pub struct OldBackup {
    /// The server's boot since the restore.
    pub boot: String,
    /// The index that readers had then.
    pub index: String,
}

impl World {
    pub fn new(seed: u64, kind: DatabaseKind) -> Self {
        let pipeline = spec::pipeline(kind);
        let mut world = Self {
            kind,
            random: Rng::with_seed(seed),
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            names: pipeline.names(),
            servers: [(); 3].map(|()| Server {
                timeline: 1,
                ..Server::default()
            }),
            databases: Default::default(),
            connects: Default::default(),
            kafka: Kafka::default(),
            engine: Engine::default(),
            kubernetes: Kubernetes {
                is_down: false,
                refuses_status: false,
                denies_secrets: false,
                pauses_rollouts: false,
                has_worker: false,
                pipeline: Arc::new(pipeline),
                document: Document::default(),
                has_finalizer: false,
                is_gone: false,
                secret: Some(Uri {
                    database: 0,
                    is_stale_clone: false,
                    spelling: 0,
                }),
                state: None,
                backups: Vec::new(),
                plans: BTreeMap::new(),
                pods: BTreeMap::new(),
            },
            other_cluster: None,
            has_silent_damage: false,
            witness: Witness::default(),
            counter: 0,
        };
        if kind == DatabaseKind::MySql {
            for server in 0..world.servers.len() {
                world.servers[server].timeline = world.next().into();
            }
        }
        // The second is so much smaller that the gate asks a person.
        for (database, rows) in [(0, 7), (1, 2), (2, 7)] {
            for id in 0..rows {
                world.databases[database].rows[0][id] = world.next();
            }
        }
        world
    }

    pub fn next(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    pub fn wait(&mut self, time: Duration) {
        self.now += time;
    }

    pub fn count(&mut self, what: &str) {
        *self.witness.tally.entry(what.into()).or_default() += 1;
    }

    pub fn say(&self, text: impl FnOnce() -> String) {
        if self.witness.is_printing {
            println!("{} {}", self.now.strftime("%M:%S%.3f"), text());
        }
    }

    pub fn server(&self, database: usize) -> &Server {
        &self.servers[SERVER_OF[database]]
    }

    pub fn server_mut(&mut self, database: usize) -> &mut Server {
        &mut self.servers[SERVER_OF[database]]
    }

    /// Returns the database that the Secret names, or the first one while there is no Secret.
    pub fn present_database(&self) -> usize {
        self.kubernetes.secret.map_or(0, |uri| uri.database)
    }

    /// Returns the connector of a cluster that has one.
    pub fn connector(&self, cluster: usize) -> &Connector {
        self.connects[cluster].connector.as_ref().unwrap()
    }

    /// Says whether two databases have no document in common.
    pub fn are_strangers(&self, one: usize, other: usize) -> bool {
        let is_a_true_copy =
            original_of(one) == original_of(other) && !self.databases[COPY].is_scrubbed;
        one != other && !is_a_true_copy
    }

    /// Says whether the stored state can be read, and is not an older copy.
    pub fn has_sound_state(&self) -> bool {
        self.stored_state().is_some() && !self.witness.has_undetected_older_state
    }

    pub fn stored_state(&self) -> Option<&State> {
        let (_, state) = self.kubernetes.state.as_ref()?;
        state.as_ref()
    }

    pub fn schema_histories(&self) -> Vec<String> {
        let prefix = self.names.history_topic_prefix();
        self.kafka
            .topics
            .keys()
            .filter(|name| name.starts_with(&prefix))
            .cloned()
            .collect()
    }

    /// The right answer.
    pub fn expected(&self, database: usize, has_tags: bool, id: usize) -> Option<[u32; 2]> {
        let [items, tags] = &self.databases[database].rows;
        (items[id] != 0).then_some([items[id], if has_tags { tags[id] } else { 0 }])
    }

    /// How an index differs from a database in these ids.
    pub fn differences(
        &self,
        index: &str,
        database: usize,
        has_tags: bool,
        ids: Range<usize>,
    ) -> Differences {
        let mut found = Differences::default();
        for id in ids {
            match (
                self.expected(database, has_tags, id),
                self.engine.indices[index].documents[id].content,
            ) {
                (Some(_), None) => found.missing.count += 1,
                (None, Some(_)) => found.extra.count += 1,
                (expected, stored) if expected != stored => {
                    found.mismatched.count += 1;
                    found.fields.entry("name".into()).or_default().count += 1;
                }
                _ => {}
            }
        }
        found
    }

    pub fn behind(&self, alias: &str) -> Vec<String> {
        let indices = self.engine.indices.iter();
        indices
            .filter(|(_, index)| index.info.aliases.contains_key(alias))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn put_alias(&mut self, alias: &str, on: Option<&str>) {
        if alias == self.names.alias {
            self.witness.alias_moved_at = self.now;
        }
        for (name, index) in &mut self.engine.indices {
            if Some(name.as_str()) == on {
                index.info.aliases.insert(alias.into(), Default::default());
            } else {
                index.info.aliases.remove(alias);
            }
        }
    }

    pub fn has_ledger(&self) -> bool {
        self.engine.indices.contains_key(&self.names.ledger_index())
    }

    pub fn delete_index(&mut self, name: &str) {
        self.engine.indices.remove(name);
        if name == self.names.ledger_index() {
            self.engine.ledger = Ledger::default();
        }
    }

    /// A topic takes its groups' offsets with it.
    pub fn delete_topic(&mut self, name: &str) {
        self.kafka.topics.remove(name);
        let [configs, offsets, _] = self.names.worker_topics();
        if name == configs {
            self.connects[OWN_WORKER].connector = None;
        }
        if name == offsets {
            self.connects[OWN_WORKER].offsets = None;
        }

        if name == self.names.markers_topic() {
            self.kafka.owner = None;
        }

        let is_changes = name == self.names.changes_topic();
        for commits in [&mut self.kafka.committed, &mut self.kafka.foreign_commits] {
            commits
                .retain(|group, _| group != name && !(is_changes && group.ends_with(".changes")));
        }
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut IndexPipeline)) {
        let pipeline = Arc::make_mut(&mut self.kubernetes.pipeline);
        let before = pipeline.spec.clone();
        change(pipeline);
        if pipeline.spec != before {
            pipeline.metadata.generation = Some(pipeline.generation() + 1);
        }
    }

    pub fn annotate(&mut self, key: &str, value: Option<String>) {
        self.edit(|pipeline| {
            let annotations = pipeline.metadata.annotations.get_or_insert_default();
            match value {
                Some(value) => annotations.insert(key.into(), value),
                None => annotations.remove(key),
            };
        });
    }
}

impl Index {
    /// As with an external version, an older write loses.
    pub fn write(&mut self, id: usize, content: Option<[u32; 2]>, version: u64) {
        let stored = &mut self.documents[id];
        stored.was_loaded = true;
        if version > stored.version {
            self.sequence += 1;
            *stored = StoredDocument {
                content,
                version,
                sequence: self.sequence,
                is_tampered: false,
                was_found_wrong: false,
                ..*stored
            };
        }
    }

    pub fn count(&self) -> i64 {
        self.documents
            .iter()
            .filter(|stored| stored.content.is_some())
            .count() as i64
    }
}
