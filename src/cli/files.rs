//! Reads pipelines from YAML files.

use std::{io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_yaml::Value;

use super::{booleans, yaml};
use crate::api::IndexPipeline;

const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct Found {
    pub pipeline: IndexPipeline,
    /// Keys that mean nothing, and are probably misspelt.
    pub unknown_keys: Vec<String>,
    /// About words in its YAML document that kubectl reads otherwise.
    pub warnings: Vec<String>,
}

/// `-` is standard input. Objects of other kinds are passed over.
pub fn read(path: &Path, namespace: Option<&str>) -> Result<Vec<Result<Found>>> {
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
    let mut found = parse(&text).with_context(|| format!("{name} is not valid YAML"))?;
    ensure!(
        !found.is_empty(),
        "{name} holds no object of kind IndexPipeline; `indexpipe init` writes one"
    );
    for Found { pipeline, .. } in found.iter_mut().flatten() {
        pipeline.metadata.namespace = pipeline
            .metadata
            .namespace
            .take()
            .or(namespace.map(Into::into));
    }
    Ok(found)
}

fn parse(text: &str) -> Result<Vec<Result<Found>>> {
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
                .map(|object| decode(object, warnings.clone())),
        );
    }
    Ok(found)
}

fn decode(object: Value, warnings: Vec<String>) -> Result<Found> {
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
    Ok(Found {
        pipeline,
        unknown_keys,
        warnings,
    })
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
            super::parse(&file).unwrap().remove(0).unwrap().unknown_keys,
            ["spec.indexer.lables"]
        );
    }

    #[test]
    fn a_misspelt_kind_is_reported_and_a_foreign_one_is_not() {
        let file = "{apiVersion: v1, kind: Secret}\n---\n{apiVersion: indexpipe.dev/v1alpha1, kind: indexpipeline, metadata: {name: p}}";
        let errors: Vec<_> = super::parse(file)
            .unwrap()
            .into_iter()
            .map(|found| found.err().unwrap().to_string())
            .collect();
        assert_eq!(errors, ["p: set kind to IndexPipeline"]);
    }
}
