//! How far each revision has come through the stream.
//!
//! A revision is current as of a marker when the marker has arrived, then the changes topic's end offsets are
//! committed, and then the work topic's, which holds the fan-out of those changes.

use jiff::Timestamp;

use super::topics;
use crate::{
    api::digest,
    operator::{
        decide::{gaps, log, pass::Pass, revisions::life},
        model::{
            Action, Area, Checkpoint, Follower, GroupOffsets, KafkaAction, MarkerOrders, View,
        },
    },
    protocol::{
        fingerprint::Subject,
        state::{Rejoin, Revision},
    },
};

const MAX_CHECKPOINTS: usize = 256;

pub fn marker_orders(view: View) -> MarkerOrders {
    let has_connector = view.observed.connector.last().is_some_and(Option::is_some);
    let is_flowing =
        view.state.joined().next().is_some() || (has_connector && view.state.has_captured());
    let is_on = is_flowing && view.state.capture.reset.is_none() && !view.pipeline.is_deleting();
    MarkerOrders {
        is_on,
        generation: view.memory.stream.generation,
    }
}

pub fn take_replies(pass: &mut Pass) {
    for action in pass.done() {
        if let Action::Kafka(KafkaAction::SkipToEnd { revision, .. }) = action
            && let Some(position) = pass.position(revision)
        {
            life::joined(pass, position);
        }
    }
}

pub fn decide(pass: &mut Pass) {
    take_markers(pass);
    let state = &pass.state;
    pass.memory
        .followers
        .retain(|id, _| state.revision(id).is_some_and(Revision::is_following));
    for position in pass.positions(Revision::is_following) {
        follow(pass, position);
    }
    for position in pass.positions(Revision::is_joining) {
        join(pass, position);
    }
}

fn last_arrival(view: View) -> Option<Timestamp> {
    Some(view.markers()?.last_arrival.as_ref()?.sent_at)
}

fn take_markers(pass: &mut Pass) {
    let arrival = last_arrival(pass.view());
    if arrival > pass.memory.stream.last_arrival {
        pass.memory.stream.last_arrival = arrival;
        pass.memory.stream.unconfirmed_since.get_or_insert(pass.now);
    }
    let losses = pass.view().markers().map_or(0, |markers| markers.losses);
    if losses > pass.memory.stream.losses {
        pass.memory.stream.losses = losses;
        gaps::open(pass, "a marker never came through the connector");
    }
}

fn follow(pass: &mut Pass, position: usize) {
    let id = pass.state.revisions[position].id.clone();
    let Some(offsets) = pass
        .observed
        .offsets
        .fresh()
        .and_then(|offsets| offsets.get(&id))
    else {
        return;
    };
    let arrival = last_arrival(pass.view());
    let follower = pass.memory.followers.entry(id.clone()).or_default();
    let went_back =
        |earlier: &[i64], now: &[i64]| earlier.iter().zip(now).any(|(earlier, now)| now < earlier);
    if went_back(&follower.changes_end, &offsets.changes.end) {
        return topics::replaced(pass, pass.names.changes_topic());
    }
    if went_back(&follower.work_end, &offsets.work.end) {
        return topics::replaced(pass, pass.names.work_topic(&id));
    }
    advance(follower, arrival, offsets);
    let revision = &mut pass.state.revisions[position];
    revision.current_as_of = revision.current_as_of.max(follower.current_as_of);
    let overtaken = [offsets.changes.overtaken(), offsets.work.overtaken()];
    let has_lost = overtaken.iter().any(|partitions| !partitions.is_empty());
    if has_lost && gaps::is_new_sign(revision, &Subject::Retention, digest(&overtaken, 12)) {
        gaps::open(pass, &Subject::Retention.change());
    }
}

