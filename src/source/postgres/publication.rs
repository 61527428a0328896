//! The publication: the operator's own is kept in shape, a DBA's is only checked.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{catalog::Table, database::Database, server::Server, sql::identifier};
use crate::{
    api::Reason,
    document::plan::{Plan, TableName},
    fault::{Fault, Result},
};

pub const OPTIONS: &str = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

#[derive(Clone, Debug, Deserialize)]
pub struct Publication {
    pub oid: u32,
    all_operations: bool,
    via_root: bool,
    tables: Vec<Published>,
}

#[derive(Clone, Debug, Deserialize)]
struct Published {
    name: TableName,
    /// Changes when the publication's options do, or when the table leaves and joins again.
    stamp: String,
    filtered: bool,
    /// Present if it has a column list.
    columns: Option<Vec<String>>,
}

impl Published {
    fn is_whole(&self) -> bool {
        !self.filtered && self.columns.is_none()
    }
}

impl Publication {
    pub async fn read(database: &Database, name: &str) -> Result<Option<Self>> {
        // `to_jsonb` reads the columns that PostgreSQL 14 lacks as null.
        let query = "select json_build_object(
            'oid', p.oid::int8,
            'all_operations', pubinsert and pubupdate and pubdelete and pubtruncate, 'via_root', pubviaroot,
            'tables', array(
                select json_build_object(
                    'name', json_build_object('schema', schemaname, 'name', tablename),
                    'stamp', concat_ws('/', p.oid, p.xmin, r.oid),
                    'filtered', to_jsonb(t) ->> 'rowfilter' is not null,
                    'columns', case when to_jsonb(r) ->> 'prattrs' is not null then to_jsonb(t) -> 'attnames' end)
                from pg_publication_tables t
                join pg_namespace n on n.nspname = schemaname
                join pg_class c on c.relnamespace = n.oid and c.relname = tablename
                left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = c.oid
                where t.pubname = p.pubname))
            from pg_publication p where pubname = $1::text";
        Ok(database.json(query, &[&name]).await?.pop())
    }

    fn find(&self, table: &TableName) -> Option<&Published> {
        self.tables.iter().find(|published| published.name == *table)
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.tables.iter().map(|published| &published.name)
    }

    /// Whether it passes on every operation, row and column of its tables.
    pub fn is_whole(&self) -> bool {
        self.all_operations && self.via_root && self.tables.iter().all(Published::is_whole)
    }

    pub fn stamp(&self, table: &TableName) -> Option<&str> {
        self.find(table).map(|published| published.stamp.as_str())
    }
}

/// What keeps a DBA's publication from serving a plan.
pub fn problems(name: &str, publication: Option<&Publication>, plan: &Plan, tables: &[Table]) -> Vec<Fault> {
    let fault = |problem: String| Fault::new(Reason::PublicationInvalid, format!("Publication {name} {problem}"));
    let Some(publication) = publication else {
        return vec![fault("does not exist. `indexpipe sql` prints its statement.".into())];
    };
    let mut problems = Vec::new();
    let is_partitioned = |table: &Table| table.kind == 'p' && plan.table(&table.name).is_some();
    if !publication.all_operations || (!publication.via_root && tables.iter().any(is_partitioned)) {
        problems.push(fault(format!("leaves out changes. Run: ALTER PUBLICATION {name} SET ({OPTIONS});")));
    }
    for used in &plan.tables {
        let Some(table) = tables.iter().find(|table| table.name == used.name) else { continue };
        let add = format!("ALTER PUBLICATION {name} ADD TABLE {};", used.name.sql());
        let problem = match publication.find(&used.name) {
            None => {
                problems.push(fault(format!("lacks {}, of entry {}. Run: {add}", used.name, used.entry)));
                continue;
            }
            Some(Published { filtered: true, .. }) => "has a row filter, which hides changes",
            Some(Published { columns: Some(columns), .. }) => {
                let lacks_identity = |leaf: &crate::source::postgres::catalog::Leaf| {
                    leaf.full_identity || leaf.identity.iter().any(|column| !columns.contains(column))
                };
                if table.leaves.iter().any(lacks_identity) {
                    "has a column list narrower than the replica identity, which makes the application's updates fail"
                } else if used.identity.iter().any(|column| !columns.contains(column)) {
                    "has a column list without the join columns"
                } else {
                    continue;
                }
            }
            Some(_) => continue,
        };
        let drop = format!("ALTER PUBLICATION {name} DROP TABLE {};", used.name.sql());
        problems.push(fault(format!("{problem}, on {} of entry {}. Run: {drop} {add}", used.name, used.entry)));
    }
    problems
}

/// What keeps the role from publishing a plan's tables itself.
pub fn ownership_problems(
    server: &Server,
    existing: Option<&Publication>,
    plan: &Plan,
    tables: &[Table],
) -> Vec<Fault> {
    let unpublished = |table: &&Table| {
        plan.table(&table.name).is_some() && existing.and_then(|known| known.find(&table.name)).is_none()
    };
    let lacks = match tables.iter().filter(unpublished).find(|table| !table.owned) {
        Some(table) => format!("does not own {}", table.name),
        None if existing.is_none() && !server.can_create => "lacks CREATE on the database".into(),
        None => return Vec::new(),
    };
    let fix = "Name a DBA's in source.postgres.publication; `indexpipe sql` then prints its statement.";
    vec![Fault::new(
        Reason::PermissionDenied,
        format!("Role {} {lacks}, so it cannot make a publication. {fix}", server.role),
    )]
}

/// One table a statement, so that we never hold one lock while we wait for another.
pub async fn ensure(
    database: &Database,
    name: &str,
    existing: Option<&Publication>,
    wanted: &BTreeSet<TableName>,
) -> Result<()> {
    let name = identifier(name);
    let mut statements = Vec::new();
    match existing {
        None if wanted.is_empty() => {}
        None => statements.push(format!("create publication {name} with ({OPTIONS})")),
        Some(known) if !(known.all_operations && known.via_root) => {
            // Its list names partitions while via_root is off, so the tables wait for the next look.
            return database.execute(&format!("alter publication {name} set ({OPTIONS})")).await;
        }
        Some(_) => {}
    }
    let listed = existing.map_or(&[][..], |known| &known.tables);
    let (kept, dropped): (Vec<_>, Vec<_>) =
        listed.iter().partition(|table| wanted.contains(&table.name) && table.is_whole());
    statements.extend(dropped.iter().map(|table| format!("alter publication {name} drop table {}", table.name.sql())));
    let added = wanted.iter().filter(|table| !kept.iter().any(|kept| kept.name == **table));
    // Long enough to make an autovacuum yield. This lock blocks no reader or writer while it waits.
    statements.extend(
        added.map(|table| format!("set local lock_timeout = '3s'; alter publication {name} add table {}", table.sql())),
    );
    for statement in &statements {
        database.execute(statement).await?;
    }
    Ok(())
}

pub async fn withdraw(database: &Database, name: &str, table: &TableName) -> Result<()> {
    database.execute(&format!("alter publication {} drop table {}", identifier(name), table.sql())).await
}

pub async fn remove(database: &Database, name: &str) -> Result<()> {
    database.execute(&format!("drop publication if exists {}", identifier(name))).await
}
