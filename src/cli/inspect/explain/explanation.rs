//! What `indexpipe explain` prints.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    judge::{DocumentVerdict, Judge, Judgement},
    observation::DocumentObservation,
};
use crate::{
    cli::{
        documents::{
            in_source::{Absence, InSource},
            side_by_side::FieldRow,
        },
        output::{out, plain_escape, plain_table},
    },
    document::{json, plan::Plan},
    source::exclusion::Exclusion,
};

/// The output of `-o json`.
#[derive(Serialize)]
pub struct Explanation<'a> {
    id: &'a str,
    index: &'a str,
    verdict: DocumentVerdict,
    message: &'a str,
    /// The entry whose `where` or `required` excludes the document.
    entry: Option<&'a str>,
    /// The fields in which the index differs from the source.
    fields: Vec<String>,
    /// The document as the source gives it.
    source: Option<&'a RawValue>,
    /// The document as readers get it.
    stored: Option<&'a RawValue>,
    /// When the clock passes the document's next boundary.
    #[serde(rename = "nextClockChange", skip_serializing_if = "Option::is_none")]
    next_clock_change: Option<Timestamp>,
}

impl<'a> Explanation<'a> {
    pub fn new(
        judge: &Judge<'a>,
        observation: &'a DocumentObservation,
        judgement: &'a Judgement,
        next_clock_change: Option<Timestamp>,
    ) -> Self {
        let differences = observation.differences();
        let in_source = observation.source.document();
        let in_index = observation.copies.first();
        Self {
            id: judge.id,
            index: judge.index,
            verdict: judgement.verdict,
            message: &judgement.message,
            entry: excluding_entry(&observation.source, &judge.revision.plan),
            fields: differences.into_iter().map(|row| row.path).collect(),
            source: in_source.and_then(|document| raw_json(&document.json)),
            stored: in_index.and_then(|copy| raw_json(copy.json())),
            next_clock_change,
        }
    }

    pub fn print_json(&self) -> Result<()> {
        out(json::pretty(&serde_json::to_string(self)?));
        Ok(())
    }

    /// Prints the verdict, and below it what `observation` has to show.
    pub fn print_text(&self, observation: &DocumentObservation) {
        out(plain_escape(&format!(
            "{:?}: {}",
            self.verdict, self.message
        )));

        if self.verdict == DocumentVerdict::Rejected
            && let Some(copy) = observation.copies.first()
        {
            out(format!(
                "\nReaders still get:\n{}",
                json::pretty(copy.json())
            ));
        }

        let is_in_both = self.source.is_some() && self.stored.is_some();
        if is_in_both && !self.fields.is_empty() {
            let differences = observation.differences();
            let rows = differences.iter().map(FieldRow::cells);
            out(format!(
                "\n{}",
                plain_table(&["field", "source", "index"], rows)
            ));
        }
    }
}

/// Returns the name of the entry whose `where` or `required` excludes the document, if any does.
fn excluding_entry<'a>(source: &InSource, plan: &'a Plan) -> Option<&'a str> {
    let InSource::Absent(Absence::Excluded(exclusion)) = source else {
        return None;
    };
    match *exclusion {
        // The root has no such row, which is no entry's doing.
        Exclusion::NoRow(0) => None,
        Exclusion::NoRow(position) | Exclusion::Where(position) => Some(&plan.nodes[position].name),
    }
}

fn raw_json(json: &str) -> Option<&RawValue> {
    serde_json::from_str(json).ok()
}
