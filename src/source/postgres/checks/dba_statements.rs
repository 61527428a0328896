//! The statements that we print for a DBA. Each is safe on a busy table, and can be run again after a failure.

use crate::{
    api::digest,
    document::plan::{TableName, TableUse},
    source::{
        planner::MissingIndex,
        postgres::{
            catalog::{
                publication, replica_identity,
                table::{Leaf, Table},
            },
            sql::{self, identifier, literal},
        },
    },
};

/// Writers queue behind a statement that waits for its lock. An autovacuum yields after one second.
const LOCK_TIMEOUT: &str = "lock_timeout = '2s'";
/// More tables than this are altered in a loop.
const MOST_LISTED: usize = 4;
/// A message with more points to the script.
const MOST_IN_A_MESSAGE: usize = 8;

#[derive(Debug, Default)]
pub struct DbaStatements {
    /// They block no writer and may wait long. A lock timeout would leave their index invalid.
    pub builds: Vec<String>,
    /// They block writers for a moment, so they follow `limit_locks`.
    pub changes: Vec<String>,
}

pub fn limit_locks() -> String {
    format!("SET {LOCK_TIMEOUT};")
}

impl DbaStatements {
    pub fn extend(&mut self, other: Self) {
        self.builds.extend(other.builds);
        self.changes.extend(other.changes);
    }

    /// The end of a message.
    pub fn advice(&self) -> String {
        let mut statements = self.builds.clone();
        // A loop sets its own limit, and commits, which it cannot do if it is sent with another statement.
        if self.changes.iter().any(|change| !change.starts_with("DO ")) {
            statements.push(limit_locks());
        }
        statements.extend(self.changes.iter().cloned());
        match statements.len() {
            0..=MOST_IN_A_MESSAGE => format!("Run: {}", statements.join(" ")),
            _ => "`indexpipe sql` prints the statements.".into(),
        }
    }
}

fn index_name(stem: &str, table: &TableName, columns: &[String]) -> TableName {
    TableName {
        schema: table.schema.clone(),
        name: format!("indexpipe_{stem}_{}", digest(&(table, columns), 8)),
    }
}

/// A build that was cut short leaves an invalid index of that name.
fn build(kind: &str, index: &TableName, leaf: &Leaf, definition: &str) -> Vec<String> {
    let mut statements = Vec::new();
    if leaf.invalid_indexes.contains(&index.name) {
        statements.push(format!(
            "DROP INDEX CONCURRENTLY IF EXISTS {};",
            index.sql()
        ));
    }
    let (name, table) = (identifier(&index.name), leaf.name.sql());
    statements.push(format!(
        "CREATE {kind} CONCURRENTLY IF NOT EXISTS {name} ON {table} {definition};"
    ));
    statements
}

/// A partitioned table cannot be indexed concurrently. Each partition can, and its index is then attached.
pub fn for_index(table: &Table, missing: &MissingIndex) -> DbaStatements {
    let mut fix = DbaStatements::default();
    let Some(definition) = &missing.definition else {
        return fix;
    };
    if table.kind != 'p' {
        fix.builds.push(format!(
            "CREATE INDEX CONCURRENTLY ON {} {definition};",
            table.name.sql()
        ));
        return fix;
    }
    let index_of = |name| index_name("join", name, &missing.joined_by);
    for leaf in &table.leaves {
        fix.builds
            .extend(build("INDEX", &index_of(&leaf.name), leaf, definition));
    }
    for branch in &table.branches {
        let (index, name) = (identifier(&index_of(&branch.name).name), branch.name.sql());
        fix.changes.push(format!(
            "CREATE INDEX IF NOT EXISTS {index} ON ONLY {name} {definition};"
        ));
    }
    // From the bottom up. To complete an index that is attached already locks the table above it, while writers
    // lock from the top down, and the two deadlock.
    let leaves = table.leaves.iter().map(|leaf| (&leaf.name, leaf.parent));
    let branches = table
        .branches
        .iter()
        .rev()
        .map(|branch| (&branch.name, branch.parent));
    for (name, parent) in leaves.chain(branches) {
        if let Some(parent) = table
            .branches
            .iter()
            .find(|branch| Some(branch.oid) == parent)
        {
            let (whole, part) = (index_of(&parent.name).sql(), index_of(name).sql());
            fix.changes
                .push(format!("ALTER INDEX {whole} ATTACH PARTITION {part};"));
        }
    }
    fix
}

