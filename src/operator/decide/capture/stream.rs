//! Lets revisions join the stream, and follows how far each revision has come through it.
//!
//! A revision is current as of a marker once three things have happened, in this order:
//!
//! 1. The marker has arrived, so every earlier change is on the changes topic.
//! 2. The revision's indexers have committed the offsets at which the changes topic then ended. If
//!    documents depend on the clock, its watermark has passed the marker too.
//! 3. They have committed the offsets at which the work topic ended after step 2. The work topic
//!    holds the fan-out of those changes.
//!
//! A *checkpoint* holds the offsets of a marker that is on its way through these steps.
//!
//! Step 1 fails while a partition of the changes topic takes no writes. The connector then holds
//! that partition's changes back, and goes on sending markers, which have a topic of their own. So
//! no marker counts that was sent while a partition took no writes, or just after that.

use std::time::Duration;

use jiff::Timestamp;

use super::{commits, topics};
use crate::{
    api::digest,
    document::version::TicketNumber,
    operator::{
        decide::{gaps, log, pass::Pass, revisions::life},
        model::{
            Action, Area, Checkpoint, GroupOffsets, KafkaAction, MarkerOrders, StreamProgress, View,
        },
    },
    protocol::{
        fingerprint::Subject,
        state::{Rejoin, Revision},
    },
};

/// Beyond this many checkpoints of one revision, each new checkpoint replaces the latest one.
const MAX_CHECKPOINTS: usize = 256;
/// How long the connector gets to deliver what it has held back. It tries again every second.
const TIME_TO_DELIVER: Duration = Duration::from_secs(10);

/// Returns the orders for the markers' task. Markers are sent only while they can come through.
pub fn marker_orders(view: View) -> MarkerOrders {
    let has_connector = view.observed.connector.last().is_some_and(Option::is_some);
    let has_joined_revision = view.state.joined().next().is_some();
    let is_flowing = has_joined_revision || (has_connector && view.state.has_captured());

    let is_halted = view.pipeline.is_deleting() || view.stands_back();

    MarkerOrders {
        is_on: is_flowing && view.state.capture.reset.is_none() && !is_halted,
        generation: view.memory.stream.generation,
    }
}

/// Notes that a revision has joined, once its consumer group has been moved to the topic's end.
pub fn take_replies(pass: &mut Pass) {
    for action in pass.done_actions() {
        if let Action::Kafka(KafkaAction::SkipToEnd { revision, .. }) = action
            && let Some(position) = pass.position_of(revision)
        {
            life::joined(pass, position);
        }
    }
}

/// Notes how far each revision that follows the stream has come, and lets the other revisions join.
pub fn decide(pass: &mut Pass) {
    take_marker_report(pass);
    watch_partitions(pass);

    let state = &pass.state;
    pass.memory
        .stream_progress
        .retain(|id, _| state.revision(id).is_some_and(Revision::is_following));

    for position in pass.positions_where(Revision::is_following) {
        follow(pass, position);
    }
    for position in pass.positions_where(Revision::is_joining) {
        try_to_join(pass, position);
    }
}

