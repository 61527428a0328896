//! Requests to the search engine, and what their failures mean.

use std::{fmt::Display, sync::Arc};

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::{
    refusals,
    transport::{Request, Transport},
};
use crate::{
    api::{Reason, Search},
    fault::{Fault, Result},
    net::{http::Response, secrets::Secrets},
};

/// The error of an index whose mappings require routing, for an address that has no route.
pub(super) const ROUTING_MISSING: &str = "routing_missing_exception";
const MAX_DESCRIPTION_CHARACTERS: usize = 600;
const MAX_ROOT_CAUSE_CHARACTERS: usize = 200;

/// A client of one search engine. Its other methods are in the files beside this one.
#[derive(Clone)]
pub struct Engine {
    pub(super) transport: Arc<Transport>,
    /// A fetch by id also sees the writes that no refresh has made searchable yet.
    pub(super) has_realtime_fetches: bool,
    /// Searches and fetches go to primary shards only. Elasticsearch has no such preference.
    pub(super) reads_primaries: bool,
}

/// An error as the engine reports it, for a whole request or for one document.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct EngineError {
    #[serde(rename = "type", default)]
    pub kind: String,
    pub reason: Option<String>,
    caused_by: Option<Box<EngineError>>,
    #[serde(default)]
    root_cause: Vec<EngineError>,
}

impl EngineError {
    /// Reads the error from a response that is no success.
    pub(super) fn of(response: &Response) -> Option<Self> {
        #[derive(Deserialize)]
        struct Body {
            error: EngineError,
        }
        let body: Body = serde_json::from_slice(&response.body).ok()?;
        Some(body.error)
    }

    /// Returns the error that a shard has met, where the error of a whole search only says that
    /// shards have failed.
    pub(super) fn root_cause(&self) -> &Self {
        self.root_cause
            .first()
            .or(self.caused_by.as_deref())
            .unwrap_or(self)
    }

    /// Returns the start of that error's message, which may quote the request.
    pub(super) fn describe_root_cause(&self) -> String {
        let reason = self.root_cause().reason.as_deref().unwrap_or_default();
        reason.chars().take(MAX_ROOT_CAUSE_CHARACTERS).collect()
    }

    /// Returns the error and its cause in one line. The line may quote the request.
    pub fn describe(&self) -> String {
        let mut description = format!(
            "{}: {}",
            self.kind,
            self.reason.as_deref().unwrap_or_default()
        );
        let cause = self.caused_by.as_deref().or(self.root_cause.first());
        if let Some(cause) = cause
            && cause.reason != self.reason
        {
            description += &format!(" ({})", cause.reason.as_deref().unwrap_or(&cause.kind));
        }
        description
            .chars()
            .take(MAX_DESCRIPTION_CHARACTERS)
            .collect()
    }
}

impl Engine {
    pub fn new(spec: &Search, secrets: &Secrets) -> Result<Self> {
        Ok(Self {
            transport: Arc::new(Transport::new(spec, secrets)?),
            has_realtime_fetches: true,
            reads_primaries: false,
        })
    }

    /// Returns a client that limits the size of every answer, and follows no redirect.
    pub fn for_the_operator(spec: &Search, secrets: &Secrets) -> Result<Self> {
        Ok(Self {
            transport: Arc::new(Transport::for_the_operator(spec, secrets)?),
            has_realtime_fetches: true,
            reads_primaries: false,
        })
    }

    /// Returns a client whose fetches by id see only what a search sees.
    pub fn without_realtime_fetches(&self) -> Self {
        Self {
            has_realtime_fetches: false,
            ..self.clone()
        }
    }

    /// Sends a request, and returns its answer as JSON.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        self.parse(&self.request(method, path, body).await?)
    }

    /// Sends a request whose answer says nothing beyond success.
    pub(super) async fn perform(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<()> {
        self.call(method, path, body).await?;
        Ok(())
    }

    /// Sends a request, and turns any status but success into a fault.
    pub(super) async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response> {
        let response = self
            .transport
            .send(Request::json(method, path, body))
            .await?;
        self.require_success(response)
    }

    /// Posts a request, as `request` does. Returns `None` if the answer is larger than `max_bytes`.
    pub(super) async fn post_within(
        &self,
        path: &str,
        body: &Value,
        max_bytes: usize,
    ) -> Result<Option<Response>> {
        let request = Request::json(Method::Post, path, Some(body));
        match self.transport.send_within(request, max_bytes).await? {
            Some(response) => Ok(Some(self.require_success(response)?)),
            None => Ok(None),
        }
    }

    pub(super) fn require_success(&self, response: Response) -> Result<Response> {
        if response.status >= 300 {
            return Err(self.refusal(&response));
        }
        Ok(response)
    }

    pub(super) fn parse<'a, T: Deserialize<'a>>(&self, response: &'a Response) -> Result<T> {
        serde_json::from_slice(&response.body)
            .map_err(|_| self.unavailable("its answer is not what was asked for"))
    }

    /// Returns the fault for a response that is no success.
    pub(super) fn refusal(&self, response: &Response) -> Fault {
        match EngineError::of(response) {
            Some(error) => self.failure(response.status, &error.kind, &error.describe()),
            None => self.failure(response.status, "", ""),
        }
    }

    /// Returns the fault for an HTTP status, given the type of the engine's error and its message.
    pub(super) fn failure(&self, status: u16, kind: &str, message: &str) -> Fault {
        match (status, kind) {
            (_, "index_closed_exception") => Fault::new(
                Reason::IndexBlocked,
                "The index is closed. Open it with POST /<index>/_open.",
            ),
            (_, "cluster_block_exception") => Fault::new(
                Reason::IndexBlocked,
                format!(
                    "The search engine blocks the index ({message}). Lift the block, or free disk \
                     space."
                ),
            ),
            (401 | 403, _) => Fault::new(
                Reason::SearchLoginFailed,
                format!(
                    "The search engine answers {status}. Check search.basicAuth, search.apiKey or \
                     search.aws, and that login's privileges."
                ),
            ),
            (400, _) if message.is_empty() => Fault::new(
                Reason::SearchRefused,
                "The search engine answers 400, and names no cause. Check that search.url is the \
                 engine's own address, with no index in its path.",
            ),
            (400, _) => {
                let advice = refusals::advice(message);
                Fault::new(
                    Reason::SearchRefused,
                    format!("The search engine refuses a request: {message}. {advice}"),
                )
            }
            _ => self.unavailable(format!("it answers {status} {message}").trim_end()),
        }
    }

    pub(super) fn unavailable(&self, cause: impl Display) -> Fault {
        self.transport.unavailable(cause)
    }
}
