//! Keeps a Kafka client logged in by OAUTHBEARER.
//!
//! The crate asks for a token only while a client is polled, and an admin client never is. So tokens are pushed.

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

use super::{
    blocking::unblock,
    tokens::{Token, Tokens},
};
use crate::fault::Fault;

const RETRY_AFTER: Duration = Duration::from_secs(5);

pub(super) trait Native: Send + Sync + 'static {
    fn native(&self) -> &NativeClient;
}

impl<C: ClientContext + 'static> Native for AdminClient<C> {
    fn native(&self) -> &NativeClient {
        self.inner().native_client()
    }
}

impl<C: ClientContext + 'static> Native for FutureProducer<C> {
    fn native(&self) -> &NativeClient {
        self.client().native_client()
    }
}

impl<C: ConsumerContext + 'static> Native for BaseConsumer<C> {
    fn native(&self) -> &NativeClient {
        self.client().native_client()
    }
}

impl<C: ConsumerContext + 'static> Native for StreamConsumer<C> {
    fn native(&self) -> &NativeClient {
        self.client().native_client()
    }
}

/// Ends once the client has been dropped.
pub(super) async fn keep_logged_in(
    client: Weak<impl Native>,
    tokens: Arc<Tokens>,
    report: impl Fn(Fault),
) {
    while client.strong_count() > 0 {
        let token = match tokens.current().await {
            Ok(token) => token,
            Err(fault) => {
                tracing::warn!("cannot log in to Kafka: {fault}");
                report(fault);
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
        };
        let pause =
            Duration::try_from(token.renew_at.duration_since(Timestamp::now())).unwrap_or_default();
        let Some(client) = client.upgrade() else {
            return;
        };
        // This may be the last reference, and closing a client blocks.
        unblock(move || set_token(client.native(), &token)).await;
        tokio::time::sleep(pause.max(RETRY_AFTER)).await;
    }
}

#[expect(unsafe_code, reason = "the crate has no safe form of this call")]
fn set_token(client: &NativeClient, token: &Token) {
    let c_string = |text: &String| CString::new(text.as_str()).unwrap_or_default();
    let value = c_string(&token.value);
    let extensions: Vec<_> = token
        .extensions
        .iter()
        .flat_map(|(name, value)| [c_string(name), c_string(value)])
        .collect();
    let mut pointers: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
    // SAFETY: the client and all the strings outlive the call, which copies them. Each length is that of its buffer.
    let outcome = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.ptr(),
            value.as_ptr(),
            token.expires_at.as_millisecond(),
            c"indexpipe".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            ptr::null_mut(),
            0,
        )
    };
    if RDKafkaErrorCode::from(outcome) != RDKafkaErrorCode::NoError {
        tracing::warn!(?outcome, "the Kafka client refuses its token");
    }
}
