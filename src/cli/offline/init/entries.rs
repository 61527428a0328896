//! The text of a starter spec's entries, and the entries that follow from foreign keys alone.

use std::collections::BTreeSet;

use super::{
    names,
    relations::{Link, Relation},
    yaml,
};
use crate::source::schema::Table;

/// The name of the first entry.
pub const ROOT_NAME: &str = "root";

/// One item of `tables`, as text.
pub struct EntryText {
    name: String,
    /// The comment that follows the name.
    comment: &'static str,
    /// The lines below the name, without their indentation.
    pub lines: Vec<String>,
}

impl EntryText {
    /// Begins the root's entry, which has no fields yet.
    pub fn root(table: &Table, query: Option<&str>) -> Self {
        let lines = match query {
            Some(query) => yaml::text_block("query", query),
            None => vec![format!("table: {}", table_name(table))],
        };
        Self {
            name: ROOT_NAME.into(),
            comment: "one row, one document",
            lines,
        }
    }

    /// Begins the entry that joins a related table. The entry has no shape and no fields yet.
    pub fn joining(relation: &Relation, name: &str, comment: &'static str) -> Self {
        let mut lines = vec![format!("table: {}", table_name(relation.table))];
        if let Link::Through { junction, near_key } = relation.link {
            let table = table_name(junction);
            let join = yaml::inline_map(&near_key.columns, &near_key.target_columns);
            lines.push(format!("through: {{table: {table}, join: {join}}}"));
        }
        let join = yaml::inline_map(relation.own_columns, relation.parent_columns);
        lines.push(format!("join: {join}"));

        Self {
            name: name.into(),
            comment,
            lines,
        }
    }

    pub fn render(&self) -> String {
        let name = yaml::scalar(&self.name);
        let mut text = format!("    - name: {name}   # {}\n", self.comment);
        for line in &self.lines {
            let margin = if line.is_empty() { "" } else { "      " };
            text += &format!("{margin}{line}\n");
        }
        text
    }
}

/// Returns the root's entry and one for every relation, each with all its columns.
pub fn for_all_relations(
    mut root_entry: EntryText,
    root: &Table,
    relations: &[Relation],
) -> Vec<EntryText> {
    root_entry.lines.push(columns_line(root, &[]));

    // An entry's name becomes a field beside the root's columns.
    let mut taken: BTreeSet<String> = root
        .columns
        .iter()
        .map(|column| column.name.clone())
        .collect();
    taken.insert(ROOT_NAME.into());

    let mut entries = vec![root_entry];
    for relation in relations {
        let name = names::take_free_name(&relation.name, &mut taken);
        entries.push(for_relation(relation, &name));
    }
    entries
}

fn for_relation(relation: &Relation, name: &str) -> EntryText {
    let mut entry = EntryText::joining(relation, name, comment_on(&relation.link));
    if let Link::Referenced {
        key_to_parent: Some(key),
    } = relation.link
    {
        let ancestors = yaml::inline_map(&key.target_columns, &key.columns);
        entry.lines.push("# shape: List".into());
        entry.lines.push(format!("# ancestors: {ancestors}"));
    }
    if relation.is_a_list() {
        entry.lines.push("shape: List".into());
    }
    entry
        .lines
        .push(columns_line(relation.table, relation.redundant_columns()));
    entry
}

fn comment_on(link: &Link) -> &'static str {
    match link {
        Link::Referenced {
            key_to_parent: None,
        } => "one row, or null; shape: Flat would put its fields in the document itself",
        Link::Referenced {
            key_to_parent: Some(_),
        } => "one row of a tree; the two commented lines would give it with all the rows above it",
        Link::One => "one row, or null",
        Link::Many => "all its rows; see orderBy, limit, where and aggregates",
        Link::Through { .. } => "many to many",
    }
}

/// Returns the line that lists a table's columns. Columns that look secret are only named in a
/// comment. The `redundant` columns are listed only if no other column is left.
fn columns_line(table: &Table, redundant: &[String]) -> String {
    let mut listed = Vec::new();
    let mut secret = Vec::new();
    for column in &table.columns {
        if redundant.contains(&column.name) {
            continue;
        }
        if names::looks_secret(&column.name) {
            secret.push(&column.name);
        } else {
            listed.push(&column.name);
        }
    }
    if listed.is_empty() {
        listed.extend(redundant);
    }

    let mut line = format!("columns: [{}]", yaml::scalars(listed));
    if !secret.is_empty() {
        line += &format!("   # left out: {}", yaml::scalars(secret));
    }
    line
}

fn table_name(table: &Table) -> String {
    if table.is_in_default_schema {
        yaml::scalar(&table.name.name)
    } else {
        yaml::scalar(&table.name.to_string())
    }
}
