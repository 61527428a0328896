//! The measures, taken from outside, so that they are the same for any indexer.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;

use super::processes::Cpu;
use crate::harness::*;

const POLL: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(3 * 3600);
/// With the writer stopped and nothing arriving for this long, the changes that are left count as lost.
const LOST_AFTER: Duration = Duration::from_secs(120);
/// The categories under the top one with id 2.
const BELOW: &str = "select id from categories where (id - 1) / 10 in (select id from categories where parent_id = 2)";

pub fn row(measure: &str, value: impl std::fmt::Display) {
    println!("| {measure} | {value} |");
}

fn poll(what: &str, every: Duration, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < LONGEST, "{what} did not end");
        std::thread::sleep(every);
    }
}

pub struct Catalog<'a> {
    db: &'a Db,
    index: &'a str,
    products: u64,
    pub documents: u64,
    /// Each round of changes sets a price, or a name, that no earlier one did.
    round: Cell<u64>,
    pub has_nested_variants: bool,
    /// A peer's lost change is a figure. One of ours fails the run.
    pub is_peer: bool,
}

impl<'a> Catalog<'a> {
    pub fn new(db: &'a Db, index: &'a str, products: u64) -> Self {
        let documents = products - products / 50;
        Self {
            db,
            index,
            products,
            documents,
            round: Cell::new(1000),
            has_nested_variants: false,
            is_peer: false,
        }
    }

    fn next_round(&self) -> u64 {
        self.round.replace(self.round.get() + 1)
    }

    fn priced(&self, price: u64) -> Value {
        let query = json!({"range": {"variants.price": {"gte": price}}});
        if self.has_nested_variants {
            json!({"nested": {"path": "variants", "query": query}})
        } else {
            query
        }
    }

    /// The nth of a run of distinct products, none of them discontinued, spread over the table.
    fn product(products: u64, n: u64) -> u64 {
        let position = n * 7919 % (products - products / 50);
        position + position / 49 + 1
    }

    /// The finished documents as bulk requests from two writers, refresh off: the best of five runs.
    pub fn ceiling(&self, mappings: &Value) -> f64 {
        let (mut bodies, index) = (Vec::new(), format!("{}-ceiling", self.index));
        search::bulk_bodies(self.db, "expected_documents", |body| bodies.push(body));
        let run = |_| {
            let settings =
                json!({"number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": -1});
            search::call(
                "PUT",
                &index,
                json!({"settings": settings, "mappings": mappings}),
            );
            let (start, next) = (Instant::now(), AtomicUsize::new(0));
            let write = || {
                while let Some(body) = bodies.get(next.fetch_add(1, Relaxed)) {
                    assert_eq!(
                        search::call("POST", &format!("{index}/_bulk?filter_path=errors"), body)["errors"],
                        false
                    );
                }
            };
            std::thread::scope(|scope| [scope.spawn(write), scope.spawn(write)].map(drop));
            let rate = self.documents as f64 / start.elapsed().as_secs_f64();
            search::call("DELETE", &index, "");
            rate.round()
        };
        let runs: Vec<_> = (0..5).map(run).collect();
        let best = runs.iter().copied().fold(0.0, f64::max);
        row("Bulk ceiling", format!("{best}/s, of {runs:?}"));
        best
    }

    /// Call it just after starting the indexer. Gives documents a second, from the first written to the last.
    pub fn load(&self, pattern: &str) -> f64 {
        let written = || {
            let (_, stats) = search::send(
                "GET",
                &format!("{pattern}/_stats/indexing?filter_path=_all.primaries"),
                "",
            );
            serde_json::from_str::<Value>(&stats).unwrap()["_all"]["primaries"]["indexing"]["index_total"]
                .as_u64()
                .unwrap_or(0)
        };
        let start = Instant::now();
        poll("the start", POLL / 2, || written() > 0);
        let (first, cpu) = (Instant::now(), Cpu::now());
        poll("the load", POLL, || written() >= self.documents);
        let (took, cpu) = (first.elapsed(), cpu.since());
        poll("the refresh", POLL, || {
            search::count(pattern, json!({"match_all": {}})) >= Some(self.documents as i64)
        });
        let rate = self.documents as f64 / took.as_secs_f64();
        row(
            "Load",
            format!(
                "{rate:.0}/s in {took:.1?}; {:.1?} from start to searchable; {cpu}",
                start.elapsed()
            ),
        );
        rate
    }

    /// 50,000 price changes on distinct products, 100 to a transaction, from the first commit until all are searchable.
    pub fn drain(&self) -> f64 {
        let (price, start, cpu) = (self.next_round(), Instant::now(), Cpu::now());
        for transaction in 0..500 {
            let ids: Vec<_> = (0..100)
                .map(|n| Self::product(self.products, transaction * 100 + n) * 10 + 1)
                .collect();
            let ids = format!("{ids:?}").replace('[', "(").replace(']', ")");
            self.db.run(&format!(
                "update product_variants set price = {price} where id in {ids}"
            ));
        }

        poll("the drain", POLL, || {
            search::count(self.index, self.priced(price)) == Some(50_000)
        });
        let rate = 50_000.0 / start.elapsed().as_secs_f64();
        row("Drain", format!("{rate:.0}/s; {}", cpu.since()));
        rate
    }

