//! Packs operations into bulk requests, and sends those at the pace that the changes allow.

use std::{mem, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{
    conflicts::{Conflict, Conflicts},
    pace::{self, Pace},
    reply::{self, Exchange, MAX_TICKET_AGE, ReplyMeaning},
    results::Results,
};
use crate::{
    api::Reason,
    document::{
        address::{Address, Route},
        key::Key,
        version::Version,
    },
    fault::Fault,
    protocol::records::Rejection,
    search::bulk::{BulkError, Item},
    source::ticket::Ticket,
    sync::{
        context::{Context, Priority, Target},
        contracts::{Activity, Counted, Operation, Traffic, WriteAction, WriteRequest},
    },
};

/// One loop's way to the index. It keeps what the loop has learnt about the size of requests.
pub struct Sender<'a> {
    context: &'a Context,
    target: &'a Target,
    priority: Priority,
    /// The most that the engine takes in one request, as far as we know.
    max_bytes: usize,
    pace: Pace,
}

impl<'a> Sender<'a> {
    pub fn new(context: &'a Context, target: &'a Target, priority: Priority) -> Self {
        let max_bytes = match context.vectors {
            None => pace::MAX_REQUEST_BYTES,
            // With embeddings a third loop writes, and it must fit in the same memory.
            Some(_) => pace::MAX_REQUEST_BYTES / 2,
        };
        Self {
            context,
            target,
            priority,
            max_bytes,
            pace: Pace::default(),
        }
    }

    /// Begins a series of requests whose operations have their version from this ticket, or from
    /// the conflicts that they met before the ticket was taken.
    pub fn begin<'s>(
        &'s mut self,
        ticket: &'s Ticket,
        conflicts: &'s Conflicts,
    ) -> Requests<'s, 'a> {
        Requests {
            next: Request::begin(self.target),
            sender: self,
            ticket,
            conflicts,
            in_flight: FuturesUnordered::new(),
            results: Results::default(),
        }
    }

    fn request_bytes(&self) -> usize {
        match self.priority {
            // The pace is there to make room for changes, so changes are not held to it.
            Priority::Changes => self.max_bytes,
            Priority::Background => self.max_bytes.min(self.pace.request_bytes()),
        }
    }
}

struct Request<'a> {
    /// The key of each operation.
    keys: Vec<Key>,
    /// The route of each operation.
    routes: Vec<Route>,
    operations: Box<dyn WriteRequest + 'a>,
    bytes: usize,
}

impl<'a> Request<'a> {
    fn begin(target: &'a Target) -> Self {
        Self {
            keys: Vec::new(),
            routes: Vec::new(),
            operations: target.index.begin_request(),
            bytes: 0,
        }
    }
}

struct FinishedRequest {
    keys: Vec<Key>,
    routes: Vec<Route>,
    bytes: usize,
    took: Duration,
    /// `None` if the request was not sent, because its ticket was too old by then.
    reply: Option<Result<Vec<Item>, BulkError>>,
}

/// The requests for one ticket. No request is ever sent twice (rule 3): a key whose operation fails
/// ends up among the unfinished ones.
pub struct Requests<'s, 'a> {
    sender: &'s mut Sender<'a>,
    ticket: &'s Ticket,
    conflicts: &'s Conflicts,
    next: Request<'a>,
    in_flight: FuturesUnordered<BoxFuture<'a, FinishedRequest>>,
    results: Results,
}

impl Requests<'_, '_> {
    pub async fn write(&mut self, key: &Key, address: Address, json: Vec<u8>) {
        let version = self.sender.context.plan().write_version(self.ticket.number);
        self.add(key, address, version, WriteAction::Write(json))
            .await;
    }

    pub async fn delete(&mut self, key: &Key, address: Address) {
        let version = self
            .sender
            .context
            .plan()
            .delete_version(self.ticket.number);
        self.add(key, address, version, WriteAction::Delete).await;
    }

    /// Sends what is left, and waits for every reply.
    pub async fn finish(mut self) -> Results {
        self.send_next();
        while !self.in_flight.is_empty() {
            self.await_one_reply().await;
        }
        self.results
    }

    async fn add(&mut self, key: &Key, address: Address, of_ticket: Version, action: WriteAction) {
        let operation = Operation {
            version: self.conflicts.version_for(key, &address.route, of_ticket),
            address,
            action,
        };
        let bytes = operation.bytes();
        if self.next.bytes + bytes > self.sender.request_bytes() {
            self.send_next();
            self.wait_for_room().await;
        }
        self.next.keys.push(key.clone());
        self.next.routes.push(operation.address.route.clone());
        self.next.operations.add(operation);
        self.next.bytes += bytes;
    }

