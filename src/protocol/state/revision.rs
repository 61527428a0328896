//! What the operator remembers of one revision.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    continuity::Alteration,
    life::{Freeze, Life, Phase, Rejoin, Standing},
    run::Run,
};
use crate::{
    api::{Embedding, Object, RevisionId, Transform, is_default},
    document::{embedding, plan::Plan},
    protocol::{
        lineage::{Lineage, Site},
        scan::Watermarks,
        source_id::SourceId,
    },
    verify::{report::Report, searches::SearchReport},
};

/// One definition of the index, and how far it has been built and proved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub id: RevisionId,
    pub plan: Plan,
    /// The embeddings, each with the URL and the Secrets that the spec last gave for its model.
    #[serde(skip_serializing_if = "is_default")]
    pub embeddings: Vec<Embedding>,
    /// The transform, with the URL and the Secrets that the spec last gave for its version.
    #[serde(skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
    /// The fields that an ingest pipeline writes, if the index has one. They are the `ignoreFields`
    /// that the spec last gave.
    #[serde(skip_serializing_if = "is_default")]
    pub ingested_fields: Vec<String>,
    /// The index's mappings. They are null after a recovery, until the spec asks for this revision.
    pub mappings: Value,
    pub static_settings: Object,
    /// The dynamic settings that we have set. They are remembered so that a setting which leaves
    /// the spec is unset.
    pub dynamic_settings: Vec<String>,
    #[serde(flatten)]
    pub source: SourceId,
    /// The server whose rows the index is known to hold, or `None` if that has yet to be shown.
    pub lineage: Option<Lineage>,
    /// The last server that had the same `source`, but was found to be a stranger to the index.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: Option<Lineage>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub life: Life,
    /// Whether the revision's index has ever been live.
    pub has_served: bool,
    /// When the alias left the revision's index, unless it has come back since.
    pub left_at: Option<Timestamp>,
    /// The values that must not change, by `Subject::key`.
    pub fingerprints: BTreeMap<String, String>,
    /// What `PlanFit::refreshes` was at the start of the last run that has read every row.
    #[serde(skip_serializing_if = "is_default")]
    pub refreshes: String,
    /// Is set once somebody has changed the definition of the revision's index.
    #[serde(skip_serializing_if = "is_default")]
    pub alteration: Option<Alteration>,
    /// The number of the sweep that will close the revision's open gap.
    pub gap_until: Option<u64>,
    /// The number of the sweep for the revision's latest gap, whether or not that is still open.
    pub last_gap: u64,
    /// The number of the last sweep that the revision has done.
    pub swept: u64,
    pub run: Option<Run>,
    pub proof: Option<Proof>,
    /// How the revision's index has answered searches, beside the index that was live then.
    #[serde(skip_serializing_if = "is_default")]
    pub searches: Option<ComparedSearches>,
    /// The time since which every comparison has been clean.
    pub clean_since: Option<Timestamp>,
    /// The time since which the revision has called for spot checks. It is stored so that a restart
    /// cannot put off the word that they have stopped.
    #[serde(skip_serializing_if = "is_default")]
    pub spot_checks_since: Option<Timestamp>,
    /// Whether the revision has waited for a person or for a soak since its last whole comparison.
    pub owes_final_proof: bool,
    /// Every change from before this time is in the revision's index.
    pub current_as_of: Option<Timestamp>,
}

/// The result of a revision's last whole comparison with the source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub report: Report,
    /// Whether the report has lost its force, because a gap has opened since, or because the
    /// differences have been repaired.
    pub void: bool,
    /// The digest of the spec's `verification` that the comparison followed.
    pub settings: String,
    /// For each shard, the sequence number up to which the proof covers writes.
    pub sequence_numbers: Watermarks,
    pub rechecked_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComparedSearches {
    /// A digest of all that must stay the same for the report to hold.
    pub inputs: String,
    pub report: SearchReport,
}

impl Revision {
    /// Returns the database and the server whose rows the index holds, if the server is known.
    pub fn site(&self) -> Option<Site> {
        Some(Site {
            id: self.source.clone(),
            lineage: self.lineage.clone()?,
        })
    }

    pub fn phase(&self) -> Phase {
        self.life.standing().phase()
    }

    /// Returns true if the index was there before the revision, and has not been loaded since.
    pub fn is_adopted(&self) -> bool {
        self.life.standing().is_adopted()
    }

    /// Returns where the revision will go on, if it waits for a connector that covers it again.
    pub fn rejoin(&self) -> Option<Rejoin> {
        self.life.standing().rejoin()
    }

    /// Returns why the revision is frozen, if it is.
    pub fn freeze(&self) -> Option<Freeze> {
        self.life.standing().freeze()
    }

    /// Returns true if the revision's index is left as it is.
    pub fn is_frozen(&self) -> bool {
        self.freeze().is_some()
    }

    /// Returns true if the revision can never be kept current again.
    pub fn is_obsolete(&self) -> bool {
        self.freeze() == Some(Freeze::Obsolete)
    }

    /// Returns true if the revision is being removed.
    pub fn is_retiring(&self) -> bool {
        matches!(self.life, Life::Retiring(_))
    }

    /// Returns true if the revision is being built or kept current.
    pub fn is_active(&self) -> bool {
        !self.is_frozen() && !self.is_retiring()
    }

    /// Returns true if the publication and the connector must cover the revision.
    pub fn is_captured(&self) -> bool {
        self.is_active() && self.phase() >= Phase::Joining
    }

    /// Returns true if the revision relies on every change coming through.
    pub fn has_joined(&self) -> bool {
        matches!(
            self.life,
            Life::Kept(Standing::Loading { .. } | Standing::Loaded { .. })
        )
    }

    /// Returns true if the revision's indexers run.
    pub fn is_running(&self) -> bool {
        self.has_joined() && self.rejoin() != Some(Rejoin::FromTheEnd)
    }

    /// Returns true if a marker tells how current the revision is.
    pub fn is_following(&self) -> bool {
        self.has_joined() && self.rejoin().is_none()
    }

    /// Returns true if the revision waits for a marker from a connector that covers it.
    pub fn is_joining(&self) -> bool {
        self.is_captured() && !self.is_following()
    }

    /// Returns false for a revision that was recovered from its index alone, and so has no plan.
    pub fn has_plan(&self) -> bool {
        !self.plan.nodes.is_empty()
    }

    /// Returns the proof, unless it is void.
    pub fn valid_proof(&self) -> Option<&Proof> {
        self.proof.as_ref().filter(|proof| !proof.void)
    }

    /// Returns the inputs of the embeddings at which none of a transform's documents had a value in
    /// the last comparison.
    pub fn empty_inputs(&self) -> BTreeSet<String> {
        match &self.proof {
            Some(proof) if self.transform.is_some() && proof.report.tally.checked > 0 => {
                &embedding::input_paths(&self.embeddings) - &proof.report.tally.filled_inputs
            }
            _ => BTreeSet::new(),
        }
    }
}
