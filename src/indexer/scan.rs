//! Goes through what an index holds, to find the documents that it should not, and those that are wrong.

use std::collections::{BTreeMap, VecDeque};

use openssl::sha::Sha256;

use super::{
    builder::Built,
    comparer::{Comparer, Elsewhere},
    context::Indexer,
    timesheet::Activity,
};
use crate::{
    document::{address::Address, key::Key},
    fault::Result,
    protocol::records::IndexerLoop,
    search::{pager::Pager, window::Window},
    verify::tally::Side,
};

/// Digests take little room, so the source can be read in large batches however large the documents are.
type Digests = BTreeMap<Address, [u8; 32]>;

/// OpenSSL's one-shot call looks the algorithm up each time, which costs more than a document's digest.
fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    hasher.update(bytes);
    hasher.finish()
}

/// With `values`, the documents that do belong there are compared too.
pub async fn scan(
    comparer: &mut Comparer<'_, '_>,
    side: Side,
    shard: usize,
    after: i64,
    until: i64,
    values: bool,
) -> Result<()> {
    let (indexer, mut next) = (comparer.indexer, Some(after));
    while let Some(after) = next {
        let hits;
        (hits, next) = indexer
            .engine
            .written_between(comparer.index(side), shard, after, until)
            .await?;
        let kept = sort_out(comparer, side, hits).await?;
        if values {
            comparer.compare(kept, &[Side::Own]).await?;
        }
    }
    Ok(())
}

/// Our own index holds the very bytes that the builder gave, so only a document with other bytes needs a closer look.
pub async fn compare_in_stored_order(
    comparer: &mut Comparer<'_, '_>,
    shard: usize,
    mut after: i64,
    until: i64,
) -> Result<()> {
    let Indexer {
        engine,
        index,
        health,
        ..
    } = comparer.indexer;
    let mut pager = Pager::default();
    while after < until {
        let (mut window, mut digests) = (
            Window::open(engine, index, shard, after, until).await?,
            Digests::new(),
        );
        while let Some(page) = health
            .during(IndexerLoop::Work, Activity::Engine, window.next(&mut pager))
            .await?
        {
            health.beat(IndexerLoop::Work);
            for stored in page {
                comparer.highest_version = comparer.highest_version.max(Some(stored.version));
                let digest = sha256(stored.json().as_bytes());
                digests.insert(
                    Address {
                        id: stored.id,
                        route: stored.route,
                    },
                    digest,
                );
            }
        }
        after = window.until;
        let differing = take_built(comparer, &mut digests).await?;
        comparer
            .second_look(Side::Own, &differing, Elsewhere::IsExtra)
            .await?;
        let kept = sort_out(comparer, Side::Own, digests.into_keys().collect()).await?;
        // The ranges will count these for being there, which is undone for the rejected ones.
        comparer.tally.checked -= kept.len() as i64;
        comparer.compare(kept, &[Side::Own]).await?;
    }
    Ok(())
}

/// Takes out the addresses for which the source has a document, and gives those where its digest is another.
async fn take_built(
    comparer: &mut Comparer<'_, '_>,
    digests: &mut Digests,
) -> Result<Vec<Address>> {
    let (indexer, plan) = (comparer.indexer, &comparer.indexer.layout.plan);
    let mut queue: VecDeque<_> = digests
        .keys()
        .filter_map(|address| plan.key_of(&address.id))
        .collect();
    let mut differing = Vec::new();
    while !queue.is_empty() {
        let documents = comparer.build(&mut queue).await?;
        for (key, built) in documents.each(indexer, comparer.rules.as_of) {
            let Built::Document(json) = built else {
                continue;
            };
            let address = plan.address_of(key, &None);
            if digests
                .remove(&address)
                .is_some_and(|digest| digest != sha256(&json))
            {
                differing.push(address);
            }
        }
    }
    Ok(differing)
}

/// Deals with the documents that are extra or have expired, and gives the keys of the others.
async fn sort_out(
    comparer: &mut Comparer<'_, '_>,
    side: Side,
    hits: Vec<Address>,
) -> Result<Vec<Key>> {
    let indexer = comparer.indexer;
    let roots = comparer.roots(&hits).await?;
    let (mut kept, mut expired, mut misrouted, mut candidates) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for hit in hits {
        let Some(root) = roots.get(&hit.id) else {
            candidates.push(hit);
            continue;
        };
        match (
            root.has_expired(&indexer.layout.plan, comparer.rules.as_of),
            side,
        ) {
            (false, _) if root.route == hit.route => kept.push(root.key.clone()),
            (false, Side::Live) => misrouted.push((
                Address {
                    route: root.route.clone(),
                    ..hit.clone()
                },
                hit,
            )),
            (true, Side::Own) => expired.push(hit),
            _ => candidates.push(hit),
        }
    }
    // One copy has been compared in the document's place, and only further ones are extra.
    let ids: Vec<_> = misrouted.iter().map(|(_, hit)| hit.id.as_str()).collect();
    let copies = indexer.engine.copies(comparer.index(side), &ids).await?;
    let further = misrouted
        .into_iter()
        .filter(|(wanted, hit)| copies.nearest(wanted) != *hit);
    candidates.extend(further.map(|(_, hit)| hit));
    comparer.tally.expired += expired.len() as i64;
    comparer.rewrite(&expired).await;
    comparer
        .second_look(side, &candidates, Elsewhere::IsExtra)
        .await?;
    Ok(kept)
}
