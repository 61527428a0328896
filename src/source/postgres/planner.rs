//! Resolves a spec's entries against the catalog, and collects every problem on the way.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    catalog::{Analysis, Catalog, Object, Table},
    expression, joins, queries,
    sql::{self, identifier},
};
use crate::{
    api::{ChangedAt, Entry, Reason, Shape},
    document::{
        fields,
        plan::{TableName, *},
        rules,
        types::{Kind, Type},
    },
    fault::{Fault, Result},
};

/// The plan is whole only if there are no problems. Its `tables` can be checked either way.
#[derive(Debug, Default)]
pub struct Draft {
    pub plan: Plan,
    pub problems: Vec<Fault>,
    /// Join columns that lack an index.
    pub missing_indexes: BTreeSet<(TableName, Vec<String>)>,
    /// The nodes of which a parent row has at most one row, so that their order makes no difference.
    pub single_nodes: BTreeSet<usize>,
    /// What its expressions name.
    pub objects: BTreeSet<Object>,
}

/// Without `clock_schema`, as in a preview before the pipeline exists, `changedAt` shows its initial value.
pub fn plan(entries: &[Entry], catalog: &Catalog, clock_schema: Option<&str>) -> Draft {
    let mut planner = Planner { catalog, clock_schema, entry: "", draft: Draft::default() };
    planner.draft.plan.search_path.clone_from(&catalog.search_path);
    let hierarchy = match rules::hierarchy(entries) {
        Ok(hierarchy) => hierarchy,
        Err(problem) => return Draft { problems: vec![Fault::new(Reason::InvalidSpec, problem)], ..planner.draft },
    };
    for (at, problem) in hierarchy.problems {
        planner.entry = &entries[at].name;
        planner.refuse(Reason::InvalidSpec, problem);
    }
    let mut placed = BTreeMap::new();
    let mut needs_order = Vec::new();
    for (at, parent) in hierarchy.order {
        planner.entry = &entries[at].name;
        let Some((mut node, unique)) = planner.node(&entries[at], parent.map(|parent| &entries[parent])) else {
            continue;
        };
        node.parent = parent.and_then(|parent| placed.get(&parent).copied());
        if parent.is_none() || node.parent.is_some() {
            placed.insert(at, planner.draft.plan.nodes.len());
            needs_order.push((&entries[at], !unique));
            planner.draft.plan.nodes.push(node);
        }
    }
    for (index, (entry, many)) in needs_order.into_iter().enumerate() {
        planner.entry = &entry.name;
        planner.check_rows(index, entry, many, entries);
        if !many {
            planner.draft.single_nodes.insert(index);
        }
    }
    for (entry, problem) in fields::collisions(&planner.draft.plan) {
        planner.draft.problems.push(Fault::new(Reason::FieldCollision, format!("Entry {entry}: {problem}")));
    }
    planner.draft
}

struct Planner<'a> {
    catalog: &'a Catalog,
    clock_schema: Option<&'a str>,
    /// The name of the entry in hand.
    entry: &'a str,
    draft: Draft,
}

impl<'a> Planner<'a> {
    fn refuse(&mut self, reason: Reason, problem: impl std::fmt::Display) {
        self.draft.problems.push(Fault::new(reason, format!("Entry {}: {problem}", self.entry)));
    }