/// FULL is simplest. Where it would make updates fail, an index serves. The error says why neither can.
pub fn for_identity(used: &TableUse, table: &Table) -> Result<DbaStatements, String> {
    let unfit: Vec<_> = table
        .leaves
        .iter()
        .filter(|leaf| leaf.logged && !replica_identity::fits(used, table, leaf))
        .collect();
    let listing = table
        .publishers
        .iter()
        .find(|publisher| publisher.has_column_list);
    let generated: Vec<_> = replica_identity::generated_columns(table).collect();
    if listing.is_none() && generated.is_empty() {
        return Ok(make_full(used, table, &unfit));
    }
    if unfit.is_empty() {
        return Ok(DbaStatements::default());
    }
    if let Some(publisher) = listing {
        let problem = "has a column list for it, so a wider identity would make the application's updates fail";
        return Err(format!(
            "Publication {} {problem}. Publish all its columns there first.",
            publisher.name
        ));
    }
    let outline = table.outline();
    let mut columns = outline.key().unwrap_or_default().to_vec();
    let more: Vec<_> = used
        .identity
        .iter()
        .filter(|name| !columns.contains(name))
        .cloned()
        .collect();
    columns.extend(more);
    let is_plain = generated
        .iter()
        .all(|column| !columns.contains(&column.name));
    if outline.key().is_some() && outline.is_not_null(&columns) && is_plain {
        return Ok(use_index(&unfit, &columns));
    }
    if let Some(column) = generated.iter().find(|column| column.generated == "v") {
        return Err(format!(
            "REPLICA IDENTITY FULL cannot go with its virtual column {}, and an index can serve only if the table has \
             a key and {} are NOT NULL. Make them so, or make that column STORED.",
            column.name,
            columns.join(", ")
        ));
    }
    let mut fix = DbaStatements::default();
    for publisher in table
        .publishers
        .iter()
        .filter(|publisher| !publisher.sends_generated)
    {
        fix.changes.push(format!(
            "ALTER PUBLICATION {} SET ({});",
            identifier(&publisher.name),
            publication::GENERATED
        ));
    }
    fix.extend(make_full(used, table, &unfit));
    Ok(fix)
}

/// PostgreSQL gives a new partition the default identity, but pg_partman copies the parent's.
fn make_full(used: &TableUse, table: &Table, unfit: &[&Leaf]) -> DbaStatements {
    let mut names: Vec<_> = unfit.iter().map(|leaf| &leaf.name).collect();
    if !table.is_itself_full && replica_identity::needs_more_than_default(used, table) {
        names.extend(table.branches.iter().map(|branch| &branch.name));
    }
    if names.len() <= MOST_LISTED {
        let changes = names
            .iter()
            .map(|name| format!("ALTER TABLE {} REPLICA IDENTITY FULL;", name.sql()));
        return DbaStatements {
            builds: Vec::new(),
            changes: changes.collect(),
        };
    }
    let each = format!(
        "DECLARE part regclass; BEGIN FOR part IN SELECT relid FROM pg_partition_tree({}) \
         JOIN pg_class ON oid = relid WHERE relreplident <> 'f' LOOP SET LOCAL {LOCK_TIMEOUT}; \
         EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', part); COMMIT; END LOOP; END",
        literal(&table.name.sql())
    );
    DbaStatements {
        builds: Vec::new(),
        changes: vec![format!("DO {};", sql::block(&each))],
    }
}

fn use_index(unfit: &[&Leaf], columns: &[String]) -> DbaStatements {
    let mut fix = DbaStatements::default();
    for leaf in unfit {
        let index = index_name("identity", &leaf.name, columns);
        fix.builds.extend(build(
            "UNIQUE INDEX",
            &index,
            leaf,
            &format!("({})", sql::identifiers(columns)),
        ));
        let change = format!(
            "ALTER TABLE {} REPLICA IDENTITY USING INDEX {};",
            leaf.name.sql(),
            identifier(&index.name)
        );
        fix.changes.push(change);
    }
    fix
}
