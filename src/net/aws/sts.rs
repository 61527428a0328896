//! Assumes an AWS role, by handing a ServiceAccount's token to the Security Token Service (STS).

use std::{
    error::Error,
    time::{Duration, SystemTime},
};

use aws_credential_types::Credentials;
use aws_sdk_sts::{
    Client, Config,
    config::{BehaviorVersion, Region, retry::RetryConfig},
    error::ProvideErrorMetadata,
};
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use reqwest::RequestBuilder;

use crate::{
    api::{Aws, Reason},
    fault::{Fault, Result, with_causes},
    net::{http, secrets::Secrets, service_account::ServiceAccount},
};

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Role {
    arn: String,
    account: ServiceAccount,
    client: Client,
    /// The reason of the fault that is given when the role cannot be assumed.
    refusal_reason: Reason,
}

impl Role {
    pub fn new(arn: &str, spec: &Aws, secrets: &Secrets, refusal_reason: Reason) -> Result<Self> {
        let Some(account) = secrets.account.clone() else {
            return Err(Fault::new(
                Reason::InvalidSpec,
                "roleArn needs indexer.serviceAccountName, the account that the role trusts, and \
                 the chart value allowServiceAccountsAndSidecars. Set both, or give access keys.",
            ));
        };

        Ok(Self {
            arn: arn.into(),
            account,
            client: sts_client(spec)?,
            refusal_reason,
        })
    }

    /// Asks STS for temporary credentials of the role.
    pub async fn assume(&self) -> Result<Credentials> {
        let token = self.account.token().await?;
        let response = self
            .client
            .assume_role_with_web_identity()
            .role_arn(&self.arn)
            .role_session_name("indexpipe")
            .web_identity_token(token.trim())
            .send()
            .await
            .map_err(|error| self.fault(&error))?;

        let Some(granted) = response.credentials else {
            return Err(Fault::new(
                self.refusal_reason,
                "AWS STS gave no credentials.",
            ));
        };
        let expiry = SystemTime::try_from(granted.expiration).ok();
        Ok(Credentials::new(
            granted.access_key_id,
            granted.secret_access_key,
            Some(granted.session_token),
            expiry,
            "sts",
        ))
    }

    /// Describes a failed call. The error has a code only if STS itself has answered.
    fn fault(&self, error: &(impl Error + ProvideErrorMetadata + 'static)) -> Fault {
        let message = match error.code() {
            Some(code) => format!(
                "AWS STS answers {code} for {}. Check that the role trusts the cluster's OIDC \
                 provider and indexer.serviceAccountName.",
                self.arn
            ),
            None => format!(
                "AWS STS: {}. Check that pods can reach it, or set stsUrl.",
                with_causes(error)
            ),
        };
        Fault::new(self.refusal_reason, message)
    }
}

fn sts_client(spec: &Aws) -> Result<Client> {
    let connector = ReqwestConnector {
        client: http::public_client(DEADLINE)?,
    };
    let connector = SharedHttpConnector::new(connector);

    let mut config = Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(spec.region.clone()))
        .retry_config(RetryConfig::disabled())
        .http_client(http_client_fn(move |_, _| connector.clone()));
    config.set_endpoint_url(spec.sts_url.clone());
    Ok(Client::from_conf(config.build()))
}

/// Sends the SDK's requests through our HTTP client. The SDK's own client would bring a second TLS
/// library into the program.
#[derive(Debug)]
struct ReqwestConnector {
    client: reqwest::Client,
}

impl HttpConnector for ReqwestConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let body = request.body().bytes().unwrap_or_default().to_vec();
        let mut outgoing = self.client.post(request.uri()).body(body);
        for (name, value) in request.headers() {
            outgoing = outgoing.header(name, value);
        }

        HttpConnectorFuture::new(async move {
            let result = send_for_sdk(outgoing).await;
            result.map_err(|cause| ConnectorError::io(cause.into()))
        })
    }
}

/// Sends a request, and returns the response as the SDK's type, or the cause of the failure.
async fn send_for_sdk(request: RequestBuilder) -> Result<HttpResponse, String> {
    let response = http::send(request, http::SMALL_ANSWER).await?;
    let status = response.status;
    if (300..400).contains(&status) {
        return Err(format!("it answers {status}, and no redirect is followed"));
    }

    let Ok(status) = status.try_into() else {
        return Err("its answer has no valid status".into());
    };
    Ok(HttpResponse::new(status, response.body.into()))
}
