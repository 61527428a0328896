//! One life of the operator's process: the `Services` that it gets, and the two tasks beside its passes.

use std::{
    cell::RefCell, collections::BTreeSet, future::pending, rc::Rc, sync::Arc, time::Duration,
};

use indexpipe::{
    api::{DatabaseKind, IndexPipeline, Reason, Status},
    fault::{Fault, Result},
    operator::{
        decide::{capture::tracker::Tracker, source::guard},
        model::*,
        services::{Counts, Services, StoredState},
    },
    protocol::state::State,
};

use crate::{
    actions, flow, invariants, observations, postgres,
    spec::Table,
    world::{Message, Uri, World},
};

use jiff::Timestamp;

#[derive(Default)]
pub struct Process {
    /// It dies at the call with an effect after this many.
    pub calls_to_live: Option<u32>,
    /// One call in this many takes effect and reports a failure.
    pub loses_replies: Option<u32>,
    is_dead: bool,
    pub uri: Option<Uri>,
    /// The last that the Secret gave.
    last_uri: Option<Uri>,
    pub known_databases: BTreeSet<usize>,
    pub saved_epoch: u64,
    guard_orders: GuardOrders,
    slot_watch: guard::SlotWatch,
    guard: GuardReport,
    /// A slot that its guard has seen over budget and unread at every turn, by its incarnation, and since when.
    unread_slot: Option<(u32, Timestamp)>,
    marker_orders: MarkerOrders,
    tracker: Tracker,
    markers_read: usize,
}

#[derive(Clone)]
pub struct Simulated {
    pub world: Rc<RefCell<World>>,
    pub process: Rc<RefCell<Process>>,
}

pub fn fail_if(has_failed: bool, reason: Reason) -> Result<()> {
    if has_failed {
        Err(Fault::new(reason, "simulated"))
    } else {
        Ok(())
    }
}

fn kubernetes(world: &World) -> Result<()> {
    fail_if(world.kubernetes.is_down, Reason::KubernetesUnavailable)
}

impl Process {
    /// Gives the guard a turn. Only PostgreSQL has anything to guard.
    pub fn run_guard(&mut self, world: &mut World) {
        let Some(Uri { database, .. }) = self.last_uri else {
            return;
        };
        if world.kind != DatabaseKind::Postgres || world.server(database).is_down {
            return;
        }

        let observation = postgres::source::observe_for_the_guard(world, database);
        let protections = guard::protections(
            &self.guard_orders,
            &observation,
            &mut self.slot_watch,
            world.now,
        );
        for protection in protections {
            world.witness.disturbed_at = world.now;
            match protection {
                Protection::Withdraw(table) => {
                    let publication = world.databases[database].publication.as_mut().unwrap();
                    publication.stamps[Table::of(&table) as usize] = None;
                }
                Protection::SendGenerated => {
                    unreachable!("no simulated table has a generated column")
                }
                Protection::DropSlot => {
                    invariants::of_dropping_the_slot(world, database);
                    world.server_mut(database).postgres.slot = None;
                    self.guard.slots_dropped += 1;
                }
            }
        }

        let is_watching = self.guard_orders != GuardOrders::default();
        invariants::of_an_unread_slot(world, database, is_watching, &mut self.unread_slot);
    }

    fn send_marker(&mut self, world: &mut World) {
        let Some(Uri { database, .. }) = self.last_uri else {
            return;
        };
        if !self.marker_orders.is_on {
            return;
        }
        let attempt = fail_if(!world.gives_tickets(database), Reason::SourceUnavailable);
        if attempt.is_ok() && self.tracker.may_send(world.now) {
            self.tracker.sent(world.now, world.mark(database));
        }
        self.tracker.report.fault = attempt.err();
    }

    fn read_markers(&mut self, world: &World) {
        let topic = world.kafka.topics.get(&world.names.markers_topic());
        let messages = topic.map_or(&[][..], |topic| &topic.messages);
        for message in messages.get(self.markers_read..).unwrap_or(messages) {
            if let Message::Marker(marker) = message {
                self.tracker.receive(marker.clone());
            }
        }
        self.markers_read = messages.len();
    }
}

impl Simulated {
    /// The process may die before the effect or after it, and a dead one's calls never return.
    async fn call<T>(
        &self,
        effect: impl FnOnce(&mut World, &mut Process) -> Result<T>,
    ) -> Result<T> {
        let result = {
            let (world, process) = (
                &mut *self.world.borrow_mut(),
                &mut *self.process.borrow_mut(),
            );
            world.wait(Duration::from_millis(1));
            let was_alive = !process.is_dead;
            process.is_dead |= process.calls_to_live == Some(0);
            process.calls_to_live = process.calls_to_live.map(|calls| calls.saturating_sub(1));
            let takes_effect = was_alive && (!process.is_dead || world.random.bool());
            let result = takes_effect.then(|| effect(world, process));
            let is_lost = process
                .loses_replies
                .is_some_and(|chances| world.one_in(chances));
            result
                .filter(|_| !process.is_dead)
                .map(|result| fail_if(is_lost, Reason::TimedOut).and(result))
        };
        match result {
            Some(result) => result,
            None => pending().await,
        }
    }
}

impl Services for Simulated {
    fn now(&self) -> Timestamp {
        self.world.borrow().now
    }

