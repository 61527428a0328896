//! The conditions beside Ready.

use std::time::Duration;

use super::{
    bottleneck, differences, vectors,
    verdict::{ConditionVerdict, Truth},
};
use crate::{
    api::{ByteSize, Reason, SlotPolicy, Span},
    fault::Fault,
    operator::model::{Area, View},
    protocol::state::{Phase, Revision},
};

/// A marker that takes longer means that the stream has stopped.
const SILENCE: Duration = Duration::from_secs(20);
/// The same, when there is a known fault to explain it.
const EXPLAINED_SILENCE: Duration = Duration::from_secs(2);

pub fn fault(view: View, areas: &[Area]) -> Option<Fault> {
    view.fault(areas).cloned()
}

fn pending() -> Fault {
    Fault::new(Reason::Pending, "No revision is running yet. See Ready.")
}

fn starting() -> Fault {
    Fault::new(
        Reason::ConnectorStarting,
        "Waiting for a marker to come through the connector.",
    )
}

pub fn source_valid(view: View) -> ConditionVerdict {
    let unfit = view
        .state
        .captured()
        .find_map(|revision| view.unproved_fit(revision));
    let problem = view
        .fault(&[Area::Source, Area::Spec])
        .or(unfit)
        .or(view.fault(&[Area::Publication]));
    match problem.cloned() {
        Some(fault) if fault.reason.needs_person() => ConditionVerdict::fails(fault),
        Some(fault) => ConditionVerdict::unknown(fault),
        None if view.state.revisions.is_empty() => ConditionVerdict::unknown(pending()),
        None => ConditionVerdict::holds(Reason::Valid, "Tables, columns, keys and privileges fit."),
    }
}

pub fn capturing(view: View) -> ConditionVerdict {
    ConditionVerdict::unless(
        capture_fault(view),
        Reason::MarkersArriving,
        "Markers reach Kafka.",
    )
}

fn capture_fault(view: View) -> Option<Fault> {
    if let Some(blocked) = fault(
        view,
        &[Area::Source, Area::Topics, Area::Markers, Area::Offsets],
    ) {
        return Some(blocked);
    }
    let is_starting = view
        .markers()
        .is_none_or(|markers| markers.last_arrival.is_none());
    let silence = view.silence();
    if let Some(cause) = fault(view, &[Area::Worker, Area::Connector])
        && (is_starting || silence > EXPLAINED_SILENCE)
    {
        return Some(cause);
    }
    if silence > SILENCE {
        let message = format!(
            "No marker has reached Kafka for {}. Unless a large transaction is passing through, look in Kafka \
             Connect's log for connector {}.",
            Span::rounded(silence),
            view.names.connector()
        );
        return Some(Fault::new(Reason::MarkersMissing, message));
    }
    if let Some(time) = view.unconfirmed_for() {
        let message = format!(
            "Markers arrive, but the connector has confirmed nothing for {}. Check that every partition of the changes \
             topic takes writes, and that Connect's offset.flush.interval.ms is 60000 or less.",
            Span::rounded(time)
        );
        return Some(Fault::new(Reason::ChangesUnconfirmed, message));
    }
    if !view.state.has_captured() {
        return Some(pending());
    }
    is_starting.then(starting)
}

pub fn slot_healthy(view: View) -> ConditionVerdict {
    if let Some(fault) = fault(view, &[Area::Source]) {
        return ConditionVerdict::unknown(fault);
    }
    if !view.spec().source.has_slot() {
        return within_retention(view);
    }
    let name = view.names.database_object();
    let Some(slot) = view.slot().filter(|slot| !slot.lost) else {
        if view.state.joined().next().is_none() {
            return ConditionVerdict::unknown(pending());
        }
        let message = format!(
            "Slot {name} is gone or invalid. A new one is made once Kafka Connect answers, and a sweep follows. \
             Patroni drops a slot that it does not know: list this one in its ignore_slots."
        );
        return ConditionVerdict::fails(Fault::new(Reason::SlotLost, message));
    };
    let budget = view.spec().source.wal_budget();
    let retained = ByteSize::whole_mebibytes(slot.retained_bytes);
    let figures = format!("Slot {name} retains {retained} of WAL; its budget is {budget}.");
    let outlook = match view.spec().source.slot_policy() {
        _ if view.pipeline.is_suspended() => "Nothing protects the disk while suspend is true.",
        SlotPolicy::Keep => {
            "Nothing protects the disk while source.postgres.slot.dropOverBudget is false."
        }
        SlotPolicy::DropUnlessCatchingUp => {
            "Past its budget it is dropped unless it catches up, and a sweep follows."
        }
        SlotPolicy::DropAtOnce => "Past its budget it is dropped, and a sweep follows.",
    };
    let advice = format!("{outlook} See Capturing, and look for a long transaction.");
    if slot.retained_bytes >= budget.0 {
        ConditionVerdict::fails(Fault::new(
            Reason::OverBudget,
            format!("{figures} {advice}"),
        ))
    } else if slot.unreserved {
        let doom =
            "That passes max_slot_wal_keep_size, so the next checkpoint loses it. See Capturing.";
        ConditionVerdict::fails(Fault::new(Reason::OverBudget, format!("{figures} {doom}")))
    } else if slot.retained_bytes >= budget.0 / 5 * 4 {
        ConditionVerdict::holds(Reason::NearBudget, format!("{figures} {advice}"))
    } else {
        ConditionVerdict::holds(
            Reason::WithinBudget,
            format!("Slot {name} is within its budget of {budget}."),
        )
    }
}

