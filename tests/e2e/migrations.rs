//! Everyday migrations: each is followed, or status says why not.

use serde::Deserialize;

use crate::{common::scenario::Scenario, harness::*};

#[derive(Deserialize)]
struct Case {
    stalls: Option<String>,
    role: Option<String>,
    identity: Option<String>,
    #[serde(flatten)]
    scenario: Scenario,
}

fn cases() -> Vec<Case> {
    serde_yaml::from_str(include_str!("../common/migrations.yaml")).unwrap()
}

fn play(name: &str) {
    let Case {
        stalls,
        role,
        identity,
        scenario,
    } = cases()
        .into_iter()
        .find(|case| case.scenario.name.starts_with(name))
        .unwrap();
    let mut rig = Rig::new();
    rig.db.run(&scenario.schema);
    if identity.is_none() {
        rig.db.full_identities();
    }
    rig.spec["tables"] = scenario.tables;
    rig.expected = format!(
        "select d ->> 'id' as id, d as document from ({}) t (d)",
        scenario.expected
    );
    let rig = match role {
        Some(grants) => {
            rig.db.run(&format!(
                "create role {} login replication password 'unprivileged'",
                rig.database
            ));
            rig.db.run(&grants.replace("{role}", &rig.database));
            rig.point_at(&rig.db);
            rig.with(json!({"source": {"postgres": {"publication": "for_search"}}}))
        }
        None => rig.unprivileged(),
    };
    let rig = rig.started();
    for step in &scenario.steps {
        rig.step(step.sql());
        // A sweep that is still to come would hide what the next step misses.
        rig.settled();
    }
    if let Some(stalls) = stalls {
        rig.db.run(&stalls);
        let status = rig.until("SourceValid to be false", |status| {
            status.condition("SourceValid").unwrap().status == "False"
        });
        let verified = status.condition("Verified").unwrap();
        assert!(
            !verified.is_true() && !verified.message.contains("A sweep is putting"),
            "{verified:?}"
        );
        assert_eq!(rig.metric("documents_rejected_total"), 0.0);
    }
}

macro_rules! test_each {
    ($($test:ident: $name:literal,)*) => {
        $(#[test] fn $test() { play($name) })*

        #[test]
        fn every_case_is_a_test() {
            assert_eq!(cases().len(), [$($name),*].len());
        }
    };
}

test_each! {
    nulls_filled_in_then_not_null: "nulls filled",
    another_collation: "a column is given",
    a_partition_edited_while_detached: "a partition edited",
    a_table_edited_under_another_name: "a table edited",
    a_widened_key: "the key is widened",
    a_renamed_enum_label: "an enum label",
    a_value_that_debezium_cannot_parse: "a value that",
    a_generated_column_and_an_optional_parent: "a child with",
    a_collection_table_with_no_key: "a collection",
    one_live_row_among_soft_deleted_ones: "one live row",
    a_foreign_key_between_two_collations: "a foreign key",
    a_role_that_may_read_only_some_columns: "a role",
}

const FAMILY: &str = "create type mood as enum ('calm', 'wild');
    create function inner_one(text) returns text immutable language sql as 'select upper($1)';
    create function loud(text) returns text immutable language plpgsql as 'begin return inner_one($1); end';
    create table p (id int primary key, name text, mood mood default 'calm', spare int);
    create table c (id int primary key, p_id int references p, v text);
    insert into p values (1, 'a'), (2, 'b'); insert into c values (1, 1, 'x'), (2, 2, 'y')";

fn family() -> Rig {
    let tables = "[{name: p, table: p, columns: [id, mood], fields: {loud: loud(name)}},
        {name: cs, table: c, shape: List, value: v}]";
    let expected = "select id::text, jsonb_build_object('id', id, 'mood', mood, 'loud', loud(name),
        'cs', array(select v from c where p_id = p.id order by id)) as document from p";
    Rig::new().schema(FAMILY, tables, expected).unprivileged()
}

