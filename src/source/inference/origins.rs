//! Traces values of a query back to the tables whose rows give them.
//!
//! For example, in `select id from people union all select id from deals`, each id is the id of a
//! person or of a deal. Each of those two possibilities is a *case*.

use super::{
    model::{ItemKind, Model, Select},
    value::{ItemId, Value},
};

/// Values with more cases than this count as not understood.
const MAX_CASES: usize = 128;

/// Where a value comes from, unless it is null.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// This value over some row of this item, which is a table.
    Table(ItemId, Value),
    /// This value, which reads no column.
    Constant(Value),
    /// The value is always null.
    Null,
    Unknown,
}

/// An origin for each of some values. Those that come from one item come from one row of it.
pub type Case = Vec<Origin>;

/// Returns the cases of some values of one row. Every row falls under at least one case.
pub fn of_values(model: &Model, values: &[Value]) -> Vec<Case> {
    let mut finished = Vec::new();
    let mut pending = vec![Trace {
        steps: values.iter().cloned().map(Step::Pending).collect(),
        has_passed_an_extreme: false,
        is_in_recursion: false,
    }];

    while let Some(trace) = pending.pop() {
        if finished.len() + pending.len() >= MAX_CASES {
            return vec![vec![Origin::Unknown; values.len()]];
        }
        match trace.first_pending() {
            Some((position, value)) => {
                let further = trace.advance(model, position, &value);
                pending.extend(further.into_iter().rev());
            }
            None => finished.push(trace.into_case()),
        }
    }
    finished
}

/// A case that is being worked out.
#[derive(Clone)]
struct Trace {
    steps: Vec<Step>,
    /// The least of one value and the greatest of another need not be in one row.
    has_passed_an_extreme: bool,
    /// Within a recursive CTE, a value from its earlier rows could lead round in a circle.
    is_in_recursion: bool,
}

#[derive(Clone)]
enum Step {
    Pending(Value),
    Done(Origin),
}

impl Trace {
    fn first_pending(&self) -> Option<(usize, Value)> {
        self.steps
            .iter()
            .enumerate()
            .find_map(|(position, step)| match step {
                Step::Pending(value) => Some((position, value.clone())),
                Step::Done(_) => None,
            })
    }

    fn into_case(self) -> Case {
        let origins = self.steps.into_iter().map(|step| match step {
            Step::Done(origin) => origin,
            Step::Pending(_) => Origin::Unknown,
        });
        origins.collect()
    }

    fn with(&self, position: usize, step: Step) -> Self {
        let mut trace = self.clone();
        trace.steps[position] = step;
        trace
    }

    /// Takes the value at `position` one step towards its tables. Returns a trace for each case.
    fn advance(&self, model: &Model, position: usize, value: &Value) -> Vec<Self> {
        let done = |origin| vec![self.with(position, Step::Done(origin))];

        if *value == Value::Null {
            return done(Origin::Null);
        }
        if value.is_constant() {
            return done(Origin::Constant(value.clone()));
        }
        if let Some(item) = value.only_item()
            && model.comes_from_rows(value)
        {
            return match &model.items[item].kind {
                ItemKind::Table(_) => done(Origin::Table(item, value.clone())),
                _ => self.enter(model, item),
            };
        }

        match value {
            Value::Coalesce(values) => values
                .iter()
                .map(|value| self.with(position, Step::Pending(value.clone())))
                .collect(),
            Value::Extreme(value) if !self.has_passed_an_extreme => {
                let mut trace = self.with(position, Step::Pending((**value).clone()));
                trace.has_passed_an_extreme = true;
                vec![trace]
            }
            _ => done(Origin::Unknown),
        }
    }

    /// Rewrites each value that reads just this item in terms of each SELECT that gives its rows.
    fn enter(&self, model: &Model, item: ItemId) -> Vec<Self> {
        let mut trace = self.clone();
        let mut giver = item;
        if let ItemKind::EarlierRows(cte) = model.items[item].kind
            && !self.is_in_recursion
        {
            giver = cte;
        }
        let selects = match &model.items[giver].kind {
            ItemKind::Subquery(relation) => relation.giving_selects(),
            ItemKind::Recursive { start, step, .. } => {
                trace.is_in_recursion = true;
                [start.giving_selects(), step.giving_selects()].concat()
            }
            _ => vec![None],
        };

        let in_each = selects.into_iter();
        in_each
            .map(|select| trace.inside(model, item, select))
            .collect()
    }

    fn inside(&self, model: &Model, item: ItemId, select: Option<&Select>) -> Self {
        let mut trace = self.clone();
        for step in &mut trace.steps {
            if let Step::Pending(value) = step
                && value.only_item() == Some(item)
                && model.comes_from_rows(value)
            {
                let inside = select.and_then(|select| model.look_inside(value, item, select));
                *step = inside.map_or(Step::Done(Origin::Unknown), Step::Pending);
            }
        }
        if let Some(select) = select {
            trace.gather_on_one_item(model, select);
        }
        trace
    }

    /// Replaces columns by equal ones if all the values then come from one item. The id
    /// `(product.id, translation.locale)` thus becomes `(translation.product_id,
    /// translation.locale)`.
    fn gather_on_one_item(&mut self, model: &Model, select: &Select) {
        let mut items: Vec<ItemId> = Vec::new();
        for step in &self.steps {
            if let Step::Pending(value) = step {
                items.extend(value.columns().iter().map(|column| column.item));
            }
        }
        items.dedup();
        if items.len() < 2 {
            return;
        }

        for item in items {
            let moved: Option<Vec<Step>> = self
                .steps
                .iter()
                .map(|step| match step {
                    Step::Pending(value) => moved_to(model, select, value, item).map(Step::Pending),
                    Step::Done(_) => Some(step.clone()),
                })
                .collect();
            if let Some(steps) = moved {
                self.steps = steps;
                return;
            }
        }
    }
}

/// Returns a value over this item that is the very same as `value` in every row of a SELECT.
fn moved_to(model: &Model, select: &Select, value: &Value, item: ItemId) -> Option<Value> {
    if value.has_extreme() {
        return None;
    }
    let equalities = select.equalities();
    value.replace(&|column| {
        let own = Value::Column(column);
        if column.item == item {
            return Some(own);
        }
        if model.column(column).comparison.is_loose {
            return None;
        }

        let mut exact = equalities.iter().filter(|equality| equality.is_exact);
        exact.find_map(|equality| {
            let other = if equality.left == own {
                &equality.right
            } else if equality.right == own {
                &equality.left
            } else {
                return None;
            };
            let is_on_item = other.as_column().is_some_and(|other| other.item == item);
            is_on_item.then(|| other.clone())
        })
    })
}
