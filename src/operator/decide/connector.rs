//! The connector: there, configured as the revisions need, and running.

use std::time::Duration;

use super::{formers, gaps, pass::Pass, placeholders, reset, topics};
use crate::{
    api::Reason,
    fault::Fault,
    operator::model::{
        Action, Area, ConnectAction, Event, Reply, SourceAction, View, WantedConfig,
    },
    protocol::state::{Reset, Revision},
    source::{
        connector::{self, Failure, Login, Settings},
        dialect_of,
        observation::{BinlogTickets, Log, Slot, SourceObservation},
    },
    stream::connect::{Activity, Config, ConnectorState},
};

const RESTART_FAILED_AFTER: Duration = Duration::from_secs(8);
/// A task that says RUNNING and has no connection to the slot for this long is stuck.
const RESTART_SILENT_AFTER: Duration = Duration::from_secs(45);
/// By then, such a task may be retrying one change.
const RETRYING_AFTER: Duration = Duration::from_secs(15);
/// A task reads the tables' definitions first.
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);

pub fn config<'a>(
    view: View,
    login: &Login,
    revisions: impl Iterator<Item = &'a Revision>,
) -> Config {
    let spec = view.spec();
    dialect_of(spec.source.kind()).connector(&Settings {
        names: view.names,
        login,
        spec,
        plans: revisions.map(|revision| &revision.plan).collect(),
        history: view.state.capture.history.as_ref(),
        fails_fast: view.memory.connector.fails_fast_after.is_some(),
        keys_only: view.state.capture.keys_only,
        max_message_bytes: view.max_message_bytes(),
    })
}

pub fn decide(pass: &mut Pass) {
    let Some(found) = pass.observed.connector.fresh() else {
        return;
    };
    formers::follow_connect(pass, found.is_some());
    placeholders::note_running(pass);
    // Offsets can be removed only from a connector that is stopped.
    if found
        .as_ref()
        .is_none_or(|found| found.activity == Activity::Halted)
    {
        pass.memory.connector.has_confirmed = false;
    }
    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    let awaits_only_a_reader = match &source.log {
        Log::Slot(log) => log.publication.is_some(),
        Log::Binlog(log) => matches!(log.tickets, BinlogTickets::Open(_)),
    };
    // The publication comes before the slot, and the topics before the connector, or a broker might make them.
    if pass.state.captured().next().is_none()
        || !awaits_only_a_reader
        || !topics::are_ready(pass.view())
    {
        return;
    }
    watch_retries(pass, source.slot(), found.as_ref());
    let config = match &source.login {
        Ok(login) => config(pass.view(), login, pass.state.captured()),
        Err(fault) => return pass.find(Area::Connector, fault.clone()),
    };
    if let Some(refusal) = placeholders::refusal(pass.view(), &config) {
        pass.find(Area::Connector, refusal);
        if let Some(found) = found {
            keep_running(pass, &found.activity, source, found.config.clone());
        }
        return;
    }
    if let Some(reset) = pass.state.capture.reset {
        return reset::drive(pass, reset, config, found.is_some());
    }
    let slot = source.slot();
    if slot.is_none() && matches!(source.log, Log::Slot(_)) {
        return pass.change(Area::Connector, SourceAction::CreateSlot);
    }
    remember_wanted(pass, &config);
    match found {
        Some(found) if found.config == config || pass.pipeline.is_suspended() => {
            watch_reader(pass, slot);
            keep_running(pass, &found.activity, source, config);
        }
        None if pass.pipeline.is_suspended() => {
            let message = "The connector is missing. Unset suspend to have it restored.";
            pass.find(
                Area::Connector,
                Fault::new(Reason::ConnectorStopped, message),
            );
        }
        _ => {
            pass.memory.connector.touched_at = Some(pass.now);
            pass.note_progress();
            pass.change(Area::Connector, ConnectAction::Configure(config));
        }
    }
}

/// Debezium retries some errors without end, and shows none of them. Told not to, it fails with the cause. It goes back
/// to retrying once a marker is through, since that is what rides out an outage while the operator is away.
fn watch_retries(pass: &mut Pass, slot: Option<&Slot>, found: Option<&ConnectorState>) {
    let is_running = found.is_some_and(|found| found.activity == Activity::Running);
    let is_unread = slot.is_some_and(|slot| slot.reader.is_none());
    let is_silent = pass.view().silence() > RETRYING_AFTER && has_rested(pass, RETRYING_AFTER);
    let last_arrival = pass.memory.stream.last_arrival.unwrap_or_default();
    let after = &mut pass.memory.connector.fails_fast_after;
    after.take_if(|after| *after < last_arrival);
    if is_running && is_unread && is_silent {
        after.get_or_insert(last_arrival);
    }
}

fn remember_wanted(pass: &mut Pass, config: &Config) {
    let digest = connector::digest_of(config).to_owned();
    let same = pass
        .memory
        .connector
        .wanted
        .as_ref()
        .filter(|wanted| wanted.digest == digest);
    let since = same.map_or(pass.now, |wanted| wanted.since);
    let revisions = pass
        .state
        .captured()
        .map(|revision| revision.id.clone())
        .collect();
    pass.memory.connector.wanted = Some(WantedConfig {
        digest,
        revisions,
        since,
    });
}

