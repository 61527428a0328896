//! The connector's configuration.

use std::collections::BTreeSet;

use crate::{
    api::digest,
    protocol::worker_config::{TRUSTSTORE_PASSWORD, TRUSTSTORE_PLACEHOLDER},
    source::{
        connector::{self, Failure, LOST_CONNECTION, Settings, UNFIT_VALUE, exactly},
        mysql::{read::ticket::MARKER_TABLE, types},
    },
    stream::connect::{CLASS, Config},
};

pub const CONNECTOR: &str = "io.debezium.connector.mysql.MySqlConnector";
/// Names a file on the workers. The driver takes a certificate in no other way.
pub const OWN_TRUST: &str = "database.ssl.truststore";

const HEADER_TO_VALUE: &str = "io.debezium.transforms.HeaderToValue";

/// A server drops the older of two readers with one id. People give real replicas small ones.
fn server_id(settings: &Settings) -> u32 {
    let unique = digest(
        &(
            settings.names.connector(),
            &settings.spec.kafka.bootstrap_servers,
        ),
        8,
    );
    1 << 30 | u32::from_str_radix(&unique, 16).expect("it is hex") >> 2
}

pub fn config(settings: &Settings) -> Config {
    let Settings {
        names,
        login,
        spec,
        history,
        ..
    } = settings;
    let (prefix, schema) = (names.connector(), names.database_object());
    let marker = exactly(&format!("{schema}.{MARKER_TABLE}"));
    let (mut tables, mut columns) = settings.patterns(types::is_comparable);
    tables.push(marker.clone());
    columns.push(format!("{marker}\\.content"));
    let schemas: BTreeSet<_> = settings
        .plans
        .iter()
        .flat_map(|plan| &plan.tables)
        .map(|table| &table.name.schema)
        .chain([&schema])
        .collect();
    let databases: Vec<_> = [&login.database]
        .into_iter()
        .chain(schemas)
        .map(|name| exactly(name))
        .collect();
    let has_position = history.is_some_and(|history| history.has_position);
    let entries = [
        (CLASS, CONNECTOR),
        ("database.server.id", &server_id(settings).to_string()),
        ("database.ssl.mode", login.ssl_mode),
        ("driver.allowPublicKeyRetrieval", "true"),
        ("driver.connectionTimeZone", "UTC"),
        ("database.include.list", &databases.join(",")),
        ("table.include.list", &tables.join(",")),
        ("column.include.list", &columns.join(",")),
        (
            "snapshot.mode",
            if has_position { "recovery" } else { "no_data" },
        ),
        ("snapshot.locking.mode", "none"),
        // Other tables count too, since one may be renamed to ours.
        (
            "schema.history.internal.store.only.captured.databases.ddl",
            "true",
        ),
        // Any table on the server could otherwise stop the connector. The operator watches ours in the catalog.
        ("schema.history.internal.skip.unparseable.ddl", "true"),
        ("include.schema.changes", "true"),
        // `values` reads these forms.
        ("time.precision.mode", "adaptive_time_microseconds"),
        ("enable.time.adjuster", "false"),
        ("bigint.unsigned.handling.mode", "precise"),
        ("value.converter.decimal.format", "NUMERIC"),
        // No slot shows whether a task reads, so it must fail where it would retry. The operator restarts it.
        ("errors.max.retries", "0"),
        // It would reconnect behind the task's back, even while that only waits for Kafka.
        ("connect.keep.alive", "false"),
        ("transforms", "markers,changes,stamp,key,oldKey"),
        (
            "transforms.markers.regex",
            &format!("{prefix}\\.{marker}|__debezium-heartbeat\\..*"),
        ),
        // Migrations come under the bare prefix.
        (
            "transforms.changes.regex",
            &format!("{prefix}(\\..*\\..*)?"),
        ),
        // A change of key comes as a delete and an insert, and only headers link the two. A transform with both would
        // keep the shape of the first event that it met, and fail on the other.
        ("transforms.key.type", HEADER_TO_VALUE),
        ("transforms.key.headers", "__debezium.newkey"),
        ("transforms.key.fields", "new_key"),
        ("transforms.key.operation", "move"),
        ("transforms.oldKey.type", HEADER_TO_VALUE),
        ("transforms.oldKey.headers", "__debezium.oldkey"),
        ("transforms.oldKey.fields", "old_key"),
        ("transforms.oldKey.operation", "move"),
    ];
    let mut config = settings.common();
    connector::set(&mut config, entries);
    match history.and_then(|history| history.topic.as_deref()) {
        Some(topic) => {
            let brokers = (
                "schema.history.internal.kafka.bootstrap.servers",
                spec.kafka.bootstrap_servers.as_str(),
            );
            connector::set(
                &mut config,
                [("schema.history.internal.kafka.topic", topic), brokers],
            );
        }
        None => connector::set(
            &mut config,
            [(
                "schema.history.internal",
                "io.debezium.relational.history.MemorySchemaHistory",
            )],
        ),
    }
    if login.ca.is_some() && spec.connect.is_managed() {
        connector::set(
            &mut config,
            [
                (OWN_TRUST, TRUSTSTORE_PLACEHOLDER),
                ("database.ssl.truststore.password", TRUSTSTORE_PASSWORD),
            ],
        );
    }
    settings.seal(config)
}

const POSITION_LOST: [&str; 6] = [
    "no longer available on the server",
    "while attempting schema only recovery",
    "history topic",
    "Error code: 1236",
    "purged required binary logs",
    "Could not find first log file name",
];
const SCHEMA_LOST: [&str; 5] = [
    "whose schema isn't known",
    "out of sync with real database schema",
    "internal schema size",
    "ParsingException",
    "Error parsing",
];

pub fn failure(trace: &str) -> Failure {
    let mentions = |signs: &[&str]| signs.iter().any(|sign| trace.contains(sign));
    if mentions(&["OutOfMemoryError"]) {
        Failure::OutOfMemory
    } else if mentions(&POSITION_LOST) {
        Failure::PositionLost
    } else if mentions(&SCHEMA_LOST) {
        Failure::SchemaLost
    } else if mentions(&UNFIT_VALUE)
        || (mentions(&["Error processing binlog event"]) && !mentions(&LOST_CONNECTION))
    {
        Failure::UnfitValue
    } else {
        Failure::Other
    }
}
