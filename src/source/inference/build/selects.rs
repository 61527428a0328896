//! Builds one SELECT: its outputs, and the parts into which its rows fall.

use std::{collections::BTreeSet, ops::ControlFlow};

use sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, Ident, NamedWindowExpr, OrderBy, Query, SelectItem,
    SelectItemQualifiedWildcardKind, Visit, Visitor, WindowType,
};

use super::{
    builder::{Builder, Built, Refusal},
    scope::{Columns, Level, NamedValue, Names, Scope},
};
use crate::source::inference::{
    model::{Condition, ItemColumn, Partitioning, Relation, Select},
    syntax,
    value::Value,
};

impl Builder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: Option<&OrderBy>,
        outer: &Scope,
    ) -> Result<Built, Refusal> {
        let mut subqueries = Vec::new();
        let (from, names) = self.whole_from(&select.from, outer, &mut subqueries)?;
        let scope = outer.with(Level::Columns(&names));

        let filter = match &select.selection {
            Some(condition) => self.condition(condition, &scope)?,
            None => Condition::default(),
        };

        let clauses = OtherClauses { select, order_by };
        subqueries.extend(self.scan(&clauses, &scope, &BTreeSet::new())?);

        let mut outputs = self.outputs(select, &names, &scope);
        let calls = self.calls_in(&clauses);
        let grouping = self.grouping_of(select, &calls);
        if grouping == Grouping::SeveralWays {
            // A value is then null in the rows that total over it, and those rest on other groups.
            for output in &mut outputs.known {
                output.value = None;
            }
        }

        let is_distinct = !matches!(select.distinct, None | Some(Distinct::All));
        let built = Select {
            from,
            filter,
            partitioning: self.partitioning(select, grouping, &calls, &outputs, &scope),
            merges_rows: grouping != Grouping::None || is_distinct || !calls.windows.is_empty(),
            outputs: outputs
                .known
                .iter()
                .map(|output| output.value.clone())
                .collect(),
            subqueries,
        };
        Ok(Built {
            relation: Relation::Select(Box::new(built)),
            columns: outputs
                .known
                .iter()
                .map(|output| self.column_of(output))
                .collect(),
            has_unknown_columns: outputs.has_unknown,
        })
    }

    fn outputs(&self, select: &ast::Select, names: &Names, scope: &Scope) -> Columns {
        let mut outputs = Columns::default();
        for item in &select.projection {
            let (expression, alias) = match item {
                SelectItem::UnnamedExpr(expression) => (expression, own_name(expression)),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
                star => {
                    match self.columns_of_star(star, names) {
                        Some(columns) => {
                            outputs.known.extend_from_slice(&columns.known);
                            outputs.has_unknown |= columns.has_unknown;
                        }
                        None => outputs.has_unknown = true,
                    }
                    continue;
                }
            };
            let name = alias.map(|alias| syntax::name(self.grammar, alias));
            outputs.known.push(NamedValue {
                name: name.unwrap_or_default(),
                value: self.value(expression, scope),
            });
        }
        outputs
    }

    fn columns_of_star<'n>(&self, star: &SelectItem, names: &'n Names) -> Option<&'n Columns> {
        match star {
            SelectItem::Wildcard(_) => Some(&names.columns),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                let parts = syntax::name_parts(self.grammar, name);
                match names.tables_named(self.grammar, &parts)[..] {
                    [table] => Some(&table.columns),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn column_of(&self, output: &NamedValue) -> ItemColumn {
        let mut column = ItemColumn {
            name: output.name.clone(),
            is_null: output.value == Some(Value::Null),
            ..ItemColumn::default()
        };
        match &output.value {
            Some(value) => column.comparison = self.model.comparison(value),
            None => column.comparison.is_loose = true,
        }
        column
    }

    fn grouping_of(&self, select: &ast::Select, calls: &Calls) -> Grouping {
        let GroupByExpr::Expressions(keys, modifiers) = &select.group_by else {
            return Grouping::SeveralWays;
        };
        let is_a_set_of_groupings = |key: &Expr| match key {
            Expr::GroupingSets(_) | Expr::Cube(_) | Expr::Rollup(_) => true,
            Expr::Tuple(keys) => keys.is_empty(),
            Expr::Function(function) => {
                let name = syntax::function_name(self.grammar, &function.name);
                name == "rollup" || name == "cube"
            }
            _ => false,
        };

        if !modifiers.is_empty() || keys.iter().any(is_a_set_of_groupings) {
            Grouping::SeveralWays
        } else if !keys.is_empty() {
            Grouping::ByKeys
        } else if calls.has_aggregate || select.having.is_some() {
            Grouping::AllRows
        } else {
            Grouping::None
        }
    }

    /// A value that GROUP BY allows in the select list is the same in all the rows of a group, so
    /// groups need no list. A value must be in the PARTITION BY of every window, though.
    fn partitioning(
        &self,
        select: &ast::Select,
        grouping: Grouping,
        calls: &Calls,
        outputs: &Columns,
        scope: &Scope,
    ) -> Partitioning {
        if matches!(grouping, Grouping::AllRows | Grouping::SeveralWays) {
            return Partitioning::By(Vec::new());
        }

        let mut lists: Vec<&[Expr]> = Vec::new();
        for window in &calls.windows {
            lists.push(self.partition_of(window, select));
        }
        if let Some(Distinct::On(keys)) = &select.distinct {
            lists.push(keys);
        }

        let mut common: Option<Vec<Value>> = None;
        for list in lists {
            let keys = list.iter();
            let mut values: Vec<Value> = keys
                .filter_map(|key| self.partition_key(key, outputs, scope))
                .collect();
            if let Some(earlier) = &common {
                values.retain(|value| earlier.contains(value));
            }
            common = Some(values);
        }
        match common {
            Some(values) => Partitioning::By(values),
            None => Partitioning::ByAnyOutput,
        }
    }

    /// Returns the PARTITION BY of a window, which it may have from a window that it names.
    fn partition_of<'q>(&self, window: &'q WindowType, select: &'q ast::Select) -> &'q [Expr] {
        let mut name = match window {
            WindowType::WindowSpec(spec) => match &spec.window_name {
                Some(name) => name,
                None => return &spec.partition_by,
            },
            WindowType::NamedWindow(name) => name,
        };

        // Each turn goes on to another definition, so more turns than that would be a circle.
        for _ in &select.named_window {
            let wanted = syntax::name(self.grammar, name);
            let mut definitions = select.named_window.iter();
            let found = definitions.find(|window| syntax::name(self.grammar, &window.0) == wanted);
            name = match found.map(|window| &window.1) {
                Some(NamedWindowExpr::NamedWindow(name)) => name,
                Some(NamedWindowExpr::WindowSpec(spec)) => match &spec.window_name {
                    Some(name) => name,
                    None => return &spec.partition_by,
                },
                None => break,
            };
        }
        &[]
    }

    /// Returns the value of a key of PARTITION BY or DISTINCT ON. A bare name can stand for a
    /// column or for an output there, so it is understood only if the two agree.
    fn partition_key(&self, key: &Expr, outputs: &Columns, scope: &Scope) -> Option<Value> {
        let value = self.value(key, scope)?;
        if let Expr::Identifier(name) = syntax::without_parentheses(key) {
            let namesakes = outputs.named(self.grammar, &syntax::name(self.grammar, name));
            if namesakes
                .iter()
                .any(|output| output.value.as_ref() != Some(&value))
            {
                return None;
            }
        }
        Some(value)
    }

    fn calls_in(&self, clauses: &OtherClauses) -> Calls {
        let mut finder = CallFinder {
            builder: self,
            depth: 0,
            calls: Calls::default(),
        };
        let _ = clauses.visit(&mut finder);
        finder.calls
    }
}

/// The clauses of a SELECT that can have expressions, other than FROM and WHERE.
struct OtherClauses<'q> {
    select: &'q ast::Select,
    order_by: Option<&'q OrderBy>,
}

