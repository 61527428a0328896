//! The part of a spec that decides what an index holds, and whose hash names a revision.
//!
//! The hash is a stored format. If it changed for a spec that has not changed, an upgrade of the
//! operator would rebuild that spec's index.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    names::digest,
    schema::{Object, drop_nulls},
    settings::split_settings,
    spec::{
        embedding::{Embedding, Recipe},
        pipeline::Spec,
        tables::{Entry, Shape},
    },
};

/// All that defines a revision. A change to any of it takes a new index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub tables: Vec<Entry>,
    /// The mappings that the spec gives, without the inferred ones.
    pub mappings: Object,
    /// The static settings only.
    pub settings: Object,
    /// Sorted by field, so that their order in the spec does not matter.
    pub embeddings: Vec<Recipe>,
    /// The `version` of the transform, if there is one.
    pub transform: Option<String>,
    /// The number of rebuilds so far. Raising it names a new revision for the same spec.
    pub rebuilds: u32,
}

impl Definition {
    /// Returns the definition that a spec gives after this many rebuilds.
    pub fn of(spec: &Spec, rebuilds: u32) -> Self {
        let (static_settings, _dynamic) = split_settings(spec.index.settings.as_ref());
        let mut embeddings: Vec<Recipe> = spec.embeddings.iter().map(Embedding::recipe).collect();
        embeddings.sort_by(|one, other| one.field.cmp(&other.field));
        let transform = spec.transform.as_ref();

        Self {
            tables: spec.tables.clone(),
            mappings: spec.index.mappings.clone().unwrap_or_default(),
            settings: static_settings,
            embeddings,
            transform: transform.map(|transform| transform.version.clone()),
            rebuilds,
        }
    }

    /// Returns the name of the revision, such as `rc154cca2`.
    pub fn revision(&self) -> String {
        let mut parts = vec![
            json!(self.plain_tables()),
            json!(self.mappings),
            json!(self.settings),
            json!(self.rebuilds),
        ];
        // An empty list is left out, because stored revisions without vectors were named that way.
        if !self.embeddings.is_empty() {
            parts.push(json!(self.embeddings));
        }
        if let Some(version) = &self.transform {
            parts.push(json!({"transform": version}));
        }
        format!("r{}", digest(&parts, 8))
    }

    /// Returns the JSON of each entry, as it goes into the hash.
    ///
    /// A key that is absent, or that only spells out its default, leaves no trace. An index is
    /// therefore rebuilt neither for a new optional key in a release, nor for a tidied spec.
    pub fn plain_tables(&self) -> Vec<Value> {
        let Some(root) = self.tables.first() else {
            return Vec::new();
        };

        let mut tables = Vec::new();
        for entry in &self.tables {
            let mut json = json!(without_defaults(entry, &root.name));
            drop_nulls(&mut json);
            tables.push(json);
        }
        tables
    }
}

/// Returns a copy of an entry without the keys that spell out a default, and with its sets sorted.
fn without_defaults(entry: &Entry, root_name: &str) -> Entry {
    let mut plain = entry.clone();
    plain.field.take_if(|field| *field == entry.name);
    plain.parent.take_if(|parent| parent == root_name);
    plain.shape.take_if(|shape| *shape == Shape::Object);
    plain.required.take_if(|required| !*required);
    plain.hidden.take_if(|hidden| !*hidden);
    plain.spread.take_if(|spread| spread.is_empty());
    plain.omit.take_if(|omit| omit.is_empty());
    plain.follows.take_if(|follows| follows.is_empty());
    plain.functions.take_if(|functions| functions.is_empty());
    for follow in plain.follows.iter_mut().flatten() {
        follow.all.take_if(|all| !*all);
    }
    plain.plain_text.take_if(|names| names.is_empty());
    if let Some(names) = &mut plain.plain_text {
        names.sort();
    }
    if let Some(omit) = &mut plain.omit {
        omit.sort();
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::spec::pipeline::IndexPipeline;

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
            "textsPerSecond": 1, "maxCharacters": 8000, "parameters": {}, "shorten": true});
        for (key, value) in in_place.as_object().unwrap() {
            assert_eq!(with(key, value.clone()), original, "{key}");
        }
        let rebuilding = json!({"field": "w", "input": ["id"], "model": "n", "dimensions": 9, "maxCharacters": 99,
            "chunks": {}, "parameters": {"input_type": "passage"}});
        for (key, value) in rebuilding.as_object().unwrap() {
            assert_ne!(with(key, value.clone()), original, "{key}");
        }

        let spelt_out = json!({"size": 800, "overlap": 0, "prefix": []});
        assert_eq!(with("chunks", spelt_out), with("chunks", json!({})));
        assert_eq!(with("chunks", json!({})), "r59f42d25");
    }

    #[test]
    fn a_transform_changes_the_revision_by_its_version_alone() {
        let with = |transform: Value| {
            revision(|spec| spec.transform = serde_json::from_value(transform).unwrap())
        };
        let original = with(json!({"url": "http://a", "version": "1"}));
        assert_eq!(original, "rfac29d20");
        assert_ne!(original, with(Value::Null));
        assert_ne!(original, with(json!({"url": "http://a", "version": "2"})));
        assert_eq!(
            original,
            with(json!({"url": "http://b", "version": "1", "concurrency": 9}))
        );
    }
}
