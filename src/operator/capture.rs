//! The slot and the connector.

use std::time::{Duration, Instant};

use super::{reconciler::Reconciler, services::Services};
use crate::{
    api::{ByteSize, Reason},
    fault::{Fault, Result},
    protocol::state::{Reset, Revision},
    source::postgres::{
        audit,
        debezium::{self, Failure},
        slot,
    },
    stream::connect::{Activity, Config, Connector},
};

const RESTART_FAILED_AFTER: Duration = Duration::from_secs(8);
/// A task that says RUNNING and has no connection to the slot for this long is stuck.
const RESTART_SILENT_AFTER: Duration = Duration::from_secs(45);

#[derive(Default)]
pub struct ConnectorMemory {
    /// The digest of the configuration that was last asked for, and the revisions that it covers.
    pub wanted: Option<(String, Vec<String>)>,
    touched_at: Option<Instant>,
    reader: Option<i32>,
}

impl Reconciler {
    fn reset(&mut self, reset: Reset, cause: &str) {
        self.gap(cause);
        self.state.capture.reset = self.state.capture.reset.max(Some(reset));
    }

    fn is_silent(&self) -> bool {
        self.seen.silent_since.is_some_and(|since| self.view().since(since) > RESTART_SILENT_AFTER)
    }

    /// Needs PostgreSQL only, so that it protects the primary whatever else is down.
    pub(super) async fn guard_slot(&mut self, services: &Services) -> Result<()> {
        let (database, name, pipeline) = (services.database()?, self.names.in_postgres(), self.pipeline.clone());
        let before = std::mem::replace(&mut self.seen.slot, slot::read(database, &name).await?);
        if self.is_silent()
            || before.map(|slot| slot.confirmed).as_ref() != self.seen.slot.as_ref().map(|slot| &slot.confirmed)
        {
            self.seen.unconfirmed_since = None;
        }
        let postgres = &pipeline.spec.source.postgres;
        let wants_failover = self.seen.server.as_ref().is_some_and(slot::has_failover_slots);
        let is_over = self.seen.slot.as_ref().is_some_and(|slot| slot.retained_bytes > postgres.wal_budget().0);
        if is_over && postgres.drops_slot_over_budget() && self.acts() {
            self.reset(Reset::OffsetsAndSlot, "the slot passed its WAL budget and was dropped");
            self.state.capture.has_slot = false;
            self.save().await?;
            slot::remove(database, &name).await?;
            let retained = ByteSize::whole_mebibytes(self.seen.slot.take().map_or(0, |slot| slot.retained_bytes));
            self.publisher.event(
                "SlotDropped",
                true,
                format!(
                    "Dropped slot {name}, which retained {retained} of WAL. Find out why the connector fell behind."
                ),
            );
        }
        let cause = match &self.seen.slot {
            None => "the replication slot was lost",
            Some(slot) if slot.lost => "PostgreSQL invalidated the replication slot",
            // Debezium makes a missing slot by itself, and without this flag.
            Some(slot) if !slot.in_this_database || (wants_failover && !slot.failover) => {
                "the replication slot was replaced"
            }
            Some(_) => return Ok(()),
        };
        if std::mem::take(&mut self.state.capture.has_slot) {
            self.reset(Reset::OffsetsAndSlot, cause);
        }
        Ok(())
    }

    pub(super) async fn connector_config(&self, services: &Services, revisions: &[&Revision]) -> Result<Config> {
        let (spec, uri) = (&self.pipeline.spec, services.uri()?);
        let (host, port) = uri.primary_address().await?;
        let has_own_trust = spec.connect.config.as_ref().is_some_and(|config| config.contains_key(debezium::OWN_TRUST));
        let ca = if has_own_trust { None } else { uri.authority(self.is_silent()).await? };
        Ok(debezium::config(&debezium::Settings {
            names: &self.names,
            host: &host,
            port,
            database: uri.database(),
            user: uri.user(),
            password: &spec.connect.password.clone().or(uri.password()).unwrap_or_default(),
            credentials: &services.secrets.fingerprint([&spec.source.postgres.uri].into_iter()),
            ssl_mode: uri.ssl_mode,
            ca: ca.as_deref(),
            publication: &audit::publication_name(&spec.source.postgres, &self.names),
            tables: revisions.iter().flat_map(|revision| &revision.plan.tables).collect(),
            keys_only: self.state.capture.keys_only,
            low_latency: spec.index.refresh_on_write == Some(true),
            max_message_bytes: spec.kafka.max_message_bytes(),
            overrides: spec.connect.config.as_ref(),
        }))
    }

    pub(super) async fn ensure_capture(&mut self, services: &Services) -> Result<()> {
        let connector = services.connector()?;
        let captured: Vec<_> = self.state.revisions.iter().filter(|revision| revision.is_captured()).collect();
        // The publication comes before the slot.
        if captured.is_empty()
            || self.state.capture.publication.is_none()
            || self.seen.faults.contains_key(&super::seen::Part::Slot)
        {
            return Ok(());
        }
        let config = self.connector_config(services, &captured).await?;
        self.connector.wanted =
            Some((debezium::digest_of(&config).into(), captured.iter().map(|revision| revision.id.clone()).collect()));
        if self.acts() {
            self.ensure_slot(services, connector, &config).await?;
        }
        self.ensure_connector(connector, &config).await
    }

