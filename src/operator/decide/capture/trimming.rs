//! Removes messages from Kafka once every running revision has indexed them. An event holds a row's
//! content, and rule 9 keeps no content longer than the work needs.
//!
//! A message goes only after its offset was seen to be committed at two turns in a row. A commit
//! that comes late after a rebalance can take a consumer group back a little.

use std::{collections::BTreeMap, time::Duration};

use super::topics;
use crate::{
    operator::{
        decide::pass::Pass,
        model::{Action, Area, KafkaAction, View},
    },
    protocol::state::{Rejoin, Revision},
    stream::Offsets,
};

/// The time between two turns of trimming.
const TRIM_EVERY: Duration = Duration::from_secs(30);

/// Remembers whether the last attempt to trim has failed, and why.
pub fn take_replies(pass: &mut Pass) {
    for (command, result) in &pass.observed.performed {
        if let Action::Kafka(KafkaAction::Trim { .. }) = command.action {
            pass.memory.trimming.fault = result.as_ref().err().cloned();
        }
    }
}

/// Trims the changes topic and the work topics, if a turn is due.
pub fn decide(pass: &mut Pass) {
    if !pass
        .view()
        .is_older(pass.memory.trimming.noted_at, TRIM_EVERY)
    {
        return;
    }
    pass.memory.trimming.noted_at = Some(pass.now);

    let revisions = &pass.state.revisions;
    if !revisions.is_empty() && revisions.iter().all(Revision::is_frozen) {
        // If a frozen revision runs again, it starts from the topic's end.
        let remove_all = KafkaAction::Trim {
            topic: pass.names.changes_topic(),
            before: None,
        };
        pass.act(Area::Trimming, remove_all);
        return;
    }

    let committed_at_last_turn = std::mem::take(&mut pass.memory.trimming.committed);
    for (topic, offsets) in slowest_offsets(pass.view()) {
        if let Some(earlier) = committed_at_last_turn.get(&topic)
            && let Some(start) = new_start(earlier, &offsets)
        {
            let trim = KafkaAction::Trim {
                topic: topic.clone(),
                before: Some(start),
            };
            pass.act(Area::Trimming, trim);
        }
        pass.memory
            .trimming
            .committed
            .insert(topic, offsets.committed);
    }
}

/// Returns, for each topic, the offsets that its slowest reader has committed. Returns no topic at
/// all if the offsets of some reader are unknown.
fn slowest_offsets(view: View) -> BTreeMap<String, Offsets> {
    let mut by_topic = BTreeMap::new();
    for revision in view.state.captured() {
        if !has_position(revision) {
            continue;
        }
        let Some(offsets) = view.offsets(revision) else {
            return BTreeMap::new();
        };

        by_topic.insert(view.names.work_topic(&revision.id), offsets.work.clone());
        let slowest = by_topic
            .entry(view.names.changes_topic())
            .or_insert_with(|| offsets.changes.clone());
        slowest.committed = least_by_partition(&slowest.committed, &offsets.changes.committed);
    }

    by_topic.retain(|topic, _| topics::is_ready(view, topic));
    by_topic
}

/// Says whether a revision will go on from its committed offsets. Any other revision that is
/// joining starts from the topic's end.
fn has_position(revision: &Revision) -> bool {
    revision.is_following() || revision.rejoin() == Some(Rejoin::FromItsOffsets)
}

/// Returns the offsets before which a topic's messages can go, or `None` if no message can.
/// `earlier` has the offsets that were committed at the last turn.
fn new_start(earlier: &[i64], offsets: &Offsets) -> Option<Vec<i64>> {
    // An offset past the end belongs to a former topic of this name.
    if is_ahead_anywhere(&offsets.committed, &offsets.end) {
        return None;
    }

    let settled = least_by_partition(earlier, &offsets.committed);
    if !is_ahead_anywhere(&settled, &offsets.start) {
        return None;
    }
    Some(settled)
}

/// Says whether `one` has a higher offset than `other` in some partition.
fn is_ahead_anywhere(one: &[i64], other: &[i64]) -> bool {
    one.iter().zip(other).any(|(one, other)| one > other)
}

fn least_by_partition(one: &[i64], other: &[i64]) -> Vec<i64> {
    one.iter()
        .zip(other)
        .map(|(one, other)| *one.min(other))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_committed_at_two_turns_goes() {
        let offsets = |committed: [i64; 2]| Offsets {
            start: vec![3, 0],
            committed: committed.into(),
            end: vec![9, 9],
            ..Offsets::default()
        };
        assert_eq!(new_start(&[5, 2], &offsets([8, 1])), Some(vec![5, 1]));
        assert_eq!(new_start(&[3, 0], &offsets([8, 8])), None);
        assert_eq!(new_start(&[5, 5], &offsets([12, 5])), None);
    }
}
