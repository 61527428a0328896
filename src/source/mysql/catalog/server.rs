//! The server and the user, as far as they decide whether a pipeline can run.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::Reason,
    fault::{Fault, Result},
    source::mysql::{
        connection::{
            error::DENIED,
            pool::{Connection, Pool, unsupported},
        },
        sql::{list, literal},
    },
};

const PARAMETER_GROUP: &str = "On RDS, set it in the parameter group.";

/// Each with the value that it must have, and the fix.
const SETTINGS: [(&str, &str, &str); 7] = [
    (
        "log_bin",
        "ON",
        "Remove skip-log-bin from my.cnf, and restart the server. On RDS, turn on automated backups.",
    ),
    (
        "binlog_format",
        "ROW",
        "Run SET PERSIST binlog_format = ROW; and have the application connect anew.",
    ),
    (
        "binlog_row_image",
        "FULL",
        "Run SET PERSIST binlog_row_image = FULL; and have the application connect anew.",
    ),
    (
        "binlog_row_value_options",
        "",
        "Run SET PERSIST binlog_row_value_options = ''; and have the application connect anew.",
    ),
    (
        "binlog_order_commits",
        "ON",
        "Run SET PERSIST binlog_order_commits = ON;",
    ),
    (
        "log_replica_updates",
        "ON",
        "Set log_replica_updates = ON in my.cnf, and restart the server.",
    ),
    (
        "gtid_mode",
        "ON",
        "Set gtid_mode = ON and enforce_gtid_consistency = ON in my.cnf, and restart the server.",
    ),
];
const OTHER_VARIABLES: [&str; 9] = [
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
const SHORT_RETENTION: Duration = Duration::from_secs(3 * 3600);
const RDS_RETENTION: &str = "CALL mysql.rds_set_configuration('binlog retention hours', 72);";

pub struct Server {
    /// As GRANT takes it.
    pub account: String,
    /// As in `Lineage`.
    pub boot: String,
    variables: BTreeMap<String, String>,
    lacking_privileges: Vec<&'static str>,
    /// Its `binlog-do-db` and `binlog-ignore-db`.
    filters: (Vec<String>, Vec<String>),
    /// On RDS, if the user may read it.
    retention_hours: Option<u64>,
    has_prepared_xa: bool,
    pub has_binlog_reader: bool,
}

/// `user@host` as GRANT takes it. With no host, from any.
pub fn account(written: &str) -> String {
    let (user, host) = written.rsplit_once('@').unwrap_or((written, "%"));
    format!("{}@{}", literal(user), literal(host))
}

impl Server {
    pub async fn read(pool: &Pool) -> Result<Self> {
        let names = list(
            SETTINGS
                .iter()
                .map(|(name, ..)| name)
                .chain(&OTHER_VARIABLES)
                .map(|name| literal(name)),
        );
        let mut connection = pool.get().await?;
        let variables = connection
            .ask(&format!(
                "show global variables where variable_name in ({names})"
            ))
            .await?;
        let [user, version, boot] = connection
            .ask("select current_user(), version(), @indexpipe_boot")
            .await?
            .texts()
            .next()
            .unwrap_or_default();
        let prepared = connection
            .ask("show global status like 'Com_xa_prepare'")
            .await?;
        let readers = "select 1 from information_schema.processlist \
                       where command like 'Binlog Dump%' and user = substring_index(user(), '@', 1)";
        let has_binlog_reader = !connection.ask(readers).await?.rows.is_empty();
        let mut server = Self {
            has_binlog_reader,
            boot,
            account: account(&user),
            variables: variables
                .texts()
                .map(|[name, value]| (name, value))
                .collect(),
            lacking_privileges: Vec::new(),
            filters: Default::default(),
            retention_hours: None,
            has_prepared_xa: prepared.texts().any(|[_, count]| count != "0"),
        };
        server.try_replication(&mut connection, &version).await?;
        if server.is_rds() {
            let hours =
                connection.ask("select value from mysql.rds_configuration where name = 'binlog retention hours'").await;
            server.retention_hours = hours.ok().map(|answer| {
                answer
                    .texts()
                    .filter_map(|[hours]| hours.parse::<u64>().ok())
                    .sum()
            });
        }
        Ok(server)
    }

    /// A privilege may come through a role, so each is tried with a statement that takes it.
    async fn try_replication(&mut self, connection: &mut Connection, version: &str) -> Result<()> {
        match connection.ask("show replicas").await {
            Err(error) if error.is_among(&DENIED) => {
                self.lacking_privileges.push("REPLICATION SLAVE")
            }
            answer => drop(answer?),
        }
        match connection
            .ask(if version.starts_with("8.0.") {
                "show master status"
            } else {
                "show binary log status"
            })
            .await
        {
            Err(error) if error.is_among(&DENIED) => {
                self.lacking_privileges.push("REPLICATION CLIENT")
            }
            answer => {
                let answer = answer?;
                let names = |column| {
                    answer
                        .named(column)
                        .flat_map(|names| names.split_terminator(','))
                        .map(Into::into)
                        .collect()
                };
                self.filters = (names("Binlog_Do_DB"), names("Binlog_Ignore_DB"));
            }
        }
        Ok(())
    }

    fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn uuid(&self) -> &str {
        self.variable("server_uuid")
    }

    pub fn is_rds(&self) -> bool {
        self.variable("basedir").starts_with("/rdsdbbin/")
    }

    /// A deletion needs only to be able to drop the pipeline's tables.
    pub fn problems_for_deletion(&self) -> Vec<Fault> {
        let message =
            "source.mysql.uri leads to a server that is read-only. Point it at the primary.";
        (self.variable("read_only") == "ON")
            .then(|| Fault::new(Reason::NotPrimary, message))
            .into_iter()
            .collect()
    }

    pub fn problems(&self) -> Vec<Fault> {
        let others = [
            (
                !self.variable("aurora_version").is_empty(),
                "The server is Amazon Aurora",
            ),
            (
                self.variable("wsrep_on") == "ON",
                "The server is in a Galera cluster",
            ),
            (
                !self.variable("group_replication_group_name").is_empty(),
                "The server uses Group Replication",
            ),
        ];
        if let Some((_, flaw)) = others.iter().find(|(applies, _)| *applies) {
            return vec![unsupported(flaw)];
        }
        let mut problems = self.problems_for_deletion();
        for (name, wanted, fix) in SETTINGS
            .iter()
            .filter(|(name, wanted, _)| self.variable(name) != *wanted)
        {
            let on_rds = if fix.contains("RDS") {
                ""
            } else {
                PARAMETER_GROUP
            };
            let wanted = if wanted.is_empty() { "empty" } else { wanted };
            let message = format!(
                "{name} is {}, and must be {wanted}. {fix} {on_rds}",
                self.variable(name)
            );
            problems.push(Fault::new(Reason::BinlogSettings, message.trim_end()));
        }
        if !self.lacking_privileges.is_empty() {
            let (account, privileges) = (&self.account, self.lacking_privileges.join(", "));
            let message = format!(
                "User {account} cannot read the binlog. Run: GRANT {privileges} ON *.* TO {account};"
            );
            problems.push(Fault::new(Reason::PermissionDenied, message));
        }
        problems
    }

    pub fn unlogged(&self, database: &String) -> Option<Fault> {
        let (only, ignored) = &self.filters;
        let is_logged = if only.is_empty() {
            !ignored.contains(database)
        } else {
            only.contains(database)
        };
        let fix = "Remove binlog-do-db and binlog-ignore-db from my.cnf, and restart the server.";
        (!is_logged).then(|| {
            Fault::new(
                Reason::BinlogSettings,
                format!("The binlog leaves out database {database}. {fix}"),
            )
        })
    }

    pub fn retention(&self) -> Option<Duration> {
        let number = |name| self.variable(name).parse::<u64>().unwrap_or(0);
        let seconds = match self.is_rds() {
            true => self.retention_hours? * 3600,
            false if self.variable("binlog_expire_logs_auto_purge") == "OFF" => 0,
            false => number("binlog_expire_logs_seconds").max(number("expire_logs_days") * 86_400),
        };
        (seconds > 0).then(|| Duration::from_secs(seconds))
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.is_rds()
            && self
                .retention()
                .is_none_or(|retention| retention < SHORT_RETENTION)
        {
            warnings.push(format!(
                "RDS removes its binlog within minutes unless it is told otherwise, and any outage then costs a sweep. Run: \
                 {RDS_RETENTION} GRANT SELECT ON mysql.rds_configuration TO {};",
                self.account
            ));
        } else if let Some(retention) = self
            .retention()
            .filter(|retention| *retention < SHORT_RETENTION)
        {
            warnings.push(format!(
                "The server keeps its binlog for {} s, and a longer outage costs a sweep. Run: SET PERSIST \
                 binlog_expire_logs_seconds = 259200;",
                retention.as_secs()
            ));
        }
        if self.has_prepared_xa {
            let warning = "This server has prepared XA transactions. The binlog shows their rows before they commit, so \
                           only a sweep finds what they change in the pipeline's tables.";
            warnings.push(warning.into());
        }
        warnings
    }
}
