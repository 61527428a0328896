//! What tells a server from its copies.
//!
//! A standby, a restored backup and a staging copy all have the `SourceId` of the database that they were made from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::source_id::SourceId;

/// One start of one server. A part is empty if it is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// Changes whenever the server starts, so no copy has the same.
    pub boot: String,
    /// Stays through a restart, and changes with a promotion: PostgreSQL's timeline, or MySQL's server UUID.
    pub timeline: String,
    /// A digest of the host and port in the URI. Two promoted copies of one server can have the same timeline.
    pub address: String,
}

impl Lineage {
    pub fn is_same_boot(&self, other: &Self) -> bool {
        !self.boot.is_empty() && self.boot == other.boot
    }

    /// True for the same boot under any address, and for a restart at the same address. A part that is not known
    /// matches any.
    pub fn is_same_server(&self, other: &Self) -> bool {
        let agree = |own: &str, other: &str| own.is_empty() || other.is_empty() || own == other;
        self.is_same_boot(other)
            || (agree(&self.timeline, &other.timeline) && agree(&self.address, &other.address))
    }
}

/// One database on one server: a place where the operator may have made a slot, a publication or tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    #[serde(flatten)]
    pub id: SourceId,
    #[serde(default)]
    pub lineage: Lineage,
}

impl Site {
    pub fn is(&self, other: &Self) -> bool {
        self.id.is(&other.id) && self.lineage.is_same_server(&other.lineage)
    }

    /// For the site that a former URI leads to now: whether it is still `former`, and not `present` under another name.
    pub fn is_left_behind(&self, former: &Self, present: Option<&Self>) -> bool {
        let is_in_use = present.is_some_and(|present| {
            self.id.is(&present.id) && self.lineage.is_same_boot(&present.lineage)
        });
        self.is(former) && !is_in_use
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lineage.timeline.as_str() {
            "" => write!(f, "{}", self.id),
            timeline if self.id.database.is_some() => write!(f, "{}, timeline {timeline}", self.id),
            uuid => write!(f, "{}, server UUID {uuid}", self.id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lineage(boot: &str, timeline: &str, address: &str) -> Lineage {
        Lineage {
            boot: boot.into(),
            timeline: timeline.into(),
            address: address.into(),
        }
    }

    #[test]
    fn a_restart_or_a_new_name_is_the_same_server_and_a_copy_is_not() {
        let production = lineage("monday", "1", "a");
        for (other, is_same) in [
            (lineage("tuesday", "1", "a"), true),
            (lineage("monday", "1", "b"), true),
            (lineage("", "1", ""), true),
            (lineage("tuesday", "2", "a"), false),
            (lineage("tuesday", "1", "b"), false),
            (lineage("", "2", ""), false),
        ] {
            assert_eq!(production.is_same_server(&other), is_same, "{other:?}");
            assert_eq!(other.is_same_server(&production), is_same, "{other:?}");
        }
    }
}
