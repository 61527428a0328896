//! Guesses from names which column each field of an existing index comes from.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    existing::Existing,
    relations::Relation,
    starter::{EntryText, free_name, looks_secret, pairs, text},
};
use crate::{
    document::fields,
    source::{dialect::Dialect, schema::Table, text::list},
};

/// What stands for a row, where a field has one value for it.
const LABELS: [&str; 6] = ["name", "title", "label", "slug", "code", "id"];
const GUESS: &str = "guessed from the field's name";

/// The same for `brandName` and `brand_name`.
fn plain(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn singular(name: &str) -> String {
    let plain = plain(name);
    match plain.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => plain.strip_suffix('s').unwrap_or(&plain).into(),
    }
}

fn column_for<'a>(table: &'a Table, field: &str) -> Option<&'a String> {
    let names = || {
        table
            .columns
            .iter()
            .map(|column| &column.name)
            .filter(|name| !looks_secret(name))
    };
    names()
        .find(|name| *name == field)
        .or(names().find(|name| plain(name) == plain(field)))
}

/// What follows a relation's name in a field's: nothing for `tags`, and `ids` for `tag_ids`.
fn rest_of(field: &str, relation: &Relation, root: &Table) -> Option<String> {
    let (field, whole) = (plain(field), plain(&relation.name));
    let short = whole
        .strip_prefix(&singular(&root.name.name))
        .filter(|short| short.len() > 1)
        .unwrap_or(&whole);
    let names = [&whole[..], short]
        .map(|name| [name.into(), singular(name)])
        .concat();
    if names.contains(&singular(&field)) {
        return Some(String::new());
    }
    names
        .iter()
        .find_map(|name| field.strip_prefix(name))
        .map(Into::into)
}

/// The lines that give these fields from a table's columns, and the fields that no column is named like.
fn outputs<'a>(
    dialect: &dyn Dialect,
    table: &Table,
    fields: impl Iterator<Item = &'a String>,
) -> (Vec<String>, Vec<&'a String>) {
    let (mut same, mut renamed, mut unknown) = (Vec::new(), (Vec::new(), Vec::new()), Vec::new());
    for field in fields {
        match column_for(table, field) {
            Some(column) if column == field => same.push(text(field)),
            Some(column) => {
                renamed.0.push(field.clone());
                renamed.1.push(dialect.identifier(column));
            }
            None => unknown.push(field),
        }
    }
    let columns = (!same.is_empty()).then(|| format!("columns: [{}]", list(same)));
    let fields =
        (!renamed.0.is_empty()).then(|| format!("fields: {}", pairs(&renamed.0, &renamed.1)));
    (columns.into_iter().chain(fields).collect(), unknown)
}

fn note_unknown(entry: &mut EntryText, fields: &[&String]) {
    if !fields.is_empty() {
        let names = list(fields.iter().map(|field| text(field)));
        entry.lines.push(format!(
            "# To do: the index also has {names}. Give each a field or an entry."
        ));
    }
}

fn entry_for(
    dialect: &dyn Dialect,
    field: &String,
    mapping: &Value,
    relation: &Relation,
    rest: &str,
    name: &str,
) -> Option<EntryText> {
    let mut entry = EntryText::joining(relation, name, GUESS);
    if relation.is_a_list() && rest == "count" {
        entry
            .lines
            .push(format!("aggregates: {{{}: \"count(*)\"}}", text(field)));
        return Some(entry);
    }
    entry
        .lines
        .extend((name != field).then(|| format!("as: {}", text(field))));
    entry
        .lines
        .extend(relation.is_a_list().then(|| "shape: List".into()));
    let table = relation.table;
    match mapping["properties"].as_object() {
        Some(properties) => {
            let (lines, unknown) = outputs(dialect, table, properties.keys());
            entry
                .lines
                .extend(Some(lines).filter(|lines| rest.is_empty() && !lines.is_empty())?);
            note_unknown(&mut entry, &unknown);
        }
        None => {
            let own_name = format!("{}{}", singular(&table.name.name), singular(rest));
            let labels = if rest.is_empty() { &LABELS[..] } else { &[] };
            let names = [rest, &singular(rest), &own_name]
                .into_iter()
                .chain(labels.iter().copied())
                .find_map(|name| column_for(table, name));
            entry
                .lines
                .push(format!("value: {}", text(&dialect.identifier(names?))));
        }
    }
    Some(entry)
}

