//! Where one loop's time goes, from which the operator tells what a lagging pipeline waits for.

use std::time::{Duration, Instant};

use crate::protocol::records::TimeSpent;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Idle,
    /// Decoding events, and putting documents together.
    Computing,
    Database,
    Engine,
}

pub struct Timesheet {
    activity: Activity,
    since: Instant,
    /// By `Activity`, up to `since`.
    spent: [Duration; 4],
    pub documents: u64,
}

impl Default for Timesheet {
    fn default() -> Self {
        Self {
            activity: Activity::Idle,
            since: Instant::now(),
            spent: Default::default(),
            documents: 0,
        }
    }
}

impl Timesheet {
    /// Gives the activity that ends.
    pub fn switch(&mut self, activity: Activity, now: Instant) -> Activity {
        self.spent[self.activity as usize] += now.saturating_duration_since(self.since);
        self.since = now;
        std::mem::replace(&mut self.activity, activity)
    }

    /// Begins a new sheet, and gives the former one unless that was mostly idle. A call that still hangs counts too.
    pub fn turn(&mut self, now: Instant) -> Option<TimeSpent> {
        self.switch(self.activity, now);
        let [idle, computing, database, engine] =
            std::mem::take(&mut self.spent).map(|time| time.as_millis() as u64);
        let documents = std::mem::take(&mut self.documents);
        let effort = TimeSpent {
            computing_millis: computing,
            database_millis: database,
            engine_millis: engine,
            documents,
        };
        (effort.millis() > idle).then_some(effort)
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
