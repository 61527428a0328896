//! This build beside another, in turns, on the same warm JVMs. `BASELINE` names the other binary.

use super::*;

const MEASURES: [&str; 6] = [
    "Load, a second",
    "Verification, a second",
    "Drain, a second",
    "Lag p99, in seconds",
    "The indexers' CPU for those, in seconds",
    "Indexer memory, in MB",
];

const DRAINS: usize = 5;

/// Installs the operator from a binary, which its indexers then run too.
fn install(binary: &str) {
    let variable = format!("INDEXPIPE_BINARY={binary}");
    run("env", &[&variable, "tests/stack/stack", "operator"], "").ok();
}

/// Returns the median rate of several drains. Some drains cost the search engine 50% more CPU than
/// others, with either binary, and would distort a mean.
fn median_drain(catalog: &Catalog) -> f64 {
    let rates: Vec<f64> = (0..DRAINS).map(|_| catalog.drain()).collect();
    median(&rates)
}

fn round(rig: &Rig, catalog: &Catalog, binary: &str) -> [f64; 6] {
    row("Binary", binary);
    install(binary);
    rig.db.run("vacuum");

    let cpu = processes::Cpu::now();
    let loaded = load(rig, catalog);
    let verified = verify(rig, catalog.documents);
    let drained = median_drain(catalog);
    let lag = catalog.quiet_lag();
    let indexer_cpu = cpu.seconds()["indexers"];
    let memory = peak_megabytes(&rig.indexers());

    rig.equal();
    rig.delete();
    rig.wait_until_gone();
    [loaded, verified, drained, lag, indexer_cpu, memory]
}

#[test]
#[ignore = "make bench BASELINE=..."]
fn beside_another_binary() {
    let products = setting("PRODUCTS", 200_000);
    let rig = catalog_rig(products, setting("CONSUMERS", 2));
    let catalog = Catalog::new(&rig.db, &rig.alias, products);
    let theirs = env("BASELINE");
    let ours = env!("CARGO_BIN_EXE_indexpipe");

    // The JVMs go on compiling for several rounds, which would count against whoever came first.
    for binary in [ours, &theirs, ours] {
        round(&rig, &catalog, binary);
    }

    // The two take turns in going first.
    let mut our_rounds = Vec::new();
    let mut their_rounds = Vec::new();
    for pair in 0..setting("ROUNDS", 4) {
        if pair % 2 == 0 {
            our_rounds.push(round(&rig, &catalog, ours));
        }
        their_rounds.push(round(&rig, &catalog, &theirs));
        if pair % 2 == 1 {
            our_rounds.push(round(&rig, &catalog, ours));
        }
    }
    install(ours);

    for (position, measure) in MEASURES.iter().enumerate() {
        let column = |rounds: &[[f64; 6]]| {
            rounds
                .iter()
                .map(|round| round[position])
                .collect::<Vec<_>>()
        };
        compare(measure, &column(&our_rounds), &column(&their_rounds));
    }
}
