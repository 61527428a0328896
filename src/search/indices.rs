//! What is known of an index: its aliases, mappings and settings, and the mark that says whose it is.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{INGEST_SETTINGS, Names, Object},
    protocol::{
        lineage::Lineage, migration, source_id::SourceId, state::Revision, sync_mark::SyncMark,
    },
};

const DEFAULT_MAX_RESULT_WINDOW: u32 = 10_000;
const DEFAULT_MAX_TERMS_COUNT: u32 = 65_536;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct IndexInfo {
    #[serde(default)]
    pub aliases: Object,
    #[serde(default)]
    pub mappings: Value,
    /// Its keys are flat, such as `index.refresh_interval`, and its values are texts.
    #[serde(default)]
    pub settings: Object,
}

impl IndexInfo {
    /// Returns what the pipeline that made the index has noted in its `_meta`.
    pub fn mark(&self) -> &Value {
        &self.mappings["_meta"]["indexpipe"]
    }

    /// Returns the pipeline that made the index, as `namespace/name`.
    pub fn owner(&self) -> Option<&str> {
        self.mark()["owner"].as_str()
    }

    /// Returns the database that the index was built from.
    pub fn source(&self) -> SourceId {
        let mark = self.mark();
        SourceId {
            system_id: mark["systemId"].as_str().unwrap_or_default().into(),
            database: mark["database"]
                .as_u64()
                .and_then(|oid| oid.try_into().ok()),
        }
    }

    /// Returns the server that the index was first built from, if that was recorded.
    pub fn lineage(&self) -> Option<Lineage> {
        Lineage::deserialize(&self.mark()["lineage"]).ok()
    }

    /// Returns what `indexpipe sync` has noted, if it made the index and no pipeline has taken it over.
    pub fn sync_mark(&self) -> Option<SyncMark> {
        SyncMark::deserialize(&self.mark()["sync"]).ok()
    }

    pub fn uuid(&self) -> &str {
        self.setting("index.uuid").unwrap_or_default()
    }

    /// Returns true if a setting is there, and is `true`.
    pub fn is_set(&self, setting: &str) -> bool {
        self.setting(setting) == Some("true")
    }

    /// Returns true if writes become searchable only when somebody asks for a refresh.
    pub fn is_refresh_off(&self) -> bool {
        self.setting("index.refresh_interval") == Some("-1")
    }

    /// Returns true if a search may ask for fewer hits, or list fewer terms, than by default.
    pub fn has_lowered_search_limits(&self) -> bool {
        self.is_below("index.max_result_window", DEFAULT_MAX_RESULT_WINDOW)
            || self.is_below("index.max_terms_count", DEFAULT_MAX_TERMS_COUNT)
    }

    /// Returns each setting that names an ingest pipeline, with that pipeline's name.
    pub fn ingest_pipelines(&self) -> Vec<(&'static str, &str)> {
        let mut pipelines = Vec::new();
        for setting in INGEST_SETTINGS {
            if let Some(name) = self.setting(setting)
                && name != "_none"
            {
                pipelines.push((setting, name));
            }
        }
        pipelines
    }

    pub fn is_closed(&self) -> bool {
        self.is_set("index.verified_before_close")
    }

    /// Returns a text that changes when a snapshot is restored over the index.
    pub fn history(&self) -> &str {
        self.setting("index.history.uuid").unwrap_or_default()
    }

    /// Returns the most values that a search may list.
    pub fn max_terms(&self) -> usize {
        let given = self
            .setting("index.max_terms_count")
            .and_then(|text| text.parse().ok());
        given.unwrap_or(DEFAULT_MAX_TERMS_COUNT as usize)
    }

    pub fn shard_count(&self) -> Option<usize> {
        self.setting("index.number_of_shards")?.parse().ok()
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key)?.as_str()
    }

    fn is_below(&self, setting: &str, default: u32) -> bool {
        let value = self
            .setting(setting)
            .and_then(|text| text.parse::<u32>().ok());
        value.is_some_and(|value| value < default)
    }
}

/// Adds a pipeline's mark to mappings, so that the index can later be told from anybody else's.
pub fn owned_by(mut mappings: Value, owner: &str, source: Option<&SourceId>) -> Value {
    if !mappings["_meta"].is_object() {
        mappings["_meta"] = json!({});
    }
    mappings["_meta"]["indexpipe"] = json!({
        "owner": owner,
        "systemId": source.map(|source| &source.system_id),
        "database": source.and_then(|source| source.database),
    });
    mappings
}

/// Returns the mappings of a revision's index. Their mark has all that must be known of the index
/// when the operator's state is lost.
pub fn mappings_of(revision: &Revision, owner: &str) -> Value {
    let mut mappings = owned_by(revision.mappings.clone(), owner, Some(&revision.source));
    let mark = &mut mappings["_meta"]["indexpipe"];
    migration::mark_rendering(&revision.plan, mark);
    mark["lineage"] = json!(revision.lineage);
    mappings
}

/// One action of an atomic change of aliases.
#[derive(Clone, Debug, PartialEq)]
pub enum AliasChange {
    /// If the index has the alias already, this replaces the alias's filter and routing.
    Add {
        index: String,
        alias: String,
        definition: Object,
    },
    /// This fails unless the alias is there.
    Remove {
        index: String,
        alias: String,
    },
    DeleteIndex(String),
}

/// Some indices, by name.
#[derive(Clone, Debug, Default)]
pub struct Indices(pub BTreeMap<String, IndexInfo>);

impl Indices {
    pub fn get(&self, name: &str) -> Option<&IndexInfo> {
        self.0.get(name)
    }

    /// Returns the index of that name, if this pipeline made it.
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

    /// Returns the names of the indices that have an alias.
    pub fn behind(&self, alias: &str) -> Vec<&str> {
        let with_alias = self
            .0
            .iter()
            .filter(|(_, info)| info.aliases.contains_key(alias));
        with_alias.map(|(name, _)| name.as_str()).collect()
    }
}
