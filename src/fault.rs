//! The one error type of the running product: a reason for programs, and the cause and fix for people.

use std::{error::Error, fmt::Display};

use serde::{Deserialize, Serialize};

use crate::api::{Class, Reason};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Faults reach status, events and logs, so a message holds no credential and no row contents.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
#[serde(from = "StoredFault", into = "StoredFault")]
pub struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    pub fn new(reason: Reason, message: impl Display) -> Self {
        Self {
            reason,
            message: message.to_string(),
        }
    }

    /// Status shows a wait in a fault's form, but nothing is wrong.
    pub fn is_a_wait(&self) -> bool {
        self.reason.class() == Class::Waiting
    }

    /// The first problem's reason, with the words of the first few.
    pub fn summary(problems: &[Self]) -> Option<Self> {
        let reason = problems.first()?.reason;
        let mut lines: Vec<_> = problems
            .iter()
            .take(4)
            .map(|problem| problem.message.clone())
            .collect();
        if problems.len() > lines.len() {
            lines.push(format!(
                "({} more: `indexpipe check` lists all)",
                problems.len() - lines.len()
            ));
        }
        Some(Self::new(reason, lines.join("\n")))
    }
}

/// A fault as pulses hold it. Two reasons can share a name, and `needs_person` tells them apart.
#[derive(Serialize, Deserialize)]
struct StoredFault {
    reason: String,
    message: String,
    needs_person: bool,
}

impl From<Fault> for StoredFault {
    fn from(Fault { reason, message }: Fault) -> Self {
        Self {
            reason: reason.to_string(),
            message,
            needs_person: reason.needs_person(),
        }
    }
}

impl From<StoredFault> for Fault {
    fn from(stored: StoredFault) -> Self {
        let named = Reason::ALL
            .iter()
            .filter(|reason| reason.as_str() == stored.reason);
        match named.min_by_key(|reason| reason.needs_person() != stored.needs_person) {
            Some(&reason) => Self::new(reason, stored.message),
            // An indexer of another release may know reasons that this one does not.
            None => Self::new(
                Reason::IndexersUnavailable,
                format!("{}: {}", stored.reason, stored.message),
            ),
        }
    }
}

/// An error and its sources, since libraries keep the useful part at the bottom.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// For a call to Kubernetes that has nothing left to do if its object is gone.
pub fn unless_gone<T>(result: kube::Result<T>) -> Result<()> {
    match result {
        Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

/// Server-side apply answers 500 to an object that does not fit its schema.
fn is_malformed(message: &str) -> bool {
    message.starts_with("failed to create typed patch object")
        || message.starts_with("failed to convert new object")
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status)
                if matches!(status.code, 400 | 403 | 422) || is_malformed(&status.message) =>
            {
                Self::new(
                    Reason::KubernetesRefused,
                    format!("Kubernetes refused a request: {}", status.message),
                )
            }
            kube::Error::Api(status) => Self::new(
                Reason::KubernetesUnavailable,
                format!("Kubernetes: {}", status.message),
            ),
            other => Self::new(
                Reason::KubernetesUnavailable,
                format!("Kubernetes: {}", with_causes(&other)),
            ),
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
