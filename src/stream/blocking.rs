//! librdkafka blocks while it makes a client, answers a query or closes. None of that may hold up an async worker.

use std::{ops::Deref, sync::Arc};

/// Runs `work` on a thread that may block.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let finished = tokio::task::spawn_blocking(work).await;
    match finished.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// A client that is called and closed on other threads.
pub(super) struct Blocking<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync + 'static> Blocking<T> {
    pub fn new(client: Arc<T>) -> Self {
        Self(Some(client))
    }

    pub async fn call<R: Send + 'static>(&self, call: impl FnOnce(&T) -> R + Send + 'static) -> R {
        let client = Arc::clone(self);
        unblock(move || call(&client)).await
    }
}

impl<T: Send + Sync + 'static> Deref for Blocking<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        self.0.as_ref().expect("present until it is dropped")
    }
}

impl<T: Send + Sync + 'static> Drop for Blocking<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        std::thread::spawn(move || drop(client));
    }
}
