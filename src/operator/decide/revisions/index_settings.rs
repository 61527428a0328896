//! Keeps each index's *dynamic* settings as the spec has them. These are the settings that can
//! change on an existing index, such as its refresh interval or its number of replicas.

use serde_json::Value;

use crate::{
    api::{Object, Span, split_settings},
    operator::{
        decide::{limits, pass::Pass},
        model::{Action, ActionReply, Area, SearchAction, View},
    },
    protocol::state::{Phase, Revision},
    search::indices::IndexInfo,
};

const REFRESH: &str = "index.refresh_interval";

/// Notes the least refresh interval that the engine allows, and forgets the settings that have been
/// unset.
pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::LeastRefresh(least) = reply {
            pass.memory.least_refresh = Some(*least);
            pass.observe_again();
        }
    }

    // Some settings, such as `number_of_replicas`, still show after they were unset. Only the reply
    // can tell that they have been dealt with.
    for action in pass.done_actions() {
        if let Action::Search(SearchAction::Configure { index, settings }) = action
            && let Some(position) = pass.position_of_index(index)
        {
            let remembered = &mut pass.state.revisions[position].dynamic_settings;
            remembered.retain(|key| settings.get(key) != Some(&Value::Null));
        }
    }
}

/// Returns the dynamic settings that the revision's index should have now.
pub fn wanted(view: View, revision: &Revision) -> Object {
    let (_, mut settings) = split_settings(view.spec().index.settings.as_ref());
    // A revision keeps the ingest pipeline that it was built with.
    settings.retain(|key, _| !revision.static_settings.contains_key(key));

    // If the interval were left unset, an index that nobody searches would stop refreshing.
    let interval = Span(view.refresh_interval()).as_setting();
    settings.entry(REFRESH).or_insert(interval.into());

    if loads_without_refresh(view, revision) {
        settings.insert(REFRESH.into(), "-1".into());
    }
    settings
}

/// Asks for the changes that give the revision's index its wanted settings.
pub fn keep(pass: &mut Pass, position: usize, info: &IndexInfo) {
    if !limits::setting_problems(&pass.pipeline.spec).is_empty() {
        return;
    }
    let wanted = wanted(pass.view(), &pass.state.revisions[position]);
    let revision = &mut pass.state.revisions[position];
    let index = pass.names.index(&revision.id);

    // A setting that has left the spec is remembered until it has left the index too.
    let mut left_over = std::mem::take(&mut revision.dynamic_settings);
    left_over.retain(|key| !wanted.contains_key(key) && info.settings.contains_key(key));
    revision.dynamic_settings = wanted.keys().chain(&left_over).cloned().collect();

    let mut changes = wanted;
    changes.retain(|key, value| info.settings.get(key) != Some(value));
    for key in left_over {
        changes.insert(key, Value::Null);
    }

    // The refresh interval goes in a call of its own, so that a setting which the engine refuses
    // cannot keep refresh off.
    if let Some(refresh) = changes.remove_entry(REFRESH) {
        configure(pass, &index, Object::from_iter([refresh]));
    }
    if !changes.is_empty() {
        configure(pass, &index, changes);
    }
}

/// Says whether refresh is off while the index is loaded. Refresh stays on beside a live index,
/// since one huge refresh at the end of the load would hold up the live index's own refreshes.
fn loads_without_refresh(view: View, revision: &Revision) -> bool {
    revision.phase() < Phase::Loaded
        && view.live_index().is_none()
        && view.memory.least_refresh.is_none()
}

fn configure(pass: &mut Pass, index: &str, settings: Object) {
    let index = index.to_owned();
    pass.act_and_observe(Area::Settings, SearchAction::Configure { index, settings });
}
