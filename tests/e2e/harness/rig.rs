//! One test's namespace, database and pipeline.

use std::{any::Any, rc::Rc};

use indexpipe::api::{Condition, IndexPipeline, Names, Status};
use k8s_openapi::api::core::v1::{Event, Namespace, Secret};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use parking_lot::RwLock;

use super::*;
use crate::common::scenario::Step;

pub(super) static KUBE: LazyLock<kube::Client> =
    LazyLock::new(|| block(kube::Client::try_default()).unwrap());

/// Every rig holds this for reading, so a test that must be alone with the stack takes it for writing.
pub(super) static STACK: RwLock<()> = RwLock::new(());

pub struct Rig {
    pub namespace: String,
    pub name: String,
    pub alias: String,
    pub database: String,
    pub db: Db,
    /// Gives `id` and `document` for all that the index must hold.
    pub expected: String,
    /// What `apply` applies.
    pub spec: Value,
    /// These outlive the pipeline's deletion.
    pub server: Server,
    pub standby: Option<Server>,
    pub proxies: Vec<Proxy>,
    turn: Rc<dyn Any>,
}

impl Rig {
    pub fn new() -> Self {
        Self::on(Server::shared())
    }

    pub fn on(server: Server) -> Self {
        Self::create(server, Rc::new(STACK.read_recursive()))
    }

    /// Waits until no other test has a pipeline, and keeps it so.
    pub fn alone() -> Self {
        Self::create(Server::shared(), Rc::new(STACK.write()))
    }

    /// Another rig for the same test, even if that is alone.
    pub fn neighbour(&self) -> Self {
        self.neighbour_on(Server::shared())
    }

    pub fn neighbour_on(&self, server: Server) -> Self {
        Self::create(server, self.turn.clone())
    }

    pub(super) fn create(server: Server, turn: Rc<dyn Any>) -> Self {
        let test = std::thread::current()
            .name()
            .unwrap_or("t")
            .split("::")
            .next()
            .unwrap()
            .replace('_', "-");
        let namespace = format!("{test}-{:06x}", fastrand::u32(..1 << 24));
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let object =
            serde_json::from_value(json!({"metadata": {"name": namespace, "labels": labels}}))
                .unwrap();
        block(Api::<Namespace>::all(KUBE.clone()).create(&Default::default(), &object)).unwrap();
        let database = namespace.replace('-', "_");
        server.create_database(&database);
        let spec = json!({
            "source": {server.kind(): {"uri": {"secret": "db", "key": "uri"}}},
            "kafka": {"bootstrapServers": env("KAFKA_BOOTSTRAP"), "partitions": 4},
            "connect": {"url": connect_url()},
            "search": {"url": env("SEARCH_URL")},
            "index": {"alias": namespace, "settings": {"number_of_shards": 1, "number_of_replicas": 0}},
            "sweep": {"every": "0s"},
            "deletionPolicy": "Delete",
        });
        let (db, expected) = (
            server.open(&database),
            "select * from expected_documents".into(),
        );
        let (name, alias) = ("p".into(), namespace.clone());
        let rig = Self {
            namespace,
            name,
            alias,
            database,
            db,
            expected,
            spec,
            server,
            standby: None,
            proxies: Vec::new(),
            turn,
        };
        rig.secret("db", json!({"uri": rig.db.uri}));
        rig
    }

    pub fn workload(mut self, workload: &str, size: u64) -> Self {
        self.db.load(workload, size);
        let read = |folder: &str| {
            std::fs::read_to_string(format!("examples/{workload}/{folder}/pipeline.yaml"))
        };
        let mut text = read(self.server.kind()).or_else(|_| read(".")).unwrap();
        // The Elasticsearch build of the stack lacks the module with that type.
        if search::is_elasticsearch() {
            text = text.replace("scaled_float, scaling_factor: 100", "double");
        }
        let given = &yaml(&text)["spec"];
        self.spec["tables"] = given["tables"].clone();
        self.spec["index"]["mappings"] = given["index"]["mappings"].clone();
        self.spec["verification"] = given["verification"].clone();
        if self.db.is_mysql() {
            self.grant();
        }
        self
    }

