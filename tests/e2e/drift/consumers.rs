//! Changes that are in Kafka, or should be, do not reach the indexers.

use crate::harness::*;

fn changes_group(rig: &Rig) -> String {
    rig.names()
        .changes_group(&rig.status().live.unwrap().revision.unwrap())
}

#[test]
fn offsets_that_are_reset_and_a_second_consumer_are_swept() {
    let rig = Rig::new().items(200).started();
    let (group, topic) = (changes_group(&rig), rig.names().changes_topic());
    // An indexer that starts and stops commits nothing that looks foreign.
    rig.step("update items set price = 1");
    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    rig.assert_gaps(0);

    let written = kafka::written(&topic);
    rig.db.run("update items set name = 'skipped' where id = 1");
    eventually("the change", || kafka::written(&topic) > written);
    kafka::reset_offsets_to_latest(&group, &topic);
    rig.patch(json!({"consumers": 1}));
    rig.cli(&["wait"]).ok();
    assert_eq!(search::document(&rig.alias, "1")["name"], "skipped");
    mentions(&rig.event("ForeignConsumer"), &["Warning", &group]);
    rig.recovered();

    rig.swept_after(|| {
        let _writers = Writers::start(&rig.db, 1, 20, |random| {
            format!(
                "update items set price = price + 1 where id = {}",
                random.u32(1..=200)
            )
        });
        kafka::consume_in(&group, &topic, 10);
    });
}

/// A second broker would get other tests' topics, so this needs the stack to itself. Run from `restarts`.
pub fn a_marker_does_not_overtake_changes_for_a_partition_that_takes_no_writes() {
    let rig = Rig::alone().items(20);
    let topic = rig.names().changes_topic();
    stack(&["start", "other_broker"]);
    kafka::create_topic_on(&topic, 4, &[1, 2]);
    stack(&["stop", "other_broker"]);
    let rig = rig.started();

    // The markers' topic still takes writes.
    kafka::configure(&topic, "min.insync.replicas", "2");
    rig.db.run("update items set name = 'held up'");
    assert_ne!(rig.cli(&["wait", "--timeout", "15s"]).code, 0);
    assert_eq!(search::document(&rig.alias, "1")["name"], "item 1");
    mentions(&rig.reason("Capturing", "KafkaUnavailable"), &[&topic]);

    kafka::configure(&topic, "min.insync.replicas", "1");
    rig.cli(&["wait"]).ok();
    assert_eq!(search::document(&rig.alias, "1")["name"], "held up");
}
