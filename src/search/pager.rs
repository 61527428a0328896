//! Fetches documents of unknown size, a page at a time, in bounded memory.

use super::{client::Engine, read::Stored};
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
    pub async fn next(&mut self, engine: &Engine, index: &str, addresses: &[Address]) -> Result<Vec<Option<Stored>>> {
        loop {
            let count = self.size.min(addresses.len());
            let limit = if count > 1 { MOST_BYTES } else { usize::MAX };
            let Some(page) = engine.get_within(index, &addresses[..count], true, limit).await? else {
                self.size = count.div_ceil(GROWTH);
                continue;
            };
            let bytes: usize = page.iter().flatten().map(|stored| stored.json().len()).sum();
            let fitting = count * WANTED_BYTES / (bytes + 100 * count).max(1);
            self.size = fitting.min(self.size.max(GROWTH * count)).clamp(1, MOST);
            return Ok(page);
        }
    }
}
