//! PostgreSQL.

use super::*;

fn private(settings: &[&str]) -> Rig {
    Rig::on(Server::private(settings)).workload("catalog", 500)
}

#[test]
#[ignore = "make chaos"]
fn it_is_restored_from_a_dump() {
    let mut rig = private(&[]).started();
    let (live, dump) = (rig.live(), run("pg_dump", &[&rig.db.uri], "").ok());
    rig.step("update products set name = 'lost' where id < 30; delete from products where id < 10");
    let restored = Server::private(&[]);
    restored
        .open("postgres")
        .run(&format!("create database {}", rig.database));
    (rig.db, rig.server) = (restored.open(&rig.database), restored);
    rig.db.psql(&dump);
    rig.secret("db", json!({"uri": rig.db.uri}));
    says(&rig, "Serving", &["SourceReplaced"]);
    rig.step("update products set name = 'restored' where id = 1");
    rig.recovered();
    assert_ne!(rig.live(), live);
}

#[test]
#[ignore = "make chaos"]
fn the_password_is_rotated() {
    let rig = private(&[]);
    let uri = |password: &str| json!({"uri": format!("postgresql://app:{password}@{}", rig.db.uri.split_once('@').unwrap().1)});
    let (first, second) = (uri("first"), uri("second"));
    rig.db
        .run("create role app superuser login password 'first'");
    rig.secret("db", first);
    let rig = rig.started();
    let live = rig.live();
    rig.db.run("alter role app password 'second'; select pg_terminate_backend(pid) from pg_stat_activity where usename = 'app'");
    rig.db.run("update products set name = 'meanwhile'");
    says(&rig, "Ready", &["SourceLoginFailed"]);
    rig.secret("db", second);
    rig.recovered();
    assert_eq!(rig.live(), live);
}

#[test]
#[ignore = "make chaos"]
fn the_replica_is_away() {
    let rig = private(&[]).with_replica().started();
    let writers = steady_writes(&rig, 500);
    rig.standby.as_ref().unwrap().control("crash");
    says(&rig, "Serving", &["ReplicaUnavailable"]);
    rig.standby.as_ref().unwrap().control("start");
    drop(writers);
    assert_eq!(rig.recovered().gap, None);
}

fn write_other_tables(rig: &Rig) {
    rig.db.run("create table if not exists other (body text); insert into other select repeat('x', 1000) from generate_series(1, 100000)");
}

#[test]
#[ignore = "make chaos"]
fn the_slot_advances_when_idle_keeps_a_budget_and_is_replaced_when_invalid() {
    let rig = private(&["wal_keep_size=0"])
        .with(json!({"source": {"postgres": {"slot": {"walBudget": "64Mi"}}}}))
        .started();
    let retained = || {
        rig.db.number(
            "select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0) from pg_replication_slots",
        ) >> 20
    };
    write_other_tables(&rig);
    eventually("the slot to advance", || retained() < 16);
    assert_eq!(rig.recovered().gap, None);

    stack(&["kill", "connect"]);
    write_other_tables(&rig);
    rig.db.run("update products set name = 'unseen'");
    says(&rig, "SlotHealthy", &["OverBudget"]);
    says(&rig, "SlotHealthy", &["SlotLost"]);
    write_other_tables(&rig);
    assert_eq!(retained(), 0);
    stack(&["start", "connect"]);
    rig.recovered();

    rig.patch(json!({"source": {"postgres": {"slot": null}}}));
    rig.server.set("max_slot_wal_keep_size", "16MB");
    stack(&["kill", "connect"]);
    rig.db.run("update products set name = 'unseen again'");
    write_other_tables(&rig);
    rig.db.run("checkpoint");
    says(&rig, "SlotHealthy", &["SlotLost"]);
    stack(&["start", "connect"]);
    rig.recovered();
}

#[test]
#[ignore = "make chaos"]
fn one_transaction_changes_a_million_rows() {
    let rig = Rig::on(Server::private(&[])).schema(
        "create table p (id int primary key); insert into p select generate_series(0, 9999);
         create table c (id int primary key, p_id int references p); create index on c (p_id)",
        "[{name: p, table: p, columns: [id]}, {name: c, table: c, aggregates: {n: 'count(*)'}}]",
        "select id::text, jsonb_build_object('id', id, 'n', (select count(*) from c where p_id = p.id)) as document from p",
    );
    let rig = rig.started();
    rig.db
        .run("insert into c select n, n / 100 from generate_series(0, 999999) n");
    within(4 * PATIENCE, "every event", || {
        Some(rig.metric("events_total"))
            .filter(|events| *events >= 1e6)
            .ok_or("fewer".into())
    });
    assert_eq!(rig.recovered().gap, None);
    let peak = rig.indexers()[0].megabytes("VmHWM");
    println!("the indexer's peak: {peak:.0} MB");
    assert!(peak < 100.0);
}
