//! Indices, their settings and their aliases.

use std::collections::BTreeMap;

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Engine;
use crate::{
    api::{INGEST_SETTINGS, Names, Object},
    fault::Result,
    net::http::segment,
    protocol::{lineage::Lineage, migration, source_id::SourceId, state::Revision},
};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct IndexInfo {
    #[serde(default)]
    pub aliases: Object,
    #[serde(default)]
    pub mappings: Value,
    /// With flat keys.
    #[serde(default)]
    pub settings: Object,
}

impl IndexInfo {
    /// `namespace/name` of the pipeline that made it.
    pub fn owner(&self) -> Option<&str> {
        self.mappings["_meta"]["indexpipe"]["owner"].as_str()
    }

    /// The database that it was built from.
    pub fn source(&self) -> SourceId {
        let mark = &self.mappings["_meta"]["indexpipe"];
        SourceId {
            system_id: mark["systemId"].as_str().unwrap_or_default().into(),
            database: mark["database"]
                .as_u64()
                .and_then(|oid| oid.try_into().ok()),
        }
    }

    /// The server that it was first built from, if that was recorded.
    pub fn lineage(&self) -> Option<Lineage> {
        Lineage::deserialize(&self.mappings["_meta"]["indexpipe"]["lineage"]).ok()
    }

    /// What the pipeline that made the index has noted in its `_meta`.
    pub fn mark(&self) -> &Value {
        &self.mappings["_meta"]["indexpipe"]
    }

    pub fn is_set(&self, setting: &str) -> bool {
        self.settings
            .get(setting)
            .is_some_and(|value| value == "true")
    }

    /// Whether a search may ask for fewer hits, or list fewer terms, than by default.
    pub fn has_lowered_search_limits(&self) -> bool {
        let value = |setting: &str| self.settings.get(setting)?.as_str()?.parse::<u32>().ok();
        let defaults = [
            ("index.max_result_window", 10_000),
            ("index.max_terms_count", 65_536),
        ];
        defaults
            .into_iter()
            .any(|(setting, default)| value(setting).is_some_and(|value| value < default))
    }

    /// As `(setting, name)`.
    pub fn ingest_pipelines(&self) -> Vec<(&'static str, &str)> {
        let named = |setting| {
            Some((
                setting,
                self.settings
                    .get(setting)?
                    .as_str()
                    .filter(|name| *name != "_none")?,
            ))
        };
        INGEST_SETTINGS.into_iter().filter_map(named).collect()
    }

