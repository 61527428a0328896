//! Leaves ids to the work loops, so that they do not hold up later changes.

use crate::{
    document::{address::Routes, key::Key, version::TicketNumber},
    fault::Result,
    protocol::work::Work,
    sync::contracts::{Monitor, WorkQueue},
};

pub const IDS_PER_ITEM: usize = 2000;
pub const BYTES_PER_ITEM: usize = 128 << 10;

pub struct Deferral<'a> {
    pub ids: &'a [Key],
    /// Where some of the documents may have a copy to delete.
    pub routes: &'a Routes,
    /// When the oldest change that led to them was committed.
    pub committed_micros: i64,
    /// A ticket that has seen those changes, if a document with its version needs no more work.
    pub seen_by: Option<TicketNumber>,
}

impl Deferral<'_> {
    /// Sends the ids as work items. They are durable once this has returned.
    pub async fn send(&self, queue: &dyn WorkQueue, monitor: &dyn Monitor) -> Result<()> {
        for ids in self.ids.chunks(self.ids_per_item()) {
            let mut routes = Routes::new();
            for id in ids {
                if let Some(of_id) = self.routes.get(id) {
                    routes.insert(id.clone(), of_id.clone());
                }
            }
            let work = Work::Index {
                ids: ids.to_vec(),
                committed_micros: self.committed_micros,
                routes,
                seen_by: self.seen_by,
            };
            queue.send(&work).await?;
            monitor.note_progress();
        }
        Ok(())
    }

    fn ids_per_item(&self) -> usize {
        let largest = self
            .ids
            .iter()
            .map(|id| self.bytes_of(id))
            .max()
            .unwrap_or(0);
        (BYTES_PER_ITEM / largest.max(1)).clamp(1, IDS_PER_ITEM)
    }

    /// Estimates what an id and its routes take in a work item.
    fn bytes_of(&self, id: &Key) -> usize {
        let mut bytes = id.size();
        for route in self.routes.get(id).into_iter().flatten().flatten() {
            bytes += id.size() + route.len();
        }
        bytes
    }
}
