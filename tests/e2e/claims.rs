//! The claims workload: one document from 17 tables.

use serde_json::Value;

use crate::harness::*;

pub fn rig(claims: u64) -> Rig {
    rig_on(Server::shared(), claims)
}

/// `status_changed_at` starts as `modified_at`; a test that moves either keeps `status_times` in step.
pub fn rig_on(server: Server, claims: u64) -> Rig {
    let mut rig = Rig::on(server).workload("claims", claims);
    rig.db
        .run("create table status_times as select concat(id) as id, modified_at as at from claims");
    rig.expected = with_status_times(&rig.db, "expected_documents");
    rig
}

pub fn with_status_times(db: &Db, view: &str) -> String {
    let document = match db.is_mysql() {
        true => {
            "json_set(document, '$.status_changed_at', replace(date_format(at, '%Y-%m-%dT%T.%f+00:00'), '.000000', ''))"
        }
        false => "document || jsonb_build_object('status_changed_at', at)",
    };
    format!("select id, {document} as document from {view} left join status_times using (id)")
}

#[test]
fn claims_stay_equal_through_changes_in_every_table() {
    change_every_table(&rig(200).started());
}

pub fn change_every_table(rig: &Rig) {
    for change in [
        "update users set name = 'n', phone = null where id in (1, 4)",
        "update sellers set grade = 'bronze' where id = 2",
        "update channels set code = 'app' where id = 1",
        "update brands set name = 'b'",
        "update carriers set name = 'c' where id = 3",
        "update tags set label = 't' where id = 9",
        "update claim_reasons set label = 'r' where id = 1",
        "update claim_reasons set parent_id = 7 where id = 8",
        "update products set brand_id = null where id = 34",
        "update product_options set product_id = 5 where id = 33",
        "update orders set buyer_id = 2, channel_id = 3 where id = 1",
        "update order_items set option_id = 77 where id = 11",
        "insert into payments values (19, 1, 'cash', true, '2030-01-01')",
        "update payments set order_id = 2 where id = 19",
        "delete from payments where order_id = 2",
        "update claims set order_id = 5, handler_id = 7, reason_id = null where id = 4",
        "update claim_items set claim_id = 6 where claim_id = 7",
        "insert into claim_items values (7, 11, 9)",
        "delete from claim_items where claim_id = 6",
        "insert into refunds values (1, 1, 10.5, '2026-01-01'), (2, 1, 1, '2025-01-01')",
        "update refunds set claim_id = 2 where id = 1",
        "delete from refunds where claim_id = 3",
        "insert into shipments values (1, 3, 1, 'collect', 't', '2026-01-01')",
        "update shipments set claim_id = 9, carrier_id = 2 where claim_id = 1",
        "delete from shipments where claim_id = 2",
        "insert into claim_tags values (3, 1), (3, 20)",
        "update claim_tags set claim_id = 6 where claim_id = 3",
        "delete from claim_tags where claim_id = 1",
        "begin; insert into users values (900, 'u', 'e', null); insert into sellers values (9000, 's', 'new');
         insert into channels values (9, 'c'); insert into brands values (900, 'b'); insert into carriers values (90, 'c');
         insert into tags values (90, 't'); insert into claim_reasons values (90, 8, 'r'); insert into products values (90000, 900, 'p');
         insert into product_options values (90000, 90000, 'o'); insert into orders values (900, 'o', 900, 9000, 9, now());
         insert into order_items values (9001, 900, 90000, 5); insert into payments values (9001, 900, 'card', false, now());
         insert into claims values (900, 900, 90, 900, 'return', 'requested', 'buyer', null, now(), now());
         insert into claim_items values (900, 9001, 1); insert into claim_tags values (900, 90);
         insert into shipments values (9001, 900, 90, 'collect', 't', now()); delete from claims where id in (10, 900); commit",
        "delete from payments where id = 9001; delete from order_items where id = 9001; delete from orders where id = 900;
         delete from product_options where id = 90000; delete from products where id = 90000; delete from brands where id = 900;
         delete from claim_reasons where id = 90; delete from tags where id = 90; delete from carriers where id = 90;
         delete from channels where id = 9; delete from sellers where id = 9000; delete from users where id = 900;
         update claims set memo = 'last' where id = 1",
    ] {
        rig.step(change);
    }
    assert_eq!(rig.request("verify").gap, None);
}

