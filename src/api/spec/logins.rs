//! How to log in to a service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Matches an HTTP URL that has no user, password, query or fragment.
pub(in crate::api) const URL_WITHOUT_LOGIN: &str = r"^https?://[^@\s/?#]+(/[^\s?#]*)?$";

/// Matches an HTTP URL that has no user, password or fragment. It may have a query.
pub(in crate::api) const URL_WITH_QUERY: &str = r"^https?://[^@\s/?#]+([/?][^\s#]*)?$";

/// One key of a Secret in the pipeline's own namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a reference such as {secret: NAME, key: KEY}")]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(
        length(max = 253),
        regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
    )]
    pub secret: String,
    /// The key within it.
    #[schemars(
        length(max = 253),
        regex(pattern = r"^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$")
    )]
    pub key: String,
}

/// TLS settings. An empty object trusts the system's authorities.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.certificate) == has(self.key)", "message": "give both certificate and key, or neither"}
]))]
pub struct Tls {
    /// PEM certificates of the authorities to trust.
    pub ca: Option<SecretRef>,
    /// A PEM client certificate, for mutual TLS.
    pub certificate: Option<SecretRef>,
    /// Its PEM private key, not encrypted.
    pub key: Option<SecretRef>,
}

impl Tls {
    /// Returns the Secrets that these settings name.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.ca.iter().chain(&self.certificate).chain(&self.key)
    }
}

/// How to reach a model or a transform.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub url: String,
    pub api_key: Option<SecretRef>,
    pub tls: Option<Tls>,
}

impl Endpoint {
    /// Returns the Secrets that are needed to call it.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        of_tls.chain(&self.api_key)
    }

    /// Returns the URL for messages. It lacks the query, in which somebody may have put a key.
    pub fn address(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }

    /// Returns the names of the parameters in the URL's query.
    pub fn query_names(&self) -> impl Iterator<Item = &str> {
        let query = self.url.split_once('?').map(|(_, query)| query);
        let parameters = query.into_iter().flat_map(|query| query.split('&'));
        parameters.map(|parameter| parameter.split('=').next().unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BasicAuth {
    /// The user's name.
    pub username: String,
    /// The user's password.
    pub password: SecretRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.oauth) == (self.mechanism == 'OAUTHBEARER')", "message": "give oauth with OAUTHBEARER, and only then"},
    {"rule": "has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')", "message": "give aws with AWS_MSK_IAM, and only then"},
    {"rule": "has(self.username) == has(self.password) && has(self.password) != (self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM'])",
     "message": "give username and password with PLAIN and SCRAM, and only then"}
]))]
pub struct Sasl {
    /// PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM.
    #[schemars(extend("enum" = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]))]
    pub mechanism: String,
    /// The user's name, for PLAIN and SCRAM.
    pub username: Option<String>,
    /// The user's password.
    pub password: Option<SecretRef>,
    /// Where tokens come from, for OAUTHBEARER.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuth>,
    /// Who signs in, for AWS_MSK_IAM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws: Option<Aws>,
}

impl Sasl {
    /// Returns the Secrets that the login names, whichever mechanism it uses.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let client_secret = self.oauth.as_ref().map(|oauth| &oauth.client_secret);
        let of_aws = self.aws.iter().flat_map(Aws::secrets);
        self.password.iter().chain(client_secret).chain(of_aws)
    }
}

/// An OAuth 2 client that gets JSON Web Tokens by the client credentials grant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    /// The identity provider's token endpoint.
    #[schemars(regex(pattern = URL_WITHOUT_LOGIN))]
    pub token_url: String,
    /// The client's id.
    #[schemars(length(min = 1))]
    pub client_id: String,
    /// The client's secret.
    pub client_secret: SecretRef,
    /// The scope to ask for.
    pub scope: Option<String>,
    /// SASL extensions, such as Confluent Cloud's logicalCluster and identityPoolId.
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self.all(k, k.matches('^[A-Za-z]+$'))", "message": "an extension's name has letters only"}
    ], "maxProperties" = 16, "additionalProperties" = {"type": "string", "pattern": r"^[^,=\s]+$"}))]
    pub extensions: Option<BTreeMap<String, String>>,
}

/// An AWS identity: access keys, or a role. The operator's own is never used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.roleArn) ? !(has(self.accessKeyId) || has(self.secretAccessKey) || has(self.sessionToken)) : has(self.accessKeyId) && has(self.secretAccessKey)",
    "message": "give either accessKeyId and secretAccessKey, or roleArn"
}]))]
pub struct Aws {
    /// The service's region, such as eu-west-1.
    #[schemars(length(max = 32), regex(pattern = r"^[a-z]+(-[a-z]+)+-[0-9]+$"))]
    pub region: String,
    /// An access key's id.
    pub access_key_id: Option<SecretRef>,
    /// Its secret.
    pub secret_access_key: Option<SecretRef>,
    /// Its session token, if it is temporary.
    pub session_token: Option<SecretRef>,
    /// An IAM role that trusts indexer.serviceAccountName as a web identity, as with IRSA.
    #[schemars(
        length(max = 2048),
        regex(pattern = r"^arn:[-a-z]+:iam::[0-9]{12}:role/\S+$")
    )]
    pub role_arn: Option<String>,
    /// Where to assume the role, such as a VPC endpoint. Default: the region's STS.
    #[schemars(regex(pattern = URL_WITHOUT_LOGIN))]
    pub sts_url: Option<String>,
}

impl Aws {
    /// Returns the Secrets that hold the access key. A role needs none.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.access_key_id
            .iter()
            .chain(&self.secret_access_key)
            .chain(&self.session_token)
    }
}
