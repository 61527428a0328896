//! The statements that we print for a DBA, to add an index or to widen a replica identity.
//!
//! Each statement is safe on a busy table, and can be run again after a failure.

use crate::{
    api::digest,
    document::plan::{TableName, TableUse},
    source::{
        planner::MissingIndex,
        postgres::{
            catalog::{
                publication::SEND_GENERATED,
                replica_identity,
                table::{Branch, Generation, Leaf, Table},
            },
            sql::{self, identifier, literal},
        },
    },
};

/// The wait for a lock must be short, because writers queue behind a statement that waits. It must
/// also be over a second, which is the time after which an autovacuum yields.
const LOCK_TIMEOUT: &str = "lock_timeout = '2s'";

/// More tables than this are altered in a loop, and not by a statement each.
const MAX_LISTED_TABLES: usize = 4;

/// A message that would have more statements than this points to `indexpipe sql` instead.
const MAX_STATEMENTS_IN_MESSAGE: usize = 8;

#[derive(Debug, Default)]
pub struct DbaStatements {
    /// The statements that build indexes, which run first. They block no writer and may wait long.
    /// They must run without a lock timeout, which would leave their index invalid.
    pub builds: Vec<String>,
    /// The statements that block writers for a moment. They must follow `set_lock_timeout`.
    pub changes: Vec<String>,
}

impl DbaStatements {
    pub fn extend(&mut self, other: Self) {
        self.builds.extend(other.builds);
        self.changes.extend(other.changes);
    }

    /// Returns the end of a message, which tells the reader to run these statements.
    pub fn advice(&self) -> String {
        let mut statements = self.builds.clone();
        // A loop sets its own timeout. It also commits, which it cannot do if it is sent together
        // with another statement.
        let has_only_loops = self.changes.iter().all(|change| change.starts_with("DO "));
        if !has_only_loops {
            statements.push(set_lock_timeout());
        }
        statements.extend_from_slice(&self.changes);

        if statements.len() > MAX_STATEMENTS_IN_MESSAGE {
            return "`indexpipe sql` prints the statements.".into();
        }
        format!("Run: {}", statements.join(" "))
    }
}

/// Returns the statement that limits how long later statements wait for their locks.
pub fn set_lock_timeout() -> String {
    format!("SET {LOCK_TIMEOUT};")
}

/// Returns the statements that create the index which a join lacks. Returns no statements if
/// PostgreSQL cannot index the join's value.
pub fn for_index(table: &Table, missing: &MissingIndex) -> DbaStatements {
    let Some(definition) = &missing.definition else {
        return DbaStatements::default();
    };
    if table.is_partitioned() {
        return index_partitions(table, &missing.joined_by, definition);
    }

    let name = table.name.sql();
    DbaStatements {
        builds: vec![format!("CREATE INDEX CONCURRENTLY ON {name} {definition};")],
        changes: Vec::new(),
    }
}

/// Returns the statements that give a table the replica identity which the plan needs. The error
/// says why no statement can do so safely.
///
/// REPLICA IDENTITY FULL is the simplest. Where FULL could make the application's updates fail, a
/// unique index serves as the identity. If no index can serve, FULL is still safe once every
/// publication of the table sends its generated columns.
pub fn for_identity(used: &TableUse, table: &Table) -> Result<DbaStatements, String> {
    let unfit = replica_identity::unfit_leaves(used, table);
    let mut publishers = table.publishers.iter();
    let with_column_list = publishers.find(|publisher| publisher.has_column_list);

    if with_column_list.is_none() && !replica_identity::has_checked_generated_columns(table) {
        return Ok(use_full_identity(used, table, &unfit));
    }
    if unfit.is_empty() {
        return Ok(DbaStatements::default());
    }
    if let Some(publisher) = with_column_list {
        return Err(format!(
            "Publication {} has a column list for it, so a wider identity would make the \
             application's updates fail. Publish all its columns there first.",
            publisher.name
        ));
    }

    let index = IdentityIndex::new(used, table);
    if index.can_serve {
        return Ok(use_index_identity(&unfit, &index.columns));
    }

    let mut generated = replica_identity::checked_generated_columns(table);
    if let Some(column) = generated.find(|column| column.generated == Generation::Virtual) {
        return Err(format!(
            "REPLICA IDENTITY FULL cannot go with its virtual column {}, and an index can serve \
             only if the table has a key and {} are NOT NULL. Make them so, or make that column \
             STORED.",
            column.name,
            index.columns.join(", ")
        ));
    }

    let mut statements = publish_generated_columns(table);
    statements.extend(use_full_identity(used, table, &unfit));
    Ok(statements)
}

/// Returns the statements that index a partitioned table.
///
/// Such a table cannot be indexed concurrently, but each of its leaves can. Each branch then gets
/// an empty index, to which the indexes of the branch's partitions are attached.
fn index_partitions(table: &Table, joined_by: &[String], definition: &str) -> DbaStatements {
    let mut statements = DbaStatements::default();
    for leaf in &table.leaves {
        let index = join_index_name(&leaf.name, joined_by);
        let build = build_index("INDEX", &index, leaf, definition);
        statements.builds.extend(build);
    }

    for branch in &table.branches {
        let index = join_index_name(&branch.name, joined_by);
        statements.changes.push(format!(
            "CREATE INDEX IF NOT EXISTS {} ON ONLY {} {definition};",
            identifier(&index.name),
            branch.name.sql()
        ));
    }

    // The indexes are attached from the bottom up. Completing an index that is already attached
    // would lock the table above it. Writers lock from the top down, so the two would deadlock.
    for leaf in &table.leaves {
        if let Some(parent) = find_branch(table, leaf.parent) {
            let attach = attach_index(parent, &leaf.name, joined_by);
            statements.changes.push(attach);
        }
    }
    for branch in table.branches.iter().rev() {
        if let Some(parent) = find_branch(table, branch.parent) {
            let attach = attach_index(parent, &branch.name, joined_by);
            statements.changes.push(attach);
        }
    }
    statements
}

