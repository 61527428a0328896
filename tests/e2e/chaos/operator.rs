//! The operator itself: on a starved machine, with slow checks, and between two Connect clusters.

use std::sync::mpsc::{Sender, TryRecvError, channel};

use super::*;

/// Keeps a core busy until the result is dropped.
fn occupy_a_core() -> Sender<()> {
    let (stop, stopped) = channel();
    std::thread::spawn(move || while stopped.try_recv() == Err(TryRecvError::Empty) {});
    stop
}

/// Changes if the operator's container restarts, or the Lease changes hands.
fn tenure() -> String {
    let get = |what, path| {
        run(
            "kubectl",
            &["-n", "indexpipe-system", "get", what, "-o", path],
            "",
        )
        .ok()
    };
    let pods = get(
        "pods",
        "jsonpath={.items[*].metadata.name} {.items[*].status.containerStatuses[*].restartCount}",
    );
    let lease = get(
        "lease/indexpipe",
        "jsonpath={.spec.holderIdentity} {.spec.acquireTime} {.spec.leaseTransitions}",
    );
    format!("pods and restarts: {pods}; Lease: {lease}")
}

#[test]
#[ignore = "make chaos"]
fn fifty_pipelines_on_a_starved_machine_never_cost_the_lease() {
    let mut rigs = vec![Rig::alone().items(20)];
    for number in 1..50 {
        let consumers = if number < 3 { 1 } else { 0 };
        rigs.push(
            rigs[0]
                .neighbour()
                .items(20)
                .with(json!({"consumers": consumers})),
        );
    }
    let before = tenure();
    let cores = std::thread::available_parallelism().unwrap().get();
    let busy: Vec<_> = (0..cores).map(|_| occupy_a_core()).collect();
    let wait_for_all = |what, holds: fn(&Rig) -> bool| {
        within(2 * PATIENCE, what, || {
            assert_eq!(tenure(), before);
            match rigs.iter().filter(|rig| !holds(rig)).count() {
                0 => Ok(()),
                left => Err(format!("{left} are left")),
            }
        })
    };

    rigs.iter().for_each(Rig::apply);
    wait_for_all("all to capture", |rig| {
        rig.status()
            .condition("Capturing")
            .is_some_and(|found| found.is_true())
    });
    rigs.iter().for_each(Rig::delete);
    wait_for_all("all to go", |rig| rig.pipeline().is_none());
    drop(busy);
    assert_eq!(tenure(), before);
    rigs.iter().for_each(Rig::ends_clean);
}

#[test]
#[ignore = "make chaos"]
fn checks_that_take_over_five_minutes_in_all_finish() {
    // Each stays under the limit of 60 s for one statement.
    let check = |number| json!({"name": format!("slow-{number}"), "sql": "select count(*) from pg_sleep(45), items"});
    let checks: Vec<_> = (0..7).map(check).collect();
    let rig = Rig::new()
        .items(20)
        .with(json!({"verification": {"checks": checks}}));
    rig.apply();
    within(Duration::from_secs(7 * 45) + patience(), "Ready", || {
        let ready = rig
            .status()
            .condition("Ready")
            .cloned()
            .ok_or("no status")?;
        if ready.is_true() {
            Ok(())
        } else {
            Err(ready.message)
        }
    });
    assert_eq!(rig.recovered().verification.unwrap().failed_checks, [""; 0]);
}

/// A second Connect cluster, which runs until this is dropped.
struct OtherConnect;

impl OtherConnect {
    fn start() -> Self {
        stack(&["start", "other_connect"]);
        Self
    }

    fn has_connector(&self, rig: &Rig) -> bool {
        let url = format!(
            "{}/connectors/{}/config",
            env("OTHER_CONNECT_URL"),
            rig.names().connector()
        );
        within(PATIENCE, "the other cluster", || {
            match http("GET", &url, "") {
                (200, _) => Ok(true),
                (404, _) => Ok(false),
                (_, text) => Err(text),
            }
        })
    }
}

impl Drop for OtherConnect {
    fn drop(&mut self) {
        run("tests/stack/stack", &["stop", "other_connect"], "");
    }
}

#[test]
#[ignore = "make chaos"]
fn the_connector_moves_to_another_connect_cluster() {
    let other = OtherConnect::start();
    let rig = Rig::new().items(200).started();
    let writers = Writers::start(&rig.db, 1, 10, |random| {
        format!(
            "update items set price = {} where id = {}",
            random.u16(..),
            random.u8(1..=200)
        )
    });
    rig.patch(json!({"connect": {"url": env("OTHER_CONNECT_URL")}}));
    eventually("the former cluster to lose the connector", || {
        !rig.has_connector()
    });
    eventually("the other cluster to have it", || other.has_connector(&rig));
    eventually("it to hold the slot", || rig.db.is_slot_read());
    drop(writers);
    rig.step("update items set name = 'moved'");
    rig.recovered();

    rig.delete();
    rig.ends_clean();
    assert!(!other.has_connector(&rig));
}
