//! Rule 3: brings the index in line for some ids. What fails or comes late is read again, never sent again.

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    builder::{Builder, Built, Documents},
    context::Indexer,
    pace::{self, Pace, Traffic},
    queue,
    timesheet::Activity,
};
use crate::{
    api::{OnReject, Reason},
    document::{
        address::{Address, Route, Routes},
        embedding,
        key::{self, Key},
    },
    fault::{Fault, Result},
    protocol::records::{IndexerLoop, Rejection},
    search::bulk::{Bulk, BulkError, Item},
    source::ticket::Ticket,
};

/// A 413 for less than this is a broken proxy, not a large document.
const SMALLEST_LIMIT: usize = 32 << 10;
/// Half of the least `gc_deletes`. A write that is older may land after the engine has forgotten a later delete.
const LATE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Change,
    /// The index is new, so an absent row needs no delete.
    Load,
    /// Each id that now goes through leaves the list of rejected documents.
    Retry,
}

pub struct Writer<'a> {
    indexer: &'a Indexer,
    lane: IndexerLoop,
    pub builder: Builder<'a>,
    /// What the engine takes in one request, as far as we know.
    most_bytes: usize,
    pace: Pace,
}

struct Request {
    ids: Vec<Key>,
    bytes: usize,
    took: Duration,
    /// None if it was too late to send.
    answer: Option<Result<Vec<Item>, BulkError>>,
}

/// What the engine is asked to do for a key.
enum Operation {
    Write(Address, Vec<u8>),
    Delete(Address),
}

/// What became of the documents of one batch.
#[derive(Default)]
struct Results {
    settled: Vec<Key>,
    rejected: Vec<Rejection>,
    again: Vec<Key>,
    fault: Option<Fault>,
}

impl Results {
    /// Takes back what was noted of these keys.
    fn try_again(&mut self, keys: Vec<Key>, fault: Option<Fault>) {
        let keys = BTreeSet::from_iter(keys);
        self.settled.retain(|key| !keys.contains(key));
        self.rejected
            .retain(|rejection| !keys.contains(&rejection.key));
        self.again.extend(keys);
        self.fault = self.fault.take().or(fault);
    }
}

impl<'a> Writer<'a> {
    pub(super) fn new(indexer: &'a Indexer, lane: IndexerLoop) -> Self {
        // With embeddings a third loop writes, in the same memory.
        let most_bytes = if indexer.config.embeddings.is_empty() {
            pace::MOST
        } else {
            pace::MOST / 2
        };
        Self {
            indexer,
            lane,
            builder: Builder::new(indexer, lane),
            most_bytes,
            pace: Pace::default(),
        }
    }

    /// Changes are what the pace makes room for, so they are not held to it.
    fn bulk_bytes(&self) -> usize {
        if self.lane == IndexerLoop::Changes {
            self.most_bytes
        } else {
            self.most_bytes.min(self.pace.bytes)
        }
    }

    /// What a batch must give way to: nothing, if it is one of changes or has little time left.
    fn traffic(&self, ticket: &Ticket) -> Traffic {
        let gives_way = self.lane != IndexerLoop::Changes && ticket.taken.elapsed() < LATE / 3;
        if gives_way {
            self.indexer.health.traffic()
        } else {
            Traffic::Quiet
        }
    }

    /// For ids that no event has led to, and so may have a copy under any route.
    pub async fn resync(&mut self, ids: Vec<Key>) -> Result<()> {
        let routes = self.stored_routes(&ids).await?;
        self.sync(ids, &routes, None, Purpose::Retry).await;
        Ok(())
    }

    /// The routes under which a search finds these documents. None if the plan has no routing.
    async fn stored_routes(&self, keys: &[Key]) -> Result<Routes> {
        let Indexer {
            engine,
            index,
            layout,
            ..
        } = self.indexer;
        let mut routes = Routes::new();
        if layout.plan.routing.is_some() {
            let ids: Vec<_> = keys.iter().map(|key| layout.plan.id_of(key)).collect();
            let copies = engine
                .copies(index, &Vec::from_iter(ids.iter().map(String::as_str)))
                .await?;
            for (key, id) in keys.iter().zip(&ids) {
                routes
                    .entry(key.clone())
                    .or_default()
                    .extend(copies.routes(id).cloned());
            }
        }
        Ok(routes)
    }

