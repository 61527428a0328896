//! Which columns join two tables: as given, or by their one foreign key.

use std::collections::BTreeMap;

use super::catalog::Table;
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

/// Column names as `(own, other)`.
pub type Pairs = (Vec<String>, Vec<String>);

pub fn pairs(own: &Table, other: &Table, given: Option<&BTreeMap<String, String>>, key: &str) -> Result<Pairs> {
    if let Some(given) = given {
        return Ok(given.clone().into_iter().unzip());
    }
    let keys = |from: &Table, to: &Table| -> Vec<Pairs> {
        let pointing = from.foreign_keys.iter().filter(|key| key.target == to.oid);
        pointing.map(|key| (key.columns.clone(), key.target_columns.clone())).collect()
    };
    let mut candidates = keys(own, other);
    candidates.extend(keys(other, own).into_iter().map(|(theirs, ours)| (ours, theirs)));
    candidates.sort();
    candidates.dedup();
    let (own, other) = (&own.name, &other.name);
    match candidates.len() {
        1 => Ok(candidates.remove(0)),
        0 => Err(Fault::new(
            Reason::InvalidJoin,
            format!("no foreign key links {own} and {other}; add {key}: {{column of {own}: column of {other}}}"),
        )),
        _ => {
            let spell = |(ours, theirs): &Pairs| {
                let pairs = ours.iter().zip(theirs).map(|(ours, theirs)| format!("{ours}: {theirs}"));
                format!("{key}: {{{}}}", super::sql::list(pairs))
            };
            let choices = candidates.iter().map(spell).collect::<Vec<_>>().join(" or ");
            Err(Fault::new(Reason::InvalidJoin, format!("the join of {own} to {other} is ambiguous; add {choices}")))
        }
    }
}
