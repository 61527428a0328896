//! One history: a time of disturbances, and then a person who does just what status asks for.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use futures::FutureExt;
use indexpipe::{
    api::{Class, Condition, DatabaseKind, Reason, Status, annotation},
    operator::reconciler::Reconciler,
};

use crate::{
    disturbances::{self, Disturbance, WHILE_IT_IS_DOWN},
    flow,
    invariants::{self, holds},
    mysql, other_cluster,
    process::{Process, Simulated, summary},
    spec::Document,
    world::{FOREIGN_INDEX, Kubernetes, ROWS, Uri, World},
};

/// A busy operator is followed less closely than it asks, which saves passes in which nothing happens.
const SHORTEST_PAUSE: Duration = Duration::from_millis(700);
/// How long the pipeline may take to settle once nothing disturbs it.
const PATIENCE: Duration = Duration::from_secs(600);
/// More passes than this with no pause between them is a busy loop.
const MAX_PASSES_AT_ONCE: u32 = 60;
/// One history in this many runs on MySQL.
const MYSQL_ONE_IN: u64 = 3;
/// One history in this many draws damage that leaves no sign.
const SILENT_DAMAGE_ONE_IN: u64 = 4;

struct History {
    world: Rc<RefCell<World>>,
    process: Rc<RefCell<Process>>,
    reconciler: Reconciler<Simulated>,
    passes_at_once: u32,
    /// The last that the Secret held.
    uri: Uri,
}

/// Gives how often each kind of event and move occurred.
pub fn play(seed: u64, is_printing: bool) -> BTreeMap<String, u64> {
    let kind = if seed.is_multiple_of(MYSQL_ONE_IN) {
        DatabaseKind::MySql
    } else {
        DatabaseKind::Postgres
    };
    let mut world = World::new(seed, kind);
    world.witness.is_printing = is_printing;
    world.has_silent_damage = seed.is_multiple_of(SILENT_DAMAGE_ONE_IN);
    let has_spot_checks =
        world.has_silent_damage && std::env::var("SPOT_CHECKS").as_deref() != Ok("off");
    world.edit(|pipeline| pipeline.spec.verification.spot_checks = Some(has_spot_checks));
    disturbances::add_a_foreign_index(&mut world);
    if world.one_in(5) {
        world.put_alias(&world.names.alias.clone(), Some(FOREIGN_INDEX));
    }
    let mut history = History::new(world);
    history.disturb_for_a_while();
    history.settle();
    history.world.borrow().witness.tally.clone()
}

fn start(world: &Rc<RefCell<World>>) -> (Rc<RefCell<Process>>, Reconciler<Simulated>) {
    let process = Rc::<RefCell<Process>>::default();
    let pipeline = world.borrow().kubernetes.pipeline.clone();
    (
        process.clone(),
        Reconciler::new(
            Simulated {
                world: world.clone(),
                process,
            },
            pipeline,
        ),
    )
}

impl History {
    fn new(world: World) -> Self {
        let uri = world.kubernetes.secret.unwrap();
        let world = Rc::new(RefCell::new(world));
        let (process, reconciler) = start(&world);
        Self {
            world,
            process,
            reconciler,
            passes_at_once: 0,
            uri,
        }
    }

