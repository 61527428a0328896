//! The part of a spec that decides what an index holds, and so names a revision.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    embedding::{Embedding, Recipe},
    names::digest,
    schema::{Object, drop_nulls},
    spec::Spec,
    tables::{Entry, Shape},
};

/// Prefixes of the settings that both engines change on an open index.
const DYNAMIC_SETTINGS: &[&str] = &[
    "analyze.max_token_count",
    "auto_expand_replicas",
    "default_pipeline",
    "final_pipeline",
    "gc_deletes",
    "highlight.",
    "indexing.slowlog.",
    "lifecycle.",
    "mapping.depth.limit",
    "mapping.field_name_length.limit",
    "mapping.nested_fields.limit",
    "mapping.nested_objects.limit",
    "mapping.total_fields.limit",
    "max_",
    "merge.",
    "number_of_replicas",
    "priority",
    "query.default_field",
    "refresh_interval",
    "requests.cache.enable",
    "routing.allocation.",
    "routing.rebalance.",
    "search.",
    "translog.",
    "unassigned.",
    "write.wait_for_active_shards",
];

/// The settings that name an ingest pipeline.
pub const INGEST_SETTINGS: [&str; 2] = ["index.default_pipeline", "index.final_pipeline"];

/// Gives `(static, dynamic)` settings as the engines report them: flat `index.` keys with text values.
pub fn split_settings(settings: Option<&Object>) -> (Object, Object) {
    fn as_text(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(as_text).collect(),
            Value::Number(_) | Value::Bool(_) => value.to_string().into(),
            other => other.clone(),
        }
    }
    fn flatten(prefix: &str, settings: &Object, flat: &mut Vec<(String, Value)>) {
        for (key, value) in settings {
            match value {
                Value::Object(inner) => flatten(&format!("{prefix}{key}."), inner, flat),
                Value::Null => {}
                _ => flat.push((format!("{prefix}{key}"), as_text(value))),
            }
        }
    }
    let mut flat = Vec::new();
    settings
        .into_iter()
        .for_each(|settings| flatten("", settings, &mut flat));
    let (mut fixed, mut dynamic) = (Object::new(), Object::new());
    for (key, value) in flat {
        let key = key.strip_prefix("index.").unwrap_or(&key);
        let name = format!("index.{key}");
        // The engines would take it in place, but it would not reach the documents that are there.
        let names_a_pipeline = INGEST_SETTINGS.contains(&name.as_str()) && value != "_none";
        let is_dynamic = DYNAMIC_SETTINGS
            .iter()
            .any(|prefix| key.starts_with(prefix))
            && !names_a_pipeline;
        if is_dynamic { &mut dynamic } else { &mut fixed }.insert(name, value);
    }
    (fixed, dynamic)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub tables: Vec<Entry>,
    pub mappings: Object,
    /// Static settings only.
    pub settings: Object,
    /// In the order of their fields.
    pub embeddings: Vec<Recipe>,
    pub rebuilds: u32,
}

impl Definition {
    pub fn of(spec: &Spec, rebuilds: u32) -> Self {
        let mut embeddings: Vec<_> = spec.embeddings.iter().map(Embedding::recipe).collect();
        embeddings.sort();
        Self {
            tables: spec.tables.clone(),
            mappings: spec.index.mappings.clone().unwrap_or_default(),
            settings: split_settings(spec.index.settings.as_ref()).0,
            embeddings,
            rebuilds,
        }
    }

    pub fn revision(&self) -> String {
        let mut parts = vec![
            json!(self.plain_tables()),
            json!(self.mappings),
            json!(self.settings),
            json!(self.rebuilds),
        ];
        if !self.embeddings.is_empty() {
            parts.push(json!(self.embeddings));
        }
        format!("r{}", digest(&parts, 8))
    }

    /// Absent keys and spelt-out defaults leave no trace, so neither a new field nor a tidied spec rebuilds.
    pub fn plain_tables(&self) -> Vec<Value> {
        let root = self.tables.first().map(|root| &root.name);
        let tables = self.tables.iter().cloned().map(|mut entry| {
            entry.shape.take_if(|shape| *shape == Shape::Object);
            entry.required.take_if(|required| !*required);
            entry.hidden.take_if(|hidden| !*hidden);
            entry.spread.take_if(|spread| spread.is_empty());
            entry.omit.take_if(|omit| omit.is_empty());
            entry.omit.iter_mut().for_each(|omit| omit.sort());
            entry.field.take_if(|field| *field == entry.name);
            entry.parent.take_if(|parent| Some(&*parent) == root);
            let mut entry = json!(entry);
            drop_nulls(&mut entry);
            entry
        });
        tables.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::spec::IndexPipeline;

    fn revision(change: impl FnOnce(&mut Spec)) -> String {
        let mut pipeline: IndexPipeline =
            serde_yaml::from_str(include_str!("../../examples/catalog/pipeline.yaml")).unwrap();
        change(&mut pipeline.spec);
        Definition::of(&pipeline.spec, 0).revision()
    }

    #[test]
    fn the_hash_is_pinned_so_that_an_upgrade_rebuilds_nothing() {
        assert_eq!(revision(|_| ()), "rc154cca2");
    }

    #[test]
    fn only_what_changes_the_index_changes_the_revision() {
        let settings =
            |value: Value| move |spec: &mut Spec| spec.index.settings = value.as_object().cloned();
        let original = revision(|_| ());
        assert_eq!(revision(|spec| spec.consumers = 9), original);
        assert_eq!(
            revision(|spec| spec.tables[1].parent = Some("product".into())),
            original
        );
        assert_eq!(
            revision(settings(
                json!({"index": {"number_of_shards": "1", "refresh_interval": "5s"}})
            )),
            original
        );
        assert_ne!(revision(settings(json!({"number_of_shards": 2}))), original);
        assert_ne!(revision(|spec| spec.tables[0].filter = None), original);
        assert_ne!(revision(|spec| spec.index.mappings = None), original);
        assert_eq!(
            revision(settings(
                json!({"number_of_shards": 1, "default_pipeline": "_none"})
            )),
            original
        );
        assert_ne!(
            revision(settings(
                json!({"number_of_shards": 1, "default_pipeline": "tags"})
            )),
            original
        );
    }

    #[test]
    fn an_embedding_changes_the_revision_by_what_it_gives_and_not_by_where_it_is() {
        let with = |key: &str, value: Value| {
            let mut embedding = json!({"field": "v", "input": ["name"], "url": "http://a", "model": "m", "dimensions": 8});
            embedding[key] = value;
            revision(|spec| spec.embeddings = vec![serde_json::from_value(embedding).unwrap()])
        };
        let original = with("field", json!("v"));
        assert_eq!(original, "r471e8c4f");
        let in_place = json!({"url": "http://b", "apiKey": {"secret": "s", "key": "k"}, "tls": {}, "batchSize": 1,
            "textsPerSecond": 1, "maxCharacters": 8000});
        for (key, value) in in_place.as_object().unwrap() {
            assert_eq!(with(key, value.clone()), original, "{key}");
        }
        let rebuilding = json!({"field": "w", "input": ["id"], "model": "n", "dimensions": 9, "maxCharacters": 99});
        for (key, value) in rebuilding.as_object().unwrap() {
            assert_ne!(with(key, value.clone()), original, "{key}");
        }
    }
}
