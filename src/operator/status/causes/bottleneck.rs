//! Finds out what a revision that lags is waiting for, when nothing has failed.
//!
//! The markers show whether the time is lost before Kafka or after it. After Kafka, the indexers'
//! health reports show whether it is lost in the database, the transform, the search engine or the
//! indexers.

use std::time::Duration;

use crate::{
    api::Span,
    operator::model::{Checkpoint, View},
    protocol::{
        records::{IndexerLoop, TimeSpent},
        state::Revision,
    },
};

/// A service that needs this long for each document of a batch is struggling. A service with room
/// to spare takes a tenth of this time.
const SLOW_MILLIS_PER_DOCUMENT: u64 = 1;
/// A service is the bottleneck only if the indexers wait for it for this share of their time.
const DOMINANT_PERCENT: u64 = 50;
/// A marker normally takes a fraction of this time to reach Kafka.
const LATE_MARKER: Duration = Duration::from_secs(1);
/// An indexer's report that it is busy takes up to this long to reach the operator.
const REPORTED_WITHIN: Duration = Duration::from_secs(10);

/// Names the bottleneck of a revision that lags, and the fix.
pub fn explain(view: View, revision: &Revision) -> String {
    let signs = Signs::of(view, revision);
    let waiting_partitions = signs.waiting_partitions;
    let partitions = signs.partitions;

    match signs.bottleneck(view.spec().consumers as usize) {
        Bottleneck::Connector => format!(
            "The bottleneck is the connector: changes take {} to reach Kafka. Look for a large \
             transaction, and at the CPU and the log of Kafka Connect.",
            Span::rounded(signs.before_kafka)
        ),
        Bottleneck::Clock => format!(
            "The bottleneck is the search for the rows whose time has come, which pauses the \
             longer the slower it is. Create the indexes that `indexpipe sql` prints, and check \
             the pods of Deployment {}.",
            view.names.indexer(&revision.id)
        ),
        Bottleneck::Database { percent } => format!(
            "The bottleneck is the database: reading from it takes {}% of the time. Look at its \
             load, and for a slow expression or a join with no index.",
            round_down_to_tens(percent)
        ),
        Bottleneck::Engine { percent } => format!(
            "The bottleneck is the search engine: waiting for it takes {}% of the time. Look at \
             its write queue, CPU and disks, or give it more nodes and shards.",
            round_down_to_tens(percent)
        ),
        Bottleneck::Transform { percent } => format!(
            "The bottleneck is the transform: waiting for it takes {}% of the time. Look at its \
             load and its queries, or raise transform.concurrency or transform.documentsPerSecond.",
            round_down_to_tens(percent)
        ),
        Bottleneck::TooFewIndexers => format!(
            "The bottleneck is the indexers: they are busy, and get prompt answers. Raise \
             consumers, up to {partitions}."
        ),
        Bottleneck::BusyIndexers if waiting_partitions == partitions => format!(
            "The bottleneck is the indexers, and each of the {partitions} partitions has one \
             already. Give them more CPU, or raise kafka.partitions to make room for more."
        ),
        Bottleneck::BusyIndexers => format!(
            "The bottleneck is the indexers of {waiting_partitions} of the {partitions} \
             partitions, and one partition cannot be shared. Give them more CPU."
        ),
        Bottleneck::SilentIndexers => format!(
            "The bottleneck is the indexers: messages wait, and none reports being busy. Check \
             the pods and the logs of Deployment {}.",
            view.names.indexer(&revision.id)
        ),
        Bottleneck::NotYetKnown => {
            "The indexers have yet to report what they wait for. Look again in a few seconds."
                .into()
        }
        Bottleneck::Refresh => format!(
            "Nothing waits. Lag counts the refresh interval, {}, and up to 5s between markers: \
             keep cutover.maxLag above their sum.",
            Span(view.refresh_interval())
        ),
    }
}

#[derive(Debug, PartialEq)]
enum Bottleneck {
    Connector,
    /// The changes are indexed, and the clock's watermark is behind.
    Clock,
    /// The indexers wait for the database for this share of their time.
    Database {
        percent: u64,
    },
    /// The indexers wait for the search engine for this share of their time.
    Engine {
        percent: u64,
    },
    /// The indexers wait for the transform for this share of their time.
    Transform {
        percent: u64,
    },
    /// The indexers are busy, and waiting messages could go to further indexers.
    TooFewIndexers,
    /// The indexers are busy, and each has a partition to itself.
    BusyIndexers,
    /// Messages wait, and no indexer says that it is busy.
    SilentIndexers,
    /// Messages wait, and it is too soon for an indexer to have said that it is busy.
    NotYetKnown,
    /// No message waits anywhere.
    Refresh,
}

