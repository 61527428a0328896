//! Reads pipelines from YAML files.

mod booleans;
mod decode;
mod limits;
mod read;
mod visitors;

pub use decode::{PipelineInFile, ServicesInFile};
pub use limits::check_limits;
pub use read::{is_standard_input, read, read_text};
