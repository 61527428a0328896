//! Plays a scenario in a database of its own, and holds the product against the scenario's SQL after every step.

use std::collections::BTreeSet;

use indexpipe::document::key::Key;
use mysql_async::Conn;
use serde_json::Value;

use crate::{
    common::scenario::{Scenario, Step},
    events,
    pipeline::{self, Documents, Pipeline, missed},
    scenarios::{
        self, canonical,
        random_schemas::{REFUSED_CASCADE, RandomScenario},
    },
};

/// With the application's connection to it. It goes with the server.
pub struct Database {
    pub name: String,
    /// The administrator's.
    pub uri: String,
    pub conn: Conn,
}

impl Database {
    pub async fn new(schema: &str) -> Self {
        let server = std::env::var("TEST_MYSQL_URI")
            .expect("TEST_MYSQL_URI is not set: run `make test-fast`");
        let name = format!("test_{:016x}", fastrand::u64(..));
        let mut database = Self {
            uri: format!("{server}/{name}"),
            conn: scenarios::connect(&server).await.unwrap(),
            name,
        };
        database
            .run(&format!(
                "create database {{database}}; use {{database}}; {schema}"
            ))
            .await;
        database
    }

    pub async fn run(&mut self, sql: &str) -> Vec<Vec<Option<String>>> {
        let sql = sql.replace("{database}", &self.name);
        scenarios::rows(&mut self.conn, &sql)
            .await
            .unwrap_or_else(|error| panic!("{error}\nin: {sql}"))
    }

    pub async fn column(&mut self, sql: &str) -> Vec<String> {
        self.run(sql)
            .await
            .into_iter()
            .filter_map(|mut row| row.remove(0))
            .collect()
    }

    /// Runs what `indexpipe sql` prints, and gives the URI of the user that it makes.
    pub async fn user_for(&mut self, tables: &Value) -> String {
        let (admin, resource) = (
            pipeline::open(&self.uri),
            pipeline::resource(&self.uri, tables),
        );
        let draft = admin
            .inspection()
            .draft(&resource.spec.tables, None)
            .await
            .unwrap();
        assert_eq!(draft.problems, []);
        self.run(
            &admin
                .script(&resource, &draft, &self.name)
                .await
                .unwrap()
                .unwrap(),
        )
        .await;
        self.run("alter user {database} identified by 'unprivileged'")
            .await;
        format!(
            "mysql://{}:unprivileged@{}",
            self.name,
            self.uri.split_once('@').unwrap().1
        )
    }
}

/// Steps in which a cascade changed rows of the plan's tables, by whether they opened a gap.
#[derive(Debug, Default)]
pub struct Cascades {
    pub followed: usize,
    pub swept: usize,
}

struct Game {
    database: Database,
    tables: Value,
    uri: String,
    pipeline: Pipeline,
    /// Ids stay here once their rows are gone, and must then give no document.
    known_ids: BTreeSet<Key>,
    documents: Documents,
}

impl Game {
    async fn begin(scenario: &Scenario) -> Self {
        println!("{}", scenario.name);
        let mut database = Database::new(&scenario.schema).await;
        let tables = serde_json::from_str(
            &scenario
                .tables
                .to_string()
                .replace("{database}", &database.name),
        )
        .unwrap();
        let uri = database.user_for(&tables).await;
        let pipeline = Pipeline::new(&uri, &tables).await;
        events::record(&mut database, pipeline.plan()).await;
        Self {
            database,
            tables,
            uri,
            pipeline,
            known_ids: BTreeSet::new(),
            documents: Documents::new(),
        }
    }

    /// After a step has run. Says whether it has opened a gap.
    async fn follow(&mut self, step: &str, after: Documents) -> bool {
        if step.contains("alter table") {
            self.pipeline = Pipeline::new(&self.uri, &self.tables).await;
        }
        let (affected, gap) = self
            .pipeline
            .affected(&events::take(&mut self.database, step).await)
            .await;
        let missed = missed(&self.documents, &after, &affected);
        assert!(
            missed.is_empty() || gap.is_some(),
            "no lookup leads to {missed:?} after `{step}`"
        );
        self.check(step, after).await;
        gap.is_some()
    }

