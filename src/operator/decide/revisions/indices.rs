//! Makes each revision's index and its write alias, and notices when an index is lost, replaced or
//! unfit.

use super::{definition, index_settings, life, shards};
use crate::{
    api::{Reason, digest},
    document::{dynamic, fields},
    fault::{Fault, Result},
    operator::{
        decide::{gaps, limits, pass::Pass},
        model::{Area, SearchAction, SearchObservation},
    },
    protocol::{
        fingerprint::Subject,
        scan::BEFORE_ANY_WRITE,
        state::{Phase, Revision},
    },
    search::indices::IndexInfo,
};

/// The settings which show that an index takes no writes.
const BLOCKS: [&str; 4] = [
    "index.blocks.write",
    "index.blocks.read_only",
    "index.blocks.read_only_allow_delete",
    "index.verified_before_close",
];

/// Keeps the index of each active revision in shape.
pub fn decide(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    for position in pass.positions_where(Revision::is_active) {
        let id = pass.state.revisions[position].id.clone();
        if let Err(fault) = keep_index(pass, position, search) {
            pass.note_finding(Area::Index(id), fault);
        }
    }
}

/// Keeps one revision's index in shape. Fails with the reason why indexers cannot use the index.
fn keep_index(pass: &mut Pass, position: usize, search: &SearchObservation) -> Result<()> {
    let id = pass.state.revisions[position].id.clone();
    let index = pass.names.index(&id);
    let info = require_own_index(pass, position, &index, search)?;

    let is_of_another_database = !info.source().is(&pass.state.revisions[position].source);
    if is_of_another_database {
        life::make_obsolete(&mut pass.state.revisions[position]);
        pass.observe_again();
        return Ok(());
    }

    keep_write_alias(pass, position, &index, info);
    let identity = (Subject::Index(index.clone()), info.uuid().into());
    gaps::compare_fingerprints(pass, position, &[identity]);
    note_ingested_fields(pass, position, info);
    // The observation lacks the mappings of a revision that has become active since.
    if !info.mappings["properties"].is_null() {
        definition::watch(pass, position, &index, info, search);
    }
    require_fit_index(pass, position, &index, info)?;

    if pass.state.revisions[position].phase() == Phase::Planned {
        // The engine has not been asked about a revision that was admitted since the observation.
        // A revision also stays planned while a shard of its index is away.
        let Some(shards) = search.all_shards(&index) else {
            return Ok(());
        };
        let is_written = shards
            .values()
            .any(|shard| shard.highest > BEFORE_ANY_WRITE);
        let revision = &mut pass.state.revisions[position];
        if is_written && !revision.is_adopted() {
            life::index_adopted(revision, info.lineage());
        }
        life::index_made(pass, position);
    }

    require_no_block(&index, info)?;
    index_settings::keep(pass, position, info);
    keep_dynamic_rules(pass, position, info);
    shards::require_searchable(pass, &index, search)
}

/// Returns the revision's index if it exists and is ours. Otherwise has the index made, if its name
/// is free, and fails with what status says meanwhile.
fn require_own_index<'a>(
    pass: &mut Pass,
    position: usize,
    index: &str,
    search: &'a SearchObservation,
) -> Result<&'a IndexInfo> {
    let own = search.indices.own(index, pass.names);
    let is_missing = own.is_none();
    let subject = Subject::MissingIndex(index.into());
    gaps::track_absence(pass, &[position], &subject, is_missing);
    if let Some(info) = own {
        return Ok(info);
    }

    life::index_lost(pass, position);
    definition::forget(&mut pass.state.revisions[position], index);
    if search.indices.has(index) {
        let fix = "Delete it, or build under another name with `indexpipe rebuild`.";
        let message =
            format!("Index {index} was not made by this pipeline, so it is left alone. {fix}");
        return Err(Fault::new(Reason::NameTaken, message));
    }

    create(pass, position);
    let message = format!("Index {index} has yet to be made.");
    Err(Fault::new(Reason::Pending, message))
}

