//! The connection to one model, and the sending of single requests to that model.

use std::{
    path::Path,
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{
    faults,
    reply::{self, ModelReply, Unavailable},
    throttle::{Failure, Throttle},
};
use crate::{
    api::Embedding,
    fault::{Fault, Result},
    net::{
        endpoint::{Connection, EndpointClient, SecretSource},
        http,
    },
};

const DEADLINE: Duration = Duration::from_secs(60);
const MAX_REQUESTS_IN_FLIGHT: usize = 4;
/// The most numbers that all requests in flight may ask for together. This bounds the responses
/// that are in memory at once, to about 3 MB of JSON.
const MAX_NUMBERS_IN_FLIGHT: usize = 100_000;
/// This limit leaves room for a server that ignores `dimensions`, or that indents its JSON.
const MAX_RESPONSE_BYTES: usize = 32 << 20;

/// The metrics of one model.
#[derive(Clone, Default)]
pub struct ModelMetrics {
    /// The texts for which the model has given a vector.
    pub texts: Counter,
    /// The tokens that the model reports to have used.
    pub tokens: Counter,
    /// The failures of the model as a whole. The refusal of one text is not among them.
    pub failures: Counter,
}

/// The client of one embedding's model. After a failure, the client pauses for a while.
pub struct Model {
    pub embedding: Embedding,
    client: EndpointClient,
    throttle: Mutex<Throttle>,
    /// The form of request that the server takes. This is unknown until a request has succeeded.
    request_form: OnceLock<RequestForm>,
    meter: ModelMetrics,
}

/// Says that a request got no reply because the model cannot be used at present. The cause is
/// already in the throttle and in the log, so the caller only has to stop.
pub(super) struct ModelDown;

/// Some servers need a request to say `dimensions`, and others refuse any request that does.
#[derive(Clone, Copy, PartialEq)]
enum RequestForm {
    WithDimensions,
    WithoutDimensions,
}

impl Model {
    pub fn new(embedding: Embedding, secrets_folder: &Path, meter: ModelMetrics) -> Self {
        let texts_that_fit = MAX_NUMBERS_IN_FLIGHT / embedding.dimensions();
        let batch_size = embedding.batch_size().min(texts_that_fit);
        let throttle = Throttle::new(batch_size, embedding.texts_per_second(), Instant::now());

        let mut endpoint = embedding.endpoint();
        endpoint.url = endpoint.url.trim_end_matches('/').into();
        let secrets = SecretSource::Mounted(secrets_folder.into());

        Self {
            embedding,
            client: EndpointClient::new(endpoint, secrets, DEADLINE),
            throttle: Mutex::new(throttle),
            request_form: OnceLock::new(),
            meter,
        }
    }

    /// Returns true while the model must be left alone after a failure.
    pub fn is_paused(&self) -> bool {
        self.throttle.lock().is_paused(Instant::now())
    }

    /// Returns the fault of the present outage, if the outage is long enough to be shown in status.
    pub fn trouble(&self) -> Option<Fault> {
        self.throttle.lock().lasting_fault().cloned()
    }

    /// Returns how many requests to send side by side, and how many texts to put in each.
    pub fn capacity(&self) -> (usize, usize) {
        let throttle = self.throttle.lock();
        let batch_size = throttle.batch_size();

        // Until the server is known to work, one request is enough to find out.
        if throttle.is_in_outage() || self.request_form.get().is_none() {
            return (1, batch_size);
        }

        let numbers_per_request = batch_size * self.embedding.dimensions();
        let requests_that_fit = MAX_NUMBERS_IN_FLIGHT / numbers_per_request;
        (requests_that_fit.min(MAX_REQUESTS_IN_FLIGHT), batch_size)
    }

    /// Returns true if the model can be asked now. A missing Secret counts as a failure.
    pub fn is_ready(&self) -> bool {
        if !self.is_paused()
            && let Err(fault) = self.client.connection()
        {
            self.record_failure(fault.into());
        }
        !self.is_paused()
    }

    /// Asks for the vectors of `texts`. While it is unknown which form of request the server takes,
    /// a request with `dimensions` that is refused is repeated without.
    pub(super) async fn ask(&self, texts: &[&str]) -> Result<ModelReply, ModelDown> {
        let known_form = self.request_form.get().copied();
        let mut form = known_form.unwrap_or(self.first_form());
        let mut reply = self.request(texts, form).await?;

        if known_form.is_none()
            && form == RequestForm::WithDimensions
            && let ModelReply::Refused(refusal) = &reply
            && !refusal.may_be_server_failure()
        {
            form = RequestForm::WithoutDimensions;
            reply = self.request(texts, form).await?;
        }

        if matches!(reply, ModelReply::Vectors { .. }) {
            self.request_form.get_or_init(|| form);
        }
        Ok(reply)
    }

    /// Some servers cut any model's vectors to the `dimensions` of a request, which would hide a
    /// wrong number in the spec. So a request has that member only if shorter vectors are meant.
    fn first_form(&self) -> RequestForm {
        if self.embedding.is_shortened() {
            RequestForm::WithDimensions
        } else {
            RequestForm::WithoutDimensions
        }
    }

    /// Counts a failure of the model as a whole, and pauses the model. The failure is logged unless
    /// status already shows the same fault.
    pub(super) fn record_failure(&self, failure: Failure) {
        let mut throttle = self.throttle.lock();
        let fault = &failure.fault;
        if throttle.lasting_fault() != Some(fault) {
            tracing::warn!(reason = fault.reason.as_str(), "{fault}");
        }
        self.meter.failures.inc();
        throttle.record_failure(failure, Instant::now());
    }

    /// Begins a request. Azure's deployment URLs, which have an `api-version`, take the key in a
    /// header of their own.
    fn post(&self, connection: &Connection) -> Result<RequestBuilder> {
        let mut query_names = self.client.endpoint.query_names();
        let is_azure = query_names.any(|name| name == "api-version");

        let request = connection.post();
        match &connection.api_key {
            Some(key) if is_azure => {
                Ok(request.header("api-key", http::secret_header(key.clone())?))
            }
            _ => Ok(request),
        }
    }

    /// Waits until the rate limit allows one more request, and sends the request.
    async fn request(&self, texts: &[&str], form: RequestForm) -> Result<ModelReply, ModelDown> {
        let connection = self.client.connection().or(Err(ModelDown))?;

        let send_at = self.throttle.lock().reserve(texts.len(), Instant::now());
        tokio::time::sleep_until(send_at.into()).await;
        // Another request may have failed during the wait.
        if self.is_paused() {
            return Err(ModelDown);
        }

        let body = self.request_body(texts, form);
        let request = self.post(&connection).or(Err(ModelDown))?.json(&body);
        let response = match http::send(request, MAX_RESPONSE_BYTES).await {
            Ok(response) => response,
            Err(cause) => {
                self.record_unavailable(&cause, None, send_at);
                return Err(ModelDown);
            }
        };

        let mut reply = match reply::parse(response.status, &response.body, texts.len()) {
            Ok(reply) => reply,
            Err(Unavailable { cause }) => {
                self.record_unavailable(&cause, response.retry_after(), send_at);
                return Err(ModelDown);
            }
        };
        match &mut reply {
            ModelReply::Vectors { vectors, tokens } => self.record_vectors(vectors, *tokens)?,
            ModelReply::Refused(refusal) => hide_api_key(&mut refusal.message, &connection),
        }
        Ok(reply)
    }

    fn request_body(&self, texts: &[&str], form: RequestForm) -> Value {
        let mut body = Value::from(self.embedding.parameters());
        body["model"] = json!(self.embedding.model);
        body["input"] = json!(texts);
        if form == RequestForm::WithDimensions {
            body["dimensions"] = self.embedding.dimensions.into();
        }
        body
    }

    /// Counts the vectors and tokens of a reply. The reply is a success only if all its vectors
    /// have the spec's dimensions.
    fn record_vectors(&self, vectors: &[Option<Vec<f32>>], tokens: u64) -> Result<(), ModelDown> {
        let vector_count = vectors.iter().flatten().count();
        self.meter.texts.inc_by(vector_count as u64);
        self.meter.tokens.inc_by(tokens);

        for vector in vectors.iter().flatten() {
            if vector.len() != self.embedding.dimensions() {
                let fault = faults::wrong_dimensions(&self.embedding, vector.len());
                self.record_failure(fault.into());
                return Err(ModelDown);
            }
        }

        self.throttle.lock().record_success(Instant::now());
        Ok(())
    }

    fn record_unavailable(&self, cause: &str, retry_after: Option<Duration>, began: Instant) {
        self.record_failure(Failure {
            fault: faults::unavailable(&self.embedding, cause),
            retry_after,
            began,
        });
    }
}

fn hide_api_key(message: &mut String, connection: &Connection) {
    if let Some(key) = &connection.api_key
        && !key.is_empty()
    {
        *message = message.replace(key, "<apiKey>");
    }
}
