//! A partition that comes and goes between two of the operator's looks leaves no trace in the catalog, and no event for
//! the rows that go with it. Only the indexer that read from it can tell.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{fault::Result, source::postgres::connection::pool::Database};

/// By then the operator has seen it too, and a second gap would only cost a second sweep.
const NEW_FOR: Duration = Duration::from_secs(3600);

/// When each was first read, by OID.
#[derive(Default)]
pub struct SeenPartitions(Mutex<HashMap<u32, Instant>>);

impl SeenPartitions {
    pub fn note(&self, partitions: &[u32]) {
        let mut seen = self.0.lock();
        for &oid in partitions {
            seen.entry(oid).or_insert_with(Instant::now);
        }
    }

    /// The new ones that are no longer part of any table.
    pub async fn gone(&self, database: &Database) -> Result<Vec<u32>> {
        let new: Vec<_> = self
            .0
            .lock()
            .iter()
            .filter(|(_, at)| at.elapsed() < NEW_FOR)
            .map(|(&oid, _)| oid)
            .collect();
        if new.is_empty() {
            return Ok(new);
        }
        let query = "select to_json(oid::int8) from unnest($1::oid[]) oid \
            where not exists (select from pg_inherits where inhrelid = oid)";
        Ok(database.prompt_client().await?.json(query, &[&new]).await?)
    }

    pub fn forget(&self, partitions: &[u32]) {
        self.0.lock().retain(|oid, _| !partitions.contains(oid));
    }
}
