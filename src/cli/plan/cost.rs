//! How many texts a new revision would send to its models, as estimated from a sample of rows.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use crate::{
    api::{Embedding, MAX_DOCUMENT_BYTES},
    document::{
        assemble::Layout,
        embedding::{self, TextId},
        key::KeyRange,
        plan::Plan,
    },
    source::{
        Database, ranges,
        snapshot::{ReadError, STATEMENT_LIMIT},
    },
};

const SAMPLE_ROWS: usize = 2000;
const ROWS_AT_ONCE: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    field: String,
    model: String,
    /// Distinct ones that the earlier spec does not give.
    texts: u64,
    characters: u64,
    sampled_rows: u64,
    rows: u64,
}

impl Cost {
    pub fn describe(&self) -> String {
        let Self { field, model, texts, characters, sampled_rows, rows } = self;
        let (about, basis) = match sampled_rows == rows {
            true => ("", format!("all {rows} rows")),
            false => ("about ", format!("the first {sampled_rows} of about {rows} rows")),
        };
        format!("{field}: {about}{texts} texts of {characters} characters in all go to {model}, judging by {basis}")
    }
}

pub type Side<'a> = (&'a Plan, &'a [Embedding]);

/// The earlier spec's texts count as paid for.
pub async fn estimate(database: &Database, before: Option<Side<'_>>, after: Side<'_>) -> Result<Vec<Cost>> {
    let (plan, embeddings) = after;
    if embeddings.is_empty() {
        return Ok(Vec::new());
    }
    let mut paid = HashSet::new();
    if let Some(before) = before {
        paid.extend(sample(database, before).await?.texts.concat().into_iter().map(|(id, _)| id));
    }
    let Sample { rows: sampled_rows, is_whole, texts } = sample(database, after).await?;
    let estimated = if is_whole { 0 } else { database.estimated_rows(&plan.nodes[0].table).await? };
    let rows = estimated.unsigned_abs().max(sampled_rows + u64::from(!is_whole));
    let scaled = |count: usize| count as u64 * rows / sampled_rows.max(1);
    let mut costs = Vec::new();
    for (embedding, mut texts) in embeddings.iter().zip(texts) {
        texts.retain(|(id, _)| paid.insert(id.clone()));
        costs.push(Cost {
            field: embedding.field.clone(),
            model: embedding.model.clone(),
            texts: scaled(texts.len()),
            characters: scaled(texts.iter().map(|(_, characters)| characters).sum()),
            sampled_rows,
            rows,
        });
    }
    Ok(costs)
}

struct Sample {
    rows: u64,
    is_whole: bool,
    /// By embedding, each with its length.
    texts: Vec<Vec<(TextId, usize)>>,
}

async fn sample(database: &Database, (plan, embeddings): Side<'_>) -> Result<Sample> {
    let (keys, rest) = ranges::ids(database, plan, &KeyRange::default(), SAMPLE_ROWS).await?;
    let (layout, queries) = (Layout::new(plan.clone()), database.dialect().queries(plan));
    let mut sample = Sample { rows: 0, is_whole: rest.is_none(), texts: vec![Vec::new(); embeddings.len()] };
    let now = jiff::Timestamp::now().as_second();
    for keys in keys.chunks(ROWS_AT_ONCE) {
        let snapshot = database.snapshot(plan, STATEMENT_LIMIT).await?.sifting(true);
        let batch = match snapshot.batch(&layout, &queries, keys, 8 * MAX_DOCUMENT_BYTES).await {
            Ok(batch) => batch,
            Err(ReadError::Fault(fault)) => return Err(fault.into()),
            Err(_) => {
                sample.is_whole = false;
                continue;
            }
        };
        sample.rows += keys.len() as u64;
        let kept = (0..batch.roots.len()).filter(|&at| !batch.roots[at].has_expired(plan, now));
        for json in kept.filter_map(|at| batch.document(at).ok()) {
            for (embedding, texts) in embeddings.iter().zip(&mut sample.texts) {
                let text = embedding::text(embedding, str::from_utf8(&json)?);
                texts.extend(text.map(|text| (embedding::text_id(embedding, &text), text.chars().count())));
            }
        }
    }
    Ok(sample)
}
