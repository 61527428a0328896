//! The product's own way from a spec to documents, and from events to ids.

use std::collections::{BTreeMap, BTreeSet};

use indexpipe::{
    api::{Entry, Names},
    document::{
        address::{Route, Routes},
        assemble::Layout,
        key::{Key, KeyRange},
        plan::Plan,
        types::ValueForm,
    },
    source::postgres::{
        affected::AffectedKeys,
        audit::Audit,
        database::{Database, STATEMENT_LIMIT},
        event::{self, Event},
        fitness, inspect,
        lookup::{self, Lookup},
        queries::{self, Query},
        ranges,
        reader::Reader,
        replan,
        snapshot::Snapshot,
        ticket,
        uri::Uri,
    },
};

/// Small, so that most tables take more than one page.
const IDS_PER_PAGE: usize = 4;

pub struct Pipeline {
    layout: Layout,
    queries: Vec<Query>,
    lookups: Vec<Lookup>,
    reader: Reader,
}

impl Pipeline {
    pub async fn new(uri: &str, entries: &[Entry]) -> Self {
        let database = Database::new(&Uri::parse(uri, None).unwrap(), 1, "test").unwrap();
        let draft = inspect::draft(&database, entries, None, ValueForm::LATEST).await.unwrap();
        assert_eq!(draft.problems, []);
        let plan = draft.plan;
        let postgres = serde_json::from_str(r#"{"uri": {"secret": "db", "key": "uri"}}"#).unwrap();
        let audit = Audit::read(&database, &postgres, &Names::new("n", "p", "a"), &[&plan]).await.unwrap();
        assert_eq!(fitness::problems(&plan, &audit.tables, "tester"), []);
        let again =
            inspect::draft(&database, &replan::entries(&plan, "clocks"), None, ValueForm::LATEST).await.unwrap();
        assert_eq!(replan::reconcile(&plan, &again, &audit).as_ref(), Ok(&plan), "the plan's own spec gives another");
        let source = ticket::take(&database, &[]).await.unwrap().source;
        Self {
            queries: queries::all(&plan),
            lookups: lookup::all(&plan),
            layout: Layout::new(plan),
            reader: Reader::new(database, None, false, source),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.layout.plan
    }

    async fn snapshot(&self) -> Snapshot {
        self.reader.failing_joins.refresh(&self.reader.primary, self.plan()).await.unwrap();
        let ticket = self.reader.ticket(&[]).await.unwrap();
        self.reader.snapshot(self.plan(), &ticket, STATEMENT_LIMIT).await.unwrap()
    }

    /// The ids that a backfill would go through.
    pub async fn all_ids(&self) -> BTreeSet<Key> {
        let mut all = BTreeSet::new();
        let mut rest = Some(KeyRange::default());
        while let Some(range) = rest {
            let ids;
            (ids, rest) = ranges::ids(&self.reader.primary, self.plan(), &range, IDS_PER_PAGE).await.unwrap();
            for id in ids {
                assert!(all.insert(id), "an id came in two pages");
            }
        }
        all
    }

    /// The ids that an indexer would build again for these events, each with the routes to settle.
    pub async fn affected(&self, events: &[String]) -> Routes {
        let mut affected = AffectedKeys::default();
        for payload in events {
            let Event::Change(change) = event::decode(payload.as_bytes()) else { panic!("no change: {payload}") };
            affected.follow(self.plan(), &self.lookups, &change).unwrap();
        }
        let (mut routes, snapshot) = (Routes::new(), self.snapshot().await);
        for (position, keys) in affected.keys {
            let lookup = &self.lookups[position];
            let (mut keys, _) = snapshot.links(lookup, Vec::from_iter(keys)).await.unwrap();
            if lookup.is_for_routes {
                routes.extend(self.plan().routes_in(&keys));
                continue;
            }
            if let Some(query) = &lookup.sql {
                keys = snapshot.look_up(query, &lookup.links, &keys).await.unwrap().all().await.unwrap();
            }
            for key in keys {
                routes.entry(key).or_default();
            }
        }
        snapshot.end().await.unwrap();
        routes
    }

    /// The route and JSON of those that exist, by id.
    pub async fn documents(&self, ids: &[Key], sifts: bool) -> BTreeMap<String, (Route, String)> {
        let batch =
            self.snapshot().await.sifting(sifts).batch(&self.layout, &self.queries, ids, usize::MAX).await.unwrap();
        let mut documents = BTreeMap::new();
        for (position, root) in batch.roots.iter().enumerate() {
            let json = String::from_utf8(batch.document(position).unwrap()).unwrap();
            let id = self.plan().id_of(&root.key);
            assert_eq!(self.plan().key_of(&id).as_ref(), Some(&root.key), "{id} does not lead back to its key");
            assert_eq!(documents.insert(id.clone(), (root.route.clone(), json)), None, "{id} was built twice");
        }
        documents
    }

    /// The ids that a search for extra documents would leave in the index.
    pub async fn present(&self, ids: &[Key]) -> BTreeSet<String> {
        let roots = self.snapshot().await.present(self.plan(), ids).await.unwrap();
        roots.iter().map(|root| self.plan().id_of(&root.key)).collect()
    }
}
