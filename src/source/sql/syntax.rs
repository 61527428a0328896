//! The smallest pieces of a statement, as one dialect words them.

use super::tokens::Lexer;
use crate::document::plan::{Column, Node, TableName};

pub trait Syntax {
    fn lexer(&self) -> &'static Lexer;

    /// Quotes a name.
    fn identifier(&self, name: &str) -> String;

    /// Returns a table's quoted name, with its schema.
    fn table(&self, table: &TableName) -> String;

    /// Returns what stands in a FROM clause for all the rows of a node's table, view or query.
    fn rows_of(&self, node: &Node) -> String {
        match node.query() {
            Some(query) => format!("{query} as {}", self.identifier(&node.table.name)),
            None => self.table(&node.table),
        }
    }

    /// Returns the column's quoted name, or the expression that stands in its place in a join.
    fn column(&self, column: &Column) -> String;

    /// Returns SQL for the column's value as a part of a key.
    fn key_text(&self, column: &Column) -> String;

    /// Returns SQL for a part of a key that tells null from every text. See `Key::of_nullable`.
    fn nullable(&self, column: &Column) -> String;

    fn key_texts(&self, columns: &[Column]) -> Vec<String> {
        columns.iter().map(|column| self.key_text(column)).collect()
    }

    /// Returns an alias of our own, which no column that a person named will shadow.
    fn alias(&self, name: &str) -> String {
        self.identifier(&format!("ip:{name}"))
    }

    /// Returns the column with the position of the key that a row matched, counted from 1.
    fn position(&self) -> String {
        self.alias("n")
    }

    /// Returns the column that holds the value of a node's reference at this position.
    fn reference(&self, position: usize) -> String {
        self.alias(&format!("r{position}"))
    }
}
