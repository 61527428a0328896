//! Which `where` or `required` keeps a row from having a document.

/// Each holds a position among the plan's nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exclusion {
    /// The root has no such row, or a required entry has none that joins.
    NoRow(usize),
    /// No row of the root, or of a required entry, meets its `where`.
    Where(usize),
}