    pub fn uuid(&self) -> &str {
        self.settings
            .get("index.uuid")
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

/// Marks mappings so that the index can later be told from one that someone else made.
pub fn owned_by(mut mappings: Value, owner: &str, source: Option<&SourceId>) -> Value {
    if !mappings["_meta"].is_object() {
        mappings["_meta"] = json!({});
    }
    let system_id = source.map(|source| &source.system_id);
    let database = source.and_then(|source| source.database);
    mappings["_meta"]["indexpipe"] =
        json!({"owner": owner, "systemId": system_id, "database": database});
    mappings
}

/// The same for a revision's index, with all that must be known of it when the state is lost.
pub fn mappings_of(revision: &Revision, owner: &str) -> Value {
    let mut mappings = owned_by(revision.mappings.clone(), owner, Some(&revision.source));
    migration::mark_rendering(&revision.plan, &mut mappings["_meta"]["indexpipe"]);
    mappings["_meta"]["indexpipe"]["lineage"] = json!(revision.lineage);
    mappings
}

#[derive(Clone, Debug, PartialEq)]
pub enum AliasChange {
    /// It replaces the alias's filter and routing, if the index has it already.
    Add {
        index: String,
        alias: String,
        definition: Object,
    },
    /// Fails unless the alias is there.
    Remove {
        index: String,
        alias: String,
    },
    DeleteIndex(String),
}

impl AliasChange {
    fn action(&self) -> Value {
        match self {
            Self::Add {
                index,
                alias,
                definition,
            } => {
                let mut add = Value::from(definition.clone());
                add["index"] = json!(index);
                add["alias"] = json!(alias);
                json!({"add": add})
            }
            Self::Remove { index, alias } => {
                json!({"remove": {"index": index, "alias": alias, "must_exist": true}})
            }
            Self::DeleteIndex(index) => json!({"remove_index": {"index": index}}),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Indices(pub BTreeMap<String, IndexInfo>);

impl Indices {
    pub fn get(&self, name: &str) -> Option<&IndexInfo> {
        self.0.get(name)
    }

    /// The index of that name, if this pipeline made it.
    pub fn own(&self, name: &str, names: &Names) -> Option<&IndexInfo> {
        self.get(name)
            .filter(|info| info.owner() == Some(&names.owner()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn has_ledger(&self, names: &Names) -> bool {
        self.behind(&names.ledger_alias()) == [names.ledger_index()]
    }

    pub fn has_vector_cache(&self, names: &Names) -> bool {
        self.behind(&names.vector_cache_alias()) == [names.vector_cache_index()]
    }

    pub fn behind(&self, alias: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(_, info)| info.aliases.contains_key(alias))
            .map(|(name, _)| name.as_str())
            .collect()
    }
}

impl Engine {
    /// The indices that have one of these names or aliases.
    pub async fn indices(&self, names: &[String]) -> Result<Indices> {
        let names = names
            .iter()
            .map(|name| segment(name))
            .collect::<Vec<_>>()
            .join(",");
        let parts = "*.aliases,*.settings,*.mappings._meta,*.mappings._source,*.mappings._routing,*.mappings.dynamic_templates";
        let options = format!("ignore_unavailable=true&flat_settings=true&filter_path={parts}");
        self.parse(
            &self
                .request(Method::Get, &format!("/{names}?{options}"), None)
                .await?,
        )
        .map(Indices)
    }

    /// One index with all its mappings, by its name or an alias.
    pub async fn describe(&self, name: &str) -> Result<Indices> {
        let path = format!(
            "/{}?ignore_unavailable=true&flat_settings=true",
            segment(name)
        );
        self.parse(&self.request(Method::Get, &path, None).await?)
            .map(Indices)
    }

    pub async fn create_index(
        &self,
        name: &str,
        settings: &Object,
        mappings: &Value,
        alias: &str,
    ) -> Result<()> {
        let body = json!({"settings": settings, "mappings": mappings, "aliases": {alias: {}}});
        self.call(
            Method::Put,
            &format!("/{}?timeout=10s", segment(name)),
            Some(&body),
        )
        .await
        .map(drop)
    }

    pub async fn delete_index(&self, name: &str) -> Result<()> {
        self.call(
            Method::Delete,
            &format!("/{}?ignore_unavailable=true", segment(name)),
            None,
        )
        .await
        .map(drop)
    }

    /// A null value restores the default.
    pub async fn set(&self, index: &str, settings: &Value) -> Result<()> {
        self.call(
            Method::Put,
            &format!("/{}/_settings", segment(index)),
            Some(settings),
        )
        .await
        .map(drop)
    }

    pub async fn add_mappings(&self, index: &str, mappings: &Value) -> Result<()> {
        self.call(
            Method::Put,
            &format!("/{}/_mapping", segment(index)),
            Some(mappings),
        )
        .await
        .map(drop)
    }

    pub async fn refresh(&self, index: &str) -> Result<()> {
        let answer = self
            .call(Method::Post, &format!("/{}/_refresh", segment(index)), None)
            .await?;
        if answer["_shards"]["failed"] == 0 {
            Ok(())
        } else {
            Err(self.unavailable(format!("a shard of {index} failed to refresh")))
        }
    }

    /// One atomic step, which fails whole unless the alias is still on every index of `from`.
    pub async fn move_alias(&self, alias: &str, from: &[&str], to: Option<&str>) -> Result<()> {
        let removals = from.iter().filter(|index| Some(**index) != to);
        let removals = removals.map(|&index| AliasChange::Remove {
            index: index.into(),
            alias: alias.into(),
        });
        let addition = to.map(|index| AliasChange::Add {
            index: index.into(),
            alias: alias.into(),
            definition: Object::new(),
        });
        self.change_aliases(&removals.chain(addition).collect::<Vec<_>>())
            .await
    }

    /// All of them or none.
    pub async fn change_aliases(&self, changes: &[AliasChange]) -> Result<()> {
        let actions: Value = changes.iter().map(AliasChange::action).collect();
        self.call(
            Method::Post,
            "/_aliases",
            Some(&json!({"actions": actions})),
        )
        .await
        .map(drop)
    }

    /// Returns once writes in flight have ended.
    pub async fn block_writes(&self, index: &str) -> Result<()> {
        self.call(
            Method::Put,
            &format!("/{}/_block/write", segment(index)),
            None,
        )
        .await
        .map(drop)
    }

    /// Returns once the copy's shards can be read.
    pub async fn clone_index(&self, index: &str, copy: &str) -> Result<()> {
        let body = json!({"settings": {"index.blocks.write": null}});
        self.call(
            Method::Post,
            &format!("/{}/_clone/{}?timeout=20s", segment(index), segment(copy)),
            Some(&body),
        )
        .await?;
        self.call(
            Method::Get,
            &format!(
                "/_cluster/health/{}?wait_for_status=yellow&timeout=20s",
                segment(copy)
            ),
            None,
        )
        .await
        .map(drop)
    }

    /// The highest sequence number of each shard. Every write and delete takes one.
    pub async fn sequence_numbers(&self, index: &str) -> Result<Vec<i64>> {
        let fields = "indices.*.shards.*.routing.primary,indices.*.shards.*.seq_no.max_seq_no";
        let stats = self
            .call(
                Method::Get,
                &format!(
                    "/{}/_stats/docs?level=shards&filter_path={fields}",
                    segment(index)
                ),
                None,
            )
            .await?;
        let indices = self.indices(&[index.into()]).await?;
        let count = indices.0.get(index).and_then(|info| {
            info.settings
                .get("index.number_of_shards")?
                .as_str()?
                .parse::<usize>()
                .ok()
        });
        let highest = |shard: usize| {
            let copies = stats["indices"][index]["shards"][shard.to_string()].as_array()?;
            copies
                .iter()
                .find(|copy| copy["routing"]["primary"] == true)?["seq_no"]["max_seq_no"]
                .as_i64()
        };
        count
            .and_then(|count| (0..count).map(highest).collect())
            .ok_or_else(|| self.unavailable(format!("a shard of {index} is away")))
    }
}