    pub fn catalog(products: u64) -> Self {
        Self::new().workload("catalog", products)
    }

    /// In PostgreSQL every table gets REPLICA IDENTITY FULL, and in MySQL the pipeline gets a user of its own.
    pub fn schema(mut self, schema: &str, tables: &str, expected: &str) -> Self {
        self.db.run(schema);
        (self.spec["tables"], self.expected) = (yaml(tables), expected.into());
        if self.db.is_mysql() {
            self.grant()
        } else {
            self.db.full_identities()
        }
        self
    }

    /// One small table, reached as a role that is no superuser.
    pub fn items(self, rows: u32) -> Self {
        let tables = "[{name: item, table: items, columns: [id, name, price]}]";
        let expected = "select id::text, jsonb_build_object('id', id, 'name', name, 'price', price) as document from items";
        self.schema(&items_schema(rows), tables, expected)
            .unprivileged()
    }

    /// Logs in as a role that owns the tables so far and may replicate, and has no other privilege.
    pub fn unprivileged(self) -> Self {
        self.db.run(&format!(
            "create role {} login replication password 'unprivileged'",
            self.database
        ));
        self.db.hand_to(&self.database);
        self.point_at(&self.db);
        self
    }

    /// Sets the Secret, so that the role of `unprivileged` logs in to this database.
    pub fn point_at(&self, db: &Db) {
        self.secret("db", json!({"uri": self.unprivileged_uri(db)}));
    }

    pub fn unprivileged_uri(&self, db: &Db) -> String {
        let (_, address) = db.uri.split_once('@').unwrap();
        let (scheme, _) = db.uri.split_once(':').unwrap();
        format!("{scheme}://{}:unprivileged@{address}", self.database)
    }

    /// Another database on the same server, with the schema and the owner of `items`.
    pub fn other_items(&self, rows: u32) -> Db {
        let name = format!("{}_other", self.database);
        self.db.run(&format!("create database {name}"));
        let other = self.server.open(&name);
        other.run(&items_schema(rows));
        other.full_identities();
        other.hand_to(&self.database);
        other
    }

    /// Merges into the spec, before it is applied.
    pub fn with(mut self, more: Value) -> Self {
        fn merge(into: &mut Value, more: Value) {
            match more {
                Value::Object(members) if into.is_object() => members
                    .into_iter()
                    .for_each(|(key, value)| merge(&mut into[key], value)),
                other => *into = other,
            }
        }
        merge(&mut self.spec, more);
        self
    }

    /// Reads documents on a standby of the private server.
    pub fn with_replica(mut self) -> Self {
        let standby = self.server.standby();
        let replica = standby.open(&self.database);
        let uri = if replica.is_mysql() {
            self.unprivileged_uri(&replica)
        } else {
            replica.uri
        };
        self.secret("db", json!({"replicaUri": uri}));
        let source = json!({standby.kind(): {"replicaUri": {"secret": "db", "key": "replicaUri"}}});
        self.standby = Some(standby);
        self.with(json!({"source": source}))
    }

    /// Puts a proxy in front of `search` or `connect`.
    pub fn behind(mut self, service: &str, proxy: Proxy) -> Self {
        self.spec[service]["url"] = proxy.url.clone().into();
        self.proxies.push(proxy);
        self
    }

    /// With no `connect` in the spec.
    pub fn with_own_worker(self) -> Self {
        self.with(json!({"connect": null}))
    }

    /// Puts back the default of `sweep`, which brings spot checks with it. Other tests have none, since
    /// they would repair what a fault in the product has left.
    pub fn with_spot_checks(self) -> Self {
        self.with(json!({"sweep": {"every": null}}))
    }

    pub fn proxied(self) -> Self {
        self.behind("search", Proxy::to(env("SEARCH_URL")))
    }

