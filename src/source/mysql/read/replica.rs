//! Rule 2 on a replica: it must have the ticket's epoch, and have reached its number.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{
    api::Reason,
    fault::{Fault, Result},
    source::{
        mysql::{
            connection::{
                error::NO_SUCH_TABLE,
                pool::{Connection, PROMPTLY, Pool},
            },
            sql::{literal, own_table},
        },
        ticket::{PATIENCE, Ticket},
    },
};

const VET_EVERY: Duration = Duration::from_secs(30);
const FILTERS: [&str; 6] = [
    "Do_DB",
    "Ignore_DB",
    "Do_Table",
    "Ignore_Table",
    "Wild_Do_Table",
    "Wild_Ignore_Table",
];

pub struct Replica {
    pub pool: Pool,
    vetted_at: Mutex<Option<Instant>>,
}

fn fault(reason: Reason, what: &str) -> Fault {
    Fault::new(
        reason,
        format!("{what} To read the primary meanwhile, set source.mysql.replicaFallback."),
    )
}

fn away(cause: impl Into<Fault>) -> Fault {
    fault(
        Reason::ReplicaUnavailable,
        &format!("The replica: {}", cause.into()),
    )
}

fn behind() -> Fault {
    let what = "The replica has not applied the latest changes. Check its replication, and that it follows this primary.";
    fault(Reason::ReplicaBehind, what)
}

/// Only then does a commit that it shows vouch for all those before it.
async fn vet(connection: &mut Connection) -> Result<()> {
    let order = connection
        .ask("select @@replica_preserve_commit_order or @@replica_parallel_workers < 2")
        .await
        .map_err(away)?;
    if order.texts().any(|[is_kept]| is_kept != "1") {
        let what = "The replica commits out of order. Run there: STOP REPLICA; SET PERSIST replica_preserve_commit_order = ON; \
                    START REPLICA; On RDS, set that in its parameter group.";
        return Err(fault(Reason::ReplicaUnavailable, what));
    }
    let status = connection.ask("show replica status").await.map_err(away)?;
    for name in FILTERS.map(|filter| format!("Replicate_{filter}")) {
        // Managed services leave out some tables of their own.
        let is_of_the_server = |rule: &str| {
            name.contains("Ignore") && (rule.starts_with("mysql.") || rule == "innodb_memcache")
        };
        if status
            .named(&name)
            .flat_map(|rules| rules.split(','))
            .any(|rule| !rule.is_empty() && !is_of_the_server(rule))
        {
            let what = format!(
                "The replica has a filter, {name}, and so may lack changes. Use one that has none."
            );
            return Err(fault(Reason::ReplicaUnavailable, &what));
        }
    }
    Ok(())
}

impl Replica {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            vetted_at: Mutex::default(),
        }
    }

    async fn connection(&self) -> Result<Connection> {
        let mut connection = self.pool.get().await.map_err(away)?;
        connection.patience = PROMPTLY;
        if self
            .vetted_at
            .lock()
            .is_none_or(|at| at.elapsed() > VET_EVERY)
        {
            vet(&mut connection).await?;
            *self.vetted_at.lock() = Some(Instant::now());
        }
        Ok(connection)
    }

    /// The wait is on the reading connection, and before its transaction.
    pub async fn applied(
        &self,
        schema: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Connection> {
        let query = format!(
            "select 1 from {} where first_version = {} and version >= {} and concat(origin, '/', source_database) = {}",
            own_table(schema, "ticket"),
            ticket.first_number.0,
            ticket.number.0,
            literal(&ticket.source.system_id)
        );
        let mut connection = self.connection().await?;
        let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
        while start.elapsed() < patience {
            match connection.ask(&query).await {
                Ok(answer) if !answer.rows.is_empty() => return Ok(connection),
                Err(error) if !error.is_among(&NO_SUCH_TABLE) => return Err(away(error)),
                _ => tokio::time::sleep(pause).await,
            }
            pause = (pause * 2).min(Duration::from_millis(100));
        }
        // The next connection may reach another replica.
        connection.must_close = true;
        Err(behind())
    }

    /// For `indexpipe check`, which takes no ticket.
    pub async fn try_out(&self, primary: &Pool) -> Result<()> {
        let executed: String = primary
            .ask("select @@global.gtid_executed")
            .await?
            .texts()
            .map(|[set]| set)
            .collect();
        let wait = format!(
            "select wait_for_executed_gtid_set({}, {})",
            literal(&executed),
            PATIENCE.as_secs()
        );
        let waited = self.connection().await?.ask(&wait).await.map_err(away)?;
        if waited.texts().all(|[has_timed_out]| has_timed_out == "0") {
            Ok(())
        } else {
            Err(behind())
        }
    }
}
