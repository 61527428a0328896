//! How many documents to read at once, and how long the read may take.
//!
//! A batch is as large as fits in memory and in time. When a batch is too slow, one document in it
//! may be the cause. The batch is then cut into ever smaller parts until that document is alone.
//! Only a document that is too slow on its own is rejected.

use std::time::Duration;

use crate::{
    api::MAX_DOCUMENT_BYTES,
    sync::{context::Priority, vectors::BATCH_VECTOR_BYTES},
};

pub const MAX_BATCH: usize = 16_384;
const BATCH_BYTES: usize = 20 << 20;
/// A transform's answers or the vectors of chunks are held beside the rows, which then get less.
const BATCH_BYTES_BESIDE_MORE: usize = 6 << 20;
/// The first size of such batches, since it is not known yet how much a row leads to.
const CAUTIOUS_BATCH: usize = 32;
/// A batch aims at this share of a later step's budget, so that it seldom has to postpone rows.
const WANTED_LOAD: f64 = 0.8;
const SMALL_BATCH: usize = 500;

/// A document that takes longer to read could not be written before its ticket is too old.
pub const DOCUMENT_TIME_LIMIT: Duration = Duration::from_secs(28);
pub const BATCH_TIME_LIMIT: Duration = Duration::from_secs(15);
/// This is for changes, which nothing may hold up, and for small batches.
const SHORT_TIME_LIMIT: Duration = Duration::from_secs(5);
/// This is for the last steps of the search for a slow document.
const PROBE_TIME_LIMIT: Duration = Duration::from_secs(2);
/// Each attempt that holds a slow document costs its whole time limit. So a slow batch is cut into
/// many parts at once, which takes fewer attempts than halving it.
pub const PARTS_WHEN_SLOW: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// No read has been too slow lately, so batches may grow.
    Steady,
    /// So many ids at the front of the queue were too slow together, and have yet to be read.
    Isolating { suspects: usize },
}

/// One read of the ids at the front of the queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempt {
    pub count: usize,
    pub time_limit: Duration,
    pub byte_limit: usize,
}

impl Attempt {
    /// Returns true if this is one document with all the time that a document may take.
    pub fn is_last_chance(&self) -> bool {
        self.time_limit == DOCUMENT_TIME_LIMIT
    }
}

/// What to do with the ids of an attempt that was too slow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WhenSlow {
    /// Leave the ids to a work loop, so that later changes need not wait for them.
    Defer,
    /// Move the one id to the back of the queue. It gets its whole time when the others are done.
    ReadLast,
    /// Keep the ids at the front of the queue. The next attempts take fewer of them.
    ReadInParts,
}

#[derive(Debug)]
pub struct BatchSizer {
    priority: Priority,
    state: State,
    size: usize,
    max_size: usize,
    max_bytes: usize,
    /// What one document may take on its own.
    document_time_limit: Duration,
}

impl BatchSizer {
    /// `vector_numbers` is how many numbers the vectors of one document have.
    pub fn new(priority: Priority, vector_numbers: usize) -> Self {
        let max_size = MAX_BATCH.min(BATCH_VECTOR_BYTES / size_of::<f32>() / vector_numbers.max(1));
        Self {
            priority,
            state: State::Steady,
            size: max_size,
            max_size,
            max_bytes: BATCH_BYTES,
            document_time_limit: DOCUMENT_TIME_LIMIT,
        }
    }

    /// Makes batches smaller, for a revision with a transform or with chunks.
    pub fn leave_room_for_later_steps(&mut self) {
        self.max_bytes = BATCH_BYTES_BESIDE_MORE;
        self.limit_to(CAUTIOUS_BATCH);
    }

