//! Gets an answer for each text of a batch, even if the model refuses some of the texts.
//!
//! A server refuses a request as a whole, and does not say which text is to blame. So a refused
//! batch is halved until one text is left. That text may still be innocent, since a wrong key or a
//! sick server refuses every text. The refusal is believed only if the model accepts a test text
//! and then refuses the real text again. The text may simply be too long, so shorter and shorter
//! cuts of it are tried last.

use std::ops::Range;

use super::{
    faults,
    model::{Model, ModelDown},
    reply::{ModelReply, Refusal},
};
use crate::{document::embedding::cuts, ledger::vector_cache::TextAnswer};

/// A text that any model accepts.
const TEST_TEXT: &str = "test";
/// How often a refusal must be confirmed if a server that fails now and then could also have given
/// it.
const ROUNDS_FOR_A_DOUBTFUL_REFUSAL: usize = 5;
/// Each round sends the refused text twice, since two servers behind one address may take turns.
const TRIES_PER_ROUND: usize = 2;

impl Model {
    /// Returns the model's answer for each of `texts`, together with the text's index. If the model
    /// fails on the way, only the answers up to that point are returned.
    pub async fn embed(&self, texts: &[&str]) -> Vec<(usize, TextAnswer)> {
        let mut batch = Batch::new(texts);
        while let Some(part) = batch.pending.pop() {
            if let Err(ModelDown) = self.embed_part(&mut batch, part).await {
                break;
            }
        }
        batch.answers
    }

    /// Asks for one part of the batch. Each text of the part either gets its answer, or becomes
    /// pending again in a smaller part.
    async fn embed_part(&self, batch: &mut Batch<'_>, part: Range<usize>) -> Result<(), ModelDown> {
        let texts = &batch.texts[part.clone()];
        let is_single_text = texts.len() == 1;

        let reply = match self.ask(texts).await? {
            ModelReply::Refused(refusal) if is_single_text => {
                self.confirm_refusal(texts[0], refusal).await?
            }
            reply => reply,
        };

        match reply {
            ModelReply::Vectors { vectors, .. } => batch.take_vectors(part, vectors),
            ModelReply::Refused(refusal) if is_single_text => {
                let answer = self.embed_a_cut(texts[0], &refusal).await?;
                batch.answers.push((part.start, answer));
            }
            ModelReply::Refused(_) => batch.halve(part),
        }
        Ok(())
    }

    /// Tests whether the refusal of `text` is due to the text itself. Returns the last refusal if
    /// it is, or the text's vector if the model accepts the text after all.
    async fn confirm_refusal(&self, text: &str, first: Refusal) -> Result<ModelReply, ModelDown> {
        let rounds = if first.may_be_server_failure() {
            ROUNDS_FOR_A_DOUBTFUL_REFUSAL
        } else {
            1
        };

        let mut last_refusal = first;
        for _ in 0..rounds {
            self.check_that_model_works().await?;
            for _ in 0..TRIES_PER_ROUND {
                match self.ask(&[text]).await? {
                    ModelReply::Refused(refusal) => last_refusal = refusal,
                    accepted => return Ok(accepted),
                }
            }
        }
        Ok(ModelReply::Refused(last_refusal))
    }

    /// Sends the test text, and records a failure of the model if even that text is refused.
    async fn check_that_model_works(&self) -> Result<(), ModelDown> {
        if let ModelReply::Refused(refusal) = self.ask(&[TEST_TEXT]).await? {
            let fault = faults::refuses_every_text(&self.embedding, &refusal);
            self.record_failure(fault.into());
            return Err(ModelDown);
        }
        Ok(())
    }

    /// Returns the vector of the longest cut of `text` that the model accepts. If the model accepts
    /// no cut, returns the `refusal` of the whole text.
    async fn embed_a_cut(&self, text: &str, refusal: &Refusal) -> Result<TextAnswer, ModelDown> {
        for cut in cuts(text) {
            if let ModelReply::Vectors { mut vectors, .. } = self.ask(&[cut]).await?
                && let Some(numbers) = vectors.pop().flatten()
            {
                return Ok(refuse_if_unusable(TextAnswer::Vector {
                    numbers,
                    is_cut: true,
                }));
            }
        }

        let reason = format!("it answers {} {}", refusal.status, refusal.message);
        Ok(TextAnswer::Refused(reason.trim_end().into()))
    }
}

/// The progress of one call to [`Model::embed`].
struct Batch<'a> {
    texts: &'a [&'a str],
    /// The parts of `texts` that are still to be asked for. The last part is asked for next.
    pending: Vec<Range<usize>>,
    answers: Vec<(usize, TextAnswer)>,
}

