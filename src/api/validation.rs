//! What the API server would refuse, for `indexpipe check`, which has none to ask.

use serde_json::{Value, json};

use super::{
    crd::crd,
    logins::{Aws, Sasl, Tls},
    schema::drop_nulls,
    spec::IndexPipeline,
};

const NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

pub fn problems(pipeline: &IndexPipeline) -> Vec<String> {
    let mut problems = Vec::new();
    let name = json!({"maxLength": 253, "pattern": NAME});
    check(
        &name,
        &json!(pipeline.metadata.name),
        "metadata.name",
        &mut problems,
    );
    let mut spec = json!(pipeline.spec);
    drop_nulls(&mut spec);
    let schema = &crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    check(schema, &spec, "spec", &mut problems);
    problems.extend(broken_rules(pipeline));
    problems.extend(pipeline.spec.kafka.sasl.as_ref().and_then(sasl_problem));
    problems.extend(pipeline.spec.pod_problems());
    problems
}

/// The schema's own bounds, so that they are stated once.
fn check(schema: &Value, value: &Value, path: &str, problems: &mut Vec<String>) {
    if let Some(choices) = schema["enum"]
        .as_array()
        .filter(|choices| !choices.contains(value))
    {
        problems.push(format!("{path} is {value}; give one of {}", json!(choices)));
    }
    let (size, unit, least, most) = match value {
        Value::String(text) => (
            text.chars().count() as f64,
            " characters",
            "minLength",
            "maxLength",
        ),
        Value::Array(items) => (items.len() as f64, " items", "minItems", "maxItems"),
        Value::Object(members) => (
            members.len() as f64,
            " keys",
            "minProperties",
            "maxProperties",
        ),
        Value::Number(number) => (
            number.as_f64().unwrap_or_default(),
            "",
            "minimum",
            "maximum",
        ),
        Value::Null | Value::Bool(_) => return,
    };
    let verb = if unit.is_empty() { "is" } else { "has" };
    if let Some(most) = schema[most].as_f64().filter(|most| size > *most) {
        problems.push(format!("{path} {verb} {size}{unit}; give at most {most}"));
    }
    if let Some(least) = schema[least].as_f64().filter(|least| size < *least) {
        problems.push(format!("{path} {verb} {size}{unit}; give at least {least}"));
    }
    if let (Some(pattern), Some(text)) = (schema["pattern"].as_str(), value.as_str())
        && !regex::Regex::new(pattern)
            .expect("the CRD's patterns are valid")
            .is_match(text)
    {
        problems.push(format!(
            "{path} is not in a form that Kubernetes accepts; make it match {pattern}"
        ));
    }
    for (position, item) in value.as_array().into_iter().flatten().enumerate() {
        check(
            &schema["items"],
            item,
            &format!("{path}[{position}]"),
            problems,
        );
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        let schema = schema["properties"]
            .get(key)
            .unwrap_or(&schema["additionalProperties"]);
        check(schema, member, &format!("{path}.{key}"), problems);
    }
}

