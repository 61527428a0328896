//! Stand-ins for the servers that check a signature or give out a token. None uses the product's code or Amazon's.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use openssl::{hash::MessageDigest, pkey::PKey, sha::sha256, sign::Signer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::*;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
pub const REGION: &str = "eu-west-1";
const SESSION_TOKEN: &str = "session+/token==";

/// The broker checks tokens against this too.
pub fn secret() -> String {
    env("KAFKA_SASL_PASSWORD")
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let key = PKey::hmac(key).unwrap();
    Signer::new(MessageDigest::sha256(), &key)
        .unwrap()
        .sign_oneshot_to_vec(text.as_bytes())
        .unwrap()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_signed(request: &Request) -> Option<bool> {
    let part = |name: &str| request.authorization.split_once(name)?.1.split(',').next();
    let header = |name: &str| request.headers.get(name)?.to_str().ok();
    let (key_id, scope) = part("Credential=")?.split_once('/')?;
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let encode_anew = |text: &str| encode(&percent_decode_str(text).decode_utf8_lossy());
    let pairs = query
        .split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs
        .map(|(name, value)| (encode_anew(name), encode_anew(value)))
        .collect();
    pairs.sort();
    let signed_headers = part("SignedHeaders=")?;
    let canonical = [
        request.method.clone(),
        // A path that is encoded already is encoded again.
        path.split('/').map(encode).collect::<Vec<_>>().join("/"),
        pairs
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join("&"),
        signed_headers
            .split(';')
            .map(|name| Some(format!("{name}:{}\n", header(name)?)))
            .collect::<Option<_>>()?,
        signed_headers.into(),
        hex(&sha256(&request.body)),
    ];
    let text = [
        "AWS4-HMAC-SHA256",
        header("x-amz-date")?,
        scope,
        &hex(&sha256(canonical.join("\n").as_bytes())),
    ]
    .join("\n");
    let key = scope
        .split('/')
        .fold(format!("AWS4{}", secret()).into_bytes(), |key, part| {
            hmac(&key, part)
        });
    let has_session =
        key_id.starts_with("ASIA") == (header("x-amz-security-token") == Some(SESSION_TOKEN));
    Some(
        has_session
            && scope.ends_with(&format!("/{REGION}/es/aws4_request"))
            && part("Signature=")? == hex(&hmac(&key, &text)),
    )
}

/// The search engine, as a domain of Amazon OpenSearch Service guards it.
pub fn domain() -> Proxy {
    let proxy = Proxy::to(env("SEARCH_URL"));
    proxy.set(|request| {
        if is_signed(request) == Some(true) {
            Reply::Pass
        } else {
            Reply::Refuse(403)
        }
    });
    proxy
}

fn form_value(request: &Request, name: &str) -> String {
    let body = String::from_utf8_lossy(&request.body);
    let value = body
        .split('&')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    percent_decode_str(value.unwrap_or_default())
        .decode_utf8_lossy()
        .into()
}

/// Gives credentials for a token that Kubernetes has issued to this account, for STS.
pub fn sts(account: String) -> Proxy {
    let proxy = Proxy::to(String::new());
    proxy.set(move |request| {
        let spec = json!({"token": form_value(request, "WebIdentityToken"), "audiences": ["sts.amazonaws.com"]});
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": spec});
        let arguments = ["create", "--validate=false", "-f", "-", "-o", "jsonpath={.status.user.username}"];
        if run("kubectl", &arguments, review.to_string()).text != account {
            return Reply::Text(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>".into());
        }
        let expiry = (jiff::Timestamp::now() + Duration::from_secs(3600)).strftime("%FT%TZ");
        let credentials = format!(
            "<Credentials><AccessKeyId>ASIATEST</AccessKeyId><SecretAccessKey>{}</SecretAccessKey>\
             <SessionToken>{SESSION_TOKEN}</SessionToken><Expiration>{expiry}</Expiration></Credentials>",
            secret()
        );
        let call = "AssumeRoleWithWebIdentity";
        let user = "<AssumedRoleUser><Arn>arn:aws:sts::123456789012:assumed-role/search/test</Arn></AssumedRoleUser>";
        Reply::Text(200, format!("<{call}Response><{call}Result>{credentials}{user}</{call}Result></{call}Response>"))
    });
    proxy
}

/// An OAuth 2 token endpoint with one client and one scope. Its tokens must soon be renewed.
pub fn identity_provider(client: &str, scope: &'static str) -> Proxy {
    let wanted = format!("Basic {}", BASE64_STANDARD.encode(client));
    let proxy = Proxy::to(String::new());
    proxy.set(move |request| {
        if request.authorization != wanted || form_value(request, "scope") != scope {
            return Reply::Refuse(401);
        }
        let now = jiff::Timestamp::now().as_second();
        let parts = [
            json!({"alg": "HS256"}),
            json!({"sub": "app", "iat": now, "exp": now + 3600}),
        ];
        let signed = parts
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(hmac(secret().as_bytes(), &signed));
        Reply::Answer(json!({"access_token": format!("{signed}.{signature}"), "expires_in": 10}))
    });
    proxy
}
