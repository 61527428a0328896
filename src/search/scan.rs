//! Goes through an index by the sequence numbers of its writes, shard by shard.
//!
//! Unlike a scroll, a scan holds nothing open in the engine. Any indexer can take up a part of it, or
//! repeat one, at any time.

use std::collections::HashSet;

use elasticsearch::http::Method;
use serde_json::{Value, json};

use super::{
    client::Engine,
    pager::Pager,
    queries::{PAGE_SIZE, QueryScope, SearchAnswer, by_sequence_number},
    read::{StoredDocument, hits, keeps_no_source},
};
use crate::{
    api::Reason,
    document::address::Address,
    fault::Result,
    protocol::scan::{BEFORE_ANY_WRITE, ScanSpan, Watermarks},
};

/// Each request of a `StoredOrderScan` lists the documents seen so far, so a fuller span is read in
/// parts.
const MAX_DOCUMENTS_IN_A_PART: i64 = 16_384;
const IDS_AT_ONCE: usize = 2000;

impl Engine {
    /// Returns the addresses in the first part of a span, and what is left of the span.
    pub async fn scan_addresses(
        &self,
        index: &str,
        span: ScanSpan,
    ) -> Result<(Vec<Address>, Option<ScanSpan>)> {
        let page = self
            .search_addresses(QueryScope::shard(index, span.shard), written_within(span))
            .await?;
        let rest = page.continues_after.and_then(|last| span.rest_after(last));
        Ok((page.addresses, rest))
    }

    /// Returns how far each shard has been written, as far as a search can see. Unlike
    /// `sequence_numbers`, this takes no right but to search, and needs no refresh after it.
    pub async fn searchable_watermarks(&self, index: &str) -> Result<Watermarks> {
        let answer = self
            .search_some(index, json!({"track_total_hits": false}), 0)
            .await?;
        let shards = answer["_shards"]["total"]
            .as_u64()
            .ok_or_else(|| self.unavailable("it gave no number of shards"))?;

        let last_write = json!({
            "_source": false,
            "size": 1,
            "track_total_hits": false,
            "sort": by_sequence_number("desc"),
        });
        let mut watermarks = Watermarks::default();
        for shard in 0..shards as usize {
            let path = self.search_path(QueryScope::shard(index, shard));
            let answer = self.call(Method::Post, &path, Some(&last_write)).await?;
            let highest = hits(&answer).next().and_then(|hit| hit["sort"][0].as_i64());
            watermarks.0.push(highest.unwrap_or(BEFORE_ANY_WRITE));
        }
        Ok(watermarks)
    }

    /// Returns false if the index's limits on searches are too low for a `StoredOrderScan`. It tries
    /// the largest such search, which takes no right to read the index's settings.
    pub async fn allows_stored_order_scans(&self, index: &str) -> Result<bool> {
        let no_sequence_numbers: Vec<i64> = (1..=MAX_DOCUMENTS_IN_A_PART)
            .map(|number| -number)
            .collect();
        let search =
            json!({"size": PAGE_SIZE, "query": {"terms": {"_seq_no": no_sequence_numbers}}});
        match self
            .call(
                Method::Post,
                &self.search_path(QueryScope::whole(index)),
                Some(&search),
            )
            .await
        {
            Ok(_) => Ok(true),
            Err(fault) if fault.reason == Reason::SearchRefused => Ok(false),
            Err(fault) => Err(fault),
        }
    }

    /// Returns those of these ids that a scan up to the watermarks may not have met. They are the ids
    /// whose document was written later, and the ids for which a search finds no unrouted document.
    /// An id may be returned twice.
    pub async fn unscanned_ids(
        &self,
        index: &str,
        ids: &[String],
        scanned_to: &Watermarks,
    ) -> Result<Vec<String>> {
        let lowest = scanned_to
            .0
            .iter()
            .copied()
            .min()
            .unwrap_or(BEFORE_ANY_WRITE);
        let later_writes = json!({"size": 0, "query": written_after(lowest)});
        let may_be_written = self.matches(index, later_writes).await? > 0;

        let mut unscanned = Vec::new();
        for ids in ids.chunks(IDS_AT_ONCE) {
            if may_be_written {
                unscanned.extend(self.written_since(index, ids, scanned_to).await?);
            }
            unscanned.extend(self.not_found_by_search(index, ids).await?);
        }
        Ok(unscanned)
    }

    async fn written_since(
        &self,
        index: &str,
        ids: &[String],
        watermarks: &Watermarks,
    ) -> Result<Vec<String>> {
        // One search of all shards leaves few ids, or none, to ask each shard about.
        let lowest = watermarks
            .0
            .iter()
            .copied()
            .min()
            .unwrap_or(BEFORE_ANY_WRITE);
        let candidates = self
            .matching_ids(QueryScope::whole(index), ids, written_after(lowest))
            .await?;
        if watermarks.0.len() < 2 || candidates.is_empty() {
            return Ok(candidates);
        }

        let mut written = Vec::new();
        for (shard, &watermark) in watermarks.0.iter().enumerate() {
            let scope = QueryScope::shard(index, shard);
            written.extend(
                self.matching_ids(scope, &candidates, written_after(watermark))
                    .await?,
            );
        }
        Ok(written)
    }

