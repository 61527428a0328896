//! An HTTP proxy on loopback that injects faults, or demands TLS and credentials.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use axum::{http::StatusCode, response::IntoResponse};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::Notify, task::JoinHandle};

use super::*;

pub struct Request {
    pub method: String,
    pub headers: axum::http::HeaderMap,
    pub path: String,
    pub authorization: String,
    pub body: bytes::Bytes,
}

impl Request {
    /// As opposed to a write to the ledger.
    pub fn writes_documents(&self) -> bool {
        self.path.contains("/_bulk") && !self.path.contains("ledger")
    }
}

pub enum Reply {
    Pass,
    Refuse(u16),
    /// Answers 200 with this, and passes nothing on.
    Answer(Value),
    /// Answers with this status and text, and passes nothing on.
    Text(u16, String),
    /// Answers 429, with this `Retry-After`.
    Throttle(u64),
    /// Answers 200 with this status and error type for every item, and writes nothing.
    FailItems(u16, &'static str),
    /// Lets the request land, and never answers.
    Swallow,
    Delay(Duration),
    /// Answers 504 at once, and lets the request land when this is notified.
    Hold(Arc<Notify>),
    /// Answers that every item was written, and writes nothing.
    DropItems,
    /// Answers 307, with this address.
    Redirect(String),
    /// Answers 200 with a body that names no length and never ends.
    Endless,
    /// Ends the connection before the answer is whole.
    BreakOff,
}

type Rule = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub struct Proxy {
    pub url: String,
    rule: Arc<Mutex<Rule>>,
    interfered: Arc<AtomicU64>,
    tasks: Vec<JoinHandle<()>>,
}

fn listen() -> (TcpListener, u16) {
    let listener = block(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn answer(status: u16, body: impl Into<bytes::Bytes>) -> axum::response::Response {
    (StatusCode::from_u16(status).unwrap(), body.into()).into_response()
}

impl Proxy {
    pub fn to(upstream: String) -> Self {
        static PLAIN: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);
        Self::through(PLAIN.clone(), upstream)
    }

    /// Adds the client certificate that the secured Elasticsearch demands. The login is the caller's.
    pub fn to_secured_search() -> Self {
        let url = env("SECURED_SEARCH_URL");
        let (_, address) = url.split_once('@').unwrap();
        Self::through(CLIENT.clone(), format!("https://{address}"))
    }

    fn through(client: reqwest::Client, upstream: String) -> Self {
        let rule = Arc::new(Mutex::new(Arc::new(|_: &Request| Reply::Pass) as Rule));
        let interfered = Arc::new(AtomicU64::new(0));
        let (listener, port) = listen();
        let (shared_rule, counter) = (rule.clone(), interfered.clone());
        let handle = move |incoming: axum::extract::Request| async move {
            let (head, body) = incoming.into_parts();
            let header = |name| {
                head.headers
                    .get(name)
                    .map_or("", |value| value.to_str().unwrap())
                    .to_owned()
            };
            let body = axum::body::to_bytes(body, usize::MAX)
                .await
                .unwrap_or_default();
            let request = Request {
                method: head.method.to_string(),
                headers: head.headers.clone(),
                path: head.uri.to_string(),
                authorization: header("authorization"),
                body,
            };
            let rule = shared_rule.lock().clone();
            let reply = rule(&request);
            counter.fetch_add(u64::from(!matches!(reply, Reply::Pass)), Relaxed);
            match reply {
                Reply::Refuse(status) => return answer(status, ""),
                Reply::Answer(body) => return answer(200, body.to_string()),
                Reply::Text(status, text) => return answer(status, text),
                Reply::Throttle(seconds) => {
                    return (
                        StatusCode::TOO_MANY_REQUESTS,
                        [("retry-after", seconds.to_string())],
                    )
                        .into_response();
                }
                Reply::FailItems(status, kind) => {
                    return answer(200, failed_items(&request.body, status, kind));
                }
                Reply::Redirect(url) => {
                    return axum::response::Redirect::temporary(&url).into_response();
                }
                Reply::Endless => {
                    let spaces = bytes::Bytes::from(vec![b' '; 1 << 16]);
                    let chunks = futures::stream::repeat(spaces).map(Ok::<_, std::io::Error>);
                    return axum::body::Body::from_stream(chunks).into_response();
                }
                Reply::BreakOff => {
                    let failure = Err::<bytes::Bytes, _>(std::io::Error::other("broken off"));
                    let chunks = futures::stream::iter([failure]);
                    return axum::body::Body::from_stream(chunks).into_response();
                }
                Reply::Delay(pause) => tokio::time::sleep(pause).await,
                Reply::DropItems => return answer(200, dropped_items(&request.body)),
                Reply::Pass | Reply::Swallow | Reply::Hold(_) => {}
            }
            let mut outgoing =
                client.request(head.method.clone(), format!("{upstream}{}", request.path));
            if upstream.starts_with("https://") {
                outgoing = outgoing.header("authorization", request.authorization);
            }
            if !request.body.is_empty() {
                outgoing = outgoing
                    .header("content-type", header("content-type"))
                    .body(request.body);
            }
            if let Reply::Hold(release) = reply {
                tokio::spawn(async move {
                    release.notified().await;
                    outgoing.send().await.ok()
                });
                return answer(504, "");
            }
            let Ok(response) = outgoing.send().await else {
                return answer(502, "");
            };
            if matches!(reply, Reply::Swallow) {
                std::future::pending::<()>().await;
            }
            answer(
                response.status().as_u16(),
                response.bytes().await.unwrap_or_default(),
            )
        };
        let server = RUNTIME.spawn(async {
            axum::serve(listener, axum::Router::new().fallback(handle))
                .await
                .unwrap()
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            rule,
            interfered,
            tasks: vec![server],
        }
    }

    /// Serves under the stack's private authority.
    pub fn with_tls(mut self) -> Self {
        let read = |file| std::fs::read(format!("{}/{file}", env("STACK_TLS"))).unwrap();
        let identity =
            native_tls::Identity::from_pkcs8(&read("server.crt"), &read("server.key")).unwrap();
        let acceptor =
            tokio_native_tls::TlsAcceptor::from(native_tls::TlsAcceptor::new(identity).unwrap());
        let (listener, port) = listen();
        let plain = std::mem::replace(&mut self.url, format!("https://localhost:{port}"))
            .replace("http://", "");
        self.tasks.push(RUNTIME.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (acceptor, plain) = (acceptor.clone(), plain.clone());
                tokio::spawn(async move {
                    let (mut outside, mut inside) = (
                        acceptor.accept(socket).await.ok()?,
                        tokio::net::TcpStream::connect(plain).await.ok()?,
                    );
                    tokio::io::copy_bidirectional(&mut outside, &mut inside)
                        .await
                        .ok()
                });
            }
        }));
        self
    }

