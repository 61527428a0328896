//! The one place where anything is changed. It saves before it acts, and honours `suspend`.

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

type Performed = (Command, Result<ActionReply>);

pub struct Executor {
    pub store: Store,
    publisher: Publisher,
    /// They wait until the state that they tell of is saved.
    events: Vec<Event>,
}

impl Executor {
    pub fn new(pipeline: &IndexPipeline, now: Timestamp) -> Self {
        Self {
            store: Store::default(),
            publisher: Publisher::new(pipeline, now),
            events: Vec::new(),
        }
    }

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
        log_changes(&known.memory.findings, &memory.findings);
        known.state = state;
        known.memory = memory;
        known.observed.performed.clear();
        self.events.extend(events);
        // A namespace that is being deleted takes no ConfigMap, and all of a deletion can be repeated.
        if !known.pipeline.is_deleting() {
            self.store
                .save(services, &known.pipeline, &known.state)
                .await?;
        }
        if known.pipeline.is_suspended() && !known.pipeline.is_deleting() {
            commands.clear();
        }
        if known.observed.depth == Depth::Full {
            known
                .observed
                .action_faults
                .retain(|area, _| commands.iter().any(|command| command.area == *area));
        }

        // Status goes first, since an action can take long, or be the last.
        services.direct_markers(decide::capture::stream::marker_orders(
            known.view(services.now()),
        ));
        self.publisher
            .publish(
                services,
                known.view(services.now()),
                std::mem::take(&mut self.events),
            )
            .await;

        let performed = perform(services, known.view(services.now()), commands).await;
        if record(&mut known.observed, performed) {
            self.publisher
                .publish(services, known.view(services.now()), Vec::new())
                .await;
        }
        Ok(())
    }

    pub async fn recover_from_panic(&mut self, services: &impl Services, pipeline: &IndexPipeline) {
        self.store = Store::default();
        self.events.clear();
        self.publisher.report_panic(services, pipeline).await;
    }

    /// Reports a pass that cannot read or save its state.
    pub async fn halt(&mut self, services: &impl Services, known: &mut Knowledge, fault: Fault) {
        let before = known.observed.action_faults.clone();
        known.observed.action_faults.insert(Area::State, fault);
        log_changes(&before, &known.observed.action_faults);
        known.memory.next_observation = NextObservation::FullAtOnce;
        self.publisher
            .publish(services, known.view(services.now()), Vec::new())
            .await;
    }
}

/// Areas go side by side, so that a slow service holds up no other.
async fn perform(
    services: &impl Services,
    view: View<'_>,
    commands: Vec<Command>,
) -> Vec<Performed> {
    let mut by_area = BTreeMap::<Area, Vec<Command>>::new();
    for command in commands {
        by_area
            .entry(command.area.clone())
            .or_default()
            .push(command);
    }
    let areas = by_area
        .into_values()
        .map(|commands| perform_in_turn(services, view, commands));
    join_all(areas).await.into_iter().flatten().collect()
}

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

/// Says whether the action_faults have changed.
fn record(observed: &mut Observed, performed: Vec<Performed>) -> bool {
    let before = observed.action_faults.clone();
    for (Command { area, action }, reply) in &performed {
        let fault = match reply {
            Err(fault) => Some(fault.clone()),
            Ok(ActionReply::Pending) => action.wait(),
            Ok(_) => None,
        };
        match fault {
            Some(fault) => observed.action_faults.insert(area.clone(), fault),
            None => observed.action_faults.remove(area),
        };
    }
    observed.performed = performed;
    log_changes(&before, &observed.action_faults);
    before != observed.action_faults
}

fn log_changes(before: &BTreeMap<Area, Fault>, after: &BTreeMap<Area, Fault>) {
    for (area, fault) in after {
        if before.get(area) != Some(fault) && !fault.is_a_wait() {
            tracing::warn!(%area, reason = fault.reason.as_str(), "{fault}");
        }
    }
}
