//! Plays a scenario in a database of its own, and holds the product against the scenario's SQL after every step.

use std::collections::BTreeSet;

use indexpipe::document::key::Key;
use tokio_postgres::{Client, NoTls, Statement};

use crate::{
    common::scenario::{Scenario, Step},
    events,
    pipeline::{Documents, Pipeline, missed},
};

/// Documents are then read as they are after a bad row, so that every schema goes that way too.
const THE_START: &str = "the start";

pub const FULL_IDENTITIES: &str = "do $$ declare name regclass; begin
        for name in select oid from pg_class where relkind in ('r', 'p') and relowner = current_user::regrole loop
            execute format('alter table %s replica identity full', name);
        end loop;
    end $$";

#[tokio::main(flavor = "current_thread")]
pub async fn play(scenario: Scenario) {
    println!("{}", scenario.name);
    in_a_new_database(async |uri| play_in(uri, &scenario).await).await;
}

pub async fn in_a_new_database(work: impl AsyncFnOnce(&str)) {
    let server =
        std::env::var("TEST_PG_URI").expect("TEST_PG_URI is not set: run `make test-fast`");
    let admin = connect(&format!("{server}/postgres")).await;
    let superuser = admin
        .query_one("select current_setting('is_superuser')", &[])
        .await
        .unwrap();
    assert_eq!(
        superuser.get::<_, &str>(0),
        "off",
        "a superuser would hide a missing privilege"
    );
    let database = format!("test_{:016x}", fastrand::u64(..));
    admin
        .batch_execute(&format!("create database {database}"))
        .await
        .unwrap();
    work(&format!("{server}/{database}?sslmode=disable")).await;
    admin
        .batch_execute(&format!("drop database {database}"))
        .await
        .unwrap();
}

pub async fn connect(uri: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(uri, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

async fn play_in(uri: &str, scenario: &Scenario) {
    let client = connect(uri).await;
    client.batch_execute(&scenario.schema).await.unwrap();
    client.batch_execute(FULL_IDENTITIES).await.unwrap();

    let pipeline = Pipeline::new(uri, &scenario.tables).await;
    events::record(&client, pipeline.plan()).await;
    let statement = client
        .prepare(&format!(
            "select id, routing, document::text from ({}) e",
            scenario.expected
        ))
        .await
        .unwrap();

    // Ids stay here once their rows are gone, and must then give no document.
    let mut known_ids = pipeline.all_ids().await;
    let mut before = expected(&client, &statement).await;
    check_documents(&client, &pipeline, &known_ids, &before, THE_START).await;
    for step in &scenario.steps {
        let sql = step.sql();
        client.batch_execute(sql).await.unwrap();
        let after = expected(&client, &statement).await;
        let (affected, gap) = pipeline.affected(&events::take(&client).await).await;
        assert_eq!(gap, None);
        let missed = missed(&before, &after, &affected);
        match step {
            Step::Edit(_) => assert!(
                missed.is_empty(),
                "no lookup leads to {missed:?} after `{sql}`"
            ),
            Step::Gap { .. } => assert!(
                !missed.is_empty(),
                "`{sql}` is marked as a gap, and is none"
            ),
        }
        known_ids.extend(pipeline.all_ids().await);
        check_documents(&client, &pipeline, &known_ids, &after, sql).await;
        before = after;
    }
}

async fn expected(client: &Client, statement: &Statement) -> Documents {
    client
        .query(statement, &[])
        .await
        .unwrap()
        .iter()
        .map(|row| (row.get(0), (row.get(1), row.get(2))))
        .collect()
}

async fn check_documents(
    client: &Client,
    pipeline: &Pipeline,
    ids: &BTreeSet<Key>,
    expected: &Documents,
    step: &str,
) {
    let ids: Vec<_> = ids.iter().cloned().collect();
    let built = as_jsonb(client, pipeline.documents(&ids, step == THE_START).await).await;
    for id in built.keys().chain(expected.keys()) {
        assert_eq!(
            built.get(id),
            expected.get(id),
            "document {id} after `{step}`"
        );
    }
    let expected_ids = expected.keys().cloned().collect();
    assert_eq!(
        pipeline.present(&ids).await,
        expected_ids,
        "the ids present after `{step}`"
    );
}

/// PostgreSQL respells them, since it keeps every digit of a number.
async fn as_jsonb(client: &Client, mut documents: Documents) -> Documents {
    let texts: Vec<_> = documents.values().map(|(_, json)| json).collect();
    let respelt = client
        .query("select unnest($1::text[])::jsonb::text", &[&texts])
        .await
        .unwrap();
    documents
        .values_mut()
        .zip(respelt)
        .for_each(|((_, json), row)| *json = row.get(0));
    documents
}
