//! Where a document is in an index: its id and its route.

use std::collections::{BTreeMap, BTreeSet};

use super::{key::Key, plan::Plan};

/// `None` is no routing, under which the engine routes by the id.
pub type Route = Option<String>;

/// For each key, the routes at which the index may hold a copy of its document.
pub type Routes = BTreeMap<Key, BTreeSet<Route>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub id: String,
    pub route: Route,
}

impl Address {
    pub fn unrouted(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            route: None,
        }
    }
}

/// The routes under which an index was found to hold each id.
#[derive(Debug, Default)]
pub struct Copies(BTreeMap<String, BTreeSet<Route>>);

impl Copies {
    pub fn insert(&mut self, address: Address) {
        self.0.entry(address.id).or_default().insert(address.route);
    }

    pub fn routes(&self, id: &str) -> impl Iterator<Item = &Route> {
        self.0.get(id).into_iter().flatten()
    }

    /// The copy that stands for the document which belongs at `wanted`. With none, that address itself.
    pub fn nearest(&self, wanted: &Address) -> Address {
        let routes = || self.routes(&wanted.id);
        let route = routes()
            .find(|route| **route == wanted.route)
            .or(routes().next());
        Address {
            id: wanted.id.clone(),
            route: route.unwrap_or(&wanted.route).clone(),
        }
    }
}

impl Plan {
    pub fn id_of(&self, key: &Key) -> String {
        self.id_format
            .as_ref()
            .map_or_else(|| key.id(), |format| format.fill(key.parts()))
    }

    pub fn address_of(&self, key: &Key, route: &Route) -> Address {
        Address {
            id: self.id_of(key),
            route: route.clone(),
        }
    }

    /// `None` for an id that no row can have.
    pub fn key_of(&self, id: &str) -> Option<Key> {
        match &self.id_format {
            Some(format) => Key::new(format.read(id)?.into_iter().map(Some)),
            None => Key::from_id(id, &self.id),
        }
    }

    /// By key. Those whose id no row can have are left out.
    pub fn routes_of<'a>(&self, addresses: impl IntoIterator<Item = &'a Address>) -> Routes {
        let mut routes = Routes::new();
        for address in addresses {
            if let Some(key) = self.key_of(&address.id) {
                routes.entry(key).or_default().insert(address.route.clone());
            }
        }
        routes
    }

    /// Each of `rows` has nullable parts: the id's values, and then the routing columns'.
    pub fn routes_in(&self, rows: &[Key]) -> Routes {
        let mut routes = Routes::new();
        for row in rows {
            let mut values = row.nullable_parts();
            if let Some(key) = Key::new(values.by_ref().take(self.id.len())) {
                routes
                    .entry(key)
                    .or_default()
                    .insert(self.route(&mut values));
            }
        }
        routes
    }

    /// Takes a value for each routing column. To the engines an empty route is none.
    pub fn route<'a>(&self, values: &mut impl Iterator<Item = Option<&'a str>>) -> Route {
        let routing = self.routing.as_ref()?;
        let values: Vec<_> = values.take(routing.columns.len()).collect();
        let values: Vec<_> = values.into_iter().collect::<Option<_>>()?;
        Some(routing.fill(values)).filter(|route| !route.is_empty())
    }
}
