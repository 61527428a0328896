//! Requests, and what their failures mean.

use std::sync::Arc;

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

/// What an index whose mappings require routing answers to an address without a route.
pub(super) const ROUTING_MISSING: &str = "routing_missing_exception";

#[derive(Clone)]
pub struct Engine {
    pub(super) transport: Arc<Transport>,
}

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
    /// May quote the request.
    pub fn describe(&self) -> String {
        let cause = self
            .caused_by
            .as_deref()
            .or(self.root_cause.first())
            .filter(|cause| cause.reason != self.reason);
        let cause = cause.map_or(String::new(), |cause| {
            format!(" ({})", cause.reason.as_deref().unwrap_or(&cause.kind))
        });
        format!(
            "{}: {}{cause}",
            self.kind,
            self.reason.as_deref().unwrap_or_default()
        )
        .chars()
        .take(600)
        .collect()
    }
}

impl Engine {
    pub fn new(spec: &Search, secrets: &Secrets) -> Result<Self> {
        Ok(Self {
            transport: Arc::new(Transport::new(spec, secrets)?),
        })
    }

    /// One that limits every answer, and follows no redirect.
    pub fn for_the_operator(spec: &Search, secrets: &Secrets) -> Result<Self> {
        Ok(Self {
            transport: Arc::new(Transport::for_the_operator(spec, secrets)?),
        })
    }

    pub(super) fn unavailable(&self, cause: impl std::fmt::Display) -> Fault {
        self.transport.unavailable(cause)
    }

    pub(super) fn failure(&self, status: u16, kind: &str, said: &str) -> Fault {
        match (status, kind) {
            (_, "cluster_block_exception" | "index_closed_exception") => Fault::new(
                Reason::IndexBlocked,
                format!(
                    "The search engine blocks the index ({said}). Lift the block, or free disk space."
                ),
            ),
            (401 | 403, _) => Fault::new(
                Reason::SearchLoginFailed,
                format!(
                    "The search engine answers {status}. Check search.basicAuth, search.apiKey or search.aws, and that login's privileges."
                ),
            ),
            (400, _) => Fault::new(
                Reason::SearchRefused,
                format!(
                    "The search engine refuses a request: {said}. {}",
                    refusals::advice(said)
                ),
            ),
            _ => self.unavailable(format!("it answers {status} {said}").trim_end()),
        }
    }

    pub(super) fn refusal(&self, response: &Response) -> Fault {
        #[derive(Deserialize)]
        struct Body {
            error: EngineError,
        }
        match serde_json::from_slice::<Body>(&response.body) {
            Ok(Body { error }) => self.failure(response.status, &error.kind, &error.describe()),
            Err(_) => self.failure(response.status, "", ""),
        }
    }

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
        if response.status < 300 {
            Ok(response)
        } else {
            Err(self.refusal(&response))
        }
    }

    pub(super) fn parse<'a, T: Deserialize<'a>>(&self, response: &'a Response) -> Result<T> {
        serde_json::from_slice(&response.body)
            .map_err(|_| self.unavailable("its answer is not what was asked for"))
    }

    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        self.parse(&self.request(method, path, body).await?)
    }
}
