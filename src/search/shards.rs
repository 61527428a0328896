//! The shards of an index: how far each has been written, and which history it has.

use std::collections::BTreeMap;

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::{client::Engine, indices::IndexInfo};
use crate::{api::Reason, fault::Result, net::http::segment, protocol::scan::Watermarks};

const STATISTICS: &str = "indices.*.shards.*.routing,indices.*.shards.*.docs,\
                          indices.*.shards.*.seq_no,indices.*.shards.*.commit.user_data.history_uuid";

/// The primary copy of one shard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shard {
    /// Names the shard's series of writes. A restore or a forced allocation begins another series.
    /// A move to another node does not, and neither does the promotion of a replica.
    pub history: String,
    /// The sequence number of the shard's last write or delete.
    pub highest: i64,
    /// Every copy has the writes up to this sequence number, so no failover can lose them.
    pub replicated: i64,
    /// How many documents the shard stores, with nested ones and with deleted ones that no merge
    /// has removed yet.
    pub stored: i64,
}

/// The shards of one index, by their numbers. A shard that is away is left out.
pub type Shards = BTreeMap<usize, Shard>;

#[derive(Deserialize)]
struct Statistics {
    #[serde(default)]
    indices: BTreeMap<String, IndexStatistics>,
}

#[derive(Deserialize)]
struct IndexStatistics {
    shards: BTreeMap<usize, Vec<Value>>,
}

impl Engine {
    /// Returns the shards of those of these indices that exist and are open, by the index's name.
    pub async fn shards(&self, indices: &[String]) -> Result<BTreeMap<String, Shards>> {
        let mut by_index = BTreeMap::new();
        if indices.is_empty() {
            return Ok(by_index);
        }
        let names: Vec<String> = indices.iter().map(|name| segment(name)).collect();
        let path = format!(
            "/{}/_stats/docs?level=shards&filter_path={STATISTICS}",
            names.join(",")
        );
        let response = self.request(Method::Get, &path, None).await?;

        for (name, index) in self.parse::<Statistics>(&response)?.indices {
            let mut shards = Shards::new();
            for (number, copies) in index.shards {
                if let Some(primary) = copies.iter().find_map(serving_primary) {
                    shards.insert(number, primary);
                }
            }
            by_index.insert(name, shards);
        }
        Ok(by_index)
    }

    /// Returns the shards of one index.
    pub(super) async fn shards_of(&self, index: &str) -> Result<Shards> {
        let mut by_index = self.shards(&[index.into()]).await?;
        Ok(by_index.remove(index).unwrap_or_default())
    }

    /// Returns the highest sequence number of each shard. Every write and every delete takes one.
    pub async fn sequence_numbers(&self, index: &str) -> Result<Watermarks> {
        let shards = self.shards_of(index).await?;

        // The statistics leave out a shard that is away, so only the settings tell how many there
        // are.
        let indices = self.indices(&[index.into()]).await?;
        let shard_count = indices.get(index).and_then(IndexInfo::shard_count);
        if shard_count != Some(shards.len()) {
            return Err(self.unavailable(format!("a shard of {index} is away")));
        }
        Ok(Watermarks(
            shards.values().map(|shard| shard.highest).collect(),
        ))
    }

    /// Returns a client whose reads of this index see every write that has been refreshed.
    ///
    /// Under OpenSearch's segment replication a refresh covers only the primary shards, and a
    /// replica can be any time behind. A comparison that read such a replica would count documents
    /// as checked that it never saw. The client then reads the primary shards only.
    pub async fn for_comparing(&self, index: &str) -> Result<Self> {
        let path = format!(
            "/{}/_settings/index.replication.type?flat_settings=true",
            segment(index)
        );
        let answer = match self.call(Method::Get, &path, None).await {
            Ok(answer) => answer,
            // An audit needs no right but to read documents.
            Err(fault) if fault.reason == Reason::SearchLoginFailed => return Ok(self.clone()),
            Err(fault) => return Err(fault),
        };

        let mut indices = answer
            .as_object()
            .into_iter()
            .flat_map(|indices| indices.values());
        let reads_primaries =
            indices.any(|index| index["settings"]["index.replication.type"] == "SEGMENT");
        Ok(Self {
            reads_primaries,
            ..self.clone()
        })
    }
}

/// Reads the statistics of a shard's copy, if it is the primary and is not still being recovered.
fn serving_primary(copy: &Value) -> Option<Shard> {
    let routing = &copy["routing"];
    if routing["primary"] != true || routing["state"] == "INITIALIZING" {
        return None;
    }

    let documents = &copy["docs"];
    Some(Shard {
        history: copy["commit"]["user_data"]["history_uuid"].as_str()?.into(),
        highest: copy["seq_no"]["max_seq_no"].as_i64()?,
        replicated: copy["seq_no"]["global_checkpoint"].as_i64()?,
        stored: documents["count"].as_i64()? + documents["deleted"].as_i64()?,
    })
}