#[test]
fn harmless_changes_open_no_gap() {
    let rig = family().started();
    for change in [
        "alter table p add note text not null default 'n', add at timestamptz default now()",
        "alter table p drop spare",
        "create index concurrently by_parent on c (p_id)",
        "create unique index by_name on p (name); drop index by_name",
        "comment on table p is 'p'; comment on column p.name is 'n'; comment on function loud is 'l'",
        "grant select on p, c to public; revoke select on c from public",
        "grant select (name) on p to public; grant usage on schema public to pg_monitor",
        "grant execute on function loud to pg_monitor; grant usage on type mood to pg_monitor",
        "vacuum (freeze, analyze) p, c",
        "alter type mood add value 'mild' before 'wild'",
        "alter table p add check (id > 0), set (fillfactor = 80); create table other (p_id int references p)",
        "create function unrelated() returns int language sql as 'select 1'",
    ] {
        rig.db.run(change);
        rig.step("update p set name = name || 'x'; update c set p_id = 3 - p_id");
        rig.look();
    }
    let status = rig.settled();
    assert_eq!((status.gap, status.sweep), (None, None));
    assert!(
        !status
            .warnings
            .iter()
            .any(|warning| warning.contains("no index")),
        "{:?}",
        status.warnings
    );
    mentions(
        &rig.reason("Verified", "EqualToSource"),
        &["as compared", " ago"],
    );
}

#[test]
fn what_changes_documents_without_an_event_is_swept() {
    let rig = family().started();
    for (change, cause) in [
        (
            "create or replace function inner_one(text) returns text immutable language sql as 'select $1 || $1'",
            "inner_one",
        ),
        (
            "create or replace function loud(text) returns text immutable language sql as 'select $1'",
            "loud",
        ),
        (
            "alter table c replica identity default; update c set p_id = 2 where id = 1; alter table c replica identity full",
            "narrower replica identity",
        ),
        (
            "alter table c replica identity default; delete from c where id = 1; alter table c replica identity full",
            "narrower replica identity",
        ),
        (
            "alter schema public rename to away; update away.c set v = 'unseen'; alter schema away rename to public",
            "schema public",
        ),
    ] {
        rig.step(change);
        mentions(&rig.settled().gap.unwrap().cause, &[cause]);
    }
}

#[test]
fn a_delete_under_another_identity_is_not_missed() {
    let rig = Rig::new().items(5);
    rig.db.run("alter table items replica identity default, alter weight set not null; create unique index other on items (weight)");
    let rig = rig.started();
    rig.step(
        "alter table items replica identity using index other; delete from items where id = 2;
         alter table items replica identity default",
    );
}

#[test]
fn a_text_search_configuration_that_a_row_names_is_watched() {
    let rig = Rig::new().schema(
        "create text search configuration mine (copy = english);
         create table t (id int primary key, language regconfig, body text); insert into t values (1, 'mine', 'running dogs')",
        "[{name: t, table: t, fields: {words: 'to_tsvector(language, body)'}}]",
        "select id::text, jsonb_build_object('words', to_tsvector(language, body)) as document from t",
    );
    rig.unprivileged()
        .started()
        .step("alter text search configuration mine alter mapping for asciiword with simple");
}

#[test]
fn swapped_enum_labels_are_read_by_their_new_meaning() {
    let tables = "[{name: p, table: p, columns: [id], where: \"mood = 'calm'\"}]";
    let expected =
        "select id::text, jsonb_build_object('id', id) as document from p where mood = 'calm'";
    let rig = Rig::new()
        .schema(FAMILY, tables, expected)
        .unprivileged()
        .started();
    rig.step("update p set mood = 'wild' where id = 2");
    rig.step(
        "alter type mood rename value 'calm' to 'x'; alter type mood rename value 'wild' to 'calm';
         alter type mood rename value 'x' to 'wild'",
    );
    rig.settled();
}

#[test]
fn a_widened_key_is_rebuilt_and_the_former_revision_goes() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, tenant int not null default 1); insert into t values (1)",
        "[{name: t, table: t, columns: [id, tenant]}]",
        "select id::text, to_jsonb(t) as document from t",
    );
    let mut rig = rig.unprivileged().started();
    rig.db.run("alter table t drop constraint t_pkey, add primary key (tenant, id); insert into t values (1, 2)");
    mentions(
        &rig.reason("SourceValid", "PlanOutdated"),
        &["(tenant, id)", "indexpipe rebuild"],
    );
    rig.cli(&["rebuild"]).ok();
    rig.expected =
        "select to_json(array[tenant::text, id::text])::text as id, to_jsonb(t) as document from t"
            .into();
    rig.recovered();
}

