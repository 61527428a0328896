//! What a revision that lags is waiting for, when nothing has failed.

use std::time::Duration;

use crate::{
    api::Span,
    operator::model::View,
    protocol::{
        records::{IndexerLoop, TimeSpent},
        state::Revision,
    },
};

/// A service that needs this long for each document of a batch is struggling. One with room takes a tenth of it.
const SLOW_MILLIS_PER_DOCUMENT: u64 = 1;
/// A marker normally takes a fraction of this to reach Kafka.
const LATE_MARKER: Duration = Duration::from_secs(1);
/// An indexer's word that it is busy takes up to this long to get here.
const REPORTED_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Signs {
    /// How much of the lag has passed before Kafka, and how much in it.
    pub before_kafka: Duration,
    pub in_kafka: Duration,
    /// The rest is about the topic that holds up the oldest marker, and the loops that read it.
    pub waiting_partitions: usize,
    pub partitions: usize,
    /// One for each loop that is busy.
    pub efforts: Vec<TimeSpent>,
    pub is_engine_queueing: bool,
}

#[derive(Debug, PartialEq)]
pub enum Bottleneck {
    Connector,
    Database {
        percent: u64,
    },
    Engine {
        percent: u64,
    },
    /// They are busy, and waiting messages could go to further ones.
    TooFewIndexers,
    /// They are busy, each with a partition to itself.
    BusyIndexers,
    /// Messages wait, and none says that it is busy.
    SilentIndexers,
    /// The same, but it is too soon for that to mean anything.
    NotYetKnown,
    /// No message waits anywhere.
    Refresh,
}

impl Signs {
    pub fn of(view: View, revision: &Revision) -> Self {
        let oldest = view
            .memory
            .followers
            .get(&revision.id)
            .and_then(|follower| follower.checkpoints.front());
        let lane = if oldest.is_some_and(|checkpoint| checkpoint.work.is_some()) {
            IndexerLoop::Work
        } else {
            IndexerLoop::Changes
        };
        let offsets = view.offsets(revision).map(|all| {
            if lane == IndexerLoop::Work {
                &all.work
            } else {
                &all.changes
            }
        });
        let news = view.news(revision).cloned().unwrap_or_default();
        let arrival = view
            .markers()
            .and_then(|markers| markers.last_arrival.as_ref());
        let in_kafka = oldest
            .zip(arrival)
            .map(|(oldest, last)| last.sent_at.duration_since(oldest.sent_at));
        Self {
            before_kafka: view
                .silence()
                .max(view.unconfirmed_for().unwrap_or_default()),
            in_kafka: in_kafka.unwrap_or_default().unsigned_abs(),
            waiting_partitions: offsets.map_or(0, |offsets| {
                offsets.backlogs().filter(|backlog| *backlog > 0).count()
            }),
            partitions: offsets.map_or(0, |offsets| offsets.end.len()),
            efforts: news
                .efforts
                .into_iter()
                .filter(|(of, _)| *of == lane)
                .map(|(_, effort)| effort)
                .collect(),
            is_engine_queueing: news.is_engine_queueing,
        }
    }

    pub fn bottleneck(&self, consumers: usize) -> Bottleneck {
        if self.before_kafka > self.in_kafka.max(LATE_MARKER) {
            return Bottleneck::Connector;
        }
        let sum = |part: fn(&TimeSpent) -> u64| self.efforts.iter().map(part).sum::<u64>();
        let (database, engine) = (
            sum(|effort| effort.database_millis),
            sum(|effort| effort.engine_millis),
        );
        let percent = |millis: u64| 100 * millis / sum(TimeSpent::millis).max(1);
        let is_slow =
            |millis: u64| millis > SLOW_MILLIS_PER_DOCUMENT * sum(|effort| effort.documents);
        if percent(database) >= 50 && is_slow(database) {
            Bottleneck::Database {
                percent: percent(database),
            }
        } else if percent(engine) >= 50 && (is_slow(engine) || self.is_engine_queueing) {
            Bottleneck::Engine {
                percent: percent(engine),
            }
        } else if self.waiting_partitions == 0 {
            Bottleneck::Refresh
        } else if self.efforts.is_empty() && self.in_kafka < REPORTED_WITHIN {
            Bottleneck::NotYetKnown
        } else if self.efforts.is_empty() {
            Bottleneck::SilentIndexers
        } else if self.waiting_partitions > self.efforts.len() && consumers < self.partitions {
            Bottleneck::TooFewIndexers
        } else {
            Bottleneck::BusyIndexers
        }
    }
}

/// The cause and the fix.
pub fn explain(view: View, revision: &Revision) -> String {
    let signs = Signs::of(view, revision);
    let Signs {
        waiting_partitions,
        partitions,
        ..
    } = signs;
    let roughly = |percent: u64| percent / 10 * 10;
    match signs.bottleneck(view.spec().consumers as usize) {
        Bottleneck::Connector => format!(
            "The bottleneck is the connector: changes take {} to reach Kafka. Look for a large transaction, and at the \
             CPU and the log of Kafka Connect.",
            Span::rounded(signs.before_kafka)
        ),
        Bottleneck::Database { percent } => format!(
            "The bottleneck is the database: reading from it takes {}% of the time. Look at its load, and for a \
             slow expression or a join with no index.",
            roughly(percent)
        ),
        Bottleneck::Engine { percent } => format!(
            "The bottleneck is the search engine: waiting for it takes {}% of the time. Look at its write queue, CPU and \
             disks, or give it more nodes and shards.",
            roughly(percent)
        ),
        Bottleneck::TooFewIndexers => format!(
            "The bottleneck is the indexers: they are busy, and get prompt answers. Raise consumers, up to {partitions}."
        ),
        Bottleneck::BusyIndexers if waiting_partitions == partitions => format!(
            "The bottleneck is the indexers, and each of the {partitions} partitions has one already. Give them more \
             CPU, or raise kafka.partitions to make room for more."
        ),
        Bottleneck::BusyIndexers => format!(
            "The bottleneck is the indexers of {waiting_partitions} of the {partitions} partitions, and one partition \
             cannot be shared. Give them more CPU."
        ),
        Bottleneck::SilentIndexers => format!(
            "The bottleneck is the indexers: messages wait, and none reports being busy. Check the pods and the logs of \
             Deployment {}.",
            view.names.indexer(&revision.id)
        ),
        Bottleneck::NotYetKnown => {
            "The indexers have yet to report what they wait for. Look again in a few seconds."
                .into()
        }
        Bottleneck::Refresh => format!(
            "Nothing waits. Lag counts the refresh interval, {}, and up to 5s between markers: keep cutover.maxLag above \
             their sum.",
            Span(view.refresh_interval())
        ),
    }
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
