//! How an index stands against the database, for a person and for a script.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use crate::{
    api::{Accepted, Span},
    cli::{
        output::{Markup, counted, escape, heading, table},
        report::sections::{self, ReportedIndex, Sections},
    },
    sync::standalone::Findings,
    verify::{
        report::{CheckResult, CheckVerdict},
        tally::{Count, Side},
    },
};

pub struct IndexReport {
    pub index: String,
    pub findings: Findings,
    pub checks: Vec<CheckResult>,
    /// The fields that were left out of the comparison.
    pub not_compared: Vec<String>,
    pub took: Duration,
}

impl IndexReport {
    pub fn has_differences(&self) -> bool {
        self.findings.tally.own.total() > 0
    }

    pub fn has_failed_checks(&self) -> bool {
        self.checks
            .iter()
            .any(|check| check.verdict != CheckVerdict::Passed)
    }

    pub fn equals_source(&self) -> bool {
        !self.has_differences() && self.findings.rejected.count == 0 && !self.has_failed_checks()
    }

    pub fn to_json(&self) -> Value {
        let Findings {
            tally,
            rejected,
            changing,
            ..
        } = &self.findings;
        let found = &tally.own;
        let forms: BTreeMap<_, _> = found
            .forms
            .iter()
            .map(|(form, of_form)| (form, counts(&of_form.fields)))
            .collect();
        let mut buckets = Vec::new();
        for (key, bucket) in &tally.buckets {
            buckets.push(json!({"key": key, "source": bucket.source, "index": bucket.source + bucket.own_surplus}));
        }
        json!({
            "index": self.index,
            "equalsSource": self.equals_source(),
            "checked": tally.checked,
            "missing": found.missing.count,
            "extra": found.extra.count,
            "differing": found.mismatched.count,
            "fields": counts(&found.fields),
            "forms": forms,
            "rejected": rejected.count,
            "changing": changing.count,
            "examples": {
                "missing": found.missing.examples,
                "extra": found.extra.examples,
                "differing": found.mismatched.examples,
                "rejected": rejected.examples,
                "changing": changing.examples,
            },
            "notCompared": self.not_compared,
            "buckets": buckets,
            "checks": self.checks,
        })
    }

    /// Returns the whole report. `accept` has the differences that the spec accepts in a takeover.
    pub fn page(&self, markup: Markup, accept: &[Accepted]) -> String {
        let title = format!("{} {}", escape(markup, &self.index), self.verdict());
        let mut blocks = vec![heading(markup, 2, &title), self.summary(markup)];

        let compared = ReportedIndex {
            role: "index",
            name: &self.index,
            side: Side::Own,
            accept,
        };
        blocks.extend(
            Sections {
                tally: &self.findings.tally,
                indices: vec![compared],
                markup,
            }
            .blocks(),
        );
        blocks.extend(self.rejections(markup));
        blocks.extend(sections::checks(&self.checks, markup));
        blocks.join("\n\n")
    }

    pub fn verdict(&self) -> &'static str {
        if self.has_differences() || self.findings.rejected.count > 0 {
            "does NOT equal the source"
        } else if self.has_failed_checks() {
            "equals the source, but a check did NOT pass"
        } else {
            "equals the source"
        }
    }

    pub fn summary(&self, markup: Markup) -> String {
        let Findings {
            tally, changing, ..
        } = &self.findings;
        let mut sentences = vec![format!(
            "{} compared in {}.",
            documents(tally.checked),
            Span::rounded(self.took)
        )];
        if changing.count > 0 {
            let examples = escape(markup, &changing.examples.join(", "));
            sentences.push(format!(
                "{} could not be judged, since the rows kept changing: {examples}.",
                documents(changing.count)
            ));
        }
        if !self.not_compared.is_empty() {
            sentences.push(format!(
                "Not compared: {}.",
                escape(markup, &self.not_compared.join(", "))
            ));
        }
        sentences.join(" ")
    }

    pub fn rejections(&self, markup: Markup) -> Vec<String> {
        let Findings {
            rejected,
            rejection_reasons,
            ..
        } = &self.findings;
        if rejected.count == 0 {
            return Vec::new();
        }
        let mut rows = Vec::new();
        for (id, reason) in rejected.examples.iter().zip(rejection_reasons) {
            rows.push(vec![id.clone(), reason.clone()]);
        }
        vec![
            heading(markup, 3, "Rejected"),
            format!("{} cannot be built or written.", documents(rejected.count)),
            table(markup, &["Example id", "Reason"], rows),
        ]
    }
}

/// Returns a number with its noun, such as "1 document" or "1,200 documents".
pub fn documents(count: i64) -> String {
    counted(count, "document", "documents")
}

fn counts(fields: &BTreeMap<String, Count>) -> BTreeMap<&String, i64> {
    fields
        .iter()
        .map(|(path, field)| (path, field.count))
        .collect()
}
