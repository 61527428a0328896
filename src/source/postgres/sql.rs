//! Quoting, so that users' text stays text.

use super::expressions::tokens::LEXER;
pub use crate::source::text::{list, where_clause};
use crate::{
    api::digest,
    document::plan::{ChangedAtColumn, Column, JoinExpression, TableName},
    source::sql::{syntax::Syntax, tokens::Lexer},
};

/// PostgreSQL's wording for the outlines in `source::sql`.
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

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Reads the same whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    let quoted = text.replace('\'', "''");
    if quoted.contains('\\') {
        format!("E'{}'", quoted.replace('\\', "\\\\"))
    } else {
        format!("'{quoted}'")
    }
}

/// Code for a DO statement, in dollar quotes if that is safe, since they are easier to read.
pub fn block(code: &str) -> String {
    if code.contains('$') {
        literal(code)
    } else {
        format!("$${code}$$")
    }
}

pub fn identifiers(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list(names.into_iter().map(|name| identifier(name.as_ref())))
}

pub fn names(columns: &[Column]) -> String {
    list(columns.iter().map(Column::sql))
}

/// For the side of a join that is searched. Its own collation is the one that its index has.
pub fn collated(columns: &[Column]) -> String {
    collated_as(columns.iter().map(Column::sql), columns)
}

pub fn collated_as(values: impl Iterator<Item = String>, columns: &[Column]) -> String {
    list(
        values
            .zip(columns)
            .map(|(value, column)| column.collate(value)),
    )
}

/// Returns SQL for the value in a part of a key that `Syntax::nullable` has made.
pub fn from_nullable(part: &str, column: &Column) -> String {
    column.collate(format!(
        "substr(nullif({part}, ''), 2)::{}",
        column.ty.cast()
    ))
}

/// Aliases such as `"ip:k1", "ip:k2"`, which no column that a person named will shadow.
pub fn aliases(stem: &str, count: usize) -> String {
    list(each_alias(stem, count))
}

pub fn each_alias(stem: &str, count: usize) -> Vec<String> {
    (1..=count).map(|n| format!("\"ip:{stem}{n}\"")).collect()
}

/// Keys arrive as one text array for each column, and PostgreSQL gives them their types.
pub fn unnest(columns: &[Column]) -> String {
    let arrays = columns
        .iter()
        .zip(1..)
        .map(|(column, n)| format!("${n}::text[]::{}[]", column.ty.sql));
    format!("unnest({})", list(arrays))
}

impl Column {
    pub(super) fn sql(&self) -> String {
        self.computed
            .as_ref()
            .map_or_else(|| identifier(&self.name), |computed| computed.marked())
    }

    pub(super) fn collate(&self, value: String) -> String {
        match &self.collation {
            Some(collation) => format!("{value} collate {collation}"),
            None => value,
        }
    }
}

impl JoinExpression {
    /// One that can fail follows a comment, by which `failing_joins` finds it in a statement.
    pub(super) fn marked(&self) -> String {
        match self.can_fail {
            true => format!(
                "/*ip:{}*/{}",
                digest(&(&self.table, &self.sql), 12),
                self.sql
            ),
            false => self.sql.clone(),
        }
    }
}

impl TableName {
    pub(super) fn sql(&self) -> String {
        format!("{}.{}", identifier(&self.schema), identifier(&self.name))
    }
}

impl ChangedAtColumn {
    /// Its name among the recorded times, the same in every revision.
    pub(super) fn name(&self) -> String {
        format!("{}.{}", self.table.sql(), identifier(&self.column.name))
    }

    pub(super) fn store(schema: &str) -> TableName {
        TableName {
            schema: schema.into(),
            name: "changed_at".into(),
        }
    }
}
