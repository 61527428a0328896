//! Scripted histories, for promises that would take minutes of real time to see.

use std::time::Duration;

use indexpipe::{
    api::OnReject,
    document::{address::Address, key::KeyRange},
    protocol::work::{ComparisonRules, Step, Work},
};
use tokio::time::{Instant, sleep};

use crate::{
    database::{FAILING, Item, SLOW},
    engine::Fate,
    history::{come_to_rest, finish},
    indexers,
    kafka::PARTITIONS,
    operator::{Operator, Task},
    setup::Setup,
    world::{Shared, World, simulate},
};

/// Returns a pipeline that is loaded, with its operator.
async fn loaded(setup: Setup) -> (Shared, Operator) {
    let world = Shared::new(setup);
    let mut operator = Operator::new(&world);
    indexers::start(&world);
    operator.backfill().await;
    (world, operator)
}

impl World {
    fn rename_item(&mut self, id: i64, name: &'static str) {
        let item = self
            .database
            .item(id, self.database.latest())
            .unwrap()
            .clone();
        self.write_item(id, Some(Item { name, ..item }));
    }
}

/// Waits until a document is right, and returns how long that took.
async fn time_until_right(world: &Shared, id: &str) -> Duration {
    let started_at = Instant::now();
    world.until("a document", |world| world.is_right(id)).await;
    started_at.elapsed()
}

#[test]
fn a_slow_document_holds_up_no_change_and_is_rejected_until_it_is_quick_again() {
    simulate(async {
        let (world, mut operator) = loaded(Setup::plain()).await;
        world.lock().rename_item(1, SLOW);
        world.lock().rename_item(4, "beside it");
        sleep(Duration::from_secs(1)).await;
        world.lock().rename_item(2, "after it");
        assert!(time_until_right(&world, "2").await < Duration::from_secs(6));
        assert!(time_until_right(&world, "4").await < Duration::from_secs(20));

        world
            .until("the rejection", |world| {
                world.ledger.rejected.get("1").is_some()
            })
            .await;
        assert!(
            world
                .lock()
                .ledger
                .rejected
                .get("1")
                .unwrap()
                .reason
                .contains("28")
        );
        assert!(world.lock().engine.copies("1").is_empty());

        // Once it is known, a retry gives it far less than its whole time.
        let started_at = Instant::now();
        operator.retry_rejected().await;
        assert!(started_at.elapsed() < Duration::from_secs(5));
        assert_eq!(operator.compare(Task::Sweep).await.own.total(), 0);

        world.lock().rename_item(1, "quick");
        come_to_rest(&mut operator).await;
        assert!(world.lock().ledger.gaps.is_empty());
        finish(&world);
    });
}

#[test]
fn lookups_that_are_slow_together_are_split_and_open_no_gap() {
    simulate(async {
        let (world, mut operator) = loaded(Setup::plain()).await;
        world.lock().database.lookup_time = Duration::from_secs(25);
        // While the first is looked up, the others gather in one batch.
        world.lock().rename_category(0);
        sleep(Duration::from_secs(2)).await;
        for category in 0..12 {
            world.lock().rename_category(category);
        }
        operator.catch_up().await;
        assert_eq!(world.lock().ledger.gaps, [""; 0]);
        come_to_rest(&mut operator).await;
        finish(&world);
    });
}

#[test]
fn a_lookup_that_is_too_slow_for_one_row_opens_a_gap_and_holds_up_nothing_more() {
    simulate(async {
        let (world, mut operator) = loaded(Setup::plain()).await;
        world.lock().database.lookup_time = Duration::from_secs(90);
        world.lock().rename_category(1);
        sleep(Duration::from_secs(1)).await;
        world.lock().rename_item(2, "after it");
        assert!(time_until_right(&world, "2").await < Duration::from_secs(65));
        assert!(world.lock().ledger.gaps[0].contains("public.categories affects took too long"));
        come_to_rest(&mut operator).await;
        finish(&world);
    });
}

#[test]
fn a_row_with_many_dependants_that_keeps_changing_has_them_rewritten_only_now_and_then() {
    simulate(async {
        let (world, mut operator) = loaded(Setup {
            items: 620,
            ..Setup::plain()
        })
        .await;
        for _ in 0..200 {
            world.lock().rename_category(0);
            sleep(Duration::from_millis(50)).await;
        }
        come_to_rest(&mut operator).await;
        assert!(
            world.lock().engine.changes["600"] <= 9,
            "{}",
            world.lock().engine.changes["600"]
        );
        finish(&world);
    });
}

/// As when an indexer crashes after it has recorded a step's outcome, and before it has committed the offset.
#[test]
fn a_step_that_is_taken_twice_keeps_its_first_suspects() {
    simulate(async {
        let (world, operator) = loaded(Setup::plain()).await;
        let step = Step::Compare(KeyRange::default());
        let step_id = step.id("twice");
        let work = Work::Step {
            run: "twice".into(),
            step,
            rules: ComparisonRules::default(),
        };
        for id in ["1", "2"] {
            world.lock().planted.insert(id.into());
            world.lock().engine.overwrite(&Address::unrouted(id), None);
            world.lock().send_work(&work);
            operator.catch_up().await;
        }
        assert_eq!(world.lock().ledger.suspects[&step_id].len(), 1);
    });
}

