//! The first pass that starts from the index, and reads it in the order in which it is stored. That
//! costs the engine much less than fetching each document by its id. It needs a plan with no routing.
//!
//! It has two parts. The scans find mismatched and extra documents. Then the ranges of the source
//! find the documents that no scan has met: the missing ones, and those written since the scans began.

use std::collections::{BTreeMap, VecDeque};

use super::{
    comparer::{self, ComparedIndex, Comparer},
    findings::{self, Digest},
    second_read::OtherRoute,
};
use crate::{
    document::{
        address::Address,
        key::{self, Key},
    },
    fault::Result,
    protocol::{
        records::LastWrite,
        scan::{ScanSpan, Watermarks},
    },
    search::{pager::Pager, read::StoredDocument},
    sync::{
        build::{self, Built, Documents},
        contracts::Activity,
    },
    verify::tally::Side,
};

/// Whole documents are held until they take this much, and are then compared.
const MAX_HELD_BYTES: usize = 8 << 20;

/// What is kept of a stored document until the source has been read.
enum Held {
    /// Our own index has the very bytes that the builder gave, so a digest shows that they are equal.
    /// Digests take little room, so the source is read in large batches however large the documents are.
    Digest(Digest),
    /// Another indexer spells the same document otherwise.
    Whole(StoredDocument),
}

impl Comparer<'_, '_> {
    /// Compares every document in a span with the source.
    pub async fn compare_stored_documents(
        &mut self,
        index: ComparedIndex<'_>,
        span: ScanSpan,
    ) -> Result<()> {
        let monitor = self.context.monitor();
        let mut pager = Pager::default();
        let mut rest = Some(span);
        while let Some(span) = rest {
            let mut scan = index.reader().scan_documents(span).await?;
            rest = scan.rest();

            let mut held = BTreeMap::new();
            let mut held_bytes = 0;
            while let Some(page) = monitor
                .during(Activity::Engine, scan.next_page(&mut pager))
                .await?
            {
                monitor.note_progress();
                for stored in page {
                    held_bytes += self.hold(index, stored, &mut held);
                }
                if held_bytes > MAX_HELD_BYTES {
                    self.compare_held(index, std::mem::take(&mut held)).await?;
                    held_bytes = 0;
                }
            }
            self.compare_held(index, held).await?;
        }
        Ok(())
    }

    /// Takes ids from a range of the source, once every scan has ended. Returns those that should have
    /// a document which the scans cannot have compared, and counts the others as checked.
    pub async fn unscanned_among(
        &mut self,
        index: ComparedIndex<'_>,
        ids: Vec<Key>,
        scanned_to: &Watermarks,
    ) -> Result<Vec<Key>> {
        let plan = self.context.plan();
        let monitor = self.context.monitor();

        let mut unscanned = Vec::new();
        let mut keys_by_id = BTreeMap::new();
        for root in monitor
            .during(Activity::Database, build::present_roots(self.context, ids))
            .await?
        {
            if !root.has_expired(plan, self.rules.as_of) {
                keys_by_id.insert(plan.id_of(&root.key), root.key);
            }
        }
        // No index holds an id that is empty or too long.
        for (_, key) in keys_by_id.extract_if(.., |id, _| key::id_problem(id).is_some()) {
            unscanned.push(key);
        }

        let ids: Vec<String> = keys_by_id.keys().cloned().collect();
        let search = index.reader().search_unscanned(&ids, scanned_to);
        for id in monitor.during(Activity::Engine, search).await? {
            unscanned.extend(keys_by_id.remove(&id));
        }
        self.result.tally.checked += keys_by_id.len() as i64;
        Ok(unscanned)
    }

    /// Adds a document to those that are held. Returns how many bytes of JSON that keeps in memory.
    fn hold(
        &mut self,
        index: ComparedIndex<'_>,
        stored: StoredDocument,
        held: &mut BTreeMap<Address, Held>,
    ) -> usize {
        self.note_version(index, &stored);
        if index.side() == Side::Own {
            let digest = findings::digest(stored.json().as_bytes());
            held.insert(
                Address {
                    id: stored.id,
                    route: stored.route,
                },
                Held::Digest(digest),
            );
            return 0;
        }
        let bytes = stored.json().len();
        let address = Address {
            id: stored.id.clone(),
            route: stored.route.clone(),
        };
        held.insert(address, Held::Whole(stored));
        bytes
    }

    async fn compare_held(
        &mut self,
        index: ComparedIndex<'_>,
        mut held: BTreeMap<Address, Held>,
    ) -> Result<()> {
        let plan = self.context.plan();
        let mut queue: VecDeque<Key> = held
            .keys()
            .filter_map(|address| plan.key_of(&address.id))
            .collect();
        let mut with_other_digest = Vec::new();
        while !queue.is_empty() {
            let documents = self.build_next(&mut queue).await?;
            for (key, built) in documents.render(self.rules.as_of) {
                let Built::Document(json) = built else {
                    continue;
                };
                let address = plan.address_of(key, &None);
                match held.remove(&address) {
                    Some(Held::Digest(digest)) if digest != findings::digest(&json) => {
                        with_other_digest.push(address)
                    }
                    Some(Held::Whole(stored)) => self.compare_whole(&documents, key, json, &stored),
                    Some(Held::Digest(_)) | None => {}
                }
            }
        }
        self.read_again(index, &with_other_digest, OtherRoute::IsExtra)
            .await?;

        // The source gave no document for what is still held. Those that do have a row are mostly
        // rejected ones. The ranges will count them as checked for being in the index, and the
        // comparison below counts the rest of them once more, so this takes the first count back.
        let with_rows = self
            .set_aside_extras(index, held.into_keys().collect())
            .await?;
        self.result.tally.checked -= with_rows.len() as i64;
        self.compare_ids(with_rows, &[index]).await
    }

    /// The index was read before the source, so a difference is a suspect without a second read.
    fn compare_whole(
        &mut self,
        documents: &Documents<'_>,
        key: &Key,
        json: Vec<u8>,
        stored: &StoredDocument,
    ) {
        let expected = comparer::expected(documents, key, json);
        let Some(finding) = findings::judge(
            self.rules,
            Side::Live,
            &expected.address,
            Some(&expected),
            Some(stored),
        ) else {
            return;
        };
        if finding.is_of_form_alone() {
            self.result.tally.record(&finding);
        } else {
            self.add_suspect(
                finding,
                LastWrite::Sequence(stored.sequence),
                Some(&expected),
            );
        }
    }
}
