//! `indexpipe rejected`: the rejected documents (dead letters).

use anyhow::Result;
use serde_json::json;

use super::{
    cluster::{self, Target},
    connections::EngineOptions,
    output::{Format, number, out, table},
};
use crate::ledger::Ledger;

#[derive(clap::Args)]
pub struct RejectedOptions {
    #[command(flatten)]
    target: Target,
    /// The most to list for each revision
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    engine: EngineOptions,
}

pub async fn rejected(kubernetes: &cluster::Options, options: RejectedOptions) -> Result<()> {
    let located = kubernetes.locate(&options.target).await?;
    let (engine, mut rows, mut total) = (options.engine.open(&located).await?, Vec::new(), 0);
    for revision in located
        .state()
        .await?
        .revisions
        .iter()
        .filter(|revision| revision.is_running())
    {
        let listing = Ledger::new(&engine, &located.pipeline.names(), &revision.id)
            .list_rejections(options.limit.into())
            .await?;
        total += listing.total;
        rows.extend(listing.oldest.into_iter().map(|rejection| {
            vec![
                revision.id.to_string(),
                revision.plan.id_of(&rejection.key),
                rejection.reason,
            ]
        }));
    }
    out(match options.output {
        Format::Json => format!(
            "{:#}",
            rows.iter()
                .map(|row| json!({"revision": row[0], "id": row[1], "reason": row[2]}))
                .collect::<serde_json::Value>()
        ),
        Format::Text if total == 0 => "No document is rejected.".into(),
        Format::Text => format!(
            "{}\n\n{} of {} shown.",
            table(false, &["REVISION", "ID", "REASON"], rows.clone()),
            rows.len(),
            number(total)
        ),
    });
    Ok(())
}
