//! Draws a spot check's documents from an index, at a cost that does not grow with the index.
//!
//! The engines' own random order scores every document. So the sample asks for random sequence
//! numbers, each of which is one lookup. A number whose document has been written again finds
//! nothing, so it takes more numbers the more often documents are rewritten.

use std::ops::RangeInclusive;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    client::Engine,
    queries::{QueryScope, SearchAnswer, by_sequence_number},
    scan::written_after,
    shards::Shards,
};
use crate::{
    document::address::{Address, Route},
    fault::Result,
    protocol::{
        scan::{BEFORE_ANY_WRITE, Watermarks},
        spot_check::{IndexSample, SpotCheck},
    },
};

/// How many shards one check asks for their recent writes. The others keep their turn for later.
const MAX_RECENT_SHARDS: usize = 8;
/// How many of its recent writes a shard may give at least, however many shards share the limit.
const LEAST_RECENT_PER_SHARD: usize = 25;
/// With more writes than this for each document, most sequence numbers would find nothing.
const MAX_WRITES_PER_DOCUMENT: i64 = 16;
/// How many documents are then picked by their place in storage, to show where the others are.
const LANDMARKS: usize = 8;

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_routing")]
    route: Route,
    #[serde(rename = "_seq_no")]
    sequence: i64,
}

impl From<Hit> for Address {
    fn from(hit: Hit) -> Self {
        Self {
            id: hit.id,
            route: hit.route,
        }
    }
}

impl Engine {
    /// Returns the addresses that a spot check asks for.
    pub async fn sample(&self, index: &str, check: &SpotCheck) -> Result<IndexSample> {
        let shards = self.shards_of(index).await?;
        let mut random = Rng::with_seed(check.seed);

        let mut sample = IndexSample {
            written_to: check.written_after.clone(),
            ..IndexSample::default()
        };
        self.add_recent_writes(index, &shards, check, &mut random, &mut sample)
            .await?;
        if !check.is_whole && !shards.is_empty() {
            sample.scattered = self
                .scattered_addresses(index, &shards, check, &mut random)
                .await?;
        }
        Ok(sample)
    }

    /// Adds the newest documents that were written after the sample's watermarks, and moves those
    /// watermarks past them.
    async fn add_recent_writes(
        &self,
        index: &str,
        shards: &Shards,
        check: &SpotCheck,
        random: &mut Rng,
        sample: &mut IndexSample,
    ) -> Result<()> {
        let Watermarks(watermarks) = &mut sample.written_to;
        let mut written_shards = Vec::new();
        for (&number, shard) in shards {
            watermarks.resize(watermarks.len().max(number + 1), BEFORE_ANY_WRITE);
            if shard.highest > watermarks[number] {
                written_shards.push(number);
            }
        }
        random.shuffle(&mut written_shards);
        written_shards.truncate(MAX_RECENT_SHARDS);

        let share = check.size / written_shards.len().max(1);
        let limit = share.max(LEAST_RECENT_PER_SHARD.min(check.size));
        for number in written_shards {
            let search = json!({
                "query": written_after(watermarks[number]),
                "sort": by_sequence_number("desc"),
            });
            let hits = self
                .hits(QueryScope::shard(index, number), search, limit)
                .await?;

            // A write that no refresh has shown yet is higher still, and is left to the next check.
            if let Some(newest) = hits.first() {
                watermarks[number] = newest.sequence;
            }
            sample.recent.extend(hits.into_iter().map(Address::from));
        }
        Ok(())
    }

    async fn scattered_addresses(
        &self,
        index: &str,
        shards: &Shards,
        check: &SpotCheck,
        random: &mut Rng,
    ) -> Result<Vec<Address>> {
        let highest = shards
            .values()
            .map(|shard| shard.highest)
            .max()
            .unwrap_or(0)
            .max(0);
        let shard_count = shards.len() as i64;
        let documents_per_shard = (check.documents / shard_count).max(1);
        let writes_per_document = highest / documents_per_shard + 1;

        // The documents of an index that is often rewritten lie in a few dense stretches of
        // numbers.
        let mut stretches = Vec::new();
        if writes_per_document > MAX_WRITES_PER_DOCUMENT {
            let reach = documents_per_shard / LANDMARKS as i64;
            for landmark in self.landmarks(index, shards, random).await? {
                stretches.push((landmark - reach).max(0)..=(landmark + reach).min(highest));
            }
        }
        if stretches.is_empty() {
            stretches.push(0..=highest);
        }

        // Each number is looked up in every shard. A surplus makes up for bad luck.
        let count = check.scattered_count();
        let wanted = 2 * count as i64 * writes_per_document / shard_count + 1;
        let numbers = draw_numbers(&stretches, (wanted as usize).min(check.max_terms), random);
        let search = json!({"query": {"function_score": {
            "query": {"terms": {"_seq_no": numbers}},
            "random_score": {},
        }}});
        let hits = self.hits(QueryScope::whole(index), search, count).await?;
        Ok(hits.into_iter().map(Address::from).collect())
    }

    /// Returns the sequence numbers of a few documents that are evenly spaced in the order of
    /// storage.
    async fn landmarks(&self, index: &str, shards: &Shards, random: &mut Rng) -> Result<Vec<i64>> {
        let stored: i64 = shards.values().map(|shard| shard.stored).sum();
        let spacing = (stored / LANDMARKS as i64).max(1);
        let mut place = random.i64(0..spacing);

        let mut landmarks = Vec::new();
        for (&number, shard) in shards {
            while place < shard.stored {
                let search = json!({"sort": ["_doc"], "search_after": [place]});
                let hits = self
                    .hits(QueryScope::shard(index, number), search, 1)
                    .await?;
                landmarks.extend(hits.iter().map(|hit| hit.sequence));
                place += spacing;
            }
            place -= shard.stored;
        }
        Ok(landmarks)
    }

    /// Runs a search for up to `limit` hits, and has the engine read nothing but their addresses.
    async fn hits(
        &self,
        scope: QueryScope<'_>,
        mut search: Value,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        search["_source"] = false.into();
        search["track_total_hits"] = false.into();
        search["seq_no_primary_term"] = true.into();
        let path = format!(
            "{}&filter_path=hits.hits._id,hits.hits._routing,hits.hits._seq_no",
            self.search_path(scope)
        );
        let (response, _) = self.search_up_to(&path, search, limit).await?;
        Ok(self.parse::<SearchAnswer<Hit>>(&response)?.into_hits())
    }
}

/// Draws `count` numbers, from each stretch in turn.
fn draw_numbers(stretches: &[RangeInclusive<i64>], count: usize, random: &mut Rng) -> Vec<i64> {
    let in_turn = stretches.iter().cycle().take(count);
    in_turn.map(|stretch| random.i64(stretch.clone())).collect()
}
