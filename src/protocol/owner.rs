//! The record by which a pipeline shows that its names are in use (rule 8).
//!
//! A pipeline's names outside Kubernetes come from its namespace and its name, so a pipeline on
//! another cluster can have the same ones. Each pipeline keeps this record in Kafka and in its
//! ledger.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lineage::Site;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnerRecord {
    /// The uid of the pipeline's resource.
    pub pipeline_uid: String,
    /// Stands for the operator's process that wrote the record.
    pub operator: String,
    /// When the record was written, by that operator's clock.
    pub renewed_at: Timestamp,
    /// The database that the pipeline follows.
    pub site: Option<Site>,
}
