//! Fetches documents of unknown size, a page at a time, in bounded memory.

use super::{client::Engine, read::StoredDocument};
use crate::{document::address::Address, fault::Result};

/// A page is sized to hold about this much.
const WANTED_BYTES: usize = 1 << 20;
/// A larger answer is not received, unless it is for one document.
const MAX_BYTES: usize = 4 << 20;
/// What a document takes in an answer beside its JSON.
const BYTES_PER_DOCUMENT: usize = 100;
/// The engine builds a whole answer in its own memory, so pages start small.
const FIRST_SIZE: usize = 64;
const MAX_SIZE: usize = 16_384;
/// A page grows or shrinks by at most this factor at a time.
const GROWTH: usize = 8;

/// Learns from each page how many documents fit in the next.
pub struct Pager {
    size: usize,
}

impl Default for Pager {
    fn default() -> Self {
        Self { size: FIRST_SIZE }
    }
}

impl Pager {
    /// Fetches the documents at the first few addresses, and at least at one.
    pub async fn next(
        &mut self,
        engine: &Engine,
        index: &str,
        addresses: &[Address],
    ) -> Result<Vec<Option<StoredDocument>>> {
        let fetch =
            |count, max_bytes| engine.get_within(index, &addresses[..count], true, max_bytes);
        let bytes_of = |stored: &Option<StoredDocument>| {
            stored.as_ref().map_or(0, |stored| stored.json().len())
        };
        self.fetch(addresses.len(), fetch, bytes_of).await
    }

    /// Fetches one page of at most `available` documents.
    ///
    /// `fetch` takes a number of documents and a limit in bytes. It returns `None` if its answer is
    /// larger than that limit, and is then called again for fewer documents.
    pub(super) async fn fetch<T, F>(
        &mut self,
        available: usize,
        fetch: impl Fn(usize, usize) -> F,
        bytes_of: fn(&T) -> usize,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = Result<Option<Vec<T>>>>,
    {
        loop {
            let count = self.size.min(available);
            let max_bytes = if count > 1 { MAX_BYTES } else { usize::MAX };
            match fetch(count, max_bytes).await? {
                Some(page) => {
                    let bytes = page
                        .iter()
                        .map(|item| bytes_of(item) + BYTES_PER_DOCUMENT)
                        .sum();
                    self.adapt(page.len(), bytes);
                    return Ok(page);
                }
                None => self.size = count.div_ceil(GROWTH),
            }
        }
    }

    fn adapt(&mut self, documents: usize, bytes: usize) {
        if documents == 0 {
            return;
        }
        let fitting = documents * WANTED_BYTES / bytes;
        let largest_step = self.size.max(GROWTH * documents);
        self.size = fitting.min(largest_step).clamp(1, MAX_SIZE);
    }
}
