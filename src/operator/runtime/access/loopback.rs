//! Refuses addresses that lead into the operator's own pod.
//!
//! A database proxy that runs there as a sidecar logs in with the operator's identity. It would do
//! so for whoever can make the operator connect to it.

use std::time::Duration;

use futures::future::join_all;
use reqwest::Url;

use crate::{
    api::{IndexPipeline, Reason, Spec},
    fault::{Fault, Result},
    net::secrets::Secrets,
    operator::runtime::options::Options,
    source::Servers,
};

const RESOLVE_WITHIN: Duration = Duration::from_secs(20);

/// A host that the operator connects to for a pipeline.
struct Destination {
    /// The setting that names the host, as a message calls it.
    setting: &'static str,
    host: String,
}

/// Fails if the pipeline names a host that leads into the operator's pod, unless the operator's
/// flags allow that.
pub async fn permit(options: &Options, pipeline: &IndexPipeline, secrets: &Secrets) -> Result<()> {
    let namespace = pipeline.names().namespace;
    if !options.refuse_loopback || options.sidecar_namespace.contains(&namespace) {
        return Ok(());
    }

    let destinations = destinations(&pipeline.spec, secrets);
    let lookups = destinations
        .iter()
        .map(|destination| is_in_own_pod(&destination.host));
    let answers = join_all(lookups).await;

    for (Destination { setting, host }, is_in_own_pod) in destinations.iter().zip(answers) {
        if is_in_own_pod? {
            let message = format!(
                "{setting} names {host}, which leads into the operator's own pod and to its \
                 sidecars. Name another host, or add {namespace} to the chart value \
                 sidecarNamespaces."
            );
            return Err(Fault::new(Reason::InvalidSpec, message));
        }
    }
    Ok(())
}

/// Lists every host that the operator connects to for a pipeline.
fn destinations(spec: &Spec, secrets: &Secrets) -> Vec<Destination> {
    let mut destinations = Vec::new();
    if let Ok(servers) = Servers::primary_of(&spec.source, secrets) {
        for host in servers.primary.hosts() {
            destinations.push(Destination::new("The database URI", &host));
        }
    }
    for host in broker_hosts(&spec.kafka.bootstrap_servers) {
        destinations.push(Destination::new("kafka.bootstrapServers", host));
    }

    destinations.extend(Destination::of_url("search.url", &spec.search.url));
    if let Some(aws) = &spec.search.aws
        && let Some(url) = &aws.sts_url
    {
        destinations.extend(Destination::of_url("search.aws.stsUrl", url));
    }
    if let Some(transform) = &spec.transform {
        destinations.extend(Destination::of_url("transform.url", &transform.url));
    }
    if let Some(url) = &spec.connect.url {
        destinations.extend(Destination::of_url("connect.url", url));
    }
    if let Some(sasl) = &spec.kafka.sasl {
        if let Some(oauth) = &sasl.oauth {
            let url = &oauth.token_url;
            destinations.extend(Destination::of_url("kafka.sasl.oauth.tokenUrl", url));
        }
        if let Some(aws) = &sasl.aws
            && let Some(url) = &aws.sts_url
        {
            destinations.extend(Destination::of_url("kafka.sasl.aws.stsUrl", url));
        }
    }
    destinations
}

impl Destination {
    fn new(setting: &'static str, host: &str) -> Self {
        Self {
            setting,
            host: host.into(),
        }
    }

    /// Returns `None` if the URL cannot be parsed or has no host.
    fn of_url(setting: &'static str, url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        Some(Self::new(setting, url.host_str()?))
    }
}

/// Returns the hosts in a list of Kafka's bootstrap servers.
fn broker_hosts(list: &str) -> impl Iterator<Item = &str> {
    let brokers = list.split([',', ' ']).filter(|broker| !broker.is_empty());
    brokers.map(broker_host)
}

/// Strips the protocol and the port from a broker, so that `SSL://kafka:9093` gives `kafka`.
fn broker_host(broker: &str) -> &str {
    let address = match broker.split_once("://") {
        Some((_protocol, address)) => address,
        None => broker,
    };
    let Some((host, _port)) = address.rsplit_once(':') else {
        return address;
    };

    // In an IPv6 address without brackets, such as `::1`, the last colon begins no port.
    let is_bare_ipv6 = host.contains(':') && !host.ends_with(']');
    if is_bare_ipv6 { address } else { host }
}

async fn is_in_own_pod(host: &str) -> Result<bool> {
    // Kafka's client takes an empty host for localhost, and PostgreSQL's takes a path for a socket.
    if host.is_empty() || host.starts_with('/') {
        return Ok(true);
    }

    let lookup = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0));
    let Ok(resolved) = tokio::time::timeout(RESOLVE_WITHIN, lookup).await else {
        let message = format!("No answer came for the name {host}. Check the cluster's DNS.");
        return Err(Fault::new(Reason::TimedOut, message));
    };
    // A name that leads nowhere is left for the service's own client to report.
    let Ok(addresses) = resolved else {
        return Ok(false);
    };

    let mut ips = addresses.map(|address| address.ip().to_canonical());
    Ok(ips.any(|ip| ip.is_loopback() || ip.is_unspecified()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_spelling_of_the_own_pod_is_found() {
        let own = "localhost:1,127.0.0.2:1,2130706433:1, SSL://0.0.0.0:1,[::1]:1,\
                   [::ffff:127.0.0.1]:1,::1,127.1,:9092";
        for host in broker_hosts(own).chain(["/cloudsql/instance"]) {
            assert_eq!(is_in_own_pod(host).await, Ok(true), "{host}");
        }
        for host in broker_hosts("192.0.2.1:9092,[2001:db8::1]:9092") {
            assert_eq!(is_in_own_pod(host).await, Ok(false), "{host}");
        }
    }
}
