//! Judges whether the server's settings and the user's rights let a pipeline follow the binlog.

use std::time::Duration;

use crate::{
    api::Reason,
    fault::Fault,
    source::mysql::{catalog::server::ServerFacts, connection::versions::unsupported},
};

/// A binlog that is kept for less than this draws a warning.
const SHORT_RETENTION: Duration = Duration::from_secs(3 * 3600);

/// A global variable that must have one value.
struct RequiredSetting {
    name: &'static str,
    value: &'static str,
    fix: &'static str,
}

const REQUIRED_SETTINGS: [RequiredSetting; 7] = [
    RequiredSetting {
        name: "log_bin",
        value: "ON",
        fix: "Remove skip-log-bin from my.cnf, and restart the server. On RDS, turn on automated \
              backups.",
    },
    RequiredSetting {
        name: "binlog_format",
        value: "ROW",
        fix: "Run SET PERSIST binlog_format = ROW; and have the application connect anew.",
    },
    RequiredSetting {
        name: "binlog_row_image",
        value: "FULL",
        fix: "Run SET PERSIST binlog_row_image = FULL; and have the application connect anew.",
    },
    RequiredSetting {
        name: "binlog_row_value_options",
        value: "",
        fix: "Run SET PERSIST binlog_row_value_options = ''; and have the application connect \
              anew.",
    },
    RequiredSetting {
        name: "binlog_order_commits",
        value: "ON",
        fix: "Run SET PERSIST binlog_order_commits = ON;",
    },
    RequiredSetting {
        name: "log_replica_updates",
        value: "ON",
        fix: "Set log_replica_updates = ON in my.cnf, and restart the server.",
    },
    RequiredSetting {
        name: "gtid_mode",
        value: "ON",
        fix: "Set gtid_mode = ON and enforce_gtid_consistency = ON in my.cnf, and restart the \
              server.",
    },
];

/// Returns what keeps any pipeline from running on this server, as this user.
pub fn problems(server: &ServerFacts) -> Vec<Fault> {
    if let Some(description) = describe_untested_cluster(server) {
        return vec![unsupported(description)];
    }

    let mut problems = problems_for_deletion(server);
    for setting in &REQUIRED_SETTINGS {
        let found = server.variable(setting.name);
        if found != setting.value {
            problems.push(wrong_setting(setting, found));
        }
    }

    if !server.lacking_privileges.is_empty() {
        let account = &server.account;
        let privileges = server.lacking_privileges.join(", ");
        let message = format!(
            "User {account} cannot read the binlog. Run: GRANT {privileges} ON *.* TO {account};"
        );
        problems.push(Fault::new(Reason::PermissionDenied, message));
    }
    problems
}

/// Returns what keeps a pipeline from being deleted. A deletion needs only to be able to drop the
/// pipeline's own tables.
pub fn problems_for_deletion(server: &ServerFacts) -> Vec<Fault> {
    if server.variable("read_only") != "ON" {
        return Vec::new();
    }

    let message = "source.mysql.uri leads to a server that is read-only. Point it at the primary.";
    vec![Fault::new(Reason::NotPrimary, message)]
}

/// Returns what lets a pipeline run, but may do harm later. `has_replica` says whether documents
/// are read on a replica.
pub fn warnings(server: &ServerFacts, has_replica: bool) -> Vec<String> {
    let mut warnings = Vec::new();
    warnings.extend(retention_warning(server));
    if has_replica {
        warnings.extend(durability_warning(server));
    }
    if server.statements.xa_prepare > 0 {
        let warning = "This server has prepared XA transactions. The binlog shows their rows \
                       before they commit, so only a spot check or a sweep finds what they \
                       change in the pipeline's tables.";
        warnings.push(warning.into());
    }
    warnings
}

/// Says which kind of cluster the server is in, if indexpipe is not tested on that kind.
fn describe_untested_cluster(server: &ServerFacts) -> Option<&'static str> {
    if !server.variable("aurora_version").is_empty() {
        Some("The server is Amazon Aurora")
    } else if server.variable("wsrep_on") == "ON" {
        Some("The server is in a Galera cluster")
    } else if !server.variable("group_replication_group_name").is_empty() {
        Some("The server uses Group Replication")
    } else {
        None
    }
}

fn wrong_setting(setting: &RequiredSetting, found: &str) -> Fault {
    let RequiredSetting { name, value, fix } = setting;
    let wanted = if value.is_empty() { "empty" } else { value };

    let mut message = format!("{name} is {found}, and must be {wanted}. {fix}");
    if !fix.contains("RDS") {
        message += " On RDS, set it in the parameter group.";
    }
    Fault::new(Reason::BinlogSettings, message)
}

/// Returns a warning if a crash can take transactions from the primary that its replica keeps.
fn durability_warning(server: &ServerFacts) -> Option<String> {
    let is_durable = server.variable("sync_binlog") == "1"
        && server.variable("innodb_flush_log_at_trx_commit") == "1";
    if is_durable {
        return None;
    }

    let warning = "A crash of the primary can lose transactions that the replica keeps. The index \
                   would then equal the replica and not the primary, and no sweep would notice. \
                   Remove replicaUri, or run on the primary: SET PERSIST sync_binlog = 1, \
                   innodb_flush_log_at_trx_commit = 1; On RDS, set them in the parameter group.";
    Some(warning.into())
}

fn retention_warning(server: &ServerFacts) -> Option<String> {
    match server.retention() {
        Some(retention) if retention >= SHORT_RETENTION => None,
        _ if server.is_rds() => Some(format!(
            "RDS removes its binlog within minutes unless it is told otherwise, and any outage \
             then costs a sweep. Run: \
             CALL mysql.rds_set_configuration('binlog retention hours', 72); \
             GRANT SELECT ON mysql.rds_configuration TO {};",
            server.account
        )),
        Some(retention) => Some(format!(
            "The server keeps its binlog for {} s, and a longer outage costs a sweep. Run: SET \
             PERSIST binlog_expire_logs_seconds = 259200;",
            retention.as_secs()
        )),
        None => None,
    }
}
