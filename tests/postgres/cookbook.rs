//! The recipes of docs/cookbook.md give the documents that it shows.

use crate::{common::scenario::Scenario, play::play};

#[test]
fn every_recipe_gives_its_documents() {
    let recipes: Vec<_> = include_str!("../../docs/cookbook.md")
        .split("\n## ")
        .filter(|section| section.contains("```sql"))
        .collect();
    assert!(recipes.len() >= 6);
    for recipe in recipes {
        let block = |kind: &str| {
            recipe
                .split_once(&format!("```{kind}\n"))
                .unwrap()
                .1
                .split_once("```")
                .unwrap()
                .0
        };
        let documents = block("json").lines().collect::<Vec<_>>().join(",");
        play(Scenario {
            name: recipe.lines().next().unwrap().into(),
            schema: block("sql").into(),
            tables: serde_yaml::from_str(block("yaml")).unwrap(),
            index: Default::default(),
            expected: format!(
                "select coalesce(d ->> '_id', d ->> 'id') as id, d ->> '_routing' as routing, \
                 d - '_id' - '_routing' as document from jsonb_array_elements($$[{documents}]$$) d"
            ),
            steps: Vec::new(),
        });
    }
}