    /// Returns when each id is indexed, deleted or rejected, and has no other copy under its `routes`. `ticket` must
    /// have seen the changes that led here.
    pub async fn sync(
        &mut self,
        ids: Vec<Key>,
        routes: &Routes,
        mut ticket: Option<Ticket>,
        mut purpose: Purpose,
    ) -> Option<Ticket> {
        let (indexer, mut queue, mut last) = (self.indexer, VecDeque::from(ids), None);
        while !queue.is_empty() {
            let size = self.builder.size();
            let documents = match self.builder.next(&mut queue, ticket.take()).await {
                Ok(documents) => documents,
                Err(fault) => {
                    indexer.health.back_off(self.lane, fault).await;
                    continue;
                }
            };
            let defer =
                || indexer.defer(&documents.for_work, routes, documents.ticket.micros, None);
            indexer.health.persist(self.lane, defer).await;
            let mut results = self.write(&documents, purpose).await;
            let listed = self.listed_routes(&mut results, purpose).await;
            self.delete_other_copies(&documents, [routes, &listed], &mut results)
                .await;
            if indexer.config.on_reject == OnReject::Remove {
                self.delete_rejected(&documents, routes, &mut results).await;
            }
            let may_be_listed = |key: &Key| purpose == Purpose::Retry || listed.contains_key(key);
            let fault = self
                .record(&documents, &mut results, routes, may_be_listed)
                .await
                .err();
            let mut again = results.again;
            if fault.is_some() {
                again.extend(results.settled);
                again.extend(results.rejected.into_iter().map(|rejection| rejection.key));
            }
            if !again.is_empty() && purpose == Purpose::Load {
                purpose = Purpose::Change;
            }
            let took = if documents.len() == 0 {
                Duration::ZERO
            } else {
                documents.ticket.taken.elapsed()
            };
            if took > LATE {
                self.builder.shrink(documents.len());
                let message = format!(
                    "Reading and writing a batch took over {LATE:?}, so it is done again. Check the load on the database and the search engine."
                );
                results
                    .fault
                    .get_or_insert(Fault::new(Reason::TimedOut, message));
            } else if self.lane != IndexerLoop::Changes && took > LATE / 3 {
                // A batch of twice the size might be late.
                self.builder.limit(size);
            }
            again.into_iter().for_each(|id| queue.push_front(id));
            last = Some(documents.ticket);
            match fault.or(results.fault) {
                Some(fault) => indexer.health.back_off(self.lane, fault).await,
                None => indexer.health.recovered(self.lane),
            }
        }
        last
    }

    /// Of the settled documents that were rejected before, the routes at which readers have had them meanwhile.
    async fn listed_routes(&self, results: &mut Results, purpose: Purpose) -> Routes {
        let Indexer { ledger, layout, .. } = self.indexer;
        if layout.plan.routing.is_none() || purpose == Purpose::Load {
            return Routes::new();
        }
        let ids: Vec<_> = results
            .settled
            .iter()
            .map(|key| layout.plan.id_of(key))
            .collect();
        match ledger.rejections(&ids).await {
            Ok(listed) => listed
                .into_iter()
                .flatten()
                .map(|rejection| (rejection.key, rejection.routes))
                .collect(),
            Err(fault) => {
                results.again.append(&mut results.settled);
                results.fault = Some(fault);
                Routes::new()
            }
        }
    }

