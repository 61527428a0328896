//! `init`, `check`, `sql` and `preview`, and the refusals that they share with the operator.

use serde_json::Value;

use crate::harness::*;

const SCHEMA: &str = "
    create table p (id int primary key, name text, at timestamptz, tags text[]);
    create table c (id int primary key, p_id int references p, v text);
    create table twice (id int primary key, a int references p, b int references p);
    create view seen as select * from p order by name limit 10;
    create function sneaky(int) returns text stable language sql as 'select v from c where id = $1';
    create function since(timestamptz, timestamptz default now()) returns bool immutable language sql as 'select $1 < $2';
    create function pure(int) returns int immutable language sql as 'select $1 + 1';";

fn check(rig: &mut Rig, tables: &str) -> Ran {
    rig.spec["tables"] = yaml(tables);
    rig.offline(&["check"])
}

#[test]
fn an_expression_that_could_go_stale_or_break_out_is_refused() {
    let mut rig = Rig::new().schema(SCHEMA, "[]", "");
    let mut verdict = |expression: &str| {
        check(
            &mut rig,
            &json!([{"name": "root", "table": "p", "fields": {"f": expression}}]).to_string(),
        )
    };
    for (expression, complaint) in [
        ("now() - at", "clock"),
        ("age(at)", "clock"),
        ("current_date", "clock"),
        ("at > 'today'", "clock"),
        ("('no' || 'w')::timestamptz", "clock"),
        ("coalesce(name, lower('NO') || 'w')::date", "clock"),
        (r"E'no\x77'::timestamptz", "clock"),
        ("('[now,' || name)::tstzrange", "clock"),
        ("name collate \"C\" < name collate \"POSIX\"", "collation"),
        ("grouping(id)", "PostgreSQL"),
        ("xmlelement(name a, name)", "cannot judge"),
        ("at::timetz at time zone 'Europe/Berlin'", "time"),
        ("since(at)", "a default that can change"),
        ("random()", "random()"),
        ("current_user", "session"),
        ("current_setting('a.b')", "current_setting()"),
        ("(select max(v) from c)", "subquery"),
        ("sneaky(id)", "IMMUTABLE"),
        ("row_number() over ()", "window"),
        ("unnest(tags)", "set of rows"),
        ("xmin::text", "system column"),
        ("count(*)", "move it to aggregates"),
        ("id, name", "more than one"),
        ("1) from p; drop table c; --", "more than one"),
        ("nmae", "nmae"),
    ] {
        let refusal = verdict(expression);
        assert_eq!(refusal.code, 1, "{expression}");
        mentions(&refusal.text, &["Entry root", complaint]);
    }
    for harmless in [
        "concat_ws(' ', name, id)",
        "to_char(at, 'YYYY')",
        "jsonb_build_object('a', id)",
        "at + interval '1 day'",
        "extract(year from at)",
        "at::date",
        "name = 'now'",
        "array_to_string(tags, ',')",
        "id || name -- comment",
        "pure(id)",
        "since(at, at)",
        "name::timestamptz",
        "tags::date[]",
        "(name || ' 00:00')::timestamp",
        "case when id in (1, 2) then greatest(id, 3) else nullif(id, 4) end",
        "(id, name) > (1, 'a') and name is distinct from tags[1] and (id > 1) is not false",
        "json_value(name::jsonb, '$.a') || json_object('a': id)::text",
        "row(id, array[id])::text collate \"C\"",
    ] {
        verdict(harmless).ok();
    }
}

