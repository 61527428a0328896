//! Goes through the addresses that an index holds, to find those that it should not.

use super::comparer::{Comparer, Elsewhere};
use crate::{document::address::Address, fault::Result, verify::tally::Side};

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
        (hits, next) = indexer.engine.written_between(comparer.index(side), shard, after, until).await?;
        let roots = comparer.roots(&hits).await?;
        let (mut kept, mut expired, mut misrouted, mut candidates) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for hit in hits {
            let Some(root) = roots.get(&hit.id) else {
                candidates.push(hit);
                continue;
            };
            match (root.has_expired(&indexer.layout.plan, comparer.rules.as_of), side) {
                (false, _) if root.route == hit.route => kept.push(root.key.clone()),
                (false, Side::Live) => misrouted.push((Address { route: root.route.clone(), ..hit.clone() }, hit)),
                (true, Side::Own) => expired.push(hit),
                _ => candidates.push(hit),
            }
        }
        // One copy has been compared in the document's place, and only further ones are extra.
        let ids: Vec<_> = misrouted.iter().map(|(_, hit)| hit.id.as_str()).collect();
        let copies = indexer.engine.copies(comparer.index(side), &ids).await?;
        let further = misrouted.into_iter().filter(|(wanted, hit)| copies.nearest(wanted) != *hit);
        candidates.extend(further.map(|(_, hit)| hit));
        comparer.tally.expired += expired.len() as i64;
        comparer.rewrite(&expired).await;
        comparer.second_look(side, &candidates, Elsewhere::IsExtra).await?;
        if values {
            comparer.compare(kept).await?;
        }
    }
    Ok(())
}
