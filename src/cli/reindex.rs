//! `indexpipe reindex`: has some documents built again.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::{
    cluster::{self, Located, Target},
    document::{self, Absence},
    output::{Format, NEEDS_PERSON, number, out},
    requests,
};
use crate::{
    api::{Selection, annotation},
    source::dialect_of,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").required(true))]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The documents' ids
    #[arg(long = "id", value_name = "ID", num_args = 1.., allow_negative_numbers = true, group = "selection")]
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
    let (key, mut located) = (
        annotation::REINDEX,
        kubernetes.locate(&options.target).await?,
    );
    let at = format!("{:.3}", jiff::Timestamp::now());
    let value = match &options.filter {
        Some(filter) => {
            dialect_of(located.pipeline.spec.source.kind())
                .parse(filter)
                .map_err(|problem| anyhow!("--where {problem}"))?;
            json!({"where": filter, "at": at}).to_string()
        }
        None => json!({"ids": spelt_ids(&located, &options.ids).await?, "at": at}).to_string(),
    };
    Selection::parse(&value).map_err(|problem| anyhow!("the request is refused: {problem}"))?;
    let done = located.status().requests.remove(annotation::name(key));
    ensure!(
        located
            .pipeline
            .annotation(key)
            .is_none_or(|earlier| Some(earlier) == done.as_deref()),
        "an earlier reindex is under way; wait until status.requests.reindex echoes it, or cancel it by removing the \
         annotation {key}"
    );
    requests::annotate(&mut located, key, &value, options.wait).await?;
    if options.output == Format::Text {
        out(requests::receipt(key, &value));
    }
    let mut result = json!({"annotation": key, "value": value, "finished": options.wait});
    let mut needs_person = false;
    if options.wait {
        requests::await_echo(&mut located, key, &value).await?;
        let done = located
            .status()
            .reindex
            .context("the operator has not reported on it; upgrade the CRD")?;
        let rejected = done.rejected;
        needs_person = done.error.is_some() || rejected > 0;
        if options.output == Format::Text {
            let error = done
                .error
                .as_deref()
                .map_or(String::new(), |error| format!(" It stopped early. {error}"));
            out(format!(
                "{} built again, of which {rejected} are rejected.{error}",
                number(done.documents)
            ));
        }
        result["documents"] = json!(done.documents);
        result["rejected"] = json!(rejected);
        result["error"] = json!(done.error);
    }
    if options.output == Format::Json {
        out(format!("{result:#}"));
    }
    Ok(if needs_person {
        NEEDS_PERSON.into()
    } else {
        ExitCode::SUCCESS
    })
}

/// As the index spells them. One that no row can have is a slip, which would otherwise do nothing in silence.
async fn spelt_ids(located: &Located, ids: &[String]) -> Result<Vec<String>> {
    let state = located.state_if_readable().await?.unwrap_or_default();
    let plans: Vec<_> = state.joined().map(|revision| &revision.plan).collect();
    let Some(&newest) = plans.last() else {
        return Ok(ids.into());
    };
    let spell = |id: &String| {
        if plans.iter().any(|plan| plan.key_of(id).is_some()) {
            return Ok(id.clone());
        }
        let key = document::key_of(newest, id)?;
        Ok(newest.id_of(
            &key.with_context(|| format!("--id {id}: {}", Absence::Impossible.describe(newest)))?,
        ))
    };
    ids.iter().map(spell).collect()
}
