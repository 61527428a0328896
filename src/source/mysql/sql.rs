//! Small pieces of MySQL's SQL, with the quoting that keeps a user's text from being read as SQL.

use super::{expressions::tokens, types};
pub use crate::source::text::{list, where_clause};
use crate::{
    document::plan::{Column, Reference, TableName},
    source::sql::{syntax::Syntax, tokens::Lexer},
};

/// The column that holds the position of the key that a row matched, counted from 1.
pub const POSITION: &str = "`ip:n`";
/// A limit that is never reached. Without a limit, MySQL drops the order of a derived table.
pub const NO_LIMIT: u64 = u64::MAX;

/// MySQL's wording for the outlines in `source::sql`.
pub struct MySqlSyntax;

impl Syntax for MySqlSyntax {
    fn lexer(&self) -> &'static Lexer {
        &tokens::LEXER
    }

    fn identifier(&self, name: &str) -> String {
        identifier(name)
    }

    fn table(&self, name: &TableName) -> String {
        table(name)
    }

    fn column(&self, of: &Column) -> String {
        column(of)
    }

    fn key_text(&self, of: &Column) -> String {
        types::key_text(&of.ty, &column(of))
    }

    fn nullable(&self, of: &Column) -> String {
        format!("coalesce(concat('=', {}), '')", self.key_text(of))
    }
}

/// Quotes a name.
pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Quotes a text for a session without NO_BACKSLASH_ESCAPES, as all of our sessions are.
pub fn literal(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('\'', "''")
        .replace('\0', "\\0");
    format!("'{escaped}'")
}

/// Quotes a table's name, with its schema.
pub fn table(name: &TableName) -> String {
    format!("{}.{}", identifier(&name.schema), identifier(&name.name))
}

/// Returns the SQL for a column's value: its quoted name, or the expression that computes it.
pub fn column(column: &Column) -> String {
    match &column.computed {
        Some(computed) => computed.sql.clone(),
        None => identifier(&column.name),
    }
}

/// Returns the SQL for each column's value.
pub fn columns(columns: &[Column]) -> Vec<String> {
    columns.iter().map(column).collect()
}

/// Returns numbered names such as `` `ip:k1` ``, which no column that a person named will shadow.
pub fn aliases(stem: &str, count: usize) -> Vec<String> {
    (1..=count)
        .map(|number| format!("`ip:{stem}{number}`"))
        .collect()
}

/// Returns a select list that gives each value its name, as in `a as x, b as y`.
pub fn aliased(values: &[String], names: &[String]) -> String {
    let pairs = values.iter().zip(names);
    list(pairs.map(|(value, name)| format!("{value} as {name}")))
}

/// Returns a condition that compares two lists of values pair by pair, as in `a = x and b = y`.
pub fn equal(left: &[String], right: &[String]) -> String {
    let comparisons: Vec<_> = left
        .iter()
        .zip(right)
        .map(|(left, right)| format!("{left} = {right}"))
        .collect();
    comparisons.join(" and ")
}

/// Returns a join to follow a table in a FROM clause. The join adds no rows, but gives each
/// reference a column of its type.
pub fn placeholders(references: &[Reference]) -> String {
    if references.is_empty() {
        return String::new();
    }

    let mut definitions = Vec::new();
    for (position, reference) in references.iter().enumerate() {
        let name = MySqlSyntax.reference(position);
        let sql_type = if reference.ty.array {
            "json"
        } else {
            &reference.ty.sql
        };
        definitions.push(format!("{name} {sql_type} path '$'"));
    }

    let columns = list(definitions);
    format!(" left join json_table('[]', '$[*]' columns ({columns})) as `ip:none` on true")
}
