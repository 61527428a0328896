//! The commands that need a database and no cluster, and what they share with `plan`, `audit` and
//! `sync`: the options that name a file and a database, and the planning of a file's pipelines.

pub mod check;
pub mod init;
mod options;
mod planning;
pub mod preview;
pub mod sql;

pub use options::FileOptions;
pub use planning::{draft, problems, require_same_kind};
