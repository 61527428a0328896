//! Views and queries: those that are followed, and those that are refused.

#[path = "../common/shop_queries.rs"]
mod shop_queries;

use std::time::Duration;

use serde_json::json;

use crate::{
    pipeline::Pipeline,
    play::{connect, in_a_new_database, play},
};

#[test]
fn each_query_of_the_shop_stays_equal_to_itself() {
    let expected = |query: &str| {
        format!(
            "select id::text, null::text as routing, jsonb_build_object('shown', shown) as document from ({query}\n) q"
        )
    };
    shop_queries::play_all(
        shop_queries::scenarios(include_str!("queries.yaml"), expected),
        play,
    );
}

const SCHEMA: &str = "create table t (id int primary key, at timestamptz); create table u (id int primary key, at timestamptz);
    create sequence numbers; create materialized view kept as select * from t;
    create function writes() returns int language sql as 'insert into u values (1) returning id';
    create function reads(int) returns int stable language plpgsql as 'begin return (select count(*) from u); end';
    create view mine as select * from t where id = current_setting('app.tenant', true)::int;
    create view shuffled as select * from t where random() < 0.5";

#[tokio::test]
async fn a_query_that_could_not_be_kept_right_is_refused_and_does_nothing() {
    let deep = shop_queries::nested_too_deeply();
    let long_sum = format!("select id{} as id from t", "+1".repeat(6_000));
    let doubling: String = (1..20)
        .map(|n| {
            format!(
                ", c{n} as (select a.id from c{0} a join c{0} b using (id))",
                n - 1
            )
        })
        .collect();
    let doubling =
        format!("with c0 as materialized (select id from t){doubling} select id from c19");
    let mistakes = [
        ("select id from t; delete from t", "one SELECT"),
        (
            "select id from t) q; delete from t; select * from (select 1 as id",
            "one SELECT",
        ),
        ("delete from t returning id", "SELECT"),
        (
            "with gone as (delete from t returning id) select id from gone",
            "SELECT",
        ),
        ("select id into copied from t", "INTO"),
        ("select id from t for update", "lock"),
        ("select id, nextval('numbers') from t", "nextval"),
        ("select id, writes() from t", "writes"),
        ("select id, reads(id) from t", "functions"),
        ("select id, pg_sleep(100)::text from t", "pg_sleep"),
        ("select id from mine", "current_setting"),
        ("select id from shuffled", "random"),
        ("select id from t tablesample system (50)", "TABLESAMPLE"),
        ("select oid::int as id from pg_class", "pg_class"),
        ("select id from kept", "poll"),
        ("select id, now() - at as age from t", "poll"),
        (
            "select t.id from t join u using (id) where greatest(t.at, u.at) < now()",
            "poll",
        ),
        ("select id from t where at < clock_timestamp()", "poll"),
        ("select id from t where at < 'now'", "now"),
        ("select id, id from t", "id"),
        ("select id from t where id = $1", "$1"),
        ("select nope as id from t", "nope"),
        ("select id from t limit 5", "{table: t, all: true}"),
        (
            "select id, rank() over (order by at) from t",
            "{table: t, all: true}",
        ),
        (
            "select id, (select max(at) from u) from t",
            "{table: u, all: true}",
        ),
        (&deep, "deep"),
        (&long_sum, "the query"),
        (&doubling, "500"),
    ];
    in_a_new_database(async |uri| {
        let client = connect(uri).await;
        client
            .batch_execute(&format!("{SCHEMA}; insert into t values (1)"))
            .await
            .unwrap();
        let mut wrong = Vec::new();
        for (query, words) in mistakes {
            let tables = json!([{"name": "q", "query": query, "id": ["id"], "columns": ["id"]}]);
            let problems =
                tokio::time::timeout(Duration::from_secs(50), Pipeline::problems(uri, &tables))
                    .await;
            let problems = problems.unwrap_or_else(|_| panic!("no answer for {query:.80}"));
            if !problems
                .iter()
                .any(|problem| problem.message.contains(words))
            {
                wrong.push(format!("{query:.80}: {problems:?}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));

        let traces = "select (select count(*) from t) = 1 and not exists (select from u)
            and to_regclass('copied') is null and not (select is_called from numbers)";
        assert!(
            client
                .query_one(traces, &[])
                .await
                .unwrap()
                .get::<_, bool>(0)
        );
    })
    .await;
}
