//! Finds out what keeps a revision's index from being current.

use super::{bottleneck, capture};
use crate::{
    api::{Reason, Span},
    fault::Fault,
    operator::{
        decide::proof::drift,
        model::{Area, View},
    },
    protocol::state::Revision,
    wording,
};

/// Returns the first thing that keeps changes from reaching a revision's index.
pub fn obstacle(view: View, revision: &Revision) -> Option<Fault> {
    if let Some(frozen) = frozen(view, revision) {
        return Some(frozen);
    }

    let in_source = view.fault(&[Area::Source]).or(view.fit_problem(revision));
    let in_engine = view.fault(&[Area::Search]).or(view.index_fault(revision));
    if let Some(fault) = in_source.or(in_engine) {
        return Some(fault.clone());
    }

    if let Some(fault) = capture::fault(view) {
        return Some(fault);
    }
    if revision.is_joining() {
        return Some(capture::connector_starting());
    }
    indexer_trouble(view, revision)
}

/// Returns why a revision's index is left as it is, if the revision is frozen or retiring.
pub fn frozen(view: View, revision: &Revision) -> Option<Fault> {
    if !revision.is_frozen() && !revision.is_retiring() {
        return None;
    }
    let index = view.names.index(&revision.id);
    if revision.is_retiring() || !revision.has_plan() {
        return Some(foreign_index(view, &index));
    }

    let way_back = if revision.is_obsolete() {
        ""
    } else {
        " If that is a mistake, put the former URI back."
    };
    let message = format!(
        "The database is another one, so {index} is left as it is and a new revision is \
         built.{way_back}"
    );
    Some(Fault::new(Reason::SourceReplaced, message))
}

/// Says that somebody has changed the definition of a revision's index, if somebody has.
pub fn altered_index(view: View, revision: &Revision) -> Option<Fault> {
    let alteration = revision.alteration.as_ref()?;
    let message = format!(
        "The {} of {} were changed, so searches may not find what the spec means them to. No sweep \
         can repair that. Run `indexpipe rebuild`, or put the change in the spec to keep it.",
        alteration.what,
        view.names.index(&revision.id)
    );
    Some(Fault::new(Reason::IndexAltered, message))
}

/// Says that the alias is on an index that the pipeline does not write to.
pub fn foreign_index(view: View, index: &str) -> Fault {
    let message = format!(
        "Readers of {} get {index}, which this pipeline does not keep current.",
        view.names.alias
    );
    Fault::new(Reason::ForeignIndex, message)
}

/// Returns the revision's lag with its cause, if the lag has reached `cutover.maxLag`.
pub fn lagging(view: View, revision: &Revision) -> Option<Fault> {
    let max_lag = view.spec().cutover.max_lag();
    let lag = view.lag(revision)?;
    if lag < max_lag.0 {
        return None;
    }

    let backlog = match view.backlog(revision) {
        Some(backlog) => format!(
            ", with {} waiting",
            wording::counted(backlog, "message", "messages")
        ),
        None => String::new(),
    };
    let cause = match obstacle(view, revision) {
        Some(fault) => fault.message,
        None => bottleneck::explain(view, revision),
    };
    let message = format!(
        "Revision {} is {} behind{backlog}; maxLag is {max_lag}. {cause}",
        revision.id,
        Span::rounded(lag)
    );
    Some(Fault::new(Reason::Lagging, message))
}

/// Describes a revision's open gap, and says whether a sweep can close the gap.
pub fn open_gap(view: View, revision: &Revision) -> Fault {
    let cause = view.state.gap.as_ref().map_or("", |gap| &gap.cause);
    let cure = if view.pipeline.is_suspended() {
        "Unset suspend to have a sweep fix that.".into()
    } else if let Some(fault) = obstacle_to_sweep(view, revision) {
        format!("No sweep can fix that yet. {fault}")
    } else if let Some(until) = drift::sweep_held_until(view, revision)
        && revision.run.is_none()
    {
        format!(
            "To spare the source, the next sweep waits until {}. `indexpipe sweep` starts it at once.",
            until.strftime("%Y-%m-%dT%H:%M:%SZ")
        )
    } else {
        "A sweep is fixing that.".into()
    };
    let message = format!("Changes may have been lost: {cause}. {cure}");
    Fault::new(Reason::GapOpen, message)
}

fn obstacle_to_sweep(view: View, revision: &Revision) -> Option<Fault> {
    if let Some(fault) = obstacle(view, revision) {
        return Some(fault);
    }
    let run_fault = view.fault(&[Area::Run(revision.id.clone())]);
    view.fit_problem_or_doubt(revision).or(run_fault).cloned()
}

/// Returns why the revision's indexers are not working: there are none, none is ready, or one
/// reports a trouble.
fn indexer_trouble(view: View, revision: &Revision) -> Option<Fault> {
    if view.spec().consumers == 0 {
        let message = "consumers is 0, so nothing is indexed. Raise it to resume.";
        return Some(Fault::new(Reason::Paused, message));
    }
    if let Some(indexers) = view.indexers(&revision.id)
        && let Some(trouble) = &indexers.trouble
    {
        return Some(trouble.clone());
    }
    view.indexer_reports(revision)?.trouble.clone()
}
