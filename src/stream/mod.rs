//! Kafka and Kafka Connect.

mod bearer;
mod blocking;
pub mod connect;
mod inbox;
mod kafka;
mod marker;
mod offsets;
mod tokens;
mod topics;

pub use blocking::unblock;
pub use inbox::{Delivery, Ends, Inbox, Progress};
pub use kafka::{Cluster, Outbox, security_protocol};
pub use marker::{CONFIG_HEADER, Marker};
pub use offsets::{Group, MarkerReader, Offsets};
pub use topics::{Admin, MESSAGE_SIZE, TopicSpec, TopicState};
