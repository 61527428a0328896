//! Rule 2 on a replica: it must have replayed the ticket's commit, in the primary's own history.

use std::time::{Duration, Instant};

use crate::{
    api::{Reason, digest},
    fault::{Fault, Result},
    protocol::source_id::SourceId,
    source::{
        postgres::connection::{client::Connection, pool::Database},
        ticket::Ticket,
    },
};

/// Uses no function that needs `pg_read_all_stats`, and no WAL position, which Aurora's readers do not have.
const PROGRESS: &str = "select
    pg_is_in_recovery() and (select system_identifier::text from pg_control_system()) = $2
        and (select oid from pg_database where datname = current_database()) = $3,
    case when $1::text::xid8 < pg_snapshot_xmax(pg_current_snapshot())
        then pg_xact_status($1::text::xid8) is not distinct from 'committed' else false end,
    greatest((select timeline_id from pg_control_checkpoint()), nullif(current_setting('indexpipe.timeline', true), '')::int)";

fn fault(reason: Reason, what: &str) -> Fault {
    Fault::new(
        reason,
        format!("{what} To read the primary meanwhile, set source.postgres.replicaFallback."),
    )
}

fn away(cause: impl Into<Fault>) -> Fault {
    fault(
        Reason::ReplicaUnavailable,
        &format!("The replica: {}", cause.into()),
    )
}

/// The wait is on the reading connection and before BEGIN, since a transaction's snapshot precedes its first result.
pub async fn replayed(
    primary: &Database,
    replica: &Database,
    ticket: &Ticket,
    patience: Duration,
) -> Result<Connection> {
    let SourceId {
        system_id,
        database,
    } = &ticket.source;
    let (xid, timeline) = (
        (ticket.number.0 - ticket.first_number.0).to_string(),
        (ticket.number.0 >> 48) as i32,
    );
    let mut client = replica.prompt_client().await.map_err(away)?;
    let mut witness = None;
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        let row = client
            .query_cached(PROGRESS, &[&xid, system_id, database])
            .await
            .map_err(away)?
            .remove(0);
        let (is_our_standby, has_committed, known_timeline): (bool, bool, i32) =
            (row.get(0), row.get(1), row.get(2));
        if !is_our_standby {
            // The next connection may reach a real standby.
            client.discard();
            let problem = "replicaUri does not lead to the same database on a standby of this primary. Correct or remove it.";
            return Err(fault(Reason::ReplicaUnavailable, problem));
        }
        if has_committed && known_timeline == timeline {
            return Ok(client);
        }
        if start.elapsed() > patience {
            return Err(fault(
                Reason::ReplicaBehind,
                "The replica has not replayed the latest changes. Check its replication.",
            ));
        }
        if has_committed && known_timeline < timeline {
            let witness = match &witness {
                Some(witness) => witness,
                None => witness.insert(Witness::create(primary, ticket).await?),
            };
            witness.look_for(&client, timeline).await?;
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// After a failover, a standby shows the old timeline until its next restart point, minutes later. One that is left on
/// the old primary's history shows the same, and can have committed another transaction of the ticket's id. A temporary
/// view tells the two apart: its row in the catalog reaches only those that follow this primary.
struct Witness {
    name: String,
    session: Connection,
}

impl Witness {
    async fn create(primary: &Database, ticket: &Ticket) -> Result<Self> {
        let name = format!(
            "indexpipe_witness_{}",
            digest(&(ticket.number.0, jiff::Timestamp::now()), 16)
        );
        let witness = Self {
            name,
            session: primary.prompt_client().await?,
        };
        witness
            .session
            .batch_execute(&format!("create temporary view {} as select", witness.name))
            .await?;
        Ok(witness)
    }

    /// If the replica has it, its session remembers the timeline.
    async fn look_for(&self, replica: &Connection, timeline: i32) -> Result<()> {
        let query = "select set_config('indexpipe.timeline', $2, false) from pg_class where relname = $1::text::name";
        replica
            .query(query, &[&self.name, &timeline.to_string()])
            .await
            .map(drop)
            .map_err(away)
    }
}

/// The view goes with its session.
impl Drop for Witness {
    fn drop(&mut self) {
        self.session.discard();
    }
}
