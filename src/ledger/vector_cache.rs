//! An index of the pipeline's own, with the vector of each text that a model has been paid for.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::private_index::PrivateIndex;
use crate::{
    api::{Embedding, Names, Span, digest},
    document::{
        address::Address,
        embedding::{TextId, Vector},
    },
    fault::Result,
    protocol::cached::{Cached, Packed, TextClaim, TextRefusal, TidySince},
    search::{
        Engine,
        bulk::{Bulk, Item},
        read::{StoredDocument, hits},
    },
};

const HOUR: Duration = Duration::from_secs(3600);
/// Noting a use costs a write, so `used_at` may be this far behind. With a daily sweep, a vector that no document holds
/// any more then goes within two days.
const USE_NOTED_WITHIN: Duration = HOUR.saturating_mul(20);
/// A claim that is not renewed for this long is from an indexer that has gone.
pub const CLAIM_LASTS: Duration = Duration::from_secs(15);
/// Keeps an answer to about half a megabyte.
const NUMBERS_AT_ONCE: usize = 100_000;
const DROPPED_AT_ONCE: usize = 5000;
const TIDY_SINCE: &str = "tidy-since";

/// What a model has said of a text.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// It `is_cut` if the model took only the start of the text.
    Vector { numbers: Vec<f32>, is_cut: bool },
    /// The reason may quote the text.
    Refused(String),
}

/// Whether a lookup keeps the vectors that it finds from being dropped.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Use,
    ReadOnly,
}

pub struct VectorCache {
    engine: Engine,
    alias: String,
}

/// Another server may take what this one has refused.
fn refusal_id(embedding: &Embedding, id: &TextId) -> String {
    format!("refusal-{}", digest(&(&embedding.url, id), 32))
}

fn claim_id(id: &TextId) -> String {
    format!("claim-{id}")
}

fn record(body: impl Serialize) -> Vec<u8> {
    record_of_a_text(body, false)
}

fn record_of_a_text(body: impl Serialize, is_cut: bool) -> Vec<u8> {
    serde_json::to_vec(&Cached {
        used_at: Timestamp::now().as_second(),
        body,
        is_cut,
    })
    .expect("maps have text keys")
}

fn new_claim() -> Vec<u8> {
    record(TextClaim {
        until: Timestamp::now() + CLAIM_LASTS,
    })
}

fn read<T: DeserializeOwned>(stored: Option<&StoredDocument>) -> Option<Cached<T>> {
    serde_json::from_str(stored?.json()).ok()
}

/// `least_refresh` is the cluster's minimum, if it has one.
pub async fn create(engine: &Engine, names: &Names, least_refresh: Option<Span>) -> Result<()> {
    let (name, alias) = (names.vector_cache_index(), names.vector_cache_alias());
    let fields = json!({"used_at": {"type": "long"}});
    PrivateIndex {
        name,
        alias,
        owner: names.owner(),
        fields,
    }
    .create(engine, least_refresh)
    .await
}

impl VectorCache {
    pub fn new(engine: &Engine, names: &Names) -> Self {
        Self {
            engine: engine.clone(),
            alias: names.vector_cache_alias(),
        }
    }

    async fn get(&self, ids: impl Iterator<Item = String>) -> Result<Vec<Option<StoredDocument>>> {
        self.engine
            .get(
                &self.alias,
                &Vec::from_iter(ids.map(Address::unrouted)),
                true,
            )
            .await
    }

    async fn write(&self, bulk: Bulk) -> Result<Vec<Item>> {
        self.engine.bulk_all(&self.alias, bulk, false).await
    }

    /// The vectors of some documents, each given by its `text_ids`.
    pub async fn vectors_of(
        &self,
        embeddings: &[Embedding],
        documents: &[Vec<Option<TextId>>],
        access: Access,
    ) -> Result<Vec<Vec<Vector>>> {
        let mut vectors = vec![Vec::new(); documents.len()];
        for (at, embedding) in embeddings.iter().enumerate() {
            let ids: BTreeSet<_> = documents
                .iter()
                .filter_map(|ids| ids[at].as_ref())
                .collect();
            let found = self
                .look_up(embedding, &Vec::from_iter(ids), access)
                .await?;
            for (ids, vectors) in documents.iter().zip(&mut vectors) {
                vectors.push(
                    ids[at]
                        .as_ref()
                        .map_or(Vector::NoText, |id| found[id].clone()),
                );
            }
        }
        Ok(vectors)
    }

    async fn look_up(
        &self,
        embedding: &Embedding,
        ids: &[&TextId],
        access: Access,
    ) -> Result<HashMap<TextId, Vector>> {
        let now = Timestamp::now();
        let (mut found, mut absent) = (HashMap::new(), Vec::new());
        for ids in ids.chunks(NUMBERS_AT_ONCE / embedding.dimensions()) {
            let mut uses = Bulk::default();
            for (&id, stored) in ids
                .iter()
                .zip(self.get(ids.iter().copied().cloned()).await?)
            {
                let cached = read::<Packed>(stored.as_ref());
                let Some((vector, cached)) =
                    cached.and_then(|cached| Some((cached.body.unpack()?, cached)))
                else {
                    absent.push(id);
                    continue;
                };
                if access == Access::Use && cached.used_at < (now - USE_NOTED_WITHIN).as_second() {
                    uses.index(
                        &Address::unrouted(id),
                        None,
                        &record_of_a_text(cached.body, cached.is_cut),
                    );
                }
                found.insert(
                    id.clone(),
                    Vector::Known {
                        numbers: vector.into(),
                        is_cut: cached.is_cut,
                    },
                );
            }
            self.write(uses).await?;
        }
        for (&id, refusal) in absent.iter().zip(self.refusals(embedding, &absent).await?) {
            let refused = |refusal: TextRefusal| Vector::Refused {
                is_due: refusal.is_due(now),
                reason: refusal.reason,
            };
            found.insert(id.clone(), refusal.map_or(Vector::Unknown, refused));
        }
        Ok(found)
    }