/// Asks for the revision's index to be made. A recovered revision that lacks its mappings cannot
/// have its index made again, and becomes obsolete.
fn create(pass: &mut Pass, position: usize) {
    if pass.state.revisions[position].mappings.is_null() {
        life::make_obsolete(&mut pass.state.revisions[position]);
        return;
    }

    let mut settings = index_settings::wanted(pass.view(), &pass.state.revisions[position]);
    let revision = &mut pass.state.revisions[position];
    revision.dynamic_settings = settings.keys().cloned().collect();
    settings.extend(revision.static_settings.clone());

    let area = Area::Index(revision.id.clone());
    let create = SearchAction::CreateIndex {
        revision: revision.id.clone(),
        settings,
    };
    pass.act_and_observe(area, create);
}

/// Adds the write alias if the index lacks it. The loss of that alias opens a gap.
fn keep_write_alias(pass: &mut Pass, position: usize, index: &str, info: &IndexInfo) {
    let id = pass.state.revisions[position].id.clone();
    let is_missing = !info.aliases.contains_key(&pass.names.write_alias(&id));

    let subject = Subject::MissingWriteAlias(index.into());
    gaps::track_absence(pass, &[position], &subject, is_missing);
    if is_missing {
        pass.act_and_observe(Area::Index(id.clone()), SearchAction::AddWriteAlias(id));
    }
}

/// Notes the fields that the index's ingest pipeline writes, which the spec lists in
/// `ignoreFields`. A former revision keeps its ingest pipeline after the spec has dropped it, and
/// so keeps its list too.
fn note_ingested_fields(pass: &mut Pass, position: usize, info: &IndexInfo) {
    let revision = &mut pass.state.revisions[position];
    if info.ingest_pipelines().is_empty() {
        revision.ingested_fields.clear();
    } else if revision.id == pass.memory.desired.id || revision.ingested_fields.is_empty() {
        let listed = &pass.pipeline.spec.verification.ignore_fields;
        revision.ingested_fields.clone_from(listed);
    }
}

/// Fails if the rules would not hold for the index as the engine has it. Opens a gap when the index
/// becomes unfit or fit again, and when its ingest pipelines change.
fn require_fit_index(
    pass: &mut Pass,
    position: usize,
    index: &str,
    info: &IndexInfo,
) -> Result<()> {
    let problem = limits::index_problem(index, info, &pass.state.revisions[position]);
    let is_unfit = problem.is_some();
    let subject = Subject::UnfitIndex(index.into());
    gaps::track_absence(pass, &[position], &subject, is_unfit);
    if let Some(problem) = problem {
        // The spec's settings may be what fixes the index.
        index_settings::keep(pass, position, info);
        return Err(problem);
    }

    let subject = Subject::IngestPipelines(index.into());
    let fingerprint = digest(&info.ingest_pipelines(), 8);
    gaps::compare_fingerprints(pass, position, &[(subject, fingerprint)]);
    Ok(())
}

fn require_no_block(index: &str, info: &IndexInfo) -> Result<()> {
    let Some(block) = BLOCKS.iter().find(|block| info.is_set(block)) else {
        return Ok(());
    };
    let message = format!("{index} is blocked or closed ({block}). Lift that, or free disk space.");
    Err(Fault::new(Reason::IndexBlocked, message))
}

/// Adds the rules for dynamic fields to an index that was made without them. The rules then help
/// with every member of a document that the index has not met yet.
fn keep_dynamic_rules(pass: &mut Pass, position: usize, info: &IndexInfo) {
    let revision = &mut pass.state.revisions[position];
    if let Some(mappings) = dynamic::missing_rules(&revision.mappings, &info.mappings) {
        let index = pass.names.index(&revision.id);
        let add_rules = SearchAction::AddMappings { index, mappings };
        pass.act_and_observe(Area::Settings, add_rules);
    } else if !revision.mappings.is_null() {
        // Once the revision has the rules, the next observation reads all the index's mappings.
        fields::add_dynamic_rules(&revision.plan, &mut revision.mappings);
    }
}
