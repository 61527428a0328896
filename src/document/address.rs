//! Where a document is in an index: its id and its route.
//!
//! The route picks the document's shard. When a row's route changes, the index can therefore hold
//! two copies under one id, until the copy at the former route is deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::{key::Key, plan::Plan};

/// A document's `_routing`. With `None`, the search engine routes the document by its id.
pub type Route = Option<String>;

/// For each key, the routes at which the index may hold a copy of its document.
pub type Routes = BTreeMap<Key, BTreeSet<Route>>;

/// All that is needed to read, write or delete one copy of a document.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub id: String,
    pub route: Route,
}

impl Address {
    /// Returns the address of a document that is routed by its id.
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
    /// Records that the index holds a copy at `address`.
    pub fn insert(&mut self, address: Address) {
        self.0.entry(address.id).or_default().insert(address.route);
    }

    /// Returns the route of each copy that has this id.
    pub fn routes(&self, id: &str) -> impl Iterator<Item = &Route> {
        self.0.get(id).into_iter().flatten()
    }

    /// Returns the address of every copy.
    pub fn into_addresses(self) -> Vec<Address> {
        let mut addresses = Vec::new();
        for (id, routes) in self.0 {
            for route in routes {
                addresses.push(Address {
                    id: id.clone(),
                    route,
                });
            }
        }
        addresses
    }

    /// Returns the address of the copy that stands for the document which belongs at `wanted`.
    ///
    /// That address is `wanted` itself, unless the index holds the id only under other routes.
    pub fn nearest(&self, wanted: &Address) -> Address {
        let is_in_place = self.routes(&wanted.id).any(|route| *route == wanted.route);
        let route = match self.routes(&wanted.id).next() {
            Some(other_route) if !is_in_place => other_route,
            _ => &wanted.route,
        };
        Address {
            id: wanted.id.clone(),
            route: route.clone(),
        }
    }
}

impl Plan {
    /// Returns the id of the document whose root row has this key.
    pub fn id_of(&self, key: &Key) -> String {
        if key.is_of_rows_without_id() {
            return String::new();
        }
        match &self.id_format {
            Some(format) => format.fill(key.parts()),
            None => key.id(),
        }
    }

    /// Returns the address that the document of `key` has at `route`.
    pub fn address_of(&self, key: &Key, route: &Route) -> Address {
        Address {
            id: self.id_of(key),
            route: route.clone(),
        }
    }

    /// Returns the key that a document's id was made from, or `None` if no row can have the id.
    pub fn key_of(&self, id: &str) -> Option<Key> {
        let Some(format) = &self.id_format else {
            return Key::from_id(id, &self.id);
        };
        let values = format.read(id)?;
        Key::new(values.into_iter().map(Some))
    }

    /// Groups the routes of some addresses by key. Leaves out an address whose id no row can have.
    pub fn routes_of<'a>(&self, addresses: impl IntoIterator<Item = &'a Address>) -> Routes {
        let mut routes = Routes::new();
        for address in addresses {
            if let Some(key) = self.key_of(&address.id) {
                routes.entry(key).or_default().insert(address.route.clone());
            }
        }
        routes
    }

    /// Groups the routes of some root rows by key. Leaves out a row whose id has a null.
    ///
    /// Each row has the form that [`Key::of_nullable`] gives. It holds the values of the id's
    /// columns, and then the values of the routing columns.
    pub fn routes_of_rows(&self, rows: &[Key]) -> Routes {
        let mut routes = Routes::new();
        for row in rows {
            let mut values = row.nullable_parts();
            let Some(key) = Key::new(values.by_ref().take(self.id.len())) else {
                continue;
            };
            let route = self.route(&mut values);
            routes.entry(key).or_default().insert(route);
        }
        routes
    }

    /// Takes one of `values` for each routing column, and returns the route that they make.
    ///
    /// There is no route if a value is null. There is none either if the route would be empty,
    /// because the search engines treat an empty route as no route.
    pub fn route<'a>(&self, values: &mut impl Iterator<Item = Option<&'a str>>) -> Route {
        let routing = self.routing.as_ref()?;

        // The caller reads on from `values`, so a null must not stop us from taking all of ours.
        let taken: Vec<Option<&str>> = values.take(routing.columns.len()).collect();
        if taken.contains(&None) {
            return None;
        }

        let route = routing.fill(taken.into_iter().flatten());
        if route.is_empty() { None } else { Some(route) }
    }
}
