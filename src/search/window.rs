//! Reads the documents last written within a span of one shard's sequence numbers, in the order in which the shard
//! stores them. The engine then unpacks each block of documents once, and not once for each document in it.
//!
//! A merge changes that order, and each copy of a shard has its own. So a page does not say where to go on from: it asks
//! for what has not been seen. Nothing stays open in the engine.

use serde_json::{Value, json};

use super::{client::Engine, pager::Pager, read::StoredDocument};
use crate::fault::Result;

/// Each request lists the documents seen so far, so a fuller window is read in parts.
const MOST_DOCUMENTS: i64 = 16_384;

pub struct Window<'a> {
    engine: &'a Engine,
    index: &'a str,
    shard: usize,
    after: i64,
    pub until: i64,
    /// How many it held at the start. A write takes a document out of the window, and none puts one in.
    documents: usize,
    seen: Vec<i64>,
}

impl<'a> Window<'a> {
    /// It may end before `until`. All up to there must have been refreshed.
    pub async fn open(
        engine: &'a Engine,
        index: &'a str,
        shard: usize,
        after: i64,
        until: i64,
    ) -> Result<Self> {
        let mut window = Self {
            engine,
            index,
            shard,
            after,
            until,
            documents: 0,
            seen: Vec::new(),
        };
        loop {
            let documents = engine.count_in_shard(index, shard, window.unseen()).await?;
            if documents <= MOST_DOCUMENTS {
                return Ok(Self {
                    documents: documents as usize,
                    ..window
                });
            }
            window.until = after.midpoint(window.until);
        }
    }

    fn unseen(&self) -> Value {
        let span = json!({"range": {"_seq_no": {"gt": self.after, "lte": self.until}}});
        json!({"bool": {"filter": span, "must_not": {"terms": {"_seq_no": self.seen}}}})
    }

    /// `None` after the last page.
    pub async fn next(&mut self, pager: &mut Pager) -> Result<Option<Vec<StoredDocument>>> {
        if self.documents == 0 {
            return Ok(None);
        }
        let query = self.unseen();
        let fetch = |size, limit| {
            self.engine
                .first_stored(self.index, self.shard, &query, size, limit)
        };
        let page = pager
            .fetch(self.documents, fetch, |stored| stored.json().len())
            .await?;
        self.seen.extend(page.iter().map(|stored| stored.sequence));
        Ok(Some(page).filter(|page| !page.is_empty()))
    }
}
