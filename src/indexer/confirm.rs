//! Settles suspects, once every change from before they were found has been indexed.

use super::{comparer::Comparer, queue};
use crate::{
    api::Reason,
    document::address::Address,
    fault::{Fault, Result},
    protocol::records::{LastWrite, Suspect},
    search::bulk::Bulk,
    verify::tally::{Difference, Finding, Side},
};

const CHUNK: usize = 2000;

pub async fn settle(comparer: &mut Comparer<'_, '_>, step: &str) -> Result<()> {
    let suspects = comparer.indexer.ledger.suspects(step).await?;
    let suspects = suspects.ok_or_else(|| {
        Fault::new(
            Reason::SearchUnavailable,
            "The ledger has lost a step's suspects.",
        )
    })?;
    for side in [Side::Own, Side::Live] {
        let of_side: Vec<_> = suspects
            .iter()
            .filter(|suspect| suspect.finding.side == side)
            .collect();
        for chunk in of_side.chunks(CHUNK) {
            let findings = confirmed(comparer, side, chunk).await?;
            findings
                .iter()
                .for_each(|finding| comparer.tally.record(finding));
            if comparer.rules.repair && side == Side::Own {
                repair(comparer, &findings).await?;
            }
        }
    }
    Ok(())
}

fn addresses(findings: &[&Finding]) -> Vec<Address> {
    findings.iter().map(|finding| finding.address()).collect()
}

/// A difference counts only if its document has not been written since.
async fn confirmed<'s>(
    comparer: &mut Comparer<'_, '_>,
    side: Side,
    suspects: &[&'s Suspect],
) -> Result<Vec<&'s Finding>> {
    let (indexer, plan) = (comparer.indexer, &comparer.indexer.layout.plan);
    let all: Vec<_> = suspects
        .iter()
        .map(|suspect| suspect.finding.address())
        .collect();
    // The queue is read first: a document that has left it by then has been written since.
    let waiting = queue::among(
        indexer,
        &Vec::from_iter(all.iter().map(|address| address.id.as_str())),
    )
    .await?;
    let stored = indexer
        .engine
        .get(comparer.index(side), &all, false)
        .await?;
    let now = comparer.stamped(side, &all, stored).await?;
    let ticket = indexer.ticket(&[]).await?;
    let highest = plan.write_version(ticket.number);
    let is_ahead = now
        .iter()
        .filter_map(|(_, stored)| stored.as_ref())
        .any(|stored| stored.version > highest);
    comparer.tally.versions_ahead |= is_ahead && side == Side::Own;
    let untouched =
        suspects
            .iter()
            .zip(&now)
            .filter(|(suspect, (stamp, _))| match (suspect.stamp, *stamp) {
                // The engine forgets a delete after a while.
                (LastWrite::Deleted(before), LastWrite::Deleted(after)) => after <= before,
                (before, after) => before == after,
            });
    let mut findings: Vec<_> = untouched.map(|(suspect, _)| &suspect.finding).collect();

    let mut of_presence = findings.clone();
    of_presence
        .retain(|finding| matches!(finding.difference, Difference::Missing | Difference::Extra));
    let mut roots = comparer.roots(&addresses(&of_presence)).await?;
    roots.retain(|_, root| !root.has_expired(plan, ticket.seconds()));
    let belongs_there = |finding: &Finding| {
        roots
            .get(&finding.id)
            .is_some_and(|root| root.route == finding.route)
    };
    findings.retain(|finding| finding.difference != Difference::Missing || belongs_there(finding));

    if side == Side::Own {
        let is_a_vector = |path: &String| {
            indexer
                .config
                .embeddings
                .iter()
                .any(|embedding| embedding.field == *path)
        };
        findings.retain(|finding| match &finding.difference {
            Difference::Values(paths) => {
                !(waiting.contains(finding.id.as_str()) && paths.iter().all(is_a_vector))
            }
            _ => true,
        });
        let ids: Vec<_> = findings.iter().map(|finding| finding.id.clone()).collect();
        let mut rejections = indexer.ledger.rejections(&ids).await?.into_iter();
        // A rejected document is counted as such, whether it has left the index or `onReject: Keep` holds it there.
        let has_no_row = |finding: &Finding| {
            finding.difference == Difference::Extra && !roots.contains_key(&finding.id)
        };
        findings.retain(|finding| rejections.next().flatten().is_none() || has_no_row(finding));
    }
    Ok(findings)
}

async fn repair(comparer: &mut Comparer<'_, '_>, findings: &[&Finding]) -> Result<()> {
    let (indexer, addresses) = (comparer.indexer, addresses(findings));
    let mut impossible = Bulk::default();
    for address in addresses
        .iter()
        .filter(|address| indexer.layout.plan.key_of(&address.id).is_none())
    {
        impossible.delete(address, None);
    }
    indexer
        .engine
        .bulk_all(&indexer.write_alias, impossible, false)
        .await?;
    comparer.rewrite(&addresses).await;
    Ok(())
}
