//! What the operator and the indexer share as processes: probes, metrics and signals.

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

/// `address` is `host:port`. The host may be in brackets, since a pod's address can be of either family.
/// The liveness probe fails while `stuck` says what is stuck.
pub async fn probes_and_metrics(
    address: &str,
    registry: Registry,
    stuck: impl Fn() -> Option<String> + Clone + Send + Sync + 'static,
) -> anyhow::Result<()> {
    let (host, port) = address
        .rsplit_once(':')
        .context("--listen must be host:port")?;
    let port = port.parse().context("--listen must be host:port")?;
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), port)).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let registry = Arc::new(registry);
    let metrics = move || async move {
        let mut text = String::new();
        encode(&mut text, &registry).expect("memory takes any write");
        (
            [(
                CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        )
    };
    let liveness = move || async move {
        let Some(what) = stuck() else {
            return (StatusCode::OK, "ok".to_owned());
        };
        tracing::error!("{what}, so the liveness probe fails");
        (StatusCode::SERVICE_UNAVAILABLE, what)
    };
    let routes = Router::new()
        .route("/healthz", get(liveness))
        .route("/readyz", get(|| async { "ok" }))
        .route("/metrics", get(metrics));
    // `kubectl port-forward` connects to the pod's loopback address.
    let bound = listener.local_addr()?.ip();
    if !bound.is_loopback() && !bound.is_unspecified() {
        match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Ok(local) => drop(tokio::spawn(
                axum::serve(local, routes.clone()).into_future(),
            )),
            Err(error) => {
                tracing::warn!(%error, "cannot listen on loopback too, so port-forwarding will not work")
            }
        }
    }
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

/// Cancelled by SIGTERM or SIGINT.
pub fn shutdown() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let token = CancellationToken::new();
    let cancel = token.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        drop(cancel);
    });
    Ok(token)
}

/// Cancelled by a panic anywhere in the process, even in a task that nobody waits for.
pub fn panics() -> CancellationToken {
    let token = CancellationToken::new();
    let on_panic = token.clone();
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        on_panic.cancel();
    }));
    token
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn a_panic_in_a_detached_task_is_noticed() {
        let panicked = super::panics();
        tokio::spawn(async { panic!("as this test intends") });
        tokio::time::timeout(std::time::Duration::from_secs(60), panicked.cancelled())
            .await
            .unwrap();
    }
}
