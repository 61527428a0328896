//! Goes through the ids that an index holds, to find the documents that it should not hold.

use super::{
    comparer::{ComparedIndex, Comparer},
    second_read::OtherRoute,
};
use crate::{
    document::{address::Address, key::Key},
    fault::Result,
    protocol::scan::ScanSpan,
    verify::tally::Side,
};

/// A copy in another indexer's index that is not under its row's route.
struct Misrouted {
    found_at: Address,
    belongs_at: Address,
}

impl Comparer<'_, '_> {
    /// Finds the extra documents in a span.
    pub async fn find_extras(&mut self, index: ComparedIndex<'_>, span: ScanSpan) -> Result<()> {
        let mut rest = Some(span);
        while let Some(span) = rest {
            let (addresses, after_page) = index.reader().scan_addresses(span).await?;
            rest = after_page;
            self.set_aside_extras(index, addresses).await?;
        }
        Ok(())
    }

    /// Finds the extra documents in a span, and compares the values of the others.
    pub async fn find_extras_and_compare(
        &mut self,
        index: ComparedIndex<'_>,
        span: ScanSpan,
    ) -> Result<()> {
        let mut rest = Some(span);
        while let Some(span) = rest {
            let (addresses, after_page) = index.reader().scan_addresses(span).await?;
            rest = after_page;
            let keys = self.set_aside_extras(index, addresses).await?;
            self.compare_ids(keys, &[index]).await?;
        }
        Ok(())
    }

    /// Deals with those of these stored documents that have no row, have expired, or are under
    /// another route than their row has. Returns the keys of the others.
    pub(super) async fn set_aside_extras(
        &mut self,
        index: ComparedIndex<'_>,
        addresses: Vec<Address>,
    ) -> Result<Vec<Key>> {
        let roots = self.roots_by_id(&addresses).await?;
        let is_own = index.side() == Side::Own;

        let mut belonging = Vec::new();
        let mut misrouted = Vec::new();
        let mut perhaps_extra = Vec::new();
        for address in addresses {
            let Some(root) = roots.get(&address.id) else {
                perhaps_extra.push(address);
                continue;
            };
            let has_expired = root.has_expired(self.context.plan(), self.rules.as_of);
            if has_expired && is_own {
                // No event tells when a row expires, so its document is no sign of a fault.
                self.result.tally.expired += 1;
                self.result.expired.push(address);
            } else if has_expired {
                perhaps_extra.push(address);
            } else if root.route == address.route {
                belonging.push(root.key.clone());
            } else if is_own {
                perhaps_extra.push(address);
            } else {
                let belongs_at = Address {
                    id: address.id.clone(),
                    route: root.route.clone(),
                };
                misrouted.push(Misrouted {
                    found_at: address,
                    belongs_at,
                });
            }
        }

        perhaps_extra.extend(surplus_copies(index, misrouted).await?);
        self.read_again(index, &perhaps_extra, OtherRoute::IsExtra)
            .await?;
        Ok(belonging)
    }
}

/// One misrouted copy of each document is compared in that document's place, by the pass that starts
/// from the source. Returns the other copies.
async fn surplus_copies(
    index: ComparedIndex<'_>,
    misrouted: Vec<Misrouted>,
) -> Result<Vec<Address>> {
    let ids: Vec<&str> = misrouted
        .iter()
        .map(|copy| copy.found_at.id.as_str())
        .collect();
    let copies = index.reader().search_copies(&ids).await?;

    let mut surplus = Vec::new();
    for Misrouted {
        found_at,
        belongs_at,
    } in misrouted
    {
        if copies.nearest(&belongs_at) != found_at {
            surplus.push(found_at);
        }
    }
    Ok(surplus)
}
