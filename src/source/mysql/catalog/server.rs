//! Reads the facts about the server and the user that decide whether a pipeline can run.
//! `checks::server` judges those facts.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    fault::Result,
    source::mysql::{
        connection::{calls::Connection, error::DENIED, pool::Pool, result_set::ResultSet},
        sql::{list, literal},
    },
};

/// The global variables that are read, where the server has them.
const VARIABLES: [&str; 18] = [
    "log_bin",
    "binlog_format",
    "binlog_row_image",
    "binlog_row_value_options",
    "binlog_order_commits",
    "log_replica_updates",
    "gtid_mode",
    "sync_binlog",
    "innodb_flush_log_at_trx_commit",
    "read_only",
    "server_uuid",
    "basedir",
    "binlog_expire_logs_seconds",
    "binlog_expire_logs_auto_purge",
    "expire_logs_days",
    "aurora_version",
    "wsrep_on",
    "group_replication_group_name",
];

pub struct ServerFacts {
    /// The user's account, as GRANT takes it.
    pub account: String,
    /// The server's boot, as in `Lineage`.
    pub boot: String,
    /// The privileges for reading the binlog that the user lacks.
    pub lacking_privileges: Vec<&'static str>,
    /// How many statements of a few kinds the server has run since its start.
    pub statements: StatementCounts,
    /// The value of `gtid_executed`.
    pub executed: String,
    /// Whether a session of this user is reading the binlog.
    pub has_binlog_reader: bool,
    variables: BTreeMap<String, String>,
    binlog_filters: BinlogFilters,
    /// How long RDS keeps the binlog. It is `None` elsewhere, and if the user may not read it.
    rds_retention_hours: Option<u64>,
}

#[derive(Default)]
pub struct StatementCounts {
    pub xa_prepare: u64,
    pub xa_commit: u64,
    /// RESET BINARY LOGS is among these.
    pub reset: u64,
}

/// The databases that the server's options let into the binlog.
#[derive(Default)]
struct BinlogFilters {
    /// The values of `binlog-do-db`.
    only: Vec<String>,
    /// The values of `binlog-ignore-db`.
    ignored: Vec<String>,
}

impl ServerFacts {
    pub async fn read(pool: &Pool) -> Result<Self> {
        let mut connection = pool.get().await?;
        let variables = read_variables(&mut connection).await?;
        let query = "select current_user(), version(), @indexpipe_boot, @@global.gtid_executed";
        let session = connection.query(query).await?;
        let [user, version, boot, executed] = session.texts().next().unwrap_or_default();

        let mut server = Self {
            account: account(&user),
            boot,
            lacking_privileges: Vec::new(),
            statements: count_statements(&mut connection).await?,
            executed,
            has_binlog_reader: has_binlog_reader(&mut connection).await?,
            variables,
            binlog_filters: BinlogFilters::default(),
            rds_retention_hours: None,
        };
        server.try_replication(&mut connection, &version).await?;
        if server.is_rds() {
            server.rds_retention_hours = rds_retention_hours(&mut connection).await;
        }
        Ok(server)
    }

    /// Returns the value of one of `VARIABLES`, or an empty text if the server has no such
    /// variable.
    pub fn variable(&self, name: &str) -> &str {
        debug_assert!(VARIABLES.contains(&name), "{name} is never read");
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn uuid(&self) -> &str {
        self.variable("server_uuid")
    }

    pub fn is_rds(&self) -> bool {
        self.variable("basedir").starts_with("/rdsdbbin/")
    }

    /// Returns true if the binlog has the changes of a database.
    pub fn logs_database(&self, database: &str) -> bool {
        let BinlogFilters { only, ignored } = &self.binlog_filters;
        if only.is_empty() {
            !ignored.iter().any(|name| name == database)
        } else {
            only.iter().any(|name| name == database)
        }
    }

    /// Returns how long the server keeps its binlog, or `None` if no limit is known.
    pub fn retention(&self) -> Option<Duration> {
        let seconds = if self.is_rds() {
            self.rds_retention_hours? * 3600
        } else if self.variable("binlog_expire_logs_auto_purge") == "OFF" {
            return None;
        } else {
            let days_as_seconds = self.number("expire_logs_days") * 86_400;
            days_as_seconds.max(self.number("binlog_expire_logs_seconds"))
        };

        if seconds == 0 {
            return None;
        }
        Some(Duration::from_secs(seconds))
    }

    fn number(&self, variable: &str) -> u64 {
        self.variable(variable).parse().unwrap_or(0)
    }

    /// Notes which replication privileges the user lacks, and the binlog's filters.
    ///
    /// A privilege may come through a role. So each is tried with a statement that needs it.
    async fn try_replication(&mut self, connection: &mut Connection, version: &str) -> Result<()> {
        let replicas = query_if_allowed(connection, "show replicas").await?;
        if replicas.is_none() {
            self.lacking_privileges.push("REPLICATION SLAVE");
        }

        let show_status = if version.starts_with("8.0.") {
            "show master status"
        } else {
            "show binary log status"
        };
        match query_if_allowed(connection, show_status).await? {
            Some(status) => {
                self.binlog_filters = BinlogFilters {
                    only: listed_names(&status, "Binlog_Do_DB"),
                    ignored: listed_names(&status, "Binlog_Ignore_DB"),
                };
            }
            None => self.lacking_privileges.push("REPLICATION CLIENT"),
        }
        Ok(())
    }
}

/// Quotes `user@host` as GRANT takes it. A user with no host may connect from any host.
pub fn account(written: &str) -> String {
    let (user, host) = written.rsplit_once('@').unwrap_or((written, "%"));
    format!("{}@{}", literal(user), literal(host))
}

async fn read_variables(connection: &mut Connection) -> Result<BTreeMap<String, String>> {
    let names = list(VARIABLES.map(literal));
    let query = format!("show global variables where variable_name in ({names})");
    let result = connection.query(&query).await?;
    Ok(result.texts().map(|[name, value]| (name, value)).collect())
}

async fn count_statements(connection: &mut Connection) -> Result<StatementCounts> {
    let query = "show global status \
                 where variable_name in ('Com_xa_prepare', 'Com_xa_commit', 'Com_reset')";
    let mut counts = StatementCounts::default();
    for [name, count] in connection.query(query).await?.texts() {
        let count = count.parse().unwrap_or(0);
        match name.as_str() {
            "Com_xa_prepare" => counts.xa_prepare = count,
            "Com_xa_commit" => counts.xa_commit = count,
            _ => counts.reset = count,
        }
    }
    Ok(counts)
}

async fn has_binlog_reader(connection: &mut Connection) -> Result<bool> {
    let query = "select 1 from information_schema.processlist \
                 where command like 'Binlog Dump%' and user = substring_index(user(), '@', 1)";
    Ok(connection.query(query).await?.has_rows())
}

async fn rds_retention_hours(connection: &mut Connection) -> Option<u64> {
    let query = "select value from mysql.rds_configuration where name = 'binlog retention hours'";
    let result = connection.query(query).await.ok()?;
    Some(result.text().parse().unwrap_or(0))
}

/// Runs a query. Returns `None` if the user lacks a privilege for it.
async fn query_if_allowed(connection: &mut Connection, query: &str) -> Result<Option<ResultSet>> {
    match connection.query(query).await {
        Ok(result) => Ok(Some(result)),
        Err(error) if error.has_code_in(&DENIED) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Returns the names that a column lists, with commas between them.
fn listed_names(result: &ResultSet, column: &str) -> Vec<String> {
    result
        .column(column)
        .flat_map(|names| names.split_terminator(','))
        .map(String::from)
        .collect()
}
