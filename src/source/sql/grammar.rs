//! What `inference` needs to know of a dialect in order to read its queries.

use sqlparser::dialect::Dialect;

use super::tokens::Lexer;
use crate::{document::plan::ClockReading, source::schema::TableColumn};

pub struct Grammar {
    pub lexer: &'static Lexer,
    pub parser: &'static (dyn Dialect + Sync),
    /// Rewords what the server accepts and the parser does not, with no change to the meaning.
    pub reword: fn(&str) -> String,
    /// Quotes a name.
    pub identifier: fn(&str) -> String,
    /// Whether names are equal in any letter case. Otherwise a name without quotes is folded to
    /// lower case, and names must then be the same.
    pub ignores_case: bool,
    /// The functions that may be the clock's side of a comparison.
    pub clock_functions: &'static [ClockFunction],
    /// The functions that give null if any argument is null, with spaces between their names.
    pub strict_functions: &'static str,
    /// Tells how a column's values compare.
    pub comparison: fn(&TableColumn) -> Comparison,
}

pub struct ClockFunction {
    pub name: &'static str,
    /// What the function gives if it has no argument. An argument is a number of digits.
    pub reading: ClockReading,
    /// Whether it is a keyword, which can stand without parentheses.
    pub is_keyword: bool,
}

impl ClockFunction {
    pub const fn call(name: &'static str, reading: ClockReading) -> Self {
        Self {
            name,
            reading,
            is_keyword: false,
        }
    }

    pub const fn keyword(name: &'static str, reading: ClockReading) -> Self {
        Self {
            name,
            reading,
            is_keyword: true,
        }
    }
}

/// How the values of a column or an expression compare.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// Values of one class agree on what is equal, so that `a = b` and `b = c` give `a = c`. This
    /// is `None` if the class is not known.
    pub class: Option<String>,
    /// Whether two equal values can be told apart, as `a` and `A` can where case is ignored.
    pub is_loose: bool,
    /// Whether a cast to the type `text` changes nothing.
    pub is_text: bool,
}
