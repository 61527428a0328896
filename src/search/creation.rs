//! What each engine needs said when a revision's index is made.
//!
//! Asking which engine it is takes a privilege on the cluster. So OpenSearch is tried first, and a refusal of one of
//! our own settings tells what to try next.

use serde_json::{Value, json};

use super::indices::IndexInfo;
use crate::{
    api::{Embedding, Object},
    document::fields,
};

/// With this on, an OpenSearch refresh waits up to 10 s for a merge. Elasticsearch neither waits nor knows the setting.
const MERGE_ON_REFRESH: &str = "index.merge_on_flush.enabled";
const KNN: &str = "index.knn";
/// With this on, OpenSearch 3 gives a vector back rounded to 32 bits.
const DERIVED_SOURCE: &str = "index.knn.derived_source.enabled";
/// With this on, Elasticsearch 9.2 and later do not give it back.
const EXCLUDE_VECTORS: &str = "index.mapping.exclude_source_vectors";
/// Each is on by default where it exists.
pub const VECTOR_SOURCE_SETTINGS: [&str; 2] = [DERIVED_SOURCE, EXCLUDE_VECTORS];

const VECTOR_TYPES: [&str; 2] = ["knn_vector", "dense_vector"];

/// The paths that are mapped for nearest-neighbour search.
pub fn vector_paths(mappings: &Value) -> Vec<String> {
    let is_vector = |field: &Value| VECTOR_TYPES.iter().any(|ty| field["type"] == *ty);
    fields::mapped_fields(mappings)
        .into_iter()
        .filter(|(_, field)| is_vector(field))
        .map(|(path, _)| path)
        .collect()
}

/// Whether an index is known to give its vectors back as they were sent.
pub fn keeps_vectors(index: &IndexInfo) -> bool {
    VECTOR_SOURCE_SETTINGS.iter().any(|setting| {
        index
            .settings
            .get(*setting)
            .is_some_and(|value| value == "false")
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    OpenSearch,
    Elasticsearch,
}

/// What the spec gives for an embedding's field goes over what is inferred, unless it names another type.
pub fn vector_mapping(flavour: Flavour, embedding: &Embedding, given: &Value) -> Value {
    let dimensions = embedding.dimensions;
    let mut mapping = match flavour {
        Flavour::OpenSearch => {
            // It refuses a field with two spaces.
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
    };
    if given.get("type").is_some_and(|ty| *ty != mapping["type"]) {
        return given.clone();
    }
    given
        .as_object()
        .into_iter()
        .for_each(|given| merge(&mut mapping, given));
    mapping
}

fn merge(into: &mut Value, given: &Object) {
    for (key, value) in given {
        match value.as_object().filter(|_| into[key].is_object()) {
            Some(members) => merge(&mut into[key], members),
            None => into[key] = value.clone(),
        }
    }
}

pub struct Attempt<'a> {
    settings: &'a Object,
    mappings: &'a Value,
    embeddings: &'a [Embedding],
    flavour: Flavour,
    /// Those of our own settings that the engine has refused.
    refused: Vec<&'static str>,
}

impl<'a> Attempt<'a> {
    pub fn first(settings: &'a Object, mappings: &'a Value, embeddings: &'a [Embedding]) -> Self {
        Self {
            settings,
            mappings,
            embeddings,
            flavour: Flavour::OpenSearch,
            refused: Vec::new(),
        }
    }

    fn own_settings(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let has_embeddings = !self.embeddings.is_empty();
        let has_vectors = has_embeddings || !vector_paths(self.mappings).is_empty();
        let is_opensearch = self.flavour == Flavour::OpenSearch;
        let all = [
            (MERGE_ON_REFRESH, false, is_opensearch),
            (KNN, true, is_opensearch && has_embeddings),
            (DERIVED_SOURCE, false, is_opensearch && has_vectors),
            (EXCLUDE_VECTORS, false, !is_opensearch && has_vectors),
        ];
        let is_open = |key: &str| !self.settings.contains_key(key) && !self.refused.contains(&key);
        all.into_iter()
            .filter(move |(key, _, applies)| *applies && is_open(key))
            .map(|(key, value, _)| (key, value))
    }

    pub fn settings(&self) -> Object {
        let own = self
            .own_settings()
            .map(|(key, value)| (key.to_owned(), value.into()));
        own.chain(self.settings.clone()).collect()
    }

    pub fn mappings(&self) -> Value {
        let mut mappings = self.mappings.clone();
        for embedding in self.embeddings {
            let field = fields::property(&mut mappings, &embedding.field);
            *field = vector_mapping(self.flavour, embedding, field);
        }
        mappings
    }

    /// `None` if the refusal is of something else than our own settings.
    pub fn after(mut self, refusal: &str) -> Option<Self> {
        let (refused, _) = self
            .own_settings()
            .find(|(key, _)| refusal.contains(&format!("setting [{key}]")))?;
        self.refused.push(refused);
        if refused == MERGE_ON_REFRESH {
            self.flavour = Flavour::Elasticsearch;
        }
        Some(self)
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
        let mut attempt = Attempt::first(&settings, &mappings, &embeddings);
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
