//! How each part of a pipeline is removed, and what each part must wait for.

use super::{leftovers::Leftovers, progress};
use crate::{
    api::{DeletionPolicy, Reason},
    fault::Fault,
    operator::{
        decide::{
            capture::{connector, placeholders},
            log::{self, wording},
        },
        model::{
            Action, Area, ConnectAction, DeletionPart, KafkaAction, KubernetesAction, SearchAction,
            SourceAction, SourceObservation, View,
        },
    },
    protocol::state::Phase,
    stream::connect::Config,
};

/// What is to happen next to one part.
pub enum PartRemoval {
    /// Nothing of the part is left.
    Done,
    /// The part belongs to a pipeline of the same name on another cluster, and stays.
    Anothers,
    /// These actions remove the part.
    Next(Vec<Action>),
    /// The part waits for an observation, and nothing is wrong.
    Unobserved,
    /// The part waits until this other part is gone.
    After(DeletionPart),
    /// The part cannot be removed while this fault lasts.
    Blocked(Fault),
}

/// Decides the next step for a part that is not known to be gone. `leftovers` has the remaining
/// parts that come before this one.
pub fn removal(view: View, part: DeletionPart, leftovers: &Leftovers) -> PartRemoval {
    match part {
        DeletionPart::Indexers => indexers_removal(view),
        DeletionPart::Connector => connector_removal(view),
        DeletionPart::Source => source_removal(view, leftovers),
        DeletionPart::Kafka => kafka_removal(view),
        DeletionPart::Search => search_removal(view),
    }
}

fn indexers_removal(view: View) -> PartRemoval {
    let Some(deployments) = view.observed.deployments.fresh() else {
        return await_observation(view, Area::Deployments);
    };

    let mut actions = Vec::new();
    for (id, indexers) in deployments {
        let is_ours = indexers.conflict.is_none();
        if is_ours {
            actions.push(KubernetesAction::StopIndexers(id.clone()).into());
        }
    }

    if actions.is_empty() {
        PartRemoval::Done
    } else {
        PartRemoval::Next(actions)
    }
}

fn connector_removal(view: View) -> PartRemoval {
    let Some(connector) = view.observed.connector.fresh() else {
        let has_never_answered = view.state.capture.connect.is_none() && has_never_joined(view);
        if has_never_answered {
            return PartRemoval::Done;
        }
        return await_observation(view, Area::Connector);
    };

    // The offsets of a connector that is gone can be removed only under a configuration that Kafka
    // Connect accepts. If Connect has refused ours, nothing more can be done.
    let last_failure = progress::last_failure(view, &Area::Removal(DeletionPart::Connector));
    let was_refused = last_failure.is_some_and(|fault| {
        matches!(
            fault.reason,
            Reason::ConnectorInvalid | Reason::ConnectRefused
        )
    });
    if connector.is_none() && was_refused {
        return PartRemoval::Done;
    }

    let Some(source) = view.observed.source.fresh() else {
        return keep_connector(view);
    };

    if view.spec().connect.is_managed() {
        // The offsets are in the worker's topics, and go with those.
        return PartRemoval::Next(vec![KubernetesAction::RemoveWorker.into()]);
    }
    let config = config_for_removal(view, source);
    PartRemoval::Next(vec![ConnectAction::Remove(config).into()])
}

/// Keeps the connector while the database has not been observed.
fn keep_connector(view: View) -> PartRemoval {
    let Some(fault) = view.observed.source.fault() else {
        return PartRemoval::Unobserved;
    };
    let why = wording::of(view.spec().source.kind()).why_the_connector_is_kept;
    let message = format!("{fault} The connector is kept meanwhile{why}.");
    PartRemoval::Blocked(Fault::new(fault.reason, message))
}

