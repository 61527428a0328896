//! The commands, and what they say of a server that is not ready.

use super::*;

#[test]
fn every_command_works() {
    let mut rig = Rig::mysql().workload("catalog", 60);
    let uri = rig.unprivileged_uri(&rig.db) + "?ssl-mode=DISABLED";
    rig.secret("db", json!({"uri": uri}));
    let with_file = |arguments: &[&str], spec: &str| {
        run(
            "indexpipe",
            &[arguments, &["-f", "-", "--db", &uri]].concat(),
            spec,
        )
    };
    let starter = run(
        "indexpipe",
        &["init", "--table", "products", "--db", &uri],
        "",
    )
    .ok();
    mentions(&starter, &["mysql:", "product_variants", "categories"]);
    mentions(
        &with_file(&["preview", "--id", "2", "--queries"], &starter).ok(),
        &["product 2", "sku-2-1"],
    );
    with_file(&["check"], &rig.manifest()).ok();

    rig = rig.started();
    rig.db
        .run("update products set name = 'waited for' where id = 1");
    rig.cli(&["wait"]).ok();
    assert_eq!(
        search::count(&rig.alias, json!({"match": {"name": "waited"}})),
        Some(1)
    );
    let outside = |arguments: &[&str]| rig.cli(arguments).ok();
    mentions(&outside(&["status"]), &["Ready"]);
    mentions(&outside(&["diff", "1"]), &["agree"]);
    mentions(&outside(&["explain", "50"]), &["discontinued"]);
    search::call("DELETE", &format!("{}/_doc/2", rig.alias), "");
    outside(&["reindex", "--id", "2"]);
    rig.equal();
    rig.spec["tables"][0]["fields"] = json!({"shout": "upper(name)"});
    let planned = rig.offline(&["plan", "--exit-code"]);
    assert_ne!(planned.code, 0);
    mentions(&planned.text, &["shout"]);
}

#[test]
#[ignore = "make test-mysql"]
fn each_wrong_setting_is_named_and_its_fix_works() {
    let rig = items_on(Server::private_mysql(&[])).started();
    let settings = [
        "binlog_format = MIXED",
        "binlog_row_image = MINIMAL",
        "binlog_row_value_options = PARTIAL_JSON",
        "binlog_order_commits = OFF",
    ];
    rig.db.run(
        &settings
            .map(|setting| format!("set global {setting};"))
            .concat(),
    );
    rig.db
        .another()
        .run("update items set name = 'as a statement'");
    rig.reason("Stalled", "BinlogSettings");
    let refusal = rig.offline(&["check"]);
    let fixes: Vec<_> = refusal
        .text
        .split("Run ")
        .skip(1)
        .map(|rest| rest.split_once(';').unwrap().0)
        .collect();
    assert_eq!(
        (
            refusal.code,
            fixes.len(),
            refusal.text.matches("RDS").count()
        ),
        (1, 4, 4),
        "{}",
        refusal.text
    );
    rig.db.run(&fixes.join(";"));
    rig.offline(&["check"]).ok();
    rig.recovered();
}
