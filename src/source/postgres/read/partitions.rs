//! Notices a partition that was attached and removed again between two of the operator's
//! observations.
//!
//! Such a partition leaves no trace in the catalog, and no event tells of the rows that went with
//! it. Only an indexer that has read from the partition can tell that documents are stale.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{fault::Result, source::postgres::connection::pool::Database};

/// How long a partition counts as new. After this time the operator has seen the partition too, and
/// will notice its loss. A second gap would only cost a second sweep.
const NEW_FOR: Duration = Duration::from_secs(3600);

/// The partitions that this process has read from.
#[derive(Default)]
pub struct SeenPartitions {
    /// When each partition was first read, by its OID.
    first_read: Mutex<HashMap<u32, Instant>>,
}

impl SeenPartitions {
    /// Notes that a read has found the partitions with these OIDs.
    pub fn note(&self, partitions: &[u32]) {
        let mut first_read = self.first_read.lock();
        for &oid in partitions {
            first_read.entry(oid).or_insert_with(Instant::now);
        }
    }

    /// Returns the OIDs of the new partitions that are no longer part of any table.
    pub async fn gone(&self, database: &Database) -> Result<Vec<u32>> {
        let new_partitions = self.new_partitions();
        if new_partitions.is_empty() {
            return Ok(Vec::new());
        }

        let query = "select to_json(oid::int8) from unnest($1::oid[]) oid
            where not exists (select from pg_inherits where inhrelid = oid)";
        let connection = database.prompt_client().await?;
        Ok(connection.json(query, &[&new_partitions]).await?)
    }

    /// Forgets the partitions with these OIDs, so that their loss is not reported again.
    pub fn forget(&self, partitions: &[u32]) {
        let mut first_read = self.first_read.lock();
        for oid in partitions {
            first_read.remove(oid);
        }
    }

    fn new_partitions(&self) -> Vec<u32> {
        let mut oids = Vec::new();
        for (&oid, first_read) in self.first_read.lock().iter() {
            if first_read.elapsed() < NEW_FOR {
                oids.push(oid);
            }
        }
        oids
    }
}