impl Visit for OtherClauses<'_> {
    fn visit<V: Visitor>(&self, visitor: &mut V) -> ControlFlow<V::Break> {
        self.select.distinct.visit(visitor)?;
        self.select.projection.visit(visitor)?;
        self.select.group_by.visit(visitor)?;
        self.select.having.visit(visitor)?;
        self.select.named_window.visit(visitor)?;
        match self.order_by {
            Some(order_by) => order_by.visit(visitor),
            None => ControlFlow::Continue(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    None,
    ByKeys,
    /// An aggregate with no GROUP BY.
    AllRows,
    /// ROLLUP, CUBE or GROUPING SETS.
    SeveralWays,
}

/// The calls in a SELECT that read other rows than the one at hand.
#[derive(Default)]
struct Calls {
    has_aggregate: bool,
    windows: Vec<WindowType>,
}

struct CallFinder<'b, 'a> {
    builder: &'b Builder<'a>,
    /// How many subqueries lie around the part that is being visited.
    depth: usize,
    calls: Calls,
}

impl Visitor for CallFinder<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if let Expr::Function(function) = expression
            && self.depth == 0
        {
            let name = syntax::function_name(self.builder.grammar, &function.name);
            match &function.over {
                Some(window) => self.calls.windows.push(window.clone()),
                None => self.calls.has_aggregate |= self.builder.facts.aggregates.contains(&name),
            }
        }
        ControlFlow::Continue(())
    }
}

/// Returns the name that an output without an alias has, if it is a column.
fn own_name(expression: &Expr) -> Option<&Ident> {
    match syntax::without_parentheses(expression) {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    }
}
