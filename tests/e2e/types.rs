//! Key types as Debezium really encodes them, column types as `to_json` gives them, and any legal name.

use crate::{
    harness::*,
    key_types::{EXTRA_TYPES, KEYS},
};

/// Each key joins a table of its own to the root, so an event finds its document only if its key is read right.
#[test]
fn every_key_type_leads_from_an_event_to_its_document() {
    let rig = Rig::new();
    rig.db.run(&format!("{EXTRA_TYPES} create table root (id int primary key); insert into root values (0), (1), (2)"));
    let (mut tables, mut fields) = (
        vec![json!({"name": "root", "table": "root", "columns": ["id"]})],
        Vec::new(),
    );
    for (n, (ty, values)) in KEYS.iter().enumerate() {
        rig.db.run(&format!(
            "create table t{n} (k {ty} primary key, v int); alter table root add k{n} {ty}"
        ));
        for (id, value) in values.iter().enumerate() {
            rig.db.run(&format!(
                "update root set k{n} = $v${value}$v$ where id = {id}"
            ));
        }
        tables.push(
            json!({"name": format!("t{n}"), "table": format!("t{n}"), "join": {"k": format!("k{n}")}, "value": "v"}),
        );
        fields.push(format!("'t{n}', (select v from t{n} where k = k{n})"));
    }
    let expected = format!(
        "select id::text, jsonb_build_object('id', id, {}) as document from root",
        fields.join(", ")
    );
    let rig = rig
        .schema("", &json!(tables).to_string(), &expected)
        .started();
    for (n, (ty, _)) in KEYS.iter().enumerate() {
        rig.step(&format!(
            "insert into t{n} select k{n}, id from root -- {ty}"
        ));
        assert_eq!(rig.gaps(), 0, "{ty}");
    }
    rig.step(
        &(0..KEYS.len())
            .map(|n| format!("delete from t{n} where v > 0;"))
            .collect::<String>(),
    );
    assert_eq!(rig.request("verify").gap, None);
}

#[test]
fn a_composite_id_of_many_types_is_written_and_deleted_under_one_spelling() {
    let keys: Vec<_> = KEYS.iter().step_by(2).collect();
    let each =
        |part: &dyn Fn(usize) -> String| (0..keys.len()).map(part).collect::<Vec<_>>().join(", ");
    let (columns, names) = (
        each(&|n| format!("k{n} {}", keys[n].0)),
        each(&|n| format!("k{n}")),
    );
    let rig = Rig::new().schema(
        &format!("{EXTRA_TYPES} create table t ({columns}, n int, primary key ({names}))"),
        "[{name: t, table: t, fields: {v: n}}]",
        &format!(
            "select to_json(array[{}])::text as id, jsonb_build_object('v', n) as document from t",
            each(&|n| format!("k{n}::text"))
        ),
    );
    let rig = rig.started();
    for row in 0..3 {
        rig.step(&format!(
            "insert into t values ({}, {row})",
            each(&|n| format!("$v${}$v$", keys[n].1[row]))
        ));
    }
    rig.step("update t set k1 = 1.100 where n = 0");
    rig.step("delete from t");
    assert_eq!(rig.gaps(), 0);
}

/// A type, and two values of it.
const COLUMNS: [(&str, &str, &str); 29] = [
    ("numeric", "1.0", "1.00"),
    ("float8", "0.30000000000000004", "0.3"),
    ("boolean", "true", "false"),
    ("money", "1.5", "-2"),
    ("char(3)", "a", "b"),
    ("\"char\"", "a", "b"),
    ("name", "a", "b"),
    ("bit(3)", "101", "001"),
    ("varbit", "01", "001"),
    ("timetz", "04:05+09", "19:05+00"),
    ("timestamp", "2026-01-01", "2026-01-01 00:00:00.000001"),
    ("interval", "1 day", "24 hours"),
    ("json", "{\"a\": 1,\n \"a\": 2}", "{\"a\": [1]}"),
    ("jsonb", "{\"a\": {\"b\": 12345678901234567890}}", "3"),
    ("xml", "<a/>", "<b/>"),
    ("bytea", "\\x00", "\\x0000"),
    ("int[]", "{{1,2},{3,4}}", "{{1,9},{3,4}}"),
    ("time", "00:00", "24:00"),
    ("text[]", "{a,NULL}", "{a,\"NULL\"}"),
    ("numeric[]", "{1.0}", "{1.00}"),
    ("timestamptz[]", "{2026-01-01}", "{}"),
    ("mood[]", "{sad}", "{\"so, so\"}"),
    ("pair", "(1,a)", "(1,b)"),
    ("pair[]", "{\"(1,a)\"}", "{\"(2,a)\"}"),
    ("hstore", "a=>1", "a=>NULL"),
    ("point", "(1,2)", "(1,3)"),
    ("tsvector", "a b", "a c"),
    ("tstzrange", "[2026-01-01,)", "empty"),
    ("int4multirange", "{[1,2)}", "{}"),
];