    /// Puts the rejected documents on the list, and takes the settled ones off it. The same request brings the queue for
    /// vectors in line, so that a document on its way from one to the other is never in neither.
    async fn record(
        &self,
        documents: &Documents<'_>,
        results: &mut Results,
        routes: &Routes,
        may_be_listed: impl Fn(&Key) -> bool,
    ) -> Result<()> {
        let Indexer {
            ledger,
            layout,
            health,
            config,
            ..
        } = self.indexer;
        let (ticket, mut entries) = (&documents.ticket, Vec::new());
        let unwritten: Vec<_> = results
            .rejected
            .iter()
            .map(|rejection| &rejection.key)
            .collect();
        queue::update(
            self.indexer,
            &mut entries,
            documents,
            &results.settled,
            &unwritten,
        )
        .await?;
        // One whose text is refused has gone in without its vector, so that its other fields stay current.
        for key in std::mem::take(&mut results.settled) {
            match embedding::refusal(&config.embeddings, documents.vectors(&key)) {
                Some(reason) => results.rejected.push(Rejection::new(key, reason)),
                None => results.settled.push(key),
            }
        }
        let ids: Vec<_> = results
            .rejected
            .iter()
            .map(|rejection| layout.plan.id_of(&rejection.key))
            .collect();
        if layout.plan.routing.is_some() {
            let listed = ledger.rejections(&ids).await?;
            for (rejection, listed) in results.rejected.iter_mut().zip(listed) {
                rejection
                    .routes
                    .extend(listed.into_iter().flat_map(|listed| listed.routes));
                rejection
                    .routes
                    .extend(routes.get(&rejection.key).into_iter().flatten().cloned());
            }
        }
        for (id, rejection) in ids.iter().zip(&results.rejected) {
            entries.push((
                id.clone(),
                crate::ledger::DocumentEntry::Rejected(rejection.clone()),
            ));
        }
        for key in results.settled.iter().filter(|key| may_be_listed(key)) {
            entries.push((
                layout.plan.id_of(key),
                crate::ledger::DocumentEntry::NotRejected,
            ));
        }
        health.rejected.inc_by(ids.len() as u64);
        ledger.record_documents(&entries, ticket.number).await
    }

    /// Writes or deletes each document at its present route.
    async fn write(&mut self, documents: &Documents<'_>, purpose: Purpose) -> Results {
        let (indexer, ticket) = (self.indexer, &documents.ticket);
        let (mut untouched, mut rejected) = (Vec::new(), Vec::new());
        let operations = documents
            .each(indexer, ticket.seconds())
            .filter_map(|(key, built)| {
                let address = documents
                    .route(key)
                    .map(|route| indexer.layout.plan.address_of(key, route));
                match (
                    built,
                    address.filter(|address| key::id_problem(&address.id).is_none()),
                ) {
                    (Built::Document(json), Some(address)) => {
                        return Some((key.clone(), Operation::Write(address, json)));
                    }
                    (Built::Absent, Some(address)) if purpose != Purpose::Load => {
                        return Some((key.clone(), Operation::Delete(address)));
                    }
                    (Built::Rejected(rejection), _) => rejected.push(rejection),
                    _ => untouched.push(key.clone()),
                }
                None
            });
        let mut results = self.send(Box::new(operations), ticket).await;
        results.settled.append(&mut untouched);
        results.rejected.append(&mut rejected);
        results
    }

    /// A copy goes only once the document is at its present route, so that readers are never without it.
    async fn delete_other_copies(
        &mut self,
        documents: &Documents<'_>,
        routes: [&Routes; 2],
        results: &mut Results,
    ) {
        let mut copies = Vec::new();
        for key in &results.settled {
            let known: BTreeSet<_> = routes
                .iter()
                .filter_map(|routes| routes.get(key))
                .flatten()
                .collect();
            let others = known
                .into_iter()
                .filter(|route| documents.route(key) != Some(route));
            copies.extend(others.map(|route| (key.clone(), route.clone())));
        }
        self.delete(copies, &documents.ticket, results).await;
    }

    /// Rule 9: a document that cannot be brought up to date must not go on showing its former permissions.
    async fn delete_rejected(
        &mut self,
        documents: &Documents<'_>,
        routes: &Routes,
        results: &mut Results,
    ) {
        let keys: Vec<_> = results
            .rejected
            .iter()
            .map(|rejection| rejection.key.clone())
            .collect();
        // A row that could not be read has not told its route, so the index is asked too.
        let mut stored = match self.stored_routes(&keys).await {
            Ok(stored) => stored,
            Err(fault) => return results.try_again(keys, Some(fault)),
        };
        let mut copies = Vec::new();
        for key in keys {
            let mut known = stored.remove(&key).unwrap_or_default();
            known.extend(documents.route(&key).cloned());
            known.extend(routes.get(&key).into_iter().flatten().cloned());
            copies.extend(known.into_iter().map(|route| (key.clone(), route)));
        }
        self.delete(copies, &documents.ticket, results).await;
    }

    /// Deletes these copies. A key whose delete fails is done again from the start.
    async fn delete(&mut self, copies: Vec<(Key, Route)>, ticket: &Ticket, results: &mut Results) {
        let mut deletes = Vec::new();
        for (key, route) in copies {
            let address = self.indexer.layout.plan.address_of(&key, &route);
            if key::id_problem(&address.id).is_none() {
                deletes.push((key, Operation::Delete(address)));
            }
        }
        if !deletes.is_empty() {
            let Results { again, fault, .. } =
                self.send(Box::new(deletes.into_iter()), ticket).await;
            results.try_again(again, fault);
        }
    }

