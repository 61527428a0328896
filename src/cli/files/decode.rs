//! Turns one YAML object into a pipeline, and notes the keys that mean nothing.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use crate::api::{DatabaseKind, IndexPipeline, Object, Spec, drop_nulls};

/// A pipeline, and what was noticed while it was read from its file.
pub struct PipelineInFile {
    pub pipeline: IndexPipeline,
    /// The keys that mean nothing, and are probably misspelt.
    pub unknown_keys: Vec<String>,
    /// Warnings about words in the pipeline's YAML document that kubectl reads otherwise.
    pub warnings: Vec<String>,
}

/// What to make of the keys of a spec that name its services and its pods.
#[derive(Clone, Copy)]
pub enum ServicesInFile {
    AsWritten,
    /// The keys may be absent, or may still hold placeholders.
    Ignored {
        /// The kind of database to assume if the spec has no `source`.
        database: DatabaseKind,
    },
}

/// Decodes an object that is meant as a pipeline. `warnings` are those about its YAML document.
pub fn decode(
    object: &serde_yaml::Value,
    warnings: Vec<String>,
    services: ServicesInFile,
) -> Result<PipelineInFile> {
    let Some(name) = object["metadata"]["name"].as_str() else {
        bail!("a pipeline has no metadata.name; give it one")
    };
    ensure!(
        object["apiVersion"] == "indexpipe.dev/v1alpha1",
        "{name}: set apiVersion to indexpipe.dev/v1alpha1"
    );
    ensure!(
        object["kind"] == "IndexPipeline",
        "{name}: set kind to IndexPipeline"
    );

    // The API server sees the spec as JSON, in which a key with nothing after it is not there.
    let mut json = serde_json::to_value(&object["spec"])
        .with_context(|| format!("{name}: a key is not text"))?;
    drop_nulls(&mut json);
    if let ServicesInFile::Ignored { database } = services
        && let Some(members) = json.as_object_mut()
    {
        replace_services(members, database);
    }

    let mut unknown_keys = Vec::new();
    let spec = decode_spec(json, &mut unknown_keys).map_err(|error| {
        let message = message_without_secret(error.inner());
        anyhow!("{name}: spec.{}: {message}", error.path())
    })?;

    let mut pipeline = IndexPipeline::new(name, spec);
    pipeline.metadata.namespace = object["metadata"]["namespace"].as_str().map(String::from);
    Ok(PipelineInFile {
        pipeline,
        unknown_keys,
        warnings,
    })
}

/// Decodes a spec, and adds the path of each key that means nothing to `unknown_keys`.
fn decode_spec(
    json: serde_json::Value,
    unknown_keys: &mut Vec<String>,
) -> Result<Spec, serde_path_to_error::Error<serde_json::Error>> {
    // The path has a `?` for each `Option` on the way, which means nothing to a user.
    let mut note_key = |path: serde_ignored::Path| {
        unknown_keys.push(format!("spec.{path}").replace(".?", ""));
    };
    let deserializer = serde_ignored::Deserializer::new(json, &mut note_key);
    let spec: Spec = serde_path_to_error::deserialize(deserializer)?;

    for key in spec.indexer.unknown_keys.keys() {
        unknown_keys.push(format!("spec.indexer.{key}"));
    }
    Ok(spec)
}

/// Puts valid values in the place of a spec's services. These values are never used. Only the kind
/// of database that the spec names is kept, since the spec's expressions are in that dialect.
fn replace_services(spec: &mut Object, default_database: DatabaseKind) {
    let source = spec.remove("source").unwrap_or_default();
    let database = [DatabaseKind::Postgres, DatabaseKind::MySql]
        .into_iter()
        .find(|kind| source.get(kind.key()).is_some())
        .unwrap_or(default_database);

    let unused_source = json!({database.key(): {"uri": {"secret": "unused", "key": "unused"}}});
    spec.insert("source".into(), unused_source);
    spec.insert("kafka".into(), json!({"bootstrapServers": "unused:9092"}));
    spec.insert("search".into(), json!({"url": "http://unused"}));
    spec.remove("connect");
    spec.remove("indexer");
}

/// Returns the error's message, without the value that it quotes if a reference to a Secret was
/// expected. What stands in the place of such a reference is probably the secret itself.
fn message_without_secret(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rfind("expected a reference") {
        Some(start) => message[start..].into(),
        None => message,
    }
}
