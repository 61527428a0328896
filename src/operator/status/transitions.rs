//! Which changes of a condition are worth an event.

use crate::{
    api::{Condition, Reason, Status},
    operator::model::Event,
};

pub fn events(before: &Status, after: &Status) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    // Reconciling and Stalled repeat Ready's reason, so each reason is told once.
    for condition in after
        .conditions
        .iter()
        .filter(|condition| is_news(before, condition))
    {
        if !events.iter().any(|event| event.reason == condition.reason) {
            let is_warning = is_alarming(after, condition);
            events.push(Event {
                reason: condition.reason.clone(),
                is_warning,
                message: condition.message.clone(),
            });
        }
    }
    events
}

/// Besides Ready, a condition is worth an event when it stops holding, or holds again.
fn is_news(before: &Status, condition: &Condition) -> bool {
    let is_ready = condition.kind == "Ready";
    let Some(earlier) = before.condition(&condition.kind) else {
        return is_ready;
    };
    let holds_again = earlier.status == "False" && condition.is_true() && before.live.is_some();
    earlier.reason != condition.reason && (is_ready || earlier.is_true() || holds_again)
}

fn is_alarming(status: &Status, condition: &Condition) -> bool {
    use Reason::*;
    let is_stalled = status
        .condition("Stalled")
        .is_some_and(|stalled| stalled.reason == condition.reason);
    let is_invalid = condition.kind == "SourceValid" && condition.status == "False";
    let reason = Reason::parse(&condition.reason);
    is_stalled
        || is_invalid
        || matches!(
            reason,
            Some(NearBudget | OverBudget | VerificationFailed | CheckFailed | DocumentsRejected)
        )
        || (condition.kind == "Fresh" && reason.is_some_and(Reason::needs_person))
}
