//! The command line.

mod booleans;
mod check;
mod cluster;
mod connections;
mod diff;
mod document;
mod explain;
mod files;
mod init;
mod no_proxy;
mod offline;
mod output;
mod plan;
mod reindex;
mod rejected;
mod report;
mod requests;
mod search_login;
mod side_by_side;
mod standalone;
mod status;
mod types_file;
mod wait;
mod yaml;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use self::{cluster::Target, output::out};
use crate::{
    api::{self, annotation},
    connect_worker, indexer, operator,
};

/// Keeps a search index equal to PostgreSQL or MySQL tables, and proves that it is. Also runs as `kubectl indexpipe`.
#[derive(Parser)]
#[command(name = "indexpipe", version)]
struct Cli {
    #[command(flatten)]
    kubernetes: cluster::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a commented starter spec from a table's foreign keys, and perhaps an existing index
    Init(init::Options),
    /// Compare any index with the database, with no cluster; exits 4 if it does not equal the source
    Audit(standalone::audit::Options),
    /// Build or repair a file's index from the database, with no cluster; exits 4 if it does not pass
    Sync(standalone::sync::Options),
    /// Check a file's pipelines against a database; exits 1 if there is a problem
    Check(check::CheckOptions),
    /// Print the DBA's script: role, grants, indexes, replica identities, publication
    Sql(offline::SqlOptions),
    /// Print one document and its mapping, as a file's pipeline would build them
    Preview(offline::PreviewOptions),
    /// Show what an edited file would do: whether it rebuilds, and how fields and documents change
    Plan(plan::Options),
    /// Show where a pipeline stands; exits 0 when Ready, 3 while in progress, 4 when Stalled
    Status(status::Options),
    /// Show the last verification; exits 4 if the index did not equal the source
    Report(report::Options),
    /// Show one document in the source, the shadow and the live index
    Diff(diff::DiffOptions),
    /// Say why a document is absent or stale; exits 3 if it is on its way, 4 if it is rejected or wrong
    Explain(explain::Options),
    /// Return once all that was committed before is searchable; exits 3 on a timeout, 4 if a person is needed
    Wait(wait::Options),
    /// Build some documents again
    Reindex(reindex::Options),
    /// List the rejected documents (the dead letters), with the reasons
    Rejected(rejected::RejectedOptions),
    /// Compare every document with the source, and repair nothing
    Verify(requests::Options),
    /// Compare every document with the source, and repair what differs
    Sweep(requests::Options),
    /// Build a new revision from the same spec
    Rebuild(requests::Options),
    /// Approve the shadow, and lift a rollback's pin
    Promote(Target),
    /// Pin the alias to the index that was live before
    Rollback(requests::RollbackOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the CustomResourceDefinition
    Crd,
    /// Run the operator, in the namespace of --namespace or else in all
    Operator(operator::Options),
    /// Write a Connect worker's configuration; the operator starts this
    #[command(hide = true)]
    ConfigureWorker(connect_worker::Options),
    /// Run an indexer; the operator starts these
    Indexer {
        /// The revision's stored plan
        #[arg(long)]
        plan: PathBuf,
        /// The folder in which Secrets are mounted
        #[arg(long)]
        secrets: PathBuf,
        /// Where to serve /healthz, /readyz and /metrics
        #[arg(long, default_value = "127.0.0.1:8080")]
        listen: String,
        /// This pod's name
        #[arg(long, env = "POD_NAME")]
        pod: String,
    },
}

pub async fn run() -> ExitCode {
    no_proxy::tidy();
    let cli = Cli::parse();
    let is_service = matches!(cli.command, Command::Operator(_) | Command::Indexer { .. });
    if is_service {
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
        tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .with_env_filter(filter)
            .init();
    }
    dispatch(cli).await.unwrap_or_else(|error| {
        match is_service {
            true => tracing::error!("{error:#}"),
            false => eprintln!("error: {error:#}"),
        }
        ExitCode::FAILURE
    })
}

async fn dispatch(
    Cli {
        kubernetes,
        command,
    }: Cli,
) -> anyhow::Result<ExitCode> {
    let namespace = kubernetes.namespace.as_deref();
    match command {
        Command::Audit(options) => return standalone::audit::run(options).await,
        Command::Sync(options) => return standalone::sync::run(options).await,
        Command::Check(options) => return check::check(options, namespace).await,
        Command::Status(options) => return status::run(&kubernetes, options).await,
        Command::Report(options) => return report::run(&kubernetes, options).await,
        Command::Plan(options) => return plan::run(&kubernetes, options).await,
        Command::Explain(options) => return explain::run(&kubernetes, options).await,
        Command::Wait(options) => return wait::run(&kubernetes, options).await,
        Command::Reindex(options) => return reindex::run(&kubernetes, options).await,
        Command::Init(options) => init::run(options).await?,
        Command::Sql(options) => offline::sql(options, namespace).await?,
        Command::Preview(options) => offline::preview(options, namespace).await?,
        Command::Diff(options) => diff::diff(&kubernetes, options).await?,
        Command::Rejected(options) => rejected::rejected(&kubernetes, options).await?,
        Command::Verify(options) => {
            return requests::ask(&kubernetes, annotation::VERIFY, options).await;
        }
        Command::Sweep(options) => {
            return requests::ask(&kubernetes, annotation::SWEEP, options).await;
        }
        Command::Rebuild(options) => {
            return requests::ask(&kubernetes, annotation::REBUILD, options).await;
        }
        Command::Promote(target) => requests::promote(&kubernetes, target).await?,
        Command::Rollback(options) => requests::rollback(&kubernetes, options).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "indexpipe", &mut script);
            out(String::from_utf8(script)?);
        }
        Command::Crd => out(api::crd_yaml()),
        Command::Operator(options) => {
            operator::run(kubernetes.config().await?, namespace, options).await?
        }
        Command::ConfigureWorker(options) => connect_worker::run(&options)?,
        Command::Indexer {
            plan,
            secrets,
            listen,
            pod,
        } => indexer::run(&plan, &secrets, pod, &listen).await?,
    }
    Ok(ExitCode::SUCCESS)
}
