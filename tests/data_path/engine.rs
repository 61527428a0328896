//! A search engine with one index, as an `Index`.
//!
//! It has external versions, forgets a delete after a minute, and shows searches only what has been
//! refreshed. A write request can come late, twice, in part or never.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use indexpipe::{
    document::{
        address::{Address, Copies, Route},
        version::Version,
    },
    fault::Result,
    protocol::{
        scan::{ScanSpan, Watermarks},
        spot_check::{IndexSample, SpotCheck},
    },
    search::{
        bulk::{BulkError, Item},
        pager::Pager,
        read::StoredDocument,
    },
    sync::contracts::{DocumentScan, Index, IndexReader, Operation, WriteAction, WriteRequest},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    database::UNMAPPABLE,
    world::{Client, Shared, World, outage},
};

/// The least `gc_deletes` that the operator allows.
const DELETES_KEPT_FOR: Duration = Duration::from_secs(60);
/// When the real client gives up on a request.
const DEADLINE: Duration = Duration::from_secs(25);

#[derive(Clone, Debug)]
pub struct Document {
    pub route: Route,
    pub json: String,
    pub version: Version,
    pub sequence: i64,
}

#[derive(Clone, Copy)]
struct Tombstone {
    version: Version,
    deleted_at: Instant,
}

#[derive(Default)]
struct Shard {
    documents: BTreeMap<String, Arc<Document>>,
    tombstones: BTreeMap<String, Tombstone>,
    /// The highest version that each id has ever had here. The engine does not know this. It tells
    /// the simulation that a write has landed only because a delete was forgotten.
    highest_versions: BTreeMap<String, Version>,
    /// The documents as of the last refresh.
    searchable: BTreeMap<String, Arc<Document>>,
    writes: i64,
    refreshed_writes: i64,
}

/// What is to become of the next write request.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Applied,
    Lost,
    /// Its caller gives up, and it is applied this long after it was sent.
    Late(Duration),
    /// It is applied at once, and again after this long.
    Twice(Duration),
    /// Some of its operations fail, and the others are applied.
    InPart,
    /// Some or all of it is applied, and the reply is lost.
    Unanswered,
}

pub struct Engine {
    shards: Vec<Shard>,
    /// Overrides the draw for the next write request.
    pub next_fate: Option<Fate>,
    pub requests_in_flight: usize,
    /// Counts the operations that have changed a document, by id.
    pub changes: BTreeMap<String, u64>,
}

impl Engine {
    pub fn new(shards: usize) -> Self {
        let shards = (0..shards).map(|_| Shard::default()).collect();
        Self {
            shards,
            next_fate: None,
            requests_in_flight: 0,
            changes: BTreeMap::new(),
        }
    }

    pub fn shard_of(&self, address: &Address) -> usize {
        let text = address.route.as_ref().unwrap_or(&address.id);
        text.bytes().map(usize::from).sum::<usize>() % self.shards.len()
    }

    pub fn copies(&self, id: &str) -> Vec<&Document> {
        self.shards
            .iter()
            .filter_map(|shard| shard.documents.get(id))
            .map(|document| &**document)
            .collect()
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.shards.iter().flat_map(|shard| shard.documents.keys())
    }

    pub fn refresh(&mut self) {
        for shard in self
            .shards
            .iter_mut()
            .filter(|shard| shard.refreshed_writes < shard.writes)
        {
            shard.searchable.clone_from(&shard.documents);
            shard.refreshed_writes = shard.writes;
        }
    }

    /// Refreshes, and returns how far each shard has been written.
    pub fn survey(&mut self) -> Watermarks {
        self.refresh();
        Watermarks(self.shards.iter().map(|shard| shard.writes - 1).collect())
    }

    /// Puts a document there, or takes it away, with no regard for versions.
    pub fn overwrite(&mut self, address: &Address, document: Option<(String, Version)>) {
        let shard = self.shard_of(address);
        let shard = &mut self.shards[shard];
        match document {
            Some((json, version)) => {
                let document = Document {
                    route: address.route.clone(),
                    json,
                    version,
                    sequence: shard.writes,
                };
                shard
                    .documents
                    .insert(address.id.clone(), Arc::new(document));
                shard.tombstones.remove(&address.id);
            }
            None => {
                shard.documents.remove(&address.id);
            }
        }
        shard.writes += 1;
    }

