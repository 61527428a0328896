//! Where Kafka, Kafka Connect and the search engine are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    logins::{Aws, BasicAuth, Sasl, SecretRef, Tls, URL_WITHOUT_LOGIN},
    pods::Pods,
};
use crate::api::units::ByteSize;

const DEFAULT_PARTITIONS: i32 = 12;
const DEFAULT_MAX_MESSAGE_BYTES: u64 = 32 << 20;

/// A `maxMessageSize` outside these bounds is taken as the nearer bound.
const LOWEST_MAX_MESSAGE_BYTES: u64 = 1 << 20;
const HIGHEST_MAX_MESSAGE_BYTES: u64 = 64 << 20;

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
    /// Returns the number of partitions of each topic.
    pub fn partitions(&self) -> i32 {
        self.partitions.unwrap_or(DEFAULT_PARTITIONS)
    }

    /// Returns the size of the largest change event. `allowed` is the brokers' own limit, if they
    /// have refused the default.
    pub fn max_message_bytes(&self, allowed: Option<u64>) -> u64 {
        match self.max_message_size {
            Some(ByteSize(given)) => {
                given.clamp(LOWEST_MAX_MESSAGE_BYTES, HIGHEST_MAX_MESSAGE_BYTES)
            }
            None => allowed.unwrap_or(DEFAULT_MAX_MESSAGE_BYTES),
        }
    }

    /// Returns the Secrets that are needed to connect to the brokers.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        let of_sasl = self.sasl.iter().flat_map(Sasl::secrets);
        of_tls.chain(of_sasl)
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
    /// Returns true if the operator runs the worker, because the spec names no cluster.
    pub fn is_managed(&self) -> bool {
        self.url.is_none() && self.strimzi.is_none()
    }

    /// Returns true if `config` gives this setting of the connector.
    pub fn sets(&self, key: &str) -> bool {
        self.config
            .as_ref()
            .is_some_and(|config| config.contains_key(key))
    }

    /// Returns true if both settings keep the connector in the same place.
    ///
    /// Any two Strimzi clusters count as one place, because the connector is the same resource
    /// whichever cluster it is labelled for.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.address() == other.address()
    }

    /// Returns where the connector is kept, in words that fit a message.
    pub fn address(&self) -> &str {
        match (&self.url, &self.strimzi) {
            (Some(url), _) => url.trim_end_matches('/'),
            (None, Some(_)) => "Strimzi",
            (None, None) => "the pipeline's own worker",
        }
    }

    /// Returns the Secrets that are needed to call the REST API at `url`.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        let password = self.basic_auth.as_ref().map(|auth| &auth.password);
        of_tls.chain(password)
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
    /// Returns the Secrets that are needed to call the search engine.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        let password = self.basic_auth.as_ref().map(|auth| &auth.password);
        let of_aws = self.aws.iter().flat_map(Aws::secrets);
        of_tls.chain(password).chain(&self.api_key).chain(of_aws)
    }
}
