//! Decides which columns join two tables: those that the spec gives, or else those of the one
//! foreign key between the tables.

use std::collections::BTreeMap;

use super::expressions::{ExpressionKey, ExpressionSite};
use crate::{
    document::rules::ONE_ROOT,
    source::{schema::Table, text::list},
};

/// A table on one side of a join.
#[derive(Clone, Copy)]
pub(super) struct JoinedTable<'a> {
    /// The name that the spec uses for the table.
    pub written: &'a str,
    pub table: &'a Table,
}

impl<'a> JoinedTable<'a> {
    /// Returns the site of an expression on this side, which can read only the table.
    pub fn site(self) -> ExpressionSite<'a> {
        ExpressionSite::of_table(self.written)
    }
}

/// The column names or expressions of a join. Each of `own` must equal the one at the same position
/// in `other`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JoinNames {
    pub own: Vec<String>,
    pub other: Vec<String>,
}

/// Where a foreign key is declared.
#[derive(Clone, Copy, PartialEq)]
enum DeclaredOn {
    Table,
    Partition,
}

/// Returns true if a side of a join is an expression. A plain word that names no column is not one,
/// so that it is reported as a misspelt column.
pub fn is_expression(table: &Table, written: &str) -> bool {
    let is_plain_word = written
        .chars()
        .all(|character| character.is_alphanumeric() || character == '_');
    !is_plain_word && table.column(written).is_none()
}

/// Returns the names by which two tables are joined. The error says what to write under `key`.
pub(super) fn names(
    own: &Table,
    other: &Table,
    given: Option<&BTreeMap<String, String>>,
    key: ExpressionKey,
) -> Result<JoinNames, String> {
    if let Some(given) = given {
        return Ok(JoinNames {
            own: given.keys().cloned().collect(),
            other: given.values().cloned().collect(),
        });
    }

    let mut candidates = foreign_keys_between(own, other, DeclaredOn::Table);
    if candidates.is_empty() {
        candidates = foreign_keys_between(own, other, DeclaredOn::Partition);
    }

    let has_no_keys = own.is_derived() || other.is_derived();
    let own = &own.name;
    let other = &other.name;
    let fix = format!("add {key}: {{column of {own}: column of {other}}}");
    let fix_or_union = format!(
        "to put its rows in the documents of {other}, {fix}. If they are meant as documents of their own: {ONE_ROOT}"
    );
    match candidates.len() {
        1 => Ok(candidates.remove(0)),
        0 if has_no_keys => Err(format!(
            "a view or a query has no foreign keys; {fix_or_union}"
        )),
        0 => Err(format!(
            "no foreign key links {own} and {other}; {fix_or_union}"
        )),
        _ => {
            let choices: Vec<String> = candidates.iter().map(|join| as_yaml(join, key)).collect();
            Err(format!(
                "the join of {own} to {other} is ambiguous; add {}",
                choices.join(" or ")
            ))
        }
    }
}

/// Returns the joins that the foreign keys between two tables make, in either direction.
fn foreign_keys_between(own: &Table, other: &Table, declared_on: DeclaredOn) -> Vec<JoinNames> {
    let on_partition = declared_on == DeclaredOn::Partition;

    let mut joins = Vec::new();
    for key in &own.foreign_keys {
        if key.target == other.name && key.is_on_a_partition == on_partition {
            joins.push(JoinNames {
                own: key.columns.clone(),
                other: key.target_columns.clone(),
            });
        }
    }
    for key in &other.foreign_keys {
        if key.target == own.name && key.is_on_a_partition == on_partition {
            joins.push(JoinNames {
                own: key.target_columns.clone(),
                other: key.columns.clone(),
            });
        }
    }

    joins.sort();
    joins.dedup();
    joins
}

/// Writes a join as the user would put it in the spec, such as `join: {product_id: id}`.
fn as_yaml(join: &JoinNames, key: ExpressionKey) -> String {
    let pairs = join.own.iter().zip(&join.other);
    let pairs = list(pairs.map(|(own, other)| format!("{own}: {other}")));
    format!("{key}: {{{pairs}}}")
}
