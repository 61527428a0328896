//! Rule 2 on a replica: before a read begins there, the replica must have replayed the ticket's
//! commit, in the primary's own history.

use std::time::{Duration, Instant};

use super::ticket::TIMELINE_SHIFT;
use crate::{
    api::{Reason, digest},
    fault::{Fault, Result},
    protocol::source_id::SourceId,
    source::{
        postgres::connection::{client::Connection, pool::Database},
        ticket::Ticket,
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Gives the fields of a [`ReplayProgress`]. Its parameters are the ticket's transaction id, the
/// primary's system id and the database's OID.
///
/// The query uses no function that needs `pg_read_all_stats`. It also uses no position in the WAL,
/// since Aurora's readers have none.
const PROGRESS_QUERY: &str = "select
    pg_is_in_recovery()
        and (select system_identifier::text from pg_control_system()) = $2
        and (select oid from pg_database where datname = current_database()) = $3,
    case when $1::text::xid8 < pg_snapshot_xmax(pg_current_snapshot())
        then pg_xact_status($1::text::xid8) is not distinct from 'committed'
        else false end,
    greatest(
        (select timeline_id from pg_control_checkpoint()),
        nullif(current_setting('indexpipe.timeline', true), '')::int)";

/// Waits until the replica has replayed the ticket's commit, and returns a connection to the
/// replica. Fails if that takes longer than `patience`.
///
/// The read must use this very connection, since another may lead to another replica. The wait
/// comes before BEGIN, because a transaction takes its snapshot before it gives its first result.
pub async fn replayed(
    primary: &Database,
    replica: &Database,
    ticket: &Ticket,
    patience: Duration,
) -> Result<Connection> {
    let xid = (ticket.number.0 - ticket.first_number.0).to_string();
    let timeline = (ticket.number.0 >> TIMELINE_SHIFT) as i32;

    let mut connection = replica.prompt_client().await.map_err(unavailable)?;
    let mut witness = None;
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;

    loop {
        let progress = ReplayProgress::read(&connection, &xid, &ticket.source).await?;
        if !progress.is_our_standby {
            // The next connection may reach a real standby.
            connection.discard();
            return Err(replica_fault(
                Reason::ReplicaUnavailable,
                "replicaUri does not lead to the same database on a standby of this primary. \
                 Correct or remove it.",
            ));
        }
        if progress.has_committed && progress.timeline == timeline {
            return Ok(connection);
        }
        if start.elapsed() > patience {
            return Err(replica_fault(
                Reason::ReplicaBehind,
                "The replica has not replayed the latest changes. Check its replication.",
            ));
        }

        if progress.has_committed && progress.timeline < timeline {
            let witness = match &witness {
                Some(witness) => witness,
                None => witness.insert(Witness::create(primary, ticket).await?),
            };
            witness.confirm_timeline(&connection, timeline).await?;
        }

        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// How far a replica has come towards a ticket.
struct ReplayProgress {
    /// Whether the connection leads to the ticket's database, on a standby of the ticket's server.
    is_our_standby: bool,
    /// Whether a transaction with the ticket's id has committed on the replica.
    has_committed: bool,
    /// The latest timeline that the replica is known to follow.
    timeline: i32,
}

impl ReplayProgress {
    async fn read(replica: &Connection, xid: &str, source: &SourceId) -> Result<Self> {
        let row = replica
            .query_cached(PROGRESS_QUERY, &[&xid, &source.system_id, &source.database])
            .await
            .map_err(unavailable)?
            .remove(0);
        Ok(Self {
            is_our_standby: row.get(0),
            has_committed: row.get(1),
            timeline: row.get(2),
        })
    }
}

/// A temporary view on the primary, which shows whether a standby follows that primary.
///
/// After a failover, a standby shows the old timeline until its next restart point, minutes later.
/// A standby that is left on the old primary's history shows the old timeline too, and may have
/// committed another transaction with the ticket's id. The view tells the two apart, because its
/// row in the catalog reaches only the standbys that follow the new primary.
struct Witness {
    view_name: String,
    /// The session on the primary that owns the view.
    session: Connection,
}

impl Witness {
    async fn create(primary: &Database, ticket: &Ticket) -> Result<Self> {
        let unique_suffix = digest(&(ticket.number.0, jiff::Timestamp::now()), 16);
        let witness = Self {
            view_name: format!("indexpipe_witness_{unique_suffix}"),
            session: primary.prompt_client().await?,
        };

        let create_view = format!("create temporary view {} as select", witness.view_name);
        witness.session.batch_execute(&create_view).await?;
        Ok(witness)
    }

    /// Looks for the view on the replica. If the view is there, the replica's session notes
    /// `timeline` in a setting, which [`PROGRESS_QUERY`] reads.
    async fn confirm_timeline(&self, replica: &Connection, timeline: i32) -> Result<()> {
        let query = "select set_config('indexpipe.timeline', $2, false) from pg_class
            where relname = $1::text::name";
        replica
            .query(query, &[&self.view_name, &timeline.to_string()])
            .await
            .map_err(unavailable)?;
        Ok(())
    }
}

impl Drop for Witness {
    /// Closes the session, which removes the view.
    fn drop(&mut self) {
        self.session.discard();
    }
}

/// Returns the fault for a call to the replica that has failed.
fn unavailable(cause: impl Into<Fault>) -> Fault {
    let problem = format!("The replica: {}", cause.into());
    replica_fault(Reason::ReplicaUnavailable, &problem)
}

/// Returns a fault that states `problem`, and tells how to do without the replica.
fn replica_fault(reason: Reason, problem: &str) -> Fault {
    let message =
        format!("{problem} To read the primary meanwhile, set source.postgres.replicaFallback.");
    Fault::new(reason, message)
}
