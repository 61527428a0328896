//! What the operator remembers of one revision.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    life::{Freeze, Life, Phase, Rejoin, Standing},
    run::Run,
};
use crate::{
    api::{Embedding, Object, RevisionId, is_default},
    document::plan::Plan,
    protocol::{
        lineage::{Lineage, Site},
        source_id::SourceId,
    },
    verify::report::Report,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub id: RevisionId,
    pub plan: Plan,
    /// Each with the URL and the Secrets that the spec last gave for its model.
    #[serde(skip_serializing_if = "is_default")]
    pub embeddings: Vec<Embedding>,
    /// If its index has an ingest pipeline, the `ignoreFields` that the spec last gave for that.
    #[serde(skip_serializing_if = "is_default")]
    pub ingested_fields: Vec<String>,
    /// Null after a recovery, until the spec asks for this revision.
    pub mappings: Value,
    pub static_settings: Object,
    /// The dynamic settings that we have set, so that one which leaves the spec is unset.
    pub dynamic_settings: Vec<String>,
    #[serde(flatten)]
    pub source: SourceId,
    /// The server whose rows its index is known to hold. `None` if that has yet to be shown.
    pub lineage: Option<Lineage>,
    /// The last server with the same `source` that was found to be a stranger to it.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: Option<Lineage>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub life: Life,
    pub has_served: bool,
    pub left_at: Option<Timestamp>,
    /// Values that must not change, by `Subject::key`.
    pub fingerprints: BTreeMap<String, String>,
    /// The number of the sweep that will close its open gap.
    pub gap_until: Option<u64>,
    /// The number of the sweep for its latest gap, open or not.
    pub last_gap: u64,
    pub swept: u64,
    pub run: Option<Run>,
    pub proof: Option<Proof>,
    /// Since when every comparison has been clean.
    pub clean_since: Option<Timestamp>,
    /// It has waited for a person or a soak since its last whole comparison.
    pub owes_final_proof: bool,
    /// Every change from before this time is in its index.
    pub current_as_of: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub report: Report,
    /// A gap has opened since, or the differences have been repaired.
    pub void: bool,
    /// The digest of the `verification` that it followed.
    pub settings: String,
    /// For each shard, the writes that it covers.
    pub sequence_numbers: Vec<i64>,
    pub rechecked_at: Timestamp,
}

impl Revision {
    pub fn site(&self) -> Option<Site> {
        Some(Site {
            id: self.source.clone(),
            lineage: self.lineage.clone()?,
        })
    }

    pub fn phase(&self) -> Phase {
        self.life.standing().phase()
    }

    /// Says whether its index was there before it, and has not been loaded since.
    pub fn is_adopted(&self) -> bool {
        self.life.standing().is_adopted()
    }

    /// Returns how it goes on, while it waits for a connector that covers it again.
    pub fn rejoin(&self) -> Option<Rejoin> {
        self.life.standing().rejoin()
    }

    /// Returns why its index is left as it is, if it is.
    pub fn freeze(&self) -> Option<Freeze> {
        self.life.standing().freeze()
    }

    /// Says whether its index is left as it is.
    pub fn is_frozen(&self) -> bool {
        self.freeze().is_some()
    }

    /// Says whether it can never be kept current again.
    pub fn is_obsolete(&self) -> bool {
        self.freeze() == Some(Freeze::Obsolete)
    }

    pub fn is_retiring(&self) -> bool {
        matches!(self.life, Life::Retiring(_))
    }

    /// Says whether it is being built or kept current.
    pub fn is_active(&self) -> bool {
        !self.is_frozen() && !self.is_retiring()
    }

    /// Says whether the publication and the connector must cover it.
    pub fn is_captured(&self) -> bool {
        self.is_active() && self.phase() >= Phase::Joining
    }

    /// Says whether it relies on every change coming through.
    pub fn has_joined(&self) -> bool {
        matches!(
            self.life,
            Life::Kept(Standing::Loading { .. } | Standing::Loaded { .. })
        )
    }

    /// Says whether its indexers run.
    pub fn is_running(&self) -> bool {
        self.has_joined() && self.rejoin() != Some(Rejoin::FromTheEnd)
    }

    /// Says whether a marker tells how current it is.
    pub fn is_following(&self) -> bool {
        self.has_joined() && self.rejoin().is_none()
    }

    /// Says whether it waits for a marker from a connector that covers it.
    pub fn is_joining(&self) -> bool {
        self.is_captured() && !self.is_following()
    }

    /// A revision that was recovered from its index alone has none.
    pub fn has_plan(&self) -> bool {
        !self.plan.nodes.is_empty()
    }

    pub fn valid_proof(&self) -> Option<&Proof> {
        self.proof.as_ref().filter(|proof| !proof.void)
    }
}
