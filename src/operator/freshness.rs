//! Markers, and how far each revision has come.
//!
//! A revision is current as of a marker when the marker has arrived, then the changes topic's end offsets are
//! committed, and then the work topic's, which holds the fan-out of those changes.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{reconciler::Reconciler, services::Services};
use crate::{
    fault::Result,
    protocol::state::{Phase, Reset},
    source::postgres::ticket::{self, Ticket},
    stream::{Cluster, Group, Marker, MarkerReader, Offsets},
};

const MAX_REMEMBERED: usize = 256;
/// At rest, a pass waits this long for its own marker, so that the lag it reports is not that of the last pass.
const ROUND_TRIP: Duration = Duration::from_millis(600);
/// Figures that move at every pass are stored this often.
const STORE_EVERY: Duration = Duration::from_secs(60);

struct Checkpoint {
    at: Timestamp,
    changes: Vec<i64>,
    work: Option<Vec<i64>>,
}

#[derive(Default)]
struct Checkpoints(VecDeque<Checkpoint>);

impl Checkpoints {
    /// `work` must have been read after `changes`. Gives the time of the latest marker that is through.
    fn advance(&mut self, arrived: Option<Timestamp>, changes: &Offsets, work: &Offsets) -> Option<Timestamp> {
        if let Some(at) = arrived {
            self.0.truncate(MAX_REMEMBERED);
            self.0.push_back(Checkpoint { at, changes: changes.end.clone(), work: None });
        }
        for checkpoint in self.0.iter_mut().filter(|checkpoint| changes.has_passed(&checkpoint.changes)) {
            checkpoint.work.get_or_insert_with(|| work.end.clone());
        }
        let through =
            self.0.iter().rposition(|checkpoint| checkpoint.work.as_ref().is_some_and(|ends| work.has_passed(ends)))?;
        self.0.drain(..=through).next_back().map(|checkpoint| checkpoint.at)
    }
}

struct Follower {
    changes: Group,
    work: Group,
    checkpoints: Checkpoints,
    /// Each topic's last end offsets, which never go back.
    ends: [Vec<i64>; 2],
    /// A marker that has arrived but that a failed call kept from becoming a checkpoint.
    arrived: Option<Timestamp>,
}

#[derive(Default)]
pub struct Tracker {
    /// By topic.
    pub partitions: BTreeMap<String, i32>,
    pub last_ticket: Option<Ticket>,
    reader: Option<MarkerReader>,
    followers: BTreeMap<String, Follower>,
    outstanding: VecDeque<Timestamp>,
    /// Whether every marker from here on must arrive.
    is_unbroken: bool,
    /// The configuration that the last marker came through.
    config: Option<String>,
    stored_at: Option<Instant>,
}

impl Tracker {
    pub fn reconnect(&mut self) {
        tokio::task::block_in_place(|| (self.reader, self.followers) = (None, BTreeMap::new()));
        self.expect_losses();
    }

    pub fn expect_losses(&mut self) {
        (self.outstanding, self.is_unbroken, self.config) = (VecDeque::new(), false, None);
    }

    pub fn is_settled(&self) -> bool {
        self.outstanding.is_empty() && self.followers.values().all(|follower| follower.checkpoints.0.is_empty())
    }

    /// Gives the latest of our markers among these, and whether one before it never came.
    fn receive(&mut self, markers: Vec<Marker>) -> (Option<Timestamp>, bool) {
        let (mut latest, mut lost) = (None, false);
        for marker in markers {
            let sent = marker.content.parse::<Timestamp>().ok();
            let Some(position) = self.outstanding.iter().position(|known| Some(*known) == sent) else { continue };
            lost |= position > 0 && self.is_unbroken;
            self.outstanding.drain(..=position);
            (latest, self.is_unbroken, self.config) = (sent, true, Some(marker.config));
        }
        (latest, lost)
    }
}