    fn world(&self) -> std::cell::RefMut<'_, World> {
        self.world.borrow_mut()
    }

    fn restart(&mut self) {
        self.world().say(|| "the operator restarts".into());
        self.world().count("crash");
        self.world().wait(Duration::from_secs(3));
        (self.process, self.reconciler) = start(&self.world);
    }

    /// A pass that stops half-way was in a process that died, or it panicked in one that lives on.
    fn end_the_pass(&mut self) {
        if !self.world().one_in(4) {
            return self.restart();
        }
        self.world().say(|| "the pass panics".into());
        self.world().count("panic");
        let pause = self.reconciler.recover_from_panic().now_or_never().unwrap();
        let world = &mut *self.world();
        invariants::after_a_panic(world);
        world.wait(pause);
    }

    fn pass(&mut self) {
        let pipeline = self.world().kubernetes.pipeline.clone();
        self.world().count("pass");
        let Some(pause) = self.reconciler.pass(pipeline).now_or_never() else {
            return self.end_the_pass();
        };
        self.passes_at_once = if pause.is_zero() {
            self.passes_at_once + 1
        } else {
            0
        };
        assert!(
            self.passes_at_once < MAX_PASSES_AT_ONCE,
            "the operator spins"
        );
        if !pause.is_zero() {
            let world = &mut *self.world();
            world.wait(pause.max(SHORTEST_PAUSE));
            self.process.borrow_mut().run_guard(world);
            flow::tick(world);
        }
    }

    fn run_under_writes(&mut self, passes: u32) {
        for _ in 0..passes {
            if self.world().kubernetes.is_gone {
                return;
            }
            self.write();
            self.pass();
        }
    }

    fn write(&mut self) {
        let world = &mut *self.world();
        for database in 0..world.databases.len() {
            if world.one_in(3) {
                flow::write_a_row(world, database);
            }
        }
    }

    fn disturb_for_a_while(&mut self) {
        let passes = self.world().random.u32(..70);
        self.run_under_writes(passes);
        let disturbances = self.world().random.u32(1..12);
        for _ in 0..disturbances {
            if self.world().kubernetes.is_gone {
                return;
            }
            self.disturb();
            let longest = self.world().random.choice([1, 4, 12, 50]).unwrap();
            let passes = self.world().random.u32(..longest);
            self.run_under_writes(passes);
        }
    }

    fn disturb(&mut self) {
        let disturbance = disturbances::draw(&mut self.world());
        self.let_happen(disturbance);
        if WHILE_IT_IS_DOWN.contains(&disturbance.name) && !self.world().one_in(4) {
            self.restart();
        }
        // The guard takes a minute to drop a slot, and the next disturbance would mostly come sooner.
        if disturbance.name == "fill the slot" && self.world().one_in(2) {
            self.run_under_writes(40);
        }
    }

    /// Lets a disturbance happen, and perhaps has the process die or lose replies soon after.
    fn let_happen(&mut self, disturbance: &Disturbance) {
        let world = &mut *self.world.borrow_mut();
        world.witness.old_backup = None;
        (disturbance.happen)(world);
        world.witness.disturbed_at = world.now;

        let Kubernetes {
            document, secret, ..
        } = world.kubernetes;
        world.say(|| format!("* {}: {document:?}, {secret:?}", disturbance.name));
        self.uri = secret.unwrap_or(self.uri);

        let process = &mut *self.process.borrow_mut();
        if world.one_in(3) {
            process.calls_to_live = Some(world.random.u32(..40));
        }
        process.loses_replies = world.one_in(8).then_some(6);
    }

    /// Once faults stop, the pipeline reaches Ready or names what a person must do, and doing that helps.
    fn settle(&mut self) {
        self.world().say(|| "* the faults stop".into());
        disturbances::end_outages(&mut self.world());
        self.process.borrow_mut().loses_replies = None;
        if invariants::silently_wrong_since(&self.world.borrow()).is_some() {
            self.world().count("damage that a spot check must find");
        }
        let began_at = self.world().now;
        let deadline = began_at + PATIENCE;
        let mut quiet_since = self.world().now;
        let mut histories = self.world().schema_histories();
        while !self.world().kubernetes.is_gone {
            self.pass();
            let world = &mut *self.world.borrow_mut();
            let status = world.kubernetes.pipeline.status.clone().unwrap_or_default();
            assert!(
                world.now < deadline,
                "it never settled: {}",
                summary(&status)
            );
            if world.now > began_at + Duration::from_secs(30) {
                invariants::of_silent_damage(world, &status);
            }
            let is_current = status.observed_generation == world.kubernetes.pipeline.generation();
            if is_current && do_as_told(world, &status, self.uri) {
                world.witness.disturbed_at = world.now;
            }
            // It must not keep the pipeline from Ready. Only without it does the pipeline come to rest.
            if is_current
                && holds(&status, "Ready")
                && world.kubernetes.pipeline.spec.sweep.continuous.is_some()
            {
                disturbances::sweep_continuously(world, false);
                world.witness.disturbed_at = world.now;
                world.count("Ready beside a continuous sweep");
            }
            // After a change of schema history, the former topic is removed only when the next
            // marker arrives. Status does not show that wait, so the topics are watched instead.
            let current_histories = world.schema_histories();
            if current_histories != histories {
                histories = current_histories;
                quiet_since = world.now;
            }
            // Status takes a while to tell of a connector that hangs, since only markers show it.
            // So it does of damage that leaves no sign.
            let is_unnoticed = mysql::connector::is_any_hung(world)
                || invariants::silently_wrong_since(world).is_some();
            if !is_current || !is_all_well(world, &status) || is_unnoticed {
                quiet_since = world.now;
            } else if world.now > quiet_since + Duration::from_secs(12) {
                assert_equal(world);
                flow::stream_all(world);
                return invariants::at_rest(world, &status);
            }
        }
        self.world().count("deletion");
    }
}

