//! `indexpipe diff`: one document in the source, the shadow and the live index.

use anyhow::{Context, Result};

use super::{
    cluster::{self, Target},
    connections::{self, EngineOptions, SourceOptions},
    document::Builder,
    output::{out, table},
    side_by_side::{self, Row, Version},
};
use crate::{document::address::Address, ledger::vector_cache::VectorCache};

#[derive(clap::Args)]
pub struct DiffOptions {
    /// The document's id
    #[arg(allow_negative_numbers = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: String,
    #[command(flatten)]
    target: Target,
    /// Show the fields that agree too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

pub async fn diff(kubernetes: &cluster::Options, options: DiffOptions) -> Result<()> {
    let located = kubernetes.locate(&options.target).await?;
    let (status, state, engine) = (
        located.status(),
        located.state().await?,
        options.engine.open(&located).await?,
    );
    let indices: Vec<_> = [("shadow", status.shadow), ("live", status.live)]
        .into_iter()
        .filter_map(|(role, index)| Some((role, index?)))
        .collect();
    let revision = indices
        .iter()
        .find_map(|(_, index)| state.revision(index.revision.as_ref()?))
        .context("the pipeline has no revision yet")?;
    let database = options.source.open(&located).await?;
    let mut source = Builder::new(&database, revision.plan.clone())
        .by_id(&options.id)
        .await?;
    source
        .add_vectors(
            &VectorCache::new(&engine, &located.pipeline.names()),
            &revision.embeddings,
        )
        .await?;
    let (address, mut versions) = match source.built(&options.id)? {
        Ok((address, json)) => (address.clone(), vec![Version::new(&json, &address.route)]),
        Err(_) => (Address::unrouted(options.id), vec![Version::default()]),
    };
    let mut roles = vec!["source"];
    for (role, index) in &indices {
        roles.push(role);
        versions.push(Version::stored(
            &connections::copies(&engine, &index.index, &address).await?,
        ));
    }
    let (id, all) = (address.id, side_by_side::rows(&versions));
    let cells = |row: &Row| {
        row.cells(
            format!("{} {}", if row.differs { '!' } else { ' ' }, row.path),
            options.all,
        )
    };
    let shown: Vec<_> = all
        .iter()
        .filter(|row| options.all || row.differs)
        .map(cells)
        .collect();
    out(match (all.is_empty(), shown.is_empty()) {
        (true, _) => format!("There is no document {id} in any of: {}.", roles.join(", ")),
        (_, true) => format!(
            "All {} fields of document {id} agree in: {}.",
            all.len(),
            roles.join(", ")
        ),
        _ => table(false, &[&["  field"], &roles[..]].concat(), shown),
    });
    Ok(())
}
