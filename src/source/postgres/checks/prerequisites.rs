//! All that keeps a plan from running on the database as it is now. The operator and `indexpipe check` share it.

use super::table_problems;
use crate::{
    api::{Names, Source},
    document::plan::{Plan, TableUse},
    fault::{Fault, Result},
    source::{
        postgres::{
            catalog::{
                inspect,
                publication::{self, Publication},
                server::Server,
                table::Table,
            },
            connection::pool::Database,
        },
        schema,
    },
};

pub fn publication_name(source: &Source, names: &Names) -> String {
    source
        .publication()
        .map_or_else(|| names.database_object(), Into::into)
}

/// The plans' tables and the publication, as the catalog has them.
pub struct Prerequisites {
    pub tables: Vec<Table>,
    pub publication: Option<Publication>,
    publication_name: String,
    is_dbas: bool,
}

impl Prerequisites {
    pub async fn read(
        database: &Database,
        source: &Source,
        names: &Names,
        plans: &[&Plan],
    ) -> Result<Self> {
        let tables: Vec<_> = plans
            .iter()
            .flat_map(|plan| &plan.tables)
            .map(|table| &table.name)
            .collect();
        let publication_name = publication_name(source, names);
        Ok(Self {
            tables: inspect::tables(database, tables).await?,
            publication: Publication::read(database, &publication_name).await?,
            publication_name,
            is_dbas: source.publication().is_some(),
        })
    }

    /// Harm to the application comes first.
    pub fn problems(&self, server: &Server, plan: &Plan) -> Vec<Fault> {
        let mut problems = Vec::new();
        if let Some(publication) = &self.publication {
            let in_plan = self
                .tables
                .iter()
                .filter(|table| plan.table(&table.name).is_some());
            problems.extend(
                in_plan.filter_map(|table| publication.harm(&self.publication_name, table)),
            );
            problems.extend(publication.pause(&self.tables).filter(|_| !self.is_dbas));
        }
        problems.extend(table_problems::problems(plan, &self.tables, &server.role));
        problems.extend(match self.is_dbas {
            true => publication::problems(
                &self.publication_name,
                self.publication.as_ref(),
                plan,
                &self.tables,
            ),
            false => publication::ownership_problems(
                server,
                self.publication.as_ref(),
                plan,
                &self.tables,
            ),
        });
        problems
    }

    pub fn outlines(&self) -> Vec<schema::Table> {
        self.tables.iter().map(Table::outline).collect()
    }

    /// The plan's tables that exist, each with what the plan needs of it.
    pub fn tables_of<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = (&'a TableUse, &'a Table)> {
        plan.tables.iter().filter_map(|used| {
            Some((
                used,
                self.tables.iter().find(|table| table.name == used.name)?,
            ))
        })
    }
}
