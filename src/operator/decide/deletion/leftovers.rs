//! What a deletion has yet to remove, and how messages name those things.

use crate::{
    fault::Fault,
    operator::{
        decide::log::wording,
        model::{DeletionPart, View},
    },
};

/// All that is still there after one pass of a deletion.
#[derive(Default)]
pub struct Leftovers {
    pub parts: Vec<RemainingPart>,
    pub former_places: Vec<FormerPlace>,
}

pub struct RemainingPart {
    pub part: DeletionPart,
    /// The fault that keeps the part from going. `None` if the part only needs time.
    pub fault: Option<Fault>,
}

/// A database or a Kafka Connect that the spec no longer names, and that has not been cleared.
pub struct FormerPlace {
    pub description: String,
    /// Whether the last attempt to clear the place has failed, or none will be made.
    pub is_given_up: bool,
}

impl Leftovers {
    /// Returns the fault that keeps this part from going.
    pub fn fault_of(&self, part: DeletionPart) -> Option<&Fault> {
        let remaining = self.parts.iter().find(|remaining| remaining.part == part)?;
        remaining.fault.as_ref()
    }

    pub fn first_fault(&self) -> Option<&Fault> {
        self.parts
            .iter()
            .find_map(|remaining| remaining.fault.as_ref())
    }

    /// Says whether nothing is left but former places that are given up.
    pub fn is_nothing_to_wait_for(&self) -> bool {
        self.parts.is_empty() && self.former_places.iter().all(|place| place.is_given_up)
    }

    /// Says whether parts remain, and a fault keeps every one of them.
    pub fn is_stuck(&self) -> bool {
        !self.parts.is_empty() && self.parts.iter().all(|remaining| remaining.fault.is_some())
    }

    /// Lists the leftovers for a message. The text is empty if nothing is left.
    pub fn describe(&self, view: View) -> String {
        let mut descriptions = Vec::new();
        for remaining in &self.parts {
            descriptions.push(describe_part(view, remaining.part));
        }
        for place in &self.former_places {
            descriptions.push(place.description.clone());
        }
        descriptions.join("; ")
    }
}

/// Names the things that make up a part, so that a person could remove them by hand.
pub fn describe_part(view: View, part: DeletionPart) -> String {
    let names = view.names;
    match part {
        DeletionPart::Indexers => "the indexers".into(),
        DeletionPart::Connector if view.spec().connect.is_managed() => {
            format!("Connect worker {}", names.worker())
        }
        DeletionPart::Connector => format!("connector {} and its offsets", names.connector()),
        DeletionPart::Source => wording::left_in_the_database(view),
        DeletionPart::Kafka => format!("topics and groups {}.*", names.connector()),
        DeletionPart::Search => format!("index {}", names.ledger_index()),
    }
}
