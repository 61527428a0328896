//! Asking a model for vectors, and telling a text that it refuses from a model that refuses all.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use reqwest::{Method, header::RETRY_AFTER};
use serde_json::json;

use super::{
    reply::{self, Reply},
    throttle::{Failure, Throttle},
};
use crate::{
    api::{Embedding, Reason},
    document::embedding,
    fault::{Fault, Result},
    ledger::vector_cache::Answer,
    net::{
        http::{self, Http},
        secrets::Secrets,
    },
};

const DEADLINE: Duration = Duration::from_secs(60);
const REQUESTS_AT_ONCE: usize = 4;
/// Bounds the answers that are in memory at once, to about 3 MB of JSON.
const NUMBERS_AT_ONCE: usize = 100_000;
/// Leaves room for a server that ignores `dimensions`, or indents its JSON.
const LARGEST_ANSWER: usize = 32 << 20;
/// Any model takes this.
const TEST_TEXT: &str = "test";

#[derive(Clone, Default)]
pub struct Meter {
    pub texts: Counter,
    pub tokens: Counter,
    pub failures: Counter,
}

struct Connection {
    http: Http,
    secrets: Secrets,
}

pub struct Model {
    pub embedding: Embedding,
    /// Its Secrets are read there as they change, so that neither a new key nor a missing one stops the indexer.
    secrets_folder: PathBuf,
    connection: Option<Connection>,
    throttle: Mutex<Throttle>,
    /// Some servers need the request to say `dimensions`, and others refuse any that does.
    takes_dimensions: OnceLock<bool>,
    meter: Meter,
}

/// What a server that is up says to a request.
enum Outcome {
    /// Some texts may have none, but not all.
    Vectors(Vec<Option<Vec<f32>>>),
    Refused {
        status: u16,
        said: String,
    },
}

