//! Expressions are read as MySQL reads them.

use indexpipe::source::planner::Draft;
use serde_json::json;

use crate::{pipeline, play::Database};

/// Plans a spec whose one entry reads `films`, and has this expression as its one field.
async fn draft_with_field(database: &Database, expression: &str) -> Draft {
    let tables = json!([
        {"name": "film", "table": "films", "columns": ["id"], "fields": {"x": expression}}
    ]);
    let resource = pipeline::resource(&database.uri, &tables);
    let source = pipeline::open(&database.uri);
    let draft = source.inspection().draft(&resource.spec.tables, None).await;
    draft.unwrap()
}

#[tokio::test]
async fn a_table_is_found_however_the_words_before_it_are_joined() {
    let schema = "create table films (id int primary key); create table t (n int)";
    let mut database = Database::new(schema).await;

    let mut accepted = Vec::new();
    for expression in [
        "(select 1.5from t)",
        "(select 1e0from t)",
        "(select .5from t)",
        "(select 1.e0from t)",
        "(select 1.5E+1from t)",
        "(select 1e-1from t)",
        "(select 1.from t)",
        "(select 1 from (select 1) a join (select 1) b on 1.0join t)",
        "(select 1 from (select 1 as `where`) a join (select 1) b on a.where, t)",
        "(select 1 from (select 1 as `select`) a join (select 1) b on a.select join t)",
        "(select 1 from (select 1 as n) `limit` join (select 1) b on limit.n, t)",
    ] {
        // MySQL runs the expression, and finds no row in `t`.
        let rows = database.run(&format!("select {expression}")).await;
        assert_eq!(rows, [[None]], "{expression}");

        let draft = draft_with_field(&database, expression).await;
        let mut messages = draft.problems.iter().map(|fault| &fault.message);
        if !messages.any(|message| message.contains("reads a table")) {
            accepted.push(expression);
        }
    }
    assert_eq!(accepted, [""; 0]);

    // Here the dot continues a name, so MySQL sees no query at all.
    let draft = draft_with_field(&database, "(select.5from t)").await;
    assert_ne!(draft.problems, []);
}

#[tokio::test]
async fn a_name_that_begins_with_digits_is_still_a_column() {
    let schema = "create table films (id int primary key, 1st int, 2east int, `5from` int)";
    let database = Database::new(schema).await;

    let draft = draft_with_field(&database, "1st + 2east + films.5from").await;
    assert_eq!(draft.problems, []);
    let used: Vec<_> = draft.plan.tables[0].columns.keys().collect();
    assert_eq!(used, ["1st", "2east", "5from", "id"]);
}
