//! Carries the facts about one document down through a query, to each place that reads a table.

use std::collections::BTreeMap;

use super::{
    facts::{self, Border, Fact, Facts, Side},
    model::{FromTree, ItemKind, JoinTree, Model, Partitioning, Relation, Select, Subquery},
    rules::{Rule, RuleMaker},
    value::{ItemId, Value},
};

/// What the walk has found.
#[derive(Default)]
pub struct Walked {
    /// The rules of each item that is a table. All of an item's rules are needed. An item that the
    /// walk has not come to has no path.
    pub rules: BTreeMap<ItemId, Vec<Rule>>,
    /// Whether the key reaches a subquery that groups or limits its rows only by way of a join.
    pub joins_a_grouped_subquery_by_key: bool,
}

/// Walks the item of a whole query. `key` has the value of each part of the key, if that is
/// understood.
pub fn walk(maker: &RuleMaker, query: ItemId, key: &[Option<Value>]) -> Walked {
    let mut facts = Facts::default();
    for (position, value) in key.iter().enumerate() {
        if let Some(value) = value {
            facts
                .certain
                .push(Fact::exact(value.clone(), Side::Key(position)));
        }
    }

    let mut walker = Walker {
        model: maker.model,
        maker,
        walked: Walked::default(),
    };
    walker.item(query, &facts);
    walker.walked
}

struct Walker<'a> {
    model: &'a Model,
    maker: &'a RuleMaker<'a>,
    walked: Walked,
}

/// Which facts about an item may cross into the SELECTs that give its rows.
#[derive(Clone, Copy)]
struct Crossing<'c> {
    item: ItemId,
    /// See `Border`.
    merges_rows: bool,
    only_columns: Option<&'c [usize]>,
}

impl Crossing<'_> {
    fn open(item: ItemId) -> Self {
        Self {
            item,
            merges_rows: false,
            only_columns: None,
        }
    }

    fn closed(self) -> Self {
        Self {
            only_columns: Some(&[]),
            ..self
        }
    }
}

/// The parts of a FROM clause for which the same facts hold: all that are joined by inner joins,
/// and on the sides that outer joins keep.
#[derive(Default)]
struct Region<'a> {
    items: Vec<ItemId>,
    inner_joins: Vec<&'a JoinTree>,
    outer_joins: Vec<OuterJoin<'a>>,
}

struct OuterJoin<'a> {
    join: &'a JoinTree,
    keeps_left: bool,
    keeps_right: bool,
}

impl<'a> Walker<'a> {
    fn item(&mut self, item: ItemId, facts: &Facts) {
        match &self.model.items[item].kind {
            ItemKind::Table(_) => {
                let rule = self.maker.rule(item, facts);
                self.walked.rules.entry(item).or_default().push(rule);
            }
            ItemKind::Subquery(relation) => self.relation(relation, Crossing::open(item), facts),
            ItemKind::Recursive {
                start,
                step,
                earlier_rows,
            } => self.recursive_cte(item, [start, step], *earlier_rows, facts),
            ItemKind::EarlierRows(_) | ItemKind::Unknown => {}
        }
    }

    fn relation(&mut self, relation: &'a Relation, crossing: Crossing, facts: &Facts) {
        match relation {
            Relation::Select(select) => {
                let inside = facts.across(&Border {
                    model: self.model,
                    item: crossing.item,
                    select,
                    merges_rows: crossing.merges_rows || select.merges_rows,
                    only_columns: crossing.only_columns,
                });
                self.select(select, inside);
            }
            Relation::SetOperation {
                branches,
                merges_rows,
                ..
            } => {
                let crossing = Crossing {
                    merges_rows: crossing.merges_rows || *merges_rows,
                    ..crossing
                };
                for branch in branches {
                    self.relation(branch, crossing, facts);
                }
            }
            Relation::Limited(limited) => self.relation(limited, crossing.closed(), facts),
            Relation::Unknown => {}
        }
    }

    fn select(&mut self, select: &'a Select, mut facts: Facts) {
        facts.add(&select.filter);
        if let Some(from) = &select.from {
            let is_joined = matches!(from, FromTree::Join(_));
            facts = self.region(from, facts, is_joined);
        }
        self.subqueries(&select.filter.subqueries, &facts);
        self.subqueries(&select.subqueries, &facts);
    }

