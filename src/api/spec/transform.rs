//! The settings of the application's own service, through which each document passes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::logins::{Endpoint, SecretRef, Tls, URL_WITH_QUERY};

const DEFAULT_BATCH_SIZE: i32 = 500;
const DEFAULT_CONCURRENCY: i32 = 2;
const DEFAULT_DOCUMENTS_PER_SECOND: i32 = 100_000;

/// A service of yours that gets each document, and answers with the document to index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Transform {
    /// Where to post the documents, such as http://shop.shop.svc/search-documents.
    #[schemars(length(max = 2048), regex(pattern = URL_WITH_QUERY))]
    pub url: String,
    /// Stands for the service's code, and is sent with each request. A new one builds a new revision.
    #[schemars(length(min = 1, max = 128))]
    pub version: String,
    /// Sent as a bearer token.
    pub api_key: Option<SecretRef>,
    /// TLS settings for an https url.
    pub tls: Option<Tls>,
    /// The most documents in one request. A slow service gets fewer. Default: 500.
    #[schemars(range(min = 1, max = 5000))]
    pub batch_size: Option<i32>,
    /// The most requests that each indexer has open at once. Default: 2.
    #[schemars(range(min = 1, max = 16))]
    pub concurrency: Option<i32>,
    /// The most documents a second that each indexer sends. Default: 100000.
    #[schemars(range(min = 1))]
    pub documents_per_second: Option<i32>,
}

impl Transform {
    pub fn batch_size(&self) -> usize {
        self.batch_size.unwrap_or(DEFAULT_BATCH_SIZE) as usize
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency.unwrap_or(DEFAULT_CONCURRENCY) as usize
    }

    pub fn documents_per_second(&self) -> usize {
        self.documents_per_second
            .unwrap_or(DEFAULT_DOCUMENTS_PER_SECOND) as usize
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint {
            url: self.url.clone(),
            api_key: self.api_key.clone(),
            tls: self.tls.clone(),
        }
    }

    /// Returns the Secrets that are needed to call the service.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        of_tls.chain(&self.api_key)
    }
}