    pub fn secret(&self, name: &str, values: Value) {
        let (api, secret) = (
            self.api::<Secret>(),
            json!({"metadata": {"name": name}, "stringData": values}),
        );
        if block(api.patch(name, &PatchParams::default(), &Patch::Merge(&secret))).is_err() {
            block(api.create(
                &Default::default(),
                &serde_json::from_value(secret).unwrap(),
            ))
            .unwrap();
        }
    }

    pub(super) fn api<
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    >(
        &self,
    ) -> Api<K> {
        Api::namespaced(KUBE.clone(), &self.namespace)
    }

    pub fn names(&self) -> Names {
        Names::new(&self.namespace, &self.name, &self.alias)
    }

    pub fn manifest(&self) -> String {
        let mut spec = self.spec.clone();
        indexpipe::api::drop_nulls(&mut spec);
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": "indexpipe.dev/v1alpha1", "kind": "IndexPipeline", "metadata": metadata, "spec": spec})
            .to_string()
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Ran {
        run(
            "kubectl",
            &[&["-n", &self.namespace], arguments].concat(),
            self.manifest(),
        )
    }

    pub fn apply(&self) {
        self.kubectl(&["apply", "-f", "-"]).ok();
    }

    /// Applies, and waits until the index is served and right.
    #[track_caller]
    pub fn started(self) -> Self {
        self.apply();
        self.ready();
        self.equal();
        self
    }

    /// Merges into the stored spec.
    pub fn patch(&self, spec: Value) {
        block(self.api::<IndexPipeline>().patch(
            &self.name,
            &PatchParams::default(),
            &Patch::Merge(json!({"spec": spec})),
        ))
        .unwrap();
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        run(
            "indexpipe",
            &[arguments, &["-n", &self.namespace]].concat(),
            "",
        )
    }

    /// A command that takes the spec as a file, and the database.
    pub fn offline(&self, arguments: &[&str]) -> Ran {
        run(
            "indexpipe",
            &[arguments, &["-f", "-", "--db", &self.db.uri]].concat(),
            self.manifest(),
        )
    }

    /// Asks for `verify`, `sweep` or `rebuild` as Git would, and waits for the echo.
    #[track_caller]
    pub fn request(&self, what: &str) -> Status {
        let value = fastrand::u64(..).to_string();
        let patch = Patch::Merge(
            json!({"metadata": {"annotations": {format!("indexpipe.dev/{what}"): value}}}),
        );
        block(
            self.api::<IndexPipeline>()
                .patch(&self.name, &PatchParams::default(), &patch),
        )
        .unwrap();
        self.until(what, |status| status.requests.get(what) == Some(&value))
    }

    pub fn pipeline(&self) -> Option<IndexPipeline> {
        block(self.api::<IndexPipeline>().get_opt(&self.name)).unwrap()
    }

    pub fn status(&self) -> Status {
        self.pipeline()
            .and_then(|pipeline| pipeline.status)
            .unwrap_or_default()
    }

    /// Waits until a condition has this reason, and gives its message.
    #[track_caller]
    pub fn reason(&self, kind: &str, reason: &str) -> String {
        let has = |status: &Status| {
            status
                .condition(kind)
                .is_some_and(|condition| condition.reason == reason)
        };
        self.until(&format!("{kind} to be {reason}"), has)
            .condition(kind)
            .unwrap()
            .message
            .clone()
    }

    #[track_caller]
    pub fn holds(&self, kinds: &[&str]) -> Status {
        self.until(&kinds.join(", "), |status| {
            kinds
                .iter()
                .all(|kind| status.condition(kind).is_some_and(Condition::is_true))
        })
    }

    #[track_caller]
    pub fn ready(&self) -> Status {
        self.holds(&["Ready"])
    }

    /// Waits until every condition holds and the alias's whole index is right.
    #[track_caller]
    pub fn recovered(&self) -> Status {
        self.equal();
        self.holds(&[
            "Ready",
            "Serving",
            "SourceValid",
            "Capturing",
            "SlotHealthy",
            "Fresh",
            "Verified",
        ])
    }

    /// Has the operator look at everything now, by an edit that changes nothing, and gives the status that follows.
    #[track_caller]
    pub fn look(&self) -> Status {
        self.patch(json!({"backfill": {"rowsPerSecond": fastrand::i32(100_000..)}}));
        self.until("a look", |_| true)
    }

    /// Waits until all that has been done so far is seen, swept and proved.
    #[track_caller]
    pub fn settled(&self) -> Status {
        self.look();
        self.recovered()
    }

    #[track_caller]
    pub fn equal(&self) -> i64 {
        self.equal_in(&self.alias)
    }

    #[track_caller]
    pub fn equal_in(&self, index: &str) -> i64 {
        within(patience(), "the index to equal the source", || {
            search::compare(index, &self.db, &self.expected)
        })
    }

    /// Runs SQL, and waits until the whole index is right again.
    #[track_caller]
    pub fn step(&self, sql: &str) {
        self.db.run(sql);
        within(patience(), sql, || {
            search::compare(&self.alias, &self.db, &self.expected)
        });
    }

    /// Runs SQL that no event describes, and returns the cause of the gap that it must open.
    #[track_caller]
    pub fn swept(&self, sql: &str) -> String {
        self.swept_after(|| drop(self.db.run(sql)))
    }

    /// Does some damage, waits until it is repaired, and returns the cause of the gap that it must open.
    #[track_caller]
    pub fn swept_after(&self, damage: impl FnOnce()) -> String {
        let before = self.gaps();
        damage();
        let has_new_gap =
            |status: &Status| status.gap.as_ref().is_some_and(|gap| gap.count > before);
        let gap = self.until("a gap", has_new_gap).gap.unwrap();
        self.recovered();
        gap.cause
    }

    /// Takes a scenario's steps. Only a step that is marked as a gap may open one, since the sweep that
    /// follows a gap would hide a missed change.
    #[track_caller]
    pub fn play(&self, steps: &[Step]) {
        let mut gaps = self.gaps();
        for step in steps {
            let sql = step.sql().replace("{database}", &self.database);
            if let Step::Gap { .. } = step {
                self.assert_gaps(gaps);
                self.swept(&sql);
                gaps = self.gaps();
            } else {
                self.step(&sql);
                assert_eq!(self.gaps(), gaps, "a gap after `{sql}`");
            }
        }
        self.assert_gaps(gaps);
    }

    /// Has the operator observe everything first, so that status cannot be behind.
    #[track_caller]
    pub fn assert_gaps(&self, count: i64) {
        let gap = self.look().gap;
        assert_eq!(gap.as_ref().map_or(0, |gap| gap.count), count, "{gap:?}");
    }

    /// A missed change would have it repair a document, or estimate a `changedAt` time.
    #[track_caller]
    pub fn assert_sweep_finds_nothing(&self) {
        assert_eq!(
            self.request("sweep")
                .sweep
                .map(|sweep| (sweep.repaired, sweep.estimated_clocks)),
            Some((0, 0))
        );
    }

    pub fn live(&self) -> String {
        self.status().live.unwrap().index
    }

    pub fn gaps(&self) -> i64 {
        self.status().gap.map_or(0, |gap| gap.count)
    }

    pub fn indexers(&self) -> Vec<Pod> {
        pods::list(&self.namespace, "app.kubernetes.io/component=indexer")
    }

    pub fn worker(&self) -> Pod {
        within(patience(), "the Connect worker", || {
            pods::list(&self.namespace, "app.kubernetes.io/component=connect")
                .pop()
                .ok_or("no pod".into())
        })
    }

    pub fn wait_for_indexers(&self, count: usize) -> Vec<Pod> {
        within(PATIENCE, "indexers", || {
            Some(self.indexers())
                .filter(|pods| pods.len() == count)
                .ok_or(format!("not {count}"))
        })
    }

    pub fn metric(&self, name: &str) -> f64 {
        self.indexers()
            .iter()
            .map(|pod| pod.metric(&format!("indexpipe_{name}{{")))
            .sum()
    }

    /// As `Type Reason: message`.
    pub fn events(&self) -> Vec<String> {
        let events = block(self.api::<Event>().list(&Default::default()))
            .unwrap()
            .into_iter();
        let ours =
            events.filter(|event| event.involved_object.kind.as_deref() == Some("IndexPipeline"));
        ours.map(|event| {
            format!(
                "{} {}: {}",
                event.type_.unwrap(),
                event.reason.unwrap(),
                event.message.unwrap()
            )
        })
        .collect()
    }

    /// Waits for an event with this reason, and returns it as `events` does.
    #[track_caller]
    pub fn event(&self, reason: &str) -> String {
        within(patience(), reason, || {
            let events = self.events();
            let found = events
                .iter()
                .find(|event| event.contains(&format!(" {reason}: ")));
            found.cloned().ok_or(events.join("\n"))
        })
    }

    /// Slots and publications in its database, or its own schema in MySQL.
    pub fn published(&self) -> i64 {
        if !self.db.is_mysql() {
            return self.db.published();
        }
        self.db
            .run(&format!(
                "show databases like '{}'",
                self.names().database_object()
            ))
            .len() as i64
    }

    pub fn delete(&self) {
        block(
            self.api::<IndexPipeline>()
                .delete(&self.name, &Default::default()),
        )
        .ok();
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        assert!(
            self.is_gone_within(patience()),
            "the pipeline is still there"
        );
    }

    pub fn has_connector(&self) -> bool {
        connect(
            "GET",
            &format!("/connectors/{}/config", self.names().connector()),
            "",
        )
        .0 == 200
    }

    /// Waits until the pipeline is gone, and checks that it has left nothing in the database, Kafka Connect or Kafka.
    #[track_caller]
    pub fn ends_clean(&self) {
        self.wait_until_gone();
        assert!(!self.has_connector(), "the connector is left");
        assert_eq!(self.published(), 0, "a slot or a publication is left");
        // A broker lists a deleted topic for a moment longer.
        eventually("the topics to go", || {
            kafka::topics(&self.names().connector()).is_empty()
        });
    }
}

fn items_schema(rows: u32) -> String {
    format!(
        "create table items (id int primary key, name text, price int, weight text, created_at timestamptz default '2020-01-01');
         insert into items select n, 'item ' || n, n, n::text from generate_series(1, {rows}) n"
    )
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut status = json!(self.status());
            indexpipe::api::drop_nulls(&mut status);
            let conditions = status
                .as_object_mut()
                .unwrap()
                .remove("conditions")
                .unwrap_or_default();
            for condition in conditions.as_array().into_iter().flatten() {
                eprintln!(
                    "  {} {} {} {}",
                    condition["type"],
                    condition["status"],
                    condition["reason"],
                    condition["message"]
                );
            }
            eprintln!(
                "namespace {}: {status}\n{}",
                self.namespace,
                self.events().join("\n")
            );
            for pod in pods::list(&self.namespace, "") {
                pod.log()
                    .lines()
                    .rev()
                    .take(3)
                    .for_each(|line| eprintln!("{}: {line}", pod.name));
            }
        }
        self.indexers().iter().for_each(|pod| pod.signal("CONT"));
        self.delete();
        if !self.is_gone_within(patience() / 2) {
            self.kubectl(&["annotate", "ixp", &self.name, "indexpipe.dev/abandon=true"]);
            assert!(
                std::thread::panicking(),
                "the deletion is stuck: {:?}",
                self.status().condition("Ready")
            );
        }
        if std::thread::panicking() {
            // A connector that is left would retry without end, and slow the other tests.
            http(
                "DELETE",
                &format!("{}/connectors/{}", connect_url(), self.names().connector()),
                "",
            );
        }
        let (server, name) = (self.server.admin(), &self.database);
        let force = if server.is_mysql() {
            ""
        } else {
            "with (force)"
        };
        server
            .try_rows(&format!("drop database {name} {force}"))
            .ok();
        server
            .try_rows(&format!("drop database if exists {name}_other {force}"))
            .ok();
        server.try_rows(&format!("drop user if exists {name}")).ok();
        // The empty namespace stays until `make down`: deleting one keeps the API server busy for seconds.
    }
}
