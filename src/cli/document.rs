//! One document as the source has it now, or why it has none.

use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::{
    api::{Embedding, MAX_DOCUMENT_BYTES},
    document::{
        address::Address,
        assemble::{self, Layout},
        embedding::{self, Vector},
        key::{self, Key},
        plan::Plan,
    },
    ledger::vector_cache::{CacheAccess, VectorCache},
    source::{
        Database,
        exclusion::Exclusion,
        snapshot::{ReadError, STATEMENT_LIMIT, Snapshot},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum InSource {
    Document(Address, String),
    Absent(Absence),
    /// With the reason.
    Unbuildable(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absence {
    /// No row can have the id.
    Impossible,
    Excluded(Exclusion),
    Expired,
}

impl InSource {
    /// Puts in those that the cache has, and gives what is known of each.
    pub async fn add_vectors(
        &mut self,
        cache: &VectorCache,
        embeddings: &[Embedding],
    ) -> Result<Vec<Vector>> {
        let Self::Document(_, json) = self else {
            return Ok(Vec::new());
        };
        let texts = [embedding::text_ids(embeddings, json)];
        let vectors = cache
            .vectors_of(embeddings, &texts, CacheAccess::ReadOnly)
            .await?
            .remove(0);
        let mut bytes = std::mem::take(json).into_bytes();
        embedding::add_vectors(&mut bytes, embeddings, &vectors);
        *json = String::from_utf8(bytes)?;
        Ok(vectors)
    }

    /// For commands that can do nothing with a document that cannot be built.
    pub fn built(self, id: &str) -> Result<Result<(Address, String), Absence>> {
        match self {
            Self::Document(address, json) => Ok(Ok((address, json))),
            Self::Absent(absence) => Ok(Err(absence)),
            Self::Unbuildable(reason) => bail!("document {id} cannot be built: {reason}"),
        }
    }
}

impl Absence {
    pub fn describe(self, plan: &Plan) -> String {
        let filter = |at: usize| plan.nodes[at].filter.as_deref().unwrap_or_default();
        match self {
            Self::Impossible => {
                let columns: Vec<_> = plan.id.iter().map(|column| column.name.as_str()).collect();
                let form = plan
                    .id_format
                    .as_ref()
                    .map_or(columns.join(", "), |format| format.written.clone());
                format!("no row can have that id, since ids are made from {form}")
            }
            Self::Excluded(Exclusion::NoRow(0)) => {
                format!("{} has no such row", plan.nodes[0].table)
            }
            Self::Excluded(Exclusion::Where(0)) => {
                format!(
                    "its row does not meet the where of entry {}: {}",
                    plan.nodes[0].name,
                    filter(0)
                )
            }
            Self::Excluded(Exclusion::NoRow(at)) => {
                let node = &plan.nodes[at];
                let through = node.through.as_ref().map_or(String::new(), |junction| {
                    let filter = junction
                        .filter
                        .as_ref()
                        .map(|filter| format!(" where {filter}"));
                    format!(" through {}{}", junction.table, filter.unwrap_or_default())
                });
                format!(
                    "entry {} is required, and no row of {} joins{through}",
                    node.name, node.table
                )
            }
            Self::Excluded(Exclusion::Where(at)) => {
                format!(
                    "entry {} is required, and none of its rows meets its where: {}",
                    plan.nodes[at].name,
                    filter(at)
                )
            }
            Self::Expired => {
                let expiry = plan
                    .retention
                    .as_ref()
                    .expect("only retention makes a row expire");
                format!(
                    "it has expired: its {} is older than retention's {}",
                    expiry.column.name, expiry.keep
                )
            }
        }
    }
}

/// `None` for an id that no row can have. Spaces in a list of several columns' values do not count.
pub fn key_of(plan: &Plan, id: &str) -> Result<Option<Key>> {
    if plan.id.len() == 1 || plan.id_format.is_some() {
        return Ok(plan.key_of(id));
    }
    let parts = serde_json::from_str::<Vec<String>>(id)
        .ok()
        .filter(|parts| parts.len() == plan.id.len());
    let example = || {
        json!(
            plan.id
                .iter()
                .map(|column| &column.name)
                .collect::<Vec<_>>()
        )
    };
    let parts = parts.with_context(|| {
        format!(
            "write the id as a JSON array of texts, such as {}",
            example()
        )
    })?;
    Ok(Key::new(parts.iter().map(Some)))
}

/// Builds documents as an indexer would, with no ticket.
pub struct Builder<'a> {
    database: &'a Database,
    pub layout: Layout,
}

impl<'a> Builder<'a> {
    pub fn new(database: &'a Database, plan: Plan) -> Self {
        Self {
            database,
            layout: Layout::new(plan),
        }
    }

    pub async fn by_id(&self, id: &str) -> Result<InSource> {
        match key_of(&self.layout.plan, id)? {
            Some(key) => self.by_key(&key).await,
            None => Ok(InSource::Absent(Absence::Impossible)),
        }
    }

    pub async fn by_key(&self, key: &Key) -> Result<InSource> {
        loop {
            let reason = match self.read(key).await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => continue,
                Err(ReadError::BadRow(_))
                    if self
                        .database
                        .exclude_failing_join_rows(&self.layout.plan)
                        .await? =>
                {
                    continue;
                }
                Err(ReadError::BadRow(said)) => self.database.dialect().cannot_compute(&said),
                Err(ReadError::TooLarge) => assemble::too_large(),
                Err(ReadError::TooSlow) => assemble::too_slow(STATEMENT_LIMIT),
                Err(ReadError::Fault(fault)) => return Err(fault.into()),
            };
            let has_expired = self.has_expired(key).await.unwrap_or(false);
            return Ok(if has_expired {
                InSource::Absent(Absence::Expired)
            } else {
                InSource::Unbuildable(reason)
            });
        }
    }

    async fn has_expired(&self, key: &Key) -> Result<bool, ReadError> {
        let plan = &self.layout.plan;
        let roots = self
            .snapshot()
            .await?
            .present(plan, std::slice::from_ref(key))
            .await?;
        Ok(roots
            .iter()
            .any(|root| root.has_expired(plan, jiff::Timestamp::now().as_second())))
    }

    /// `None` if the row came between the two reads.
    async fn read(&self, key: &Key) -> Result<Option<InSource>, ReadError> {
        let plan = &self.layout.plan;
        let (queries, keys) = (
            self.database.dialect().queries(plan),
            std::slice::from_ref(key),
        );
        let batch = self
            .snapshot()
            .await?
            .batch(&self.layout, &queries, keys, 2 * MAX_DOCUMENT_BYTES)
            .await?;
        let Some(root) = batch.roots.first() else {
            let mut snapshot = self.snapshot().await?;
            let exclusion = snapshot.exclusion(plan, key).await?;
            snapshot.end().await?;
            return Ok(exclusion.map(|exclusion| InSource::Absent(Absence::Excluded(exclusion))));
        };
        if root.has_expired(plan, jiff::Timestamp::now().as_second()) {
            return Ok(Some(InSource::Absent(Absence::Expired)));
        }
        let address = plan.address_of(&root.key, &root.route);
        Ok(Some(
            match key::id_problem(&address.id).map_or_else(|| batch.document(0), Err) {
                Ok(json) => InSource::Document(
                    address,
                    String::from_utf8(json).expect("it is made of text"),
                ),
                Err(reason) => InSource::Unbuildable(reason),
            },
        ))
    }

    async fn snapshot(&self) -> Result<Snapshot, ReadError> {
        Ok(self
            .database
            .snapshot(&self.layout.plan, STATEMENT_LIMIT)
            .await?)
    }
}
