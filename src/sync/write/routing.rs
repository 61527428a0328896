//! The step that finds a document's former routes. A revision has it only if its plan has routing.
//!
//! When a row's route changes, its document stays at the former route until it is deleted there.
//! An event usually tells the former route. This step covers the cases in which none does.

use crate::{
    document::{address::Routes, key::Key},
    fault::Result,
    protocol::records::Rejection,
    sync::{context::Context, contracts::Index},
};

#[derive(Clone, Copy)]
pub struct Routing<'a> {
    context: &'a Context,
    index: &'a dyn Index,
}

impl<'a> Routing<'a> {
    /// Returns `None` if the plan has no routing.
    pub fn new(context: &'a Context, index: &'a dyn Index) -> Option<Self> {
        context.plan().routing.as_ref()?;
        Some(Self { context, index })
    }

    /// Returns the routes under which a search finds these documents.
    pub async fn routes_in_index(self, keys: &[Key]) -> Result<Routes> {
        routes_in_index(self.context, self.index, keys).await
    }

    /// Returns the routes at which these documents may have kept a copy while they were rejected. The
    /// result has an entry for each document that is on the list of rejected ones, and for no other.
    ///
    /// When two indexers reject one document, the ledger keeps only the note with the higher ticket.
    /// The other note may have had a further route, so the index is asked too.
    pub async fn routes_of_rejected(self, keys: &[Key]) -> Result<Routes> {
        let mut routes = self.routes_in_ledger(keys).await?;
        if routes.is_empty() {
            return Ok(routes);
        }

        let listed: Vec<Key> = routes.keys().cloned().collect();
        for (key, found) in self.routes_in_index(&listed).await? {
            routes.entry(key).or_default().extend(found);
        }
        Ok(routes)
    }

    /// Returns the routes that were noted for those of these documents that are rejected.
    async fn routes_in_ledger(self, keys: &[Key]) -> Result<Routes> {
        let rejections = self
            .context
            .ledger
            .rejections(&self.context.ids_of(keys))
            .await?;
        let listed = rejections.into_iter().flatten();
        Ok(listed
            .map(|rejection| (rejection.key, rejection.routes))
            .collect())
    }

    /// Notes in each rejection every route at which its document may have a copy. The events that
    /// told those routes will be long gone when the document can be written again.
    pub async fn note_routes(
        self,
        rejections: &mut [Rejection],
        known_routes: &Routes,
    ) -> Result<()> {
        let keys: Vec<Key> = rejections
            .iter()
            .map(|rejection| rejection.key.clone())
            .collect();
        let noted_routes = self.routes_in_ledger(&keys).await?;
        for rejection in rejections {
            for routes in [&noted_routes, known_routes] {
                rejection
                    .routes
                    .extend(routes.get(&rejection.key).into_iter().flatten().cloned());
            }
        }
        Ok(())
    }
}

/// Returns the routes under which a search finds these documents. A plan needs no routing for that,
/// since another client can write a copy under any route.
pub async fn routes_in_index(context: &Context, index: &dyn Index, keys: &[Key]) -> Result<Routes> {
    let ids = context.ids_of(keys);
    let id_texts: Vec<&str> = ids.iter().map(String::as_str).collect();
    let copies = index.search_copies(&id_texts).await?;

    let mut routes = Routes::new();
    for (key, id) in keys.iter().zip(&ids) {
        routes
            .entry(key.clone())
            .or_default()
            .extend(copies.routes(id).cloned());
    }
    Ok(routes)
}
