//! What spot checks cost, over the services that take part in them.
//!
//! One pipeline's checks cost less than the services' idle load varies. So several pipelines share a
//! database, and their checks are turned on and off in turns.

use std::time::{Duration, Instant};

use super::{
    measures::row,
    median,
    processes::{Cpu, Seconds},
};
use crate::harness::*;

/// A multiple of the 75 s in which a small index is compared whole.
const WINDOW: Duration = Duration::from_secs(150);
const PAIRS: usize = 3;

/// Returns the cores that each service uses, with spot checks on or off.
fn cores(rigs: &[Rig], has_spot_checks: bool) -> Seconds {
    for rig in rigs {
        rig.patch(json!({"verification": {"spotChecks": has_spot_checks}}));
    }
    for rig in rigs {
        rig.until("the change", |status| {
            status.spot_check.is_some() == has_spot_checks
        });
    }

    let (cpu, start) = (Cpu::now(), Instant::now());
    std::thread::sleep(WINDOW);
    let mut cores = cpu.seconds();
    // The others take no part in a check, and their idle load varies by more than a check costs.
    cores.retain(|service, _| {
        ["engine", "PostgreSQL", "Kafka", "indexers", "operator"].contains(service)
    });
    cores
        .values_mut()
        .for_each(|seconds| *seconds /= start.elapsed().as_secs_f64());
    cores
}

fn measure(products: u64, pipelines: usize) {
    let server = Server::private(&[
        "shared_buffers=1GB",
        "max_connections=200",
        "max_replication_slots=20",
        "max_wal_senders=20",
    ]);
    let first = Rig::on(server.borrowed()).workload("catalog", products);
    first.db.run("vacuum analyze");
    let mut rigs = vec![first];
    for _ in 1..pipelines {
        let mut rig = Rig::on(server.borrowed());
        rig.secret("db", json!({"uri": rigs[0].db.uri}));
        rig.spec["tables"] = rigs[0].spec["tables"].clone();
        rig.spec["index"]["mappings"] = rigs[0].spec["index"]["mappings"].clone();
        rigs.push(rig);
    }
    for rig in &rigs {
        rig.apply();
        rig.ready();
    }

    // The first window lets the JVMs compile what the checks call for.
    cores(&rigs, true);
    let (mut totals, mut by_service) = (Vec::new(), Seconds::new());
    for _ in 0..PAIRS {
        let (without, with) = (cores(&rigs, false), cores(&rigs, true));
        let mut total = 0.0;
        for (service, cores) in with {
            let more = (cores - without[service]) / pipelines as f64;
            *by_service.entry(service).or_default() += more / PAIRS as f64;
            total += more;
        }
        totals.push(total);
    }

    let checked = rigs[0].status().spot_check.unwrap().checked;
    let figures = format!(
        "{:.4}, of {totals:.4?}; {by_service:.4?}; the last compared {checked}",
        median(&totals)
    );
    row(
        &format!("Cores for the spot checks of {products} products"),
        figures,
    );
    for rig in rigs.into_iter().rev() {
        assert_eq!(rig.gaps(), 0);
    }
}

#[test]
#[ignore = "make bench"]
fn a_small_index() {
    measure(1000, 8);
}

#[test]
#[ignore = "make bench"]
fn a_large_index() {
    measure(setting("PRODUCTS", 620_000), 4);
}
