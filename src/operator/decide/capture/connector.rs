//! Makes sure that the connector exists, is configured as the revisions need, and runs.

use super::{placeholders, reset, restarts, topics};
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        decide::{log, pass::Pass, source::formers},
        model::{Area, ConnectAction, Event, View, WantedConfig},
    },
    protocol::state::{Reset, Revision},
    source::{
        connector::{self, ConnectorLogin, ConnectorSettings},
        dialect_of,
        observation::SourceObservation,
    },
    stream::connect::{Config, ConnectorActivity, ConnectorState},
};

/// Takes the connector one step towards running with the wanted configuration.
pub fn decide(pass: &mut Pass) {
    let Some(existing) = pass.observed.connector.fresh() else {
        return;
    };
    let existing = existing.as_ref();
    note_observation(pass, existing);

    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    if !has_prerequisites(pass.view(), source) {
        return;
    }
    log::watch_retries(pass, source);

    let wanted = match &source.login {
        Ok(login) => config(pass.view(), login, pass.state.captured()),
        Err(fault) => {
            pass.note_finding(Area::Connector, fault.clone());
            return;
        }
    };
    if let Some(refusal) = placeholders::refusal(pass.view(), &wanted) {
        pass.note_finding(Area::Connector, refusal);
        if let Some(existing) = existing {
            keep_running(pass, source, &existing.activity, existing.config.clone());
        }
        return;
    }

    if let Some(reset) = pass.state.capture.reset {
        drive_reset(pass, source, reset, wanted);
    } else if let Some(reservation) = log::missing_reservation(source) {
        pass.act_and_observe(Area::Connector, reservation);
    } else {
        keep_configured(pass, source, existing, wanted);
    }
}

/// Returns the configuration of a connector that passes on the tables of these revisions.
pub fn config<'a>(
    view: View,
    login: &ConnectorLogin,
    revisions: impl Iterator<Item = &'a Revision>,
) -> Config {
    let spec = view.spec();
    let settings = ConnectorSettings {
        names: view.names,
        login,
        spec,
        plans: revisions.map(|revision| &revision.plan).collect(),
        history: view.state.capture.history.as_ref(),
        fails_fast: view.memory.connector.fails_fast_after.is_some(),
        keys_only: view.state.capture.keys_only,
        max_message_bytes: view.max_message_bytes(),
    };
    dialect_of(spec.source.kind()).connector(&settings)
}

/// Remembers what Kafka Connect's answer shows, even if the database has not answered.
fn note_observation(pass: &mut Pass, existing: Option<&ConnectorState>) {
    formers::follow_connect(pass, existing);
    if let Some(existing) = existing {
        placeholders::note_running(pass, &existing.config);
    }

    // Offsets can be removed only from a connector that is stopped, so only then may the position
    // that the connector has confirmed be gone.
    if existing.is_none_or(|existing| existing.activity == ConnectorActivity::Halted) {
        pass.memory.connector.has_confirmed = false;
    }
}

/// Says whether all is there that must come first. The publication must be older than the slot. The
/// topics must be older than the connector, or a broker might make them by itself.
fn has_prerequisites(view: View, source: &SourceObservation) -> bool {
    view.state.has_captured()
        && log::is_ready_for_connector(view, source)
        && topics::are_ready_for_connector(view)
}

/// Takes a reset one step further. Kafka Connect has just answered, so a new slot will have a
/// reader.
fn drive_reset(pass: &mut Pass, source: &SourceObservation, reset: Reset, config: Config) {
    let has_connector = pass.observed.connector.fresh().is_some_and(Option::is_some);
    if has_connector || !pass.memory.connector.is_removed {
        pass.memory.connector.is_removed = false;
        pass.act_and_observe(Area::Connector, ConnectAction::Remove(Some(config)));
        return;
    }

    match reset {
        Reset::Offsets => reset::finish(pass),
        Reset::OffsetsAndSlot => log::start_from_the_end(pass, source),
    }
}

/// Creates the connector or corrects its configuration. If neither is needed, keeps it running.
fn keep_configured(
    pass: &mut Pass,
    source: &SourceObservation,
    existing: Option<&ConnectorState>,
    wanted: Config,
) {
    remember_wanted(pass, &wanted);

    let is_suspended = pass.pipeline.is_suspended();
    match existing {
        Some(existing) if existing.config == wanted || is_suspended => {
            log::watch_reader(pass, source);
            keep_running(pass, source, &existing.activity, wanted);
        }
        None if is_suspended => {
            let message = "The connector is missing. Unset suspend to have it restored.";
            let fault = Fault::new(Reason::ConnectorStopped, message);
            pass.note_finding(Area::Connector, fault);
        }
        _ => {
            pass.memory.connector.touched_at = Some(pass.now);
            pass.note_progress();
            pass.act_and_observe(Area::Connector, ConnectAction::Configure(wanted));
        }
    }
}

/// Remembers the wanted configuration, and since when it has been wanted. A marker that is sent
/// after that time can prove that the connector runs with this configuration.
fn remember_wanted(pass: &mut Pass, config: &Config) {
    let digest = connector::digest_of(config).to_owned();
    let since = match &pass.memory.connector.wanted {
        Some(earlier) if earlier.digest == digest => earlier.since,
        _ => pass.now,
    };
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

/// Restarts or resumes a connector that does not pass on changes.
fn keep_running(
    pass: &mut Pass,
    source: &SourceObservation,
    activity: &ConnectorActivity,
    config: Config,
) {
    match activity {
        ConnectorActivity::Running => {
            if pass.state.capture.must_restart || log::is_reader_stuck(pass.view(), source) {
                restarts::restart(pass);
            }
        }
        ConnectorActivity::Halted if pass.pipeline.is_suspended() => {
            let message = "The connector is paused. Unset suspend to have it resumed.";
            let fault = Fault::new(Reason::ConnectorStopped, message);
            pass.note_finding(Area::Connector, fault);
        }
        ConnectorActivity::Halted => {
            let message =
                "The connector was paused or stopped. To pause a pipeline, set consumers: 0.";
            pass.raise_event(Event::normal("ConnectorResumed", message));
            pass.act(Area::Connector, ConnectAction::Resume(config));
        }
        ConnectorActivity::Failed { trace } => restarts::handle_failure(pass, trace),
        ConnectorActivity::Refused(fault) => pass.note_finding(Area::Connector, fault.clone()),
    }
}