    /// Takes note that so many ids have taken this share of a later step's budget.
    pub fn note_load(&mut self, ids: usize, load: f64) {
        let fitting = ids as f64 * WANTED_LOAD / load;
        self.limit_to((fitting as usize).max(1));
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Takes back any growth beyond `size`.
    pub fn limit_to(&mut self, size: usize) {
        self.size = self.size.min(size);
    }

    /// Makes the next batch half as large as one that had too many documents.
    pub fn halve(&mut self, too_many: usize) {
        self.size = too_many.div_ceil(2).max(1);
    }

    pub fn set_document_time_limit(&mut self, limit: Duration) {
        self.document_time_limit = limit;
    }

    /// Plans the next read, given how many ids are in the queue.
    pub fn next_attempt(&mut self, queued: usize) -> Attempt {
        self.set_suspects(self.suspects().min(queued));
        let count = self.size.min(queued);
        // A document on its own gets room for rows of which it shows only some.
        let byte_limit = if count == 1 {
            2 * MAX_DOCUMENT_BYTES
        } else {
            self.max_bytes
        };
        Attempt {
            count,
            time_limit: self.time_limit(count),
            byte_limit,
        }
    }

    /// Takes note of a read that succeeded. The size doubles if the read had room to spare.
    pub fn note_success(&mut self, attempt: Attempt, bytes: usize, took: Duration) {
        self.set_suspects(self.suspects().saturating_sub(attempt.count));

        let was_full = attempt.count == self.size;
        let had_room = took < attempt.time_limit / 3 && bytes < self.max_bytes / 3;
        if self.state == State::Steady && was_full && had_room {
            self.size = (2 * attempt.count).min(self.max_size);
        }
    }

    /// Takes note that the slow document has been found, and is rejected.
    pub fn note_slow_document_found(&mut self) {
        self.state = State::Steady;
    }

    /// Takes note of a read that was too slow, and decides what becomes of its ids.
    pub fn note_too_slow(&mut self, attempt: Attempt) -> WhenSlow {
        if self.priority == Priority::Changes {
            self.size = (self.size / 2).max(1);
            return WhenSlow::Defer;
        }

        let suspects = self.suspects();
        if attempt.count == 1 && suspects > 1 {
            self.set_suspects(suspects - 1);
            return WhenSlow::ReadLast;
        }

        self.set_suspects(suspects.max(attempt.count));
        self.size = attempt.count.div_ceil(PARTS_WHEN_SLOW);
        self.document_time_limit = DOCUMENT_TIME_LIMIT;
        WhenSlow::ReadInParts
    }

    fn time_limit(&self, count: usize) -> Duration {
        if self.priority == Priority::Changes {
            return SHORT_TIME_LIMIT;
        }
        match self.state {
            State::Steady | State::Isolating { suspects: 1 } if count == 1 => {
                self.document_time_limit
            }
            State::Steady if count > SMALL_BATCH => BATCH_TIME_LIMIT,
            State::Isolating { .. } if count <= SMALL_BATCH => PROBE_TIME_LIMIT,
            State::Steady | State::Isolating { .. } => SHORT_TIME_LIMIT,
        }
    }

    fn suspects(&self) -> usize {
        match self.state {
            State::Steady => 0,
            State::Isolating { suspects } => suspects,
        }
    }

    fn set_suspects(&mut self, suspects: usize) {
        self.state = if suspects == 0 {
            State::Steady
        } else {
            State::Isolating { suspects }
        };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const FOR_EVER: Duration = Duration::from_secs(3600);

    /// Reads documents that take these times. Returns the positions of those that were rejected,
    /// and how long it all took.
    fn read_all(times: &[Duration]) -> (Vec<usize>, Duration) {
        let mut sizer = BatchSizer::new(Priority::Background, 0);
        let mut queue: VecDeque<usize> = (0..times.len()).collect();
        let mut rejected = Vec::new();
        let mut total = Duration::ZERO;
        while !queue.is_empty() {
            let attempt = sizer.next_attempt(queue.len());
            let took: Duration = queue.iter().take(attempt.count).map(|&id| times[id]).sum();
            total += took.min(attempt.time_limit);
            if took <= attempt.time_limit {
                sizer.note_success(attempt, 0, took);
                queue.drain(..attempt.count);
            } else if attempt.is_last_chance() {
                sizer.note_slow_document_found();
                rejected.extend(queue.pop_front());
            } else if sizer.note_too_slow(attempt) == WhenSlow::ReadLast {
                queue.rotate_left(1);
            }
        }
        rejected.sort_unstable();
        (rejected, total)
    }

    #[test]
    fn just_the_documents_that_are_too_slow_on_their_own_are_rejected() {
        let mut random = fastrand::Rng::with_seed(28);
        for _ in 0..300 {
            let mut times = vec![Duration::from_micros(50); random.usize(1..20_000)];
            for _ in 0..random.usize(..4) {
                let position = random.usize(..times.len());
                times[position] = Duration::from_secs(random.u64(1..60));
            }
            let too_slow: Vec<_> = (0..times.len())
                .filter(|&id| times[id] > DOCUMENT_TIME_LIMIT)
                .collect();
            assert_eq!(read_all(&times).0, too_slow);
        }
    }

    #[test]
    fn one_document_that_never_ends_costs_about_a_minute() {
        for position in [0, 7, 5000, 11_999] {
            let mut times = vec![Duration::from_micros(50); 12_000];
            times[position] = FOR_EVER;
            let (rejected, total) = read_all(&times);
            assert_eq!(rejected, [position]);
            assert!(total < Duration::from_secs(65), "{total:?}");
        }
    }

    #[test]
    fn a_change_never_gets_more_than_the_short_limit() {
        let mut sizer = BatchSizer::new(Priority::Changes, 0);
        for queued in [1, 400, 4000] {
            let attempt = sizer.next_attempt(queued);
            assert_eq!(attempt.time_limit, SHORT_TIME_LIMIT);
            assert_eq!(sizer.note_too_slow(attempt), WhenSlow::Defer);
        }
    }

    #[test]
    fn the_size_comes_back_after_it_was_halved() {
        let mut sizer = BatchSizer::new(Priority::Background, 384);
        sizer.halve(2);
        for _ in 0..12 {
            let attempt = sizer.next_attempt(usize::MAX);
            sizer.note_success(attempt, 1000, Duration::from_millis(10));
        }
        assert_eq!(sizer.size(), 1024);
    }
}