fn find_branch(table: &Table, oid: Option<u32>) -> Option<&Branch> {
    let oid = oid?;
    table.branches.iter().find(|branch| branch.oid == oid)
}

fn attach_index(parent: &Branch, partition: &TableName, joined_by: &[String]) -> String {
    let parent_index = join_index_name(&parent.name, joined_by).sql();
    let partition_index = join_index_name(partition, joined_by).sql();
    format!("ALTER INDEX {parent_index} ATTACH PARTITION {partition_index};")
}

/// The unique index that would give a table the replica identity which a plan needs.
struct IdentityIndex {
    /// The table's key, followed by the other columns that the plan needs.
    columns: Vec<String>,
    /// Whether the table has a key, and all the columns are NOT NULL and not generated.
    can_serve: bool,
}

impl IdentityIndex {
    fn new(used: &TableUse, table: &Table) -> Self {
        let outline = table.outline();
        let key = outline.key();

        let mut columns = key.unwrap_or_default().to_vec();
        for name in &used.identity {
            if !columns.contains(name) {
                columns.push(name.clone());
            }
        }

        let has_generated = replica_identity::checked_generated_columns(table)
            .any(|column| columns.contains(&column.name));
        let can_serve = key.is_some() && outline.is_not_null(&columns) && !has_generated;
        Self { columns, can_serve }
    }
}

fn use_index_identity(unfit: &[&Leaf], columns: &[String]) -> DbaStatements {
    let definition = format!("({})", sql::identifiers(columns));

    let mut statements = DbaStatements::default();
    for leaf in unfit {
        let index = index_name("identity", &leaf.name, columns);
        let build = build_index("UNIQUE INDEX", &index, leaf, &definition);
        statements.builds.extend(build);
        statements.changes.push(format!(
            "ALTER TABLE {} REPLICA IDENTITY USING INDEX {};",
            leaf.name.sql(),
            identifier(&index.name)
        ));
    }
    statements
}

fn use_full_identity(used: &TableUse, table: &Table, unfit: &[&Leaf]) -> DbaStatements {
    let mut names: Vec<_> = unfit.iter().map(|leaf| &leaf.name).collect();
    // PostgreSQL gives a new partition the default identity, but pg_partman copies the identity of
    // the parent. That is why the branches get FULL too.
    if !table.is_itself_full && replica_identity::needs_more_than_default(used, table) {
        names.extend(table.branches.iter().map(|branch| &branch.name));
    }

    let mut statements = DbaStatements::default();
    if names.len() > MAX_LISTED_TABLES {
        statements.changes.push(full_identity_loop(&table.name));
        return statements;
    }
    for name in names {
        let alter = format!("ALTER TABLE {} REPLICA IDENTITY FULL;", name.sql());
        statements.changes.push(alter);
    }
    statements
}

/// Returns a loop that gives FULL to a table and all its partitions, in a transaction for each.
fn full_identity_loop(table: &TableName) -> String {
    let table = literal(&table.sql());
    let code = format!(
        "DECLARE part regclass; \
         BEGIN FOR part IN SELECT relid FROM pg_partition_tree({table}) \
         JOIN pg_class ON oid = relid WHERE relreplident <> 'f' \
         LOOP SET LOCAL {LOCK_TIMEOUT}; \
         EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', part); COMMIT; \
         END LOOP; END"
    );
    format!("DO {};", sql::block(&code))
}

/// Returns the statements that make every publication of a table send stored generated columns.
fn publish_generated_columns(table: &Table) -> DbaStatements {
    let mut statements = DbaStatements::default();
    for publisher in &table.publishers {
        if !publisher.sends_generated {
            let name = identifier(&publisher.name);
            let alter = format!("ALTER PUBLICATION {name} SET ({SEND_GENERATED});");
            statements.changes.push(alter);
        }
    }
    statements
}

/// Returns the statements that build an index on a leaf. `kind` is `INDEX` or `UNIQUE INDEX`.
fn build_index(kind: &str, index: &TableName, leaf: &Leaf, definition: &str) -> Vec<String> {
    let mut statements = Vec::new();
    // A build that was cut short has left an invalid index, which IF NOT EXISTS would keep.
    if leaf.invalid_indexes.contains(&index.name) {
        statements.push(format!(
            "DROP INDEX CONCURRENTLY IF EXISTS {};",
            index.sql()
        ));
    }
    statements.push(format!(
        "CREATE {kind} CONCURRENTLY IF NOT EXISTS {} ON {} {definition};",
        identifier(&index.name),
        leaf.name.sql()
    ));
    statements
}

fn join_index_name(table: &TableName, joined_by: &[String]) -> TableName {
    index_name("join", table, joined_by)
}

/// Returns a name that is the same every time, so that a second run finds the first run's index.
fn index_name(purpose: &str, table: &TableName, columns: &[String]) -> TableName {
    TableName {
        schema: table.schema.clone(),
        name: format!("indexpipe_{purpose}_{}", digest(&(table, columns), 8)),
    }
}
