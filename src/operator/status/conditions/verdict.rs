//! A condition before it has a type, a time and a generation.

use crate::{
    api::{Condition, Reason},
    fault::Fault,
};

/// The value of a condition's `status`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl Truth {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let all = [Self::True, Self::False, Self::Unknown];
        all.into_iter().find(|truth| truth.as_str() == text)
    }
}

#[derive(Clone, Debug)]
pub struct ConditionVerdict {
    pub truth: Truth,
    pub reason: Reason,
    pub message: String,
}

impl ConditionVerdict {
    /// Returns the verdict that a condition is true.
    pub fn holds(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            truth: Truth::True,
            reason,
            message: message.into(),
        }
    }

    /// Returns the verdict that a condition is false because of this fault.
    pub fn fails(fault: Fault) -> Self {
        Self {
            truth: Truth::False,
            reason: fault.reason,
            message: fault.message,
        }
    }

    /// Returns the verdict that a condition cannot be judged because of this fault.
    pub fn unknown(fault: Fault) -> Self {
        Self {
            truth: Truth::Unknown,
            reason: fault.reason,
            message: fault.message,
        }
    }

    /// Reads the verdict back from a published condition. Returns `None` for a condition that a
    /// later release wrote, with a reason or a status that this release does not know.
    pub fn of(condition: &Condition) -> Option<Self> {
        Some(Self {
            truth: Truth::parse(&condition.status)?,
            reason: Reason::parse(&condition.reason)?,
            message: condition.message.clone(),
        })
    }
}
