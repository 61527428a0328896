//! An application's transform, whose code a test can replace.

use serde::Deserialize;

use super::*;

/// One request.
#[derive(Deserialize)]
pub struct Call {
    pub version: String,
    pub documents: Vec<Sent>,
    #[serde(skip)]
    pub authorization: String,
}

#[derive(Deserialize)]
pub struct Sent {
    pub id: String,
    pub document: Value,
}

impl Call {
    /// Answers with what `document_for` gives for each.
    pub fn answer(&self, document_for: impl Fn(&Sent) -> Value) -> Reply {
        let item = |sent: &Sent| json!({"id": sent.id, "document": document_for(sent)});
        Reply::Answer(json!({"documents": Value::from_iter(self.documents.iter().map(item))}))
    }

    pub fn echo(&self) -> Reply {
        self.answer(|sent| sent.document.clone())
    }
}

pub struct Service(pub Proxy);

impl Service {
    pub fn new(code: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        // It answers every request itself, so it has no server behind it.
        let service = Self(Proxy::to(String::new()));
        service.deploy(code);
        service
    }

    pub fn url(&self) -> String {
        format!("{}/search-documents/", self.0.url)
    }

    /// The code may block, as when it reads a database.
    pub fn deploy(&self, code: impl Fn(&Call) -> Reply + Send + Sync + 'static) {
        self.0.set(move |request| {
            if request.path != "/search-documents/" {
                return Reply::Refuse(404);
            }
            let mut call: Call = serde_json::from_slice(&request.body).unwrap();
            call.authorization.clone_from(&request.authorization);
            tokio::task::block_in_place(|| code(&call))
        });
    }
}

impl Rig {
    pub fn through(self, service: &Service) -> Self {
        self.with(json!({"transform": {"url": service.url(), "version": "1"}}))
    }
}
