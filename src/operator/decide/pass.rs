//! A decision in the making, which every part of the decision reads and adds to.

use jiff::Timestamp;

use crate::{
    api::{IndexPipeline, Names},
    fault::Fault,
    operator::model::{
        Action, ActionReply, Area, Command, Depth, Event, Memory, NextObservation, Observed, View,
    },
    protocol::state::{Revision, State},
};

/// What a pass has decided.
pub struct Decision {
    pub state: State,
    pub memory: Memory,
    /// The commands to carry out once `state` is saved.
    pub commands: Vec<Command>,
    pub events: Vec<Event>,
}

/// A decision in the making. `state` and `memory` are copies, which the parts of the decision
/// change in turn.
///
/// The parts name a revision by its *position* in `state.revisions`. Unlike a reference, a position
/// can be kept while the pass is changed.
pub struct Pass<'a> {
    pub pipeline: &'a IndexPipeline,
    pub names: &'a Names,
    pub observed: &'a Observed,
    pub now: Timestamp,
    pub state: State,
    pub memory: Memory,
    commands: Vec<Command>,
    /// The commands whose effect the next decision needs to see. Each is in `commands` too.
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
            // If the last pass asked for the same changes, they have had no effect. To observe
            // again at once would then only spin.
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

    /// Returns a view of the state and the memory as this pass has changed them so far.
    pub fn view(&self) -> View<'_> {
        View {
            pipeline: self.pipeline,
            names: self.names,
            state: &self.state,
            observed: self.observed,
            memory: &self.memory,
            now: self.now,
        }
    }

    /// Says whether this pass follows a full observation, and not a quick one.
    pub fn is_full(&self) -> bool {
        self.observed.depth == Depth::Full
    }

    /// Returns the positions of the revisions that meet the condition.
    pub fn positions_where(&self, condition: impl Fn(&Revision) -> bool) -> Vec<usize> {
        (0..self.state.revisions.len())
            .filter(|&position| condition(&self.state.revisions[position]))
            .collect()
    }

    /// Returns the position of the revision with this id.
    pub fn position_of(&self, id: &str) -> Option<usize> {
        self.state
            .revisions
            .iter()
            .position(|revision| revision.id.as_str() == id)
    }

    /// Returns the position of the revision whose index has this name.
    pub fn position_of_index(&self, index: &str) -> Option<usize> {
        let id = self.names.revision_of(index)?;
        self.position_of(id)
    }

    /// Asks for an action that calls for no early observation.
    pub fn act(&mut self, area: Area, action: impl Into<Action>) {
        self.commands.push(Command {
            area,
            action: action.into(),
        });
    }

    /// Asks for an action whose effect the next decision needs to see. A full observation follows
    /// at once, unless the last full pass asked for just the same changes.
    pub fn act_and_observe(&mut self, area: Area, action: impl Into<Action>) {
        let command = Command {
            area,
            action: action.into(),
        };
        self.changes.push(command.clone());
        self.commands.push(command);
    }

    /// Has a full observation follow this pass at once.
    pub fn observe_again(&mut self) {
        self.memory.next_observation = NextObservation::FullAtOnce;
    }

    /// Notes that some work has moved on, which keeps the passes close together.
    pub fn note_progress(&mut self) {
        self.memory.progressed_at = self.now;
    }

    /// Notes what is wrong with an area, or what the area waits for. Only an area's first finding
    /// is kept.
    pub fn note_finding(&mut self, area: Area, fault: Fault) {
        self.memory.findings.entry(area).or_insert(fault);
    }

    pub fn raise_event(&mut self, event: Event) {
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
    pub fn done_actions(&self) -> impl Iterator<Item = &'a Action> + use<'a> {
        self.observed
            .performed
            .iter()
            .filter(|(_, result)| *result == Ok(ActionReply::Done))
            .map(|(command, _)| &command.action)
    }

    /// Says whether the last decision asked for this very action, and the action was carried out.
    pub fn has_done(&self, action: impl Into<Action>) -> bool {
        let action = action.into();
        self.done_actions().any(|done| *done == action)
    }

    /// Returns the last decision's actions that failed, each with its fault.
    pub fn failed_actions(&self) -> impl Iterator<Item = (&'a Action, &'a Fault)> + use<'a> {
        self.observed
            .performed
            .iter()
            .filter_map(|(command, result)| {
                let fault = result.as_ref().err()?;
                Some((&command.action, fault))
            })
    }

    /// Says whether the last decision had actions in this area, and all of them were carried out.
    pub fn has_finished(&self, area: &Area) -> bool {
        // An area stops at its first action that does not finish, so the last reply tells.
        let last = self
            .observed
            .performed
            .iter()
            .rfind(|(command, _)| command.area == *area);
        last.is_some_and(|(_, result)| *result == Ok(ActionReply::Done))
    }
}
