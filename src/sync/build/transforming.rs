//! The step that passes a batch's documents through the revision's transform.
//!
//! The step runs on the ticket's time, and holds its answers in memory. So it stops when it has used
//! its share of either, and the documents that are left wait for the next batch.
//!
//! A request can fail because of one document in it. Once a witness has shown that the service
//! works, such a request is halved until that document is alone. The document is rejected only if
//! it goes on failing, in turns with a witness that does not. An answer that has errors and no
//! document needs a witness too.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    slice,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use super::witness::{Found, WitnessSearch};
use crate::{
    document::{
        assemble::Batch,
        key::{self, Key},
    },
    fault::{Fault, Result},
    source::ticket::Ticket,
    sync::{
        context::{Context, TransformStep},
        contracts::Counted,
    },
    transform::{Answer, Blame, Failure, Input, Lane},
};

/// No further request is begun after this time, or once the answers take this much.
const TIME_BUDGET: Duration = Duration::from_secs(4);
const BYTE_BUDGET: usize = 4 << 20;
/// What an answer takes beside its JSON.
const BYTES_PER_ANSWER: usize = 100;

/// How often a suspect is sent between two requests for the witness. The numbers vary, so that
/// sick and healthy servers which take turns behind one address cannot look like a bad document.
const TRIES_PER_ROUND: [usize; 4] = [1, 2, 3, 4];
/// A suspect that is slow to fail gets no further round after this time, or its ticket would lapse.
const TRIAL_TIME: Duration = Duration::from_secs(8);
/// With no witness, errors for this many rows are an outage. Fewer prove nothing, since the other
/// rows of the table may all be drafts.
const ERRORS_OF_AN_OUTAGE: usize = 3;

/// What the transform has made of a batch.
pub struct Transformed {
    /// Each key of the batch's roots is either here or in `postponed`.
    pub answers: HashMap<Key, Answer>,
    pub postponed: Vec<Key>,
    /// The share of the step's budget that the answers have taken.
    pub load: f64,
}

/// The documents of one request.
#[derive(Default)]
struct Part {
    keys: Vec<Key>,
    inputs: Vec<Input>,
}

impl Part {
    fn halves(mut self) -> [Self; 2] {
        let middle = self.keys.len() / 2;
        let second = Self {
            keys: self.keys.split_off(middle),
            inputs: self.inputs.split_off(middle),
        };
        [self, second]
    }
}

/// Why the answers to a request cannot simply be kept.
enum Doubt {
    Failure(Failure),
    /// These ids have got an error, and no id has got a document.
    OnlyErrors(HashSet<String>),
}

pub struct Transforming<'a> {
    context: &'a Context,
    step: &'a TransformStep,
    lane: Lane,
    ticket: &'a Ticket,
    batch: &'a Batch<'a>,
    /// The positions of the roots that have yet to be sent.
    unsent: VecDeque<usize>,
    answers: HashMap<Key, Answer>,
    /// Counts the documents that the service has dealt with.
    answered: usize,
    answer_bytes: usize,
    started_at: Instant,
}

impl<'a> Transforming<'a> {
    pub fn new(
        context: &'a Context,
        step: &'a TransformStep,
        lane: Lane,
        ticket: &'a Ticket,
        batch: &'a Batch<'a>,
    ) -> Self {
        Self {
            context,
            step,
            lane,
            ticket,
            batch,
            unsent: VecDeque::new(),
            answers: HashMap::with_capacity(batch.roots.len()),
            answered: 0,
            answer_bytes: 0,
            started_at: Instant::now(),
        }
    }

    /// Fails only if the service has dealt with no document at all. A row that is past its
    /// retention at `as_of` is not sent.
    pub async fn run(mut self, as_of: i64) -> Result<Transformed> {
        // Of several rows that share an id, the first gives the document.
        let mut seen = HashSet::new();
        for (position, root) in self.batch.roots.iter().enumerate() {
            if !root.has_expired(self.context.plan(), as_of) && seen.insert(&root.key) {
                self.unsent.push_back(position);
            }
        }
        let wanted = self.unsent.clone();

        if let Err(fault) = self.send_all().await
            && self.answered == 0
        {
            return Err(fault);
        }
        self.context
            .monitor
            .count(Counted::TransformedDocuments, self.answered);

        let mut postponed = Vec::new();
        for position in wanted {
            let key = &self.batch.roots[position].key;
            if !self.answers.contains_key(key) {
                postponed.push(key.clone());
            }
        }
        Ok(Transformed {
            load: self.load(),
            answers: self.answers,
            postponed,
        })
    }