    /// Writes or deletes as a client does that names no version, so many times in a row.
    pub fn write_without_version(&mut self, address: &Address, json: Option<String>, times: u64) {
        let version = Version(self.version(address).unwrap_or_default().0 + times);
        if json.is_none() {
            let shard = self.shard_of(address);
            let tombstone = Tombstone {
                version,
                deleted_at: Instant::now(),
            };
            self.shards[shard]
                .tombstones
                .insert(address.id.clone(), tombstone);
        }
        self.overwrite(address, json.map(|json| (json, version)));
    }

    fn get(&self, address: &Address) -> Option<&Document> {
        let document = self.shards[self.shard_of(address)]
            .documents
            .get(&address.id)?;
        (document.route == address.route).then_some(document)
    }

    fn tombstone(&self, address: &Address) -> Option<Tombstone> {
        self.shards[self.shard_of(address)]
            .tombstones
            .get(&address.id)
            .copied()
    }

    /// The version that the engine remembers for an id in the address's shard.
    fn version(&self, address: &Address) -> Option<Version> {
        let document = self.shards[self.shard_of(address)]
            .documents
            .get(&address.id);
        let remembered = self
            .tombstone(address)
            .filter(|tombstone| tombstone.deleted_at.elapsed() < DELETES_KEPT_FOR);
        document
            .map(|document| document.version)
            .or(remembered.map(|tombstone| tombstone.version))
    }

    fn in_span(&self, span: ScanSpan) -> Vec<(&String, &Document)> {
        let is_within =
            |document: &Document| document.sequence > span.after && document.sequence <= span.until;
        let all = self.shards[span.shard]
            .searchable
            .iter()
            .map(|(id, document)| (id, &**document));
        let mut found: Vec<_> = all.filter(|(_, document)| is_within(document)).collect();
        found.sort_by_key(|(_, document)| document.sequence);
        found
    }
}

fn stored(id: &str, document: &Document) -> StoredDocument {
    let Document {
        route,
        json,
        version,
        sequence,
    } = document;
    let text = format!(
        r#"{{"_id":"{id}","_routing":{},"_version":{version},"_seq_no":{sequence},"_source":{json}}}"#,
        json!(route)
    );
    serde_json::from_str(&text).unwrap()
}

impl World {
    fn apply(&mut self, sender: &str, operation: &Operation) -> Item {
        let Operation {
            address,
            version,
            action,
        } = operation;
        let json = match action {
            WriteAction::Write(json) => Some(String::from_utf8(json.clone()).unwrap()),
            WriteAction::Delete => None,
        };
        let describe = || {
            format!(
                "{sender}: {}@{:?} v{version} = {json:?}",
                address.id, address.route
            )
        };
        if json.as_ref().is_some_and(|json| json.contains(UNMAPPABLE)) {
            self.log(|| format!("{} is refused", describe()));
            return Item::Rejected("mapper_parsing_exception".into());
        }
        let current = self.engine.version(address);
        if current >= Some(*version) {
            self.log(|| format!("{} is superseded", describe()));
            self.note("a write superseded");
            return Item::Superseded { by: current };
        }
        self.log(describe);

        if current.is_none() && self.engine.tombstone(address).is_some() {
            self.note("a delete forgotten");
        }
        let shard = self.engine.shard_of(address);
        let highest_versions = &mut self.engine.shards[shard].highest_versions;
        let highest = highest_versions.entry(address.id.clone()).or_default();
        let undoes_a_delete = *version < *highest;
        *highest = (*highest).max(*version);
        let replaced = self.engine.shards[shard]
            .documents
            .get(&address.id)
            .cloned();
        if json.is_some() || replaced.is_some() {
            *self.engine.changes.entry(address.id.clone()).or_default() += 1;
        }

        self.engine
            .overwrite(address, json.clone().map(|json| (json, *version)));
        match &json {
            Some(_) if undoes_a_delete => self.note_undone_delete(&address.id),
            Some(json) => self.check_replacement(&address.id, replaced.as_deref(), json),
            None => {
                let tombstone = Tombstone {
                    version: *version,
                    deleted_at: Instant::now(),
                };
                self.engine.shards[shard]
                    .tombstones
                    .insert(address.id.clone(), tombstone);
                if replaced.is_some() && !self.engine.copies(&address.id).is_empty() {
                    self.note("a copy deleted at a former route");
                }
            }
        }
        self.check_durable(&address.id);
        Item::Written
    }