/// `arrival` must have been known before `offsets` were read.
fn advance(follower: &mut Follower, arrival: Option<Timestamp>, offsets: &GroupOffsets) {
    let GroupOffsets { changes, work } = offsets;
    follower.changes_end.clone_from(&changes.end);
    follower.work_end.clone_from(&work.end);
    let checkpoints = &mut follower.checkpoints;
    if let Some(sent_at) = arrival.filter(|sent_at| Some(*sent_at) > follower.last_marker) {
        follower.last_marker = arrival;
        checkpoints.truncate(MAX_CHECKPOINTS);
        checkpoints.push_back(Checkpoint {
            sent_at,
            changes: changes.end.clone(),
            work: None,
        });
    }
    for checkpoint in checkpoints
        .iter_mut()
        .filter(|checkpoint| changes.has_passed(&checkpoint.changes))
    {
        checkpoint.work.get_or_insert_with(|| work.end.clone());
    }
    let is_through = |checkpoint: &Checkpoint| {
        checkpoint
            .work
            .as_ref()
            .is_some_and(|ends| work.has_passed(ends))
    };
    if let Some(last) = checkpoints.iter().rposition(is_through) {
        follower.current_as_of = Some(checkpoints[last].sent_at);
        checkpoints.drain(..=last);
    }
}

fn join(pass: &mut Pass, position: usize) {
    let (view, revision) = (pass.view(), &pass.state.revisions[position]);
    let Some(partitions) = topics::partitions(view, &pass.names.changes_topic()) else {
        return;
    };
    let has_work_topic = topics::partitions(view, &pass.names.work_topic(&revision.id)).is_some();
    if !has_work_topic || !is_published(view, revision) || !is_covered(view, revision) {
        return;
    }
    if revision.rejoin() == Some(Rejoin::FromItsOffsets) {
        return life::joined(pass, position);
    }
    let has_no_indexers = view.observed.deployments.fresh().is_some_and(|found| {
        found
            .get(&revision.id)
            .is_none_or(|indexers| indexers.conflict.is_some())
    });
    if has_no_indexers {
        let revision = revision.id.clone();
        pass.act(
            Area::Offsets,
            KafkaAction::SkipToEnd {
                revision,
                partitions,
            },
        );
    }
}

fn is_published(view: View, revision: &Revision) -> bool {
    let Some(source) = view.observed.source.fresh() else {
        return false;
    };

    source
        .fits
        .get(&revision.id)
        .is_some_and(|fit| fit.problem.is_none())
        && revision
            .plan
            .tables
            .iter()
            .all(|table| log::is_logged(source, &table.name))
        && (source.has_changed_at_table || revision.plan.changed_at.is_empty())
}

/// Whether a marker has come through a connector that passes on the revision's tables.
fn is_covered(view: View, revision: &Revision) -> bool {
    // Until then, the connector could lose its position and start from the present without a word.
    let is_on_probation = view
        .state
        .capture
        .history
        .as_ref()
        .is_some_and(|history| !history.has_position);
    !is_on_probation
        && view
            .proved_config()
            .is_some_and(|wanted| wanted.revisions.contains(&revision.id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::Offsets;

    fn offsets(changes: (i64, i64), work: (i64, i64)) -> GroupOffsets {
        let of = |(committed, end)| Offsets {
            start: vec![0],
            committed: vec![committed],
            end: vec![end],
        };
        GroupOffsets {
            changes: of(changes),
            work: of(work),
        }
    }

    #[test]
    fn a_marker_is_through_only_after_the_fan_out_of_its_changes() {
        let mut follower = Follower::default();
        let marker = Some(Timestamp::UNIX_EPOCH);
        advance(&mut follower, marker, &offsets((0, 5), (0, 0)));
        assert_eq!(follower.current_as_of, None);
        advance(&mut follower, marker, &offsets((5, 9), (0, 3)));
        assert_eq!(follower.current_as_of, None);
        advance(&mut follower, marker, &offsets((6, 9), (3, 8)));
        assert_eq!(follower.current_as_of, marker);
    }
}
