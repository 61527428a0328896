//! Each revision's index, its write alias and its settings.

use serde_json::Value;

use super::life;
use crate::{
    api::{Object, Reason, Span, digest, split_settings},
    document::{dynamic, fields},
    fault::Fault,
    operator::{
        decide::{gaps, limits, pass::Pass},
        model::{Action, ActionReply, Area, SearchAction, SearchObservation, View},
    },
    protocol::{
        fingerprint::Subject,
        state::{Phase, Revision},
    },
    search::indices::IndexInfo,
};

const REFRESH: &str = "index.refresh_interval";
const BLOCKS: [&str; 4] = [
    "index.blocks.write",
    "index.blocks.read_only",
    "index.blocks.read_only_allow_delete",
    "index.verified_before_close",
];

pub fn decide(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    for position in pass.positions(Revision::is_active) {
        let id = pass.state.revisions[position].id.clone();
        if let Err(fault) = keep_index(pass, position, search) {
            pass.find(Area::Index(id), fault);
        }
    }
}

fn keep_index(pass: &mut Pass, position: usize, search: &SearchObservation) -> Result<(), Fault> {
    let id = pass.state.revisions[position].id.clone();
    let index = pass.names.index(&id);
    let found = search.indices.get(&index);
    let own = search.indices.own(&index, pass.names);
    gaps::track_absence(
        pass,
        &[position],
        &Subject::MissingIndex(index.clone()),
        own.is_none(),
    );
    let Some(info) = own else {
        life::index_lost(pass, position);
        return Err(if found.is_some() {
            name_taken(&index)
        } else {
            create(pass, position)
        });
    };
    if !info.source().is(&pass.state.revisions[position].source) {
        life::make_obsolete(&mut pass.state.revisions[position]);
        pass.observe_again();
        return Ok(());
    }
    let lacks_write_alias = !info.aliases.contains_key(&pass.names.write_alias(&id));
    gaps::track_absence(
        pass,
        &[position],
        &Subject::MissingWriteAlias(index.clone()),
        lacks_write_alias,
    );
    if lacks_write_alias {
        pass.change(
            Area::Index(id.clone()),
            SearchAction::AddWriteAlias(id.clone()),
        );
    }
    gaps::compare(
        pass,
        position,
        &[(Subject::Index(index.clone()), info.uuid().into())],
    );
    note_ingested_fields(pass, position, info);
    let problem = limits::index_problem(&index, info, &pass.state.revisions[position]);
    gaps::track_absence(
        pass,
        &[position],
        &Subject::UnfitIndex(index.clone()),
        problem.is_some(),
    );
    if let Some(problem) = problem {
        // The spec's settings may be what fixes it.
        keep_settings(pass, position, info);
        return Err(problem);
    }
    gaps::compare(
        pass,
        position,
        &[(
            Subject::IngestPipelines(index.clone()),
            digest(&info.ingest_pipelines(), 8),
        )],
    );
    if pass.state.revisions[position].phase() == Phase::Planned {
        // One that was admitted since the observation has not been asked about.
        let Some(&is_written) = search.written.get(&id) else {
            return Ok(());
        };
        let revision = &mut pass.state.revisions[position];
        if is_written && !revision.is_adopted() {
            life::index_adopted(revision, info.lineage());
        }
        life::index_made(pass, position);
    }
    if let Some(block) = BLOCKS.iter().find(|block| info.is_set(block)) {
        let message =
            format!("{index} is blocked or closed ({block}). Lift that, or free disk space.");
        return Err(Fault::new(Reason::IndexBlocked, message));
    }
    keep_settings(pass, position, info);
    keep_dynamic_rules(pass, position, info);
    Ok(())
}

/// An index that was made without them gets them in place, which helps every member that it has not met yet.
fn keep_dynamic_rules(pass: &mut Pass, position: usize, info: &IndexInfo) {
    let revision = &mut pass.state.revisions[position];
    let index = pass.names.index(&revision.id);
    if let Some(mappings) = dynamic::missing_rules(&revision.mappings, &info.mappings) {
        pass.change(
            Area::Settings,
            SearchAction::AddMappings { index, mappings },
        );
    } else if !revision.mappings.is_null() {
        // The next observation then reads all the index's mappings.
        fields::add_dynamic_rules(&revision.plan, &mut revision.mappings);
    }
}