impl Reconciler {
    pub(super) async fn send_marker(&mut self, services: &Services) -> Result<()> {
        if !self.state.capture.has_connector || !self.state.revisions.iter().any(|revision| revision.is_captured()) {
            return Ok(());
        }
        if self.tracker.reader.is_none() {
            self.tracker.reader = Some(MarkerReader::new(&services.broker()?.cluster, &self.names.markers_topic())?);
        }
        let now = Timestamp::now();
        if self.tracker.outstanding.back().is_some_and(|last| self.view().since(*last) < Duration::from_secs(2)) {
            return Ok(());
        }
        let ticket = ticket::emit(services.database()?, &self.names.connector(), &now.to_string()).await?;
        if self.tracker.outstanding.len() >= MAX_REMEMBERED {
            self.tracker.outstanding.pop_front();
        }
        self.tracker.outstanding.push_back(now);
        self.seen.silent_since.get_or_insert(now);
        let is_same_database = self.seen.server.as_ref().is_some_and(|server| server.system_id == ticket.system_id);
        let highest = self
            .tracker
            .last_ticket
            .take()
            .filter(|last| last.system_id == ticket.system_id)
            .map_or(0, |last| last.version());
        let highest = highest.max(self.state.highest_version);
        if !is_same_database {
            self.look_again_soon();
        } else if ticket.version() < highest {
            self.start_over("its transaction ids have gone back");
        } else if highest > 0 && ticket.version() >> 48 != highest >> 48 {
            // The connector's position may lie beyond the point where the new timeline forked.
            self.gap("the primary failed over");
            self.state.capture.reset = self.state.capture.reset.max(Some(Reset::Offsets));
            self.state.highest_version = ticket.version();
            self.look_again_soon();
        } else if self.state.highest_version == 0 {
            self.state.highest_version = ticket.version();
        }
        self.tracker.last_ticket = is_same_database.then_some(ticket);
        Ok(())
    }

