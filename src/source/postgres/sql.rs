//! The small pieces from which PostgreSQL's statements are written: quoted names and literals,
//! lists of columns, aliases and parameters.
//!
//! Every name and text that comes from a user goes through [`identifier`] or [`literal`], so that
//! PostgreSQL never takes it for SQL.

use super::expressions::tokens::LEXER;
pub use crate::source::text::{list, where_clause};
use crate::{
    api::digest,
    document::plan::{ChangedAtColumn, Column, JoinExpression, TableName},
    source::sql::{syntax::Syntax, tokens::Lexer},
};

/// PostgreSQL's wording for the outlines of statements in `source::sql`.
pub struct PostgresSyntax;

impl Syntax for PostgresSyntax {
    fn lexer(&self) -> &'static Lexer {
        &LEXER
    }

    fn identifier(&self, name: &str) -> String {
        identifier(name)
    }

    fn table(&self, table: &TableName) -> String {
        table.sql()
    }

    fn column(&self, column: &Column) -> String {
        column.sql()
    }

    fn key_text(&self, column: &Column) -> String {
        format!("{}::text", column.sql())
    }

    fn nullable(&self, column: &Column) -> String {
        format!("coalesce('=' || {}::text, '')", column.sql())
    }
}

/// Quotes a name.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes each name, and puts commas between the names.
pub fn identifiers(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list(names.into_iter().map(|name| identifier(name.as_ref())))
}

/// Quotes a text. The literal means the same whether `standard_conforming_strings` is on or off.
pub fn literal(text: &str) -> String {
    let escaped = text.replace('\'', "''");
    if escaped.contains('\\') {
        format!("E'{}'", escaped.replace('\\', "\\\\"))
    } else {
        format!("'{escaped}'")
    }
}

/// Quotes the code of a DO statement. Uses dollar quotes, which are easier to read, unless the code
/// has a dollar sign that could end them.
pub fn block(code: &str) -> String {
    if code.contains('$') {
        literal(code)
    } else {
        format!("$${code}$$")
    }
}

/// Lists the columns, each as its quoted name or as the expression that takes its place.
pub fn names(columns: &[Column]) -> String {
    list(columns.iter().map(Column::sql))
}

/// Lists the columns, each with the collation that the plan names for it.
///
/// Use this for the side of a join that is searched, since that side's index has that collation.
pub fn collated(columns: &[Column]) -> String {
    collated_as(columns.iter().map(Column::sql), columns)
}

/// Lists `values`, each with the collation of the column at the same position.
pub fn collated_as(values: impl Iterator<Item = String>, columns: &[Column]) -> String {
    let pairs = values.zip(columns);
    list(pairs.map(|(value, column)| column.collate(value)))
}

/// Returns SQL for the value in a part of a key that `Syntax::nullable` has made.
pub fn from_nullable(part: &str, column: &Column) -> String {
    let value = format!("substr(nullif({part}, ''), 2)::{}", column.ty.cast());
    column.collate(value)
}

/// Lists `count` aliases, such as `"ip:k1", "ip:k2"` for the stem `k`.
pub fn aliases(stem: &str, count: usize) -> String {
    list(each_alias(stem, count))
}

/// Returns `count` aliases, numbered from 1. Their prefix keeps a user's column from hiding them.
pub fn each_alias(stem: &str, count: usize) -> Vec<String> {
    (1..=count)
        .map(|number| format!("\"ip:{stem}{number}\""))
        .collect()
}

/// Returns a call of `unnest` that turns a statement's parameters into rows of `columns`.
///
/// Keys are sent as one text array for each column, and the casts give the texts their types.
pub fn unnest(columns: &[Column]) -> String {
    let mut arrays = Vec::new();
    for (column, number) in columns.iter().zip(1..) {
        arrays.push(format!("${number}::text[]::{}[]", column.ty.sql));
    }
    format!("unnest({})", list(arrays))
}

impl Column {
    /// Returns the column's quoted name, or the expression that takes the column's place.
    pub(super) fn sql(&self) -> String {
        match &self.computed {
            Some(expression) => expression.marked(),
            None => identifier(&self.name),
        }
    }

    /// Adds the column's collation to `value`, if the plan names one.
    pub(super) fn collate(&self, value: String) -> String {
        match &self.collation {
            Some(collation) => format!("{value} collate {collation}"),
            None => value,
        }
    }
}

impl JoinExpression {
    /// Returns the expression as statements have it. An expression that can fail follows a comment,
    /// by which `read::failing_joins` finds the expression in a statement.
    pub(super) fn marked(&self) -> String {
        if !self.can_fail {
            return self.sql.clone();
        }
        let mark = digest(&(&self.table, &self.sql), 12);
        format!("/*ip:{mark}*/{}", self.sql)
    }
}

impl TableName {
    /// Returns the table's quoted name, with its schema.
    pub(super) fn sql(&self) -> String {
        format!("{}.{}", identifier(&self.schema), identifier(&self.name))
    }
}

impl ChangedAtColumn {
    /// Returns the name under which the column's times are recorded. Every revision gets the same
    /// name, so revisions share the times.
    pub(super) fn name(&self) -> String {
        format!("{}.{}", self.table.sql(), identifier(&self.column.name))
    }

    /// Returns the table in the pipeline's own `schema` that holds the recorded times.
    pub(super) fn store(schema: &str) -> TableName {
        TableName {
            schema: schema.into(),
            name: "changed_at".into(),
        }
    }
}