    /// Walks a region and the regions that hang from it. Returns the facts that hold in the region.
    fn region(&mut self, tree: &'a FromTree, outer_facts: Facts, is_joined: bool) -> Facts {
        // An outer join that turns out to be an inner one adds facts, which can show the same of
        // further joins.
        let mut facts = outer_facts.clone();
        let mut region = Region::default();
        loop {
            let inner_joins_before = region.inner_joins.len();
            region = Region::of(tree, &facts);
            facts = outer_facts.clone();
            for join in &region.inner_joins {
                facts.add(&join.on);
            }
            if region.inner_joins.len() == inner_joins_before {
                break;
            }
        }

        for &item in &region.items {
            if is_joined && self.is_grouped_and_joined_by_key(item, &facts) {
                self.walked.joins_a_grouped_subquery_by_key = true;
            }
            self.item(item, &facts);
        }
        for join in &region.inner_joins {
            self.subqueries(&join.on.subqueries, &facts);
        }
        for outer_join in &region.outer_joins {
            self.outer_join(outer_join, &facts);
        }
        facts
    }

    /// The ON of an outer join rules out rows only on a side that the join does not keep.
    fn outer_join(&mut self, outer: &OuterJoin<'a>, facts: &Facts) {
        let join = outer.join;
        let mut with_on = facts.clone();
        with_on.add(&join.on);
        self.subqueries(&join.on.subqueries, &with_on);

        if outer.keeps_left && outer.keeps_right {
            for side in [&join.left, &join.right] {
                self.region(side, side_of_full_join(join, side, facts), true);
            }
        } else if outer.keeps_left {
            self.region(&join.right, with_on, true);
        } else {
            self.region(&join.left, with_on, true);
        }
    }

    fn subqueries(&mut self, subqueries: &[Subquery], facts: &Facts) {
        for subquery in subqueries {
            // Under NOT, one null among the subquery's rows changes the answer for every value.
            let mut facts = facts.clone();
            for equality in &subquery.membership {
                let has_no_nulls = self.model.is_never_null(&equality.left)
                    && self.model.is_never_null(&equality.right);
                if subquery.treats_null_as_false || has_no_nulls {
                    facts.certain.push(equality.into());
                }
            }
            self.item(subquery.item, &facts);
        }
    }