#[test]
fn every_column_type_looks_as_to_json_gives_it_and_no_change_is_skipped() {
    let each = |part: &dyn Fn(usize) -> String| {
        (0..COLUMNS.len()).map(part).collect::<Vec<_>>().join(", ")
    };
    let rig = Rig::new().schema(
        &format!(
            "{EXTRA_TYPES} create table t (id int primary key, {})",
            each(&|n| format!("c{n} {}", COLUMNS[n].0))
        ),
        &format!(
            "[{{name: t, table: t, columns: [id, {}]}}]",
            each(&|n| format!("c{n}"))
        ),
        "select id::text, to_jsonb(t) as document from t",
    );
    let rig = rig.started();
    let values = each(&|n| format!("$v${}$v$", COLUMNS[n].1));
    rig.step(&format!(
        "insert into t select id, {values} from generate_series(0, {}) id",
        COLUMNS.len()
    ));
    let updates = COLUMNS
        .iter()
        .enumerate()
        .map(|(n, (.., other))| format!("update t set c{n} = $v${other}$v$ where id = {n};"));
    rig.step(&format!(
        "{} insert into t (id) values (-1)",
        updates.collect::<String>()
    ));
    let status = rig.request("verify");
    assert_eq!(
        (status.verification.unwrap().mismatched, status.gap),
        (0, None)
    );
}

#[test]
fn any_legal_name_stays_text() {
    let rig = Rig::new().schema(
        r#"create schema "s,1 ${x}";
           create table "s,1 ${x}"."it's ""(a|b)*"" 표" ("i,d" int primary key, "a\b'" text);
           create table "select" ("from" int primary key, "p.id; --" int, "$1" text)"#,
        r#"[{name: root, table: 's,1 ${x}.it''s "(a|b)*" 표', columns: ["i,d", 'a\b''']},
            {name: 'the "rows"', table: select, join: {"p.id; --": "i,d"}, shape: List, value: '"$1" || '';'''}]"#,
        r#"select "i,d"::text as id, to_jsonb(r) || jsonb_build_object('the "rows"',
               array(select "$1" || ';' from "select" where "p.id; --" = "i,d" order by "from")) as document
           from "s,1 ${x}"."it's ""(a|b)*"" 표" r"#,
    );
    let rig = rig.started();
    rig.step(r#"insert into "s,1 ${x}"."it's ""(a|b)*"" 표" values (1, 'x'), (2, 'y')"#);
    rig.step(r#"insert into "select" values (1, 1, 'z')"#);
    rig.step(r#"update "select" set "p.id; --" = 2"#);
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn a_row_of_ten_megabytes_passes() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, body text)",
        "[{name: t, table: t, columns: [id, body]}]",
        "select id::text, to_jsonb(t) as document from t",
    );
    let rig =
        rig.with(json!({"index": {"mappings": {"properties": {"body": {"type": "text", "index": false}}}}})).started();
    rig.step(
        "insert into t select 1, string_agg(md5(n::text), ' ') from generate_series(1, 320000) n",
    );
    rig.step("update t set body = body || 'more'");
    rig.step("delete from t");
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn what_changes_rows_without_an_event_opens_a_gap() {
    let rig = Rig::new().schema(
        "create type mood as enum ('sad');
         create table t (id int primary key, mood mood, n int) partition by range (id);
         create table low partition of t for values from (0) to (10);
         create table high (like t including all); insert into high values (11, 'sad', 1);
         insert into t values (1, 'sad', 1), (2, 'sad', 2)",
        "[{name: t, table: t, columns: [id, mood, n]}]",
        "select id::text, to_jsonb(t) as document from t",
    );
    let rig = rig.started();
    for silent in [
        "alter type mood rename value 'sad' to 'blue'",
        "alter table t attach partition high for values from (10) to (20)",
        "alter table t alter n type int using n + 1",
        "truncate low",
        "begin; alter table t rename to old; create table t (like old including all); alter table t replica identity full; \
         insert into t values (5, 'blue', 5); commit",
    ] {
        let before = rig.gaps();
        rig.step(silent);
        assert!(
            rig.until("the sweep", |status| status
                .gap
                .as_ref()
                .is_some_and(|gap| !gap.open))
                .gap
                .unwrap()
                .count
                > before
        );
    }
    rig.step("update t set n = 6");
}

#[test]
fn ranges_stay_even_with_uuid_keys_and_with_holes_in_the_ids() {
    use indexpipe::{
        api::DatabaseKind,
        source::{Servers, Uri, ranges},
    };

    let rig = Rig::new();
    let database = Servers {
        primary: Uri::parse(DatabaseKind::Postgres, &rig.db.uri, None).unwrap(),
        replica: None,
    }
    .open(1, "tests")
    .unwrap();
    for (table, key) in [
        ("uuids", "md5(n::text)::uuid"),
        ("holes", "n + (n / 7000)::numeric ^ 3 * 1e15"),
    ] {
        rig.db.run(&format!("create table {table} as select {key} as id from generate_series(1, 25000) n; alter table {table} add primary key (id)"));
        let entries: Vec<_> =
            serde_json::from_value(json!([{"name": "t", "table": table, "columns": ["id"]}]))
                .unwrap();
        let (plan, mut after, mut sizes) = (
            block(database.inspection().draft(&entries, None))
                .unwrap()
                .plan,
            None,
            Vec::new(),
        );
        while after.is_some() || sizes.is_empty() {
            let range = block(ranges::next(
                &database,
                &plan,
                &plan.nodes[0].table,
                &plan.range_key,
                after,
                6000,
            ))
            .unwrap();
            sizes.push(
                block(ranges::ids(&database, &plan, &range, 100_000))
                    .unwrap()
                    .0
                    .len(),
            );
            after = range.until;
        }
        assert_eq!(sizes, [6000, 6000, 6000, 6000, 1000]);
    }
}
