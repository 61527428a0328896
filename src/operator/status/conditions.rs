//! The conditions that are published, in the form that kstatus reads.

use jiff::Timestamp;

use super::{
    health,
    readiness::ready,
    verdict::{ConditionVerdict, Truth},
};
use crate::{
    api::{Class, Condition, IndexPipeline, Reason},
    fault::Fault,
    operator::model::{Area, View},
};

/// For which of the previous conditions there is no better evidence yet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grace {
    /// The operator has just started, and its first marker has yet to come through.
    pub is_warming_up: bool,
    /// The state cannot be read or saved, but could be a moment ago.
    pub had_state_lately: bool,
}

type Judge = fn(View) -> ConditionVerdict;

const BESIDE_READY: [(&str, Judge); 6] = [
    ("Serving", health::serving),
    ("SourceValid", health::source_valid),
    ("Capturing", health::capturing),
    ("SlotHealthy", health::slot_healthy),
    ("Fresh", health::fresh),
    ("Verified", health::verified),
];

pub fn to_the_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

pub fn judge(view: View, previous: &[Condition], grace: Grace) -> Vec<Condition> {
    let earlier = |kind: &str| previous.iter().find(|condition| condition.kind == kind);
    let warmed = |kind: &str, verdict: ConditionVerdict| {
        let awaits_a_marker = matches!(verdict.reason, Reason::ConnectorStarting | Reason::Lagging);
        match earlier(kind).and_then(ConditionVerdict::of) {
            Some(earlier) if grace.is_warming_up && awaits_a_marker => earlier,
            _ => verdict,
        }
    };
    // The wait for a marker can hide that the alias has gone astray.
    let was_ready = earlier("Ready").is_some_and(Condition::is_true);
    let ready = if was_ready == view.serves_desired() {
        warmed("Ready", ready(view))
    } else {
        ready(view)
    };
    let mut verdicts = vec![("Ready", ready)];
    for (kind, judge) in BESIDE_READY {
        let verdict = match (
            view.fault(&[Area::State]),
            earlier(kind).and_then(ConditionVerdict::of),
        ) {
            // A slot can fill a disk for as long as a deletion is blocked.
            (None, _)
                if view.pipeline.is_deleting()
                    && (kind != "SlotHealthy" || view.slot().is_none()) =>
            {
                ConditionVerdict::unknown(Fault::new(
                    Reason::Deleting,
                    "The pipeline is being deleted. See Ready.",
                ))
            }
            (None, _) => warmed(kind, judge(view)),
            (Some(_), Some(earlier)) if grace.had_state_lately => earlier,
            (Some(fault), _) => ConditionVerdict::unknown(fault.clone()),
        };
        verdicts.push((kind, verdict));
    }
    publishable(verdicts, view.pipeline, previous, view.now)
}

/// Nothing that the operator has said of the pipeline can be vouched for.
pub fn after_a_panic(
    pipeline: &IndexPipeline,
    previous: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    let message = "The operator has met a bug of its own in this pipeline, and tries again. Indexers go on. \
                   Report it, with the panic from the operator's log.";
    let fault = Fault::new(Reason::InternalError, message);
    let mut verdicts = vec![("Ready", ConditionVerdict::fails(fault.clone()))];
    verdicts.extend(BESIDE_READY.map(|(kind, _)| (kind, ConditionVerdict::unknown(fault.clone()))));
    publishable(verdicts, pipeline, previous, now)
}

/// Adds the condition that kstatus reads, and each one's time and generation. `Ready` is the first of `verdicts`.
fn publishable(
    mut verdicts: Vec<(&str, ConditionVerdict)>,
    pipeline: &IndexPipeline,
    previous: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    let ready = verdicts[0].1.clone();
    let kstatus = match ready.reason.class() {
        Class::Healthy | Class::Held => None,
        Class::Waiting | Class::Transient => Some("Reconciling"),
        Class::NeedsPerson => Some("Stalled"),
    };
    verdicts.extend(kstatus.map(|kind| {
        (
            kind,
            ConditionVerdict {
                truth: Truth::True,
                ..ready
            },
        )
    }));
    let condition = |(kind, verdict): (&str, ConditionVerdict)| {
        let unchanged = previous
            .iter()
            .find(|earlier| earlier.kind == kind && earlier.status == verdict.truth.as_str());
        Condition {
            kind: kind.into(),
            status: verdict.truth.as_str().into(),
            reason: verdict.reason.to_string(),
            message: verdict.message,
            last_transition_time: unchanged
                .map_or(to_the_second(now), |earlier| earlier.last_transition_time),
            observed_generation: pipeline.generation(),
        }
    };
    verdicts.into_iter().map(condition).collect()
}
