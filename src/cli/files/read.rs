//! Reads a YAML file, and finds the pipelines among its objects.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_yaml::Value;

use super::{
    booleans,
    decode::{PipelineInFile, ServicesInFile, decode},
    limits::check_limits,
};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Returns the pipelines in a file, and passes over objects of other kinds. A pipeline that names
/// no namespace is put in `namespace`.
///
/// The outer error is about the whole file. An inner error is about one pipeline that cannot be
/// decoded, so that the caller can go on with the others.
pub fn read(
    path: &Path,
    namespace: Option<&str>,
    services: ServicesInFile,
) -> Result<Vec<Result<PipelineInFile>>> {
    let name = path.display();
    let text = read_text(path)?;
    check_limits(&text).with_context(|| format!("{name} is refused"))?;

    let mut pipelines =
        parse(&text, services).with_context(|| format!("{name} is not valid YAML"))?;
    ensure!(
        !pipelines.is_empty(),
        "{name} holds no object of kind IndexPipeline; `indexpipe init` writes one"
    );

    for in_file in pipelines.iter_mut().flatten() {
        let metadata = &mut in_file.pipeline.metadata;
        if metadata.namespace.is_none() {
            metadata.namespace = namespace.map(String::from);
        }
    }
    Ok(pipelines)
}

/// Returns the text of a file, or of standard input.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bytes(path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed,
        "{} is not UTF-8; save it as UTF-8",
        path.display()
    );
    Ok(text.into())
}

/// Returns true for the path `-`, which stands for standard input.
pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    let input: Box<dyn Read> = if is_standard_input(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot open {name}"))?)
    };

    let mut bytes = Vec::new();
    input
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{name} is over {} MiB; put the pipeline in a file of its own",
        MAX_FILE_BYTES >> 20
    );
    Ok(bytes)
}

fn parse(text: &str, services: ServicesInFile) -> Result<Vec<Result<PipelineInFile>>> {
    // After a syntax error, the parser gives that error without end. The search for warnings would
    // not stop at it, and so must come second.
    let mut documents = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        documents.push(Value::deserialize(document)?);
    }
    let warnings_by_document = booleans::warnings(text);

    let mut pipelines = Vec::new();
    for (mut document, warnings) in documents.into_iter().zip(warnings_by_document) {
        document.apply_merge()?;
        for object in objects_in(document) {
            if is_meant_as_pipeline(&object) {
                pipelines.push(decode(&object, warnings.clone(), services));
            }
        }
    }
    Ok(pipelines)
}

/// Returns the items of a list such as `kubectl get` prints, or else the document itself.
fn objects_in(document: Value) -> Vec<Value> {
    match document["items"].as_sequence() {
        Some(items) => items.clone(),
        None => vec![document],
    }
}

/// Returns true if the object has our `kind` or our `apiVersion`. Either will do, so that a slip in
/// the other is reported and not passed over.
fn is_meant_as_pipeline(object: &Value) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    object["kind"] == "IndexPipeline" || api_version.starts_with("indexpipe.dev/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_of_the_indexers_is_reported() {
        let file = "
            apiVersion: indexpipe.dev/v1alpha1
            kind: IndexPipeline
            metadata: {name: p}
            spec:
              source: {postgres: {uri: {secret: s, key: k}}}
              kafka: {bootstrapServers: k}
              search: {url: u}
              tables: []
              index: {alias: a}
              indexer: {labels: {}, sidecars: [], lables: {}}";
        let in_file = parse(file, ServicesInFile::AsWritten)
            .unwrap()
            .remove(0)
            .unwrap();
        assert_eq!(in_file.unknown_keys, ["spec.indexer.lables"]);
    }

    #[test]
    fn a_misspelt_kind_is_reported_and_a_foreign_one_is_not() {
        let file = "{apiVersion: v1, kind: Secret}\n---\n\
                    {apiVersion: indexpipe.dev/v1alpha1, kind: indexpipeline, metadata: {name: p}}";
        let errors: Vec<_> = parse(file, ServicesInFile::AsWritten)
            .unwrap()
            .into_iter()
            .map(|in_file| in_file.err().unwrap().to_string())
            .collect();
        assert_eq!(errors, ["p: set kind to IndexPipeline"]);
    }
}
