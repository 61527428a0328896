//! How the *candidate* stands to the live index. The candidate is the desired revision, for as long
//! as that revision is not live.

use crate::{
    operator::model::View,
    protocol::{lineage::Site, state::Revision},
};

/// Returns the live index if this revision's comparisons must look at that index too. That is so
/// for a candidate, unless its cut-over would be a rollback.
pub fn live_index_beside(view: View, revision: &Revision) -> Option<String> {
    if !view.is_candidate(revision) || is_rollback(view, revision) {
        return None;
    }
    view.live_index().map(String::from)
}

/// Says whether readers would return to an index that they have had before. A move to another
/// database's index is no rollback, even if that index has been live.
pub fn is_rollback(view: View, candidate: &Revision) -> bool {
    candidate.has_served && !replaces_the_source(view, candidate)
}

/// Says whether the candidate's cut-over would take readers from one database's documents to
/// another's.
pub fn replaces_the_source(view: View, candidate: &Revision) -> bool {
    let Some(live) = view.live() else {
        return false;
    };
    if live.has_plan() {
        return live.is_frozen() || !live.source.is(&candidate.source);
    }

    // If the live revision was recovered without its plan, only its index tells the database.
    let index = view.names.index(&live.id);
    let search = view.observed.search.last();
    let Some(info) = search.and_then(|search| search.indices.get(&index)) else {
        return false;
    };
    let built_from = Site {
        id: info.source(),
        lineage: info.lineage().unwrap_or_default(),
    };
    candidate.site().is_none_or(|site| !site.is(&built_from))
}
