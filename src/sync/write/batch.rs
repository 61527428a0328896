//! Writes one batch of documents: to the index first, and then to the ledger.

use std::{collections::BTreeSet, mem};

use super::{
    conflicts::{Conflict, Conflicts, UNWRITABLE},
    requests::Sender,
    results::Results,
    routing::Routing,
    vector_lists,
};
use crate::{
    api::OnReject,
    document::{
        address::{Address, Route, Routes},
        key::{self, Key},
    },
    fault::Result,
    ledger::DocumentEntry,
    protocol::records::Rejection,
    sync::{
        build::{Built, Documents},
        context::{Context, Priority, Target},
        contracts::Counted,
    },
};

/// Why documents are being written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Their rows may have changed.
    Update,
    /// The index is new, so an id that has no document needs no delete.
    Load,
    /// They may be on the list of rejected documents. Each that goes through leaves that list.
    Retry,
}

pub struct BatchWrite<'b, 'a> {
    pub context: &'a Context,
    pub target: &'a Target,
    pub routing: Option<Routing<'a>>,
    pub sender: &'b mut Sender<'a>,
    pub documents: &'b Documents<'a>,
    /// The routes at which the caller knows that these documents may have a copy.
    pub known_routes: &'b Routes,
    /// The conflicts that these documents have met under earlier tickets.
    pub conflicts: &'b mut Conflicts,
    pub purpose: Purpose,
    pub priority: Priority,
}

impl BatchWrite<'_, '_> {
    /// Takes every step once. A key for which any step fails is returned as unfinished.
    pub async fn run(mut self) -> Results {
        let mut results = self.write_at_present_routes().await;

        // A former copy goes only once the document is at its present route, so that readers are
        // never without the document.
        let routes_of_rejected = self.routes_of_rejected(&mut results).await;
        self.delete_former_copies(&routes_of_rejected, &mut results)
            .await;

        if self.target.on_reject == OnReject::Remove {
            self.delete_rejected(&mut results).await;
        }
        self.resolve_conflicts(&mut results);
        if let Err(fault) = self.update_ledger(&routes_of_rejected, &mut results).await {
            results.take_back_all(fault);
        }
        results
    }

    /// Writes each document, and deletes each absent one, where its row now says that it belongs.
    async fn write_at_present_routes(&mut self) -> Results {
        let documents = self.documents;
        let mut requests = self.sender.begin(&documents.ticket, self.conflicts);
        let mut needing_nothing = Vec::new();
        let mut rejected = Vec::new();

        for (key, built) in documents.render(documents.ticket.seconds()) {
            let address = documents.address(key).filter(can_be_in_an_index);
            match (built, address) {
                (Built::Document(json), Some(address)) => requests.write(key, address, json).await,
                (Built::Absent, Some(address)) if self.purpose != Purpose::Load => {
                    requests.delete(key, address).await;
                }
                (Built::Document(_) | Built::Absent, _) => needing_nothing.push(key.clone()),
                (Built::Rejected(rejection), _) => rejected.push(rejection),
            }
        }

        let mut results = requests.finish().await;
        results.settled.append(&mut needing_nothing);
        results.rejected.append(&mut rejected);
        results
    }

    /// Returns where the settled documents may have kept a copy while they were rejected.
    async fn routes_of_rejected(&self, results: &mut Results) -> Routes {
        let Some(routing) = self.routing else {
            return Routes::new();
        };
        if self.purpose == Purpose::Load {
            return Routes::new();
        }
        match routing.routes_of_rejected(&results.settled).await {
            Ok(routes) => routes,
            Err(fault) => {
                results.take_back(results.settled.clone(), Some(fault));
                Routes::new()
            }
        }
    }

    async fn delete_former_copies(&mut self, routes_of_rejected: &Routes, results: &mut Results) {
        let mut copies = Vec::new();
        for key in &results.settled {
            let mut routes: BTreeSet<&Route> = routes_of(key, self.known_routes).collect();
            routes.extend(routes_of(key, routes_of_rejected));
            for route in routes {
                if self.documents.route(key) != Some(route) {
                    copies.push((key.clone(), route.clone()));
                }
            }
        }
        self.delete_copies(copies, results).await;
    }

    /// Rule 9: a document that cannot be brought up to date must not go on showing its former
    /// permissions.
    async fn delete_rejected(&mut self, results: &mut Results) {
        let keys = results.rejected_keys();

        // A row that could not be read has not told its route, so the index is asked too.
        let mut routes_in_index = Routes::new();
        if let Some(routing) = self.routing {
            match routing.routes_in_index(&keys).await {
                Ok(routes) => routes_in_index = routes,
                Err(fault) => {
                    results.take_back(keys, Some(fault));
                    return;
                }
            }
        }

        let mut copies = Vec::new();
        for key in &keys {
            let mut routes: BTreeSet<&Route> = routes_of(key, self.known_routes).collect();
            routes.extend(routes_of(key, &routes_in_index));
            routes.extend(self.documents.route(key));
            copies.extend(routes.into_iter().map(|route| (key.clone(), route.clone())));
        }
        self.delete_copies(copies, results).await;
    }

