//! An OpenSearch cluster of three nodes: a manager, through which all calls go, and two data nodes.

use parking_lot::{Mutex, MutexGuard};

use super::*;

const NODES: [&str; 3] = ["search_manager", "search_a", "search_b"];

/// One test at a time has the cluster. It is stopped when this is dropped.
pub struct SearchCluster {
    _turn: MutexGuard<'static, ()>,
}

impl SearchCluster {
    pub const DATA_NODES: [&str; 2] = [NODES[1], NODES[2]];

    /// Starts the cluster with no data, and has this test's own calls go to it.
    pub fn start() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let cluster = Self { _turn: TURN.lock() };
        std::thread::scope(|scope| {
            for node in NODES {
                scope.spawn(move || stack(&["start", node]));
            }
        });
        search::use_cluster();
        cluster
    }

    pub fn url(&self) -> String {
        env("CLUSTER_SEARCH_URL")
    }

    /// Kills a node, and waits until the cluster has noticed.
    pub fn kill(&self, node: &str) {
        stack(&["kill", node]);
        eventually("the node to leave", || {
            !search::send("GET", "_cat/nodes?h=name", "")
                .1
                .contains(node)
        });
    }

    pub fn wait_for_every_copy(&self) {
        eventually("a green cluster", || {
            let (_, health) = search::send("GET", "_cluster/health", "");
            health.contains(r#""status":"green""#)
        });
    }

    /// Forces each primary that is away onto this node, with `allocate_empty_primary` or
    /// `allocate_stale_primary`. Returns how many there were.
    pub fn force_primaries(&self, command: &str, node: &str) -> usize {
        // A copy that has missed no write becomes the primary without our help. The cluster would
        // refuse to force that shard, so we list the shards only once it has finished allocating.
        eventually("the cluster to allocate what it can", || {
            let health = search::call("GET", "_cluster/health", "");
            health["number_of_in_flight_fetch"] == 0 && health["number_of_pending_tasks"] == 0
        });

        let shards = search::call("GET", "_cat/shards?format=json", "");
        let mut commands = Vec::new();
        for shard in shards.as_array().unwrap() {
            if shard["prirep"] == "p" && shard["state"] == "UNASSIGNED" {
                let place = json!({
                    "index": shard["index"], "shard": shard["shard"], "node": node, "accept_data_loss": true,
                });
                commands.push(json!({command: place}));
            }
        }
        search::call("POST", "_cluster/reroute", json!({"commands": commands}));
        commands.len()
    }
}

impl Drop for SearchCluster {
    fn drop(&mut self) {
        for node in NODES {
            stack(&["kill", node]);
            std::fs::remove_dir_all(format!("{}/{node}/data", env("STACK_RUN"))).ok();
        }
    }
}
