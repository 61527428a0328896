//! The server, its log and the connector's memory of it are lost.

use indexpipe::api::Status;

use super::*;

/// With these settings, a crash loses transactions that are in the binlog already.
const NOT_DURABLE: [&str; 2] = ["sync_binlog=0", "innodb_flush_log_at_trx_commit=0"];

fn crash_under_writes(rig: &Rig) {
    let writers = edits(rig, 100);
    writers.wait_for_more(40);
    rig.server.control("crash");
    rig.reason("Serving", "SourceUnavailable");
    rig.server.control("start");
    writers.wait_for_more(40);
    drop(writers);
    rig.until("the gap", |status| status.gap.is_some());
    rig.recovered();
}

#[test]
fn it_crashes_and_loses_transactions_that_were_indexed() {
    let rig = Rig::on(Server::private_mysql(&NOT_DURABLE))
        .workload("catalog", 100)
        .started();
    crash_under_writes(&rig);
}

#[test]
fn a_replica_of_a_primary_that_is_not_durable_draws_a_warning() {
    let rig = items_on(Server::private_mysql(&NOT_DURABLE))
        .with_replica()
        .started();
    let fix = "SET PERSIST sync_binlog = 1, innodb_flush_log_at_trx_commit = 1;";
    let warns = |status: &Status| status.warnings.iter().any(|warning| warning.contains(fix));
    rig.until("the warning", warns);
    rig.db.run(fix);
    rig.until("the warning to go", |status| !warns(status));
}

#[test]
fn it_crashes_and_then_fails_over_to_a_replica_that_lacks_the_last_transactions() {
    let rig = Rig::on(Server::private_mysql(&[]))
        .workload("catalog", 100)
        .with_replica();
    let mut rig = rig
        .with(json!({"source": {"mysql": {"replicaFallback": true}}}))
        .started();
    crash_under_writes(&rig);

    let (live, replica) = (rig.live(), rig.standby.take().unwrap());
    replica.control("stop");
    for _ in 0..3 {
        rig.step("update products set name = concat('lost ', uuid()) where id < 8; delete from products where id < 4");
    }
    rig.server.control("crash");
    replica.control("start");
    replica.control("promote");
    (rig.db, rig.server) = (replica.open(&rig.database), replica);
    rig.point_at(&rig.db);
    rig.step("update products set name = 'promoted' where id = 11");
    rig.recovered();
    assert_eq!(rig.live(), live, "a failover needs a sweep, not a rebuild");
    rig.step("update products set name = 'streamed'");
}

/// Runs SQL that the connector does not read, and keeps the operator from starting it again.
fn while_stopped(rig: &Rig, sql: &str) {
    rig.db.run(&format!(
        "revoke replication slave on *.* from {}",
        rig.database
    ));
    eventually("the connector to stop reading", || {
        let readers = rig.binlog_readers();
        readers
            .iter()
            .for_each(|id| drop(rig.db.try_rows(&format!("kill {id}"))));
        readers.is_empty()
    });
    rig.db.run(sql);
    rig.until("status to say so", |status| {
        !status.condition("Ready").unwrap().is_true()
    });
    rig.db.run(&format!(
        "grant replication slave on *.* to {}",
        rig.database
    ));
}

#[test]
fn an_outage_costs_no_sweep_unless_the_binlog_is_purged_meanwhile() {
    let rig = items_on(Server::private_mysql(&["binlog_expire_logs_seconds=86400"])).started();
    mentions(&rig.reason("SlotHealthy", "WithinRetention"), &["1d"]);
    while_stopped(&rig, "update items set name = 'kept'");
    assert_eq!(rig.recovered().gap, None);

    while_stopped(
        &rig,
        "update items set name = 'purged'; flush binary logs; purge binary logs before now() + interval 1 day",
    );
    rig.until("the gap", |status| status.gap.is_some());
    rig.recovered();
    rig.step("update items set name = 'streamed'");
}

