//! The planner, the queries, the lookups, cascades and clocks, against MySQL alone. Run by `make test-fast`.

mod clocks;
mod common;
mod events;
mod expressions;
mod generated_columns;
#[path = "../common/pipeline.rs"]
mod pipeline;
mod play;
mod queries;
mod random_queries;
mod refusals;
#[path = "../common/mysql/mod.rs"]
mod scenarios;
mod sessions;
mod spot_checks;

use scenarios::{cases, random_schemas};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// CASE picks one, by the start of its name.
#[test]
fn each_case_gives_its_documents() {
    let chosen =
        std::env::var("CASE").map_or_else(|_| cases::all(), |start| vec![cases::named(&start)]);
    let has_failed = |case| std::thread::spawn(|| play::case(case)).join().is_err();
    let failed: Vec<_> = chosen
        .into_iter()
        .filter_map(|case| Some(case.name.clone()).filter(|_| has_failed(case)))
        .collect();
    assert_eq!(failed, [""; 0]);
}

/// The seeds are shared among tests so that they run side by side.
fn play_share(share: usize) {
    let (first, count) = (setting("SEED", 1), setting("SCHEMAS", 40));
    let mut cascades = play::Cascades::default();
    for seed in (first..first + count).skip(share).step_by(2) {
        play::random(random_schemas::scenario(seed), &mut cascades);
    }
    println!("{cascades:?}");
    assert!(
        count < 40 || (cascades.followed > 0 && cascades.swept > 0),
        "{cascades:?}"
    );
}

#[test]
fn the_first_half_of_the_random_schemas() {
    play_share(0);
}

#[test]
fn the_second_half_of_the_random_schemas() {
    play_share(1);
}
