//! The commands and their arguments.
//!
//! Here and in each command's `Options`, a doc comment is the text of `--help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::{cluster, inspect, offline, plan, report, requests, standalone};
use crate::{connect_worker, operator};

/// Keeps a search index equal to PostgreSQL or MySQL tables, and proves that it is. Also runs as `kubectl indexpipe`.
#[derive(Parser)]
#[command(name = "indexpipe", version)]
pub struct Cli {
    #[command(flatten)]
    pub kubernetes: cluster::Options,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print a commented starter spec from a table's foreign keys, and perhaps an existing index
    Init(offline::init::Options),
    /// Compare any index with the database, or its searches with another's, with no cluster; exits 4 if it does not pass
    Audit(standalone::audit::Options),
    /// Build or repair a file's index from the database, with no cluster; exits 4 if it does not pass
    Sync(standalone::sync::Options),
    /// Check a file's pipelines against a database; exits 1 if there is a problem
    Check(offline::check::Options),
    /// Print the DBA's script: role, grants, indexes, replica identities, publication
    Sql(offline::sql::Options),
    /// Print one document and its mapping, as a file's pipeline would build them
    Preview(offline::preview::Options),
    /// Show what an edited file would do: whether it rebuilds, and how fields and documents change
    Plan(plan::Options),
    /// Show where a pipeline stands; exits 0 when Ready, 3 while in progress, 4 when Stalled
    Status(inspect::status::Options),
    /// Show the last verification; exits 4 if the index did not equal the source
    Report(report::Options),
    /// Show one document in the source, the shadow and the live index
    Diff(inspect::diff::Options),
    /// Say why a document is absent or stale; exits 3 if it is on its way, 4 if it is rejected or wrong
    Explain(inspect::explain::Options),
    /// Return once all that was committed before is searchable; exits 3 on a timeout, 4 if a person is needed
    Wait(inspect::wait::Options),
    /// Build some documents again
    Reindex(requests::reindex::Options),
    /// List the rejected documents (the dead letters), with the reasons
    Rejected(inspect::rejected::Options),
    /// Compare every document with the source, and repair nothing
    Verify(requests::runs::Options),
    /// Compare every document with the source, and repair what differs
    Sweep(requests::runs::Options),
    /// Build a new revision from the same spec
    Rebuild(requests::runs::Options),
    /// Approve the shadow, and lift a rollback's pin
    Promote(cluster::PipelineOptions),
    /// Pin the alias to the index that was live before
    Rollback(requests::cutover::RollbackOptions),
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

impl Command {
    /// Returns true for a command that runs in a pod until it is stopped, and so writes a log.
    pub fn is_service(&self) -> bool {
        matches!(self, Self::Operator(_) | Self::Indexer { .. })
    }
}