/// The CRD's rules in CEL, but for those on `tables`, which planning repeats.
fn broken_rules(pipeline: &IndexPipeline) -> impl Iterator<Item = String> {
    let (connect, search) = (&pipeline.spec.connect, &pipeline.spec.search);
    let is_half = |tls: &Option<Tls>| {
        tls.as_ref()
            .is_some_and(|tls| tls.certificate.is_some() != tls.key.is_some())
    };
    let is_ours = |key: &String| {
        !["database.ssl", "driver.", "producer.override."]
            .iter()
            .any(|start| key.starts_with(start))
    };
    let has_strimzi = connect.strimzi.is_some();
    let sasl = pipeline.spec.kafka.sasl.as_ref();
    let kafka_aws = sasl.and_then(|sasl| sasl.aws.as_ref());
    let extensions = sasl.and_then(|sasl| sasl.oauth.as_ref()?.extensions.as_ref());
    let rules = [
        (
            connect.url.is_some() && has_strimzi,
            "connect: give either url or strimzi",
        ),
        (
            connect.is_managed() && connect.password.is_some(),
            "connect: password goes with url or strimzi; remove it",
        ),
        (
            !connect.is_managed() && connect.worker.is_some(),
            "connect: worker is for the operator's own; remove it, or url and strimzi",
        ),
        (
            has_strimzi && connect.password.is_none(),
            "connect: strimzi needs password, a config provider's placeholder",
        ),
        (
            connect.url.is_none() && (connect.tls.is_some() || connect.basic_auth.is_some()),
            "connect: tls and basicAuth go with url; remove them",
        ),
        (
            connect
                .config
                .iter()
                .flat_map(|config| config.keys())
                .any(is_ours),
            "connect.config: keys must begin with database.ssl, driver. or producer.override.; remove the others",
        ),
        (
            pipeline.spec.sweep.every.is_some() && pipeline.spec.sweep.continuous.is_some(),
            "sweep: continuous takes the place of every; remove one",
        ),
        (
            is_half(&connect.tls),
            "connect.tls: give both certificate and key, or neither",
        ),
        (
            is_half(&pipeline.spec.kafka.tls),
            "kafka.tls: give both certificate and key, or neither",
        ),
        (
            is_half(&search.tls),
            "search.tls: give both certificate and key, or neither",
        ),
        (
            pipeline
                .spec
                .embeddings
                .iter()
                .any(|embedding| is_half(&embedding.tls)),
            "embeddings.tls: give both certificate and key, or neither",
        ),
        (
            search.basic_auth.is_some() && search.api_key.is_some(),
            "search: give basicAuth or apiKey, not both",
        ),
        (
            search.aws.is_some() && (search.basic_auth.is_some() || search.api_key.is_some()),
            "search: aws takes the place of basicAuth and apiKey; remove them",
        ),
        (
            extensions
                .into_iter()
                .flatten()
                .any(|(name, _)| !name.chars().all(|c| c.is_ascii_alphabetic())),
            "kafka.sasl.oauth.extensions: an extension's name has letters only",
        ),
        (
            kafka_aws.is_some() && pipeline.spec.kafka.tls.is_none(),
            "kafka: AWS_MSK_IAM needs TLS; add tls: {}",
        ),
        (
            kafka_aws.is_some_and(|aws| !is_one_identity(aws)),
            "kafka.sasl.aws: give either accessKeyId and secretAccessKey, or roleArn",
        ),
        (
            search.aws.as_ref().is_some_and(|aws| !is_one_identity(aws)),
            "search.aws: give either accessKeyId and secretAccessKey, or roleArn",
        ),
        (
            pipeline.spec.names_an_aws_role()
                && pipeline.spec.indexer.service_account_name.is_none(),
            "indexer: roleArn needs serviceAccountName, the account that the role trusts",
        ),
        (
            pipeline
                .spec
                .cutover
                .accept
                .iter()
                .any(|accepted| accepted.field.is_none() && accepted.form.is_none()),
            "cutover.accept: give a field, a form or both",
        ),
    ];
    rules
        .into_iter()
        .filter(|(is_broken, _)| *is_broken)
        .map(|(_, problem)| format!("spec.{problem}"))
}

fn sasl_problem(sasl: &Sasl) -> Option<String> {
    let given = [
        sasl.username.is_some(),
        sasl.password.is_some(),
        sasl.oauth.is_some(),
        sasl.aws.is_some(),
    ];
    let (wanted, keys) = match sasl.mechanism.as_str() {
        "OAUTHBEARER" => ([false, false, true, false], "oauth"),
        "AWS_MSK_IAM" => ([false, false, false, true], "aws"),
        _ => ([true, true, false, false], "username and password"),
    };
    (given != wanted).then(|| {
        format!(
            "spec.kafka.sasl: give {keys} with {}, and nothing else",
            sasl.mechanism
        )
    })
}

fn is_one_identity(aws: &Aws) -> bool {
    match aws.role_arn {
        Some(_) => aws.secrets().next().is_none(),
        None => aws.access_key_id.is_some() && aws.secret_access_key.is_some(),
    }
}
