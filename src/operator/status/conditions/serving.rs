//! Judges the conditions about what readers get: Serving and Fresh.

use super::verdict::ConditionVerdict;
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        model::{Area, View},
        status::causes::{
            capture::connector_starting,
            obstacles::{foreign_index, frozen, lagging, obstacle},
            vectors,
        },
    },
    protocol::state::{Phase, Revision},
};

/// Judges whether the alias is on an index that the pipeline keeps current.
pub fn serving(view: View) -> ConditionVerdict {
    let alias = &view.names.alias;
    if let Some(index) = view.live_index()
        && let Some(live) = view.live()
    {
        if let Some(fault) = obstacle(view, live) {
            return ConditionVerdict::fails(fault);
        }
        let message = format!("{alias} points at {index}, which is kept current.");
        return ConditionVerdict::holds(Reason::KeptCurrent, message);
    }

    if let Some(fault) = view.fault(&[Area::Search]) {
        return ConditionVerdict::fails(fault.clone());
    }
    if let Some(index) = view.live_index() {
        return ConditionVerdict::fails(foreign_index(view, index));
    }
    let message = format!("{alias} points at nothing until an index is whole. See Ready.");
    ConditionVerdict::fails(Fault::new(Reason::NoAlias, message))
}

/// Judges whether changes become searchable within `cutover.maxLag`. The condition is about the
/// live revision, or about the first revision while none is live.
pub fn fresh(view: View) -> ConditionVerdict {
    let Some(revision) = view.live().or(view.desired()) else {
        return ConditionVerdict::fails(not_loaded());
    };
    if let Some(fault) = why_not_fresh(view, revision) {
        return ConditionVerdict::fails(fault);
    }

    let max_lag = view.spec().cutover.max_lag();
    let waiting = match vectors::awaited(view, revision) {
        Some(fault) => format!(" {fault}"),
        None => String::new(),
    };
    let message = format!("Changes are searchable within {max_lag}.{waiting}");
    ConditionVerdict::holds(Reason::UpToDate, message)
}

fn why_not_fresh(view: View, revision: &Revision) -> Option<Fault> {
    if let Some(frozen) = frozen(view, revision) {
        return Some(frozen);
    }
    if revision.phase() < Phase::Loaded {
        return Some(not_loaded());
    }
    if view.lag(revision).is_none() {
        return Some(connector_starting());
    }
    lagging(view, revision).or_else(|| vectors::overdue(view, revision))
}

fn not_loaded() -> Fault {
    Fault::new(Reason::NotLoaded, "The backfill has not finished.")
}
