//! Estimates how many texts a new revision would send to its models, from a sample of rows.
//!
//! The sample is a number of clusters of neighbouring rows, spread evenly over the root's key.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::planned_spec::PlannedSpec;
use crate::{
    api::{Embedding, MAX_DOCUMENT_BYTES},
    cli::{
        documents::ids,
        output::{counted, number},
        transform_login,
    },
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
    transform::{self, Answer, Input},
};

const CLUSTERS: usize = 20;
/// The table's statistics may be out of date, so that it takes more clusters to reach its end.
const MAX_CLUSTERS: usize = 3 * CLUSTERS;
const ROWS_IN_CLUSTER: usize = 100;
/// The gap between two clusters is bounded, because the database walks the key's index across it.
const MAX_ROWS_BETWEEN: usize = 2_000_000;
/// The most that is read for one cluster.
const MAX_CLUSTER_BYTES: usize = 8 * MAX_DOCUMENT_BYTES;

/// What one embedding would send to its model.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EmbeddingCost {
    field: String,
    model: String,
    /// The number of distinct texts that the earlier spec does not give.
    texts: i64,
    /// The length of those texts together.
    characters: i64,
    /// The number of documents whose text is empty.
    without_text: i64,
    sampled_rows: i64,
    rows: i64,
}

impl EmbeddingCost {
    pub fn describe(&self) -> String {
        let Self { field, model, .. } = self;
        let texts = number(self.texts);
        let characters = number(self.characters);
        let rows = number(self.rows);

        let is_exact = self.sampled_rows == self.rows;
        let about = if is_exact { "" } else { "about " };
        let basis = if is_exact {
            format!("all {rows} rows")
        } else {
            format!("{} of about {rows} rows", number(self.sampled_rows))
        };

        let mut text = format!(
            "{field}: {about}{texts} texts of {characters} characters in all go to {model}, \
             judging by {basis}"
        );
        if self.without_text != 0 {
            text += &format!(
                "; {about}{} no text",
                counted(self.without_text, "document has", "documents have")
            );
        }
        text
    }
}

/// Returns the cost of each embedding in `after`. The texts that `before` gives count as paid for.
pub async fn estimate(
    database: &Database,
    before: Option<&PlannedSpec<'_>>,
    after: &PlannedSpec<'_>,
) -> Result<Vec<EmbeddingCost>> {
    let embeddings = &after.spec.embeddings;
    if embeddings.is_empty() {
        return Ok(Vec::new());
    }

    let keys = sample_keys(database, &after.plan).await?;
    let mut paid = match before {
        Some(before) => paid_texts(database, before, &after.plan, &keys).await?,
        None => HashSet::new(),
    };
    let sample = read_texts(database, after, &keys).await?;
    let for_whole_table = |count: usize| count as i64 * keys.table_rows / sample.rows.max(1);

    let mut costs = Vec::new();
    for (position, embedding) in embeddings.iter().enumerate() {
        let texts = &sample.texts_by_embedding[position];
        let mut new_texts = 0;
        let mut new_characters = 0;
        for text in texts {
            let is_new = paid.insert(text.id.clone());
            if is_new {
                new_texts += 1;
                new_characters += text.characters;
            }
        }

        costs.push(EmbeddingCost {
            field: embedding.field.clone(),
            model: embedding.model.clone(),
            texts: for_whole_table(new_texts),
            characters: for_whole_table(new_characters),
            without_text: for_whole_table(sample.without_text[position]),
            sampled_rows: sample.rows,
            rows: keys.table_rows,
        });
    }
    Ok(costs)
}

/// Returns the texts that the earlier spec gives for the new plan's sample. If keys mean something
/// else under the earlier spec, that spec gets a sample of its own.
async fn paid_texts(
    database: &Database,
    before: &PlannedSpec<'_>,
    new_plan: &Plan,
    new_keys: &KeySample,
) -> Result<HashSet<TextId>> {
    let sample = if ids::have_same_keys(&before.plan, new_plan) {
        read_texts(database, before, new_keys).await?
    } else {
        let own_keys = sample_keys(database, &before.plan).await?;
        read_texts(database, before, &own_keys).await?
    };
    let texts = sample.texts_by_embedding.into_iter().flatten();
    Ok(texts.map(|text| text.id).collect())
}

/// The keys of the rows in a sample.
struct KeySample {
    clusters: Vec<Vec<Key>>,
    /// About how many rows the sample stands for.
    table_rows: i64,
}

