//! Shows how far a run has come, and ends a run whose faults do not pass.

use std::time::Duration;

use async_trait::async_trait;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    time::Instant,
};

use crate::{
    fault::Fault,
    search::refusals,
    sync::{
        contracts::Monitor,
        standalone::{Progress, RunPhase},
    },
};

const BAR: &str = "{prefix:20} {bar:24} {human_pos}/{human_len}  {eta} left  {wide_msg}";
const REDRAW_EVERY: Duration = Duration::from_millis(200);
/// A restart or a short lock is waited out. A pipeline would wait for ever, but a person is waiting here.
const PATIENCE: Duration = Duration::from_secs(30);
/// A shorter fault, such as one busy answer, is not worth a line.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(3);
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_millis(500);

/// A progress bar on standard error. It is drawn only on a terminal.
pub struct Terminal {
    bar: ProgressBar,
    trouble: Mutex<Option<Trouble>>,
    lasting_faults: UnboundedSender<Fault>,
}

/// Faults that have had no success after them.
struct Trouble {
    since: Instant,
    is_announced: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bar {
    Shown,
    Hidden,
}

impl Terminal {
    /// The receiver gets each fault that is not worth waiting out. The run then hangs, and must be dropped.
    pub fn new(bar: Bar) -> (Self, UnboundedReceiver<Fault>) {
        let bar = match bar {
            Bar::Shown => ProgressBar::no_length(),
            Bar::Hidden => ProgressBar::hidden(),
        };
        let style = ProgressStyle::with_template(BAR).expect("the template is valid");
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);

        let (lasting_faults, receiver) = mpsc::unbounded_channel();
        (
            Self {
                bar,
                trouble: Mutex::default(),
                lasting_faults,
            },
            receiver,
        )
    }

    /// Takes the bar off the screen, so that other text can be printed.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// Returns how long the trouble has lasted. It is announced once, since a log shows no bar.
    fn note_trouble(&self, fault: &Fault) -> Duration {
        let mut trouble = self.trouble.lock();
        let trouble = trouble.get_or_insert_with(|| Trouble {
            since: Instant::now(),
            is_announced: false,
        });
        let lasted = trouble.since.elapsed();
        if lasted > ANNOUNCE_AFTER && !trouble.is_announced {
            trouble.is_announced = true;
            let reason = fault.reason;
            let seconds = PATIENCE.as_secs();
            self.bar
                .suspend(|| eprintln!("warning: {reason}; trying again for up to {seconds} s."));
        }
        lasted
    }
}

impl Progress for Terminal {
    fn begin(&self, phase: RunPhase, total: i64) {
        self.bar.set_prefix(match phase {
            RunPhase::Loading => "Loading",
            RunPhase::ScanningIndex => "Reading the index",
            RunPhase::ScanningSource => "Reading the database",
            RunPhase::Settling => "Looking again",
        });
        self.bar.set_length(total.max(0) as u64);
        self.bar.reset();
        self.bar.enable_steady_tick(REDRAW_EVERY);
    }

    fn advance(&self, amount: i64) {
        self.bar.inc(amount.max(0) as u64);
        // The total is only an estimate.
        if self.bar.length() < Some(self.bar.position()) {
            self.bar.set_length(self.bar.position());
        }
    }
}

#[async_trait]
impl Monitor for Terminal {
    async fn back_off(&self, fault: Fault) {
        let is_final = fault.reason.needs_person() || refusals::is_index_missing(&fault);
        if is_final || self.note_trouble(&fault) > PATIENCE {
            self.lasting_faults.send(fault).ok();
            std::future::pending::<()>().await;
            return;
        }
        self.bar
            .set_message(format!("trying again after {}", fault.reason));
        tokio::time::sleep(PAUSE_AFTER_A_FAULT).await;
    }

    fn note_success(&self) {
        if self.trouble.lock().take().is_some() {
            self.bar.set_message("");
        }
    }
}