    pub(super) async fn follow_stream(&mut self, services: &Services) -> Result<()> {
        let (cluster, start) = (&services.broker()?.cluster, Instant::now());
        self.tracker.followers.retain(|id, _| self.state.revision(id).is_some_and(|revision| revision.is_captured()));
        loop {
            let markers = self.tracker.reader.as_ref().map(MarkerReader::arrived).unwrap_or_default();
            let (arrived, lost) = self.tracker.receive(markers);
            if arrived.is_some() {
                self.seen.unconfirmed_since.get_or_insert_with(Timestamp::now);
                (self.seen.has_marker_arrived, self.seen.silent_since) =
                    (true, self.tracker.outstanding.front().copied());
                self.tracker.followers.values_mut().for_each(|follower| follower.arrived = arrived);
            }
            if lost {
                self.gap("a marker never came through the connector");
            }
            let is_last =
                start.elapsed() > ROUND_TRIP || self.state.revisions.iter().any(|revision| revision.run.is_some());
            if is_last || self.tracker.outstanding.is_empty() {
                for at in 0..self.state.revisions.len() {
                    self.follow_revision(cluster, at, arrived)?;
                }
            }
            if is_last || self.tracker.is_settled() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        if self.tracker.stored_at.is_none_or(|at| at.elapsed() > STORE_EVERY) {
            self.tracker.stored_at = Some(Instant::now());
            self.state.highest_version =
                self.state.highest_version.max(self.tracker.last_ticket.as_ref().map_or(0, Ticket::version));
            for revision in &mut self.state.revisions {
                revision.current_as_of = revision.current_as_of.max(self.seen.revision(&revision.id).current_as_of);
            }
        }
        Ok(())
    }

    fn follow_revision(&mut self, cluster: &Cluster, at: usize, arrived: Option<Timestamp>) -> Result<()> {
        let (revision, acts) = (&self.state.revisions[at], self.acts());
        let id = revision.id.clone();
        let topics = [self.names.changes_topic(), self.names.work_topic(&id)];
        let [Some(changes_partitions), Some(work_partitions)] =
            topics.each_ref().map(|topic| self.tracker.partitions.get(topic).copied())
        else {
            return Ok(());
        };
        if !revision.is_captured() {
            return Ok(());
        }
        if !self.tracker.followers.contains_key(&id) {
            let changes = Group::new(cluster, &self.names.changes_group(&id), &topics[0])?;
            let work = Group::new(cluster, &self.names.work_group(&id), &topics[1])?;
            self.tracker.followers.insert(
                id.clone(),
                Follower { changes, work, checkpoints: Checkpoints::default(), ends: Default::default(), arrived },
            );
        }
        let Some(follower) = self.tracker.followers.get_mut(&id) else { return Ok(()) };
        if revision.phase == Phase::Joining {
            let covers = |(config, revisions): &(String, Vec<String>)| {
                self.tracker.config.as_ref() == Some(config) && revisions.contains(&id)
            };
            let seen = self.seen.revision(&id);
            if acts && self.connector.wanted.as_ref().is_some_and(covers) && seen.is_published && seen.unfit.is_none() {
                follower.changes.skip_to_end(changes_partitions)?;
                (self.state.revisions[at].phase, self.state.revisions[at].swept) = (Phase::Loading, self.state.sweeps);
                self.look_again_soon();
            }
            return Ok(());
        }
        let offsets = [follower.changes.offsets(changes_partitions)?, follower.work.offsets(work_partitions)?];
        let went_back = (0..2).find(|&n| follower.ends[n].iter().zip(&offsets[n].end).any(|(was, now)| now < was));
        follower.ends = offsets.each_ref().map(|offsets| offsets.end.clone());
        let through = follower.checkpoints.advance(follower.arrived.take(), &offsets[0], &offsets[1]);
        let seen = self.seen.revision(&id);
        seen.current_as_of = seen.current_as_of.max(through);
        (seen.backlog, seen.is_work_idle) =
            (Some(offsets[0].backlog() + offsets[1].backlog()), offsets[1].backlog() == 0);
        if let Some(n) = went_back {
            self.topic_replaced(&topics[n]);
        }
        let overtaken = offsets.each_ref().map(Offsets::overtaken);
        if overtaken.iter().any(|partitions| !partitions.is_empty()) {
            let (cause, now) = ("Kafka removed messages before they were read", crate::api::digest(&overtaken, 12));
            if self.state.revisions[at].facts.insert(cause.into(), now.clone()) != Some(now) {
                self.gap(cause);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(committed: i64, end: i64) -> Offsets {
        Offsets { start: vec![0], committed: vec![committed], end: vec![end] }
    }

    #[test]
    fn a_marker_is_through_only_after_the_fan_out_of_its_changes() {
        let (mut checkpoints, at) = (Checkpoints::default(), Timestamp::UNIX_EPOCH);
        assert_eq!(checkpoints.advance(Some(at), &offsets(0, 5), &offsets(0, 0)), None);
        assert_eq!(checkpoints.advance(None, &offsets(5, 9), &offsets(0, 3)), None);
        assert_eq!(checkpoints.advance(None, &offsets(6, 9), &offsets(3, 8)), Some(at));
    }

    #[test]
    fn a_skipped_marker_is_a_loss_once_the_stream_has_begun() {
        let times: Vec<_> = (0..4).map(|second| Timestamp::from_second(second).unwrap()).collect();
        let marker = |n: usize| vec![Marker { content: times[n].to_string(), config: String::new() }];
        let mut tracker = Tracker { outstanding: times.iter().copied().collect(), ..Tracker::default() };
        assert_eq!(tracker.receive(marker(1)), (Some(times[1]), false));
        assert_eq!(tracker.receive(marker(1)), (None, false));
        assert_eq!(tracker.receive(marker(3)), (Some(times[3]), true));
    }
}
