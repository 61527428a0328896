//! Where the CPU goes, by process.

use std::collections::BTreeMap;

use crate::harness::Db;

/// A word of the command line, and the name that it goes by.
const KNOWN: [(&str, &str); 12] = [
    ("ConnectDistributed", "Connect"),
    ("kafka.Kafka", "Kafka"),
    ("search.bootstrap", "engine"),
    ("indexpipe\0indexer", "indexers"),
    ("indexpipe\0operator", "operator"),
    ("postgres: ", "PostgreSQL"),
    ("mysqld\0", "MySQL"),
    ("kube-", "Kubernetes"),
    ("etcd\0", "Kubernetes"),
    ("bin/flusso", "peer"),
    ("bin/pgsync", "peer"),
    ("--nocapture", "benchmark"),
];

pub type Seconds = BTreeMap<&'static str, f64>;

/// Seconds used so far, by process id.
pub struct Cpu(BTreeMap<String, (&'static str, f64)>);

impl Cpu {
    pub fn now() -> Self {
        let used = |entry: std::fs::DirEntry| {
            let read = |file| std::fs::read_to_string(entry.path().join(file)).ok();
            let (command, stat) = (read("cmdline")?, read("stat")?);
            let (_, name) = KNOWN.iter().find(|(word, _)| command.contains(word))?;
            let ticks = stat
                .rsplit_once(')')?
                .1
                .split_whitespace()
                .skip(11)
                .take(2)
                .filter_map(|ticks| ticks.parse::<f64>().ok());
            Some((
                entry
                    .file_name()
                    .into_string()
                    .ok()
                    .filter(|pid| pid.parse::<u32>().is_ok())?,
                (*name, ticks.sum::<f64>() / 100.0),
            ))
        };
        Self(
            std::fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .filter_map(used)
                .collect(),
        )
    }

    fn seconds_of(&self, counts: impl Fn(&String) -> bool) -> Seconds {
        let mut seconds = Seconds::new();
        for (pid, (name, used)) in Self::now().0.into_iter().filter(|(pid, _)| counts(pid)) {
            *seconds.entry(name).or_default() +=
                used - self.0.get(&pid).map_or(0.0, |(_, before)| *before);
        }
        seconds
    }

    pub fn seconds(&self) -> Seconds {
        self.seconds_of(|_| true)
    }

    /// Of the open sessions whose application's name begins so.
    pub fn seconds_in_sessions(&self, db: &Db, application: &str) -> f64 {
        let pids = db.run(&format!(
            "select pid from pg_stat_activity where application_name ^@ '{application}'"
        ));
        self.seconds_of(|pid| pids.contains(pid)).values().sum()
    }

    pub fn since(&self) -> String {
        let notable = self.seconds().into_iter().filter(|(_, used)| *used >= 0.05);
        let parts: Vec<_> = notable
            .map(|(name, used)| format!("{name} {used:.1}"))
            .collect();
        format!("CPU seconds: {}", parts.join(", "))
    }
}
