//! Guesses an existing index's `idFormat` and `routing` from a few of its documents.
//!
//! If the document with the id `issue_7` has 7 in the field `id`, and all the others agree, then
//! the ids follow the template `issue_{id}`.

use std::slice;

use serde_json::Value;

use super::{existing::ExistingIndex, names, yaml};
use crate::{api::Object, source::schema::Table};

/// Returns the lines of the root's entry that give ids and routes like those of the index. Where no
/// template is found, a comment asks the user for one.
pub fn lines(existing: &ExistingIndex, root: &Table) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(id_format_line(&existing.hits, root));
    lines.extend(routing_line(&existing.hits, root));
    lines
}

fn id_format_line(hits: &[Value], root: &Table) -> Option<String> {
    let unique_columns: Vec<&String> = column_names(root)
        .filter(|name| identifies_rows(root, name))
        .collect();
    let Some(template) = find_template(&examples(hits, "_id"), root, &unique_columns) else {
        let id = first_text(hits, "_id")?;
        return Some(format!(
            "# The index has ids such as {id}. If that is not the table's key, set idFormat."
        ));
    };

    // The key's text is what a pipeline uses by default.
    if let Some([key_column]) = root.key()
        && template == format!("{{{key_column}}}")
    {
        return None;
    }
    Some(format!("idFormat: {}", yaml::scalar(&template)))
}

fn routing_line(hits: &[Value], root: &Table) -> Option<String> {
    let columns: Vec<&String> = column_names(root).collect();
    let Some(template) = find_template(&examples(hits, "_routing"), root, &columns) else {
        let route = first_text(hits, "_routing")?;
        return Some(format!(
            "# To do: the index has routes such as {route}. Set routing."
        ));
    };
    Some(format!("routing: {}", yaml::scalar(&template)))
}

fn column_names(table: &Table) -> impl Iterator<Item = &String> {
    table.columns.iter().map(|column| &column.name)
}

/// Returns true if this column alone is unique, and is never null. A view or a query has no index
/// to show that, so any of its columns may be.
fn identifies_rows(table: &Table, column: &String) -> bool {
    if table.is_derived() {
        return true;
    }
    let alone = slice::from_ref(column);
    table.unique_index_within(alone).is_some() && table.is_not_null(alone)
}

/// Returns the first hit's text under `key`, as YAML.
fn first_text(hits: &[Value], key: &str) -> Option<String> {
    let text = hits.iter().find_map(|hit| hit[key].as_str())?;
    Some(yaml::scalar(text))
}

/// A document, and its id or its route.
struct Example<'a> {
    text: &'a str,
    document: &'a Object,
}

/// Returns an example for each hit that has a document, and a text under `key`.
fn examples<'a>(hits: &'a [Value], key: &str) -> Vec<Example<'a>> {
    let mut examples = Vec::new();
    for hit in hits {
        if let (Some(text), Some(document)) = (hit[key].as_str(), hit["_source"].as_object()) {
            examples.push(Example { text, document });
        }
    }
    examples
}

/// One column's value between two fixed texts.
struct Template<'a> {
    prefix: &'a str,
    column: &'a str,
    suffix: &'a str,
}

impl Template<'_> {
    fn fill(&self, value: &str) -> String {
        format!("{}{value}{}", self.prefix, self.suffix)
    }

    /// Returns a key by which the best template sorts first. That is the one whose column accounts
    /// for most of the text, and among those, one whose prefix names the column.
    fn rank(&self) -> impl Ord + use<> {
        let fixed_length = self.prefix.len() + self.suffix.len();
        let names_column =
            names::normalised(self.column).starts_with(&names::normalised(self.prefix));
        (fixed_length, !names_column)
    }

    /// Writes the template as a spec has it, such as `issue_{id}`.
    fn render(&self) -> String {
        format!(
            "{}{{{}}}{}",
            escape_braces(self.prefix),
            self.column,
            escape_braces(self.suffix)
        )
    }
}

/// Returns the best template over one of `columns` that gives the text of every example.
fn find_template(examples: &[Example], root: &Table, columns: &[&String]) -> Option<String> {
    let templates = columns
        .iter()
        .filter_map(|column| template_over(examples, root, column));
    let best = templates.min_by_key(Template::rank)?;
    Some(best.render())
}

/// Returns a template over this column that gives the text of every example, if there is one.
fn template_over<'a>(
    examples: &[Example<'a>],
    root: &Table,
    column: &'a String,
) -> Option<Template<'a>> {
    let mut values = Vec::new();
    for example in examples {
        values.push(column_value(example.document, root, column)?);
    }

    // Each place where the first example's text holds its value suggests a template.
    let first_text = examples.first()?.text;
    for (start, value) in first_text.match_indices(&values[0]) {
        let template = Template {
            prefix: &first_text[..start],
            column,
            suffix: &first_text[start + value.len()..],
        };
        let fits_all = examples
            .iter()
            .zip(&values)
            .all(|(example, value)| example.text == template.fill(value));
        if fits_all {
            return Some(template);
        }
    }
    None
}

/// Returns the text of the document's field that seems to come from this column.
fn column_value(document: &Object, root: &Table, column: &String) -> Option<String> {
    let (_, value) = document
        .iter()
        .find(|(field, _)| names::column_for(root, field) == Some(column))?;
    match value {
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn escape_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
