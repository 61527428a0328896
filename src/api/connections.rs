//! Where the four services are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    logins::{Aws, BasicAuth, Sasl, SecretRef, Tls, URL_WITHOUT_LOGIN},
    pods::Pods,
    units::ByteSize,
};

/// The database that the documents come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    /// PostgreSQL 14 or later, with wal_level=logical.
    pub postgres: Postgres,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Postgres {
    /// The primary's libpq URI. It must not lead through a transaction pooler.
    pub uri: SecretRef,
    /// A physical standby's libpq URI. When given, documents are read there.
    pub replica_uri: Option<SecretRef>,
    /// Read the primary while the replica is behind, promoted or away. Default: wait for the replica.
    pub replica_fallback: Option<bool>,
    /// The PEM certificate of the authority that signed the servers' certificates.
    pub ca: Option<SecretRef>,
    /// A publication that a DBA keeps, which is then only checked. Default: the operator makes its own.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z_][a-z0-9_]*$"))]
    pub publication: Option<String>,
    /// The most connections that one indexer opens to each server. Default: 2.
    #[schemars(range(min = 1, max = 8))]
    pub connections_per_indexer: Option<i32>,
    /// Limits on the replication slot.
    pub slot: Option<Slot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    /// How much WAL the slot may retain before SlotHealthy turns false. Default: 10Gi.
    pub wal_budget: Option<ByteSize>,
    /// Drop the slot when it passes its budget, to save the primary's disk. A sweep follows. Default: false.
    pub drop_over_budget: Option<bool>,
}

impl Postgres {
    pub fn wal_budget(&self) -> ByteSize {
        self.slot.as_ref().and_then(|slot| slot.wal_budget).unwrap_or(ByteSize(10 << 30))
    }

    pub fn drops_slot_over_budget(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.drop_over_budget == Some(true))
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        [&self.uri].into_iter().chain(&self.replica_uri).chain(&self.ca)
    }
}

fn tls_secrets(tls: &Option<Tls>) -> impl Iterator<Item = &SecretRef> {
    tls.iter().flat_map(|tls| [&tls.ca, &tls.certificate, &tls.key]).flatten()
}

/// The Kafka cluster that Kafka Connect writes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.sasl) || !has(self.sasl.aws) || has(self.tls)", "message": "AWS_MSK_IAM needs TLS; add tls: {}"}
]))]
pub struct Kafka {
    /// Brokers as host:port, separated by commas.
    #[schemars(length(min = 1))]
    pub bootstrap_servers: String,
    /// Connect with TLS.
    pub tls: Option<Tls>,
    /// Log in with SASL.
    pub sasl: Option<Sasl>,
    /// Partitions of each topic, which is the most consumers that can be busy. It can only grow. Default: 12.
    #[schemars(range(min = 1, max = 256))]
    pub partitions: Option<i32>,
    /// Replicas of each new topic. Default: the brokers' own.
    #[schemars(range(min = 1, max = 9))]
    pub replication_factor: Option<i32>,
    /// The largest change event. After a larger one, events carry keys only. Default: 32Mi, or what the brokers allow.
    pub max_message_size: Option<ByteSize>,
}

impl Kafka {
    pub fn partitions(&self) -> i32 {
        self.partitions.unwrap_or(12)
    }

    /// `allowed` is the brokers' limit, if they have refused the default.
    pub fn max_message_bytes(&self, allowed: Option<u64>) -> u64 {
        self.max_message_size.map_or(allowed.unwrap_or(32 << 20), |size| size.0.clamp(1 << 20, 64 << 20))
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        tls_secrets(&self.tls).chain(self.sasl.iter().flat_map(Sasl::secrets))
    }
}

/// Your Kafka Connect cluster, with Debezium 3.7 or later. With neither url nor strimzi, the operator runs a worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!(has(self.url) && has(self.strimzi))", "message": "give either url or strimzi"},
    {"rule": "has(self.url) || has(self.strimzi) || !has(self.password)", "message": "password goes with url or strimzi; remove it"},
    {"rule": "!has(self.worker) || !(has(self.url) || has(self.strimzi))", "message": "worker is for the operator's own; remove it, or url and strimzi"},
    {"rule": "!has(self.strimzi) || has(self.password)",
     "message": "strimzi needs password, a placeholder such as ${secrets:namespace/name:key}, to keep the real one out of the KafkaConnector"},
    {"rule": "has(self.url) || !(has(self.tls) || has(self.basicAuth))", "message": "tls and basicAuth go with url; remove them"}
]))]
pub struct Connect {
    /// Its REST API. Credentials go in basicAuth.
    #[schemars(regex(pattern = URL_WITHOUT_LOGIN))]
    pub url: Option<String>,
    /// Write a Strimzi KafkaConnector resource, in place of calling the REST API.
    pub strimzi: Option<Strimzi>,
    /// A config-provider placeholder, such as ${dir:/secrets:password}, sent in place of the database password.
    #[schemars(regex(pattern = r"^\$\{[^}]+:[^}]+\}$"))]
    pub password: Option<String>,
    /// TLS settings for url.
    pub tls: Option<Tls>,
    /// Credentials for url.
    pub basic_auth: Option<BasicAuth>,
    /// Further connector settings. Only keys that begin with database.ssl, driver. or producer.override. are taken.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.all(k, k.startsWith('database.ssl') || k.startsWith('driver.') || k.startsWith('producer.override.'))",
        "message": "keys must begin with database.ssl, driver. or producer.override.; the operator owns the rest"
    }]))]
    pub config: Option<BTreeMap<String, String>>,
    /// The pod of the operator's own worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<Pods>,
}

impl Connect {
    /// Whether the operator runs the worker.
    pub fn is_managed(&self) -> bool {
        self.url.is_none() && self.strimzi.is_none()
    }

    /// Strimzi has one resource for the connector, whichever cluster it is labelled for.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.address() == other.address()
    }

    pub fn address(&self) -> &str {
        match &self.url {
            Some(url) => url.trim_end_matches('/'),
            None if self.is_managed() => "the pipeline's own worker",
            None => "Strimzi",
        }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        tls_secrets(&self.tls).chain(self.basic_auth.iter().map(|auth| &auth.password))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Strimzi {
    /// The name of a KafkaConnect in the pipeline's namespace.
    #[schemars(length(min = 1, max = 63))]
    pub cluster: String,
}

/// Elasticsearch 8 or 9, or OpenSearch 2.12 or later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!(has(self.basicAuth) && has(self.apiKey))", "message": "give basicAuth or apiKey, not both"},
    {"rule": "!has(self.aws) || !(has(self.basicAuth) || has(self.apiKey))", "message": "aws takes the place of basicAuth and apiKey; remove them"}
]))]
pub struct Search {
    /// Its REST API. Credentials go in basicAuth or apiKey.
    #[schemars(regex(pattern = URL_WITHOUT_LOGIN))]
    pub url: String,
    /// TLS settings for an https url.
    pub tls: Option<Tls>,
    /// A user and password.
    pub basic_auth: Option<BasicAuth>,
    /// An Elasticsearch API key, in its encoded form.
    pub api_key: Option<SecretRef>,
    /// Sign requests with SigV4, for a domain of Amazon OpenSearch Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws: Option<Aws>,
}

impl Search {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let logins = self.basic_auth.iter().map(|auth| &auth.password).chain(&self.api_key);
        tls_secrets(&self.tls).chain(logins).chain(self.aws.iter().flat_map(Aws::secrets))
    }
}
