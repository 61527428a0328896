//! The connector: there, configured as the revisions need, and running.

use std::time::Duration;

use super::{placeholders, reset, topics};
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        decide::{
            gaps,
            log::{self, wording},
            pass::Pass,
            source::formers,
        },
        model::{Action, Area, ConnectAction, Event, View, WantedConfig},
    },
    protocol::state::{Reset, Revision},
    source::{
        connector::{self, Failure, Login, Settings},
        dialect_of,
        observation::SourceObservation,
    },
    stream::connect::{Activity, Config},
};

const RESTART_FAILED_AFTER: Duration = Duration::from_secs(8);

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
    // The publication comes before the slot, and the topics before the connector, or a broker might make them.
    if !pass.state.has_captured()
        || !log::awaits_only_a_reader(pass.view(), source)
        || !topics::are_ready(pass.view())
    {
        return;
    }
    log::watch_retries(pass, source);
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
        drive_reset(pass, source, reset, config);
        return;
    }
    if let Some(reservation) = log::missing_reservation(source) {
        pass.change(Area::Connector, reservation);
        return;
    }
    remember_wanted(pass, &config);
    match found {
        Some(found) if found.config == config || pass.pipeline.is_suspended() => {
            log::watch_reader(pass, source);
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

/// Takes a reset one step further. Kafka Connect has just answered, so a new slot will have a
/// reader.
fn drive_reset(pass: &mut Pass, source: &SourceObservation, reset: Reset, config: Config) {
    let has_connector = pass.observed.connector.fresh().is_some_and(Option::is_some);
    if has_connector || !pass.memory.connector.is_removed {
        pass.memory.connector.is_removed = false;
        pass.change(Area::Connector, ConnectAction::Remove(Some(config)));
        return;
    }
    match reset {
        Reset::Offsets => reset::finish(pass),
        Reset::OffsetsAndSlot => log::start_from_the_end(pass, source),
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

fn keep_running(pass: &mut Pass, activity: &Activity, source: &SourceObservation, config: Config) {
    match activity {
        Activity::Running => {
            if pass.state.capture.must_restart || log::is_reader_stuck(pass.view(), source) {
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
        return pass.observe_again();
    }
    // Just after a change, the failure that Connect reports may be the former task's.
    if !pass.view().has_connector_rested(RESTART_FAILED_AFTER) {
        return;
    }
    let cause = match failure {
        Failure::PositionLost => wording::of(pass.pipeline.spec.source.kind()).position_lost,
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

fn restart(pass: &mut Pass) {
    pass.memory.connector.touched_at = Some(pass.now);
    pass.act(Area::Connector, ConnectAction::Restart);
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
}
