//! Says what an observation of a document means, given the pipeline's status. Nothing here does
//! I/O.

use std::process::ExitCode;

use serde::Serialize;

use super::observation::DocumentObservation;
use crate::{
    api::{Condition, IndexStatus, Reason, Status},
    cli::{
        documents::in_source::{Absence, BuiltDocument, InSource},
        inspect::conditions,
        output::{IN_PROGRESS, NEEDS_PERSON},
    },
    document::embedding::{self, FieldVectors, Vector},
    protocol::state::Revision,
    source::exclusion::Exclusion,
};

/// How a document stands. The variants' names are printed, both in text and in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum DocumentVerdict {
    /// The index has the document as the source has it.
    Current,
    NoSuchRow,
    /// A `where`, a `required` or the transform leaves the row out.
    Excluded,
    Expired,
    Rejected,
    /// The index differs from the source, but a change may yet come through.
    OnItsWay,
    /// The index differs from the source, and no change is on its way.
    Stale,
    /// No change reaches the index until a person acts.
    Blocked,
}

impl DocumentVerdict {
    pub fn exit_code(self) -> ExitCode {
        match self {
            Self::Current | Self::NoSuchRow | Self::Excluded | Self::Expired => ExitCode::SUCCESS,
            Self::OnItsWay => IN_PROGRESS.into(),
            Self::Rejected | Self::Stale | Self::Blocked => NEEDS_PERSON.into(),
        }
    }
}

/// A verdict, and the sentences that give its reason.
pub struct Judgement {
    pub verdict: DocumentVerdict,
    pub message: String,
}

impl Judgement {
    pub fn new(verdict: DocumentVerdict, message: String) -> Self {
        Self { verdict, message }
    }
}

/// Judges the document with one id in one index.
pub struct Judge<'a> {
    pub id: &'a str,
    pub index: &'a str,
    pub revision: &'a Revision,
}

