//! Plans what only the root has: the documents' ids, their routes, and their retention.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
    sync::LazyLock,
};

use regex::Regex;

use super::{
    context::{EventUse, Planner, column_names},
    draft::IndexPurpose,
    joins::JoinedTable,
};
use crate::{
    api::{Entry, Reason, Retention},
    document::{
        plan::{Column, PlannedRetention, Template},
        template,
    },
    source::schema::{Table, TableIndex},
};

/// Matches a text in quotes that has no escapes, with at most a character set and casts around it.
static PLAIN_LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?i:cast)?\(*(?:_\w+ ?)?'([^'\\]*)'[\w:() ]*$").expect("it is valid")
});

impl Planner<'_> {
    /// Puts the settings of the root's entry in the plan.
    pub fn plan_root(&mut self, entry: &Entry, table: &Table) {
        self.draft.plan.omit = entry.omit.clone().unwrap_or_default();

        if let Some(retention) = &entry.retention {
            self.draft.plan.retention = self.plan_retention(entry, table, retention);
        }
        if let Some(written) = &entry.routing {
            self.draft.plan.routing = self.plan_routing(table, written);
        }
        self.plan_id(entry, table);
    }

    fn plan_retention(
        &mut self,
        entry: &Entry,
        table: &Table,
        retention: &Retention,
    ) -> Option<PlannedRetention> {
        let column = self.use_column(table, &retention.column)?;
        let column = self.require_date(column, "retention")?;

        let written = entry.relation();
        let root = JoinedTable { written, table };
        self.note_missing_index(root, slice::from_ref(&column), IndexPurpose::Clock);
        Some(PlannedRetention {
            column,
            keep: retention.keep,
        })
    }

    fn plan_routing(&mut self, table: &Table, written: &str) -> Option<Template> {
        let routing = self.plan_template(table, "routing", written)?;
        self.take_from_events(table, &routing.columns, EventUse::Key);
        Some(routing)
    }

    /// Sets the plan's id, and the key along which the root is cut into ranges.
    fn plan_id(&mut self, entry: &Entry, table: &Table) {
        let Some(id) = self.id_columns(entry, table) else {
            return;
        };
        // No index can prove such an id unique, so each read looks for rows that share one.
        if table.is_derived() {
            self.plan_derived_id(table, id);
            return;
        }

        let Some(index) = self.require_unique_id(entry, table, &id) else {
            return;
        };
        self.take_from_events(table, &id, EventUse::Key);

        if let Some(range_key) = self.use_columns(table, &index.columns) {
            self.draft.plan.range_key = range_key;
            self.draft.plan.id = id;
        }
    }

    fn plan_derived_id(&mut self, table: &Table, id: Vec<Column>) {
        for column in &id {
            if column.ty.array || !self.dialect.can_be_key(&column.ty) {
                let problem = format!(
                    "{} of {} has type {}, which cannot be an id; cast it to an integer or a text",
                    column.name,
                    table.name,
                    self.dialect.type_name(&column.ty)
                );
                self.refuse(Reason::UnsupportedKey, problem);
                return;
            }
        }
        self.draft.plan.range_key.clone_from(&id);
        self.draft.plan.id = id;
    }

    /// Returns the columns of `idFormat`, or else those of `id`, or else the table's key.
    fn id_columns(&mut self, entry: &Entry, table: &Table) -> Option<Vec<Column>> {
        if let Some(written) = &entry.id_format {
            return self.plan_id_format(table, written, entry.id.as_deref());
        }
        match &entry.id {
            Some(names) => self.use_columns(table, names),
            None if table.is_derived() => {
                let problem = format!(
                    "{} has no key; add id: [column], or an idFormat such as \"{{kind}}_{{id}}\"",
                    table.name
                );
                self.refuse(Reason::NoKey, problem);
                None
            }
            None => self.use_key(table),
        }
    }

    /// Makes sure that an id can neither repeat nor be null, and returns the index that proves it.
    fn require_unique_id<'t>(
        &mut self,
        entry: &Entry,
        table: &'t Table,
        id: &[Column],
    ) -> Option<&'t TableIndex> {
        let names = column_names(id);
        if let Some(index) = table.unique_index_within(&names)
            && table.is_not_null(&names)
        {
            return Some(index);
        }

        let mut problem = format!(
            "id ({}) could repeat or be null; give its columns NOT NULL and a unique index",
            names.join(", ")
        );
        if entry.id_format.is_some() {
            problem += ", or name the table's key in idFormat";
        }
        self.refuse(Reason::NoKey, problem);
        None
    }

    /// Sets the plan's `idFormat`, and returns its columns, which are then the id's columns.
    fn plan_id_format(
        &mut self,
        table: &Table,
        written: &str,
        given_id: Option<&[String]>,
    ) -> Option<Vec<Column>> {
        let format = self.plan_template(table, "idFormat", written)?;
        if let Some(problem) = id_format_problem(&format, given_id, &self.constant_texts()) {
            let problem = format!("idFormat `{written}` {problem}");
            self.refuse(Reason::InvalidSpec, problem);
            return None;
        }

        let columns = format.columns.clone();
        self.draft.plan.id_format = Some(format);
        Some(columns)
    }

    /// Returns the values of each column of a view or a query that only ever holds literal texts.
    fn constant_texts(&self) -> BTreeMap<String, Vec<String>> {
        let mut texts = BTreeMap::new();
        let Some(Ok(inference)) = self.catalog.inferences.get(self.entry_name) else {
            return texts;
        };
        for (column, constants) in &inference.constants {
            let values = constants
                .iter()
                .map(|sql| Some(PLAIN_LITERAL.captures(sql)?[1].to_owned()));
            if let Some(values) = values.collect() {
                texts.insert(column.clone(), values);
            }
        }
        texts
    }

    /// Parses the template that the spec has under `key`, and finds its columns.
    fn plan_template(&mut self, table: &Table, key: &str, written: &str) -> Option<Template> {
        let (literals, names) = match template::parse(written) {
            Ok(parsed) => parsed,
            Err(problem) => {
                self.refuse(Reason::InvalidSpec, format!("{key} `{written}` {problem}"));
                return None;
            }
        };
        Some(Template {
            written: written.into(),
            literals,
            columns: self.use_columns(table, &names)?,
        })
    }
}

/// Returns why a template cannot make ids. The text completes a sentence about the template.
fn id_format_problem(
    format: &Template,
    given_id: Option<&[String]>,
    known_values: &BTreeMap<String, Vec<String>>,
) -> Option<String> {
    let names: BTreeSet<&String> = format.columns.iter().map(|column| &column.name).collect();
    if names.len() < format.columns.len() {
        return Some("names a column twice; name each once".into());
    }

    if let Some(given_id) = given_id {
        let id_names: BTreeSet<&String> = given_id.iter().collect();
        if names != id_names {
            let problem = "names other columns than id does; remove id, since idFormat's columns \
                           are the id's";
            return Some(problem.into());
        }
    }

    let (first, second) = format.ambiguity(known_values)?;
    Some(format!(
        "could give two keys one id, since nothing shows where {} ends and {} begins; use one text \
         column at most, and part the others by a character that they cannot hold, such as _. Or \
         list the columns under id in place of the format",
        first.name, second.name
    ))
}
