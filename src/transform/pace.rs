//! Decides how much goes into a request to a transform, and when that request may be sent.
//!
//! Requests begin small. They grow while the service answers quickly, and shrink when it is slow
//! or its answers are large.

use std::time::{Duration, Instant};

use super::wire::Input;
use crate::api::Transform;

const FIRST_BATCH_SIZE: usize = 16;
/// This stays under the 1 MB at which many ingresses refuse a request.
const MAX_REQUEST_BYTES: usize = 900_000;
/// Requests are sized for an answer of at most this time and this size.
const WANTED_TIME: Duration = Duration::from_secs(2);
const WANTED_ANSWER_BYTES: usize = 1 << 20;
/// Each request that times out holds up its batch, so the size falls steeply after one.
const PARTS_AFTER_TIMEOUT: usize = 8;

/// The most that one request may hold. A single document may have more bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RequestSize {
    pub documents: usize,
    pub bytes: usize,
}

impl RequestSize {
    /// Returns true if a request that has these documents and bytes has room for one more.
    pub fn has_room(self, documents: usize, bytes: usize, next: &Input) -> bool {
        documents == 0 || (documents < self.documents && bytes + next.json.len() <= self.bytes)
    }

    /// Counts the inputs at the start of a list that fit in one request.
    pub fn fitting(self, inputs: &[Input]) -> usize {
        let mut bytes = 0;
        for (position, input) in inputs.iter().enumerate() {
            if !self.has_room(position, bytes, input) {
                return position;
            }
            bytes += input.json.len();
        }
        inputs.len()
    }
}

pub struct Pace {
    size: RequestSize,
    max_documents: usize,
    documents_per_second: usize,
    /// The earliest time at which the rate allows the next request.
    next_request_at: Instant,
}

impl Pace {
    pub fn new(settings: &Transform, now: Instant) -> Self {
        let documents_per_second = settings.documents_per_second();
        let max_documents = settings.batch_size().min(documents_per_second);
        Self {
            size: RequestSize {
                documents: FIRST_BATCH_SIZE.min(max_documents),
                bytes: MAX_REQUEST_BYTES,
            },
            max_documents,
            documents_per_second,
            next_request_at: now,
        }
    }

    pub fn size(&self) -> RequestSize {
        self.size
    }

    /// Books a request of so many documents, and returns the time at which it may be sent.
    pub fn reserve(&mut self, documents: usize, now: Instant) -> Instant {
        let send_at = self.next_request_at.max(now);
        let seconds = documents as f64 / self.documents_per_second as f64;
        self.next_request_at = send_at + Duration::from_secs_f64(seconds);
        send_at
    }

    pub fn note_answer(&mut self, documents: usize, answer_bytes: usize, took: Duration) {
        let share_of_time = took.div_duration_f64(WANTED_TIME);
        let share_of_bytes = answer_bytes as f64 / WANTED_ANSWER_BYTES as f64;
        let share = share_of_time.max(share_of_bytes);

        // A small request that was quick says nothing against a larger size.
        let fitting = (documents as f64 / share) as usize;
        let next = if share > 1.0 {
            self.size.documents.min(fitting)
        } else {
            self.size.documents.max(fitting.min(2 * documents))
        };
        self.size.documents = next.clamp(1, self.max_documents);
    }

    pub fn note_timeout(&mut self, documents: usize) {
        self.limit_to(documents.div_ceil(PARTS_AFTER_TIMEOUT));
    }

    /// Takes note of an answer that was too large, or of a gateway that gave up waiting for one.
    pub fn note_too_many(&mut self, documents: usize) {
        self.limit_to(documents.div_ceil(2));
    }

    /// Takes note that the service takes no request of this many bytes.
    pub fn note_request_too_large(&mut self, bytes: usize) {
        self.size.bytes = self.size.bytes.min(bytes / 2);
    }

    fn limit_to(&mut self, documents: usize) {
        self.size.documents = self.size.documents.min(documents);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pace(documents_per_second: i32) -> Pace {
        let settings =
            json!({"url": "http://a", "version": "1", "documentsPerSecond": documents_per_second});
        Pace::new(&serde_json::from_value(settings).unwrap(), Instant::now())
    }

    /// Returns the size after twenty full requests.
    fn settle(pace: &mut Pace, millis_each: u64, bytes_each: usize) -> usize {
        for _ in 0..20 {
            let documents = pace.size().documents;
            let took = Duration::from_millis(millis_each * documents as u64);
            pace.note_answer(documents, bytes_each * documents, took);
        }
        pace.size().documents
    }

    #[test]
    fn requests_follow_the_speed_of_the_service_and_the_size_of_its_answers() {
        let mut pace = pace(100_000);
        assert_eq!(settle(&mut pace, 0, 100), 500);
        assert_eq!(settle(&mut pace, 125, 100), 16);
        assert_eq!(settle(&mut pace, 5000, 100), 1);
        assert_eq!(settle(&mut pace, 1, 1 << 14), 64);

        pace.note_answer(1, 100, Duration::from_millis(500));
        assert_eq!(pace.size().documents, 64);
        pace.note_timeout(64);
        assert_eq!(pace.size().documents, 8);
    }

    #[test]
    fn requests_keep_to_the_rate() {
        let mut pace = pace(10);
        assert_eq!(settle(&mut pace, 0, 100), 10);

        let now = Instant::now();
        let times = [10, 5, 1].map(|documents| (pace.reserve(documents, now) - now).as_millis());
        assert_eq!(times, [0, 1000, 1500]);
    }
}
