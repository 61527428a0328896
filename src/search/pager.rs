//! Fetches documents of unknown size, a page at a time, in bounded memory.

use super::{client::Engine, read::StoredDocument};
use crate::{document::address::Address, fault::Result};

/// A page is sized to hold about this much.
const WANTED_BYTES: usize = 1 << 20;
/// An answer that passes this is not received, unless it is for one document.
const MOST_BYTES: usize = 4 << 20;
/// The engine builds a whole answer in its own memory, so pages start small.
const FIRST: usize = 64;
const MOST: usize = 16_384;
const GROWTH: usize = 8;

pub struct Pager {
    size: usize,
}

impl Default for Pager {
    fn default() -> Self {
        Self { size: FIRST }
    }
}

impl Pager {
    /// The documents of the first few addresses, and of at least one.
    pub async fn next(
        &mut self,
        engine: &Engine,
        index: &str,
        addresses: &[Address],
    ) -> Result<Vec<Option<StoredDocument>>> {
        let fetch = |count, limit| engine.get_within(index, &addresses[..count], true, limit);
        self.fetch(addresses.len(), fetch, |stored| {
            stored.as_ref().map_or(0, |stored| stored.json().len())
        })
        .await
    }

    /// `fetch` takes a number of documents and a limit in bytes, and gives `None` if the answer passes that.
    pub(super) async fn fetch<T, F: Future<Output = Result<Option<Vec<T>>>>>(
        &mut self,
        most: usize,
        fetch: impl Fn(usize, usize) -> F,
        bytes_of: fn(&T) -> usize,
    ) -> Result<Vec<T>> {
        loop {
            let count = self.size.min(most);
            let limit = if count > 1 { MOST_BYTES } else { usize::MAX };
            let Some(page) = fetch(count, limit).await? else {
                self.size = count.div_ceil(GROWTH);
                continue;
            };
            let bytes: usize = page.iter().map(|item| bytes_of(item) + 100).sum();
            if let Some(fitting) = (page.len() * WANTED_BYTES).checked_div(bytes) {
                self.size = fitting
                    .min(self.size.max(GROWTH * page.len()))
                    .clamp(1, MOST);
            }
            return Ok(page);
        }
    }
}
