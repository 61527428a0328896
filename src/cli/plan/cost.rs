//! How many texts a new revision would send to its models, as estimated from a sample of rows.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use crate::{
    api::{Embedding, MAX_DOCUMENT_BYTES},
    cli::output::number,
    document::{
        assemble::Layout,
        embedding::{self, TextId},
        key::{Key, KeyRange},
        plan::Plan,
    },
    source::{
        Database, ranges,
        snapshot::{ReadError, STATEMENT_LIMIT},
    },
};

/// The sample is so many runs of neighbouring rows, spread evenly over the table's key.
const RUNS: usize = 20;
const ROWS_IN_A_RUN: usize = 100;
/// The database walks the key's index from one run to the next.
const MOST_ROWS_BETWEEN: usize = 2_000_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    field: String,
    model: String,
    /// Distinct ones that the earlier spec does not give.
    texts: i64,
    characters: i64,
    /// Documents whose text is empty.
    without_text: i64,
    sampled_rows: i64,
    rows: i64,
}

impl Cost {
    pub fn describe(&self) -> String {
        let Self { field, model, .. } = self;
        let [texts, characters, without_text, sampled_rows, rows] = [
            self.texts,
            self.characters,
            self.without_text,
            self.sampled_rows,
            self.rows,
        ]
        .map(number);
        let (about, basis) = match sampled_rows == rows {
            true => ("", format!("all {rows} rows")),
            false => ("about ", format!("{sampled_rows} of about {rows} rows")),
        };
        let empty = match self.without_text {
            0 => String::new(),
            _ => format!("; {about}{without_text} documents have no text"),
        };
        format!(
            "{field}: {about}{texts} texts of {characters} characters in all go to {model}, judging by {basis}{empty}"
        )
    }
}

pub type Side<'a> = (&'a Plan, &'a [Embedding]);

/// The earlier spec's texts count as paid for.
pub async fn estimate(
    database: &Database,
    before: Option<Side<'_>>,
    after: Side<'_>,
) -> Result<Vec<Cost>> {
    let (plan, embeddings) = after;
    if embeddings.is_empty() {
        return Ok(Vec::new());
    }
    let (runs, rows) = sample_rows(database, plan).await?;
    let mut paid = HashSet::new();
    if let Some(before @ (old, _)) = before {
        let has_same_keys = old.nodes[0].table == plan.nodes[0].table && old.id == plan.id;
        let runs = if has_same_keys {
            runs.clone()
        } else {
            sample_rows(database, old).await?.0
        };
        paid.extend(
            read(database, before, &runs)
                .await?
                .texts
                .concat()
                .into_iter()
                .map(|(id, _)| id),
        );
    }
    let sample = read(database, after, &runs).await?;
    let scaled = |count: usize| count as i64 * rows / sample.rows.max(1);
    let mut costs = Vec::new();
    for (embedding, mut texts) in embeddings.iter().zip(sample.texts) {
        let without_text = scaled(sample.documents - texts.len());
        texts.retain(|(id, _)| paid.insert(id.clone()));
        costs.push(Cost {
            field: embedding.field.clone(),
            model: embedding.model.clone(),
            texts: scaled(texts.len()),
            characters: scaled(texts.iter().map(|(_, characters)| characters).sum()),
            without_text,
            sampled_rows: sample.rows,
            rows,
        });
    }
    Ok(costs)
}

/// Gives the runs, and about how many rows they stand for.
async fn sample_rows(database: &Database, plan: &Plan) -> Result<(Vec<Vec<Key>>, i64)> {
    let table = &plan.nodes[0].table;
    let estimated = database.estimated_rows(table).await?.max(0) as usize;
    let between = (estimated / RUNS)
        .saturating_sub(ROWS_IN_A_RUN)
        .min(MOST_ROWS_BETWEEN);
    let (mut runs, mut passed, mut rest) = (Vec::new(), 0, Some(KeyRange::default()));
    // The statistics may be out of date.
    while let Some(range) = rest.filter(|_| runs.len() < 3 * RUNS) {
        let keys;
        (keys, rest) = ranges::ids(database, plan, &range, ROWS_IN_A_RUN).await?;
        passed += keys.len();
        runs.push(keys);
        if let Some(KeyRange { after, .. }) = rest.take_if(|_| between > 0) {
            let skipped =
                ranges::next(database, plan, table, &plan.range_key, after, between).await?;
            rest = skipped.until.map(|last| KeyRange {
                after: Some(last),
                until: None,
            });
            passed += if rest.is_some() { between } else { 0 };
        }
    }
    let is_whole = between == 0 && runs.len() < 3 * RUNS;
    let rows = if is_whole {
        passed
    } else {
        estimated.max(passed + 1)
    };
    Ok((runs, rows as i64))
}

struct Sample {
    rows: i64,
    documents: usize,
    /// By embedding, each with its length.
    texts: Vec<Vec<(TextId, usize)>>,
}

/// A run that is too slow or too large to read is left out.
async fn read(
    database: &Database,
    (plan, embeddings): Side<'_>,
    runs: &[Vec<Key>],
) -> Result<Sample> {
    let (layout, queries) = (Layout::new(plan.clone()), database.dialect().queries(plan));
    let mut sample = Sample {
        rows: 0,
        documents: 0,
        texts: vec![Vec::new(); embeddings.len()],
    };
    let now = jiff::Timestamp::now().as_second();
    for keys in runs
        .iter()
        .filter(|keys| !keys.is_empty() && !embeddings.is_empty())
    {
        let snapshot = database
            .snapshot(plan, STATEMENT_LIMIT)
            .await?
            .isolating_failures(true);
        let batch = match snapshot
            .batch(&layout, &queries, keys, 8 * MAX_DOCUMENT_BYTES)
            .await
        {
            Ok(batch) => batch,
            Err(ReadError::Fault(fault)) => return Err(fault.into()),
            Err(_) => continue,
        };
        sample.rows += keys.len() as i64;
        let kept = (0..batch.roots.len()).filter(|&at| !batch.roots[at].has_expired(plan, now));
        for json in kept.filter_map(|at| batch.document(at).ok()) {
            sample.documents += 1;
            for (embedding, texts) in embeddings.iter().zip(&mut sample.texts) {
                let text = embedding::text(embedding, str::from_utf8(&json)?);
                texts.extend(
                    text.map(|text| (embedding::text_id(embedding, &text), text.chars().count())),
                );
            }
        }
    }
    Ok(sample)
}
