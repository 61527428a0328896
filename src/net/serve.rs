//! What the operator and the indexer share as processes: probes, metrics and signals.

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

const BAD_ADDRESS: &str = "--listen must be host:port";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Starts to serve `/healthz`, `/readyz` and `/metrics` in the background.
///
/// `address` is `host:port`. The host may be in brackets, since a pod's address can be IPv4 or
/// IPv6. The liveness probe fails for as long as `stuck` returns a description of what is stuck.
pub async fn probes_and_metrics(
    address: &str,
    registry: Registry,
    stuck: impl Fn() -> Option<String> + Clone + Send + Sync + 'static,
) -> anyhow::Result<()> {
    let (host, port) = address.rsplit_once(':').context(BAD_ADDRESS)?;
    let host = host.trim_matches(['[', ']']);
    let port: u16 = port.parse().context(BAD_ADDRESS)?;
    let listener = TcpListener::bind((host, port))
        .await
        .with_context(|| format!("cannot listen on {address}"))?;

    let registry = Arc::new(registry);
    let routes = Router::new()
        .route("/healthz", get(move || async move { liveness(stuck()) }))
        .route("/readyz", get(|| async { "ok" }))
        .route("/metrics", get(move || async move { metrics(&registry) }));

    // `kubectl port-forward` connects to the pod's loopback address.
    let bound = listener.local_addr()?.ip();
    if !bound.is_loopback() && !bound.is_unspecified() {
        serve_on_loopback(port, routes.clone()).await;
    }
    serve_in_background(listener, routes);
    Ok(())
}

/// Returns a token that is cancelled by SIGTERM or SIGINT.
pub fn shutdown() -> anyhow::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    let token = CancellationToken::new();
    let cancel_on_drop = token.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        drop(cancel_on_drop);
    });
    Ok(token)
}

/// Returns a token that is cancelled by a panic anywhere in the process, even in a task that nobody
/// waits for.
pub fn panics() -> CancellationToken {
    let token = CancellationToken::new();
    let token_for_hook = token.clone();
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        token_for_hook.cancel();
    }));
    token
}

fn liveness(stuck: Option<String>) -> (StatusCode, String) {
    let Some(description) = stuck else {
        return (StatusCode::OK, "ok".to_owned());
    };
    tracing::error!("{description}, so the liveness probe fails");
    (StatusCode::SERVICE_UNAVAILABLE, description)
}

fn metrics(registry: &Registry) -> Response {
    let mut text = String::new();
    encode(&mut text, registry).expect("memory takes any write");
    ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response()
}

async fn serve_on_loopback(port: u16, routes: Router) {
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Ok(listener) => serve_in_background(listener, routes),
        Err(error) => tracing::warn!(
            %error,
            "cannot listen on loopback too, so port-forwarding will not work"
        ),
    }
}

fn serve_in_background(listener: TcpListener, routes: Router) {
    tokio::spawn(axum::serve(listener, routes).into_future());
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
