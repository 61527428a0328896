//! Compares documents with the source. Writes go on meanwhile, so a difference is only a suspect.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{
    builder::{Built, Documents},
    context::Indexer,
    queue,
    timesheet::Activity,
    writer::{Purpose, Writer},
};
use crate::{
    document::{
        address::{Address, Routes},
        assemble::Root,
        embedding::Vector,
        key::{Key, KeyRange},
    },
    fault::Result,
    protocol::{
        records::{FoundCounts, IndexerLoop, LastWrite, Suspect},
        work::ComparisonRules,
    },
    search::{pager::Pager, read::StoredDocument},
    verify::{
        compare::{self, Comparison},
        tally::{Difference, Finding, OTHERS, ROUTING, Side, Tally},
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
    pub rules: &'a ComparisonRules,
    pub tally: Tally,
    pub found: FoundCounts,
    pub suspects: Vec<Suspect>,
    pagers: BTreeMap<Side, Pager>,
    /// What the suspects' field paths take.
    path_bytes: usize,
    /// Among the documents that were read from our own index.
    pub highest_version: Option<crate::document::version::Version>,
}

#[derive(Default)]
struct FirstLook {
    differing: BTreeMap<Side, Vec<Address>>,
    /// Counts only if those ids get no second look.
    in_live: Tally,
}

/// A document as the source has it.
struct Wanted {
    address: Address,
    json: String,
    /// The fields whose vector is not known yet. The document is in the queue for it.
    undecided: Vec<String>,
}

/// What it means that a copy is under another route than its row has.
#[derive(Clone, Copy, PartialEq)]
pub enum Elsewhere {
    IsExtra,
    /// It is the live index's own copy of that document, and that index is routed otherwise.
    IsMisrouted,
}

impl<'a, 'w> Comparer<'a, 'w> {
    pub(super) fn new(
        indexer: &'a Indexer,
        writer: &'a mut Writer<'w>,
        rules: &'a ComparisonRules,
    ) -> Self {
        Self {
            indexer,
            writer,
            rules,
            tally: Tally::default(),
            found: FoundCounts::new(),
            suspects: Vec::new(),
            pagers: BTreeMap::new(),
            path_bytes: 0,
            highest_version: None,
        }
    }

    pub fn index(&self, side: Side) -> &'a str {
        self.rules
            .live_index
            .as_ref()
            .filter(|_| side == Side::Live)
            .unwrap_or(&self.indexer.index)
    }

    /// `address` is where `stored` was looked for.
    fn finding(
        &self,
        side: Side,
        address: &Address,
        source: Option<&Wanted>,
        stored: Option<&StoredDocument>,
    ) -> Option<Finding> {
        let mut finding = match (source, stored) {
            (Some(source), None) if source.address == *address => {
                Finding::new(side, address, Difference::Missing)
            }
            (_, None) => return None,
            (None, Some(_)) => Finding::new(side, address, Difference::Extra),
            (Some(source), Some(stored)) => {
                let leniency = self.rules.leniency.as_ref().filter(|_| side == Side::Live);
                let comparison = Comparison {
                    ignore: &self.rules.ignore,
                    shared_fields_only: false,
                    leniency,
                };
                let mut paths = comparison.differences(&source.json, stored.json());
                paths
                    .substance
                    .retain(|path| !source.undecided.contains(path));
                paths
                    .substance
                    .extend((source.address != *address).then(|| ROUTING.into()));
                if paths.is_empty() {
                    return None;
                }
                Finding {
                    forms: paths.forms,
                    ..Finding::new(side, address, Difference::Values(paths.substance))
                }
            }
        };
        finding.source_bucket = self.bucket(source.map(|source| source.json.as_str()));
        finding.index_bucket = self.bucket(stored.map(StoredDocument::json));
        Some(finding)
    }

    fn wanted(&self, documents: &Documents, key: &Key, json: Vec<u8>) -> Wanted {
        let route = documents.route(key).expect("a document has a row");
        let json = String::from_utf8(json).expect("it is made of text");
        let vectors = self
            .indexer
            .config
            .embeddings
            .iter()
            .zip(documents.vectors(key));
        let unknown = vectors.filter(|(_, vector)| **vector == Vector::Unknown);
        let undecided = unknown
            .map(|(embedding, _)| embedding.field.clone())
            .collect();
        Wanted {
            address: self.indexer.layout.plan.address_of(key, route),
            json,
            undecided,
        }
    }

    /// Builds as many from the front of `ids` as fit.
    pub async fn build(&mut self, ids: &mut VecDeque<Key>) -> Result<Documents<'w>> {
        let documents = self.writer.builder.next(ids, None).await?;
        queue::make_sure_of(self.indexer, &documents, self.rules.as_of).await?;
        Ok(documents)
    }

    fn bucket(&self, document: Option<&str>) -> Option<String> {
        Some(compare::bucket(document?, self.rules.count_by.as_ref()?))
    }

    /// The first look reads the source first, which takes the fewest queries.
    pub async fn compare(&mut self, ids: Vec<Key>, sides: &[Side]) -> Result<()> {
        let (mut queue, mut found, mut rejected) =
            (VecDeque::from(ids), FirstLook::default(), Vec::new());
        while !queue.is_empty() {
            let documents = self.build(&mut queue).await?;
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            for (key, built) in documents.each(self.indexer, self.rules.as_of) {
                match built {
                    Built::Document(json) => {
                        bytes += json.len() + 100;
                        chunk.push(self.wanted(&documents, key, json));
                    }
                    Built::Rejected(rejection) => rejected.push(rejection.key),
                    Built::Absent => {}
                }
                if bytes > CHUNK_BYTES {
                    self.first_look(&std::mem::take(&mut chunk), sides, &mut found)
                        .await?;
                    bytes = 0;
                }
            }
            self.first_look(&chunk, sides, &mut found).await?;
        }
        // This only makes sure that they are on the list.
        self.writer
            .sync(rejected, &Routes::new(), None, Purpose::Change)
            .await;
        for (side, addresses) in found.differing {
            match side {
                Side::Live if addresses.len() > WHOLESALE => self.tally.merge(&found.in_live),
                Side::Live => {
                    self.second_look(side, &addresses, Elsewhere::IsMisrouted)
                        .await?
                }
                Side::Own => {
                    self.second_look(side, &addresses, Elsewhere::IsExtra)
                        .await?
                }
            }
        }
        Ok(())
    }

    /// Rows that share an id have one document between them, which no comparison of documents can show.
    pub async fn count_ids(&mut self, range: &KeyRange) -> Result<()> {
        let surplus = self
            .indexer
            .reader
            .database
            .without_own_id(&self.indexer.layout.plan, range)
            .await?;
        self.tally.record_rows_without_id(&surplus);
        Ok(())
    }

    /// A document whose version is ahead of the database takes no more writes, however equal it is today.
    pub async fn check_versions(&mut self) -> Result<()> {
        let Some(highest) = self.highest_version else {
            return Ok(());
        };
        let ticket = self.indexer.ticket(&[]).await?;
        self.tally.versions_ahead |=
            highest > self.indexer.layout.plan.write_version(ticket.number);
        Ok(())
    }

    /// The stored documents of the first few addresses.
    async fn page(
        &mut self,
        side: Side,
        addresses: &[Address],
    ) -> Result<Vec<Option<StoredDocument>>> {
        self.indexer.health.beat(IndexerLoop::Work);
        let index = self.index(side);
        let page =
            self.pagers
                .entry(side)
                .or_default()
                .next(&self.indexer.engine, index, addresses);
        let page = self
            .indexer
            .health
            .during(IndexerLoop::Work, Activity::Engine, page)
            .await?;
        if side == Side::Own {
            let highest = page.iter().flatten().map(|stored| stored.version).max();
            self.highest_version = self.highest_version.max(highest);
        }
        Ok(page)
    }

    /// The same, but the live index may have a document under another route. Its address is then fixed.
    async fn page_anywhere(
        &mut self,
        side: Side,
        addresses: &mut [Address],
    ) -> Result<Vec<Option<StoredDocument>>> {
        let stored = self.page(side, addresses).await?;
        let absent: Vec<_> = (0..stored.len())
            .filter(|&at| stored[at].is_none() && side == Side::Live)
            .collect();
        let ids: Vec<_> = absent.iter().map(|&at| addresses[at].id.as_str()).collect();
        let copies = self.indexer.engine.copies(self.index(side), &ids).await?;
        let mut has_moved = false;
        for at in absent {
            let nearest = copies.nearest(&addresses[at]);
            has_moved |= nearest != addresses[at];
            addresses[at] = nearest;
        }
        if has_moved {
            self.page(side, &addresses[..stored.len()]).await
        } else {
            Ok(stored)
        }
    }

    async fn first_look(
        &mut self,
        documents: &[Wanted],
        sides: &[Side],
        found: &mut FirstLook,
    ) -> Result<()> {
        for &side in sides {
            let mut addresses: Vec<_> = documents
                .iter()
                .map(|document| document.address.clone())
                .collect();
            let mut done = 0;
            while done < addresses.len() {
                let stored = self.page_anywhere(side, &mut addresses[done..]).await?;
                *self.found.entry(side).or_default() += stored.iter().flatten().count() as i64;
                for ((source, address), stored) in documents[done..]
                    .iter()
                    .zip(&addresses[done..])
                    .zip(&stored)
                {
                    let Some(finding) = self.finding(side, address, Some(source), stored.as_ref())
                    else {
                        continue;
                    };
                    // No change in flight explains it.
                    if finding.is_of_form_alone() {
                        self.tally.record(&finding);
                        continue;
                    }
                    if side == Side::Live {
                        found.in_live.record(&finding);
                    }
                    found
                        .differing
                        .entry(side)
                        .or_default()
                        .push(address.clone());
                }
                done += stored.len();
            }
        }
        if !sides.contains(&Side::Own) {
            *self.tally.live_sample.get_or_insert(0) += documents.len() as i64;
            return Ok(());
        }
        for document in documents {
            self.tally
                .count(self.bucket(Some(&document.json)).as_deref());
        }
        Ok(())
    }

    /// Reads the index, then the source. If they differ, a change is on its way, or the index is wrong.
    pub async fn second_look(
        &mut self,
        side: Side,
        mut addresses: &[Address],
        elsewhere: Elsewhere,
    ) -> Result<()> {
        let plan = &self.indexer.layout.plan;
        while !addresses.is_empty() {
            let stored = self.page(side, addresses).await?;
            let page;
            (page, addresses) = addresses.split_at(stored.len());
            let mut unseen: BTreeMap<&str, Vec<_>> = BTreeMap::new();
            for (address, stamped) in page.iter().zip(self.stamped(side, page, stored).await?) {
                unseen
                    .entry(&address.id)
                    .or_default()
                    .push((address, stamped));
            }
            let mut queue: VecDeque<_> = plan.routes_of(page).into_keys().collect();
            while !queue.is_empty() {
                let documents = self.build(&mut queue).await?;
                for (key, built) in documents.each(self.indexer, self.rules.as_of) {
                    match built {
                        Built::Document(json) => {
                            let source = self.wanted(&documents, key, json);
                            for (address, stamped) in unseen
                                .remove(source.address.id.as_str())
                                .unwrap_or_default()
                            {
                                let is_its_copy = source.address == *address
                                    || elsewhere == Elsewhere::IsMisrouted;
                                self.suspect(
                                    side,
                                    address,
                                    is_its_copy.then_some(&source),
                                    stamped,
                                );
                            }
                        }
                        Built::Rejected(_) => drop(unseen.remove(plan.id_of(key).as_str())),
                        Built::Absent => {}
                    }
                }
            }
            for (address, stamped) in unseen.into_values().flatten() {
                self.suspect(side, address, None, stamped);
            }
        }
        Ok(())
    }

    fn suspect(
        &mut self,
        side: Side,
        address: &Address,
        source: Option<&Wanted>,
        (stamp, stored): (LastWrite, Option<StoredDocument>),
    ) {
        let Some(mut finding) = self.finding(side, address, source, stored.as_ref()) else {
            return;
        };
        if let Difference::Values(substance) = &mut finding.difference {
            for paths in finding
                .forms
                .values_mut()
                .chain([substance])
                .filter(|paths| !paths.is_empty())
            {
                self.path_bytes += paths
                    .iter()
                    .map(|path| path.len() + BYTES_PER_PATH)
                    .sum::<usize>();
                if self.path_bytes > MAX_PATH_BYTES {
                    paths.retain(|path| path == ROUTING);
                    paths.insert(OTHERS.into());
                }
            }
        }
        self.suspects.push(Suspect { finding, stamp });
    }

    pub async fn stamped(
        &self,
        side: Side,
        addresses: &[Address],
        stored: Vec<Option<StoredDocument>>,
    ) -> Result<Vec<(LastWrite, Option<StoredDocument>)>> {
        let Indexer {
            engine,
            write_alias,
            ..
        } = self.indexer;
        // A probe is a write of sorts, so the live index gets none.
        let probed = addresses
            .iter()
            .zip(&stored)
            .filter(|(_, stored)| stored.is_none() && side == Side::Own);
        let probed: Vec<_> = probed.map(|(address, _)| address).collect();
        let versions = engine.last_versions(write_alias, &probed).await?;
        let versions: BTreeMap<_, _> = probed.into_iter().zip(versions).collect();
        let stamp = |(address, stored): (&Address, Option<StoredDocument>)| match &stored {
            Some(document) => (LastWrite::Sequence(document.sequence), stored),
            None => (
                LastWrite::Deleted(versions.get(address).copied().unwrap_or_default()),
                stored,
            ),
        };
        Ok(addresses.iter().zip(stored).map(stamp).collect())
    }

    /// The root rows that these addresses' ids have, by id.
    pub async fn roots(&self, addresses: &[Address]) -> Result<HashMap<String, Root>> {
        let plan = &self.indexer.layout.plan;
        let keys = addresses
            .iter()
            .filter_map(|address| plan.key_of(&address.id))
            .collect();
        let roots = self.writer.builder.present(keys).await?;
        Ok(roots
            .into_iter()
            .map(|root| (plan.id_of(&root.key), root))
            .collect())
    }

    /// Builds their documents again, which deletes those that should not be at these addresses.
    pub async fn rewrite(&mut self, addresses: &[Address]) {
        let routes = self.indexer.layout.plan.routes_of(addresses);
        self.writer
            .sync(
                routes.keys().cloned().collect(),
                &routes,
                None,
                Purpose::Change,
            )
            .await;
    }
}
