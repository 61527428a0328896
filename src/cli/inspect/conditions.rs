//! Finds a cause among the conditions of a pipeline's status.

use crate::api::{Condition, Status};

/// Returns the first condition among `kinds` that status has, and that is not true.
pub fn first_failing<'a>(status: &'a Status, kinds: &[&str]) -> Option<&'a Condition> {
    kinds
        .iter()
        .filter_map(|kind| status.condition(kind))
        .find(|condition| !condition.is_true())
}

/// Returns a sentence such as "Fresh is False: ...".
pub fn describe(condition: &Condition) -> String {
    format!(
        "{} is {}: {}",
        condition.kind, condition.status, condition.message
    )
}