    async fn refusals(
        &self,
        embedding: &Embedding,
        ids: &[&TextId],
    ) -> Result<Vec<Option<TextRefusal>>> {
        let stored = self
            .get(ids.iter().map(|id| refusal_id(embedding, id)))
            .await?;
        Ok(stored
            .iter()
            .map(|stored| Some(read(stored.as_ref())?.body))
            .collect())
    }

    /// Gives those that are now ours to send. All running revisions see a new text at once, and one is to pay for it.
    pub async fn claim<'a>(
        &self,
        embedding: &Embedding,
        ids: &[&'a TextId],
    ) -> Result<Vec<&'a TextId>> {
        let mut claims = Bulk::default();
        ids.iter()
            .for_each(|id| claims.create(&Address::unrouted(claim_id(id)), &new_claim()));
        let (mut won, mut lost) = (Vec::new(), Vec::new());
        for (&id, item) in ids.iter().zip(self.write(claims).await?) {
            if item == Item::Written {
                won.push(id)
            } else {
                lost.push(id)
            }
        }
        self.break_lapsed_claims(&lost).await?;
        // Whoever had the claim before may have just finished.
        let found = self.look_up(embedding, &won, Access::ReadOnly).await?;
        let (open, done): (Vec<_>, Vec<_>) =
            won.into_iter().partition(|id| found[*id].needs_model());
        self.release(&done).await?;
        Ok(open)
    }

    async fn break_lapsed_claims(&self, ids: &[&TextId]) -> Result<()> {
        let mut lapsed = Bulk::default();
        for stored in self
            .get(ids.iter().copied().map(claim_id))
            .await?
            .iter()
            .flatten()
        {
            if read::<TextClaim>(Some(stored))
                .is_none_or(|claim| claim.body.until < Timestamp::now())
            {
                lapsed.delete_if_unchanged(&stored.id, stored.sequence, stored.term);
            }
        }
        self.write(lapsed).await.map(drop)
    }

    pub async fn renew(&self, ids: &[&TextId]) -> Result<()> {
        let mut claims = Bulk::default();
        ids.iter()
            .for_each(|id| claims.index(&Address::unrouted(claim_id(id)), None, &new_claim()));
        self.write(claims).await.map(drop)
    }

    pub async fn release(&self, ids: &[&TextId]) -> Result<()> {
        let mut claims = Bulk::default();
        ids.iter()
            .for_each(|id| claims.delete(&Address::unrouted(claim_id(id)), None));
        self.write(claims).await.map(drop)
    }

    /// The first vector of a text stays, since a model need not give the same one twice.
    pub async fn store(&self, embedding: &Embedding, answers: &[(&TextId, Answer)]) -> Result<()> {
        let (mut records, now) = (Bulk::default(), Timestamp::now());
        for (id, answer) in answers {
            match answer {
                Answer::Vector { numbers, is_cut } => {
                    records.create(
                        &Address::unrouted(*id),
                        &record_of_a_text(Packed::new(numbers), *is_cut),
                    );
                }
                Answer::Refused(reason) => {
                    let earlier = self.refusals(embedding, &[id]).await?.pop().flatten();
                    let first_at = earlier.map_or(now, |earlier| earlier.first_at);
                    let refusal = TextRefusal {
                        reason: reason.clone(),
                        first_at,
                        last_at: now,
                    };
                    records.index(
                        &Address::unrouted(refusal_id(embedding, id)),
                        None,
                        &record(refusal),
                    );
                }
            }
        }
        self.write(records).await.map(drop)
    }

    /// Drops some of what no revision holds, and says whether there was any. Every revision must have been compared
    /// whole since `compared_since`, which has used all that it holds.
    pub async fn tidy(&self, compared_since: Timestamp) -> Result<bool> {
        let stored = self
            .get([TIDY_SINCE.into()].into_iter())
            .await?
            .pop()
            .flatten();
        let Some(Cached {
            body: TidySince { time },
            ..
        }) = read(stored.as_ref())
        else {
            // By then, every indexer runs the operator's own release.
            let since = TidySince {
                time: Timestamp::now() + HOUR,
            };
            let mut first = Bulk::default();
            first.index(&Address::unrouted(TIDY_SINCE), None, &record(since));
            return self.write(first).await.map(|_| false);
        };
        if compared_since < time {
            return Ok(false);
        }
        // The further hour is for clocks that differ.
        self.drop_unused_since(compared_since - USE_NOTED_WITHIN - HOUR)
            .await
    }

    async fn drop_unused_since(&self, time: Timestamp) -> Result<bool> {
        let is_unused = json!({"range": {"used_at": {"lt": time.as_second()}}});
        let query =
            json!({"bool": {"filter": is_unused, "must_not": {"ids": {"values": [TIDY_SINCE]}}}});
        let search = json!({"_source": false, "seq_no_primary_term": true, "query": query});
        let mut deletes = Bulk::default();
        for hit in hits(
            &self
                .engine
                .search_some(&self.alias, search, DROPPED_AT_ONCE)
                .await?,
        ) {
            let number = |name: &str| hit[name].as_i64().unwrap_or_default();
            let id = hit["_id"].as_str().unwrap_or_default();
            deletes.delete_if_unchanged(id, number("_seq_no"), number("_primary_term"));
        }
        Ok(!self
            .engine
            .bulk_all(&self.alias, deletes, true)
            .await?
            .is_empty())
    }
}
