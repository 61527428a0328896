//! Writes a forecast as text or as Markdown.

use super::{
    cost::EmbeddingCost, field_changes::RemappedField, forecast::Forecast, samples::DocumentSample,
};
use crate::cli::{
    documents::side_by_side::FieldRow,
    output::{Markup, PageFormat, escape, heading, table},
};

/// The most values that are listed for one document.
const MAX_ROWS: usize = 25;

pub fn render(forecast: &Forecast, format: PageFormat) -> String {
    let fields = &forecast.fields;
    let remapped: Vec<String> = fields
        .remapped
        .iter()
        .map(RemappedField::describe)
        .collect();
    let costs: Vec<String> = forecast
        .embeddings
        .iter()
        .map(EmbeddingCost::describe)
        .collect();

    let mut page = ForecastPage {
        markup: format.markup(),
        blocks: Vec::new(),
    };
    page.add_heading(
        2,
        &format!("Pipeline {} {}", forecast.pipeline, summary(forecast)),
    );
    page.add_list("Why", &forecast.causes);
    page.add_list("Applied in place", &forecast.in_place);
    page.add_list("Fields added", &fields.added);
    page.add_list("Fields removed", &fields.removed);
    page.add_list("Fields mapped otherwise", &remapped);
    page.add_list("Texts to embed", &costs);
    page.add_list("Notes", &forecast.notes);
    for sample in &forecast.documents {
        page.add_document(sample);
    }
    page.blocks.join("\n\n")
}

/// Returns what the pipeline does, as the end of a sentence that begins with its name.
fn summary(forecast: &Forecast) -> String {
    let revision = &forecast.revision;
    let Some(before) = &forecast.revision_before else {
        return format!("is new, and builds revision {revision}");
    };

    if forecast.rebuilds {
        format!("rebuilds: revision {before} gives way to {revision}")
    } else if forecast.is_kept {
        format!("goes back from {before} to {revision}, which is kept: no rebuild")
    } else if forecast.in_place.is_empty() {
        "does not change".into()
    } else {
        format!("changes in place, with no rebuild: it stays at revision {revision}")
    }
}

struct ForecastPage {
    markup: Markup,
    /// Headings, paragraphs, lists and tables, which are printed with blank lines between them.
    blocks: Vec<String>,
}

impl ForecastPage {
    fn add_heading(&mut self, level: usize, text: &str) {
        self.blocks.push(heading(self.markup, level, text));
    }

    /// Adds a list under a heading, unless the list is empty.
    fn add_list(&mut self, title: &str, items: &[String]) {
        if items.is_empty() {
            return;
        }
        let lines: Vec<String> = items
            .iter()
            .map(|item| format!("- {}", escape(self.markup, item)))
            .collect();
        self.add_heading(3, title);
        self.blocks.push(lines.join("\n"));
    }

    fn add_document(&mut self, sample: &DocumentSample) {
        let title = escape(self.markup, &format!("Document {}", sample.id));
        self.add_heading(3, &title);

        let rows = sample.changed_rows();
        let mut sentences = sentences_about(sample);
        if rows.len() > MAX_ROWS {
            sentences.push(format!(
                "These are the first {MAX_ROWS} of {} values that change.",
                rows.len()
            ));
        }
        if !sentences.is_empty() {
            self.blocks.push(escape(self.markup, &sentences.join(" ")));
        }

        if !rows.is_empty() {
            let cells = rows.iter().take(MAX_ROWS).map(FieldRow::cells);
            self.blocks
                .push(table(self.markup, &["Field", "Before", "After"], cells));
        }
    }
}

/// Says what a table of the document's fields cannot show.
fn sentences_about(sample: &DocumentSample) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some(reason) = &sample.before.absent {
        sentences.push(format!("Before, there is none: {reason}."));
    }
    if let Some(reason) = &sample.after.absent {
        sentences.push(format!("After, there is none: {reason}."));
    }

    if let (Some(id_before), Some(id_after)) = (&sample.before.id, &sample.after.id) {
        if id_before != id_after {
            sentences.push(format!("Its id {id_before} becomes {id_after}."));
        } else if !sample.changes() {
            sentences.push("It does not change.".into());
        }
    }
    sentences
}
