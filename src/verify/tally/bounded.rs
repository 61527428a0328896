//! Keeps a map of counts small, however many different keys are counted in it.

use std::collections::BTreeMap;

/// The key under which fields and buckets are counted once their map is full.
pub const OTHERS: &str = "(others)";

/// The path under which a document of the live index is counted when it is under another route.
pub const ROUTING: &str = "_routing";

/// A longer key is cut to this length.
const MAX_KEY_CHARACTERS: usize = 300;

/// Returns the value in which to count `key`, and makes it if it is not there.
///
/// Once the map has `max_keys` keys besides [`OTHERS`], any new key is counted under `OTHERS`.
/// [`ROUTING`] always gets a key of its own.
pub(super) fn bounded_entry<'a, T: Default>(
    map: &'a mut BTreeMap<String, T>,
    key: &str,
    max_keys: usize,
) -> &'a mut T {
    let keys_in_use = map.len() - usize::from(map.contains_key(OTHERS));
    let gets_own_key = keys_in_use < max_keys || map.contains_key(key) || key == ROUTING;
    let key = if gets_own_key { key } else { OTHERS };

    let key = key.chars().take(MAX_KEY_CHARACTERS).collect();
    map.entry(key).or_default()
}