/// The figures from which the bottleneck is judged. The partitions and the efforts are those of the
/// topic that holds up the oldest marker.
#[derive(Clone, Debug, Default)]
struct Signs {
    /// How much of the lag has passed before Kafka.
    before_kafka: Duration,
    /// How much of the lag has passed in Kafka.
    in_kafka: Duration,
    /// The number of partitions in which messages wait.
    waiting_partitions: usize,
    partitions: usize,
    /// How each busy loop that reads the topic spends its time.
    efforts: Vec<TimeSpent>,
    is_engine_queueing: bool,
    /// Whether the oldest marker waits for nothing but the clock's watermark.
    waits_for_clock: bool,
}

impl Signs {
    fn of(view: View, revision: &Revision) -> Self {
        let follower = view.memory.stream_progress.get(&revision.id);
        let oldest = follower.and_then(|follower| follower.checkpoints.front());
        // A checkpoint has offsets in the work topic once it is through the changes topic.
        let slow_loop = match oldest {
            Some(checkpoint) if checkpoint.work.is_some() => IndexerLoop::Work,
            _ => IndexerLoop::Changes,
        };

        let unconfirmed_for = view.unconfirmed_for().unwrap_or_default();
        let mut signs = Self {
            before_kafka: view.marker_silence().max(unconfirmed_for),
            in_kafka: time_in_kafka(view, oldest).unwrap_or_default(),
            ..Self::default()
        };

        if let Some(groups) = view.offsets(revision) {
            let offsets = if slow_loop == IndexerLoop::Work {
                &groups.work
            } else {
                &groups.changes
            };
            signs.waiting_partitions = offsets.backlogs().filter(|backlog| *backlog > 0).count();
            signs.partitions = offsets.end.len();
            signs.waits_for_clock = oldest.is_some_and(|checkpoint| {
                groups.changes.has_passed(&checkpoint.changes) && groups.clock < checkpoint.clock
            });
        }

        if let Some(reports) = view.indexer_reports(revision) {
            for (indexer_loop, effort) in &reports.time_spent {
                if *indexer_loop == slow_loop {
                    signs.efforts.push(*effort);
                }
            }
            signs.is_engine_queueing = reports.is_engine_queueing;
        }
        signs
    }

    fn bottleneck(&self, consumers: usize) -> Bottleneck {
        if self.before_kafka > self.in_kafka.max(LATE_MARKER) {
            return Bottleneck::Connector;
        }
        if self.waits_for_clock && self.in_kafka > LATE_MARKER {
            return Bottleneck::Clock;
        }
        if let Some(service) = self.struggling_service() {
            return service;
        }
        if self.waiting_partitions == 0 {
            return Bottleneck::Refresh;
        }

        let busy_loops = self.efforts.len();
        if busy_loops == 0 && self.in_kafka < REPORTED_WITHIN {
            Bottleneck::NotYetKnown
        } else if busy_loops == 0 {
            Bottleneck::SilentIndexers
        } else if self.waiting_partitions > busy_loops && consumers < self.partitions {
            Bottleneck::TooFewIndexers
        } else {
            Bottleneck::BusyIndexers
        }
    }

    /// Returns the database, the transform or the search engine, if it is slow and takes most of the
    /// indexers' time.
    fn struggling_service(&self) -> Option<Bottleneck> {
        let total_millis = self.sum(TimeSpent::millis).max(1);
        let slow_millis = SLOW_MILLIS_PER_DOCUMENT * self.sum(|effort| effort.documents);

        let database_millis = self.sum(|effort| effort.database_millis);
        let percent = 100 * database_millis / total_millis;
        if percent >= DOMINANT_PERCENT && database_millis > slow_millis {
            return Some(Bottleneck::Database { percent });
        }

        let percent = 100 * self.sum(|effort| effort.transform_millis) / total_millis;
        if percent >= DOMINANT_PERCENT {
            return Some(Bottleneck::Transform { percent });
        }

        let engine_millis = self.sum(|effort| effort.engine_millis);
        let percent = 100 * engine_millis / total_millis;
        if percent >= DOMINANT_PERCENT && (engine_millis > slow_millis || self.is_engine_queueing) {
            return Some(Bottleneck::Engine { percent });
        }
        None
    }

