//! Histories of `indexpipe audit` and `indexpipe sync`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use indexpipe::{
    api::OnReject,
    document::{
        address::Address,
        key::{Key, KeyRange},
        version::Version,
    },
    fault::{Fault, Result},
    protocol::work::ComparisonRules,
    source::{
        dialect::Dialect,
        direction::Direction,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    sync::{
        Context, Target,
        contracts::{Monitor, Source},
        standalone::{
            Findings, IndexSurvey, MemoryLedger, Progress, RunPhase, Settings, StandaloneRun,
            TicketCounter,
        },
    },
    verify::tally::Count,
};
use tokio::time::{Instant, sleep};

use crate::{
    database::{Database, FIRST_QUIET_ID},
    history::{finish, keep_writing},
    indexers,
    operator::Operator,
    setup::{Faults, Setup},
    world::{Client, Shared, simulate},
};

/// The database as a command reads it: the primary, under tickets of its own counting.
struct OwnTickets {
    client: Client,
    counter: Arc<TicketCounter>,
}

#[async_trait]
impl Source for OwnTickets {
    fn dialect(&self) -> &'static dyn Dialect {
        self.client.dialect()
    }

    async fn ticket(&self, _: &[Transaction]) -> Result<Ticket> {
        Ok(self
            .client
            .ticket_numbered(self.counter.next(), Instant::now()))
    }

    async fn require_present_server(&self, _: &Ticket) -> Result<()> {
        Ok(())
    }

    async fn outer_ids(&self) -> Result<Vec<Key>> {
        self.client.outer_ids().await
    }

    async fn ids_beside_each(&self, _: &[Key], _: Direction, _: usize) -> Result<Vec<Key>> {
        unreachable!("a command makes no spot checks")
    }

    async fn snapshot(&self, _: &Ticket, time_limit: Duration) -> Result<Snapshot> {
        self.client.snapshot_of(Database::visible, time_limit).await
    }

    async fn next_range(&self, after: Option<Key>, rows: usize) -> Result<KeyRange> {
        self.client.next_range(after, rows).await
    }

    async fn ids_in(&self, range: &KeyRange, limit: usize) -> Result<(Vec<Key>, Option<KeyRange>)> {
        self.client.ids_in(range, limit).await
    }

    async fn rows_without_own_id(&self, range: &KeyRange) -> Result<Count> {
        self.client.rows_without_own_id(range).await
    }

    async fn exclude_failing_join_rows(&self) -> Result<bool> {
        Ok(false)
    }
}

struct Patient;

#[async_trait]
impl Monitor for Patient {
    async fn back_off(&self, _: Fault) {
        sleep(Duration::from_millis(200)).await;
    }

    fn note_success(&self) {}
}

impl Progress for Patient {
    fn begin(&self, _: RunPhase, _: i64) {}

    fn advance(&self, _: i64) {}
}

/// One start of a command.
struct Command {
    client: Client,
    counter: Arc<TicketCounter>,
    run: StandaloneRun,
}

impl Command {
    fn new(world: &Shared, rows_per_second: i64) -> Self {
        let client = Client {
            world: world.clone(),
            name: "command".into(),
            crash: None,
        };
        let counter = Arc::new(TicketCounter::default());
        let source = OwnTickets {
            client: client.clone(),
            counter: counter.clone(),
        };
        let setup = world.lock().setup.clone();
        let mut context = Context::new(
            setup.plan(),
            Arc::new(source),
            Arc::new(MemoryLedger::default()),
            Arc::new(Patient),
        );
        if setup.has_transform {
            context = context.with_transform(Arc::new(client.clone()));
        }
        let settings = Settings {
            workers: setup.consumers,
            rows_per_second,
            estimated_rows: setup.items,
        };
        Self {
            client,
            counter,
            run: StandaloneRun {
                context,
                settings,
                progress: Arc::new(Patient),
                stop: Default::default(),
            },
        }
    }

    fn survey(&self) -> IndexSurvey {
        let mut world = self.client.world.lock();
        IndexSurvey {
            watermarks: world.engine.survey(),
            documents: world.engine.ids().count() as i64,
            allows_stored_order: world.happens(0.7),
        }
    }

