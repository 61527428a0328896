//! Leader election. Every write names the resourceVersion that it read, so two replicas cannot both win.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, Config};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::options::Options;

const DURATION: Duration = Duration::from_secs(15);
/// The leader gives up well before another may take over.
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Election {
    /// Fails if the election ends before it is won.
    pub won: oneshot::Receiver<()>,
    /// An error means that the Lease is lost.
    pub ended: oneshot::Receiver<anyhow::Result<()>>,
}

/// Holds the Lease until `resign` is cancelled. It has a thread, a runtime and a connection to itself, since a renewal
/// that queued behind the pipelines' work could come too late.
pub fn contend(
    config: Config,
    options: Options,
    resign: CancellationToken,
) -> anyhow::Result<Election> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (tell_won, won) = oneshot::channel();
    let (tell_ended, ended) = oneshot::channel();
    let lead = async move {
        let mut leadership = Leadership::new(&Client::try_from(config)?, &options);
        if resign
            .run_until_cancelled(leadership.acquire())
            .await
            .is_none()
        {
            return Ok(());
        }
        tell_won.send(()).ok();
        if resign
            .run_until_cancelled(leadership.hold())
            .await
            .is_some()
        {
            bail!("the Lease was lost, so another replica may be acting");
        }
        leadership
            .release()
            .await
            .context("cannot release the Lease")
    };
    std::thread::Builder::new()
        .name("lease".into())
        .spawn(move || tell_ended.send(runtime.block_on(lead)))?;
    Ok(Election { won, ended })
}

struct Leadership {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// Expiry is judged by our own clock, from when we saw the Lease change.
    seen: Option<(Option<String>, Instant)>,
}

impl Leadership {
    fn new(client: &Client, options: &Options) -> Self {
        let api = Api::namespaced(client.clone(), &options.lease_namespace);
        Self {
            api,
            name: options.lease.clone(),
            identity: options.identity.clone(),
            seen: None,
        }
    }

    async fn claim(&mut self) -> kube::Result<bool> {
        let mut lease = self.api.get_opt(&self.name).await?.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let unchanged_since = self
            .seen
            .take()
            .filter(|(seen, _)| *seen == version)
            .map_or_else(Instant::now, |(_, at)| at);
        self.seen = Some((version.clone(), unchanged_since));
        let spec = lease.spec.get_or_insert_default();
        if spec
            .holder_identity
            .as_ref()
            .is_some_and(|holder| *holder != self.identity)
            && unchanged_since.elapsed() < DURATION
        {
            return Ok(false);
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        lease.metadata.name = Some(self.name.clone());
        match version {
            Some(_) => {
                self.api
                    .replace(&self.name, &Default::default(), &lease)
                    .await?
            }
            None => self.api.create(&Default::default(), &lease).await?,
        };
        Ok(true)
    }

    async fn acquire(&mut self) {
        loop {
            match timeout(RETRY * 2, self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) => tracing::warn!(%error, "cannot claim the Lease"),
                _ => {}
            }
            sleep(RETRY / 2).await;
        }
    }

    /// Returns when the Lease is lost, or may be.
    async fn hold(&mut self) {
        let mut renewed = Instant::now();
        while let Some(left) = RENEW_WITHIN.checked_sub(renewed.elapsed() + RETRY) {
            sleep(RETRY).await;
            let attempted = Instant::now();
            match timeout(left, self.claim()).await {
                Ok(Ok(true)) => renewed = attempted,
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                _ => return,
            }
        }
    }

    async fn release(&self) -> anyhow::Result<()> {
        let mut lease = timeout(RETRY, self.api.get(&self.name)).await??;
        if lease
            .spec
            .get_or_insert_default()
            .holder_identity
            .take_if(|holder| *holder == self.identity)
            .is_some()
        {
            timeout(
                RETRY,
                self.api.replace(&self.name, &Default::default(), &lease),
            )
            .await??;
        }
        Ok(())
    }
}