    fn recursive_cte(
        &mut self,
        item: ItemId,
        [start, step]: [&'a Relation; 2],
        earlier_rows: ItemId,
        facts: &Facts,
    ) {
        let crossing = Crossing {
            merges_rows: true,
            ..Crossing::open(item)
        };
        let plain_step = match step {
            Relation::Select(select)
                if matches!(select.partitioning, Partitioning::ByAnyOutput) =>
            {
                Some(select).filter(|select| !select.merges_rows)
            }
            _ => None,
        };
        let Some(select) = plain_step else {
            self.relation(start, crossing.closed(), facts);
            self.relation(step, crossing.closed(), facts);
            return;
        };

        // A row that is asked for by its id needs the row above it, and that row the one above it.
        if let Some((position, pointer)) = self.pointer_upwards(item, select, earlier_rows, facts) {
            let asked_for_by_a_step = Facts {
                certain: vec![Fact::exact(
                    Value::column(item, position),
                    Side::LaterStep(pointer),
                )],
                alternatives: Vec::new(),
            };
            let crossing = Crossing {
                only_columns: Some(&[position]),
                ..crossing
            };
            for facts in [facts, &asked_for_by_a_step] {
                self.relation(start, crossing, facts);
                self.relation(step, crossing, facts);
            }
            return;
        }

        // A column that each step passes on unchanged has the value that the start gave it.
        let passed_on: Vec<usize> = (0..select.outputs.len())
            .filter(|&position| {
                select.outputs[position] == Some(Value::column(earlier_rows, position))
            })
            .collect();
        let into_start = Crossing {
            only_columns: Some(&passed_on),
            ..crossing
        };
        self.relation(start, into_start, facts);
        self.relation(step, crossing.closed(), facts);
    }

    /// Finds a column of a recursive CTE that the facts name, and by which its step joins the
    /// earlier rows to a table. Returns the column's position, and the table's side of that join.
    fn pointer_upwards(
        &self,
        item: ItemId,
        step: &Select,
        earlier_rows: ItemId,
        facts: &Facts,
    ) -> Option<(usize, Value)> {
        for equality in step
            .equalities()
            .into_iter()
            .filter(|equality| equality.is_exact)
        {
            let sides = [&equality.left, &equality.right];
            for [earlier, pointer] in [sides, [sides[1], sides[0]]] {
                let (Some(earlier), Some(of_table)) = (earlier.as_column(), pointer.as_column())
                else {
                    continue;
                };
                let asked_for = Value::column(item, earlier.position);
                let mut named = facts.certain.iter().flat_map(Fact::values);
                let is_passed_on =
                    step.outputs.get(earlier.position) == Some(&Some(Value::Column(earlier)));
                if earlier.item == earlier_rows
                    && !is_passed_on
                    && self.model.table(of_table.item).is_some()
                    && named.any(|value| value.columns() == asked_for.columns())
                {
                    return Some((earlier.position, pointer.clone()));
                }
            }
        }
        None
    }

    fn is_grouped_and_joined_by_key(&self, item: ItemId, facts: &Facts) -> bool {
        let ItemKind::Subquery(relation) = &self.model.items[item].kind else {
            return false;
        };
        if !self.keeps_rows_apart(relation) {
            return false;
        }

        let certain: Vec<&Fact> = facts.certain.iter().collect();
        (0..self.maker.key_width).any(|position| {
            let key = Side::Key(position);
            let equal = facts::equal_sides(self.model, &certain, &key);
            equal
                .iter()
                .any(|side| side.value().and_then(Value::only_item) == Some(item))
        })
    }

    /// Returns true if the database cannot merge all of a subquery into the query around it.
    fn keeps_rows_apart(&self, relation: &Relation) -> bool {
        let Relation::Select(select) = relation else {
            return true;
        };
        let items = select.from.iter().flat_map(FromTree::items);
        let mut subqueries = items.filter_map(|item| match &self.model.items[item].kind {
            ItemKind::Subquery(inner) => Some(inner),
            _ => None,
        });
        select.merges_rows || subqueries.any(|inner| self.keeps_rows_apart(inner))
    }
}

impl<'a> Region<'a> {
    fn of(tree: &'a FromTree, facts: &Facts) -> Self {
        let mut region = Self::default();
        region.add(tree, facts);
        region
    }

    fn add(&mut self, tree: &'a FromTree, facts: &Facts) {
        let join = match tree {
            FromTree::Item(item) => return self.items.push(*item),
            FromTree::Join(join) => join,
        };

        let keeps_left = join.keeps_left && !facts.need_a_row_of_any(&join.right.items());
        let keeps_right = join.keeps_right && !facts.need_a_row_of_any(&join.left.items());
        if keeps_left || keeps_right {
            self.outer_joins.push(OuterJoin {
                join,
                keeps_left,
                keeps_right,
            });
        } else {
            self.inner_joins.push(join);
        }

        if !keeps_right {
            self.add(&join.left, facts);
        }
        if !keeps_left {
            self.add(&join.right, facts);
        }
    }
}

/// Returns the facts for one side of a full join.
///
/// If the join is on `a.id = b.id`, then a fact about `coalesce(a.id, b.id)` holds for `a.id` in
/// the rows of `a`, and for `b.id` in the rows of `b`.
fn side_of_full_join(join: &JoinTree, side: &FromTree, facts: &Facts) -> Facts {
    let items = side.items();
    let mut of_side = facts.clone();
    for equality in join
        .on
        .equalities
        .iter()
        .filter(|equality| equality.is_exact)
    {
        let pair = [&equality.left, &equality.right];
        let is_on_side =
            |value: &Value| value.only_item().is_some_and(|item| items.contains(&item));
        let own = match pair.map(is_on_side) {
            [true, false] => pair[0],
            [false, true] => pair[1],
            _ => continue,
        };
        if !pair.iter().all(|value| value.is_strict()) {
            continue;
        }

        for order in [pair, [pair[1], pair[0]]] {
            let merged = Side::Value(Value::Coalesce(order.map(Value::clone).into()));
            for fact in &facts.certain {
                if let Some(other) = fact.opposite(&merged) {
                    of_side.certain.push(Fact {
                        sides: [Side::Value(own.clone()), other.clone()],
                        is_exact: fact.is_exact,
                    });
                }
            }
        }
    }
    of_side
}