    fn draw_fate(&mut self) -> Fate {
        if let Some(fate) = self.engine.next_fate.take() {
            return fate;
        }
        if !self.happens(self.faults.bad_request) {
            return Fate::Applied;
        }
        let latest = Duration::from_secs(if self.faults.has_very_late_requests {
            200
        } else {
            20
        });
        match self.random.u8(..6) {
            0 => Fate::Lost,
            1 | 2 => Fate::Late(self.up_to(latest)),
            3 => Fate::Twice(self.up_to(latest)),
            4 => Fate::InPart,
            _ => Fate::Unanswered,
        }
    }
}

/// Applies a request after a delay, whatever has become of the process that sent it.
fn deliver_later(world: &Shared, sender: &str, operations: Vec<Operation>, delay: Duration) {
    let world = world.clone();
    let sender = format!("{sender} (late)");
    world.lock().engine.requests_in_flight += 1;
    tokio::spawn(async move {
        sleep(delay).await;
        let mut world = world.lock();
        for operation in &operations {
            world.apply(&sender, operation);
        }
        world.engine.requests_in_flight -= 1;
    });
}

impl Client {
    async fn send_operations(
        &self,
        operations: Vec<Operation>,
        refresh: bool,
    ) -> Result<Vec<Item>, BulkError> {
        self.travel().await?;
        let fate = self.world.lock().draw_fate();
        let share_applied = match fate {
            Fate::Applied => 1.0,
            Fate::Lost => {
                self.world.lock().note("a request that was lost");
                sleep(DEADLINE).await;
                return Err(outage().into());
            }
            Fate::Late(delay) => {
                self.world
                    .lock()
                    .note("a request applied after its caller gave up");
                deliver_later(&self.world, &self.name, operations, delay);
                self.world.sleep_up_to(DEADLINE.min(delay)).await;
                return Err(outage().into());
            }
            Fate::Twice(delay) => {
                self.world.lock().note("a request applied twice");
                deliver_later(&self.world, &self.name, operations.clone(), delay);
                1.0
            }
            Fate::InPart | Fate::Unanswered => {
                self.world.lock().note("a request applied in part");
                0.6
            }
        };

        let mut items = vec![Item::Failed(outage()); operations.len()];
        {
            let mut world = self.world.lock();
            let mut order: Vec<usize> = (0..operations.len()).collect();
            world.random.shuffle(&mut order);
            for position in order {
                if world.happens(share_applied) {
                    items[position] = world.apply(&self.name, &operations[position]);
                }
            }
            if refresh {
                world.engine.refresh();
            }
        }
        self.travel().await?;
        if matches!(fate, Fate::Unanswered) {
            Err(outage().into())
        } else {
            Ok(items)
        }
    }
}

struct UnsentRequest<'a> {
    client: &'a Client,
    operations: Vec<Operation>,
}

#[async_trait]
impl WriteRequest for UnsentRequest<'_> {
    fn add(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    async fn send(self: Box<Self>, refresh: bool) -> Result<Vec<Item>, BulkError> {
        self.client.send_operations(self.operations, refresh).await
    }
}

#[async_trait]
impl Index for Client {
    fn begin_request(&self) -> Box<dyn WriteRequest + '_> {
        Box::new(UnsentRequest {
            client: self,
            operations: Vec::new(),
        })
    }

    async fn delete_unconditionally(&self, addresses: &[Address]) -> Result<()> {
        if addresses.is_empty() {
            return Ok(());
        }
        self.call(|world| {
            addresses
                .iter()
                .for_each(|address| world.engine.overwrite(address, None))
        })
        .await
    }

    async fn fetch_versions(&self, ids: &[String]) -> Result<Vec<Option<Version>>> {
        let version = |world: &World, id| {
            world
                .engine
                .get(&Address::unrouted(id))
                .map(|document| document.version)
        };
        self.call(|world| ids.iter().map(|id| version(world, id)).collect())
            .await
    }

    async fn last_versions(&self, addresses: &[&Address]) -> Result<Vec<Version>> {
        self.call(|world| {
            addresses
                .iter()
                .map(|address| world.engine.version(address).unwrap_or_default())
                .collect()
        })
        .await
    }

    async fn sample(&self, check: &SpotCheck) -> Result<IndexSample> {
        self.call(|world| {
            let mut sample = IndexSample::default();
            for (shard, &after) in check.written_after.0.iter().enumerate() {
                let all = world.engine.in_span(ScanSpan {
                    shard,
                    after: -1,
                    until: i64::MAX,
                });
                let newest = all.last().map_or(after, |(_, document)| document.sequence);
                sample.written_to.0.push(newest.max(after));
                for (id, document) in all.into_iter().rev() {
                    let address = Address {
                        id: id.clone(),
                        route: document.route.clone(),
                    };
                    if document.sequence > after && sample.recent.len() < check.size {
                        sample.recent.push(address.clone());
                    }
                    sample.scattered.push(address);
                }
            }
            world.random.shuffle(&mut sample.scattered);
            sample
                .scattered
                .truncate(if check.is_whole { 0 } else { check.size });
            sample
        })
        .await
    }

    async fn refresh(&self) -> Result<()> {
        self.call(|world| world.engine.refresh()).await
    }

    fn other_index(&self, _: &str) -> Box<dyn IndexReader> {
        unreachable!("there is one index")
    }
}

