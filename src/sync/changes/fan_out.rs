//! Follows changed rows, up through their joins, to the documents that show them.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    deferral::{BYTES_PER_ITEM, Deferral, IDS_PER_ITEM},
    lookup_size::LookupSize,
};
use crate::{
    api::Reason,
    document::{address::Routes, key::Key, plan::ChangedAtColumn, version::TicketNumber},
    fault::{Fault, Result},
    source::{
        snapshot::{ReadError, STATEMENT_LIMIT, Snapshot},
        statements::Lookup,
        ticket::Ticket,
    },
    sync::{
        context::{Context, PipelineServices},
        contracts::Counted,
    },
};

/// A lookup that gives this many more ids than it had keys is a wide fan-out. Its ids go to the work
/// topic.
const WIDE: usize = 500;
/// The time for all the lookups of one batch. Past it a sweep costs less, and Kafka would soon give
/// the partition to another indexer.
const BATCH_TIME_LIMIT: Duration = Duration::from_secs(600);

/// What one lookup has led to.
#[derive(Default)]
pub struct FanOut {
    /// The ids whose documents are to be built now.
    pub ids: Vec<Key>,
    /// Further ids have gone to the work topic.
    pub is_wide: bool,
}

/// The rows whose key has changed, and to which a column's `changedAt` times have been carried.
pub struct MovedRows<'a> {
    pub column: &'a ChangedAtColumn,
    pub new_keys: Vec<Key>,
}

/// Runs the lookups for one batch of events.
pub struct Lookups<'a> {
    pub context: &'a Context,
    pub services: &'a PipelineServices,
    /// It must have seen the changes, and their `changedAt` times.
    pub ticket: &'a Ticket,
    /// As in `Deferral`.
    pub seen_by: Option<TicketNumber>,
    pub moved_rows: &'a [MovedRows<'a>],
    /// When the oldest of the changes was committed.
    pub committed_micros: i64,
    pub started_at: Instant,
}

impl Lookups<'_> {
    /// Follows the keys that events gave for a lookup. `TooSlow` means that no split of them will do.
    pub async fn follow(
        &self,
        lookup: &Lookup,
        keys: &[Key],
        size: &mut LookupSize,
    ) -> Result<FanOut, ReadError> {
        let mut found = self.follow_in_parts(lookup, keys, size).await;

        // A join's expression may have failed on a row. Even if no new such row is found, there is one
        // more attempt: another task may have excluded the row meanwhile, or the row may have gone.
        let mut has_excluded_rows = true;
        while has_excluded_rows && matches!(found, Err(ReadError::BadRow(_))) {
            has_excluded_rows = self.context.source.exclude_failing_join_rows().await?;
            found = self.follow_in_parts(lookup, keys, size).await;
        }
        found
    }

    /// Follows the keys in parts that the database can answer in time.
    async fn follow_in_parts(
        &self,
        lookup: &Lookup,
        keys: &[Key],
        size: &mut LookupSize,
    ) -> Result<FanOut, ReadError> {
        let mut keys = keys.to_vec();
        keys.extend(self.keys_of_moved_rows(lookup).await?);

        let mut all = FanOut::default();
        let mut rest = keys.as_slice();
        while !rest.is_empty() {
            if self.started_at.elapsed() > BATCH_TIME_LIMIT {
                return Err(ReadError::TooSlow);
            }
            let count = size.next_part(rest.len());
            let part_started_at = Instant::now();
            match self.follow_part(lookup, rest[..count].to_vec()).await {
                Ok(part) => {
                    size.note_answer(count, part_started_at.elapsed());
                    all.ids.extend(part.ids);
                    all.is_wide |= part.is_wide;
                    rest = &rest[count..];
                }
                Err(ReadError::TooSlow) if count > 1 => {
                    size.note_too_slow(count);
                    self.context.monitor.back_off(slow_lookup(lookup)).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(all)
    }

    /// Returns the lookup's keys in the rows to which `changedAt` times have just been carried. Another
    /// indexer may have built their documents before the times were there.
    async fn keys_of_moved_rows(&self, lookup: &Lookup) -> Result<Vec<Key>, ReadError> {
        let mut keys = Vec::new();
        for MovedRows { column, new_keys } in self.moved_rows {
            if column.table != lookup.table || new_keys.is_empty() {
                continue;
            }
            let query = self.context.source.dialect().values_by(lookup, &column.key);
            let mut snapshot = self.snapshot().await?;
            keys.extend(
                snapshot
                    .look_up(&query, &column.key, new_keys)
                    .await?
                    .all()
                    .await?,
            );
            snapshot.end().await?;
        }
        Ok(keys)
    }

    async fn follow_part(&self, lookup: &Lookup, keys: Vec<Key>) -> Result<FanOut, ReadError> {
        let keys_are_ids = lookup.sql.is_none() && lookup.evaluation.is_none();
        if keys_are_ids {
            return Ok(FanOut {
                ids: keys,
                is_wide: false,
            });
        }

        self.context.monitor.note_progress();
        let mut snapshot = self.snapshot().await?;
        let (links, has_failures) = snapshot.links(lookup, keys).await?;
        if has_failures {
            self.services.changes.note_failing_join();
        }
        let mut fan_out = match &lookup.sql {
            Some(query) => {
                self.stream_ids(&mut snapshot, lookup, query, &links)
                    .await?
            }
            None => FanOut {
                ids: links,
                is_wide: false,
            },
        };
        snapshot.end().await?;

        if fan_out.is_wide {
            self.defer(&fan_out.ids).await?;
            fan_out.ids.clear();
        }
        Ok(fan_out)
    }

    /// Reads the ids that some links lead to. So that they fit in memory, each full work item goes to
    /// the work topic at once. Returns the ids that are left at the end.
    async fn stream_ids(
        &self,
        snapshot: &mut Snapshot,
        lookup: &Lookup,
        query: &str,
        links: &[Key],
    ) -> Result<FanOut, ReadError> {
        let mut rows = snapshot.look_up(query, &lookup.links, links).await?;
        self.context.monitor.count(Counted::Queries, 1);

        let mut fan_out = FanOut::default();
        let mut bytes = 0;
        while let Some(id) = rows.next().await? {
            bytes += id.size();
            fan_out.ids.push(id);
            fan_out.is_wide |= fan_out.ids.len() > links.len() + WIDE;

            let fills_an_item = fan_out.is_wide && fan_out.ids.len() >= IDS_PER_ITEM;
            if fills_an_item || bytes > BYTES_PER_ITEM {
                self.defer(&fan_out.ids).await?;
                fan_out.ids.clear();
                bytes = 0;
            }
        }
        Ok(fan_out)
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        self.context
            .source
            .snapshot(self.ticket, STATEMENT_LIMIT)
            .await
    }

    async fn defer(&self, ids: &[Key]) -> Result<()> {
        let deferral = Deferral {
            ids,
            routes: &Routes::new(),
            committed_micros: self.committed_micros,
            seen_by: self.seen_by,
        };
        deferral
            .send(&*self.services.queue, self.context.monitor())
            .await
    }
}

fn slow_lookup(lookup: &Lookup) -> Fault {
    let message = format!(
        "Finding the documents that changes in {} affect is slow, so it is done in smaller parts. \
         Look for a join with no index.",
        lookup.table
    );
    Fault::new(Reason::SourceSlow, message)
}
