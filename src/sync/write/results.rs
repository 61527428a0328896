//! What became of the documents of one batch.

use std::collections::BTreeSet;

use super::conflicts::Conflict;
use crate::{document::key::Key, fault::Fault, protocol::records::Rejection};

/// Each key of a batch is in one of the four lists.
#[derive(Default)]
pub struct Results {
    /// The index has the document as of the batch's ticket, or rightly lacks it.
    pub settled: Vec<Key>,
    pub rejected: Vec<Rejection>,
    /// These must be built again under a new ticket.
    pub unfinished: Vec<Key>,
    /// The engine holds a version that is not lower. A batch ends with this list empty, since each
    /// of its keys becomes unfinished or rejected.
    pub conflicts: Vec<Conflict>,
    /// Why some are unfinished, if a fault is the cause.
    pub fault: Option<Fault>,
}

impl Results {
    /// Marks these keys as unfinished, whatever was noted of them before.
    pub fn take_back(&mut self, keys: Vec<Key>, fault: Option<Fault>) {
        let keys: BTreeSet<Key> = keys.into_iter().collect();
        self.withdraw(&keys);
        self.unfinished.extend(keys);
        if self.fault.is_none() {
            self.fault = fault;
        }
    }

    /// Adds conflicts, whatever was noted of their keys before.
    pub fn add_conflicts(&mut self, conflicts: Vec<Conflict>) {
        let keys = conflicts.iter().map(|conflict| conflict.key.clone());
        self.withdraw(&keys.collect());
        self.conflicts.extend(conflicts);
    }

    fn withdraw(&mut self, keys: &BTreeSet<Key>) {
        self.settled.retain(|key| !keys.contains(key));
        self.rejected
            .retain(|rejection| !keys.contains(&rejection.key));
        self.unfinished.retain(|key| !keys.contains(key));
        self.conflicts
            .retain(|conflict| !keys.contains(&conflict.key));
    }

    /// Marks every key as unfinished.
    pub fn take_back_all(&mut self, fault: Fault) {
        self.unfinished.append(&mut self.settled);
        self.unfinished
            .extend(self.rejected.drain(..).map(|rejection| rejection.key));
        self.fault = Some(fault);
    }

    pub fn rejected_keys(&self) -> Vec<Key> {
        self.rejected
            .iter()
            .map(|rejection| rejection.key.clone())
            .collect()
    }
}
