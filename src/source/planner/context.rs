//! The planner's state, and the methods that record problems and the tables and columns in use. The
//! other files of this folder add the methods that plan each part of an entry.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use super::draft::Draft;
use crate::{
    api::Reason,
    document::{
        plan::{Column, Reference, TableName, TableUse},
        types::Kind,
    },
    fault::Fault,
    source::{
        catalog::Catalog,
        dialect::Dialect,
        schema::{ClockUse, Table},
        text::list,
    },
};

/// The most columns of a table to suggest in a message.
const MOST_SUGGESTIONS: usize = 40;

pub(super) struct Planner<'a> {
    pub dialect: &'a dyn Dialect,
    pub catalog: &'a Catalog,
    pub own_schema: Option<&'a str>,
    /// The name of the entry that is being planned. Problems are reported under this name.
    pub entry_name: &'a str,
    /// What the expressions of that entry have read of other entries so far.
    pub references: Vec<Reference>,
    /// What those expressions have done with the clock so far.
    pub clock: ClockUse,
    /// Whether that entry has a `poll` of its own.
    pub is_polled: bool,
    /// The tables of that entry's view or query whose events are not followed.
    pub unfollowed_tables: BTreeSet<TableName>,
    pub draft: Draft,
}

/// How many rows a node can have for one row of its parent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowsPerParent {
    AtMostOne,
    Many,
}

/// What is done with a column's value from an event.
#[derive(Clone, Copy)]
pub(super) enum EventUse {
    /// The value becomes a part of a key.
    Key,
    /// The value is passed to the database, which computes a join's links from it.
    Input,
}

impl EventUse {
    fn of_side(column: &Column) -> Self {
        if column.computed.is_none() && !column.ty.array {
            Self::Key
        } else {
            Self::Input
        }
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        dialect: &'a dyn Dialect,
        catalog: &'a Catalog,
        own_schema: Option<&'a str>,
    ) -> Self {
        let mut draft = Draft::default();
        draft.plan.search_path = catalog.search_path.clone();
        Self {
            dialect,
            catalog,
            own_schema,
            entry_name: "",
            references: Vec::new(),
            clock: ClockUse::default(),
            is_polled: false,
            unfollowed_tables: BTreeSet::new(),
            draft,
        }
    }

    /// Reports a problem of the entry that is being planned.
    pub fn refuse(&mut self, reason: Reason, problem: impl Display) {
        let message = format!("Entry {}: {problem}", self.entry_name);
        self.draft.problems.push(Fault::new(reason, message));
    }