    pub fn set(&self, rule: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.rule.lock() = Arc::new(rule);
        self.interfered.store(0, Relaxed);
    }

    pub fn on_writes(&self, reply: impl Fn() -> Reply + Send + Sync + 'static) {
        self.set(move |request| {
            if request.writes_documents() {
                reply()
            } else {
                Reply::Pass
            }
        });
    }

    pub fn demand(&self, authorization: &str) {
        let wanted = authorization.to_owned();
        self.set(move |request| {
            if request.authorization == wanted {
                Reply::Pass
            } else {
                Reply::Refuse(401)
            }
        });
    }

    /// Waits until the rule has struck so often.
    pub fn wait_for_faults(&self, times: u64) {
        eventually("the proxy to interfere", || {
            self.interfered.load(Relaxed) >= times
        });
    }

    pub fn heal(&self) {
        self.set(|_| Reply::Pass);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.tasks.iter().for_each(JoinHandle::abort);
    }
}

/// Returns the action of each item in a bulk request.
fn actions(body: &[u8]) -> impl Iterator<Item = &'static str> {
    body.split(|byte| *byte == b'\n').filter_map(|line| {
        ["index", "delete"]
            .into_iter()
            .find(|action| line.starts_with(format!("{{\"{action}\":{{\"_id\"").as_bytes()))
    })
}

fn dropped_items(body: &[u8]) -> String {
    let items: Vec<_> = actions(body)
        .map(|action| json!({action: {"status": 200}}))
        .collect();
    json!({"errors": false, "items": items}).to_string()
}

fn failed_items(body: &[u8], status: u16, kind: &str) -> Vec<u8> {
    let items: Vec<_> = actions(body)
        .map(|action| json!({action: {"status": status, "error": {"type": kind, "reason": "injected"}}}))
        .collect();
    json!({"errors": true, "items": items})
        .to_string()
        .into_bytes()
}
