//! The pipeline's Kafka login, for Java's clients.

use super::java::{self, Properties};
use crate::{
    api::{Aws, Kafka, OAuth, Sasl, Tls},
    fault::Result,
    net::{secrets::Secrets, service_account::ServiceAccount, tls},
    stream::security_protocol,
};

const BEARER_MODULE: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule";
const HANDLER: &str = "sasl.login.callback.handler.class";

#[derive(Default)]
pub struct KafkaLogin {
    pub client: Properties,
    pub environment: Properties,
    /// Connect logs these, so they hold no secret.
    pub system: Properties,
}

impl KafkaLogin {
    pub fn new(spec: &Kafka, secrets: &Secrets) -> Result<Self> {
        let mut login = Self::default();
        login.set("security.protocol", security_protocol(spec));
        if let Some(tls) = &spec.tls {
            login.add_tls(tls, secrets)?;
        }
        match &spec.sasl {
            Some(Sasl {
                oauth: Some(oauth), ..
            }) => login.add_oauth(oauth, secrets)?,
            Some(Sasl { aws: Some(aws), .. }) => login.add_aws(aws, secrets)?,
            Some(sasl) => login.add_password(sasl, secrets)?,
            None => {}
        }
        Ok(login)
    }

    fn set(&mut self, key: &str, value: impl Into<String>) {
        self.client.insert(key.into(), value.into());
    }

    fn set_module(
        &mut self,
        mechanism: &str,
        class: &str,
        options: impl IntoIterator<Item = (String, String)>,
    ) {
        self.set("sasl.mechanism", mechanism);
        self.set("sasl.jaas.config", java::login_module(class, options));
    }

    fn add_tls(&mut self, tls: &Tls, secrets: &Secrets) -> Result<()> {
        if let Some(ca) = secrets.get_optional(&tls.ca)? {
            self.set("ssl.truststore.type", "PEM");
            self.set(
                "ssl.truststore.certificates",
                tls::certificates(ca)?.concat(),
            );
        }
        if let Some((chain, key)) = secrets
            .get_optional(&tls.certificate)?
            .zip(secrets.get_optional(&tls.key)?)
        {
            self.set("ssl.keystore.type", "PEM");
            self.set(
                "ssl.keystore.certificate.chain",
                tls::certificates(chain)?.concat(),
            );
            self.set("ssl.keystore.key", tls::pkcs8(key)?);
        }
        Ok(())
    }

    fn add_password(&mut self, sasl: &Sasl, secrets: &Secrets) -> Result<()> {
        let class = match sasl.mechanism.as_str() {
            "PLAIN" => "org.apache.kafka.common.security.plain.PlainLoginModule",
            _ => "org.apache.kafka.common.security.scram.ScramLoginModule",
        };
        let username = sasl.username.clone().unwrap_or_default();
        let password = secrets
            .get_optional(&sasl.password)?
            .unwrap_or_default()
            .into();
        self.set_module(
            &sasl.mechanism,
            class,
            [("username".into(), username), ("password".into(), password)],
        );
        Ok(())
    }

    fn add_oauth(&mut self, oauth: &OAuth, secrets: &Secrets) -> Result<()> {
        let extensions = oauth
            .extensions
            .iter()
            .flatten()
            .map(|(key, value)| (format!("extension_{key}"), value.clone()));
        self.set_module("OAUTHBEARER", BEARER_MODULE, extensions);
        self.set(
            HANDLER,
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
        );
        self.set("sasl.oauthbearer.token.endpoint.url", &oauth.token_url);
        self.set(
            "sasl.oauthbearer.client.credentials.client.id",
            &oauth.client_id,
        );
        self.set(
            "sasl.oauthbearer.client.credentials.client.secret",
            secrets.get(&oauth.client_secret)?,
        );
        if let Some(scope) = &oauth.scope {
            self.set("sasl.oauthbearer.scope", scope);
        }
        self.system.insert(
            "org.apache.kafka.sasl.oauthbearer.allowed.urls".into(),
            oauth.token_url.clone(),
        );
        Ok(())
    }

    fn add_aws(&mut self, aws: &Aws, secrets: &Secrets) -> Result<()> {
        self.set_module("OAUTHBEARER", BEARER_MODULE, []);
        self.set(
            HANDLER,
            "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
        );
        let token_file = match (&aws.role_arn, &secrets.account) {
            (Some(_), Some(ServiceAccount::Mounted(file))) => file.to_str(),
            _ => None,
        };
        let variables = [
            // Or a failed login would fall back on the node's identity.
            ("AWS_EC2_METADATA_DISABLED", Some("true")),
            ("AWS_REGION", Some(aws.region.as_str())),
            (
                "AWS_ACCESS_KEY_ID",
                secrets.get_optional(&aws.access_key_id)?,
            ),
            (
                "AWS_SECRET_ACCESS_KEY",
                secrets.get_optional(&aws.secret_access_key)?,
            ),
            (
                "AWS_SESSION_TOKEN",
                secrets.get_optional(&aws.session_token)?,
            ),
            ("AWS_ROLE_ARN", aws.role_arn.as_deref()),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", token_file),
            ("AWS_ENDPOINT_URL_STS", aws.sts_url.as_deref()),
        ];
        self.environment.extend(
            variables
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?.trim().into()))),
        );
        Ok(())
    }
}
