//! Tells a server from its copies.
//!
//! A standby, a restored backup and a staging copy all have the [`SourceId`] of the database that
//! they were made from. Only their [`Lineage`] differs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::source_id::SourceId;

/// One start of one server. A part is empty if it is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// Changes whenever the server starts, so no copy has the same value.
    pub boot: String,
    /// PostgreSQL's timeline, or MySQL's server UUID. It stays through a restart, and changes with
    /// a promotion.
    pub timeline: String,
    /// A digest of the host and the port in the URI. It is needed because two promoted copies of
    /// one server can have the same timeline.
    pub address: String,
}

impl Lineage {
    /// Returns true if both are known to be the same start of the same server.
    pub fn is_same_boot(&self, other: &Self) -> bool {
        !self.boot.is_empty() && self.boot == other.boot
    }

    /// Returns true for the same boot under any address, and for a restart at the same address. A
    /// timeline or an address that is not known matches any.
    pub fn is_same_server(&self, other: &Self) -> bool {
        if self.is_same_boot(other) {
            return true;
        }
        may_be_equal(&self.timeline, &other.timeline) && may_be_equal(&self.address, &other.address)
    }
}

/// Returns true if two parts of a lineage are equal, or if either is unknown.
fn may_be_equal(one: &str, other: &str) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

/// One database on one server: a place where the operator may have made a slot, a publication or
/// tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    #[serde(flatten)]
    pub id: SourceId,
    #[serde(default)]
    pub lineage: Lineage,
}

impl Site {
    /// Returns true if both are the same database on the same server, as far as is known.
    pub fn is(&self, other: &Self) -> bool {
        self.id.is(&other.id) && self.lineage.is_same_server(&other.lineage)
    }

    /// Returns true if this site, to which a former URI leads now, is still the `former` site, and
    /// is not the `present` site under another name.
    pub fn is_left_behind(&self, former: &Self, present: Option<&Self>) -> bool {
        let is_in_use = present.is_some_and(|present| {
            self.id.is(&present.id) && self.lineage.is_same_boot(&present.lineage)
        });
        self.is(former) && !is_in_use
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = &self.id;
        let timeline = &self.lineage.timeline;
        // Only PostgreSQL's databases have an OID.
        let is_postgres = id.database.is_some();

        if timeline.is_empty() {
            write!(f, "{id}")
        } else if is_postgres {
            write!(f, "{id}, timeline {timeline}")
        } else {
            write!(f, "{id}, server UUID {timeline}")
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
