//! The settings and vector mappings that each engine needs when a revision's index is created.
//!
//! Asking which engine it is takes a privilege on the whole cluster. So the first attempt is made for
//! OpenSearch. If the engine refuses one of our own settings, that tells what to try next.

use serde_json::{Value, json};

use super::indices::IndexInfo;
use crate::{
    api::{Embedding, Object},
    document::fields,
};

/// With this on, an OpenSearch refresh waits up to 10 s for a merge. Elasticsearch neither waits nor
/// knows the setting.
const MERGE_ON_REFRESH: &str = "index.merge_on_flush.enabled";
const KNN: &str = "index.knn";
/// With this on, OpenSearch 3 gives a vector back rounded to 32 bits.
const DERIVED_SOURCE: &str = "index.knn.derived_source.enabled";
/// With this on, Elasticsearch 9.2 and later do not give a vector back at all.
const EXCLUDE_VECTORS: &str = "index.mapping.exclude_source_vectors";
/// Each of these is on by default, in the engines that have it.
pub const VECTOR_SOURCE_SETTINGS: [&str; 2] = [DERIVED_SOURCE, EXCLUDE_VECTORS];

/// The types of field that those settings apply to.
const VECTOR_TYPES: [&str; 4] = [
    "knn_vector",
    "dense_vector",
    "sparse_vector",
    "rank_vectors",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    OpenSearch,
    Elasticsearch,
}

/// Returns the paths that are mapped for nearest-neighbour search.
pub fn vector_paths(mappings: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (path, field) in fields::mapped_fields(mappings) {
        if is_vector(field) {
            paths.push(path);
        }
    }
    paths
}

fn is_vector(mapping: &Value) -> bool {
    VECTOR_TYPES.iter().any(|name| mapping["type"] == *name)
}

/// Returns true if a dynamic template maps fields as vectors.
fn has_vector_template(mappings: &Value) -> bool {
    let templates = mappings["dynamic_templates"]
        .as_array()
        .into_iter()
        .flatten();
    let mut rules = templates
        .filter_map(Value::as_object)
        .flat_map(Object::values);
    rules.any(|rule| is_vector(&rule["mapping"]))
}

/// Returns true if an index is known to give its vectors back as they were sent.
pub fn keeps_vectors(index: &IndexInfo) -> bool {
    let is_off = |setting: &&str| {
        index
            .settings
            .get(*setting)
            .is_some_and(|value| value == "false")
    };
    VECTOR_SOURCE_SETTINGS.iter().any(is_off)
}

/// Returns the mapping of an embedding's field. What the spec gives for that field goes over what is
/// inferred. If the spec names another type, nothing is inferred.
pub fn embedding_mapping(flavour: Flavour, embedding: &Embedding, given: &Value) -> Value {
    if embedding.chunks.is_none() {
        return vector_mapping(flavour, embedding, given);
    }

    let mut mapping = json!({"type": "nested", "properties": {"text": {"type": "text"}}});
    if let Some(given) = given.as_object() {
        merge(&mut mapping, given);
    }
    let vector = fields::property(&mut mapping, "vector");
    *vector = vector_mapping(flavour, embedding, vector);
    mapping
}

fn vector_mapping(flavour: Flavour, embedding: &Embedding, given: &Value) -> Value {
    let mut mapping = inferred_vector_mapping(flavour, embedding, given);
    if given
        .get("type")
        .is_some_and(|given_type| *given_type != mapping["type"])
    {
        return given.clone();
    }
    if let Some(given) = given.as_object() {
        merge(&mut mapping, given);
    }
    mapping
}

fn inferred_vector_mapping(flavour: Flavour, embedding: &Embedding, given: &Value) -> Value {
    let dimensions = embedding.dimensions;
    match flavour {
        Flavour::OpenSearch => {
            // OpenSearch refuses a field whose method has another space than the field itself.
            let space = given["space_type"].as_str().unwrap_or("cosinesimil");
            let method = json!({"name": "hnsw", "engine": "lucene", "space_type": space});
            json!({"type": "knn_vector", "dimension": dimensions, "method": method})
        }
        Flavour::Elasticsearch if given["index"] == false => {
            json!({"type": "dense_vector", "dims": dimensions})
        }
        Flavour::Elasticsearch => {
            json!({"type": "dense_vector", "dims": dimensions, "index": true, "similarity": "cosine"})
        }
    }
}

fn merge(target: &mut Value, given: &Object) {
    for (key, value) in given {
        match value {
            Value::Object(members) if target[key].is_object() => merge(&mut target[key], members),
            _ => target[key] = value.clone(),
        }
    }
}

/// The index of a revision, as it is to be created.
pub struct NewIndex<'a> {
    pub name: &'a str,
    pub settings: &'a Object,
    pub mappings: &'a Value,
    pub embeddings: &'a [Embedding],
    pub write_alias: &'a str,
    /// The new index must not get this alias yet.
    pub readers_alias: &'a str,
}

/// One attempt to create an index.
pub struct CreationAttempt<'a> {
    settings: &'a Object,
    mappings: &'a Value,
    embeddings: &'a [Embedding],
    flavour: Flavour,
    /// Those of our own settings that the engine has refused.
    refused: Vec<&'static str>,
}

impl<'a> CreationAttempt<'a> {
    pub fn first(settings: &'a Object, mappings: &'a Value, embeddings: &'a [Embedding]) -> Self {
        Self {
            settings,
            mappings,
            embeddings,
            flavour: Flavour::OpenSearch,
            refused: Vec::new(),
        }
    }

