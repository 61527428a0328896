//! Assuming a role with a ServiceAccount's token.

use std::time::{Duration, SystemTime};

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

use crate::{
    api::{Aws, Reason},
    fault::{Fault, Result, with_causes},
    net::{http, secrets::Secrets, service_account::ServiceAccount},
};

pub struct Role {
    arn: String,
    account: ServiceAccount,
    client: Client,
    refused: Reason,
}

impl Role {
    pub fn new(arn: &str, spec: &Aws, secrets: &Secrets, refused: Reason) -> Result<Self> {
        let account = secrets.account.clone().ok_or_else(|| {
            let message = "roleArn needs indexer.serviceAccountName, the account that the role trusts, and the chart \
                           value allowServiceAccountsAndSidecars. Set both, or give access keys.";
            Fault::new(Reason::InvalidSpec, message)
        })?;
        let connector =
            SharedHttpConnector::new(Reqwest(http::public_client(Duration::from_secs(10))?));
        let mut config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(spec.region.clone()))
            .retry_config(RetryConfig::disabled())
            .http_client(http_client_fn(move |_, _| connector.clone()));
        config.set_endpoint_url(spec.sts_url.clone());
        Ok(Self {
            arn: arn.into(),
            account,
            client: Client::from_conf(config.build()),
            refused,
        })
    }

    pub async fn assume(&self) -> Result<Credentials> {
        let arn = &self.arn;
        let token = self.account.token().await?;
        let call = self
            .client
            .assume_role_with_web_identity()
            .role_arn(arn)
            .role_session_name("indexpipe");
        let answer = call.web_identity_token(token.trim()).send().await.map_err(|error| {
            let message = match error.code() {
                Some(code) => format!(
                    "AWS STS answers {code} for {arn}. Check that the role trusts the cluster's OIDC provider and \
                     indexer.serviceAccountName."
                ),
                None => format!("AWS STS: {}. Check that pods can reach it, or set stsUrl.", with_causes(&error)),
            };
            Fault::new(self.refused, message)
        })?;
        let given = answer
            .credentials
            .ok_or_else(|| Fault::new(self.refused, "AWS STS gave no credentials."))?;
        let expiry = SystemTime::try_from(given.expiration).ok();
        Ok(Credentials::new(
            given.access_key_id,
            given.secret_access_key,
            Some(given.session_token),
            expiry,
            "sts",
        ))
    }
}

/// The SDK's own client would bring a second TLS library.
#[derive(Debug)]
struct Reqwest(reqwest::Client);

impl HttpConnector for Reqwest {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let mut outgoing = self
            .0
            .post(request.uri())
            .body(request.body().bytes().unwrap_or_default().to_vec());
        for (name, value) in request.headers() {
            outgoing = outgoing.header(name, value);
        }
        HttpConnectorFuture::new(async move {
            let failed = |cause: String| ConnectorError::io(cause.into());
            let response = http::send(outgoing, http::SMALL_ANSWER)
                .await
                .map_err(failed)?;
            if (300..400).contains(&response.status) {
                return Err(failed(format!(
                    "it answers {}, and no redirect is followed",
                    response.status
                )));
            }
            let status = response
                .status
                .try_into()
                .map_err(|_| failed("its answer has no valid status".into()))?;
            Ok(HttpResponse::new(status, response.body.into()))
        })
    }
}
