//! Drops the records that no revision uses any more.
//!
//! A comparison of a whole revision looks up every vector that the revision holds, and so notes the
//! use of each. Once every revision has been compared, a record with no recent use is held by none.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{
    index::{VectorCache, decode_record, encode_record},
    vectors::USE_NOTED_WITHIN,
};
use crate::{
    document::address::Address,
    fault::Result,
    protocol::cached::TidySince,
    search::{bulk::Bulk, read::hits},
};

/// The id of the one [`TidySince`] record.
const TIDY_SINCE_ID: &str = "tidy-since";
/// After this long, every indexer runs the operator's own release.
const ROLLOUT_TIME: Duration = Duration::from_secs(3600);
/// A margin for the difference between the clocks of the operator and the indexers.
const CLOCK_MARGIN: Duration = Duration::from_secs(3600);
const MAX_DROPPED_AT_ONCE: usize = 5000;

impl VectorCache {
    /// Drops some of the records that no revision holds. Returns true if there were any, in which
    /// case there may be more.
    ///
    /// Every revision must have been compared whole since `compared_since`.
    pub async fn tidy(&self, compared_since: Timestamp) -> Result<bool> {
        let Some(tidy_since) = self.read_tidy_since().await? else {
            self.write_tidy_since().await?;
            return Ok(false);
        };
        if compared_since < tidy_since {
            return Ok(false);
        }

        let cutoff = compared_since - USE_NOTED_WITHIN - CLOCK_MARGIN;
        self.drop_unused_since(cutoff).await
    }

    /// Returns the time after which a comparison must have begun, if it is to show which vectors
    /// are in use. Returns `None` if the cache has never been tidied.
    async fn read_tidy_since(&self) -> Result<Option<Timestamp>> {
        let stored = self.get([TIDY_SINCE_ID.into()]).await?.pop().flatten();
        let record = stored.as_ref().and_then(decode_record::<TidySince>);
        Ok(record.map(|record| record.body.time))
    }

    async fn write_tidy_since(&self) -> Result<()> {
        // An indexer of an earlier release may note a use much later than this release does.
        let record = encode_record(TidySince {
            time: Timestamp::now() + ROLLOUT_TIME,
        });

        let mut writes = Bulk::default();
        writes.index(&Address::unrouted(TIDY_SINCE_ID), None, &record);
        self.write(writes).await?;
        Ok(())
    }

    /// Drops some records whose last noted use is before `cutoff`. Returns true if there were any.
    async fn drop_unused_since(&self, cutoff: Timestamp) -> Result<bool> {
        let is_unused = json!({"range": {"used_at": {"lt": cutoff.as_second()}}});
        let is_tidy_since = json!({"ids": {"values": [TIDY_SINCE_ID]}});
        let search = json!({
            "_source": false,
            "seq_no_primary_term": true,
            "query": {"bool": {"filter": is_unused, "must_not": is_tidy_since}},
        });
        let response = self
            .engine
            .search_some(&self.alias, search, MAX_DROPPED_AT_ONCE)
            .await?;

        // A record stays if its use has been noted since the search.
        let mut deletes = Bulk::default();
        for hit in hits(&response) {
            let id = hit["_id"].as_str().unwrap_or_default();
            let sequence = hit["_seq_no"].as_i64().unwrap_or_default();
            let term = hit["_primary_term"].as_i64().unwrap_or_default();
            deletes.delete_if_unchanged(id, sequence, term);
        }
        // The response can be large, and is not needed while the deletes are under way.
        drop(response);

        // The refresh keeps the next search from finding the same records again.
        let refresh = true;
        let results = self.engine.bulk_all(&self.alias, deletes, refresh).await?;
        Ok(!results.is_empty())
    }
}
