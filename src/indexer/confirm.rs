//! Settles suspects, once every change from before they were found has been indexed.

use std::collections::HashSet;

use super::{comparer::Comparer, writer::Purpose};
use crate::{
    api::Reason,
    document::key::Key,
    fault::{Fault, Result},
    protocol::records::{Rejection, Stamp, Suspect},
    search::{bulk::Bulk, ledger::Kind},
    verify::tally::{Difference, Finding, Side},
};

const CHUNK: usize = 2000;

pub async fn settle(comparer: &mut Comparer<'_, '_>, step: &str) -> Result<()> {
    let suspects = comparer.indexer.ledger.get::<Vec<Suspect>>(Kind::Suspects, &[step]).await?.pop().flatten();
    let suspects =
        suspects.ok_or_else(|| Fault::new(Reason::SearchUnavailable, "The ledger has lost a step's suspects."))?;
    for side in [Side::Own, Side::Live] {
        let of_side: Vec<_> = suspects.iter().filter(|suspect| suspect.finding.side == side).collect();
        for chunk in of_side.chunks(CHUNK) {
            let findings = confirmed(comparer, side, chunk).await?;
            findings.iter().for_each(|finding| comparer.tally.record(finding));
            if comparer.rules.repair && side == Side::Own {
                repair(comparer, &findings).await?;
            }
        }
    }
    Ok(())
}

fn ids<'a>(findings: &[&'a Finding]) -> Vec<&'a str> {
    findings.iter().map(|finding| finding.id.as_str()).collect()
}

/// A difference counts only if its document has not been written since.
async fn confirmed<'s>(
    comparer: &mut Comparer<'_, '_>,
    side: Side,
    suspects: &[&'s Suspect],
) -> Result<Vec<&'s Finding>> {
    let indexer = comparer.indexer;
    let all: Vec<_> = suspects.iter().map(|suspect| &suspect.finding).collect();
    let stored = indexer.engine.get(comparer.index(side), &ids(&all), false).await?;
    let now = comparer.stamped(side, &ids(&all), stored).await?;
    let ticket = indexer.reader.ticket(&[]).await?;
    let is_ahead = now.iter().filter_map(|(_, stored)| stored.as_ref()).any(|stored| stored.version > ticket.version());
    comparer.tally.versions_ahead |= is_ahead && side == Side::Own;
    let untouched = suspects.iter().zip(&now).filter(|(suspect, (stamp, _))| match (suspect.stamp, *stamp) {
        // The engine forgets a delete after a while.
        (Stamp::Deleted(before), Stamp::Deleted(after)) => after <= before,
        (before, after) => before == after,
    });
    let mut findings: Vec<_> = untouched.map(|(suspect, _)| &suspect.finding).collect();

    let missing: Vec<_> =
        findings.iter().copied().filter(|finding| finding.difference == Difference::Missing).collect();
    let roots = comparer.writer.builder.present(comparer.keys(&ids(&missing))).await?;
    let kept = roots.iter().filter(|root| !root.has_expired(&indexer.layout.plan, ticket.micros / 1_000_000));
    let still_there: HashSet<_> = kept.map(|root| root.key.id()).collect();
    findings.retain(|finding| finding.difference != Difference::Missing || still_there.contains(&finding.id));

    if side == Side::Own {
        let mut rejections = indexer.ledger.get::<Rejection>(Kind::Rejected, &ids(&findings)).await?.into_iter();
        findings.retain(|finding| rejections.next().flatten().is_none() || finding.difference == Difference::Extra);
    }
    Ok(findings)
}

async fn repair(comparer: &mut Comparer<'_, '_>, findings: &[&Finding]) -> Result<()> {
    let (indexer, ids) = (comparer.indexer, ids(findings));
    let mut impossible = Bulk::default();
    ids.iter()
        .filter(|id| Key::from_id(id, &indexer.layout.plan.id).is_none())
        .for_each(|id| impossible.delete(id, None));
    indexer.engine.bulk_all(&indexer.write_alias, impossible, false).await?;
    let keys = comparer.keys(&ids);
    comparer.writer.sync(keys, None, Purpose::Change).await;
    Ok(())
}