    async fn ensure_slot(&mut self, services: &Services, connector: &Connector, config: &Config) -> Result<()> {
        let (database, name) = (services.database()?, self.names.in_postgres());
        if let Some(reset) = self.state.capture.reset {
            self.save().await?;
            if !connector.remove(Some(config).filter(|_| self.state.capture.may_have_offsets)).await? {
                return Err(Fault::new(
                    Reason::ConnectorResetting,
                    "The connector is being stopped, so that its offsets can be removed.",
                ));
            }
            (self.state.capture.has_connector, self.state.capture.may_have_offsets) = (false, false);
            if reset == Reset::OffsetsAndSlot {
                self.state.capture.has_slot = false;
                self.save().await?;
                slot::remove(database, &name).await?;
                self.seen.slot = None;
            }
            self.tracker.expect_losses();
            // A sweep that began before now may have been let through by a marker of the old stream.
            let open = self.state.gap.clone().filter(|_| self.state.has_open_gap());
            self.gap(&open.map_or("the connector was reset".into(), |gap| gap.cause));
            self.state.capture.reset = None;
        }
        if let (None, Some(server)) = (&self.seen.slot, &self.seen.server) {
            // Without a connector nothing would read the slot, and it would only pile up WAL.
            connector.observe().await?;
            slot::create(database, server, &name).await?;
            self.seen.slot = slot::read(database, &name).await?;
        }
        self.state.capture.has_slot = true;
        Ok(())
    }

    async fn ensure_connector(&mut self, connector: &Connector, config: &Config) -> Result<()> {
        let rested = |pause| self.connector.touched_at.is_none_or(|at| at.elapsed() > pause);
        let (may_restart, may_kick) = (rested(RESTART_FAILED_AFTER), rested(RESTART_SILENT_AFTER));
        let observed = connector.observe().await?;
        self.watch_for_a_remade_slot(connector).await?;
        let Some(observed) = observed.filter(|observed| observed.config == *config || !self.acts()) else {
            if !self.acts() {
                return Err(Fault::new(
                    Reason::ConnectorStopped,
                    "The connector is missing. Unset suspend to have it restored.",
                ));
            }
            self.state.capture.has_connector = true;
            self.save().await?;
            (self.connector.touched_at, self.progressed_at) = (Some(Instant::now()), Instant::now());
            connector.configure(config).await?;
            self.state.capture.may_have_offsets = true;
            return Ok(());
        };
        self.state.capture.may_have_offsets = true;
        let is_silent = self.is_silent();
        let fault = match observed.activity {
            Activity::Running
                if is_silent && may_kick && self.seen.slot.as_ref().is_some_and(|slot| slot.reader.is_none()) =>
            {
                None
            }
            Activity::Running => return Ok(()),
            Activity::Halted if self.acts() => {
                self.publisher.event(
                    "ConnectorResumed",
                    false,
                    "The connector was paused or stopped. To pause a pipeline, set consumers: 0.".into(),
                );
                return connector.resume(config).await;
            }
            Activity::Halted => {
                Some(Fault::new(Reason::ConnectorStopped, "The connector is paused. Unset suspend to have it resumed."))
            }
            Activity::Failed { trace } => {
                match debezium::failure(&trace) {
                    Failure::PositionLost if may_restart => {
                        self.reset(Reset::OffsetsAndSlot, "the connector's position is no longer in the slot")
                    }
                    Failure::UnfitValue if !std::mem::replace(&mut self.state.capture.keys_only, true) => {
                        let message = "A value could not pass through Kafka, so events now carry keys only, and no update is skipped.";
                        self.publisher.event("EventsSlimmed", false, message.into());
                        self.look_again_soon();
                    }
                    // The value is in the WAL for good, so the only way on is past it.
                    Failure::UnfitValue if may_restart => {
                        self.reset(Reset::OffsetsAndSlot, "a change could not pass through the connector")
                    }
                    _ => {}
                }
                let (name, exceptions) = (self.names.connector(), debezium::exceptions(&trace));
                Some(Fault::new(
                    Reason::ConnectorFailed,
                    format!(
                        "Connector {name} failed ({exceptions}), and is being restarted. Kafka Connect's log has the cause."
                    ),
                ))
            }
        };
        if may_restart && self.acts() {
            self.connector.touched_at = Some(Instant::now());
            connector.restart().await?;
        }
        fault.map_or(Ok(()), Err)
    }

    /// Before PostgreSQL 17 our slot bears no mark, and a connector with no offsets would remake a lost one in silence.
    async fn watch_for_a_remade_slot(&mut self, connector: &Connector) -> Result<()> {
        let Some(reader) = self.seen.slot.as_ref().filter(|slot| !slot.failover).and_then(|slot| slot.reader) else {
            return Ok(());
        };
        if self.connector.reader.is_some_and(|known| known != reader) && connector.has_offsets().await? != Some(true) {
            self.gap("the connector reconnected with no stored position");
        }
        self.connector.reader = Some(reader);
        Ok(())
    }
}