    /// Deletes these copies. A key whose delete fails is marked as unfinished.
    async fn delete_copies(&mut self, copies: Vec<(Key, Route)>, results: &mut Results) {
        if copies.is_empty() {
            return;
        }
        let mut requests = self.sender.begin(&self.documents.ticket, self.conflicts);
        for (key, route) in copies {
            let address = self.context.plan().address_of(&key, &route);
            if can_be_in_an_index(&address) {
                requests.delete(&key, address).await;
            }
        }
        let deletes = requests.finish().await;
        let keys_in_conflict = deletes
            .conflicts
            .iter()
            .map(|conflict| conflict.key.clone());
        let keys_in_conflict = keys_in_conflict.collect();
        match self.without_our_own(deletes.conflicts).await {
            Ok(conflicts) => results.add_conflicts(conflicts),
            Err(fault) => results.take_back(keys_in_conflict, Some(fault)),
        }
        results.take_back(deletes.unfinished, deletes.fault);
    }

    /// Leaves out the conflicts of deletes that have lost to this very batch.
    ///
    /// Two routes can share a shard. The delete at a former route then loses to the write that we
    /// have just made at the present route, and must not be tried again with a higher version.
    async fn without_our_own(&self, conflicts: Vec<Conflict>) -> Result<Vec<Conflict>> {
        let plan = self.context.plan();
        let addresses: Vec<Address> = conflicts
            .iter()
            .map(|conflict| plan.address_of(&conflict.key, &conflict.route))
            .collect();
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        let copies = self.target.index.fetch_metadata(&addresses).await?;

        let of_ticket = plan.write_version(self.documents.ticket.number);
        let mut left = Vec::new();
        for (conflict, copy) in conflicts.into_iter().zip(copies) {
            let our_highest = self.conflicts.highest_version_for(&conflict.key, of_ticket);
            if copy.is_some() || conflict.stored > our_highest {
                left.push(conflict);
            }
        }
        Ok(left)
    }

    /// Has each document that met a conflict built again, unless that has failed too often.
    fn resolve_conflicts(&mut self, results: &mut Results) {
        let plan = self.context.plan();
        let of_ticket = plan.delete_version(self.documents.ticket.number);

        let mut keys = BTreeSet::new();
        for conflict in mem::take(&mut results.conflicts) {
            keys.insert(conflict.key.clone());
            self.conflicts.note(conflict, of_ticket);
        }
        for key in keys {
            if self.conflicts.is_unwritable(&key) {
                results
                    .rejected
                    .push(Rejection::new(key, UNWRITABLE.into()));
            } else {
                results.unfinished.push(key);
            }
        }
    }

    /// Puts the rejected documents on their list, and takes the settled ones off it.
    ///
    /// The same request brings the queue for vectors in line. A document on its way from that queue
    /// to the rejected ones is therefore never in neither.
    async fn update_ledger(
        &self,
        routes_of_rejected: &Routes,
        results: &mut Results,
    ) -> Result<()> {
        let context = self.context;
        let mut entries = Vec::new();
        if let Some(vectors) = &context.vectors {
            let rejected: Vec<&Key> = results
                .rejected
                .iter()
                .map(|rejection| &rejection.key)
                .collect();
            entries = vector_lists::entries_after_write(
                context,
                vectors,
                self.documents,
                &results.settled,
                &rejected,
            )
            .await?;
            if self.priority == Priority::Changes {
                entries.extend(vector_lists::edit_entries(&entries));
            }
            self.reject_refused_texts(results);
        }
        if let Some(routing) = self.routing {
            routing
                .note_routes(&mut results.rejected, self.known_routes)
                .await?;
        }

        for rejection in &results.rejected {
            let id = context.plan().id_of(&rejection.key);
            entries.push((id, DocumentEntry::Rejected(rejection.clone())));
        }
        // Few of the documents that change are on the list, so a plain update spares the ledger a
        // delete for each. The next retry takes such a document off the list.
        for key in &results.settled {
            if self.purpose == Purpose::Retry || routes_of_rejected.contains_key(key) {
                entries.push((context.plan().id_of(key), DocumentEntry::NotRejected));
            }
        }

        context
            .monitor
            .count(Counted::RejectedDocuments, results.rejected.len());
        context
            .ledger
            .record(&entries, self.documents.ticket.number)
            .await
    }

    /// A document whose text the model refuses has been written without its vector, so that its other
    /// fields stay current. It counts as rejected all the same.
    fn reject_refused_texts(&self, results: &mut Results) {
        for key in mem::take(&mut results.settled) {
            match self.documents.vectors.refusal(&key) {
                Some(reason) => results.rejected.push(Rejection::new(key, reason)),
                None => results.settled.push(key),
            }
        }
    }
}

/// An id that is empty or too long would fail the whole request that names it.
fn can_be_in_an_index(address: &Address) -> bool {
    key::id_problem(&address.id).is_none()
}

fn routes_of<'r>(key: &Key, routes: &'r Routes) -> impl Iterator<Item = &'r Route> + use<'r> {
    routes.get(key).into_iter().flatten()
}
