//! Decides which changes of a condition are worth an event.

use crate::{
    api::{Condition, Reason, Status},
    operator::model::Event,
};

/// Returns the events that tell of the change from one status to the next.
pub fn events(before: &Status, after: &Status) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    for condition in &after.conditions {
        // Reconciling and Stalled repeat the reason of Ready, so each reason is told only once.
        let is_told = events.iter().any(|event| event.reason == condition.reason);
        if is_news(before, condition) && !is_told {
            events.push(Event {
                reason: condition.reason.clone(),
                is_warning: is_alarming(after, condition),
                message: condition.message.clone(),
            });
        }
    }
    events
}

/// Returns true if a condition is worth an event. Ready is worth one whenever its reason changes.
/// Another condition needs a new reason too, and must have held before or hold again.
fn is_news(before: &Status, condition: &Condition) -> bool {
    let is_ready = condition.kind == "Ready";
    let Some(earlier) = before.condition(&condition.kind) else {
        return is_ready;
    };
    if earlier.reason == condition.reason {
        return false;
    }

    // Before there is a live index, a condition that turns true does so for the first time.
    let holds_again = earlier.status == "False" && condition.is_true() && before.live.is_some();
    is_ready || earlier.is_true() || holds_again
}

/// Returns true if the event about a condition should be a warning.
fn is_alarming(status: &Status, condition: &Condition) -> bool {
    if let Some(stalled) = status.condition("Stalled")
        && stalled.reason == condition.reason
    {
        return true;
    }
    if condition.kind == "SourceValid" && condition.status == "False" {
        return true;
    }

    match Reason::parse(&condition.reason) {
        Some(
            Reason::NearBudget
            | Reason::OverBudget
            | Reason::VerificationFailed
            | Reason::CheckFailed
            | Reason::DriftRecurs
            | Reason::IndexAltered
            | Reason::ShardUnavailable
            | Reason::DocumentsRejected,
        ) => true,
        Some(reason) => condition.kind == "Fresh" && reason.needs_person(),
        None => false,
    }
}
