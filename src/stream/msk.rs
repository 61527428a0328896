//! Keeps a Kafka client logged in to Amazon MSK.
//!
//! The crate asks for a token only while a client is polled, and an admin client never is. So tokens are pushed.

use std::{
    ffi::CString,
    ptr,
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use rdkafka::{
    ClientContext,
    admin::AdminClient,
    bindings::rd_kafka_oauthbearer_set_token,
    client::NativeClient,
    consumer::{BaseConsumer, Consumer, ConsumerContext, StreamConsumer},
    producer::{FutureProducer, Producer},
};

use super::blocking::unblock;
use crate::{
    aws::{
        Identity,
        signing::{MSK_TOKEN_LIFE, Signer},
    },
    fault::Fault,
};

const RENEW_EVERY: Duration = Duration::from_secs(120);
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
pub(super) async fn keep_logged_in(client: Weak<impl Native>, identity: Arc<Identity>, report: impl Fn(Fault)) {
    while client.strong_count() > 0 {
        let credentials = match identity.credentials().await {
            Ok(credentials) => credentials,
            Err(fault) => {
                tracing::warn!("cannot log in to Kafka: {fault}");
                report(fault);
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
        };
        let token = Signer { credentials: &credentials, region: &identity.region, time: SystemTime::now() }.msk_token();
        let expires_at = Timestamp::now() + MSK_TOKEN_LIFE;
        let Some(client) = client.upgrade() else { return };
        // This may be the last reference, and closing a client blocks.
        unblock(move || set_token(client.native(), token, expires_at)).await;
        tokio::time::sleep(RENEW_EVERY).await;
    }
}

#[expect(unsafe_code, reason = "the crate has no safe form of this call")]
fn set_token(client: &NativeClient, token: String, expires_at: Timestamp) {
    let token = CString::new(token).expect("base64 holds no NUL");
    // SAFETY: the client and both strings outlive the call, which copies them. There are no extensions and no buffer
    // for an error's text, and both lengths say so.
    let outcome = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.ptr(),
            token.as_ptr(),
            expires_at.as_millisecond(),
            c"indexpipe".as_ptr(),
            ptr::null_mut(),
            0,
            ptr::null_mut(),
            0,
        )
    };
    tracing::debug!(?outcome, "gave a Kafka client its token");
}
