//! Collects `status.warnings`: what need not make a condition false, but must not go unsaid.

use super::causes::vectors;
use crate::{
    api::{Reason, SlotPolicy},
    document::fields,
    operator::{
        decide::{capture::placeholders, limits, proof::drift, source::formers},
        model::{Area, Log, View},
    },
    protocol::state::Revision,
    source::text::hidden_read_warning,
    wording,
};

/// The most fields that the warning about guessed mappings names.
const MAX_FIELDS_NAMED: usize = 10;

/// Returns all the warnings, always in the same order.
pub fn warnings(view: View) -> Vec<String> {
    let mut warnings = about_revisions(view);
    warnings.extend(about_hidden_reads(view));
    warnings.extend(about_another_client(view));
    warnings.extend(about_guessed_mappings(view));
    warnings.extend(limits::warnings(view.spec()));
    warnings.extend(about_cut_texts(view));
    warnings.extend(about_empty_inputs(view));
    warnings.extend(about_an_emptied_index(view));
    warnings.extend(about_missing_searches(view));
    warnings.extend(about_the_log(view));
    warnings.extend(about_idle_consumers(view));
    warnings.extend(about_rivals(view));
    warnings.extend(about_the_connect_cluster(view));
    warnings.extend(placeholders::warning(view));
    warnings.extend(about_a_waiting_move(view));
    warnings.extend(about_former_places(view));
    warnings.extend(about_unsaved_logins(view));
    warnings.extend(about_trimming(view));
    warnings.extend(about_the_concrete_index(view));
    warnings.extend(about_quiet_faults(view));
    warnings.dedup();
    warnings
}

/// Returns the warnings from planning, from the indexers and from the embedding models.
fn about_revisions(view: View) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(revision) = view.desired().or(view.live()) {
        warnings.extend_from_slice(&revision.warnings);
    }
    for revision in view.live().into_iter().chain(view.candidate()) {
        if let Some(reports) = view.indexer_reports(revision) {
            warnings.extend_from_slice(&reports.warnings);
        }
    }
    for revision in view.state.joined() {
        if let Some(fault) = vectors::model_trouble(view, revision) {
            warnings.push(fault.message.clone());
        }
        warnings.extend(about_a_former_transform(view, revision));
    }
    warnings
}

/// Warns that the transform no longer serves a former version. No condition tells of that once
/// readers have left the revision, and a rollback would find it stale.
fn about_a_former_transform(view: View, revision: &Revision) -> Option<String> {
    let trouble = view.indexer_reports(revision)?.trouble.as_ref()?;
    if !trouble.reason.is_of_the_transform() || revision.id == view.memory.desired.id {
        return None;
    }
    let opening = wording::not_kept_current(&revision.id);
    Some(format!("{opening} {trouble}"))
}

/// Warns of each function that makes documents depend on a table whose changes give no event.
fn about_hidden_reads(view: View) -> Vec<String> {
    let source = view.observed.source.last();
    let fit = source.and_then(|source| source.fits.get(&view.memory.desired.id));
    let reads = fit.into_iter().flat_map(|fit| &fit.hidden_reads);
    reads.map(|read| hidden_read_warning(read)).collect()
}

/// Warns for a while after an indexer has found a version that is no ticket.
fn about_another_client(view: View) -> Option<String> {
    let live = view.live()?;
    let note = view.indexer_reports(live)?.foreign_version.as_ref()?;
    if view.since(note.noticed_at) > drift::FOREIGN_VERSIONS_REPORTED_FOR {
        return None;
    }
    Some(format!(
        "Another client has written to {}, and has raised the version of a document. Stop that \
         client. If this warning stays, `indexpipe rebuild` gives each document a usual version.",
        view.names.index(&live.id)
    ))
}

