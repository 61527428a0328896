//! Compares documents with the source. Writes go on meanwhile, so a difference is only a suspect.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{
    builder::Built,
    context::Indexer,
    health::Lane,
    writer::{Purpose, Writer},
};
use crate::{
    document::key::{Key, KeyRange},
    fault::Result,
    protocol::{
        records::{Found, Stamp, Suspect},
        work::Rules,
    },
    search::{bulk::Bulk, pager::Pager, read::Stored},
    source::postgres::ranges,
    verify::{
        compare::{self, Comparison},
        tally::{Difference, Finding, OTHERS, Side, Tally},
    },
};

const CHUNK_BYTES: usize = 1 << 20;
/// When so many of one range differ in the live index, it differs by design, and a change in flight hardly counts.
const WHOLESALE: usize = 1000;
/// Past this, a step's further suspects count under `OTHERS` in place of their own fields.
const MAX_PATH_BYTES: usize = 6 << 20;
const BYTES_PER_PATH: usize = 64;

pub struct Comparer<'a, 'w> {
    pub(super) indexer: &'a Indexer,
    pub writer: &'a mut Writer<'w>,
    pub rules: &'a Rules,
    pub tally: Tally,
    pub found: Found,
    pub suspects: Vec<Suspect>,
    pagers: BTreeMap<Side, Pager>,
    /// What the suspects' field paths take.
    path_bytes: usize,
}

#[derive(Default)]
struct FirstLook {
    differing: BTreeMap<Side, Vec<String>>,
    /// Counts only if those ids get no second look.
    in_live: Tally,
}

impl<'a, 'w> Comparer<'a, 'w> {
    pub(super) fn new(indexer: &'a Indexer, writer: &'a mut Writer<'w>, rules: &'a Rules) -> Self {
        Self {
            indexer,
            writer,
            rules,
            tally: Tally::default(),
            found: Found::new(),
            suspects: Vec::new(),
            pagers: BTreeMap::new(),
            path_bytes: 0,
        }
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
        let (mut queue, mut found, mut rejected) = (VecDeque::from(ids), FirstLook::default(), Vec::new());
        while !queue.is_empty() {
            let documents = self.writer.builder.next(&mut queue, None).await?;
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            for (key, built) in documents.each(self.indexer, self.rules.as_of) {
                match built {
                    Built::Document(json) => {
                        bytes += json.len() + 100;
                        chunk.push((key.id(), String::from_utf8(json).expect("it is made of text")));
                    }
                    Built::Rejected(rejection) => rejected.push(rejection.key),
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
        for (side, ids) in found.differing {
            if side == Side::Live && ids.len() > WHOLESALE {
                self.tally.merge(&found.in_live);
            } else {
                self.second_look(side, &Vec::from_iter(ids.iter().map(String::as_str))).await?;
            }
        }
        Ok(())
    }

    /// Rows that share an id have one document between them, which no comparison of documents can show.
    pub async fn count_ids(&mut self, range: &KeyRange) -> Result<()> {
        let surplus = ranges::without_own_id(&self.indexer.reader.primary, &self.indexer.layout.plan, range).await?;
        self.tally.record_rows_without_id(&surplus);
        Ok(())
    }

    /// The stored documents of the first few ids.
    async fn page(&mut self, side: Side, ids: &[&str]) -> Result<Vec<Option<Stored>>> {
        self.indexer.health.beat(Lane::Work);
        let index = self.index(side);
        self.pagers.entry(side).or_default().next(&self.indexer.engine, index, ids).await
    }

    async fn first_look(&mut self, documents: &[(String, String)], found: &mut FirstLook) -> Result<()> {
        let ids: Vec<_> = documents.iter().map(|(id, _)| id.as_str()).collect();
        for side in [Some(Side::Own), self.rules.live_index.as_ref().map(|_| Side::Live)].into_iter().flatten() {
            let mut done = 0;
            while done < ids.len() {
                let stored = self.page(side, &ids[done..]).await?;
                *self.found.entry(side).or_default() += stored.iter().flatten().count() as i64;
                for ((id, json), stored) in documents[done..].iter().zip(&stored) {
                    let Some(finding) = self.finding(side, id, Some(json), stored.as_ref().map(Stored::json)) else {
                        continue;
                    };
                    if side == Side::Live {
                        found.in_live.record(&finding);
                    }
                    found.differing.entry(side).or_default().push(finding.id);
                }
                done += stored.len();
            }
        }
        for (_, json) in documents {
            self.tally.count(self.bucket(Some(json)).as_deref());
        }
        Ok(())
    }

    /// Reads the index, then the source. If they differ, a change is on its way, or the index is wrong.
    async fn second_look(&mut self, side: Side, mut ids: &[&str]) -> Result<()> {
        while !ids.is_empty() {
            let stored = self.page(side, ids).await?;
            let page;
            (page, ids) = ids.split_at(stored.len());
            let mut unseen: BTreeMap<_, _> =
                page.iter().copied().zip(self.stamped(side, page, stored).await?).collect();
            let mut queue = VecDeque::from(self.keys(page));
            while !queue.is_empty() {
                let documents = self.writer.builder.next(&mut queue, None).await?;
                for (key, built) in documents.each(self.indexer, self.rules.as_of) {
                    let id = key.id();
                    match built {
                        Built::Document(json) => {
                            let Some(stored) = unseen.remove(id.as_str()) else { continue };
                            self.suspect(side, &id, str::from_utf8(&json).ok(), stored);
                        }
                        Built::Rejected(_) => drop(unseen.remove(id.as_str())),
                        Built::Absent => {}
                    }
                }
            }
            for (id, stored) in unseen {
                self.suspect(side, id, None, stored);
            }
        }
        Ok(())
    }

    fn suspect(&mut self, side: Side, id: &str, source: Option<&str>, (stamp, stored): (Stamp, Option<Stored>)) {
        let Some(mut finding) = self.finding(side, id, source, stored.as_ref().map(Stored::json)) else { return };
        if let Difference::Values(paths) = &mut finding.difference {
            self.path_bytes += paths.iter().map(|path| path.len() + BYTES_PER_PATH).sum::<usize>();
            if self.path_bytes > MAX_PATH_BYTES {
                *paths = [OTHERS.into()].into();
            }
        }
        self.suspects.push(Suspect { finding, stamp });
    }

    pub async fn stamped(
        &self,
        side: Side,
        ids: &[&str],
        stored: Vec<Option<Stored>>,
    ) -> Result<Vec<(Stamp, Option<Stored>)>> {
        let Indexer { engine, write_alias, .. } = self.indexer;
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
            let roots = self.writer.builder.present(self.keys(&ids)).await?;
            let is_expired: HashMap<_, _> = roots
                .iter()
                .map(|root| (root.key.id(), root.has_expired(&indexer.layout.plan, self.rules.as_of)))
                .collect();
            let (mut kept, mut expired, mut candidates) = (Vec::new(), Vec::new(), Vec::new());
            for id in ids {
                match is_expired.get(id) {
                    Some(false) => kept.push(id),
                    Some(true) if side == Side::Own => expired.push(id),
                    _ => candidates.push(id),
                }
            }
            self.tally.expired += expired.len() as i64;
            let expired = self.keys(&expired);
            self.writer.sync(expired, None, Purpose::Change).await;
            self.second_look(side, &candidates).await?;
            if values {
                self.compare(self.keys(&kept)).await?;
            }
        }
        Ok(())
    }
}
