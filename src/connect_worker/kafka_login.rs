//! Translates the pipeline's Kafka login into the settings of Java's Kafka clients.

use super::java::{self, Properties};
use crate::{
    api::{Aws, Kafka, OAuth, Sasl, Tls},
    fault::Result,
    net::{secrets::Secrets, service_account::ServiceAccount, tls},
    stream::security_protocol,
};

const PLAIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";
const SCRAM_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";
const BEARER_MODULE: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule";

/// The setting that names the class which obtains bearer tokens.
const TOKEN_HANDLER: &str = "sasl.login.callback.handler.class";
const OAUTH_HANDLER: &str =
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler";
const MSK_HANDLER: &str = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";

/// A login, spread over the three places from which Java reads its parts.
#[derive(Default)]
pub struct KafkaLogin {
    /// The settings of each Kafka client.
    pub client_settings: Properties,
    /// The environment variables of the worker's process.
    pub environment: Properties,
    /// The JVM's system properties. Connect logs these, so they must hold no secret.
    pub system_properties: Properties,
}

impl KafkaLogin {
    pub fn new(spec: &Kafka, secrets: &Secrets) -> Result<Self> {
        let mut login = Self::default();
        login.set("security.protocol", security_protocol(spec));
        if let Some(tls) = &spec.tls {
            login.add_tls(tls, secrets)?;
        }
        if let Some(sasl) = &spec.sasl {
            login.add_sasl(sasl, secrets)?;
        }
        Ok(login)
    }

    fn add_tls(&mut self, spec: &Tls, secrets: &Secrets) -> Result<()> {
        if let Some(ca) = secrets.get_optional(&spec.ca)? {
            let authorities = tls::certificates(ca)?.concat();
            self.set("ssl.truststore.type", "PEM");
            self.set("ssl.truststore.certificates", authorities);
        }

        let chain = secrets.get_optional(&spec.certificate)?;
        let key = secrets.get_optional(&spec.key)?;
        if let (Some(chain), Some(key)) = (chain, key) {
            let chain = tls::certificates(chain)?.concat();
            self.set("ssl.keystore.type", "PEM");
            self.set("ssl.keystore.certificate.chain", chain);
            self.set("ssl.keystore.key", tls::pkcs8(key)?);
        }
        Ok(())
    }

    fn add_sasl(&mut self, sasl: &Sasl, secrets: &Secrets) -> Result<()> {
        if let Some(oauth) = &sasl.oauth {
            self.add_oauth(oauth, secrets)
        } else if let Some(aws) = &sasl.aws {
            self.add_aws(aws, secrets)
        } else {
            self.add_password(sasl, secrets)
        }
    }

    fn add_password(&mut self, sasl: &Sasl, secrets: &Secrets) -> Result<()> {
        let module = match sasl.mechanism.as_str() {
            "PLAIN" => PLAIN_MODULE,
            _ => SCRAM_MODULE,
        };
        let username = sasl.username.clone().unwrap_or_default();
        let password = secrets.get_optional(&sasl.password)?.unwrap_or_default();

        let options = [
            ("username".into(), username),
            ("password".into(), password.into()),
        ];
        self.set_login_module(&sasl.mechanism, module, &options);
        Ok(())
    }

    fn add_oauth(&mut self, oauth: &OAuth, secrets: &Secrets) -> Result<()> {
        let mut options = Vec::new();
        for (name, value) in oauth.extensions.iter().flatten() {
            options.push((format!("extension_{name}"), value.clone()));
        }
        self.set_login_module("OAUTHBEARER", BEARER_MODULE, &options);
        self.set(TOKEN_HANDLER, OAUTH_HANDLER);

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

        self.system_properties.insert(
            "org.apache.kafka.sasl.oauthbearer.allowed.urls".into(),
            oauth.token_url.clone(),
        );
        Ok(())
    }

    /// Adds a login to Amazon MSK, whose token handler reads the identity from the environment.
    fn add_aws(&mut self, aws: &Aws, secrets: &Secrets) -> Result<()> {
        self.set_login_module("OAUTHBEARER", BEARER_MODULE, &[]);
        self.set(TOKEN_HANDLER, MSK_HANDLER);

        // Without this, a failed login would fall back on the identity of the Kubernetes node.
        self.set_variable("AWS_EC2_METADATA_DISABLED", "true");
        self.set_variable("AWS_REGION", &aws.region);

        if let Some(key_id) = secrets.get_optional(&aws.access_key_id)? {
            self.set_variable("AWS_ACCESS_KEY_ID", key_id);
        }
        if let Some(secret_key) = secrets.get_optional(&aws.secret_access_key)? {
            self.set_variable("AWS_SECRET_ACCESS_KEY", secret_key);
        }
        if let Some(session_token) = secrets.get_optional(&aws.session_token)? {
            self.set_variable("AWS_SESSION_TOKEN", session_token);
        }

        if let Some(arn) = &aws.role_arn {
            self.set_variable("AWS_ROLE_ARN", arn);
            if let Some(ServiceAccount::Mounted(token_file)) = &secrets.account
                && let Some(path) = token_file.to_str()
            {
                self.set_variable("AWS_WEB_IDENTITY_TOKEN_FILE", path);
            }
        }
        if let Some(url) = &aws.sts_url {
            self.set_variable("AWS_ENDPOINT_URL_STS", url);
        }
        Ok(())
    }

    fn set_login_module(&mut self, mechanism: &str, class: &str, options: &[(String, String)]) {
        self.set("sasl.mechanism", mechanism);
        self.set("sasl.jaas.config", java::login_module(class, options));
    }

    fn set(&mut self, key: &str, value: impl Into<String>) {
        self.client_settings.insert(key.into(), value.into());
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.environment.insert(name.into(), value.trim().into());
    }
}
