//! The property of views and queries: each is refused, or its documents stay equal to its rows.
//!
//! A model index is loaded once. After each write only the documents that the product's lookups
//! lead to are built again, and the whole index is then held against the query itself.

mod generator;

use std::{collections::BTreeMap, panic::AssertUnwindSafe};

use futures::FutureExt;
use indexpipe::{
    api::{DatabaseKind, Reason},
    document::{key::Key, plan::Plan},
};
use serde_json::{Value, json};

use self::generator::{COLUMNS, Generator, TABLES};
use crate::pipeline::Pipeline;

const WRITES_PER_QUERY: usize = 20;

/// A row's values as text.
pub type Row = Vec<Option<String>>;

/// What a document shows: its rows in order, or `None` if it is rejected.
type Shown = Option<Vec<Row>>;

/// A database in which the tables can be made.
pub trait Server {
    const KIND: DatabaseKind;

    async fn try_run(&mut self, sql: &str) -> Result<Vec<Row>, String>;

    /// Returns the URI with which a spec is planned.
    fn owner_uri(&self) -> String;

    /// Returns the URI of a role that may read what these entries need.
    async fn reader_uri(&mut self, tables: &Value) -> String;

    async fn record_events(&mut self, plan: &Plan);

    async fn take_events(&mut self) -> Vec<String>;

    async fn run(&mut self, sql: &str) -> Vec<Row> {
        let rows = self.try_run(sql).await;
        rows.unwrap_or_else(|error| panic!("{error}\nin: {sql}"))
    }
}

/// What has become of the queries that were drawn.
#[derive(Debug, Default)]
pub struct Outcomes {
    /// Followed with nothing declared.
    pub followed: usize,
    /// Refused for lack of a path, and then followed with `all: true`.
    pub refused: usize,
    /// Not run by the database itself.
    pub invalid: usize,
    /// The writes that have changed a document of a followed query.
    pub telling_writes: usize,
}

/// A drawn query in its place in a spec.
struct Case {
    tables: Value,
    /// Gives each document's id and then a row. A root with no rows below it has nulls there.
    oracle: String,
    id_parts: usize,
    is_child: bool,
}

pub async fn play(server: &mut impl Server, seeds: impl Iterator<Item = u64>) -> Outcomes {
    create_tables(server).await;
    let mut outcomes = Outcomes::default();
    let mut failed_seeds = Vec::new();
    for seed in seeds {
        let playing = AssertUnwindSafe(play_seed(server, seed, &mut outcomes));
        if playing.catch_unwind().await.is_err() {
            failed_seeds.push(seed);
        }
    }
    println!("{outcomes:?}");
    assert_eq!(failed_seeds, [0; 0]);
    outcomes
}

async fn create_tables<S: Server>(server: &mut S) {
    let mut entries = Vec::new();
    for table in TABLES {
        server
            .run(&format!(
                "create table {table} (k int primary key, a int, b int, v int)"
            ))
            .await;
        if S::KIND == DatabaseKind::Postgres {
            server
                .run(&format!("alter table {table} replica identity full"))
                .await;
        }
        let mut entry = json!({"name": table, "table": table, "columns": COLUMNS});
        if !entries.is_empty() {
            entry["join"] = json!({"k": "k"});
        }
        entries.push(entry);
    }
    let whole = Pipeline::new(&server.reader_uri(&json!(entries)).await, &json!(entries)).await;
    server.record_events(whole.plan()).await;
}

async fn play_seed<S: Server>(server: &mut S, seed: u64, outcomes: &mut Outcomes) {
    let mut generator = Generator::new(seed, S::KIND);
    let mut case = draw_case(&mut generator);
    println!("SEED={seed} {} {:?}", case.tables, generator.views);
    server.run(&generator.first_rows()).await;

    let mut is_valid = true;
    for (name, query) in &generator.views {
        is_valid &= server
            .try_run(&format!("create view {name} as {query}"))
            .await
            .is_ok();
    }
    is_valid &= server.try_run(&case.oracle).await.is_ok();

    if is_valid {
        let is_refused = declare_what_is_refused(server, &mut case).await;
        let telling_writes = follow_writes(server, &case, &mut generator, is_refused).await;
        if is_refused {
            outcomes.refused += 1;
        } else {
            outcomes.followed += 1;
            outcomes.telling_writes += telling_writes;
        }
    } else {
        outcomes.invalid += 1;
    }
}

fn draw_case(generator: &mut Generator) -> Case {
    let query = generator.query();
    let mut entry = json!({"name": "drawn", "columns": COLUMNS});
    let rows = if generator.one_in(4) {
        let view = generator.view_of(query);
        entry["table"] = view.clone().into();
        view
    } else {
        entry["query"] = query.clone().into();
        format!("({query})")
    };
    let key = if generator.dares(3) {
        &["k", "a"][..]
    } else {
        &["k"]
    };

    if generator.one_in(3) {
        let pairs = key.iter().zip(generator.pick(&[["k", "a"], ["a", "b"]]));
        let join: BTreeMap<_, _> = pairs.collect();
        let equalities: Vec<String> = join
            .iter()
            .map(|(own, other)| format!("q.{own} = t0.{other}"))
            .collect();
        entry["join"] = json!(join);
        entry["shape"] = "List".into();
        return Case {
            tables: json!([{"name": "root", "table": "t0", "columns": ["k"]}, entry]),
            oracle: format!(
                "select t0.k, q.* from t0 left join {rows} q on {}",
                equalities.join(" and ")
            ),
            id_parts: 1,
            is_child: true,
        };
    }

    entry["id"] = json!(key);
    Case {
        tables: json!([entry]),
        oracle: format!("select {}, q.* from {rows} q", key.join(", ")),
        id_parts: key.len(),
        is_child: false,
    }
}

