//! The ledger's three lists of documents: the rejected ones, those that wait for a vector, and those
//! whose text is cut for the model.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::store::{Ledger, Listing, Record, RecordKind, bodies};
use crate::{
    document::{
        key::Key,
        version::{TicketNumber, Version},
    },
    fault::Result,
    protocol::records::{QueuedDocument, Rejection},
    search::{bulk::Bulk, read::hits},
};

/// Puts a document on one of the lists, or takes it off.
#[derive(Clone, Debug, PartialEq)]
pub enum DocumentEntry {
    Rejected(Rejection),
    NotRejected,
    Queued(QueuedDocument),
    NotQueued,
    /// Lets a queued document go before the others. The entry lapses when it leaves the queue.
    Edited,
    TextCut(Key),
    TextNotCut,
}

/// A place in the queue for vectors. The default is the start of the queue.
#[derive(Default)]
pub struct QueueCursor(Option<Value>);

impl Ledger {
    /// Brings the lists in line with documents that were built under one ticket. Each entry comes
    /// with its document's id.
    ///
    /// The ticket is the entries' version. By rule 3 the lists therefore end up agreeing with the
    /// index, in whatever order the writes of several indexers arrive.
    pub async fn record_documents(
        &self,
        entries: &[(String, DocumentEntry)],
        ticket: TicketNumber,
    ) -> Result<()> {
        let version = Some(Version(ticket.0));
        let mut bulk = Bulk::default();
        for (id, entry) in entries {
            match entry {
                DocumentEntry::Rejected(rejection) => {
                    let record = self.record(RecordKind::Rejected, rejection);
                    self.add_to(&mut bulk, id, version, &record);
                }
                DocumentEntry::Queued(queued) => {
                    // The record is dated by the start of the wait, so that it keeps its place.
                    let record = Record {
                        at: queued.since.as_millisecond(),
                        ..self.record(RecordKind::Waiting, queued)
                    };
                    self.add_to(&mut bulk, id, version, &record);
                }
                DocumentEntry::Edited => {
                    // It is only a hint, so it needs no version.
                    self.add_to(&mut bulk, id, None, &self.record(RecordKind::Edited, id));
                }
                DocumentEntry::TextCut(key) => {
                    self.add_to(&mut bulk, id, version, &self.record(RecordKind::Cut, key));
                }
                DocumentEntry::NotRejected => {
                    bulk.delete(&self.address(RecordKind::Rejected, id), version)
                }
                DocumentEntry::NotQueued => {
                    bulk.delete(&self.address(RecordKind::Waiting, id), version)
                }
                DocumentEntry::TextNotCut => {
                    bulk.delete(&self.address(RecordKind::Cut, id), version)
                }
            }
        }
        self.write_and_refresh(bulk).await
    }

    /// Returns the rejection of each id that has one.
    pub async fn rejections(&self, ids: &[String]) -> Result<Vec<Option<Rejection>>> {
        self.get(RecordKind::Rejected, ids).await
    }

    pub async fn rejection(&self, id: &str) -> Result<Option<Rejection>> {
        self.get_one(RecordKind::Rejected, id).await
    }

    /// Lists the rejected documents, beginning with the one that was tried longest ago.
    pub async fn list_rejections(&self, limit: usize) -> Result<Listing<Rejection>> {
        self.list(RecordKind::Rejected, Timestamp::UNIX_EPOCH, limit)
            .await
    }

    pub async fn count_rejections(&self) -> Result<i64> {
        self.count(RecordKind::Rejected).await
    }

    /// Returns the entry of each id that is in the queue for vectors.
    pub async fn queued_documents(&self, ids: &[String]) -> Result<Vec<Option<QueuedDocument>>> {
        self.get(RecordKind::Waiting, ids).await
    }

    pub async fn queued_document(&self, id: &str) -> Result<Option<QueuedDocument>> {
        self.get_one(RecordKind::Waiting, id).await
    }

    /// Lists the queue for vectors, beginning with the document that has waited longest.
    pub async fn list_queue(&self, limit: usize) -> Result<Listing<QueuedDocument>> {
        self.list(RecordKind::Waiting, Timestamp::UNIX_EPOCH, limit)
            .await
    }

    /// Returns the documents that follow `cursor` in the queue for vectors, and moves the cursor
    /// past them. After the last page, the cursor is back at the start.
    pub async fn next_in_queue(
        &self,
        cursor: &mut QueueCursor,
        limit: usize,
    ) -> Result<Vec<QueuedDocument>> {
        let mut search = json!({
            "query": self.query(RecordKind::Waiting, Timestamp::UNIX_EPOCH),
            "sort": ["at", "_seq_no"],
        });
        if let Some(after) = &cursor.0 {
            search["search_after"] = after.clone();
        }
        let answer = self.engine.search_some(&self.alias, search, limit).await?;
        let last_of_full_page = hits(&answer).nth(limit - 1);
        cursor.0 = last_of_full_page.map(|hit| hit["sort"].clone());
        Ok(bodies(&answer))
    }

    /// Returns the queued documents that were edited last, the newest first. Removes the notes on
    /// edits whose documents have left the queue.
    pub async fn latest_edits(&self, limit: usize) -> Result<Vec<Key>> {
        let search = json!({
            "query": self.query(RecordKind::Edited, Timestamp::UNIX_EPOCH),
            "sort": [{"at": "desc"}],
        });
        let answer = self.engine.search_some(&self.alias, search, limit).await?;
        let ids: Vec<String> = bodies(&answer);

        let mut keys = Vec::new();
        let mut lapsed = Bulk::default();
        for (id, queued) in ids.iter().zip(self.queued_documents(&ids).await?) {
            match queued {
                Some(queued) => keys.push(queued.key),
                None => lapsed.delete(&self.address(RecordKind::Edited, id), None),
            }
        }
        self.write_and_refresh(lapsed).await?;
        Ok(keys)
    }

    /// Says for each id whether it is listed as having a cut text.
    pub async fn have_cut_texts(&self, ids: &[String]) -> Result<Vec<bool>> {
        let keys = self.get::<Key>(RecordKind::Cut, ids).await?;
        Ok(keys.iter().map(Option::is_some).collect())
    }

    pub async fn count_cut_texts(&self) -> Result<i64> {
        self.count(RecordKind::Cut).await
    }
}
