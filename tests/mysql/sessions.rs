//! Tickets, and what a read does to the application.

use std::time::Duration;

use indexpipe::{
    api::{Names, Reason},
    document::{
        assemble::Layout,
        key::{Key, KeyRange},
    },
    source::ticket::Transaction,
};
use serde_json::json;

use crate::{pipeline, play::Database};

#[tokio::test]
async fn no_ticket_comes_from_another_boot_until_the_epoch_is_above_all_before() {
    let mut db = Database::new("do 0").await;
    let (database, schema) = (
        pipeline::open(&db.uri),
        Names::new(&db.name, "p", "a").database_object(),
    );
    assert_eq!(
        database.ticket(&schema, &[]).await.unwrap_err().reason,
        Reason::SourceUnavailable
    );
    database.open_tickets(&schema, 0).await.unwrap();
    let first = database.ticket(&schema, &[]).await.unwrap();
    database.open_tickets(&schema, u64::MAX >> 3).await.unwrap();
    assert_eq!(
        database.ticket(&schema, &[]).await.unwrap().number.0,
        first.number.0 + 1,
        "it was open already"
    );

    db.run(&format!(
        "update {schema}.ticket set boot = 'an earlier one', version = first_version"
    ))
    .await;
    assert!(
        database
            .ticket(&schema, &[])
            .await
            .unwrap_err()
            .message
            .contains("restarted or failed over")
    );
    let lost = first.number.0 + (9 << 31);
    database.open_tickets(&schema, lost).await.unwrap();
    let next = database.ticket(&schema, &[]).await.unwrap();
    assert!(
        next.first_number.0 > lost
            && next.number.0 > next.first_number.0
            && next.source == first.source
    );

    let uuid = db.column("select @@server_uuid").await.remove(0);
    for (number, is_lacking) in [(1, false), (1_u64 << 40, true)] {
        let seen = [
            Transaction::Gtid(format!("{uuid}:{number}")),
            Transaction::Gtid(format!("{uuid}:1")),
        ];
        assert_eq!(
            database
                .ticket(&schema, &seen)
                .await
                .unwrap()
                .lacks_a_transaction,
            is_lacking
        );
    }
}

#[tokio::test]
async fn a_users_own_sql_cannot_write_and_leaves_its_connection_as_it_was() {
    let mut db = Database::new(
        "create table t (id int primary key); insert into t values (1);
         create function wipe() returns int deterministic begin delete from t; return 1; end",
    )
    .await;
    let (database, schema) = (
        pipeline::open(&db.uri),
        Names::new(&db.name, "p", "a").database_object(),
    );
    database.open_tickets(&schema, 0).await.unwrap();
    let resource = pipeline::resource(
        &db.uri,
        &json!([{"name": "t", "table": "t", "columns": ["id"]}]),
    );
    let plan = database
        .inspection()
        .draft(&resource.spec.tables, None)
        .await
        .unwrap()
        .plan;
    for (sql, is_valid) in [
        ("id = 1", true),
        ("false", true),
        ("nope = 1", false),
        ("id id", false),
        ("wipe()", false),
    ] {
        let condition = database.dialect().parse(sql).unwrap();
        let found = database
            .ids_where(&plan, &KeyRange::default(), &condition)
            .await;
        database.ticket(&schema, &[]).await.unwrap();
        let counted = database
            .count("", &format!("select count(*) from t where {sql}"))
            .await;
        database.ticket(&schema, &[]).await.unwrap();
        for fault in [found.err(), counted.err()] {
            assert_eq!(
                fault.map(|fault| fault.reason),
                (!is_valid).then_some(Reason::InvalidExpression),
                "{sql}"
            );
        }
    }
    assert_eq!(database.count("", "select 7").await.unwrap(), 7);
    database.ticket(&schema, &[]).await.unwrap();
    assert_eq!(db.column("select id from t").await, ["1"]);
}

#[tokio::test]
async fn a_bad_row_spoils_only_its_own_document_and_a_retyped_column_none() {
    let mut db = Database::new(
        "create table t (id int primary key, body text, n int);
         insert into t with recursive s (n) as (select 1 union all select n + 1 from s where n < 50) select n, if(n % 20, '[1]', 'oops'), n from s",
    )
    .await;
    let resource = pipeline::resource(
        &db.uri,
        &json!([{"name": "t", "table": "t", "columns": ["n"], "fields": {"size": "json_length(body)"}}]),
    );
    let database = pipeline::open(&db.uri);
    let layout = Layout::new(
        database
            .inspection()
            .draft(&resource.spec.tables, None)
            .await
            .unwrap()
            .plan,
    );
    let (plan, limit) = (&layout.plan, Duration::from_secs(30));
    let ids: Vec<_> = (1..=50)
        .filter_map(|id| Key::new([Some(id.to_string())]))
        .collect();
    let snapshot = database
        .snapshot(plan, limit)
        .await
        .unwrap()
        .isolating_failures(true);
    let batch = snapshot
        .batch(&layout, &database.dialect().queries(plan), &ids, usize::MAX)
        .await
        .unwrap();
    let mut failed: Vec<_> = batch.failed_roots.keys().map(Key::id).collect();
    failed.sort();
    assert_eq!(
        (batch.roots.len(), failed),
        (48, vec!["20".into(), "40".into()])
    );

    // A read that waits behind a migration gives up, and holds nothing meanwhile.
    db.run("lock tables t write").await;
    assert_eq!(
        database.snapshot(plan, limit).await.err().unwrap().reason,
        Reason::TableLocked
    );
    db.run("unlock tables; set lock_wait_timeout = 5; alter table t modify n varchar(9)")
        .await;
    assert!(
        database
            .snapshot(plan, limit)
            .await
            .err()
            .unwrap()
            .message
            .contains("retyped")
    );
}

#[tokio::test]
async fn a_query_that_is_given_up_is_ended_on_the_server() {
    let mut db = Database::new(
        "create table t (id int primary key);
         insert into t with recursive s (n) as (select 1 union all select n + 1 from s where n < 1000) select n from s",
    )
    .await;
    let database = pipeline::open(
        &db.user_for(&json!([{"name": "t", "table": "t", "columns": ["id"]}]))
            .await,
    );
    let running = "select time from information_schema.processlist where user = '{database}' and info like '%a.id + b.id%'";
    let endless = database.count(
        "",
        "select count(*) from t a, t b, t c, t d where a.id + b.id > c.id + d.id",
    );
    tokio::select! {
        answer = endless => panic!("{answer:?}"),
        () = async { while db.column(running).await.is_empty() {} } => {}
    }
    database.end_abandoned_queries().await;
    while let Some(seconds) = db.column(running).await.pop() {
        assert!(seconds.parse::<u32>().unwrap() < 30, "it runs on");
    }
}
