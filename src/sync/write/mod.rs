//! Rule 3: brings the index in line with the source for some ids.

mod batch;
mod conflicts;
pub mod pace;
mod reply;
mod requests;
mod results;
mod routing;
mod vector_lists;
mod writer;

pub use reply::MAX_TICKET_AGE;
pub(super) use vector_lists::queue_documents_that_lack_vectors;
pub use writer::{Writer, Written};
