//! An ingest pipeline whose fields are in `ignoreFields`.

use crate::harness::*;

#[test]
fn its_fields_are_left_out_of_the_proof_and_no_others() {
    // The stack's build of Elasticsearch has no ingest processors.
    if search::is_elasticsearch() {
        return;
    }
    let rig = Rig::new().items(20);
    let name = rig.alias.clone();
    let processors = json!([
        {"set": {"field": "kind", "value": "x"}},
        {"set": {"field": "meta.at", "value": "{{_ingest.timestamp}}"}},
        {"fail": {"if": "ctx.price < 0", "message": "no such price"}},
    ]);
    search::call(
        "PUT",
        &format!("_ingest/pipeline/{name}"),
        json!({"processors": processors}),
    );
    let rig = rig.with(json!({"index": {"settings": {"default_pipeline": name}}}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "InvalidSpec"),
        &["verification.ignoreFields"],
    );
    rig.patch(json!({"verification": {"ignoreFields": ["kind"]}}));
    mentions(
        &rig.reason("Stalled", "VerificationFailed"),
        &["writes meta, add that to verification.ignoreFields"],
    );
    rig.patch(json!({"verification": {"ignoreFields": ["kind", "meta"]}}));
    let first = rig.holds(&["Ready", "Verified"]).live.unwrap().index;

    rig.db.run("update items set price = 4 - id where id <= 5");
    mentions(
        &rig.reason("Verified", "DocumentsRejected"),
        &["1 document is"],
    );
    assert_eq!(
        rig.cli(&["explain", "1", "-o", "json"]).json(0)["verdict"],
        "Current"
    );
    rig.db.run("update items set price = 0");
    rig.holds(&["Verified"]);

    // Without it the documents are others, and the way back keeps it.
    rig.patch(json!({"index": {"settings": {"default_pipeline": "_none"}}, "verification": null}));
    assert_ne!(rig.recovered().live.unwrap().index, first);
    rig.step("update items set name = 'changed'");
    rig.assert_sweep_finds_nothing();
    assert_eq!(
        [
            &search::document(&first, "1")["name"],
            &search::document(&first, "1")["kind"]
        ],
        ["changed", "x"]
    );
    assert_eq!(rig.gaps(), 0);
}