impl Model {
    pub fn new(embedding: Embedding, secrets_folder: &Path, meter: Meter) -> Self {
        let batch_size = embedding
            .batch_size()
            .min(NUMBERS_AT_ONCE / embedding.dimensions());
        Self {
            throttle: Mutex::new(Throttle::new(
                batch_size,
                embedding.texts_per_second(),
                Instant::now(),
            )),
            secrets_folder: secrets_folder.into(),
            connection: None,
            takes_dimensions: OnceLock::new(),
            embedding,
            meter,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.throttle.lock().is_paused(Instant::now())
    }

    pub fn trouble(&self) -> Option<Fault> {
        self.throttle.lock().trouble().cloned()
    }

    /// How many requests to send side by side, and how many texts in each.
    pub fn capacity(&self) -> (usize, usize) {
        let throttle = self.throttle.lock();
        let fitting = NUMBERS_AT_ONCE / (throttle.texts * self.embedding.dimensions());
        let is_in_doubt = throttle.is_out() || self.takes_dimensions.get().is_none();
        (
            if is_in_doubt {
                1
            } else {
                fitting.min(REQUESTS_AT_ONCE)
            },
            throttle.texts,
        )
    }

    /// Says whether it can be asked now.
    pub fn get_ready(&mut self) -> bool {
        if !self.is_paused()
            && let Err(fault) = self.connect()
        {
            self.fail(fault);
        }
        !self.is_paused()
    }

    fn connect(&mut self) -> Result<()> {
        let Embedding {
            url, tls, api_key, ..
        } = &self.embedding;
        let secrets = Secrets::mounted_if_there(&self.secrets_folder, self.embedding.secrets());
        let fingerprint = |secrets: &Secrets| secrets.fingerprint(self.embedding.secrets());
        if self
            .connection
            .as_ref()
            .is_some_and(|known| fingerprint(&known.secrets) == fingerprint(&secrets))
        {
            return Ok(());
        }
        let authorization = secrets
            .get_optional(api_key)?
            .map(|key| format!("Bearer {key}"));
        let http = Http::new(url, tls.as_ref(), authorization, &secrets, DEADLINE)?;
        self.connection = Some(Connection { http, secrets });
        Ok(())
    }

    /// Gives an answer for each text, by its position, or for fewer if the model has failed meanwhile.
    pub async fn embed(&self, texts: &[&str]) -> Vec<(usize, Answer)> {
        let mut answers = Vec::new();
        let mut parts = Vec::from([(0, texts)]);
        while let Some((start, part)) = parts.pop() {
            let outcome = match self.ask(part).await {
                Some(Outcome::Refused { status, .. }) if part.len() == 1 => {
                    self.confirm_refusal(part, status).await
                }
                outcome => outcome,
            };
            match outcome {
                Some(Outcome::Vectors(vectors)) => {
                    for (at, vector) in (start..).zip(vectors) {
                        match vector {
                            Some(vector) => answers.push((at, usable(vector, false))),
                            None => parts.push((at, &texts[at..=at])),
                        }
                    }
                }
                Some(Outcome::Refused { status, said }) if part.len() == 1 => {
                    let reason = format!("it answers {status} {said}");
                    let Some(answer) = self.embed_a_cut(part[0], reason.trim_end()).await else {
                        break;
                    };
                    answers.push((start, answer));
                }
                Some(Outcome::Refused { .. }) => {
                    let (left, right) = part.split_at(part.len() / 2);
                    parts.extend([(start + left.len(), right), (start, left)]);
                }
                None => break,
            }
        }
        answers
    }

    /// For a text that is refused as it is, perhaps for its length. `None` if the model has failed meanwhile.
    async fn embed_a_cut(&self, text: &str, reason: &str) -> Option<Answer> {
        for cut in embedding::cuts(text) {
            if let Outcome::Vectors(mut vectors) = self.ask(&[cut]).await? {
                return Some(usable(vectors.pop()??, true));
            }
        }
        Some(Answer::Refused(reason.into()))
    }

    /// A refusal is the text's own only if it comes again just after the model has taken another. A server that fails
    /// now and then may look the same, so that takes more showing.
    async fn confirm_refusal(&self, text: &[&str], status: u16) -> Option<Outcome> {
        let rounds = if may_be_a_failure(status) { 5 } else { 1 };
        let mut outcome = None;
        for _ in 0..rounds {
            if let Outcome::Refused { status, said } = self.ask(&[TEST_TEXT]).await? {
                return self.fail(self.refuses_all(status, &said));
            }
            // Twice, since two servers behind one address may take turns.
            for _ in 0..2 {
                outcome = self.ask(text).await;
                if !matches!(outcome, Some(Outcome::Refused { .. })) {
                    return outcome;
                }
            }
        }
        outcome
    }

    fn refuses_all(&self, status: u16, said: &str) -> Fault {
        match status {
            // Its words may quote a part of the key.
            401 | 403 => self.fault(Reason::ModelLoginFailed, format!("it answers {status}. Check its apiKey")),
            200 => self.unavailable("it answers 200 with no vector".into()),
            500 => self.unavailable("it answers 500".into()),
            _ => self.fault(
                Reason::ModelRefused,
                format!("it refuses any text ({status} {said}). Check its model, and that its url has the whole path"),
            ),
        }
    }

    /// `None` for a failure, which has been noted.
    async fn ask(&self, texts: &[&str]) -> Option<Outcome> {
        let known = self.takes_dimensions.get().copied();
        let mut with_dimensions = known.unwrap_or(true);
        let mut outcome = self.request(texts, with_dimensions).await?;
        if known.is_none()
            && matches!(outcome, Outcome::Refused { status, .. } if !may_be_a_failure(status))
        {
            with_dimensions = false;
            outcome = self.request(texts, with_dimensions).await?;
        }
        if matches!(outcome, Outcome::Vectors(_)) {
            self.takes_dimensions.get_or_init(|| with_dimensions);
        }
        Some(outcome)
    }

    async fn request(&self, texts: &[&str], with_dimensions: bool) -> Option<Outcome> {
        let Connection { http, secrets } = self.connection.as_ref()?;
        let began = self.throttle.lock().reserve(texts.len(), Instant::now());
        tokio::time::sleep_until(began.into()).await;
        if self.is_paused() {
            return None;
        }
        let mut body = json!({"model": self.embedding.model, "input": texts});
        if with_dimensions {
            body["dimensions"] = self.embedding.dimensions.into();
        }
        let response =
            match http::send(http.request(Method::POST, "").json(&body), LARGEST_ANSWER).await {
                Ok(response) => response,
                Err(cause) => {
                    return self.fail(Failure {
                        fault: self.unavailable(cause),
                        retry_after: None,
                        began,
                    });
                }
            };
        match reply::read(response.status, &response.body, texts.len()) {
            Reply::Vectors { vectors, tokens } => self.accept(vectors, tokens),
            Reply::Refused { status, said } => {
                let key = secrets
                    .get_optional(&self.embedding.api_key)
                    .ok()
                    .flatten()
                    .filter(|key| !key.is_empty());
                Some(Outcome::Refused {
                    status,
                    said: key.map_or(said.clone(), |key| said.replace(key, "<apiKey>")),
                })
            }
            Reply::Unavailable(cause) => {
                let header = response
                    .headers
                    .get(RETRY_AFTER)
                    .and_then(|value| value.to_str().ok());
                let retry_after =
                    header.and_then(|text| reply::retry_after(text, Timestamp::now()));
                self.fail(Failure {
                    fault: self.unavailable(cause),
                    retry_after,
                    began,
                })
            }
        }
    }

    fn accept(&self, vectors: Vec<Option<Vec<f32>>>, tokens: u64) -> Option<Outcome> {
        self.meter
            .texts
            .inc_by(vectors.iter().flatten().count() as u64);
        self.meter.tokens.inc_by(tokens);
        let wanted = self.embedding.dimensions();
        if let Some(given) = vectors
            .iter()
            .flatten()
            .map(Vec::len)
            .find(|length| *length != wanted)
        {
            let problem = format!(
                "its vectors have {given} dimensions, not {wanted}. Set dimensions: {given}"
            );
            return self.fail(self.fault(Reason::ModelRefused, problem));
        }
        self.throttle.lock().succeeded(Instant::now());
        Some(Outcome::Vectors(vectors))
    }

    fn fault(&self, reason: Reason, problem: String) -> Fault {
        Fault::new(
            reason,
            format!(
                "Model {} at {}: {problem}.",
                self.embedding.model, self.embedding.url
            ),
        )
    }

    fn unavailable(&self, cause: String) -> Fault {
        if cause.contains("certificate verify failed") {
            let fix = "Give its authority as the embedding's tls.ca, and use the host name on its certificate";
            return self.fault(
                Reason::ModelRefused,
                format!("its certificate is not trusted. {fix}"),
            );
        }
        self.fault(
            Reason::ModelUnavailable,
            format!("{cause}. Check its health, and its url"),
        )
    }

    fn fail(&self, failure: impl Into<Failure>) -> Option<Outcome> {
        let (failure, mut throttle) = (failure.into(), self.throttle.lock());
        let fault = &failure.fault;
        if throttle.trouble() != Some(fault) {
            tracing::warn!(reason = fault.reason.as_str(), "{fault}");
        }
        self.meter.failures.inc();
        throttle.failed(failure, Instant::now());
        None
    }
}

/// Whether a refusal with this status can also come from a server that is unwell.
fn may_be_a_failure(status: u16) -> bool {
    status == 200 || status == 500
}

/// The engines would refuse the whole document for such a vector.
fn usable(numbers: Vec<f32>, is_cut: bool) -> Answer {
    match numbers.iter().all(|number| number.is_finite())
        && numbers.iter().any(|number| *number != 0.0)
    {
        true => Answer::Vector { numbers, is_cut },
        false => Answer::Refused("its vector is zero or not finite".into()),
    }
}
