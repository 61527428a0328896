//! What a request that has failed says about the service, and what to do about it.

use crate::{
    api::{Reason, Transform},
    fault::Fault,
};

/// A request that has brought no answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// What status says if the service as a whole turns out to be at fault.
    pub fault: Fault,
    pub blame: Blame,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Blame {
    /// Any request would have failed.
    Service,
    /// One of the request's documents may be the cause. The text says what the service did, as in
    /// "answers 500".
    PerhapsADocument(String),
    /// The answer is a 404, or is in the wrong form. That is an outage, and rejects no document. If
    /// only one document gets such an answer, the fault names it.
    WrongAnswer,
}

/// The way in which a request has failed.
pub enum Cause {
    /// No answer came, for this reason.
    Transport(String),
    TimedOut {
        seconds: u64,
        documents: usize,
    },
    Status(u16),
    TooLarge {
        mebibytes: usize,
    },
    /// The status is 200, and the body has this flaw.
    Malformed(String),
    /// The service has answered with an `error` for several rows, and with a document for none.
    OnlyErrors,
}

impl Cause {
    pub fn into_failure(self, settings: &Transform) -> Failure {
        let endpoint = settings.endpoint();
        let message = format!(
            "The transform at {}, asked for version {}: {}.",
            endpoint.address(),
            settings.version,
            self.describe()
        );
        Failure {
            fault: Fault::new(self.reason(), message),
            blame: self.blame(),
        }
    }

    fn reason(&self) -> Reason {
        match self {
            Self::Status(401 | 403) => Reason::TransformLoginFailed,
            Self::Status(408 | 429 | 500..) => Reason::TransformUnavailable,
            Self::Transport(cause) if is_untrusted(cause) => Reason::TransformRefused,
            Self::Transport(_) | Self::TimedOut { .. } | Self::OnlyErrors => {
                Reason::TransformUnavailable
            }
            Self::Status(_) | Self::TooLarge { .. } | Self::Malformed(_) => {
                Reason::TransformRefused
            }
        }
    }

    fn blame(&self) -> Blame {
        match self {
            Self::Status(status @ (400 | 413 | 422 | 500 | 502)) => {
                Blame::PerhapsADocument(format!("answers {status}"))
            }
            // A worker that a document has killed ends its connection. Behind a gateway that is a 502.
            Self::Transport(cause) if !has_failed_to_connect(cause) => {
                Blame::PerhapsADocument("ends the connection".into())
            }
            Self::Status(404) | Self::Malformed(_) => Blame::WrongAnswer,
            Self::TooLarge { mebibytes } => {
                Blame::PerhapsADocument(format!("answers with over {mebibytes} MiB"))
            }
            // Requests get smaller after a timeout, so a slow document ends up alone in one.
            Self::TimedOut {
                seconds,
                documents: 1,
            } => Blame::PerhapsADocument(format!("takes over {seconds} s")),
            _ => Blame::Service,
        }
    }

    /// Returns the cause and the fix. The body of an answer is never quoted, since an error page
    /// can show rows and settings.
    fn describe(&self) -> String {
        match self {
            Self::Transport(cause) if is_untrusted(cause) => {
                "its certificate is not trusted. Give its authority as transform.tls.ca, and use \
                 the host name on its certificate"
                    .into()
            }
            Self::Transport(cause) => format!("{cause}. Check its health, and transform.url"),
            Self::TimedOut { seconds, .. } => {
                format!("it gave no answer within {seconds} s. Check its health and its load")
            }
            Self::TooLarge { mebibytes } => {
                format!("its answer is too large, at over {mebibytes} MiB. Have it give less")
            }
            Self::Malformed(flaw) => format!("its answer {flaw}"),
            Self::OnlyErrors => {
                "it answers with an error for every document. Read its log, or see an error with \
                 `indexpipe preview`"
                    .into()
            }
            Self::Status(status) => format!("it answers {status}. {}", advice_on(*status)),
        }
    }
}

fn advice_on(status: u16) -> &'static str {
    match status {
        300..400 => {
            "Redirects are not followed, so give the final URL as transform.url, with any last slash"
        }
        401 | 403 => "Check transform.apiKey, and that the service asks for no CSRF token",
        404 | 405 => "Check the path in transform.url, and that it takes a POST",
        409 => "Deploy code that serves this version",
        429 => {
            "Give it more capacity, or lower transform.concurrency or transform.documentsPerSecond"
        }
        400 => "Read its log, and check that it accepts the host name in transform.url",
        _ => "Read its log",
    }
}

fn has_failed_to_connect(cause: &str) -> bool {
    cause.contains("(Connect)")
}

fn is_untrusted(cause: &str) -> bool {
    cause.contains("certificate verify failed")
}