    /// Adds up one figure over all the busy loops.
    fn sum(&self, figure: fn(&TimeSpent) -> u64) -> u64 {
        self.efforts.iter().map(figure).sum()
    }
}

/// Returns the time between the oldest marker that is not through and the last one that has
/// arrived.
fn time_in_kafka(view: View, oldest: Option<&Checkpoint>) -> Option<Duration> {
    let last_arrival = view.markers()?.last_arrival.as_ref()?;
    let between = last_arrival.sent_at.duration_since(oldest?.sent_at);
    Some(between.unsigned_abs())
}

fn round_down_to_tens(percent: u64) -> u64 {
    percent / 10 * 10
}

#[cfg(test)]
mod tests {
    use super::{Bottleneck::*, *};

    fn busy(
        indexers: usize,
        [computing_millis, database_millis, engine_millis, documents]: [u64; 4],
    ) -> Signs {
        let effort = TimeSpent {
            computing_millis,
            database_millis,
            engine_millis,
            transform_millis: 0,
            documents,
        };
        let in_kafka = Duration::from_secs(60);
        Signs {
            in_kafka,
            waiting_partitions: 12,
            partitions: 12,
            efforts: vec![effort; indexers],
            ..Signs::default()
        }
    }

    #[test]
    fn each_cause_is_told_from_the_others() {
        let prompt = || busy(2, [500, 1500, 4000, 50_000]);
        for (signs, consumers, cause) in [
            (busy(2, [10, 5700, 290, 400]), 2, Database { percent: 95 }),
            (busy(2, [0, 0, 6000, 0]), 2, Engine { percent: 100 }),
            (
                Signs {
                    is_engine_queueing: true,
                    ..prompt()
                },
                2,
                Engine { percent: 66 },
            ),
            (
                Signs {
                    before_kafka: Duration::from_secs(61),
                    ..prompt()
                },
                2,
                Connector,
            ),
            (
                Signs {
                    before_kafka: Duration::from_secs(3),
                    ..prompt()
                },
                2,
                TooFewIndexers,
            ),
            (busy(2, [5000, 500, 500, 100]), 2, TooFewIndexers),
            (busy(12, [500, 1500, 4000, 50_000]), 12, BusyIndexers),
            (
                Signs {
                    waiting_partitions: 2,
                    ..prompt()
                },
                2,
                BusyIndexers,
            ),
            (busy(0, [0; 4]), 2, SilentIndexers),
            (
                Signs {
                    in_kafka: Duration::from_secs(5),
                    ..busy(0, [0; 4])
                },
                2,
                NotYetKnown,
            ),
            (Signs::default(), 2, Refresh),
        ] {
            assert_eq!(signs.bottleneck(consumers), cause, "{signs:?}");
        }
    }

    #[test]
    fn a_transform_that_takes_most_of_the_time_is_the_bottleneck() {
        let mut signs = busy(1, [100, 500, 400, 300]);
        signs.efforts[0].transform_millis = 9000;
        assert_eq!(signs.bottleneck(1), Transform { percent: 90 });
    }

    #[test]
    fn more_consumers_are_advised_only_where_one_would_get_work_and_no_service_struggles() {
        let (mut random, mut advised) = (fastrand::Rng::with_seed(15), 0);
        for _ in 0..20_000 {
            let (consumers, figures) = (
                random.usize(1..16),
                [3000, 3000, 3000, 5000].map(|most| random.u64(..most)),
            );
            let signs = Signs {
                waiting_partitions: random.usize(..=12),
                ..busy(random.usize(..=consumers), figures)
            };
            if signs.bottleneck(consumers) == TooFewIndexers {
                let [computing, database, engine, documents] = figures;
                let struggles = |service: u64, rest: u64| service >= rest && service > documents;
                assert!(
                    !struggles(database, computing + engine)
                        && !struggles(engine, computing + database)
                );
                assert!(
                    consumers < 12 && (1..signs.waiting_partitions).contains(&signs.efforts.len())
                );
                advised += 1;
            }
        }
        assert!(advised > 1000);
    }
}
