//! Kafka and Kafka Connect.
//!
//! Every Kafka client is made from a [`Cluster`]. An indexer reads a topic through an [`Inbox`],
//! and work items are written through an [`Outbox`]. The operator manages topics through [`Admin`],
//! watches the indexers' offsets through [`Group`], and follows its markers with a
//! [`MarkerReader`].

mod admin;
mod blocking;
mod cluster;
pub mod connect;
mod group;
mod inbox;
mod login;
mod loss;
mod marker;
mod observer;
mod offsets;
mod outbox;
mod owner;
mod stamp;
mod topic;

pub use admin::Admin;
pub use blocking::unblock;
pub use cluster::{Cluster, security_protocol};
pub use group::Group;
pub use inbox::{Delivery, EndOffsets, GroupProgress, Inbox};
pub use marker::{CONFIG_HEADER, Marker, MarkerReader};
pub use offsets::Offsets;
pub use outbox::Outbox;
pub use owner::OwnerGroup;
pub use stamp::Stamper;
pub use topic::{MESSAGE_SIZE, TopicSpec, TopicState};
