//! What is known of a root row apart from its document.

use crate::document::{address::Route, key::Key, plan::Plan};

/// A row of the root table, with the values that decide whether and where its document is indexed.
pub struct Root {
    pub key: Key,
    /// The value of the retention column, in seconds since 1970.
    pub dated: Option<f64>,
    pub route: Route,
}

impl Root {
    /// Takes a root's values from the start of a row. Returns `None` if its id has a null.
    ///
    /// The cells are the id's columns, then the retention column if the plan has one, and then the
    /// routing columns.
    pub fn read<'a>(
        plan: &Plan,
        cells: &mut impl Iterator<Item = Option<&'a str>>,
    ) -> Option<Self> {
        let key = Key::new(cells.take(plan.id.len()));
        let dated = if plan.retention.is_some() {
            let cell = cells.next().flatten();
            cell.and_then(|seconds| seconds.parse().ok())
        } else {
            None
        };
        let route = plan.route(cells);

        Some(Self {
            key: key?,
            dated,
            route,
        })
    }

    /// Returns the root of a row that cannot be read, so that only its key is known.
    pub fn unreadable(key: Key) -> Self {
        Self {
            key,
            dated: None,
            route: None,
        }
    }

    /// Returns true if the row is past the plan's retention at `as_of`, in seconds since 1970.
    pub fn has_expired(&self, plan: &Plan, as_of: i64) -> bool {
        let (Some(dated), Some(retention)) = (self.dated, &plan.retention) else {
            return false;
        };
        let oldest_kept = as_of as f64 - retention.keep.0.as_secs_f64();
        dated < oldest_kept
    }
}
