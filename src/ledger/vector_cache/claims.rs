//! Makes sure that only one indexer pays for a text.
//!
//! All running revisions see a new text at the same time. So an indexer first creates a claim on
//! the text, which only one indexer can do. The winner renews the claim while it waits for the
//! model, and releases the claim once it has stored the answer.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    index::{VectorCache, decode_record, encode_record},
    vectors::CacheAccess,
};
use crate::{
    api::Embedding,
    document::{address::Address, embedding::TextId},
    fault::Result,
    protocol::cached::TextClaim,
    search::{
        bulk::{Bulk, Item},
        read::StoredDocument,
    },
};

/// A claim that has not been renewed for this long is from an indexer that has gone.
pub const CLAIM_DURATION: Duration = Duration::from_secs(15);

impl VectorCache {
    /// Tries to claim the texts, and returns those that the caller should now send to the model.
    ///
    /// A text is left out if another indexer has claimed it, or if it has been answered meanwhile.
    /// The other indexer's claim is removed if it has lapsed, so that a later call can win the
    /// text.
    pub async fn claim<'a>(
        &self,
        embedding: &Embedding,
        ids: &[&'a TextId],
    ) -> Result<Vec<&'a TextId>> {
        let mut claims = Bulk::default();
        for id in ids {
            claims.create(&claim_address(id), &new_claim());
        }
        let results = self.write(claims).await?;

        let mut won = Vec::new();
        let mut lost = Vec::new();
        for (&id, result) in ids.iter().zip(results) {
            if result == Item::Written {
                won.push(id);
            } else {
                lost.push(id);
            }
        }
        self.remove_lapsed_claims(&lost).await?;

        // The indexer that held a claim before us may have just stored its answer.
        let found = self.look_up(embedding, &won, CacheAccess::ReadOnly).await?;
        let (unanswered, answered): (Vec<_>, Vec<_>) =
            won.into_iter().partition(|id| found[*id].needs_model());
        self.release(&answered).await?;
        Ok(unanswered)
    }

    /// Makes the claims on these texts last for [`CLAIM_DURATION`] from now.
    pub async fn renew(&self, ids: &[&TextId]) -> Result<()> {
        let mut claims = Bulk::default();
        for id in ids {
            claims.index(&claim_address(id), None, &new_claim());
        }
        self.write(claims).await?;
        Ok(())
    }

    /// Removes the claims on these texts.
    pub async fn release(&self, ids: &[&TextId]) -> Result<()> {
        let mut deletes = Bulk::default();
        for id in ids {
            deletes.delete(&claim_address(id), None);
        }
        self.write(deletes).await?;
        Ok(())
    }

    async fn remove_lapsed_claims(&self, ids: &[&TextId]) -> Result<()> {
        let claims = self.get(ids.iter().copied().map(claim_id)).await?;

        let mut deletes = Bulk::default();
        for claim in claims.iter().flatten() {
            if has_lapsed(claim) {
                // The claim stays if its holder renews it before the delete arrives.
                deletes.delete_if_unchanged(&claim.id, claim.sequence, claim.term);
            }
        }
        self.write(deletes).await?;
        Ok(())
    }
}

fn claim_id(id: &TextId) -> String {
    format!("claim-{id}")
}

fn claim_address(id: &TextId) -> Address {
    Address::unrouted(claim_id(id))
}

fn new_claim() -> Vec<u8> {
    encode_record(TextClaim {
        until: Timestamp::now() + CLAIM_DURATION,
    })
}

/// Returns true if the claim's time is up, or if the claim cannot be read.
fn has_lapsed(stored: &StoredDocument) -> bool {
    match decode_record::<TextClaim>(stored) {
        Some(claim) => claim.body.until < Timestamp::now(),
        None => true,
    }
}
