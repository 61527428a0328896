//! What a user gets wrong at first: it shows with its fix, publishes nothing, and clears once mended.

use crate::harness::*;

#[track_caller]
fn shows(rig: &Rig, reason: &str, parts: &[&str]) {
    mentions(&rig.reason("Stalled", reason), parts);
    assert_eq!(rig.published(), 0);
}

#[test]
fn each_mistake_shows_its_fix_and_clears_when_mended() {
    let rig = Rig::catalog(100).with(json!({"source": {"postgres": {"uri": {"secret": "later"}}}}));
    rig.db
        .run("alter table categories rename to \"Categories\"");
    rig.db
        .run("alter table products rename description to blurb; alter table product_variants replica identity default");
    rig.apply();
    shows(
        &rig,
        "SecretMissing",
        &["kubectl create secret generic later"],
    );

    let address = rig.db.uri.split_once('@').unwrap().1;
    rig.secret(
        "later",
        json!({"uri": format!("postgresql://postgres:hunter2@{address}")}),
    );
    shows(
        &rig,
        "SourceLoginFailed",
        &["password authentication failed", "Secret"],
    );

    rig.secret("later", json!({"uri": format!("{}\n", rig.db.uri)}));
    mentions(
        &rig.reason("SourceValid", "UnknownColumn"),
        &["description", "blurb", "did you mean public.Categories"],
    );
    rig.db
        .run("alter table products rename blurb to description");
    shows(&rig, "UnknownTable", &["Entry category_path"]);

    rig.db
        .run("alter table \"Categories\" rename to categories");
    let fix = r#"ALTER TABLE "public"."product_variants" REPLICA IDENTITY FULL;"#;
    shows(
        &rig,
        "ReplicaIdentity",
        &["Entry variants", "product_id", fix],
    );
    let described = rig.kubectl(&["describe", "ixp"]).ok();
    mentions(&described, &[fix, "Warning"]);
    assert!(!described.contains("hunter2") && !operator()[0].log().contains("hunter2"));
    assert!(kafka::topics(&rig.names().connector()).is_empty());
    assert_eq!(rig.cli(&["status"]).code, 4);

    rig.db.run(fix);
    rig.recovered();
}

#[test]
fn wal_level_must_be_logical() {
    let rig = Rig::on(Server::private(&["wal_level=replica"])).workload("catalog", 100);
    rig.apply();
    shows(
        &rig,
        "WalLevel",
        &["wal_level = logical in postgresql.conf"],
    );
    rig.server.set("wal_level", "logical");
    rig.server.control("stop");
    rig.server.control("start");
    rig.recovered();
}

#[test]
fn a_mapping_that_the_engine_refuses_publishes_nothing() {
    let rig = Rig::catalog(100)
        .with(json!({"index": {"mappings": {"properties": {"name": {"type": "txet"}}}}}));
    rig.apply();
    shows(&rig, "SearchRefused", &["txet"]);
    rig.patch(json!({"index": {"mappings": {"properties": {"name": {"type": "text"}}}}}));
    rig.recovered();
}

#[test]
fn the_api_server_refuses_what_the_schema_can_catch() {
    let mut rig = Rig::new();
    let root = "{name: p, table: p, columns: [id]}";
    let too_many: Vec<_> = (0..65)
        .map(|n| format!("{{name: t{n}, table: t}}"))
        .collect();
    for (tables, complaint) in [
        (format!("[{root}, {root}]"), "its own name"),
        (
            format!("[{root}, {{name: c, table: c, parent: nobody}}]"),
            "another entry",
        ),
        (
            format!("[{root}, {{name: c, table: c, limit: 3}}]"),
            "set shape: List",
        ),
        (
            format!("[{root}, {{name: c, table: c, value: v, columns: [v]}}]"),
            "in place of an object",
        ),
        (
            format!("[{root}, {{name: c, table: c, id: [id]}}]"),
            "belong on the first entry",
        ),
        (
            format!("[{root}, {{name: c, table: c, shape: list}}]"),
            "supported values",
        ),
        (
            format!("[{root}, {{name: c, table: c, colums: [id]}}]"),
            "unknown field",
        ),
        ("[{name: p, table: p, as: q}]".into(), "is the root"),
        ("[]".into(), "at least 1"),
        (format!("[{}]", too_many.join(",")), "at most 64"),
    ] {
        rig.spec["tables"] = yaml(&tables);
        let refusal = rig.kubectl(&["apply", "--dry-run=server", "-f", "-"]);
        assert_eq!(refusal.code, 1, "{tables}");
        mentions(&refusal.text, &[complaint]);
    }
    rig.spec["tables"] = yaml(&format!("[{root}]"));
    rig.kubectl(&["apply", "--dry-run=server", "-f", "-"]).ok();
    for (key, value, complaint) in [
        (
            "connect",
            json!({"strimzi": {"cluster": "c"}}),
            "needs password",
        ),
        (
            "connect",
            json!({"password": "${a:b}"}),
            "goes with url or strimzi",
        ),
        (
            "connect",
            json!({"url": "http://c", "worker": {}}),
            "the operator's own",
        ),
        (
            "search",
            json!({"url": "http://s", "aws": {"region": "eu-west-1"}}),
            "or roleArn",
        ),
        (
            "kafka",
            json!({"bootstrapServers": "k", "sasl": {"mechanism": "PLAIN"}}),
            "username and password",
        ),
        (
            "kafka",
            json!({"bootstrapServers": "k", "sasl": {"mechanism": "OAUTHBEARER"}}),
            "oauth with OAUTHBEARER",
        ),
        (
            "search",
            json!({"url": "https://user:password@search"}),
            "spec.search.url",
        ),
        ("cutover", json!({"soak": "7 days"}), "spec.cutover.soak"),
        ("index", json!({"alias": "Products"}), "spec.index.alias"),
    ] {
        let right = std::mem::replace(&mut rig.spec[key], value);
        mentions(
            &rig.kubectl(&["apply", "--dry-run=server", "-f", "-"]).text,
            &[complaint],
        );
        rig.spec[key] = right;
    }
}
