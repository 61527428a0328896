//! What must hold in every history. It is judged by the database's own states, and shares no code with
//! the builder.

use std::collections::BTreeSet;

use indexpipe::{
    api::OnReject,
    document::address::{Address, Route},
    verify::tally::Differences,
};
use serde_json::Value;

use crate::{
    database::{FAILING, REFUSED, SLOW, UNMAPPABLE},
    engine::Document,
    ledger::vector_of,
    transform::{CRASHING, DECLINED},
    world::World,
};

/// The document that a row should have.
pub struct Expected {
    pub route: Route,
    without_vector: String,
    /// `None` if the revision has no vectors, or the model refuses the text.
    with_vector: Option<String>,
    /// It cannot be built, or the engine refuses it.
    is_bad: bool,
    is_refused: bool,
}

impl Expected {
    pub fn json(&self) -> &str {
        self.with_vector.as_ref().unwrap_or(&self.without_vector)
    }
}

#[derive(Debug, PartialEq)]
enum Standing {
    Right,
    LacksItsVector,
    Absent,
    Wrong,
}

impl World {
    pub fn expected(&self, id: &str) -> Option<Expected> {
        let state = self.database.latest();
        let item = self
            .database
            .item(id.parse().ok()?, state)
            .filter(|item| !item.is_hidden && item.name != DECLINED)?;
        let category = self.database.category_stamp(item.category, state);
        let members = format!(
            r#""name":"{}","stamp":{},"category":{{"stamp":{category}}}"#,
            item.name, item.stamp
        );
        let is_refused = self.setup.has_vectors && item.name == REFUSED;
        let has_vector = self.setup.has_vectors && !is_refused;
        Some(Expected {
            route: item
                .shop
                .filter(|_| self.setup.is_routed)
                .map(|shop| shop.to_string()),
            with_vector: has_vector
                .then(|| format!(r#"{{{members},"vector":[{:?}]}}"#, vector_of(item.name))),
            without_vector: format!("{{{members}}}"),
            is_bad: [CRASHING, FAILING, SLOW, UNMAPPABLE].contains(&item.name),
            is_refused,
        })
    }

    fn standing(&self, id: &str, expected: Option<&Expected>) -> Standing {
        match (expected, &self.engine.copies(id)[..]) {
            (None, []) => Standing::Right,
            (Some(_), []) => Standing::Absent,
            (Some(expected), [copy])
                if copy.route == expected.route && copy.json == expected.json() =>
            {
                Standing::Right
            }
            (Some(expected), [copy])
                if copy.route == expected.route && copy.json == expected.without_vector =>
            {
                Standing::LacksItsVector
            }
            _ => Standing::Wrong,
        }
    }

    pub fn is_right(&self, id: &str) -> bool {
        self.standing(id, self.expected(id).as_ref()) == Standing::Right
    }

    /// Whether a document is listed as rejected, and has a copy that `onReject: Remove` forbids.
    pub fn awaits_removal(&self, id: &str) -> bool {
        self.setup.on_reject == OnReject::Remove
            && self.ledger.rejected.get(id).is_some()
            && self.standing(id, self.expected(id).as_ref()) == Standing::Wrong
    }

    pub fn all_ids(&self) -> BTreeSet<String> {
        self.database
            .ids()
            .map(|id| id.to_string())
            .chain(self.engine.ids().cloned())
            .collect()
    }

    /// Whether anything at all may be wrong with a document, until a sweep.
    fn is_excused(&self, id: &str) -> bool {
        self.losses > self.swept_losses
            || self.planted.contains(id)
            || self.set_aside.contains_key(id)
            || self.ledger.gaps.len() > self.swept_gaps
    }

    fn has_message_waiting(&self, id: &str) -> bool {
        let Ok(id) = id.parse() else { return false };
        self.changes
            .uncommitted()
            .chain(self.work.uncommitted())
            .any(|message| message.affects.contains(&id))
    }

    fn describe(&self, id: &str) -> String {
        let expected = self
            .expected(id)
            .map(|expected| (expected.route.clone(), expected.json().to_owned()));
        let listed = self.ledger.rejected.get(id).is_some();
        format!(
            "{id} should be {expected:?} and is {:?}; listed as rejected: {listed}",
            self.engine.copies(id)
        )
    }

    /// No offset passes work that is not durable. So if every indexer crashed now, whatever is wrong with a
    /// document would still be on record: as a message that will come again, or in the ledger.
    pub fn check_durable(&mut self, id: &str) {
        if self.is_standalone || self.is_excused(id) || self.has_message_waiting(id) {
            return;
        }
        let is_rejected = self.ledger.rejected.get(id).is_some();
        let is_on_record = match self.standing(id, self.expected(id).as_ref()) {
            Standing::Right => true,
            Standing::Absent => is_rejected || !self.is_loaded,
            Standing::LacksItsVector => {
                is_rejected
                    || self.ledger.queued.get(id).is_some()
                    || !self.is_loaded
                    || self.is_rewriting()
            }
            // Rule 9: a rejected document must not go on showing what it showed before.
            Standing::Wrong => is_rejected && self.setup.on_reject == OnReject::Keep,
        };
        if !is_on_record {
            self.fail(format!(
                "an offset has passed work that is not durable: {}",
                self.describe(id)
            ));
        }
    }

    /// A step writes a document first, and queues it for its vector second. Its own message comes again
    /// if it crashes in between, and that message names no ids.
    fn is_rewriting(&self) -> bool {
        !self.work.is_idle()
    }

    pub fn check_all_durable(&mut self) {
        for id in self.all_ids() {
            self.check_durable(&id);
        }
    }

    /// An older state never replaces a newer one whose change has been indexed.
    ///
    /// A read can be ahead of the events, and show a change whose own event is still on its way. Such a
    /// state may be replaced for a moment, until that event has the document written once more.
    pub fn check_replacement(&mut self, id: &str, replaced: Option<&Document>, json: &str) {
        let Some(replaced) = replaced.filter(|_| !self.is_standalone && !self.is_excused(id))
        else {
            return;
        };
        let stamp = |json: &str| {
            serde_json::from_str::<Value>(json).unwrap()["stamp"]
                .as_u64()
                .unwrap() as usize
        };
        let (newer, older) = (stamp(&replaced.json), stamp(json));
        if older >= newer {
            return;
        }
        let number = id.parse().unwrap();
        let is_on_its_way = self.changes.uncommitted().any(|event| event.state == newer)
            || self
                .work
                .uncommitted()
                .any(|work| work.affects.contains(&number));
        if is_on_its_way {
            self.note("a state replaced that was ahead of its event");
        } else {
            self.fail(format!(
                "an older state has replaced a newer one: {id} went from {newer} to {older}"
            ));
        }
    }

    /// A comparison never counts a change on its way, and never misses a planted difference. `planted` are
    /// the ids that were damaged before it began, and that nothing else has repaired.
    pub fn check_comparison(&mut self, found: &Differences, must_find: &BTreeSet<String>) {
        let counts = [&found.missing, &found.extra, &found.mismatched];
        let counted: BTreeSet<&String> = counts.iter().flat_map(|count| &count.examples).collect();
        if let Some(id) = counted.iter().find(|id| !self.is_excused(id)) {
            return self.fail(format!(
                "a comparison has counted a change on its way: {}; {found:?}",
                self.describe(id)
            ));
        }
        let has_every_id = counts
            .iter()
            .all(|count| count.count as usize == count.examples.len());
        match must_find.iter().find(|id| !counted.contains(id)) {
            Some(id) if has_every_id => self.fail(format!(
                "a comparison has missed a planted difference: {}",
                self.describe(id)
            )),
            None if !must_find.is_empty() => self.note("a planted difference found"),
            _ => {}
        }
    }

    /// At rest the index equals the source, and the ledger lists just the documents that cannot be right.
    pub fn check_at_rest(&mut self) {
        for id in self.all_ids() {
            let expected = self.expected(&id);
            let is_bad = expected.as_ref().is_some_and(|expected| expected.is_bad);
            let is_refused = expected
                .as_ref()
                .is_some_and(|expected| expected.is_refused);
            let standing = self.standing(&id, expected.as_ref());
            let is_right = match self.setup.on_reject {
                OnReject::Remove if is_bad => standing == Standing::Absent,
                OnReject::Keep if is_bad => true,
                _ => standing == Standing::Right,
            };
            let is_listed_rightly = self.is_standalone
                || self.ledger.rejected.get(&id).is_some() == (is_bad || is_refused);
            if !is_right || !is_listed_rightly {
                self.fail(format!(
                    "at rest the index does not equal the source: {}",
                    self.describe(&id)
                ));
            }
        }
    }

    /// Damages up to three documents that no change will touch.
    pub fn plant_differences(&mut self, quiet_ids: std::ops::Range<i64>) {
        for _ in 0..self.random.usize(1..=3) {
            let id = self.random.i64(quiet_ids.clone()).to_string();
            let Some(document) = self.engine.copies(&id).first().copied().cloned() else {
                continue;
            };
            if self.planted.contains(&id) || !self.is_right(&id) {
                continue;
            }
            let here = Address {
                id: id.clone(),
                route: document.route.clone(),
            };
            let elsewhere = ["7", "8", "9"].map(|route| Address {
                id: id.clone(),
                route: Some(route.into()),
            });
            let on_other_shard = elsewhere
                .into_iter()
                .find(|address| self.engine.shard_of(address) != self.engine.shard_of(&here));
            let copy = Some((document.json.clone(), document.version));

            let (address, content) = match (self.random.u8(..5), on_other_shard) {
                (0, _) => (here, None),
                (1, _) => (
                    Address {
                        id: format!("{id}0"),
                        ..here
                    },
                    copy,
                ),
                (2, _) => (
                    Address {
                        id: format!("no number {id}"),
                        ..here
                    },
                    copy,
                ),
                (3, Some(address)) => (address, copy),
                _ => (
                    here,
                    Some((
                        document.json.replace(r#""stamp":0}"#, r#""stamp":-1}"#),
                        document.version,
                    )),
                ),
            };
            self.log(|| format!("planted: {address:?} = {content:?}"));
            self.engine.overwrite(&address, content);
            self.planted.insert(address.id);
        }
    }
}
