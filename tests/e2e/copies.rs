//! The Secret comes to lead to a copy of the database, or to another one that looks alike.

use indexpipe::api::Status;

use crate::harness::*;

const ROWS: u32 = 3000;

fn has_reason(status: &Status, kind: &str, reason: &str) -> bool {
    status
        .condition(kind)
        .is_some_and(|condition| condition.reason == reason)
}

/// Gives the message that asks.
#[track_caller]
fn asks_a_person(rig: &Rig) -> String {
    let status = rig.until("a request for approval", |status| {
        assert!(
            status
                .sweep
                .as_ref()
                .is_none_or(|sweep| sweep.repaired == 0),
            "the live index was swept"
        );
        has_reason(status, "Ready", "AwaitingApproval")
    });
    assert!(
        has_reason(&status, "Serving", "SourceReplaced"),
        "{status:?}"
    );
    status.condition("Ready").unwrap().message.clone()
}

/// A physical copy that has been promoted. It has the identity of the rig's own server.
fn promoted_copy(rig: &Rig) -> (Server, Db) {
    let server = rig.server.standby();
    let db = server.open(&rig.database);
    let has_all_rows = || db.try_rows("select count(*) from items") == Ok(vec![ROWS.to_string()]);
    let marker = format!("select 1 from {}.marker", rig.names().database_object());
    let has_our_tables =
        || !db.is_mysql() || db.try_rows(&marker).is_ok_and(|rows| !rows.is_empty());
    eventually("the copy to be whole", || {
        has_all_rows() && has_our_tables()
    });
    server.control("promote");
    (server, db)
}

/// `is_clean` tells whether the pipeline has left nothing in a database.
fn a_scrubbed_copy_is_not_believed(rig: Rig, is_clean: impl Fn(&Rig, &Db) -> bool) {
    let live = rig.live();
    let finish_watching = search::watch_alias(&rig.alias);
    let (_server, copy) = promoted_copy(&rig);
    copy.run("delete from items where id > 100");

    rig.point_at(&copy);
    copy.run("update items set name = 'scrubbed'");
    mentions(&asks_a_person(&rig), &["differ"]);
    assert_eq!(rig.equal(), i64::from(ROWS));

    rig.db
        .run("update items set name = 'meanwhile' where id <= 1000");
    rig.point_at(&rig.db);
    rig.recovered();
    rig.step("update items set name = 'later' where id = 1");
    assert_eq!(finish_watching(), [[live]]);
    eventually("the copy to be left clean", || is_clean(&rig, &copy));
    rig.until("no warning", |status| status.warnings.is_empty());
}

#[test]
fn a_scrubbed_copy_of_postgresql_is_no_failover() {
    let rig = Rig::on(Server::private(&[])).items(ROWS).started();
    a_scrubbed_copy_is_not_believed(rig, |_, copy| copy.published() == 0);
}

#[test]
fn a_scrubbed_copy_of_mysql_is_no_failover() {
    let schema = format!(
        "create table items (id int primary key, name text); set cte_max_recursion_depth = {ROWS};
         insert into items with recursive s (n) as (select 1 union all select n + 1 from s where n < {ROWS})
         select n, concat('item ', n) from s"
    );
    let expected = "select id, json_object('id', id, 'name', name) from items";
    let rig = Rig::on(Server::private_mysql(&[]));
    let rig = rig
        .schema(
            &schema,
            "[{name: item, table: items, columns: [id, name]}]",
            expected,
        )
        .started();
    a_scrubbed_copy_is_not_believed(rig, |rig, copy| {
        copy.run(&format!(
            "show databases like '{}'",
            rig.names().database_object()
        ))
        .is_empty()
    });
}

/// As when a host name is pointed elsewhere. The indexers reconnect by themselves, before the operator has looked.
#[test]
fn a_copy_behind_the_same_address_gets_no_write_through_and_can_be_approved() {
    let rig = Rig::on(Server::private(&[])).items(ROWS);
    let tunnel = Tunnel::to(rig.server.port);
    rig.point_at(&Db::new(&rig.db.uri.replace(
        &format!(":{}/", rig.server.port),
        &format!(":{}/", tunnel.port),
    )));
    let mut rig = rig.started();
    let (server, copy) = promoted_copy(&rig);
    copy.run("update items set name = 'scrubbed' where id % 7 = 0");

    // The indexers have events in hand, for which they would read the copy's rows.
    let indexers = rig.indexers();
    indexers.iter().for_each(|pod| pod.signal("STOP"));
    let topic = rig.names().changes_topic();
    let written = kafka::written(&topic);
    rig.db
        .run("update items set price = -1 where id = 7; update items set price = 7 where id = 7");
    eventually("the events", || kafka::written(&topic) == written + 2);
    tunnel.lead_to(server.port);
    indexers.iter().for_each(|pod| pod.signal("CONT"));
    asks_a_person(&rig);
    assert_eq!(rig.equal(), i64::from(ROWS));

    rig.cli(&["promote"]).ok();
    rig.db = copy;
    rig.recovered();
    rig.step("update items set name = 'later' where id = 1");
    rig.delete();
    rig.ends_clean();
}

/// As in a blue-green switch. Nothing reads the former primary's slot any more, so it must not stay.
#[test]
fn a_promoted_standby_that_hardly_differs_needs_nobody_and_the_former_slot_goes() {
    let mut rig = Rig::on(Server::private(&[])).items(ROWS).started();
    let live = rig.live();
    let (_server, copy) = promoted_copy(&rig);
    copy.run("update items set name = 'new' where id % 20 = 0");
    let former = std::mem::replace(&mut rig.db, copy);
    rig.point_at(&rig.db);
    rig.recovered();
    assert_eq!(rig.live(), live);
    eventually("the former primary to be left clean", || {
        former.published() == 0
    });
    rig.delete();
    rig.ends_clean();
}

#[test]
fn another_database_of_the_same_size_needs_approval_unless_it_has_the_same_content() {
    let mut rig = Rig::new().items(500).started();
    let live = rig.live();
    let other = rig.other_items(500);
    other.run("update items set id = id + 1000");
    rig.point_at(&other);
    let status = rig.until("a decision", |status| {
        has_reason(status, "Ready", "AwaitingApproval")
            || status.live.as_ref().unwrap().index != live
    });
    assert_eq!(search::behind(&rig.alias), [live.as_str()], "{status:?}");

    // An approval that was left behind names no later revision, which may be of a third database.
    let approved = status.shadow.unwrap().revision.unwrap();
    rig.secret("db", json!({"uri": rig.unprivileged_uri(&rig.db)}));
    rig.until("the shadow to go", |status| {
        status.shadow.is_none() && has_reason(status, "Ready", "Serving")
    });
    eventually("its index to go", || {
        search::call("GET", &format!("{}-{approved}*", rig.alias), "") == json!({})
    });
    rig.patch(json!({"cutover": {"approve": approved}}));
    rig.point_at(&other);
    let status = rig.until("a decision", |status| {
        has_reason(status, "Ready", "AwaitingApproval")
            || status.live.as_ref().unwrap().index != live
    });
    assert_eq!(search::behind(&rig.alias), [live.as_str()], "{status:?}");

    // It now has what a restore would have.
    other.run("update items set id = id - 1000");
    rig.cli(&["verify"]).ok();
    rig.db = other;
    rig.until("the cut-over", |status| {
        status.live.as_ref().unwrap().index != live
    });
    rig.recovered();
}
