//! `check` refuses what the cluster would, and all that `sql` prints is safe on a busy table.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::harness::*;

fn refusal(ran: Ran) -> String {
    assert_eq!(ran.code, 1, "{}", ran.text);
    ran.text
}

#[test]
fn check_and_the_api_server_refuse_the_same() {
    let mut rig = Rig::new().items(1);
    let sound = rig.spec.clone();
    let fields: serde_json::Map<_, _> = (0..257)
        .map(|n| (format!("f{n}"), Value::from("1")))
        .collect();
    for (pointer, key, value, complaint) in [
        (
            "/tables/0",
            "where",
            json!(format!("name <> '{}'", "x".repeat(8200))),
            "at most 8192",
        ),
        ("/tables/0", "fields", fields.into(), "257 keys"),
        ("/index", "alias", json!("Upper"), "spec.index.alias"),
        ("", "consumers", json!(-1), "at least 0"),
        (
            "/connect",
            "config",
            json!({"slot.name": "mine"}),
            "connect.config",
        ),
        (
            "/connect",
            "strimzi",
            json!({"cluster": "c"}),
            "url or strimzi",
        ),
        ("/connect", "worker", json!({}), "the operator's own"),
        (
            "/kafka",
            "sasl",
            json!({"mechanism": "AWS_MSK_IAM"}),
            "aws with AWS_MSK_IAM",
        ),
        (
            "/kafka",
            "sasl",
            json!({"mechanism": "GSSAPI"}),
            "give one of",
        ),
        (
            "/search",
            "aws",
            json!({"region": "eu-west-1"}),
            "or roleArn",
        ),
    ] {
        rig.spec = sound.clone();
        rig.spec.pointer_mut(pointer).unwrap()[key] = value;
        refusal(rig.kubectl(&["apply", "--dry-run=server", "-f", "-"]));
        mentions(&refusal(rig.offline(&["check"])), &[complaint]);
    }
}

#[test]
fn check_finds_unfit_pods_and_repeats_no_password() {
    let indexer = json!({"resources": {"limit": {}}, "sidecars": [{"name": "x"}], "volumes": [{"name": "plan"}]});
    let rig = Rig::new().items(1).with(json!({"indexer": indexer}));
    mentions(
        &refusal(rig.offline(&["check"])),
        &[
            "resources.limit ",
            "a name and an image",
            "plan is the operator's",
        ],
    );
    let rig =
        rig.with(json!({"search": {"basicAuth": {"username": "app", "password": "hunter2"}}}));
    let said = refusal(rig.offline(&["check"]));
    assert!(
        said.contains("{secret: NAME, key: KEY}") && !said.contains("hunter2"),
        "{said}"
    );
}

#[test]
fn check_finds_rivals_stray_paths_a_new_key_and_a_silenced_role() {
    let (rig, folder) = (Rig::new().items(1), tempfile::tempdir().unwrap());
    let check =
        |uri: &str, file: String| run("indexpipe", &["check", "-f", "-", "--db", uri], file);
    let twice = format!(
        "{}\n---\n{}",
        rig.manifest(),
        rig.manifest().replace(r#""name":"p""#, r#""name":"q""#)
    );
    mentions(
        &refusal(check(&rig.db.uri, twice)),
        &["pipeline q names the alias"],
    );

    let rig = rig.with(yaml(
        "{index: {mappings: {properties: {nmae: {type: text}, name: {type: text, copy_to: all}, all: {type: text}}}},
          verification: {countBy: {field: prize}, ignoreFields: [price, name.x]},
          cutover: {accept: [{field: gone, reason: r}]}}",
    ));
    let said = rig.offline(&["check"]).ok();
    mentions(
        &said,
        &["names nmae", "names prize", "names name.x", "names gone"],
    );
    assert_eq!(said.matches("warning:").count(), 4, "{said}");

    let types = folder.path().join("types.yaml").display().to_string();
    rig.offline(&["check", "--types", &types, "--write-types"])
        .ok();
    rig.db
        .run("alter table items drop constraint items_pkey, add primary key (id, name)");
    mentions(
        &refusal(rig.offline(&["check", "--types", &types])),
        &["from (id) to (id, name)", "safe order"],
    );

    let uri = format!(
        "postgresql://{}:unprivileged@{}",
        rig.database,
        rig.db.uri.split_once('@').unwrap().1
    );
    rig.db.run(
        "revoke execute on function pg_logical_emit_message(bool, text, text, bool) from public",
    );
    let said = refusal(check(&uri, rig.manifest()));
    rig.db
        .run(&said[said.find("GRANT EXECUTE").unwrap()..said.find(" (--schema-only").unwrap()]);
    check(&uri, rig.manifest()).ok();
}