/// How many of these a page has. Pages are small, so that writes fall between them.
fn page_size(world: &mut World, available: usize) -> usize {
    world.random.usize(1 + available / 3..=available.max(1))
}

#[async_trait]
impl IndexReader for Client {
    async fn fetch_page(
        &self,
        addresses: &[Address],
        _: &mut Pager,
    ) -> Result<Vec<Option<StoredDocument>>> {
        let count = page_size(&mut self.world.lock(), addresses.len());
        self.fetch_metadata(&addresses[..count]).await
    }

    async fn fetch_metadata(&self, addresses: &[Address]) -> Result<Vec<Option<StoredDocument>>> {
        let fetch = |world: &World, address: &Address| {
            world
                .engine
                .get(address)
                .map(|document| stored(&address.id, document))
        };
        self.call(|world| {
            addresses
                .iter()
                .map(|address| fetch(world, address))
                .collect()
        })
        .await
    }

    async fn count_copies(&self, ids: &[&str]) -> Result<usize> {
        Ok(self.search_copies(ids).await?.into_addresses().len())
    }

    async fn search_copies(&self, ids: &[&str]) -> Result<Copies> {
        if ids.is_empty() {
            return Ok(Copies::default());
        }
        self.call(|world| {
            let mut copies = Copies::default();
            for &id in ids {
                for document in world
                    .engine
                    .shards
                    .iter()
                    .filter_map(|shard| shard.searchable.get(id))
                {
                    copies.insert(Address {
                        id: id.into(),
                        route: document.route.clone(),
                    });
                }
            }
            copies
        })
        .await
    }

    async fn search_unscanned(
        &self,
        ids: &[String],
        scanned_to: &Watermarks,
    ) -> Result<Vec<String>> {
        let is_scanned = |world: &World, id: &String| {
            let shard = world.engine.shard_of(&Address::unrouted(id));
            let document = world.engine.shards[shard].searchable.get(id);
            document.is_some_and(|document| {
                document.route.is_none() && document.sequence <= scanned_to.0[shard]
            })
        };
        self.call(|world| {
            ids.iter()
                .filter(|id| !is_scanned(world, id))
                .cloned()
                .collect()
        })
        .await
    }

    async fn scan_addresses(&self, span: ScanSpan) -> Result<(Vec<Address>, Option<ScanSpan>)> {
        self.call(|world| {
            let count = page_size(world, world.engine.in_span(span).len());
            let found = world.engine.in_span(span);
            let rest = found
                .get(count - 1)
                .and_then(|(_, last)| span.rest_after(last.sequence));
            let address = |(id, document): &(&String, &Document)| Address {
                id: id.to_string(),
                route: document.route.clone(),
            };
            (found.iter().take(count).map(address).collect(), rest)
        })
        .await
    }

    async fn scan_documents<'a>(&'a self, span: ScanSpan) -> Result<Box<dyn DocumentScan + 'a>> {
        let writes = self
            .call(|world| page_size(world, (span.until - span.after) as usize))
            .await?;
        let (unseen, rest) = span.split(writes as i64);
        Ok(Box::new(Scan {
            client: self,
            unseen,
            rest,
        }))
    }
}

struct Scan<'a> {
    client: &'a Client,
    unseen: ScanSpan,
    rest: Option<ScanSpan>,
}

#[async_trait]
impl DocumentScan for Scan<'_> {
    async fn next_page(&mut self, _: &mut Pager) -> Result<Option<Vec<StoredDocument>>> {
        let page = self.client.call(|world| {
            let count = page_size(world, world.engine.in_span(self.unseen).len());
            let found = world.engine.in_span(self.unseen).into_iter().take(count);
            found
                .map(|(id, document)| stored(id, document))
                .collect::<Vec<_>>()
        });
        let page = page.await?;
        let Some(last) = page.last() else {
            return Ok(None);
        };
        self.unseen.after = last.sequence;
        Ok(Some(page))
    }

    fn rest(&self) -> Option<ScanSpan> {
        self.rest
    }
}
