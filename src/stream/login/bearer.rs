//! Keeps a Kafka client supplied with bearer tokens.
//!
//! The `rdkafka` crate has a callback for tokens, but calls it only while a client is being polled,
//! and an admin client is never polled. So a background task pushes each token to the client.

use std::{
    ffi::CString,
    ptr,
    sync::{Arc, Weak},
    time::Duration,
};

use jiff::Timestamp;
use rdkafka::{
    ClientContext,
    admin::AdminClient,
    bindings::rd_kafka_oauthbearer_set_token,
    client::NativeClient,
    consumer::{BaseConsumer, Consumer, ConsumerContext, StreamConsumer},
    producer::{FutureProducer, Producer},
    types::RDKafkaErrorCode,
};

use super::tokens::{BearerToken, TokenSource};
use crate::{fault::Fault, stream::blocking::unblock};

/// The pause after a failure to get a token, and also the shortest pause between two tokens.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// A Kafka client of any kind, which can give access to the librdkafka client inside it.
pub trait HasNativeClient: Send + Sync + 'static {
    fn native(&self) -> &NativeClient;
}

impl<C: ClientContext + 'static> HasNativeClient for AdminClient<C> {
    fn native(&self) -> &NativeClient {
        self.inner().native_client()
    }
}

impl<C: ClientContext + 'static> HasNativeClient for FutureProducer<C> {
    fn native(&self) -> &NativeClient {
        self.client().native_client()
    }
}

impl<C: ConsumerContext + 'static> HasNativeClient for BaseConsumer<C> {
    fn native(&self) -> &NativeClient {
        self.client().native_client()
    }
}

impl<C: ConsumerContext + 'static> HasNativeClient for StreamConsumer<C> {
    fn native(&self) -> &NativeClient {
        self.client().native_client()
    }
}

/// Gives the client a token, and a new one whenever the last is due for renewal. Each failure to
/// get a token is passed to `report_failure`. Returns once the client has been dropped.
pub async fn keep_logged_in(
    client: Weak<impl HasNativeClient>,
    token_source: Arc<TokenSource>,
    report_failure: impl Fn(Fault),
) {
    while client.strong_count() > 0 {
        let token = match token_source.current().await {
            Ok(token) => token,
            Err(fault) => {
                tracing::warn!("cannot log in to Kafka: {fault}");
                report_failure(fault);
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
        };
        let until_renewal = time_until(token.renew_at);

        let Some(client) = client.upgrade() else {
            return;
        };
        // This may become the last reference to the client, and closing a client blocks.
        unblock(move || set_token(client.native(), &token)).await;

        tokio::time::sleep(until_renewal.max(RETRY_AFTER)).await;
    }
}

/// Returns how long it is until `time`, or zero if that time has passed.
fn time_until(time: Timestamp) -> Duration {
    let signed = time.duration_since(Timestamp::now());
    Duration::try_from(signed).unwrap_or_default()
}

#[expect(unsafe_code, reason = "the crate has no safe form of this call")]
fn set_token(client: &NativeClient, token: &BearerToken) {
    let value = c_string(&token.value);

    // librdkafka takes the extensions as one array, in which names and values alternate.
    let mut extensions = Vec::new();
    for (name, value) in &token.extensions {
        extensions.push(c_string(name));
        extensions.push(c_string(value));
    }
    let mut extension_pointers: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();

    let principal = c"indexpipe";
    let no_error_buffer = ptr::null_mut();
    // SAFETY: The client and all the strings outlive the call, which copies the strings. Each
    // length is the length of its buffer.
    let outcome = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.ptr(),
            value.as_ptr(),
            token.expires_at.as_millisecond(),
            principal.as_ptr(),
            extension_pointers.as_mut_ptr(),
            extension_pointers.len(),
            no_error_buffer,
            0,
        )
    };
    if RDKafkaErrorCode::from(outcome) != RDKafkaErrorCode::NoError {
        tracing::warn!(?outcome, "the Kafka client refuses its token");
    }
}

/// Converts `text` for C. A text with a NUL byte in it becomes empty.
fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}
