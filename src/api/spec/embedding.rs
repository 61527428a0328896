//! The settings of the vectors that a model makes from a document's text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::logins::{SecretRef, Tls, URL_WITHOUT_LOGIN};

/// The most embeddings that a spec can have.
pub const MAX_EMBEDDINGS: usize = 4;

const DEFAULT_MAX_CHARACTERS: i32 = 8000;
const DEFAULT_BATCH_SIZE: i32 = 32;
const DEFAULT_TEXTS_PER_SECOND: i32 = 1000;

/// A vector in each document, made from its text by a model. Each text is sent to the model once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Embedding {
    /// The vector's name in the document.
    #[schemars(length(min = 1, max = 255))]
    pub field: String,
    /// Paths in the document, such as brand.name. Their values, joined by newlines, are the text.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 255)))]
    pub input: Vec<String>,
    /// An OpenAI-compatible endpoint, such as https://models.example.com/v1/embeddings.
    #[schemars(length(max = 2048), regex(pattern = URL_WITHOUT_LOGIN))]
    pub url: String,
    /// The model's name there.
    #[schemars(length(min = 1, max = 255))]
    pub model: String,
    /// The length of its vectors.
    #[schemars(range(min = 1, max = 4096))]
    pub dimensions: i32,
    /// Sent as a bearer token.
    pub api_key: Option<SecretRef>,
    /// TLS settings for an https url.
    pub tls: Option<Tls>,
    /// A longer text is cut to this many characters. Default: 8000.
    #[schemars(range(min = 1, max = 32000))]
    pub max_characters: Option<i32>,
    /// The most texts in one request. Default: 32.
    #[schemars(range(min = 1, max = 256))]
    pub batch_size: Option<i32>,
    /// The most texts a second that a revision sends. Default: 1000.
    #[schemars(range(min = 1))]
    pub texts_per_second: Option<i32>,
}

/// The part of an embedding that decides what an index holds.
///
/// It is hashed into the revision's name, so a change to its JSON would rebuild every index that
/// has vectors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub field: String,
    pub input: Vec<String>,
    pub model: String,
    pub dimensions: usize,
    pub max_characters: usize,
}

impl Embedding {
    /// Returns the length of each vector.
    pub fn dimensions(&self) -> usize {
        self.dimensions as usize
    }

    /// Returns the length to which a longer text is cut.
    pub fn max_characters(&self) -> usize {
        self.max_characters.unwrap_or(DEFAULT_MAX_CHARACTERS) as usize
    }

    /// Returns the most texts that go in one request to the model.
    pub fn batch_size(&self) -> usize {
        self.batch_size.unwrap_or(DEFAULT_BATCH_SIZE) as usize
    }

    /// Returns the most texts that a revision sends in a second.
    pub fn texts_per_second(&self) -> usize {
        self.texts_per_second.unwrap_or(DEFAULT_TEXTS_PER_SECOND) as usize
    }

    /// Returns the settings that decide which vectors an index holds.
    pub fn recipe(&self) -> Recipe {
        Recipe {
            field: self.field.clone(),
            input: self.input.clone(),
            model: self.model.clone(),
            dimensions: self.dimensions(),
            max_characters: self.max_characters(),
        }
    }

    /// Returns an embedding with this one's recipe, and with the URL, login and pace of `other`.
    pub fn with_endpoint_of(&self, other: &Self) -> Self {
        Self {
            field: self.field.clone(),
            input: self.input.clone(),
            model: self.model.clone(),
            dimensions: self.dimensions,
            max_characters: self.max_characters,
            ..other.clone()
        }
    }

    /// Returns the Secrets that are needed to call the model.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        of_tls.chain(&self.api_key)
    }
}
