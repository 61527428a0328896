//! Keeps config placeholders, such as `${file:/etc/secrets:password}`, from a shared Kafka Connect.
//!
//! Kafka Connect resolves any placeholder that it is sent, with its own rights. The connector then
//! sends the value to a host that the pipeline's author has chosen. On a shared cluster, that value
//! can be another team's secret.

use crate::{
    api::{Connect, Reason},
    fault::Fault,
    operator::{decide::pass::Pass, model::View},
    stream::connect::{Config, PASSWORD, has_placeholder},
};

/// The keys that say where a resolved value goes. Any key of `connect.config` may have a say too.
const DESTINATION_KEYS: [&str; 2] = ["database.hostname", "database.port"];

/// Remembers the running connector's configuration if it has placeholders, so that the same
/// connector can be made again after a reset.
pub fn note_running(pass: &mut Pass, config: &Config) {
    let has_placeholders = keys_with_placeholders(config).next().is_some();
    pass.memory.connector.with_placeholders = if has_placeholders {
        Some(config.clone())
    } else {
        None
    };
}

/// Returns why this configuration must not be sent. Placeholders that the running connector has
/// already may be sent again.
pub fn refusal(view: View, config: &Config) -> Option<Fault> {
    let fault = objection(view, config)?;
    if is_running_already(view, config) {
        return None;
    }
    Some(fault)
}

/// Returns a warning if the connector runs with placeholders that would be refused today.
pub fn warning(view: View) -> Option<String> {
    let running = view.memory.connector.with_placeholders.as_ref()?;
    let fault = objection(view, running)?;
    Some(format!(
        "{fault} The connector goes on meanwhile, but cannot follow a new host or a new \
         connect.config."
    ))
}

/// Says whether the running connector has the same placeholders as `config`, and sends their values
/// to the same place.
fn is_running_already(view: View, config: &Config) -> bool {
    let Some(running) = &view.memory.connector.with_placeholders else {
        return false;
    };

    let given_config = view.spec().connect.config.iter().flatten();
    let given_keys = given_config.map(|(key, _)| key.as_str());
    keys_with_placeholders(config)
        .chain(given_keys)
        .chain(DESTINATION_KEYS)
        .all(|key| running.get(key) == config.get(key))
}

/// Returns the fault of the first placeholder in `config` that is not allowed.
fn objection(view: View, config: &Config) -> Option<Fault> {
    let connect = &view.spec().connect;
    // The operator's own worker can resolve only this pipeline's Secrets.
    if connect.is_managed() {
        return None;
    }

    // A Strimzi cluster is in the pipeline's own namespace.
    let is_allowed = connect.strimzi.is_some() || view.observed.allows_placeholders;
    for key in keys_with_placeholders(config) {
        let Some(setting) = setting_in_spec(connect, key) else {
            return Some(uri_looks_like_placeholder(key));
        };
        if !is_allowed {
            return Some(placeholder_not_allowed(&setting));
        }
    }
    None
}

fn keys_with_placeholders(config: &Config) -> impl Iterator<Item = &str> {
    config
        .iter()
        .filter(|(_, value)| has_placeholder(value))
        .map(|(key, _)| key.as_str())
}

/// Names the setting of the spec that gives this key its value. Returns `None` if the value comes
/// from the database's URI.
fn setting_in_spec(connect: &Connect, key: &str) -> Option<String> {
    let given_config = connect.config.as_ref();
    if key == PASSWORD {
        if connect.password.is_some() {
            return Some("connect.password".into());
        }
    } else if given_config.is_some_and(|config| config.contains_key(key)) {
        return Some(format!("{key} in connect.config"));
    }
    None
}

fn placeholder_not_allowed(setting: &str) -> Fault {
    let message = format!(
        "{setting} has a config placeholder, by which a pipeline could read any secret of a shared \
         Connect cluster. Remove it, or set the chart value allowConnectPlaceholders if every \
         author of a pipeline may."
    );
    Fault::new(Reason::InvalidSpec, message)
}

fn uri_looks_like_placeholder(key: &str) -> Fault {
    let part = key.strip_prefix("database.").unwrap_or(key);
    let message = format!(
        "The database URI's {part} looks like a config placeholder, which Kafka Connect would \
         replace. Choose one without ${{, or remove connect so that the operator runs a worker of \
         its own."
    );
    Fault::new(Reason::InvalidUri, message)
}
