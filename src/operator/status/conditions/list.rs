//! Puts together the list of conditions that is published, in the form that kstatus reads.
//!
//! Ready comes first, and the other conditions follow. The list ends with `Reconciling` or
//! `Stalled` if the reason of Ready calls for one of the two.

use jiff::Timestamp;

use super::{
    ready::ready,
    serving, source,
    times::to_the_second,
    verdict::{ConditionVerdict, Truth},
    verified::verified,
};
use crate::{
    api::{Class, Condition, IndexPipeline, Reason},
    fault::Fault,
    operator::model::{Area, View},
};

/// The cases in which a previous condition stands, because there is no better evidence yet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grace {
    /// The operator has just started, and its first marker has yet to come through.
    pub is_warming_up: bool,
    /// The state could be read and saved a moment ago, even if it cannot at present.
    pub had_state_lately: bool,
}

type Judge = fn(View) -> ConditionVerdict;

/// The type of each condition other than Ready, with the function that judges it.
const BESIDE_READY: [(&str, Judge); 6] = [
    ("Serving", serving::serving),
    ("SourceValid", source::source_valid),
    ("Capturing", source::capturing),
    ("SlotHealthy", source::slot_healthy),
    ("Fresh", serving::fresh),
    ("Verified", verified),
];

/// Returns the conditions that follow the `previous` ones.
pub fn judge(view: View, previous: &[Condition], grace: Grace) -> Vec<Condition> {
    let ready = judge_ready(view, find(previous, "Ready"), grace);
    let others = BESIDE_READY.map(|(kind, judge)| {
        let verdict = judge_other(view, kind, judge, find(previous, kind), grace);
        (kind, verdict)
    });
    publishable(ready, others, view.pipeline, previous, view.now)
}

/// Returns the conditions for a pipeline whose pass has panicked. Nothing that the operator has
/// said of that pipeline can be vouched for.
pub fn after_a_panic(
    pipeline: &IndexPipeline,
    previous: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    let message = "The operator has met a bug of its own in this pipeline, and tries again. \
                   Indexers go on. Report it, with the panic from the operator's log.";
    let fault = Fault::new(Reason::InternalError, message);

    let ready = ConditionVerdict::fails(fault.clone());
    let others = BESIDE_READY.map(|(kind, _)| (kind, ConditionVerdict::unknown(fault.clone())));
    publishable(ready, others, pipeline, previous, now)
}

fn judge_ready(view: View, earlier: Option<&Condition>, grace: Grace) -> ConditionVerdict {
    let verdict = ready(view);

    // The wait for a marker can hide that the alias has gone astray. So the earlier condition may
    // stand only if the alias still agrees with it.
    let was_ready = earlier.is_some_and(Condition::is_true);
    if was_ready != view.serves_desired() {
        return verdict;
    }
    keep_earlier_while_warming_up(verdict, earlier, grace)
}

fn judge_other(
    view: View,
    kind: &str,
    judge: Judge,
    earlier: Option<&Condition>,
    grace: Grace,
) -> ConditionVerdict {
    if let Some(fault) = view.fault(&[Area::State]) {
        return match earlier.and_then(ConditionVerdict::of) {
            Some(earlier) if grace.had_state_lately => earlier,
            _ => ConditionVerdict::unknown(fault.clone()),
        };
    }

    if let Some(fault) = view.fault(&[Area::OtherCluster]) {
        let message = "Nothing is looked after for now. See Ready.";
        return ConditionVerdict::unknown(Fault::new(fault.reason, message));
    }

    // A slot can fill a disk for as long as a deletion is blocked, so it is judged until it is
    // gone.
    let is_about_existing_slot = kind == "SlotHealthy" && view.slot().is_some();
    if view.pipeline.is_deleting() && !is_about_existing_slot {
        let message = "The pipeline is being deleted. See Ready.";
        return ConditionVerdict::unknown(Fault::new(Reason::Deleting, message));
    }

    keep_earlier_while_warming_up(judge(view), earlier, grace)
}

/// Returns the earlier condition's verdict in place of one that may only mean that the operator's
/// first marker is still on its way.
fn keep_earlier_while_warming_up(
    verdict: ConditionVerdict,
    earlier: Option<&Condition>,
    grace: Grace,
) -> ConditionVerdict {
    let awaits_a_marker = matches!(verdict.reason, Reason::ConnectorStarting | Reason::Lagging);
    match earlier.and_then(ConditionVerdict::of) {
        Some(earlier) if grace.is_warming_up && awaits_a_marker => earlier,
        _ => verdict,
    }
}

/// Turns the verdicts into conditions, each with its time and generation, and adds the condition
/// that kstatus reads.
fn publishable(
    ready: ConditionVerdict,
    others: impl IntoIterator<Item = (&'static str, ConditionVerdict)>,
    pipeline: &IndexPipeline,
    previous: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    let mut verdicts = vec![("Ready", ready.clone())];
    verdicts.extend(others);
    if let Some(kind) = kstatus_kind(ready.reason) {
        let verdict = ConditionVerdict {
            truth: Truth::True,
            ..ready
        };
        verdicts.push((kind, verdict));
    }

    let mut conditions = Vec::new();
    for (kind, verdict) in verdicts {
        let status = verdict.truth.as_str();
        let unchanged = previous
            .iter()
            .find(|earlier| earlier.kind == kind && earlier.status == status);
        let last_transition_time = match unchanged {
            Some(earlier) => earlier.last_transition_time,
            None => to_the_second(now),
        };
        conditions.push(Condition {
            kind: kind.into(),
            status: status.into(),
            reason: verdict.reason.to_string(),
            message: verdict.message,
            last_transition_time,
            observed_generation: pipeline.generation(),
        });
    }
    conditions
}

/// Returns the condition that tells kstatus about this reason of Ready, if one is needed.
fn kstatus_kind(reason: Reason) -> Option<&'static str> {
    match reason.class() {
        Class::Healthy | Class::Held => None,
        Class::Waiting | Class::Transient => Some("Reconciling"),
        Class::NeedsPerson => Some("Stalled"),
    }
}

fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.kind == kind)
}
