//! Guesses, from names alone, which table and column each field of an existing index comes from.
//!
//! A field that is named like a column of the root comes from that column. Any other field may
//! begin with the name of a relation, and what follows that name is the field's *suffix*. Given a
//! relation `tags`, the field `tag_ids` is the column `id` of each tag, and `tag_count` counts
//! them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    addressing,
    entries::{EntryText, ROOT_NAME},
    existing::ExistingIndex,
    names::{self, normalised, singular},
    relations::Relation,
    yaml,
};
use crate::{
    document::fields,
    source::{dialect::Dialect, schema::Table},
};

/// The columns that may stand for a whole row, where a field has a single value for the row.
const LABEL_COLUMNS: [&str; 6] = ["name", "title", "label", "slug", "code", "id"];
const GUESS_COMMENT: &str = "guessed from the field's name";

/// Returns entries that give the index's own fields, and no others. The root's entry comes first.
pub fn entries(
    dialect: &dyn Dialect,
    mut root_entry: EntryText,
    root: &Table,
    relations: &[Relation],
    existing: &ExistingIndex,
) -> Vec<EntryText> {
    let fields = top_level_fields(existing);
    let from_root = ColumnMatches::find(dialect, root, &fields);

    let mut joined_entries = Vec::new();
    let mut unknown_fields = Vec::new();
    let mut taken = BTreeSet::from([ROOT_NAME.to_owned()]);
    for &name in &from_root.unmatched {
        let field = IndexField {
            name,
            mapping: &existing.info.mappings["properties"][name],
            entry_name: names::take_free_name(name, &mut taken),
        };
        match guess_entry(dialect, &field, root, relations) {
            Some(entry) => joined_entries.push(entry),
            None => unknown_fields.push(name),
        }
    }

    fill_in_root(
        &mut root_entry,
        root,
        existing,
        from_root.lines,
        &unknown_fields,
    );
    let mut entries = vec![root_entry];
    entries.extend(joined_entries);
    entries
}

/// Returns the names of the fields at the top of the index's documents.
fn top_level_fields(existing: &ExistingIndex) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if let Some(mappings) = existing.info.mappings.as_object() {
        for path in fields::mapped_paths(mappings) {
            let top = path.split('.').next().unwrap_or_default();
            names.insert(top.to_owned());
        }
    }

    // With `dynamic: false`, documents can have fields that the mappings do not.
    for hit in &existing.hits {
        if let Some(document) = hit["_source"].as_object() {
            names.extend(document.keys().cloned());
        }
    }
    names
}

/// Fills in the root's entry, with comments on the fields that the spec does not give.
fn fill_in_root(
    entry: &mut EntryText,
    root: &Table,
    existing: &ExistingIndex,
    column_lines: Vec<String>,
    unknown_fields: &[&String],
) {
    entry.lines.extend(addressing::lines(existing, root));

    if column_lines.is_empty() {
        let first_column = root
            .columns
            .iter()
            .map(|column| column.name.clone())
            .take(1)
            .collect::<Vec<_>>();
        let key = yaml::scalars(root.key().unwrap_or(&first_column));
        entry.lines.push(format!("columns: [{key}]"));
    } else {
        entry.lines.extend(column_lines);
    }

    note_unknown_fields(entry, unknown_fields);
    if !existing.secret_fields.is_empty() {
        let names = yaml::scalars(&existing.secret_fields);
        entry.lines.push(format!(
            "# These fields of the index look like secrets, and are left out: {names}"
        ));
    }
}

fn note_unknown_fields(entry: &mut EntryText, fields: &[&String]) {
    if fields.is_empty() {
        return;
    }
    let names = yaml::scalars(fields);
    entry.lines.push(format!(
        "# To do: the index also has {names}. Give each a field or an entry."
    ));
}

/// How some fields match the columns of one table.
struct ColumnMatches<'a> {
    /// The lines `columns` and `fields` of an entry, which give the fields that match.
    lines: Vec<String>,
    /// The fields that no column is named like.
    unmatched: Vec<&'a String>,
}

