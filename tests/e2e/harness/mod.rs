//! A blocking front to the real stack, so that a test reads as the steps that a user takes.

pub mod aws;
pub mod catalog;
mod connect;
mod database;
pub mod kafka;
pub mod model;
mod mysql;
mod other_cluster;
mod outage;
mod pods;
mod proxy;
mod rig;
pub mod search;
mod search_cluster;
mod status;
pub mod transform;
mod tunnel;
mod writers;

use std::{
    process::{Command, Output},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use connect::{connect, connect_url, use_connect_cluster};
pub use database::{Db, Server};
pub use other_cluster::OtherCluster;
pub use outage::{Outage, Scenario, share_a_setup, share_an_outage, start_operator};
pub use pods::{Pod, megabytes, operator};
pub use proxy::{Proxy, Reply, Request};
pub use rig::Rig;
pub use search_cluster::SearchCluster;
use serde_json::Value;
pub use serde_json::json;
pub use tunnel::Tunnel;
pub use writers::Writers;

pub const PATIENCE: Duration = Duration::from_secs(180);

/// How long to wait for the product. The variable PATIENCE overrides it, in seconds.
pub fn patience() -> Duration {
    Duration::from_secs(setting("PATIENCE", PATIENCE.as_secs()))
}

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn block<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub fn env(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: run `make test`, or `make up; . .stack/env`")
    })
}

/// A size or a seed that a long run may override.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// One of the stack's certificates or keys.
pub fn pem(file: &str) -> String {
    std::fs::read_to_string(format!("{}/{file}", env("STACK_TLS"))).unwrap()
}

/// A reference to the Secret `keys`.
pub fn key(name: &str) -> Value {
    json!({"secret": "keys", "key": name})
}

pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

#[track_caller]
pub fn within<T>(
    patience: Duration,
    what: &str,
    mut attempt: impl FnMut() -> Result<T, String>,
) -> T {
    let start = Instant::now();
    loop {
        let began = Instant::now();
        match attempt() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > patience => {
                panic!("waited {patience:?} for {what}; last: {last}")
            }
            // A costly look is taken less often, to leave the cores to the product.
            Err(_) => std::thread::sleep(
                (2 * began.elapsed()).clamp(Duration::from_millis(250), PATIENCE / 30),
            ),
        }
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    within(patience(), what, || {
        holds().then_some(()).ok_or("false".into())
    });
}

pub struct Ran {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.text);
        self.text
    }

    /// The output of `-o json`, once the exit code is known to be this.
    #[track_caller]
    pub fn json(self, code: i32) -> Value {
        assert_eq!(self.code, code, "{}", self.text);
        serde_json::Deserializer::from_str(&self.text)
            .into_iter()
            .next()
            .unwrap()
            .unwrap()
    }
}

pub fn run(program: &str, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut stdin = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut stdin, input.as_ref()).unwrap();
    std::io::Seek::rewind(&mut stdin).unwrap();
    let mut command = Command::new(program);
    command.args(arguments).stdin(stdin);
    if program == "indexpipe" {
        // The public authorities take long to parse, and no service here has a certificate from one.
        command.env("SSL_CERT_FILE", "/dev/null");
    }
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    Ran {
        code: status.code().unwrap_or(-1),
        text: String::from_utf8_lossy(&[stdout, stderr].concat()).into(),
    }
}

pub fn stack(arguments: &[&str]) -> String {
    run("tests/stack/stack", arguments, "").ok()
}

#[track_caller]
pub fn mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}

/// Trusts the stack's authority, and shows its client certificate.
static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let authority = reqwest::Certificate::from_pem(pem("ca.crt").as_bytes()).unwrap();
    let identity = reqwest::Identity::from_pkcs8_pem(
        pem("client.crt").as_bytes(),
        pem("client.key").as_bytes(),
    )
    .unwrap();
    reqwest::Client::builder()
        .add_root_certificate(authority)
        .identity(identity)
        .timeout(PATIENCE)
        .build()
        .unwrap()
});

/// Status 0 stands for no answer.
pub fn http(method: &str, url: &str, body: impl Into<String>) -> (u16, String) {
    let request = CLIENT
        .request(method.parse().unwrap(), url)
        .header("content-type", "application/json");
    let answer = block(async {
        let response = request.body(body.into()).send().await?;
        reqwest::Result::Ok((response.status().as_u16(), response.text().await?))
    });
    answer.unwrap_or_else(|error| (0, error.to_string()))
}