/// Adds the lines that the refusals advise. Returns true if there was any.
async fn declare_what_is_refused(server: &mut impl Server, case: &mut Case) -> bool {
    let problems = Pipeline::problems(&server.owner_uri(), &case.tables).await;
    let mut follows = Vec::new();
    for problem in &problems {
        assert_eq!(problem.reason, Reason::NoPath, "{problem}");
        let is_advised = |table: &&str| problem.message.contains(&format!("{table}, all: true}}"));
        let table = TABLES
            .into_iter()
            .find(is_advised)
            .expect("a refusal names its table");
        follows.push(json!({"table": table, "all": true}));
    }
    if !follows.is_empty() {
        case.tables[usize::from(case.is_child)]["follows"] = follows.into();
    }
    !problems.is_empty()
}

/// Returns how many writes have changed a document. Only `all: true` may open a gap.
async fn follow_writes(
    server: &mut impl Server,
    case: &Case,
    generator: &mut Generator,
    may_open_gaps: bool,
) -> usize {
    let pipeline = Pipeline::new(&server.reader_uri(&case.tables).await, &case.tables).await;
    let plan = pipeline.plan();
    let text = format!("{} {:?}", case.tables, generator.views);
    let tables: Vec<&str> = TABLES
        .into_iter()
        .filter(|table| text.contains(table))
        .collect();

    server.take_events().await;
    let mut index = load(&pipeline, case).await;
    assert_eq!(index, expected(server, case, plan).await, "after the load");

    let mut telling_writes = 0;
    for _ in 0..WRITES_PER_QUERY {
        let writes = generator.writes(&tables);
        server.run(&writes).await;
        let before = index.clone();

        let (affected, gap) = pipeline.affected(&server.take_events().await).await;
        if let Some(gap) = gap {
            assert!(may_open_gaps, "`{writes}` has opened a gap: {gap}");
            index = load(&pipeline, case).await;
        } else {
            index.retain(|id, _| !affected.contains_key(id));
            let keys: Vec<Key> = affected.keys().filter_map(|id| plan.key_of(id)).collect();
            index.extend(build(&pipeline, case, &keys).await);
        }
        assert_eq!(
            index,
            expected(server, case, plan).await,
            "after `{writes}`"
        );
        telling_writes += usize::from(index != before);
    }
    assert_eq!(index, load(&pipeline, case).await, "a new load");
    telling_writes
}

async fn load(pipeline: &Pipeline, case: &Case) -> BTreeMap<String, Shown> {
    build(pipeline, case, &Vec::from_iter(pipeline.all_ids().await)).await
}

async fn build(pipeline: &Pipeline, case: &Case, keys: &[Key]) -> BTreeMap<String, Shown> {
    let mut documents = BTreeMap::new();
    for (id, built) in pipeline.documents_or_rejections(keys).await {
        let shown = built.ok().map(|json| {
            let document: Value = serde_json::from_str(&json).unwrap();
            let objects = if case.is_child {
                document["drawn"].as_array().unwrap().clone()
            } else {
                vec![document]
            };
            let mut rows: Vec<Row> = objects.iter().map(row_of).collect();
            rows.sort();
            rows
        });
        documents.insert(id, shown);
    }
    documents
}

fn row_of(object: &Value) -> Row {
    let text = |name| object[name].as_number().map(ToString::to_string);
    COLUMNS.into_iter().map(text).collect()
}

async fn expected(server: &mut impl Server, case: &Case, plan: &Plan) -> BTreeMap<String, Shown> {
    let mut rows_by_id: BTreeMap<String, Vec<Row>> = BTreeMap::new();
    for mut id in server.run(&case.oracle).await {
        let row = id.split_off(case.id_parts);
        let Some(key) = Key::new(id) else {
            assert!(
                plan.may_lack_id(),
                "a row without an id would go unreported"
            );
            continue;
        };
        let rows = rows_by_id.entry(key.id()).or_default();
        if row[0].is_some() {
            rows.push(row);
        }
    }

    let mut documents = BTreeMap::new();
    for (id, mut rows) in rows_by_id {
        rows.sort();
        let shares_id = !case.is_child && rows.len() > 1;
        documents.insert(id, if shares_id { None } else { Some(rows) });
    }
    documents
}

/// Returns this test's share of the seeds. SEED is the first, and QUERIES is their number.
pub fn seeds(share: usize, default_count: u64) -> impl Iterator<Item = u64> {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("SEED", 1);
    (first..first + setting("QUERIES", default_count))
        .skip(share)
        .step_by(2)
}

impl Outcomes {
    /// The property would hold trivially if every query were refused, or no write mattered.
    pub fn require_substance(&self) {
        let drawn = self.followed + self.refused + self.invalid;
        if drawn >= 20 {
            assert!(
                5 * self.followed > drawn && self.telling_writes > self.followed,
                "{self:?}"
            );
        }
    }
}
