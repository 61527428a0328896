//! The faults that tell a user what is wrong with a model, and what to do about it.

use super::reply::Refusal;
use crate::{
    api::{Embedding, Reason},
    fault::Fault,
};

/// Returns the fault for a server that cannot be reached, or that cannot serve at present.
pub fn unavailable(embedding: &Embedding, cause: &str) -> Fault {
    if cause.contains("certificate verify failed") {
        let problem = "its certificate is not trusted. Give its authority as the embedding's \
                       tls.ca, and use the host name on its certificate";
        return fault(embedding, Reason::ModelRefused, problem);
    }

    let problem = format!("{cause}. Check its health, and its url");
    fault(embedding, Reason::ModelUnavailable, &problem)
}

/// Returns the fault for a server that refuses even a text that any model would accept.
pub fn refuses_every_text(embedding: &Embedding, refusal: &Refusal) -> Fault {
    let Refusal { status, message } = refusal;
    match status {
        401 | 403 => {
            // The server's message is left out, since it may quote a part of the key.
            let problem = format!("it answers {status}. Check its apiKey");
            fault(embedding, Reason::ModelLoginFailed, &problem)
        }
        200 => unavailable(embedding, "it answers 200 with no vector"),
        500 => unavailable(embedding, "it answers 500"),
        _ => {
            let problem = format!(
                "it refuses any text ({status} {message}). Check its model and its parameters, \
                 and that its url has the whole path"
            );
            fault(embedding, Reason::ModelRefused, &problem)
        }
    }
}

/// Returns the fault for a model whose vectors have `actual` dimensions instead of the spec's.
pub fn wrong_dimensions(embedding: &Embedding, actual: usize) -> Fault {
    let wanted = embedding.dimensions();
    let mut problem =
        format!("its vectors have {actual} dimensions, not {wanted}. Set dimensions: {actual}");
    if actual > wanted && !embedding.is_shortened() {
        problem += ", or shorten: true if the model is trained to give shorter ones";
    }
    fault(embedding, Reason::ModelRefused, &problem)
}

fn fault(embedding: &Embedding, reason: Reason, problem: &str) -> Fault {
    let model = &embedding.model;
    let endpoint = embedding.endpoint();
    let url = endpoint.address();
    Fault::new(reason, format!("Model {model} at {url}: {problem}."))
}
