//! `audit` beside a pipeline's verification, and `sync` beside its load.

use std::{
    process::{Command, Stdio},
    time::Duration,
};

use super::*;

struct Timed {
    seconds: f64,
    peak_megabytes: f64,
}

fn timed(rig: &Rig, command: &str) -> Timed {
    run_to_its_end(command, &rig.manifest(), &rig.db.uri)
}

/// Times a command from its start to its exit, which must be a success.
fn run_to_its_end(command: &str, manifest: &str, uri: &str) -> Timed {
    let spec = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&spec, manifest).unwrap();
    let start = Instant::now();
    let mut child = Command::new("indexpipe")
        .args([
            command,
            "--db",
            uri,
            "--search-url",
            &env("SEARCH_URL"),
            "-f",
        ])
        .arg(spec.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();

    let mut peak_megabytes: f64 = 0.0;
    while child.try_wait().unwrap().is_none() {
        peak_megabytes = peak_megabytes.max(megabytes(child.id(), "VmHWM"));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success(), "{command} has failed");
    let seconds = start.elapsed().as_secs_f64();
    row(command, format!("{seconds:.2} s, {peak_megabytes:.0} MB"));
    Timed {
        seconds,
        peak_megabytes,
    }
}

fn delete_synced_index(rig: &Rig) {
    search::call("DELETE", &search::behind(&rig.alias)[0], "");
}

#[derive(Default)]
struct Figures {
    pipeline_loads: Vec<f64>,
    verifications: Vec<f64>,
    sync_loads: Vec<f64>,
    audits: Vec<f64>,
    unchanged_syncs: Vec<f64>,
    peak_megabytes: f64,
}

fn round(rig: &Rig, catalog: &Catalog, figures: &mut Figures) {
    let documents = catalog.documents as f64;
    figures.pipeline_loads.push(load(rig, catalog));
    figures.verifications.push(verify(rig, catalog.documents));
    let audit = timed(rig, "audit");
    figures.audits.push(documents / audit.seconds);
    rig.delete();
    rig.wait_until_gone();

    let indices = format!("{}-r*", rig.alias);
    let (first_sync, rate) = std::thread::scope(|scope| {
        let manifest = rig.manifest();
        let uri = &rig.db.uri;
        let syncing = scope.spawn(move || run_to_its_end("sync", &manifest, uri));
        let rate = catalog.load(&indices);
        (syncing.join().unwrap(), rate)
    });
    figures.sync_loads.push(rate);
    let second_sync = timed(rig, "sync");
    figures
        .unchanged_syncs
        .push(documents / second_sync.seconds);
    rig.equal();
    delete_synced_index(rig);

    for run in [audit, first_sync, second_sync] {
        figures.peak_megabytes = figures.peak_megabytes.max(run.peak_megabytes);
    }
}

#[test]
#[ignore = "make bench"]
fn beside_a_pipeline() {
    let products = setting("PRODUCTS", 200_000);
    let rig = catalog_rig(products, setting("CONSUMERS", 2));
    let catalog = Catalog::new(&rig.db, &rig.alias, products);

    // The first round only warms the JVMs.
    round(&rig, &catalog, &mut Figures::default());
    let mut figures = Figures::default();
    for _ in 0..setting("ROUNDS", 3) {
        round(&rig, &catalog, &mut figures);
    }
    compare(
        "An audit beside a verification",
        &figures.audits,
        &figures.verifications,
    );
    compare(
        "A sync's load beside a pipeline's",
        &figures.sync_loads,
        &figures.pipeline_loads,
    );
    compare(
        "An unchanged sync beside a verification",
        &figures.unchanged_syncs,
        &figures.verifications,
    );
    row("Memory", format!("{:.0} MB", figures.peak_megabytes));
}

#[test]
#[ignore = "make bench"]
fn ten_thousand_unchanged_rows() {
    let rig = Rig::catalog(10_000);
    timed(&rig, "sync");
    for _ in 0..3 {
        timed(&rig, "sync");
        timed(&rig, "audit");
    }
    rig.equal();
    delete_synced_index(&rig);
}