impl<'a> Batch<'a> {
    fn new(texts: &'a [&'a str]) -> Self {
        let all_texts = 0..texts.len();
        Self {
            texts,
            pending: vec![all_texts],
            answers: Vec::new(),
        }
    }

    /// Keeps the vectors that the model has given for `part`. A text that got no vector is asked
    /// for again by itself.
    fn take_vectors(&mut self, part: Range<usize>, vectors: Vec<Option<Vec<f32>>>) {
        for (index, vector) in part.zip(vectors) {
            let Some(numbers) = vector else {
                self.pending.push(index..index + 1);
                continue;
            };
            let answer = refuse_if_unusable(TextAnswer::Vector {
                numbers,
                is_cut: false,
            });
            self.answers.push((index, answer));
        }
    }

    /// Makes both halves of `part` pending, such that the first half is asked for next.
    fn halve(&mut self, part: Range<usize>) {
        let middle = part.start + part.len() / 2;
        self.pending.push(middle..part.end);
        self.pending.push(part.start..middle);
    }
}

/// Turns a vector that is all zeros, or not finite, into a refusal. The search engines would reject
/// the whole document for such a vector.
fn refuse_if_unusable(answer: TextAnswer) -> TextAnswer {
    if let TextAnswer::Vector { numbers, .. } = &answer {
        let is_finite = numbers.iter().all(|number| number.is_finite());
        let is_zero = numbers.iter().all(|number| *number == 0.0);
        if is_zero || !is_finite {
            return TextAnswer::Refused("its vector is zero or not finite".into());
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use std::{path::Path, sync::Arc};

    use axum::{Router, http::StatusCode, routing::post};
    use parking_lot::Mutex;
    use serde_json::{Value, json};

    use super::*;
    use crate::embedding::model::ModelMetrics;

    /// The `input` of each request that a server has had, with its texts joined by commas.
    type Requests = Arc<Mutex<Vec<String>>>;

    /// Starts a server that refuses the requests for which `refuses` is true. Otherwise the server
    /// gives each text its length as a vector.
    async fn model_that(refuses: fn(&Value) -> bool) -> (Model, Requests) {
        let requests = Requests::default();
        let seen = requests.clone();
        let handle = move |body: String| async move {
            let body: Value = serde_json::from_str(&body).unwrap();
            let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
            seen.lock().push(texts.join(","));
            if refuses(&body) {
                return (StatusCode::BAD_REQUEST, "no".to_owned());
            }
            let data: Value = texts
                .iter()
                .map(|text| json!({"embedding": [text.len()]}))
                .collect();
            (StatusCode::OK, json!({"data": data}).to_string())
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(handle))).into_future());

        let spec = json!({"field": "v", "input": ["t"], "url": url, "model": "m", "dimensions": 1, "shorten": true});
        let embedding = serde_json::from_value(spec).unwrap();
        let model = Model::new(embedding, Path::new("no-secrets"), ModelMetrics::default());
        assert!(model.is_ready());
        (model, requests)
    }

    fn vector(number: f32, is_cut: bool) -> TextAnswer {
        let numbers = vec![number];
        TextAnswer::Vector { numbers, is_cut }
    }

    #[tokio::test]
    async fn a_refused_text_is_isolated_and_confirmed() {
        let (model, requests) = model_that(|body| body["input"].to_string().contains("bad")).await;
        model.embed(&["first"]).await;

        let answers = model.embed(&["a", "bad", "cc", ""]).await;
        let expected = [
            (0, vector(1.0, false)),
            (1, TextAnswer::Refused("it answers 400 no".into())),
            (2, vector(2.0, false)),
            (
                3,
                TextAnswer::Refused("its vector is zero or not finite".into()),
            ),
        ];
        assert_eq!(answers, expected);
        assert_eq!(
            requests.lock().join(" "),
            "first a,bad,cc, a,bad a bad test bad bad cc,"
        );
    }

    #[tokio::test]
    async fn a_text_that_is_too_long_is_cut() {
        let (model, _) = model_that(|body| body["input"].to_string().len() > 3000).await;
        let text = "x".repeat(4000);
        assert_eq!(model.embed(&[&text]).await, [(0, vector(2250.0, true))]);
    }

    #[tokio::test]
    async fn a_model_that_refuses_every_text_blames_none() {
        let (model, requests) = model_that(|_| true).await;
        assert_eq!(model.embed(&["a", "b"]).await, []);
        assert_eq!(requests.lock().join(" "), "a,b a,b a a test test");
        assert_eq!(model.capacity(), (1, 1));
    }

    #[tokio::test]
    async fn dimensions_are_left_out_once_the_server_has_refused_them() {
        let (model, requests) = model_that(|body| body.get("dimensions").is_some()).await;
        assert_eq!(model.embed(&["a"]).await, [(0, vector(1.0, false))]);
        assert_eq!(model.embed(&["bb"]).await, [(0, vector(2.0, false))]);
        assert_eq!(requests.lock().join(" "), "a a bb");
        assert_eq!(model.capacity(), (4, 32));
    }
}
