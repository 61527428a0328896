//! Reads pipelines from YAML files.

use std::{io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use serde_yaml::Value;

use super::{booleans, yaml};
use crate::api::{DatabaseKind, IndexPipeline, Object};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct PipelineInFile {
    pub pipeline: IndexPipeline,
    /// Keys that mean nothing, and are probably misspelt.
    pub unknown_keys: Vec<String>,
    /// About words in its YAML document that kubectl reads otherwise.
    pub warnings: Vec<String>,
}

/// What to make of the keys of a spec that name its services and its pods.
#[derive(Clone, Copy)]
pub enum Services {
    AsWritten,
    /// They may be absent, or still hold placeholders. `database` is the kind that an absent `source` has.
    Ignored {
        database: DatabaseKind,
    },
}

/// `-` is standard input. Objects of other kinds are passed over.
pub fn read(path: &Path, namespace: Option<&str>) -> Result<Vec<Result<PipelineInFile>>> {
    read_with(path, namespace, Services::AsWritten)
}

pub fn read_with(
    path: &Path,
    namespace: Option<&str>,
    services: Services,
) -> Result<Vec<Result<PipelineInFile>>> {
    let name = path.display();
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).with_context(|| format!("cannot open {name}"))?),
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{name} is over {} MiB; put the pipeline in a file of its own",
        MAX_FILE_BYTES >> 20
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{name} is not UTF-8; save it as UTF-8");
    yaml::check_limits(&text).with_context(|| format!("{name} is refused"))?;
    let mut found = parse(&text, services).with_context(|| format!("{name} is not valid YAML"))?;
    ensure!(
        !found.is_empty(),
        "{name} holds no object of kind IndexPipeline; `indexpipe init` writes one"
    );
    for PipelineInFile { pipeline, .. } in found.iter_mut().flatten() {
        pipeline.metadata.namespace = pipeline
            .metadata
            .namespace
            .take()
            .or(namespace.map(Into::into));
    }
    Ok(found)
}

fn parse(text: &str, services: Services) -> Result<Vec<Result<PipelineInFile>>> {
    let mut found = Vec::new();
    // After a syntax error the parser gives that error without end, so the values come first.
    let values: Vec<_> = serde_yaml::Deserializer::from_str(text)
        .map(Value::deserialize)
        .collect::<Result<_, _>>()?;
    for (mut value, warnings) in values.into_iter().zip(booleans::warnings(text)) {
        value.apply_merge()?;
        let objects = value["items"]
            .as_sequence()
            .cloned()
            .unwrap_or_else(|| vec![value]);
        // Either sign will do, so that a slip in the other is reported and not passed over.
        let is_ours = |object: &Value| {
            object["kind"] == "IndexPipeline"
                || object["apiVersion"]
                    .as_str()
                    .is_some_and(|version| version.starts_with("indexpipe.dev/"))
        };
        found.extend(
            objects
                .into_iter()
                .filter(is_ours)
                .map(|object| decode(object, warnings.clone(), services)),
        );
    }
    Ok(found)
}

fn decode(object: Value, warnings: Vec<String>, services: Services) -> Result<PipelineInFile> {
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
    // As the API server sees it: JSON, in which a key with nothing after it is not there.
    let mut spec = serde_json::to_value(&object["spec"])
        .with_context(|| format!("{name}: a key is not text"))?;
    crate::api::drop_nulls(&mut spec);
    if let Services::Ignored { database } = services
        && let Some(spec) = spec.as_object_mut()
    {
        replace_services(spec, database);
    }
    let mut unknown_keys = Vec::new();
    let mut note =
        |path: serde_ignored::Path| unknown_keys.push(format!("spec.{path}").replace(".?", ""));
    let spec = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(spec, &mut note));
    let spec = spec.map_err(|error| {
        anyhow::anyhow!(
            "{name}: spec.{}: {}",
            error.path(),
            without_secret(error.inner())
        )
    })?;
    let mut pipeline = IndexPipeline::new(name, spec);
    unknown_keys.extend(
        pipeline
            .spec
            .indexer
            .unknown_keys
            .keys()
            .map(|key| format!("spec.indexer.{key}")),
    );
    pipeline.metadata.namespace = object["metadata"]["namespace"].as_str().map(Into::into);
    Ok(PipelineInFile {
        pipeline,
        unknown_keys,
        warnings,
    })
}

/// Puts valid values in the place of a spec's services. They are never used. Only the kind of database that
/// the spec names is kept, since its expressions are in that dialect.
fn replace_services(spec: &mut Object, default_database: DatabaseKind) {
    let source = spec.remove("source").unwrap_or_default();
    let kinds = [DatabaseKind::Postgres, DatabaseKind::MySql];
    let database = kinds
        .into_iter()
        .find(|kind| source.get(kind.key()).is_some())
        .unwrap_or(default_database);

    spec.insert(
        "source".into(),
        json!({database.key(): {"uri": {"secret": "unused", "key": "unused"}}}),
    );
    spec.insert("kafka".into(), json!({"bootstrapServers": "unused:9092"}));
    spec.insert("search".into(), json!({"url": "http://unused"}));
    spec.remove("connect");
    spec.remove("indexer");
}

/// What stands where a reference to a Secret belongs is probably the secret itself.
fn without_secret(error: &serde_json::Error) -> String {
    let said = error.to_string();
    said.rfind("expected a reference")
        .map_or(said.clone(), |at| said[at..].into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_misspelt_key_of_the_indexers_is_reported() {
        let spec = "source: {postgres: {uri: {secret: s, key: k}}}, kafka: {bootstrapServers: k}, search: {url: u}, \
                    tables: [], index: {alias: a}, indexer: {labels: {}, sidecars: [], lables: {}}";
        let file = format!(
            "{{apiVersion: indexpipe.dev/v1alpha1, kind: IndexPipeline, metadata: {{name: p}}, spec: {{{spec}}}}}"
        );
        assert_eq!(
            super::parse(&file, super::Services::AsWritten)
                .unwrap()
                .remove(0)
                .unwrap()
                .unknown_keys,
            ["spec.indexer.lables"]
        );
    }

    #[test]
    fn a_misspelt_kind_is_reported_and_a_foreign_one_is_not() {
        let file = "{apiVersion: v1, kind: Secret}\n---\n{apiVersion: indexpipe.dev/v1alpha1, kind: indexpipeline, metadata: {name: p}}";
        let errors: Vec<_> = super::parse(file, super::Services::AsWritten)
            .unwrap()
            .into_iter()
            .map(|found| found.err().unwrap().to_string())
            .collect();
        assert_eq!(errors, ["p: set kind to IndexPipeline"]);
    }
}