    /// Gives the p99, as the other measures of lag do.
    pub fn quiet_lag(&self) -> f64 {
        let (start, cpu) = (Instant::now(), Cpu::now());
        let p99 = self.lag("Lag at 200 changes a second", 200, || {
            start.elapsed() > Duration::from_secs(20)
        });
        if !self.is_peer {
            let cores = |application| {
                cpu.seconds_in_sessions(self.db, application) / start.elapsed().as_secs_f64()
            };
            let (own, debeziums) = (cores("indexpipe"), cores("Debezium"));
            let figures = format!(
                "{:.3}, of which Debezium's {debeziums:.3}; {}",
                own + debeziums,
                cpu.since()
            );
            row("Cores for the pipeline's database sessions", figures);
        }
        p99
    }

    /// Renames a top category 200 times in 12 s. `backlog` gives the work items that wait.
    pub fn hot_row(&self, backlog: impl Fn() -> i64) {
        let (name, affected) = (
            format!("hot{}", self.next_round()),
            self.below_top_category(),
        );
        let (start, before, mut longest) = (Instant::now(), search::writes(self.index), 0);
        for n in (0..200).rev() {
            self.db.run(&format!(
                "update categories set name = '{name}-{n}' where id = 2"
            ));
            longest = longest.max(backlog());
            std::thread::sleep(
                (Duration::from_millis(60) * (200 - n)).saturating_sub(start.elapsed()),
            );
        }
        let last = json!({"match": {"category_path": format!("{name}-0")}});
        poll("the last name", POLL, || {
            search::count(self.index, last.clone()) == Some(affected)
        });
        let right = start.elapsed();
        poll("the backlog", POLL, || backlog() == 0);
        let rewrites = (search::writes(self.index) - before) as f64 / affected as f64;
        let times = format!(
            "right after {right:.1?}, idle after {:.1?}",
            start.elapsed()
        );
        row(
            "A hot row",
            format!(
                "{rewrites:.1} rewrites of {affected} documents; {times}; at most {longest} items waited"
            ),
        );
    }

    fn below_top_category(&self) -> i64 {
        self.db.number(&format!(
            "select count(*) from products where status = 'active' and category_id in ({BELOW})"
        ))
    }

    /// Renames a top category, which holds a tenth of the products.
    pub fn lag_beside_fan_out(&self) -> f64 {
        let (name, start) = (format!("renamed{}", self.next_round()), Instant::now());
        let affected = self.below_top_category();
        // A peer may have only a product's own category. This gives it as many documents to rewrite.
        let (field, renamed) = if self.is_peer {
            ("category.name", BELOW)
        } else {
            ("category_path", "2")
        };
        self.db.run(&format!(
            "update categories set name = '{name}' where id in ({renamed})"
        ));
        let mut took = None;
        let p99 = self.lag("Lag beside a fan-out", 50, || {
            if search::count(self.index, json!({"match": {field: name}})) == Some(affected) {
                took.get_or_insert(start.elapsed());
            }
            took.is_some() && start.elapsed() > Duration::from_secs(5)
        });
        row(
            "Fan-out",
            format!("{affected} documents in {:.1?}", took.unwrap()),
        );
        p99
    }

    /// Commit to searchable, for single-row price changes, with a search every 0.1 s.
    pub fn lag(&self, measure: &str, per_second: u32, mut is_over: impl FnMut() -> bool) -> f64 {
        let (price, products, db) = (self.next_round(), self.products, self.db.another());
        let (waiting, stop, mut lags) = (
            Mutex::new(BTreeMap::new()),
            AtomicBool::new(false),
            Vec::new(),
        );
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                let start = Instant::now();
                for n in (0..).take_while(|_| !stop.load(Relaxed)) {
                    std::thread::sleep(
                        (Duration::from_secs(n) / per_second).saturating_sub(start.elapsed()),
                    );
                    let id = Self::product(products, n);
                    db.run(&format!(
                        "update product_variants set price = {price} where id = {}",
                        id * 10 + 1
                    ));
                    waiting.lock().insert(id.to_string(), Instant::now());
                }
            });
            let (start, mut last_arrival) = (Instant::now(), Instant::now());
            while !writer.is_finished()
                || (!waiting.lock().is_empty() && last_arrival.elapsed() < LOST_AFTER)
            {
                let began = Instant::now();
                stop.fetch_or(is_over() || start.elapsed() > LONGEST, Relaxed);
                let ids: Vec<_> = waiting.lock().keys().take(10_000).cloned().collect();

                let query =
                    json!({"bool": {"filter": [{"ids": {"values": ids}}, self.priced(price)]}});
                let body = json!({"size": ids.len(), "_source": false, "query": query});
                let found = search::call(
                    "POST",
                    &format!("{}/_search?filter_path=hits.hits._id", self.index),
                    body,
                );
                for hit in found["hits"]["hits"].as_array().into_iter().flatten() {
                    lags.extend(
                        waiting
                            .lock()
                            .remove(hit["_id"].as_str().unwrap())
                            .map(|committed| committed.elapsed()),
                    );
                    last_arrival = Instant::now();
                }
                std::thread::sleep(POLL.saturating_sub(began.elapsed()));
            }
        });
        let lost = waiting.lock().len();
        assert!(self.is_peer || lost == 0, "{lost} changes never arrived");
        lags.sort();
        let at = |percent: usize| lags[(lags.len() - 1) * percent / 100].as_secs_f64();
        row(
            measure,
            format!(
                "p50 {:.2} s, p99 {:.2} s, of {} changes; {lost} lost",
                at(50),
                at(99),
                lags.len()
            ),
        );
        at(99)
    }
}
