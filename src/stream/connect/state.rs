//! What Kafka Connect says of a connector.

use serde_json::Value;

use super::config::Config;
use crate::fault::Fault;

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// Or starting. Debezium retries most errors while it says so.
    Running,
    /// Paused or stopped.
    Halted,
    Failed {
        trace: String,
    },
    /// Strimzi could not hand it to Connect.
    Refused(Fault),
}

impl Activity {
    /// From the body of `GET /connectors/{name}/status`, which Strimzi copies.
    pub(super) fn of(status: &Value) -> Self {
        let parts = || {
            [&status["connector"]]
                .into_iter()
                .chain(status["tasks"].as_array().into_iter().flatten())
        };
        if matches!(
            status["connector"]["state"].as_str(),
            Some("PAUSED" | "STOPPED")
        ) {
            return Self::Halted;
        }
        let failed = parts().find(|part| part["state"] == "FAILED");
        failed.map_or(Self::Running, |part| Self::Failed {
            trace: part["trace"].as_str().unwrap_or_default().into(),
        })
    }
}

/// Has no `Debug`, since its configuration can hold the password.
#[derive(Clone)]
pub struct ConnectorState {
    pub config: Config,
    pub activity: Activity,
    /// Why the versions that it runs on cannot be trusted.
    pub flaw: Option<String>,
    /// Kafka has acknowledged every change up to here. Asked for only where no slot tells.
    pub position: Option<String>,
}
