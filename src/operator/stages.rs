//! The stages of a run, and the steps that each one calls for.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{reconciler::Reconciler, services::Services};
use crate::{
    api::{Check, Reason},
    fault::{Fault, Result},
    protocol::{
        state::{Run, ShardScan, Stage, Task},
        work::Step,
    },
    source::postgres::{clocks, ranges, ticket},
    verify::{report::CheckSample, tally::Side},
};

/// Large ranges take few queries; several for each consumer spread a small table.
const RANGE_ROWS: std::ops::RangeInclusive<i64> = 1000..=12_000;
const DEFAULT_ROWS_PER_SECOND: i32 = 100_000;

impl Reconciler {
    /// Gives the rows that the next step may cover, and charges them to the throttle.
    fn take_rows(&self, run: &mut Run) -> i64 {
        let spec = &self.pipeline.spec;
        let given = if run.task == Task::Backfill { spec.backfill.rows_per_second } else { spec.sweep.rows_per_second };
        let rate = i64::from(given.unwrap_or(DEFAULT_ROWS_PER_SECOND).max(1));
        let share = run.estimated_rows / (2 * i64::from(spec.consumers.max(1)));
        let rows = share.clamp(*RANGE_ROWS.start(), *RANGE_ROWS.end()).min(rate);
        let banked = Timestamp::now() - Duration::from_millis(250);
        run.next_step_at = run.next_step_at.max(banked) + Duration::from_secs_f64(rows as f64 / rate as f64);
        rows
    }

    /// Moves the run's stage on if it can, and gives the step that this calls for, if any.
    pub(super) async fn next_step(&self, services: &Services, at: usize, run: &mut Run) -> Result<Option<Step>> {
        let (revision, database) = (&self.state.revisions[at], services.database()?);
        let (plan, is_drained) = (&revision.plan, run.pending.is_empty() && run.suspects.is_empty());
        let mut step = None;
        run.stage = match run.stage.clone() {
            Stage::CatchingUp if !self.view().has_caught_up(revision, run.started_at) => return Ok(None),
            Stage::CatchingUp => match (run.task, &self.tracker.last_ticket) {
                (Task::Soak, _) => self.scans(services, at, run).await?,
                (Task::Verify, _) => Stage::Ranges { after: None },
                (Task::Sweep, _) if revision.gap_until.is_none() => Stage::Clocks { clock: 0, after: None },
                (_, Some(ticket)) => Stage::AwaitingTransactions { before: ticket.xid },
                (_, None) => return Ok(None),
            },
            Stage::AwaitingTransactions { before } => match ticket::open_before(database, before).await? {
                0 => Stage::Clocks { clock: 0, after: None },
                _ if self.view().since(run.started_at) < Duration::from_secs(15) => return Ok(None),
                open => {
                    let message = format!(
                        "{open} older transactions must end before the tables are read. Look for them in pg_stat_activity."
                    );
                    return Err(Fault::new(Reason::WaitingForTransactions, message));
                }
            },
            Stage::Clocks { clock, .. } if clock == plan.clocks.len() => Stage::Ranges { after: None },
            Stage::Clocks { clock: position, after } => {
                let clock = &plan.clocks[position];
                let range =
                    ranges::next(database, plan, &clock.table, &clock.key, after, self.take_rows(run) as usize).await?;
                clocks::align(database, plan, &self.names.in_postgres(), clock, &range, run.task == Task::Backfill)
                    .await?;
                Stage::Clocks { clock: position + usize::from(range.until.is_none()), after: range.until }
            }
            Stage::Ranges { after } => {
                if after.is_none() && run.task != Task::Backfill {
                    for (side, index) in self.compared_indices(at, run) {
                        run.numbers_at_start.insert(side, services.engine()?.sequence_numbers(&index).await?);
                    }
                }
                let range = ranges::next(
                    database,
                    plan,
                    &plan.nodes[0].table,
                    &plan.range_key,
                    after,
                    self.take_rows(run) as usize,
                )
                .await?;
                let until = range.until.clone();
                step = Some(if run.task == Task::Backfill { Step::Load(range) } else { Step::Compare(range) });
                match until {
                    Some(_) => Stage::Ranges { after: until },
                    None if run.task == Task::Backfill => Stage::Draining,
                    None => Stage::LastRanges,
                }
            }
            Stage::LastRanges if run.pending.is_empty() => self.scans(services, at, run).await?,
            Stage::Scans(mut scans) => match scans.pop() {
                None => Stage::Draining,
                Some(scan) => {
                    let until =
                        scan.until.min(scan.after.saturating_add(self.take_rows(run).saturating_mul(scan.spread)));
                    step = Some(Step::Scan {
                        side: scan.side,
                        shard: scan.shard,
                        after: scan.after,
                        until,
                        values: run.task == Task::Soak,
                    });
                    scans.extend((until < scan.until).then_some(ShardScan { after: until, ..scan }));
                    Stage::Scans(scans)
                }
            },
            Stage::Draining if is_drained => self.sample_checks(services, at, run).await?,
            waiting => waiting,
        };
        Ok(step)
    }

