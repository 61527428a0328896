//! Signs requests with AWS Signature Version 4. OpenSearch takes the signature in headers, and MSK
//! (Amazon's hosted Kafka) takes it in a signed URL.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{
        SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings,
        sign,
    },
    sign::v4::SigningParams,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::Url;

/// How long a token from [`Signer::msk_token`] is valid.
pub const MSK_TOKEN_LIFE: Duration = Duration::from_secs(900);

pub struct Signer<'a> {
    pub credentials: &'a Credentials,
    pub region: &'a str,
    /// The time of signing, which is part of the signature.
    pub time: SystemTime,
}

impl Signer<'_> {
    /// Signs a request, and returns the names and values of the headers to add to the request.
    pub fn headers(
        &self,
        service: &str,
        method: &str,
        url: &Url,
        body: &[u8],
    ) -> Vec<(&'static str, String)> {
        let instructions = self.sign(service, method, url, body, SigningSettings::default());
        let (headers, _query_parameters) = instructions.into_parts();
        headers
            .iter()
            .map(|header| (header.name(), header.value().into()))
            .collect()
    }

    /// Returns the OAUTHBEARER token that an MSK broker accepts, which is a signed URL in base64.
    pub fn msk_token(&self) -> String {
        let url = format!(
            "https://kafka.{}.amazonaws.com/?Action=kafka-cluster%3AConnect",
            self.region
        );
        let url = url.parse().expect("a region is a name");

        let mut signed_url = self.presign("kafka-cluster", url, MSK_TOKEN_LIFE);
        signed_url
            .query_pairs_mut()
            .append_pair("User-Agent", "indexpipe");
        BASE64_URL_SAFE_NO_PAD.encode(signed_url.as_str())
    }

    /// Adds to the query of `url` the signature of a GET request, which is valid for `life`.
    fn presign(&self, service: &str, mut url: Url, life: Duration) -> Url {
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(life);

        let instructions = self.sign(service, "GET", &url, b"", settings);
        url.query_pairs_mut().extend_pairs(instructions.params());
        url
    }

    fn sign(
        &self,
        service: &str,
        method: &str,
        url: &Url,
        body: &[u8],
        settings: SigningSettings,
    ) -> SigningInstructions {
        let identity = self.credentials.clone().into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(self.region)
            .name(service)
            .time(self.time)
            .settings(settings)
            .build()
            .expect("all is given");

        let no_headers = std::iter::empty();
        let request =
            SignableRequest::new(method, url.as_str(), no_headers, SignableBody::Bytes(body))
                .expect("a URL is a URI");

        let output = sign(request, &params.into()).expect("there are no headers to refuse");
        let (instructions, _signature) = output.into_parts();
        instructions
    }
}

/// The inputs and signatures are from AWS's Signature Version 4 test suite.
#[cfg(test)]
mod tests {
    use super::*;

    const SESSION: &str = "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267";
    const UNORDERED: &str = "/?Param-3=Value3&Param=Value2&%E1%88%B4=Value1";

    fn with_signer(
        session: Option<&str>,
        target: &str,
        signed: impl Fn(Signer, Url) -> String,
    ) -> String {
        let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
        let credentials =
            Credentials::new("AKIDEXAMPLE", secret, session.map(Into::into), None, "test");
        let time = "2015-08-30T12:36:00Z"
            .parse::<jiff::Timestamp>()
            .unwrap()
            .into();
        let url = format!("https://example.amazonaws.com{target}")
            .parse()
            .unwrap();
        let text = signed(
            Signer {
                credentials: &credentials,
                region: "us-east-1",
                time,
            },
            url,
        );
        text.split_once("Signature=").unwrap().1[..64].into()
    }

    #[test]
    fn headers_match_the_published_vectors() {
        for (method, target, session, signature) in [
            (
                "POST",
                "/?Param1=value1",
                None,
                "28038455d6de14eafc1f9222cf5aa6f1a96197d7deb8263271d420d138af7f11",
            ),
            (
                "GET",
                "/",
                Some(SESSION),
                "07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8",
            ),
            (
                "GET",
                UNORDERED,
                None,
                "371d3713e185cc334048618a97f809c9ffe339c62934c032af5a0e595648fcac",
            ),
        ] {
            let headers =
                |signer: Signer, url| format!("{:?}", signer.headers("service", method, &url, b""));
            assert_eq!(with_signer(session, target, headers), signature);
        }
    }

    #[test]
    fn signed_urls_match_the_published_vectors() {
        for (target, session, signature) in [
            (
                "/",
                Some(SESSION),
                "7ff2b50b376cb4d151970630573d6291dc128cc5c2a12ffb237f73cc53f67b6c",
            ),
            (
                UNORDERED,
                None,
                "c5f1848ceec943ac2ca68ee720460c23aaae30a2300586597ada94c4a65e4787",
            ),
        ] {
            let url = |signer: Signer, url| {
                signer
                    .presign("service", url, Duration::from_secs(3600))
                    .into()
            };
            assert_eq!(with_signer(session, target, url), signature);
        }
    }
}
