//! `indexpipe diff`, which shows one document in the source, the shadow and the live index.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;

use crate::{
    api::{IndexStatus, Status},
    cli::{
        cluster::{
            self, PipelineOptions,
            connections::{EngineOptions, SourceOptions},
        },
        documents::{
            builder::DocumentBuilder,
            in_index,
            side_by_side::{self, FieldRow, FlatDocument, LongValues},
        },
        output::{out, plain_table},
    },
    document::address::Address,
    ledger::vector_cache::VectorCache,
};

#[derive(clap::Args)]
pub struct Options {
    /// The document's id
    #[arg(allow_negative_numbers = true, value_parser = NonEmptyStringValueParser::new())]
    id: String,
    #[command(flatten)]
    target: PipelineOptions,
    /// Show the fields that agree too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let located = kubernetes.locate(&options.target).await?;
    let status = located.status();
    let state = located.state().await?;
    let engine = options.engine.open(&located).await?;

    // The source's document is built by the shadow's plan, or else by the live index's.
    let indices = indices_by_role(&status);
    let revision = indices
        .iter()
        .find_map(|(_, index)| state.revision(index.revision.as_ref()?))
        .context("the pipeline has no revision yet")?;

    let database = options.source.open(&located).await?;
    let builder = DocumentBuilder::new(&database, revision.plan.clone());
    let mut in_source = builder.by_id(&options.id).await?;
    let cache = VectorCache::new(&engine, &located.pipeline.names());
    in_source.add_vectors(&cache, &revision.embeddings).await?;

    let mut address = Address::unrouted(options.id.as_str());
    let mut source_document = FlatDocument::default();
    if let Ok(built) = in_source.require_buildable(&options.id)? {
        source_document = FlatDocument::new(&built.json, &built.address.route);
        address = built.address;
    }

    let mut roles = vec!["source"];
    let mut documents = vec![source_document];
    for (role, index) in indices {
        let copies = in_index::copies(&engine, &index.index, &address).await?;
        roles.push(role);
        documents.push(FlatDocument::of_copies(&copies));
    }

    let rows = side_by_side::rows(&documents);
    out(render(&address.id, &roles, &rows, &options));
    Ok(ExitCode::SUCCESS)
}

/// Returns the shadow and then the live index, as far as they exist.
fn indices_by_role(status: &Status) -> Vec<(&'static str, &IndexStatus)> {
    let mut indices = Vec::new();
    if let Some(shadow) = &status.shadow {
        indices.push(("shadow", shadow));
    }
    if let Some(live) = &status.live {
        indices.push(("live", live));
    }
    indices
}

/// Returns a table with a column for each role, or a sentence if the table would be empty.
fn render(id: &str, roles: &[&str], rows: &[FieldRow], options: &Options) -> String {
    let places = roles.join(", ");
    if rows.is_empty() {
        return format!("There is no document {id} in any of: {places}.");
    }

    let long_values = if options.all {
        LongValues::Whole
    } else {
        LongValues::Shortened
    };
    let mut shown = Vec::new();
    for row in rows {
        if options.all || row.differs {
            let mark = if row.differs { '!' } else { ' ' };
            shown.push(row.labelled_cells(format!("{mark} {}", row.path), long_values));
        }
    }
    if shown.is_empty() {
        return format!(
            "All {} fields of document {id} agree in: {places}.",
            rows.len()
        );
    }

    let mut header = vec!["  field"];
    header.extend(roles);
    plain_table(&header, shown)
}
