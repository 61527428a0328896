//! Stands in for the operator: it cuts backfills and comparisons into steps, and follows markers.
//! The real operator has its own simulation, in `tests/sim`.

use std::time::Duration;

use indexpipe::{
    document::key::KeyRange,
    protocol::{
        records::StepOutcome,
        scan::Watermarks,
        spot_check::SpotCheck,
        work::{ComparisonRules, Step, Work},
    },
    verify::tally::{Side, Tally},
};
use tokio::time::sleep;

use crate::world::Shared;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Verify,
    Sweep,
}

pub struct Operator {
    pub world: Shared,
    runs: u32,
    /// Where the next spot check's recent writes begin.
    written_after: Watermarks,
}

impl Operator {
    pub fn new(world: &Shared) -> Self {
        Self {
            world: world.clone(),
            runs: 0,
            written_after: Watermarks(vec![-1; world.lock().setup.shards]),
        }
    }

    /// Returns once every change that is committed now has been indexed, as a marker tells.
    pub async fn catch_up(&self) {
        let ends = self.world.lock().changes.ends();
        self.world
            .until("the changes topic", |world| world.changes.has_passed(ends))
            .await;
        let ends = self.world.lock().work.ends();
        self.world
            .until("the work topic", |world| world.work.has_passed(ends))
            .await;
    }

    pub async fn backfill(&mut self) {
        self.runs += 1;
        let steps = self.ranges().into_iter().map(Step::Load).collect();
        self.take(steps, &ComparisonRules::default()).await;
        let mut world = self.world.lock();
        world.is_loaded = true;
        world.check_all_durable();
    }

    pub async fn compare(&mut self, task: Task) -> Tally {
        self.runs += 1;
        self.catch_up().await;
        let starts_from_index = {
            let mut world = self.world.lock();
            let starts_from_index = !world.setup.is_routed && world.happens(0.7);
            world.note(if starts_from_index {
                "a comparison from the index"
            } else {
                "a comparison from the source"
            });
            world.log(|| format!("{task:?} begins, from the index: {starts_from_index}"));
            starts_from_index
        };
        let mut rules = ComparisonRules {
            repair: task == Task::Sweep,
            values_by_scan: starts_from_index,
            ..ComparisonRules::default()
        };

        let mut outcomes = Vec::new();
        if !starts_from_index {
            outcomes.extend(self.take(self.compare_steps(), &rules).await);
        }
        let watermarks = self.world.lock().engine.survey();
        if starts_from_index {
            rules.scanned_to.clone_from(&watermarks);
        }
        outcomes.extend(self.take(self.scan_steps(&watermarks), &rules).await);
        if starts_from_index {
            outcomes.extend(self.take(self.compare_steps(), &rules).await);
        }

        let tally = self.confirm_suspects(outcomes, &rules).await;
        self.world
            .lock()
            .log(|| format!("{task:?} ends: {tally:?}"));
        tally
    }

    /// Has a spot check made and settled. Without `is_whole`, it draws `size` documents at most.
    pub async fn spot_check(&mut self, size: usize, is_whole: bool) -> Tally {
        self.runs += 1;
        let check = {
            let mut world = self.world.lock();
            SpotCheck {
                seed: world.random.u64(..),
                size,
                is_whole,
                rows_per_document: 1,
                written_after: self.written_after.clone(),
                has_rejections: !world.ledger.rejected.is_empty(),
                ..SpotCheck::default()
            }
        };
        let rules = ComparisonRules {
            is_spot_check: true,
            ..ComparisonRules::default()
        };
        let outcomes = self
            .take(vec![Step::SpotCheck(Box::new(check))], &rules)
            .await;
        self.written_after = outcomes[0].1.spot_check.clone().unwrap().written_to;

        let tally = self.confirm_suspects(outcomes, &rules).await;
        self.world
            .lock()
            .log(|| format!("a spot check ends: {tally:?}"));
        tally
    }

    /// Has the suspects of these steps confirmed, and returns what all the steps have counted.
    pub async fn confirm_suspects(
        &self,
        mut outcomes: Vec<(String, StepOutcome)>,
        rules: &ComparisonRules,
    ) -> Tally {
        let suspects: usize = outcomes
            .iter()
            .filter_map(|(step, _)| Some(self.world.lock().ledger.suspects.get(step)?.len()))
            .sum();

        let mut tally = Tally::default();
        while !outcomes.is_empty() {
            let mut confirmations = Vec::new();
            for (step, outcome) in outcomes {
                tally.merge(&outcome.tally);
                if outcome.has_suspects {
                    confirmations.push(Step::Confirm(step));
                }
            }
            self.catch_up().await;
            outcomes = self.take(confirmations, rules).await;
        }

        if suspects as i64 > tally.own.total() {
            self.world
                .lock()
                .note("a suspect that was a change on its way");
        }
        tally
    }

    pub async fn retry_rejected(&self) {
        self.world.lock().send_work(&Work::Retry);
        self.catch_up().await;
    }

    fn ranges(&self) -> Vec<KeyRange> {
        let mut world = self.world.lock();
        let mut ranges = Vec::new();
        let mut after = None;
        loop {
            let most = world.setup.items as usize;
            let rows = world.random.usize(2 + most / 4..6 + most);
            let range = world.database.next_range(after, rows);
            after = range.until.clone();
            ranges.push(range);
            if after.is_none() {
                return ranges;
            }
        }
    }

    fn compare_steps(&self) -> Vec<Step> {
        self.ranges().into_iter().map(Step::Compare).collect()
    }

    fn scan_steps(&self, watermarks: &Watermarks) -> Vec<Step> {
        let mut steps = Vec::new();
        for whole in watermarks.spans() {
            let (first, rest) = whole.split(self.world.lock().random.i64(1..=whole.until + 2));
            for span in [first].into_iter().chain(rest) {
                steps.push(Step::Scan {
                    side: Side::Own,
                    span,
                    values: false,
                });
            }
        }
        steps
    }

    /// Has each step taken, and returns its id with its outcome. A step that has no outcome when nothing
    /// waits on the work topic was given up, and is sent again.
    pub async fn take(
        &self,
        mut pending: Vec<Step>,
        rules: &ComparisonRules,
    ) -> Vec<(String, StepOutcome)> {
        let run = format!("run {}", self.runs);
        let mut outcomes = Vec::new();
        while !pending.is_empty() {
            for step in &pending {
                self.world.lock().send_work(&Work::Step {
                    run: run.clone(),
                    step: step.clone(),
                    rules: rules.clone(),
                });
            }
            let ends = self.world.lock().work.ends();
            let ids: Vec<String> = pending.iter().map(|step| step.id(&run)).collect();
            let has_succeeded = |world: &crate::world::World, id: &String| {
                world
                    .ledger
                    .outcomes
                    .get(id)
                    .is_some_and(|outcome| outcome.failure.is_none())
            };
            self.world
                .until("steps", |world| {
                    world.work.has_passed(ends) || ids.iter().all(|id| has_succeeded(world, id))
                })
                .await;

            {
                let world = self.world.lock();
                pending.retain(|step| {
                    let id = step.id(&run);
                    let is_done = has_succeeded(&world, &id);
                    if is_done {
                        outcomes.push((id.clone(), world.ledger.outcomes[&id].clone()));
                    }
                    !is_done
                });
            }
            sleep(Duration::from_millis(100)).await;
        }
        outcomes
    }
}
