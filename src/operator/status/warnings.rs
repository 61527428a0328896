//! What need not make a condition false, and must not go unsaid.

use super::vectors;
use crate::{
    api::{Reason, SlotPolicy},
    document::fields,
    operator::{
        decide::{capture::placeholders, limits, source::formers},
        model::{Area, Log, View},
    },
};

pub fn warnings(view: View) -> Vec<String> {
    let mut warnings = view
        .desired()
        .or(view.live())
        .map(|revision| revision.warnings.clone())
        .unwrap_or_default();
    let news = [view.live(), view.candidate()]
        .into_iter()
        .flatten()
        .filter_map(|revision| view.news(revision));
    warnings.extend(news.flat_map(|news| news.warnings.clone()));
    let model_troubles = view
        .state
        .joined()
        .filter_map(|revision| vectors::trouble(view, revision));
    warnings.extend(model_troubles.map(|fault| fault.message.clone()));
    warnings.extend(about_guessed_mappings(view));
    warnings.extend(about_the_spec(view));
    warnings.extend(
        view.observed
            .connector
            .last()
            .and_then(|found| found.as_ref()?.flaw.clone()),
    );
    warnings.extend(placeholders::warning(view));
    warnings.extend(about_former_places(view));
    warnings.extend(
        view.observed
            .unsaved_logins
            .iter()
            .map(|fault| fault.message.clone()),
    );
    warnings.extend(view.memory.trimming.fault.iter().map(|fault| {
        format!("Events that have been indexed cannot be removed from Kafka, so they stay for its retention. {fault}")
    }));
    warnings.extend(about_the_concrete_index(view));
    let mut quiet = vec![
        Area::Connector,
        Area::Ledger,
        Area::Upkeep,
        Area::Requests,
        Area::Retirement,
        Area::Guard,
    ];
    quiet.extend(
        view.state
            .revisions
            .iter()
            .map(|revision| Area::Run(revision.id.clone())),
    );
    let told = [view.fault(&[Area::Source]), view.fault(&[Area::Search])];
    for area in quiet {
        if let Some(fault) = view
            .fault(&[area])
            .filter(|fault| !told.contains(&Some(fault)))
        {
            warnings.push(fault.message.clone());
        }
    }
    warnings.dedup();
    warnings
}

/// The engines cannot change a field's type in place, and an upgrade rebuilds no index unasked.
fn about_guessed_mappings(view: View) -> Option<String> {
    const MOST_NAMED: usize = 10;
    let revision = view.desired()?;
    let index = view.names.index(&revision.id);
    let guessed = fields::guessed(
        &revision.mappings,
        &view.observed.search.last()?.indices.get(&index)?.mappings,
    );
    let named: Vec<_> = guessed
        .iter()
        .take(MOST_NAMED)
        .map(|(path, ty)| format!("{path} as {ty}"))
        .collect();
    let others = if guessed.len() > MOST_NAMED {
        " and others"
    } else {
        ""
    };
    (!guessed.is_empty()).then(|| {
        format!(
            "{index} has mapped members by their first value: {}{others}. So a number such as 2.5 may be searched as 2, \
             and a text that is no date refused. `indexpipe rebuild` maps them as double or text.",
            named.join(", ")
        )
    })
}

fn about_the_spec(view: View) -> Vec<String> {
    let spec = view.spec();
    let mut warnings = limits::warnings(spec);
    match view.observed.source.last().map(|source| &source.log) {
        Some(Log::Slot(log))
            if log.keeps_unlimited_wal && spec.source.slot_policy() == SlotPolicy::Keep =>
        {
            let fix = "Set it, or remove dropOverBudget: false from source.postgres.slot.";
            warnings.push(format!(
            "max_slot_wal_keep_size is unlimited, so a stopped connector can fill the primary's disk. {fix}"
        ));
        }
        Some(Log::Binlog(log)) => warnings.extend(log.warnings.iter().cloned()),
        Some(Log::Slot(_)) | None => {}
    }
    if spec.consumers > spec.kafka.partitions() {
        warnings.push(format!(
            "Only {} consumers can be busy. Raise kafka.partitions.",
            spec.kafka.partitions()
        ));
    }
    for rival in view
        .observed
        .search
        .last()
        .iter()
        .flat_map(|search| &search.rivals)
    {
        warnings.push(format!(
            "Pipeline {} names the same alias. Delete one of the two.",
            rival.owner
        ));
    }
    warnings
}

fn about_former_places(view: View) -> Vec<String> {
    let mut warnings = Vec::new();
    let wanted = &view.spec().connect;
    if let Some(present) = view
        .state
        .capture
        .connect
        .as_ref()
        .filter(|present| !present.is_same_place(wanted))
    {
        warnings.push(format!(
            "The connector stays in {} until {} answers.",
            present.address(),
            wanted.address()
        ));
    }
    let mut commands = formers::leaving_connects(view);
    for former in formers::due_sources(view) {
        let command = formers::leave_source(view, &former.place);
        let is_away = view
            .observed
            .action_faults
            .get(&command.area)
            .is_none_or(|fault| fault.reason == Reason::SourceUnavailable);
        // A primary that has failed is expected not to answer. Should it come back, its slot is dropped then.
        if !(former.has_failed_over && is_away) {
            commands.push(command);
        }
    }
    for command in commands {
        let Area::Former(what) = &command.area else {
            continue;
        };
        warnings.push(match view.observed.action_faults.get(&command.area) {
            Some(fault) => {
                format!("Cannot remove {what}. {fault} If it is still there, remove it by hand.")
            }
            None => format!("Yet to be removed: {what}."),
        });
    }
    warnings
}

fn about_the_concrete_index(view: View) -> Option<String> {
    let alias = &view.names.alias;
    let is_blocked = view
        .observed
        .search
        .last()?
        .indices
        .get(alias)?
        .is_set("index.blocks.write");
    (is_blocked && view.state.copy.is_some()).then(|| {
        format!("Index {alias} takes no writes, since it has been copied and is to be replaced.")
    })
}