/// With no slot the source is safe, and the risk is that it removes its log before the connector has read it.
fn within_retention(view: View) -> ConditionVerdict {
    if view.state.joined().next().is_none() {
        return ConditionVerdict::unknown(pending());
    }
    let Some((retention, left)) = view.retention() else {
        return ConditionVerdict::holds(
            Reason::WithinRetention,
            "The binlog is not known to expire.",
        );
    };
    let kept = format!(
        "The server keeps its binlog for {}",
        Span::rounded(retention)
    );
    if left.is_zero() {
        let message = format!(
            "{kept}, and the connector is further behind. If that is purged, a sweep follows. See Capturing."
        );
        ConditionVerdict::fails(Fault::new(Reason::PastRetention, message))
    } else if left < retention / 5 {
        ConditionVerdict::holds(
            Reason::NearRetention,
            format!("{kept}, of which {} is left. See Capturing.", age(left)),
        )
    } else {
        ConditionVerdict::holds(
            Reason::WithinRetention,
            format!("{kept}, and the connector is well within that."),
        )
    }
}

fn foreign(view: View, index: &str) -> Fault {
    let message = format!(
        "Readers of {} get {index}, which this pipeline does not keep current.",
        view.names.alias
    );
    Fault::new(Reason::ForeignIndex, message)
}

/// Why a revision's index is left as it is.
fn frozen(view: View, revision: &Revision) -> Option<Fault> {
    if !revision.is_frozen() && !revision.is_retiring() {
        return None;
    }
    let index = view.names.index(&revision.id);
    if revision.is_retiring() || !revision.has_plan() {
        return Some(foreign(view, &index));
    }
    let way_back = if revision.is_obsolete() {
        ""
    } else {
        " If that is a mistake, put the former URI back."
    };
    let message = format!(
        "The database is another one, so {index} is left as it is and a new revision is built.{way_back}"
    );
    Some(Fault::new(Reason::SourceReplaced, message))
}

/// What keeps changes from reaching a revision's index.
pub fn obstacle(view: View, revision: &Revision) -> Option<Fault> {
    let paused = || {
        Fault::new(
            Reason::Paused,
            "consumers is 0, so nothing is indexed. Raise it to resume.",
        )
    };
    frozen(view, revision)
        .or_else(|| fault(view, &[Area::Source]))
        .or_else(|| view.unfit(revision).cloned())
        .or_else(|| fault(view, &[Area::Search]))
        .or_else(|| view.index_fault(revision).cloned())
        .or_else(|| capture_fault(view))
        .or_else(|| revision.is_joining().then(starting))
        .or_else(|| (view.spec().consumers == 0).then(paused))
        .or_else(|| view.indexers(&revision.id)?.trouble.clone())
        .or_else(|| view.news(revision)?.trouble.clone())
}

pub fn serving(view: View) -> ConditionVerdict {
    let alias = &view.names.alias;
    if let (Some(index), Some(live)) = (view.live_index(), view.live()) {
        let message = format!("{alias} points at {index}, which is kept current.");
        return ConditionVerdict::unless(obstacle(view, live), Reason::KeptCurrent, message);
    }
    let nothing = || {
        Fault::new(
            Reason::NoAlias,
            format!("{alias} points at nothing until an index is whole. See Ready."),
        )
    };
    let unserved = view
        .live_index()
        .map_or_else(nothing, |index| foreign(view, index));
    ConditionVerdict::fails(fault(view, &[Area::Search]).unwrap_or(unserved))
}

/// The revision that Fresh and Verified are about: the live one, or the first while there is none.
fn subject(view: View<'_>) -> Option<&Revision> {
    view.live().or(view.desired())
}

pub fn lagging(view: View, revision: &Revision) -> Option<Fault> {
    let most = view.spec().cutover.max_lag();
    let lag = Span::rounded(view.lag(revision).filter(|lag| *lag >= most.0)?);
    let backlog = view.backlog(revision).map_or(String::new(), |backlog| {
        format!(", with {backlog} messages waiting")
    });
    let cause = obstacle(view, revision).map_or_else(
        || bottleneck::explain(view, revision),
        |fault| fault.message,
    );
    Some(Fault::new(
        Reason::Lagging,
        format!(
            "Revision {} is {lag} behind{backlog}; maxLag is {most}. {cause}",
            revision.id
        ),
    ))
}

