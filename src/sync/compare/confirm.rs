//! Settles a pipeline's suspects, once every change from before they were found has been indexed.
//!
//! Each such change has written its document by then. So a suspect that has not been written since
//! had no change on its way, and is a real difference.
//!
//! A later change can get in the way, though. If a row moves to another category, the earlier rename
//! of its former category no longer leads to it, and only the move's own event writes its document.
//! A later change can also take a document off the list of rejected ones between two reads here. So
//! a suspect that seems real waits for one more marker, which follows any such change.

use std::collections::{HashMap, HashSet};

use super::{
    comparer::{self, ComparedIndex, Comparer},
    findings::SuspectedDifference,
};
use crate::{
    document::{address::Address, assemble::Root},
    fault::Result,
    protocol::records::{LastWrite, Suspect},
    sync::vectors::Vectors,
    verify::tally::{Difference, Finding, Side},
};

const SUSPECTS_AT_ONCE: usize = 2000;

impl Comparer<'_, '_> {
    /// Tallies those suspects of this index that are real differences, and returns their addresses.
    /// Those that need another marker become suspects of this step.
    pub async fn confirm(
        &mut self,
        index: ComparedIndex<'_>,
        suspects: &[Suspect],
    ) -> Result<Vec<Address>> {
        let of_index: Vec<&Suspect> = suspects
            .iter()
            .filter(|suspect| suspect.finding.side == index.side())
            .collect();
        let mut addresses = Vec::new();
        for chunk in of_index.chunks(SUSPECTS_AT_ONCE) {
            for suspect in self.lasting_suspects(index, chunk).await? {
                if suspect.has_outlasted_a_marker {
                    self.result.tally.record(&suspect.finding);
                    addresses.push(suspect.finding.address());
                } else {
                    self.keep_for_another_marker(suspect);
                }
            }
        }
        Ok(addresses)
    }

    fn keep_for_another_marker(&mut self, suspect: &Suspect) {
        self.result.suspects.push(SuspectedDifference {
            suspect: Suspect {
                has_outlasted_a_marker: true,
                ..suspect.clone()
            },
            source_digest: None,
        });
    }

    /// Returns the suspects that nothing has explained since they were found.
    async fn lasting_suspects<'s>(
        &mut self,
        index: ComparedIndex<'_>,
        suspects: &[&'s Suspect],
    ) -> Result<Vec<&'s Suspect>> {
        let mut suspects = suspects.to_vec();
        let is_own = index.side() == Side::Own;

        // The queue is read before the index: a document that has left the queue by now has been
        // written since, and the index shows that.
        if is_own && let Some(vectors) = &self.context.vectors {
            let queued = queued_ids(vectors, &suspects).await?;
            suspects.retain(|suspect| {
                !(queued.contains(&suspect.finding.id)
                    && differs_only_in_vectors(&suspect.finding, vectors))
            });
        }

        let mut lasting = self.not_written_since(index, &suspects).await?;

        // A row that has gone since needs no document. In a routed plan its delete goes to the
        // routes that its event told, so the suspect's own address may show no write.
        let roots = self.current_roots(&lasting).await?;
        lasting.retain(|Suspect { finding, .. }| {
            finding.difference != Difference::Missing || belongs_at_its_address(finding, &roots)
        });

        if is_own {
            lasting = self.without_rejected(lasting, &roots).await?;
        }
        Ok(lasting)
    }

    async fn not_written_since<'s>(
        &mut self,
        index: ComparedIndex<'_>,
        suspects: &[&'s Suspect],
    ) -> Result<Vec<&'s Suspect>> {
        let addresses: Vec<Address> = suspects
            .iter()
            .map(|suspect| suspect.finding.address())
            .collect();
        let stored = index.reader().fetch_metadata(&addresses).await?;
        for document in stored.iter().flatten() {
            self.note_version(index, document);
        }
        let last_writes = comparer::last_writes(index, &addresses, &stored).await?;

        let mut unwritten = Vec::new();
        for (suspect, last_write) in suspects.iter().zip(last_writes) {
            if !has_been_written(suspect.stamp, last_write) {
                unwritten.push(*suspect);
            }
        }
        Ok(unwritten)
    }

    /// Returns the rows of the missing and the extra documents, as far as they should have a document
    /// at this moment.
    async fn current_roots(&self, suspects: &[&Suspect]) -> Result<HashMap<String, Root>> {
        let mut addresses = Vec::new();
        for Suspect { finding, .. } in suspects {
            if matches!(finding.difference, Difference::Missing | Difference::Extra) {
                addresses.push(finding.address());
            }
        }
        let now = self.context.source.ticket(&[]).await?.seconds();
        let mut roots = self.roots_by_id(&addresses).await?;
        roots.retain(|_, root| !root.has_expired(self.context.plan(), now));
        Ok(roots)
    }

    /// A rejected document counts as rejected, whether it has left the index or `onReject: Keep` holds
    /// it there. One whose row has gone is extra all the same.
    async fn without_rejected<'s>(
        &self,
        suspects: Vec<&'s Suspect>,
        roots: &HashMap<String, Root>,
    ) -> Result<Vec<&'s Suspect>> {
        let ids: Vec<String> = suspects
            .iter()
            .map(|suspect| suspect.finding.id.clone())
            .collect();
        let rejections = self.context.ledger.rejections(&ids).await?;

        let mut kept = Vec::new();
        for (suspect, rejection) in suspects.into_iter().zip(rejections) {
            let finding = &suspect.finding;
            let has_lost_its_row =
                finding.difference == Difference::Extra && !roots.contains_key(&finding.id);
            if rejection.is_none() || has_lost_its_row {
                kept.push(suspect);
            }
        }
        Ok(kept)
    }
}

pub(super) fn has_been_written(before: LastWrite, after: LastWrite) -> bool {
    match (before, after) {
        // The engine forgets a delete after a while, so a lower version is no sign of a write.
        (LastWrite::Deleted(before), LastWrite::Deleted(after)) => after > before,
        _ => after != before,
    }
}

async fn queued_ids(vectors: &Vectors, suspects: &[&Suspect]) -> Result<HashSet<String>> {
    let ids: Vec<String> = suspects
        .iter()
        .map(|suspect| suspect.finding.id.clone())
        .collect();
    let entries = vectors.store.queued(&ids).await?;
    let queued = ids
        .into_iter()
        .zip(entries)
        .filter(|(_, entry)| entry.is_some());
    Ok(queued.map(|(id, _)| id).collect())
}

fn differs_only_in_vectors(finding: &Finding, vectors: &Vectors) -> bool {
    match &finding.difference {
        Difference::Values(paths) => paths.iter().all(|path| vectors.is_vector_field(path)),
        Difference::Missing | Difference::Extra => false,
    }
}

fn belongs_at_its_address(finding: &Finding, roots: &HashMap<String, Root>) -> bool {
    roots
        .get(&finding.id)
        .is_some_and(|root| root.route == finding.route)
}