async fn sample_keys(database: &Database, plan: &Plan) -> Result<KeySample> {
    let estimated_rows = ranges::estimated_root_rows(database, plan).await?.max(0) as usize;
    let rows_between = (estimated_rows / CLUSTERS)
        .saturating_sub(ROWS_IN_CLUSTER)
        .min(MAX_ROWS_BETWEEN);

    let mut clusters = Vec::new();
    let mut rows_passed = 0;
    let mut rest = KeyRange::default();
    while clusters.len() < MAX_CLUSTERS {
        let (keys, after_cluster) = ranges::ids(database, plan, &rest, ROWS_IN_CLUSTER).await?;
        rows_passed += keys.len();
        clusters.push(keys);

        let Some(after_cluster) = after_cluster else {
            break;
        };
        let Some(after_gap) = skip_rows(database, plan, after_cluster, rows_between).await? else {
            break;
        };
        rows_passed += rows_between;
        rest = after_gap;
    }

    let has_every_row = rows_between == 0 && clusters.len() < MAX_CLUSTERS;
    let table_rows = if has_every_row {
        rows_passed
    } else {
        estimated_rows.max(rows_passed + 1)
    };
    Ok(KeySample {
        clusters,
        table_rows: table_rows as i64,
    })
}

/// Returns what is left of the root table after the first `count` rows of `rest`, or `None` if the
/// table ends before that.
async fn skip_rows(
    database: &Database,
    plan: &Plan,
    rest: KeyRange,
    count: usize,
) -> Result<Option<KeyRange>> {
    if count == 0 {
        return Ok(Some(rest));
    }
    let skipped = ranges::next_of_root(database, plan, rest.after, count).await?;
    Ok(skipped.until.map(|last| KeyRange {
        after: Some(last),
        until: None,
    }))
}

/// The texts that the rows of a sample give.
struct TextSample {
    /// The number of rows that could be read.
    rows: i64,
    /// For each embedding, the number of documents that give it no text.
    without_text: Vec<usize>,
    texts_by_embedding: Vec<Vec<SampledText>>,
}

#[derive(Clone)]
struct SampledText {
    id: TextId,
    characters: usize,
}

impl TextSample {
    fn add_document(&mut self, embeddings: &[Embedding], json: &str) {
        for (position, embedding) in embeddings.iter().enumerate() {
            let texts = embedding::texts(embedding, json).texts;
            if texts.is_empty() {
                self.without_text[position] += 1;
            }
            for text in texts {
                self.texts_by_embedding[position].push(SampledText {
                    id: embedding::text_id(embedding, &text.input),
                    characters: text.input.chars().count(),
                });
            }
        }
    }
}

/// Builds the documents of a sample, and collects their texts. A cluster that is too slow or too
/// large to read is left out.
async fn read_texts(
    database: &Database,
    planned: &PlannedSpec<'_>,
    keys: &KeySample,
) -> Result<TextSample> {
    let embeddings = &planned.spec.embeddings;
    let mut sample = TextSample {
        rows: 0,
        without_text: vec![0; embeddings.len()],
        texts_by_embedding: vec![Vec::new(); embeddings.len()],
    };
    if embeddings.is_empty() {
        return Ok(sample);
    }

    let plan = &planned.plan;
    let layout = Layout::new(plan.clone());
    let queries = database.dialect().queries(plan);
    let now = Timestamp::now().as_second();
    for cluster in &keys.clusters {
        if cluster.is_empty() {
            continue;
        }
        let snapshot = database
            .snapshot(plan, STATEMENT_LIMIT)
            .await?
            .isolating_failures(true);
        let batch = match snapshot
            .batch(&layout, &queries, cluster, MAX_CLUSTER_BYTES)
            .await
        {
            Ok(batch) => batch,
            Err(ReadError::Fault(fault)) => return Err(fault.into()),
            Err(_) => continue,
        };

        sample.rows += cluster.len() as i64;
        let mut inputs = Vec::new();
        let mut seen = HashSet::new();
        for (position, root) in batch.roots.iter().enumerate() {
            if !root.has_expired(plan, now)
                && seen.insert(&root.key)
                && let Ok(json) = batch.document(position)
            {
                let id = plan.id_of(&root.key);
                inputs.push(Input { id, json });
            }
        }
        let answering = transform::answers_for(planned.transform, inputs);
        for answer in answering
            .await
            .map_err(transform_login::in_terms_of_options)?
        {
            if let Answer::Document(json) = answer {
                sample.add_document(embeddings, str::from_utf8(&json)?);
            }
        }
    }
    Ok(sample)
}
