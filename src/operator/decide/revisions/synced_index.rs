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

/// Returns true if a sync's index has the revision's name. The revision must then not be admitted yet.
/// It is planned again once the index is the pipeline's own, or under the name of the next rebuild.
pub fn is_in_the_way(pass: &mut Pass, planned: &Planned) -> bool {
    let index = pass.names.index(&pass.memory.desired.id);
    let Some(info) = pass
        .observed
        .search
        .last()
        .and_then(|search| search.indices.get(&index))
    else {
        return false;
    };
    if info.sync_mark().is_none() {
        return false;
    }

    if fits(pass, info, planned) {
        pass.tell(Event::normal(
            "IndexTakenOver",
            format!("Taking over {index}, which `indexpipe sync` has built."),
        ));
        let meta = sync_mark::handed_over(&info.mappings["_meta"], &pass.names.owner());
        pass.change(Area::Spec, SearchAction::TakeOverIndex { index, meta });
    } else {
        pass.state.rebuilds = pass.state.next_rebuilds();
        pass.observe_again();
    }
    true
}

/// An index fits if it was built from this database, with the mappings that the spec gives today.
fn fits(pass: &Pass, info: &IndexInfo, planned: &Planned) -> bool {
    let given_mappings = pass
        .pipeline
        .spec
        .index
        .mappings
        .clone()
        .unwrap_or_default();
    let digest = sync_mark::mappings_digest(&fields::mappings(&planned.plan, &given_mappings));
    let has_same_mappings = info
        .sync_mark()
        .is_some_and(|mark| mark.mappings_digest == digest);
    has_same_mappings && info.source().is(&planned.site.id)
}
