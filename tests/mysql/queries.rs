//! Views and queries: those that are followed, and those that are refused.

#[path = "../common/shop_queries.rs"]
mod shop_queries;

use serde_json::json;

use crate::{
    pipeline::Pipeline,
    play::{self, Database},
};

#[test]
fn each_query_of_the_shop_stays_equal_to_itself() {
    let expected =
        |query: &str| format!("select id, null, json_object('shown', shown) from ({query}\n) q");
    let scenarios = shop_queries::scenarios(include_str!("queries.yaml"), expected);
    shop_queries::play_all(scenarios, play::case);
}

const SCHEMA: &str = "create table t (id int primary key, at datetime); create table u (id int primary key, at datetime);
    insert into t values (1, null);
    create function counted(n int) returns int deterministic reads sql data return (select count(*) from u);
    create view mine as select * from t where current_user() like 'root%';
    create view shuffled as select * from t where rand() < 0.5";

#[tokio::test]
async fn a_query_that_could_not_be_kept_right_is_refused_and_does_nothing() {
    let deep = shop_queries::nested_too_deeply();
    let mistakes = [
        ("select id from t; delete from t", "one SELECT"),
        (
            "select id from t) q; delete from t; select * from (select 1 as id",
            "one SELECT",
        ),
        ("delete from t", "SELECT"),
        ("select id into @id from t", "variable"),
        ("select id from t for update", "lock"),
        ("select id, counted(id) from t", "functions"),
        ("select id, sleep(100) from t", "sleep"),
        ("select id from mine", "current_user"),
        ("select id from shuffled", "rand"),
        ("select id from t except select id from u", "NOT EXISTS"),
        (
            "select id from t intersect select id from u",
            "write EXISTS",
        ),
        ("select id, datediff(now(), at) as age from t", "poll"),
        ("select id from t where at < sysdate()", "poll"),
        ("select id, id from t", "id"),
        ("select nope as id from t", "nope"),
        ("select id from t limit 5", "{table: t, all: true}"),
        (
            "select id, (select max(at) from u) as latest from t",
            "{table: u, all: true}",
        ),
        (&deep, "deep"),
    ];
    let mut database = Database::new(SCHEMA).await;
    let mut wrong = Vec::new();
    for (query, words) in mistakes {
        let tables = json!([{"name": "q", "query": query, "id": ["id"], "columns": ["id"]}]);
        let problems = Pipeline::problems(&database.uri, &tables).await;
        if !problems
            .iter()
            .any(|problem| problem.message.contains(words))
        {
            wrong.push(format!("{query:.80}: {problems:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(database.column("select count(*) from t").await, ["1"]);
}
