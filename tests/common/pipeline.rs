//! The product's own way from a spec to documents, and from events to ids.

use std::collections::{BTreeMap, BTreeSet};

use indexpipe::{
    api::IndexPipeline,
    document::{
        address::{Route, Routes},
        assemble::Layout,
        key::{Key, KeyRange},
        plan::Plan,
    },
    fault::Fault,
    source::{
        Database, Servers, Uri,
        affected::AffectedKeys,
        backend::CheckScope,
        direction::Direction,
        event::Event,
        ranges, replan,
        snapshot::{STATEMENT_LIMIT, Snapshot},
        statements::{Lookup, Query},
    },
    sync::compare::places,
};
use serde_json::{Value, json};

/// Small, so that most tables take more than one page.
const IDS_PER_PAGE: usize = 4;

pub struct Pipeline {
    layout: Layout,
    queries: Vec<Query>,
    lookups: Vec<Lookup>,
    database: Database,
}

pub fn open(uri: &str) -> Database {
    let primary = Uri::parse(Uri::kind_of(uri).unwrap(), uri, None).unwrap();
    Servers {
        primary,
        replica: None,
    }
    .open(1, "test")
    .unwrap()
}

pub fn resource(uri: &str, tables: &Value) -> IndexPipeline {
    let spec = json!({
        "source": {Uri::kind_of(uri).unwrap().key(): {"uri": {"secret": "db", "key": "uri"}}},
        "kafka": {"bootstrapServers": "k"}, "search": {"url": "http://s"}, "index": {"alias": "a"}, "tables": tables,
    });
    IndexPipeline::new("p", serde_json::from_value(spec).unwrap())
}

impl Pipeline {
    pub async fn new(uri: &str, tables: &Value) -> Self {
        let (database, resource) = (open(uri), resource(uri, tables));
        let (dialect, inspection) = (database.dialect(), database.inspection());
        let draft = inspection.draft(&resource.spec.tables, None).await.unwrap();
        assert_eq!(draft.problems, []);
        let (findings, tables) = database
            .check_plan(&resource, &draft, CheckScope::TablesOnly)
            .await
            .unwrap();
        assert_eq!(findings.problems, [""; 0]);
        let plan = draft.plan;
        let again = inspection
            .draft(&replan::entries(dialect, &plan, "clocks"), None)
            .await
            .unwrap();
        assert_eq!(
            replan::reconcile(&plan, &again, &tables).as_ref(),
            Ok(&plan),
            "the plan's own spec gives another"
        );
        Self {
            queries: dialect.queries(&plan),
            lookups: dialect.lookups(&plan),
            layout: Layout::new(plan),
            database,
        }
    }

    /// What the planner has against a spec.
    pub async fn problems(uri: &str, tables: &Value) -> Vec<Fault> {
        let resource = resource(uri, tables);
        let draft = open(uri)
            .inspection()
            .draft(&resource.spec.tables, None)
            .await;
        draft.unwrap().problems
    }

    pub fn plan(&self) -> &Plan {
        &self.layout.plan
    }

    async fn snapshot(&self) -> Snapshot {
        self.database
            .refresh_failing_joins(self.plan())
            .await
            .unwrap();
        self.database
            .snapshot(self.plan(), STATEMENT_LIMIT)
            .await
            .unwrap()
    }

    /// The ids that a backfill would go through.
    pub async fn all_ids(&self) -> BTreeSet<Key> {
        let mut all = BTreeSet::new();
        let mut rest = Some(KeyRange::default());
        while let Some(range) = rest {
            let ids;
            (ids, rest) = ranges::ids(&self.database, self.plan(), &range, IDS_PER_PAGE)
                .await
                .unwrap();
            for id in ids {
                assert!(all.insert(id), "an id came in two pages");
            }
        }
        self.require_spot_checks_to_read(&all).await;
        all
    }

    /// Whatever the key's types, the database must take the places that a spot check makes up.
    async fn require_spot_checks_to_read(&self, all: &BTreeSet<Key>) {
        let plan = self.plan();
        let mut drawn = ranges::outer_ids(&self.database, plan).await.unwrap();
        assert!(
            all.is_empty() || !drawn.is_empty() || !plan.has_indexed_ids(),
            "a table with rows has no ends"
        );

        let known = all
            .iter()
            .filter_map(|id| ranges::range_key_of(plan, id))
            .collect();
        let places = places::scatter(known, &plan.range_key, 8, &mut fastrand::Rng::with_seed(1));
        if !places.is_empty() {
            for direction in [Direction::After, Direction::UpTo] {
                let beside =
                    ranges::ids_beside_each(&self.database, plan, &places, direction, 1).await;
                drawn.extend(beside.unwrap_or_else(|fault| panic!("{places:?}: {fault}")));
            }
        }

        // These rows have not passed the root's filter, so they need not be among `all`.
        if plan.nodes[0].filter.is_none() {
            // The rows of a group can spell its id in several ways, and any of those may be listed.
            let is_listed = |id: &Key| {
                let is_alike = |listed: &Key| listed.id().eq_ignore_ascii_case(&id.id());
                all.contains(id) || (plan.derived_root().is_some() && all.iter().any(is_alike))
            };
            assert!(drawn.iter().all(is_listed), "{drawn:?} is not in {all:?}");
        }
    }