    fn load(&self) -> f64 {
        let share_of_time = self.started_at.elapsed().div_duration_f64(TIME_BUDGET);
        let share_of_bytes = self.answer_bytes as f64 / BYTE_BUDGET as f64;
        share_of_time.max(share_of_bytes)
    }

    /// A batch goes on until it has dealt with at least one document, so that there is headway.
    fn should_go_on(&self) -> bool {
        self.answered == 0 || self.load() < 1.0
    }

    async fn send_all(&mut self) -> Result<()> {
        while !self.unsent.is_empty() && self.should_go_on() {
            for (part, doubt) in self.send_until_in_doubt().await {
                if !self.should_go_on() {
                    break;
                }
                match doubt {
                    Doubt::Failure(failure) => self.single_out(part, failure).await?,
                    Doubt::OnlyErrors(errors) => self.confirm_errors(part, errors).await?,
                }
            }
        }
        Ok(())
    }

    /// Keeps as many requests open as the lane may have. Returns the parts that are in doubt.
    async fn send_until_in_doubt(&mut self) -> Vec<(Part, Doubt)> {
        let service = &*self.step.service;
        let lane = self.lane;
        let mut in_doubt = Vec::new();
        let mut in_flight = FuturesUnordered::new();
        loop {
            while in_flight.len() < service.concurrency(lane)
                && in_doubt.is_empty()
                && self.should_go_on()
                && let Some(part) = self.next_part()
            {
                in_flight.push(async move {
                    let result = service.send(&part.inputs, lane).await;
                    (part, result)
                });
            }
            match in_flight.next().await {
                Some((part, Ok(answers))) => match errors_alone(&part.inputs, &answers) {
                    Some(errors) => in_doubt.push((part, Doubt::OnlyErrors(errors))),
                    None => self.keep(part.keys, answers),
                },
                Some((part, Err(failure))) => in_doubt.push((part, Doubt::Failure(failure))),
                None => return in_doubt,
            }
            self.context.monitor.note_progress();
        }
    }

    /// Takes the documents for one request. A document that cannot be built gets its answer here.
    fn next_part(&mut self) -> Option<Part> {
        let size = self.step.service.request_size();
        let mut part = Part::default();
        let mut bytes = 0;
        while let Some(position) = self.unsent.pop_front() {
            let key = self.batch.roots[position].key.clone();
            let input = match self.input_at(position) {
                Ok(input) => input,
                Err(reason) => {
                    self.answers.insert(key, Answer::Rejected(reason));
                    continue;
                }
            };
            if !size.has_room(part.keys.len(), bytes, &input) {
                self.unsent.push_front(position);
                break;
            }
            bytes += input.json.len();
            part.keys.push(key);
            part.inputs.push(input);
        }
        (!part.keys.is_empty()).then_some(part)
    }

    fn input_at(&self, position: usize) -> Result<Input, String> {
        let id = self.context.plan().id_of(&self.batch.roots[position].key);
        if let Some(problem) = key::id_problem(&id) {
            return Err(problem);
        }
        let json = self.batch.document(position)?;
        Ok(Input { id, json })
    }

    fn keep(&mut self, keys: Vec<Key>, answers: Vec<Answer>) {
        let with_document = answers
            .iter()
            .position(|answer| matches!(answer, Answer::Document(_)));
        if let Some(position) = with_document {
            *self.step.last_answered.lock() = Some(keys[position].clone());
        }

        self.answered += keys.len();
        for (key, answer) in keys.into_iter().zip(answers) {
            self.answer_bytes += BYTES_PER_ANSWER;
            if let Answer::Document(json) = &answer {
                self.answer_bytes += json.len();
            }
            self.answers.insert(key, answer);
        }
    }

    /// Gets answers for a part that has had errors and no document. Fails if the service seems to
    /// answer so for any row.
    async fn confirm_errors(&mut self, part: Part, mut errors: HashSet<String>) -> Result<()> {
        if let Found::NoWitness { errors: of_others } = self.find_witness(&part).await? {
            errors.extend(of_others);
            if errors.len() >= ERRORS_OF_AN_OUTAGE {
                return Err(self.step.service.fault_of_only_errors());
            }
        }

        // The first errors may be of an outage that has ended since.
        match self.send(&part.inputs).await {
            Ok(answers) => self.keep(part.keys, answers),
            Err(failure) => self.single_out(part, failure).await?,
        }
        Ok(())
    }

