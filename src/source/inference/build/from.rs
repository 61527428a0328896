//! Builds a FROM clause: its items, its joins, and the names that it brings.

use std::{collections::BTreeSet, ptr};

use sqlparser::ast::{
    Expr, Join, JoinConstraint, JoinOperator, JsonTableColumn, TableAlias, TableFactor,
    TableWithJoins,
};

use super::{
    builder::{Builder, Refusal},
    queries::AddedItem,
    scope::{Columns, Level, NamedTable, NamedValue, Names, Scope},
};
use crate::source::inference::{
    model::{Condition, FromTree, ItemKind, JoinTree, Subquery},
    syntax,
    value::Value,
};

/// A FROM clause or a part of one, with the names that it brings.
struct FromPart {
    tree: FromTree,
    names: Names,
}

/// What a part of a FROM clause can see, and where its loose subqueries go.
struct Surroundings<'s, 'q> {
    /// The scope around the SELECT.
    outer: &'s Scope<'s>,
    /// The names to the left of the part, which a lateral item can read.
    preceding: Names,
    /// The subqueries in the arguments of functions.
    subqueries: &'q mut Vec<Subquery>,
}

impl Builder<'_> {
    /// Builds a whole FROM clause. Its commas are inner joins with no condition.
    pub(super) fn whole_from(
        &mut self,
        from: &[TableWithJoins],
        outer: &Scope,
        subqueries: &mut Vec<Subquery>,
    ) -> Result<(Option<FromTree>, Names), Refusal> {
        let mut tree = None;
        let mut names = Names::default();
        for joined in from {
            let mut around = Surroundings {
                outer,
                preceding: names.clone(),
                subqueries,
            };
            let part = self.joined_tables(joined, &mut around)?;
            names = names.and(&part.names);
            tree = Some(match tree {
                None => part.tree,
                Some(left) => FromTree::Join(Box::new(JoinTree {
                    left,
                    right: part.tree,
                    keeps_left: false,
                    keeps_right: false,
                    on: Condition::default(),
                })),
            });
        }
        Ok((tree, names))
    }

    fn joined_tables(
        &mut self,
        joined: &TableWithJoins,
        around: &mut Surroundings,
    ) -> Result<FromPart, Refusal> {
        let preceding = around.preceding.clone();
        let mut left = self.factor(&joined.relation, around)?;
        for join in &joined.joins {
            around.preceding = preceding.and(&left.names);
            let right = self.factor(&join.relation, around)?;
            left = self.join(left, right, join, around.outer)?;
        }
        Ok(left)
    }

    fn join(
        &mut self,
        left: FromPart,
        right: FromPart,
        join: &Join,
        outer: &Scope,
    ) -> Result<FromPart, Refusal> {
        use JoinOperator as Operator;
        let (keeps_left, keeps_right, constraint) = match &join.join_operator {
            Operator::Join(on)
            | Operator::Inner(on)
            | Operator::CrossJoin(on)
            | Operator::StraightJoin(on) => (false, false, on),
            Operator::Left(on) | Operator::LeftOuter(on) => (true, false, on),
            Operator::Right(on) | Operator::RightOuter(on) => (false, true, on),
            Operator::FullOuter(on) => (true, true, on),
            _ => (true, true, &JoinConstraint::None),
        };
        let mut tree = JoinTree {
            left: left.tree,
            right: right.tree,
            keeps_left,
            keeps_right,
            on: Condition::default(),
        };
        self.mark_nullable_items(&tree);

        let mut names = left.names.and(&right.names);
        if let JoinConstraint::On(condition) = constraint {
            tree.on = self.condition(condition, &outer.with(Level::Columns(&names)))?;
        }
        let sides = (&left.names.columns, &right.names.columns);
        let shared = self.shared_column_names(constraint, sides);
        if !shared.is_empty() {
            names.columns = self.merge_columns(&mut tree, &shared, sides);
        }
        Ok(FromPart {
            tree: FromTree::Join(Box::new(tree)),
            names,
        })
    }

    fn mark_nullable_items(&mut self, join: &JoinTree) {
        let mut nullable = Vec::new();
        if join.keeps_left {
            nullable.extend(join.right.items());
        }
        if join.keeps_right {
            nullable.extend(join.left.items());
        }
        for item in nullable {
            self.model.items[item].is_nullable = true;
        }
    }

    /// Returns the names of the columns that USING or NATURAL joins by.
    fn shared_column_names(
        &self,
        constraint: &JoinConstraint,
        (left, right): (&Columns, &Columns),
    ) -> Vec<String> {
        match constraint {
            JoinConstraint::Using(names) | JoinConstraint::UsingAlias(names, _) => names
                .iter()
                .flat_map(|name| syntax::name_parts(self.grammar, name))
                .collect(),
            JoinConstraint::Natural => {
                let names = left.known.iter().map(|column| column.name.clone());
                names
                    .filter(|name| !right.named(self.grammar, name).is_empty())
                    .collect()
            }
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        }
    }

    /// Adds the equalities of USING to a join. Returns the join's columns, in which each pair of
    /// shared columns has become one.
    fn merge_columns(
        &self,
        join: &mut JoinTree,
        shared: &[String],
        (left, right): (&Columns, &Columns),
    ) -> Columns {
        let mut merged = Columns {
            known: Vec::new(),
            has_unknown: left.has_unknown || right.has_unknown,
        };
        for name in shared {
            let mut value = None;
            if let Some(left) = left.value(self.grammar, name)
                && let Some(right) = right.value(self.grammar, name)
            {
                let equality = self.model.equality(left.clone(), right.clone());
                join.on.equalities.push(equality);
                value = Some(match (join.keeps_left, join.keeps_right) {
                    (true, true) => Value::Coalesce(vec![left, right]),
                    (false, true) => right,
                    (_, false) => left,
                });
            }
            let name = name.clone();
            merged.known.push(NamedValue { name, value });
        }

        // MySQL reads a right join as the left join of the same tables in the other order.
        let is_swapped = self.grammar.ignores_case && join.keeps_right;
        let sides = if is_swapped {
            [right, left]
        } else {
            [left, right]
        };
        for column in sides.into_iter().flat_map(|side| &side.known) {
            let found = syntax::named(self.grammar, shared.iter(), String::as_str, &column.name);
            if found.is_empty() {
                merged.known.push(column.clone());
            }
        }
        merged
    }

    fn factor(
        &mut self,
        factor: &TableFactor,
        around: &mut Surroundings,
    ) -> Result<FromPart, Refusal> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                ..
            } => {
                let parts = syntax::name_parts(self.grammar, name);
                self.named_item(factor, &parts, alias.as_ref(), around.outer)
            }
            TableFactor::Derived {
                lateral,
                subquery,
                alias,
                ..
            } => {
                let level = if *lateral {
                    Level::Columns(&around.preceding)
                } else {
                    Level::Nothing
                };
                let built = self.query(subquery, &around.outer.with(level))?;
                let added = self.add_subquery(built, alias.as_ref())?;
                Ok(self.part_of(added, self.table_named("", alias.as_ref())))
            }
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => {
                let mut part = self.joined_tables(table_with_joins, around)?;
                if let Some(alias) = alias {
                    let mut table = self.table_named("", Some(alias));
                    table.columns = self.renamed(part.names.columns, alias);
                    part.names = Names::of_table(table);
                }
                Ok(part)
            }
            function => self.function_item(function, around),
        }
    }

    /// Builds the item for the name of a table, a view or a CTE.
    fn named_item(
        &mut self,
        factor: &TableFactor,
        parts: &[String],
        alias: Option<&TableAlias>,
        scope: &Scope,
    ) -> Result<FromPart, Refusal> {
        let own_name = parts.last().map_or("", String::as_str);
        let mut table = self.table_named(own_name, alias);

        let mut added = None;
        let mut read = None;
        if let [name] = parts {
            added = self.add_cte(name, scope)?;
        }
        if added.is_none()
            && let Some(relation) = self.find_relation(parts)
        {
            added = Some(AddedItem {
                item: self.add_relation(relation)?,
                has_unknown_columns: false,
            });
            read = Some(relation.table.name.clone());
        }
        if alias.is_none() {
            table.schema = read.as_ref().map(|read| read.schema.clone());
        }
        self.understood.names.insert(ptr::from_ref(factor), read);

        let added = match added {
            Some(added) => added,
            None => AddedItem {
                item: self.add_item(ItemKind::Unknown, Vec::new())?,
                has_unknown_columns: true,
            },
        };
        table.columns = self.columns_of(added.item);
        table.columns.has_unknown = added.has_unknown_columns;
        if let Some(alias) = alias {
            table.columns = self.renamed(table.columns, alias);
        }
        Ok(FromPart {
            tree: FromTree::Item(added.item),
            names: Names::of_table(table),
        })
    }

    /// Builds the item for a function. Only the values of `unnest` are understood.
    fn function_item(
        &mut self,
        factor: &TableFactor,
        around: &mut Surroundings,
    ) -> Result<FromPart, Refusal> {
        let scope = around.outer.with(Level::Columns(&around.preceding));
        let subqueries = self.scan(factor, &scope, &BTreeSet::new())?;
        around.subqueries.extend(subqueries);

        let alias = match factor {
            TableFactor::Table { alias, .. }
            | TableFactor::Function { alias, .. }
            | TableFactor::UNNEST { alias, .. }
            | TableFactor::JsonTable { alias, .. } => alias.as_ref(),
            _ => None,
        };
        let mut table = self.table_named("", alias);
        table.columns.has_unknown = true;
        if let Some(alias) = alias {
            table.columns = self.renamed(table.columns, alias);
        }
        if let TableFactor::JsonTable { columns, .. } = factor {
            table.columns = Columns::default();
            self.add_json_columns(columns, &mut table.columns);
        }
        if let Some(array) = self.unnested_array(factor)
            && let Some(first) = table.columns.known.first_mut()
        {
            first.value = self.elements(array, &scope);
        }

        Ok(FromPart {
            tree: FromTree::Item(self.add_item(ItemKind::Unknown, Vec::new())?),
            names: Names::of_table(table),
        })
    }

    /// Returns the array of `unnest(array)`.
    fn unnested_array<'f>(&self, factor: &'f TableFactor) -> Option<&'f Expr> {
        let (name, arguments) = match factor {
            TableFactor::UNNEST { array_exprs, .. } if array_exprs.len() == 1 => {
                return array_exprs.first();
            }
            TableFactor::Function { name, args, .. } => (name, args),
            _ => return None,
        };
        match syntax::plain_arguments(arguments)?[..] {
            [array] if syntax::function_name(self.grammar, name) == "unnest" => Some(array),
            _ => None,
        }
    }

    fn add_json_columns(&self, declared: &[JsonTableColumn], columns: &mut Columns) {
        for column in declared {
            let name = match column {
                JsonTableColumn::Named(named) => &named.name,
                JsonTableColumn::ForOrdinality(name) => name,
                JsonTableColumn::Nested(nested) => {
                    self.add_json_columns(&nested.columns, columns);
                    continue;
                }
            };
            columns.known.push(NamedValue {
                name: syntax::name(self.grammar, name),
                value: None,
            });
        }
    }

    fn part_of(&self, added: AddedItem, mut table: NamedTable) -> FromPart {
        table.columns = self.columns_of(added.item);
        table.columns.has_unknown = added.has_unknown_columns;
        FromPart {
            tree: FromTree::Item(added.item),
            names: Names::of_table(table),
        }
    }

    /// Returns a table with no columns yet, which goes by its alias or else by its own name.
    fn table_named(&self, own_name: &str, alias: Option<&TableAlias>) -> NamedTable {
        let alias = alias.map(|alias| syntax::name(self.grammar, &alias.name));
        NamedTable {
            alias: alias.unwrap_or(own_name.into()),
            schema: None,
            columns: Columns::default(),
        }
    }

    /// Gives the first columns the names that an alias lists.
    fn renamed(&self, mut columns: Columns, alias: &TableAlias) -> Columns {
        if columns.has_unknown && !alias.columns.is_empty() {
            let unknown = NamedValue {
                name: String::new(),
                value: None,
            };
            columns.known = vec![unknown; alias.columns.len()];
        }
        for (column, given) in columns.known.iter_mut().zip(&alias.columns) {
            column.name = syntax::name(self.grammar, &given.name);
        }
        columns
    }
}
