//! What the operator and its own Kafka Connect worker agree on.

use std::iter;

use serde::{Deserialize, Serialize};

use crate::api::{Kafka, Names, SecretRef};

/// The key under which the worker's ConfigMap holds its [`WorkerConfig`].
pub const KEY: &str = "worker.json";

/// The name of the container that runs Kafka Connect.
pub const CONTAINER: &str = "connect";

/// The port of the worker's REST API.
pub const REST_PORT: u16 = 8083;

/// The user as whom the operator logs in to the worker's REST API.
pub const REST_USER: &str = "indexpipe";

/// Stands for the database's password in the connector's configuration. Connect keeps that
/// configuration in Kafka, so the real password must stay out of it.
pub const PASSWORD_PLACEHOLDER: &str = "${env:DATABASE_PASSWORD}";

/// Stands, in the connector's configuration, for the path of a Java key store that holds the
/// certificate of the database's authority.
pub const TRUSTSTORE_PLACEHOLDER: &str = "${env:DATABASE_TRUSTSTORE}";

/// The password of that key store. It can be public, because the store holds nothing secret.
pub const TRUSTSTORE_PASSWORD: &str = "certificates";

/// The file that the worker's pod starts from. It names Secrets, and holds none of their values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerConfig {
    pub names: Names,
    pub database_uri: SecretRef,
    pub database_ca: Option<SecretRef>,
    pub kafka: Kafka,
}

impl WorkerConfig {
    /// Returns the Secrets that the worker needs from the spec. The only other Secret that it
    /// needs is the password of its REST API, which the operator makes.
    pub fn spec_secrets(&self) -> impl Iterator<Item = &SecretRef> {
        iter::once(&self.database_uri)
            .chain(&self.database_ca)
            .chain(self.kafka.secrets())
    }
}