/// The category's event no longer leads to the item, and the item's own event is later than the marker.
#[test]
fn a_row_that_leaves_a_changed_category_during_a_comparison_is_no_difference() {
    simulate(async {
        let (world, operator) = loaded(Setup::plain()).await;
        let item = world.lock().database.item(1, 0).unwrap().clone();
        world.lock().write_item(
            1,
            Some(Item {
                category: 0,
                ..item.clone()
            }),
        );
        operator.catch_up().await;

        world.lock().rename_category(0);
        world
            .lock()
            .changes
            .delay_newest(0, Duration::from_secs(20));
        sleep(Duration::from_secs(1)).await;
        let rules = ComparisonRules::default();
        let outcomes = operator
            .take(vec![Step::Compare(KeyRange::default())], &rules)
            .await;
        assert!(outcomes[0].1.has_suspects);

        let move_item = async {
            sleep(Duration::from_secs(1)).await;
            let mut world = world.lock();
            world.write_item(
                1,
                Some(Item {
                    category: 2,
                    ..item
                }),
            );
            world
                .changes
                .delay_newest(1 % PARTITIONS, Duration::from_secs(40));
        };
        let (tally, ()) = tokio::join!(operator.confirm_suspects(outcomes, &rules), move_item);
        assert_eq!(tally.own.total(), 0, "{tally:?}");
    });
}

/// Sends a write that arrives after this long, and deletes the row meanwhile.
async fn delete_behind_a_late_write(delay: Duration) {
    let (world, mut operator) = loaded(Setup::plain()).await;
    world.lock().engine.next_fate = Some(Fate::Late(delay));
    world.lock().rename_item(1, "late");
    world
        .until("the request", |world| world.engine.requests_in_flight == 1)
        .await;
    world.lock().write_item(1, None);
    come_to_rest(&mut operator).await;
    finish(&world);
}

#[test]
fn a_late_write_loses_to_a_delete_that_the_engine_remembers() {
    simulate(delete_behind_a_late_write(Duration::from_secs(55)));
}

#[test]
fn a_spot_check_finds_the_one_document_that_a_later_write_has_brought_back() {
    simulate(async {
        let (world, mut operator) = loaded(Setup {
            items: 600,
            ..Setup::plain()
        })
        .await;
        sleep(Duration::from_secs(2)).await;
        assert_eq!(operator.spot_check(3, false).await.repairable(), 0);

        world.lock().engine.next_fate = Some(Fate::Late(Duration::from_secs(100)));
        world.lock().rename_item(300, "late");
        world
            .until("the request", |world| world.engine.requests_in_flight == 1)
            .await;
        world.lock().write_item(300, None);
        sleep(Duration::from_secs(102)).await;

        let tally = operator.spot_check(3, false).await;
        assert_eq!(tally.own.extra.examples, ["300"]);
        assert_eq!(tally.just_written, 1);
    });
}

fn write_as_another_client(world: &Shared, id: &str, times: u64) {
    let mut world = world.lock();
    let json = r#"{"name":"foreign","stamp":0,"category":{"stamp":0}}"#;
    world
        .engine
        .write_without_version(&Address::unrouted(id), Some(json.into()), times);
    world.has_foreign_versions = true;
    world.set_aside.insert(id.into(), Instant::now());
}

#[test]
fn a_document_whose_version_is_above_every_ticket_still_takes_each_change() {
    simulate(async {
        let (world, operator) = loaded(Setup::plain()).await;
        let item = world.lock().database.item(1, 0).cloned();
        write_as_another_client(&world, "1", 1_000_000);

        for row in [item.clone(), None, item] {
            world.lock().write_item(1, row);
            operator.catch_up().await;
            assert!(world.lock().is_right("1"));
        }
        assert!(world.lock().ledger.foreign_version.is_some());
    });
}

#[test]
fn a_document_that_no_version_can_replace_is_rejected_and_holds_up_no_other() {
    simulate(async {
        let (world, operator) = loaded(Setup::plain()).await;
        let version = world.lock().engine.copies("1")[0].version;
        write_as_another_client(&world, "1", i64::MAX as u64 - version.0);

        world.lock().rename_item(1, "stuck");
        world.lock().rename_item(4, "next");
        operator.catch_up().await;
        let world = world.lock();
        assert!(
            world
                .ledger
                .rejected
                .get("1")
                .unwrap()
                .reason
                .contains("another client")
        );
        assert!(world.is_right("4"));
    });
}

#[test]
fn a_client_that_keeps_rewriting_a_document_does_not_hide_it_from_a_comparison() {
    // The first client stays below the tickets, and the second runs ahead of them.
    for first_writes in [1, 1_000_000] {
        simulate(async {
            let (world, mut operator) = loaded(Setup::plain()).await;
            world.lock().database.tickets.extend([0; 10_000]);
            write_as_another_client(&world, "1", first_writes);
            let rewriting = world.clone();
            tokio::spawn(async move {
                loop {
                    write_as_another_client(&rewriting, "1", 1);
                    sleep(Duration::from_millis(50)).await;
                }
            });

            let tally = operator.compare(Task::Verify).await;
            assert_eq!(tally.own.mismatched.examples, ["1"]);
        });
    }
}

#[test]
fn a_kept_copy_goes_even_if_the_note_of_its_route_has_lost_to_another() {
    simulate(async {
        let setup = Setup {
            is_routed: true,
            shards: 2,
            on_reject: OnReject::Keep,
            ..Setup::plain()
        };
        let (world, operator) = loaded(setup).await;
        for shop in [2, 0] {
            let mut world = world.lock();
            let item = world.database.item(1, world.database.latest()).unwrap();
            let moved = Item {
                name: FAILING,
                shop: Some(shop),
                ..item.clone()
            };
            world.write_item(1, Some(moved));
        }
        operator.catch_up().await;
        assert_eq!(world.lock().engine.copies("1").len(), 1);
        sleep(Duration::from_secs(2)).await;
        world.lock().ledger.rejected.get_mut("1").unwrap().routes = Default::default();

        world.lock().write_item(1, None);
        operator.catch_up().await;
        assert!(world.lock().engine.copies("1").is_empty());
    });
}
