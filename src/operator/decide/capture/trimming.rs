//! Rule 9: an event holds a row's content, so it leaves Kafka once every running revision has indexed it.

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

const EVERY: Duration = Duration::from_secs(30);

pub fn take_replies(pass: &mut Pass) {
    let is_a_trim = |action: &Action| matches!(action, Action::Kafka(KafkaAction::Trim { .. }));
    let last = pass
        .observed
        .performed
        .iter()
        .rfind(|(command, _)| is_a_trim(&command.action));
    if let Some((_, reply)) = last {
        pass.memory.trimming.fault = reply.clone().err();
    }
}

pub fn decide(pass: &mut Pass) {
    if !pass.view().is_older(pass.memory.trimming.noted_at, EVERY) {
        return;
    }
    pass.memory.trimming.noted_at = Some(pass.now);
    if !pass.state.revisions.is_empty() && pass.state.revisions.iter().all(Revision::is_frozen) {
        // Should one of them run again, it starts from the topic's end.
        return pass.act(
            Area::Trimming,
            KafkaAction::Trim {
                topic: pass.names.changes_topic(),
                before: None,
            },
        );
    }
    let present = indexed(pass.view());
    let committed = present
        .iter()
        .map(|(topic, offsets)| (topic.clone(), offsets.committed.clone()));
    let earlier = std::mem::replace(&mut pass.memory.trimming.committed, committed.collect());
    for (topic, offsets) in present {
        if let Some(before) = earlier
            .get(&topic)
            .and_then(|earlier| new_start(earlier, &offsets))
        {
            pass.act(
                Area::Trimming,
                KafkaAction::Trim {
                    topic,
                    before: Some(before),
                },
            );
        }
    }
}

/// By topic, with the offsets that its slowest reader has committed. A topic is left out if some reader's are unknown.
fn indexed(view: View) -> BTreeMap<String, Offsets> {
    let mut topics = BTreeMap::new();
    let Some(seen) = view.observed.offsets.fresh() else {
        return topics;
    };
    let mut of_changes = Vec::new();
    // Any other revision that is joining starts from the topic's end.
    let has_a_position = |revision: &&Revision| {
        revision.is_following() || revision.rejoin() == Some(Rejoin::FromItsOffsets)
    };
    for revision in view.state.captured().filter(has_a_position) {
        let Some(offsets) = seen.get(&revision.id) else {
            return BTreeMap::new();
        };
        topics.insert(view.names.work_topic(&revision.id), offsets.work.clone());
        of_changes.push(offsets.changes.clone());
    }
    let slowest = |one: Offsets, other: Offsets| Offsets {
        committed: least(&one.committed, &other.committed),
        ..one
    };
    topics.extend(
        of_changes
            .into_iter()
            .reduce(slowest)
            .map(|offsets| (view.names.changes_topic(), offsets)),
    );
    topics.retain(|topic, _| topics::partitions(view, topic).is_some());
    topics
}

fn least(one: &[i64], other: &[i64]) -> Vec<i64> {
    one.iter()
        .zip(other)
        .map(|(one, other)| *one.min(other))
        .collect()
}

/// None if nothing is to go. An offset must have been committed at the turn before too, since a commit that comes late
/// after a rebalance can take a group back a little.
fn new_start(earlier: &[i64], offsets: &Offsets) -> Option<Vec<i64>> {
    // An offset past the end belongs to a former topic of this name.
    if offsets
        .committed
        .iter()
        .zip(&offsets.end)
        .any(|(committed, end)| committed > end)
    {
        return None;
    }
    let settled = least(earlier, &offsets.committed);
    let moves = settled
        .iter()
        .zip(&offsets.start)
        .any(|(settled, start)| settled > start);
    moves.then_some(settled)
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
        };
        assert_eq!(new_start(&[5, 2], &offsets([8, 1])), Some(vec![5, 1]));
        assert_eq!(new_start(&[3, 0], &offsets([8, 8])), None);
        assert_eq!(new_start(&[5, 5], &offsets([12, 5])), None);
    }
}
