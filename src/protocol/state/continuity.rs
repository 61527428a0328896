//! What the operator remembers in order to notice that a link is another one, or has gone back
//! (rule 8), and to tell drift that comes back from drift that is new (rule 7).

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How an index stood at the last observation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexPosition {
    pub uuid: String,
    /// The index's own history UUID, which it gets when a snapshot is restored over it.
    pub history: String,
    pub shards: BTreeMap<usize, ShardPosition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardPosition {
    pub history: String,
    /// The sequence number up to which every copy of the shard had the writes.
    pub replicated: i64,
}

impl IndexPosition {
    /// Returns a number that rises with every write to the index.
    pub fn writes(&self) -> i64 {
        self.shards.values().map(|shard| shard.replicated).sum()
    }
}

/// How MySQL's binlog stood at the last observation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BinlogPosition {
    /// The server's boot, as in `Lineage`.
    pub boot: String,
    /// The value of `gtid_executed`.
    pub executed: String,
    /// How many RESET statements the server had run since its start.
    pub resets: u64,
}

/// A change to an index's analysers or mappings that the pipeline did not make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alteration {
    /// What was changed, such as `analysers`.
    pub what: String,
    /// `IndexPosition::writes` from before the change.
    pub writes_before: i64,
}

/// The sweeps that drift has called for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DriftSweeps {
    /// How many have followed each other closely.
    pub in_a_row: u32,
    /// The number of the last one, as in `State::sweeps`.
    pub number: u64,
    /// The index that readers had when the last one was called for.
    pub live_index: Option<String>,
    /// When the last sweep of any kind ended.
    pub ended_at: Option<Timestamp>,
    /// How long the shortest of these sweeps took.
    pub seconds: u64,
    /// When a version that is no ticket last opened a gap.
    pub foreign_version_at: Option<Timestamp>,
}
