//! Compares documents with the source. Writes go on meanwhile, so a difference is only a suspect.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{
    builder::Built,
    context::Indexer,
    writer::{Purpose, Writer},
};
use crate::{
    document::key::Key,
    fault::Result,
    protocol::{
        records::{Found, Stamp, Suspect},
        work::Rules,
    },
    search::{bulk::Bulk, read::Stored},
    verify::{
        compare::{self, Comparison},
        tally::{Difference, Finding, Side, Tally},
    },
};

const CHUNK_BYTES: usize = 1 << 20;
/// For documents whose size is not known.
const BLIND_CHUNK: usize = 200;
/// When so many of one range differ in the live index, it differs by design, and a change in flight hardly counts.
const WHOLESALE: usize = 1000;

pub struct Comparer<'a, 'w> {
    pub(super) indexer: &'a Indexer,
    pub writer: &'a mut Writer<'w>,
    pub rules: &'a Rules,
    pub tally: Tally,
    pub found: Found,
    pub suspects: Vec<Suspect>,
}

/// Ids that deserve a second look, each with its document's size.
type Candidates = Vec<(String, usize)>;

impl<'a, 'w> Comparer<'a, 'w> {
    pub(super) fn new(indexer: &'a Indexer, writer: &'a mut Writer<'w>, rules: &'a Rules) -> Self {
        Self { indexer, writer, rules, tally: Tally::default(), found: Found::new(), suspects: Vec::new() }
    }

