//! The counts of the ways in which one index differs from the source.

use std::{collections::BTreeMap, slice};

use serde::{Deserialize, Serialize};

use super::{
    bounded::bounded_entry,
    finding::{Difference, Finding},
};
use crate::api::{Form, is_default};

/// The most ids that a count keeps as examples.
pub(super) const MAX_EXAMPLES: usize = 5;

/// The most paths that are counted one by one.
pub(super) const MAX_FIELDS: usize = 100;

/// The most paths that a message names.
const MAX_FIELDS_NAMED: usize = 8;

/// How one index differs from the source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Differences {
    pub missing: Count,
    pub extra: Count,
    pub mismatched: Count,
    /// For each path, the mismatched documents that differ in it.
    pub fields: BTreeMap<String, Count>,
    /// Differences of form are counted here, and in none of the fields above.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forms: BTreeMap<Form, FormCount>,
}

impl Differences {
    /// Returns the number of documents that are missing, extra or mismatched.
    pub fn total(&self) -> i64 {
        self.missing.count + self.extra.count + self.mismatched.count
    }

    /// Lists the first few paths that differ, for a message.
    pub fn name_first_fields(&self) -> String {
        let paths = self.fields.keys().take(MAX_FIELDS_NAMED);
        Vec::from_iter(paths.map(String::as_str)).join(", ")
    }

    /// Counts one document that differs.
    pub(super) fn record(&mut self, finding: &Finding) {
        let example = slice::from_ref(&finding.id);
        match &finding.difference {
            Difference::Missing => self.missing.add(1, example),
            Difference::Extra => self.extra.add(1, example),
            Difference::Values(paths) => {
                if !paths.is_empty() {
                    self.mismatched.add(1, example);
                }
                for path in paths {
                    self.field(path).add(1, example);
                }
            }
        }

        for (&form, paths) in &finding.forms {
            let form_count = self.forms.entry(form).or_default();
            form_count.documents += 1;
            for path in paths {
                form_count.add_to_field(path, 1, example);
            }
        }
    }

    /// Adds the counts of `other`.
    pub(super) fn merge(&mut self, other: &Self) {
        self.missing.merge(&other.missing);
        self.extra.merge(&other.extra);
        self.mismatched.merge(&other.mismatched);
        for (path, count) in &other.fields {
            self.field(path).merge(count);
        }
        for (&form, form_count) in &other.forms {
            self.forms.entry(form).or_default().merge(form_count);
        }
    }

    fn field(&mut self, path: &str) -> &mut Count {
        bounded_entry(&mut self.fields, path, MAX_FIELDS)
    }
}

/// A number of documents, with the ids of the first few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub count: i64,
    pub examples: Vec<String>,
}

impl Count {
    pub(super) fn merge(&mut self, other: &Self) {
        self.add(other.count, &other.examples);
    }

    fn add(&mut self, count: i64, examples: &[String]) {
        self.count += count;

        let room = MAX_EXAMPLES - self.examples.len();
        self.examples.extend(examples.iter().take(room).cloned());
    }
}

/// The documents that differ in one form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FormCount {
    pub documents: i64,
    /// For each path, the documents that differ there in this form.
    pub fields: BTreeMap<String, Count>,
}

impl FormCount {
    fn merge(&mut self, other: &Self) {
        self.documents += other.documents;
        for (path, field) in &other.fields {
            self.add_to_field(path, field.count, &field.examples);
        }
    }

    fn add_to_field(&mut self, path: &str, count: i64, examples: &[String]) {
        let field = bounded_entry(&mut self.fields, path, MAX_FIELDS);
        field.add(count, examples);
        // A form looks the same in every document, so one example will do.
        field.examples.truncate(1);
    }
}
