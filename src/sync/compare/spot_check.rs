//! The first pass of a spot check (rule 7), which compares a few documents from each side.
//!
//! Documents from the index show what is extra or mismatched, and rows from the source show what is
//! missing or mismatched. The documents that were written since the last check show another
//! client's work, and a late write that has undone a delete.
//!
//! A sample of the source can be uneven, as when the keys lie in clusters or a filter excludes most
//! rows. So a check also looks for ids that earlier checks have drawn from the index, which shows
//! lost documents whatever their keys are.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use super::{
    comparer::{ComparedIndex, Comparer},
    places,
};
use crate::{
    document::{
        address::Address,
        key::{Key, KeyRange},
    },
    fault::Result,
    protocol::{
        scan::Watermarks,
        spot_check::{MAX_WHOLE_ROWS, SpotCheck, SpotCheckOutcome, WHOLE_UP_TO},
    },
    source::{direction::Direction, ranges::range_key_of},
    sync::contracts::Index,
};

/// A whole check reads this many documents at most, in case the index has just grown.
const MAX_WHOLE: usize = 2 * WHOLE_UP_TO as usize;
/// A made-up place hits a stretch of missing rows less often than a random row would, so a check
/// has more places than its size.
const PLACES_PER_SIZE: usize = 2;

impl Comparer<'_, '_> {
    /// Compares the documents of one spot check. The caller times the outcome.
    pub async fn spot_check(
        &mut self,
        index: &dyn Index,
        check: &SpotCheck,
    ) -> Result<SpotCheckOutcome> {
        let own = ComparedIndex::Own(index);
        let sample = index.sample(check).await?;
        let (drawn, compared_count) = if check.is_whole {
            (
                first_addresses(index, &sample.written_to).await?,
                usize::MAX,
            )
        } else {
            (sample.scattered, check.size)
        };
        let compared = &drawn[..drawn.len().min(compared_count)];
        let (kept_ids, lost_ids) = look_for(index, &check.remembered).await?;

        let mut addresses: BTreeSet<Address> = sample.recent.iter().cloned().collect();
        addresses.extend(compared.iter().cloned());
        let again: Vec<&str> = check.again.iter().map(String::as_str).collect();
        addresses.extend(index.search_copies(&again).await?.into_addresses());
        let in_both = self
            .set_aside_extras(own, addresses.into_iter().collect())
            .await?;

        let mut keys: BTreeSet<Key> = in_both.into_iter().collect();
        let from_source = if check.is_whole {
            self.first_ids().await?
        } else {
            let ids = self.scattered_ids(check, compared, &keys).await?;
            self.worth_comparing(index, ids, check.size / 2).await?
        };
        keys.extend(from_source);
        let plan = self.context.plan();
        keys.extend(
            check
                .again
                .iter()
                .chain(&lost_ids)
                .filter_map(|id| plan.key_of(id)),
        );

        let mut keys: Vec<Key> = keys.into_iter().collect();
        if check.has_rejections {
            keys = self.without_rejected_keys(keys).await?;
        }
        self.compare_ids(keys, &[own]).await?;

        self.mark_just_written(&sample.recent);

        // A small index keeps all its ids under watch, and a large one gets new ones in their
        // place.
        let mut to_remember: Vec<String> = drawn.into_iter().map(|address| address.id).collect();
        if check.documents <= WHOLE_UP_TO {
            to_remember.extend(kept_ids);
        }
        Ok(SpotCheckOutcome {
            written_to: sample.written_to,
            to_remember,
            millis: 0,
        })
    }

    async fn first_ids(&self) -> Result<Vec<Key>> {
        let (ids, _) = self
            .context
            .source
            .ids_in(&KeyRange::default(), MAX_WHOLE_ROWS)
            .await?;
        Ok(ids)
    }

    /// Returns ids from all over the root table. `drawn` are addresses from all over the index, and
    /// `existing` has the key of each of those that has a row.
    async fn scattered_ids(
        &self,
        check: &SpotCheck,
        drawn: &[Address],
        existing: &BTreeSet<Key>,
    ) -> Result<Vec<Key>> {
        let plan = self.context.plan();
        let source = &self.context.source;
        let mut ids = source.outer_ids().await?;

        // An id that has no row may not even be a valid value of the key.
        let drawn = drawn.iter().filter_map(|address| plan.key_of(&address.id));
        let known = drawn
            .filter(|id| existing.contains(id))
            .chain(ids.iter().cloned());
        let known = known.filter_map(|id| range_key_of(plan, &id)).collect();

        let mut random = Rng::with_seed(check.seed);
        let places = places::scatter(
            known,
            &plan.range_key,
            PLACES_PER_SIZE * check.size,
            &mut random,
        );
        // A place often falls into a hole among the keys. The rows at both edges of it get their
        // turn.
        let direction = if random.bool() {
            Direction::After
        } else {
            Direction::UpTo
        };
        if !places.is_empty() {
            ids.extend(
                source
                    .ids_beside_each(
                        &places,
                        direction,
                        check.rows_per_document.div_ceil(PLACES_PER_SIZE),
                    )
                    .await?,
            );
        }
        Ok(ids)
    }

    /// Returns all of these ids that the index lacks, and up to `others` of the rest. To look for
    /// an id costs much less than to compare its document.
    async fn worth_comparing(
        &self,
        index: &dyn Index,
        ids: Vec<Key>,
        others: usize,
    ) -> Result<Vec<Key>> {
        let (found, lacking) = look_for(index, &self.context.ids_of(&ids)).await?;
        let chosen = lacking.iter().chain(found.iter().take(others));
        Ok(chosen
            .filter_map(|id| self.context.plan().key_of(id))
            .collect())
    }

    async fn without_rejected_keys(&self, keys: Vec<Key>) -> Result<Vec<Key>> {
        let rejections = self
            .context
            .ledger
            .rejections(&self.context.ids_of(&keys))
            .await?;
        let mut kept = Vec::new();
        for (key, rejection) in keys.into_iter().zip(rejections) {
            if rejection.is_none() {
                kept.push(key);
            }
        }
        Ok(kept)
    }

    fn mark_just_written(&mut self, recent: &[Address]) {
        let recent_ids: HashSet<&str> = recent.iter().map(|address| address.id.as_str()).collect();
        for suspected in &mut self.result.suspects {
            let finding = &mut suspected.suspect.finding;
            finding.was_just_written = recent_ids.contains(finding.id.as_str());
        }
    }
}

/// Returns those of these ids that the index has, and those that it lacks.
async fn look_for(index: &dyn Index, ids: &[String]) -> Result<(Vec<String>, Vec<String>)> {
    let distinct: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
    let wanted = Vec::from_iter(distinct);
    // Nearly always, all are there.
    if wanted.is_empty() || index.count_copies(&wanted).await? == wanted.len() {
        return Ok((ids.to_vec(), Vec::new()));
    }

    let found = index.search_copies(&wanted).await?.into_addresses();
    let found: HashSet<String> = found.into_iter().map(|address| address.id).collect();
    Ok(ids.iter().cloned().partition(|id| found.contains(id)))
}

/// Returns the addresses of all the documents up to these watermarks, unless they are too many.
async fn first_addresses(index: &dyn Index, written_to: &Watermarks) -> Result<Vec<Address>> {
    let mut addresses = Vec::new();
    let mut spans = written_to.spans();
    while addresses.len() < MAX_WHOLE
        && let Some(span) = spans.pop()
    {
        let (page, rest) = index.scan_addresses(span).await?;
        addresses.extend(page);
        spans.extend(rest);
    }
    Ok(addresses)
}
