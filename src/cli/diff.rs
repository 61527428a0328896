//! `indexpipe diff`: one document in the source, the shadow and the live index.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use kube::Api;

use super::{
    cluster::{self, Target},
    document::build,
    engine::EngineOptions,
    output::{out, table},
};
use crate::{
    document::{
        assemble::Layout,
        json::{Json, MAX_NESTING},
        key::Key,
    },
    secrets::Secrets,
    source::postgres::{database::Database, uri::Uri},
    verify::compare::Comparison,
};

#[derive(clap::Args)]
pub struct DiffOptions {
    /// The document's id
    #[arg(allow_negative_numbers = true)]
    id: String,
    #[command(flatten)]
    target: Target,
    /// Show the fields that agree too
    #[arg(long)]
    all: bool,
    /// Reach the database by this URI, in place of the one in the pipeline's Secret
    #[arg(long, value_name = "URI")]
    db: Option<String>,
    #[command(flatten)]
    engine: EngineOptions,
}

fn leaves(path: &str, json: &str, depth: usize, into: &mut BTreeMap<String, String>) {
    match Json::of(json) {
        Json::Object(members) if !members.is_empty() && depth < MAX_NESTING => {
            members.iter().for_each(|(key, value)| leaves(&format!("{path}.{key}"), value.get(), depth + 1, into));
        }
        Json::Array(items) if !items.is_empty() && depth < MAX_NESTING => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| leaves(&format!("{path}[{at}]"), item.get(), depth + 1, into));
        }
        _ => drop(into.insert(path.strip_prefix('.').unwrap_or(path).into(), json.into())),
    }
}

pub async fn diff(kubernetes: &cluster::Options, options: DiffOptions) -> Result<()> {
    let located = kubernetes.locate(&options.target).await?;
    let (status, state, engine) = (located.status(), located.state().await?, options.engine.open(&located).await?);
    let indices: Vec<_> = [("shadow", status.shadow), ("live", status.live)]
        .into_iter()
        .filter_map(|(role, index)| Some((role, index?)))
        .collect();
    let revision = indices
        .iter()
        .find_map(|(_, index)| state.revision(index.revision.as_ref()?))
        .context("the pipeline has no revision yet")?;
    let postgres = &located.pipeline.spec.source.postgres;
    let secrets =
        Secrets::fetch(&Api::default_namespaced(located.client.clone()), postgres.secrets().collect()).await?;
    let uri = options.db.as_deref().map_or_else(|| secrets.get(&postgres.uri), Ok)?;
    let database = Database::new(&Uri::parse(uri, secrets.get_optional(&postgres.ca)?)?, 1, "indexpipe")?;
    let layout = Layout::new(revision.plan.clone());
    let is_possible = layout.plan.id.len() > 1 || Key::from_id(&options.id, &layout.plan.id).is_some();
    let source = if is_possible { build(&database, &layout, &options.id).await? } else { None };
    let id = source.as_ref().map_or(options.id, |(id, _)| id.clone());
    let mut sides = vec![("source", source.map(|(_, json)| json))];
    for (role, index) in &indices {
        sides.push((
            role,
            engine.get(&index.index, &[&id], true).await?.pop().flatten().map(|stored| stored.json().to_owned()),
        ));
    }
    let columns: Vec<_> = sides
        .iter()
        .map(|(_, json)| {
            let mut fields = BTreeMap::new();
            json.iter().for_each(|json| leaves("", json, 0, &mut fields));
            fields
        })
        .collect();
    let paths: BTreeSet<_> = columns.iter().flat_map(BTreeMap::keys).collect();
    let comparison = Comparison { ignore: &[], shared_fields_only: false };
    let differs = |path: &String| {
        columns.iter().any(|column| {
            column.get(path).zip(columns[0].get(path)).is_none_or(|(a, b)| !comparison.differences(a, b).is_empty())
        })
    };
    let shorten = |value: &String| {
        if value.chars().count() > 60 && !options.all {
            format!("{}...", value.chars().take(57).collect::<String>())
        } else {
            value.clone()
        }
    };
    let row = |path: &&String| {
        let values = columns.iter().map(|column| column.get(*path).map_or("(absent)".into(), shorten));
        [format!("{} {path}", if differs(path) { '!' } else { ' ' })].into_iter().chain(values).collect()
    };
    let rows: Vec<_> = paths.iter().filter(|path| options.all || differs(path)).map(row).collect();
    let roles: Vec<_> = sides.iter().map(|(role, _)| *role).collect();
    out(match (paths.is_empty(), rows.is_empty()) {
        (true, _) => format!("There is no document {id} in any of: {}.", roles.join(", ")),
        (_, true) => format!("All {} fields of document {id} agree in: {}.", paths.len(), roles.join(", ")),
        _ => table(false, &[&["  field"], &roles[..]].concat(), rows),
    });
    Ok(())
}
