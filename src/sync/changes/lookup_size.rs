//! How many keys one lookup is given at a time.
//!
//! The size is kept from one batch to the next, since finding it out costs the database.

use std::time::Duration;

use crate::source::snapshot::STATEMENT_LIMIT;

/// Each attempt that is too slow costs the whole time limit, so it is cut into many parts at once.
const PARTS_WHEN_SLOW: usize = 8;

#[derive(Clone, Default)]
pub struct LookupSize {
    /// `None` until the lookup has been too slow.
    max_keys: Option<usize>,
}

impl LookupSize {
    /// Returns how many of the remaining keys to look up next.
    pub fn next_part(&self, remaining_keys: usize) -> usize {
        match self.max_keys {
            Some(max_keys) => max_keys.min(remaining_keys),
            None => remaining_keys,
        }
    }

    pub fn note_too_slow(&mut self, keys: usize) {
        self.max_keys = Some(keys.div_ceil(PARTS_WHEN_SLOW));
    }

    /// Doubles the size after a full part, if twice as many keys would have had ample time.
    pub fn note_answer(&mut self, keys: usize, took: Duration) {
        if self.max_keys == Some(keys) && took < STATEMENT_LIMIT / 4 {
            self.max_keys = Some(2 * keys);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_whose_time_grows_with_its_keys_stops_running_out_of_time() {
        let mut random = fastrand::Rng::with_seed(27);
        for _ in 0..500 {
            let for_one = Duration::from_millis(random.u64(1..60_000));
            let mut size = LookupSize::default();
            let mut timeouts = 0;
            for _ in 0..5 {
                let mut rest = random.usize(1..4000);
                while rest > 0 {
                    let keys = size.next_part(rest);
                    let took = for_one * keys as u32;
                    if took > STATEMENT_LIMIT {
                        size.note_too_slow(keys);
                        timeouts += 1;
                    } else {
                        size.note_answer(keys, took);
                        rest -= keys;
                    }
                }
            }
            assert!(timeouts <= 5, "{timeouts} with {for_one:?} for a key");
        }
    }
}
