//! Decides how each table under an entry is followed: by its paths, or by polling.

use std::collections::BTreeSet;

use super::{context::Planner, joins::JoinedTable};
use crate::{
    api::{Entry, Follow, Reason, Span},
    document::plan::{Following, Node, Path, PolledTable, TableName, ViewKind, ViewUse},
    source::{
        catalog::Catalog,
        inference::{Inference, TableRoutes},
        query_facts::{QueryFacts, ReadRelation},
        schema::{AnalysisDepth, Table},
        sql::objections,
    },
};

/// An item of `follows`, with the table that it names.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'a> {
    pub follow: &'a Follow,
    pub table: &'a Table,
}

/// An entry whose view or query has been examined.
#[derive(Clone, Copy)]
struct Examined<'a> {
    facts: &'a QueryFacts,
    inference: &'a Inference,
}

impl<'a> Planner<'a> {
    /// Fills in all the ways in which a node's rows change, other than by the events of its table.
    pub fn plan_following(&mut self, node: &mut Node, entry: &Entry, table: &Table, is_root: bool) {
        node.following = Following {
            declared: entry.followed().to_vec(),
            functions: entry.admitted_functions().to_vec(),
            poll: entry.poll,
            ..Following::default()
        };
        let key = if is_root {
            &self.draft.plan.id
        } else {
            &node.join.own
        }
        .clone();
        // A key with a problem has been reported, and no path could lead to it.
        if key.is_empty() {
            return;
        }

        let declarations = self.declarations(entry);
        let examined = self.examined(entry, table);
        if self.catalog.analysis_depth == AnalysisDepth::TypeOnly {
            let relations = examined
                .iter()
                .flat_map(|examined| &examined.facts.relations);
            self.unfollowed_tables = relations.map(|read| read.table.name.clone()).collect();
        } else {
            self.choose_polled_tables(&mut node.following, examined, &declarations);
            if let Some(examined) = examined {
                self.follow_read_tables(
                    &mut node.following,
                    table,
                    examined,
                    &declarations,
                    is_root,
                );
            }
            let own = JoinedTable {
                written: entry.relation(),
                table,
            };
            let inference = examined.map(|examined| examined.inference);
            self.follow_declared(&mut node.following, own, &key, inference, &declarations);
        }

        if let Some(Examined { facts, inference }) = examined {
            self.use_views(facts);
            self.plan_id_sources(node, table, inference, is_root);
            self.take_clock_use_of_query(table, inference);
        }
        self.plan_boundaries(node, entry);
        self.unfollowed_tables.clear();
    }

