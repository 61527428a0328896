//! Keeps librdkafka's blocking calls off the async runtime's worker threads.
//!
//! librdkafka blocks while it makes a client, answers a query or closes a client.

use std::{ops::Deref, sync::Arc};

/// Runs `work` on a thread that may block, and returns its result. A panic in `work` is passed on.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let error = match tokio::task::spawn_blocking(work).await {
        Ok(value) => return value,
        Err(error) => error,
    };
    if error.is_panic() {
        std::panic::resume_unwind(error.into_panic());
    }
    // The work was cancelled because the runtime is shutting down, which ends this task too.
    std::future::pending().await
}

/// A Kafka client that is called and closed on other threads.
pub(super) struct BlockingClient<T: Send + Sync + 'static> {
    /// This is `None` only while the wrapper is being dropped.
    client: Option<Arc<T>>,
}

impl<T: Send + Sync + 'static> BlockingClient<T> {
    pub fn new(client: Arc<T>) -> Self {
        Self {
            client: Some(client),
        }
    }

    /// Runs `call` with the client on a thread that may block.
    pub async fn call<R: Send + 'static>(&self, call: impl FnOnce(&T) -> R + Send + 'static) -> R {
        let client = Arc::clone(self);
        unblock(move || call(&client)).await
    }
}

/// Gives direct access to the client, for those of its methods that do not block.
impl<T: Send + Sync + 'static> Deref for BlockingClient<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        self.client.as_ref().expect("present until it is dropped")
    }
}

impl<T: Send + Sync + 'static> Drop for BlockingClient<T> {
    fn drop(&mut self) {
        let client = self.client.take();
        std::thread::spawn(move || drop(client));
    }
}
