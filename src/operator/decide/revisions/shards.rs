//! Rule 8 for shards: each shows that it is the same one as before, and has not gone back.
//!
//! A snapshot that is restored over an index, or a primary that is forced onto an empty or a stale
//! copy, leaves the index's name and UUID as they were. But the shard then has another history.

use std::time::Duration;

use crate::{
    api::Reason,
    fault::{Fault, Result},
    operator::{
        decide::{gaps, pass::Pass},
        model::SearchObservation,
    },
    protocol::{
        fingerprint::Subject,
        state::{IndexPosition, Revision, ShardPosition},
    },
    search::{indices::IndexInfo, shards::Shards},
};

/// An index whose shards are all there can fail a search now and then, as when the engine is busy.
const REPORT_FAILING_SEARCHES_AFTER: Duration = Duration::from_secs(15);

/// Notes how the pipeline's indices stand, and opens a gap for each one that has a break.
pub fn decide(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };

    // The ledger lists rejected documents, and the cache has vectors, for every revision.
    let joined = pass.positions_where(Revision::has_joined);
    let mut watched = vec![
        (pass.names.ledger_index(), joined.clone()),
        (pass.names.vector_cache_index(), joined.clone()),
    ];
    for position in joined {
        let index = pass.names.index(&pass.state.revisions[position].id);
        watched.push((index, vec![position]));
    }

    // An index that is missing has a gap of its own, and the next index of its name starts afresh.
    watched.retain(|(index, users)| search.indices.has(index) && !users.is_empty());
    let positions = &mut pass.state.index_positions;
    positions.retain(|known, _| watched.iter().any(|(index, _)| index == known));

    for (index, users) in watched {
        let (Some(info), Some(shards)) = (search.indices.get(&index), search.shards.get(&index))
        else {
            continue;
        };
        let earlier = pass.state.index_positions.remove(&index);
        let cause = earlier
            .as_ref()
            .and_then(|earlier| find_break(&index, earlier, info, shards));
        if let Some(cause) = &cause {
            gaps::open_in(pass, &users, cause);
        }
        let position = moved_on(earlier.unwrap_or_default(), info, shards);
        pass.state.index_positions.insert(index, position);
    }
}

/// Fails if readers cannot search all of a revision's index.
pub fn require_searchable(pass: &mut Pass, index: &str, search: &SearchObservation) -> Result<()> {
    let Some(fault) = search.count_faults.get(index) else {
        pass.memory.unsearchable_since.remove(index);
        return Ok(());
    };

    if search.shards_fault.is_none() && search.all_shards(index).is_none() {
        let message = format!(
            "A shard of {index} is away, so readers get only a part of the index. Bring its node \
             back. GET _cluster/allocation/explain says why the shard is not allocated."
        );
        return Err(Fault::new(Reason::ShardUnavailable, message));
    }

    let since = *pass
        .memory
        .unsearchable_since
        .entry(index.into())
        .or_insert(pass.now);
    if pass.view().since(since) < REPORT_FAILING_SEARCHES_AFTER {
        return Ok(());
    }
    Err(Fault::new(
        fault.reason,
        format!("{index} cannot be searched. {fault}"),
    ))
}

/// Returns the cause of a gap if the index or one of its shards does not go on from `earlier`.
fn find_break(
    index: &str,
    earlier: &IndexPosition,
    info: &IndexInfo,
    shards: &Shards,
) -> Option<String> {
    if earlier.uuid != info.uuid() {
        return Some(Subject::Index(index.into()).change());
    }
    if earlier.history != info.history() {
        return Some(format!("a snapshot was restored over {index}"));
    }

    for (number, shard) in shards {
        let Some(earlier) = earlier.shards.get(number) else {
            continue;
        };
        if earlier.history != shard.history {
            return Some(format!(
                "shard {number} of {index} was restored, or was forced onto an empty or a stale copy"
            ));
        }
        if shard.highest < earlier.replicated {
            return Some(format!(
                "shard {number} of {index} has lost writes that it had acknowledged"
            ));
        }
    }
    None
}

/// Returns the index's position now. A shard that is away keeps the position that it had.
fn moved_on(mut position: IndexPosition, info: &IndexInfo, shards: &Shards) -> IndexPosition {
    position.uuid = info.uuid().into();
    position.history = info.history().into();
    for (&number, shard) in shards {
        let now = ShardPosition {
            history: shard.history.clone(),
            replicated: shard.replicated,
        };
        position.shards.insert(number, now);
    }
    position
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::shards::Shard;

    fn shards(history: &str, highest: i64, replicated: i64) -> Shards {
        let shard = Shard {
            history: history.into(),
            highest,
            replicated,
            stored: 0,
        };
        Shards::from([(0, shard)])
    }

    #[test]
    fn a_failover_may_lose_only_the_writes_that_no_replica_had() {
        let info = IndexInfo::default();
        let position = moved_on(IndexPosition::default(), &info, &shards("a", 12, 10));
        let position = moved_on(position, &info, &Shards::new());
        let breaks = |shards| find_break("i", &position, &info, &shards).is_some();

        assert!(!breaks(Shards::new()));
        assert!(!breaks(shards("a", 10, 10)));
        assert!(breaks(shards("a", 9, 9)));
        assert!(breaks(shards("b", 50, 50)));
    }
}
