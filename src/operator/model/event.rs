//! The Kubernetes events that the operator sends about a pipeline.

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub reason: String,
    /// An event is a warning only if it needs a person.
    pub is_warning: bool,
    pub message: String,
}

impl Event {
    pub fn normal(reason: &str, message: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            is_warning: false,
            message: message.into(),
        }
    }

    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self {
            is_warning: true,
            ..Self::normal(reason, message)
        }
    }
}