impl Judge<'_> {
    /// Judges by the observation alone. Returns `None` for a difference that the observation does
    /// not explain.
    pub fn by_observation(&self, observation: &DocumentObservation) -> Option<Judgement> {
        match &observation.source {
            InSource::Document(document) if observation.agrees() => {
                self.agreeing(document, &observation.vectors)
            }
            InSource::Document(_) => {
                let rejection = observation.rejection.as_ref()?;
                Some(self.rejected(observation, &rejection.reason))
            }
            InSource::Unbuildable(reason) => Some(self.rejected(observation, reason)),
            InSource::Absent(absence) => self.absent(observation, *absence),
        }
    }

    /// Judges a document that is in the queue for a vector. Returns `None` for any other.
    pub fn by_vector_queue(
        &self,
        observation: &DocumentObservation,
        status: &Status,
    ) -> Option<Judgement> {
        let Self { id, index, .. } = self;
        let since = observation.queued.as_ref()?.since;
        let kind = if self.is_live(status) {
            "Fresh"
        } else {
            "Ready"
        };
        let condition = status.condition(kind)?;

        let mut message =
            format!("Document {id} in {index} has waited for a vector since {since:.0}.");
        let has_vector_lag = self
            .index_status(status)
            .is_some_and(|index| index.vector_lag.is_some());
        if has_vector_lag {
            message += &format!(" {}", conditions::describe(condition));
        }

        let verdict = if needs_person(condition) {
            DocumentVerdict::Blocked
        } else {
            DocumentVerdict::OnItsWay
        };
        Some(Judgement::new(verdict, message))
    }

    /// Returns a judgement whose message says how the index differs, and then gives `reason`.
    pub fn of_difference(
        &self,
        observation: &DocumentObservation,
        verdict: DocumentVerdict,
        reason: &str,
    ) -> Judgement {
        let difference = self.describe_difference(observation);
        Judgement::new(verdict, format!("{difference} {reason}"))
    }

    /// Describes a fault that keeps all changes from the index, and will not pass by itself.
    pub fn blockage(&self, status: &Status) -> Option<String> {
        let kind = if self.is_live(status) {
            "Serving"
        } else {
            "SourceValid"
        };
        let condition = status.condition(kind)?;
        if !needs_person(condition) {
            return None;
        }
        Some(format!(
            "No change reaches {}: {}",
            self.index, condition.message
        ))
    }

    /// Describes the cause that status gives for changes to be late, if it gives one.
    pub fn cause_of_delay(&self, status: &Status, consumers: i32) -> Option<String> {
        if consumers == 0 {
            return Some("Indexing is paused, since consumers is 0.".into());
        }
        if let Some(index) = self.index_status(status)
            && let Some(progress) = &index.progress
            && progress.task == "Backfill"
        {
            return Some(format!("The index is being loaded: {}%.", progress.percent));
        }
        if let Some(gap) = &status.gap
            && gap.open
        {
            return Some(format!("A sweep is making up for a gap: {}.", gap.cause));
        }

        let mut kinds = vec!["SourceValid", "Capturing"];
        if self.is_live(status) {
            kinds.push("Fresh");
        }
        conditions::first_failing(status, &kinds).map(conditions::describe)
    }

    /// Returns what status says of the index, whichever role the index has by now.
    pub fn index_status<'s>(&self, status: &'s Status) -> Option<&'s IndexStatus> {
        [&status.live, &status.shadow, &status.previous]
            .into_iter()
            .flatten()
            .find(|index| index.index == self.index)
    }

    /// Judges a document whose fields agree. Returns `None` if it still lacks a vector.
    fn agreeing(&self, document: &BuiltDocument, vectors: &[FieldVectors]) -> Option<Judgement> {
        if vectors
            .iter()
            .flatten()
            .any(|text| text.vector == Vector::Unknown)
        {
            return None;
        }

        // The database may take several spellings for one key, so this id can differ from the one
        // that was typed.
        let id = &document.address.id;
        let index = self.index;
        if let Some(reason) = embedding::refusal(&self.revision.embeddings, vectors) {
            let message =
                format!("Document {id} is rejected: {reason}. {index} has its other fields.");
            return Some(Judgement::new(DocumentVerdict::Rejected, message));
        }
        let message = format!("{index} has document {id} as the source has it.");
        Some(Judgement::new(DocumentVerdict::Current, message))
    }

    fn rejected(&self, observation: &DocumentObservation, reason: &str) -> Judgement {
        let Self { id, index, .. } = self;
        let meanwhile = if observation.copies.is_empty() {
            "has no copy of it meanwhile"
        } else {
            "keeps its last good copy"
        };
        let message = format!(
            "Document {id} is rejected: {reason}. {index} {meanwhile}. \
             Correct the row or the spec, and it is tried again."
        );
        Judgement::new(DocumentVerdict::Rejected, message)
    }

    /// Judges an id for which the source has no document. Returns `None` if the index has a copy
    /// that should have been deleted.
    fn absent(&self, observation: &DocumentObservation, absence: Absence) -> Option<Judgement> {
        let verdict = match absence {
            Absence::ImpossibleId | Absence::Excluded(Exclusion::NoRow(0)) => {
                DocumentVerdict::NoSuchRow
            }
            Absence::Excluded(_) | Absence::Declined => DocumentVerdict::Excluded,
            Absence::Expired => DocumentVerdict::Expired,
        };
        let reason = absence.describe(&self.revision.plan);
        let mut message = format!("There is no document {}: {reason}.", self.id);

        if !observation.copies.is_empty() {
            if absence != Absence::Expired {
                return None;
            }
            message += " Readers get it until the next sweep.";
        }
        Some(Judgement::new(verdict, message))
    }

    fn describe_difference(&self, observation: &DocumentObservation) -> String {
        let Self { id, index, .. } = self;
        if let InSource::Absent(absence) = &observation.source {
            let reason = absence.describe(&self.revision.plan);
            format!("{index} still has document {id}, though {reason}.")
        } else if observation.copies.is_empty() {
            format!("{index} lacks document {id}.")
        } else if observation.agrees() {
            format!("Document {id} in {index} has no vector.")
        } else {
            format!("Document {id} in {index} differs from the source.")
        }
    }

    fn is_live(&self, status: &Status) -> bool {
        status
            .live
            .as_ref()
            .is_some_and(|live| live.index == self.index)
    }
}

fn needs_person(condition: &Condition) -> bool {
    Reason::parse(&condition.reason).is_some_and(Reason::needs_person)
}