/// The template with one column that gives every sample's id or route, such as `issue_{id}`.
fn template(existing: &Existing, root: &Table, key: &str, columns: &[String]) -> Option<String> {
    let samples: Vec<_> = existing
        .samples
        .iter()
        .filter_map(|hit| Some((hit[key].as_str()?, hit["_source"].as_object()?)))
        .collect();
    let escape = |literal: &str| literal.replace('{', "{{").replace('}', "}}");
    let by_column = |column: &String| {
        let values = samples.iter().map(|(_, source)| {
            let (_, value) = source
                .iter()
                .find(|(field, _)| column_for(root, field) == Some(column))?;
            Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
        });
        let values: Vec<String> = values.collect::<Option<_>>()?;
        let (first, value) = (samples.first()?.0, &values[0]);
        let mut splits = first
            .match_indices(value)
            .map(|(at, _)| (&first[..at], &first[at + value.len()..]));
        let gives_all = |(start, end): &(&str, &str)| {
            samples
                .iter()
                .zip(&values)
                .all(|((whole, _), value)| *whole == format!("{start}{value}{end}"))
        };
        splits
            .find(gives_all)
            .map(|(start, end)| (start.len() + end.len(), start, end))
    };
    // The column that accounts for most of the text, and among those the one that the text names.
    let found = columns
        .iter()
        .filter_map(|column| Some((by_column(column)?, column)));
    let ((_, start, end), column) = found.min_by_key(|((length, start, _), column)| {
        (*length, !plain(column).starts_with(&plain(start)))
    })?;
    Some(format!("{}{{{column}}}{}", escape(start), escape(end)))
}

fn addressing(existing: &Existing, root: &Table) -> Vec<String> {
    let mut lines = Vec::new();
    let key = root.key().unwrap_or_default();
    let is_unique = |name: &String| {
        let alone = std::slice::from_ref(name);
        root.unique_index_within(alone).is_some() && root.is_not_null(alone)
    };
    let all: Vec<_> = root
        .columns
        .iter()
        .map(|column| column.name.clone())
        .collect();
    let unique: Vec<_> = all.iter().filter(|name| is_unique(name)).cloned().collect();
    let example = |key: &str| {
        existing
            .samples
            .iter()
            .find_map(|hit| hit[key].as_str())
            .map(text)
    };
    match (template(existing, root, "_id", &unique), example("_id")) {
        (Some(format), _) if matches!(key, [only] if format == format!("{{{only}}}")) => {}
        (Some(format), _) => lines.push(format!("idFormat: {}", text(&format))),
        (None, Some(id)) => lines.push(format!(
            "# The index has ids such as {id}. If that is not the table's key, set idFormat."
        )),
        (None, None) => {}
    }
    match (
        template(existing, root, "_routing", &all),
        example("_routing"),
    ) {
        (Some(routing), _) => lines.push(format!("routing: {}", text(&routing))),
        (None, Some(route)) => lines.push(format!(
            "# To do: the index has routes such as {route}. Set routing."
        )),
        (None, None) => {}
    }
    lines
}

/// Entries for the index's own fields, and for no others.
pub fn entries(
    dialect: &dyn Dialect,
    root: &Table,
    relations: &[Relation],
    existing: &Existing,
) -> Vec<EntryText> {
    let mappings = existing
        .info
        .mappings
        .as_object()
        .cloned()
        .unwrap_or_default();
    let properties = &existing.info.mappings["properties"];
    let mut wanted: BTreeSet<_> = fields::mapped_paths(&mappings)
        .iter()
        .filter_map(|path| Some(path.split('.').next()?.to_owned()))
        .collect();
    // With `dynamic: false`, documents can have fields that the mappings do not.
    wanted.extend(
        existing
            .samples
            .iter()
            .filter_map(|hit| hit["_source"].as_object())
            .flat_map(|source| source.keys().cloned()),
    );
    let (lines, others) = outputs(dialect, root, wanted.iter());
    let mut first = EntryText::root(root);
    first.lines.extend(addressing(existing, root));
    if lines.is_empty() {
        first.lines.push(format!(
            "columns: [{}]",
            list(root.key().unwrap_or_default().iter().map(|name| text(name)))
        ));
    }
    first.lines.extend(lines);
    let (mut entries, mut unknown, mut taken) =
        (Vec::new(), Vec::new(), BTreeSet::from(["root".to_owned()]));
    for field in others {
        let name = free_name(field, &mut taken);
        let mut candidates: Vec<_> = relations
            .iter()
            .filter_map(|relation| Some((rest_of(field, relation, root)?, relation)))
            .collect();
        candidates.sort_by_key(|(rest, _)| rest.len());
        match candidates.iter().find_map(|(rest, relation)| {
            entry_for(dialect, field, &properties[field], relation, rest, &name)
        }) {
            Some(entry) => entries.push(entry),
            None => unknown.push(field),
        }
    }
    note_unknown(&mut first, &unknown);
    if !existing.secret_fields.is_empty() {
        let names = list(existing.secret_fields.iter().map(|path| text(path)));
        first.lines.push(format!(
            "# These fields of the index look like secrets, and are left out: {names}"
        ));
    }
    entries.insert(0, first);
    entries
}
