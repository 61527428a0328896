//! Finds the comparisons with the clock whose results change only as the clock passes a value.
//!
//! The clock's side must rise with the clock. So it may be moved by a constant, put in another
//! time zone, or cast to a date, and nothing else.

use std::ptr;

use sqlparser::ast::{BinaryOperator, DataType, Expr, Function};

use super::{builder::Builder, scope::Scope};
use crate::{
    document::plan::{ClockReading, ClockSide},
    source::inference::syntax,
};

/// MySQL's functions that move a date by their second argument.
const SHIFTING_FUNCTIONS: [&str; 4] = ["date_add", "date_sub", "adddate", "subdate"];

/// The clock's side of a comparison, before it is known which way the comparison goes.
struct ClockTerm {
    before: String,
    reading: ClockReading,
    after: String,
    /// The address of the call that reads the clock.
    call: *const Expr,
}

impl ClockTerm {
    /// Puts more SQL around the term.
    fn within(mut self, before: &str, after: &str) -> Self {
        self.before.insert_str(0, before);
        self.after.push_str(after);
        self
    }
}

impl Builder<'_> {
    /// Adds the comparisons with the clock that this very expression makes, apart from its parts.
    pub(super) fn note_clock_comparisons(&mut self, expression: &Expr, scope: &Scope) {
        match expression {
            Expr::BinaryOp { left, op, right } => {
                // `a > b` changes at the same moment as `a <= b`, and `a < b` as `b <= a`.
                let (lower, upper) = match op {
                    BinaryOperator::LtEq | BinaryOperator::Gt => (left, right),
                    BinaryOperator::GtEq | BinaryOperator::Lt => (right, left),
                    _ => return,
                };
                let call = self.note_at_most(lower, upper, scope);
                self.understood.clock_readings.extend(call);
            }
            Expr::Between {
                expr, low, high, ..
            } => {
                let calls = [
                    self.note_at_most(low, expr, scope),
                    self.note_at_most(expr, high, scope),
                ];
                // A clock in the middle takes part in two comparisons, and both must be understood.
                let is_in_the_middle = self.clock_term(expr).is_some();
                if !is_in_the_middle || calls.iter().all(Option::is_some) {
                    self.understood
                        .clock_readings
                        .extend(calls.into_iter().flatten());
                }
            }
            _ => {}
        }
    }

    /// Adds the comparison `lower <= upper` if just one side is the clock's. Returns the address of
    /// the call that reads the clock.
    fn note_at_most(&mut self, lower: &Expr, upper: &Expr, scope: &Scope) -> Option<*const Expr> {
        let (other_side, term, flips_on_reaching) =
            match (self.clock_term(lower), self.clock_term(upper)) {
                (None, Some(term)) => (lower, term, true),
                (Some(term), None) => (upper, term, false),
                _ => return None,
            };

        let value = self.value(other_side, scope)?;
        let clock = ClockSide {
            before: term.before,
            reading: term.reading,
            after: term.after,
            flips_on_reaching,
        };
        self.model.clock_comparisons.push((value, clock));
        Some(term.call)
    }

    fn clock_term(&self, expression: &Expr) -> Option<ClockTerm> {
        let expression = syntax::without_parentheses(expression);
        match expression {
            Expr::Function(function) => self.clock_call(expression, function),
            Expr::BinaryOp { left, op, right } => {
                let shifted = |clock: &Expr, offset: &Expr| {
                    let term = self.clock_term(clock)?;
                    let offset = self.constant_sql(offset)?;
                    Some(term.within("(", &format!(" {op} {offset})")))
                };
                match op {
                    BinaryOperator::Plus => shifted(left, right).or_else(|| shifted(right, left)),
                    BinaryOperator::Minus => shifted(left, right),
                    _ => None,
                }
            }
            Expr::Cast {
                expr,
                data_type:
                    data_type @ (DataType::Date | DataType::Timestamp(..) | DataType::Datetime(_)),
                ..
            } => {
                let term = self.clock_term(expr)?;
                Some(term.within("cast(", &format!(" as {data_type})")))
            }
            Expr::AtTimeZone {
                timestamp,
                time_zone,
            } => {
                let term = self.clock_term(timestamp)?;
                let zone = self.constant_sql(time_zone)?;
                Some(term.within("(", &format!(" at time zone {zone})")))
            }
            _ => None,
        }
    }

    fn clock_call(&self, call: &Expr, function: &Function) -> Option<ClockTerm> {
        let name = syntax::function_name(self.grammar, &function.name);
        let arguments = syntax::arguments_of(function)?;

        if let [clock, offset] = arguments[..]
            && SHIFTING_FUNCTIONS.contains(&name.as_str())
        {
            let term = self.clock_term(clock)?;
            let offset = self.constant_sql(offset)?;
            return Some(term.within(&format!("{name}("), &format!(", {offset})")));
        }

        let mut functions = self.grammar.clock_functions.iter();
        let usual_reading = functions.find(|function| function.name == name)?.reading;
        let reading = match (usual_reading, &arguments[..]) {
            (reading, []) => reading,
            (ClockReading::Timestamp(_), [digits]) => {
                ClockReading::Timestamp(digits.to_string().parse().ok()?)
            }
            (ClockReading::LocalTimestamp(_), [digits]) => {
                ClockReading::LocalTimestamp(digits.to_string().parse().ok()?)
            }
            _ => return None,
        };
        Some(ClockTerm {
            before: String::new(),
            reading,
            after: String::new(),
            call: ptr::from_ref(call),
        })
    }

    /// Returns the SQL of an expression that is a constant.
    fn constant_sql(&self, expression: &Expr) -> Option<String> {
        // With no names in scope, any value that is understood is a constant.
        self.value(expression, &Scope::EMPTY)?;
        Some(expression.to_string())
    }
}
