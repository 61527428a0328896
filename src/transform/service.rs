//! Sends requests to one transform, within the spec's limits on concurrency and rate.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::Semaphore;

use super::{
    failure::{Blame, Cause, Failure},
    pace::{Pace, RequestSize},
    wire::{self, Answer, Input},
};
use crate::{
    api::{MAX_DOCUMENT_BYTES, Transform},
    fault::{Fault, Result},
    net::{
        endpoint::{EndpointClient, SecretSource},
        http::{self, Response},
    },
};

/// A request is made on its ticket's time, and must leave time for the write.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 8 << 20;
/// In `send_all`, a service that fails for more single documents than this counts as broken.
const MAX_FAILING_DOCUMENTS: usize = 20;

/// Whom a request is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Changes,
    /// Such requests leave one of the concurrent requests to changes, if there are several.
    Background,
}

pub struct TransformService {
    settings: Transform,
    client: EndpointClient,
    pace: Mutex<Pace>,
    open_requests: Semaphore,
    open_background_requests: Semaphore,
    pause: Mutex<Option<Pause>>,
}

/// The wait that a `Retry-After` has asked for.
struct Pause {
    until: Instant,
    fault: Fault,
}

impl TransformService {
    pub fn new(settings: &Transform, secrets: SecretSource) -> Self {
        Self {
            // The client's own deadline is later, so that ours can be told from other errors.
            client: EndpointClient::new(settings.endpoint(), secrets, 2 * DEADLINE),
            pace: Mutex::new(Pace::new(settings, Instant::now())),
            open_requests: Semaphore::new(concurrency(settings, Lane::Changes)),
            open_background_requests: Semaphore::new(concurrency(settings, Lane::Background)),
            pause: Mutex::default(),
            settings: settings.clone(),
        }
    }

    pub fn concurrency(&self, lane: Lane) -> usize {
        concurrency(&self.settings, lane)
    }

    pub fn request_size(&self) -> RequestSize {
        self.pace.lock().size()
    }

    /// Fails while the service has asked to be left alone.
    pub fn require_no_pause(&self) -> Result<()> {
        match &*self.pause.lock() {
            Some(pause) if pause.until > Instant::now() => Err(pause.fault.clone()),
            _ => Ok(()),
        }
    }

    /// Returns the fault of a service that answers with an error for every document.
    pub fn fault_of_only_errors(&self) -> Fault {
        Cause::OnlyErrors.into_failure(&self.settings).fault
    }

    /// Waits for its turn, and sends one request. Returns the answer for each input.
    pub async fn send(&self, inputs: &[Input], lane: Lane) -> Result<Vec<Answer>, Failure> {
        let _background_turn = match lane {
            Lane::Background => Some(self.open_background_requests.acquire().await),
            Lane::Changes => None,
        };
        let _turn = self.open_requests.acquire().await;
        let send_at = self.pace.lock().reserve(inputs.len(), Instant::now());
        if send_at > Instant::now() {
            tokio::time::sleep_until(send_at.into()).await;
        }
        self.require_no_pause().map_err(of_the_service)?;

        let started_at = Instant::now();
        let response = self.exchange(inputs).await?;
        let took = started_at.elapsed();

        let answers = wire::read_answers(&response.body, inputs)
            .map_err(|flaw| Cause::Malformed(flaw).into_failure(&self.settings))?;
        self.pace
            .lock()
            .note_answer(inputs.len(), response.body.len(), took);
        Ok(answers)
    }

    /// Returns the answers for a sample, which nothing is written from. A document for which the
    /// service fails counts as rejected, as long as there are only a few of those among others.
    async fn send_all(&self, inputs: &[Input]) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        let mut faults = Vec::new();
        let mut limit = usize::MAX;
        while answers.len() < inputs.len() {
            let rest = &inputs[answers.len()..];
            let count = self.request_size().fitting(rest).min(limit);
            match self.send(&rest[..count], Lane::Background).await {
                Ok(of_request) => {
                    answers.extend(of_request);
                    limit = limit.saturating_mul(2);
                }
                Err(Failure {
                    fault,
                    blame: Blame::Service | Blame::WrongAnswer,
                }) => return Err(fault),
                Err(_) if count > 1 => limit = count / 2,
                Err(failure) => {
                    answers.push(Answer::Rejected(failure.fault.message.clone()));
                    faults.push(failure.fault);
                }
            }
            if faults.len() > MAX_FAILING_DOCUMENTS || faults.len() == inputs.len() {
                return Err(faults.remove(0));
            }
        }
        Ok(answers)
    }

    /// Returns the response if its status is 200.
    async fn exchange(&self, inputs: &[Input]) -> Result<Response, Failure> {
        let documents = inputs.len();
        let max_bytes = match documents {
            1 => MAX_DOCUMENT_BYTES,
            _ => MAX_ANSWER_BYTES,
        };
        let body = wire::request_body(&self.settings.version, inputs);
        let request_bytes = body.len();
        let connection = self.client.connection().map_err(of_the_service)?;
        let request = connection
            .post()
            .header(CONTENT_TYPE, "application/json")
            .body(body);

        let sending = http::send_within(request, max_bytes);
        let cause = match tokio::time::timeout(DEADLINE, sending).await {
            Ok(Ok(Some(response))) if response.status == 200 => return Ok(response),
            Ok(Ok(Some(response))) => {
                return Err(self.take_refusal(&response, documents, request_bytes));
            }
            Ok(Ok(None)) => {
                self.pace.lock().note_too_many(documents);
                Cause::TooLarge {
                    mebibytes: max_bytes >> 20,
                }
            }
            Ok(Err(cause)) => Cause::Transport(cause),
            Err(_elapsed) => {
                self.pace.lock().note_timeout(documents);
                Cause::TimedOut {
                    seconds: DEADLINE.as_secs(),
                    documents,
                }
            }
        };
        Err(cause.into_failure(&self.settings))
    }

    /// Adapts to a response whose status is not 200.
    fn take_refusal(&self, response: &Response, documents: usize, request_bytes: usize) -> Failure {
        let failure = Cause::Status(response.status).into_failure(&self.settings);
        if let Some(wait) = response.retry_after() {
            *self.pause.lock() = Some(Pause {
                until: Instant::now() + wait,
                fault: failure.fault.clone(),
            });
            return of_the_service(failure.fault);
        }

        match response.status {
            413 if documents > 1 => self.pace.lock().note_request_too_large(request_bytes),
            408 | 502 | 504 => self.pace.lock().note_too_many(documents),
            _ => {}
        }
        failure
    }
}

/// Returns what would be indexed for a sample of documents. With no transform, that is the documents
/// themselves.
pub async fn answers_for(
    service: Option<&TransformService>,
    inputs: Vec<Input>,
) -> Result<Vec<Answer>> {
    match service {
        Some(service) => service.send_all(&inputs).await,
        None => Ok(inputs
            .into_iter()
            .map(|input| Answer::Document(input.json))
            .collect()),
    }
}

fn concurrency(settings: &Transform, lane: Lane) -> usize {
    match lane {
        Lane::Changes => settings.concurrency(),
        Lane::Background => (settings.concurrency() - 1).max(1),
    }
}

fn of_the_service(fault: Fault) -> Failure {
    Failure {
        fault,
        blame: Blame::Service,
    }
}
