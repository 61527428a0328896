//! `changedAt` through changes of key and of name.

use fastrand::Rng;

use crate::harness::*;

/// The table `times` says when each row's status changed, by a column that is no key.
fn rig(table: &str) -> Rig {
    let schema = format!(
        "{table}; insert into t select n, 1, n, 'new', '2020-01-01'::date + n from generate_series(1, 40) n;
         create table times as select token, created as at from t"
    );
    let tables = "[{name: t, table: t, columns: [token], changedAt: {since: {column: status, initial: created}}}]";
    let expected = "select to_json(array[id::text, region::text])::text as id,
        jsonb_build_object('token', token, 'since', at) as document from t join times using (token)";
    Rig::new()
        .schema(&schema, tables, expected)
        .unprivileged()
        .with(json!({"consumers": 2}))
        .started()
}

const TABLE: &str = "create table t (id int, region int, token int, status text, created timestamptz, primary key (id, region))";

/// Runs an update that must start the clock of the row with this token, which then has this id.
fn tick(rig: &Rig, sql: &str, token: u32, id: &str) {
    let before = rig.db.text("select to_json(clock_timestamp()) #>> '{}'");
    rig.db.run(sql);
    let id =
        percent_encoding::utf8_percent_encode(id, percent_encoding::NON_ALPHANUMERIC).to_string();
    let since = within(PATIENCE, "the clock", || {
        let since = search::document(&rig.alias, &id)["since"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if since > before {
            Ok(since)
        } else {
            Err(since)
        }
    });
    rig.step(&format!(
        "update times set at = '{since}' where token = {token}"
    ));
}

#[test]
fn a_clock_follows_its_row_to_another_key_and_another_name() {
    let mut rig = rig(TABLE);
    rig.step("update t set region = 2");
    rig.step("update t set id = id + 100 where id > 20");
    rig.step("update t set id = -id where id > 100; update t set id = 100 - id where id < 0; update t set id = id + 1000 where id > 200");
    rig.step("update t set id = -1 where id = 5; update t set id = 5 where id = 6; update t set id = 6 where id = -1");
    for _ in 0..5 {
        rig.db.run("update t set id = id + 1000 where id > 100");
    }
    tick(
        &rig,
        "update t set region = 3, status = 'paid' where id = 1",
        1,
        r#"["1","3"]"#,
    );
    tick(
        &rig,
        "update t set status = 'paid' where id = 2; update t set region = 3 where id = 2",
        2,
        r#"["2","3"]"#,
    );
    tick(
        &rig,
        "delete from t where id = 3; insert into t values (4, 9, 3, 'new')",
        3,
        r#"["4","9"]"#,
    );
    rig.assert_sweep_finds_nothing();

    let first = rig.live();
    rig.db.run("alter table t rename status to state");
    let mut tables = rig.spec["tables"].clone();
    tables[0]["changedAt"]["since"]["column"] = "state".into();
    rig.patch(json!({"tables": tables}));
    rig.until("the cut-over", |status| {
        status.live.as_ref().unwrap().index != first
    });
    rig.recovered();

    rig.db
        .run("alter table t drop constraint t_pkey, add primary key (token)");
    rig.reason("SourceValid", "PlanOutdated");
    rig.cli(&["rebuild"]).ok();
    rig.expected = rig.expected.replace(
        "to_json(array[id::text, region::text])::text",
        "token::text",
    );
    rig.recovered();
}

/// Six rows share nine keys, so a key is often taken again before its last change is read.
#[test]
fn clocks_follow_rows_that_change_keys_at_random() {
    let rig = rig(TABLE);
    let mut random = Rng::with_seed(setting("SEED", 1));
    let mut change_of_key = || {
        let (token, id, region) = (random.u8(1..=6), random.u8(1..=3), random.u8(1..=3));
        let is_free = format!("not exists (select from t where (id, region) = ({id}, {region}))");
        format!("update t set id = {id}, region = {region} where token = {token} and {is_free};")
    };
    for _ in 0..setting("BURSTS", 5) {
        for statements in [1, 3, 1, 1, 6, 1, 2, 1] {
            rig.db
                .run(&(0..statements).map(|_| change_of_key()).collect::<String>());
        }
        rig.equal();
    }
    rig.assert_sweep_finds_nothing();
}

#[test]
fn a_clock_follows_its_row_to_another_partition() {
    let rig = rig(&format!(
        "{TABLE} partition by list (region);
         create table t1 partition of t for values in (1); create table t2 partition of t for values in (2);
         create table t3 partition of t default"
    ));
    rig.step("update t set region = 2 where id > 1");
    for region in [3, 1, 2, 4] {
        rig.db
            .run(&format!("update t set region = {region} where id > 1"));
    }
    rig.step("update t set region = 1 where id > 1; update t set region = 2 where id > 1");
    tick(
        &rig,
        "update t set region = 2, status = 'paid' where id = 1",
        1,
        r#"["1","2"]"#,
    );
    rig.assert_sweep_finds_nothing();
}

#[test]
fn a_null_that_debezium_hides_still_ticks() {
    let rig = rig(TABLE);
    tick(
        &rig,
        "update t set status = null where id = 1",
        1,
        r#"["1","1"]"#,
    );
    rig.db
        .run("alter table t add constraint given not null status not valid");
    rig.settled();
    tick(
        &rig,
        "update t set status = '' where id = 1",
        1,
        r#"["1","1"]"#,
    );
    rig.step("update t set token = token where id = 2");
}

#[test]
fn a_value_that_is_only_spelt_anew_keeps_its_time() {
    let rig = Rig::new().schema(
        "create type state as enum ('live', 'off');
         create table t (id int primary key, state state, price numeric(10, 1), created timestamptz);
         insert into t values (1, 'live', 5, '2020-01-01')",
        "[{name: t, table: t, changedAt: {a: {column: state, initial: created}, b: {column: price, initial: created}}}]",
        "select id::text, jsonb_build_object('a', created, 'b', created) as document from t",
    );
    let rig = rig.unprivileged().started();
    rig.db.run("alter table t alter price type numeric(12, 2); alter type state rename value 'live' to 'published'");
    assert_eq!(rig.settled().sweep.unwrap().estimated_clocks, 0);
}