    /// Returns one of the tables that a view or a query reads, with its key in the catalog.
    pub fn read_table(&self, name: &TableName) -> JoinedTable<'a> {
        let found = self.catalog.tables.get_key_value(&Catalog::key_of(name));
        match found {
            Some((written, Ok(table))) => JoinedTable { written, table },
            _ => unreachable!("drafting adds each table that a query reads"),
        }
    }

    /// Adds a path unless it is there already, and records what the path needs of its events.
    pub fn add_path(&mut self, following: &mut Following, table: &Table, path: Path) {
        let is_known = following.paths.iter().any(|known| {
            let same_way = Path {
                is_declared: path.is_declared,
                ..known.clone()
            };
            same_way == path
        });
        if self.gives_events(table) && !is_known {
            self.take_side_from_events(table, &path.columns);
            following.paths.push(path);
        }
    }

    fn declarations<'e>(&mut self, entry: &'e Entry) -> Vec<Declaration<'e>>
    where
        'a: 'e,
    {
        let mut declarations = Vec::new();
        for follow in entry.followed() {
            match &self.catalog.tables[&follow.table] {
                Ok(table) => declarations.push(Declaration { follow, table }),
                Err(fault) => {
                    self.refuse(fault.reason, format!("under follows, {}", fault.message))
                }
            }
        }
        declarations
    }

    fn examined(&mut self, entry: &Entry, table: &Table) -> Option<Examined<'a>> {
        let facts = self.catalog.queries.get(&entry.name)?.as_ref().ok()?;
        match self.catalog.inferences.get(&entry.name)? {
            Ok(inference) => Some(Examined { facts, inference }),
            Err(problem) => {
                self.refuse(Reason::InvalidQuery, format!("{} {problem}", table.name));
                None
            }
        }
    }

    /// A table is polled if `follows` says so. Under the entry's own `poll`, so is every table that
    /// could not be followed otherwise.
    fn choose_polled_tables(
        &mut self,
        following: &mut Following,
        examined: Option<Examined>,
        declarations: &[Declaration],
    ) {
        for declaration in declarations {
            let is_plain_view = examined
                .and_then(|examined| examined.facts.relation(&declaration.table.name))
                .is_some_and(|relation| relation.text().is_some());
            match declaration.follow.poll {
                Some(every) if !is_plain_view => {
                    self.poll(following, &declaration.table.name, every)
                }
                _ if declaration.table.is_derived() => {
                    self.refuse_declared_view(declaration, is_plain_view)
                }
                _ => {}
            }
        }

        let (Some(every), Some(examined)) = (following.poll, examined) else {
            return;
        };
        for (name, routes) in &examined.inference.tables {
            let has_no_events = self.read_table(name).table.is_derived();
            if !is_declared(declarations, name) && (has_no_events || routes.lacks_a_route) {
                self.poll(following, name, every);
            }
        }
    }

    fn poll(&mut self, following: &mut Following, table: &TableName, every: Span) {
        self.unfollowed_tables.insert(table.clone());
        let table = table.clone();
        following.polled.push(PolledTable { table, every });
    }

    fn refuse_declared_view(&mut self, declaration: &Declaration, is_plain_view: bool) {
        let name = &declaration.table.name;
        let problem = if is_plain_view {
            format!("{name} under follows is a view; name the tables that it reads in its place")
        } else {
            format!(
                "{name} under follows gives no events; name the tables behind it, or write \
                 {{table: {}, poll: 10m}}",
                declaration.follow.table
            )
        };
        self.refuse(Reason::InvalidSpec, problem);
    }

    /// Adds the inferred paths, and refuses each table that is neither followed nor polled.
    fn follow_read_tables(
        &mut self,
        following: &mut Following,
        own: &Table,
        examined: Examined,
        declarations: &[Declaration],
        is_root: bool,
    ) {
        // A path may leave a part of the root's id open if that part's table has `all: true`.
        let mut id_parts = None;
        if is_root {
            let tables_with_all: Vec<&TableName> = declarations
                .iter()
                .filter(|declaration| declaration.follow.all == Some(true))
                .map(|declaration| &declaration.table.name)
                .collect();
            id_parts = Some(self.id_parts_from(examined.inference, &tables_with_all));
        }

        let mut without_path = Vec::new();
        for (name, routes) in &examined.inference.tables {
            let relation = examined
                .facts
                .relation(name)
                .expect("the model reads no other");
            let is_declared = is_declared(declarations, name);
            if self.unfollowed_tables.contains(name) {
                continue;
            }
            if relation.table.is_derived() {
                if !is_declared {
                    self.refuse_unpolled(own, &relation.table);
                }
                continue;
            }

            self.use_read_table(following, relation);
            let has_every_path =
                self.add_inferred_paths(following, &relation.table, routes, id_parts.as_deref());
            if has_every_path || is_declared {
                continue;
            }
            match following.poll {
                Some(every) => self.poll(following, name, every),
                None => without_path.push((&relation.table, routes)),
            }
        }
        for (table, routes) in without_path {
            self.refuse_without_path(own, table, routes, is_root);
        }
    }

    fn use_read_table(&mut self, following: &mut Following, relation: &ReadRelation) {
        self.use_table(&Catalog::key_of(&relation.table.name));
        self.use_columns(&relation.table, &relation.used_columns);
        following.read_tables.push(relation.table.name.clone());
    }

    fn refuse_unpolled(&mut self, own: &Table, table: &Table) {
        let fix = if own.name == table.name {
            "poll: 10m".into()
        } else {
            format!("follows: [{{table: {}, poll: 10m}}]", table.written_name())
        };
        let problem = format!(
            "{} is a materialised view or a foreign table, and gives no events. To have all \
             documents compared and repaired at an interval, add {fix}",
            table.name
        );
        self.draft.needs_poll = true;
        self.refuse(Reason::NoPath, problem);
    }

    fn refuse_without_path(
        &mut self,
        own: &Table,
        table: &Table,
        routes: &TableRoutes,
        is_root: bool,
    ) {
        let name = table.written_name();
        let id_width = self.draft.plan.id.len();
        let gives_part_of_id = routes
            .routes
            .iter()
            .any(|route| route.positions.len() < id_width);

        let problem = if is_root && gives_part_of_id && !routes.lacks_a_route {
            format!(
                "a row of {} gives only a part of the id. If the ids combine the rows of several \
                 tables, as with products and locales, add follows: [{{table: {name}, all: true}}] \
                 for the small ones alone. The other tables then have paths",
                table.name
            )
        } else {
            let place = if routes.routes.is_empty() {
                format!("{} reads {}", own.name, table.name)
            } else {
                format!("{} reads {} at one more place", own.name, table.name)
            };
            format!(
                "{place}, and no path leads from a change there to the documents. Paths follow \
                 equalities, and end at a LIMIT, a window or an aggregate over all rows. If a \
                 change may touch every document, add follows: [{{table: {name}, all: true}}]. If \
                 it touches only some, add follows: [{{table: {name}, join: {{its column: the \
                 entry's column}}}}]. For a window, those are its PARTITION BY columns, which the \
                 query must then select"
            )
        };
        self.draft.tables_without_path.push(name);
        self.refuse(Reason::NoPath, problem);
    }

    /// Records each view and each unfollowed table that a query reads.
    fn use_views(&mut self, facts: &QueryFacts) {
        self.draft.objects.extend(&facts.objects);
        let named: BTreeSet<&TableName> = facts.text.reads.keys().collect();

        for relation in &facts.relations {
            let name = &relation.table.name;
            let (kind, definition) = match &relation.view {
                Some(view) => (view.kind, view.definition.clone()),
                None if self.unfollowed_tables.contains(name) => {
                    (ViewKind::PolledTable, String::new())
                }
                None => continue,
            };

            let views = &mut self.draft.plan.views;
            match views.iter_mut().find(|view| view.name == *name) {
                Some(known) => known.is_named |= named.contains(name),
                None => views.push(ViewUse {
                    name: name.clone(),
                    entry: self.entry_name.into(),
                    kind,
                    definition,
                    is_named: named.contains(name),
                }),
            }
        }
    }

    fn take_clock_use_of_query(&mut self, table: &Table, inference: &Inference) {
        if self.catalog.analysis_depth == AnalysisDepth::TypeOnly {
            return;
        }
        if inference.clock.has_other_use && !self.is_polled {
            let problem = format!("{} {}", table.name, objections::reads_the_clock());
            self.draft.needs_poll = true;
            self.refuse(Reason::InvalidQuery, problem);
        }
        self.clock.has_other_use |= inference.clock.has_other_use;
        self.clock
            .comparisons
            .extend_from_slice(&inference.clock.comparisons);
    }
}

fn is_declared(declarations: &[Declaration], name: &TableName) -> bool {
    declarations
        .iter()
        .any(|declaration| declaration.table.name == *name)
}