    /// Gets answers for the documents of a part that has failed, and rejects those that are to
    /// blame. Fails if the service itself is.
    async fn single_out(&mut self, part: Part, failure: Failure) -> Result<()> {
        if failure.blame == Blame::Service {
            return Err(failure.fault);
        }
        let Found::Witness(witness) = self.find_witness(&part).await? else {
            return Err(failure.fault);
        };

        let mut failed = vec![(part, failure)];
        while self.should_go_on()
            && let Some((part, failure)) = failed.pop()
        {
            if let [suspect] = &part.inputs[..] {
                let answer = match &failure.blame {
                    Blame::PerhapsADocument(symptom) => {
                        self.try_suspect(suspect, symptom, &witness).await?
                    }
                    Blame::Service | Blame::WrongAnswer => self.send_or_name(suspect).await?,
                };
                self.keep(part.keys, vec![answer]);
                continue;
            }
            for half in part.halves() {
                match self.send(&half.inputs).await {
                    Ok(answers) => self.keep(half.keys, answers),
                    Err(failure) if failure.blame == Blame::Service => return Err(failure.fault),
                    Err(failure) => failed.push((half, failure)),
                }
            }
        }
        Ok(())
    }

    async fn find_witness(&self, part: &Part) -> Result<Found> {
        let suspect = match &part.inputs[..] {
            [only] => Some(only.id.as_str()),
            _ => None,
        };
        let search = WitnessSearch {
            context: self.context,
            step: self.step,
            lane: self.lane,
            ticket: self.ticket,
        };
        search.find(self.batch, suspect).await
    }

    /// Sends a document once more that has had a wrong answer. If it has one again, the fault names
    /// the document, since nothing goes on until a person has seen to it.
    async fn send_or_name(&self, suspect: &Input) -> Result<Answer> {
        match self.send(slice::from_ref(suspect)).await {
            Ok(mut answers) => Ok(answers.remove(0)),
            Err(Failure {
                fault,
                blame: Blame::WrongAnswer,
            }) => {
                let message = format!(
                    "{} It does so for the document {}, and answers rightly for others.",
                    fault.message, suspect.id
                );
                Err(Fault::new(fault.reason, message))
            }
            Err(failure) => Err(failure.fault),
        }
    }

    /// Returns the service's answer for a document that has failed on its own, or its rejection if
    /// it always fails. Fails if the witness does.
    async fn try_suspect(&self, suspect: &Input, symptom: &str, witness: &Input) -> Result<Answer> {
        let reason = format!(
            "the transform {symptom} whenever it is sent this document, and answers for others"
        );
        let listed = self
            .context
            .ledger
            .rejections(slice::from_ref(&suspect.id))
            .await?;
        // A document that has been through all the rounds before gets only the first again.
        let was_tried = listed[0]
            .as_ref()
            .is_some_and(|rejection| rejection.reason == reason);

        let started_at = Instant::now();
        for tries in TRIES_PER_ROUND {
            for _ in 0..tries {
                match self.send(slice::from_ref(suspect)).await {
                    Ok(mut answers) => return Ok(answers.remove(0)),
                    Err(failure) if matches!(failure.blame, Blame::PerhapsADocument(_)) => {}
                    Err(failure) => return Err(failure.fault),
                }
            }
            self.send(slice::from_ref(witness))
                .await
                .map_err(|failure| failure.fault)?;
            if was_tried || started_at.elapsed() > TRIAL_TIME {
                break;
            }
        }
        Ok(Answer::Rejected(reason))
    }

    async fn send(&self, inputs: &[Input]) -> Result<Vec<Answer>, Failure> {
        self.context.monitor.note_progress();
        self.step.service.send(inputs, self.lane).await
    }
}

/// Returns the ids that have got an error, if there are any and no id has got a document.
fn errors_alone(inputs: &[Input], answers: &[Answer]) -> Option<HashSet<String>> {
    let mut errors = HashSet::new();
    for (input, answer) in inputs.iter().zip(answers) {
        match answer {
            Answer::Document(_) => return None,
            Answer::NoDocument => {}
            Answer::Rejected(_) => {
                errors.insert(input.id.clone());
            }
        }
    }
    (!errors.is_empty()).then_some(errors)
}