#[test]
fn dropping_what_only_a_former_revision_read_costs_no_sweep() {
    let mut rig = family().started();
    rig.patch(json!({"tables": yaml("[{name: p, table: p, columns: [id]}]")}));
    rig.expected = "select id::text, jsonb_build_object('id', id) as document from p".into();
    assert!(rig.recovered().previous.is_some());
    rig.db
        .run("alter table p drop name; alter table c drop p_id; update c set v = 'z'");
    rig.until("the former revision to go", |status| {
        status.previous.is_none()
    });
    let status = rig.settled();
    assert_eq!((status.gap, status.sweep), (None, None));
}

#[test]
fn a_verification_counts_rows_against_ids() {
    let rig = Rig::new().items(5).started();
    // As a corrupt index does, it lets a second row in and says nothing.
    let ready =
        |is| format!("update pg_index set indisunique = {is} where indrelid = 'items'::regclass;");
    rig.db.run(&format!(
        "begin; {} insert into items values (3, 'item 3', 3); {} commit",
        ready(false),
        ready(true)
    ));
    assert_eq!(rig.request("verify").verification.unwrap().missing, 1);
    mentions(
        &rig.reason("Verified", "VerificationFailed"),
        &["1 row of public.items", "another row's"],
    );
}

const PARTITIONED: &str = "create table p (id int primary key); insert into p values (1), (2);
    create table c (id int primary key, p_id int references p) partition by range (id);
    create table c1 partition of c for values from (0) to (10); insert into c values (1, 1)";

fn partitioned() -> Rig {
    let tables =
        "[{name: p, table: p, columns: [id]}, {name: cs, table: c, shape: List, value: id}]";
    let expected = "select id::text, jsonb_build_object('id', id,
        'cs', array(select id from c where p_id = p.id order by id)) as document from p";
    Rig::new()
        .schema(PARTITIONED, tables, expected)
        .unprivileged()
}

#[test]
fn a_new_partition_is_warned_of_and_no_sweep_is_claimed_while_it_stalls() {
    let rig = partitioned();
    mentions(
        &rig.offline(&["check"]).ok(),
        &["warning:", "Each new partition of public.c"],
    );
    let rig = rig.started();
    rig.db
        .run("create table c2 partition of c for values from (10) to (20)");
    rig.db.hand_to(&rig.database);
    rig.reason("SourceValid", "ReplicaIdentity");
    mentions(
        &rig.reason("Verified", "GapOpen"),
        &["No sweep", r#""c2" REPLICA IDENTITY FULL"#],
    );
}

#[test]
fn a_partition_that_comes_and_goes_between_two_looks_leaves_nothing() {
    let rig = partitioned()
        .with(json!({"index": {"refreshOnWrite": true}}))
        .started();
    rig.look();
    rig.step(
        "create table c2 partition of c for values from (10) to (20); alter table c2 replica identity full;
         insert into c values (11, 2)",
    );
    rig.step("drop table c2");
    rig.settled();
}

#[test]
fn updates_work_again_while_a_dropped_key_is_built_anew() {
    let rig = Rig::new().items(5);
    rig.db.run("alter table items replica identity default");
    let rig = rig.started();
    let (older, migration) = (rig.db.another(), rig.db.another());
    rig.patch(json!({"suspend": true}));
    rig.look();
    older.run("begin isolation level repeatable read; select 1");
    rig.db.run("alter table items drop constraint items_pkey");
    let build = std::thread::spawn(move || {
        migration.run("create unique index concurrently new_key on items (id)")
    });
    eventually("the build to wait", || {
        rig.db.number(
            "select count(*) from pg_stat_progress_create_index where datname = current_database()",
        ) == 1
    });
    mentions(
        &rig.reason("SourceValid", "ReplicaIdentity"),
        &[
            "are failing now",
            "SET (publish = 'insert, truncate')",
            "safe order",
        ],
    );
    rig.patch(json!({"suspend": false}));
    eventually("updates to work", || {
        rig.db
            .try_rows("update items set price = price + 1")
            .is_ok()
    });
    let says =
        |status: &indexpipe::api::Status| status.condition("SourceValid").unwrap().message.clone();
    rig.until("the pause to show", |status| {
        says(status).contains("No update or delete is published")
    });
    rig.db.run("delete from items where id = 1");
    assert!(!build.is_finished());
    older.run("commit");
    build.join().unwrap();
    rig.step("alter table items add primary key using index new_key");
    rig.step("update items set name = 'after'");
    rig.settled();
}
