//! Builds the Kubernetes objects that a pipeline owns. Nothing here calls Kubernetes.

mod configs;
mod connect_worker;
mod indexers;
mod ownership;
mod workload;

pub use configs::{
    plan_config_map, state_config_map, worker_config, worker_config_map, worker_password,
};
pub use connect_worker::worker_deployment;
pub use indexers::indexer_deployment;
pub use ownership::{check_owner, labels};
pub use workload::Workload;
