//! The configuration of a pipeline's connector, beyond what all of Debezium's connectors share.

use crate::{
    document::types::Type,
    source::{
        connector::{self, ConnectorSettings, exactly},
        postgres::checks::prerequisites,
    },
    stream::connect::{CLASS, Config, PASSWORD, has_placeholder},
};

pub const CONNECTOR_CLASS: &str = "io.debezium.connector.postgresql.PostgresConnector";

/// The setting by which a user names a certificate's file on the workers, in place of the
/// certificate that we would send.
pub const OWN_TRUST: &str = "database.sslrootcert";

/// Returns the whole configuration of the connector.
pub fn config(settings: &ConnectorSettings) -> Config {
    let mut config = settings.common();
    set(&mut config, CLASS, CONNECTOR_CLASS);
    set(&mut config, "database.dbname", &settings.login.database);
    set_tls(&mut config, settings);
    set_slot(&mut config, settings);
    set_captured_columns(&mut config, settings);
    set_value_formats(&mut config);
    set_transforms(&mut config, settings);
    if settings.fails_fast {
        set(&mut config, "errors.max.retries", "0");
    }

    let mut config = settings.seal(config);
    shield_password(&mut config, settings);
    config
}

/// Sets whether the connector uses TLS, and which authority it trusts.
fn set_tls(config: &mut Config, settings: &ConnectorSettings) {
    let login = settings.login;
    let ssl_mode = match login.ssl_mode {
        "allow" => "prefer",
        mode => mode,
    };
    set(config, "database.sslmode", ssl_mode);

    if let Some(ca) = &login.ca {
        // This is the only way to give the driver a certificate that is not a file on the worker.
        let factory = "org.postgresql.ssl.SingleCertValidatingFactory";
        set(config, "database.sslfactory", factory);
        set(config, "driver.sslfactoryarg", ca.trim());
    } else if ssl_mode.starts_with("verify") && !settings.spec.connect.sets(OWN_TRUST) {
        let factory = "org.postgresql.ssl.DefaultJavaSSLFactory";
        set(config, "database.sslfactory", factory);
    }
}

/// Sets the slot and the publication through which the connector reads the log.
fn set_slot(config: &mut Config, settings: &ConnectorSettings) {
    let names = settings.names;
    let publication = prerequisites::publication_name(&settings.spec.source, names);
    set(config, "plugin.name", "pgoutput");
    set(config, "slot.name", &names.database_object());
    set(config, "slot.retry.delay.ms", "2000");
    set(config, "publication.name", &publication);
    set(config, "publication.autocreate.mode", "disabled");
    set(config, "snapshot.mode", "no_data");
    set(config, "status.update.interval.ms", "2000");

    // The heartbeat keeps the slot moving while the tables are idle, even if the operator is away.
    let prefix = names.connector();
    let heartbeat = format!(
        "select set_config('synchronous_commit', 'local', true), \
         pg_logical_emit_message(true, '{prefix}', '')"
    );
    set(config, "heartbeat.action.query", &heartbeat);
}

/// Sets which tables, columns and logical messages the connector reports.
fn set_captured_columns(config: &mut Config, settings: &ConnectorSettings) {
    let (tables, columns) = settings.patterns(Type::is_exact_in_events);
    set(config, "table.include.list", &tables.join(","));
    set(config, "column.include.list", &columns.join(","));

    let message_prefix = exactly(&settings.names.connector());
    set(config, "message.prefix.include.list", &message_prefix);
}

/// Has the connector spell values in the forms that `values` reads.
fn set_value_formats(config: &mut Config) {
    // Debezium parses the text that PostgreSQL sends, and misreads that text in any other style.
    let session_settings =
        "-c bytea_output=hex -c intervalstyle=postgres -c lc_monetary=C -c extra_float_digits=1";
    set(config, "driver.options", session_settings);
    set(config, "time.precision.mode", "isostring");
    set(config, "interval.handling.mode", "string");
}

/// Routes changes to the changes topic, and logical messages and heartbeats to the markers topic.
/// Adds a row's new key to its delete, if a plan has `changedAt`.
fn set_transforms(config: &mut Config, settings: &ConnectorSettings) {
    let prefix = settings.names.connector();
    let changes = format!(r"{prefix}\..*\..*");
    let markers = format!(r"{prefix}\.message|__debezium-heartbeat\..*");
    set(config, "transforms", "changes,markers,stamp");
    set(config, "transforms.changes.regex", &changes);
    set(config, "transforms.markers.regex", &markers);

    let mut plans = settings.plans.iter();
    if plans.any(|plan| !plan.changed_at.is_empty()) {
        // A change of key comes as a delete and an insert, and only a header links the two.
        let header_to_value = "io.debezium.transforms.HeaderToValue";
        set(config, "transforms", "changes,markers,stamp,key");
        set(config, "transforms.key.type", header_to_value);
        set(config, "transforms.key.headers", "__debezium.newkey");
        set(config, "transforms.key.fields", "new_key");
        set(config, "transforms.key.operation", "move");
    }
}

/// Keeps Kafka Connect from taking a `${` in a password for the start of a placeholder.
///
/// A soft hyphen goes between the two characters. The login still works, because SCRAM drops soft
/// hyphens from a password.
fn shield_password(config: &mut Config, settings: &ConnectorSettings) {
    let connect = &settings.spec.connect;
    let password = &settings.login.password;

    let is_sent_as_it_is = connect.password.is_none() && !connect.is_managed();
    if is_sent_as_it_is && has_placeholder(password) {
        set(config, PASSWORD, &password.replace("${", "$\u{ad}{"));
    }
}

fn set(config: &mut Config, name: &str, value: &str) {
    connector::set(config, [(name, value)]);
}
