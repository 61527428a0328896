//! A list of rejected documents that lasts only as long as the process.

use std::{collections::BTreeMap, mem};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    document::version::{TicketNumber, Version},
    fault::Result,
    ledger::DocumentEntry,
    protocol::records::Rejection,
    sync::contracts::DocumentLedger,
};

/// Each writer has its own, so its entries arrive in the order of their tickets.
#[derive(Default)]
pub struct MemoryLedger {
    rejections: Mutex<BTreeMap<String, Rejection>>,
}

impl MemoryLedger {
    /// Empties the list, which keeps it small, and returns what it held by id.
    pub(super) fn take(&self) -> BTreeMap<String, Rejection> {
        mem::take(&mut self.rejections.lock())
    }
}

#[async_trait]
impl DocumentLedger for MemoryLedger {
    async fn record(&self, entries: &[(String, DocumentEntry)], _: TicketNumber) -> Result<()> {
        let mut rejections = self.rejections.lock();
        for (id, entry) in entries {
            match entry {
                DocumentEntry::Rejected(rejection) => {
                    rejections.insert(id.clone(), rejection.clone());
                }
                DocumentEntry::NotRejected => {
                    rejections.remove(id);
                }
                // These come only from a revision with embeddings.
                DocumentEntry::Queued(_)
                | DocumentEntry::NotQueued
                | DocumentEntry::Edited
                | DocumentEntry::TextCut(_)
                | DocumentEntry::TextNotCut => {}
            }
        }
        Ok(())
    }

    async fn rejections(&self, ids: &[String]) -> Result<Vec<Option<Rejection>>> {
        let rejections = self.rejections.lock();
        Ok(ids.iter().map(|id| rejections.get(id).cloned()).collect())
    }

    async fn oldest_rejections(&self, limit: usize) -> Result<Vec<Rejection>> {
        Ok(self
            .rejections
            .lock()
            .values()
            .take(limit)
            .cloned()
            .collect())
    }

    /// Each run counts its tickets from 1, so it takes no version for a sign of anything.
    async fn record_foreign_version(&self, _: Version) -> Result<()> {
        Ok(())
    }

    async fn highest_foreign_version(&self) -> Result<Option<Version>> {
        Ok(None)
    }
}
