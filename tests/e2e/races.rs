//! The races that rules 2 and 3 exist for.

use std::time::Duration;

use fastrand::Rng;

use crate::harness::*;

#[test]
fn four_consumers_agree_on_thirty_hot_products() {
    race_on_hot_products(Server::shared(), catalog::edit);
}

pub fn race_on_hot_products(server: Server, edit: fn(&mut Rng, u64) -> String) {
    let rig = Rig::on(server)
        .workload("catalog", 30)
        .with(json!({"consumers": 4}))
        .proxied()
        .started();
    rig.wait_for_indexers(4);
    // Writes overtake each other on their way to the engine.
    rig.proxies[0].on_writes(|| Reply::Delay(Duration::from_millis(fastrand::u64(..400))));
    for _ in 0..5 {
        let writers = Writers::start(&rig.db, 4, 300, move |random| edit(random, 30));
        writers.wait_for_more(400);
        drop(writers);
        rig.equal();
    }
    // Chance rarely makes the stale write the last one, so here it is held until a newer one has had time to pass it.
    rig.step("insert into product_variants select id * 10 + 8, id, 'late', 1, 1 from products; update products set status = 'active'");
    for id in rig.db.run("select id from products order by id limit 6") {
        let (first, second) = (format!("first{id}"), format!("second{id}"));
        rig.proxies[0].set(move |request| {
            let body = String::from_utf8_lossy(&request.body);
            let is_stale = body.contains(&first) && !body.contains(&second);
            if is_stale {
                Reply::Delay(Duration::from_millis(1500))
            } else {
                Reply::Pass
            }
        });
        let indexed = rig.metric("commit_to_index_seconds_count");
        rig.db.run(&format!(
            "update products set name = 'first{id}' where id = {id}"
        ));
        rig.proxies[0].wait_for_faults(1);
        rig.db.run(&format!(
            "update product_variants set sku = 'second{id}' where id = {id}8"
        ));
        eventually("both writes", || {
            rig.metric("commit_to_index_seconds_count") >= indexed + 2.0
        });
    }
    let status = rig.request("verify");
    assert_eq!(
        (status.verification.unwrap().mismatched, status.gap),
        (0, None)
    );
}

#[test]
fn a_paused_replica_delays_changes_and_loses_none() {
    let rig = Rig::on(Server::private(&[]))
        .workload("catalog", 100)
        .with_replica()
        .started();
    let replica = rig.standby.as_ref().unwrap().open(&rig.database);
    replica.run("select pg_wal_replay_pause()");
    rig.db.run("update products set name = 'last' where id = 1; delete from product_variants where id = 21");
    rig.db
        .run("update categories set name = 'last' where id = 1");
    eventually("an event to be read", || rig.metric("events_total") > 0.0);
    mentions(
        &rig.reason("Serving", "ReplicaBehind"),
        &["replicaFallback"],
    );
    replica.run("select pg_wal_replay_resume()");
    assert_eq!(rig.recovered().gap, None);
}

/// These share a pipeline. The first counts its events.
#[test]
fn a_read_waits_for_a_commit_and_for_a_rewrite() {
    let rig = Rig::on(Server::private(&[]))
        .workload("catalog", 100)
        .started();
    a_commit_that_is_streamed_before_it_is_visible_is_waited_for(&rig);
    a_read_behind_a_table_rewrite_deletes_nothing_and_deadlocks_no_migration(&rig);
}

fn a_commit_that_is_streamed_before_it_is_visible_is_waited_for(rig: &Rig) {
    rig.server.set("synchronous_standby_names", "absent");
    eventually("the setting", || {
        rig.db.text("show synchronous_standby_names") == "absent"
    });
    let application = rig.db.another();
    let commit = std::thread::spawn(move || {
        application.run("update products set name = 'held' where id = 1")
    });
    eventually("the event to be read", || rig.metric("events_total") == 1.0);
    assert_eq!(
        rig.db.text("select name from products where id = 1"),
        "product 1"
    );
    eventually("the indexer to act", || {
        rig.metric("retries_total") > 0.0 || rig.metric("commit_to_index_seconds_count") > 0.0
    });
    rig.server.set("synchronous_standby_names", "");
    commit.join().unwrap();
    assert_eq!(rig.recovered().gap, None);
}

fn a_read_behind_a_table_rewrite_deletes_nothing_and_deadlocks_no_migration(rig: &Rig) {
    let migration = rig.db.another();
    migration.run("begin; alter table product_variants add column noise float8 default random()");
    let retries = rig.metric("retries_total");
    rig.db.run("update products set name = 'during'");
    eventually("a read to meet the lock", || {
        rig.metric("retries_total") > retries
    });
    // The opposite order of locks from ours.
    migration.run("alter table products add column noise float8 default random(); commit");
    within(PATIENCE, "the index", || {
        assert_eq!(
            search::count(&rig.alias, json!({"exists": {"field": "variants.sku"}})),
            Some(98)
        );
        search::compare(&rig.alias, &rig.db, &rig.expected)
    });
    mentions(
        &rig.until("the gap", |status| status.gap.is_some())
            .gap
            .unwrap()
            .cause,
        &["rewritten"],
    );
    rig.recovered();
}

#[test]
fn a_transaction_older_than_the_publication_is_not_missed() {
    let rig = Rig::on(Server::private(&[])).schema(
        "create table p (id int primary key); create table c (id int primary key references p); insert into p values (1)",
        "[{name: p, table: p, columns: [id]}]",
        "select id::text, to_jsonb(p) as document from p",
    );
    let (mut rig, old) = (rig.started(), "begin; insert into c values (1)");
    let application = rig.db.another();
    application.run(old);
    rig.patch(json!({"tables": yaml("[{name: p, table: p, columns: [id]}, {name: c, table: c, value: id}]")}));
    rig.reason("Ready", "WaitingForTransactions");
    application.run("commit");
    rig.expected = r#"select '1' as id, '{"id": 1, "c": 1}'::jsonb as document"#.into();
    rig.recovered();
}
