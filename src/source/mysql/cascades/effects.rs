//! Follows one foreign key's rule down through all the rules that it sets off.

use std::collections::BTreeMap;

use crate::source::mysql::catalog::table::{CascadeAction, CascadeRule};

/// What happens to a row.
#[derive(Clone, Copy, PartialEq)]
pub enum RowChange {
    Delete,
    /// The columns on one side of a foreign key get other values.
    Update,
}

/// For some columns of a table, the column of the event that has their value.
type KnownColumns<'a> = BTreeMap<&'a String, &'a String>;

/// What a rule does to some rows of its own table.
#[derive(Clone)]
pub struct Effect<'a> {
    pub rule: &'a CascadeRule,
    pub change: RowChange,
    pub known: KnownColumns<'a>,
}

impl Effect<'_> {
    /// Returns true if the rows are deleted, or if one of their columns that changes `is_watched`.
    pub fn touches(&self, is_watched: impl Fn(&String) -> bool) -> bool {
        self.change == RowChange::Delete || self.rule.key.columns.iter().any(is_watched)
    }

    /// Returns true if the change of these rows is one on which `rule` acts.
    fn sets_off(&self, rule: &CascadeRule) -> bool {
        rule.key.target == self.rule.table
            && self.touches(|column| rule.key.target_columns.contains(column))
    }

    fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self.rule, other.rule)
            && self.change == other.change
            && self.known == other.known
    }
}

/// Returns all that follows through the rule `first` when a row of its target is deleted, or when
/// the columns that the rule points at change.
pub fn effects_of<'a>(
    first: &'a CascadeRule,
    logged: RowChange,
    rules: &[&'a CascadeRule],
) -> Vec<Effect<'a>> {
    let target_columns = first.key.target_columns.iter();
    let in_the_event = target_columns.map(|name| (name, name)).collect();
    let Some(first_effect) = apply(first, logged, &in_the_event) else {
        return Vec::new();
    };

    // The list is its own queue. Rules can form a circle, so no effect is added twice.
    let mut effects = vec![first_effect];
    let mut next = 0;
    while let Some(cause) = effects.get(next).cloned() {
        for rule in rules {
            if cause.sets_off(rule)
                && let Some(effect) = apply(rule, cause.change, &cause.known)
                && !effects.iter().any(|found| found.is_same_as(&effect))
            {
                effects.push(effect);
            }
        }
        next += 1;
    }
    effects
}

/// Returns what a rule does after a change in its target, or `None` if the rule does nothing.
fn apply<'a>(
    rule: &'a CascadeRule,
    change_in_target: RowChange,
    known_in_target: &KnownColumns<'a>,
) -> Option<Effect<'a>> {
    let action = match change_in_target {
        RowChange::Delete => rule.on_delete?,
        RowChange::Update => rule.on_update?,
    };
    let change = match action {
        CascadeAction::Cascade => change_in_target,
        CascadeAction::SetNull => RowChange::Update,
    };

    let mut known = KnownColumns::new();
    for (own, target) in rule.key.columns.iter().zip(&rule.key.target_columns) {
        if let Some(event_column) = known_in_target.get(target) {
            known.insert(own, event_column);
        }
    }
    Some(Effect {
        rule,
        change,
        known,
    })
}
