//! Gathers all that keeps a plan from running on the database in its present state.
//!
//! The operator and `indexpipe check` both ask here, so they report the same problems.

use super::{publication_problems::PublicationCheck, table_problems, view_problems};
use crate::{
    api::{Names, Source},
    document::plan::{Plan, TableName, TableUse},
    fault::{Fault, Result},
    source::{
        postgres::{
            catalog::{
                inspect,
                publication::Publication,
                server::Server,
                table::Table,
                views::{self, View},
            },
            connection::pool::Database,
        },
        schema,
    },
};

/// Returns the name of the pipeline's publication: the DBA's if the spec names one, or else the
/// operator's own.
pub fn publication_name(source: &Source, names: &Names) -> String {
    match source.publication() {
        Some(name) => name.to_owned(),
        None => names.database_object(),
    }
}

/// The tables of some plans and the pipeline's publication, as the catalog has them.
pub struct Prerequisites {
    /// Those of the plans' tables that exist.
    pub tables: Vec<Table>,
    /// Those of the plans' views that exist.
    pub views: Vec<View>,
    /// `None` if the publication does not exist.
    pub publication: Option<Publication>,
    publication_name: String,
    publication_owner: PublicationOwner,
}

/// Who creates the publication and keeps it in shape.
#[derive(Clone, Copy, PartialEq)]
enum PublicationOwner {
    Operator,
    Dba,
}

impl Prerequisites {
    pub async fn read(
        database: &Database,
        source: &Source,
        names: &Names,
        plans: &[&Plan],
    ) -> Result<Self> {
        let mut table_names = Vec::new();
        let mut view_names = Vec::new();
        for plan in plans {
            view_names.extend(plan.views.iter().map(|view| &view.name));
            table_names.extend(plan.tables.iter().map(|table| &table.name));
        }
        let publication_name = publication_name(source, names);
        let publication_owner = match source.publication() {
            Some(_) => PublicationOwner::Dba,
            None => PublicationOwner::Operator,
        };

        Ok(Self {
            tables: inspect::tables(database, table_names).await?,
            views: views::read(database, &view_names).await?,
            publication: Publication::read(database, &publication_name).await?,
            publication_name,
            publication_owner,
        })
    }

    /// Returns all that keeps the plan from running. Harm to the application comes first.
    pub fn problems(&self, server: &Server, plan: &Plan) -> Vec<Fault> {
        let publication = PublicationCheck {
            name: &self.publication_name,
            existing: self.publication.as_ref(),
            plan,
            tables: &self.tables,
        };

        let mut problems = publication.failing_updates();
        if self.publication_owner == PublicationOwner::Operator {
            problems.extend(publication.paused_updates());
        }

        problems.extend(self.problems_for_reading(server, plan));

        match self.publication_owner {
            PublicationOwner::Operator => problems.extend(publication.missing_right(server)),
            PublicationOwner::Dba => problems.extend(publication.problems_for_dba()),
        }
        problems
    }

    /// Returns the problems of the plan's tables and views, whatever the publication is.
    pub fn problems_for_reading(&self, server: &Server, plan: &Plan) -> Vec<Fault> {
        let mut problems = table_problems::problems(plan, &self.tables, &server.role);
        problems.extend(view_problems::problems(plan, &self.views, &server.role));
        problems
    }

    pub fn view(&self, name: &TableName) -> Option<&View> {
        self.views.iter().find(|view| view.name == *name)
    }

    pub fn table(&self, name: &TableName) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == *name)
    }

    /// Returns those of the plan's tables that exist, each after what the plan needs of the table.
    pub fn tables_of<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = (&'a TableUse, &'a Table)> {
        plan.tables.iter().filter_map(|used| {
            let table = self.table(&used.name)?;
            Some((used, table))
        })
    }

    /// Returns the tables as the planner sees them.
    pub fn outlines(&self) -> Vec<schema::Table> {
        self.tables.iter().map(Table::outline).collect()
    }
}
