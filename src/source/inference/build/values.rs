//! Turns a parsed expression into a `Value`, if it is of a form that is understood.

use std::ops::ControlFlow;

use sqlparser::ast::{
    self, BinaryOperator, Expr, Function, Ident, UnaryOperator, visit_expressions,
    visit_expressions_mut,
};

use super::{builder::Builder, scope::Scope};
use crate::source::inference::{
    syntax,
    value::{Call, Value},
};

/// Stands for each column while an expression is printed. No query can hold this character.
const PLACEHOLDER: &str = "\0";

/// A longer expression is not worth following, and is costly to copy.
const MAX_PARTS: usize = 50;

impl Builder<'_> {
    /// Returns the value of an expression whose subqueries have been built already.
    pub fn value(&self, expression: &Expr, scope: &Scope) -> Option<Value> {
        let expression = syntax::without_parentheses(expression);
        match expression {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => self.column(expression, scope),
            Expr::Value(literal) if literal.value == ast::Value::Null => Some(Value::Null),
            Expr::Subquery(query) => {
                let item = self.scalar_subqueries.get(&&raw const **query)?;
                Some(Value::column(*item, 0))
            }
            Expr::Cast {
                expr, data_type, ..
            } => self.cast(expression, expr, &data_type.to_string(), scope),
            Expr::Function(function) => self.function(expression, function, scope),
            _ => self.call(expression, scope).and_then(Value::of_call),
        }
    }

    /// Returns the value that stands for any element of an array.
    pub(super) fn elements(&self, array: &Expr, scope: &Scope) -> Option<Value> {
        let array = self.value(array, scope)?;
        if array.is_constant() || array.has_elements() || array.has_extreme() {
            return None;
        }
        Some(Value::Elements(Box::new(array)))
    }

    fn column(&self, name: &Expr, scope: &Scope) -> Option<Value> {
        let identifiers = match name {
            Expr::Identifier(identifier) => std::slice::from_ref(identifier),
            Expr::CompoundIdentifier(identifiers) => identifiers,
            _ => return None,
        };
        let parts: Vec<String> = identifiers
            .iter()
            .map(|identifier| syntax::name(self.grammar, identifier))
            .collect();
        scope.resolve(self.grammar, &parts)
    }

    fn cast(&self, whole: &Expr, inner: &Expr, type_name: &str, scope: &Scope) -> Option<Value> {
        let type_name = type_name.to_lowercase();
        let inner = self.value(inner, scope)?;

        // PostgreSQL prints a join of two varchar columns with a cast to text on each side.
        let is_needless = type_name == "text" && self.model.comparison(&inner).is_text;
        if is_needless || inner == Value::Null {
            return Some(inner);
        }

        let mut call = self.call(whole, scope)?;
        if inner.as_column().is_some() {
            call.cast_to = Some(type_name);
        }
        Value::of_call(call)
    }

    fn function(&self, whole: &Expr, function: &Function, scope: &Scope) -> Option<Value> {
        let name = syntax::function_name(self.grammar, &function.name);
        let values = |arguments: Vec<&Expr>| -> Option<Vec<Value>> {
            let values = arguments
                .into_iter()
                .map(|argument| self.value(argument, scope));
            values
                .map(|value| value.filter(|value| !value.has_elements()))
                .collect()
        };

        match name.as_str() {
            "coalesce" | "ifnull" => {
                let values = values(syntax::arguments_of(function)?)?;
                (!values.is_empty()).then_some(Value::Coalesce(values))
            }
            "min" | "max" => {
                let value = values(syntax::arguments_of(function)?)?.pop()?;
                Some(Value::Extreme(Box::new(value)))
            }
            _ => self.call(whole, scope).and_then(Value::of_call),
        }
    }

    /// Returns an expression as SQL with its columns taken out.
    fn call(&self, expression: &Expr, scope: &Scope) -> Option<Call> {
        let mut is_strict = true;
        let mut parts = 0;
        let judged = visit_expressions(expression, |part| {
            parts += 1;
            match self.strictness(part) {
                Some(is_part_strict) if parts <= MAX_PARTS => {
                    is_strict &= is_part_strict;
                    ControlFlow::Continue(())
                }
                _ => ControlFlow::Break(()),
            }
        });
        judged.continue_value()?;

        // Each placeholder has its argument's number, since an expression need not be printed in
        // the order in which it is visited.
        let mut found = Vec::new();
        let mut copy = expression.clone();
        let replaced = visit_expressions_mut(&mut copy, |part| {
            if matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) {
                let Some(value) = self.column(part, scope) else {
                    return ControlFlow::Break(());
                };
                let placeholder = format!("{PLACEHOLDER}{}{PLACEHOLDER}", found.len());
                *part = Expr::Identifier(Ident::new(placeholder));
                found.push(value);
            }
            ControlFlow::Continue(())
        });
        replaced.continue_value()?;

        let mut call = Call {
            texts: Vec::new(),
            arguments: Vec::new(),
            is_strict,
            cast_to: None,
        };
        for (position, piece) in copy.to_string().split(PLACEHOLDER).enumerate() {
            if position % 2 == 0 {
                call.texts.push(piece.into());
            } else {
                let number: usize = piece.parse().ok()?;
                call.arguments.push(found.get(number)?.clone());
            }
        }
        Some(call)
    }

    /// Says whether one part of an expression is null if any of its own parts is. Returns `None`
    /// for a part that may rest on more than its own parts, or that may not be printed faithfully.
    fn strictness(&self, part: &Expr) -> Option<bool> {
        use BinaryOperator as Operator;
        match part {
            Expr::Value(literal) | Expr::TypedString(ast::TypedString { value: literal, .. }) => {
                is_plain_literal(&literal.value).then_some(true)
            }
            Expr::Identifier(_)
            | Expr::CompoundIdentifier(_)
            | Expr::Nested(_)
            | Expr::Prefixed { .. }
            | Expr::Interval(_)
            | Expr::Cast { .. }
            | Expr::Convert { .. }
            | Expr::Collate { .. }
            | Expr::AtTimeZone { .. }
            | Expr::Extract { .. }
            | Expr::Floor { .. }
            | Expr::Ceil { .. }
            | Expr::Substring { .. }
            | Expr::Trim { .. } => Some(true),
            Expr::UnaryOp { op, .. } => Some(*op == UnaryOperator::Minus),
            Expr::BinaryOp { op, .. } => Some(matches!(
                op,
                Operator::Plus
                    | Operator::Minus
                    | Operator::Multiply
                    | Operator::Divide
                    | Operator::Modulo
                    | Operator::Arrow
                    | Operator::LongArrow
                    | Operator::HashLongArrow
            )),
            Expr::Case { .. } | Expr::IsNull(_) | Expr::IsNotNull(_) => Some(false),
            Expr::Function(function) => self.strictness_of_function(function),
            _ => None,
        }
    }

    fn strictness_of_function(&self, function: &Function) -> Option<bool> {
        let arguments = syntax::arguments_of(function)?;
        let name = syntax::function_name(self.grammar, &function.name);

        let mut clock_functions = self.grammar.clock_functions.iter();
        let reads_the_clock = clock_functions.any(|clock| clock.name == name)
            && (arguments.is_empty() || name != "unix_timestamp");
        let reads_more =
            self.facts.aggregates.contains(&name) || self.facts.opaque_functions.contains(&name);
        if reads_the_clock || reads_more {
            return None;
        }

        let mut strict_functions = self.grammar.strict_functions.split_whitespace();
        Some(strict_functions.any(|strict| strict == name))
    }
}

/// Returns true for a literal that the parser prints as it has read it.
fn is_plain_literal(literal: &ast::Value) -> bool {
    match literal {
        ast::Value::SingleQuotedString(text) => !text.contains(['\'', '\\']),
        ast::Value::Number(..) | ast::Value::Boolean(_) | ast::Value::Null => true,
        _ => false,
    }
}
