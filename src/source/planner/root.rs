//! What only the root has: ids, routes and retention.

use std::collections::BTreeSet;

use super::context::{Planner, column_names};
use crate::{
    api::{Entry, Reason},
    document::{
        plan::{Column, PlannedRetention, Template},
        template,
    },
    fault::Fault,
    source::schema::Table,
};

impl Planner<'_> {
    pub(super) fn root(&mut self, entry: &Entry, table: &Table) -> Option<()> {
        self.draft.plan.omit = entry.omit.clone().unwrap_or_default();
        if let Some(retention) = &entry.retention {
            let column = self
                .column(table, &retention.column)
                .and_then(|column| self.dated(column, "retention"));
            self.draft.plan.retention = column.map(|column| PlannedRetention {
                column,
                keep: retention.keep,
            });
        }
        if let Some(routing) = entry
            .routing
            .as_ref()
            .and_then(|written| self.template(table, "routing", written))
        {
            self.follow(table, &routing.columns);
            self.draft.plan.routing = Some(routing);
        }
        let id = match (&entry.id_format, &entry.id) {
            (Some(written), given) => self.id_format(table, written, given.as_deref())?,
            (None, Some(names)) => self.columns(table, names)?,
            (None, None) => self.key(table)?,
        };
        let names = column_names(&id);
        let Some(index) = table
            .unique_index_within(&names)
            .filter(|_| table.is_not_null(&names))
        else {
            let other = if entry.id_format.is_some() {
                ", or name the table's key in idFormat"
            } else {
                ""
            };
            let problem = format!(
                "could repeat or be null; give its columns NOT NULL and a unique index{other}"
            );
            self.refuse(
                Reason::NoKey,
                format!("id ({}) {problem}", names.join(", ")),
            );
            return None;
        };
        self.follow(table, &id);
        self.draft.plan.range_key = self.columns(table, &index.columns)?;
        self.draft.plan.id = id;
        Some(())
    }

    fn template(&mut self, table: &Table, key: &str, written: &str) -> Option<Template> {
        let refusal =
            |problem| Fault::new(Reason::InvalidSpec, format!("{key} `{written}` {problem}"));
        let (literals, names) = self.accept(template::parse(written).map_err(refusal))?;
        Some(Template {
            written: written.into(),
            literals,
            columns: self.columns(table, &names)?,
        })
    }

    /// Gives its columns, which are then the id's.
    fn id_format(
        &mut self,
        table: &Table,
        written: &str,
        given: Option<&[String]>,
    ) -> Option<Vec<Column>> {
        let format = self.template(table, "idFormat", written)?;
        let names: BTreeSet<_> = format.columns.iter().map(|column| &column.name).collect();
        let problem = if names.len() < format.columns.len() {
            "names a column twice; name each once".into()
        } else if given.is_some_and(|given| names != given.iter().collect()) {
            "names other columns than id does; remove id, since idFormat's columns are the id's"
                .into()
        } else if let Some((first, last)) = format.ambiguity() {
            format!(
                "could give two keys one id, since nothing shows where {} ends and {} begins; use one text column at \
                 most, and part the others by a character that they cannot hold, such as _",
                first.name, last.name
            )
        } else {
            let columns = format.columns.clone();
            self.draft.plan.id_format = Some(format);
            return Some(columns);
        };
        self.refuse(
            Reason::InvalidSpec,
            format!("idFormat `{written}` {problem}"),
        );
        None
    }
}
