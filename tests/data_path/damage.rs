//! Damage with no cause, which leaves no sign anywhere. Only a spot check can find it.

use std::collections::BTreeSet;

use indexpipe::document::address::Address;
use tokio::time::Instant;

use crate::world::World;

pub const UNDONE_DELETE: &str = "a delete undone by a late write";

impl World {
    /// Has something unknown happen to an item's document, or to the next event.
    pub fn do_damage(&mut self, item: i64) {
        let id = item.to_string();
        let copy = self.engine.copies(&id).first().copied().cloned();
        let address = Address {
            id: id.clone(),
            route: copy.as_ref().and_then(|copy| copy.route.clone()),
        };
        let wrong = r#"{"name":"damaged","stamp":0,"category":{"stamp":0}}"#.to_owned();
        // Many writes lift the version above the tickets, for a while or for good.
        let times = [1, 1, 3, 40, 100_000][self.random.usize(..5)];

        let (what, json) = match (self.random.u8(..5), copy) {
            (0, _) => return self.drops_next_event = true,
            (1, Some(_)) => ("a document removed", None),
            (2, Some(copy)) => return self.write_same_content(&address, copy.json, times),
            (_, Some(_)) => ("a document changed", Some(wrong)),
            (_, None) => ("a document added", Some(wrong)),
        };
        self.log(|| format!("damage: {what}, {times} times: {address:?}"));
        self.note(what);
        self.has_foreign_versions = true;
        self.engine.write_without_version(&address, json, times);
        self.set_aside.insert(id, Instant::now());
    }

    /// This changes no document, so nothing excuses a later change that does not land.
    fn write_same_content(&mut self, address: &Address, json: String, times: u64) {
        self.log(|| format!("damage: a version raised by {times}: {address:?}"));
        self.has_foreign_versions = true;
        self.engine
            .write_without_version(address, Some(json), times);

        // To write a damaged document again is to damage it anew, perhaps behind a sweep's back.
        if let Some(damaged_at) = self.set_aside.get_mut(&address.id) {
            *damaged_at = Instant::now();
        }
    }

    pub fn note_dropped_event(&mut self, items: &BTreeSet<i64>) {
        self.log(|| "damage: the event is dropped".into());
        self.note("an event dropped");
        for item in items {
            self.set_aside.insert(item.to_string(), Instant::now());
        }
    }

    /// The engine forgets a delete after a minute. A write that was sent before the delete, and
    /// arrives later than that, brings the document back.
    pub fn note_undone_delete(&mut self, id: &str) {
        self.log(|| format!("{UNDONE_DELETE}: {id}"));
        self.note(UNDONE_DELETE);
        self.set_aside.insert(id.into(), Instant::now());
    }
}
