//! Brokers that cap messages at 8 MiB. The stack's does so for topics with this file's name in theirs.

use crate::harness::*;

#[test]
fn the_default_size_is_lowered_to_fit_and_a_given_one_is_named() {
    let rig = Rig::new()
        .items(20)
        .with(json!({"kafka": {"maxMessageSize": "16Mi"}}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "KafkaRefused"),
        &["kafka.maxMessageSize", "takes 8Mi"],
    );
    rig.patch(json!({"kafka": {"maxMessageSize": null}}));
    rig.recovered();
    mentions(&rig.events().concat(), &["MessageSizeLowered"]);
    let config = connect(
        "GET",
        &format!("/connectors/{}/config", rig.names().connector()),
        "",
    )
    .1;
    assert_eq!(
        config["producer.override.max.request.size"],
        (8 << 20).to_string()
    );
    rig.step("update items set name = 'fitted'");
}
