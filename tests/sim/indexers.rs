//! The indexers' pods.

use std::ops::Range;

use indexpipe::{
    api::RevisionId,
    document::key::{Key, KeyRange},
    document::version::Version,
    protocol::{
        records::{ForeignVersion, GapNote, StepOutcome},
        spot_check::SpotCheckOutcome,
        work::{ComparisonRules, Step, Work},
    },
    verify::tally::Side,
};

use crate::{
    spec::Table,
    world::{Index, Message, Pod, ROWS, StoredDocument, Suspect, Uri, World},
};

pub fn key(id: usize) -> Option<Key> {
    Key::new([Some(id.to_string())])
}

/// The first id after a key.
pub fn id_after(key: &Option<Key>) -> Option<usize> {
    key.as_ref()
        .map(|key| key.id().parse::<usize>().unwrap() + 1)
}

fn ids(range: &KeyRange) -> Range<usize> {
    id_after(&range.after).unwrap_or(0)..id_after(&range.until).unwrap_or(ROWS)
}

pub fn connection(uri: Uri) -> String {
    format!("{}/{}/{}", uri.database, uri.is_stale_clone, uri.spelling)
}

pub fn tick(world: &mut World) {
    for (revision, pod) in world.kubernetes.pods.clone() {
        if pod.is_stopping && world.random.bool() {
            world.kubernetes.pods.remove(&revision);
            continue;
        }
        let mut indexer = Indexer {
            index: world.names.index(&revision),
            revision,
            pod,
            world,
        };
        if indexer.can_work() && !indexer.world.one_in(6) {
            indexer.follow_changes();
        }
        if indexer.can_work() && !indexer.world.one_in(6) {
            indexer.take_work();
        }
    }
}

struct Indexer<'a> {
    world: &'a mut World,
    revision: RevisionId,
    index: String,
    pod: Pod,
}

