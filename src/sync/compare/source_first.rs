//! The first pass that starts from the source: it builds documents, and fetches each by its address.
//! This finds missing and mismatched documents in any index.

use std::collections::VecDeque;

use super::{
    comparer::{self, ComparedIndex, Comparer},
    findings::{self, Expected},
    second_read::OtherRoute,
};
use crate::{
    document::{address::Address, key::Key},
    fault::Result,
    search::read::StoredDocument,
    sync::build::Built,
    verify::tally::{Side, Tally},
};

/// Documents are held until they take this much, and are then compared.
const CHUNK_BYTES: usize = 1 << 20;
/// What a document that is held takes beside its JSON.
const BYTES_PER_DOCUMENT: usize = 100;
/// When more documents of one call differ in the live index, that index differs by design. A change
/// on its way then hardly counts, so they are tallied without being read again.
const DIFFERS_BY_DESIGN: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    Whole,
    Sample,
}

/// What the first pass has found in one index.
struct FirstPass<'i> {
    index: ComparedIndex<'i>,
    differing: Vec<Address>,
    /// How those documents differ. It counts only if they are not read again.
    unsettled: Tally,
}

impl Comparer<'_, '_> {
    /// Compares the documents of these ids with each index, and counts them as checked.
    pub async fn compare_ids(
        &mut self,
        ids: Vec<Key>,
        indices: &[ComparedIndex<'_>],
    ) -> Result<()> {
        self.compare_from_source(ids, indices, Coverage::Whole)
            .await
    }

    /// Compares the documents of these ids with the live index, and counts them as its sample.
    pub async fn compare_sample(&mut self, ids: Vec<Key>, live: ComparedIndex<'_>) -> Result<()> {
        self.compare_from_source(ids, &[live], Coverage::Sample)
            .await
    }

    async fn compare_from_source(
        &mut self,
        ids: Vec<Key>,
        indices: &[ComparedIndex<'_>],
        coverage: Coverage,
    ) -> Result<()> {
        let mut passes = Vec::new();
        for &index in indices {
            passes.push(FirstPass {
                index,
                differing: Vec::new(),
                unsettled: Tally::default(),
            });
        }

        let mut queue = VecDeque::from(ids);
        while !queue.is_empty() {
            self.compare_next_batch(&mut queue, &mut passes, coverage)
                .await?;
        }

        for FirstPass {
            index,
            differing,
            unsettled,
        } in passes
        {
            match index {
                ComparedIndex::Live(_) if differing.len() > DIFFERS_BY_DESIGN => {
                    self.result.tally.merge(&unsettled);
                }
                ComparedIndex::Live(_) | ComparedIndex::Audited(_) => {
                    self.read_again(index, &differing, OtherRoute::IsMisrouted)
                        .await?;
                }
                ComparedIndex::Own(_) => {
                    self.read_again(index, &differing, OtherRoute::IsExtra)
                        .await?
                }
            }
        }
        Ok(())
    }

    async fn compare_next_batch(
        &mut self,
        queue: &mut VecDeque<Key>,
        passes: &mut [FirstPass<'_>],
        coverage: Coverage,
    ) -> Result<()> {
        let documents = self.build_next(queue).await?;
        let mut chunk = Vec::new();
        let mut chunk_bytes = 0;
        for (key, built) in documents.render(self.rules.as_of) {
            match built {
                Built::Document(json) => {
                    chunk_bytes += json.len() + BYTES_PER_DOCUMENT;
                    chunk.push(comparer::expected(&documents, key, json));
                }
                Built::Rejected(rejection) => self.result.unbuildable.push(rejection),
                Built::Absent => {}
            }
            if chunk_bytes > CHUNK_BYTES {
                self.compare_chunk(&chunk, passes, coverage).await?;
                chunk.clear();
                chunk_bytes = 0;
            }
        }
        self.compare_chunk(&chunk, passes, coverage).await?;

        if coverage == Coverage::Whole {
            let declined = documents.declined_addresses();
            for pass in passes {
                self.look_for_declined(pass, declined.clone()).await?;
            }
        }
        Ok(())
    }

    /// Finds the documents that an index has although the transform gives none for their rows. A
    /// scan for extra documents cannot, since it only asks whether a row exists.
    async fn look_for_declined(
        &mut self,
        pass: &mut FirstPass<'_>,
        mut addresses: Vec<Address>,
    ) -> Result<()> {
        let mut done = 0;
        while done < addresses.len() {
            let page = self
                .fetch_page_under_any_route(pass.index, &mut addresses[done..])
                .await?;
            for (stored, address) in page.iter().zip(&addresses[done..]) {
                let side = pass.index.side();
                if let Some(finding) =
                    findings::judge(self.rules, side, address, None, stored.as_ref())
                {
                    pass.unsettled.record(&finding);
                    pass.differing.push(address.clone());
                }
            }
            done += page.len();
        }
        Ok(())
    }

    async fn compare_chunk(
        &mut self,
        chunk: &[Expected],
        passes: &mut [FirstPass<'_>],
        coverage: Coverage,
    ) -> Result<()> {
        for pass in passes {
            let mut addresses: Vec<Address> = chunk
                .iter()
                .map(|expected| expected.address.clone())
                .collect();
            let mut done = 0;
            while done < chunk.len() {
                let page = self
                    .fetch_page_under_any_route(pass.index, &mut addresses[done..])
                    .await?;
                for stored in &page {
                    self.compare_one(pass, &addresses[done], &chunk[done], stored.as_ref());
                    done += 1;
                }
            }
        }

        let tally = &mut self.result.tally;
        match coverage {
            Coverage::Sample => *tally.live_sample.get_or_insert(0) += chunk.len() as i64,
            Coverage::Whole => {
                for expected in chunk {
                    tally.count(findings::bucket(self.rules, &expected.json).as_deref());
                }
            }
        }
        Ok(())
    }

    fn compare_one(
        &mut self,
        pass: &mut FirstPass<'_>,
        address: &Address,
        expected: &Expected,
        stored: Option<&StoredDocument>,
    ) {
        let side = pass.index.side();
        *self.result.found.entry(side).or_default() += i64::from(stored.is_some());

        let Some(finding) = findings::judge(self.rules, side, address, Some(expected), stored)
        else {
            return;
        };
        if finding.is_of_form_alone() {
            // No change on its way explains a difference of form.
            self.result.tally.record(&finding);
        } else {
            pass.unsettled.record(&finding);
            pass.differing.push(address.clone());
        }
    }

    /// Fetches a page, as `fetch_page` does. Another indexer may route its documents otherwise, so
    /// its index is searched for those that are absent. Their addresses are changed to where they are.
    async fn fetch_page_under_any_route(
        &mut self,
        index: ComparedIndex<'_>,
        addresses: &mut [Address],
    ) -> Result<Vec<Option<StoredDocument>>> {
        let page = self.fetch_page(index, addresses).await?;
        if index.side() == Side::Own {
            return Ok(page);
        }

        let absent: Vec<usize> = (0..page.len())
            .filter(|&position| page[position].is_none())
            .collect();
        let absent_ids: Vec<&str> = absent
            .iter()
            .map(|&position| addresses[position].id.as_str())
            .collect();
        let copies = index.reader().search_copies(&absent_ids).await?;

        let mut has_found_some = false;
        for position in absent {
            let nearest = copies.nearest(&addresses[position]);
            if nearest != addresses[position] {
                addresses[position] = nearest;
                has_found_some = true;
            }
        }
        if !has_found_some {
            return Ok(page);
        }
        self.fetch_page(index, &addresses[..page.len()]).await
    }
}
