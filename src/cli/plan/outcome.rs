//! What applying a spec would do, and its text.

use serde::Serialize;

use super::{
    cost::Cost,
    edits::FieldChanges,
    samples::{ROWS_TRIED, Sample},
};
use crate::{
    cli::output::{escape, heading, table},
    source::retyping::Retyping,
};

const MAX_ROWS: usize = 25;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub pipeline: String,
    /// `None` for a new pipeline.
    pub revision_before: Option<String>,
    pub revision: String,
    pub rebuilds: bool,
    /// It goes back to a revision that is still kept current.
    pub is_kept: bool,
    pub causes: Vec<String>,
    pub in_place: Vec<String>,
    pub fields: FieldChanges,
    /// What each would cost.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub embeddings: Vec<Cost>,
    pub documents: Vec<Sample>,
    pub notes: Vec<String>,
}

impl Outcome {
    pub fn render(&self, markdown: bool) -> String {
        let Self {
            pipeline, revision, ..
        } = self;
        let verdict = match &self.revision_before {
            None => format!("is new, and builds revision {revision}"),
            Some(before) if self.rebuilds => {
                format!("rebuilds: revision {before} gives way to {revision}")
            }
            Some(before) if self.is_kept => {
                format!("goes back from {before} to {revision}, which is kept: no rebuild")
            }
            Some(_) if self.in_place.is_empty() => "does not change".into(),
            Some(_) => {
                format!("changes in place, with no rebuild: it stays at revision {revision}")
            }
        };
        let mut blocks = vec![heading(
            markdown,
            2,
            &format!("Pipeline {pipeline} {verdict}"),
        )];
        let FieldChanges {
            added,
            removed,
            remapped,
        } = &self.fields;
        let remapped: Vec<_> = remapped
            .iter()
            .map(|one| format!("{}: {} becomes {}", one.field, one.before, one.after))
            .collect();
        let costs: Vec<_> = self.embeddings.iter().map(Cost::describe).collect();
        for (title, items) in [
            ("Why", &self.causes),
            ("Applied in place", &self.in_place),
            ("Fields added", added),
            ("Fields removed", removed),
            ("Fields mapped otherwise", &remapped),
            ("Texts to embed", &costs),
            ("Notes", &self.notes),
        ] {
            let lines: Vec<_> = items
                .iter()
                .map(|item| format!("- {}", escape(markdown, item)))
                .collect();
            if !lines.is_empty() {
                blocks.extend([heading(markdown, 3, title), lines.join("\n")]);
            }
        }
        blocks.extend(
            self.documents
                .iter()
                .flat_map(|sample| document(markdown, sample)),
        );
        blocks.join("\n\n")
    }

    /// For a database whose types are not those that the running revision was planned with.
    pub fn note_retyping(&mut self, retyping: &Retyping, next_revision: String) {
        if retyping.rebuild_cause.is_none() {
            return self.in_place.push(retyping.describe());
        }
        self.causes.push(retyping.describe());
        self.revision = next_revision;
        self.rebuilds = true;
        self.is_kept = false;
    }

    pub fn note_unchanged_documents(&mut self) {
        self.notes.push(format!(
            "No document of the first {ROWS_TRIED} rows changes. --id shows any other."
        ));
    }
}

fn document(markdown: bool, sample: &Sample) -> Vec<String> {
    let mut blocks = vec![heading(
        markdown,
        3,
        &escape(markdown, &format!("Document {}", sample.id)),
    )];
    let mut sentences = Vec::new();
    for (when, built) in [("Before", &sample.before), ("After", &sample.after)] {
        sentences.extend(
            built
                .absent
                .as_ref()
                .map(|why| format!("{when}, there is none: {why}.")),
        );
    }
    match (&sample.before.id, &sample.after.id) {
        (Some(before), Some(after)) if before != after => {
            sentences.push(format!("Its id {before} becomes {after}."))
        }
        (Some(_), _) if !sample.changes() => sentences.push("It does not change.".into()),
        _ => {}
    }
    let rows = sample.changed_rows();
    if rows.len() > MAX_ROWS {
        sentences.push(format!(
            "These are the first {MAX_ROWS} of {} values that change.",
            rows.len()
        ));
    }
    blocks.extend((!sentences.is_empty()).then(|| escape(markdown, &sentences.join(" "))));
    if !rows.is_empty() {
        let cells = rows
            .iter()
            .take(MAX_ROWS)
            .map(|row| row.cells(row.path.clone(), false));
        blocks.push(table(markdown, &["Field", "Before", "After"], cells));
    }
    blocks
}
