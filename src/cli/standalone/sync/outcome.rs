//! What one sync has done, for a person and for a script.

use serde_json::json;

use crate::cli::{
    output::{Markup, PageFormat, escape, number},
    standalone::output::{IndexReport, documents},
};

pub struct SyncOutcome {
    pub alias: String,
    pub report: IndexReport,
    /// The index was made by this sync.
    pub was_built: bool,
    /// Readers of the alias got the index before this sync.
    pub was_live: bool,
    /// Readers of the alias get the index.
    pub is_live: bool,
    /// The index has no difference, no failed check, and no more rejected documents than are allowed.
    pub has_passed: bool,
    /// The indices that readers got before, if the alias has moved.
    pub replaced: Vec<String>,
    /// Anything else that the user should know, in sentences.
    pub notes: Vec<String>,
}

impl SyncOutcome {
    /// Returns true if this sync has changed an index or an alias.
    pub fn has_changed_something(&self) -> bool {
        let findings = &self.report.findings;
        self.was_built
            || self.is_live != self.was_live
            || (self.has_passed && !self.notes.is_empty())
            || findings.repaired.own.total() + findings.expired > 0
    }

    pub fn render(&self, format: PageFormat) -> String {
        match format {
            PageFormat::Json => self.json(),
            PageFormat::Text => self.page(Markup::Plain),
            PageFormat::Markdown => self.page(Markup::Markdown),
        }
    }

    fn json(&self) -> String {
        let findings = &self.report.findings;
        let repaired = &findings.repaired.own;
        let mut json = self.report.to_json();
        json["alias"] = json!(self.alias);
        json["built"] = json!(self.was_built);
        json["live"] = json!(self.is_live);
        json["replaced"] = json!(self.replaced);
        json["repaired"] = json!({
            "missing": repaired.missing.count,
            "extra": repaired.extra.count,
            "differing": repaired.mismatched.count,
            "expired": findings.expired,
        });
        json["notes"] = json!(self.notes);
        format!("{json:#}")
    }

    fn page(&self, markup: Markup) -> String {
        let report = &self.report;
        let index = escape(markup, &report.index);
        let alias = escape(markup, &self.alias);

        let mut lines = Vec::new();
        if self.was_built {
            lines.push(format!("Built {index}."));
        }
        lines.extend(self.repairs());
        if self.has_passed {
            lines.push(format!(
                "{index} {}. {}",
                report.verdict(),
                report.summary(markup)
            ));
        }
        if !self.is_live {
            lines.push(format!("{alias} was not moved to {index}."));
        } else if !self.replaced.is_empty() {
            lines.push(format!(
                "{alias} has moved to it, from {}.",
                escape(markup, &self.replaced.join(", "))
            ));
        } else if !self.was_live {
            lines.push(format!("{alias} points to it."));
        }
        lines.extend(self.notes.iter().map(|note| escape(markup, note)));

        let mut blocks = vec![lines.join("\n")];
        if self.has_passed {
            blocks.extend(report.rejections(markup));
        } else {
            blocks.insert(0, report.page(markup, &[]));
        }
        blocks.join("\n\n").trim_end().into()
    }

    fn repairs(&self) -> Vec<String> {
        let findings = &self.report.findings;
        let repaired = &findings.repaired.own;
        let mut sentences = Vec::new();
        if repaired.total() > 0 {
            sentences.push(format!(
                "Repaired {}: {} missing, {} extra, {} differing.",
                documents(repaired.total()),
                number(repaired.missing.count),
                number(repaired.extra.count),
                number(repaired.mismatched.count)
            ));
        }
        if findings.expired > 0 {
            sentences.push(format!(
                "Removed {} past retention.",
                documents(findings.expired)
            ));
        }
        sentences
    }
}
