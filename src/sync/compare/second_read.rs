//! Reads documents that seem to differ once more: from the index first, and from the source second.
//!
//! The order matters. If the source were read first, a change could reach the index in between, and
//! the index would seem wrong for being newer. In this order a difference means that the index was
//! behind. Either a change is on its way, or the index is wrong.

use std::collections::{BTreeMap, VecDeque};

use super::{
    comparer::{self, ComparedIndex, Comparer},
    findings::{self, Expected},
};
use crate::{
    document::{address::Address, key::Key},
    fault::Result,
    protocol::records::LastWrite,
    search::read::StoredDocument,
    sync::build::Built,
    verify::tally::Side,
};

/// What it means that a copy is under another route than its row has.
#[derive(Clone, Copy, PartialEq)]
pub enum OtherRoute {
    /// The copy should not be there.
    IsExtra,
    /// It is that document in another indexer's index, which is routed otherwise.
    IsMisrouted,
}

/// What the index had at one address.
struct Fetched<'p> {
    address: &'p Address,
    stored: Option<StoredDocument>,
    last_write: LastWrite,
}

impl Comparer<'_, '_> {
    /// Makes a suspect of each address that still differs.
    pub(super) async fn read_again(
        &mut self,
        index: ComparedIndex<'_>,
        addresses: &[Address],
        other_route: OtherRoute,
    ) -> Result<()> {
        let mut rest = addresses;
        while !rest.is_empty() {
            let stored = self.fetch_page(index, rest).await?;
            let (page, after_page) = rest.split_at(stored.len());
            rest = after_page;

            let last_writes = comparer::last_writes(index, page, &stored).await?;
            let mut fetched_by_id: BTreeMap<&str, Vec<Fetched>> = BTreeMap::new();
            for ((address, stored), last_write) in page.iter().zip(stored).zip(last_writes) {
                let fetched = Fetched {
                    address,
                    stored,
                    last_write,
                };
                fetched_by_id.entry(&address.id).or_default().push(fetched);
            }
            self.compare_with_source(index.side(), fetched_by_id, other_route)
                .await?;
        }
        Ok(())
    }

    async fn compare_with_source(
        &mut self,
        side: Side,
        mut fetched_by_id: BTreeMap<&str, Vec<Fetched<'_>>>,
        other_route: OtherRoute,
    ) -> Result<()> {
        let plan = self.context.plan();
        let mut queue: VecDeque<Key> = fetched_by_id
            .keys()
            .filter_map(|id| plan.key_of(id))
            .collect();
        while !queue.is_empty() {
            let documents = self.build_next(&mut queue).await?;
            for (key, built) in documents.render(self.rules.as_of) {
                let id = plan.id_of(key);
                match built {
                    Built::Document(json) => {
                        let expected = comparer::expected(&documents, key, json);
                        for fetched in fetched_by_id.remove(id.as_str()).unwrap_or_default() {
                            let is_its_copy = expected.address == *fetched.address
                                || other_route == OtherRoute::IsMisrouted;
                            let expected_there = if is_its_copy { Some(&expected) } else { None };
                            self.suspect_if_different(side, &fetched, expected_there);
                        }
                    }
                    // A rejected document counts as rejected, and not as a difference.
                    Built::Rejected(rejection) => {
                        let fetched = fetched_by_id.remove(id.as_str()).unwrap_or_default();
                        // A slow moment has no event of its own, and must not hide the difference.
                        if rejection.timed_out_at.is_some() {
                            let addresses = fetched.iter().map(|fetched| fetched.address.clone());
                            self.result.unread.extend(addresses);
                        }
                    }
                    Built::Absent => {}
                }
            }
        }

        // The source has no document for the ids that are left.
        for fetched in fetched_by_id.values().flatten() {
            self.suspect_if_different(side, fetched, None);
        }
        Ok(())
    }

    fn suspect_if_different(
        &mut self,
        side: Side,
        fetched: &Fetched<'_>,
        expected: Option<&Expected>,
    ) {
        if let Some(finding) = findings::judge(
            self.rules,
            side,
            fetched.address,
            expected,
            fetched.stored.as_ref(),
        ) {
            self.add_suspect(finding, fetched.last_write, expected);
        }
    }
}
