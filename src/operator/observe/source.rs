//! Observes the database.

use std::time::Duration;

use crate::{
    api::{Definition, Spec},
    fault::Result,
    net::secrets::Secrets,
    operator::{
        model::{SourceObservation, View},
        runtime::clients::Clients,
    },
    protocol::worker_config::PASSWORD_PLACEHOLDER,
    source::{
        connector::ConnectorLogin,
        observation::{ObservationRequest, WatchedRevision},
    },
};

/// After this long without a marker, the server may have a certificate from another authority.
const DOUBT_CERTIFICATE_AFTER: Duration = Duration::from_secs(45);

/// Reads the server's identity and log, and checks that each captured revision's plan still fits.
pub async fn observe(clients: &Clients, view: View<'_>) -> Result<SourceObservation> {
    let request = ObservationRequest {
        names: view.names,
        spec: view.spec(),
        revisions: watched_revisions(view),
        is_deleting: view.pipeline.is_deleting(),
        binlog: view.state.capture.binlog.as_ref(),
        doubts_certificate: view.marker_silence() > DOUBT_CERTIFICATE_AFTER,
    };
    let mut observation = clients.database()?.observe(request).await?;

    clients.remember_uri(view, observation.site());
    if let Ok(login) = &mut observation.login {
        complete_login(login, view.spec(), &clients.secrets);
    }
    Ok(observation)
}

fn watched_revisions(view: View<'_>) -> Vec<WatchedRevision<'_>> {
    let spec = view.spec();
    let declared_id = Definition::of(spec, view.state.rebuilds).revision();

    let mut watched = Vec::new();
    for revision in view.state.captured() {
        // The spec's entries describe only the revision that the spec declares.
        let entries = if revision.id.as_str() == declared_id {
            Some(spec.tables.as_slice())
        } else {
            None
        };
        watched.push(WatchedRevision {
            id: revision.id.clone(),
            plan: &revision.plan,
            entries,
        });
    }
    watched
}

/// Adds the fingerprint of the URI to the connector's login, and puts a placeholder in place of the
/// password where Connect can resolve one.
fn complete_login(login: &mut ConnectorLogin, spec: &Spec, secrets: &Secrets) {
    let uri = spec.source.access().uri;
    login.credentials = secrets.fingerprint(std::iter::once(uri));

    if spec.connect.is_managed() {
        login.password = PASSWORD_PLACEHOLDER.into();
    } else if let Some(placeholder) = &spec.connect.password {
        login.password.clone_from(placeholder);
    }
}
