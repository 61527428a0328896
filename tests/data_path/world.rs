//! Everything outside the indexers, and how a call to any of it can go wrong.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use indexpipe::{
    api::Reason,
    fault::{Fault, Result},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    database::Database,
    engine::Engine,
    kafka::Topic,
    ledger::Ledger,
    setup::{Faults, Setup},
};

pub struct World {
    pub setup: Setup,
    pub random: Rng,
    /// The faults that can happen now. They end before a history does.
    pub faults: Faults,
    pub database: Database,
    pub engine: Engine,
    pub ledger: Ledger,
    pub changes: Topic,
    pub work: Topic,
    pub is_loaded: bool,
    /// Counts the times that messages were removed unread, and how many of those a sweep has made up for.
    pub losses: u64,
    pub swept_losses: u64,
    /// How many of the gaps in the ledger a sweep has made up for.
    pub swept_gaps: usize,
    /// No pipeline runs, so nothing follows the changes.
    pub is_standalone: bool,
    /// The ids that the history has damaged on purpose, and that no sweep has repaired yet.
    pub planted: BTreeSet<String>,
    /// The ids that were damaged with no sign anywhere, each with the time of the damage.
    pub set_aside: BTreeMap<String, Instant>,
    /// Another client has written a document with a version of its own.
    pub has_foreign_versions: bool,
    /// The event of the next commit is dropped.
    pub drops_next_event: bool,
    /// Until then the transform fails for every document, as when it has lost its database.
    pub transform_broken_until: Instant,
    /// The ids for whose own row the transform has failed.
    pub crashing_ids: BTreeSet<String>,
    pub reached: BTreeMap<&'static str, u64>,
    pub violation: Option<String>,
    started_at: Instant,
}

impl World {
    pub fn note(&mut self, what: &'static str) {
        *self.reached.entry(what).or_default() += 1;
    }

    pub fn log(&self, line: impl FnOnce() -> String) {
        if self.setup.is_printed {
            println!("{:8.3} {}", self.started_at.elapsed().as_secs_f64(), line());
        }
    }

    pub fn fail(&mut self, violation: String) {
        if self.violation.is_none() {
            self.log(|| format!("VIOLATION: {violation}"));
            self.violation = Some(violation);
        }
    }

    pub fn happens(&mut self, chance: f64) -> bool {
        self.random.f64() < chance
    }

    pub fn up_to(&mut self, longest: Duration) -> Duration {
        longest.mul_f64(self.random.f64())
    }

    /// How long one leg of a call takes.
    pub fn latency(&mut self) -> Duration {
        if self.happens(self.faults.stall) {
            // A stall can outlast a ticket.
            let longest = [2, 2, 10, 40][self.random.usize(..4)];
            return self.up_to(Duration::from_secs(longest));
        }
        self.up_to(Duration::from_millis(60))
    }
}

#[derive(Clone)]
pub struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn new(setup: Setup) -> Self {
        // The product draws from this too, as when it looks for a witness.
        fastrand::seed(setup.seed);
        let world = World {
            random: Rng::with_seed(!setup.seed),
            faults: setup.faults,
            database: Database::new(&setup),
            engine: Engine::new(setup.shards),
            ledger: Ledger::default(),
            changes: Topic::default(),
            work: Topic::default(),
            is_loaded: false,
            losses: 0,
            swept_losses: 0,
            swept_gaps: 0,
            is_standalone: false,
            planted: BTreeSet::new(),
            set_aside: BTreeMap::new(),
            has_foreign_versions: false,
            drops_next_event: false,
            transform_broken_until: Instant::now(),
            crashing_ids: BTreeSet::new(),
            reached: BTreeMap::new(),
            violation: None,
            started_at: Instant::now(),
            setup,
        };
        world.log(|| format!("{:?}", world.setup));
        Self(Arc::new(Mutex::new(world)))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock()
    }

    pub async fn sleep_up_to(&self, longest: Duration) {
        let time = self.lock().up_to(longest);
        sleep(time).await;
    }

    /// Waits for a condition. It panics after an hour of simulated time, or at a violation.
    pub async fn until(&self, what: &str, is_met: impl Fn(&World) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(3600);
        loop {
            {
                let world = self.lock();
                if let Some(violation) = &world.violation {
                    panic!("{violation}");
                }
                if is_met(&world) {
                    return;
                }
            }
            assert!(Instant::now() < deadline, "waited in vain for {what}");
            sleep(Duration::from_millis(250)).await;
        }
    }
}

/// One process's connections to the world. It fulfils every contract of the data path.
#[derive(Clone)]
pub struct Client {
    pub world: Shared,
    pub name: String,
    /// `None` for a process that never crashes.
    pub crash: Option<CancellationToken>,
}

impl Client {
    /// Makes a call. The process can crash, and the call can fail, before its effect or after it.
    pub async fn call<T>(&self, effect: impl FnOnce(&mut World) -> T) -> Result<T> {
        self.travel().await?;
        let answer = effect(&mut self.world.lock());
        self.travel().await?;
        Ok(answer)
    }

    /// One leg of a call: there, or back.
    pub async fn travel(&self) -> Result<()> {
        let (crashes, fails, latency) = {
            let mut world = self.world.lock();
            let faults = world.faults;
            (
                world.happens(faults.crash / 2.0),
                world.happens(faults.error / 2.0),
                world.latency(),
            )
        };
        if crashes && let Some(crash) = &self.crash {
            crash.cancel();
            std::future::pending::<()>().await;
        }
        sleep(latency).await;
        if fails { Err(outage()) } else { Ok(()) }
    }
}

pub fn outage() -> Fault {
    Fault::new(Reason::SearchUnavailable, "A simulated service has failed.")
}

/// Runs a history on a clock that skips ahead whenever every task waits.
pub fn simulate<T>(history: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(history)
}
