//! A pipeline's status as text: a whole page, or one line.

use crate::{
    api::{Condition, IndexPipeline, IndexStatus, Progress, Status},
    cli::output::{Colour, counted, number, paint, plain_table},
};

/// The column at which a condition's message begins, after its kind and its status.
const MESSAGE_COLUMN: usize = 22;
/// The number of characters in a progress bar.
const BAR_WIDTH: usize = 20;

pub struct StatusPage<'a> {
    pub pipeline: &'a IndexPipeline,
    pub status: &'a Status,
    /// Whether the status describes the latest spec and state.
    pub is_current: bool,
}

impl StatusPage<'_> {
    pub fn render(&self) -> String {
        let owner = self.pipeline.names().owner();
        let alias = &self.pipeline.spec.index.alias;
        let mut lines = vec![format!("Pipeline {owner}, alias {alias}\n")];
        if !self.is_current {
            lines.push(paint(
                Colour::Yellow,
                "This status is out of date: the operator has yet to write the latest.\n",
            ));
        }

        for condition in &self.status.conditions {
            // These two conditions are for tools, and only repeat what the others say.
            if !matches!(condition.kind.as_str(), "Reconciling" | "Stalled") {
                lines.push(condition_line(condition));
            }
        }

        let indices = indices_by_role(self.status);
        if !indices.is_empty() {
            lines.push(format!("\n{}", index_table(&indices)));
        }

        let mut notes = notes_on_indices(&indices);
        notes.extend(notes_on_pipeline(self.status));
        for note in notes {
            lines.push(format!("\n {note}"));
        }
        lines.join("\n")
    }
}

/// Returns the status in one line, for logs and pipes, where nothing can be redrawn.
pub fn one_line(status: &Status) -> String {
    for (_, index) in indices_by_role(status) {
        let Some(progress) = &index.progress else {
            continue;
        };
        // Continuous sweeps and polls never end, and must not hide what the pipeline waits for.
        let sweeps_unasked = index.oldest_unchecked.is_some() || index.poll.is_some();
        let is_continuous_sweep = sweeps_unasked && progress.task == "Sweep";
        if !is_continuous_sweep {
            return progress_bar(progress);
        }
    }

    match status.condition("Ready") {
        Some(ready) => format!("{}: {}", ready.reason, ready.message),
        None => "Waiting for the operator.".into(),
    }
}

/// Returns the indices that exist, each with its role.
fn indices_by_role(status: &Status) -> Vec<(&'static str, &IndexStatus)> {
    let mut indices = Vec::new();
    if let Some(live) = &status.live {
        indices.push(("live", live));
    }
    if let Some(shadow) = &status.shadow {
        indices.push(("shadow", shadow));
    }
    if let Some(previous) = &status.previous {
        indices.push(("previous", previous));
    }
    indices
}

fn condition_line(condition: &Condition) -> String {
    let colour = match condition.status.as_str() {
        "True" => Colour::Green,
        "False" => Colour::Red,
        _ => Colour::Yellow,
    };
    let status = paint(colour, &format!("{:<7}", condition.status));

    let indented_newline = format!("\n{}", " ".repeat(MESSAGE_COLUMN));
    let mut message = condition.message.replace('\n', &indented_newline);
    if !condition.is_true() {
        message = format!("{}: {message}", condition.reason);
    }
    format!(" {:<12} {status} {message}", condition.kind)
}

fn index_table(indices: &[(&str, &IndexStatus)]) -> String {
    let mut rows = Vec::new();
    for &(role, index) in indices {
        rows.push(vec![
            role.into(),
            index.index.clone(),
            number_or_dash(index.documents),
            number_or_dash(index.rejected),
            index.lag.map_or("-".into(), |lag| lag.to_string()),
            number_or_dash(index.backlog),
        ]);
    }
    plain_table(
        &["", "INDEX", "DOCUMENTS", "REJECTED", "LAG", "BACKLOG"],
        rows,
    )
}

fn number_or_dash(value: Option<i64>) -> String {
    value.map_or("-".into(), number)
}

/// Returns the notes on runs and vectors, with those of one kind together.
fn notes_on_indices(indices: &[(&str, &IndexStatus)]) -> Vec<String> {
    let mut notes = Vec::new();
    for (role, index) in indices {
        if let Some(progress) = &index.progress {
            notes.push(format!("{role}: {}", progress_bar(progress)));
        }
    }
    for (role, index) in indices {
        if let Some(age) = index.oldest_unchecked {
            notes.push(format!("{role}: the oldest unchecked range is {age} old"));
        }
    }
    for (role, index) in indices {
        if let Some(poll) = &index.poll {
            let mut note = format!("{role}: polled every {}", poll.every);
            if let Some(started_at) = poll.last_started_at {
                note += &format!(", last at {started_at}");
            }
            notes.push(note);
        }
        if let (Some(documents), Some(age)) = (index.awaiting_vectors, index.vector_lag) {
            let waiting = counted(documents, "document waits", "documents wait");
            notes.push(format!(
                "{role}: {waiting} for a vector, the first for {age}"
            ));
        }
    }
    notes
}

/// Returns the notes on the last sweep, spot check, drift and gap, and the warnings.
fn notes_on_pipeline(status: &Status) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(sweep) = &status.sweep {
        notes.push(format!(
            "Last sweep: {}, {} checked, {} repaired, in revision {}",
            sweep.finished_at,
            number(sweep.checked),
            number(sweep.repaired),
            sweep.revision
        ));
    }
    if let Some(check) = &status.spot_check {
        notes.push(format!(
            "Last spot check without drift: {}, {} checked",
            check.checked_at,
            number(check.checked)
        ));
    }
    if let Some(drift) = &status.drift {
        notes.push(format!(
            "Last drift: {}, {} missing, {} extra and {} mismatched of {} checked. The likeliest cause: {}.",
            drift.found_at,
            number(drift.missing),
            number(drift.extra),
            number(drift.mismatched),
            number(drift.checked),
            drift.cause
        ));
    }
    if let Some(gap) = &status.gap {
        let state = if gap.open { "open" } else { "swept" };
        notes.push(format!(
            "Last gap: {}, {} ({state})",
            gap.opened_at, gap.cause
        ));
    }
    for warning in &status.warnings {
        notes.push(format!("{} {warning}", paint(Colour::Yellow, "warning:")));
    }
    notes
}

/// Returns a line such as `Backfill [#####---------------] 25%  250 of 1,000 rows, 3s left`.
fn progress_bar(progress: &Progress) -> String {
    let Progress { task, percent, .. } = progress;
    let filled = "#".repeat(*percent as usize / (100 / BAR_WIDTH));
    let mut line = format!(
        "{task} [{filled:-<BAR_WIDTH$}] {percent}%  {} of {} rows",
        number(progress.rows),
        number(progress.total)
    );
    if let Some(remaining) = progress.remaining {
        line += &format!(", {remaining} left");
    }
    line
}
