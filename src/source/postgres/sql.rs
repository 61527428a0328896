//! Quoting, so that users' text stays text.

use crate::document::plan::{Clock, Column, TableName};

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Reads the same whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    let quoted = text.replace('\'', "''");
    if quoted.contains('\\') { format!("E'{}'", quoted.replace('\\', "\\\\")) } else { format!("'{quoted}'") }
}

/// Code for a DO statement, in dollar quotes if that is safe, since they are easier to read.
pub fn block(code: &str) -> String {
    if code.contains('$') { literal(code) } else { format!("$${code}$$") }
}

pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

pub fn identifiers(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list(names.into_iter().map(|name| identifier(name.as_ref())))
}

pub fn names(columns: &[Column]) -> String {
    identifiers(columns.iter().map(|column| &column.name))
}

/// For the side of a join that is searched. Its own collation is the one that its index has.
pub fn collated(columns: &[Column]) -> String {
    collated_as(columns.iter().map(|column| identifier(&column.name)), columns)
}

pub fn collated_as(values: impl Iterator<Item = String>, columns: &[Column]) -> String {
    list(values.zip(columns).map(|(value, column)| match &column.collation {
        Some(collation) => format!("{value} collate {collation}"),
        None => value,
    }))
}

pub fn texts(columns: &[Column]) -> String {
    list(columns.iter().map(|column| format!("{}::text", identifier(&column.name))))
}

/// Aliases such as `"ip:k1", "ip:k2"`, which no column that a person named will shadow.
pub fn aliases(stem: &str, count: usize) -> String {
    list((1..=count).map(|n| format!("\"ip:{stem}{n}\"")))
}

/// Keys arrive as one text array for each column, and PostgreSQL gives them their types.
pub fn unnest(columns: &[Column]) -> String {
    let arrays = columns.iter().zip(1..).map(|(column, n)| format!("${n}::text[]::{}[]", column.ty.sql));
    format!("unnest({})", list(arrays))
}

impl TableName {
    pub fn sql(&self) -> String {
        format!("{}.{}", identifier(&self.schema), identifier(&self.name))
    }
}

impl Clock {
    /// Its name among the recorded times, the same in every revision.
    pub fn name(&self) -> String {
        format!("{}.{}", self.table.sql(), identifier(&self.column.name))
    }

    pub fn store(schema: &str) -> TableName {
        TableName { schema: schema.into(), name: "changed_at".into() }
    }
}
