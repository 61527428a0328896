//! What pipelines cost while nothing changes.

use std::time::{Duration, Instant};

use super::{
    measures::row,
    processes::{Cpu, Seconds},
};
use crate::harness::*;

const WINDOW: Duration = Duration::from_secs(60);
/// For the JVMs to finish compiling what the start called for.
const SETTLING: Duration = Duration::from_secs(60);
const STARTED_AT_ONCE: usize = 5;
/// Each slot decodes all of its server's WAL, so that cost grows with the square of this.
const ON_ONE_SERVER: usize = 10;

/// For each second of the window.
struct Use {
    cores: Seconds,
    api_requests: f64,
}

/// The operator is the only client that RBAC has to judge: all others are administrators.
fn api_requests() -> f64 {
    let is_counted = |line: &&str| {
        line.starts_with(
            "apiserver_authorization_decisions_total{decision=\"allowed\",name=\"rbac\"",
        )
    };
    let metrics = run("kubectl", &["get", "--raw", "/metrics"], "").ok();
    metrics
        .lines()
        .filter(is_counted)
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

fn watch() -> Use {
    let requests = api_requests();
    let (cpu, start) = (Cpu::now(), Instant::now());
    std::thread::sleep(WINDOW);
    let (mut cores, took) = (cpu.seconds(), start.elapsed().as_secs_f64());
    cores.remove("benchmark");
    cores.values_mut().for_each(|seconds| *seconds /= took);
    Use {
        cores,
        api_requests: (api_requests() - requests) / took,
    }
}

#[test]
#[ignore = "make bench"]
fn pipelines_at_rest() {
    let count = setting("IDLE", 10) as usize;
    let server = |_| {
        Server::private(&[
            "max_connections=200",
            "max_replication_slots=20",
            "max_wal_senders=20",
        ])
    };
    let servers: Vec<_> = (0..count.div_ceil(ON_ONE_SERVER)).map(server).collect();
    let without = watch();
    let mut rigs = Vec::new();
    while rigs.len() < count {
        let server = &servers[rigs.len() / ON_ONE_SERVER];
        let rig = |_| {
            Rig::on(server.borrowed())
                .workload("catalog", 100)
                .with(json!({"kafka": {"partitions": null}}))
        };
        let more: Vec<_> = (0..STARTED_AT_ONCE.min(count - rigs.len()))
            .map(rig)
            .collect();
        more.iter().for_each(Rig::apply);
        more.iter().for_each(|rig| drop(rig.ready()));
        rigs.extend(more);
    }
    std::thread::sleep(SETTLING);
    let with = watch();

    let each = |(name, cores): (&&'static str, &f64)| {
        (
            *name,
            (cores - without.cores.get(name).unwrap_or(&0.0)) / count as f64,
        )
    };
    let cores: Seconds = with.cores.iter().map(each).collect();
    let parts: Vec<_> = cores
        .iter()
        .map(|(name, cores)| format!("{name} {cores:.4}"))
        .collect();
    row(
        &format!("Cores for each of {count} idle pipelines"),
        format!("{:.4}: {}", cores.values().sum::<f64>(), parts.join(", ")),
    );
    row(
        "API requests a second, for each",
        format!(
            "{:.2}",
            (with.api_requests - without.api_requests) / count as f64
        ),
    );
    let operator = &operator()[0];
    let threads = std::fs::read_dir(format!("/proc/{}/task", operator.pid))
        .unwrap()
        .count();
    row(
        "The operator",
        format!("{:.0} MB, {threads} threads", operator.megabytes("VmRSS")),
    );
    for rig in &rigs {
        rig.step("update product_variants set price = price + 1");
        assert_eq!(rig.gaps(), 0);
    }
    rigs.iter().for_each(Rig::delete);
}