#[test]
fn mixed_collations_are_joined_or_refused() {
    let mut rig = Rig::new().schema(
        r#"create collation loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
           create collation looser (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
           create table a (id int primary key, x text collate "C", y text collate "POSIX", z text collate loose);
           create table b (id int primary key, z text collate looser)"#,
        "[{name: a, table: a, fields: {less: x < y}}, {name: b, table: b, join: {z: z}, shape: List, value: id}]",
        "",
    );
    mentions(
        &refusal(rig.offline(&["check"])),
        &["add COLLATE", "one type and collation"],
    );
    rig.spec["tables"] = yaml(
        r#"[{name: a, table: a, fields: {less: x < y collate "C", both: "concat(x, y) collate \"C\""}}]"#,
    );
    rig.offline(&["check"]).ok();
}

fn partitions(table: &str, count: u32) -> String {
    let create = |n| format!("create table {table}_{n} partition of {table} for values in ({n});");
    (0..count).map(create).collect()
}

#[test]
fn many_partitions_give_one_error_with_one_fix_and_a_warning_of_their_locks() {
    let mut rig = Rig::new().with(json!({"consumers": 16}));
    rig.db.run("create table p (id int primary key); create table c (id int primary key, p_id int references p) partition by list (id)");
    rig.db.run(&partitions("c", 55));
    rig.spec["tables"] =
        yaml("[{name: p, table: p, columns: [id]}, {name: c, table: c, shape: List, value: id}]");
    let said = refusal(rig.offline(&["check"]));
    assert_eq!(said.matches("error:").count(), 1, "{said}");
    mentions(
        &said,
        &[
            "55 partitions of public.c",
            "Raise max_locks_per_transaction",
        ],
    );
    rig.db.run(said.rsplit_once("Run: ").unwrap().1);
    rig.offline(&["check"]).ok();
}

#[test]
fn full_is_not_advised_for_partitions_that_it_would_break() {
    let mut rig = Rig::new();
    rig.db.run(
        "create table p (id int primary key);
         create table c (id int primary key, p_id int not null references p, g int generated always as (id) virtual)
         partition by list (id)",
    );
    rig.spec["tables"] =
        yaml("[{name: p, table: p, columns: [id]}, {name: c, table: c, shape: List, value: id}]");
    mentions(&rig.offline(&["check"]).ok(), &["Do not make that FULL"]);
}

#[test]
fn the_script_runs_under_writes_as_a_dba_who_is_no_superuser() {
    let mut rig = Rig::on(Server::private(&[]))
        .with(json!({"source": {"postgres": {"publication": "for_search"}}}));
    let address = rig.db.uri.split_once('@').unwrap().1.to_owned();
    rig.db.run(&format!(
        "create role dba login createrole replication password 'dba'; alter database {} owner to dba",
        rig.database
    ));
    let dba = Db::new(&format!("postgresql://dba:dba@{address}"));
    dba.run(&format!(
        "create schema app; create table app.p (id int primary key, status text); insert into app.p values (1, 'a');
         create table c (id int primary key, p_id int references app.p) partition by list (id);
         create table deep partition of c for values in (7) partition by list (id);
         create table deeper partition of deep for values in (7) partition by list (id);
         create table deeper_7 partition of deeper for values in (7); {}
         create table stored (id int primary key, p_id int references app.p, g int generated always as (id) stored);
         create table virt (id int primary key, p_id int not null references app.p, g int generated always as (id) virtual);
         create publication others for table stored;
         insert into c select n, 1 from unnest(array[0, 1, 2, 7]) n; insert into stored values (1, 1); insert into virt values (1, 1)",
        partitions("c", 3)
    ));
    let child = |name: &str| json!({"name": name, "table": name, "aggregates": {name: "count(*)"}});
    let root = json!({"name": "p", "table": "app.p", "changedAt": {"since": {"column": "status"}}});
    rig.spec["tables"] = json!([root, child("c"), child("stored"), child("virt")]);
    let script = || {
        run(
            "indexpipe",
            &["sql", "-f", "-", "--role", &rig.database, "--db", &dba.uri],
            rig.manifest(),
        )
        .ok()
    };
    let first = script();
    let blocks = |line: &&str| {
        line.starts_with("CREATE") && line.contains("INDEX") && !line.contains("CONCURRENTLY")
    };
    assert!(
        first
            .lines()
            .filter(blocks)
            .all(|line| line.contains("ON ONLY")),
        "{first}"
    );
    let mut attached = Vec::new();
    for statement in first
        .lines()
        .filter_map(|line| line.strip_prefix("ALTER INDEX "))
    {
        let (whole, part) = statement
            .trim_end_matches(';')
            .split_once(" ATTACH PARTITION ")
            .unwrap();
        assert!(
            !attached.contains(&whole),
            "completing {whole} would lock the table above it: {first}"
        );
        attached.push(part);
    }
    assert_eq!(attached.len(), 6);

    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let application = dba.another();
            let updates = ["c", "stored", "virt", "app.p"]
                .map(|table| format!("update {table} set id = id;"))
                .concat();
            // An update locks c before its partitions. Drawn out, that deadlocks a statement which locks upwards.
            let next_begins =
                "commit and chain; lock only c in row exclusive mode; select pg_sleep(0.05)";
            application.run("begin");
            while !is_done.load(Ordering::Relaxed) {
                application.run(&format!("{updates} {next_begins}"));
            }
            application.run("commit");
        });
        let ran = run("psql", &["-qX", &dba.uri], &first);
        is_done.store(true, Ordering::Relaxed);
        writer.join().expect("an update failed");
        assert_eq!(ran.ok(), "");
    });
    dba.psql(&script());
    assert_eq!(
        rig.db
            .number("select count(*) from pg_index where not indisvalid"),
        0
    );
    assert_eq!(
        rig.db
            .text("select relreplident from pg_class where relname = 'c'"),
        "f"
    );
    assert!(!rig.offline(&["check"]).ok().contains("no index"));

    dba.run(&format!(
        "alter role {} password 'unprivileged'",
        rig.database
    ));
    rig.point_at(&rig.db);
    rig.expected = "select '1' as id, jsonb_build_object('since', null, 'c', (select count(*) from c),
        'stored', (select count(p_id) from stored), 'virt', (select count(*) from virt)) as document"
        .into();
    let rig = rig.started();
    rig.step("delete from c where id = 7; update stored set p_id = null; delete from virt");
}
