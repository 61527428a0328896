//! The one place where a pass changes anything.
//!
//! The executor saves the state before it acts, so that no action is ever ahead of the stored
//! state. While the pipeline is suspended, it only renews the owner records.

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::Timestamp;

use crate::{
    api::IndexPipeline,
    fault::{Fault, Result},
    operator::{
        decide::{self, Decision},
        model::{
            ActionReply, Area, Command, Depth, Event, Knowledge, NextObservation, Observed, View,
        },
        services::Services,
        status::Publisher,
        store::Store,
    },
};

/// A command with what came of it, as `Observed::performed` lists them.
type Performed = (Command, Result<ActionReply>);

pub struct Executor {
    pub store: Store,
    publisher: Publisher,
    /// An event waits here until the state that it tells of has been saved.
    unsent_events: Vec<Event>,
}

impl Executor {
    pub fn new(pipeline: &IndexPipeline, now: Timestamp) -> Self {
        Self {
            store: Store::default(),
            publisher: Publisher::new(pipeline, now),
            unsent_events: Vec::new(),
        }
    }

    /// Saves the decision's state, writes status and events, and then performs the actions.
    /// An error means that the state could not be saved, and that nothing was done.
    pub async fn execute(
        &mut self,
        services: &impl Services,
        known: &mut Knowledge,
        decision: Decision,
    ) -> Result<()> {
        let Decision {
            state,
            memory,
            mut commands,
            events,
        } = decision;
        log_new_faults(&known.memory.findings, &memory.findings);
        known.state = state;
        known.memory = memory;
        known.observed.performed.clear();
        self.unsent_events.extend(events);

        // A deletion saves no state. A namespace that is being deleted takes no ConfigMap, and
        // every step of a deletion can be repeated.
        let is_deleting = known.pipeline.is_deleting();
        if !is_deleting {
            self.store
                .save(services, &known.pipeline, &known.state)
                .await?;
        }

        if known.pipeline.is_suspended() && !is_deleting {
            // Another cluster must not take a suspended pipeline for a dead one.
            commands.retain(|command| command.area == Area::OwnerRecords);
        }
        if known.observed.depth == Depth::Full {
            forget_faults_of_idle_areas(&mut known.observed, &commands);
        }

        let marker_orders = decide::capture::stream::marker_orders(known.view(services.now()));
        services.direct_markers(marker_orders);

        // Status goes before the actions, since an action can take long, or be the pipeline's last.
        let events = std::mem::take(&mut self.unsent_events);
        self.publish(services, known, events).await;

        let performed = perform_by_area(services, known.view(services.now()), commands).await;
        let have_faults_changed = record_replies(&mut known.observed, performed);
        if have_faults_changed {
            self.publish(services, known, Vec::new()).await;
        }
        Ok(())
    }

    /// Reports in status that a pass cannot read or save its state.
    pub async fn halt(&mut self, services: &impl Services, known: &mut Knowledge, fault: Fault) {
        let faults_before = known.observed.action_faults.clone();
        known.observed.action_faults.insert(Area::State, fault);
        log_new_faults(&faults_before, &known.observed.action_faults);

        known.memory.next_observation = NextObservation::FullAtOnce;
        self.publish(services, known, Vec::new()).await;
    }

    /// Forgets what a pass that panicked may have left half-way, and reports the panic in status.
    pub async fn recover_from_panic(&mut self, services: &impl Services, pipeline: &IndexPipeline) {
        self.store = Store::default();
        self.unsent_events.clear();
        self.publisher.report_panic(services, pipeline).await;
    }

    async fn publish(&mut self, services: &impl Services, known: &Knowledge, events: Vec<Event>) {
        let view = known.view(services.now());
        self.publisher.publish(services, view, events).await;
    }
}

/// Forgets the fault of each area in which a full decision has nothing left to do.
fn forget_faults_of_idle_areas(observed: &mut Observed, commands: &[Command]) {
    let faults = &mut observed.action_faults;
    faults.retain(|area, _| commands.iter().any(|command| command.area == *area));
}

/// Performs the commands of different areas side by side, so that a slow service holds up no other.
async fn perform_by_area(
    services: &impl Services,
    view: View<'_>,
    commands: Vec<Command>,
) -> Vec<Performed> {
    let mut by_area = BTreeMap::<Area, Vec<Command>>::new();
    for command in commands {
        let area = command.area.clone();
        by_area.entry(area).or_default().push(command);
    }

    let areas = by_area
        .into_values()
        .map(|commands| perform_in_turn(services, view, commands));
    let performed_by_area = join_all(areas).await;
    performed_by_area.into_iter().flatten().collect()
}

/// Performs one area's commands in their order, and stops after the first that does not finish.
async fn perform_in_turn(
    services: &impl Services,
    view: View<'_>,
    commands: Vec<Command>,
) -> Vec<Performed> {
    let mut performed = Vec::new();
    for command in commands {
        let reply = services.perform(view, &command.action).await;
        let is_unfinished = matches!(reply, Err(_) | Ok(ActionReply::Pending));
        performed.push((command, reply));
        if is_unfinished {
            break;
        }
    }
    performed
}

/// Keeps the replies for the next decision, and updates the fault of each area that was acted in.
/// Returns true if some area's fault has changed.
fn record_replies(observed: &mut Observed, performed: Vec<Performed>) -> bool {
    let faults_before = observed.action_faults.clone();
    for (command, reply) in &performed {
        let fault = match reply {
            Err(fault) => Some(fault.clone()),
            Ok(ActionReply::Pending) => command.action.pending_reason(),
            Ok(_) => None,
        };
        if let Some(fault) = fault {
            observed.action_faults.insert(command.area.clone(), fault);
        } else {
            observed.action_faults.remove(&command.area);
        }
    }
    observed.performed = performed;

    log_new_faults(&faults_before, &observed.action_faults);
    faults_before != observed.action_faults
}

/// Logs each fault that is new or has changed, unless the fault is a mere wait.
fn log_new_faults(before: &BTreeMap<Area, Fault>, after: &BTreeMap<Area, Fault>) {
    for (area, fault) in after {
        let is_new = before.get(area) != Some(fault);
        if is_new && !fault.is_a_wait() {
            tracing::warn!(%area, reason = fault.reason.as_str(), "{fault}");
        }
    }
}
