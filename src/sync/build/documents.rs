//! The documents of some ids, as of one ticket.

use std::collections::{HashMap, HashSet};

use crate::{
    document::{
        address::{Address, Route},
        assemble::{Batch, Root},
        key::{self, Key},
        plan::Plan,
    },
    protocol::records::Rejection,
    source::ticket::Ticket,
    sync::vectors::DocumentVectors,
};

/// What the source gives for one id.
pub enum Built {
    /// The document's JSON.
    Document(Vec<u8>),
    /// The id has no row, or a filter excludes its row, or the row is past its retention.
    Absent,
    Rejected(Rejection),
}

/// The rows of one batch. A document is put together only when it is asked for, so that the
/// documents of a whole batch are never in memory at once.
pub struct Documents<'a> {
    pub ticket: Ticket,
    /// Ids that were too slow for the loop over changes. The caller must leave them to a work loop.
    pub deferred: Vec<Key>,
    pub vectors: DocumentVectors<'a>,
    plan: &'a Plan,
    /// The ids that `batch` was read for.
    ids: Vec<Key>,
    batch: Batch<'a>,
    /// Further ids, whose rows could not be read at all.
    unreadable: Vec<Rejection>,
    /// In a routed plan, the route of every row that exists.
    routes: Option<HashMap<Key, Route>>,
}

/// Where to find what the source gives for one id.
enum Origin<'d> {
    /// The root row at this position in the batch.
    Row(usize),
    NoRow,
    /// A query failed on the id's row, for this reason.
    FailedRow(&'d str),
    Unreadable(&'d Rejection),
}

impl<'a> Documents<'a> {
    pub(super) fn new(plan: &'a Plan, ticket: Ticket, ids: Vec<Key>, batch: Batch<'a>) -> Self {
        let mut routes = None;
        if plan.routing.is_some() {
            let rows = batch.roots.iter().chain(&batch.excluded);
            routes = Some(
                rows.map(|root| (root.key.clone(), root.route.clone()))
                    .collect(),
            );
        }
        Self {
            ticket,
            deferred: Vec::new(),
            vectors: DocumentVectors::default(),
            plan,
            ids,
            batch,
            unreadable: Vec::new(),
            routes,
        }
    }

    pub(super) fn with_unreadable(self, unreadable: Vec<Rejection>) -> Self {
        Self { unreadable, ..self }
    }

    /// Returns every id that has left the queue for this batch, apart from the deferred ones.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        let unreadable = self.unreadable.iter().map(|rejection| &rejection.key);
        self.ids.iter().chain(unreadable)
    }

    /// Counts the ids whose rows were read.
    pub fn ids_read(&self) -> usize {
        self.ids.len()
    }

    /// Returns where a key's document belongs, or would belong if no filter excluded it. In a routed
    /// plan only a row can tell that, so a key with no row has no address.
    pub fn address(&self, key: &Key) -> Option<Address> {
        Some(self.plan.address_of(key, self.route(key)?))
    }

    /// Returns the route of `address`.
    pub fn route(&self, key: &Key) -> Option<&Route> {
        match &self.routes {
            Some(routes) => routes.get(key),
            None => Some(&None),
        }
    }

    /// Returns the keys of the documents that have a text and no vector for it.
    pub fn lacking_vectors(&self, as_of: i64) -> Vec<&Key> {
        let mut keys = Vec::new();
        for root in &self.batch.roots {
            if !self.has_expired(root, as_of) && self.vectors.is_lacking(&root.key) {
                keys.push(&root.key);
            }
        }
        keys
    }

    /// Goes through the ids, and puts each document together as it is reached. Retention is judged
    /// as of that time, in seconds since 1970.
    ///
    /// A row can be found under another spelling of its id, as in a key that ignores case. The row
    /// then comes under its own spelling, and the id that was asked for comes as absent.
    pub fn render(&self, as_of: i64) -> Rendering<'_> {
        let mut origins = Vec::with_capacity(self.ids.len());

        // Of several rows that share an id, the first gives the document.
        let mut has_document = HashSet::new();
        for (position, root) in self.batch.roots.iter().enumerate() {
            if !self.has_expired(root, as_of) && has_document.insert(&root.key) {
                origins.push((&root.key, Origin::Row(position)));
            }
        }

        // A row that has expired needs no document, so it does not matter that it cannot be read.
        let expired_rows = self
            .batch
            .excluded
            .iter()
            .filter(|root| self.has_expired(root, as_of));
        let expired: HashSet<&Key> = expired_rows.map(|root| &root.key).collect();
        for id in self.ids.iter().filter(|id| !has_document.contains(id)) {
            let origin = match self.batch.failed_roots.get(id) {
                Some(reason) if !expired.contains(id) => Origin::FailedRow(reason),
                _ => Origin::NoRow,
            };
            origins.push((id, origin));
        }

        for rejection in &self.unreadable {
            origins.push((&rejection.key, Origin::Unreadable(rejection)));
        }
        Rendering {
            documents: self,
            origins: origins.into_iter(),
        }
    }

    fn has_expired(&self, root: &Root, as_of: i64) -> bool {
        root.has_expired(self.plan, as_of)
    }

    fn render_row(&self, key: &Key, position: usize) -> Result<Vec<u8>, String> {
        if let Some(problem) = key::id_problem(&self.plan.id_of(key)) {
            return Err(problem);
        }
        let mut json = self.batch.document(position)?;
        self.vectors.add_to(key, &mut json);
        Ok(json)
    }
}

/// The iterator of `Documents::render`.
pub struct Rendering<'d> {
    documents: &'d Documents<'d>,
    origins: std::vec::IntoIter<(&'d Key, Origin<'d>)>,
}

impl<'d> Iterator for Rendering<'d> {
    type Item = (&'d Key, Built);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, origin) = self.origins.next()?;
        let built = match origin {
            Origin::Row(position) => match self.documents.render_row(key, position) {
                Ok(json) => Built::Document(json),
                Err(reason) => Built::Rejected(Rejection::new(key.clone(), reason)),
            },
            Origin::NoRow => Built::Absent,
            Origin::FailedRow(reason) => {
                Built::Rejected(Rejection::new(key.clone(), reason.into()))
            }
            Origin::Unreadable(rejection) => Built::Rejected(rejection.clone()),
        };
        Some((key, built))
    }
}
