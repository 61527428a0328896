//! The processes that the pod runner has started.

use super::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: String,
    pub pid: u32,
    pub address: String,
    folder: String,
}

/// Those that are ready and not being deleted.
pub(super) fn list(namespace: &str, selector: &str) -> Vec<Pod> {
    let api =
        kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(rig::KUBE.clone(), namespace);
    let pods = block(api.list(&kube::api::ListParams::default().labels(selector))).unwrap();
    let running = |pod: k8s_openapi::api::core::v1::Pod| {
        let (name, status) = (
            pod.metadata.name?,
            pod.status
                .filter(|_| pod.metadata.deletion_timestamp.is_none())?,
        );
        status
            .container_statuses?
            .iter()
            .all(|container| container.ready)
            .then_some(())?;
        let folder = format!("{}/pods/{namespace}/{name}", env("STACK_RUN"));
        let pid = std::fs::read_to_string(format!("{folder}/pid"))
            .ok()?
            .trim()
            .parse()
            .ok()?;
        std::fs::exists(format!("/proc/{pid}"))
            .unwrap()
            .then_some(Pod {
                name,
                pid,
                address: status.pod_ip?,
                folder,
            })
    };
    pods.into_iter().filter_map(running).collect()
}

/// The replicas of the operator.
pub fn operator() -> Vec<Pod> {
    within(PATIENCE, "the operator", || {
        Some(list("indexpipe-system", ""))
            .filter(|pods| !pods.is_empty())
            .ok_or("no pod".into())
    })
}

impl Pod {
    pub fn signal(&self, signal: &str) {
        run("sh", &["-c", &format!("kill -{signal} {}", self.pid)], "");
    }

    pub fn log(&self) -> String {
        self.file("log")
    }

    /// As the pod runner names it.
    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("{}/{name}", self.folder)).unwrap_or_default()
    }

    pub fn megabytes(&self, field: &str) -> f64 {
        megabytes(self.pid, field)
    }

    /// The sum of the samples whose line starts so.
    pub fn metric(&self, start: &str) -> f64 {
        let (_, text) = http("GET", &format!("http://{}:8080/metrics", self.address), "");
        let samples = text.lines().filter(|line| line.starts_with(start));
        samples
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

/// `VmHWM` is the peak, and `VmRSS` the present.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find(|line| line.starts_with(field));
    line.map_or(0.0, |line| {
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            * 1024.0
            / 1e6
    })
}