/// A former revision goes on with its pipeline, and so with its list, once the spec has dropped both.
fn note_ingested_fields(pass: &mut Pass, position: usize, info: &IndexInfo) {
    let revision = &mut pass.state.revisions[position];
    if info.ingest_pipelines().is_empty() {
        revision.ingested_fields.clear();
    } else if revision.id == pass.memory.desired.id || revision.ingested_fields.is_empty() {
        revision
            .ingested_fields
            .clone_from(&pass.pipeline.spec.verification.ignore_fields);
    }
}

fn name_taken(index: &str) -> Fault {
    let fix = "Delete it, or build under another name with `indexpipe rebuild`.";
    Fault::new(
        Reason::NameTaken,
        format!("Index {index} was not made by this pipeline, so it is left alone. {fix}"),
    )
}

/// Gives what to say meanwhile.
fn create(pass: &mut Pass, position: usize) -> Fault {
    let mut settings = dynamic_settings(pass.view(), &pass.state.revisions[position]);
    let revision = &mut pass.state.revisions[position];
    let id = revision.id.clone();
    if revision.mappings.is_null() {
        life::make_obsolete(revision);
    } else {
        revision.dynamic_settings = settings.keys().cloned().collect();
        settings.extend(revision.static_settings.clone());
        pass.change(
            Area::Index(id.clone()),
            SearchAction::CreateIndex {
                revision: id.clone(),
                settings,
            },
        );
    }
    Fault::new(
        Reason::Pending,
        format!("Index {} has yet to be made.", pass.names.index(&id)),
    )
}

fn dynamic_settings(view: View, revision: &Revision) -> Object {
    let (_, mut settings) = split_settings(view.spec().index.settings.as_ref());
    // A revision keeps the ingest pipeline that it was built with.
    settings.retain(|key, _| !revision.static_settings.contains_key(key));
    // Left unset, an index that nobody searches stops refreshing.
    settings
        .entry(REFRESH)
        .or_insert(Span(view.refresh_interval()).as_setting().into());
    // Beside a live index, one huge refresh at the end of the load would hold up that index's own.
    if revision.phase() < Phase::Loaded
        && view.live_index().is_none()
        && view.memory.least_refresh.is_none()
    {
        settings.insert(REFRESH.into(), "-1".into());
    }
    settings
}

fn keep_settings(pass: &mut Pass, position: usize, info: &IndexInfo) {
    if !limits::setting_problems(&pass.pipeline.spec).is_empty() {
        return;
    }
    let wanted = dynamic_settings(pass.view(), &pass.state.revisions[position]);
    let revision = &mut pass.state.revisions[position];
    let index = pass.names.index(&revision.id);
    // One that has left the spec is remembered until it has left the index.
    let is_left_over =
        |key: &&String| !wanted.contains_key(*key) && info.settings.contains_key(*key);
    let left_over: Vec<_> = revision
        .dynamic_settings
        .iter()
        .filter(is_left_over)
        .cloned()
        .collect();
    revision.dynamic_settings = wanted.keys().chain(&left_over).cloned().collect();
    let mut changes: Object = wanted
        .into_iter()
        .filter(|(key, value)| info.settings.get(key) != Some(value))
        .collect();
    changes.extend(left_over.into_iter().map(|key| (key, Value::Null)));
    // On its own, so that a setting which the engine refuses cannot keep refresh off.
    let refresh: Object = changes.remove_entry(REFRESH).into_iter().collect();
    for settings in [refresh, changes]
        .into_iter()
        .filter(|settings| !settings.is_empty())
    {
        pass.change(
            Area::Settings,
            SearchAction::Configure {
                index: index.clone(),
                settings,
            },
        );
    }
}

pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::LeastRefresh(least) = reply {
            pass.memory.least_refresh = Some(*least);
            pass.observe_again();
        }
    }
    // Some settings, such as `number_of_replicas`, still show after they were unset.
    for action in pass.done() {
        let Action::Search(SearchAction::Configure { index, settings }) = action else {
            continue;
        };
        let Some(position) = pass
            .names
            .revision_of(index)
            .and_then(|id| pass.position(id))
        else {
            continue;
        };
        pass.state.revisions[position]
            .dynamic_settings
            .retain(|key| settings.get(key) != Some(&Value::Null));
    }
}
