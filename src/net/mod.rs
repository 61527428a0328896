//! What every client and server needs: HTTP, TLS, logins and Secrets, and the endpoints for probes
//! and metrics.

pub(crate) mod aws;
pub mod endpoint;
pub(crate) mod http;
pub mod secrets;
pub(crate) mod serve;
pub mod service_account;
pub(crate) mod tls;