fn is_stuck(pass: &Pass, source: &SourceObservation) -> bool {
    let has_lasted = |time| pass.view().silence() > time && has_rested(pass, time);
    match &source.log {
        Log::Slot(_) => {
            source.slot().is_some_and(|slot| slot.reader.is_none())
                && has_lasted(RESTART_SILENT_AFTER)
        }
        // The reader may be another's, or ours in a large transaction. Each wait is twice the last, so that ends.
        Log::Binlog(log) if log.has_reader => {
            has_lasted(RESTART_SILENT_AFTER.max(pass.view().silence() / 2))
        }
        // A task whose connection was closed goes on saying RUNNING.
        Log::Binlog(_) => {
            pass.view().silence() > RETRYING_AFTER && has_rested(pass, TIME_TO_CONNECT)
        }
    }
}

fn keep_running(pass: &mut Pass, activity: &Activity, source: &SourceObservation, config: Config) {
    match activity {
        Activity::Running => {
            if pass.state.capture.must_restart || is_stuck(pass, source) {
                restart(pass);
            }
        }
        Activity::Halted if pass.pipeline.is_suspended() => {
            let message = "The connector is paused. Unset suspend to have it resumed.";
            pass.find(
                Area::Connector,
                Fault::new(Reason::ConnectorStopped, message),
            );
        }
        Activity::Halted => {
            let message =
                "The connector was paused or stopped. To pause a pipeline, set consumers: 0.";
            pass.tell(Event::normal("ConnectorResumed", message));
            pass.act(Area::Connector, ConnectAction::Resume(config));
        }
        Activity::Failed { trace } => handle_failure(pass, trace),
        Activity::Refused(fault) => pass.find(Area::Connector, fault.clone()),
    }
}

fn handle_failure(pass: &mut Pass, trace: &str) {
    let failure = dialect_of(pass.pipeline.spec.source.kind()).failure(trace);
    let advice = match failure {
        Failure::OutOfMemory => "Give Kafka Connect's workers a larger heap.",
        _ => "Kafka Connect's log has the cause.",
    };
    let exceptions = connector::exceptions(trace);
    let message = format!(
        "Connector {} failed ({exceptions}), and is being restarted. {advice}",
        pass.names.connector()
    );
    pass.find(
        Area::Connector,
        Fault::new(Reason::ConnectorFailed, message),
    );
    if pass.pipeline.is_suspended() {
        return;
    }
    if failure == Failure::UnfitValue && !pass.state.capture.keys_only {
        pass.state.capture.keys_only = true;
        let message = "A value could not pass through Kafka, so events now carry keys only, and no update is skipped.";
        pass.tell(Event::normal("EventsSlimmed", message));
        // The configuration can stay the same, and then only a restart shows whether the value is a key.
        restart(pass);
        return pass.look_again();
    }
    // Just after a change, the failure that Connect reports may be the former task's.
    if !has_rested(pass, RESTART_FAILED_AFTER) {
        return;
    }
    let cause = match failure {
        Failure::PositionLost if pass.pipeline.spec.source.has_slot() => {
            "the connector's position is no longer in the slot"
        }
        Failure::PositionLost => "the connector's position was lost, or its binlog was purged",
        Failure::SchemaLost => &lost_definition(pass.view(), trace),
        // The value is in the log for good, so the only way on is past it.
        Failure::UnfitValue => "a change could not pass through the connector",
        Failure::OutOfMemory | Failure::Other => return restart(pass),
    };
    gaps::open(pass, cause);
    reset::begin(pass, Reset::OffsetsAndSlot);
}

/// The gap's cause. A trace can quote rows, so only the name of one of our tables is taken from it.
fn lost_definition(view: View, trace: &str) -> String {
    let mut tables = view
        .state
        .captured()
        .flat_map(|revision| &revision.plan.tables);
    let named = tables.find(|table| trace.contains(&format!("table {} ", table.name)));
    let table = named.map_or("a table".into(), |table| table.name.to_string());
    format!(
        "the connector could not read a migration, or lost track of the definition of {table}. If this repeats, Kafka \
         Connect's log has the statement that Debezium cannot parse"
    )
}

fn has_rested(pass: &Pass, pause: Duration) -> bool {
    pass.view()
        .is_older(pass.memory.connector.touched_at, pause)
}

fn restart(pass: &mut Pass) {
    pass.memory.connector.touched_at = Some(pass.now);
    pass.act(Area::Connector, ConnectAction::Restart);
}

/// On a server with no failover slots ours bears no mark, and a connector with no offsets would remake a lost one in silence.
fn watch_reader(pass: &mut Pass, slot: Option<&Slot>) {
    let Some(&Slot {
        reader: Some(reader),
        failover: false,
        ..
    }) = slot
    else {
        return;
    };
    if *pass.memory.connector.reader.get_or_insert(reader) != reader {
        pass.change(Area::Connector, ConnectAction::AskForOffsets);
    }
}

pub fn take_replies(pass: &mut Pass) {
    let restarts = |action: &Action| {
        matches!(
            action,
            Action::Connect(ConnectAction::Restart | ConnectAction::Configure(_))
        )
    };
    if pass.done().any(restarts) {
        pass.state.capture.must_restart = false;
    }
    for (_, reply) in pass.replies() {
        let Reply::HasOffsets(has_offsets) = reply else {
            continue;
        };
        pass.memory.connector.reader = None;
        if !has_offsets.unwrap_or(pass.memory.connector.has_confirmed) {
            gaps::open(pass, "the connector reconnected with no stored position");
        }
    }
}
