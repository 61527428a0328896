//! Takes over an index that `indexpipe sync` has built under the name of the desired revision.
//!
//! The index only gets the pipeline's mark here. From then on it is like an index that an earlier
//! pipeline of the same name has retained: it keeps its readers, and is loaded and swept in place.

use crate::{
    document::fields,
    operator::{
        decide::pass::Pass,
        model::{Area, Event, SearchAction},
    },
    protocol::sync_mark,
    search::indices::IndexInfo,
    source::observation::Planned,
};

/// Takes over a sync's index that has the desired revision's name, or calls for a rebuild if that
/// index does not fit. Returns true if there is such an index.
///
/// The revision must then not be admitted yet. It is planned again once the index is the pipeline's
/// own, or under the name of the next rebuild.
pub fn take_over_or_avoid(pass: &mut Pass, planned: &Planned) -> bool {
    let index = pass.names.index(&pass.memory.desired.id);
    let search = pass.observed.search.last();
    let Some(info) = search.and_then(|search| search.indices.get(&index)) else {
        return false;
    };
    if info.sync_mark().is_none() {
        return false;
    }

    if fits(pass, info, planned) {
        take_over(pass, index, info);
    } else {
        pass.state.rebuilds = pass.state.next_rebuilds();
        pass.observe_again();
    }
    true
}

/// Says whether the index was built from this database, with the mappings that the spec gives
/// today.
fn fits(pass: &Pass, info: &IndexInfo, planned: &Planned) -> bool {
    let given_mappings = pass
        .pipeline
        .spec
        .index
        .mappings
        .clone()
        .unwrap_or_default();
    let mappings = fields::mappings(&planned.plan, &given_mappings);
    let digest = sync_mark::mappings_digest(&mappings);

    let has_same_mappings = info
        .sync_mark()
        .is_some_and(|mark| mark.mappings_digest == digest);
    has_same_mappings && info.source().is(&planned.site.id)
}

fn take_over(pass: &mut Pass, index: String, info: &IndexInfo) {
    let message = format!("Taking over {index}, which `indexpipe sync` has built.");
    pass.raise_event(Event::normal("IndexTakenOver", message));

    let meta = sync_mark::handed_over(&info.mappings["_meta"], &pass.names.owner());
    pass.act_and_observe(Area::Spec, SearchAction::TakeOverIndex { index, meta });
}
