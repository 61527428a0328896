//! Builds a few documents under both the earlier plan and the new one.

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;

use super::planned_spec::PlannedSpec;
use crate::{
    cli::documents::{
        builder::DocumentBuilder,
        ids,
        in_source::InSource,
        side_by_side::{self, FieldRow, FlatDocument},
    },
    document::{
        address::Route,
        key::{Key, KeyRange},
    },
    source::{Database, ranges},
};

/// The number of rows that are tried in search of documents that change.
pub const ROWS_TRIED: usize = 50;

/// One document under both plans.
#[derive(Serialize)]
pub struct DocumentSample {
    pub id: String,
    pub before: SampleSide,
    pub after: SampleSide,
}

/// One document under one plan.
#[derive(Default, Serialize)]
pub struct SampleSide {
    pub id: Option<String>,
    routing: Route,
    document: Option<Box<RawValue>>,
    /// Why the plan gives no document, if it gives none.
    pub absent: Option<String>,
}

pub struct Sampler<'a> {
    database: &'a Database,
    /// `None` for a new pipeline.
    before: Option<DocumentBuilder<'a>>,
    after: DocumentBuilder<'a>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        database: &'a Database,
        before: Option<&PlannedSpec<'a>>,
        after: &PlannedSpec<'a>,
    ) -> Self {
        let builder_for = |planned: &PlannedSpec<'a>| {
            DocumentBuilder::new(database, planned.plan.clone(), planned.transform)
        };
        Self {
            database,
            before: before.map(builder_for),
            after: builder_for(after),
        }
    }

    /// Returns a sample for each id, whether or not its document changes.
    pub async fn by_ids(&self, ids: &[String]) -> Result<Vec<DocumentSample>> {
        let mut samples = Vec::new();
        for id in ids {
            samples.push(self.sample(id).await?);
        }
        Ok(samples)
    }

    /// Returns at most `count` documents that change, from among the root's first rows.
    pub async fn first_changed(&self, count: usize) -> Result<Vec<DocumentSample>> {
        let plan = self.after.plan();
        let whole_table = KeyRange::default();
        let (keys, _rest) =
            ranges::ids(self.database, plan, &whole_table, ROWS_TRIED.max(count)).await?;

        let mut samples = Vec::new();
        for key in keys {
            if samples.len() == count {
                break;
            }
            let sample = self.sample(&plan.id_of(&key)).await?;
            if sample.changes() {
                samples.push(sample);
            }
        }
        Ok(samples)
    }

    async fn sample(&self, id: &str) -> Result<DocumentSample> {
        let key = self.key_under_both_plans(id);
        let after = SampleSide::build(&self.after, id, key.as_ref()).await?;
        let before = match &self.before {
            Some(builder) => SampleSide::build(builder, id, key.as_ref()).await?,
            None => SampleSide::absent("the pipeline is new".into()),
        };
        Ok(DocumentSample {
            id: id.into(),
            before,
            after,
        })
    }

    /// Returns the key that either plan reads from the id, if keys mean the same in both plans.
    ///
    /// One row has two ids if only `idFormat` changes. Either id should show that row on both
    /// sides.
    fn key_under_both_plans(&self, id: &str) -> Option<Key> {
        let before = self.before.as_ref()?.plan();
        let after = self.after.plan();
        if !ids::have_same_keys(before, after) {
            return None;
        }
        after.key_of(id).or_else(|| before.key_of(id))
    }
}

impl DocumentSample {
    /// Returns the fields whose values change.
    pub fn changed_rows(&self) -> Vec<FieldRow> {
        side_by_side::differing_rows(&[self.before.flatten(), self.after.flatten()])
    }

    /// Returns true if the document's id or any of its values changes.
    pub fn changes(&self) -> bool {
        self.before.id != self.after.id || !self.changed_rows().is_empty()
    }
}

impl SampleSide {
    /// Builds the document by its key if that is known, and else by its id.
    async fn build(builder: &DocumentBuilder<'_>, id: &str, key: Option<&Key>) -> Result<Self> {
        let in_source = match key {
            Some(key) => builder.by_key(key).await?,
            None => builder.by_id(id).await?,
        };

        let side = match in_source {
            InSource::Document(document) => Self {
                id: Some(document.address.id),
                routing: document.address.route,
                document: Some(RawValue::from_string(document.json)?),
                absent: None,
            },
            InSource::Absent(absence) => Self::absent(absence.describe(builder.plan())),
            InSource::Unbuildable(reason) => Self::absent(format!("it is rejected: {reason}")),
        };
        Ok(side)
    }

    fn absent(reason: String) -> Self {
        Self {
            absent: Some(reason),
            ..Self::default()
        }
    }

    fn flatten(&self) -> FlatDocument {
        match &self.document {
            Some(json) => FlatDocument::new(json.get(), &self.routing),
            None => FlatDocument::default(),
        }
    }
}
