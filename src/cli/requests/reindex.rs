//! `indexpipe reindex`, which asks for some documents to be built again.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::request::{self, AnnotationRequest};
use crate::{
    api::{ReindexStatus, Selection, annotation},
    cli::{
        cluster::{self, Located, PipelineOptions},
        documents::{ids, in_source::Absence},
        output::{Format, NEEDS_PERSON, number, out},
    },
    document::plan::Plan,
    source::dialect_of,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").required(true))]
pub struct Options {
    #[command(flatten)]
    target: PipelineOptions,
    /// The documents' ids
    #[arg(
        long = "id",
        value_name = "ID",
        num_args = 1..,
        allow_negative_numbers = true,
        group = "selection"
    )]
    ids: Vec<String>,
    /// An SQL condition on the root table's rows
    #[arg(long = "where", value_name = "SQL", group = "selection")]
    filter: Option<String>,
    /// Return when they are searchable; exits 4 if the condition fails, or one of them is rejected
    #[arg(long)]
    wait: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let mut located = kubernetes.locate(&options.target).await?;
    let request = AnnotationRequest {
        key: annotation::REINDEX,
        value: selection(&located, &options).await?,
        will_wait: options.wait,
    };
    require_no_open_reindex(&located)?;
    request.send(&mut located).await?;
    if options.output == Format::Text {
        out(request.receipt());
    }

    if !options.wait {
        if options.output == Format::Json {
            out(format!("{:#}", request_json(&request)));
        }
        return Ok(ExitCode::SUCCESS);
    }

    request.await_echo(&mut located).await?;
    let result = located
        .status()
        .reindex
        .context("the operator has not reported on it; upgrade the CRD")?;
    match options.output {
        Format::Text => out(result_text(&result)),
        Format::Json => out(format!("{:#}", result_json(&request, &result))),
    }

    if result.error.is_some() || result.rejected > 0 {
        return Ok(NEEDS_PERSON.into());
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the annotation's value, which selects the documents. Fails if the operator would refuse
/// that value.
async fn selection(located: &Located, options: &Options) -> Result<String> {
    let now = request::timestamp();
    let selection = match &options.filter {
        Some(filter) => {
            let dialect = dialect_of(located.pipeline.spec.source.kind());
            dialect
                .parse(filter)
                .map_err(|problem| anyhow!("--where {problem}"))?;
            json!({"where": filter, "at": now})
        }
        None => {
            let ids = ids_as_indexed(located, &options.ids).await?;
            json!({"ids": ids, "at": now})
        }
    };

    let value = selection.to_string();
    Selection::parse(&value).map_err(|problem| anyhow!("the request is refused: {problem}"))?;
    Ok(value)
}

/// Returns the ids as the index spells them, or as they were typed if no plan can be read.
async fn ids_as_indexed(located: &Located, typed_ids: &[String]) -> Result<Vec<String>> {
    let state = located.state_if_readable().await?.unwrap_or_default();
    let plans: Vec<&Plan> = state.joined().map(|revision| &revision.plan).collect();
    let Some(&newest) = plans.last() else {
        return Ok(typed_ids.to_vec());
    };

    let mut indexed_ids = Vec::new();
    for id in typed_ids {
        if plans.iter().any(|plan| plan.key_of(id).is_some()) {
            indexed_ids.push(id.clone());
            continue;
        }
        // An id that no row can have is a slip, which would otherwise do nothing in silence.
        let Some(key) = ids::key_of(newest, id)? else {
            bail!("--id {id}: {}", Absence::ImpossibleId.describe(newest));
        };
        indexed_ids.push(newest.id_of(&key));
    }
    Ok(indexed_ids)
}

/// Fails if the annotation holds an earlier request that status has yet to echo.
fn require_no_open_reindex(located: &Located) -> Result<()> {
    let key = annotation::REINDEX;
    let Some(earlier) = located.pipeline.annotation(key) else {
        return Ok(());
    };

    let status = located.status();
    let echo = status.requests.get(annotation::name(key));
    ensure!(
        echo.is_some_and(|echo| echo == earlier),
        "an earlier reindex is under way; wait until status.requests.reindex echoes it, or cancel \
         it by removing the annotation {key}"
    );
    Ok(())
}

fn result_text(result: &ReindexStatus) -> String {
    let mut text = format!(
        "{} built again, of which {} are rejected.",
        number(result.documents),
        result.rejected
    );
    if let Some(error) = &result.error {
        text += &format!(" It stopped early. {error}");
    }
    text
}

fn request_json(request: &AnnotationRequest) -> Value {
    json!({"annotation": request.key, "value": request.value, "finished": request.will_wait})
}

fn result_json(request: &AnnotationRequest, result: &ReindexStatus) -> Value {
    let mut json = request_json(request);
    json["documents"] = json!(result.documents);
    json["rejected"] = json!(result.rejected);
    json["error"] = json!(result.error);
    json
}
