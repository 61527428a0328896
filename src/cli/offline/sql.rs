//! `indexpipe sql`, which prints the script that prepares a database for a file's pipelines.

use std::process::ExitCode;

use anyhow::{Result, bail};
use kube::ResourceExt;

use super::{
    options::FileOptions,
    planning::{self, PlannedPipeline, Purpose},
};
use crate::cli::output::out;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: FileOptions,
    /// The role or user that the pipeline will log in as
    #[arg(long, visible_alias = "user", default_value = "indexpipe")]
    role: String,
}

pub async fn run(options: Options, namespace: Option<&str>) -> Result<ExitCode> {
    let database = options.input.database.open()?;
    let pipelines = options.input.read(namespace)?;
    let planned = planning::plan_all(&database, pipelines, Purpose::FollowingChanges).await?;

    for PlannedPipeline { pipeline, draft } in planned {
        match database.script(&pipeline, &draft, &options.role).await? {
            Ok(script) => out(script),
            Err(obstacle) => bail!("{}: {obstacle}", pipeline.name_any()),
        }
    }
    Ok(ExitCode::SUCCESS)
}