#[test]
fn check_names_every_problem_at_once() {
    let mut rig = Rig::new().schema(SCHEMA, "[]", "");
    rig.db.run(
        "create table keyless (p_id int references p);
         create table deferred (id int primary key deferrable references p);
         create table generated (id int primary key references p, g int generated always as (id) virtual);
         alter table generated replica identity full;
         create unlogged table unlogged (id int primary key);
         create table parts (id int primary key, p_id int references p) partition by hash (id);
         create table part partition of parts for values with (modulus 1, remainder 0);
         alter table parts replica identity full",
    );
    let refusal = check(
        &mut rig,
        "[{name: root, table: p, columns: [id, name]},
          {name: one, table: c, columns: [v]},
          {name: either, table: twice, shape: List, value: id},
          {name: clash, as: name, table: c, shape: List, value: v},
          {name: view, table: seen, join: {id: id}, value: name},
          {name: keyless, table: keyless, aggregates: {count: 'count(*)'}},
          {name: deferred, table: deferred, value: id},
          {name: generated, table: generated, value: id},
          {name: unlogged, table: unlogged, join: {id: id}, value: id},
          {name: parts, table: parts, shape: List, value: id}]",
    );
    assert_eq!(refusal.code, 1);
    for (entry, fix) in [
        ("one", "add orderBy"),
        ("either", "join: {a: id} or join: {b: id}"),
        ("clash", "collides with field name"),
        ("view", "all: true"),
        ("keyless", "REPLICA IDENTITY FULL"),
        ("deferred", "updates fail"),
        ("generated", "USING INDEX"),
        ("unlogged", "SET LOGGED"),
        ("parts", r#""part" REPLICA IDENTITY FULL"#),
    ] {
        let is_named = |line: &str| line.contains(&format!("Entry {entry}:")) && line.contains(fix);
        assert!(
            refusal.text.lines().any(is_named),
            "{entry}: {}",
            refusal.text
        );
    }
    mentions(
        &refusal.text,
        &[
            "warning:",
            r#"CREATE INDEX CONCURRENTLY ON "public"."c" ("p_id")"#,
        ],
    );
}

#[test]
fn a_role_that_owns_nothing_runs_a_pipeline_after_the_dbas_script() {
    let mut rig =
        Rig::catalog(100).with(json!({"source": {"postgres": {"publication": "for_search"}}}));
    let (role, address) = (rig.database.clone(), rig.db.uri.split_once('@').unwrap().1);
    let uri = format!("postgresql://{role}:p%40ss%2F%20w%24@{address}");
    rig.db.run(&format!(
        "create role {role} login password 'p@ss/ w$'; grant select on categories to {role}"
    ));
    rig.db
        .run("alter table categories enable row level security; alter table product_variants replica identity default");
    rig.spec["tables"][1]["changedAt"] = json!({"since": {"column": "price"}});
    let refusal = run(
        "indexpipe",
        &["check", "-f", "-", "--db", &uri],
        rig.manifest(),
    );
    mentions(
        &refusal.text,
        &[
            "REPLICATION;",
            "GRANT SELECT",
            "BYPASSRLS",
            "for_search does not exist",
        ],
    );

    rig.db.psql(&rig.offline(&["sql", "--role", &role]).ok());
    rig.db.psql(&rig.offline(&["sql", "--role", &role]).ok());
    rig.secret("db", json!({"uri": uri}));
    rig.expected = "select id, jsonb_set(document, '{variants}', (select jsonb_agg(v || '{\"since\": null}') \
                    from jsonb_array_elements(document -> 'variants') v)) as document from expected_documents"
        .into();
    let rig = rig.started();
    rig.step(
        "update product_variants set stock = 1; update categories set name = 'new' where id = 1",
    );
    rig.db
        .run("alter publication for_search drop table categories");
    mentions(
        &rig.reason("SourceValid", "PublicationInvalid"),
        &["ADD TABLE"],
    );
    rig.step("update categories set name = 'unseen' where id = 1; alter publication for_search add table categories");
    rig.delete();
    rig.wait_until_gone();
    assert_eq!(
        rig.db.run("select pubname from pg_publication"),
        ["for_search"]
    );
}

