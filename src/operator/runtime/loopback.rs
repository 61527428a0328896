//! Addresses that lead into the operator's own pod. A database proxy there logs in with the operator's identity, for
//! whoever can make the operator connect to it.

use std::{net::IpAddr, time::Duration};

use futures::future::join_all;
use reqwest::Url;

use super::options::Options;
use crate::{
    api::{IndexPipeline, Reason, Spec},
    fault::{Fault, Result},
    net::secrets::Secrets,
    source::Servers,
};

const RESOLVE_WITHIN: Duration = Duration::from_secs(20);

pub async fn permit(options: &Options, pipeline: &IndexPipeline, secrets: &Secrets) -> Result<()> {
    let namespace = pipeline.names().namespace;
    if !options.refuse_loopback || options.sidecar_namespace.contains(&namespace) {
        return Ok(());
    }
    let hosts = hosts(&pipeline.spec, secrets);
    let answers = join_all(hosts.iter().map(|(_, host)| is_in_own_pod(host))).await;
    for ((setting, host), is_in_own_pod) in hosts.iter().zip(answers) {
        if is_in_own_pod? {
            let message = format!(
                "{setting} names {host}, which leads into the operator's own pod and to its sidecars. Name another \
                 host, or add {namespace} to the chart value sidecarNamespaces."
            );
            return Err(Fault::new(Reason::InvalidSpec, message));
        }
    }
    Ok(())
}

/// Each host that the operator connects to for a pipeline, with the setting that names it.
fn hosts(spec: &Spec, secrets: &Secrets) -> Vec<(&'static str, String)> {
    let mut hosts = Vec::new();
    if let Ok(servers) = Servers::primary_of(&spec.source, secrets) {
        hosts.extend(
            servers
                .primary
                .hosts()
                .into_iter()
                .map(|host| ("The database URI", host)),
        );
    }
    hosts.extend(
        brokers(&spec.kafka.bootstrap_servers).map(|host| ("kafka.bootstrapServers", host.into())),
    );
    let sasl = spec.kafka.sasl.as_ref();
    let urls = [
        ("search.url", Some(&spec.search.url)),
        (
            "search.aws.stsUrl",
            spec.search
                .aws
                .as_ref()
                .and_then(|aws| aws.sts_url.as_ref()),
        ),
        ("connect.url", spec.connect.url.as_ref()),
        (
            "kafka.sasl.oauth.tokenUrl",
            sasl.and_then(|sasl| Some(&sasl.oauth.as_ref()?.token_url)),
        ),
        (
            "kafka.sasl.aws.stsUrl",
            sasl.and_then(|sasl| sasl.aws.as_ref()?.sts_url.as_ref()),
        ),
    ];
    for (setting, url) in urls {
        let url = url.and_then(|url| Url::parse(url).ok());
        hosts.extend(
            url.as_ref()
                .and_then(Url::host_str)
                .map(|host| (setting, host.into())),
        );
    }
    hosts
}

fn brokers(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' '])
        .filter(|broker| !broker.is_empty())
        .map(|broker| {
            let address = broker
                .split_once("://")
                .map_or(broker, |(_, address)| address);
            let has_port = |(host, _): &(&str, &str)| !host.contains(':') || host.ends_with(']');
            address
                .rsplit_once(':')
                .filter(has_port)
                .map_or(address, |(host, _)| host)
        })
}

async fn is_in_own_pod(host: &str) -> Result<bool> {
    // Kafka's client takes an empty host for this one, and PostgreSQL's takes a path for a socket.
    if host.is_empty() || host.starts_with('/') {
        return Ok(true);
    }
    let resolving = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0));
    let Ok(resolved) = tokio::time::timeout(RESOLVE_WITHIN, resolving).await else {
        return Err(Fault::new(
            Reason::TimedOut,
            format!("No answer came for the name {host}. Check the cluster's DNS."),
        ));
    };
    // The client reports a name that leads nowhere.
    let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    Ok(resolved
        .is_ok_and(|mut addresses| addresses.any(|address| is_own(address.ip().to_canonical()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_spelling_of_the_own_pod_is_found() {
        let own = "localhost:1,127.0.0.2:1,2130706433:1, SSL://0.0.0.0:1,[::1]:1,[::ffff:127.0.0.1]:1,::1,127.1,:9092";
        for host in brokers(own).chain(["/cloudsql/instance"]) {
            assert_eq!(is_in_own_pod(host).await, Ok(true), "{host}");
        }
        for host in brokers("192.0.2.1:9092,[2001:db8::1]:9092") {
            assert_eq!(is_in_own_pod(host).await, Ok(false), "{host}");
        }
    }
}
