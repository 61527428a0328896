//! All that keeps a plan from running on the database as it is now. The operator and `indexpipe check` share it.

use std::collections::BTreeMap;

use super::{
    catalog::Table,
    database::Database,
    fitness, inspect,
    publication::{self, Publication},
    server::Server,
};
use crate::{
    api::{Names, Postgres, digest},
    document::plan::Plan,
    fault::{Fault, Result},
};

pub fn publication_name(postgres: &Postgres, names: &Names) -> String {
    postgres.publication.clone().unwrap_or_else(|| names.in_postgres())
}

pub struct Audit {
    pub tables: Vec<Table>,
    pub publication: Option<Publication>,
    publication_name: String,
    is_dbas: bool,
}

impl Audit {
    pub async fn read(database: &Database, postgres: &Postgres, names: &Names, plans: &[&Plan]) -> Result<Self> {
        let tables: Vec<_> = plans.iter().flat_map(|plan| &plan.tables).map(|table| &table.name).collect();
        let publication_name = publication_name(postgres, names);
        Ok(Self {
            tables: inspect::tables(database, tables).await?,
            publication: Publication::read(database, &publication_name).await?,
            publication_name,
            is_dbas: postgres.publication.is_some(),
        })
    }

    pub fn problems(&self, server: &Server, plan: &Plan) -> Vec<Fault> {
        let mut problems = fitness::problems(plan, &self.tables, &server.role);
        problems.extend(match self.is_dbas {
            true => publication::problems(&self.publication_name, self.publication.as_ref(), plan, &self.tables),
            false => publication::ownership_problems(server, self.publication.as_ref(), plan, &self.tables),
        });
        problems
    }

    /// Rule 5: values that change when rows do without an event, each under the words for that change.
    pub fn facts(&self, server: &Server, plan: &Plan) -> BTreeMap<String, String> {
        let mut facts = BTreeMap::from([("PostgreSQL restarted or crashed".into(), server.started.clone())]);
        for used in &plan.tables {
            let Some(table) = self.tables.iter().find(|table| table.name == used.name) else { continue };
            let name = &table.name;
            let each_leaf = |part: fn(&crate::source::postgres::catalog::Leaf) -> String| {
                digest(&table.leaves.iter().map(part).collect::<Vec<_>>(), 12)
            };
            let stamp = self.publication.as_ref().and_then(|publication| publication.stamp(name));
            let columns: Vec<_> = used.columns.keys().filter_map(|column| table.column(column)).collect();
            facts.extend([
                (
                    format!("{name} or its partitions were replaced, attached or detached"),
                    format!("{}/{}", table.oid, each_leaf(|leaf| leaf.oid.to_string())),
                ),
                (format!("{name} was truncated or rewritten"), each_leaf(|leaf| leaf.file.to_string())),
                (
                    format!("the replica identity of {name} changed"),
                    each_leaf(|leaf| format!("{}{}", leaf.full_identity, leaf.identity.join(","))),
                ),
                (format!("the publication of {name} was altered"), stamp.unwrap_or_default().into()),
                (
                    format!("a column of {name} was replaced"),
                    digest(&columns.iter().map(|column| column.number).collect::<Vec<_>>(), 12),
                ),
            ]);
            for (key, label) in columns.iter().flat_map(|column| &column.labels) {
                facts.insert(format!("enum label or attribute {key} was renamed"), digest(label, 8));
            }
            for column in columns.iter().filter(|column| column.ty.kind == crate::document::types::Kind::Structured) {
                facts.insert(format!("the type of {name}.{} was altered", column.name), digest(&column.labels, 12));
            }
        }
        facts
    }
}