    /// Returns the table that the spec names as `written`, and records that the plan uses it.
    pub fn use_table(&mut self, written: &str) -> Option<&'a Table> {
        match &self.catalog.tables[written] {
            Ok(table) => {
                if self.gives_events(table) {
                    self.table_use(table);
                }
                Some(table)
            }
            Err(fault) => {
                self.refuse(fault.reason, &fault.message);
                None
            }
        }
    }

    /// Returns a column without recording that the plan uses it.
    pub fn find_column(&mut self, table: &Table, name: &str) -> Option<Column> {
        if let Some(column) = table.column(name) {
            return Some(Column::from(column));
        }

        let suggested = table.columns.iter().take(MOST_SUGGESTIONS);
        let names = list(suggested.map(|column| &column.name));
        let problem = format!("{} has no column {name}; use one of: {names}", table.name);
        self.refuse(Reason::UnknownColumn, problem);
        None
    }

    /// Returns a column, and records that the plan uses it.
    pub fn use_column(&mut self, table: &Table, name: &str) -> Option<Column> {
        let column = self.find_column(table, name)?;
        if !self.gives_events(table) {
            return Some(column);
        }
        let entry_name = self.entry_name;
        let table_use = self.table_use(table);
        let earlier = table_use.columns.insert(name.into(), column.clone());

        // A message about the column names the table's first entry if that entry uses the column,
        // and otherwise the first entry that does.
        let other_entries = &mut table_use.other_entries;
        if table_use.entry == entry_name {
            other_entries.remove(name);
        } else if earlier.is_none() {
            other_entries.insert(name.into(), entry_name.into());
        }
        Some(column)
    }

    /// Returns several columns, and records that the plan uses them. Reports every column that is
    /// missing, and not only the first.
    pub fn use_columns(&mut self, table: &Table, names: &[String]) -> Option<Vec<Column>> {
        let mut columns = Vec::new();
        for name in names {
            columns.push(self.use_column(table, name));
        }
        columns.into_iter().collect()
    }

    /// Returns the columns of a table's key, and records that the plan uses them.
    pub fn use_key(&mut self, table: &Table) -> Option<Vec<Column>> {
        let Some(key) = table.key() else {
            let problem = format!(
                "{} has no key to tell its rows apart; add a primary key, or a unique index on \
                 NOT NULL columns",
                table.name
            );
            self.refuse(Reason::NoKey, problem);
            return None;
        };
        self.use_columns(table, key)
    }

    /// Records that events must carry the old and new values of these columns. Reports each column
    /// whose value cannot be taken from an event.
    pub fn take_from_events(&mut self, table: &Table, columns: &[Column], purpose: EventUse) {
        if !self.gives_events(table) {
            return;
        }
        for column in columns {
            if let Some(problem) = self.event_problem(table, column, purpose) {
                let problem = format!("{}.{} {problem}", table.name, column.name);
                self.refuse(Reason::UnsupportedKey, problem);
            }
            self.table_use(table).identity.insert(column.name.clone());
        }
    }

    /// Does what `take_from_events` does, for the values on one side of a join.
    pub fn take_side_from_events(&mut self, table: &Table, side: &[Column]) {
        for column in side {
            self.take_from_events(table, column.reads(), EventUse::of_side(column));
        }
    }

    /// Returns true if `take_side_from_events` would find no problem.
    pub fn is_side_in_events(&self, table: &Table, side: &[Column]) -> bool {
        side.iter().all(|column| {
            let purpose = EventUse::of_side(column);
            let mut reads = column.reads().iter();
            reads.all(|read| self.event_problem(table, read, purpose).is_none())
        })
    }

    /// Returns true if the plan follows a table by its events.
    pub fn gives_events(&self, table: &Table) -> bool {
        !table.is_derived() && !self.unfollowed_tables.contains(&table.name)
    }

    /// Passes a column on if it is a date or a timestamp. `key` is the spec's key that needs one.
    pub fn require_date(&mut self, column: Column, key: &str) -> Option<Column> {
        if column.ty.kind == Kind::Date && !column.ty.array {
            return Some(column);
        }

        let problem = format!(
            "{key} needs a date or timestamp column, and {} is neither",
            column.name
        );
        self.refuse(Reason::InvalidSpec, problem);
        None
    }

    /// Returns why a column's value cannot be taken from an event, to follow the column's name.
    fn event_problem(&self, table: &Table, column: &Column, purpose: EventUse) -> Option<String> {
        let is_left_out = table
            .column(&column.name)
            .is_some_and(|column| !column.is_in_events);
        if is_left_out {
            let problem =
                "is generated, and events do not carry it; use the columns that it is made from";
            return Some(problem.into());
        }

        let is_readable = match purpose {
            EventUse::Key => self.dialect.can_be_key(&column.ty),
            EventUse::Input => self.dialect.can_be_input(&column.ty),
        };
        if is_readable {
            return None;
        }
        Some(format!(
            "has type {}, which cannot be read back from an event; use another column",
            self.dialect.type_name(&column.ty)
        ))
    }

    /// Returns the plan's record of a table, which is added at the table's first use.
    fn table_use(&mut self, table: &Table) -> &mut TableUse {
        let tables = &mut self.draft.plan.tables;
        if let Some(position) = tables.iter().position(|known| known.name == table.name) {
            return &mut tables[position];
        }

        tables.push(TableUse {
            name: table.name.clone(),
            entry: self.entry_name.into(),
            other_entries: BTreeMap::new(),
            columns: BTreeMap::new(),
            identity: BTreeSet::new(),
            full_identity: table.has_full_identity,
            ambiguous: BTreeSet::new(),
        });
        tables.last_mut().expect("a table was just added")
    }
}

pub(super) fn column_names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<String> {
    columns
        .into_iter()
        .map(|column| column.name.clone())
        .collect()
}
