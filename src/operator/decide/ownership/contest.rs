//! Stands back from another cluster's pipeline of the same name, and takes over from a dead one.

use std::{collections::BTreeSet, time::Duration};

use super::{
    records,
    standing::{self, INDEXERS_LINGER_FOR, Service, Standing, standing},
};
use crate::{
    api::{Reason, annotation},
    fault::Fault,
    operator::{
        decide::{capture::reset, gaps, pass::Pass},
        model::{Area, Event, KubernetesAction, OtherCluster, Ownership, View},
    },
};

/// The other pipeline counts as dead after it has missed three renewals of its record.
const DEAD_AFTER: Duration = Duration::from_secs(45);

/// Says whether this pass must touch nothing outside its own cluster.
pub fn must_stand_back(pass: &mut Pass) -> bool {
    if !pass.is_full() {
        return pass.view().stands_back();
    }

    let view = pass.view();
    let mut contested = Vec::new();
    let mut unknown = None;
    for service in Service::ALL {
        match standing(view, service) {
            Standing::Free => {}
            Standing::Anothers(ownership) => contested.push((service, ownership.clone())),
            Standing::Unknown(fault) => unknown = Some(fault.clone()),
        }
    }

    if contested.is_empty() && unknown.is_none() {
        end_contest(pass);
        return false;
    }
    if !contested.is_empty() {
        begin_contest(pass);
        stop_own_pods(pass);
    }

    match unknown {
        Some(fault) => wait_for_answer(pass, fault),
        None => judge_other_pipeline(pass, &contested),
    }
    true
}

fn begin_contest(pass: &mut Pass) {
    let may_have_the_slot = standing::may_share_the_slot(pass.view());
    let indices = pass.observed.search.last().map(|search| &search.indices);
    let revisions = pass.view().known_revisions(indices);
    let other = pass.memory.other_cluster.get_or_insert(OtherCluster {
        first_seen_at: pass.now,
        alive_at: pass.now,
        renewed_at: None,
        may_have_the_slot,
        revisions: BTreeSet::new(),
    });
    other.revisions = revisions;
    other.may_have_the_slot = may_have_the_slot;
}

/// Goes on after the other pipeline has gone, or has been replaced by this one.
fn end_contest(pass: &mut Pass) {
    let had_met = std::mem::take(&mut pass.state.has_met_other_cluster);
    let was_contested = pass.memory.other_cluster.take().is_some();
    if !had_met && !was_contested {
        return;
    }

    // The markers were off meanwhile, so the earlier ones prove nothing.
    reset::break_stream(pass);
    let message =
        "No pipeline of this name is at work on another cluster any more, so this one goes on.";
    pass.raise_event(Event::normal("TookOver", message));
    gaps::open(
        pass,
        "a pipeline of the same name has run on another cluster",
    );
}

/// Stops the indexers and the Connect worker, which would otherwise share the other pipeline's
/// work.
fn stop_own_pods(pass: &mut Pass) {
    for (id, indexers) in pass.observed.deployments.fresh().into_iter().flatten() {
        if indexers.conflict.is_none() {
            pass.act(
                Area::Deployments,
                KubernetesAction::StopIndexers(id.clone()),
            );
        }
    }
    if pass.state.capture.has_worker || pass.pipeline.spec.connect.is_managed() {
        pass.act(Area::Worker, KubernetesAction::RemoveWorker);
    }
}

fn wait_for_answer(pass: &mut Pass, fault: Fault) {
    // A silence that we could not have heard does not count.
    if let Some(other) = &mut pass.memory.other_cluster {
        other.alive_at = pass.now;
    }
    pass.note_finding(Area::OtherCluster, fault);
}

fn judge_other_pipeline(pass: &mut Pass, contested: &[(Service, Ownership)]) {
    let has_indexers = contested
        .iter()
        .any(|(_, ownership)| ownership.has_indexers);
    let silence = watch_for_life(pass, has_indexers);
    let is_dead = silence > DEAD_AFTER;

    let view = pass.view();
    let has_met = view.state.has_met_other_cluster;
    let has_record = standing::others_record(view).is_some();
    // A pipeline that has been seen alive may only be having an outage. To take its place with
    // another database would then give its readers that database's rows.
    let is_replaceable = is_dead && (!has_met || standing::follows_our_database(view));
    // A live pipeline stands back when it finds our record, unless it is too old to keep records.
    let is_forced = is_named_by_user(view) && (has_record || is_dead);

    if (is_replaceable || is_forced) && !view.pipeline.is_suspended() {
        take_over(pass, contested);
        pass.note_finding(Area::OtherCluster, taking_over());
    } else if has_met {
        let fault = another_cluster(view, contested);
        pass.note_finding(Area::OtherCluster, fault);
    } else {
        pass.note_finding(Area::OtherCluster, taking_over());
    }
}

/// Notes any sign that the other pipeline is alive, and returns how long there has been none.
fn watch_for_life(pass: &mut Pass, has_indexers: bool) -> Duration {
    let view = pass.view();
    let renewed_at = standing::others_record(view).map(|record| record.renewed_at);
    let Some(mut other) = view.memory.other_cluster.clone() else {
        return Duration::ZERO;
    };

    let has_renewed = other.renewed_at.is_some() && renewed_at > other.renewed_at;
    let has_lasting_indexers =
        has_indexers && view.since(other.first_seen_at) > INDEXERS_LINGER_FOR;
    if has_renewed || has_indexers {
        other.alive_at = view.now;
    }
    other.renewed_at = renewed_at;
    let silence = view.since(other.alive_at);

    pass.memory.other_cluster = Some(other);
    pass.state.has_met_other_cluster |= has_renewed || has_lasting_indexers;
    silence
}

/// Replaces the other pipeline's records. The contest ends when an observation shows ours.
fn take_over(pass: &mut Pass, contested: &[(Service, Ownership)]) {
    for (service, ownership) in contested {
        if ownership.record.is_some() {
            let action = records::write_action(pass.view(), *service);
            pass.act(Area::OtherCluster, action);
        } else {
            pass.state.has_met_other_cluster = false;
        }
    }
    pass.observe_again();
}

/// Says whether the user has told this pipeline to take the other one's place.
///
/// The annotation must name the other pipeline. So it does no harm if it is left in place, or is
/// applied to both clusters.
fn is_named_by_user(view: View) -> bool {
    view.pipeline.annotation(annotation::TAKE_OVER) == Some(others_name(view))
}

fn others_name(view: View<'_>) -> &str {
    match standing::others_record(view) {
        Some(record) => &record.pipeline_uid,
        None => "unknown",
    }
}

fn taking_over() -> Fault {
    let message = format!(
        "A pipeline of this name has been at work before, perhaps on another cluster. This one takes \
         its place once it has been silent for {} s.",
        DEAD_AFTER.as_secs()
    );
    Fault::new(Reason::TakingOver, message)
}

fn another_cluster(view: View, contested: &[(Service, Ownership)]) -> Fault {
    let services: Vec<&str> = contested
        .iter()
        .map(|(service, _)| match service {
            Service::Kafka => "this Kafka",
            Service::Search => "this search engine",
        })
        .collect();
    let message = format!(
        "A pipeline with this namespace and name uses {} from another cluster, so this one touches \
         nothing. Delete this one, which removes nothing of the other's, and apply it under another \
         name. To take the other's place instead, annotate this pipeline with {}={}.",
        services.join(" and "),
        annotation::TAKE_OVER,
        others_name(view)
    );
    Fault::new(Reason::AnotherCluster, message)
}
