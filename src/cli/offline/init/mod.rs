//! `indexpipe init`, which prints a starter spec.
//!
//! `relations` follows the root table's foreign keys. By default the spec then has an entry for
//! every related table (`entries`). With `--from-index`, the spec copies the index that it is to
//! replace (`existing`, `index_section`), and has entries only for that index's fields (`guesses`,
//! `addressing`).

mod addressing;
mod entries;
mod existing;
mod guesses;
mod index_section;
mod names;
mod relations;
mod starter;
mod yaml;

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::Result;

use self::starter::Starter;
use super::options::DatabaseOptions;
use crate::{
    cli::output::out,
    source::{Database, schema::Table},
};

#[derive(clap::Args)]
pub struct Options {
    /// The root table, as table or schema.table: one row, one document
    #[arg(long)]
    table: String,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    existing: existing::Options,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let database = options.database.open()?;
    let dialect = database.dialect();
    let root = database.inspection().resolve(&options.table).await??;
    let tables = related_tables(&database, &root).await?;
    let relations = relations::of(&root, &tables);

    let mut starter = Starter::new(&root);
    match options.existing.read().await? {
        Some(existing) => {
            starter.entries = guesses::entries(dialect, &root, &relations, &existing);
            starter.index_section = index_section::copy_of(&existing);
            starter.search_url = existing.search_url;
        }
        None => starter.entries = entries::for_all_relations(&root, &relations),
    }
    out(starter.render(dialect.kind()));
    Ok(ExitCode::SUCCESS)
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
