//! The applications in `examples/` that come with their own edits.

use serde::Deserialize;
use serde_json::Value;

use super::scenario::{Scenario, Step};

/// One scenario for each of an application's pipelines. They share the schema and the steps.
pub fn scenarios(application: &str) -> Vec<Scenario> {
    let read =
        |file: &str| std::fs::read_to_string(format!("examples/{application}/{file}")).unwrap();
    let (manifests, edits) = (read("pipeline.yaml"), read("edits.sql"));
    let scenario = |manifest| {
        let manifest = Value::deserialize(manifest).unwrap();
        let name = manifest["metadata"]["name"].as_str().unwrap();
        let mut index = manifest["spec"]["index"].as_object().unwrap().clone();
        index.retain(|key, _| key == "settings" || key == "mappings");
        let steps = edits
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("--"));
        Scenario {
            name: name.into(),
            schema: ["schema.sql", "data.sql", "expected.sql"]
                .map(read)
                .join("\n"),
            tables: manifest["spec"]["tables"].clone(),
            index,
            expected: format!("select * from expected_{}", name.replace('-', "_")),
            steps: steps.map(|sql| Step::Edit(sql.into())).collect(),
        }
    };
    serde_yaml::Deserializer::from_str(&manifests)
        .map(scenario)
        .collect()
}

/// Makes a test of each application, which gives its scenarios to `$play`.
macro_rules! test_each_example {
    ($play:path) => {
        $crate::common::examples::test_each_example! { $play;
            a_social_feed: "social-feed",
            an_issue_tracker: "issue-tracker",
            a_site_search: "site-search",
            a_package_registry: "package-registry",
        }
    };
    ($play:path; $($test:ident: $name:literal,)*) => {
        $(#[test] fn $test() { $play($crate::common::examples::scenarios($name)) })*
    };
}

pub(crate) use test_each_example;
