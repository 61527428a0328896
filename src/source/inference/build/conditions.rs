//! Finds the equalities in a WHERE or an ON, and the subqueries in any expression.

use std::{collections::BTreeSet, ops::ControlFlow, ptr};

use sqlparser::ast::{BinaryOperator, Expr, InTarget, Query, Visit, Visitor};

use super::{
    builder::{Builder, Refusal},
    scope::Scope,
};
use crate::source::inference::{
    model::{Condition, Equality, Relation, Subquery},
    syntax::without_parentheses,
    value::Value,
};

/// The expressions for which false and null have the same effect, by their addresses.
type Terms = BTreeSet<*const Expr>;

impl Builder<'_> {
    pub(super) fn condition(&mut self, whole: &Expr, scope: &Scope) -> Result<Condition, Refusal> {
        let conjuncts = split(whole, &BinaryOperator::And);

        let mut terms = Terms::new();
        for conjunct in &conjuncts {
            for side in split(conjunct, &BinaryOperator::Or) {
                let parts = split(side, &BinaryOperator::And);
                terms.extend(parts.into_iter().map(ptr::from_ref));
            }
        }
        // The subqueries come first, since a subquery can be one side of an equality.
        let mut condition = Condition {
            subqueries: self.scan(whole, scope, &terms)?,
            ..Condition::default()
        };

        for conjunct in conjuncts {
            let sides = self.sides_of_or(conjunct, scope);
            if let [equalities] = &sides[..] {
                condition.equalities.extend_from_slice(equalities);
            } else if sides.iter().all(|equalities| !equalities.is_empty()) {
                condition.alternatives.push(sides);
            }
        }
        Ok(condition)
    }

    /// Builds the subqueries in a part of a query, and notes its comparisons with the clock.
    pub(super) fn scan(
        &mut self,
        part: &impl Visit,
        scope: &Scope,
        terms: &Terms,
    ) -> Result<Vec<Subquery>, Refusal> {
        let mut scanner = Scanner {
            builder: self,
            scope,
            terms,
            depth: 0,
            next_use: SubqueryUse::Other,
            subqueries: Vec::new(),
        };
        match part.visit(&mut scanner) {
            ControlFlow::Break(refusal) => Err(refusal),
            ControlFlow::Continue(()) => Ok(scanner.subqueries),
        }
    }

    /// Returns the equalities of each side of an OR. Any other condition has one side.
    fn sides_of_or(&self, condition: &Expr, scope: &Scope) -> Vec<Vec<Equality>> {
        let mut sides = Vec::new();
        if let Expr::In {
            expr,
            target: InTarget::List(candidates),
            negated: false,
            ..
        } = condition
        {
            for candidate in candidates {
                sides.push(self.pairwise_equalities(expr, candidate, scope));
            }
            return sides;
        }

        for side in split(condition, &BinaryOperator::Or) {
            let terms = split(side, &BinaryOperator::And).into_iter();
            sides.push(
                terms
                    .flat_map(|term| self.equalities(term, scope))
                    .collect(),
            );
        }
        sides
    }

    fn equalities(&self, term: &Expr, scope: &Scope) -> Vec<Equality> {
        match term {
            Expr::BinaryOp {
                left,
                op: BinaryOperator::Eq,
                right,
            } => self.pairwise_equalities(left, right, scope),
            Expr::AnyOp {
                left,
                compare_op: BinaryOperator::Eq,
                right,
                ..
            } => {
                let equality = self.equality(self.value(left, scope), self.elements(right, scope));
                equality.into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Returns the equalities of `a = b`, or of `(a, b) = (c, d)`.
    fn pairwise_equalities(&self, left: &Expr, right: &Expr, scope: &Scope) -> Vec<Equality> {
        let left = self.row_values(left, scope);
        let right = self.row_values(right, scope);
        if left.len() != right.len() {
            return Vec::new();
        }
        let pairs = left.into_iter().zip(right);
        pairs
            .filter_map(|(left, right)| self.equality(left, right))
            .collect()
    }

    /// Returns the equality of two values, unless one is not understood or is a constant. A
    /// constant leads to no document.
    fn equality(&self, left: Option<Value>, right: Option<Value>) -> Option<Equality> {
        let left = left.filter(|value| !value.is_constant())?;
        let right = right.filter(|value| !value.is_constant())?;
        Some(self.model.equality(left, right))
    }

    /// Returns the values of a row such as `(a, b)`. Any other expression is a row of one value.
    fn row_values(&self, row: &Expr, scope: &Scope) -> Vec<Option<Value>> {
        match without_parentheses(row) {
            Expr::Tuple(parts) => parts.iter().map(|part| self.value(part, scope)).collect(),
            other => vec![self.value(other, scope)],
        }
    }
}

/// Splits an expression at each AND, or at each OR.
fn split<'e>(whole: &'e Expr, operator: &BinaryOperator) -> Vec<&'e Expr> {
    let mut parts = Vec::new();
    let mut pending = vec![whole];
    while let Some(next) = pending.pop() {
        match without_parentheses(next) {
            Expr::BinaryOp { left, op, right } if op == operator => {
                pending.push(right);
                pending.push(left);
            }
            part => parts.push(part),
        }
    }
    parts
}

