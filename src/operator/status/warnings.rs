//! What need not make a condition false, and must not go unsaid.

use super::vectors;
use crate::{
    api::{Reason, SlotPolicy},
    operator::{
        decide::{formers, limits},
        model::{Area, View},
    },
};

pub fn warnings(view: View) -> Vec<String> {
    let mut warnings = view.desired().or(view.live()).map(|revision| revision.warnings.clone()).unwrap_or_default();
    let news = [view.live(), view.candidate()].into_iter().flatten().filter_map(|revision| view.news(revision));
    warnings.extend(news.flat_map(|news| news.warnings.clone()));
    let model_troubles = view.state.joined().filter_map(|revision| vectors::trouble(view, revision));
    warnings.extend(model_troubles.map(|fault| fault.message.clone()));
    warnings.extend(about_the_spec(view));
    warnings.extend(view.observed.connector.last().and_then(|found| found.as_ref()?.flaw.clone()));
    warnings.extend(about_former_places(view));
    warnings.extend(view.observed.unsaved_logins.iter().map(|fault| fault.message.clone()));
    warnings.extend(about_the_concrete_index(view));
    let mut quiet = vec![Area::Connector, Area::Ledger, Area::Upkeep, Area::Requests, Area::Retirement, Area::Guard];
    quiet.extend(view.state.revisions.iter().map(|revision| Area::Run(revision.id.clone())));
    let told = [view.fault(&[Area::Source]), view.fault(&[Area::Search])];
    for area in quiet {
        if let Some(fault) = view.fault(&[area]).filter(|fault| !told.contains(&Some(fault))) {
            warnings.push(fault.message.clone());
        }
    }
    warnings.dedup();
    warnings
}

fn about_the_spec(view: View) -> Vec<String> {
    let spec = view.spec();
    let mut warnings = limits::warnings(spec);
    let keeps_unlimited_wal = view.observed.source.last().is_some_and(|source| source.keeps_unlimited_wal);
    if keeps_unlimited_wal && spec.source.slot_policy() == SlotPolicy::Keep {
        let fix = "Set it, or remove dropOverBudget: false from source.postgres.slot.";
        warnings.push(format!(
            "max_slot_wal_keep_size is unlimited, so a stopped connector can fill the primary's disk. {fix}"
        ));
    }
    warnings.extend(
        view.observed.source.last().iter().flat_map(|source| &source.timed_log).flat_map(|log| log.warnings.clone()),
    );
    if spec.consumers > spec.kafka.partitions() {
        warnings.push(format!("Only {} consumers can be busy. Raise kafka.partitions.", spec.kafka.partitions()));
    }
    for rival in view.observed.search.last().iter().flat_map(|search| &search.rivals) {
        warnings.push(format!("Pipeline {} names the same alias. Delete one of the two.", rival.owner));
    }
    warnings
}

fn about_former_places(view: View) -> Vec<String> {
    let mut warnings = Vec::new();
    let wanted = &view.spec().connect;
    if let Some(present) = view.state.capture.connect.as_ref().filter(|present| !present.is_same_place(wanted)) {
        warnings.push(format!("The connector stays in {} until {} answers.", present.address(), wanted.address()));
    }
    let mut commands = formers::leaving_connects(view);
    for former in formers::due_sources(view) {
        let command = formers::leave_source(view, &former.place);
        let is_away =
            view.observed.setbacks.get(&command.area).is_none_or(|fault| fault.reason == Reason::SourceUnavailable);
        // A primary that has failed is expected not to answer. Should it come back, its slot is dropped then.
        if !(former.has_failed_over && is_away) {
            commands.push(command);
        }
    }
    for command in commands {
        let Area::Former(what) = &command.area else { continue };
        warnings.push(match view.observed.setbacks.get(&command.area) {
            Some(fault) => format!("Cannot remove {what}. {fault} If it is still there, remove it by hand."),
            None => format!("Yet to be removed: {what}."),
        });
    }
    warnings
}

fn about_the_concrete_index(view: View) -> Option<String> {
    let alias = &view.names.alias;
    let is_blocked = view.observed.search.last()?.indices.get(alias)?.is_set("index.blocks.write");
    (is_blocked && view.state.copy.is_some())
        .then(|| format!("Index {alias} takes no writes, since it has been copied and is to be replaced."))
}
