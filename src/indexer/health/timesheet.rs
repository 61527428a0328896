//! Where one loop's time goes. From this the operator tells what a lagging pipeline waits for.

use std::{mem, time::Duration};

use tokio::time::Instant;

use crate::{protocol::records::TimeSpent, sync::contracts::Activity};

#[derive(Default)]
struct Totals {
    idle: Duration,
    computing: Duration,
    database: Duration,
    engine: Duration,
    transform: Duration,
    documents: u64,
}

pub struct Timesheet {
    activity: Activity,
    since: Instant,
    /// Up to `since`.
    totals: Totals,
}

impl Default for Timesheet {
    fn default() -> Self {
        Self {
            activity: Activity::Idle,
            since: Instant::now(),
            totals: Totals::default(),
        }
    }
}

impl Timesheet {
    /// Begins an activity, and returns the one that ends.
    pub fn switch(&mut self, activity: Activity, now: Instant) -> Activity {
        let total = match self.activity {
            Activity::Idle => &mut self.totals.idle,
            Activity::Computing => &mut self.totals.computing,
            Activity::Database => &mut self.totals.database,
            Activity::Engine => &mut self.totals.engine,
            Activity::Transform => &mut self.totals.transform,
        };
        *total += now.saturating_duration_since(self.since);
        self.since = now;
        mem::replace(&mut self.activity, activity)
    }

    pub fn add_documents(&mut self, documents: usize) {
        self.totals.documents += documents as u64;
    }

    /// Begins a new period. Returns the totals of the former period, unless that was mostly idle.
    /// A call that still hangs counts too.
    pub fn turn(&mut self, now: Instant) -> Option<TimeSpent> {
        self.switch(self.activity, now);
        let totals = mem::take(&mut self.totals);
        let spent = TimeSpent {
            computing_millis: totals.computing.as_millis() as u64,
            database_millis: totals.database.as_millis() as u64,
            engine_millis: totals.engine.as_millis() as u64,
            transform_millis: totals.transform.as_millis() as u64,
            documents: totals.documents,
        };
        let was_busy = spent.millis() > totals.idle.as_millis() as u64;
        was_busy.then_some(spent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_fills_each_sheet_and_an_idle_loop_reports_nothing() {
        let mut sheet = Timesheet::default();
        let start = sheet.since;
        let at = |second| start + Duration::from_secs(second);
        sheet.switch(Activity::Database, at(4));
        assert_eq!(sheet.turn(at(6)), None);
        sheet.switch(Activity::Engine, at(7));
        assert_eq!(
            sheet.turn(at(12)),
            Some(TimeSpent {
                database_millis: 1000,
                engine_millis: 5000,
                ..TimeSpent::default()
            })
        );
        assert_eq!(
            sheet.turn(at(18)),
            Some(TimeSpent {
                engine_millis: 6000,
                ..TimeSpent::default()
            })
        );
    }
}
