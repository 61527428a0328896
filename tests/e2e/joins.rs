//! Joins by array and by expression, with events as Debezium really encodes them.

use crate::{common::cases, harness::*};

/// An element type, and two values of it.
const ELEMENTS: [(&str, [&str; 2]); 13] = [
    ("smallint", ["-1", "2"]),
    ("bigint", ["9007199254740992", "9007199254740993"]),
    ("text", ["NULL", "a\"b\\c, {d}"]),
    ("varchar(9)", ["a", " a"]),
    (
        "uuid",
        [
            "00000000-0000-4000-8000-000000000001",
            "FFFFFFFF-0000-4000-8000-000000000001",
        ],
    ),
    ("numeric", ["1.10", "12345678901234567890.123456789"]),
    ("date", ["2026-02-03", "1500-03-01"]),
    ("timestamp", ["2026-02-03 04:05:06.000007", "1969-12-31"]),
    (
        "timestamptz",
        ["2026-02-03 04:05:06.000007+09", "1969-12-31"],
    ),
    ("boolean", ["true", "false"]),
    ("float8", ["0.1", "1e300"]),
    ("char(3)", ["a", "ab"]),
    ("citext", ["Ab", "c, D"]),
];

/// Each array is on a child, so only the elements in its events lead to a document.
#[test]
fn an_array_in_an_event_leads_to_the_documents_of_its_elements() {
    let mut schema = "create extension citext;
        create table root (id int primary key); insert into root values (0), (1);"
        .to_owned();
    let (mut tables, mut fields) = (
        vec![json!({"name": "root", "table": "root", "columns": ["id"]})],
        String::new(),
    );
    for (n, (ty, [a, b])) in ELEMENTS.iter().enumerate() {
        schema += &format!(
            "create table t{n} (id int primary key, ks {ty}[]); alter table root add k{n} {ty};
             update root set k{n} = (array[$v${a}$v$, $v${b}$v$])[id + 1]::{ty};"
        );
        let name = format!("t{n}");
        tables.push(
            json!({"name": name, "table": name, "join": {"ks": format!("k{n}")}, "shape": "List", "value": "id"}),
        );
        fields +=
            &format!(", '{name}', array(select id from {name} where k{n} = any (ks) order by id)");
    }
    let expected =
        format!("select id::text, jsonb_build_object('id', id{fields}) as document from root");
    let rig = Rig::new()
        .schema(&schema, &json!(tables).to_string(), &expected)
        .unprivileged();
    let rig = rig
        .with(json!({"index": {"refreshOnWrite": true}}))
        .started();
    for n in 0..ELEMENTS.len() {
        rig.step(&format!(
            "insert into t{n} select 1, array[k{n}, null] from root where id = 0"
        ));
        rig.step(&format!(
            "update t{n} set ks = array(select k{n} from root where id = 1)"
        ));
    }
    assert_eq!(rig.look().gap, None);
}

#[test]
fn a_value_on_which_a_join_fails_is_reported_until_it_is_corrected() {
    let case = cases::named("values on which");
    let rig = Rig::new()
        .schema(&case.schema, &case.tables.to_string(), &case.expected)
        .unprivileged()
        .started();
    let warns = |count: usize| {
        rig.until("the warnings", |status| {
            status
                .warnings
                .iter()
                .filter(|warning| warning.contains("fails on"))
                .count()
                == count
        })
    };
    let warnings = warns(2).warnings.join("\n");
    mentions(
        &warnings,
        &[
            "1 of the values in public.logs",
            "1 of the values in public.orders",
            "CREATE INDEX",
        ],
    );
    assert!(!warnings.contains("oops"), "{warnings}");
    rig.step("delete from logs where id = 2; update orders set coupon = null where id = 2");
    warns(0);
    rig.db
        .run(r#"insert into logs values (9, '{"order": "again"}')"#);
    assert_eq!(warns(1).live.unwrap().rejected, Some(0));
    rig.step("update coupons set label = 'later'");
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn what_a_join_or_a_route_reads_must_be_in_every_event() {
    let rig = Rig::new().schema(
        "create table papers (id int primary key, shelf int, body text); create table events (id int primary key, data jsonb);
         insert into papers values (1, 1), (2, 1); insert into events values (1, '{\"paper\": 1}')",
        "[{name: paper, table: papers, routing: '{shelf}', columns: [id], fields: {size: length(body)}},
          {name: events, table: events, join: {\"(data ->> 'paper')::int\": id}, shape: List, value: id}]",
        "select id::text, shelf::text as routing, jsonb_build_object('id', id, 'size', length(body),
            'events', array(select id from events where (data ->> 'paper')::int = papers.id)) as document from papers",
    );
    let rig = rig.unprivileged().with(
        json!({"kafka": {"maxMessageSize": "1Mi"}, "index": {"settings": {"number_of_shards": 3}}}),
    );
    rig.db.run(
        "alter table papers replica identity default; alter table events replica identity default",
    );
    rig.apply();
    mentions(&rig.reason("Ready", "ReplicaIdentity"), &["shelf", "data"]);
    rig.db.full_identities();
    rig.recovered();
    rig.step(
        "update papers set body = (select string_agg(md5(n::text), '') from generate_series(1, 100000) n) where id = 1",
    );
    assert!(
        rig.events()
            .iter()
            .any(|event| event.contains("EventsSlimmed"))
    );
    rig.step("update events set data = '{\"paper\": 2}'; update papers set shelf = id + 5");
    assert_eq!(rig.look().gap, None);
}
