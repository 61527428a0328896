//! The races that the ticket exists for.

use super::*;
use crate::races;

#[test]
fn four_consumers_agree_on_thirty_hot_products() {
    races::race_on_hot_products(Server::shared_mysql(), catalog::edit_in_mysql);
}

#[test]
fn a_commit_held_by_a_semi_synchronous_wait_is_waited_for() {
    let rig = items_on(Server::private_mysql(&[])).started();
    rig.db.run("set global rpl_semi_sync_source_timeout = 3600000, global rpl_semi_sync_source_enabled = on");

    let application = rig.db.another();
    let commit =
        std::thread::spawn(move || application.run("update items set name = 'held' where id = 1"));
    eventually("the event to be read", || rig.metric("events_total") >= 1.0);
    assert_eq!(rig.db.text("select name from items where id = 1"), "a");
    eventually("the indexer to act", || {
        rig.metric("retries_total") > 0.0 || rig.metric("commit_to_index_seconds_count") > 0.0
    });
    rig.db.run("set global rpl_semi_sync_source_enabled = off");
    commit.join().unwrap();
    assert_eq!(rig.recovered().gap, None);
}

#[test]
fn a_paused_replica_delays_changes_and_loses_none() {
    let rig = items_on(Server::private_mysql(&[]))
        .with_replica()
        .started();
    let replica = rig.standby.as_ref().unwrap().admin();
    replica.run("stop replica sql_thread");
    rig.db
        .run("update items set name = 'last' where id = 1; delete from items where id = 2");
    eventually("an event to be read", || rig.metric("events_total") > 0.0);
    mentions(
        &rig.reason("Serving", "ReplicaBehind"),
        &["source.mysql.replicaFallback"],
    );
    replica.run("start replica sql_thread");
    assert_eq!(rig.recovered().gap, None);
}
