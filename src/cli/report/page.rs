//! A pipeline's report as text or as Markdown.

use super::{
    searches::SearchesSection,
    sections::{self, ReportedIndex, Sections},
};
use crate::{
    api::{Accepted, Span},
    cli::output::{Markup, counted, escape, heading, number, table},
    verify::{report::Report, tally::Side},
};

pub struct Page<'a> {
    pub report: &'a Report,
    /// The differences of the live index that the spec accepts.
    pub accept: &'a [Accepted],
    /// Whether the revision's own index is the `live` one or the `shadow`.
    pub role: &'a str,
    pub markup: Markup,
    pub searches: Option<&'a SearchesSection<'a>>,
}

impl Page<'_> {
    pub fn render(&self, verdict: &str) -> String {
        let report = self.report;
        let title = format!("Revision {} {verdict}", report.revision);
        let mut blocks = vec![heading(self.markup, 2, &title), self.summary()];

        let mut indices = vec![ReportedIndex {
            role: self.role,
            name: &report.index,
            side: Side::Own,
            accept: &[],
        }];
        if let Some(name) = &report.live_index {
            indices.push(ReportedIndex {
                role: "live",
                name,
                side: Side::Live,
                accept: self.accept,
            });
        }
        blocks.extend(
            Sections {
                tally: &report.tally,
                indices,
                markup: self.markup,
            }
            .blocks(),
        );

        if !report.aliases_left.is_empty() {
            let names = escape(self.markup, &report.aliases_left.join(", "));
            blocks.push(heading(self.markup, 3, "Aliases"));
            blocks.push(format!(
                "These stay on the live index, unless index.aliases names them: {names}."
            ));
        }
        if let Some(searches) = self.searches {
            blocks.extend(searches.blocks(self.markup));
        }
        blocks.push(heading(self.markup, 3, "Lag"));
        blocks.push(self.lag());
        blocks.extend(sections::checks(&report.checks, self.markup));
        blocks.join("\n\n")
    }

    fn summary(&self) -> String {
        let report = self.report;
        let took = Span::rounded(
            report
                .finished_at
                .duration_since(report.started_at)
                .unsigned_abs(),
        );
        let checked = counted(report.tally.checked, "document", "documents");

        let mut summary = format!(
            "{checked} compared in {took}, at {:.0}.",
            report.finished_at
        );
        if report.rechecked > 0 {
            summary += &format!(
                " {} compared again during the soak.",
                counted(report.rechecked, "changed document", "changed documents")
            );
        }
        if report.rejected > 0 {
            summary += &format!(
                " {} rejected.",
                counted(report.rejected, "document is", "documents are")
            );
        }
        if let Some(sample) = report.tally.live_sample {
            summary += &format!(
                " The live index's figures are of a sample of {}.",
                number(sample)
            );
        }
        summary
    }

    fn lag(&self) -> String {
        let lag = &self.report.lag;
        let commit_to_searchable = match lag.p50.zip(lag.p99) {
            Some((p50, p99)) => format!(
                "p50 {p50}, p99 {p99}, over {}",
                counted(lag.changes as i64, "change", "changes")
            ),
            None => "no changes to measure".into(),
        };
        let mut rows = vec![vec!["Commit to searchable".into(), commit_to_searchable]];

        if let Some(marker) = lag.marker {
            rows.push(vec![
                "Oldest change not yet searchable".into(),
                format!("at most {marker}"),
            ]);
        }
        if lag.live_ahead + lag.live_behind + lag.live_never > 0 {
            let delay = lag
                .live_behind_p50
                .map_or(String::new(), |p50| format!(" (p50 {p50} later)"));
            let sample = format!(
                "had {} already, got {} later{delay}, and lacked {} after 10s",
                lag.live_ahead, lag.live_behind, lag.live_never
            );
            rows.push(vec!["The live index, of sampled changes".into(), sample]);
        }
        table(self.markup, &["Measure", "Value"], rows)
    }
}
