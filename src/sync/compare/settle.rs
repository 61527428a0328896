//! Settles suspects where nothing tells which changes have been indexed, as in `indexpipe audit`.
//!
//! The caller waits for as long as a change may take, and then has the suspects read again.

use std::collections::BTreeMap;

use super::{
    comparer::{ComparedIndex, Comparer},
    confirm::has_been_written,
    findings::{Digest, SuspectedDifference},
    second_read::OtherRoute,
};
use crate::{
    document::address::Address,
    fault::Result,
    protocol::records::LastWrite,
    verify::tally::{Difference, Finding, Side},
};

/// What is kept of a suspect while it waits. It is small, so that many can wait.
#[derive(Clone, Debug)]
pub struct Pending {
    pub address: Address,
    is_extra: bool,
    last_write: LastWrite,
    source_digest: Option<Digest>,
}

impl From<&SuspectedDifference> for Pending {
    fn from(suspected: &SuspectedDifference) -> Self {
        let finding = &suspected.suspect.finding;
        Self {
            address: finding.address(),
            is_extra: finding.difference == Difference::Extra,
            last_write: suspected.suspect.stamp,
            source_digest: suspected.source_digest,
        }
    }
}

/// What became of some suspects. Those that no longer differ are in neither list.
#[derive(Default)]
pub struct Settlement {
    pub lasting: Vec<Finding>,
    /// These differ again, but both their row and their document have changed meanwhile. Each may
    /// have been right for a moment, so they need another wait.
    pub changing: Vec<Pending>,
}

impl Comparer<'_, '_> {
    /// Reads suspects again, and tells which of them are real differences.
    pub async fn settle(
        mut self,
        index: ComparedIndex<'_>,
        suspects: &[Pending],
    ) -> Result<Settlement> {
        let mut extra = Vec::new();
        let mut others = Vec::new();
        for suspect in suspects {
            if suspect.is_extra || index.side() == Side::Own {
                extra.push(suspect.address.clone());
            } else {
                others.push(suspect.address.clone());
            }
        }
        self.read_again(index, &extra, OtherRoute::IsExtra).await?;
        self.read_again(index, &others, OtherRoute::IsMisrouted)
            .await?;

        let mut earlier: BTreeMap<&Address, &Pending> = suspects
            .iter()
            .map(|suspect| (&suspect.address, suspect))
            .collect();
        let mut settlement = Settlement::default();
        for suspected in self.finish().suspects {
            let later = Pending::from(&suspected);
            let Some(earlier) = earlier.remove(&later.address) else {
                continue;
            };
            if is_lasting(earlier, &later) {
                settlement.lasting.push(suspected.suspect.finding);
            } else {
                settlement.changing.push(later);
            }
        }
        Ok(settlement)
    }
}

/// Judges a document that differed at the start of the wait, and differs at its end.
///
/// If the row has stayed the same, the indexer has had all that time to write it. If the document has
/// stayed the same, it has been out of date for all that time.
fn is_lasting(earlier: &Pending, later: &Pending) -> bool {
    let has_same_row = earlier.source_digest == later.source_digest;
    let has_same_document = !has_been_written(earlier.last_write, later.last_write);
    has_same_row || has_same_document
}
