//! The CRD's CEL rules, written again in Rust.
//!
//! The rules on `tables` are not here, because planning repeats them in `document::rules`.

use crate::api::spec::{
    connections::{Connect, Search},
    logins::{Aws, Sasl, Tls},
    pipeline::Spec,
};

/// What the keys in `connect.config` may begin with. The operator owns all the other settings.
const ALLOWED_CONFIG_PREFIXES: [&str; 3] = ["database.ssl", "driver.", "producer.override."];

/// Returns a message for each rule that a spec breaks.
pub(super) fn broken_rules(spec: &Spec) -> Vec<String> {
    let mut problems = Problems::default();
    let sasl = spec.kafka.sasl.as_ref();

    check_connect(&spec.connect, &mut problems);
    check_sweep(spec, &mut problems);
    check_client_certificates(spec, &mut problems);
    check_search_login(&spec.search, &mut problems);
    if let Some(sasl) = sasl {
        check_oauth_extensions(sasl, &mut problems);
    }
    check_aws(spec, &mut problems);
    check_cutover(spec, &mut problems);
    if let Some(sasl) = sasl {
        check_sasl_keys(sasl, &mut problems);
    }
    problems.0
}

#[derive(Default)]
struct Problems(Vec<String>);

impl Problems {
    /// Adds a problem with what lies at `path` below the spec.
    fn add(&mut self, path: &str, problem: &str) {
        self.0.push(format!("spec.{path}: {problem}"));
    }
}

fn check_connect(connect: &Connect, problems: &mut Problems) {
    if connect.url.is_some() && connect.strimzi.is_some() {
        problems.add("connect", "give either url or strimzi");
    }
    if connect.is_managed() && connect.password.is_some() {
        problems.add("connect", "password goes with url or strimzi; remove it");
    }
    if !connect.is_managed() && connect.worker.is_some() {
        let problem = "worker is for the operator's own; remove it, or url and strimzi";
        problems.add("connect", problem);
    }
    if connect.strimzi.is_some() && connect.password.is_none() {
        let problem = "strimzi needs password, a config provider's placeholder";
        problems.add("connect", problem);
    }
    if connect.url.is_none() && (connect.tls.is_some() || connect.basic_auth.is_some()) {
        problems.add("connect", "tls and basicAuth go with url; remove them");
    }
    if let Some(config) = &connect.config
        && !config.keys().all(|key| is_allowed_in_config(key))
    {
        let problem =
            "keys must begin with database.ssl, driver. or producer.override.; remove the others";
        problems.add("connect.config", problem);
    }
}

fn is_allowed_in_config(key: &str) -> bool {
    ALLOWED_CONFIG_PREFIXES
        .iter()
        .any(|prefix| key.starts_with(prefix))
}

fn check_sweep(spec: &Spec, problems: &mut Problems) {
    if spec.sweep.every.is_some() && spec.sweep.continuous.is_some() {
        problems.add("sweep", "continuous takes the place of every; remove one");
    }
}

fn check_client_certificates(spec: &Spec, problems: &mut Problems) {
    const PROBLEM: &str = "give both certificate and key, or neither";

    if has_half_a_pair(&spec.connect.tls) {
        problems.add("connect.tls", PROBLEM);
    }
    if has_half_a_pair(&spec.kafka.tls) {
        problems.add("kafka.tls", PROBLEM);
    }
    if has_half_a_pair(&spec.search.tls) {
        problems.add("search.tls", PROBLEM);
    }
    let mut embeddings = spec.embeddings.iter();
    if embeddings.any(|embedding| has_half_a_pair(&embedding.tls)) {
        problems.add("embeddings.tls", PROBLEM);
    }
    if let Some(transform) = &spec.transform
        && has_half_a_pair(&transform.tls)
    {
        problems.add("transform.tls", PROBLEM);
    }
}

/// Returns true if there is a certificate without a key, or a key without a certificate.
fn has_half_a_pair(tls: &Option<Tls>) -> bool {
    tls.as_ref()
        .is_some_and(|tls| tls.certificate.is_some() != tls.key.is_some())
}

fn check_search_login(search: &Search, problems: &mut Problems) {
    if search.basic_auth.is_some() && search.api_key.is_some() {
        problems.add("search", "give basicAuth or apiKey, not both");
    }
    if search.aws.is_some() && (search.basic_auth.is_some() || search.api_key.is_some()) {
        let problem = "aws takes the place of basicAuth and apiKey; remove them";
        problems.add("search", problem);
    }
}

fn check_oauth_extensions(sasl: &Sasl, problems: &mut Problems) {
    if let Some(oauth) = &sasl.oauth
        && let Some(extensions) = &oauth.extensions
        && !extensions.keys().all(|name| has_only_letters(name))
    {
        let problem = "an extension's name has letters only";
        problems.add("kafka.sasl.oauth.extensions", problem);
    }
}

fn has_only_letters(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn check_aws(spec: &Spec, problems: &mut Problems) {
    const ONE_IDENTITY: &str = "give either accessKeyId and secretAccessKey, or roleArn";

    if let Some(sasl) = &spec.kafka.sasl
        && let Some(aws) = &sasl.aws
    {
        if spec.kafka.tls.is_none() {
            problems.add("kafka", "AWS_MSK_IAM needs TLS; add tls: {}");
        }
        if !is_one_identity(aws) {
            problems.add("kafka.sasl.aws", ONE_IDENTITY);
        }
    }
    if let Some(aws) = &spec.search.aws
        && !is_one_identity(aws)
    {
        problems.add("search.aws", ONE_IDENTITY);
    }
    if spec.names_an_aws_role() && spec.indexer.service_account_name.is_none() {
        let problem = "roleArn needs serviceAccountName, the account that the role trusts";
        problems.add("indexer", problem);
    }
}

/// Returns true for a role with no part of an access key, or for a whole access key with no role.
fn is_one_identity(aws: &Aws) -> bool {
    if aws.role_arn.is_some() {
        aws.secrets().next().is_none()
    } else {
        aws.access_key_id.is_some() && aws.secret_access_key.is_some()
    }
}

fn check_cutover(spec: &Spec, problems: &mut Problems) {
    let mut accepted = spec.cutover.accept.iter();
    if accepted.any(|item| item.field.is_none() && item.form.is_none()) {
        problems.add("cutover.accept", "give a field, a form or both");
    }
}

/// Checks that the keys which the mechanism needs are given, and that no others are.
fn check_sasl_keys(sasl: &Sasl, problems: &mut Problems) {
    let mut given = Vec::new();
    if sasl.username.is_some() {
        given.push("username");
    }
    if sasl.password.is_some() {
        given.push("password");
    }
    if sasl.oauth.is_some() {
        given.push("oauth");
    }
    if sasl.aws.is_some() {
        given.push("aws");
    }

    let mechanism = sasl.mechanism.as_str();
    let needed: &[&str] = match mechanism {
        "OAUTHBEARER" => &["oauth"],
        "AWS_MSK_IAM" => &["aws"],
        _ => &["username", "password"],
    };
    if given != needed {
        let keys = needed.join(" and ");
        let problem = format!("give {keys} with {mechanism}, and nothing else");
        problems.add("kafka.sasl", &problem);
    }
}
