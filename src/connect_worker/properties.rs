//! The settings in the worker's `worker.properties`.

use std::net::{IpAddr, SocketAddr};

use super::java::Properties;
use crate::protocol::worker_config::{REST_PORT, WorkerConfig};

const JSON_CONVERTER: &str = "org.apache.kafka.connect.json.JsonConverter";
const BASIC_AUTH_EXTENSION: &str =
    "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension";
const ENVIRONMENT_PROVIDER: &str = "org.apache.kafka.common.config.provider.EnvVarConfigProvider";

/// The prefixes under which Connect looks for the settings of a Kafka client. The worker's own
/// clients have no prefix. The other two are for the clients that the worker makes for a connector.
const CLIENT_PREFIXES: [&str; 3] = ["", "producer.", "admin."];

/// Returns the settings of a worker that listens on `address`, and whose Kafka clients all log in
/// with `client_settings`.
pub fn worker_properties(
    config: &WorkerConfig,
    address: IpAddr,
    client_settings: &Properties,
) -> Properties {
    let [configs_topic, offsets_topic, status_topic] = config.names.worker_topics();
    let listener = format!("http://{}", SocketAddr::new(address, REST_PORT));
    let settings = [
        ("bootstrap.servers", config.kafka.bootstrap_servers.as_str()),
        ("group.id", &config.names.worker_group()),
        ("config.storage.topic", &configs_topic),
        ("offset.storage.topic", &offsets_topic),
        ("status.storage.topic", &status_topic),
        ("listeners", &listener),
        ("rest.extension.classes", BASIC_AUTH_EXTENSION),
        ("key.converter", JSON_CONVERTER),
        ("value.converter", JSON_CONVERTER),
        ("offset.flush.interval.ms", "5000"),
        // By default, Connect waits five minutes for a worker that has left to come back.
        ("scheduled.rebalance.max.delay.ms", "0"),
        // The path is relative, since the worker starts in Connect's home folder.
        ("plugin.path", "plugins"),
        ("plugin.discovery", "service_load"),
        // A connector's configuration may refer to these two environment variables, and no others.
        ("config.providers", "env"),
        ("config.providers.env.class", ENVIRONMENT_PROVIDER),
        (
            "config.providers.env.param.allowlist.pattern",
            "DATABASE_(PASSWORD|TRUSTSTORE)",
        ),
    ];

    let mut properties = Properties::new();
    for (key, value) in settings {
        properties.insert(key.into(), value.into());
    }
    for prefix in CLIENT_PREFIXES {
        for (key, value) in client_settings {
            properties.insert(format!("{prefix}{key}"), value.clone());
        }
    }
    properties
}