impl<'a> ColumnMatches<'a> {
    fn find(
        dialect: &dyn Dialect,
        table: &Table,
        fields: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let mut same_names = Vec::new();
        let mut renamed_fields = Vec::new();
        let mut renamed_columns = Vec::new();
        let mut unmatched = Vec::new();
        for field in fields {
            match names::column_for(table, field) {
                Some(column) if column == field => same_names.push(field),
                Some(column) => {
                    renamed_fields.push(field.clone());
                    renamed_columns.push(dialect.identifier(column));
                }
                None => unmatched.push(field),
            }
        }

        let mut lines = Vec::new();
        if !same_names.is_empty() {
            lines.push(format!("columns: [{}]", yaml::scalars(same_names)));
        }
        if !renamed_fields.is_empty() {
            let renames = yaml::inline_map(&renamed_fields, &renamed_columns);
            lines.push(format!("fields: {renames}"));
        }
        Self { lines, unmatched }
    }
}

/// A field of the index that no column of the root is named like.
struct IndexField<'a> {
    name: &'a str,
    mapping: &'a Value,
    /// The name that the field's entry would have.
    entry_name: String,
}

/// A relation whose name begins a field's name.
struct Candidate<'a> {
    relation: &'a Relation<'a>,
    suffix: String,
}

/// Returns an entry that gives the field. The relation that accounts for most of the field's name
/// is tried first.
fn guess_entry(
    dialect: &dyn Dialect,
    field: &IndexField,
    root: &Table,
    relations: &[Relation],
) -> Option<EntryText> {
    let mut candidates = Vec::new();
    for relation in relations {
        if let Some(suffix) = suffix_after_relation(field.name, relation, root) {
            candidates.push(Candidate { relation, suffix });
        }
    }
    candidates.sort_by_key(|candidate| candidate.suffix.len());
    candidates
        .iter()
        .find_map(|candidate| entry_from(dialect, field, candidate))
}

/// Returns what follows the relation's name in a field's name: nothing for `tags`, and `ids` for
/// `tag_ids`. Returns `None` if the field is not named after the relation.
fn suffix_after_relation(field: &str, relation: &Relation, root: &Table) -> Option<String> {
    // In an index of products, `product_variants` is likely to be called just `variants`.
    let full_name = normalised(&relation.name);
    let short_name = match full_name.strip_prefix(&singular(&root.name.name)) {
        Some(short) if short.len() > 1 => short,
        _ => &full_name,
    };
    let spellings = [
        full_name.clone(),
        singular(&full_name),
        short_name.to_owned(),
        singular(short_name),
    ];

    let field = normalised(field);
    if spellings.contains(&singular(&field)) {
        return Some(String::new());
    }
    let suffix = spellings.iter().find_map(|name| field.strip_prefix(name))?;
    Some(suffix.into())
}

/// Returns the entry that gives the field from one relation, or `None` if the relation's table has
/// no columns that fit.
fn entry_from(
    dialect: &dyn Dialect,
    field: &IndexField,
    candidate: &Candidate,
) -> Option<EntryText> {
    let Candidate { relation, suffix } = candidate;
    let field_name = yaml::scalar(field.name);
    let mut entry = EntryText::joining(relation, &field.entry_name, GUESS_COMMENT);
    if relation.is_a_list() && suffix == "count" {
        entry
            .lines
            .push(format!("aggregates: {{{field_name}: \"count(*)\"}}"));
        return Some(entry);
    }

    if field.entry_name != field.name {
        entry.lines.push(format!("as: {field_name}"));
    }
    if relation.is_a_list() {
        entry.lines.push("shape: List".into());
    }

    if let Some(inner_fields) = field.mapping["properties"].as_object() {
        // An object stands for a whole row, so it must be named after the relation alone.
        let matches = ColumnMatches::find(dialect, relation.table, inner_fields.keys());
        if !suffix.is_empty() || matches.lines.is_empty() {
            return None;
        }
        entry.lines.extend(matches.lines);
        note_unknown_fields(&mut entry, &matches.unmatched);
    } else {
        let column = value_column(relation.table, suffix)?;
        let expression = yaml::scalar(&dialect.identifier(column));
        entry.lines.push(format!("value: {expression}"));
    }
    Some(entry)
}

/// Returns the column for a field that has a single value for each row. For the suffix `ids` and
/// the table `tags`, that is the column `ids`, `id` or `tag_id`.
fn value_column<'a>(table: &'a Table, suffix: &str) -> Option<&'a String> {
    let singular_suffix = singular(suffix);
    let with_table_name = format!("{}{singular_suffix}", singular(&table.name.name));

    let mut likely_names = vec![suffix, &singular_suffix, &with_table_name];
    if suffix.is_empty() {
        likely_names.extend(LABEL_COLUMNS);
    }
    likely_names
        .into_iter()
        .find_map(|name| names::column_for(table, name))
}
