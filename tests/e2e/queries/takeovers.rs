//! What the commands say to somebody who takes over an application's index.

use crate::harness::*;

const WITHOUT_KEYS: &str = "
    create table wp_posts (id int primary key, title varchar(50), status varchar(10), author_id int);
    create table wp_authors (id int primary key, name varchar(50));
    create table wp_postmeta (meta_id int primary key, post_id int, meta_value varchar(50));
    create table wp_labels (id int primary key, name varchar(50));
    create table wp_post_labels (id int primary key, post_id int, label_id int);
    insert into wp_posts values (1, 'a', 'live', 1), (2, 'b', 'draft', 1), (3, 'c', 'draft', 1)";

fn find_related_tables(server: Server) {
    let mut rig = Rig::on(server);
    rig.db.run(WITHOUT_KEYS);
    let starter = run(
        "indexpipe",
        &["init", "--db", &rig.db.uri, "--table", "wp_posts"],
        "",
    )
    .ok();
    rig.spec["tables"] = yaml(&starter)["spec"]["tables"].take();
    let tables: Vec<_> = rig.spec["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["table"])
        .collect();
    assert_eq!(
        tables,
        ["wp_posts", "wp_authors", "wp_labels", "wp_postmeta"],
        "{starter}"
    );
    mentions(&starter, &["wp_postmeta.post_id"]);
    rig.offline(&["preview", "--id", "1"]).ok();

    let old = format!("{}-old", rig.alias);
    search::call(
        "PUT",
        &format!("{old}/_doc/1?refresh"),
        json!({"title": "a"}),
    );
    let url = env("SEARCH_URL");
    let arguments = [
        "init",
        "--db",
        &rig.db.uri,
        "--table",
        "wp_posts",
        "--from-index",
        &old,
        "--search-url",
        &url,
    ];
    let starter = run("indexpipe", &arguments, "").ok();
    search::call("DELETE", &old, "");
    mentions(
        &starter,
        &[
            "the index has 1 document, and the table has 3 rows",
            "where",
        ],
    );
}

#[test]
fn init_finds_related_tables_with_no_foreign_keys() {
    find_related_tables(Server::shared());
}

#[test]
fn init_finds_related_tables_with_no_foreign_keys_in_mysql() {
    find_related_tables(Server::shared_mysql());
}

#[test]
fn check_refuses_the_mappings_that_the_engine_would_and_no_others() {
    let rig = Rig::new().schema(
        r#"create table t (id int primary key, body jsonb, tags jsonb, at timestamptz, day date, code text);
           insert into t values (1, '"plain"', '["a"]', now(), now(), '7'), (200, '{"a": 1}', '[]', null, null, 'x')"#,
        "[{name: t, table: t, columns: [id, body, tags, at, day, code]}]",
        "",
    );
    let mut rig = rig;
    for (field, mapping) in [
        ("body", json!({"type": "text"})),
        ("body", json!({"type": "object"})),
        ("body", json!({"type": "object", "enabled": false})),
        ("tags", json!({"type": "keyword"})),
        ("id", json!({"properties": {"raw": {"type": "long"}}})),
        ("id", json!({"type": "keyword"})),
        ("id", json!({"type": "boolean"})),
        (
            "at",
            json!({"type": "date", "format": "yyyy-MM-dd HH:mm:ss"}),
        ),
        ("at", json!({"type": "date", "format": "epoch_second"})),
        (
            "at",
            json!({"type": "date", "format": "yyyy-MM-dd HH:mm:ss||strict_date_optional_time"}),
        ),
        ("day", json!({"type": "date", "format": "yyyy-MM-dd"})),
        ("day", json!({"type": "date", "format": "dd/MM/yyyy"})),
        ("code", json!({"type": "long"})),
        ("code", json!({"type": "ip"})),
        ("code", json!({"type": "date"})),
        ("id", json!({"type": "byte"})),
        ("code", json!({"type": "long", "ignore_malformed": true})),
    ] {
        let mappings = json!({"dynamic": false, "properties": {field: mapping}});
        let index = format!("{}-trial", rig.alias);
        search::call("PUT", &index, json!({"mappings": mappings}));
        let documents = rig.db.run("select to_jsonb(t) from t");
        let is_refused = documents
            .iter()
            .any(|document| search::send("POST", &format!("{index}/_doc"), document).0 == 400);
        search::call("DELETE", &index, "");

        rig.spec["index"]["mappings"] = mappings;
        let checked = rig.offline(&["check", "--schema-only"]);
        assert_eq!(
            checked.code,
            i32::from(is_refused),
            "{field} as {mapping}: {}",
            checked.text
        );
    }

    // With no rows to go by, types still settle most of it.
    rig.db.run("delete from t");
    rig.spec["index"]["mappings"] = json!({"properties": {
        "body": {"type": "text"},
        "at": {"type": "date", "format": "yyyy-MM-dd HH:mm:ss"},
        "meta": {"properties": {"a": {"type": "long"}, "b": {"properties": {"c": {"type": "long"}}}}},
    }});
    let checked = rig.offline(&["check", "--schema-only"]).text;
    mentions(
        &checked,
        &[
            "warning: p: index.mappings has body as text",
            "error: p: index.mappings has at as date",
        ],
    );
    assert_eq!(checked.matches("names meta").count(), 1, "{checked}");
}

#[test]
fn a_second_root_is_pointed_to_a_union() {
    let rig = Rig::new().schema(WITHOUT_KEYS, "[{name: post, table: wp_posts, columns: [id]}, {name: label, table: wp_labels, columns: [id]}]", "");
    mentions(
        &rig.offline(&["check", "--schema-only"]).text,
        &["one root", "UNION ALL"],
    );
}

#[test]
fn diff_and_report_set_substance_apart_from_form() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, price int, note text, tags text[], sizes int[]);
         insert into t values (1, 5, null, '{a, b, c}', '{1, 2}')",
        "[{name: t, table: t, columns: [id, price, note, tags, sizes]}]",
        "",
    );
    let old = format!("{}-old", rig.alias);
    search::call("PUT", &old, json!({"aliases": {&rig.alias: {}}}));
    let document = json!({"id": "1", "price": "5", "tags": ["b", "c", "d"], "sizes": [2, 1]});
    search::call("PUT", &format!("{old}/_doc/1?refresh"), document);
    rig.apply();

    let status = rig.until("the comparison", |status| status.verification.is_some());
    let live = status.verification.unwrap().live.unwrap();
    assert_eq!(Vec::from_iter(live.fields.keys()), ["tags"]);

    let printed = rig.cli(&["diff", "1"]).ok();
    search::call("DELETE", &old, "");
    let (substance, forms) = printed.split_once("Differences of form").unwrap();
    assert!(
        substance
            .lines()
            .skip(1)
            .all(|line| line.is_empty() || line.contains("! tags")),
        "{printed}"
    );
    mentions(
        forms,
        &[
            "NumberAsText: id, price",
            "NullOrAbsent: note",
            "ListOrder: sizes\n",
        ],
    );
}