#[test]
fn a_lost_schema_history_is_made_anew() {
    let rig = items().started();
    let histories = || kafka::topics(&rig.names().history_topic_prefix());
    let lost = histories();
    lost.iter().for_each(|topic| kafka::delete_topic(topic));
    connect(
        "POST",
        &format!(
            "/connectors/{}/restart?includeTasks=true",
            rig.names().connector()
        ),
        "",
    );
    rig.step("alter table items add first_of_all int first; update items set name = 'after'");
    rig.until("the gap", |status| status.gap.is_some());
    rig.recovered();
    eventually("one new topic", || {
        histories().len() == 1 && histories() != lost
    });
    rig.step("update items set name = 'streamed'");
}

#[test]
#[ignore = "make test-mysql"]
fn lost_offsets_and_a_dropped_schema_are_gaps() {
    let rig = items().started();
    let connector = format!("/connectors/{}", rig.names().connector());
    eventually("the offsets to go", || {
        connect("PUT", &format!("{connector}/stop"), "");
        rig.db.run("update items set name = left(uuid(), 8)");
        connect("DELETE", &format!("{connector}/offsets"), "").0 == 200
    });
    rig.until("the gap", |status| status.gap.is_some());
    rig.recovered();
    rig.swept(&format!(
        "drop database {}; update items set name = 'unticketed'",
        rig.names().database_object()
    ));
    rig.step("update items set name = 'streamed'");
}

#[test]
#[ignore = "make test-mysql"]
fn a_write_that_is_kept_out_of_the_log_is_found_by_a_sweep() {
    let rig = items_on(Server::private_mysql(&[])).started();
    rig.db
        .run("set sql_log_bin = 0; update items set name = 'unlogged' where id = 1");
    assert_eq!(rig.request("sweep").sweep.unwrap().repaired, 1);
    rig.equal();
}

#[test]
#[ignore = "make test-mysql"]
fn another_server_gets_a_new_index() {
    let (mut rig, other) = (items().started(), Server::private_mysql(&[]));
    let live = rig.live();
    other
        .admin()
        .run(&format!("create database {}", rig.database));
    let former = std::mem::replace(&mut rig.db, other.open(&rig.database));
    rig.db.run(ITEMS);
    rig.db.run("update items set name = 'moved' where id = 1");
    rig.grant();
    mentions(
        &rig.reason("Ready", "AwaitingApproval"),
        &["another database"],
    );
    assert_eq!(rig.live(), live);
    let shadow = rig.status().shadow.unwrap().revision;
    rig.patch(json!({"cutover": {"approve": shadow}}));
    rig.until("the cut-over", |status| {
        status.live.as_ref().is_some_and(|now| now.index != live)
    });
    assert_ne!(rig.recovered().live.unwrap().index, live);
    rig.step("update items set name = 'streamed'");
    rig.delete();
    rig.ends_clean();
    former.run(&format!(
        "drop database if exists {}",
        rig.names().database_object()
    ));
}

#[test]
#[ignore = "make test-mysql"]
fn its_own_worker_verifies_the_server_and_needs_no_history_topic_behind_a_login() {
    let tls = json!({"ca": key("ca"), "certificate": key("crt"), "key": key("key")});
    let kafka = json!({"bootstrapServers": env("KAFKA_MTLS_BOOTSTRAP"), "tls": tls});
    let rig = items()
        .with_own_worker()
        .with(json!({"kafka": kafka, "source": {"mysql": {"ca": key("ca")}}}));
    rig.secret(
        "keys",
        json!({"ca": pem("ca.crt"), "crt": pem("client.crt"), "key": pem("client.key")}),
    );
    rig.db
        .run(&format!("alter user {} require ssl", rig.database));
    let rig = rig.started();
    rig.step("update items set name = 'streamed'");
    rig.worker().signal("KILL");
    rig.step("update items set name = 'before'; alter table items add extra int first; update items set price = 7");
    rig.recovered();
    assert_eq!(kafka::topics(&rig.names().history_topic_prefix()), [""; 0]);
    rig.delete();
    rig.ends_clean();
}
