//! Deleting a pipeline. Each service is tried whatever the others do, but a slot keeps its reader until it can go.

use std::time::Duration;

use super::{
    capture::{connector, placeholders},
    log::{self, wording},
    pass::Pass,
    source::formers,
};
use crate::{
    api::{DeletionPolicy, Reason, RevisionId, annotation},
    fault::Fault,
    operator::model::{
        Action, Area, Command, ConnectAction, Event, KafkaAction, KubernetesAction, Part,
        SearchAction, SourceAction, View,
    },
    protocol::state::Phase,
};

/// A wait that lasts longer is a blockage.
const OVERDUE: Duration = Duration::from_secs(180);
/// How long an abandoned deletion still waits for what is making headway.
const LAST_CHANCE: Duration = Duration::from_secs(30);

/// In the order in which they are named.
const PARTS: [Part; 5] = [
    Part::Indexers,
    Part::Connector,
    Part::Source,
    Part::Kafka,
    Part::Search,
];

enum PartRemoval {
    Done,
    Next(Vec<Action>),
    /// It waits for another part.
    After(Part),
    Blocked(Fault),
}

pub fn decide(pass: &mut Pass) {
    take_replies(pass);
    let indices = pass.observed.search.last().map(|search| &search.indices);
    let revisions = pass.view().known_revisions(indices);
    let has_seen_deployments = revisions == pass.view().known_revisions(None);
    // An engine that was away may show a revision that nothing else knew of.
    if revisions != pass.memory.removal.revisions {
        pass.memory
            .removal
            .done
            .retain(|part| matches!(part, Part::Connector | Part::Source));
    }
    pass.memory.removal.revisions = revisions;
    // The spec was edited during the deletion, so the connector, slot and topics must be looked for again.
    if formers::is_back_at_a_former_place(pass.view()) {
        pass.memory
            .removal
            .done
            .retain(|part| matches!(part, Part::Indexers | Part::Search));
    }
    if !has_begun(pass.view()) {
        return go_at_once(pass);
    }
    let mut left = Vec::new();
    for part in PARTS {
        let area = Area::Removal(part);
        let removal = match part {
            _ if pass.memory.removal.done.contains(&part) => PartRemoval::Done,
            Part::Indexers if !has_seen_deployments => PartRemoval::Next(Vec::new()),
            Part::Indexers => indexers(pass.view()),
            Part::Connector => connector(pass.view()),
            Part::Source => source(pass.view(), &left),
            Part::Kafka => kafka(pass.view()),
            Part::Search => search(pass.view()),
        };
        match removal {
            PartRemoval::Done => drop(pass.memory.removal.done.insert(part)),
            PartRemoval::Next(actions) => {
                left.push((part, failure(pass.view(), &area)));
                actions
                    .into_iter()
                    .for_each(|action| pass.change(area.clone(), action));
            }
            PartRemoval::After(other) => left.push((part, fault_of(&left, other).cloned())),
            PartRemoval::Blocked(fault) => left.push((part, Some(fault))),
        }
    }
    let formers = leave_formers(pass);
    conclude(pass, &left, &formers);
}

/// A part that is still there, and the fault that keeps it, unless it only needs time.
type Left = (Part, Option<Fault>);

fn fault_of(left: &[Left], part: Part) -> Option<&Fault> {
    left.iter().find(|(known, _)| *known == part)?.1.as_ref()
}

fn failure(view: View, area: &Area) -> Option<Fault> {
    view.observed
        .action_faults
        .get(area)
        .filter(|fault| !fault.is_a_wait())
        .cloned()
}

fn is_done(view: View, part: Part) -> bool {
    view.memory.removal.done.contains(&part)
}

fn take_replies(pass: &mut Pass) {
    // A connector that was still there may have made the slot again.
    if pass.has_finished(&Area::Removal(Part::Source)) && are_connectors_gone(pass.view()) {
        pass.memory.removal.done.insert(Part::Source);
    }
    for part in [Part::Connector, Part::Kafka, Part::Search] {
        if pass.has_finished(&Area::Removal(part)) {
            pass.memory.removal.done.insert(part);
        }
    }
    // So may one in a former cluster that was away, and its topics too.
    if pass
        .done()
        .any(|action| matches!(action, Action::Connect(ConnectAction::Leave(_))))
    {
        pass.memory
            .removal
            .done
            .retain(|part| !matches!(part, Part::Source | Part::Kafka));
    }
    formers::take_replies(pass);
}

/// A former cluster that cannot be reached is named at the end, and holds up nothing.
fn are_connectors_gone(view: View) -> bool {
    let has_failed = |command: &Command| failure(view, &command.area).is_some();
    is_done(view, Part::Connector) && formers::leaving_connects(view).iter().all(has_failed)
}