    async fn not_found_by_search(&self, index: &str, ids: &[String]) -> Result<Vec<String>> {
        let is_unrouted = json!({"bool": {"must_not": {"exists": {"field": "_routing"}}}});

        // A count costs the engine a fraction of what listing does, and mostly shows that all are there.
        let query = json!({"bool": {"filter": [{"terms": {"_id": ids}}, is_unrouted]}});
        if self
            .matches(index, json!({"size": 0, "query": query}))
            .await?
            == ids.len() as i64
        {
            return Ok(Vec::new());
        }

        let found = self
            .matching_ids(QueryScope::whole(index), ids, is_unrouted)
            .await?;
        let found: HashSet<String> = found.into_iter().collect();
        Ok(ids
            .iter()
            .filter(|id| !found.contains(*id))
            .cloned()
            .collect())
    }

    async fn matching_ids(
        &self,
        scope: QueryScope<'_>,
        ids: &[String],
        condition: Value,
    ) -> Result<Vec<String>> {
        let page = self
            .search_addresses(scope, json!([{"terms": {"_id": ids}}, condition]))
            .await?;
        Ok(page
            .addresses
            .into_iter()
            .map(|address| address.id)
            .collect())
    }
}

/// Reads the documents of a span in the order in which their shard stores them. The engine then
/// unpacks each block of documents once, and not once for each document in it.
///
/// A merge changes that order, and each copy of a shard has its own. So a page does not say where to
/// go on from. It asks for the span's documents that have not been seen yet.
pub struct StoredOrderScan<'a> {
    engine: &'a Engine,
    index: &'a str,
    span: ScanSpan,
    /// The part of the span that was asked for which this scan does not cover.
    pub rest: Option<ScanSpan>,
    /// How many documents the span held at the start. A write takes a document out of the span, and no
    /// write puts one in.
    documents: usize,
    /// The sequence numbers of the documents that have been returned.
    seen: Vec<i64>,
}

impl<'a> StoredOrderScan<'a> {
    /// Begins with as much of the span as one scan can hold. All the span's writes must have been
    /// refreshed.
    pub async fn open(engine: &'a Engine, index: &'a str, whole_span: ScanSpan) -> Result<Self> {
        let mut span = whole_span;
        loop {
            let search = json!({"size": 0, "query": written_within(span)});
            let documents = engine
                .count_matches(QueryScope::shard(index, span.shard), search)
                .await?;
            if documents <= MAX_DOCUMENTS_IN_A_PART {
                return Ok(Self {
                    engine,
                    index,
                    span,
                    rest: whole_span.rest_after(span.until),
                    documents: documents as usize,
                    seen: Vec::new(),
                });
            }
            span.until = span.after.midpoint(span.until);
        }
    }

    /// Returns `None` after the last page.
    pub async fn read_page(&mut self, pager: &mut Pager) -> Result<Option<Vec<StoredDocument>>> {
        if self.documents == 0 {
            return Ok(None);
        }
        let fetch = |size, max_bytes| self.first_unseen(size, max_bytes);
        let page = pager
            .fetch(self.documents, fetch, |stored| stored.json().len())
            .await?;
        if page.is_empty() {
            return Ok(None);
        }
        self.seen.extend(page.iter().map(|stored| stored.sequence));
        Ok(Some(page))
    }

    /// Returns `None` if the answer is larger than `max_bytes`.
    async fn first_unseen(
        &self,
        size: usize,
        max_bytes: usize,
    ) -> Result<Option<Vec<StoredDocument>>> {
        let search = json!({
            "query": {"bool": {
                "filter": written_within(self.span),
                "must_not": {"terms": {"_seq_no": self.seen}},
            }},
            "sort": ["_doc"],
            "size": size.min(PAGE_SIZE),
            "track_total_hits": false,
            "version": true,
            "seq_no_primary_term": true,
        });
        // The path has no `filter_path`, since the engine would then parse each document and write it anew.
        let path = self
            .engine
            .search_path(QueryScope::shard(self.index, self.span.shard));
        let Some(response) = self.engine.post_within(&path, &search, max_bytes).await? else {
            return Ok(None);
        };

        let page = self
            .engine
            .parse::<SearchAnswer<StoredDocument>>(&response)?
            .into_hits();
        if !page.iter().all(StoredDocument::has_source) {
            return Err(keeps_no_source(self.index));
        }
        Ok(Some(page))
    }
}

pub(super) fn written_after(sequence_number: i64) -> Value {
    json!({"range": {"_seq_no": {"gt": sequence_number}}})
}

fn written_within(span: ScanSpan) -> Value {
    json!({"range": {"_seq_no": {"gt": span.after, "lte": span.until}}})
}
