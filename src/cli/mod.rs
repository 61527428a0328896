//! The command line.
//!
//! The commands are grouped by what they need:
//!
//! - `offline` has those that need a file and a database, and `standalone` those that need a search
//!   engine too. Neither needs a cluster.
//! - `inspect` and `report` read a pipeline in a cluster, and `requests` changes one.
//! - `plan` compares a file with a cluster, or with another file.
//!
//! The other modules hold what several commands share.

mod arguments;
mod cluster;
mod documents;
mod files;
mod inspect;
mod no_proxy;
mod offline;
mod output;
mod plan;
mod report;
mod requests;
mod search_login;
mod standalone;
mod transform_login;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;

use self::{
    arguments::{Cli, Command},
    output::out,
};
use crate::{api, connect_worker, indexer, operator};

/// Runs the command that the program's arguments name, and returns its exit code.
pub async fn run() -> ExitCode {
    no_proxy::remove_empty_entries();

    let cli = Cli::parse();
    let is_service = cli.command.is_service();
    if is_service {
        start_logging();
    }

    match dispatch(&cli.kubernetes, cli.command).await {
        Ok(code) => code,
        Err(error) => {
            if is_service {
                tracing::error!("{error:#}");
            } else {
                eprintln!("error: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}

fn start_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_env_filter(filter)
        .init();
}

async fn dispatch(kubernetes: &cluster::Options, command: Command) -> Result<ExitCode> {
    let namespace = kubernetes.namespace.as_deref();
    match command {
        Command::Init(options) => offline::init::run(options).await,
        Command::Check(options) => offline::check::run(options, namespace).await,
        Command::Sql(options) => offline::sql::run(options, namespace).await,
        Command::Preview(options) => offline::preview::run(options, namespace).await,

        Command::Audit(options) => standalone::audit::run(options).await,
        Command::Sync(options) => standalone::sync::run(options).await,

        Command::Plan(options) => plan::run(kubernetes, options).await,
        Command::Report(options) => report::run(kubernetes, options).await,
        Command::Status(options) => inspect::status::run(kubernetes, options).await,
        Command::Diff(options) => inspect::diff::run(kubernetes, options).await,
        Command::Explain(options) => inspect::explain::run(kubernetes, options).await,
        Command::Wait(options) => inspect::wait::run(kubernetes, options).await,
        Command::Rejected(options) => inspect::rejected::run(kubernetes, options).await,

        Command::Reindex(options) => requests::reindex::run(kubernetes, options).await,
        Command::Verify(options) => requests::runs::verify(kubernetes, options).await,
        Command::Sweep(options) => requests::runs::sweep(kubernetes, options).await,
        Command::Rebuild(options) => requests::runs::rebuild(kubernetes, options).await,
        Command::Promote(target) => requests::cutover::promote(kubernetes, target).await,
        Command::Rollback(options) => requests::cutover::rollback(kubernetes, options).await,

        Command::Completions { shell } => {
            out(completion_script(shell)?);
            Ok(ExitCode::SUCCESS)
        }
        Command::Crd => {
            out(api::crd_yaml());
            Ok(ExitCode::SUCCESS)
        }
        Command::Operator(options) => {
            let config = kubernetes.config().await?;
            operator::run(config, namespace, options).await?;
            Ok(ExitCode::SUCCESS)
        }
        Command::ConfigureWorker(options) => {
            connect_worker::run(&options)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Indexer {
            plan,
            secrets,
            listen,
            pod,
        } => {
            indexer::run(&plan, &secrets, pod, &listen).await?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn completion_script(shell: clap_complete::Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "indexpipe", &mut script);
    Ok(String::from_utf8(script)?)
}
