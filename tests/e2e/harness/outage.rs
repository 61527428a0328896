//! One outage of the operator, shared by several pipelines. A restart needs the stack alone, so it is costly.

use std::{
    rc::Rc,
    sync::mpsc::{Receiver, Sender, channel},
};

use super::*;

/// A name, and steps that call `Outage::during` once.
pub type Scenario = (&'static str, fn(Rig, Outage));

pub struct Outage {
    waiting: Sender<()>,
    go_on: Receiver<()>,
}

impl Outage {
    /// Takes these steps while no operator runs, and returns when one runs again.
    pub fn during(self, steps: impl FnOnce()) {
        self.wait_for_the_others();
        steps();
        self.wait_for_the_others();
    }

    fn wait_for_the_others(&self) {
        self.waiting.send(()).unwrap();
        self.go_on.recv().unwrap();
    }
}

/// Runs the scenarios side by side, and ends their outage with `start`. One that fails does not stop the others.
pub fn share_an_outage(scenarios: &[Scenario], start: fn()) {
    let _alone = rig::STACK.write();
    let test = std::thread::current().name().unwrap().to_owned();
    let mut threads = Vec::new();
    let mut channels = Vec::new();
    for &(name, steps) in scenarios {
        let (waiting, is_waiting) = channel();
        let (let_go_on, go_on) = channel();
        let thread = std::thread::Builder::new().name(format!("{test}: {name}"));
        let run = move || {
            steps(
                Rig::create(Server::shared(), Rc::new(())),
                Outage { waiting, go_on },
            )
        };
        threads.push((name, thread.spawn(run).unwrap()));
        channels.push((is_waiting, let_go_on));
    }
    // A scenario that has failed has closed its channels, so it holds up no one.
    for change in [stop_operator, start] {
        for (is_waiting, _) in &channels {
            is_waiting.recv().ok();
        }
        change();
        for (_, let_go_on) in &channels {
            let_go_on.send(()).ok();
        }
    }
    let mut failed = Vec::new();
    for (name, thread) in threads {
        if thread.join().is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "these scenarios failed: {failed:?}");
}

fn kubectl(arguments: &[&str]) -> String {
    run(
        "kubectl",
        &[&["-n", "indexpipe-system"], arguments].concat(),
        "",
    )
    .ok()
}

fn stop_operator() {
    kubectl(&["scale", "deployment/indexpipe", "--replicas=0"]);
    eventually("the operator to end", || {
        kubectl(&["get", "pods", "-o", "name"]).is_empty()
    });
}

pub fn start_operator() {
    kubectl(&["scale", "deployment/indexpipe", "--replicas=1"]);
    operator();
}

/// A name, and its steps.
pub type Steps = (&'static str, fn(Rig));

/// Runs the scenarios side by side, and alone with the stack, between `set_up(true)` and `set_up(false)`.
pub fn share_a_setup(scenarios: &[Steps], set_up: fn(bool)) {
    let _alone = rig::STACK.write();
    let test = std::thread::current().name().unwrap().to_owned();
    set_up(true);
    let spawn = |&(name, steps): &Steps| {
        let thread = std::thread::Builder::new().name(format!("{test}: {name}"));
        (
            name,
            thread
                .spawn(move || steps(Rig::create(Server::shared(), Rc::new(()))))
                .unwrap(),
        )
    };
    let threads: Vec<_> = scenarios.iter().map(spawn).collect();
    let failed: Vec<_> = threads
        .into_iter()
        .filter_map(|(name, thread)| thread.join().err().map(|_| name))
        .collect();
    set_up(false);
    assert!(failed.is_empty(), "these scenarios failed: {failed:?}");
}
