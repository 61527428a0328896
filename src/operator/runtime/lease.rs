//! Elects the one replica of the operator that acts, by means of a Kubernetes Lease.
//!
//! Every write of the Lease names the resourceVersion that it read, so two replicas cannot both
//! win.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, Config, api::PostParams};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::options::Options;

/// Another replica may take over a Lease that has not changed for this long.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew for this long gives up, well before another may take over.
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How often a replica that does not lead tries to take the Lease.
const ACQUIRE_EVERY: Duration = Duration::from_secs(1);
const ACQUIRE_DEADLINE: Duration = Duration::from_secs(4);
/// How long each of the two calls that release the Lease may take.
const RELEASE_DEADLINE: Duration = Duration::from_secs(2);

/// Tells how this replica fares in the election.
pub struct Election {
    /// Resolves when this replica leads, and fails if the election ends before that.
    pub won: oneshot::Receiver<()>,
    /// Resolves when the election has ended. An error means that the Lease is lost.
    pub ended: oneshot::Receiver<anyhow::Result<()>>,
}

/// Begins to contend for the Lease, and holds it until `resign` is cancelled.
///
/// The election has a thread, a runtime and a connection to itself, since a renewal that queued
/// behind the pipelines' work could come too late.
pub fn contend(
    config: Config,
    options: Options,
    resign: CancellationToken,
) -> anyhow::Result<Election> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (won_sender, won) = oneshot::channel();
    let (ended_sender, ended) = oneshot::channel();

    let thread = std::thread::Builder::new().name("lease".into());
    thread.spawn(move || {
        let result = runtime.block_on(run_election(config, options, resign, won_sender));
        ended_sender.send(result)
    })?;
    Ok(Election { won, ended })
}

/// Acquires the Lease, holds it, and releases it when `resign` is cancelled.
async fn run_election(
    config: Config,
    options: Options,
    resign: CancellationToken,
    won: oneshot::Sender<()>,
) -> anyhow::Result<()> {
    let mut contender = Contender::new(Client::try_from(config)?, &options);

    let acquired = resign.run_until_cancelled(contender.acquire()).await;
    if acquired.is_none() {
        return Ok(());
    }
    won.send(()).ok();

    let lost = resign.run_until_cancelled(contender.hold()).await;
    if lost.is_some() {
        bail!("the Lease was lost, so another replica may be acting");
    }
    contender
        .release()
        .await
        .context("cannot release the Lease")
}

/// This replica's side of the election.
struct Contender {
    api: Api<Lease>,
    lease_name: String,
    identity: String,
    last_seen: Option<SeenVersion>,
}

/// A version of the Lease, with the time at which we first saw it. Expiry is judged from that time,
/// by our own clock.
struct SeenVersion {
    /// Is `None` while there is no Lease.
    version: Option<String>,
    since: Instant,
}

impl Contender {
    fn new(client: Client, options: &Options) -> Self {
        Self {
            api: Api::namespaced(client, &options.lease_namespace),
            lease_name: options.lease.clone(),
            identity: options.identity.clone(),
            last_seen: None,
        }
    }

    /// Returns once this replica holds the Lease.
    async fn acquire(&mut self) {
        loop {
            match timeout(ACQUIRE_DEADLINE, self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) => tracing::warn!(%error, "cannot claim the Lease"),
                Ok(Ok(false)) | Err(_) => {}
            }
            sleep(ACQUIRE_EVERY).await;
        }
    }

    /// Keeps renewing the Lease. Returns when the Lease is lost, or may be.
    async fn hold(&mut self) {
        let mut renewed_at = Instant::now();
        loop {
            let age_at_next_attempt = renewed_at.elapsed() + RENEW_EVERY;
            let Some(time_left) = RENEW_WITHIN.checked_sub(age_at_next_attempt) else {
                return;
            };
            sleep(RENEW_EVERY).await;

            let attempted_at = Instant::now();
            match timeout(time_left, self.claim()).await {
                Ok(Ok(true)) => renewed_at = attempted_at,
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Takes our name out of the Lease, so that another replica need not wait for it to expire.
    async fn release(&self) -> anyhow::Result<()> {
        let mut lease = timeout(RELEASE_DEADLINE, self.api.get(&self.lease_name)).await??;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            return Ok(());
        }

        spec.holder_identity = None;
        let params = PostParams::default();
        let write = self.api.replace(&self.lease_name, &params, &lease);
        timeout(RELEASE_DEADLINE, write).await??;
        Ok(())
    }

    /// Takes or renews the Lease. Returns false if another replica holds it.
    async fn claim(&mut self) -> kube::Result<bool> {
        let mut lease = self
            .api
            .get_opt(&self.lease_name)
            .await?
            .unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let exists = version.is_some();
        let unchanged_for = self.note_version(version);

        let spec = lease.spec.get_or_insert_default();
        if let Some(holder) = &spec.holder_identity
            && *holder != self.identity
            && unchanged_for < LEASE_DURATION
        {
            return Ok(false);
        }

        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        lease.metadata.name = Some(self.lease_name.clone());

        let params = PostParams::default();
        if exists {
            self.api.replace(&self.lease_name, &params, &lease).await?;
        } else {
            self.api.create(&params, &lease).await?;
        }
        Ok(true)
    }

    /// Notes the version that has just been read, and returns for how long we have seen no other.
    fn note_version(&mut self, version: Option<String>) -> Duration {
        let since = match &self.last_seen {
            Some(seen) if seen.version == version => seen.since,
            _ => Instant::now(),
        };
        self.last_seen = Some(SeenVersion { version, since });
        since.elapsed()
    }
}
