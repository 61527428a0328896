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

/// How many times a document that keeps changing is read again.
pub const MAX_ROUNDS: u32 = 3;

/// What is kept of a suspect while it waits. It is small, so that many can wait.
#[derive(Clone, Debug)]
pub struct Pending {
    pub address: Address,
    is_extra: bool,
    last_write: LastWrite,
    source_digest: Option<Digest>,
    /// How many waits in a row have ended with `Evidence::Weak`.
    weak_waits: u32,
}

impl From<&SuspectedDifference> for Pending {
    fn from(suspected: &SuspectedDifference) -> Self {
        let finding = &suspected.suspect.finding;
        Self {
            address: finding.address(),
            is_extra: finding.difference == Difference::Extra,
            last_write: suspected.suspect.stamp,
            source_digest: suspected.source_digest,
            weak_waits: 0,
        }
    }
}

/// What became of some suspects. Those that no longer differ are in neither list.
#[derive(Default)]
pub struct Settlement {
    pub lasting: Vec<Finding>,
    /// These differ again, but their row or their document has changed. Each may have been right
    /// for a moment, so they need another wait. So do those that took too long to read.
    pub changing: Vec<Pending>,
    /// How each document in `changing` differs. One that took too long to read has no finding.
    pub unsettled: Vec<Finding>,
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
        let result = self.finish();
        for suspected in result.suspects {
            let mut later = Pending::from(&suspected);
            let Some(earlier) = earlier.remove(&later.address) else {
                continue;
            };
            let evidence = evidence(earlier, &later);
            if evidence == Evidence::Weak {
                later.weak_waits = earlier.weak_waits + 1;
            }
            if evidence == Evidence::Certain || later.weak_waits >= MAX_ROUNDS {
                settlement.lasting.push(suspected.suspect.finding);
            } else {
                settlement.changing.push(later);
                settlement.unsettled.push(suspected.suspect.finding);
            }
        }
        for address in &result.unread {
            settlement.changing.extend(earlier.remove(address).cloned());
        }
        Ok(settlement)
    }
}

/// How well two reads show that a document has been wrong for all the time between them.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Certain,
    /// A row that is deleted and made again, at unlucky moments, looks the same. So this counts only
    /// if every wait ends with it.
    Weak,
    None,
}

/// Judges a document that differed at the start of the wait, and differs at its end.
fn evidence(earlier: &Pending, later: &Pending) -> Evidence {
    let has_same_row = earlier.source_digest == later.source_digest;
    let seems_unwritten = !has_been_written(earlier.last_write, later.last_write);
    // An absent document keeps no lasting trace of having been written and deleted meanwhile.
    let is_absent = matches!(later.last_write, LastWrite::Deleted(_));

    if seems_unwritten && (has_same_row || !is_absent) {
        Evidence::Certain
    } else if seems_unwritten || has_same_row {
        Evidence::Weak
    } else {
        Evidence::None
    }
}
