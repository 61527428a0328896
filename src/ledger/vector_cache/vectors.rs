//! Stores and looks up what a model has answered for each text: a vector, or a refusal.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;

use super::index::{VectorCache, decode_record, encode_record, encode_vector};
use crate::{
    api::{Embedding, digest},
    document::{
        address::Address,
        embedding::{EmbeddedText, TextId, Vector},
    },
    fault::Result,
    protocol::cached::{PackedVector, TextRefusal},
    search::bulk::Bulk,
};

/// Noting the use of a vector costs a write, so a record's `used_at` is allowed to be this far
/// behind. With a daily sweep, a vector that no document holds any more is then dropped within two
/// days.
pub(super) const USE_NOTED_WITHIN: Duration = Duration::from_secs(20 * 3600);

/// The most numbers that one request fetches. This keeps a response to about half a megabyte.
const MAX_NUMBERS_PER_REQUEST: usize = 100_000;

/// What a model has answered for one text.
#[derive(Clone, Debug, PartialEq)]
pub enum TextAnswer {
    Vector {
        numbers: Vec<f32>,
        /// Whether the model accepted only the start of the text.
        is_cut: bool,
    },
    /// The model refuses the text, for this reason. The reason may quote the text.
    Refused(String),
}

/// Whether a lookup keeps the vectors that it finds from being dropped.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheAccess {
    /// The lookup notes that the vectors are in use.
    Use,
    /// The lookup writes nothing.
    ReadOnly,
}

impl VectorCache {
    /// Gives each of these texts of one embedding what the cache knows of its vector.
    pub async fn fill_in(
        &self,
        embedding: &Embedding,
        texts: &mut [&mut EmbeddedText],
        access: CacheAccess,
    ) -> Result<()> {
        let distinct_ids: BTreeSet<&TextId> = texts.iter().map(|text| &text.id).collect();
        let found = self
            .look_up(embedding, &Vec::from_iter(distinct_ids), access)
            .await?;
        for text in texts {
            text.vector = found[&text.id].clone();
        }
        Ok(())
    }

    /// Stores a model's answers. If a text already has a vector, that first vector stays, since a
    /// model need not give the same vector twice.
    pub async fn store(
        &self,
        embedding: &Embedding,
        answers: &[(&TextId, TextAnswer)],
    ) -> Result<()> {
        let now = Timestamp::now();
        let mut writes = Bulk::default();
        for (id, answer) in answers {
            match answer {
                TextAnswer::Vector { numbers, is_cut } => {
                    let record = encode_vector(PackedVector::new(numbers), *is_cut);
                    writes.create(&Address::unrouted(*id), &record);
                }
                TextAnswer::Refused(reason) => {
                    let first_at = self.first_refused_at(embedding, id).await?;
                    let record = encode_record(TextRefusal {
                        reason: reason.clone(),
                        first_at: first_at.unwrap_or(now),
                        last_at: now,
                    });
                    let address = Address::unrouted(refusal_id(embedding, id));
                    writes.index(&address, None, &record);
                }
            }
        }

        self.write(writes).await?;
        Ok(())
    }

    /// Returns what the cache knows of each text. The result has an entry for every one of `ids`.
    pub(super) async fn look_up(
        &self,
        embedding: &Embedding,
        ids: &[&TextId],
        access: CacheAccess,
    ) -> Result<HashMap<TextId, Vector>> {
        let now = Timestamp::now();
        let mut found = HashMap::new();
        for chunk in ids.chunks(MAX_NUMBERS_PER_REQUEST / embedding.dimensions()) {
            self.fetch_vectors(chunk, access, now, &mut found).await?;
        }

        let without_vector: Vec<&TextId> = ids
            .iter()
            .copied()
            .filter(|id| !found.contains_key(*id))
            .collect();
        let refusals = self.fetch_refusals(embedding, &without_vector).await?;
        for (id, refusal) in without_vector.into_iter().zip(refusals) {
            let vector = match refusal {
                Some(refusal) => Vector::Refused {
                    is_due: refusal.is_due(now),
                    reason: refusal.reason,
                },
                None => Vector::Unknown,
            };
            found.insert(id.clone(), vector);
        }
        Ok(found)
    }

    /// Adds to `found` the vector of each text that has one. With [`CacheAccess::Use`], also notes the
    /// use of each vector whose last noted use is too long ago.
    async fn fetch_vectors(
        &self,
        ids: &[&TextId],
        access: CacheAccess,
        now: Timestamp,
        found: &mut HashMap<TextId, Vector>,
    ) -> Result<()> {
        let stale_before = (now - USE_NOTED_WITHIN).as_second();
        let records = self.get(ids.iter().copied().cloned()).await?;

        let mut noted_uses = Bulk::default();
        for (&id, stored) in ids.iter().zip(records) {
            let Some(record) = stored.as_ref().and_then(decode_record::<PackedVector>) else {
                continue;
            };
            let Some(numbers) = record.body.unpack() else {
                continue;
            };

            if access == CacheAccess::Use && record.used_at < stale_before {
                let used_now = encode_vector(record.body, record.is_cut);
                noted_uses.index(&Address::unrouted(id), None, &used_now);
            }
            let vector = Vector::Known {
                numbers: numbers.into(),
                is_cut: record.is_cut,
            };
            found.insert(id.clone(), vector);
        }

        self.write(noted_uses).await?;
        Ok(())
    }

    /// Returns the stored refusal of each text, in the order of `ids`.
    async fn fetch_refusals(
        &self,
        embedding: &Embedding,
        ids: &[&TextId],
    ) -> Result<Vec<Option<TextRefusal>>> {
        let record_ids = ids.iter().map(|id| refusal_id(embedding, id));

        let mut refusals = Vec::with_capacity(ids.len());
        for stored in self.get(record_ids).await? {
            let record = stored.as_ref().and_then(decode_record);
            refusals.push(record.map(|record| record.body));
        }
        Ok(refusals)
    }

    /// Returns when the model first refused the text, if it has refused the text before.
    async fn first_refused_at(
        &self,
        embedding: &Embedding,
        id: &TextId,
    ) -> Result<Option<Timestamp>> {
        let earlier = self.fetch_refusals(embedding, &[id]).await?.pop().flatten();
        Ok(earlier.map(|refusal| refusal.first_at))
    }
}

/// Returns the id of the record of a text's refusal. The id depends on the server's URL, since
/// another server may accept what this one has refused.
fn refusal_id(embedding: &Embedding, id: &TextId) -> String {
    format!("refusal-{}", digest(&(&embedding.url, id), 32))
}
