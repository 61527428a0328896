//! What is remembered of the live revision's spot checks.
//!
//! None of this is stored. After a restart, status still tells when the last check was.

use std::collections::VecDeque;

use jiff::Timestamp;

use crate::{
    api::{RevisionId, SpotCheckStatus},
    fault::Fault,
    protocol::{
        scan::Watermarks,
        work::{ComparisonRules, Step},
    },
    verify::tally::Tally,
};

#[derive(Clone, Debug, Default)]
pub struct SpotChecks {
    /// The revision that the rest is about. It is `None` while no revision is to be checked.
    pub revision: Option<RevisionId>,
    /// The checks that have begun and are not counted yet, the oldest first.
    pub under_way: VecDeque<SpotCheckRun>,
    pub last_begun_at: Option<Timestamp>,
    /// When the last check began that compared the whole index.
    pub last_whole_at: Option<Timestamp>,
    /// The last check that found no difference, as did every check before it.
    pub last_clean: Option<SpotCheckStatus>,
    /// Where the next check's recent writes begin. With `None` they begin where the proof ends.
    pub written_after: Option<Watermarks>,
    /// How long the last check took for each document.
    pub seconds_per_document: Option<f64>,
    /// The ids of some documents that had drifted, until a check has found them repaired.
    pub drifted: Vec<String>,
    /// Ids that checks have drawn from the index, for later checks to look for. The oldest is
    /// first.
    pub remembered: VecDeque<String>,
    /// Why the last step failed.
    pub fault: Option<Fault>,
}

/// One spot check, from its first step until its suspects are settled.
#[derive(Clone, Debug)]
pub struct SpotCheckRun {
    /// Stands for the check in the ledger, as a run's id does.
    pub id: String,
    pub begun_at: Timestamp,
    pub rules: ComparisonRules,
    pub stage: SpotCheckStage,
    pub tally: Tally,
}

#[derive(Clone, Debug)]
pub enum SpotCheckStage {
    /// The step has been sent, and has no outcome yet.
    Sent {
        step: Step,
        sent_at: Timestamp,
    },
    /// The step with this id has found suspects. They wait until every earlier change is indexed.
    Suspects {
        step_id: String,
        found_at: Timestamp,
    },
    Settled,
}

impl SpotChecks {
    /// Says whether a check is under way that `Verified` waits for, after drift has been repaired.
    pub fn is_checking_a_repair(&self) -> bool {
        !self.drifted.is_empty() && !self.under_way.is_empty()
    }

    /// Returns the ids of this revision's steps that have no outcome yet.
    pub fn pending_steps(&self, revision: &RevisionId) -> Vec<String> {
        let mut step_ids = Vec::new();
        if self.revision.as_ref() != Some(revision) {
            return step_ids;
        }
        for check in &self.under_way {
            if let SpotCheckStage::Sent { step, .. } = &check.stage {
                step_ids.push(step.id(&check.id));
            }
        }
        step_ids
    }
}
