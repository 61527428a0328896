//! The planner, the queries, the assembly and the lookups, against PostgreSQL alone. Run by `make test-fast`.

#[path = "../common/mod.rs"]
mod common;
mod cookbook;
mod events;
#[path = "../common/key_types.rs"]
mod key_types;
mod migrations;
#[path = "../common/pipeline.rs"]
mod pipeline;
mod play;
mod publications;
mod queries;
mod random_queries;
mod refusals;
mod spot_checks;

mod cases {
    crate::common::cases::test_each_case!(crate::play::play);
}

mod examples {
    use crate::common::{examples::test_each_example, scenario::Scenario};

    fn play_each(pipelines: Vec<Scenario>) {
        pipelines.into_iter().for_each(crate::play::play);
    }

    test_each_example!(play_each);
}

mod random_schemas {
    use crate::{common::random_schemas::scenario, play::play};

    fn setting(name: &str, default: u64) -> u64 {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    }

    /// The seeds are shared among tests so that they run side by side.
    fn play_share(share: usize) {
        let first = setting("SEED", 1);
        for seed in (first..first + setting("SCHEMAS", 40))
            .skip(share)
            .step_by(2)
        {
            play(scenario(seed));
        }
    }

    #[test]
    fn first_half() {
        play_share(0);
    }

    #[test]
    fn second_half() {
        play_share(1);
    }
}
