//! Creates the vector cache's index, and reads and writes its records of any kind.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    api::{Names, Span},
    document::address::Address,
    fault::Result,
    ledger::private_index::PrivateIndex,
    protocol::cached::{Cached, PackedVector},
    search::{
        Engine,
        bulk::{Bulk, Item},
        read::StoredDocument,
    },
};

/// Creates the cache's index. `least_refresh` is the shortest refresh interval that the cluster
/// allows, if the cluster has such a rule.
pub async fn create(engine: &Engine, names: &Names, least_refresh: Option<Span>) -> Result<()> {
    let index = PrivateIndex {
        name: names.vector_cache_index(),
        alias: names.vector_cache_alias(),
        owner: names.owner(),
        fields: json!({"used_at": {"type": "long"}}),
    };
    index.create(engine, least_refresh).await
}

/// A client of one pipeline's vector cache, which all of the pipeline's revisions share.
pub struct VectorCache {
    pub(super) engine: Engine,
    pub(super) alias: String,
}

impl VectorCache {
    pub fn new(engine: &Engine, names: &Names) -> Self {
        Self {
            engine: engine.clone(),
            alias: names.vector_cache_alias(),
        }
    }

    /// Fetches the records with these ids, and returns them in the order of the ids.
    pub(super) async fn get(
        &self,
        ids: impl IntoIterator<Item = String>,
    ) -> Result<Vec<Option<StoredDocument>>> {
        let addresses: Vec<_> = ids.into_iter().map(Address::unrouted).collect();
        let with_source = true;
        self.engine.get(&self.alias, &addresses, with_source).await
    }

    /// Sends the writes, and returns the result of each. [`Self::get`] sees the writes at once, but
    /// a search sees them only after the index's next refresh.
    pub(super) async fn write(&self, writes: Bulk) -> Result<Vec<Item>> {
        let refresh = false;
        self.engine.bulk_all(&self.alias, writes, refresh).await
    }
}

/// Returns the JSON of a vector's record, which counts as used now.
pub(super) fn encode_vector(vector: PackedVector, is_cut: bool) -> Vec<u8> {
    to_json(&Cached {
        used_at: Timestamp::now().as_second(),
        body: vector,
        is_cut,
    })
}

/// Returns the JSON of any other record, which counts as used now.
pub(super) fn encode_record(body: impl Serialize) -> Vec<u8> {
    to_json(&Cached {
        used_at: Timestamp::now().as_second(),
        body,
        is_cut: false,
    })
}

/// Parses a record, and returns `None` if the record cannot be read.
pub(super) fn decode_record<T: DeserializeOwned>(stored: &StoredDocument) -> Option<Cached<T>> {
    serde_json::from_str(stored.json()).ok()
}

fn to_json(record: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("maps have text keys")
}