impl Indexer<'_> {
    fn can_work(&self) -> bool {
        let world = &*self.world;
        let has_consumers = world.kubernetes.pipeline.spec.consumers > 0;
        let reaches_services = !world.kafka.is_down
            && !world.engine.is_down
            && !world.engine.lacks_shards
            && world.has_ledger();
        has_consumers && reaches_services && self.can_read() && self.can_write()
    }

    /// Says whether the pod gets tickets that it may use, and its tables fit its plan.
    fn can_read(&self) -> bool {
        let world = &*self.world;
        let database = self.pod.uri.database;
        let site = world.site(database);
        let believed = world.engine.ledger.lineages.get(self.revision.as_str());
        let is_believed = believed.is_some_and(|believed| believed.is_same_server(&site.lineage));
        let lacks_identity =
            self.pod.has_tags && world.databases[database].lacks_identity[Table::Tags as usize];
        world.gives_tickets(database)
            && site.id.is(&self.pod.source)
            && is_believed
            && !lacks_identity
    }

    fn can_write(&self) -> bool {
        let write_alias = self.world.names.write_alias(&self.revision);
        let index = self.world.engine.indices.get(&self.index);
        index.is_some_and(|index| index.info.aliases.contains_key(&write_alias))
    }

    fn index(&mut self) -> &mut Index {
        self.world.engine.indices.get_mut(&self.index).unwrap()
    }

    fn receive(&mut self, topic: String, group: String) -> Vec<Message> {
        let Some(topic) = self.world.kafka.topics.get(&topic) else {
            return Vec::new();
        };
        let committed = self
            .world
            .kafka
            .committed
            .insert(group, topic.messages.len())
            .unwrap_or(0);
        if committed < topic.start {
            let note = GapNote {
                noticed_at: self.world.now,
                cause: "Kafka removed messages".into(),
            };
            self.world
                .engine
                .ledger
                .gaps
                .insert(self.revision.to_string(), note);
        }
        topic.messages[committed.max(topic.start)..].to_vec()
    }

    fn follow_changes(&mut self) {
        // It waits to see transactions that its copy never gets.
        if self.pod.uri.is_stale_clone {
            return;
        }
        for message in self.receive(
            self.world.names.changes_topic(),
            self.world.names.changes_group(&self.revision),
        ) {
            if let Message::Row(table, id) = message
                && (table == Table::Items || self.pod.has_tags)
            {
                self.rebuild(id);
            }
        }
    }

    fn expected(&self, id: usize) -> Option<[u32; 2]> {
        self.world
            .expected(self.pod.uri.database, self.pod.has_tags, id)
    }

    fn rebuild(&mut self, id: usize) {
        let content = self.expected(id);
        let mut version = self.world.take_ticket(self.pod.uri.database);

        // A version that a new ticket does not beat is no ticket, and is written over.
        let stored = self.index().documents[id].version;
        if stored >= version {
            version = stored + 1;
            let note = ForeignVersion {
                noticed_at: self.world.now,
                version: Version(stored),
            };
            let ledger = &mut self.world.engine.ledger;
            ledger
                .foreign_versions
                .insert(self.revision.to_string(), note);
        }
        self.index().write(id, content, version);
    }

    fn take_work(&mut self) {
        for message in self.receive(
            self.world.names.work_topic(&self.revision),
            self.world.names.work_group(&self.revision),
        ) {
            let Message::Work(Work::Step { run, step, rules }) = message else {
                continue;
            };
            let mut outcome = StepOutcome {
                connection: connection(self.pod.uri),
                ..StepOutcome::default()
            };
            // Its writes lose to all others, and in the worst case it finds nothing amiss.
            if !self.pod.uri.is_stale_clone {
                let suspects = self.take_step(&step, &rules, &mut outcome);
                outcome.has_suspects = !suspects.is_empty();
                self.world
                    .engine
                    .ledger
                    .suspects
                    .insert(step.id(&run), suspects);
            }
            self.world
                .engine
                .ledger
                .outcomes
                .insert(step.id(&run), outcome);
        }
    }

    /// Gives the suspects.
    fn take_step(
        &mut self,
        step: &Step,
        rules: &ComparisonRules,
        outcome: &mut StepOutcome,
    ) -> Vec<Suspect> {
        let mut compared = Vec::new();
        match step {
            Step::Load(range) => ids(range).for_each(|id| self.rebuild(id)),
            Step::Compare(range) => {
                let is_left_to_a_scan = |stored: &StoredDocument| {
                    rules.values_by_scan
                        && stored.content.is_some()
                        && stored.sequence <= rules.scanned_to.0[0]
                };
                for id in ids(range) {
                    let stored = &mut self.index().documents[id];
                    stored.was_compared |= !is_left_to_a_scan(stored);
                    compared.extend(self.expected(id).map(|_| id));
                }
                let found = compared
                    .iter()
                    .filter(|&&id| self.index().documents[id].content.is_some())
                    .count();
                outcome.found.insert(Side::Own, found as i64);
                let is_own = |live: &&String| {
                    self.world
                        .engine
                        .indices
                        .get(*live)
                        .is_some_and(|index| index.origin.is_some())
                };
                if let Some(live) = rules.live_index.as_ref().filter(is_own) {
                    outcome.tally.live = self.world.differences(
                        live,
                        self.pod.uri.database,
                        self.pod.has_tags,
                        ids(range),
                    );
                }
                outcome.rows = compared.len() as i64;
                outcome.tally.checked = outcome.rows;
                compared.retain(|&id| !is_left_to_a_scan(&self.index().documents[id]));
            }
            Step::SpotCheck(check) => {
                // A sample of so small an index would be all of it, and would hide a whole check
                // that never comes.
                if check.is_whole {
                    compared.extend(0..ROWS);
                }
                compared.extend(check.again.iter().map(|id| id.parse::<usize>().unwrap()));
                outcome.tally.checked = compared.len() as i64;
                outcome.spot_check = Some(SpotCheckOutcome::default());
            }
            Step::Scan {
                side: Side::Live, ..
            } => {}
            Step::Scan {
                span: indexpipe::protocol::scan::ScanSpan { after, until, .. },
                values,
                ..
            } => {
                for id in 0..ROWS {
                    let stored = self.index().documents[id];
                    let is_in_window = stored.content.is_some()
                        && *after < stored.sequence
                        && stored.sequence <= *until;
                    if is_in_window && (*values || self.expected(id).is_none()) {
                        self.index().documents[id].was_compared |= rules.values_by_scan;
                        compared.push(id);
                    }
                }
            }
            Step::Confirm(step) => {
                let suspects = self.world.engine.ledger.suspects.get(step).cloned();
                let mut waiting = Vec::new();
                for suspect in suspects.unwrap_or_default() {
                    if suspect.has_outlasted_a_marker {
                        self.confirm(suspect.id, suspect.sequence, rules, outcome);
                    } else if self.index().documents[suspect.id].sequence == suspect.sequence {
                        waiting.push(Suspect {
                            has_outlasted_a_marker: true,
                            ..suspect
                        });
                    }
                }
                return waiting;
            }
        }
        let stored = compared
            .iter()
            .map(|&id| self.world.engine.indices[&self.index].documents[id]);
        if let Some(highest) = stored
            .filter(|stored| stored.content.is_some())
            .map(|stored| stored.version)
            .max()
        {
            outcome.tally.versions_ahead |= highest > self.world.take_ticket(self.pod.uri.database);
        }
        compared.retain(|&id| self.expected(id) != self.index().documents[id].content);
        compared
            .into_iter()
            .map(|id| Suspect {
                id,
                sequence: self.index().documents[id].sequence,
                has_outlasted_a_marker: false,
            })
            .collect()
    }

    fn confirm(
        &mut self,
        id: usize,
        sequence: i64,
        rules: &ComparisonRules,
        outcome: &mut StepOutcome,
    ) {
        let stored = self.index().documents[id];
        if stored.sequence != sequence {
            return;
        }
        outcome.tally.own.mismatched.count += 1;
        outcome.tally.own.mismatched.examples.push(id.to_string());
        outcome.tally.versions_ahead |=
            stored.version > self.world.take_ticket(self.pod.uri.database);
        self.index().documents[id].was_found_wrong = true;
        if rules.repair {
            self.rebuild(id);
        }
    }
}