/// Warns of members that the engine has mapped by their first value. The user must act on this,
/// since the engines cannot change a field's type in place, and an upgrade rebuilds no index
/// unasked.
fn about_guessed_mappings(view: View) -> Option<String> {
    let revision = view.desired()?;
    let index = view.names.index(&revision.id);
    let info = view.observed.search.last()?.indices.get(&index)?;
    let guessed = fields::guessed(&revision.mappings, &info.mappings);
    if guessed.is_empty() {
        return None;
    }

    let named: Vec<String> = guessed
        .iter()
        .take(MAX_FIELDS_NAMED)
        .map(|(path, field_type)| format!("{path} as {field_type}"))
        .collect();
    let others = if guessed.len() > MAX_FIELDS_NAMED {
        " and others"
    } else {
        ""
    };
    Some(format!(
        "{index} has mapped members by their first value: {}{others}. So a number such as 2.5 may \
         be searched as 2, and a text that is no date refused. `indexpipe rebuild` maps them as \
         double or text.",
        named.join(", ")
    ))
}

fn about_cut_texts(view: View) -> Option<String> {
    let revision = view.desired()?;
    let cut_texts = view.indexer_reports(revision)?.cut_texts;
    if cut_texts == 0 {
        return None;
    }

    let mut embeddings = revision.embeddings.iter();
    let advice = if embeddings.all(|embedding| embedding.chunks.is_some()) {
        "Choose a chunks.size that the model takes whole, and that keeps within the limit on chunks"
    } else {
        "Give the embedding chunks"
    };
    Some(format!(
        "The text of {} is cut for the model, so a search by meaning misses its end. {advice}.",
        wording::documents(cut_texts)
    ))
}

fn about_empty_inputs(view: View) -> Option<String> {
    let inputs = Vec::from_iter(view.desired()?.empty_inputs());
    if inputs.is_empty() {
        return None;
    }
    Some(format!(
        "At the last comparison, no document had a value at {}, so no vector is made from that. \
         In embeddings, name the fields as the transform gives them, and as `indexpipe preview` \
         shows them.",
        inputs.join(" or ")
    ))
}

/// Warns that the repair of drift has emptied the index, because the transform answers null for
/// every row. A null is a valid answer, so no condition shows this.
fn about_an_emptied_index(view: View) -> Option<String> {
    let live = view.live()?;
    let is_empty = live.proof.as_ref()?.report.tally.checked == 0;
    let has_lost_documents = view.state.drift.as_ref()?.extra > 0;
    if live.transform.is_none() || !is_empty || !has_lost_documents {
        return None;
    }
    Some(format!(
        "{} is empty, since the transform gives no document for any row. If that is not meant, \
         correct the service, and run `indexpipe sweep`.",
        view.names.index(&live.id)
    ))
}

/// Warns ahead of the next cut-over, which could not compare the searches.
fn about_missing_searches(view: View) -> Option<String> {
    let searches = view.spec().verification.searches.as_ref()?;
    if view.observed.searches_version.last()?.is_some() {
        return None;
    }
    Some(format!(
        "ConfigMap {} of verification.searches is missing, so a cut-over would need approval; {}.",
        searches.config_map,
        searches.advice_on_creating()
    ))
}

fn about_the_log(view: View) -> Vec<String> {
    let Some(source) = view.observed.source.last() else {
        return Vec::new();
    };
    let never_drops_slot = view.spec().source.slot_policy() == SlotPolicy::Keep;
    match &source.log {
        Log::Slot(log) if log.keeps_unlimited_wal && never_drops_slot => {
            let warning = "max_slot_wal_keep_size is unlimited, so a stopped connector can fill \
                           the primary's disk. Set it, or remove dropOverBudget: false from \
                           source.postgres.slot.";
            vec![warning.into()]
        }
        Log::Slot(_) => Vec::new(),
        Log::Binlog(log) => log.warnings.clone(),
    }
}