fn is_all_well(world: &World, status: &Status) -> bool {
    let is_busy = status
        .live
        .as_ref()
        .is_some_and(|live| live.progress.is_some());
    let is_answered = |key: &&str| {
        world.kubernetes.pipeline.annotation(key)
            == status
                .requests
                .get(annotation::name(key))
                .map(String::as_str)
    };
    status
        .conditions
        .iter()
        .all(|condition| condition.is_true() && condition.kind != "Stalled")
        && holds(status, "Ready")
        && !is_busy
        && annotation::REQUESTS.iter().all(is_answered)
}

fn assert_equal(world: &World) {
    let [live] = &world.behind(&world.names.alias)[..] else {
        panic!("the alias is not on one index")
    };
    let database = world.kubernetes.secret.unwrap().database;
    for id in 0..ROWS {
        let stored = world.engine.indices[live].documents[id];
        let expected = world.expected(database, world.kubernetes.document.has_tags, id);
        assert!(
            stored.is_tampered || stored.content == expected,
            "document {id} is wrong, and all looks well"
        );
    }
}

/// Says whether status asked for anything.
fn do_as_told(world: &mut World, status: &Status, uri: Uri) -> bool {
    let reasons = status
        .conditions
        .iter()
        .map(|condition| Reason::parse(&condition.reason).unwrap());
    let is_for_a_person = |reason: &Reason| {
        *reason == Reason::AwaitingApproval
            || matches!(reason.class(), Class::NeedsPerson | Class::Held)
    };
    let mut asked: Vec<_> = reasons.filter(is_for_a_person).collect();
    // A suspension holds up requests even while the pipeline is Ready.
    let is_blamed = status
        .conditions
        .iter()
        .any(|condition| condition.message.contains("suspend"));
    if is_blamed || (holds(status, "Ready") && world.kubernetes.pipeline.is_suspended()) {
        asked.push(Reason::Suspended);
    }
    for reason in &asked {
        world.say(|| format!("* a person answers {reason}"));
        match reason {
            Reason::AwaitingApproval => disturbances::approve(world),
            Reason::Pinned | Reason::InvalidPin => world.annotate(annotation::PIN, None),
            Reason::Suspended | Reason::ConnectorStopped => {
                world.edit(|pipeline| pipeline.spec.suspend = None)
            }
            Reason::Paused => world.edit(|pipeline| pipeline.spec.consumers = 1),
            Reason::UnknownTable => disturbances::set_document(
                world,
                Document {
                    names_an_unknown_table: false,
                    ..world.kubernetes.document
                },
            ),
            Reason::ReplicaIdentity => {
                for database in &mut world.databases {
                    database.lacks_identity = [false; 2];
                }
            }
            Reason::BinlogSettings => {
                for server in &mut world.servers {
                    server.mysql.has_wrong_settings = false;
                }
            }
            Reason::SecretMissing => world.kubernetes.secret = Some(uri),
            Reason::StateUnreadable => {
                world.kubernetes.state.take_if(|(_, state)| state.is_none());
            }
            Reason::DeletionBlocked => world.kubernetes.secret = Some(uri),
            Reason::VerificationFailed => ask_for_a_sweep(world, status),
            Reason::IndexAltered => ask_for_a_rebuild(world, status),
            Reason::AnotherCluster => other_cluster::be_replaced(world, status),
            // The damage has stopped, so the next sweep ends this.
            Reason::DriftRecurs => {}
            // These are left over from an outage, or pass once the connector has caught up.
            Reason::KubernetesRefused
            | Reason::OverBudget
            | Reason::SourceRefused
            | Reason::InternalError => {}
            other => panic!("status asks for what nothing has caused: {other}"),
        }
    }
    !asked.is_empty()
}

fn ask_for_a_sweep(world: &mut World, status: &Status) {
    let asked = world.kubernetes.pipeline.annotation(annotation::SWEEP);
    if asked == status.requests.get("sweep").map(String::as_str) {
        let value = world.next().to_string();
        world.annotate(annotation::SWEEP, Some(value));
    }
}

fn ask_for_a_rebuild(world: &mut World, status: &Status) {
    let is_altered =
        |condition: &Condition| condition.kind == "Ready" && condition.reason == "IndexAltered";
    let asked = world.kubernetes.pipeline.annotation(annotation::REBUILD);
    let is_answered = asked == status.requests.get("rebuild").map(String::as_str);
    if is_answered && status.conditions.iter().any(is_altered) {
        let value = world.next().to_string();
        world.annotate(annotation::REBUILD, Some(value));
    }
}
