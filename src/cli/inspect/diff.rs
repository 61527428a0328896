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
        output::{out, plain_escape, plain_table},
        transform_login::TransformOptions,
    },
    document::address::Address,
    ledger::vector_cache::VectorCache,
    source::text::list,
    verify::{
        compare::{Comparison, Paths},
        forms::Leniency,
    },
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
    #[command(flatten)]
    transform: TransformOptions,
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
    let transform = options
        .transform
        .open(revision.transform.as_ref(), Some(&located.client))
        .await?;
    let builder = DocumentBuilder::new(&database, revision.plan.clone(), transform.as_ref());
    let mut in_source = builder.by_id(&options.id).await?;
    let cache = VectorCache::new(&engine, &located.pipeline.names());
    in_source.add_vectors(&cache, &revision.embeddings).await?;

    let mut address = Address::unrouted(options.id.as_str());
    let mut source_document = FlatDocument::default();
    let mut source_json = None;
    if let Ok(built) = in_source.require_buildable(&options.id)? {
        source_document = FlatDocument::new(&built.json, &built.address.route);
        address = built.address;
        source_json = Some(built.json);
    }

    let mut roles = vec!["source"];
    let mut documents = vec![source_document];
    let mut differences = Paths::default();
    let leniency = Leniency::new(&revision.plan, &revision.mappings);
    for (role, index) in indices {
        let copies = in_index::copies(&engine, &index.index, &address).await?;
        if let Some(source_json) = &source_json
            && let Some(copy) = copies.first()
        {
            // Only another indexer's index may say the same in another form.
            let is_foreign = index.revision.is_none();
            let comparison = Comparison {
                leniency: is_foreign.then_some(&leniency),
                ..Comparison::default()
            };
            differences.merge(comparison.differences(source_json, copy.json()));
        }
        roles.push(role);
        documents.push(FlatDocument::of_copies(&copies));
    }

    let rows = side_by_side::rows(&documents);
    out(render(&address.id, &roles, &rows, &differences, &options));
    Ok(ExitCode::SUCCESS)
}

fn differs_only_in_form(row: &FieldRow, differences: &Paths) -> bool {
    let mut fields_by_form = differences.forms.values();
    !row.concerns(&differences.substance) && fields_by_form.any(|fields| row.concerns(fields))
}

/// Returns a heading and a line for each form. Returns an empty text if nothing differs in form.
fn summary_of_forms(differences: &Paths) -> String {
    if differences.forms.is_empty() {
        return String::new();
    }
    let mut text = String::from("\n\nDifferences of form alone, which --all marks with ~:");
    for (form, fields) in &differences.forms {
        text += &format!("\n  {form:?}: {}", plain_escape(&list(fields)));
    }
    text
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
fn render(
    id: &str,
    roles: &[&str],
    rows: &[FieldRow],
    differences: &Paths,
    options: &Options,
) -> String {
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
        let mark = match row.differs {
            true if differs_only_in_form(row, differences) => '~',
            true => '!',
            false => ' ',
        };
        if options.all || mark == '!' {
            shown.push(row.labelled_cells(format!("{mark} {}", row.path), long_values));
        }
    }
    let summary = summary_of_forms(differences);
    if shown.is_empty() && !summary.is_empty() {
        return format!("Document {id} has the same substance in: {places}.{summary}");
    }
    if shown.is_empty() {
        return match rows.len() {
            1 => format!("The one field of document {id} agrees in: {places}."),
            count => format!("All {count} fields of document {id} agree in: {places}."),
        };
    }

    let mut header = vec!["  field"];
    header.extend(roles);
    plain_table(&header, shown) + &summary
}
