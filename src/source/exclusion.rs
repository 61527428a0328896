//! Names the `where` or `required` that keeps a row from having a document.

/// Why a row has no document. Each variant holds the index of a node in the plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exclusion {
    /// The root has no such row, or a required entry has no row that joins.
    NoRow(usize),
    /// No row of the root, or of a required entry, meets the entry's `where`.
    Where(usize),
}