pub fn fresh(view: View) -> ConditionVerdict {
    let not_loaded = Fault::new(Reason::NotLoaded, "The backfill has not finished.");
    let Some(revision) = subject(view) else {
        return ConditionVerdict::fails(not_loaded);
    };
    let fault = match frozen(view, revision) {
        Some(frozen) => Some(frozen),
        None if revision.phase() < Phase::Loaded => Some(not_loaded),
        None if view.lag(revision).is_none() => Some(starting()),
        None => lagging(view, revision).or_else(|| vectors::overdue(view, revision)),
    };
    let waiting =
        vectors::awaited(view, revision).map_or(String::new(), |fault| format!(" {fault}"));
    let message = format!(
        "Changes are searchable within {}.{waiting}",
        view.spec().cutover.max_lag()
    );
    ConditionVerdict::unless(fault, Reason::UpToDate, message)
}

pub fn failed_checks(names: &[String]) -> Fault {
    let message = format!(
        "Checks failed or could not run: {}. `indexpipe report` gives their counts.",
        names.join(", ")
    );
    Fault::new(Reason::CheckFailed, message)
}

pub fn rejected(count: i64) -> Fault {
    let message = format!(
        "{count} documents are rejected. `indexpipe rejected` says why; correct the rows or the mapping."
    );
    Fault::new(Reason::DocumentsRejected, message)
}

pub fn gap(view: View, revision: &Revision) -> Fault {
    let cause = view.state.gap.as_ref().map_or("", |gap| &gap.cause);
    let in_the_way = obstacle(view, revision)
        .or_else(|| view.unproved_fit(revision).cloned())
        .or_else(|| fault(view, &[Area::Run(revision.id.clone())]));
    let cure = match in_the_way {
        _ if view.pipeline.is_suspended() => "Unset suspend to have a sweep fix that.".into(),
        Some(fault) => format!("No sweep can fix that yet. {fault}"),
        None => "A sweep is fixing that.".into(),
    };
    Fault::new(
        Reason::GapOpen,
        format!("Changes may have been lost: {cause}. {cure}"),
    )
}

pub fn verified(view: View) -> ConditionVerdict {
    let Some(subject) = subject(view) else {
        return ConditionVerdict::unknown(pending());
    };
    let verdict = verified_revision(view, subject);
    // As with `status.verification`, the last comparison is the shadow's once it has had one.
    match view
        .candidate()
        .filter(|candidate| candidate.proof.is_some())
    {
        Some(shadow) if verdict.truth == Truth::True => verified_revision(view, shadow),
        _ => verdict,
    }
}

/// Coarse, since each change of a message is a write to Kubernetes.
fn age(time: Duration) -> String {
    match time.as_secs() / 60 {
        0 => "under a minute".into(),
        minutes @ ..10 => format!("{minutes}m"),
        minutes @ ..60 => format!("{}m", minutes / 10 * 10),
        minutes @ ..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

fn verified_revision(view: View, revision: &Revision) -> ConditionVerdict {
    let id = &revision.id;
    if let Some(fault) =
        frozen(view, revision).or_else(|| revision.gap_until.map(|_| gap(view, revision)))
    {
        return ConditionVerdict::fails(fault);
    }
    // While a server is in doubt, the last comparison was with another one.
    if let Some(doubt) = view.memory.findings.get(&Area::Source) {
        return ConditionVerdict::unknown(doubt.clone());
    }
    if let Some(cause) = view.unproved_fit(revision) {
        let message =
            format!("Revision {id} cannot be vouched for until SourceValid is true. {cause}");
        return ConditionVerdict::unknown(Fault::new(cause.reason, message));
    }
    let Some(proof) = &revision.proof else {
        let message = format!("Revision {id} has not been compared with the source yet.");
        return ConditionVerdict::unknown(Fault::new(Reason::NotYetVerified, message));
    };
    let report = &proof.report;
    let repaired = revision.run.as_ref().map_or(0, |run| run.repaired());
    let fault = if repaired > 0 {
        Fault::new(
            Reason::Repaired,
            format!(
                "A sweep under way has found drift in revision {id}, and repairs it as it goes."
            ),
        )
    } else if proof.void {
        Fault::new(
            Reason::Repaired,
            format!("A sweep repaired revision {id}, which is being compared again."),
        )
    } else if report.tally.own.total() > 0 {
        differences::describe(view, revision, &report.tally)
    } else if let Some(waiting) = vectors::unchecked(view, revision) {
        return ConditionVerdict::unknown(waiting);
    } else if !report.is_clean() {
        failed_checks(&report.failed_checks())
    } else if view.rejected(revision) > 0 {
        rejected(view.rejected(revision))
    } else {
        let (checked, age) = (report.tally.checked, age(view.since(report.finished_at)));
        let message = format!(
            "All {checked} documents of revision {id} equal the source, as compared {age} ago."
        );
        return ConditionVerdict::holds(Reason::EqualToSource, message);
    };
    ConditionVerdict::fails(fault)
}
