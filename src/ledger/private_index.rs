//! Creates an index that a pipeline keeps for itself: the ledger or the vector cache.

use serde_json::{Value, json};

use crate::{
    api::{Object, Span},
    fault::Result,
    search::{Engine, indices::owned_by, refusals},
};

const USUAL_MAX_REPLICAS: u32 = 1;

pub(super) struct PrivateIndex {
    pub name: String,
    /// The alias through which the index is written.
    pub alias: String,
    /// The pipeline that the index belongs to, which is recorded in the index's `_meta`.
    pub owner: String,
    /// The mappings of the fields that can be searched. Each record also has a `body`, which is
    /// only stored.
    pub fields: Value,
}

impl PrivateIndex {
    /// Creates the index. `least_refresh` is the shortest refresh interval that the cluster allows,
    /// if the cluster has such a rule.
    pub async fn create(self, engine: &Engine, least_refresh: Option<Span>) -> Result<()> {
        let usual_refresh = Span::seconds(2);
        let refresh = least_refresh.unwrap_or_default().max(usual_refresh);

        let Err(fault) = self.try_create(engine, USUAL_MAX_REPLICAS, refresh).await else {
            return Ok(());
        };
        // A cluster may insist on one copy in each zone. Only its refusal tells how many that
        // takes.
        match refusals::balanced_replicas(&fault.message) {
            Some(replicas) => self.try_create(engine, replicas, refresh).await,
            None => Err(fault),
        }
    }

    async fn try_create(&self, engine: &Engine, max_replicas: u32, refresh: Span) -> Result<()> {
        let settings = settings(max_replicas, refresh);
        engine
            .create_index(&self.name, &settings, &self.mappings(), &self.alias)
            .await
    }

    fn mappings(&self) -> Value {
        let mut properties = self.fields.clone();
        properties["body"] = json!({"type": "object", "enabled": false});
        let mappings = json!({"dynamic": false, "properties": properties});
        owned_by(mappings, &self.owner, None)
    }
}

fn settings(max_replicas: u32, refresh: Span) -> Object {
    let settings = [
        ("number_of_shards", "1".to_owned()),
        ("auto_expand_replicas", format!("0-{max_replicas}")),
        ("refresh_interval", refresh.as_setting()),
        // An index template could otherwise send our records through its ingest pipelines.
        ("default_pipeline", "_none".into()),
        ("final_pipeline", "_none".into()),
    ];
    settings
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}
