//! The configuration of Debezium's connector for MySQL.

use std::collections::BTreeSet;

use crate::{
    api::digest,
    protocol::worker_config::{TRUSTSTORE_PASSWORD, TRUSTSTORE_PLACEHOLDER},
    source::{
        connector::{self, ConnectorSettings, exactly},
        mysql::{own_schema::MARKER_TABLE, types},
    },
    stream::connect::{CLASS, Config},
};

pub const CONNECTOR_CLASS: &str = "io.debezium.connector.mysql.MySqlConnector";
/// The setting that names a key store on the workers. The connector's driver takes a certificate in
/// no other way.
pub const TRUSTSTORE: &str = "database.ssl.truststore";

const HEADER_TO_VALUE: &str = "io.debezium.transforms.HeaderToValue";
const HISTORY_IN_MEMORY: &str = "io.debezium.relational.history.MemorySchemaHistory";

/// Pins the forms in which events show values, since `values` reads just these forms.
const VALUE_FORMS: [(&str, &str); 4] = [
    ("time.precision.mode", "adaptive_time_microseconds"),
    ("enable.time.adjuster", "false"),
    ("bigint.unsigned.handling.mode", "precise"),
    ("value.converter.decimal.format", "NUMERIC"),
];

pub fn config(settings: &ConnectorSettings) -> Config {
    let mut config = settings.common();
    connector::set(&mut config, [(CLASS, CONNECTOR_CLASS)]);
    connector::set(&mut config, VALUE_FORMS);
    set_connection(&mut config, settings);
    set_captured_tables(&mut config, settings);
    set_schema_handling(&mut config, settings);
    set_history_store(&mut config, settings);
    set_transforms(&mut config, settings);
    settings.seal(config)
}

fn set_connection(config: &mut Config, settings: &ConnectorSettings) {
    let server_id = server_id(settings).to_string();
    let entries = [
        ("database.server.id", server_id.as_str()),
        ("database.ssl.mode", settings.login.ssl_mode),
        ("driver.allowPublicKeyRetrieval", "true"),
        ("driver.connectionTimeZone", "UTC"),
        // MySQL has no slot to show whether a task is reading. So the task must fail where it would
        // retry, and the operator restarts it.
        ("errors.max.retries", "0"),
        // The driver would reconnect behind the task's back, even while the task only waits for
        // Kafka.
        ("connect.keep.alive", "false"),
    ];
    connector::set(config, entries);

    if settings.login.ca.is_some() && settings.spec.connect.is_managed() {
        let truststore = [
            (TRUSTSTORE, TRUSTSTORE_PLACEHOLDER),
            ("database.ssl.truststore.password", TRUSTSTORE_PASSWORD),
        ];
        connector::set(config, truststore);
    }
}

/// Makes the connector capture the plans' tables and columns, and the marker.
fn set_captured_tables(config: &mut Config, settings: &ConnectorSettings) {
    let marker = marker_pattern(settings);
    let (mut tables, mut columns) = settings.patterns(types::is_comparable);
    columns.push(format!("{marker}\\.content"));
    tables.push(marker);

    let own_schema = settings.names.database_object();
    let mut schemas = BTreeSet::from([&own_schema]);
    for used in settings.plans.iter().flat_map(|plan| &plan.tables) {
        schemas.insert(&used.name.schema);
    }
    let mut databases = vec![exactly(&settings.login.database)];
    databases.extend(schemas.into_iter().map(|schema| exactly(schema)));

    let entries = [
        ("database.include.list", &*databases.join(",")),
        ("table.include.list", &*tables.join(",")),
        ("column.include.list", &*columns.join(",")),
    ];
    connector::set(config, entries);
}

/// Says how the connector learns the tables' definitions, and follows their migrations.
fn set_schema_handling(config: &mut Config, settings: &ConnectorSettings) {
    // In `recovery` mode, missing offsets are an error and not a reason to start at the present.
    let has_position = settings.history.is_some_and(|history| history.has_position);
    let snapshot_mode = if has_position { "recovery" } else { "no_data" };

    let entries = [
        ("snapshot.mode", snapshot_mode),
        ("snapshot.locking.mode", "none"),
        // The history has the other tables of these databases too, since one of them may be renamed
        // to take the place of ours.
        (
            "schema.history.internal.store.only.captured.databases.ddl",
            "true",
        ),
        // Any table on the server could otherwise stop the connector. The operator watches our
        // tables in the catalog.
        ("schema.history.internal.skip.unparseable.ddl", "true"),
        ("include.schema.changes", "true"),
    ];
    connector::set(config, entries);
}

/// Keeps the schema history in its topic, or in memory if it has no topic.
fn set_history_store(config: &mut Config, settings: &ConnectorSettings) {
    let history = settings.history;
    let Some(topic) = history.and_then(|history| history.topic.as_deref()) else {
        connector::set(config, [("schema.history.internal", HISTORY_IN_MEMORY)]);
        return;
    };

    let brokers = settings.spec.kafka.bootstrap_servers.as_str();
    let entries = [
        ("schema.history.internal.kafka.topic", topic),
        ("schema.history.internal.kafka.bootstrap.servers", brokers),
    ];
    connector::set(config, entries);
}

/// Routes markers and changes to their topics, and puts both keys of a moved row into its events.
fn set_transforms(config: &mut Config, settings: &ConnectorSettings) {
    let prefix = settings.names.connector();
    let marker = marker_pattern(settings);
    let marker_topics = format!("{prefix}\\.{marker}|__debezium-heartbeat\\..*");
    // Migrations come under the bare prefix.
    let change_topics = format!("{prefix}(\\..*\\..*)?");

    let entries = [
        ("transforms", "markers,changes,stamp,key,oldKey"),
        ("transforms.markers.regex", marker_topics.as_str()),
        ("transforms.changes.regex", change_topics.as_str()),
        // A change of key comes as a delete and an insert, and only headers link the two. Each
        // header has its own transform. One transform for both would keep the shape of the first
        // event that it met, and fail on the other event.
        ("transforms.key.type", HEADER_TO_VALUE),
        ("transforms.key.headers", "__debezium.newkey"),
        ("transforms.key.fields", "new_key"),
        ("transforms.key.operation", "move"),
        ("transforms.oldKey.type", HEADER_TO_VALUE),
        ("transforms.oldKey.headers", "__debezium.oldkey"),
        ("transforms.oldKey.fields", "old_key"),
        ("transforms.oldKey.operation", "move"),
    ];
    connector::set(config, entries);
}

/// Returns a regular expression for the marker's table.
fn marker_pattern(settings: &ConnectorSettings) -> String {
    let schema = settings.names.database_object();
    exactly(&format!("{schema}.{MARKER_TABLE}"))
}

/// Returns the id under which the connector reads the binlog, as if it were a replica.
///
/// A server drops the older of two readers with one id. So the id comes from a digest, and is at
/// least 2^30, since people give small ids to real replicas.
fn server_id(settings: &ConnectorSettings) -> u32 {
    let connector = settings.names.connector();
    let hex = digest(&(connector, &settings.spec.kafka.bootstrap_servers), 8);
    let hash = u32::from_str_radix(&hex, 16).expect("it is hex");
    (1 << 30) | (hash >> 2)
}
