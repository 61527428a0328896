//! The section on searches, which a pipeline's report and an audit both have.

use serde_json::{Value, json};

use crate::{
    cli::output::{Markup, counted, escape, heading, number, table},
    verify::searches::{Example, Listed, SearchReport, Times},
};

pub struct SearchesSection<'a> {
    pub report: &'a SearchReport,
    /// What in the report holds a cut-over, each as a clause.
    pub objections: &'a [String],
}

impl SearchesSection<'_> {
    pub fn to_json(&self) -> Value {
        let mut json = json!(self.report);
        json["passes"] = self.objections.is_empty().into();
        json["objections"] = json!(self.objections);
        json
    }

    /// Returns the heading, the paragraphs and the tables, in their order.
    pub fn blocks(&self, markup: Markup) -> Vec<String> {
        let mut blocks = vec![
            heading(markup, 3, "Searches"),
            escape(markup, &self.summary()),
        ];
        if self.report.compared > 0 {
            blocks.push(self.figures(markup));
            blocks.extend(self.examples(markup));
        }
        blocks
    }

    fn summary(&self) -> String {
        let report = self.report;
        if let Some(error) = &report.error {
            return format!("The searches could not be compared. {error}");
        }

        let verdict = if report.generated {
            "They were made from sampled documents, and hold up nothing. Real ones go in verification.searches.".into()
        } else if self.objections.is_empty() {
            "They pass.".into()
        } else {
            format!("They do NOT pass: {}.", self.objections.join("; and "))
        };
        format!(
            "{} ran on {} (before) and {} (after), at {:.0}. {verdict}",
            counted(report.compared, "search", "searches"),
            report.live_index,
            report.index,
            report.finished_at
        )
    }

    /// Returns each kind of finding with its name, the gravest first.
    fn findings(&self) -> [(&'static str, &Listed); 8] {
        let report = self.report;
        [
            ("Newly fails", &report.newly_failing),
            ("Newly finds nothing", &report.newly_empty),
            ("Other first hits", &report.least_overlap),
            ("Other number of hits", &report.other_number_of_hits),
            ("Other aggregations", &report.other_aggregations),
            ("Fails on both", &report.failing_in_both),
            ("Newly works", &report.newly_working),
            ("Changes too fast to rank", &report.changing),
        ]
    }

    fn figures(&self, markup: Markup) -> String {
        let report = self.report;
        let mut rows = Vec::new();
        for (name, listed) in self.findings() {
            rows.push(vec![name.into(), number(listed.count)]);
        }
        if let Some(overlap) = report.overlap {
            let ranked = counted(report.ranked, "search", "searches");
            rows.push(vec![
                "Overlap of the first ten".into(),
                format!("{overlap}, the mean of {ranked}"),
            ]);
        }
        rows.push(vec![
            "Time before".into(),
            describe_times(report.live_millis),
        ]);
        rows.push(vec!["Time after".into(), describe_times(report.millis)]);
        table(markup, &["Measure", "Value"], rows)
    }

    /// Lists each example once, under its gravest finding.
    fn examples(&self, markup: Markup) -> Option<String> {
        let mut shown = Vec::new();
        let mut rows = Vec::new();
        for (finding, listed) in self.findings() {
            for example in &listed.examples {
                if !shown.contains(&&example.name) {
                    shown.push(&example.name);
                    rows.push(example_row(example, finding, markup));
                }
            }
        }
        if rows.is_empty() {
            return None;
        }
        let header = [
            "Search",
            "Finding",
            "Hits before",
            "Hits after",
            "Overlap",
            "Error",
        ];
        Some(table(markup, &header, rows))
    }
}

fn example_row(example: &Example, finding: &str, markup: Markup) -> Vec<String> {
    let error = match &example.error {
        // Markdown is for a pull request, and the engine's words may quote what a user has typed.
        Some(error) if markup == Markup::Markdown => error.kind.clone(),
        Some(error) => error.reason.clone(),
        None => String::new(),
    };
    vec![
        example.name.to_string(),
        finding.into(),
        example.live_hits.map_or("-".into(), number),
        example.hits.map_or("-".into(), number),
        example
            .overlap
            .map_or("-".into(), |overlap| overlap.to_string()),
        error,
    ]
}

fn describe_times(times: Times) -> String {
    format!("median {} ms, longest {} ms", times.median, times.longest)
}
