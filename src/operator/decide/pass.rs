//! A decision in the making.

use jiff::Timestamp;

use crate::{
    api::{IndexPipeline, Names},
    fault::Fault,
    operator::model::{
        Action, ActionReply, Area, Command, Depth, Event, Memory, NextObservation, Observed, View,
    },
    protocol::state::{Revision, State},
};

pub struct Decision {
    pub state: State,
    pub memory: Memory,
    /// To be carried out once `state` is saved.
    pub commands: Vec<Command>,
    pub events: Vec<Event>,
}

/// Its state and memory are copies, which each part of the decision takes further.
pub struct Pass<'a> {
    pub pipeline: &'a IndexPipeline,
    pub names: &'a Names,
    pub observed: &'a Observed,
    pub now: Timestamp,
    pub state: State,
    pub memory: Memory,
    commands: Vec<Command>,
    changes: Vec<Command>,
    events: Vec<Event>,
}

impl<'a> Pass<'a> {
    pub fn begin(view: View<'a>) -> Self {
        Self {
            pipeline: view.pipeline,
            names: view.names,
            observed: view.observed,
            now: view.now,
            state: view.state.clone(),
            memory: Memory {
                next_observation: NextObservation::WhenDue,
                ..view.memory.clone()
            },
            commands: Vec::new(),
            changes: Vec::new(),
            events: Vec::new(),
        }
    }

    pub fn end(mut self) -> Decision {
        if self.is_full() {
            // The same changes twice running have had no effect, and an observation at once would only spin.
            if !self.changes.is_empty() && self.changes != self.memory.last_changes {
                self.observe_again();
            }
            self.memory.last_changes = self.changes;
        }
        Decision {
            state: self.state,
            memory: self.memory,
            commands: self.commands,
            events: self.events,
        }
    }

    pub fn view(&self) -> View<'_> {
        let Self {
            pipeline,
            names,
            observed,
            now,
            state,
            memory,
            ..
        } = self;
        View {
            pipeline,
            names,
            state,
            observed,
            memory,
            now: *now,
        }
    }

    pub fn is_full(&self) -> bool {
        self.observed.depth == Depth::Full
    }

    /// The positions in `state.revisions` of those that meet the condition.
    pub fn positions(&self, condition: impl Fn(&Revision) -> bool) -> Vec<usize> {
        (0..self.state.revisions.len())
            .filter(|&position| condition(&self.state.revisions[position]))
            .collect()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.state
            .revisions
            .iter()
            .position(|revision| revision.id.as_str() == id)
    }

    /// Asks for an action whose effect the next decision needs to see.
    pub fn change(&mut self, area: Area, action: impl Into<Action>) {
        let command = Command {
            area,
            action: action.into(),
        };
        self.changes.push(command.clone());
        self.commands.push(command);
    }

    /// Asks for an action that calls for no early observation.
    pub fn act(&mut self, area: Area, action: impl Into<Action>) {
        self.commands.push(Command {
            area,
            action: action.into(),
        });
    }

    pub fn observe_again(&mut self) {
        self.memory.next_observation = NextObservation::FullAtOnce;
    }

    pub fn note_progress(&mut self) {
        self.memory.progressed_at = self.now;
    }

    /// Notes what is wrong with an area, or what it waits for. The first finding stands.
    pub fn find(&mut self, area: Area, fault: Fault) {
        self.memory.findings.entry(area).or_insert(fault);
    }

    pub fn tell(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Returns the replies to the last decision's actions.
    pub fn replies(&self) -> impl Iterator<Item = &'a ActionReply> + use<'a> {
        self.observed
            .performed
            .iter()
            .filter_map(|(_, result)| result.as_ref().ok())
    }

    /// Returns the last decision's actions that were carried out.
    pub fn done(&self) -> impl Iterator<Item = &'a Action> + use<'a> {
        self.observed
            .performed
            .iter()
            .filter(|(_, result)| *result == Ok(ActionReply::Done))
            .map(|(command, _)| &command.action)
    }

    /// Returns the last decision's actions that failed, each with its fault.
    pub fn failures(&self) -> impl Iterator<Item = (&'a Action, &'a Fault)> + use<'a> {
        self.observed
            .performed
            .iter()
            .filter_map(|(command, result)| Some((&command.action, result.as_ref().err()?)))
    }

    /// Whether the last decision had actions in this area, and all were carried out.
    pub fn has_finished(&self, area: &Area) -> bool {
        let last = self
            .observed
            .performed
            .iter()
            .rfind(|(command, _)| command.area == *area);
        last.is_some_and(|(_, reply)| *reply == Ok(ActionReply::Done))
    }
}
