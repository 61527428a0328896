//! The connector's schema history, for a database whose log does not carry its tables' definitions.
//!
//! A connector with no position starts from the present, and says nothing. So it may do that only until its first
//! marker is through. From then on it is told to recover, which fails with no position, and fills an empty history.

use std::collections::BTreeSet;

use crate::{
    api::digest,
    operator::{
        decide::{gaps, pass::Pass},
        model::{Action, Area, KafkaAction},
    },
    protocol::state::History,
};

pub fn take_replies(pass: &mut Pass) {
    for action in pass.done() {
        if let Action::Kafka(KafkaAction::RemoveHistoriesBut(kept)) = action
            && let Some(history) = pass
                .state
                .capture
                .history
                .as_mut()
                .filter(|history| history.topic == *kept)
        {
            history.is_tidy = true;
        }
    }
}

pub fn decide(pass: &mut Pass) {
    if !pass.state.has_captured() || pass.pipeline.is_suspended() {
        return;
    }
    let tables: BTreeSet<_> = pass
        .state
        .captured()
        .flat_map(|revision| &revision.plan.tables)
        .map(|table| &table.name)
        .collect();
    let tables = digest(&tables, 12);
    let is_lost = watch_topic(pass);
    if is_lost {
        gaps::open(
            pass,
            "the connector's schema history topic was deleted or altered",
        );
    }
    // The user may have been granted a new table only lately, and the connector has then never seen it.
    let fits = |history: &History| {
        history.tables == tables && history.topic.is_some() == can_use_a_topic(pass)
    };
    if is_lost || !pass.state.capture.history.as_ref().is_some_and(fits) {
        return begin(pass, tables);
    }
    follow_connector(pass);
}

/// Debezium's clients for that topic do not share the worker's login, and would need one in the configuration.
fn can_use_a_topic(pass: &Pass) -> bool {
    let kafka = &pass.pipeline.spec.kafka;
    kafka.tls.is_none() && kafka.sasl.is_none()
}

/// Says whether it has been lost.
fn watch_topic(pass: &mut Pass) -> bool {
    let Some(history) = &mut pass.state.capture.history else {
        return false;
    };
    let seen = || pass.observed.topics.fresh()?.get(history.topic.as_ref()?);
    let Some(is_there) = seen().map(|found| found.as_ref().is_some_and(|found| found.has_settings))
    else {
        return false;
    };
    history.is_made |= is_there;
    history.is_made && !is_there
}

fn begin(pass: &mut Pass, tables: String) {
    let has_position = pass
        .state
        .capture
        .history
        .as_ref()
        .is_some_and(|history| history.has_position);
    let topic = can_use_a_topic(pass).then(|| {
        format!(
            "{}{}",
            pass.names.history_topic_prefix(),
            pass.now.as_millisecond()
        )
    });
    pass.state.capture.history = Some(History {
        topic,
        tables,
        has_position,
        ..History::default()
    });
    pass.memory.connector.wanted = None;
    pass.observe_again();
}

fn follow_connector(pass: &mut Pass) {
    let is_through = pass.view().proved_config().is_some();
    let Some(history) = pass.state.capture.history.as_mut().filter(|_| is_through) else {
        return;
    };
    if !history.has_position {
        history.has_position = true;
        pass.memory.connector.wanted = None;
        gaps::reopen(pass, "the connector started from the present");
    } else if !history.is_tidy {
        let kept = history.topic.clone();
        pass.act(Area::Upkeep, KafkaAction::RemoveHistoriesBut(kept));
    }
}