/// A pipeline that never got as far as a plan goes at once, even if its services cannot be reached.
fn has_begun(view: View) -> bool {
    let observed = view.observed;
    let capture = &view.state.capture;
    !view.memory.removal.revisions.is_empty()
        || !view.memory.removal.done.is_empty()
        || view.is_state_behind(observed.ledger.fresh())
        || capture.source.is_some()
        || !capture.former_sources.is_empty()
        || observed.connector.last().is_some_and(Option::is_some)
        || view.slot().is_some()
        || observed
            .search
            .last()
            .is_some_and(|search| search.indices.has(&view.names.ledger_index()))
}

/// With no state and no other sign, topics of our name cannot be shown to be ours, so they are only named.
fn go_at_once(pass: &mut Pass) {
    let topics = describe(pass.view(), Part::Kafka);
    let warning =
        format!("The pipeline has no saved state. Left behind, if it ever made them: {topics}.");
    let has_no_state = pass.state.epoch == 0;
    let_go(pass, has_no_state.then_some(warning));
}

/// Whether the state can vouch that no revision has joined the stream.
fn has_never_joined(view: View) -> bool {
    let is_early = |id: &RevisionId| {
        view.state
            .revision(id)
            .is_some_and(|revision| revision.phase() <= Phase::Joining)
    };
    !view.is_state_behind(view.observed.ledger.fresh())
        && !view.state.was_recovered
        && !view.state.revisions.is_empty()
        && view.memory.removal.revisions.iter().all(is_early)
}

fn indexers(view: View) -> PartRemoval {
    let Some(deployments) = view.observed.deployments.fresh() else {
        return unseen(view, Area::Deployments);
    };
    let ours = deployments
        .iter()
        .filter(|(_, indexers)| indexers.conflict.is_none());
    let stops: Vec<Action> = ours
        .map(|(id, _)| KubernetesAction::StopIndexers(id.clone()).into())
        .collect();
    if stops.is_empty() {
        PartRemoval::Done
    } else {
        PartRemoval::Next(stops)
    }
}

fn unseen(view: View, area: Area) -> PartRemoval {
    view.observed
        .observation_fault(&area)
        .cloned()
        .map_or(PartRemoval::Next(Vec::new()), PartRemoval::Blocked)
}

fn connector(view: View) -> PartRemoval {
    let Some(found) = view.observed.connector.fresh() else {
        let never_answered = view.state.capture.connect.is_none() && has_never_joined(view);
        return if never_answered {
            PartRemoval::Done
        } else {
            unseen(view, Area::Connector)
        };
    };
    // The offsets of a connector that is gone can be removed only under a configuration that Connect takes.
    let last_failure = failure(view, &Area::Removal(Part::Connector)).map(|fault| fault.reason);
    if found.is_none()
        && matches!(
            last_failure,
            Some(Reason::ConnectorInvalid | Reason::ConnectRefused)
        )
    {
        return PartRemoval::Done;
    }
    let Some(source) = view.observed.source.fresh() else {
        let Some(fault) = view.observed.source.fault() else {
            return PartRemoval::Next(Vec::new());
        };
        let why = wording::of(view.spec().source.kind()).why_the_connector_is_kept;
        let message = format!("{fault} The connector is kept meanwhile{why}.");
        return PartRemoval::Blocked(Fault::new(fault.reason, message));
    };
    // Its offsets go with the topics.
    if view.spec().connect.is_managed() {
        return PartRemoval::Next(vec![KubernetesAction::RemoveWorker.into()]);
    }
    let login = source.login.as_ref().ok();
    let config = login.map(|login| connector::config(view, login, view.state.revisions.iter()));
    // Connect tries a configuration's login even for a connector that is made only to be removed.
    let config = config.filter(|config| placeholders::refusal(view, config).is_none());
    PartRemoval::Next(vec![ConnectAction::Remove(config).into()])
}

/// The slot goes even while Kafka Connect is away, since it is the one thing that can fill a disk.
fn source(view: View, left: &[Left]) -> PartRemoval {
    let Some(source) = view.observed.source.fresh() else {
        return unseen(view, Area::Source);
    };
    if !are_connectors_gone(view) && fault_of(left, Part::Connector).is_none() {
        return PartRemoval::After(Part::Connector);
    }
    let mut actions = log::removal(source);
    if view.spec().deletion_policy == Some(DeletionPolicy::Delete) {
        actions.push(SourceAction::DropChangedAtTable.into());
    }
    PartRemoval::Next(actions)
}

fn kafka(view: View) -> PartRemoval {
    let never_answered = !view.state.capture.has_kafka_answered && has_never_joined(view);
    if never_answered && failure(view, &Area::Removal(Part::Kafka)).is_some() {
        return PartRemoval::Done;
    }
    if let Some(user) = [Part::Connector, Part::Indexers]
        .into_iter()
        .find(|part| !is_done(view, *part))
    {
        return PartRemoval::After(user);
    }
    let revisions = view
        .memory
        .removal
        .revisions
        .iter()
        .cloned()
        .map(KafkaAction::RemoveRevision);
    PartRemoval::Next(
        revisions
            .chain([KafkaAction::RemoveTopics])
            .map(Into::into)
            .collect(),
    )
}

