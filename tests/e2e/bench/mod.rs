//! `make bench`: the figures of docs/performance.md. Every measure ends with the whole index compared to SQL.

mod baseline;
mod embeddings;
mod idle;
mod measures;
mod mysql;
mod peers;
mod processes;
mod queries;
mod roll_up;
mod spot_checks;
mod standalone;
mod transform;

use std::time::Instant;

use measures::{Catalog, row};

use crate::{harness::*, proof};

fn peak_megabytes(pods: &[Pod]) -> f64 {
    pods.iter()
        .map(|pod| pod.megabytes("VmHWM"))
        .fold(0.0, f64::max)
}

fn peak(pods: &[Pod]) -> String {
    format!("{:.0} MB", peak_megabytes(pods))
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// Prints the medians of two series that were measured in pairs, and the pairs' ratios.
fn compare(measure: &str, ours: &[f64], theirs: &[f64]) {
    let ratios: Vec<f64> = ours.iter().zip(theirs).map(|(a, b)| a / b).collect();
    let figures = format!(
        "{:.2} against {:.2}; ratio {:.2}, of {ratios:.2?}",
        median(ours),
        median(theirs),
        median(&ratios)
    );
    row(measure, figures);
}

fn catalog_rig(products: u64, consumers: u64) -> Rig {
    let server = Server::private(&["shared_buffers=1GB", "max_wal_size=8GB"]);
    let rig = Rig::on(server).workload("catalog", products);
    rig.db.run("vacuum");
    rig.db.run("checkpoint");
    tuned(rig, consumers)
}

fn tuned(rig: Rig, consumers: u64) -> Rig {
    rig.with(json!({"consumers": consumers, "kafka": {"partitions": null}, "cutover": {"rollbackWindow": "0s"}}))
}

/// Applies the pipeline, and gives the documents a second from the first to the last.
fn load(rig: &Rig, catalog: &Catalog) -> f64 {
    rig.apply();
    let rate = catalog.load(&format!("{}-r*", rig.alias));
    rig.ready();
    rate
}

/// Returns documents a second for a load and for a drain, and the indexers' peak memory.
fn round(form: &str, rig: &Rig, catalog: &Catalog) -> [f64; 3] {
    row("Form", form);
    let loaded = load(rig, catalog);
    let drained = median(&[(); 3].map(|()| catalog.drain()));
    let memory = peak_megabytes(&rig.indexers());
    row("Documents equal to SQL", rig.equal());
    rig.delete();
    rig.wait_until_gone();
    [loaded, drained, memory]
}

fn compare_rounds(forms: &str, ours: &[[f64; 3]], theirs: &[[f64; 3]]) {
    for (at, measure) in ["Load", "Drain", "Indexer memory"].into_iter().enumerate() {
        let figures = |rounds: &[[f64; 3]]| Vec::from_iter(rounds.iter().map(|round| round[at]));
        compare(
            &format!("{measure}, {forms}"),
            &figures(ours),
            &figures(theirs),
        );
    }
}

fn verify(rig: &Rig, documents: u64) -> f64 {
    let (start, cpu) = (Instant::now(), processes::Cpu::now());
    let found = rig.request("verify").verification.unwrap();
    let rate = documents as f64 / start.elapsed().as_secs_f64();
    assert_eq!(
        (
            found.checked as u64,
            found.missing,
            found.extra,
            found.mismatched
        ),
        (documents, 0, 0, 0)
    );
    row("Full verification", format!("{rate:.0}/s; {}", cpu.since()));
    rate
}

/// `load_rate` is that of the first load. Gives the lag beside it.
fn rebuild(rig: &Rig, catalog: &Catalog, load_rate: f64) -> f64 {
    let live = rig.live();
    rig.cli(&["rebuild"]).ok();
    let (start, cpu) = (Instant::now(), processes::Cpu::now());
    let p99 = catalog.lag("Lag beside a rebuild", 50, || {
        search::behind(&rig.alias) != [live.as_str()]
    });
    let loads = start.elapsed().as_secs_f64() * load_rate / catalog.documents as f64;
    row(
        "Rebuild, proof and cut-over",
        format!(
            "{:.0?}, {loads:.1} times the load; {}",
            start.elapsed(),
            cpu.since()
        ),
    );
    p99
}

/// Debezium alone: one transaction's events, from the first in Kafka to the last, with no indexer running.
fn debezium_ceiling(rig: &Rig) {
    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    let topic = rig.names().changes_topic();
    let before = kafka::written(&topic);
    let changes = rig.db.number("with u as (update product_variants set stock = stock + 1 where id < 700000 returning 1) select count(*) from u");
    eventually("the first event", || kafka::written(&topic) > before);
    let (start, first) = (Instant::now(), kafka::written(&topic));
    eventually("the last event", || {
        kafka::written(&topic) >= before + changes
    });
    row(
        "Debezium's ceiling",
        format!(
            "{:.0}/s",
            (before + changes - first) as f64 / start.elapsed().as_secs_f64()
        ),
    );
    rig.patch(json!({"consumers": 1}));
}

#[test]
#[ignore = "make bench"]
fn catalog() {
    let products = setting("PRODUCTS", 200_000);
    let rig = catalog_rig(products, setting("CONSUMERS", 2));
    let catalog = Catalog::new(&rig.db, &rig.alias, products);
    let ceiling = catalog.ceiling(&rig.spec["index"]["mappings"]);
    // The ceiling's first runs warm the engine's JVM. These do the same for Kafka and Debezium.
    load(&rig, &catalog);
    verify(&rig, catalog.documents);
    (0..4).for_each(|_| _ = catalog.drain());
    rig.delete();
    rig.wait_until_gone();
    rig.db.run("vacuum");
    row("With warm JVMs", "");
    let loaded = load(&rig, &catalog);
    row("Load, of the ceiling", format!("{:.2}", loaded / ceiling));
    row(
        "Verification, of the ceiling",
        format!("{:.2}", verify(&rig, catalog.documents) / ceiling),
    );
    let writers = Writers::start(&rig.db, 1, 10, |random| {
        format!(
            "update products set name = 'new {}' where id = 1",
            random.u32(..)
        )
    });
    row(
        "The same while the index takes writes",
        format!("{:.2}", verify(&rig, catalog.documents) / ceiling),
    );
    drop(writers);
    rig.equal();
    for _ in 0..3 {
        row(
            "Drain, of the ceiling",
            format!("{:.2}", catalog.drain() / ceiling),
        );
    }
    let quiet = catalog.quiet_lag();
    for _ in 0..2 {
        row(
            "The same, of the quiet lag",
            format!("{:.2}", catalog.lag_beside_fan_out() / quiet),
        );
    }
    let (names, revision) = (rig.names(), rig.status().live.unwrap().revision.unwrap());
    catalog.hot_row(kafka::backlog(
        &names.work_group(&revision),
        &names.work_topic(&revision),
    ));
    rig.equal();
    row("Indexer memory", peak(&rig.indexers()));
    row(
        "The same, of the quiet lag",
        format!("{:.2}", rebuild(&rig, &catalog, loaded) / quiet),
    );

    let before = rig.indexers();
    rig.patch(json!({"index": {"refreshOnWrite": true}}));
    eventually("new indexers", || {
        rig.indexers().iter().all(|pod| !before.contains(pod))
    });
    rig.request("verify");
    row("With refreshOnWrite", "");
    catalog.quiet_lag();
    debezium_ceiling(&rig);
    row("Documents equal to SQL", rig.equal());
}

#[test]
#[ignore = "make bench"]
fn small_pipelines() {
    let mut rigs = Vec::new();
    let mut times: Vec<_> = (0..20)
        .map(|_| {
            let (rig, start) = (Rig::catalog(1000), Instant::now());
            rig.apply();
            rig.ready();
            let took = start.elapsed();
            rig.equal();
            rigs.push(rig);
            took
        })
        .collect();
    let first = times[0];
    times.sort();
    row(
        "Apply to Ready",
        format!(
            "first {first:.1?}, median {:.1?}, worst {:.1?}",
            times[10], times[19]
        ),
    );
    row("Operator memory with 20 pipelines", peak(&operator()));
    rigs.iter().for_each(Rig::delete);
}

#[test]
#[ignore = "make bench"]
fn bad_rows() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, divisor int, note int); insert into t select generate_series(0, 10000), 1",
        "[{name: t, table: t, columns: [id, note], fields: {ratio: 100 / divisor}}]",
        "select id::text, jsonb_build_object('id', id, 'note', note, 'ratio', 100 / divisor) as document from t",
    );
    let rig = rig.started();
    let wait_behind = |note: u32, divisor: &str| {
        rig.db
            .run(&format!("update t set divisor = {divisor} where id > 0"));
        let start = Instant::now();
        rig.db
            .run(&format!("update t set note = {note} where id = 0"));
        eventually("the good change", || {
            search::document(&rig.alias, "0")["note"] == note
        });
        let took = start.elapsed();
        rig.step("update t set divisor = 1");
        took
    };
    wait_behind(0, "2");
    for round in 1..=3 {
        let clean = wait_behind(2 * round, "2");
        let dirty = wait_behind(2 * round + 1, "id % 5");
        row(
            "A change behind 10,000 others",
            format!("{clean:.2?}, or {dirty:.2?} if 2,000 divide by zero"),
        );
    }
}

#[test]
#[ignore = "make scale"]
fn scale() {
    let products = setting("PRODUCTS", 620_000);
    let rig = catalog_rig(products, setting("CONSUMERS", 2));
    let catalog = Catalog::new(&rig.db, &rig.alias, products);
    rig.apply();
    let loaded = catalog.load(&format!("{}-r*", rig.alias));
    let start = Instant::now();
    let found = rig.ready().verification.unwrap();
    assert_eq!(found.checked as u64, catalog.documents);
    row("Verification and gate", format!("{:.0?}", start.elapsed()));
    catalog.lag_beside_fan_out();
    row("Indexer memory", peak(&rig.indexers()));
    rebuild(&rig, &catalog, loaded);
    row(
        "Memory of the new indexers, and of the operator",
        format!("{}, {}", peak(&rig.indexers()), peak(&operator())),
    );
    row("Documents equal to SQL", rig.equal());
}

#[test]
#[ignore = "make scale"]
fn claims_at_full_size() {
    proof::take_over_a_nightly_index(Server::shared(), setting("CLAIMS", 830_000));
}