    fn accept<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|fault| self.refuse(fault.reason, &fault.message)).ok()
    }

    fn table(&mut self, written: &str) -> Option<&'a Table> {
        let table = self.accept(self.catalog.tables[written].as_ref().map_err(Fault::clone))?;
        self.table_use(table);
        Some(table)
    }

    fn table_use(&mut self, table: &Table) -> &mut TableUse {
        let tables = &mut self.draft.plan.tables;
        let at = tables.iter().position(|known| known.name == table.name).unwrap_or_else(|| {
            tables.push(TableUse {
                name: table.name.clone(),
                entry: self.entry.into(),
                columns: BTreeMap::new(),
                identity: BTreeSet::new(),
                full_identity: table.has_full_identity(),
            });
            tables.len() - 1
        });
        &mut tables[at]
    }

    fn find_column(&mut self, table: &Table, name: &str) -> Option<Column> {
        let column = table.column(name).map(Column::from);
        if column.is_none() {
            let known = sql::list(table.columns.iter().take(40).map(|column| &column.name));
            self.refuse(Reason::UnknownColumn, format!("{} has no column {name}; use one of: {known}", table.name));
        }
        column
    }

    fn column(&mut self, table: &Table, name: &str) -> Option<Column> {
        let column = self.find_column(table, name)?;
        self.table_use(table).columns.insert(name.into(), column.clone());
        Some(column)
    }

    fn columns(&mut self, table: &Table, names: &[String]) -> Option<Vec<Column>> {
        let each: Vec<_> = names.iter().map(|name| self.column(table, name)).collect();
        each.into_iter().collect()
    }

    /// Marks columns whose values are taken from events.
    fn follow(&mut self, table: &Table, columns: &[Column]) {
        for Column { name, declared, ty, .. } in columns {
            if table.column(name).is_some_and(|column| !column.generated.is_empty()) {
                let problem = "is generated, and events do not carry it; use the columns that it is made from";
                self.refuse(Reason::UnsupportedKey, format!("{}.{name} {problem}", table.name));
            } else if !ty.can_be_key() {
                let problem = "which cannot be read back from an event; use another column";
                self.refuse(Reason::UnsupportedKey, format!("{}.{name} has type {declared}, {problem}", table.name));
            }
            self.table_use(table).identity.insert(name.clone());
        }
    }

    fn dated(&mut self, column: Column, key: &str) -> Option<Column> {
        if column.ty.kind != Kind::Date || column.ty.array {
            self.refuse(
                Reason::InvalidSpec,
                format!("{key} needs a date or timestamp column, and {} is neither", column.name),
            );
            return None;
        }
        Some(column)
    }

    fn join(
        &mut self,
        own: &Table,
        other: &Table,
        given: Option<&BTreeMap<String, String>>,
        key: &str,
    ) -> Option<Join> {
        let (own_names, other_names) = self.accept(joins::pairs(own, other, given, key))?;
        let (ours, theirs) = (self.columns(own, &own_names), self.columns(other, &other_names));
        let mut join = Join { own: ours?, other: theirs? };
        for (ours, theirs) in join.own.iter_mut().zip(&mut join.other) {
            let (a, b) = (own.column(&ours.name)?, other.column(&theirs.name)?);
            let agree = a.collation == b.collation || (a.deterministic_collation && b.deterministic_collation);
            if !agree || a.ty.array || b.ty.array {
                let problem =
                    "a join needs two single values that agree on what is equal; give them one type and collation";
                self.refuse(
                    Reason::InvalidJoin,
                    format!("{}.{} cannot join {}.{}: {problem}", own.name, a.name, other.name, b.name),
                );
            }
            if let (Some(a), Some(b)) = (&a.collation, &b.collation)
                && a != b
            {
                ours.collation = Some(a.sql.clone());
                theirs.collation = Some(b.sql.clone());
            }
        }
        self.follow(own, &join.own);
        for (table, names) in [(own, own_names), (other, other_names)] {
            if !table.is_indexed_by(&names) {
                self.draft.missing_indexes.insert((table.name.clone(), names));
            }
        }
        Some(join)
    }

    fn expression(&mut self, written: &str, key: &str, text: &str, aggregate: bool) -> Option<(String, &'a Analysis)> {
        let catalog = self.catalog;
        let checked = expression::parse(text).and_then(|parsed| {
            let analysis = catalog.expressions[&(written.to_owned(), parsed.sql.clone())].as_ref()?;
            match (analysis.is_aggregate, aggregate) {
                (true, false) => Err("is an aggregate; move it to aggregates".into()),
                (false, true) => Err("is no aggregate; wrap it in one such as max(), or move it to fields".into()),
                _ => Ok((parsed.sql, analysis)),
            }
        });
        let refusal = |problem| Fault::new(Reason::InvalidExpression, format!("{key} `{}` {problem}", text.trim()));
        let (sql, analysis) = self.accept(checked.map_err(refusal))?;
        self.columns(catalog.tables[written].as_ref().ok()?, &analysis.columns);
        self.draft.objects.extend(&analysis.objects);
        Some((sql, analysis))
    }

    /// A field that fails keeps its place, so that the checks of the whole document still mean something.
    fn output(&mut self, written: &str, key: &str, name: &str, text: &str) -> Output {
        let checked = self.expression(written, key, text, key == "aggregates");
        let (sql, ty) =
            checked.map_or(("null".into(), Type::builtin("text")), |(sql, analysis)| (sql, analysis.ty.clone()));
        Output { name: name.into(), sql, ty }
    }

    fn filter(&mut self, written: &str, text: Option<&String>) -> Option<String> {
        let (sql, analysis) = self.expression(written, "where", text?, false)?;
        if analysis.ty != Type::builtin("bool") {
            self.refuse(
                Reason::InvalidExpression,
                format!("where {sql} is not true or false; compare it with something"),
            );
        }
        Some(sql)
    }

    fn order(&mut self, entry: &Entry, table: &Table) -> Vec<String> {
        let mut order = Vec::new();
        for term in entry.order_by.iter().flatten() {
            let (text, direction) = expression::split_direction(term);
            let Some((sql, analysis)) = self.expression(&entry.table, "orderBy", text, false) else { continue };
            if analysis.columns.is_empty() {
                self.refuse(Reason::InvalidExpression, format!("orderBy `{term}` reads no column; name one"));
            }
            order.push(sql + &direction);
        }
        let key = self.columns(table, table.key().unwrap_or_default()).unwrap_or_default();
        order.extend(key.iter().map(|column| identifier(&column.name)));
        order
    }

    fn key(&mut self, table: &Table) -> Option<Vec<Column>> {
        let Some(key) = table.key() else {
            let fix = "add a primary key, or a unique index on NOT NULL columns";
            self.refuse(Reason::NoKey, format!("{} has no key to tell its rows apart; {fix}", table.name));
            return None;
        };
        self.columns(table, key)
    }

    fn root(&mut self, entry: &Entry, table: &Table) -> Option<()> {
        if let Some(retention) = &entry.retention {
            let column = self.column(table, &retention.column).and_then(|column| self.dated(column, "retention"));
            self.draft.plan.retention = column.map(|column| Expiry { column, keep: retention.keep });
        }
        let id = match &entry.id {
            Some(names) => self.columns(table, names)?,
            None => self.key(table)?,
        };
        let names = column_names(&id);
        let Some(index) = table.unique_index_within(&names).filter(|_| table.is_not_null(&names)) else {
            let problem = "could repeat or be null; give its columns NOT NULL and a unique index";
            self.refuse(Reason::NoKey, format!("id ({}) {problem}", names.join(", ")));
            return None;
        };
        self.follow(table, &id);
        self.draft.plan.range_key = self.columns(table, &index.columns)?;
        self.draft.plan.id = id;
        Some(())
    }

    fn clock(&mut self, table: &Table, name: &str, changed_at: &ChangedAt) -> Option<Output> {
        let initial = changed_at.initial.as_ref().and_then(|initial| self.find_column(table, initial));
        let initial = initial.and_then(|column| self.dated(column, "initial"));
        let (key, column) = (self.key(table), self.column(table, &changed_at.column));
        let clock = Clock { table: table.name.clone(), key: key?, column: column?, initial };
        self.follow(table, &clock.key);
        self.follow(table, std::slice::from_ref(&clock.column));
        let sql = match (self.clock_schema, &clock.initial) {
            (Some(schema), _) => queries::recorded_time(&clock, schema),
            (None, Some(initial)) => format!("{}::timestamptz", identifier(&initial.name)),
            (None, None) => "null::timestamptz".into(),
        };
        if !self.draft.plan.clocks.iter().any(|known| known.name() == clock.name()) {
            self.draft.plan.clocks.push(clock);
        }
        Some(Output { name: name.into(), sql, ty: Type::builtin("timestamptz") })
    }

    /// Gives the node, and whether a parent row is known to have at most one row of it.
    fn node(&mut self, entry: &Entry, parent: Option<&Entry>) -> Option<(Node, bool)> {
        let table = self.table(&entry.table)?;
        let mut fields = Vec::new();
        for name in entry.columns.iter().flatten() {
            let ty = self.column(table, name).map_or(Type::builtin("text"), |column| column.ty);
            fields.push(Output { name: name.clone(), sql: identifier(name), ty });
        }
        for (name, text) in entry.fields.iter().flatten() {
            fields.push(self.output(&entry.table, "fields", name, text));
        }
        for (name, changed_at) in entry.changed_at.iter().flatten() {
            fields.extend(self.clock(table, name, changed_at));
        }
        let aggregates = entry.aggregates.iter().flatten();
        let mut node = Node {
            name: entry.name.clone(),
            field: entry.field.clone().unwrap_or_else(|| entry.name.clone()),
            table: table.name.clone(),
            parent: None,
            join: Join::default(),
            through: None,
            ancestors: None,
            shape: entry.shape.unwrap_or_default(),
            fields,
            value: entry.value.as_ref().map(|text| self.output(&entry.table, "value", "", text)),
            aggregates: aggregates.map(|(name, text)| self.output(&entry.table, "aggregates", name, text)).collect(),
            filter: self.filter(&entry.table, entry.filter.as_ref()),
            order: if parent.is_some() { self.order(entry, table) } else { Vec::new() },
            limit: entry.limit,
            required: entry.required == Some(true),
        };
        let unique = match parent {
            Some(parent) => self.link(&mut node, entry, table, parent),
            None => self.root(entry, table).map(|()| true),
        };
        // A join that failed has been reported; to call it not unique as well would only mislead.
        Some((node, unique.unwrap_or(true)))
    }

    /// Whether the join finds at most one row of the table among those that pass `filter`.
    fn is_unique(&self, written: &str, join: &Join, filter: Option<&String>) -> bool {
        let analysis = filter.and_then(|sql| self.catalog.expressions[&(written.into(), sql.clone())].as_ref().ok());
        let terms = analysis.map_or(&[][..], |analysis| &analysis.terms);
        self.catalog.tables[written].as_ref().is_ok_and(|table| table.is_unique_where(&column_names(&join.own), terms))
    }

    fn link(&mut self, node: &mut Node, entry: &Entry, table: &Table, parent: &Entry) -> Option<bool> {
        let mut other = self.catalog.tables[&parent.table].as_ref().ok()?;
        let mut unique = true;
        if let Some(through) = &entry.through {
            let junction = self.table(&through.table)?;
            let filter = self.filter(&through.table, through.filter.as_ref());
            let join = self.join(junction, other, through.join.as_ref(), "through.join")?;
            unique = self.is_unique(&through.table, &join, filter.as_ref());
            node.through = Some(Junction { table: junction.name.clone(), join, filter });
            other = junction;
        }
        node.join = self.join(table, other, entry.join.as_ref(), "join")?;
        unique &= self.is_unique(&entry.table, &node.join, node.filter.as_ref());
        if entry.ancestors.is_some() {
            let step = self.join(table, table, entry.ancestors.as_ref(), "ancestors")?;
            if !unique || !self.is_unique(&entry.table, &step, None) {
                let fix = "join by a unique key, and write {key: column that points at the row above}";
                self.refuse(Reason::InvalidJoin, format!("ancestors needs one row at each step; {fix}"));
            }
            node.ancestors = Some(step);
        }
        Some(unique)
    }

    /// The checks that depend on whether the entry's rows show in the document.
    fn check_rows(&mut self, index: usize, entry: &Entry, many: bool, entries: &[Entry]) {
        let plan = &self.draft.plan;
        let node = &plan.nodes[index];
        let (shows_rows, has_children) = (plan.shows_rows(index), plan.visible_children(index).count() > 0);
        let is_parent =
            entries.iter().skip(1).any(|other| other.parent.as_ref().map_or(index == 0, |name| *name == entry.name));
        let is_idle =
            !shows_rows && !is_parent && node.aggregates.is_empty() && !node.required && entry.changed_at.is_none();
        let picks_blindly = many && node.shape != Shape::List && entry.order_by.as_ref().is_none_or(Vec::is_empty);
        if node.value.is_some() && has_children {
            self.refuse(
                Reason::InvalidSpec,
                "value leaves no object for its children's fields; use fields in its place",
            );
        }
        if is_idle {
            self.refuse(
                Reason::InvalidSpec,
                "it adds nothing to the document; give it columns, fields, value or aggregates",
            );
        }
        if shows_rows && picks_blindly {
            let fix = "add orderBy to say which one counts, set shape: List, or add a unique index";
            self.refuse(
                Reason::JoinNotUnique,
                format!("its join can match several rows, and its shape holds one; {fix}"),
            );
        }
        let has_key = self.catalog.tables[&entry.table].as_ref().is_ok_and(|table| table.key().is_some());
        if shows_rows && many && !has_key {
            let order = queries::order_by_values(&self.draft.plan, index);
            self.draft.plan.nodes[index].order.extend(order);
        }
    }
}

fn column_names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}
