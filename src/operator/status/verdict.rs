//! A condition before it has a time and a generation.

use crate::{
    api::{Condition, Reason},
    fault::Fault,
};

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
}

#[derive(Clone, Debug)]
pub struct ConditionVerdict {
    pub truth: Truth,
    pub reason: Reason,
    pub message: String,
}

impl ConditionVerdict {
    pub fn holds(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            truth: Truth::True,
            reason,
            message: message.into(),
        }
    }

    pub fn fails(Fault { reason, message }: Fault) -> Self {
        Self {
            truth: Truth::False,
            reason,
            message,
        }
    }

    pub fn unknown(Fault { reason, message }: Fault) -> Self {
        Self {
            truth: Truth::Unknown,
            reason,
            message,
        }
    }

    pub fn unless(fault: Option<Fault>, reason: Reason, message: impl Into<String>) -> Self {
        fault.map_or_else(|| Self::holds(reason, message), Self::fails)
    }

    /// `None` for one that a later release wrote.
    pub fn of(condition: &Condition) -> Option<Self> {
        let truths = [Truth::True, Truth::False, Truth::Unknown];
        let truth = truths
            .into_iter()
            .find(|truth| truth.as_str() == condition.status)?;
        Some(Self {
            truth,
            reason: Reason::parse(&condition.reason)?,
            message: condition.message.clone(),
        })
    }
}
