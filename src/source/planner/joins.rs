//! Which columns join two tables: as given, or by their one foreign key.

use std::collections::BTreeMap;

use crate::{
    api::Reason,
    fault::{Fault, Result},
    source::{schema::Table, text::list},
};

/// Column names as `(own, other)`.
pub type Pairs = (Vec<String>, Vec<String>);

/// Those between the two, in either direction.
fn foreign_keys(own: &Table, other: &Table, on_partitions: bool) -> Vec<Pairs> {
    let keys = |from: &Table, to: &Table| -> Vec<Pairs> {
        let pointing = from
            .foreign_keys
            .iter()
            .filter(|key| key.target == to.name && key.is_on_a_partition == on_partitions);
        pointing
            .map(|key| (key.columns.clone(), key.target_columns.clone()))
            .collect()
    };
    let mut found = keys(own, other);
    found.extend(
        keys(other, own)
            .into_iter()
            .map(|(theirs, ours)| (ours, theirs)),
    );
    found.sort();
    found.dedup();
    found
}

/// Whether a side of a join is an expression. A plain word that names no column is a slip, and is told as one.
pub fn is_expression(table: &Table, written: &str) -> bool {
    table.column(written).is_none() && !written.chars().all(|c| c.is_alphanumeric() || c == '_')
}

pub fn pairs(
    own: &Table,
    other: &Table,
    given: Option<&BTreeMap<String, String>>,
    key: &str,
) -> Result<Pairs> {
    if let Some(given) = given {
        return Ok(given.clone().into_iter().unzip());
    }
    let mut candidates = foreign_keys(own, other, false);
    if candidates.is_empty() {
        candidates = foreign_keys(own, other, true);
    }
    let (own, other) = (&own.name, &other.name);
    match candidates.len() {
        1 => Ok(candidates.remove(0)),
        0 => Err(Fault::new(
            Reason::InvalidJoin,
            format!(
                "no foreign key links {own} and {other}; add {key}: {{column of {own}: column of {other}}}"
            ),
        )),
        _ => {
            let spell = |(ours, theirs): &Pairs| {
                let pairs = ours
                    .iter()
                    .zip(theirs)
                    .map(|(ours, theirs)| format!("{ours}: {theirs}"));
                format!("{key}: {{{}}}", list(pairs))
            };
            let choices = candidates
                .iter()
                .map(spell)
                .collect::<Vec<_>>()
                .join(" or ");
            Err(Fault::new(
                Reason::InvalidJoin,
                format!("the join of {own} to {other} is ambiguous; add {choices}"),
            ))
        }
    }
}
