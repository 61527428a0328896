//! Finds every way in which the rows of one table that matter to a document can be told.
//!
//! A *link* says: "only those rows matter whose values equal the document's key", or "equal some
//! values in the rows of another table that matter". A *rule* says which links would do.

use super::{
    facts::{self, Fact, Facts, Side},
    model::{ItemKind, Model},
    origins::{self, Origin},
    value::{ItemId, Value},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// The values in the rows of the item that has the link.
    pub own: Vec<Value>,
    pub target: Target,
}

/// What the own values of a link equal, pair by pair.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The parts of the key at these positions.
    Key(Vec<usize>),
    /// These values in a row of this item, which is a table.
    Table(ItemId, Vec<Value>),
    /// These values in another row of the same item, which a recursive CTE goes on to or from.
    OwnRows(Vec<Value>),
}

pub enum Rule {
    Link(Link),
    /// Each of these is needed, as for the branches of a union.
    All(Vec<Rule>),
    /// Any one of these will do.
    Any(Vec<Rule>),
}

impl Rule {
    /// Returns every link in the rule.
    pub fn links(&self) -> Vec<&Link> {
        match self {
            Self::Link(link) => vec![link],
            Self::All(rules) | Self::Any(rules) => rules.iter().flat_map(Self::links).collect(),
        }
    }
}

/// Makes the rules of one query.
pub struct RuleMaker<'a> {
    pub model: &'a Model,
    /// The number of parts in the key.
    pub key_width: usize,
    /// Says whether the events of an item's table give a value.
    pub is_in_events: &'a dyn Fn(ItemId, &Value) -> bool,
}

/// An own value of a table, and a value of other rows that it equals.
struct Pair<'f> {
    own: &'f Value,
    other: &'f Side,
}

