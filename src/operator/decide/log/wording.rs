//! The parts of messages that depend on the kind of log. They go by the spec, since they are needed
//! while the database does not answer.

use crate::{api::DatabaseKind, operator::model::View};

/// The wording for one kind of database.
pub struct Wording {
    /// The cause of the gap when the connector cannot go on from its position.
    pub position_lost: &'static str,
    /// Follows "The connector is kept meanwhile", in a deletion that cannot reach the database.
    pub why_the_connector_is_kept: &'static str,
    /// Follows the list of what a deletion leaves behind.
    pub danger_of_leftovers: &'static str,
    /// What may be left in a former database. The pipeline's name in the database follows.
    pub in_a_former_database: &'static str,
}

pub fn of(kind: DatabaseKind) -> Wording {
    match kind {
        DatabaseKind::Postgres => Wording {
            position_lost: "the connector's position is no longer in the slot",
            why_the_connector_is_kept: ", so that the slot has a reader",
            danger_of_leftovers: " A slot that is left keeps WAL until it is dropped.",
            in_a_former_database: "slot or publication",
        },
        DatabaseKind::MySql => Wording {
            position_lost: "the connector's position was lost, or its binlog was purged",
            why_the_connector_is_kept: "",
            danger_of_leftovers: "",
            in_a_former_database: "ticket table in schema",
        },
    }
}

/// Names what a deletion has yet to remove from the database.
pub fn left_in_the_database(view: View) -> String {
    let name = view.names.database_object();
    let is_slot_gone = view
        .observed
        .source
        .fresh()
        .is_some_and(|source| source.slot().is_none());
    match view.spec().source.kind() {
        DatabaseKind::Postgres if is_slot_gone => {
            format!("slot {name}, if the connector makes it again")
        }
        DatabaseKind::Postgres => format!("slot and publication {name}"),
        DatabaseKind::MySql => format!("tables ticket and marker in schema {name}"),
    }
}
