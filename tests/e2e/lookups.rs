//! Lookups from changed rows to their documents that take the database long.

use crate::harness::*;

/// The function is slow only in the statement that computes it for the values of events. For a brand above 1000 it
/// takes most of a statement's time limit. Other brands take no time in tens, and for ever in twenties.
const SCHEMA: &str = "
    create function slowly(int) returns int immutable language sql as $$
        select $1 from pg_sleep(case when current_query() not like '%ip:links%' then 0 when $1 > 1000 then 55
            else 0.01 + extract(epoch from clock_timestamp() - statement_timestamp()) / 2 end) $$;
    create table brands (id int primary key, name text);
    create table products (id int primary key, brand_id int);
    insert into brands select n, 'first' from generate_series(1, 40) n;
    insert into products select n, n from generate_series(1, 40) n";

#[test]
fn a_batch_that_is_too_slow_as_a_whole_is_split_and_a_deleted_pods_query_ends() {
    let tables = "[{name: product, table: products, columns: [id]},
        {name: brand, table: brands, join: {slowly(id): brand_id}, orderBy: [id], value: name}]";
    let expected = "select p.id::text, jsonb_build_object('id', p.id, 'brand', name) as document
        from products p join brands b on b.id = brand_id";
    let rig = Rig::new()
        .schema(SCHEMA, tables, expected)
        .unprivileged()
        .with(json!({"kafka": {"partitions": 1}}))
        .started();

    // With no indexer running, the events come as one batch.
    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    rig.db.run("update brands set name = 'second'");
    eventually("the events", || {
        kafka::written(&rig.names().changes_topic()) == 40
    });
    rig.patch(json!({"consumers": 1}));
    within(2 * patience(), "the lookups", || {
        search::compare(&rig.alias, &rig.db, &rig.expected)
    });
    assert_eq!(rig.gaps(), 0);

    rig.db.run("insert into brands values (1001, 'slow')");
    let seconds_asleep = || {
        let query = "select extract(epoch from now() - query_start)::int from pg_stat_activity
            where datname = current_database() and wait_event = 'PgSleep'";
        rig.db
            .run(query)
            .pop()
            .map(|seconds| seconds.parse::<i64>().unwrap())
    };
    eventually("the slow lookup", || seconds_asleep().is_some());
    rig.patch(json!({"consumers": 0}));
    eventually("the query to end", || {
        let seconds = seconds_asleep();
        assert!(seconds < Some(50), "it runs on without its pod");
        seconds.is_none()
    });
}