    async fn prepare(&mut self, pipeline: &IndexPipeline) -> Result<()> {
        let (world, process) = (
            &mut *self.world.borrow_mut(),
            &mut *self.process.borrow_mut(),
        );
        kubernetes(world)?;
        world.kubernetes.has_finalizer = true;
        fail_if(world.kubernetes.denies_secrets, Reason::KubernetesRefused)?;
        process.last_uri = world.kubernetes.secret.or(process.last_uri);
        process.uri = if pipeline.is_deleting() {
            process.last_uri
        } else {
            world.kubernetes.secret
        };
        Ok(())
    }

    fn start_afresh(&mut self) {
        let process = &mut *self.process.borrow_mut();
        process.is_dead = false;
        process.calls_to_live = None;
    }

    async fn read_state(&self, _: &IndexPipeline, version: Option<&str>) -> Result<StoredState> {
        let Some((stored_version, state)) = &self.world.borrow().kubernetes.state else {
            return Ok(StoredState::Missing);
        };
        if version == Some(&stored_version.to_string()) {
            return Ok(StoredState::Unchanged);
        }
        let state = state
            .clone()
            .ok_or_else(|| Fault::new(Reason::StateUnreadable, "junk"))?;
        let process = &mut *self.process.borrow_mut();
        process.saved_epoch = process.saved_epoch.max(state.epoch);
        Ok(StoredState::Changed {
            version: stored_version.to_string(),
            state: Box::new(state),
        })
    }

    async fn write_state(
        &self,
        _: &IndexPipeline,
        version: Option<&str>,
        state: &State,
    ) -> Result<String> {
        self.call(|world, process| {
            kubernetes(world)?;
            let stored_version = world
                .kubernetes
                .state
                .as_ref()
                .map(|(version, _)| version.to_string());
            fail_if(
                stored_version.as_deref() != version,
                Reason::KubernetesUnavailable,
            )?;
            let version = world.next();
            world.kubernetes.state = Some((version, Some(state.clone())));
            if world.one_in(4) {
                world.kubernetes.backups.push(state.clone());
            }
            invariants::of_believing_a_server(world, state);
            invariants::of_believing_a_backup(world, state);
            process.saved_epoch = state.epoch;
            world.witness.highest_epoch = world.witness.highest_epoch.max(state.epoch);
            Ok(version.to_string())
        })
        .await
    }

    async fn observe(&self, view: View<'_>, depth: Depth) -> Observation {
        let (world, process) = (
            &mut *self.world.borrow_mut(),
            &mut *self.process.borrow_mut(),
        );
        world.wait(Duration::from_millis(5));
        process.send_marker(world);
        if world.random.bool() {
            flow::tick(world);
        }
        process.read_markers(world);
        let observation = observations::observe(world, process, view, depth);
        // The world does not wait for the actions.
        if world.one_in(4) {
            flow::tick(world);
        }
        Observation {
            markers: process.tracker.report.clone(),
            guard: process.guard.clone(),
            operator: "our operator".into(),
            ..observation
        }
    }

    async fn perform(&self, view: View<'_>, action: &Action) -> Result<ActionReply> {
        self.call(|world, process| {
            invariants::of_any_action(world, process, view, action);
            let reply = actions::perform(world, process, view, action);
            world.say(|| {
                format!(
                    "    {:.150} -> {:.60}",
                    actions::describe(action),
                    format!("{reply:?}")
                )
            });
            reply
        })
        .await
    }

    fn direct_guard(&self, orders: GuardOrders) {
        self.process.borrow_mut().guard_orders = orders;
    }

    fn direct_markers(&self, orders: MarkerOrders) {
        let process = &mut *self.process.borrow_mut();
        if orders.generation != process.marker_orders.generation {
            process.tracker = Tracker::new(orders.generation);
        }
        if !orders.is_on {
            process.tracker.forget_outstanding();
            process.tracker.report.fault = None;
        }
        process.marker_orders = orders;
    }

    async fn write_status(&self, _: &IndexPipeline, status: &Status) -> Result<()> {
        self.call(|world, process| {
            kubernetes(world)?;
            fail_if(world.kubernetes.refuses_status, Reason::KubernetesRefused)?;
            world.say(|| summary(status));
            invariants::of_status(world, process, status);
            Arc::make_mut(&mut world.kubernetes.pipeline).status = Some(status.clone());
            Ok(())
        })
        .await
    }

    async fn send_event(&self, _: &IndexPipeline, event: &Event) {
        let world = &mut *self.world.borrow_mut();
        world.say(|| format!("  event {}: {}", event.reason, event.message));
        world.count(&event.reason);
        match event.reason.as_str() {
            "DeletionAbandoned" | "LeftToAnotherCluster" => {
                world.witness.left_behind += &event.message
            }
            "StateRecovered" => world.witness.has_undetected_older_state = false,
            _ => {}
        }
    }

    fn measure(&self, _: &IndexPipeline, _: &Status, _: Counts) {}
}

pub fn summary(status: &Status) -> String {
    let reasons: Vec<_> = status
        .conditions
        .iter()
        .map(|condition| condition.reason.as_str())
        .collect();
    let indices = [&status.live, &status.shadow]
        .map(|index| index.as_ref().map_or("-", |index| &index.index));
    format!(
        "  status {:?} {} {indices:?} {:?}",
        status.state_epoch,
        reasons.join(" "),
        status.warnings
    )
}
