//! Vectors that a model makes from a document's text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    connections::tls_secrets,
    logins::{SecretRef, Tls, URL_WITHOUT_LOGIN},
};

pub const MAX_EMBEDDINGS: usize = 4;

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

/// The part of an embedding that decides what an index holds. It is hashed into the revision's name.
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
    pub fn dimensions(&self) -> usize {
        self.dimensions as usize
    }

    pub fn max_characters(&self) -> usize {
        self.max_characters.unwrap_or(8000) as usize
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size.unwrap_or(32) as usize
    }

    pub fn texts_per_second(&self) -> usize {
        self.texts_per_second.unwrap_or(1000) as usize
    }

    pub fn recipe(&self) -> Recipe {
        Recipe {
            field: self.field.clone(),
            input: self.input.clone(),
            model: self.model.clone(),
            dimensions: self.dimensions(),
            max_characters: self.max_characters(),
        }
    }

    /// The same vectors, from where `other` gets its own.
    pub fn reached_like(&self, other: &Self) -> Self {
        Self {
            field: self.field.clone(),
            input: self.input.clone(),
            model: self.model.clone(),
            dimensions: self.dimensions,
            max_characters: self.max_characters,
            ..other.clone()
        }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        tls_secrets(&self.tls).chain(&self.api_key)
    }
}