fn search(view: View) -> PartRemoval {
    let Some(search) = view.observed.search.fresh() else {
        return unseen(view, Area::Search);
    };
    if !is_done(view, Part::Indexers) {
        return PartRemoval::After(Part::Indexers);
    }
    // The ledger may be the only sign that the state knows too little of the other parts.
    if view.is_state_behind(view.observed.ledger.fresh()) && !is_done(view, Part::Kafka) {
        return PartRemoval::After(Part::Kafka);
    }
    let delete = view.spec().deletion_policy == Some(DeletionPolicy::Delete);
    let release = |id: &RevisionId| SearchAction::ReleaseIndex {
        revision: id.clone(),
        delete,
    };
    let releases = view.memory.removal.revisions.iter().map(release);
    let has_cache = search.indices.has(&view.names.vector_cache_index());
    let cache = (delete && has_cache).then_some(SearchAction::RemoveVectorCache);
    PartRemoval::Next(
        releases
            .chain(cache)
            .chain([SearchAction::RemoveLedger])
            .map(Into::into)
            .collect(),
    )
}

/// Gives each former place that is left, and whether it has been tried in vain.
fn leave_formers(pass: &mut Pass) -> Vec<(String, bool)> {
    if let Some(found) = pass.observed.connector.fresh() {
        formers::follow_connect(pass, found.is_some());
    }
    if let Some(source) = pass.observed.source.fresh()
        && let Some(earlier) = formers::follow_source(pass, source)
    {
        formers::add_source(pass, earlier, false);
    }
    let view = pass.view();
    let mut commands = formers::leaving_connects(view);
    let waiting = formers::leaving_sources(view);
    let mut left = Vec::new();
    for Command { area, .. } in commands.iter().chain(&waiting) {
        if let Area::Former(what) = area {
            left.push((what.clone(), failure(view, area).is_some()));
        }
    }
    if are_connectors_gone(view) {
        commands.extend(waiting);
    }
    for Command { area, action } in commands {
        pass.act(area, action);
    }
    left
}

fn describe(view: View, part: Part) -> String {
    let names = view.names;
    match part {
        Part::Indexers => "the indexers".into(),
        Part::Connector if view.spec().connect.is_managed() => {
            format!("Connect worker {}", names.worker())
        }
        Part::Connector => format!("connector {} and its offsets", names.connector()),
        Part::Source => wording::left_in_the_database(view),
        Part::Kafka => format!("topics and groups {}.*", names.connector()),
        Part::Search => format!("index {}", names.ledger_index()),
    }
}

fn conclude(pass: &mut Pass, left: &[Left], formers: &[(String, bool)]) {
    let mut remains: Vec<_> = left
        .iter()
        .map(|(part, _)| describe(pass.view(), *part))
        .collect();
    remains.extend(formers.iter().map(|(what, _)| what.clone()));
    let remains = remains.join("; ");
    let mut may_go = left.is_empty() && formers.iter().all(|(_, has_failed)| *has_failed);
    if pass.pipeline.is_abandoned() {
        let abandoned_at = *pass.memory.removal.abandoned_at.get_or_insert(pass.now);
        let is_stuck = !left.is_empty() && left.iter().all(|(_, fault)| fault.is_some());
        may_go |= is_stuck || pass.view().since(abandoned_at) > LAST_CHANCE;
    }
    if !may_go {
        return pass.find(Area::Deletion, obstacle(pass.view(), left, &remains));
    }
    let danger = wording::of(pass.pipeline.spec.source.kind()).danger_of_leftovers;
    let warning = format!("Left behind: {remains}.{danger}");
    let_go(pass, (!remains.is_empty()).then_some(warning));
}

/// Removes the finalizer, once any warning of what is left behind has been given.
fn let_go(pass: &mut Pass, warning: Option<String>) {
    if let Some(message) = warning
        && !pass.memory.removal.has_told
    {
        pass.memory.removal.has_told = true;
        pass.tell(Event::warning("DeletionAbandoned", message));
        // The actions of this pass get their turn first.
        return pass.observe_again();
    }
    pass.act(Area::Deletion, KubernetesAction::RemoveFinalizer);
}

fn obstacle(view: View, left: &[Left], remains: &str) -> Fault {
    let deleted_at = view
        .pipeline
        .metadata
        .deletion_timestamp
        .as_ref()
        .map(|time| time.0);
    let cause = match left.iter().find_map(|(_, fault)| fault.as_ref()) {
        Some(fault) => &fault.message,
        None if view.is_older(deleted_at, OVERDUE) => "It is taking too long.",
        None => return Fault::new(Reason::Deleting, format!("Removing: {remains}.")),
    };
    let fix = format!(
        "To leave them behind, annotate the pipeline with {}=true.",
        annotation::ABANDON
    );
    Fault::new(
        Reason::DeletionBlocked,
        format!("Cannot remove: {remains}. {cause} {fix}"),
    )
}
