//! Keeps track of which pipelines name which alias, so that two never fight over one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

use crate::{api::IndexPipeline, operator::model::Rival};

/// The claim of each pipeline, by the pipeline's uid.
#[derive(Default)]
pub struct AliasClaims(Mutex<BTreeMap<String, AliasClaim>>);

/// The lesser of two claims wins, so the order of the fields matters. A pipeline that has begun
/// beats one that has not, and after that the older pipeline wins.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct AliasClaim {
    has_not_begun: bool,
    created: Option<Timestamp>,
    owner: String,
    alias: String,
    url: String,
}

impl AliasClaims {
    /// Records a pipeline's claim, in place of any earlier claim of that pipeline.
    pub fn note(&self, pipeline: &IndexPipeline) {
        let (url, alias) = pipeline.spec.alias_claim();
        let claim = AliasClaim {
            has_not_begun: !has_begun(pipeline),
            created: pipeline.creation_timestamp().map(|time| time.0),
            owner: pipeline.names().owner(),
            alias,
            url,
        };
        let uid = pipeline.uid().unwrap_or_default();
        self.0.lock().insert(uid, claim);
    }

    pub fn forget(&self, uid: &str) {
        self.0.lock().remove(uid);
    }

    /// Returns the other pipelines that name this pipeline's alias in the same search engine.
    ///
    /// `index_owners` are the owners of the indices behind the alias. One engine can have several
    /// URLs, so such an owner is a rival whatever URL it names.
    pub fn rivals(&self, pipeline: &IndexPipeline, index_owners: &[&str]) -> Vec<Rival> {
        let claims = self.0.lock();
        let Some(own) = claims.get(&pipeline.uid().unwrap_or_default()) else {
            return Vec::new();
        };
        let we_hold_alias = index_owners.contains(&own.owner.as_str());

        let mut rivals = Vec::new();
        for other in claims.values() {
            if other.owner == own.owner || other.alias != own.alias {
                continue;
            }
            let other_holds_alias = index_owners.contains(&other.owner.as_str());
            if other_holds_alias || other.url == own.url {
                rivals.push(Rival {
                    owner: other.owner.clone(),
                    wins: other_holds_alias || (other < own && !we_hold_alias),
                });
            }
        }
        rivals
    }
}

/// Returns true if status shows a live or a shadow revision.
fn has_begun(pipeline: &IndexPipeline) -> bool {
    let Some(status) = &pipeline.status else {
        return false;
    };
    let mut indices = status.live.iter().chain(&status.shadow);
    indices.any(|index| index.revision.is_some())
}
