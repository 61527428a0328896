//! The cases of `ported.yaml` and `own.yaml`.

use serde::Deserialize;

use crate::common::scenario::Scenario;

#[derive(Deserialize)]
struct Case {
    id: Option<String>,
    routing: Option<String>,
    #[serde(flatten)]
    scenario: Scenario,
}

/// `<<value order by term>>` aggregates to a JSON array in that order, for which MySQL has no function.
pub fn with_lists(sql: &str) -> String {
    let Some((before, rest)) = sql.rsplit_once("<<") else {
        return sql.into();
    };
    let (list, after) = rest.split_once(">> ").unwrap();
    let (value, order) = list.rsplit_once(" order by ").unwrap();
    let items = format!("group_concat(json_extract(json_array({value}), '$[0]') order by {order})");
    with_lists(&format!(
        "{before}cast(concat('[', coalesce({items}, ''), ']') as json) {after}"
    ))
}

pub fn all() -> Vec<Scenario> {
    let cases: Vec<Case> = serde_yaml::from_str(concat!(
        include_str!("ported.yaml"),
        include_str!("own.yaml")
    ))
    .unwrap();
    let with_ids = |Case {
                        id,
                        routing,
                        scenario,
                    }| {
        let (id, routing) = (
            id.as_deref().unwrap_or("d ->> '$.id'"),
            routing.as_deref().unwrap_or("null"),
        );
        let documents = with_lists(&scenario.expected);
        Scenario {
            expected: format!(
                "select {id} as id, {routing} as routing, d as document from ({documents}) t (d)"
            ),
            ..scenario
        }
    };
    cases.into_iter().map(with_ids).collect()
}

pub fn named(start: &str) -> Scenario {
    all()
        .into_iter()
        .find(|case| case.name.starts_with(start))
        .unwrap()
}