/// Returns a configuration under which a connector can be made just to remove its offsets.
fn config_for_removal(view: View, source: &SourceObservation) -> Option<Config> {
    let login = source.login.as_ref().ok()?;
    let config = connector::config(view, login, view.state.revisions.iter());

    // Kafka Connect tries the login even for a connector that is made only to be removed.
    if placeholders::refusal(view, &config).is_some() {
        return None;
    }
    Some(config)
}

fn source_removal(view: View, leftovers: &Leftovers) -> PartRemoval {
    let Some(source) = view.observed.source.fresh() else {
        return await_observation(view, Area::Source);
    };

    // The slot goes even while Kafka Connect is away, since only a slot can fill a disk.
    let is_connector_stuck = leftovers.fault_of(DeletionPart::Connector).is_some();
    if !progress::are_connectors_gone(view) && !is_connector_stuck {
        return PartRemoval::After(DeletionPart::Connector);
    }

    let mut actions = log::removal(source);
    if deletes_data(view) {
        actions.push(SourceAction::DropChangedAtTable.into());
    }
    PartRemoval::Next(actions)
}

fn kafka_removal(view: View) -> PartRemoval {
    let has_never_answered = !view.state.capture.has_kafka_answered && has_never_joined(view);
    let unread_owner = view.observed.kafka_owner.fault();
    let last_failure = progress::last_failure(view, &Area::Removal(DeletionPart::Kafka));
    if has_never_answered && unread_owner.or(last_failure).is_some() {
        return PartRemoval::Done;
    }
    if let Some(fault) = unread_owner {
        return PartRemoval::Blocked(fault.clone());
    }

    for client in [DeletionPart::Connector, DeletionPart::Indexers] {
        if !progress::is_done(view, client) {
            return PartRemoval::After(client);
        }
    }

    let mut actions = Vec::new();
    for id in &view.memory.removal.revisions {
        actions.push(KafkaAction::RemoveRevision(id.clone()).into());
    }
    actions.push(KafkaAction::RemoveTopics.into());
    PartRemoval::Next(actions)
}

fn search_removal(view: View) -> PartRemoval {
    let Some(search) = view.observed.search.fresh() else {
        return await_observation(view, Area::Search);
    };
    if !progress::is_done(view, DeletionPart::Indexers) {
        return PartRemoval::After(DeletionPart::Indexers);
    }
    // The ledger may be the only sign that the state knows too little of the other parts.
    let is_state_behind = view.is_state_behind(view.observed.ledger.fresh());
    if is_state_behind && !progress::is_done(view, DeletionPart::Kafka) {
        return PartRemoval::After(DeletionPart::Kafka);
    }

    let delete = deletes_data(view);
    let mut actions = Vec::new();
    for id in &view.memory.removal.revisions {
        let revision = id.clone();
        actions.push(SearchAction::ReleaseIndex { revision, delete }.into());
    }
    if delete && search.indices.has(&view.names.vector_cache_index()) {
        actions.push(SearchAction::RemoveVectorCache.into());
    }
    actions.push(SearchAction::RemoveLedger.into());
    PartRemoval::Next(actions)
}

/// Has a part wait for an area of which there is no fresh observation.
fn await_observation(view: View, area: Area) -> PartRemoval {
    match view.observed.observation_fault(&area) {
        Some(fault) => PartRemoval::Blocked(fault.clone()),
        None => PartRemoval::Unobserved,
    }
}

/// Says whether the indices, the vector cache and the `changedAt` table go with the pipeline.
fn deletes_data(view: View) -> bool {
    view.spec().deletion_policy == Some(DeletionPolicy::Delete)
}

/// Says whether the state can vouch that no revision has ever joined the stream.
fn has_never_joined(view: View) -> bool {
    let state = view.state;
    let is_state_whole =
        !view.is_state_behind(view.observed.ledger.fresh()) && !state.was_recovered;
    if !is_state_whole || state.revisions.is_empty() {
        return false;
    }

    view.memory.removal.revisions.iter().all(|id| {
        let revision = state.revision(id);
        revision.is_some_and(|revision| revision.phase() <= Phase::Joining)
    })
}
