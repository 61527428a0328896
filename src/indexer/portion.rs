//! How many keys one lookup is given at a time. It is kept between batches, since finding it out costs the database.

use std::time::Duration;

use crate::source::snapshot::STATEMENT_LIMIT;

/// Each attempt that is too slow costs the whole time limit, so it is cut into many parts at once.
const PARTS_WHEN_SLOW: usize = 8;

#[derive(Default)]
pub struct Portion {
    /// None until the lookup has been too slow.
    most: Option<usize>,
}

impl Portion {
    /// How many of these keys to take next.
    pub fn of(&self, keys: usize) -> usize {
        self.most.map_or(keys, |most| most.min(keys))
    }

    pub fn note_too_slow(&mut self, keys: usize) {
        self.most = Some(keys.div_ceil(PARTS_WHEN_SLOW));
    }

    /// It grows only if twice as many would have had ample time.
    pub fn note_answer(&mut self, keys: usize, took: Duration) {
        if self.most == Some(keys) && took < STATEMENT_LIMIT / 4 {
            self.most = Some(2 * keys);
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
            let mut portion = Portion::default();
            let mut timeouts = 0;
            for _ in 0..5 {
                let mut rest = random.usize(1..4000);
                while rest > 0 {
                    let keys = portion.of(rest);
                    let took = for_one * keys as u32;
                    if took > STATEMENT_LIMIT {
                        portion.note_too_slow(keys);
                        timeouts += 1;
                    } else {
                        portion.note_answer(keys, took);
                        rest -= keys;
                    }
                }
            }
            assert!(timeouts <= 5, "{timeouts} with {for_one:?} for a key");
        }
    }
}
