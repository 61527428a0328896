//! A slot that passes its budget, under the default settings.

use crate::harness::*;

#[test]
fn one_that_catches_up_is_left_and_one_that_stands_still_is_dropped_until_it_has_a_reader() {
    let rig = Rig::on(Server::private(&["wal_keep_size=0"]))
        .items(20)
        .behind("connect", Proxy::to(connect_url()));
    let rig = rig
        .with(json!({"source": {"postgres": {"slot": {"walBudget": "16Mi"}}}}))
        .started();
    let write_past_the_budget = || {
        rig.db.run("select pg_logical_emit_message(true, 'other', repeat('x', 1 << 20)) from generate_series(1, 40)");
    };
    let warnings = rig.status().warnings;

    write_past_the_budget();
    rig.look();
    rig.reason("SlotHealthy", "OverBudget");
    rig.reason("SlotHealthy", "WithinBudget");
    assert_eq!(rig.recovered().gap, None);

    // To this pipeline, Kafka Connect has stopped.
    rig.proxies[0].set(|_| Reply::Refuse(503));
    rig.until("the outage", |status| {
        status
            .warnings
            .iter()
            .any(|warning| warning.contains("503"))
    });
    connect(
        "PUT",
        &format!("/connectors/{}/stop", rig.names().connector()),
        "",
    );
    eventually("the slot to lose its reader", || !rig.db.is_slot_read());
    rig.db.run("update items set name = 'unseen'");
    write_past_the_budget();
    eventually("the slot to be dropped", || rig.db.slots() == 0);
    rig.reason("SlotHealthy", "SlotLost");
    rig.look();
    assert_eq!(rig.db.slots(), 0, "it was made again with no reader");
    mentions(&rig.events().join("\n"), &["Warning SlotDropped"]);

    rig.proxies[0].heal();
    rig.recovered();
    rig.step("update items set name = 'streamed'");
    assert_eq!(warnings, [""; 0]);
}
