//! `indexpipe init`: a starter spec from a table's foreign keys, and perhaps from the index that it is to replace.

mod existing;
mod field_names;
mod relations;
mod starter;

use std::collections::BTreeSet;

use anyhow::Result;

use self::starter::Starter;
use super::{offline::DatabaseOptions, output::out};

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

pub async fn run(options: Options) -> Result<()> {
    let database = options.database.open()?;
    let (dialect, database) = (database.dialect(), database.inspection());
    let root = database.resolve(&options.table).await??;
    let mut tables = database.neighbours(&root.name).await?;
    for junction in tables
        .clone()
        .iter()
        .filter(|table| relations::may_be_a_junction(table, &root))
    {
        tables.extend(database.neighbours(&junction.name).await?);
    }
    let mut seen = BTreeSet::new();
    tables.retain(|table| seen.insert(table.name.clone()));
    let relations = relations::of(&root, &tables);
    let starter = match options.existing.read().await? {
        Some(existing) => Starter {
            entries: field_names::entries(dialect, &root, &relations, &existing),
            search_url: existing.url.clone(),
            rest: existing.index_section(),
            ..Starter::new(&root)
        },
        None => Starter {
            entries: starter::all_entries(&root, &relations),
            ..Starter::new(&root)
        },
    };
    out(starter.render(dialect.kind()));
    Ok(())
}