    fn send_next(&mut self) {
        if self.next.keys.is_empty() {
            return;
        }
        let Sender {
            target, priority, ..
        } = *self.sender;
        let refresh = target.refresh_on_write && priority == Priority::Changes;
        let request = mem::replace(&mut self.next, Request::begin(target));
        let sending = send(request, self.ticket.taken, refresh);
        self.in_flight.push(sending.boxed());
    }

    /// Waits until the traffic allows another request.
    async fn wait_for_room(&mut self) {
        let monitor = self.sender.context.monitor();
        while self.in_flight.len() >= pace::requests_at_once(self.traffic()) {
            let took = self.await_one_reply().await;
            let pause = pace::pause_after(took, self.traffic());
            if self.in_flight.is_empty() && !pause.is_zero() {
                monitor
                    .during(Activity::Engine, tokio::time::sleep(pause))
                    .await;
            }
        }
    }

    /// Returns the traffic that these requests give way to. Changes give way to nothing, and neither
    /// does a batch that has used a third of its ticket's time.
    fn traffic(&self) -> Traffic {
        let has_time = self.ticket.taken.elapsed() < MAX_TICKET_AGE / 3;
        if self.sender.priority == Priority::Background && has_time {
            self.sender.context.monitor.traffic()
        } else {
            Traffic::Quiet
        }
    }

    /// Waits for a request that is in flight, and notes its results. Returns how long it took.
    async fn await_one_reply(&mut self) -> Duration {
        let monitor = self.sender.context.monitor();
        let finished = monitor
            .during(Activity::Engine, self.in_flight.next())
            .await;
        let FinishedRequest {
            keys,
            routes,
            bytes,
            took,
            reply,
        } = finished.expect("a request is in flight");
        monitor.note_progress();

        let Some(reply) = reply else {
            self.results.unfinished.extend(keys);
            return took;
        };
        let traffic = self.traffic();
        self.sender.pace.observe(bytes, took, traffic);

        let exchange = Exchange {
            operations: keys.len(),
            bytes,
            ticket_age: self.ticket.taken.elapsed(),
            reply,
        };
        match reply::interpret(exchange) {
            ReplyMeaning::Items(items) => self.note_items(keys, routes, items),
            ReplyMeaning::TooLate => self.results.unfinished.extend(keys),
            ReplyMeaning::TooLarge { max_bytes } => {
                self.sender.max_bytes = self.sender.max_bytes.min(max_bytes);
                self.results.unfinished.extend(keys);
            }
        }
        took
    }

    fn note_items(&mut self, keys: Vec<Key>, routes: Vec<Route>, items: Vec<Item>) {
        let mut written = 0;
        for ((key, route), item) in keys.into_iter().zip(routes).zip(items) {
            match item {
                Item::Written => {
                    written += 1;
                    self.results.settled.push(key);
                }
                Item::Superseded { by: Some(stored) } => {
                    self.results.conflicts.push(Conflict { key, route, stored });
                }
                Item::Superseded { by: None } => {
                    self.results.unfinished.push(key);
                    self.results.fault = Some(unexplained_conflict());
                }
                Item::Rejected(reason) => self.results.rejected.push(Rejection::new(key, reason)),
                Item::Failed(fault) => {
                    self.results.unfinished.push(key);
                    self.results.fault = Some(fault);
                }
            }
        }
        self.sender
            .context
            .monitor
            .count(Counted::WrittenDocuments, written);
    }
}

async fn send(request: Request<'_>, ticket_taken: Instant, refresh: bool) -> FinishedRequest {
    let Request {
        keys,
        routes,
        operations,
        bytes,
    } = request;
    let started_at = Instant::now();
    let mut reply = None;
    if ticket_taken.elapsed() <= MAX_TICKET_AGE {
        reply = Some(operations.send(refresh).await);
    }
    FinishedRequest {
        keys,
        routes,
        bytes,
        took: started_at.elapsed(),
        reply,
    }
}

fn unexplained_conflict() -> Fault {
    Fault::new(
        Reason::SearchUnavailable,
        "The search engine reports a version conflict without naming its version. Check that no \
         proxy rewrites its answers.",
    )
}
