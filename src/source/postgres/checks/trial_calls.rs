//! For `indexpipe check`: tries each call that a pipeline makes, beyond reading its tables.
//!
//! The calls are tried on the server itself, because a managed service can refuse a function that
//! its catalog shows as granted.

use tokio_postgres::error::SqlState;

use crate::{
    fault::Result,
    source::{
        backend::CheckFindings,
        postgres::{
            connection::{error::CallError, pool::Database, uri::Uri},
            read::{replica, ticket, timeline},
        },
        ticket::PATIENCE,
    },
};

struct TrialCall {
    /// What a pipeline makes the call for. The text completes "A pipeline could not".
    purpose: &'static str,
    /// SQL that has no effect once its transaction is rolled back.
    sql: &'static str,
}

const TRIAL_CALLS: [TrialCall; 8] = [
    TrialCall {
        purpose: "tell one database from another",
        sql: "select from pg_control_system()",
    },
    TrialCall {
        purpose: "order its writes",
        sql: "select pg_current_xact_id(), pg_snapshot_xmax(pg_current_snapshot())",
    },
    TrialCall {
        purpose: "send markers",
        sql: "select pg_logical_emit_message(true, 'indexpipe.check'::text, ''::text)",
    },
    TrialCall {
        purpose: "measure the slot",
        sql: "select pg_current_wal_lsn(), (select count(*) from pg_replication_slots)",
    },
    TrialCall {
        purpose: "wait for older transactions",
        sql: "select count(*) from pg_stat_activity union select count(*) from pg_prepared_xacts",
    },
    TrialCall {
        purpose: "notice a restart",
        sql: "select pg_postmaster_start_time(), stats_reset from pg_stat_archiver",
    },
    TrialCall {
        purpose: "parse expressions",
        sql: "create temporary view indexpipe_check as select",
    },
    // Before it makes a slot, PostgreSQL waits for open transactions to end. Getting as far as that
    // wait shows that the call is allowed, so the timeout can be short.
    TrialCall {
        purpose: "make its replication slot",
        sql: "set local statement_timeout = '1s';
            select pg_drop_replication_slot(slot_name)
            from pg_create_logical_replication_slot(
                'indexpipe_check_' || pg_backend_pid(), 'pgoutput', true)",
    },
];

/// Tries each call, and reports those that the server refuses.
pub async fn try_each(database: &Database) -> Result<CheckFindings> {
    let mut findings = CheckFindings::default();
    for call in &TRIAL_CALLS {
        if let Err(error) = run_and_roll_back(database, call.sql).await? {
            report_failure(call, error, &mut findings)?;
        }
    }

    let timeline = timeline::query::<i64>(database, "select to_json({timeline})", &[]).await;
    if let Err(fault) = timeline {
        findings.problems.push(format!(
            "A pipeline could not read the timeline here. {}",
            fault.message
        ));
    }
    Ok(findings)
}

/// Takes a ticket, and waits for the replica to replay the ticket, as an indexer would.
pub async fn try_replica(primary: &Database, uri: &Uri, replica: &Database) -> Result<()> {
    let ticket = ticket::take(primary, uri, &[]).await?;
    replica::replayed(primary, replica, &ticket, PATIENCE).await?;
    Ok(())
}

/// Runs `sql` in a transaction, and rolls the transaction back. The inner result is that of `sql`.
async fn run_and_roll_back(database: &Database, sql: &str) -> Result<Result<(), CallError>> {
    let client = database.prompt_client().await?;
    let result = client.batch_execute(&format!("begin; {sql}")).await;
    client.batch_execute("rollback").await?;
    Ok(result)
}

/// Adds what a call's error means to the findings. Fails if the error is not the server's answer,
/// since nothing has then been learnt about the call.
fn report_failure(call: &TrialCall, error: CallError, findings: &mut CheckFindings) -> Result<()> {
    let Some(refusal) = error.refusal() else {
        return Err(error.into());
    };

    match *refusal.code() {
        // The call is allowed, and only had to wait for too long.
        SqlState::QUERY_CANCELED | SqlState::LOCK_NOT_AVAILABLE => {}
        SqlState::CONFIGURATION_LIMIT_EXCEEDED => {
            let warning = "Every replication slot is in use, and a new pipeline needs one. \
                           Raise max_replication_slots.";
            findings.warnings.push(warning.into());
        }
        _ => findings.problems.push(format!(
            "A pipeline could not {} here: {}. Ask whoever runs the server to allow that.",
            call.purpose,
            refusal.message()
        )),
    }
    Ok(())
}
