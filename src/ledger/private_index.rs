//! Making an index that a pipeline keeps for itself.

use serde_json::{Value, json};

use crate::{
    api::{Object, Span},
    fault::Result,
    search::{Engine, indices::owned_by, refusals},
};

pub(super) struct PrivateIndex {
    pub name: String,
    pub alias: String,
    pub owner: String,
    /// Those beside `body`, which is only stored.
    pub fields: Value,
}

impl PrivateIndex {
    /// `least_refresh` is the cluster's minimum, if it has one.
    pub async fn create(mut self, engine: &Engine, least_refresh: Option<Span>) -> Result<()> {
        self.fields["body"] = json!({"type": "object", "enabled": false});
        let mappings = owned_by(
            json!({"dynamic": false, "properties": self.fields}),
            &self.owner,
            None,
        );
        let refresh = least_refresh.unwrap_or_default().max(Span::seconds(2));
        let create = async |replicas| {
            engine
                .create_index(
                    &self.name,
                    &settings(replicas, refresh),
                    &mappings,
                    &self.alias,
                )
                .await
        };
        let Err(fault) = create(1).await else {
            return Ok(());
        };
        match refusals::balanced_replicas(&fault.message) {
            Some(replicas) => create(replicas).await,
            None => Err(fault),
        }
    }
}

fn settings(most_replicas: u32, refresh: Span) -> Object {
    let settings = [
        ("number_of_shards", "1".to_owned()),
        ("auto_expand_replicas", format!("0-{most_replicas}")),
        ("refresh_interval", refresh.as_setting()),
        // An index template can name these.
        ("default_pipeline", "_none".into()),
        ("final_pipeline", "_none".into()),
    ];
    settings
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}
