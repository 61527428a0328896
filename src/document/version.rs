//! Rule 3: the number of a ticket gives the version of each write that is made under it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::plan::Plan;

/// A ticket's place among all the tickets of its database.
///
/// Whoever holds a higher number reads everything that a lower number has waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TicketNumber(pub u64);

/// The version of a document, or of a delete. The search engine refuses a write whose version is
/// not higher than the one that it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Version(pub u64);

impl fmt::Display for TicketNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Plan {
    /// Returns the version with which a document is written under a ticket.
    ///
    /// Two routes can share a shard, and a shard keeps one version for each id. In a routed plan a
    /// ticket's writes therefore outrank its deletes. Deleting a document at its former route then
    /// cannot remove the copy that was just written at its new route.
    pub fn write_version(&self, ticket: TicketNumber) -> Version {
        if self.routing.is_some() {
            Version(2 * ticket.0 + 1)
        } else {
            Version(ticket.0)
        }
    }

    /// Returns the version with which a document is deleted under a ticket. See `write_version`.
    pub fn delete_version(&self, ticket: TicketNumber) -> Version {
        if self.routing.is_some() {
            Version(2 * ticket.0)
        } else {
            Version(ticket.0)
        }
    }
}
