//! Paths of fields, such as `brand.name`. The search engines read a dot as a step into an object.

/// Returns true if `path` is `prefix` or lies below it.
///
/// `brand` covers `brand` and `brand.name`, and does not cover `brands`.
pub fn covers(prefix: &str, path: &str) -> bool {
    match path.strip_prefix(prefix) {
        Some(rest) => rest.is_empty() || rest.starts_with('.'),
        None => false,
    }
}

/// Returns true if either path covers the other, so that they cannot name two separate fields.
pub fn overlap(first: &str, second: &str) -> bool {
    covers(first, second) || covers(second, first)
}