    fn target(&self) -> Target {
        Target {
            index: Arc::new(self.client.clone()),
            on_reject: OnReject::Remove,
            refresh_on_write: false,
        }
    }

    async fn repair(&self) -> Findings {
        self.run
            .repair(
                &self.target(),
                &self.survey(),
                &ComparisonRules::default(),
                &self.counter,
            )
            .await
    }
}

/// A pipeline is the other indexer here. It lags by seconds, and the audit waits for longer than that.
pub fn play_audit(seed: u64, is_printed: bool) -> BTreeMap<&'static str, u64> {
    let drawn = Setup::draw(seed);
    let faults = Faults {
        error: drawn.faults.error,
        ..Faults::default()
    };
    let setup = Setup {
        is_printed,
        faults,
        has_vectors: false,
        has_bad_rows: false,
        ..drawn
    };
    simulate(async {
        let world = Shared::new(setup.clone());
        indexers::start(&world);
        Operator::new(&world).backfill().await;
        tokio::spawn(keep_writing(world.clone()));
        world.sleep_up_to(Duration::from_secs(10)).await;
        world.lock().plant_among_quiet_items();

        let command = Command::new(&world, 2 + setup.items / 4);
        let index = Arc::new(command.client.clone());
        let findings = command
            .run
            .audit(
                index,
                &command.survey(),
                &ComparisonRules::default(),
                Duration::from_secs(60),
            )
            .await;

        let planted = world.lock().planted.clone();
        world.lock().check_comparison(&findings.tally.own, &planted);
        assert_eq!(
            findings.tally.own.total() as usize,
            planted.len(),
            "each counts once: {:?}",
            findings.tally
        );
        finish(&world)
    })
}

pub fn play_sync(seed: u64, is_printed: bool) -> BTreeMap<&'static str, u64> {
    let drawn = Setup::draw(seed);
    let faults = Faults {
        error: drawn.faults.error,
        bad_request: drawn.faults.bad_request,
        ..Faults::default()
    };
    let setup = Setup {
        is_printed,
        faults,
        has_vectors: false,
        on_reject: OnReject::Remove,
        ..drawn
    };
    let rate = 2 + setup.items / 4;
    simulate(async {
        let world = Shared::new(setup);
        world.lock().is_standalone = true;

        // The first run loads and proves while the database is being written.
        let writers = tokio::spawn(keep_writing(world.clone()));
        let first = Command::new(&world, rate);
        first.run.load(&first.target()).await;
        let findings = first.repair().await;
        assert_eq!(
            findings.tally.own.total(),
            0,
            "writes are no reason to fail: {:?}",
            findings.tally
        );
        world.sleep_up_to(Duration::from_secs(90)).await;
        writers.abort();
        world
            .until("late requests", |world| {
                world.engine.requests_in_flight == 0
                    && world.database.visible() == world.database.latest()
            })
            .await;

        // Somebody edits a document by hand, which gives it a version of its own.
        {
            let mut world = world.lock();
            world.plant_among_quiet_items();
            let id = FIRST_QUIET_ID.to_string();
            let address = Address {
                route: world.expected(&id).unwrap().route,
                id,
            };
            world
                .engine
                .overwrite(&address, Some(("{}".into(), Version(100_000))));
        }
        let (right_ids, changes_before) = {
            let world = world.lock();
            (
                world
                    .all_ids()
                    .into_iter()
                    .filter(|id| world.is_right(id))
                    .collect::<Vec<_>>(),
                world.engine.changes.clone(),
            )
        };

        let findings = Command::new(&world, rate).repair().await;
        world
            .until("late requests", |world| {
                world.engine.requests_in_flight == 0
            })
            .await;
        {
            let mut world = world.lock();
            world.check_at_rest();
            assert_eq!(findings.tally.own.total(), 0);
            for id in right_ids {
                assert_eq!(
                    world.engine.changes.get(&id),
                    changes_before.get(&id),
                    "{id} was right, and was written"
                );
            }
        }

        let findings = Command::new(&world, rate).repair().await;
        assert_eq!(
            findings.repaired.own.total(),
            0,
            "nothing was left to repair"
        );
        finish(&world)
    })
}
