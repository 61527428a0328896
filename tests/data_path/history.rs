//! One random history: a backfill and some comparisons beside writes and faults, and then rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use indexpipe::{api::Selection, protocol::work::Work};
use tokio::time::Instant;

use crate::{
    database::{FAILING, FIRST_QUIET_ID, Item, QUIET_ITEMS, REFUSED, SLOW, UNMAPPABLE},
    indexers,
    operator::{Operator, Task},
    setup::{Faults, Setup},
    transform::{CRASHING, DECLINED},
    world::{Shared, World, simulate},
};

/// Writers keep to a few ids, so that they meet each other.
const WRITTEN_IDS: i64 = 6;
/// Faults end by then at the latest, so that every history can finish.
const FAULTS_LAST: Duration = Duration::from_secs(400);

pub fn play(setup: Setup) -> BTreeMap<&'static str, u64> {
    simulate(async {
        let world = Shared::new(setup);
        let mut operator = Operator::new(&world);
        indexers::start(&world);
        let writers = tokio::spawn(keep_writing(world.clone()));
        tokio::spawn(end_faults_in_time(world.clone()));

        operator.backfill().await;
        let comparisons = world.lock().random.usize(1..=2);
        for _ in 0..comparisons {
            world.sleep_up_to(Duration::from_secs(20)).await;
            finds_drift(&mut operator, 3, false).await;
            let task = if world.lock().happens(0.5) {
                Task::Verify
            } else {
                Task::Sweep
            };
            compare_and_check(&mut operator, task).await;
        }

        writers.abort();
        come_to_rest(&mut operator).await;
        finish(&world)
    })
}

pub fn finish(world: &Shared) -> BTreeMap<&'static str, u64> {
    let world = world.lock();
    if let Some(violation) = &world.violation {
        panic!("{violation}");
    }
    world.reached.clone()
}

async fn end_faults_in_time(world: Shared) {
    tokio::time::sleep(FAULTS_LAST).await;
    world.lock().faults = Faults::default();
}

/// Writes come in bursts, with pauses in which the engine forgets its deletes.
pub async fn keep_writing(world: Shared) {
    for _ in 0..80 {
        let longest_pause = {
            let mut world = world.lock();
            world.write_something();
            [50, 50, 300, 300, 1000, 1000, 3000, 20_000][world.random.usize(..8)]
        };
        world
            .sleep_up_to(Duration::from_millis(longest_pause))
            .await;
    }
}

impl World {
    fn write_something(&mut self) {
        let id = self.random.i64(1..=WRITTEN_IDS);
        let new_item = Item {
            name: "a",
            stamp: 0,
            is_hidden: false,
            shop: Some(0),
            category: 0,
        };
        let mut item = self
            .database
            .item(id, self.database.latest())
            .cloned()
            .unwrap_or(new_item);
        match self.random.u8(..40) {
            0..6 => return self.write_item(id, None),
            6..11 => {
                let category = self.random.i64(0..3);
                return self.rename_category(category);
            }
            11 if self.faults.loses_messages => return self.lose_events(),
            34..37 if self.faults.does_damage && !self.is_standalone => return self.do_damage(id),
            12 | 13 if !self.is_standalone => {
                self.send_work(&Work::Retry);
                return;
            }
            14 if !self.is_standalone => {
                let request = format!("request {}", self.database.latest());
                self.send_work(&Work::Reindex {
                    request,
                    selection: Selection::Ids(vec![id.to_string()]),
                });
                return;
            }
            15..23 => {
                item.shop = self
                    .random
                    .choice([None, Some(0), Some(1), Some(2), Some(3)])
                    .unwrap()
            }
            23..26 => item.category = self.random.i64(0..3),
            26..29 => item.is_hidden = !item.is_hidden,
            37 if self.setup.has_transform && self.setup.has_bad_rows => {
                self.transform_broken_until = Instant::now() + self.up_to(Duration::from_secs(20));
            }
            38 if self.setup.has_transform && self.setup.has_bad_rows => item.name = CRASHING,
            39 if self.setup.has_transform => item.name = DECLINED,
            29..34 if self.setup.has_bad_rows => {
                item.name = self
                    .random
                    .choice([UNMAPPABLE, UNMAPPABLE, FAILING, FAILING, REFUSED, SLOW])
                    .unwrap();
            }
            _ => {
                item.name = self
                    .random
                    .choice(["a", "b", "c", "d", "e", "f", "g"])
                    .unwrap()
            }
        }
        self.write_item(id, Some(item));
    }

