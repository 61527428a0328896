//! `indexpipe preview`, which prints one document and its mapping as a file's pipeline would build
//! them.

use std::process::ExitCode;

use anyhow::{Result, bail};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    options::FileOptions,
    planning::{self, PlannedPipeline},
};
use crate::{
    api::{Embedding, Object},
    cli::{
        documents::{builder::DocumentBuilder, in_source::BuiltDocument},
        output::out,
        transform_login::TransformOptions,
    },
    document::{
        embedding::{self, DocumentTexts},
        fields, json,
        key::Key,
        plan::Plan,
    },
    search::creation::{Flavour, embedding_mapping},
    source::Database,
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: FileOptions,
    /// The document's id. Without idFormat: the key's text, or a JSON array of texts for a key of several columns
    #[arg(long, allow_hyphen_values = true)]
    id: String,
    /// Print the queries too
    #[arg(long)]
    queries: bool,
    /// Print the document as the spec's transform would be sent it, and do not call that service
    #[arg(long)]
    before_transform: bool,
    #[command(flatten)]
    transform: TransformOptions,
}

pub async fn run(options: Options, namespace: Option<&str>) -> Result<ExitCode> {
    let database = options.input.database.open()?;
    let pipelines = options.input.read(namespace)?;
    let planned = planning::plan_all(&database, pipelines, planning::Purpose::ReadingOnce).await?;
    let PlannedPipeline { pipeline, draft } = only_pipeline(planned)?;

    let mut transform = None;
    if !options.before_transform {
        transform = options
            .transform
            .open(pipeline.spec.transform.as_ref(), None)
            .await?;
    }
    let builder = DocumentBuilder::new(&database, draft.plan, transform.as_ref());
    let plan = builder.plan();
    let document = build(&builder, &options.id).await?;
    let given_mappings = pipeline.spec.index.mappings.unwrap_or_default();
    let mappings = fields::mappings(plan, &given_mappings);

    // The output is put together as text, so that the document stays exactly as it was built.
    let mut members = vec![
        format!("\"_id\":{}", json!(document.address.id)),
        format!("\"document\":{}", document.json),
        format!("\"mappings\":{mappings}"),
    ];
    if plan.routing.is_some() {
        members.push(format!("\"_routing\":{}", json!(document.address.route)));
    }
    if !pipeline.spec.embeddings.is_empty() {
        let embeddings = describe_embeddings(&pipeline.spec.embeddings, &document.json, &mappings);
        members.push(format!("\"embeddings\":{embeddings}"));
    }
    if options.queries {
        members.push(format!("\"queries\":{}", describe_queries(&database, plan)));
    }

    let object = format!("{{{}}}", members.join(","));
    out(json::pretty(&object));
    Ok(ExitCode::SUCCESS)
}

fn only_pipeline(mut planned: Vec<PlannedPipeline>) -> Result<PlannedPipeline> {
    if planned.len() > 1 {
        let names: Vec<String> = planned.iter().map(|one| one.pipeline.name_any()).collect();
        bail!(
            "the file has several pipelines; choose one with --name: {}",
            names.join(", ")
        );
    }
    Ok(planned.remove(0))
}

/// Builds the document with this id, or fails with the reason why there is none.
async fn build(builder: &DocumentBuilder<'_>, id: &str) -> Result<BuiltDocument> {
    let plan = builder.plan();

    // A plain key goes to the database as it was typed. The database reads it in any spelling, such
    // as a uuid without dashes.
    let is_plain_key = plan.id.len() == 1 && plan.id_format.is_none();
    let in_source = if is_plain_key && let Some(key) = Key::new([Some(id)]) {
        builder.by_key(&key).await?
    } else {
        builder.by_id(id).await?
    };

    match in_source.require_buildable(id)? {
        Ok(document) => Ok(document),
        Err(absence) => bail!("there is no document {id}: {}", absence.describe(plan)),
    }
}

/// Returns, for each embedding's field, the text or the chunks that would be sent to the model, and the field's
/// mapping on each engine.
fn describe_embeddings(embeddings: &[Embedding], document: &str, mappings: &Value) -> Value {
    let mut by_field = Object::new();
    for embedding in embeddings {
        let given = fields::property(&mut mappings.clone(), &embedding.field).take();
        let mut description = json!({
            "opensearch": embedding_mapping(Flavour::OpenSearch, embedding, &given),
            "elasticsearch": embedding_mapping(Flavour::Elasticsearch, embedding, &given),
        });

        let DocumentTexts { texts, is_cut } = embedding::texts(embedding, document);
        let inputs: Vec<String> = texts.into_iter().map(|text| text.input).collect();
        match embedding.chunks {
            Some(_) => description["chunks"] = json!(inputs),
            None => description["text"] = json!(inputs.first()),
        }
        description["isCut"] = is_cut.into();
        by_field.insert(embedding.field.clone(), description);
    }
    by_field.into()
}

/// Returns the queries that build a document, each with the name of its entry.
fn describe_queries(database: &Database, plan: &Plan) -> Value {
    let queries = database.dialect().queries(plan);
    queries
        .into_iter()
        .map(|query| json!({"entry": plan.nodes[query.node].name, "sql": query.sql}))
        .collect()
}
