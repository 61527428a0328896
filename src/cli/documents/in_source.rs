//! One document as the source has it now, or the reason why the source has none.

use anyhow::{Result, bail};

use crate::{
    api::Embedding,
    document::{
        address::Address,
        embedding::{self, FieldVectors},
        plan::Plan,
    },
    ledger::vector_cache::{CacheAccess, VectorCache},
    source::exclusion::Exclusion,
};

/// What the source gives for one id.
#[derive(Clone, Debug, PartialEq)]
pub enum InSource {
    Document(BuiltDocument),
    Absent(Absence),
    /// An indexer would reject the document, for this reason.
    Unbuildable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BuiltDocument {
    pub address: Address,
    pub json: String,
}

/// Why the source has no document for an id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absence {
    /// No row can have the id.
    ImpossibleId,
    /// The root's row is missing, or the spec leaves it out.
    Excluded(Exclusion),
    /// The row is older than the spec's `retention` allows.
    Expired,
    /// The transform answers null for the row.
    Declined,
}

impl InSource {
    pub fn document(&self) -> Option<&BuiltDocument> {
        match self {
            Self::Document(document) => Some(document),
            Self::Absent(_) | Self::Unbuildable(_) => None,
        }
    }

    /// Returns the document, or the reason for its absence. Fails if the document cannot be built,
    /// for the commands that can do nothing in that case.
    pub fn require_buildable(self, id: &str) -> Result<Result<BuiltDocument, Absence>> {
        match self {
            Self::Document(document) => Ok(Ok(document)),
            Self::Absent(absence) => Ok(Err(absence)),
            Self::Unbuildable(reason) => bail!("document {id} cannot be built: {reason}"),
        }
    }

    /// Puts the passages, and the vectors that the cache has, into the document. Returns what the
    /// cache knows for each embedding, or nothing if there is no document.
    pub async fn add_vectors(
        &mut self,
        cache: &VectorCache,
        embeddings: &[Embedding],
    ) -> Result<Vec<FieldVectors>> {
        let Self::Document(document) = self else {
            return Ok(Vec::new());
        };

        let mut vectors = Vec::new();
        for embedding in embeddings {
            let mut texts =
                embedding::texts(embedding, &document.json).into_unknown_vectors(embedding);
            let mut unknown: Vec<_> = texts.iter_mut().collect();
            cache
                .fill_in(embedding, &mut unknown, CacheAccess::ReadOnly)
                .await?;
            vectors.push(texts);
        }

        let mut bytes = std::mem::take(&mut document.json).into_bytes();
        embedding::add_vectors(&mut bytes, embeddings, &vectors);
        document.json = String::from_utf8(bytes)?;
        Ok(vectors)
    }
}

impl Absence {
    /// Returns the reason as a clause, which can follow "there is no document 42: ".
    pub fn describe(self, plan: &Plan) -> String {
        match self {
            Self::ImpossibleId => describe_impossible_id(plan),
            Self::Excluded(Exclusion::NoRow(position)) => describe_missing_row(plan, position),
            Self::Excluded(Exclusion::Where(position)) => describe_unmet_where(plan, position),
            Self::Expired => describe_expiry(plan),
            Self::Declined => "the transform answers null for it".into(),
        }
    }
}

fn describe_impossible_id(plan: &Plan) -> String {
    let form = match &plan.id_format {
        Some(format) => format.written.clone(),
        None => {
            let columns: Vec<&str> = plan.id.iter().map(|column| column.name.as_str()).collect();
            columns.join(", ")
        }
    };
    format!("no row can have that id, since ids are made from {form}")
}

/// Says that the entry at `position` in the plan has no row. Position 0 is the root.
fn describe_missing_row(plan: &Plan, position: usize) -> String {
    let node = &plan.nodes[position];
    if position == 0 {
        return format!("{} has no such row", node.table);
    }

    let mut text = format!(
        "entry {} is required, and no row of {} joins",
        node.name, node.table
    );
    if let Some(junction) = &node.through {
        text += &format!(" through {}", junction.table);
        if let Some(filter) = &junction.filter {
            text += &format!(" where {filter}");
        }
    }
    text
}

/// Says that no row meets the `where` of the entry at `position` in the plan.
fn describe_unmet_where(plan: &Plan, position: usize) -> String {
    let node = &plan.nodes[position];
    let name = &node.name;
    let filter = node.filter.as_deref().unwrap_or_default();
    if position == 0 {
        format!("its row does not meet the where of entry {name}: {filter}")
    } else {
        format!("entry {name} is required, and none of its rows meets its where: {filter}")
    }
}

fn describe_expiry(plan: &Plan) -> String {
    let retention = plan
        .retention
        .as_ref()
        .expect("only retention makes a row expire");
    format!(
        "it has expired: its {} is older than retention's {}",
        retention.column.name, retention.keep
    )
}
