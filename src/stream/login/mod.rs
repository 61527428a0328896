//! Logs Kafka clients in with bearer tokens, by the SASL mechanism OAUTHBEARER.

mod bearer;
mod oauth;
mod tokens;

pub(super) use bearer::{HasNativeClient, keep_logged_in};
pub(super) use tokens::TokenSource;
