//! What the operator and its own Connect worker agree on.

use serde::{Deserialize, Serialize};

use crate::api::{Kafka, Names, SecretRef};

/// The ConfigMap's key.
pub const KEY: &str = "worker.json";
pub const CONTAINER: &str = "connect";
pub const REST_PORT: u16 = 8083;
pub const REST_USER: &str = "indexpipe";
/// Stands for the database's password in the connector's configuration, which Connect keeps in Kafka.
pub const PASSWORD_PLACEHOLDER: &str = "${env:DATABASE_PASSWORD}";

/// Likewise for the path of a Java key store with the database's authority. It holds nothing secret.
pub const TRUSTSTORE_PLACEHOLDER: &str = "${env:DATABASE_TRUSTSTORE}";
pub const TRUSTSTORE_PASSWORD: &str = "certificates";

/// The file that the worker's pod starts from. It names Secrets and holds none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerConfig {
    pub names: Names,
    pub database_uri: SecretRef,
    pub database_ca: Option<SecretRef>,
    pub kafka: Kafka,
}

impl WorkerConfig {
    /// All but the REST API's password.
    pub fn users_secrets(&self) -> impl Iterator<Item = &SecretRef> {
        [&self.database_uri]
            .into_iter()
            .chain(&self.database_ca)
            .chain(self.kafka.secrets())
    }
}
