//! The database.

use std::time::Duration;

use crate::{
    api::Definition,
    fault::Result,
    operator::{
        model::{SourceObservation, View},
        runtime::clients::Clients,
    },
    protocol::worker_config::PASSWORD_PLACEHOLDER,
    source::observation::{ObservationRequest, Watched},
};

/// After this long without a marker, the server may have a certificate from another authority.
const DOUBT_CERTIFICATE_AFTER: Duration = Duration::from_secs(45);

pub async fn observe(clients: &Clients, view: View<'_>) -> Result<SourceObservation> {
    let spec = view.spec();
    let declared = Definition::of(spec, view.state.rebuilds).revision();
    let revisions = view.state.captured().map(|revision| Watched {
        id: revision.id.clone(),
        plan: &revision.plan,
        entries: (revision.id.as_str() == declared).then_some(&spec.tables[..]),
    });
    let request = ObservationRequest {
        names: view.names,
        spec,
        revisions: revisions.collect(),
        is_deleting: view.pipeline.is_deleting(),
        doubts_certificate: view.silence() > DOUBT_CERTIFICATE_AFTER,
    };
    let mut observation = clients.database()?.observe(request).await?;
    clients.remember_uri(view, observation.site());
    if let Ok(login) = &mut observation.login {
        login.credentials = clients
            .secrets
            .fingerprint([spec.source.access().uri].into_iter());
        if spec.connect.is_managed() {
            login.password = PASSWORD_PLACEHOLDER.into();
        } else if let Some(placeholder) = &spec.connect.password {
            login.password.clone_from(placeholder);
        }
    }
    Ok(observation)
}