    pub fn settings(&self) -> Object {
        let mut settings = Object::new();
        for (key, value) in self.own_settings() {
            settings.insert(key.into(), value.into());
        }
        settings.extend(self.settings.clone());
        settings
    }

    pub fn mappings(&self) -> Value {
        let mut mappings = self.mappings.clone();
        for embedding in self.embeddings {
            let field = fields::property(&mut mappings, &embedding.field);
            *field = embedding_mapping(self.flavour, embedding, field);
        }
        mappings
    }

    /// Returns the attempt to make after a refusal, or `None` if the engine has refused something
    /// other than our own settings.
    pub fn after(mut self, refusal: &str) -> Option<Self> {
        let mut own_keys = self.own_settings().into_iter().map(|(key, _)| key);
        let refused = own_keys.find(|key| refusal.contains(&format!("setting [{key}]")))?;
        self.refused.push(refused);
        if refused == MERGE_ON_REFRESH {
            self.flavour = Flavour::Elasticsearch;
        }
        Some(self)
    }

    /// Returns the settings that we add, apart from those that the spec gives or the engine has refused.
    fn own_settings(&self) -> Vec<(&'static str, bool)> {
        let has_embeddings = !self.embeddings.is_empty();
        let has_vectors = has_embeddings
            || !vector_paths(self.mappings).is_empty()
            || has_vector_template(self.mappings);

        let mut settings = Vec::new();
        match self.flavour {
            Flavour::OpenSearch => {
                settings.push((MERGE_ON_REFRESH, false));
                if has_embeddings {
                    settings.push((KNN, true));
                }
                if has_vectors {
                    settings.push((DERIVED_SOURCE, false));
                }
            }
            Flavour::Elasticsearch if has_vectors => settings.push((EXCLUDE_VECTORS, false)),
            Flavour::Elasticsearch => {}
        }
        settings
            .retain(|(key, _)| !self.settings.contains_key(*key) && !self.refused.contains(key));
        settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The settings and the mapping of `v` that an engine which knows just these settings ends up with.
    fn made(known: &[&str], given: Value) -> (Value, Value) {
        let embedding =
            json!({"field": "v", "input": ["a"], "url": "http://a", "model": "m", "dimensions": 3});
        let embeddings = [serde_json::from_value(embedding).unwrap()];
        let (settings, mappings) = (Object::new(), json!({"properties": given}));
        let mut attempt = CreationAttempt::first(&settings, &mappings, &embeddings);
        while let Some(key) = attempt
            .settings()
            .keys()
            .find(|key| !known.contains(&key.as_str()))
        {
            attempt = attempt
                .after(&format!("unknown setting [{key}] please check"))
                .unwrap();
        }
        (
            attempt.settings().into(),
            attempt.mappings()["properties"]["v"].take(),
        )
    }

    #[test]
    fn each_engine_gets_what_it_knows() {
        let engines: [(&[&str], &str); 4] = [
            (&[MERGE_ON_REFRESH, KNN, DERIVED_SOURCE], "knn_vector"),
            (&[MERGE_ON_REFRESH, KNN], "knn_vector"),
            (&[EXCLUDE_VECTORS], "dense_vector"),
            (&[], "dense_vector"),
        ];
        for (known, ty) in engines {
            let (settings, mapping) = made(known, json!({}));
            assert_eq!(
                settings,
                Value::from_iter(known.iter().map(|key| (*key, *key == KNN)))
            );
            assert_eq!(mapping["type"], ty);
        }
    }

    #[test]
    fn every_kind_of_vector_is_kept_in_the_source() {
        let template =
            json!({"dynamic_templates": [{"any": {"mapping": {"type": "sparse_vector"}}}]});
        let mapped = |ty: &str| json!({"properties": {"a": {"properties": {"b": {"type": ty}}}}});
        for mappings in [mapped("sparse_vector"), mapped("rank_vectors"), template] {
            let settings = Object::new();
            let refusals = [MERGE_ON_REFRESH, KNN, DERIVED_SOURCE];
            let mut attempt = CreationAttempt::first(&settings, &mappings, &[]);
            while let Some(key) = refusals
                .iter()
                .find(|key| attempt.settings().contains_key(**key))
            {
                attempt = attempt.after(&format!("unknown setting [{key}]")).unwrap();
            }
            assert_eq!(
                Value::from(attempt.settings()),
                json!({EXCLUDE_VECTORS: false})
            );
        }
    }

    #[test]
    fn a_given_mapping_goes_over_the_inferred_one() {
        let on_elasticsearch = |given: Value| made(&[], json!({"v": given})).1;
        let dot_product =
            json!({"type": "dense_vector", "dims": 3, "index": true, "similarity": "dot_product"});
        assert_eq!(
            on_elasticsearch(json!({"similarity": "dot_product"})),
            dot_product
        );
        assert_eq!(
            on_elasticsearch(json!({"index": false})),
            json!({"type": "dense_vector", "dims": 3, "index": false})
        );
        assert_eq!(
            on_elasticsearch(json!({"type": "float"})),
            json!({"type": "float"})
        );
        let given = json!({"v": {"space_type": "l2", "method": {"parameters": {"m": 24}}}});
        let method = json!({"name": "hnsw", "engine": "lucene", "space_type": "l2", "parameters": {"m": 24}});
        assert_eq!(made(&[MERGE_ON_REFRESH, KNN], given).1["method"], method);
    }
}