#[test]
fn init_gives_a_spec_that_checks_and_previews() {
    let rig = Rig::new().workload("claims", 20);
    let spec = run(
        "indexpipe",
        &["init", "--table", "claims", "--db", &rig.db.uri],
        "",
    )
    .ok();
    mentions(
        &spec,
        &["through: {table: claim_tags", "# ancestors", "shape: List"],
    );
    assert!(yaml(&spec)["spec"]["connect"].is_null());
    run(
        "kubectl",
        &["-n", &rig.namespace, "apply", "--dry-run=server", "-f", "-"],
        &spec,
    )
    .ok();
    let preview = run(
        "indexpipe",
        &["preview", "-f", "-", "--id", "2", "--db", &rig.db.uri],
        &spec,
    )
    .ok();
    let preview: Value = serde_json::from_str(&preview).unwrap();
    assert_eq!(preview["document"]["order"]["order_no"], "o-2");
    let fields = &preview["mappings"]["properties"];
    let types = ["id", "kind", "requested_at"].map(|field| fields[field]["type"].as_str().unwrap());
    assert_eq!(types, ["long", "text", "date"]);
    assert_eq!(fields["refunds"]["properties"]["amount"]["type"], "double");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let rig = Rig::catalog(20);
    let clean = std::fs::read_to_string("examples/catalog/pipeline.yaml").unwrap();
    let preview = |file: &[u8]| {
        run(
            "indexpipe",
            &[
                "preview",
                "-f",
                "-",
                "--id",
                "3",
                "--queries",
                "--db",
                &rig.db.uri,
            ],
            file,
        )
    };
    let wanted = preview(clean.as_bytes()).ok();
    let document = serde_json::from_str::<Value>(&wanted).unwrap()["document"].take();
    assert_eq!(
        document,
        serde_json::from_str::<Value>(
            &rig.db
                .text("select document from expected_documents where id = '3'")
        )
        .unwrap()
    );
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        format!("---\n# only a comment\n---\nkind: Secret\n---\n{clean}\n---\n").into_bytes(),
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
    ] {
        assert_eq!(preview(&saved).ok(), wanted);
    }
    mentions(
        &preview(clean.replace("orderBy", "orderby").as_bytes()).text,
        &["orderby is no key"],
    );
    mentions(&preview(b"kind: [").text, &["not valid YAML"]);
}

#[test]
fn check_says_whether_a_retyped_column_takes_a_rebuild() {
    let rig = Rig::new().schema(
        "create table users (id int primary key, name varchar(20), score int);
         create table posts (id int primary key, author_id int, reviewer_id int)",
        "[{name: post, table: posts, columns: [id]},
          {name: author, table: users, join: {id: author_id}, columns: [name]},
          {name: reviewers, table: users, join: {id: reviewer_id}, aggregates: {score: sum(score)}}]",
        "",
    );
    let folder = tempfile::tempdir().unwrap();
    let types = folder.path().join("types.yaml").display().to_string();
    let check = || rig.offline(&["check", "--schema-only", "--types", &types]);
    rig.offline(&["check", "--schema-only", "--types", &types, "--write-types"])
        .ok();
    rig.db
        .run("alter table users alter name type text; alter table posts alter id type bigint");
    mentions(
        &check().ok(),
        &[
            "Entry author: public.users.name changed",
            "public.posts.id changed",
            "in place",
        ],
    );

    // The sum of bigints is a numeric.
    rig.db.run("alter table users alter score type bigint");
    let refusal = check();
    assert_eq!(refusal.code, 1);
    mentions(
        &refusal.text,
        &[
            "Entry reviewers: public.users.score changed",
            "by a rebuild",
            "long to double",
        ],
    );
}

#[test]
fn the_checked_in_crd_is_the_generated_one() {
    for path in [
        "crds/indexpipelines.yaml",
        "charts/indexpipe/files/indexpipelines.yaml",
    ] {
        assert!(
            std::fs::read_to_string(path).unwrap() == indexpipe::api::crd_yaml(),
            "run `make crds`"
        );
    }
}
