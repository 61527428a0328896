//! Which pipelines name which alias.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

use crate::{api::IndexPipeline, operator::model::Rival};

/// The least of two claims wins: one that has begun, then the older.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct AliasClaim {
    has_not_begun: bool,
    created: Option<Timestamp>,
    owner: String,
    alias: String,
    url: String,
}

#[derive(Default)]
pub struct AliasClaims(Mutex<BTreeMap<String, AliasClaim>>);

impl AliasClaims {
    pub fn note(&self, pipeline: &IndexPipeline) {
        let indices = pipeline
            .status
            .iter()
            .flat_map(|status| [&status.live, &status.shadow])
            .flatten();
        let (url, alias) = pipeline.spec.alias_claim();
        let claim = AliasClaim {
            has_not_begun: indices.into_iter().all(|index| index.revision.is_none()),
            created: pipeline.creation_timestamp().map(|time| time.0),
            owner: pipeline.names().owner(),
            alias,
            url,
        };
        self.0
            .lock()
            .insert(pipeline.uid().unwrap_or_default(), claim);
    }

    pub fn forget(&self, uid: &str) {
        self.0.lock().remove(uid);
    }

    /// The other pipelines with this one's alias. One engine can have several URLs, so the
    /// owners of the indices behind the alias count too.
    pub fn rivals(&self, pipeline: &IndexPipeline, index_owners: &[&str]) -> Vec<Rival> {
        let claims = self.0.lock();
        let Some(own) = claims.get(&pipeline.uid().unwrap_or_default()) else {
            return Vec::new();
        };
        let others = claims
            .values()
            .filter(|other| other.owner != own.owner && other.alias == own.alias);
        let judge = |other: &AliasClaim| {
            let holds_it = index_owners.contains(&other.owner.as_str());
            let wins = holds_it || (other < own && !index_owners.contains(&own.owner.as_str()));
            (holds_it || other.url == own.url).then(|| Rival {
                owner: other.owner.clone(),
                wins,
            })
        };
        others.filter_map(judge).collect()
    }
}
