//! The database.

use std::time::Duration;

use crate::{
    api::{Definition, RevisionId},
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

pub async fn look(clients: &Clients, view: View<'_>) -> Result<SourceObservation> {
    let spec = view.spec();
    let declared = Definition::of(spec, view.state.rebuilds).revision();
    let revisions = view.state.captured().map(|revision| Watched {
        id: RevisionId::new(&revision.id),
        plan: &revision.plan,
        entries: (revision.id == declared).then_some(&spec.tables[..]),
    });
    let inquiry = ObservationRequest {
        names: view.names,
        spec,
        revisions: revisions.collect(),
        is_deleting: view.pipeline.is_deleting(),
        doubts_certificate: view.silence() > DOUBT_CERTIFICATE_AFTER,
    };
    let mut look = clients.database()?.observe(inquiry).await?;
    clients.remember_uri(view, look.site());
    if let Ok(login) = &mut look.login {
        login.credentials = clients
            .secrets
            .fingerprint([spec.source.access().uri].into_iter());
        if spec.connect.is_managed() {
            login.password = PASSWORD_PLACEHOLDER.into();
        } else if let Some(placeholder) = &spec.connect.password {
            login.password.clone_from(placeholder);
        }
    }
    Ok(look)
}
