//! The embedding model, behind a proxy that notes each text that reaches it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::*;

pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// It gives other vectors.
pub const OTHER: &str = "sentence-transformers/all-MiniLM-L6-v2-int8";

/// Straight from the model, which gives the same for the same text.
pub fn vectors(model: &str, texts: &[&str]) -> Vec<Vec<f32>> {
    let request = json!({"model": model, "input": texts}).to_string();
    let (status, text) = http(
        "POST",
        &format!("{}/v1/embeddings", env("MODEL_URL")),
        request,
    );
    assert_eq!(status, 200, "{text}");
    let answer: Value = serde_json::from_str(&text).unwrap();
    answer["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| numbers(&item["embedding"]).unwrap())
        .collect()
}

pub fn numbers(vector: &Value) -> Option<Vec<f32>> {
    serde::Deserialize::deserialize(vector).ok()
}

pub struct Call<'a> {
    pub texts: Vec<String>,
    pub body: Value,
    pub authorization: &'a str,
}

pub struct Model {
    pub proxy: Proxy,
    paid: Arc<Mutex<Vec<String>>>,
}

impl Model {
    pub fn new() -> Self {
        let model = Self {
            proxy: Proxy::to(env("MODEL_URL")),
            paid: Arc::default(),
        };
        model.heal();
        model
    }

    pub fn url(&self) -> String {
        format!("{}/v1/embeddings", self.proxy.url)
    }

    pub fn set(&self, rule: impl Fn(&Call) -> Reply + Send + Sync + 'static) {
        let paid = self.paid.clone();
        self.proxy.set(move |request| {
            let body: Value = serde_json::from_slice(&request.body).unwrap();
            let texts = serde_json::from_value(body["input"].clone()).unwrap();
            let call = Call {
                texts,
                body,
                authorization: &request.authorization,
            };
            let reply = rule(&call);
            if matches!(reply, Reply::Pass | Reply::Delay(_) | Reply::Answer(_)) {
                paid.lock().extend(call.texts);
            }
            reply
        });
    }

    pub fn heal(&self) {
        self.set(|_| Reply::Pass);
    }

    /// The texts that were given a vector since the last call.
    pub fn paid(&self) -> Vec<String> {
        std::mem::take(&mut self.paid.lock())
    }
}
