//! For `indexpipe check`: each call that a pipeline makes beyond reading tables, tried on the server itself.
//!
//! A managed service can refuse a function that its catalog shows as granted.

use tokio_postgres::error::SqlState;

use crate::{
    fault::{Fault, Result},
    source::{
        backend::Findings,
        postgres::{
            connection::{client::CallError, pool::Database, uri::Uri},
            read::{replica, ticket, timeline},
        },
        ticket::PATIENCE,
    },
};

/// What each is for, and a statement that has no effect once it is rolled back.
const CALLS: [(&str, &str); 7] = [
    (
        "tell one database from another",
        "select from pg_control_system()",
    ),
    (
        "order its writes",
        "select pg_current_xact_id(), pg_snapshot_xmax(pg_current_snapshot())",
    ),
    (
        "send markers",
        "select pg_logical_emit_message(true, 'indexpipe.check'::text, ''::text)",
    ),
    (
        "measure the slot",
        "select pg_current_wal_lsn(), (select count(*) from pg_replication_slots)",
    ),
    (
        "wait for older transactions",
        "select count(*) from pg_stat_activity union select count(*) from pg_prepared_xacts",
    ),
    (
        "notice a restart",
        "select pg_postmaster_start_time(), stats_reset from pg_stat_archiver",
    ),
    (
        "parse expressions",
        "create temporary view indexpipe_check as select",
    ),
];
/// PostgreSQL first waits for open transactions, and getting that far is enough.
const SLOT: &str = "set local statement_timeout = '1s';
    select pg_drop_replication_slot(slot_name)
    from pg_create_logical_replication_slot('indexpipe_check_' || pg_backend_pid(), 'pgoutput', true)";

fn problem(purpose: &str, said: &str) -> String {
    format!(
        "A pipeline could not {purpose} here: {said}. Ask whoever runs the server to allow that."
    )
}

pub async fn try_each(database: &Database) -> Result<Findings> {
    let mut outcome = Findings::default();
    for (purpose, statement) in CALLS
        .into_iter()
        .chain([("make its replication slot", SLOT)])
    {
        let Some(error) = attempt(database, statement).await? else {
            continue;
        };
        let Some(refusal) = error.refusal() else {
            return Err(error.into());
        };
        if error.is(&SqlState::CONFIGURATION_LIMIT_EXCEEDED) {
            let warning = "Every replication slot is in use, and a new pipeline needs one. Raise max_replication_slots.";
            outcome.warnings.push(warning.into());
        } else if !error.is(&SqlState::QUERY_CANCELED) && !error.is(&SqlState::LOCK_NOT_AVAILABLE) {
            outcome.problems.push(problem(purpose, refusal.message()));
        }
    }
    if let Err(Fault { message, .. }) =
        timeline::query::<i64>(database, "select to_json({timeline})", &[]).await
    {
        outcome.problems.push(format!(
            "A pipeline could not read the timeline here. {message}"
        ));
    }
    Ok(outcome)
}

async fn attempt(database: &Database, statement: &str) -> Result<Option<CallError>> {
    let client = database.prompt_client().await?;
    let error = client
        .batch_execute(&format!("begin; {statement}"))
        .await
        .err();
    client.batch_execute("rollback").await?;
    Ok(error)
}

/// Takes a ticket, and waits for the replica as an indexer would.
pub async fn try_replica(primary: &Database, uri: &Uri, replica: &Database) -> Result<()> {
    let ticket = ticket::take(primary, uri, &[]).await?;
    replica::replayed(primary, replica, &ticket, PATIENCE)
        .await
        .map(drop)
}
