//! Single documents, for the commands that show one: as the source gives it, as an index holds it,
//! and side by side.

pub mod builder;
pub mod ids;
pub mod in_index;
pub mod in_source;
pub mod side_by_side;