    async fn send(
        &mut self,
        operations: Box<dyn Iterator<Item = (Key, Operation)> + Send + '_>,
        ticket: &Ticket,
    ) -> Results {
        let (indexer, plan) = (self.indexer, &self.indexer.layout.plan);
        let refresh = indexer.config.refresh_on_write && self.lane == IndexerLoop::Changes;
        let send = async |ids: Vec<Key>, bulk: Bulk| {
            let (bytes, start) = (bulk.bytes(), Instant::now());
            let is_late = ticket.taken.elapsed() > LATE;
            let answer = if is_late {
                None
            } else {
                Some(
                    indexer
                        .engine
                        .bulk(&indexer.write_alias, bulk, refresh)
                        .await,
                )
            };
            Request {
                ids,
                bytes,
                took: start.elapsed(),
                answer,
            }
        };
        let (mut results, mut in_flight) = (Results::default(), FuturesUnordered::new());
        let (mut ids, mut bulk) = (Vec::new(), Bulk::default());
        for (key, operation) in operations {
            let size = if let Operation::Write(_, json) = &operation {
                json.len()
            } else {
                0
            };
            if !ids.is_empty() && bulk.bytes() + size > self.bulk_bytes() {
                in_flight.push(send(std::mem::take(&mut ids), std::mem::take(&mut bulk)));
            }
            while in_flight.len() >= self.traffic(ticket).requests_at_once()
                && let Some(request) = indexer
                    .health
                    .during(self.lane, Activity::Engine, in_flight.next())
                    .await
            {
                let pause = self.traffic(ticket).pause_after(request.took);
                self.settle(request, ticket, &mut results);
                if in_flight.is_empty() && !pause.is_zero() {
                    indexer
                        .health
                        .during(self.lane, Activity::Engine, tokio::time::sleep(pause))
                        .await;
                }
            }
            match operation {
                Operation::Write(address, json) => {
                    bulk.index(&address, Some(plan.write_version(ticket.number)), &json)
                }
                Operation::Delete(address) => {
                    bulk.delete(&address, Some(plan.delete_version(ticket.number)))
                }
            }
            ids.push(key);
        }
        in_flight.push(send(ids, bulk));
        while let Some(request) = indexer
            .health
            .during(self.lane, Activity::Engine, in_flight.next())
            .await
        {
            self.settle(request, ticket, &mut results);
        }
        results
    }

    fn settle(&mut self, request: Request, ticket: &Ticket, results: &mut Results) {
        let Request {
            ids,
            bytes,
            took,
            answer,
        } = request;
        self.indexer.health.beat(self.lane);
        if answer.is_some() {
            self.pace.observe(bytes, took, self.traffic(ticket));
        }
        let items = match answer.filter(|answer| answer.is_err() || ticket.taken.elapsed() <= LATE)
        {
            Some(Ok(items)) => items,
            Some(Err(BulkError::Fault(fault))) => vec![Item::Failed(fault); ids.len()],
            Some(Err(BulkError::TooLarge)) if bytes <= SMALLEST_LIMIT => {
                let message = "The search engine answers 413 to small requests. Raise http.max_content_length, or its proxy's limit.";
                vec![Item::Failed(Fault::new(Reason::SearchUnavailable, message)); ids.len()]
            }
            Some(Err(BulkError::TooLarge)) if ids.len() == 1 => {
                vec![Item::Rejected(format!(
                    "at {bytes} bytes it is more than the search engine takes in one request"
                ))]
            }
            Some(Err(BulkError::TooLarge)) => {
                self.most_bytes = self.most_bytes.min(bytes / 2);
                return results.again.extend(ids);
            }
            None => return results.again.extend(ids),
        };
        for (key, item) in ids.into_iter().zip(items) {
            match item {
                Item::Written | Item::Superseded { .. } => {
                    self.indexer.health.written.inc();
                    results.settled.push(key);
                }
                Item::Rejected(reason) => results.rejected.push(Rejection::new(key, reason)),
                Item::Failed(fault) => {
                    results.again.push(key);
                    results.fault = Some(fault);
                }
            }
        }
    }
}
