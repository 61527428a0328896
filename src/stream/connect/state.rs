//! What Kafka Connect reports about a connector.

use serde_json::Value;

use super::config::Config;
use crate::fault::Fault;

/// A connector as it has been observed. The type does not implement `Debug`, since the
/// configuration can hold the database's password.
#[derive(Clone)]
pub struct ConnectorState {
    pub config: Config,
    pub activity: ConnectorActivity,
    /// Why the versions that the connector runs on cannot be trusted.
    pub flaw: Option<String>,
    /// The position in the database's log up to which Kafka has acknowledged every change. It is
    /// asked for only if the database has no slot that tells the position.
    pub position: Option<String>,
}

impl ConnectorState {
    /// Makes a state without `flaw` and `position`, each of which takes a request of its own.
    pub(super) fn new(config: Config, activity: ConnectorActivity) -> Self {
        Self {
            config,
            activity,
            flaw: None,
            position: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConnectorActivity {
    /// The connector is running or starting. That does not prove that it works, since Debezium
    /// retries most errors in this state.
    Running,
    /// The connector is paused or stopped.
    Halted,
    /// The connector or its task has failed, with this Java stack trace.
    Failed { trace: String },
    /// Strimzi could not hand the connector to Connect.
    Refused(Fault),
}

impl ConnectorActivity {
    /// Reads the body of `GET /connectors/{name}/status`, or the copy that Strimzi makes of that
    /// body.
    pub(super) fn from_status(status: &Value) -> Self {
        let connector = &status["connector"];
        if connector["state"] == "PAUSED" || connector["state"] == "STOPPED" {
            return Self::Halted;
        }

        let tasks = status["tasks"].as_array().into_iter().flatten();
        for part in std::iter::once(connector).chain(tasks) {
            if part["state"] == "FAILED" {
                let trace = part["trace"].as_str().unwrap_or_default().into();
                return Self::Failed { trace };
            }
        }
        Self::Running
    }
}
