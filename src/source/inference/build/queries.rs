//! Builds a query as a whole: its CTEs, its set operations and its limit.

use sqlparser::ast::{Cte, Query, SetExpr, SetOperator, SetQuantifier, TableAlias};

use super::{
    builder::{Builder, Built, Refusal},
    scope::{Level, Recursion, Scope},
};
use crate::source::inference::{
    model::{ItemColumn, ItemKind, Relation},
    syntax,
    value::ItemId,
};

/// An item, and whether it may have more columns than are known.
pub(super) struct AddedItem {
    pub item: ItemId,
    pub has_unknown_columns: bool,
}

impl Builder<'_> {
    pub(super) fn query(&mut self, query: &Query, outer: &Scope) -> Result<Built, Refusal> {
        self.go_deeper()?;
        let scope = outer.with(ctes_of(query));
        let mut built = match &*query.body {
            SetExpr::Select(select) => self.select(select, query.order_by.as_ref(), &scope)?,
            body => self.query_body(body, &scope)?,
        };
        self.nesting -= 1;

        if is_limited(query) {
            built.relation = Relation::Limited(Box::new(built.relation));
        }
        Ok(built)
    }

    /// Adds the item of a subquery, with the names that its alias gives to its columns.
    pub(super) fn add_subquery(
        &mut self,
        mut built: Built,
        alias: Option<&TableAlias>,
    ) -> Result<AddedItem, Refusal> {
        self.rename_columns(&mut built, alias);
        Ok(AddedItem {
            item: self.add_item(ItemKind::Subquery(built.relation), built.columns)?,
            has_unknown_columns: built.has_unknown_columns,
        })
    }

    /// Adds the item for a name in a FROM clause, if that name is a CTE's.
    pub(super) fn add_cte(
        &mut self,
        name: &str,
        scope: &Scope,
    ) -> Result<Option<AddedItem>, Refusal> {
        for scope in scope.outwards() {
            match scope.level {
                Level::Recursion(recursion) if self.is_same_name(&recursion.name, name) => {
                    return self.add_earlier_rows(recursion).map(Some);
                }
                Level::Ctes { ctes, is_recursive } => {
                    let Some(position) = self.position_of_cte(ctes, name) else {
                        continue;
                    };
                    let cte = &ctes[position];
                    if is_recursive {
                        return self.add_recursive_cte(cte, scope).map(Some);
                    }

                    // Without RECURSIVE, a CTE sees only the CTEs before it.
                    let level = Level::Ctes {
                        ctes: &ctes[..position],
                        is_recursive,
                    };
                    let built = self.query(&cte.query, &Scope { level, ..*scope })?;
                    return self.add_subquery(built, Some(&cte.alias)).map(Some);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn query_body(&mut self, body: &SetExpr, scope: &Scope) -> Result<Built, Refusal> {
        match body {
            SetExpr::Select(select) => self.select(select, None, scope),
            SetExpr::Query(query) => self.query(query, scope),
            SetExpr::SetOperation {
                left,
                op,
                set_quantifier,
                right,
            } => {
                let left = self.query_body(left, scope)?;
                let right = self.query_body(right, scope)?;
                Ok(set_operation(left, op, set_quantifier, right))
            }
            _ => Ok(Built::unknown()),
        }
    }

    /// Adds a CTE of a `WITH RECURSIVE`. Only one of the form `start UNION step` is understood to
    /// read itself.
    fn add_recursive_cte(&mut self, cte: &Cte, outer: &Scope) -> Result<AddedItem, Refusal> {
        let item = self.add_item(ItemKind::Unknown, Vec::new())?;
        let mut recursion = Recursion {
            name: syntax::name(self.grammar, &cte.alias.name),
            item,
            columns: None,
        };

        let query = &*cte.query;
        let (left, right, quantifier) = match &*query.body {
            SetExpr::SetOperation {
                left,
                op: SetOperator::Union,
                set_quantifier,
                right,
            } if query.with.is_none() && !is_limited(query) => (left, right, set_quantifier),
            _ => {
                let built = self.query(query, &outer.with(Level::Recursion(&recursion)))?;
                return self.add_cte_that_is_no_union(built, cte, item);
            }
        };

        self.go_deeper()?;
        let mut start = self.query_body(left, &outer.with(Level::Recursion(&recursion)))?;
        self.rename_columns(&mut start, Some(&cte.alias));
        let reads_in_start = self.reads_of_earlier_rows(item).len();
        recursion.columns = Some(start.columns.clone());
        let step = self.query_body(right, &outer.with(Level::Recursion(&recursion)))?;
        self.nesting -= 1;

        let has_unknown_columns = start.has_unknown_columns || step.has_unknown_columns;
        let reads = self.reads_of_earlier_rows(item);
        if reads.is_empty() {
            let union = set_operation(start, &SetOperator::Union, quantifier, step);
            return self.add_subquery(union, None);
        }

        self.model.items[item].columns = common_columns(start.columns, &step.columns);
        if let [earlier_rows] = reads[..]
            && reads_in_start == 0
            && !has_unknown_columns
        {
            self.model.items[item].kind = ItemKind::Recursive {
                start: start.relation,
                step: step.relation,
                earlier_rows,
            };
        }
        Ok(AddedItem {
            item,
            has_unknown_columns,
        })
    }

    /// `item` is what the CTE's own name has stood for while the CTE was built.
    fn add_cte_that_is_no_union(
        &mut self,
        mut built: Built,
        cte: &Cte,
        item: ItemId,
    ) -> Result<AddedItem, Refusal> {
        if !self.reads_of_earlier_rows(item).is_empty() {
            built.relation = Relation::Unknown;
        }
        self.add_subquery(built, Some(&cte.alias))
    }

    fn add_earlier_rows(&mut self, recursion: &Recursion) -> Result<AddedItem, Refusal> {
        let columns = recursion.columns.clone().unwrap_or_default();
        let item = self.add_item(ItemKind::EarlierRows(recursion.item), columns)?;
        Ok(AddedItem {
            item,
            has_unknown_columns: recursion.columns.is_none(),
        })
    }

    /// Returns the items by which a recursive CTE has read itself so far.
    fn reads_of_earlier_rows(&self, cte: ItemId) -> Vec<ItemId> {
        let items = &self.model.items;
        (cte..items.len())
            .filter(|&item| matches!(items[item].kind, ItemKind::EarlierRows(of) if of == cte))
            .collect()
    }

    fn rename_columns(&self, built: &mut Built, alias: Option<&TableAlias>) {
        let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) else {
            return;
        };
        if built.has_unknown_columns {
            built.relation.forget_outputs();
            built.columns = vec![ItemColumn::default(); alias.columns.len()];
        }
        for (column, given) in built.columns.iter_mut().zip(&alias.columns) {
            column.name = syntax::name(self.grammar, &given.name);
        }
    }

    fn position_of_cte(&self, ctes: &[Cte], name: &str) -> Option<usize> {
        ctes.iter().position(|cte| {
            let own_name = syntax::name(self.grammar, &cte.alias.name);
            self.is_same_name(&own_name, name)
        })
    }

    fn is_same_name(&self, one: &str, other: &str) -> bool {
        one == other || (self.grammar.ignores_case && one.eq_ignore_ascii_case(other))
    }
}

fn ctes_of(query: &Query) -> Level<'_> {
    match &query.with {
        Some(with) => Level::Ctes {
            ctes: &with.cte_tables,
            is_recursive: with.recursive,
        },
        None => Level::Nothing,
    }
}

fn is_limited(query: &Query) -> bool {
    query.limit_clause.is_some() || query.fetch.is_some()
}

fn set_operation(
    left: Built,
    operator: &SetOperator,
    quantifier: &SetQuantifier,
    right: Built,
) -> Built {
    let is_union = *operator == SetOperator::Union;
    let has_unknown_columns = left.has_unknown_columns
        || right.has_unknown_columns
        || left.columns.len() != right.columns.len();

    let mut relation = Relation::SetOperation {
        branches: vec![left.relation, right.relation],
        giving_branches: if *operator == SetOperator::Except {
            1
        } else {
            2
        },
        merges_rows: !is_union || *quantifier != SetQuantifier::All,
    };
    if has_unknown_columns {
        relation.forget_outputs();
    }
    Built {
        relation,
        columns: common_columns(left.columns, &right.columns),
        has_unknown_columns,
    }
}

/// Returns the columns of a set operation, given those of its two branches.
fn common_columns(mut left: Vec<ItemColumn>, right: &[ItemColumn]) -> Vec<ItemColumn> {
    for (column, other) in left.iter_mut().zip(right) {
        if other.is_null {
            continue;
        }
        if column.is_null {
            *column = ItemColumn {
                name: column.name.clone(),
                ..other.clone()
            };
            continue;
        }

        let class = &column.comparison.class;
        let has_one_class = class.is_some() && *class == other.comparison.class;
        column.is_converted |= other.is_converted || !has_one_class;
        column.comparison.is_loose |= other.comparison.is_loose;
        column.comparison.is_text &= other.comparison.is_text;
        if !has_one_class {
            column.comparison.class = None;
        }
    }
    left
}
