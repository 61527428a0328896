//! `indexpipe init`, which prints a starter spec.
//!
//! `relations` follows the root table's foreign keys, and those that `likely_keys` guesses. A view
//! or a query has none, and gets its id from `derived`. By default the spec then has an entry for
//! every related table (`entries`). With `--from-index`, the spec copies the index that it is to
//! replace (`existing`, `index_section`), and has entries only for that index's fields (`guesses`,
//! `addressing`).

mod addressing;
mod derived;
mod entries;
mod existing;
mod guesses;
mod index_section;
mod likely_keys;
mod names;
mod relations;
mod starter;
mod yaml;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;

use self::{entries::EntryText, existing::ExistingIndex, starter::Starter};
use super::options::DatabaseOptions;
use crate::{
    cli::{files, output::out},
    source::{Database, schema::Table},
};

#[derive(clap::Args)]
pub struct Options {
    /// The root table or view, as name or schema.name: one row, one document
    #[arg(long, required_unless_present = "query", conflicts_with = "query")]
    table: Option<String>,
    /// A file with one SELECT, or - for standard input: one row, one document
    #[arg(long, value_name = "FILE")]
    query: Option<PathBuf>,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    existing: existing::Options,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let query = options.query.as_deref().map(read_query).transpose()?;
    let database = options.database.open()?;
    let dialect = database.dialect();
    let mut root = match &query {
        Some(query) => derived::outline_of_query(&database, query).await?,
        None => {
            let written = options.table.as_deref().unwrap_or_default();
            database.inspection().resolve(written).await??
        }
    };

    let mut starter = Starter::new(options.subject().unwrap_or(&root.name.name));
    let mut tables = Vec::new();
    if !root.is_derived() {
        tables = related_tables(&database, &root).await?;
        starter.guessed_keys = likely_keys::add(&database, &mut root, &mut tables).await?;
    }
    let relations = relations::of(&root, &tables);

    let mut root_entry = EntryText::root(&root, query.as_deref());
    let existing = options.existing.read().await?;
    if let Some(existing) = &existing {
        let rows = count_rows(&database, &root, existing).await;
        root_entry.lines.extend(existing.note_on_missing_rows(rows));
    }
    starter.entries = match &existing {
        Some(existing) => guesses::entries(dialect, root_entry, &root, &relations, existing),
        None => entries::for_all_relations(root_entry, &root, &relations),
    };

    if root.is_derived() {
        let lines = &mut starter.entries[0].lines;
        let has_id_format = lines.iter().any(|line| line.starts_with("idFormat:"));
        lines.extend(derived::lines(&database, &root, query.as_deref(), has_id_format).await?);
    }
    if let Some(existing) = existing {
        starter.index_section = index_section::copy_of(&existing);
        starter.search_url = existing.search_url;
    }
    out(starter.render(dialect.kind()));
    Ok(ExitCode::SUCCESS)
}

impl Options {
    /// Returns the name of the query's file, without its extension.
    fn subject(&self) -> Option<&str> {
        self.query.as_ref()?.file_stem()?.to_str()
    }
}

fn read_query(path: &Path) -> Result<String> {
    let text = files::read_text(path)?;
    Ok(text.trim().replace("\r\n", "\n"))
}

/// Counts the root's rows, as far as it takes to tell that an index lacks many. Returns `None` if
/// they cannot be counted.
async fn count_rows(database: &Database, root: &Table, existing: &ExistingIndex) -> Option<i64> {
    // A view or a query has its own WHERE.
    if root.is_derived() {
        return None;
    }
    let statement = format!(
        "select count(*) from (select 1 as one from {} limit {}) as counted",
        database.dialect().table(&root.name),
        existing.most_rows_to_count()
    );
    database.count("pg_catalog", &statement).await.ok()
}

/// Returns the tables that are one foreign key away from the root, and those beyond any junction.
async fn related_tables(database: &Database, root: &Table) -> Result<Vec<Table>> {
    let inspection = database.inspection();
    let mut tables = inspection.neighbours(&root.name).await?;

    let mut beyond_junctions = Vec::new();
    for table in &tables {
        if relations::may_be_a_junction(table, root) {
            beyond_junctions.extend(inspection.neighbours(&table.name).await?);
        }
    }
    tables.extend(beyond_junctions);

    let mut seen = BTreeSet::new();
    tables.retain(|table| seen.insert(table.name.clone()));
    Ok(tables)
}
