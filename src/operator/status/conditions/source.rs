//! Judges the conditions about the database and its log: SourceValid, Capturing and SlotHealthy.

use super::{times::roughly, verdict::ConditionVerdict};
use crate::{
    api::{ByteSize, Reason, SlotPolicy, Span},
    fault::Fault,
    operator::{
        model::{Area, LogRetention, View},
        status::causes::capture::{self, no_revision_yet},
    },
    source::observation::Slot,
};

/// Judges whether the database fits the spec and the plans of the captured revisions.
pub fn source_valid(view: View) -> ConditionVerdict {
    let unfit = view
        .state
        .captured()
        .find_map(|revision| view.fit_problem_or_doubt(revision));
    let problem = view
        .fault(&[Area::Source, Area::Spec])
        .or(unfit)
        .or(view.fault(&[Area::Publication]));

    match problem.cloned() {
        Some(fault) if fault.reason.needs_person() => ConditionVerdict::fails(fault),
        Some(fault) => ConditionVerdict::unknown(fault),
        None if view.state.revisions.is_empty() => ConditionVerdict::unknown(no_revision_yet()),
        None => ConditionVerdict::holds(Reason::Valid, "Tables, columns, keys and privileges fit."),
    }
}

/// Judges whether changes get from the database to Kafka.
pub fn capturing(view: View) -> ConditionVerdict {
    match capture::fault(view) {
        Some(fault) => ConditionVerdict::fails(fault),
        None => ConditionVerdict::holds(Reason::MarkersArriving, "Markers reach Kafka."),
    }
}

/// Judges the slot against its budget. For a database without slots, judges the connector's
/// position against the retention of the binlog.
pub fn slot_healthy(view: View) -> ConditionVerdict {
    if let Some(fault) = view.fault(&[Area::Source]) {
        return ConditionVerdict::unknown(fault.clone());
    }

    let has_joined_revision = view.state.joined().next().is_some();
    if !view.spec().source.has_slot() {
        if !has_joined_revision {
            return ConditionVerdict::unknown(no_revision_yet());
        }
        return within_retention(view);
    }

    match view.slot() {
        Some(slot) if !slot.lost => within_budget(view, slot),
        _ if has_joined_revision => ConditionVerdict::fails(slot_lost(view)),
        _ => ConditionVerdict::unknown(no_revision_yet()),
    }
}

fn slot_lost(view: View) -> Fault {
    let name = view.names.database_object();
    let message = format!(
        "Slot {name} is gone or invalid. A new one is made once Kafka Connect answers, and a \
         sweep follows. Patroni drops a slot that it does not know: list this one in its \
         ignore_slots."
    );
    Fault::new(Reason::SlotLost, message)
}

fn within_budget(view: View, slot: &Slot) -> ConditionVerdict {
    let name = view.names.database_object();
    let budget = view.spec().source.wal_budget();
    let retained = ByteSize::whole_mebibytes(slot.retained_bytes);
    let figures = format!("Slot {name} retains {retained} of WAL; its budget is {budget}.");
    let outlook = outlook_past_budget(view);
    let warning = format!("{figures} {outlook} See Capturing, and look for a long transaction.");

    if slot.retained_bytes >= budget.0 {
        return ConditionVerdict::fails(Fault::new(Reason::OverBudget, warning));
    }
    if slot.unreserved {
        let message = format!(
            "{figures} That passes max_slot_wal_keep_size, so the next checkpoint loses it. See \
             Capturing."
        );
        return ConditionVerdict::fails(Fault::new(Reason::OverBudget, message));
    }

    let is_near_budget = slot.retained_bytes >= budget.0 / 5 * 4;
    if is_near_budget {
        return ConditionVerdict::holds(Reason::NearBudget, warning);
    }
    let message = format!("Slot {name} is within its budget of {budget}.");
    ConditionVerdict::holds(Reason::WithinBudget, message)
}

/// Says what the guard does about a slot that is past its budget.
fn outlook_past_budget(view: View) -> &'static str {
    if view.pipeline.is_suspended() {
        return "Nothing protects the disk while suspend is true.";
    }
    match view.spec().source.slot_policy() {
        SlotPolicy::Keep => {
            "Nothing protects the disk while source.postgres.slot.dropOverBudget is false."
        }
        SlotPolicy::DropUnlessCatchingUp => {
            "Past its budget it is dropped unless it catches up, and a sweep follows."
        }
        SlotPolicy::DropAtOnce => "Past its budget it is dropped, and a sweep follows.",
    }
}

/// Judges a database without slots. Its disk is safe, and the risk is instead that it removes its
/// log before the connector has read it.
fn within_retention(view: View) -> ConditionVerdict {
    let Some(LogRetention { period, left }) = view.log_retention() else {
        let message = "The binlog is not known to expire.";
        return ConditionVerdict::holds(Reason::WithinRetention, message);
    };

    let kept = format!("The server keeps its binlog for {}", Span::rounded(period));
    if left.is_zero() {
        let message = format!(
            "{kept}, and the connector is further behind. If that is purged, a sweep follows. See \
             Capturing."
        );
        ConditionVerdict::fails(Fault::new(Reason::PastRetention, message))
    } else if left < period / 5 {
        let message = format!("{kept}, of which {} is left. See Capturing.", roughly(left));
        ConditionVerdict::holds(Reason::NearRetention, message)
    } else {
        let message = format!("{kept}, and the connector is well within that.");
        ConditionVerdict::holds(Reason::WithinRetention, message)
    }
}
