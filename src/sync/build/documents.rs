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
    transform::Answer,
};

/// What the source gives for one id.
pub enum Built {
    /// The document's JSON.
    Document(Vec<u8>),
    /// The id has no row, a filter excludes its row, the row is past its retention, or the
    /// transform gives no document for it.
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
    /// What the transform has made of each row, if the revision has one.
    answers: Option<HashMap<Key, Answer>>,
    /// The rows that were read, and are left to a later batch.
    postponed: HashSet<Key>,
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
            answers: None,
            postponed: HashSet::new(),
            unreadable: Vec::new(),
            routes,
        }
    }

    pub(super) fn with_unreadable(self, unreadable: Vec<Rejection>) -> Self {
        Self { unreadable, ..self }
    }

    pub(super) fn batch(&self) -> &Batch<'a> {
        &self.batch
    }

    pub(super) fn set_answers(&mut self, answers: HashMap<Key, Answer>) {
        self.answers = Some(answers);
    }

    /// Takes these rows out of the batch. The caller must put their keys back in its queue.
    pub(super) fn postpone(&mut self, keys: &[Key]) {
        if keys.is_empty() {
            return;
        }
        self.postponed.extend(keys.iter().cloned());
        self.ids.retain(|id| !self.postponed.contains(id));
    }

    /// Returns the key and the position of each row that may give a document.
    pub fn rows(&self, as_of: i64) -> impl Iterator<Item = (&Key, usize)> {
        // Of several rows that share an id, the first gives the document.
        let mut seen = HashSet::new();
        let roots = self.batch.roots.iter().enumerate();
        roots
            .filter(move |(_, root)| {
                !self.has_expired(root, as_of)
                    && !self.postponed.contains(&root.key)
                    && seen.insert(&root.key)
            })
            .map(|(position, root)| (&root.key, position))
    }

    /// Returns where the documents would be whose rows the transform has declined.
    pub fn declined_addresses(&self) -> Vec<Address> {
        let mut addresses = Vec::new();
        for (key, answer) in self.answers.iter().flatten() {
            if *answer == Answer::NoDocument {
                addresses.extend(self.address(key));
            }
        }
        addresses.sort();
        addresses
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

        let mut has_document = HashSet::new();
        for (key, position) in self.rows(as_of) {
            has_document.insert(key);
            origins.push((key, Origin::Row(position)));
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

    /// Returns what a row gives, before any vector is added.
    pub fn without_vectors(&self, key: &Key, position: usize) -> Built {
        let answer = match &self.answers {
            Some(answers) => answers[key].clone(),
            None => self.assemble(key, position),
        };
        match answer {
            Answer::Document(json) => Built::Document(json),
            Answer::NoDocument => Built::Absent,
            Answer::Rejected(reason) => Built::Rejected(Rejection::new(key.clone(), reason)),
        }
    }

    fn assemble(&self, key: &Key, position: usize) -> Answer {
        if let Some(problem) = key::id_problem(&self.plan.id_of(key)) {
            return Answer::Rejected(problem);
        }
        match self.batch.document(position) {
            Ok(json) => Answer::Document(json),
            Err(reason) => Answer::Rejected(reason),
        }
    }

    fn render_row(&self, key: &Key, position: usize) -> Built {
        let mut built = self.without_vectors(key, position);
        if let Built::Document(json) = &mut built {
            self.vectors.add_to(key, json);
        }
        built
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
            Origin::Row(position) => self.documents.render_row(key, position),
            Origin::NoRow => Built::Absent,
            Origin::FailedRow(reason) => {
                Built::Rejected(Rejection::new(key.clone(), reason.into()))
            }
            Origin::Unreadable(rejection) => Built::Rejected(rejection.clone()),
        };
        Some((key, built))
    }
}
