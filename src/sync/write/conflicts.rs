//! Remembers the versions that have refused a writer's operations, so that its next attempt gets
//! past them.
//!
//! A version conflict is usually another indexer's work. But any client that writes without a
//! version raises the document's version by one, and can lift it above our tickets. A conflict
//! alone does not tell the two apart, so it never counts as a success. The document is built again
//! under a new ticket.
//!
//! If the stored version is not below that new ticket either, it is no ticket of ours. The
//! operation then takes the stored version plus one. That succeeds only if nobody has written since
//! we saw the stored version, which was before we took the new ticket. So it replaces no newer
//! read.

use std::collections::BTreeMap;

use crate::document::{address::Route, key::Key, version::Version};

/// The search engines take no higher version.
const HIGHEST_VERSION: Version = Version(i64::MAX as u64);
/// A document is rejected once a foreign version has refused it this often. A client that rewrites
/// one document without pause would otherwise hold up every other change.
const MAX_FOREIGN_CONFLICTS: u32 = 10;

pub const UNWRITABLE: &str = "another client keeps writing this document, or has given it a \
    version that no write can exceed. Stop that client, and run `indexpipe rebuild` if the \
    document stays rejected";

/// An operation that the engine has refused because of the version that it holds.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub key: Key,
    pub route: Route,
    pub stored: Version,
}

/// The conflicts of the documents that a writer has yet to finish.
#[derive(Default)]
pub struct Conflicts(BTreeMap<Key, DocumentConflicts>);

#[derive(Default)]
struct DocumentConflicts {
    stored: BTreeMap<Route, Version>,
    foreign_conflicts: u32,
}

impl Conflicts {
    /// Returns the version for an operation whose ticket gives it `of_ticket`.
    pub fn version_for(&self, key: &Key, route: &Route, of_ticket: Version) -> Version {
        let document = self.0.get(key);
        match document.and_then(|document| document.stored.get(route)) {
            Some(&stored) => of_ticket.max(next_version(stored)),
            None => of_ticket,
        }
    }

    /// Returns the highest version that `version_for` gives a document at any route.
    pub fn highest_version_for(&self, key: &Key, of_ticket: Version) -> Version {
        let routes = self
            .0
            .get(key)
            .into_iter()
            .flat_map(|document| document.stored.keys());
        let versions = routes.map(|route| self.version_for(key, route, of_ticket));
        versions.max().unwrap_or(of_ticket)
    }

    /// Returns the highest version that an operation will take in place of its ticket's, if any
    /// will. `of_ticket` is the lowest version that the ticket gives.
    pub fn highest_beyond(&self, of_ticket: Version) -> Option<Version> {
        let stored = self
            .0
            .values()
            .flat_map(|document| document.stored.values());
        let highest = next_version(*stored.max()?);
        if highest > of_ticket {
            Some(highest)
        } else {
            None
        }
    }

    /// Notes the conflict of an operation. `of_ticket` is the lowest version that its ticket gave.
    pub fn note(&mut self, conflict: Conflict, of_ticket: Version) {
        let document = self.0.entry(conflict.key).or_default();
        let earlier = document.stored.insert(conflict.route, conflict.stored);

        // Indexers can overtake each other any number of times, and that must reject nothing.
        let was_foreign = earlier.is_some_and(|earlier| earlier >= of_ticket);
        if was_foreign {
            document.foreign_conflicts += 1;
        }
    }

    /// Says whether it is time to give up on a document.
    pub fn is_unwritable(&self, key: &Key) -> bool {
        let document = self.0.get(key);
        document.is_some_and(|document| document.foreign_conflicts >= MAX_FOREIGN_CONFLICTS)
    }

    /// Forgets the conflicts of a document that is finished.
    pub fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }
}

fn next_version(stored: Version) -> Version {
    Version(stored.0 + 1).min(HIGHEST_VERSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> Key {
        Key::new([Some("1")]).unwrap()
    }

    fn conflict(stored: u64) -> Conflict {
        Conflict {
            key: key(),
            route: None,
            stored: Version(stored),
        }
    }

    #[test]
    fn a_ticket_is_the_version_unless_the_stored_version_is_not_below_it() {
        let mut conflicts = Conflicts::default();
        conflicts.note(conflict(20), Version(10));

        for (ticket, version, beyond) in [(21, 21, None), (20, 21, Some(21)), (11, 21, Some(21))] {
            let ticket = Version(ticket);
            assert_eq!(
                conflicts.version_for(&key(), &None, ticket),
                Version(version)
            );
            assert_eq!(conflicts.highest_beyond(ticket), beyond.map(Version));
        }
        let elsewhere = Some("x".to_owned());
        assert_eq!(
            conflicts.version_for(&key(), &elsewhere, Version(11)),
            Version(11)
        );
    }

    #[test]
    fn only_foreign_versions_make_a_writer_give_up() {
        let mut overtaken = Conflicts::default();
        let mut outrun = Conflicts::default();
        for ticket in (0..200).step_by(2) {
            overtaken.note(conflict(ticket + 1), Version(ticket));
            outrun.note(conflict(ticket + 1000), Version(ticket));
        }
        assert!(!overtaken.is_unwritable(&key()));
        assert!(outrun.is_unwritable(&key()));
    }
}
