//! The application: connections that keep writing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::JoinHandle,
};

use fastrand::Rng;

use super::*;

/// Stops when dropped.
pub struct Writers {
    stop: Arc<AtomicBool>,
    commits: Arc<AtomicU64>,
    threads: Vec<JoinHandle<()>>,
}

impl Writers {
    /// A statement that fails, as in a deadlock or an outage, is skipped.
    pub fn start(
        db: &Db,
        connections: u32,
        per_second: u32,
        statement: impl Fn(&mut Rng) -> String + Send + Sync + 'static,
    ) -> Self {
        let (stop, commits, statement) = (
            Arc::new(AtomicBool::new(false)),
            Arc::new(AtomicU64::new(0)),
            Arc::new(statement),
        );
        let spawn = |seed: u32| {
            let (db, stop, commits, statement) = (
                db.another(),
                stop.clone(),
                commits.clone(),
                statement.clone(),
            );
            std::thread::spawn(move || {
                let (mut random, mut due) = (Rng::with_seed(seed.into()), Instant::now());
                while !stop.load(Relaxed) {
                    if db.try_rows(&statement(&mut random)).is_ok() {
                        commits.fetch_add(1, Relaxed);
                    }
                    due = due.max(Instant::now() - Duration::from_secs(1))
                        + Duration::from_secs(connections.into()) / per_second;
                    std::thread::sleep(due.saturating_duration_since(Instant::now()));
                }
            })
        };
        Self {
            threads: (0..connections).map(spawn).collect(),
            stop,
            commits,
        }
    }

    pub fn commits(&self) -> u64 {
        self.commits.load(Relaxed)
    }

    pub fn wait_for_more(&self, commits: u64) {
        let goal = self.commits() + commits;
        eventually("more commits", || self.commits() >= goal);
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.threads
            .drain(..)
            .for_each(|thread| thread.join().unwrap());
    }
}