/// What an expression does with a subquery.
enum SubqueryUse {
    /// The subquery at this address gives one value.
    Scalar(*const Query),
    /// These values are looked for among the rows of the subquery at this address.
    Membership {
        subquery: *const Query,
        values: Vec<Option<Value>>,
        treats_null_as_false: bool,
    },
    Other,
}

struct Scanner<'b, 'a, 's> {
    builder: &'b mut Builder<'a>,
    scope: &'s Scope<'s>,
    terms: &'s Terms,
    /// How many subqueries lie around the part that is being visited. Those build their own parts.
    depth: usize,
    /// The use of a subquery, as the last expression that holds one has told it.
    next_use: SubqueryUse,
    subqueries: Vec<Subquery>,
}

impl Scanner<'_, '_, '_> {
    fn add_subquery(&mut self, query: &Query) -> Result<(), Refusal> {
        let builder = &mut *self.builder;
        let mut built = builder.query(query, self.scope)?;
        let has_known_columns = !built.has_unknown_columns;
        let address = ptr::from_ref(query);

        let is_scalar = matches!(self.next_use, SubqueryUse::Scalar(next) if next == address);
        if is_scalar {
            // A second row would be an error, so no row of such a subquery can be ruled out by
            // what is done with its value.
            built.relation = Relation::Limited(Box::new(built.relation));
        }
        let width = built.columns.len();
        let item = builder.add_subquery(built, None)?.item;
        let mut subquery = Subquery {
            item,
            membership: Vec::new(),
            treats_null_as_false: false,
        };

        builder.scalar_subqueries.remove(&address);
        if is_scalar && has_known_columns && width == 1 {
            builder.model.items[item].is_nullable = true;
            builder.scalar_subqueries.insert(address, item);
        }
        if let SubqueryUse::Membership {
            subquery: next,
            values,
            treats_null_as_false,
        } = &self.next_use
            && *next == address
            && has_known_columns
            && values.len() == width
        {
            for (position, value) in values.iter().enumerate() {
                let column = Some(Value::column(item, position));
                subquery
                    .membership
                    .extend(builder.equality(value.clone(), column));
            }
            subquery.treats_null_as_false = *treats_null_as_false;
        }
        self.subqueries.push(subquery);
        Ok(())
    }
}

impl Visitor for Scanner<'_, '_, '_> {
    type Break = Refusal;

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Refusal> {
        if self.depth > 0 {
            return ControlFlow::Continue(());
        }
        match expression {
            Expr::Subquery(query) => self.next_use = SubqueryUse::Scalar(&raw const **query),
            Expr::In {
                expr,
                target: InTarget::Subquery(query),
                negated,
                ..
            } => {
                let is_a_term = self.terms.contains(&ptr::from_ref(expression));
                self.next_use = SubqueryUse::Membership {
                    subquery: &raw const **query,
                    values: self.builder.row_values(expr, self.scope),
                    treats_null_as_false: is_a_term && !negated,
                };
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// A comparison is looked at last, since its other side may be a subquery.
    fn post_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Refusal> {
        if self.depth == 0 {
            self.builder.note_clock_comparisons(expression, self.scope);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Refusal> {
        if self.depth == 0
            && let Err(refusal) = self.add_subquery(query)
        {
            return ControlFlow::Break(refusal);
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Refusal> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
