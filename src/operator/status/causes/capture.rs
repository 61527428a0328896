//! Finds out why changes do not get from the database to Kafka.

use std::time::Duration;

use crate::{
    api::{Reason, Span},
    fault::Fault,
    operator::{
        decide::capture::topics,
        model::{Area, View},
    },
};

/// A marker that takes longer than this means that the stream has stopped.
const MAX_SILENCE: Duration = Duration::from_secs(20);
/// A much shorter silence means that the stream has stopped, if a known fault explains it.
const MAX_EXPLAINED_SILENCE: Duration = Duration::from_secs(2);

/// Returns why changes are not known to reach Kafka, or `None` if they do.
pub fn fault(view: View) -> Option<Fault> {
    let needed_areas = [Area::Source, Area::Topics, Area::Markers, Area::Offsets];
    if let Some(fault) = view.fault(&needed_areas) {
        return Some(fault.clone());
    }
    let changes_topic = view.names.changes_topic();
    if topics::refuses_writes(view, &changes_topic) {
        let message = format!(
            "A partition of {changes_topic} takes no writes, since it has no leader, or fewer replicas \
             in sync than min.insync.replicas. Bring the missing broker back."
        );
        return Some(Fault::new(Reason::KafkaUnavailable, message));
    }

    // Changes keep flowing while Connect's API is away, so its fault counts only without markers.
    let is_starting = view
        .markers()
        .is_none_or(|markers| markers.last_arrival.is_none());
    let silence = view.marker_silence();
    if let Some(fault) = view.fault(&[Area::Worker, Area::Connector])
        && (is_starting || silence > MAX_EXPLAINED_SILENCE)
    {
        return Some(fault.clone());
    }

    if silence > MAX_SILENCE {
        return Some(markers_missing(view, silence));
    }
    if let Some(time) = view.unconfirmed_for() {
        return Some(changes_unconfirmed(time));
    }
    if !view.state.has_captured() {
        return Some(no_revision_yet());
    }
    if is_starting {
        return Some(connector_starting());
    }
    None
}

pub fn no_revision_yet() -> Fault {
    Fault::new(Reason::Pending, "No revision is running yet. See Ready.")
}

pub fn connector_starting() -> Fault {
    let message = "Waiting for a marker to come through the connector.";
    Fault::new(Reason::ConnectorStarting, message)
}

fn markers_missing(view: View, silence: Duration) -> Fault {
    let message = format!(
        "No marker has reached Kafka for {}. Unless a large transaction is passing through, look \
         in Kafka Connect's log for connector {}.",
        Span::rounded(silence),
        view.names.connector()
    );
    Fault::new(Reason::MarkersMissing, message)
}

fn changes_unconfirmed(time: Duration) -> Fault {
    let message = format!(
        "Markers arrive, but the connector has confirmed nothing for {}. Check that every \
         partition of the changes topic takes writes, and that Connect's offset.flush.interval.ms \
         is 60000 or less.",
        Span::rounded(time)
    );
    Fault::new(Reason::ChangesUnconfirmed, message)
}
