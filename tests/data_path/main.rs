//! The real builder, writer and comparer, in the indexer's real loops, against simulated services and a
//! simulated clock.
//!
//! `history` plays seeded random histories. `HISTORIES` says how many, and `SEED` is the first. With
//! `HISTORIES=1` the history is printed. `scenarios` has scripted ones, for what takes minutes of real time.

mod damage;
mod database;
mod engine;
mod history;
mod indexers;
mod invariants;
mod kafka;
mod ledger;
mod operator;
mod scenarios;
mod setup;
mod standalone;
mod transform;
mod world;

use std::{collections::BTreeMap, panic::catch_unwind};

use parking_lot::Mutex;

use crate::{damage::UNDONE_DELETE, setup::Setup};

/// The run stops once this many histories have failed.
const MAX_FAILURES: usize = 10;

/// An invariant says nothing of a path that no history takes.
const MUST_BE_REACHED: [&str; 27] = [
    "a crash",
    "a request applied twice",
    "a request applied in part",
    "a request applied after its caller gave up",
    "a request that was lost",
    "a write superseded",
    "a delete forgotten",
    "a read from a replica that is behind",
    "a read older than the newest commit",
    "a wide fan-out",
    "a copy deleted at a former route",
    "a rejection",
    "a vector made",
    "a transform that fails for every document",
    "a document on which the transform fails",
    "a gap",
    "a suspect that was a change on its way",
    "a planted difference found",
    "a comparison from the index",
    "a comparison from the source",
    UNDONE_DELETE,
    "a document changed",
    "a document removed",
    "a document added",
    "an event dropped",
    "a version that is no ticket",
    "drift that a spot check has found",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Plays a history for each seed, on every core. Returns how often each notable thing happened.
fn play_all(
    histories: u64,
    play: fn(u64, bool) -> BTreeMap<&'static str, u64>,
) -> BTreeMap<&'static str, u64> {
    let first = setting("SEED", 1);
    let seeds = Mutex::new(first..first + histories);
    let reached = Mutex::new(BTreeMap::new());
    let failures = Mutex::new(Vec::new());
    let play_some = || {
        while failures.lock().len() < MAX_FAILURES {
            let Some(seed) = seeds.lock().next() else {
                return;
            };
            match catch_unwind(|| play(seed, histories == 1)) {
                Ok(seen) => {
                    for (what, count) in seen {
                        *reached.lock().entry(what).or_default() += count;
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

    let failures = failures.into_inner();
    assert!(
        failures.is_empty(),
        "see one with `make sim-data SEED=... HISTORIES=1`:\n{}",
        failures.join("\n")
    );
    println!("{histories} histories: {:?}", reached.lock());
    reached.into_inner()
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

const DEFAULT_HISTORIES: u64 = 600;

#[test]
fn every_history_keeps_the_invariants() {
    let histories = setting("HISTORIES", DEFAULT_HISTORIES);
    let reached = play_all(histories, |seed, is_printed| {
        history::play(Setup {
            is_printed,
            ..Setup::draw(seed)
        })
    });
    if histories >= DEFAULT_HISTORIES {
        for what in MUST_BE_REACHED {
            assert!(reached.contains_key(what), "no history reached {what}");
        }
    }
}

#[test]
fn an_audit_counts_what_was_planted_and_no_lag() {
    play_all(
        setting("HISTORIES", DEFAULT_HISTORIES).div_ceil(4),
        standalone::play_audit,
    );
}

#[test]
fn a_sync_repairs_what_differs_and_nothing_else() {
    play_all(
        setting("HISTORIES", DEFAULT_HISTORIES).div_ceil(4),
        standalone::play_sync,
    );
}
