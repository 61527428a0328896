//! Settles a pipeline's suspects, once every change from before they were found has been indexed.
//!
//! Each such change has written its document by then. So a suspect that has not been written since
//! had no change on its way, and is a real difference.
//!
//! A later change can get in the way, though. If a row moves to another category, the earlier rename
//! of its former category no longer leads to it, and only the move's own event writes its document.
//! A later change can also take a document off the list of rejected ones between two reads here. So
//! a suspect that seems real waits for one more marker, which follows any such change.
//!
//! Only a write of ours explains a suspect. Otherwise a client that keeps rewriting a document
//! would hide that document from every comparison. So a suspect that was written with an unlikely
//! version is read again, and is real if that happens to it twice.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem,
};

use super::{
    comparer::{self, ComparedIndex, Comparer},
    findings::SuspectedDifference,
    second_read::OtherRoute,
};
use crate::{
    document::{
        address::Address,
        assemble::Root,
        plan::Plan,
        version::{TicketNumber, Version},
    },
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
                    self.keep(Suspect {
                        has_outlasted_a_marker: true,
                        ..suspect
                    });
                }
            }
        }
        Ok(addresses)
    }

    fn keep(&mut self, suspect: Suspect) {
        self.result.suspects.push(SuspectedDifference {
            suspect,
            source_digest: None,
        });
    }

    /// Returns the suspects that nothing has explained since they were found.
    async fn lasting_suspects(
        &mut self,
        index: ComparedIndex<'_>,
        suspects: &[&Suspect],
    ) -> Result<Vec<Suspect>> {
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

        let writes = self.writes_now(index, &suspects).await?;
        let ticket = self.context.source.ticket(&[]).await?;
        let mut lasting = Vec::new();
        let mut rewritten = Vec::new();
        for (suspect, (last_write, version)) in suspects.into_iter().zip(writes) {
            if !has_been_written(suspect.stamp, last_write) {
                lasting.push(suspect.clone());
            } else if is_own && is_unlikely(self.context.plan(), suspect, version, ticket.number) {
                rewritten.push(suspect);
            }
        }
        lasting.extend(self.read_rewritten(index, &rewritten).await?);

        // A row that has gone since needs no document. In a routed plan its delete goes to the
        // routes that its event told, so the suspect's own address may show no write.
        let roots = self.current_roots(&lasting, ticket.seconds()).await?;
        lasting.retain(|Suspect { finding, .. }| {
            finding.difference != Difference::Missing || belongs_at_its_address(finding, &roots)
        });

        if is_own {
            lasting = self.without_rejected(lasting, &roots).await?;
        }
        Ok(lasting)
    }

    /// Returns the last write at each suspect's address, with that write's version.
    async fn writes_now(
        &mut self,
        index: ComparedIndex<'_>,
        suspects: &[&Suspect],
    ) -> Result<Vec<(LastWrite, Version)>> {
        let addresses: Vec<Address> = suspects
            .iter()
            .map(|suspect| suspect.finding.address())
            .collect();
        let stored = index.reader().fetch_metadata(&addresses).await?;
        for document in stored.iter().flatten() {
            self.note_version(index, document);
        }
        let last_writes = comparer::last_writes(index, &addresses, &stored).await?;

        let mut writes = Vec::new();
        for (document, last_write) in stored.into_iter().zip(last_writes) {
            let version = match last_write {
                LastWrite::Deleted(version) => version,
                LastWrite::Sequence(_) => document
                    .map(|document| document.version)
                    .unwrap_or_default(),
            };
            writes.push((last_write, version));
        }
        Ok(writes)
    }

    /// Reads the suspects again that were written with an unlikely version. Returns those that
    /// still differ, and to which this has happened before. Any other that differs is a suspect
    /// anew.
    async fn read_rewritten(
        &mut self,
        index: ComparedIndex<'_>,
        rewritten: &[&Suspect],
    ) -> Result<Vec<Suspect>> {
        let earlier: BTreeMap<Address, &Suspect> = rewritten
            .iter()
            .map(|suspect| (suspect.finding.address(), *suspect))
            .collect();
        let addresses: Vec<Address> = earlier.keys().cloned().collect();

        let kept_so_far = mem::take(&mut self.result.suspects);
        self.read_again(index, &addresses, OtherRoute::IsExtra)
            .await?;
        let differing = mem::replace(&mut self.result.suspects, kept_so_far);

        let mut real = Vec::new();
        for SuspectedDifference { mut suspect, .. } in differing {
            let earlier = earlier[&suspect.finding.address()];
            suspect.ticket = earlier.ticket;
            suspect.was_rewritten = true;
            suspect.finding.was_just_written = true;
            if earlier.was_rewritten {
                suspect.has_outlasted_a_marker = true;
                real.push(suspect);
            } else {
                self.keep(suspect);
            }
        }
        Ok(real)
    }

    /// Returns the rows of the missing and the extra documents, as far as they should have a document
    /// `now`, in seconds since 1970.
    async fn current_roots(&self, suspects: &[Suspect], now: i64) -> Result<HashMap<String, Root>> {
        let mut addresses = Vec::new();
        for Suspect { finding, .. } in suspects {
            if matches!(finding.difference, Difference::Missing | Difference::Extra) {
                addresses.push(finding.address());
            }
        }
        let mut roots = self.roots_by_id(&addresses).await?;
        roots.retain(|_, root| !root.has_expired(self.context.plan(), now));
        Ok(roots)
    }

    /// A rejected document counts as rejected, whether it has left the index or `onReject: Keep` holds
    /// it there. One whose row has gone is extra all the same.
    async fn without_rejected(
        &self,
        suspects: Vec<Suspect>,
        roots: &HashMap<String, Root>,
    ) -> Result<Vec<Suspect>> {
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

/// Says whether a write's version comes from no ticket between the suspect's own and the `newest`.
///
/// A write of ours can have a lower version if it was in flight when the suspect was found. But
/// that write has landed by the first marker, so it cannot happen to a suspect twice.
fn is_unlikely(plan: &Plan, suspect: &Suspect, version: Version, newest: TicketNumber) -> bool {
    let is_forgotten_delete = version == Version::default();
    match suspect.ticket {
        Some(oldest) if !is_forgotten_delete => {
            let of_tickets = plan.delete_version(oldest)..plan.delete_version(newest);
            !of_tickets.contains(&version)
        }
        _ => false,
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
