//! A second Kubernetes cluster with an operator of its own. It runs no pods, so its pipelines have no
//! indexers.

use std::process::{Child, Stdio};

use indexpipe::api::Status;
use parking_lot::{Mutex, MutexGuard};

use super::*;

pub struct OtherCluster {
    namespace: String,
    operator: Option<Child>,
    _turn: MutexGuard<'static, ()>,
}

impl OtherCluster {
    /// Starts the cluster, with a namespace that has the name of this rig's.
    pub fn beside(rig: &Rig) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let mut cluster = Self {
            namespace: rig.namespace.clone(),
            operator: None,
            _turn: TURN.lock(),
        };
        stack(&["start", "other_apiserver"]);
        cluster
            .kubectl(&["apply", "--server-side", "-f", "crds"], "")
            .ok();
        // kubectl gives up at once on a CRD so new that it has no conditions, so it is asked again.
        within(patience(), "the CRD to be established", || {
            let waited =
                cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "");
            (waited.code == 0).then_some(()).ok_or(waited.text)
        });
        cluster
            .kubectl(&["create", "namespace", &rig.namespace], "")
            .ok();
        cluster.start_operator();
        cluster
    }

    pub fn start_operator(&mut self) {
        let log =
            std::fs::File::create(format!("{}/logs/other_operator.log", env("STACK_RUN"))).unwrap();
        let operator = Command::new("indexpipe")
            .args([
                "operator",
                "--listen=127.0.0.1:0",
                "--indexer-image=none",
                "--identity=other",
            ])
            .args([
                "--lease-namespace",
                &self.namespace,
                "--namespace",
                &self.namespace,
            ])
            .env("KUBECONFIG", env("OTHER_KUBECONFIG"))
            .stdout(Stdio::null())
            .stderr(log)
            .spawn();
        self.operator = Some(operator.unwrap());
    }

    pub fn kill_operator(&mut self) {
        if let Some(mut operator) = self.operator.take() {
            operator.kill().unwrap();
            operator.wait().unwrap();
        }
    }

    pub fn kubectl(&self, arguments: &[&str], input: &str) -> Ran {
        let place = [
            "--kubeconfig",
            &env("OTHER_KUBECONFIG"),
            "-n",
            &self.namespace,
        ];
        run("kubectl", &[&place, arguments].concat(), input)
    }

    /// Applies the rig's pipeline here too, with a Secret that leads to this database.
    pub fn apply(&self, rig: &Rig, db: &Db) {
        let uri = format!("--from-literal=uri={}", rig.unprivileged_uri(db));
        self.kubectl(&["create", "secret", "generic", "db", &uri], "")
            .ok();
        self.kubectl(&["apply", "-f", "-"], &rig.manifest()).ok();
    }

    /// Waits until Ready has this reason, and returns its message.
    #[track_caller]
    pub fn reason(&self, reason: &str) -> String {
        within(patience(), reason, || {
            let text = self
                .kubectl(&["get", "ixp/p", "-o", "jsonpath={.status}"], "")
                .text;
            let status: Status = serde_json::from_str(&text).unwrap_or_default();
            match status.condition("Ready") {
                Some(ready) if ready.reason == reason => Ok(ready.message.clone()),
                ready => Err(format!("{ready:?}")),
            }
        })
    }

    pub fn delete_pipeline(&self) {
        let timeout = format!("--timeout={}s", patience().as_secs());
        self.kubectl(&["delete", "ixp/p", &timeout], "").ok();
    }
}

impl Drop for OtherCluster {
    fn drop(&mut self) {
        self.kill_operator();
        stack(&["kill", "other_apiserver"]);
    }
}
