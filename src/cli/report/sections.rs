//! The sections of a report that say how indices differ from the source. A pipeline's report and an audit
//! both have them.

use std::collections::BTreeSet;

use crate::{
    api::{Accepted, Form},
    cli::output::{Markup, heading, number, table},
    verify::{
        forms::acceptance,
        report::CheckResult,
        tally::{Differences, Side, Tally},
    },
};

pub struct ReportedIndex<'a> {
    /// What the report calls the index, such as `shadow`.
    pub role: &'a str,
    pub name: &'a str,
    /// Where the tally has its differences.
    pub side: Side,
    /// The differences that the spec accepts in this index.
    pub accept: &'a [Accepted],
}

pub struct Sections<'a> {
    pub tally: &'a Tally,
    pub indices: Vec<ReportedIndex<'a>>,
    pub markup: Markup,
}

impl ReportedIndex<'_> {
    fn label(&self) -> String {
        format!("{} ({})", self.role, self.name)
    }

    /// Returns why a difference is accepted, or nothing if it is not.
    fn accepted_because(&self, path: &str, form: Option<Form>) -> String {
        acceptance(self.accept, path, form)
            .map_or_else(String::new, |accepted| accepted.reason.clone())
    }
}

impl Sections<'_> {
    /// Returns the headings, paragraphs and tables, in their order.
    pub fn blocks(&self) -> Vec<String> {
        let mut blocks = vec![heading(self.markup, 3, "Presence"), self.presence()];
        if !self.tally.buckets.is_empty() {
            blocks.push(self.buckets());
        }

        blocks.push(heading(self.markup, 3, "Values"));
        blocks.push(self.values());
        blocks.extend(self.fields());

        for index in &self.indices {
            if !self.differences(index).forms.is_empty() {
                let noun = if index.side == Side::Live {
                    "live index"
                } else {
                    "index"
                };
                blocks.push(heading(self.markup, 3, "Form"));
                blocks.push(format!("The {noun} says the same in these, in another form. They are not counted above."));
                blocks.push(self.forms(index));
            }
        }
        blocks
    }

    fn differences(&self, index: &ReportedIndex) -> &Differences {
        match index.side {
            Side::Own => &self.tally.own,
            Side::Live => &self.tally.live,
        }
    }

    fn presence(&self) -> String {
        let mut rows = Vec::new();
        for index in &self.indices {
            let Differences { missing, extra, .. } = self.differences(index);
            let mut examples = Vec::new();
            if missing.count > 0 {
                examples.push(format!("missing: {}", id_list(&missing.examples)));
            }
            if extra.count > 0 {
                examples.push(format!("extra: {}", id_list(&extra.examples)));
            }

            // A sample is drawn from the source, so it cannot find an extra document.
            let is_sample = index.side == Side::Live && self.tally.live_sample.is_some();
            let extra = if is_sample {
                "not checked".into()
            } else {
                number(extra.count)
            };
            rows.push(vec![
                index.label(),
                number(missing.count),
                extra,
                examples.join("; "),
            ]);
        }
        table(
            self.markup,
            &["Against the source", "Missing", "Extra", "Examples"],
            rows,
        )
    }

    fn buckets(&self) -> String {
        let mut header = vec!["Bucket", "source"];
        header.extend(self.indices.iter().map(|index| index.role));

        let mut rows = Vec::new();
        for (key, bucket) in &self.tally.buckets {
            let mut row = vec![key.clone(), number(bucket.source)];
            for index in &self.indices {
                let surplus = match index.side {
                    Side::Own => bucket.own_surplus,
                    Side::Live => bucket.live_surplus,
                };
                row.push(number(bucket.source + surplus));
            }
            rows.push(row);
        }
        table(self.markup, &header, rows)
    }

    fn values(&self) -> String {
        let mut rows = Vec::new();
        for index in &self.indices {
            rows.push(vec![
                index.label(),
                number(self.differences(index).mismatched.count),
            ]);
        }
        table(
            self.markup,
            &["Against the source", "Documents that differ"],
            rows,
        )
    }

    fn fields(&self) -> Option<String> {
        let paths: BTreeSet<&String> = self
            .indices
            .iter()
            .flat_map(|index| self.differences(index).fields.keys())
            .collect();
        if paths.is_empty() {
            return None;
        }

        let mut header = vec!["Field"];
        if self.has_several_indices() {
            header.push("Index");
        }
        header.extend(["Documents", "Example ids"]);
        if self.can_show_acceptance() {
            header.push("Accepted because");
        }

        let mut rows = Vec::new();
        for path in paths {
            for index in &self.indices {
                let Some(found) = self.differences(index).fields.get(path) else {
                    continue;
                };
                let mut row = vec![path.clone()];
                if self.has_several_indices() {
                    row.push(index.role.into());
                }
                row.extend([number(found.count), id_list(&found.examples)]);
                if self.can_show_acceptance() {
                    row.push(index.accepted_because(path, None));
                }
                rows.push(row);
            }
        }
        Some(table(self.markup, &header, rows))
    }

    fn forms(&self, index: &ReportedIndex) -> String {
        let mut header = vec!["Form", "Field", "Documents", "Example id"];
        if self.can_show_acceptance() {
            header.push("Accepted because");
        }

        let mut rows = Vec::new();
        for (&form, of_form) in &self.differences(index).forms {
            for (path, found) in &of_form.fields {
                let mut row = vec![
                    format!("{form:?}"),
                    path.clone(),
                    number(found.count),
                    id_list(&found.examples),
                ];
                if self.can_show_acceptance() {
                    row.push(index.accepted_because(path, Some(form)));
                }
                rows.push(row);
            }
        }
        table(self.markup, &header, rows)
    }

    fn has_several_indices(&self) -> bool {
        self.indices.len() > 1
    }

    /// In a takeover the column is shown even while it is empty, since each row of it asks for a
    /// decision.
    fn can_show_acceptance(&self) -> bool {
        self.has_several_indices() || self.indices.iter().any(|index| !index.accept.is_empty())
    }
}

/// Returns the section with the results of the spec's checks, or nothing if it has none.
pub fn checks(results: &[CheckResult], markup: Markup) -> Vec<String> {
    if results.is_empty() {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for result in results {
        rows.push(vec![
            result.name.clone(),
            format!("{:?}", result.verdict),
            result.detail.clone(),
        ]);
    }
    vec![
        heading(markup, 3, "Checks"),
        table(markup, &["Check", "Result", "Detail"], rows),
    ]
}

/// Lists ids, and quotes any that could be misread, such as one that ends in a space.
fn id_list(ids: &[String]) -> String {
    let mut shown = Vec::new();
    for id in ids {
        let could_be_misread =
            id.trim() != id || id.contains(", ") || id.contains(char::is_control);
        shown.push(if could_be_misread {
            format!("{id:?}")
        } else {
            id.clone()
        });
    }
    shown.join(", ")
}