impl RuleMaker<'_> {
    /// Returns the rule for an item that is a table, at a place where these facts hold.
    pub fn rule(&self, item: ItemId, facts: &Facts) -> Rule {
        let mut options = self.options(item, facts.certain.iter());
        for sides in &facts.alternatives {
            let of_sides = sides.iter().map(|side| {
                let known = facts.certain.iter().chain(side);
                Rule::Any(self.options(item, known))
            });
            options.push(Rule::All(of_sides.collect()));
        }
        Rule::Any(options)
    }

    fn options<'f>(&self, item: ItemId, facts: impl Iterator<Item = &'f Fact>) -> Vec<Rule> {
        let facts: Vec<&Fact> = facts.collect();

        let mut own_sides: Vec<&Side> = Vec::new();
        for side in facts.iter().flat_map(|fact| &fact.sides) {
            let is_own = side.value().is_some_and(|value| self.is_own(item, value));
            if is_own && !own_sides.contains(&side) {
                own_sides.push(side);
            }
        }
        // A plain column makes a better link than an expression does.
        own_sides.sort_by_key(|side| side.value().and_then(Value::as_column).is_none());

        let mut pairs = Vec::new();
        for side in own_sides {
            let own = side.value().expect("an own side is a value");
            let others = facts::equal_sides(self.model, &facts, side);
            pairs.extend(others.into_iter().map(|other| Pair { own, other }));
        }

        let mut options = Vec::new();
        options.extend(self.key_link(&pairs, &facts).map(Rule::Link));
        for group in self.by_other_item(item, &pairs) {
            options.push(self.rule_through(item, &group));
        }
        options
    }

    /// Ruling a row out can put a row of nulls in its place. That row must fail the fact too, so a
    /// value that turns nulls into something else will not do.
    fn is_own(&self, item: ItemId, value: &Value) -> bool {
        value.only_item() == Some(item)
            && self.model.comes_from_rows(value)
            && (self.is_in_events)(item, value)
    }

    /// Returns the link to all the parts of the key that the table's values or constants give.
    fn key_link(&self, pairs: &[Pair], facts: &[&Fact]) -> Option<Link> {
        let mut own: Vec<Value> = Vec::new();
        let mut positions = Vec::new();
        for position in 0..self.key_width {
            let key = Side::Key(position);
            let mut of_table = pairs
                .iter()
                .filter(|pair| *pair.other == key)
                .map(|pair| pair.own);
            let mut constants = facts
                .iter()
                .filter_map(|fact| fact.opposite(&key)?.value())
                .filter(|value| value.is_constant());

            if let Some(value) = of_table
                .find(|value| can_add(&own, value))
                .or(constants.next())
            {
                own.push(value.clone());
                positions.push(position);
            }
        }

        if own.iter().all(Value::is_constant) {
            return None;
        }
        let target = Target::Key(positions);
        Some(Link { own, target })
    }

    /// Groups the pairs whose other values are in one row. A value of several items is by itself.
    fn by_other_item<'p>(&self, item: ItemId, pairs: &'p [Pair]) -> Vec<Vec<&'p Pair<'p>>> {
        let mut groups: Vec<(Option<ItemId>, Vec<&Pair>)> = Vec::new();
        for pair in pairs {
            let other_item = match pair.other {
                Side::Key(_) => continue,
                Side::LaterStep(_) => None,
                Side::Value(value) => {
                    let columns = value.columns();
                    if columns.is_empty() || columns.iter().any(|column| column.item == item) {
                        continue;
                    }
                    value.only_item()
                }
            };
            match groups
                .iter_mut()
                .find(|(known, _)| other_item.is_some() && *known == other_item)
            {
                Some((_, group)) => group.push(pair),
                None => groups.push((other_item, vec![pair])),
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    /// Returns the rule that goes through the tables from which some pairs' other values come.
    fn rule_through(&self, item: ItemId, pairs: &[&Pair]) -> Rule {
        let mut others = Vec::new();
        let mut is_recursive = false;
        for pair in pairs {
            match pair.other {
                Side::Value(value) => {
                    is_recursive |= self.reads_earlier_rows(value);
                    others.push(value.clone());
                }
                Side::LaterStep(value) => {
                    is_recursive = true;
                    others.push(value.clone());
                }
                Side::Key(_) => unreachable!("no group has the key"),
            }
        }

        let mut of_cases = Vec::new();
        for case in origins::of_values(self.model, &others) {
            // A null equals nothing, so no row of this table matters in such a case.
            if case.contains(&Origin::Null) {
                continue;
            }
            let links =
                links_of_case(pairs, &case)
                    .into_iter()
                    .filter_map(|link| match link.target {
                        Target::Table(other, values) if other == item => {
                            is_recursive.then_some(Link {
                                own: link.own,
                                target: Target::OwnRows(values),
                            })
                        }
                        _ => Some(link),
                    });
            of_cases.push(Rule::Any(links.map(Rule::Link).collect()));
        }
        Rule::All(of_cases)
    }

    fn reads_earlier_rows(&self, value: &Value) -> bool {
        value
            .only_item()
            .is_some_and(|item| matches!(self.model.items[item].kind, ItemKind::EarlierRows(_)))
    }
}

/// Returns a link to each table from which one case has some of the pairs' other values.
fn links_of_case(pairs: &[&Pair], case: &[Origin]) -> Vec<Link> {
    let mut links: Vec<Link> = Vec::new();
    for (pair, origin) in pairs.iter().zip(case) {
        let Origin::Table(table, other) = origin else {
            continue;
        };
        if pair.own.has_elements() && other.has_elements() {
            continue;
        }

        let is_to_table =
            |link: &Link| matches!(link.target, Target::Table(item, _) if item == *table);
        if !links.iter().any(is_to_table) {
            links.push(Link {
                own: Vec::new(),
                target: Target::Table(*table, Vec::new()),
            });
        }
        let link = links.iter_mut().find(|link| is_to_table(link));
        if let Some(Link {
            own,
            target: Target::Table(_, others),
        }) = link
        {
            let has_array = own.iter().chain(&*others).any(Value::has_elements);
            let adds_array = pair.own.has_elements() || other.has_elements();
            let would_have_two_arrays = has_array && adds_array;
            if !own.contains(pair.own) && !would_have_two_arrays {
                own.push(pair.own.clone());
                others.push(other.clone());
            }
        }
    }
    links
}

/// A link can have one array at most.
fn can_add(values: &[Value], value: &Value) -> bool {
    !value.has_elements() || !values.iter().any(Value::has_elements)
}
