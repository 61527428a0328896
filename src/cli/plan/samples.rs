//! A few documents as two plans build them.

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    cli::{
        document::{Builder, InSource},
        side_by_side::{self, Row, Version},
    },
    document::{address::Route, key::KeyRange, plan::Plan},
    source::{Database, ranges},
};

/// So many rows are looked at to find documents that change.
pub const ROWS_TRIED: usize = 50;

#[derive(Serialize)]
pub struct Sample {
    pub id: String,
    pub before: Built,
    pub after: Built,
}

#[derive(Default, Serialize)]
pub struct Built {
    pub id: Option<String>,
    routing: Route,
    document: Option<Box<RawValue>>,
    /// Why there is none.
    pub absent: Option<String>,
}

impl Built {
    fn of(source: InSource, plan: &Plan) -> Result<Self> {
        Ok(match source {
            InSource::Document(address, json) => Self {
                id: Some(address.id),
                routing: address.route,
                document: Some(RawValue::from_string(json)?),
                absent: None,
            },
            InSource::Absent(absence) => Self::absent(absence.describe(plan)),
            InSource::Unbuildable(reason) => Self::absent(format!("it is rejected: {reason}")),
        })
    }

    fn absent(why: String) -> Self {
        Self {
            absent: Some(why),
            ..Self::default()
        }
    }
}

impl Sample {
    pub fn changed_rows(&self) -> Vec<Row> {
        let version = |built: &Built| {
            built
                .document
                .as_ref()
                .map(|json| Version::new(json.get(), &built.routing))
        };
        let mut rows = side_by_side::rows(
            &[&self.before, &self.after].map(|built| version(built).unwrap_or_default()),
        );
        rows.retain(|row| row.differs);
        rows
    }

    pub fn changes(&self) -> bool {
        self.before.id != self.after.id || !self.changed_rows().is_empty()
    }
}

/// Those of `ids`, or else the first few that change.
pub async fn take(
    database: &Database,
    before: Option<&Plan>,
    after: &Plan,
    ids: &[String],
    most: usize,
) -> Result<Vec<Sample>> {
    let (old, new) = (
        before.map(|plan| Builder::new(database, plan.clone())),
        Builder::new(database, after.clone()),
    );
    let mut candidates = ids.to_vec();
    if ids.is_empty() && most > 0 {
        let (keys, _) =
            ranges::ids(database, after, &KeyRange::default(), ROWS_TRIED.max(most)).await?;
        candidates = keys.iter().map(|key| after.id_of(key)).collect();
    }
    let mut samples = Vec::new();
    for id in candidates {
        // One row may have two ids, if only the format changes.
        let same_key = before.filter(|before| {
            before.nodes[0].table == after.nodes[0].table && before.id == after.id
        });
        let key = same_key.and_then(|before| after.key_of(&id).or(before.key_of(&id)));
        let build = async |builder: &Builder<'_>| match &key {
            Some(key) => Built::of(builder.by_key(key).await?, &builder.layout.plan),
            None => Built::of(builder.by_id(&id).await?, &builder.layout.plan),
        };
        let after = build(&new).await?;
        let before = match &old {
            Some(old) => build(old).await?,
            None => Built::absent("the pipeline is new".into()),
        };
        let sample = Sample { id, before, after };
        if !ids.is_empty() || sample.changes() {
            samples.push(sample);
        }
        if ids.is_empty() && samples.len() == most {
            break;
        }
    }
    Ok(samples)
}
