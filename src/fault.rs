//! The one error type of the running product.

use std::{error::Error, fmt::Display};

use serde::{Deserialize, Serialize};

use crate::api::{Class, Reason};

/// The most problems whose messages a summary repeats.
const MAX_PROBLEMS_IN_SUMMARY: usize = 4;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Something that has gone wrong, with a reason for programs and a message for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
#[serde(from = "StoredFault", into = "StoredFault")]
pub struct Fault {
    pub reason: Reason,
    /// The cause and the fix. Faults reach status, events and logs, so a message must hold no
    /// credential and no contents of a row.
    pub message: String,
}

impl Fault {
    pub fn new(reason: Reason, message: impl Display) -> Self {
        Self {
            reason,
            message: message.to_string(),
        }
    }

    /// Returns true if nothing is wrong, and the fault only tells status what is being waited for.
    pub fn is_a_wait(&self) -> bool {
        self.reason.class() == Class::Waiting
    }

    /// Returns one fault that stands for several problems, or `None` if there are no problems.
    /// It has the reason of the first problem, and the messages of the first few.
    pub fn summary(problems: &[Self]) -> Option<Self> {
        let reason = problems.first()?.reason;
        let mut lines: Vec<String> = problems
            .iter()
            .take(MAX_PROBLEMS_IN_SUMMARY)
            .map(|problem| problem.message.clone())
            .collect();

        let left_out = problems.len() - lines.len();
        if left_out > 0 {
            lines.push(format!("({left_out} more: `indexpipe check` lists all)"));
        }
        Some(Self::new(reason, lines.join("\n")))
    }
}

/// Returns the message of an error, followed by the message of each cause that adds something.
///
/// Libraries tend to keep the useful part, such as "connection refused", in the deepest cause.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    let mut next_cause = error.source();
    while let Some(cause) = next_cause {
        let message = cause.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
        next_cause = cause.source();
    }
    text
}

/// Treats "not found" as success, for a call to Kubernetes that has nothing left to do if its
/// object is gone.
pub fn ignore_not_found<T>(result: kube::Result<T>) -> Result<()> {
    match result {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        Err(error) => Err(error.into()),
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            let message = format!("Kubernetes: {}", with_causes(&error));
            return Self::new(Reason::KubernetesUnavailable, message);
        };

        if matches!(status.code, 400 | 403 | 422) || is_schema_mismatch(&status.message) {
            let message = format!("Kubernetes refused a request: {}", status.message);
            Self::new(Reason::KubernetesRefused, message)
        } else {
            let message = format!("Kubernetes: {}", status.message);
            Self::new(Reason::KubernetesUnavailable, message)
        }
    }
}

/// Returns true if server-side apply says that an object does not fit its schema. It answers 500
/// in that case, so only the message tells this refusal from an outage.
fn is_schema_mismatch(message: &str) -> bool {
    message.starts_with("failed to create typed patch object")
        || message.starts_with("failed to convert new object")
}

/// A fault as the indexers' health reports hold it.
#[derive(Serialize, Deserialize)]
struct StoredFault {
    /// The name under which the reason is published.
    reason: String,
    message: String,
    /// Tells apart two reasons that are published under the same name.
    needs_person: bool,
}

impl StoredFault {
    /// Returns the reason that has the stored name, and prefers one that agrees in `needs_person`.
    fn known_reason(&self) -> Option<Reason> {
        let exact_match = Reason::ALL.iter().copied().find(|reason| {
            reason.as_str() == self.reason && reason.needs_person() == self.needs_person
        });
        exact_match.or_else(|| Reason::parse(&self.reason))
    }
}

impl From<Fault> for StoredFault {
    fn from(fault: Fault) -> Self {
        Self {
            reason: fault.reason.to_string(),
            message: fault.message,
            needs_person: fault.reason.needs_person(),
        }
    }
}

impl From<StoredFault> for Fault {
    fn from(stored: StoredFault) -> Self {
        match stored.known_reason() {
            Some(reason) => Self::new(reason, stored.message),
            // An indexer of another release may know reasons that this release does not.
            None => {
                let message = format!("{}: {}", stored.reason, stored.message);
                Self::new(Reason::IndexersUnavailable, message)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_reason_survives_being_stored() {
        for &reason in Reason::ALL {
            let fault = Fault::new(reason, "why");
            let stored = json!({"reason": reason.as_str(), "message": "why", "needs_person": reason.needs_person()});
            assert_eq!(json!(fault), stored);
            assert_eq!(serde_json::from_value::<Fault>(stored).unwrap(), fault);
        }
    }

    #[test]
    fn an_unknown_reason_is_still_a_fault() {
        let stored = json!({"reason": "Novel", "message": "why", "needs_person": true});
        let fault: Fault = serde_json::from_value(stored).unwrap();
        assert_eq!(fault, Fault::new(Reason::IndexersUnavailable, "Novel: why"));
    }
}