/// Notes the last marker that has arrived, and opens a gap if a marker was lost.
fn take_marker_report(pass: &mut Pass) {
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

/// Notes when a partition of the changes topic takes no writes, and takes back what markers have
/// shown since the last full observation.
fn watch_partitions(pass: &mut Pass) {
    let refuses_writes = topics::refuses_writes(pass.view(), &pass.names.changes_topic());
    // The offsets cannot be read while a partition has no leader, or its leader does not answer.
    let may_refuse_writes = refuses_writes || pass.observed.offsets.fault().is_some();
    if !may_refuse_writes {
        if pass.is_full() {
            pass.memory.stream.writable_at = Some(pass.now);
        }
        return;
    }

    pass.memory.stream.unwritable_at = Some(pass.now);
    let writable_at = pass.memory.stream.writable_at;
    for progress in pass.memory.stream_progress.values_mut() {
        progress
            .checkpoints
            .retain(|checkpoint| Some(checkpoint.sent_at) <= writable_at);
        progress.current_as_of = progress.current_as_of.min(writable_at);
    }
}

/// Returns when the last marker to arrive was sent, unless that marker may have overtaken changes.
fn last_trusted_arrival(view: View) -> Option<Timestamp> {
    let sent_at = last_arrival(view)?;
    match view.memory.stream.unwritable_at {
        Some(unwritable_at) if sent_at < unwritable_at + TIME_TO_DELIVER => None,
        _ => Some(sent_at),
    }
}

/// Returns the time at which the last marker to arrive was sent.
fn last_arrival(view: View) -> Option<Timestamp> {
    let arrival = view.markers()?.last_arrival.as_ref()?;
    Some(arrival.sent_at)
}

/// Learns from a revision's offsets how current the revision is, and whether it has lost messages.
fn follow(pass: &mut Pass, position: usize) {
    let id = pass.state.revisions[position].id.clone();
    let Some(offsets) = pass.observed.offsets.fresh().and_then(|all| all.get(&id)) else {
        return;
    };
    let arrival = last_trusted_arrival(pass.view());
    let clock = awaited_clock(pass.view(), &pass.state.revisions[position]);
    let follower = pass.memory.stream_progress.entry(id.clone()).or_default();

    if has_gone_back(&follower.changes_end, &offsets.changes.end) {
        topics::note_replaced(pass, pass.names.changes_topic());
        return;
    }
    if has_gone_back(&follower.work_end, &offsets.work.end) {
        topics::note_replaced(pass, pass.names.work_topic(&id));
        return;
    }

    advance(follower, arrival, clock, offsets);
    let revision = &mut pass.state.revisions[position];
    revision.current_as_of = revision.current_as_of.max(follower.current_as_of);

    check_retention(pass, position, offsets);
    commits::check(pass, position, offsets);
}

/// Returns the ticket that the clock's watermark must reach for the last marker to be through. No
/// marker that has arrived was sent after the last one that was sent.
fn awaited_clock(view: View, revision: &Revision) -> Option<TicketNumber> {
    if !revision.plan.has_boundaries() {
        return None;
    }
    Some(view.markers()?.last_ticket.as_ref()?.number)
}

/// Says whether a partition ends earlier than it did, which shows that its topic was made anew.
fn has_gone_back(earlier_ends: &[i64], ends: &[i64]) -> bool {
    earlier_ends
        .iter()
        .zip(ends)
        .any(|(earlier, now)| now < earlier)
}

/// Opens a gap if Kafka has removed messages that the revision's indexers had yet to read.
fn check_retention(pass: &mut Pass, position: usize, offsets: &GroupOffsets) {
    let overtaken = [offsets.changes.overtaken(), offsets.work.overtaken()];
    if overtaken.iter().all(Vec::is_empty) {
        return;
    }

    let revision = &mut pass.state.revisions[position];
    let is_new = gaps::store_sign(revision, &Subject::Retention, digest(&overtaken, 12));
    if is_new {
        gaps::open(pass, &Subject::Retention.change());
    }
}

/// Takes a revision's checkpoints through the three steps at the top of this file. `arrival` must
/// have been known before `offsets` were read.
fn advance(
    follower: &mut StreamProgress,
    arrival: Option<Timestamp>,
    clock: Option<TicketNumber>,
    offsets: &GroupOffsets,
) {
    let GroupOffsets { changes, work, .. } = offsets;
    follower.changes_end.clone_from(&changes.end);
    follower.work_end.clone_from(&work.end);
    let checkpoints = &mut follower.checkpoints;

    if let Some(sent_at) = arrival
        && arrival > follower.last_marker
    {
        follower.last_marker = arrival;
        checkpoints.truncate(MAX_CHECKPOINTS);
        checkpoints.push_back(Checkpoint {
            sent_at,
            changes: changes.end.clone(),
            clock,
            work: None,
        });
    }

    for checkpoint in checkpoints.iter_mut() {
        let is_reached =
            changes.has_passed(&checkpoint.changes) && offsets.clock >= checkpoint.clock;
        if checkpoint.work.is_none() && is_reached {
            checkpoint.work = Some(work.end.clone());
        }
    }

    let last_through = checkpoints.iter().rposition(|checkpoint| {
        let work_ends = checkpoint.work.as_ref();
        work_ends.is_some_and(|ends| work.has_passed(ends))
    });
    if let Some(last) = last_through {
        follower.current_as_of = Some(checkpoints[last].sent_at);
        checkpoints.drain(..=last);
    }
}

/// Has a revision join the stream, once every change of its tables is sure to reach its indexers.
fn try_to_join(pass: &mut Pass, position: usize) {
    let view = pass.view();
    let revision = &pass.state.revisions[position];

    let Some(partitions) = topics::partitions(view, &pass.names.changes_topic()) else {
        return;
    };
    let has_work_topic = topics::is_ready(view, &pass.names.work_topic(&revision.id));
    if !has_work_topic || !is_source_ready_for(view, revision) || !is_covered(view, revision) {
        return;
    }

    if revision.rejoin() == Some(Rejoin::FromItsOffsets) {
        life::joined(pass, position);
    } else if is_without_indexers(view, revision) {
        let skip = KafkaAction::SkipToEnd {
            revision: revision.id.clone(),
            partitions,
        };
        pass.act(Area::Offsets, skip);
    }
}

/// Says whether the database fits the revision's plan, logs all its tables, and has the `changedAt`
/// table if the plan needs that table.
fn is_source_ready_for(view: View, revision: &Revision) -> bool {
    let Some(source) = view.observed.source.fresh() else {
        return false;
    };
    let plan = &revision.plan;

    let fits = source
        .fits
        .get(&revision.id)
        .is_some_and(|fit| fit.problem.is_none());
    let logs_all_tables = plan
        .tables
        .iter()
        .all(|table| log::is_logged(source, &table.name));
    let lacks_changed_at_table = !plan.changed_at.is_empty() && !source.has_changed_at_table;
    fits && logs_all_tables && !lacks_changed_at_table
}

/// Says whether a marker has come through a connector that passes on the revision's tables.
fn is_covered(view: View, revision: &Revision) -> bool {
    // Until its history has a position, a connector could lose its place and start from the present
    // without a word.
    if let Some(history) = &view.state.capture.history
        && !history.has_position
    {
        return false;
    }
    view.proved_config()
        .is_some_and(|config| config.revisions.contains(&revision.id))
}

/// Says whether the revision was just seen to have no Deployment of ours.
fn is_without_indexers(view: View, revision: &Revision) -> bool {
    let Some(deployments) = view.observed.deployments.fresh() else {
        return false;
    };
    let indexers = deployments.get(&revision.id);
    indexers.is_none_or(|indexers| indexers.conflict.is_some())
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
            ..Offsets::default()
        };
        GroupOffsets {
            changes: of(changes),
            work: of(work),
            clock: None,
        }
    }

    #[test]
    fn a_marker_is_through_only_after_the_fan_out_of_its_changes() {
        let mut follower = StreamProgress::default();
        let marker = Some(Timestamp::UNIX_EPOCH);
        advance(&mut follower, marker, None, &offsets((0, 5), (0, 0)));
        assert_eq!(follower.current_as_of, None);
        advance(&mut follower, marker, None, &offsets((5, 9), (0, 3)));
        assert_eq!(follower.current_as_of, None);
        advance(&mut follower, marker, None, &offsets((6, 9), (3, 8)));
        assert_eq!(follower.current_as_of, marker);
    }

    #[test]
    fn a_marker_is_through_only_after_the_clock_and_its_fan_out() {
        let mut follower = StreamProgress::default();
        let marker = Some(Timestamp::UNIX_EPOCH);
        let mut observe = |watermark: Option<u64>, work| {
            let offsets = GroupOffsets {
                clock: watermark.map(TicketNumber),
                ..offsets((5, 5), work)
            };
            advance(&mut follower, marker, Some(TicketNumber(70)), &offsets);
            follower.current_as_of
        };
        assert_eq!(observe(None, (0, 0)), None);
        assert_eq!(observe(Some(69), (0, 0)), None);
        assert_eq!(observe(Some(71), (0, 4)), None);
        assert_eq!(observe(Some(72), (4, 9)), marker);
    }
}
