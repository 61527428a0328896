//! Rule 2 on a replica: before a read, the replica's counter must be in the ticket's epoch, and
//! must have reached the ticket's number.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{
    api::Reason,
    fault::{Fault, Result},
    source::{
        mysql::{
            connection::{
                calls::{ANSWER_TIMEOUT, Connection},
                error::NO_SUCH_TABLE,
                pool::Pool,
            },
            own_schema::{TICKET_TABLE, own_table},
            sql::literal,
        },
        ticket::{PATIENCE, Ticket},
    },
};

const CHECK_SETTINGS_EVERY: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The columns of SHOW REPLICA STATUS that list replication filters.
const FILTERS: [&str; 6] = [
    "Replicate_Do_DB",
    "Replicate_Ignore_DB",
    "Replicate_Do_Table",
    "Replicate_Ignore_Table",
    "Replicate_Wild_Do_Table",
    "Replicate_Wild_Ignore_Table",
];

pub struct Replica {
    pub pool: Pool,
    /// When the replica's settings were last found fit.
    checked_at: Mutex<Option<Instant>>,
}

impl Replica {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            checked_at: Mutex::default(),
        }
    }

    /// Waits until the replica has applied a ticket. Returns the connection that saw the ticket, on
    /// which the caller then begins its transaction.
    pub async fn wait_for_ticket(
        &self,
        schema: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Connection> {
        let query = format!(
            "select 1 from {} where first_version = {} and version >= {} \
             and concat(origin, '/', source_database) = {}",
            own_table(schema, TICKET_TABLE),
            ticket.first_number.0,
            ticket.number.0,
            literal(&ticket.source.system_id)
        );
        let mut connection = self.checked_connection().await?;

        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        while start.elapsed() < patience {
            let has_ticket = match connection.query(&query).await {
                Ok(result) => result.has_rows(),
                Err(error) if error.has_code_in(&NO_SUCH_TABLE) => false,
                Err(error) => return Err(unavailable(error)),
            };
            if has_ticket {
                return Ok(connection);
            }

            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }

        // The next connection may reach another replica.
        connection.must_close = true;
        Err(behind())
    }

    /// Fails unless the replica soon has all that the primary has committed. This is for
    /// `indexpipe check`, which takes no ticket.
    pub async fn check_follows(&self, primary: &Pool) -> Result<()> {
        let executed = primary.query("select @@global.gtid_executed").await?.text();
        let wait = format!(
            "select wait_for_executed_gtid_set({}, {})",
            literal(&executed),
            PATIENCE.as_secs()
        );

        let mut connection = self.checked_connection().await?;
        let result = connection.query(&wait).await.map_err(unavailable)?;
        let has_timed_out = result.text() != "0";
        if has_timed_out {
            return Err(behind());
        }
        Ok(())
    }

    /// Takes a connection, and checks the replica's settings if a check is due.
    ///
    /// A commit on the replica vouches for all earlier commits only if the replica commits in the
    /// primary's order, and leaves nothing out.
    async fn checked_connection(&self) -> Result<Connection> {
        let mut connection = self.pool.get().await.map_err(unavailable)?;
        connection.timeout = ANSWER_TIMEOUT;

        let checked_at = *self.checked_at.lock();
        if checked_at.is_none_or(|time| time.elapsed() > CHECK_SETTINGS_EVERY) {
            check_commit_order(&mut connection).await?;
            check_filters(&mut connection).await?;
            *self.checked_at.lock() = Some(Instant::now());
        }
        Ok(connection)
    }
}

async fn check_commit_order(connection: &mut Connection) -> Result<()> {
    let query = "select @@replica_preserve_commit_order or @@replica_parallel_workers < 2";
    let result = connection.query(query).await.map_err(unavailable)?;
    let keeps_order = result.text() == "1";
    if keeps_order {
        return Ok(());
    }

    let problem = "The replica commits out of order. Run there: STOP REPLICA; SET PERSIST \
                   replica_preserve_commit_order = ON; START REPLICA; On RDS, set that in its \
                   parameter group.";
    Err(replica_fault(Reason::ReplicaUnavailable, problem))
}

async fn check_filters(connection: &mut Connection) -> Result<()> {
    let query = "show replica status";
    let status = connection.query(query).await.map_err(unavailable)?;

    for filter in FILTERS {
        let mut rules = status.column(filter).flat_map(|rules| rules.split(','));
        if rules.any(|rule| can_hide_changes(filter, rule)) {
            let problem = format!(
                "The replica has a filter, {filter}, and so may lack changes. Use one that has \
                 none."
            );
            return Err(replica_fault(Reason::ReplicaUnavailable, &problem));
        }
    }
    Ok(())
}

/// Returns true if a filter's rule may leave out a user's table. Managed services have rules that
/// ignore only tables of their own.
fn can_hide_changes(filter: &str, rule: &str) -> bool {
    let names_a_system_table = rule.starts_with("mysql.") || rule == "innodb_memcache";
    let is_harmless = filter.contains("Ignore") && names_a_system_table;
    !rule.is_empty() && !is_harmless
}

fn unavailable(cause: impl Into<Fault>) -> Fault {
    let problem = format!("The replica: {}", cause.into());
    replica_fault(Reason::ReplicaUnavailable, &problem)
}

fn behind() -> Fault {
    let problem = "The replica has not applied the latest changes. Check its replication, and that \
                   it follows this primary.";
    replica_fault(Reason::ReplicaBehind, problem)
}

fn replica_fault(reason: Reason, problem: &str) -> Fault {
    let message =
        format!("{problem} To read the primary meanwhile, set source.mysql.replicaFallback.");
    Fault::new(reason, message)
}