    fn compared_indices(&self, at: usize, run: &Run) -> Vec<(Side, String)> {
        let own = (Side::Own, self.names.index(&self.state.revisions[at].id));
        [own].into_iter().chain(run.rules.live_index.clone().map(|index| (Side::Live, index))).collect()
    }

    async fn scans(&self, services: &Services, at: usize, run: &mut Run) -> Result<Stage> {
        let (revision, engine, mut scans) = (&self.state.revisions[at], services.engine()?, Vec::new());
        let covered =
            revision.proof.as_ref().filter(|_| run.task == Task::Soak).map_or(&[][..], |proof| &proof.sequence_numbers);
        for (side, index) in self.compared_indices(at, run) {
            // The refresh comes second, so that everything up to these numbers can be found.
            let highest = engine.sequence_numbers(&index).await?;
            engine.refresh(&index).await?;
            let documents = engine.count(&index).await?;
            // An index that nobody has written to, and whose every document was found, has none extra.
            let is_accounted_for = run.numbers_at_start.get(&side) == Some(&highest)
                && run.found.get(&side) == Some(&documents)
                && engine.sequence_numbers(&index).await? == highest;
            let spread = if covered.is_empty() { highest.iter().sum::<i64>() / documents.max(1) } else { 1 };
            let scan = |(shard, until): (usize, &i64)| ShardScan {
                side,
                shard,
                after: covered.get(shard).copied().unwrap_or(-1),
                until: *until,
                spread: spread.max(1),
            };
            scans.extend(
                highest.iter().enumerate().map(scan).filter(|scan| !is_accounted_for && scan.after < scan.until),
            );
            if side == Side::Own {
                run.sequence_numbers = highest;
            }
        }
        Ok(Stage::Scans(scans))
    }

    async fn sample_checks(&self, services: &Services, at: usize, run: &Run) -> Result<Stage> {
        let (revision, engine) = (&self.state.revisions[at], services.engine()?);
        let applies = matches!(run.task, Task::Verify | Task::Sweep) && revision.id == self.seen.desired;
        let (index, checks) =
            (self.names.index(&revision.id), if applies { &self.pipeline.spec.verification.checks[..] } else { &[] });
        let writes_before = if checks.is_empty() { 0 } else { engine.sequence_numbers(&index).await?.iter().sum() };
        engine.refresh(&index).await?;
        let mut samples = Vec::new();
        for check in checks {
            let counts =
                self.counts(services, &index, &revision.plan.search_path, check).await.map_err(|fault| fault.message);
            samples.push(CheckSample { name: check.name.clone(), min_hits: check.min_hits.unwrap_or(0), counts });
        }
        Ok(Stage::Checking { samples, writes_before, taken_at: Timestamp::now() })
    }

    async fn counts(
        &self,
        services: &Services,
        index: &str,
        search_path: &str,
        check: &Check,
    ) -> Result<(i64, Option<i64>)> {
        let mut search = check.search.clone().map_or(json!({"size": 0}), Into::into);
        check.query.iter().for_each(|query| search["query"] = query.clone().into());
        let hits = services.engine()?.matches(index, search).await?;
        let Some(statement) = &check.sql else { return Ok((hits, None)) };
        Ok((hits, Some(services.database()?.count(search_path, statement).await?)))
    }
}