    /// At the start documents are read as they are after a bad row, so that every schema goes that way too.
    async fn check(&mut self, step: &str, expected: Documents) {
        let present = Vec::from_iter(self.pipeline.all_ids().await);
        self.known_ids.extend(present.clone());
        let ids = Vec::from_iter(self.known_ids.clone());
        // Apart, since a former id may be another spelling of a present one, and lead to the same row.
        let former = Vec::from_iter(ids.iter().filter(|id| !present.contains(id)).cloned());
        let mut built = self.pipeline.documents(&former, false).await;
        built.extend(self.pipeline.documents(&present, step.is_empty()).await);
        built
            .values_mut()
            .for_each(|(_, json)| *json = canonical(json));
        for id in built.keys().chain(expected.keys()) {
            assert_eq!(
                built.get(id),
                expected.get(id),
                "document {id} after `{step}`"
            );
        }
        assert_eq!(
            self.pipeline.present(&ids).await,
            expected.keys().cloned().collect(),
            "the ids present after `{step}`"
        );
        self.documents = expected;
    }
}

fn documents(rows: Vec<Vec<Option<String>>>) -> Documents {
    rows.into_iter()
        .map(|row| {
            (
                row[0].clone().unwrap(),
                (row[1].clone(), canonical(row[2].as_ref().unwrap())),
            )
        })
        .collect()
}

#[tokio::main(flavor = "current_thread")]
pub async fn case(scenario: Scenario) {
    let mut game = Game::begin(&scenario).await;
    let expected = documents(game.database.run(&scenario.expected).await);
    game.check("", expected).await;
    for step in &scenario.steps {
        game.database.run(step.sql()).await;
        let expected = documents(game.database.run(&scenario.expected).await);
        assert_eq!(
            game.follow(step.sql(), expected).await,
            matches!(step, Step::Gap { .. }),
            "a gap after `{}`",
            step.sql()
        );
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn random(
    RandomScenario {
        scenario,
        copy_schema,
        copy_rows,
    }: RandomScenario,
    cascades: &mut Cascades,
) {
    let mut game = Game::begin(&scenario).await;
    let server = std::env::var("TEST_PG_URI").unwrap();
    let (oracle, connection) =
        tokio_postgres::connect(&format!("{server}/postgres"), tokio_postgres::NoTls)
            .await
            .unwrap();
    tokio::spawn(connection);
    oracle
        .batch_execute(&copy_schema.replace("create table", "create temporary table"))
        .await
        .unwrap();
    let query = oracle
        .prepare(&format!(
            "select id, routing, document::text from ({}) e",
            scenario.expected
        ))
        .await
        .unwrap();
    let expected = async |database: &mut Database| {
        let tables = database.column(&copy_rows).await;
        oracle.batch_execute(&tables.concat()).await.unwrap();
        let rows = oracle.query(&query, &[]).await.unwrap();
        (
            tables,
            documents(
                rows.iter()
                    .map(|row| (0..3).map(|at| row.get(at)).collect())
                    .collect(),
            ),
        )
    };
    let (mut before, start) = expected(&mut game.database).await;
    game.check("", start).await;
    for step in scenario.steps.iter().map(Step::sql) {
        if let Err(error) = scenarios::rows(&mut game.database.conn, step).await {
            assert!(
                error.to_string().contains(REFUSED_CASCADE),
                "{error}\nin: {step}"
            );
        }
        let (tables, after) = expected(&mut game.database).await;
        let has_cascaded = step.matches(';').count() == 1
            && tables
                .iter()
                .zip(&before)
                .filter(|(now, was)| now != was)
                .count()
                > 1;
        let matters = has_cascaded && after != game.documents;
        let has_gap = game.follow(step, after).await;
        assert!(
            !has_gap || step.contains("delete") || step.contains("set k ="),
            "`{step}` has opened a gap"
        );
        *(if has_gap {
            &mut cascades.swept
        } else {
            &mut cascades.followed
        }) += usize::from(matters);
        before = tables;
    }
}
