//! The equalities that hold for every row that can affect one document.
//!
//! They start as "the query's id equals the document's id". They grow by each WHERE and ON on the
//! way down to a table, and are rewritten at the border of each subquery.

use super::{
    model::{Condition, Equality, Model, Partitioning, Select},
    value::{ItemId, Value},
};

/// One side of a fact.
#[derive(Clone, Debug, PartialEq)]
pub enum Side {
    /// A value of the row at hand.
    Value(Value),
    /// The part of the document's key at this position.
    Key(usize),
    /// This value in a row of its table that a later step of a recursive CTE reads.
    LaterStep(Value),
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub sides: [Side; 2],
    /// See `Equality::is_exact`.
    pub is_exact: bool,
}

#[derive(Clone, Default)]
pub struct Facts {
    pub certain: Vec<Fact>,
    /// For each OR, the facts of each of its sides. Those of at least one side hold.
    pub alternatives: Vec<Vec<Vec<Fact>>>,
}

/// The border between an item and one SELECT that gives its rows.
pub struct Border<'a> {
    pub model: &'a Model,
    pub item: ItemId,
    pub select: &'a Select,
    /// Whether rows with equal values are taken together, in the SELECT or after it.
    pub merges_rows: bool,
    /// Set if only facts about the item's columns at these positions may cross.
    pub only_columns: Option<&'a [usize]>,
}

impl Side {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Value(value) => Some(value),
            Self::Key(_) | Self::LaterStep(_) => None,
        }
    }
}

impl From<&Equality> for Fact {
    fn from(equality: &Equality) -> Self {
        let sides = [&equality.left, &equality.right];
        Self {
            sides: sides.map(|value| Side::Value(value.clone())),
            is_exact: equality.is_exact,
        }
    }
}

impl Fact {
    pub fn exact(value: Value, other: Side) -> Self {
        Self {
            sides: [Side::Value(value), other],
            is_exact: true,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.sides.iter().filter_map(Side::value)
    }

    /// Returns the side that this fact makes equal to `side`, if the fact has that side.
    pub fn opposite(&self, side: &Side) -> Option<&Side> {
        let position = self.sides.iter().position(|own| own == side)?;
        Some(&self.sides[1 - position])
    }
}

impl Facts {
    pub fn add(&mut self, condition: &Condition) {
        self.certain
            .extend(condition.equalities.iter().map(Fact::from));
        for sides in &condition.alternatives {
            let sides = sides
                .iter()
                .map(|side| side.iter().map(Fact::from).collect());
            self.alternatives.push(sides.collect());
        }
    }

    /// Returns true if a row in which these items are null cannot matter. An outer join of such
    /// items is as good as an inner join.
    pub fn need_a_row_of_any(&self, items: &[ItemId]) -> bool {
        let values = self.certain.iter().flat_map(Fact::values);
        let mut strict = values.filter(|value| value.is_strict() && !value.has_elements());
        strict.any(|value| {
            value
                .columns()
                .iter()
                .any(|column| items.contains(&column.item))
        })
    }

    /// Returns the facts as they hold on the inner side of a border. A fact that cannot cross stays
    /// as it is, and so says nothing about the tables inside.
    pub fn across(&self, border: &Border) -> Self {
        let mut inside = self.clone();
        let alternatives = inside.alternatives.iter_mut().flatten().flatten();
        for fact in inside.certain.iter_mut().chain(alternatives) {
            let is_exact = fact.is_exact;
            for side in &mut fact.sides {
                if let Side::Value(value) = side
                    && let Some(crossed) = border.cross(value, is_exact)
                {
                    *value = crossed;
                }
            }
        }
        inside
    }
}

impl Border<'_> {
    /// Returns a value in terms of the SELECT's own rows, if ruling those rows out by the value
    /// leaves all the other rows of the result as they are.
    fn cross(&self, value: &Value, is_exact: bool) -> Option<Value> {
        let mut own_columns = value.columns();
        own_columns.retain(|column| column.item == self.item);
        let is_nullable = self.model.items[self.item].is_nullable;
        if own_columns.is_empty() || (is_nullable && !value.is_strict()) {
            return None;
        }

        for column in own_columns {
            if self
                .only_columns
                .is_some_and(|only| !only.contains(&column.position))
            {
                return None;
            }
            let output = self.select.outputs.get(column.position)?.as_ref()?;
            if output.has_extreme() || !self.splits_the_rows(output) {
                return None;
            }

            // A group can hold both `a` and `A`, and a stricter comparison would split that group.
            let compares_as_it_groups = is_exact && value.as_column().is_some();
            let is_loose = self.model.column(column).comparison.is_loose
                || self.model.comparison(output).is_loose;
            if self.merges_rows && is_loose && !compares_as_it_groups {
                return None;
            }
        }
        self.model.look_inside(value, self.item, self.select)
    }

    /// Returns true if rows that differ in this output have no effect on each other.
    fn splits_the_rows(&self, output: &Value) -> bool {
        match &self.select.partitioning {
            Partitioning::ByAnyOutput => true,
            Partitioning::By(values) => output.is_constant() || values.contains(output),
        }
    }
}

/// Returns every side that the facts make equal to `start`. Only exact facts are chained.
pub fn equal_sides<'f>(model: &Model, facts: &[&'f Fact], start: &'f Side) -> Vec<&'f Side> {
    let mut reached = vec![start];
    let mut next = 0;
    while let Some(&side) = reached.get(next) {
        next += 1;
        if !can_chain_through(model, side) {
            continue;
        }
        for fact in facts {
            if let Some(other) = fact.opposite(side)
                && fact.is_exact
                && !reached.contains(&other)
            {
                reached.push(other);
            }
        }
    }

    for fact in facts {
        if let Some(other) = fact.opposite(start)
            && !reached.contains(&other)
        {
            reached.push(other);
        }
    }
    reached.remove(0);
    reached
}

/// Two values that each equal the constant `'a'` may do so under two collations. And a value that
/// is made from a row of nulls can meet a fact that the real row has failed.
fn can_chain_through(model: &Model, side: &Side) -> bool {
    match side.value() {
        Some(value) => !value.is_constant() && model.comes_from_rows(value),
        None => true,
    }
}
