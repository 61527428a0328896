//! `indexpipe plan`.

use crate::harness::*;

#[test]
fn plan_tells_what_an_edit_would_do_and_the_operator_then_does_it() {
    let mut rig = Rig::new().items(20);
    let plan = |rig: &Rig, more: &[&str]| rig.offline(&[&["plan", "--exit-code"], more].concat());
    assert_eq!(
        plan(&rig, &["-o", "json"]).json(3)[0]["fields"]["added"],
        json!(["id", "name", "price"])
    );
    rig = rig.started();
    mentions(&plan(&rig, &[]).ok(), &["does not change"]);
    let first = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&first, rig.manifest()).unwrap();

    rig = rig.with(json!({"consumers": 2, "index": {"settings": {"refresh_interval": "2s"}}}));
    mentions(
        &plan(&rig, &[]).ok(),
        &["no rebuild", "- consumers", "refresh_interval"],
    );
    rig.spec["tables"] = yaml(
        "[{name: item, table: items, columns: [id], fields: {price: price::text, label: \"'a|' || id\"}, where: id <> 2}]",
    );
    let planned = plan(&rig, &["-o", "json"]).json(3)[0].take();
    let fields = &planned["fields"];
    assert_eq!(
        json!([
            fields["added"],
            fields["removed"],
            fields["remapped"][0]["field"]
        ]),
        json!([["label"], ["name"], "price"])
    );
    assert_eq!(
        planned["causes"],
        json!(["entry item changes in columns, fields.label, fields.price, where"])
    );
    assert_eq!(
        planned["documents"][0]["before"]["document"],
        search::document(&rig.alias, "1")
    );
    let markdown = plan(
        &rig,
        &[
            "-o",
            "markdown",
            "--samples",
            "3",
            "--from",
            first.path().to_str().unwrap(),
        ],
    )
    .text;
    mentions(
        &markdown,
        &[
            "## Pipeline p rebuilds",
            "### Fields removed",
            r#""a\|1""#,
            "After, there is none",
        ],
    );

    rig.apply();
    assert_eq!(
        json!(rig.ready().live.unwrap().revision),
        planned["revision"]
    );
    assert_eq!(
        planned["documents"][0]["after"]["document"],
        search::document(&rig.alias, "1")
    );
    // With no --db, it takes the pipeline's own.
    let back = rig.cli(&["plan", "--exit-code", "-f", first.path().to_str().unwrap()]);
    mentions(&back.ok(), &["which is kept: no rebuild"]);
    let unquoted = rig.manifest().replace(r#""label":"#, "y: ").replace(
        r#""alias":"#,
        r#""aliases":{"one":{"routing":"r"}},"alias":"#,
    );
    for command in ["plan", "check"] {
        let said = run(
            "indexpipe",
            &[command, "-f", "-", "--db", &rig.db.uri],
            &unquoted,
        )
        .ok();
        mentions(
            &said,
            &["kubectl reads y as true", "alias one has a routing"],
        );
    }
    rig.spec["tables"][0]["columns"] = json!(["nmae"]);
    let refused = plan(&rig, &[]);
    assert_eq!(refused.code, 1);
    mentions(&refused.text, &["would be refused", "nmae"]);
}
