//! The real reconciler against simulated services and a simulated clock, through seeded random histories.
//!
//! `HISTORIES` says how many, and `SEED` is the first. Every third seed runs on MySQL, and the
//! others on PostgreSQL. With `HISTORIES=1` the history is printed.
//!
//! Every fourth seed draws damage that leaves no sign. With `SPOT_CHECKS=off` those histories run
//! without spot checks, and must fail.

mod actions;
mod damage;
mod database;
mod disturbances;
mod flow;
mod history;
mod indexers;
mod invariants;
mod mysql;
mod observations;
mod other_cluster;
mod postgres;
mod process;
mod spec;
mod world;

use std::{collections::BTreeMap, panic::catch_unwind};

use parking_lot::Mutex;

/// It stops once this many histories have failed.
const MAX_FAILURES: usize = 10;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn every_history_keeps_the_invariants() {
    let first = setting("SEED", 1);
    let histories = setting("HISTORIES", 1000);
    let seeds = Mutex::new(first..first + histories);
    let tally = Mutex::new(BTreeMap::<String, u64>::new());
    let failures = Mutex::new(Vec::new());
    let play_some = || {
        while failures.lock().len() < MAX_FAILURES {
            let Some(seed) = seeds.lock().next() else {
                return;
            };
            match catch_unwind(|| history::play(seed, histories == 1)) {
                Ok(seen) => {
                    for (what, count) in seen {
                        *tally.lock().entry(what).or_default() += count;
                    }
                }
                Err(panic) => failures
                    .lock()
                    .push(format!("seed {seed}: {}", first_line(&*panic))),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(play_some);
        }
    });
    let (failures, tally) = (failures.into_inner(), tally.into_inner());
    assert!(
        failures.is_empty(),
        "see one with `make sim SEED=... HISTORIES=1`:\n{}",
        failures.join("\n")
    );
    println!("{histories} histories: {tally:?}");
    if histories >= 1000 {
        for what in MUST_BE_REACHED {
            assert!(tally.contains_key(*what), "no history reached {what}");
        }
    }
}

fn first_line(panic: &(dyn std::any::Any + Send)) -> &str {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    message
        .and_then(|message| message.lines().next())
        .unwrap_or_default()
}

/// An invariant says nothing of a path that no history takes.
const MUST_BE_REACHED: &[&str] = &[
    "MySQL: a connector fails for lack of offsets",
    "MySQL: a connector finds its binlog purged",
    "MySQL: a schema history lost",
    "MySQL: an old backup under a live index",
    "MySQL: the own schema dropped",
    "BinlogSettings",
    "a topic trimmed",
    "panic",
    "a slot dropped by default",
    "failover to a copy",
    "move to another database",
    "ComparingSource",
    "crash",
    "move by a pin",
    "move through the gate",
    "move to restore",
    "deletion",
    "Ready beside a continuous sweep",
    "damage that a spot check must find",
    "AnotherCluster",
    "AwaitingApproval",
    "DriftFound",
    "ForeignConsumer",
    "IndexAltered",
    "LeftToAnotherCluster",
    "ShardUnavailable",
    "SpotChecksStopped",
    "TookOver",
    "DeletionAbandoned",
    "DeletionBlocked",
    "GapOpened",
    "RevisionRemoved",
    "SlotDropped",
    "SourceReplaced",
    "StateRecovered",
    "StateUnreadable",
    "StatusNotWritten",
    "VerificationFailed",
];
