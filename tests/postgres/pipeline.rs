//! The product's own way from a spec to documents, and from events to ids.

use std::collections::{BTreeMap, BTreeSet};

use indexpipe::{
    api::{Entry, Names},
    document::{
        assemble::Layout,
        key::{Key, KeyRange},
        plan::Plan,
    },
    source::postgres::{
        affected::AffectedKeys,
        audit::Audit,
        database::{Database, STATEMENT_LIMIT},
        event::{self, Event},
        fitness, inspect,
        lookup::{self, Route},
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
    routes: Vec<Route>,
    reader: Reader,
}

impl Pipeline {
    pub async fn new(uri: &str, entries: &[Entry]) -> Self {
        let database = Database::new(&Uri::parse(uri, None).unwrap(), 1, "test").unwrap();
        let draft = inspect::draft(&database, entries, None).await.unwrap();
        assert_eq!(draft.problems, []);
        let plan = draft.plan;
        let postgres = serde_json::from_str(r#"{"uri": {"secret": "db", "key": "uri"}}"#).unwrap();
        let audit = Audit::read(&database, &postgres, &Names::new("n", "p", "a"), &[&plan]).await.unwrap();
        assert_eq!(fitness::problems(&plan, &audit.tables, "tester"), []);
        let again = inspect::draft(&database, &replan::entries(&plan, "clocks"), None).await.unwrap();
        assert_eq!(replan::reconcile(&plan, &again, &audit).as_ref(), Ok(&plan), "the plan's own spec gives another");
        let source = ticket::take(&database, &[]).await.unwrap().source;
        Self {
            queries: queries::all(&plan),
            routes: lookup::routes(&plan),
            layout: Layout::new(plan),
            reader: Reader::new(database, None, false, source),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.layout.plan
    }

    async fn snapshot(&self) -> Snapshot {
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

    /// The ids that an indexer would build again for these events.
    pub async fn affected_ids(&self, events: &[String]) -> BTreeSet<Key> {
        let mut affected = AffectedKeys::default();
        for payload in events {
            let Event::Change(change) = event::decode(payload.as_bytes()) else { panic!("no change: {payload}") };
            affected.follow(self.plan(), &self.routes, &change).unwrap();
        }
        let mut ids = BTreeSet::new();
        let snapshot = self.snapshot().await;
        for (position, keys) in affected.keys {
            let route = &self.routes[position];
            let Some(query) = &route.sql else {
                ids.extend(keys);
                continue;
            };
            let mut found = snapshot.look_up(query, &route.columns, &Vec::from_iter(keys)).await.unwrap();
            while let Some(id) = found.next().await.unwrap() {
                ids.insert(id);
            }
        }
        snapshot.end().await.unwrap();
        ids
    }

    /// The JSON of those that exist, by id.
    pub async fn documents(&self, ids: &[Key], sifts: bool) -> BTreeMap<String, String> {
        let batch =
            self.snapshot().await.sifting(sifts).batch(&self.layout, &self.queries, ids, usize::MAX).await.unwrap();
        let mut documents = BTreeMap::new();
        for (position, root) in batch.roots.iter().enumerate() {
            let json = String::from_utf8(batch.document(position).unwrap()).unwrap();
            assert_eq!(documents.insert(root.key.id(), json), None, "{} was built twice", root.key.id());
        }
        documents
    }

    /// The ids that a search for extra documents would leave in the index.
    pub async fn present(&self, ids: &[Key]) -> BTreeSet<String> {
        let roots = self.snapshot().await.present(self.plan(), ids).await.unwrap();
        roots.iter().map(|root| root.key.id()).collect()
    }
}
