//! Checks whether a Connect cluster's versions of Connect and Debezium can be trusted with a
//! pipeline.

use serde_json::Value;

const OLDEST_CONNECT: Release = Release { major: 3, minor: 7 };
const OLDEST_DEBEZIUM: Release = Release { major: 3, minor: 7 };

/// Confluent Platform's major version is this far ahead. Its 7.7 is Apache Kafka 3.7.
const CONFLUENT_MAJOR_LEAD: u32 = 4;

const UPGRADE_ADVICE: &str =
    "Upgrade it to 3.7 or later, or remove connect from the spec, and the operator runs a worker.";

/// The first two numbers of a version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Release {
    major: u32,
    minor: u32,
}

impl Release {
    /// Reads a version such as `3.7.1.Final`.
    fn parse(version: &str) -> Option<Self> {
        let mut parts = version.split('.');
        let major = parts.next()?.parse().ok()?;
        let minor = parts.next()?.parse().ok()?;
        Some(Self { major, minor })
    }
}

/// Returns a message that says what is too old or missing, or `None` if nothing is.
///
/// `plugins` is Connect's list of its plugins, and `class` is the Debezium connector that the
/// pipeline needs. A version that Connect does not tell, or that cannot be read, passes the check.
pub(super) fn problem(
    connect_version: Option<&str>,
    plugins: &Value,
    class: &str,
) -> Option<String> {
    if let Some(version) = connect_version
        && is_connect_too_old(version)
    {
        return Some(format!(
            "Kafka Connect is version {version}, which cannot reset a connector's offsets. \
             {UPGRADE_ADVICE}"
        ));
    }
    debezium_problem(plugins.as_array()?, class)
}

/// Returns the message for a Connect cluster that lacks the connector `class`.
pub(super) fn debezium_is_missing(class: &str) -> String {
    format!("Kafka Connect has no Debezium connector {class}. Add 3.7 or later to its plugin.path.")
}

fn is_connect_too_old(version: &str) -> bool {
    let Some(mut release) = Release::parse(version) else {
        return false;
    };
    let is_confluent = version.ends_with("-ccs") || version.ends_with("-ce");
    if is_confluent {
        release.major = release.major.saturating_sub(CONFLUENT_MAJOR_LEAD);
    }
    release < OLDEST_CONNECT
}

fn debezium_problem(plugins: &[Value], class: &str) -> Option<String> {
    let installed_versions = plugins
        .iter()
        .filter(|plugin| plugin["class"] == class)
        .map(|plugin| plugin["version"].as_str().unwrap_or_default());

    // If several versions are installed, Connect runs the latest.
    let Some(latest) = installed_versions.max_by_key(|version| Release::parse(version)) else {
        return Some(debezium_is_missing(class));
    };
    if Release::parse(latest)? >= OLDEST_DEBEZIUM {
        return None;
    }
    Some(format!(
        "Kafka Connect has Debezium {latest}, which can lose changes at a restart. {UPGRADE_ADVICE}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_known_to_be_too_old_is_refused() {
        for (connect, debezium, named) in [
            ("4.3.1", &["3.7.1.Final"][..], None),
            ("3.7.0", &["3.10.0.Final"], None),
            ("7.7.1-ccs", &["3.4.0.Final", "4.0.0.Final"], None),
            ("unknown", &["undefined"], None),
            ("4.3.1", &["3.6.1.Final"], Some("Debezium 3.6.1.Final")),
            (
                "4.3.1",
                &["3.0.8.Final", "2.7.4.Final"],
                Some("Debezium 3.0.8.Final"),
            ),
            ("4.3.1", &[], Some("has no Debezium")),
            ("3.6.2", &["3.7.1.Final"], Some("version 3.6.2")),
            ("7.6.0-ce", &["3.7.1.Final"], Some("version 7.6.0-ce")),
        ] {
            let plugins = debezium
                .iter()
                .map(|version| json!({"class": "c", "version": version}))
                .collect();
            let found = problem(Some(connect), &plugins, "c");
            assert_eq!(found.is_some(), named.is_some(), "{connect} {debezium:?}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(named.unwrap_or_default())
            );
        }
        assert_eq!(problem(None, &Value::Null, "c"), None);
    }
}
