//! Config placeholders. Kafka Connect resolves any that it is sent, with its own rights, and the connector then sends the
//! value to a host that the pipeline's author has chosen. On a shared cluster that can be another team's secret.

use crate::{
    api::{Connect, Reason},
    fault::Fault,
    operator::{decide::pass::Pass, model::View},
    stream::connect::{Config, PASSWORD, has_placeholder},
};

/// Where a resolved value goes, beside what `connect.config` can say of that.
const DESTINATION: [&str; 2] = ["database.hostname", "database.port"];

/// Notes a running connector that has placeholders, so that it can be made again after a reset.
pub fn note_running(pass: &mut Pass) {
    if let Some(Some(found)) = pass.observed.connector.fresh() {
        let has_some = found.config.values().any(|value| has_placeholder(value));
        pass.memory.connector.with_placeholders = has_some.then(|| found.config.clone());
    }
}

/// Why this configuration must not be sent. What a running connector has already may be sent again.
pub fn refusal(view: View, config: &Config) -> Option<Fault> {
    let fault = objection(view, config)?;
    let connect = &view.spec().connect;
    let with_placeholders = config
        .iter()
        .filter(|(_, value)| has_placeholder(value))
        .map(|(key, _)| key.as_str());
    let users_own = connect.config.iter().flatten().map(|(key, _)| key.as_str());
    let mut deciding = with_placeholders.chain(users_own).chain(DESTINATION);
    let is_running_already = view
        .memory
        .connector
        .with_placeholders
        .as_ref()
        .is_some_and(|running| deciding.all(|key| running.get(key) == config.get(key)));
    (!is_running_already).then_some(fault)
}

/// For a connector that runs with what would now be refused.
pub fn warning(view: View) -> Option<String> {
    let running = view.memory.connector.with_placeholders.as_ref()?;
    let fault = objection(view, running)?;
    Some(format!(
        "{fault} The connector goes on meanwhile, but cannot follow a new host or a new connect.config."
    ))
}

fn objection(view: View, config: &Config) -> Option<Fault> {
    let connect = &view.spec().connect;
    // The operator's own worker can resolve only this pipeline's Secrets.
    if connect.is_managed() {
        return None;
    }
    // A Strimzi cluster is in the pipeline's own namespace.
    let is_allowed = connect.strimzi.is_some() || view.observed.allows_placeholders;
    let with_placeholders = config.iter().filter(|(_, value)| has_placeholder(value));
    with_placeholders
        .map(|(key, _)| key)
        .find_map(|key| match written_as(connect, key) {
            None => Some(taken_for_one(key)),
            Some(_) if is_allowed => None,
            Some(setting) => Some(not_allowed(&setting)),
        })
}

/// The setting of the spec that gives this key its value. `None` if it comes from the database's URI.
fn written_as(connect: &Connect, key: &str) -> Option<String> {
    if key == PASSWORD {
        return connect.password.as_ref().map(|_| "connect.password".into());
    }
    connect
        .config
        .as_ref()?
        .get(key)
        .map(|_| format!("{key} in connect.config"))
}

fn not_allowed(setting: &str) -> Fault {
    let message = format!(
        "{setting} has a config placeholder, by which a pipeline could read any secret of a shared Connect cluster. \
         Remove it, or set the chart value allowConnectPlaceholders if every author of a pipeline may."
    );
    Fault::new(Reason::InvalidSpec, message)
}

fn taken_for_one(key: &str) -> Fault {
    let part = key.strip_prefix("database.").unwrap_or(key);
    let message = format!(
        "The database URI's {part} looks like a config placeholder, which Kafka Connect would replace. Choose one \
         without ${{, or remove connect so that the operator runs a worker of its own."
    );
    Fault::new(Reason::InvalidUri, message)
}