fn about_idle_consumers(view: View) -> Option<String> {
    let partitions = view.spec().kafka.partitions();
    if view.spec().consumers <= partitions {
        return None;
    }
    Some(format!(
        "Only {partitions} consumers can be busy. Raise kafka.partitions."
    ))
}

fn about_rivals(view: View) -> Vec<String> {
    let Some(search) = view.observed.search.last() else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for rival in &search.rivals {
        let owner = &rival.owner;
        warnings.push(format!(
            "Pipeline {owner} names the same alias. Delete one of the two."
        ));
    }
    warnings
}

fn about_the_connect_cluster(view: View) -> Option<String> {
    let connector = view.observed.connector.last()?.as_ref()?;
    connector.flaw.clone()
}

/// Warns that the connector has yet to move to the Connect cluster that the spec names.
fn about_a_waiting_move(view: View) -> Option<String> {
    let wanted = &view.spec().connect;
    let present = view.state.capture.connect.as_ref()?;
    if present.is_same_place(wanted) {
        return None;
    }
    Some(format!(
        "The connector stays in {} until {} answers.",
        present.address(),
        wanted.address()
    ))
}

/// Warns of what the pipeline has yet to remove from former Connect clusters and databases.
fn about_former_places(view: View) -> Vec<String> {
    let faults = &view.observed.action_faults;

    let mut clean_ups = formers::commands_to_leave_connects(view);
    for former in formers::due_sources(view) {
        let clean_up = formers::command_to_leave_source(view, &former.place);
        let fault = faults.get(&clean_up.area);
        let is_away = fault.is_none_or(|fault| fault.reason == Reason::SourceUnavailable);

        // A primary that has failed is expected not to answer. Should it come back, its slot is
        // dropped then.
        if former.has_failed_over && is_away {
            continue;
        }
        clean_ups.push(clean_up);
    }

    let mut warnings = Vec::new();
    for clean_up in clean_ups {
        let Area::Former(what) = &clean_up.area else {
            continue;
        };
        let warning = match faults.get(&clean_up.area) {
            Some(fault) => {
                format!("Cannot remove {what}. {fault} If it is still there, remove it by hand.")
            }
            None => format!("Yet to be removed: {what}."),
        };
        warnings.push(warning);
    }
    warnings
}

fn about_unsaved_logins(view: View) -> Option<String> {
    let fault = view.observed.unsaved_logins.as_ref()?;
    Some(fault.message.clone())
}

fn about_trimming(view: View) -> Option<String> {
    let fault = view.memory.trimming.fault.as_ref()?;
    Some(format!(
        "Events that have been indexed cannot be removed from Kafka, so they stay for its \
         retention. {fault}"
    ))
}

/// Warns that we have blocked writes to the concrete index that has the alias's name.
fn about_the_concrete_index(view: View) -> Option<String> {
    let alias = &view.names.alias;
    let concrete_index = view.observed.search.last()?.indices.get(alias)?;
    if !concrete_index.is_set("index.blocks.write") || view.state.copy.is_none() {
        return None;
    }
    Some(format!(
        "Index {alias} takes no writes, since it has been copied and is to be replaced."
    ))
}

/// Returns the faults of the areas that can fail while every condition holds.
fn about_quiet_faults(view: View) -> Vec<String> {
    let mut quiet_areas = vec![
        Area::Connector,
        Area::Shards,
        Area::OwnerRecords,
        Area::Ledger,
        Area::Upkeep,
        Area::Requests,
        Area::Retirement,
        Area::Guard,
    ];
    for revision in &view.state.revisions {
        quiet_areas.push(Area::Run(revision.id.clone()));
    }

    // The conditions tell of these two faults already.
    let told = [view.fault(&[Area::Source]), view.fault(&[Area::Search])];

    let mut warnings = Vec::new();
    for area in quiet_areas {
        if let Some(fault) = view.fault(&[area])
            && !told.contains(&Some(fault))
        {
            warnings.push(fault.message.clone());
        }
    }
    warnings
}