    /// The ids that an indexer would build again for these events, each with the routes to settle, and any gap.
    pub async fn affected(
        &self,
        events: &[String],
    ) -> (BTreeMap<String, BTreeSet<Route>>, Option<String>) {
        let dialect = self.database.dialect();
        let mut affected = AffectedKeys::new(dialect, BTreeSet::new());
        for payload in events {
            match dialect.decode(self.plan(), payload.as_bytes()) {
                Event::Change(change) => drop(
                    affected
                        .follow(self.plan(), &self.lookups, &change)
                        .unwrap(),
                ),
                Event::Migration(migration) => affected.gap = migration.gap.or(affected.gap),
                Event::Nothing => {}
                _ => panic!("no change: {payload}"),
            }
        }
        let (mut routes, mut snapshot) = (Routes::new(), self.snapshot().await);
        for (position, keys) in affected.keys {
            let lookup = &self.lookups[position];
            let (mut keys, _) = snapshot.links(lookup, Vec::from_iter(keys)).await.unwrap();
            if lookup.is_for_routes {
                for (id, found) in self.plan().routes_of_rows(&keys) {
                    routes.entry(id).or_default().extend(found);
                }
                continue;
            }
            if let Some(query) = &lookup.sql {
                keys = snapshot
                    .look_up(query, &lookup.links, &keys)
                    .await
                    .unwrap()
                    .all()
                    .await
                    .unwrap();
            }
            for key in keys {
                routes.entry(key).or_default();
            }
        }
        snapshot.end().await.unwrap();
        (
            routes
                .into_iter()
                .map(|(key, routes)| (self.plan().id_of(&key), routes))
                .collect(),
            affected.gap,
        )
    }

    /// The route and JSON of those that exist, by id.
    pub async fn documents(&self, ids: &[Key], sifts: bool) -> BTreeMap<String, (Route, String)> {
        let batch = self
            .snapshot()
            .await
            .isolating_failures(sifts)
            .batch(&self.layout, &self.queries, ids, usize::MAX)
            .await
            .unwrap();
        let mut documents = BTreeMap::new();
        for (position, root) in batch.roots.iter().enumerate() {
            let json = String::from_utf8(batch.document(position).unwrap()).unwrap();
            let id = self.plan().id_of(&root.key);
            assert_eq!(
                self.plan().key_of(&id).as_ref(),
                Some(&root.key),
                "{id} does not lead back to its key"
            );
            assert_eq!(
                documents.insert(id.clone(), (root.route.clone(), json)),
                None,
                "{id} was built twice"
            );
        }
        documents
    }

    /// The JSON of those that exist, or the reason for which they are rejected, by id.
    pub async fn documents_or_rejections(
        &self,
        ids: &[Key],
    ) -> BTreeMap<String, Result<String, String>> {
        let snapshot = self.snapshot().await;
        let batch = snapshot
            .batch(&self.layout, &self.queries, ids, usize::MAX)
            .await
            .unwrap();
        let mut documents = BTreeMap::new();
        for (position, root) in batch.roots.iter().enumerate() {
            let built = batch
                .document(position)
                .map(|json| String::from_utf8(json).unwrap());
            documents.insert(self.plan().id_of(&root.key), built);
        }
        for (key, reason) in &batch.failed_roots {
            documents.insert(self.plan().id_of(key), Err(reason.clone()));
        }
        documents
    }

    /// The ids that a search for extra documents would leave in the index.
    pub async fn present(&self, ids: &[Key]) -> BTreeSet<String> {
        let roots = self
            .snapshot()
            .await
            .present(self.plan(), ids)
            .await
            .unwrap();
        roots
            .iter()
            .map(|root| self.plan().id_of(&root.key))
            .collect()
    }
}

/// By id, with their routes.
pub type Documents = BTreeMap<String, (Route, String)>;

/// The documents that came, went or changed, and that would not be built again or would leave a copy behind.
pub fn missed<'a>(
    before: &'a Documents,
    after: &'a Documents,
    affected: &BTreeMap<String, BTreeSet<Route>>,
) -> BTreeSet<&'a String> {
    let is_settled = |id: &String| match (affected.get(id), before.get(id), after.get(id)) {
        (Some(routes), Some((old, _)), Some((new, _))) => old == new || routes.contains(old),
        (routes, ..) => routes.is_some(),
    };
    let changed = before
        .keys()
        .chain(after.keys())
        .filter(|id| before.get(*id) != after.get(*id));
    changed.filter(|id| !is_settled(id)).collect()
}
