//! A publication as it is, and what keeps it from serving a plan.

use serde::Deserialize;

use super::{
    replica_identity,
    server::Server,
    table::{Leaf, Table},
};
use crate::{
    api::Reason,
    document::plan::{Plan, TableName},
    fault::{Fault, Result},
    protocol::fingerprint::Stamp,
    source::postgres::{
        connection::pool::Database,
        sql::{self, identifier},
    },
};

const ALL_OPERATIONS: &str = "publish = 'insert, update, delete, truncate'";
pub const VIA_ROOT: &str = "publish_via_partition_root = true";
pub const GENERATED: &str = "publish_generated_columns = stored";
/// Updates and deletes are what need a replica identity. To set this takes no lock on a table.
pub const NO_UPDATES: &str = "publish = 'insert, truncate'";

/// With `generated`, a stored generated column can be in a replica identity. PostgreSQL 18 knows that option.
pub fn options(generated: bool) -> String {
    sql::list(
        [ALL_OPERATIONS, VIA_ROOT]
            .into_iter()
            .chain(generated.then_some(GENERATED)),
    )
}

#[derive(Clone, Debug, Deserialize)]
pub struct Publication {
    pub oid: u32,
    pub all_operations: bool,
    pub sends_updates: bool,
    pub sends_generated: bool,
    pub via_root: bool,
    pub tables: Vec<Published>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Published {
    pub name: TableName,
    /// Changes when the publication's options do, or when the table leaves and joins again.
    stamp: String,
    /// The same, for a table that it takes in by its schema.
    schema_stamp: Option<String>,
    filtered: bool,
    /// Present if it has a column list.
    columns: Option<Vec<String>>,
}

impl Published {
    pub fn is_whole(&self) -> bool {
        !self.filtered && self.columns.is_none()
    }
}

impl Publication {
    pub async fn read(database: &Database, name: &str) -> Result<Option<Self>> {
        // `to_jsonb` reads the columns that PostgreSQL 14 lacks as null.
        let query = "select json_build_object(
            'oid', p.oid::int8,
            'all_operations', pubinsert and pubupdate and pubdelete and pubtruncate, 'via_root', pubviaroot,
            'sends_updates', pubupdate or pubdelete, 'sends_generated', coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false),
            'tables', array(
                select json_build_object(
                    'name', json_build_object('schema', schemaname, 'name', tablename),
                    'stamp', concat_ws('/', p.oid, p.xmin, r.oid),
                    'schema_stamp', (
                        select max(objid)::text from pg_depend whole join pg_depend part using (classid, objid)
                        where classid = to_regclass('pg_catalog.pg_publication_namespace')
                            and whole.refclassid = 'pg_publication'::regclass and whole.refobjid = p.oid
                            and part.refclassid = 'pg_namespace'::regclass and part.refobjid = n.oid),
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
        self.tables
            .iter()
            .find(|published| published.name == *table)
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.tables.iter().map(|published| &published.name)
    }

    /// Whether it passes on every operation, row and column of its tables.
    pub fn is_whole(&self) -> bool {
        self.all_operations && self.via_root && self.tables.iter().all(Published::is_whole)
    }

    pub fn has(&self, table: &TableName) -> bool {
        self.find(table).is_some()
    }

    pub fn stamp(&self, table: &TableName) -> Option<Stamp> {
        let Published {
            stamp,
            schema_stamp,
            ..
        } = self.find(table)?;
        Some(Stamp {
            definition: stamp.clone(),
            version: schema_stamp.clone(),
            excuse: None,
        })
    }

    pub fn lacks_options(&self, tables: &[&Table]) -> bool {
        !self.all_operations || (!self.via_root && tables.iter().any(|table| table.kind == 'p'))
    }

    /// Whether the table's updates would fail for want of `GENERATED`.
    pub fn lacks_generated(&self, table: &Table) -> bool {
        !self.sends_generated && replica_identity::needs_generated(table)
    }

    /// Says so if the application's updates of a table are failing because this publication has it.
    pub fn harm(&self, name: &str, table: &Table) -> Option<Fault> {
        if !self.sends_updates || !self.has(&table.name) {
            return None;
        }
        let (name, whole) = (identifier(name), &table.name);
        let failing = format!(
            "The application's updates and deletes of {whole} are failing now: publication {name}"
        );
        if !replica_identity::is_safe_to_publish(table) {
            let message = format!(
                "{failing} has it, and it has no usable replica identity. To end that at once, run: \
                 ALTER PUBLICATION {name} SET ({NO_UPDATES}); Its readers then miss those changes until it is put back."
            );
            return Some(Fault::new(Reason::ReplicaIdentity, message));
        }
        let fix = format!("ALTER PUBLICATION {name} SET ({GENERATED});");
        let message =
            format!("{failing} leaves out a generated column of its replica identity. Run: {fix}");
        self.lacks_generated(table)
            .then(|| Fault::new(Reason::PublicationInvalid, message))
    }

    /// Says so while our own sends no updates at all, for the sake of a table that cannot be taken out yet.
    pub fn pause(&self, tables: &[Table]) -> Option<Fault> {
        let is_stuck = |table: &&Table| {
            !self.sends_updates
                && self.has(&table.name)
                && !replica_identity::is_safe_to_publish(table)
        };
        let message = format!(
            "No update or delete is published, since those of {} would fail, and a lock keeps it in the publication. \
             They are published again once it has a replica identity, or the lock is gone.",
            tables.iter().find(is_stuck)?.name
        );
        Some(Fault::new(Reason::ReplicaIdentity, message))
    }
}

/// What keeps a DBA's publication from serving a plan.
pub fn problems(
    name: &str,
    publication: Option<&Publication>,
    plan: &Plan,
    tables: &[Table],
) -> Vec<Fault> {
    let fault = |problem: String| {
        Fault::new(
            Reason::PublicationInvalid,
            format!("Publication {name} {problem}"),
        )
    };
    let Some(publication) = publication else {
        return vec![fault(
            "does not exist. `indexpipe sql` prints its statement.".into(),
        )];
    };
    let mut problems = Vec::new();
    let quoted = identifier(name);
    let in_plan: Vec<_> = tables
        .iter()
        .filter(|table| plan.table(&table.name).is_some())
        .collect();
    if publication.lacks_options(&in_plan) {
        let fix = format!("ALTER PUBLICATION {quoted} SET ({});", options(false));
        let is_safe = in_plan
            .iter()
            .all(|table| replica_identity::is_safe_to_publish(table));
        let when = if is_safe {
            "Run"
        } else {
            "Once every table has its replica identity, run"
        };
        problems.push(fault(format!("leaves out changes. {when}: {fix}")));
    }
    for used in &plan.tables {
        let Some(table) = tables.iter().find(|table| table.name == used.name) else {
            continue;
        };
        if publication.lacks_generated(table) && publication.harm(name, table).is_none() {
            let fix = format!("ALTER PUBLICATION {quoted} SET ({GENERATED});");
            problems.push(fault(format!(
                "would make updates of {} fail, for its generated columns. Run: {fix}",
                used.name
            )));
        }
        let add = format!("ALTER PUBLICATION {quoted} ADD TABLE {};", used.name.sql());
        let problem = match publication.find(&used.name) {
            None => {
                problems.push(fault(format!(
                    "lacks {}, of entry {}. Run: {add}",
                    used.name, used.entry
                )));
                continue;
            }
            Some(Published { filtered: true, .. }) => "has a row filter, which hides changes",
            Some(Published {
                columns: Some(columns),
                ..
            }) => {
                let lacks_identity = |leaf: &Leaf| {
                    leaf.full_identity
                        || leaf.identity.iter().any(|column| !columns.contains(column))
                };
                if table.leaves.iter().any(lacks_identity) {
                    "has a column list narrower than the replica identity, so the application's updates and deletes are failing now"
                } else if used.identity.iter().any(|column| !columns.contains(column)) {
                    "has a column list without the join columns"
                } else {
                    continue;
                }
            }
            Some(_) => continue,
        };
        let drop = format!("ALTER PUBLICATION {quoted} DROP TABLE {};", used.name.sql());
        problems.push(fault(format!(
            "{problem}, on {} of entry {}. Run: {drop} {add}",
            used.name, used.entry
        )));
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
        plan.table(&table.name).is_some()
            && existing.and_then(|known| known.find(&table.name)).is_none()
    };
    let lacks = match tables.iter().filter(unpublished).find(|table| !table.owned) {
        Some(table) => format!("does not own {}", table.name),
        None if existing.is_none() && !server.can_create => "lacks CREATE on the database".into(),
        None => return Vec::new(),
    };
    let fix =
        "Name a DBA's in source.postgres.publication; `indexpipe sql` then prints its statement.";
    vec![Fault::new(
        Reason::PermissionDenied,
        format!(
            "Role {} {lacks}, so it cannot make a publication. {fix}",
            server.role
        ),
    )]
}
