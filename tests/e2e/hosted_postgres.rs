//! PostgreSQL as Patroni and the cloud providers run it.

use crate::harness::*;

fn check(rig: &Rig, more: &[&str]) -> Ran {
    run(
        "indexpipe",
        &[
            &["check", "-f", "-", "--db", &rig.unprivileged_uri(&rig.db)],
            more,
        ]
        .concat(),
        rig.manifest(),
    )
}

fn uri_on(server: &Server, rig: &Rig) -> String {
    rig.unprivileged_uri(&server.open(&rig.database))
}

fn configure_patroni(change: serde_json::Value) {
    assert_eq!(
        http(
            "PATCH",
            &format!("{}/config", env("PATRONI_URL")),
            change.to_string()
        )
        .0,
        200
    );
}

/// Patroni reads the server's slots again once it has made one, as it does for a standby that joins.
fn have_patroni_look() {
    configure_patroni(
        json!({"slots": {format!("standby_{}", fastrand::u32(..)): {"type": "physical"}}}),
    );
}

#[test]
fn on_14_patroni_drops_the_slot_until_it_is_told_to_ignore_it() {
    let rig = Rig::on(Server::patroni())
        .workload("catalog", 100)
        .unprivileged()
        .started();
    assert_eq!(rig.db.number("show server_version_num") / 10_000, 14);
    let connector = format!("/connectors/{}", rig.names().connector());
    let stop_connector = || {
        rig.patch(json!({"suspend": true}));
        rig.until("the edit to be seen", |_| true);
        connect("PUT", &format!("{connector}/stop"), "");
        eventually("the slot to have no reader", || !rig.db.is_slot_read());
    };
    stop_connector();
    have_patroni_look();
    mentions(
        &rig.reason("SlotHealthy", "SlotLost"),
        &["Patroni", "ignore_slots"],
    );
    rig.db.run("update products set name = 'unseen'");

    configure_patroni(
        json!({"ignore_slots": [{"name": rig.names().database_object(), "type": "logical"}]}),
    );
    rig.patch(json!({"suspend": null}));
    mentions(&rig.recovered().gap.unwrap().cause, &["ignore_slots"]);

    let gaps = rig.gaps();
    eventually("a stored position", || {
        connect("GET", &format!("{connector}/offsets"), "").1["offsets"][0].is_object()
    });
    stop_connector();
    rig.db.run("update products set name = 'kept'");
    rig.db
        .run("select pg_create_logical_replication_slot('stranger', 'pgoutput')");
    have_patroni_look();
    eventually("Patroni to drop a slot that it does not know", || {
        rig.db.slots() == 1
    });
    rig.patch(json!({"suspend": null}));
    assert_eq!(rig.recovered().gap.unwrap().count, gaps);
    drop(rig);
    stack(&["stop", "patroni"]);
}

#[test]
fn after_a_failover_a_replica_counts_at_once_unless_it_follows_the_old_primary() {
    let mut rig = Rig::on(Server::private(&[])).items(1);
    let [promoted, follower, left_behind] = [(); 3].map(|()| rig.server.standby());
    follower.control("stop");
    promoted.control("promote");
    // The old primary goes on, and commits the same transaction ids as the new one.
    rig.db.run("do $$ begin for n in 1..500 loop perform pg_logical_emit_message(true, 'a'::text, 'b'::text); commit; end loop; end $$");
    follower.set_offline("primary_conninfo", &promoted.uri);
    follower.control("start");
    let old_primary = std::mem::replace(&mut rig.server, promoted);
    rig.db = rig.server.open(&rig.database);

    check(&rig, &["--replica", &uri_on(&follower, &rig)]).ok();
    let shown =
        Db::new(&uri_on(&follower, &rig)).number("select timeline_id from pg_control_checkpoint()");
    assert_eq!(shown, 1, "the replica must still show the old timeline");
    mentions(
        &check(&rig, &["--replica", &uri_on(&left_behind, &rig)]).text,
        &["has not replayed"],
    );
    eventually("no view to be left", || {
        rig.db
            .number("select count(*) from pg_class where relname ~ '^indexpipe_witness'")
            == 0
    });
    drop(old_primary);
}

/// Has a function of this database fail, as Aurora is reported to.
fn withdraw(db: &Db, name: &str, arguments: &str, returns: &str) {
    db.run(&format!(
        "alter function pg_catalog.{name}({arguments}) rename to withdrawn_{name};
         create function pg_catalog.{name}({arguments}) returns {returns} language plpgsql
         as $$ begin raise feature_not_supported using message = 'Function {name}() is not supported'; end $$"
    ));
}

#[test]
fn a_server_without_wal_files_or_replay_positions_will_do() {
    let rig = Rig::new().items(20);
    withdraw(&rig.db, "pg_walfile_name", "pg_lsn", "text");
    withdraw(&rig.db, "pg_last_wal_replay_lsn", "", "pg_lsn");
    withdraw(&rig.db, "pg_control_recovery", "", "record");
    rig.db
        .run("revoke select on pg_stat_wal_receiver from public");
    let replica = rig.unprivileged_uri(&Db::new(&format!(
        "{}/{}",
        env("PG_REPLICA_URI"),
        rig.database
    )));
    let pasted = format!(
        "{}?schema=public&gssencmode=disable&connection_limit=3",
        rig.unprivileged_uri(&rig.db)
    );
    rig.secret("db", json!({"uri": pasted, "replica": replica}));
    let rig = rig
        .with(json!({"source": {"postgres": {"replicaUri": {"secret": "db", "key": "replica"}}}}))
        .started();
    rig.step("update items set name = 'read on the replica'");
    check(&rig, &["--replica", &replica]).ok();
    assert_eq!(rig.db.slots(), 1, "check has left a slot");
}

#[test]
fn check_tries_each_call() {
    let rig = Rig::new().items(1);
    withdraw(&rig.db, "pg_current_wal_lsn", "", "pg_lsn");
    withdraw(&rig.db, "pg_drop_replication_slot", "name", "void");
    let refusal = check(&rig, &[]);
    assert_eq!(refusal.code, 1);
    mentions(
        &refusal.text,
        &["measure the slot", "pg_current_wal_lsn() is not supported"],
    );
    check(&rig, &["--schema-only"]).ok();
    eventually("no slot to be left", || rig.db.slots() == 0);
}

#[test]
fn each_providers_users_get_a_fix_that_they_can_apply() {
    let rig = Rig::on(Server::private(&["wal_level=replica"])).items(1);
    // Aurora refuses such calls until wal_level is logical.
    withdraw(&rig.db, "pg_control_system", "", "record");
    rig.db
        .run(&format!("alter role {} noreplication", rig.database));
    for (role, fixes) in [
        (
            "rds_replication",
            ["rds.logical_replication", "GRANT rds_replication TO"],
        ),
        (
            "cloudsqlsuperuser",
            ["cloudsql.logical_decoding", "REPLICATION;"],
        ),
        (
            "azure_pg_admin",
            ["server parameter wal_level", "REPLICATION;"],
        ),
        ("supabase_admin", ["Supabase", "REPLICATION;"]),
        ("nobody", ["postgresql.conf", "REPLICATION;"]),
    ] {
        rig.db.run(&format!("create role {role}"));
        let said = check(&rig, &[]).text;
        mentions(&said, &fixes);
        assert!(!said.contains("ALTER SYSTEM"), "{said}");
        rig.db.run(&format!("drop role {role}"));
    }
}
