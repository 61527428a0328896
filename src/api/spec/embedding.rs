//! The settings of the vectors that a model makes from a document's text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::logins::{Endpoint, SecretRef, Tls, URL_WITH_QUERY};
use crate::api::schema::{Object, any_object, is_default};

/// The most embeddings that a spec can have.
pub const MAX_EMBEDDINGS: usize = 4;

const DEFAULT_MAX_CHARACTERS: i32 = 8000;
const DEFAULT_CHUNK_SIZE: i32 = 800;
const DEFAULT_BATCH_SIZE: i32 = 32;
const DEFAULT_TEXTS_PER_SECOND: i32 = 1000;

/// The most chunks of one document that an embedding has.
const MAX_CHUNKS: usize = 1000;
/// The most numbers in the vectors of those chunks together, which are about 6 MB of JSON.
const MAX_NUMBERS_IN_CHUNKS: usize = 512_000;

/// OpenAI's models with this in their name are trained to give shorter vectors on request.
const SHORTENED_BY_DESIGN: &str = "text-embedding-3-";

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
    /// Cuts the text into passages with a vector each. The field is then a nested list of {text, vector}.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chunks: Option<Chunks>,
    /// An OpenAI-compatible endpoint, such as https://models.example.com/v1/embeddings.
    #[schemars(length(max = 2048), regex(pattern = URL_WITH_QUERY))]
    pub url: String,
    /// The model's name there.
    #[schemars(length(min = 1, max = 255))]
    pub model: String,
    /// The length of its vectors.
    #[schemars(range(min = 1, max = 4096))]
    pub dimensions: i32,
    /// Has the server cut longer vectors to dimensions. Only for a model that is trained for that, as with Matryoshka.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shorten: Option<bool>,
    /// Further members of each request, such as {input_type: passage}.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_object")]
    pub parameters: Option<Object>,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chunks {
    /// The most characters in a chunk. Default: 800.
    #[schemars(range(min = 50, max = 32000))]
    pub size: Option<i32>,
    /// How many of those may repeat the end of the chunk before, up to half. Default: 0.
    #[schemars(range(min = 0, max = 16000))]
    pub overlap: Option<i32>,
    /// Paths in the document, such as title. Their values are sent to the model before each chunk.
    #[schemars(length(max = 16), inner(length(min = 1, max = 255)))]
    pub prefix: Option<Vec<String>>,
}

/// [`Chunks`] with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunking {
    pub size: usize,
    pub overlap: usize,
    pub prefix: Vec<String>,
}

/// The part of an embedding that decides what an index holds.
///
/// It is hashed into the revision's name, so a change to its JSON would rebuild every index that
/// has vectors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub field: String,
    pub input: Vec<String>,
    pub model: String,
    pub dimensions: usize,
    pub max_characters: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub chunks: Option<Chunking>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Object,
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

    /// Returns how the text is cut into chunks, if it is.
    pub fn chunking(&self) -> Option<Chunking> {
        let chunks = self.chunks.as_ref()?;
        Some(Chunking {
            size: chunks.size.unwrap_or(DEFAULT_CHUNK_SIZE) as usize,
            overlap: chunks.overlap.unwrap_or(0) as usize,
            prefix: chunks.prefix.clone().unwrap_or_default(),
        })
    }

    /// Returns the most chunks that a document has. The rest of a longer text is left out.
    pub fn max_chunks(&self) -> usize {
        MAX_CHUNKS.min(MAX_NUMBERS_IN_CHUNKS / self.dimensions())
    }

    /// Returns the path of the vectors in a document.
    pub fn vector_path(&self) -> String {
        match self.chunks {
            Some(_) => format!("{}.vector", self.field),
            None => self.field.clone(),
        }
    }

    /// Returns the further members of each request.
    pub fn parameters(&self) -> Object {
        self.parameters.clone().unwrap_or_default()
    }

    /// Returns true if the server may be asked to cut the model's vectors to `dimensions`.
    pub fn is_shortened(&self) -> bool {
        self.shorten
            .unwrap_or(self.model.contains(SHORTENED_BY_DESIGN))
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint {
            url: self.url.clone(),
            api_key: self.api_key.clone(),
            tls: self.tls.clone(),
        }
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
            chunks: self.chunking(),
            parameters: self.parameters(),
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
            chunks: self.chunks.clone(),
            parameters: self.parameters.clone(),
            ..other.clone()
        }
    }

    /// Returns the Secrets that are needed to call the model.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_tls = self.tls.iter().flat_map(Tls::secrets);
        of_tls.chain(&self.api_key)
    }
}
