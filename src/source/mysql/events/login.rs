//! How the connector logs in to the primary.

use super::connector_config::TRUSTSTORE;
use crate::{
    api::{Reason, Spec},
    fault::{Fault, Result},
    source::{connector::ConnectorLogin, mysql::connection::uri::Uri},
};

/// Returns the connector's login. Fails if the URI comes with a certificate authority that cannot
/// be given to the connector.
pub fn for_connector(uri: &Uri, spec: &Spec) -> Result<ConnectorLogin> {
    let has_truststore = spec.connect.is_managed() || spec.connect.sets(TRUSTSTORE);
    if uri.ca.is_some() && !has_truststore {
        let message = format!(
            "Debezium takes MySQL's authority only as a file on its workers. Name a Java key store \
             in connect.config, as {TRUSTSTORE} with its password, or remove connect from the \
             spec, and the operator runs a worker."
        );
        return Err(Fault::new(Reason::InvalidCertificate, message));
    }

    let uri = uri.clone();
    Ok(ConnectorLogin {
        host: uri.host,
        port: uri.port,
        database: uri.database,
        user: uri.user,
        password: uri.password.unwrap_or_default(),
        credentials: String::new(),
        ssl_mode: uri.ssl_mode,
        ca: uri.ca,
    })
}