#[test]
fn a_batch_takes_one_query_for_each_entry_and_reads_a_shared_row_once() {
    let rig = rig(900).started();
    rig.db.run("create extension pg_stat_statements");
    let reads = |what: &str, table: &str| {
        let ours = "dbid = (select oid from pg_database where datname = current_database()) and query like 'select%\"ip:keys\"%'";
        rig.db.number(&format!(
            "select coalesce(sum({what}), 0) from pg_stat_statements where {ours} and query like '%\"{table}%'"
        ))
    };
    let mut costs = Vec::new();
    for (seller, claims) in [(1500, 3), (1501, 400)] {
        rig.step(&format!(
            "update orders set seller_id = {seller} where id <= {claims}"
        ));
        rig.request("verify");
        let before = (reads("calls", ""), reads("rows", "sellers"));
        rig.db.run(&format!(
            "update sellers set name = 'renamed' where id = {seller}"
        ));
        eventually("the batch", || {
            search::document(&rig.alias, "1")["seller"]["name"] == "renamed"
        });
        costs.push((
            reads("calls", "") - before.0,
            reads("rows", "sellers") - before.1,
        ));
    }
    // 17 entries, two of them with aggregates.
    assert_eq!(costs, [(19, 1), (19, 1)]);
}

fn status_time(rig: &Rig, id: &str) -> Value {
    search::document(&rig.alias, id)["status_changed_at"].take()
}

#[test]
fn day_nine_stays_day_nine() {
    let rig = rig(50);
    rig.db.run("update claims set modified_at = now() - interval '9 days'; update status_times set at = now() - interval '9 days'");
    let rig = rig.started();
    let topic = rig.names().changes_topic();
    let recorded = kafka::record(&topic);
    rig.step("update claims set fault_party = 'carrier', modified_at = now()");

    for status in ["collecting", "rejected"] {
        let before = status_time(&rig, "5");
        rig.db.run(&format!(
            "update claims set status = '{status}' where id = 5"
        ));
        eventually("the clock", || {
            status_time(&rig, "5") != before
                && search::document(&rig.alias, "5")["status"] == status
        });
    }
    let moved = status_time(&rig, "5");
    assert_eq!(
        rig.db.text(&format!(
            "select '{}' > max(modified_at) from claims",
            moved.as_str().unwrap()
        )),
        "t"
    );
    rig.step(&format!(
        "update status_times set at = '{}' where id = '5'",
        moved.as_str().unwrap()
    ));

    let read = rig.metric("events_total");
    let events = recorded();
    events
        .iter()
        .rev()
        .for_each(|event| kafka::produce(&topic, event.as_bytes()));
    eventually("the replay", || {
        rig.metric("events_total") == read + events.len() as f64
    });
    rig.request("verify");
    rig.equal();

    let first = rig.live();
    rig.request("rebuild");
    rig.until("the cut-over", |status| {
        status.live.as_ref().unwrap().index != first
    });
    rig.assert_sweep_finds_nothing();
    rig.equal();
}

#[test]
fn rows_past_their_retention_leave_the_index() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, at timestamptz);
         insert into t values (1, now()), (2, now() - interval '2 days'), (3, null)",
        "[{name: t, table: t, columns: [id], retention: {column: at, keep: 1d}}]",
        "select id::text, jsonb_build_object('id', id) as document from t where at is null or at > now() - interval '1 day'",
    );
    let rig = rig.started();
    rig.step("update t set at = now() - interval '1 day' * (2 - id) * 3 where id < 3");
    rig.step("insert into t values (4, now() - interval '1 day' + interval '15 seconds')");
    eventually("its time to pass", || {
        rig.db
            .number(&format!("select count(*) from ({}) e", rig.expected))
            == 2
    });
    assert_eq!(rig.equal(), 2);
    assert_eq!(rig.status().sweep, None);
}
