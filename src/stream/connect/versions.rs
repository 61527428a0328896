//! Whether a Connect cluster's versions can be trusted with a pipeline.

use serde_json::Value;

const OR_OURS: &str = "or remove connect from the spec, and the operator runs a worker.";

pub(super) fn no_debezium(class: &str) -> String {
    format!("Kafka Connect has no Debezium connector {class}. Add 3.7 or later to its plugin.path.")
}

fn major_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// `plugins` is Connect's list of them. What is not told passes.
pub(super) fn flaw(connect: Option<&str>, plugins: &Value, class: &str) -> Option<String> {
    let as_apache = |(major, minor)| {
        // Confluent Platform 7.7 is Apache Kafka 3.7.
        let is_confluent =
            connect.is_some_and(|version| version.ends_with("-ccs") || version.ends_with("-ce"));
        (
            if is_confluent {
                u32::saturating_sub(major, 4)
            } else {
                major
            },
            minor,
        )
    };
    if let Some(version) = connect.filter(|version| {
        major_minor(version)
            .map(as_apache)
            .is_some_and(|it| it < (3, 7))
    }) {
        return Some(format!(
            "Kafka Connect is version {version}, which cannot reset a connector's offsets. Upgrade it to 3.7 or later, {OR_OURS}"
        ));
    }
    let installed = plugins
        .as_array()?
        .iter()
        .filter(|plugin| plugin["class"] == class);
    let versions = installed.map(|plugin| plugin["version"].as_str().unwrap_or_default());
    // Of several, Connect runs the latest.
    let Some(latest) = versions.max_by_key(|version| major_minor(version)) else {
        return Some(no_debezium(class));
    };
    (major_minor(latest)? < (3, 7)).then(|| {
        format!("Kafka Connect has Debezium {latest}, which can lose changes at a restart. Upgrade it to 3.7 or later, {OR_OURS}")
    })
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
            let found = flaw(Some(connect), &plugins, "c");
            assert_eq!(found.is_some(), named.is_some(), "{connect} {debezium:?}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(named.unwrap_or_default())
            );
        }
        assert_eq!(flaw(None, &Value::Null, "c"), None);
    }
}