    pub fn index(&self, side: Side) -> &'a str {
        self.rules.live_index.as_ref().filter(|_| side == Side::Live).unwrap_or(&self.indexer.index)
    }

    fn finding(&self, side: Side, id: &str, source: Option<&str>, stored: Option<&str>) -> Option<Finding> {
        let difference = match (source, stored) {
            (None, None) => return None,
            (Some(_), None) => Difference::Missing,
            (None, Some(_)) => Difference::Extra,
            (Some(source), Some(stored)) => {
                let paths =
                    Comparison { ignore: &self.rules.ignore, shared_fields_only: false }.differences(source, stored);
                Difference::Values(Some(paths).filter(|paths| !paths.is_empty())?)
            }
        };
        Some(Finding {
            id: id.into(),
            side,
            difference,
            source_bucket: self.bucket(source),
            index_bucket: self.bucket(stored),
        })
    }

    fn bucket(&self, document: Option<&str>) -> Option<String> {
        Some(compare::bucket(document?, self.rules.count_by.as_ref()?))
    }

    /// The first look reads the source first, which takes the fewest queries.
    pub async fn compare(&mut self, ids: Vec<Key>) -> Result<()> {
        let (mut queue, mut found, mut rejected) = (VecDeque::from(ids), Vec::new(), Vec::new());
        while !queue.is_empty() {
            let documents = self.writer.builder.next(&mut queue, None).await?;
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            for (key, built) in documents.each(self.indexer, self.rules.as_of) {
                match built {
                    Built::Document(json) => {
                        bytes += json.len() + 100;
                        chunk.push((key.id(), String::from_utf8(json).expect("it is made of text")));
                    }
                    Built::Rejected(_) => rejected.push(key.clone()),
                    Built::Absent => {}
                }
                if bytes > CHUNK_BYTES {
                    self.first_look(&std::mem::take(&mut chunk), &mut found).await?;
                    bytes = 0;
                }
            }
            self.first_look(&chunk, &mut found).await?;
        }
        // This only makes sure that they are on the list.
        self.writer.sync(rejected, None, Purpose::Change).await;
        for side in [Side::Own, Side::Live] {
            let found: Vec<_> = found.iter().filter(|(finding, _)| finding.side == side).collect();
            if side == Side::Live && found.len() > WHOLESALE {
                found.iter().for_each(|(finding, _)| self.tally.record(finding));
            } else {
                self.second_look(side, found.iter().map(|(finding, size)| (finding.id.clone(), *size)).collect())
                    .await?;
            }
        }
        Ok(())
    }

    async fn first_look(&mut self, documents: &[(String, String)], found: &mut Vec<(Finding, usize)>) -> Result<()> {
        let ids: Vec<_> = documents.iter().map(|(id, _)| id.as_str()).collect();
        for side in [Some(Side::Own), self.rules.live_index.as_ref().map(|_| Side::Live)].into_iter().flatten() {
            let stored = self.indexer.engine.get(self.index(side), &ids, true).await?;
            *self.found.entry(side).or_default() += stored.iter().flatten().count() as i64;
            for ((id, json), stored) in documents.iter().zip(stored) {
                found.extend(
                    self.finding(side, id, Some(json), stored.as_ref().map(Stored::json))
                        .map(|finding| (finding, json.len())),
                );
            }
        }
        for (_, json) in documents {
            self.tally.count(self.bucket(Some(json)).as_deref());
        }
        Ok(())
    }

    /// Reads the index, then the source. If they differ, a change is on its way, or the index is wrong.
    async fn second_look(&mut self, side: Side, candidates: Candidates) -> Result<()> {
        let mut bytes = 0;
        let is_same_chunk = |_: &(String, usize), (_, size): &(String, usize)| {
            bytes = if bytes > CHUNK_BYTES { 0 } else { bytes + size + 100 };
            bytes > 0
        };
        for chunk in candidates.chunk_by(is_same_chunk).collect::<Vec<_>>() {
            let ids: Vec<_> = chunk.iter().map(|(id, _)| id.as_str()).collect();
            let stored = self.stamped(side, &ids, true).await?;
            let mut source = self.source_documents(&ids).await?;
            for (id, (stamp, stored)) in ids.into_iter().zip(stored) {
                let source = match source.remove(id) {
                    Some(Built::Rejected(_)) => continue,
                    Some(Built::Document(json)) => String::from_utf8(json).ok(),
                    _ => None,
                };
                let finding = self.finding(side, id, source.as_deref(), stored.as_ref().map(Stored::json));
                self.suspects.extend(finding.map(|finding| Suspect { finding, stamp }));
            }
        }
        Ok(())
    }

    pub async fn stamped(&self, side: Side, ids: &[&str], with_source: bool) -> Result<Vec<(Stamp, Option<Stored>)>> {
        let Indexer { engine, write_alias, .. } = self.indexer;
        let stored = engine.get(self.index(side), ids, with_source).await?;
        // A probe is a write of sorts, so the live index gets none.
        let probed = ids.iter().zip(&stored).filter(|(_, stored)| stored.is_none() && side == Side::Own);
        let probed: Vec<_> = probed.map(|(id, _)| *id).collect();
        let versions: HashMap<_, _> = probed.iter().zip(engine.last_versions(write_alias, &probed).await?).collect();
        let stamp = |(id, stored): (&&str, Option<Stored>)| match &stored {
            Some(document) => (Stamp::Sequence(document.sequence), stored),
            None => (Stamp::Deleted(versions.get(id).copied().unwrap_or(0)), stored),
        };
        Ok(ids.iter().zip(stored).map(stamp).collect())
    }

    pub fn keys(&self, ids: &[&str]) -> Vec<Key> {
        ids.iter().filter_map(|id| Key::from_id(id, &self.indexer.layout.plan.id)).collect()
    }

    async fn source_documents(&mut self, ids: &[&str]) -> Result<BTreeMap<String, Built>> {
        let (mut queue, mut source) = (VecDeque::from(self.keys(ids)), BTreeMap::new());
        while !queue.is_empty() {
            let documents = self.writer.builder.next(&mut queue, None).await?;
            source.extend(documents.each(self.indexer, self.rules.as_of).map(|(key, built)| (key.id(), built)));
        }
        Ok(source)
    }

    /// Goes through the ids that an index holds, to find those that it should not.
    pub async fn scan(&mut self, side: Side, shard: usize, after: i64, until: i64, values: bool) -> Result<()> {
        let (indexer, mut next) = (self.indexer, Some(after));
        while let Some(after) = next {
            let hits;
            (hits, next) = indexer.engine.written_between(self.index(side), shard, after, until).await?;
            // We never route, and a routed document cannot be read by its id alone.
            let mut routed = Bulk::default();
            for hit in &hits {
                let Some(routing) = &hit.routing else { continue };
                self.tally.record(&Finding {
                    id: hit.id.clone(),
                    side,
                    difference: Difference::Extra,
                    source_bucket: None,
                    index_bucket: None,
                });
                if self.rules.repair && side == Side::Own {
                    routed.delete_routed(&hit.id, routing);
                }
            }
            indexer.engine.bulk_all(&indexer.write_alias, routed, false).await?;
            let ids: Vec<_> = hits.iter().filter(|hit| hit.routing.is_none()).map(|hit| hit.id.as_str()).collect();
            let roots = indexer.present(self.keys(&ids)).await?;
            let is_expired: HashMap<_, _> = roots
                .iter()
                .map(|root| (root.key.id(), root.has_expired(&indexer.layout.plan, self.rules.as_of)))
                .collect();
            let (mut kept, mut expired, mut candidates) = (Vec::new(), Vec::new(), Candidates::new());
            for id in ids {
                match is_expired.get(id) {
                    Some(false) => kept.push(id),
                    Some(true) if side == Side::Own => expired.push(id),
                    _ => candidates.push((id.into(), CHUNK_BYTES / BLIND_CHUNK)),
                }
            }
            self.tally.expired += expired.len() as i64;
            let expired = self.keys(&expired);
            self.writer.sync(expired, None, Purpose::Change).await;
            self.second_look(side, candidates).await?;
            if values {
                self.compare(self.keys(&kept)).await?;
            }
        }
        Ok(())
    }
}
