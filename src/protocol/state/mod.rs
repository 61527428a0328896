//! What the operator remembers of a pipeline. It is kept in a ConfigMap, so its JSON is a stored
//! format.

mod capture;
mod continuity;
mod life;
mod pipeline;
mod revision;
mod run;

pub use capture::{Capture, Former, Reset, SchemaHistory};
pub use continuity::*;
pub use life::{Freeze, Life, Phase, Rejoin, Standing};
pub use pipeline::{FORMAT, KEY, State, UserRequest};
pub use revision::{ComparedSearches, Proof, Revision};
pub use run::{Run, ShardScan, Stage, Task};