    pub fn plant_among_quiet_items(&mut self) {
        self.plant_differences(FIRST_QUIET_ID..FIRST_QUIET_ID + QUIET_ITEMS);
    }

    fn needs_a_sweep(&self) -> bool {
        self.ledger.gaps.len() > self.swept_gaps
    }
}

/// Makes a spot check, which must count no change on its way.
async fn finds_drift(operator: &mut Operator, size: usize, is_whole: bool) -> bool {
    if !operator.world.lock().setup.has_spot_checks {
        return false;
    }
    let tally = operator.spot_check(size, is_whole).await;
    let mut world = operator.world.lock();
    world.check_comparison(&tally.own, &BTreeSet::new());
    if tally.repairable() > 0 {
        world.note("drift that a spot check has found");
    }
    tally.repairable() > 0
}

async fn compare_and_check(operator: &mut Operator, task: Task) {
    let world = operator.world.clone();
    // A loss is reported once the indexers have reached it, and only then can a sweep make up for it.
    let losses = world.lock().losses;
    operator.catch_up().await;
    let (gaps, changes_before) = {
        let mut world = world.lock();
        if world.happens(0.7) {
            world.plant_among_quiet_items();
        }
        (world.ledger.gaps.len(), world.engine.changes.clone())
    };
    let began_at = Instant::now();
    let tally = operator.compare(task).await;

    let mut world = world.lock();
    let is_untouched = |id: &&String| world.engine.changes.get(*id) == changes_before.get(*id);
    let still_wrong: BTreeSet<String> = world
        .planted
        .iter()
        .filter(|id| !world.is_right(id))
        .filter(is_untouched)
        // A read that stalls has the document rejected, which status shows.
        .filter(|id| world.ledger.rejected.get(id).is_none())
        .cloned()
        .collect();
    match task {
        Task::Verify => world.check_comparison(&tally.own, &still_wrong),
        Task::Sweep => {
            world.check_comparison(&tally.own, &BTreeSet::new());
            if let Some(id) = still_wrong.first() {
                world.fail(format!("a sweep has missed a planted difference in {id}"));
            }
            world.planted.clear();
            // A sweep leaves a rejected document to its next retry.
            let mut set_aside = std::mem::take(&mut world.set_aside);
            set_aside.retain(|id, undone_at| {
                *undone_at >= began_at || world.ledger.rejected.get(id).is_some()
            });
            world.set_aside = set_aside;
            world.swept_losses = losses;
            world.swept_gaps = gaps;
        }
    }
}

pub async fn come_to_rest(operator: &mut Operator) {
    let world = operator.world.clone();
    world.lock().faults = Faults::default();
    world.lock().drops_next_event = false;
    world.lock().log(|| "the faults end".into());
    loop {
        world
            .until("late requests", |world| {
                world.engine.requests_in_flight == 0
            })
            .await;
        operator.catch_up().await;
        operator.retry_rejected().await;
        world
            .until("the vectors", |world| world.ledger.queued.is_empty())
            .await;
        // A sweep is only ever asked for by what the indexers have reported, or by a spot check.
        world.lock().engine.refresh();
        let has_gap = world.lock().needs_a_sweep();
        if !has_gap && !finds_drift(operator, 100, true).await {
            break;
        }
        let (gaps, losses) = {
            let world = world.lock();
            (world.ledger.gaps.len(), world.losses)
        };
        operator.compare(Task::Sweep).await;
        let mut world = world.lock();
        world.planted.clear();
        // A sweep leaves a rejected document to its next retry, which this loop then makes.
        let mut set_aside = std::mem::take(&mut world.set_aside);
        set_aside.retain(|id, _| world.awaits_removal(id));
        world.set_aside = set_aside;
        world.swept_gaps = gaps;
        world.swept_losses = losses;
    }
    // A process that had stalled may still be finishing what it began.
    tokio::time::sleep(Duration::from_secs(5)).await;
    operator.retry_rejected().await;
    world.lock().check_at_rest();
}
