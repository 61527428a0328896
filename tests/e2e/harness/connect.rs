//! Kafka Connect. Most tests share a standalone worker, since together they would keep a cluster
//! rebalancing. With `CONNECT=cluster`, they all use the cluster.

use std::{cell::Cell, sync::Once};

use super::*;

thread_local! {
    static USES_CLUSTER: Cell<bool> = Cell::new(std::env::var("CONNECT").is_ok_and(|mode| mode == "cluster"));
}

/// Has this test use the distributed Connect cluster. Call it before making a rig.
pub fn use_connect_cluster() {
    USES_CLUSTER.set(true);
}

pub fn connect_url() -> String {
    if USES_CLUSTER.get() {
        return env("CONNECT_URL");
    }
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        stack(&["start", "standalone_connect"]);
    });
    env("STANDALONE_CONNECT_URL")
}

/// Calls the REST API, and tries again while a cluster rebalances.
pub fn connect(method: &str, path: &str, body: &str) -> (u16, Value) {
    within(PATIENCE, "Kafka Connect", || {
        match http(method, &format!("{}{path}", connect_url()), body) {
            (0 | 409 | 500, text) => Err(text),
            (status, text) => Ok((status, serde_json::from_str(&text).unwrap_or_default())),
        }
    })
}
