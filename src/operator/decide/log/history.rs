//! Keeps the connector's *schema history*, which is its record of the tables' definitions. Only a
//! database whose log does not carry those definitions needs one.
//!
//! A connector that has no position starts from the present, and says nothing of what it has
//! skipped. It is allowed to do that only until its first marker is through. From then on the
//! connector is told to recover. In that mode it fails if it has no position, and it fills an empty
//! history from the catalog.

use std::collections::BTreeSet;

use crate::{
    api::digest,
    operator::{
        decide::{gaps, pass::Pass},
        model::{Action, Area, KafkaAction},
    },
    protocol::state::{SchemaHistory, State},
};

/// Notes that the topics of earlier histories have been removed.
pub fn take_replies(pass: &mut Pass) {
    for action in pass.done_actions() {
        if let Action::Kafka(KafkaAction::RemoveHistoriesExcept(kept_topic)) = action
            && let Some(history) = &mut pass.state.capture.history
            && history.topic == *kept_topic
        {
            history.is_tidy = true;
        }
    }
}

/// Begins a new history if the present one is lost or no longer fits, and otherwise follows the
/// connector that uses it.
pub fn decide(pass: &mut Pass) {
    if !pass.state.has_captured() || pass.pipeline.is_suspended() {
        return;
    }

    let tables = digest_of_tables(&pass.state);
    if has_lost_topic(pass) {
        gaps::open(
            pass,
            "the connector's schema history topic was deleted or altered",
        );
        begin(pass, tables);
    } else if fits(pass, &tables) {
        follow_connector(pass);
    } else {
        begin(pass, tables);
    }
}

/// Returns a digest of the names of the captured tables.
fn digest_of_tables(state: &State) -> String {
    let names: BTreeSet<_> = state
        .captured()
        .flat_map(|revision| &revision.plan.tables)
        .map(|table| &table.name)
        .collect();
    digest(&names, 12)
}

/// Says whether there is a history for just these tables, and in the right place.
///
/// A history for other tables will not do. The database's user may have been granted a new table
/// only lately, and the connector has then never seen that table's definition.
fn fits(pass: &Pass, tables: &str) -> bool {
    let Some(history) = &pass.state.capture.history else {
        return false;
    };
    history.tables == tables && history.topic.is_some() == can_use_a_topic(pass)
}

/// Says whether the history can be kept in Kafka. Debezium's clients for that topic do not share
/// the worker's login, so they would need a login in the connector's configuration.
fn can_use_a_topic(pass: &Pass) -> bool {
    let kafka = &pass.pipeline.spec.kafka;
    kafka.tls.is_none() && kafka.sasl.is_none()
}

/// Notes when the history's topic is first seen. Returns true if the topic was seen before, and is
/// now missing or has lost its settings.
fn has_lost_topic(pass: &mut Pass) -> bool {
    let Some(history) = &mut pass.state.capture.history else {
        return false;
    };
    let Some(name) = &history.topic else {
        return false;
    };
    let Some(topic) = pass
        .observed
        .topics
        .fresh()
        .and_then(|topics| topics.get(name))
    else {
        return false;
    };

    if topic.is_some_and(|topic| topic.has_settings) {
        history.is_made = true;
        return false;
    }
    history.is_made
}

/// Begins an empty history for the tables with this digest.
fn begin(pass: &mut Pass, tables: String) {
    let topic = if can_use_a_topic(pass) {
        let prefix = pass.names.history_topic_prefix();
        Some(format!("{prefix}{}", pass.now.as_millisecond()))
    } else {
        None
    };

    let earlier = pass.state.capture.history.as_ref();
    let has_position = earlier.is_some_and(|history| history.has_position);
    pass.state.capture.history = Some(SchemaHistory {
        topic,
        tables,
        has_position,
        ..SchemaHistory::default()
    });

    pass.memory.connector.wanted = None;
    pass.observe_again();
}

/// Takes the next step once a marker has come through under the wanted configuration. The first
/// step tells the connector to recover, and the second removes the earlier histories.
fn follow_connector(pass: &mut Pass) {
    if pass.view().proved_config().is_none() {
        return;
    }
    // A connector that still runs in a former Kafka Connect would create its history topic again.
    // So the earlier histories stay until that connector is gone.
    let has_former_connect = !pass.state.capture.former_connects.is_empty();
    let Some(history) = &mut pass.state.capture.history else {
        return;
    };

    if !history.has_position {
        history.has_position = true;
        pass.memory.connector.wanted = None;
        gaps::reopen(pass, "the connector started from the present");
    } else if !history.is_tidy && !has_former_connect {
        let kept_topic = history.topic.clone();
        pass.act(Area::Upkeep, KafkaAction::RemoveHistoriesExcept(kept_topic));
    }
}
