//! A request to the search engine.

use bytes::Bytes;
use elasticsearch::http::Method;
use serde_json::Value;

pub struct Request<'a> {
    pub method: Method,
    /// The path includes the query.
    pub path: &'a str,
    pub content_type: &'static str,
    pub body: Option<Bytes>,
}

impl<'a> Request<'a> {
    pub fn json(method: Method, path: &'a str, body: Option<&Value>) -> Self {
        Self {
            method,
            path,
            content_type: "application/json",
            body: body.map(|body| body.to_string().into()),
        }
    }

    /// Returns the method as HTTP spells it, such as `POST`.
    pub fn method_name(&self) -> String {
        format!("{:?}", self.method).to_uppercase()
    }
}
