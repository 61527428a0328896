//! All that keeps a plan from running on the database as it is now. The operator and `indexpipe check` share it.

use super::{
    catalog::{Leaf, Table},
    database::Database,
    fitness, inspect,
    publication::{self, Publication},
    server::Server,
};
use crate::{
    api::{Names, Postgres, digest},
    document::{plan::Plan, types::Kind},
    fault::{Fault, Result},
    protocol::fingerprint::Subject,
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

    /// Rule 5: values that change when rows do without an event. They are stored, so their form must not change.
    pub fn fingerprints(&self, server: &Server, plan: &Plan) -> Vec<(Subject, String)> {
        let mut fingerprints = vec![(Subject::ServerStart, server.started.clone())];
        for used in &plan.tables {
            let Some(table) = self.tables.iter().find(|table| table.name == used.name) else { continue };
            let name = || table.name.to_string();
            let each_leaf = |part: fn(&Leaf) -> String| digest(&table.leaves.iter().map(part).collect::<Vec<_>>(), 12);
            let identity = |leaf: &Leaf| format!("{}{}", leaf.full_identity, leaf.identity.join(","));
            let stamp = self.publication.as_ref().and_then(|publication| publication.stamp(&table.name));
            let columns: Vec<_> = used.columns.keys().filter_map(|column| table.column(column)).collect();
            let numbers: Vec<_> = columns.iter().map(|column| column.number).collect();
            fingerprints.extend([
                (Subject::Table(name()), format!("{}/{}", table.oid, each_leaf(|leaf| leaf.oid.to_string()))),
                (Subject::TableStorage(name()), each_leaf(|leaf| leaf.file.to_string())),
                (Subject::ReplicaIdentity(name()), each_leaf(identity)),
                (Subject::Publication(name()), stamp.unwrap_or_default().into()),
                (Subject::Columns(name()), digest(&numbers, 12)),
            ]);
            for (oid, label) in columns.iter().flat_map(|column| &column.labels) {
                fingerprints.push((Subject::Label(oid.clone()), digest(label, 8)));
            }
            for column in columns.iter().filter(|column| column.ty.kind == Kind::Structured) {
                let subject = Subject::CompositeType(format!("{}.{}", table.name, column.name));
                fingerprints.push((subject, digest(&column.labels, 12)));
            }
        }
        fingerprints
    }
}
