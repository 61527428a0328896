//! What real servers of models demand, and who goes first in the queue for them.

use std::time::Duration;

use super::*;
use crate::harness::transform::Service;

/// The stack's server cuts any vector to the `dimensions` of a request, as Text Embeddings Inference does.
#[test]
fn a_wrong_number_of_dimensions_is_refused_unless_shorter_vectors_are_meant() {
    let model = Model::new();
    let mut rig = shop(Rig::new(), &model, 6);
    edit(&mut rig, json!({"dimensions": 348}));
    mentions(
        &rig.reason("Stalled", "ModelRefused"),
        &["384 dimensions, not 348", "shorten: true"],
    );

    edit(&mut rig, json!({"shorten": true}));
    rig.ready();
    let vector = search::document(&rig.alias, "1")["vector"].take();
    assert_eq!(vector.as_array().unwrap().len(), 348);
}

#[test]
fn a_deployment_in_azure_gets_its_query_its_key_and_the_parameters() {
    const PATH: &str = "/openai/deployments/small/embeddings?api-version=2024-10-21";
    let vector_for = |input_type: &Value| vec![1.0, input_type.to_string().len() as f32];
    let azure = Proxy::to(String::new());
    azure.set(move |request| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        if request.path != PATH || request.headers["api-key"] != "top-secret" {
            return Reply::Refuse(401);
        }
        if body["input_type"].is_null() {
            return Reply::Text(400, "input_type is required".into());
        }
        let item = json!({"embedding": vector_for(&body["input_type"])});
        Reply::Answer(json!({"data": vec![item; body["input"].as_array().unwrap().len()]}))
    });

    let mut rig = shop(Rig::new(), &Model::new(), 6);
    rig.secret("keys", json!({"azure": "top-secret"}));
    let url = format!("{}{PATH}", azure.url);
    edit(
        &mut rig,
        json!({"url": url, "apiKey": key("azure"), "dimensions": 2}),
    );
    mentions(
        &rig.reason("Stalled", "ModelRefused"),
        &["input_type is required", "parameters"],
    );

    // The cache has the vectors of the first when the second is built.
    for input_type in [json!("query"), json!("passage")] {
        edit(&mut rig, json!({"parameters": {"input_type": input_type}}));
        rig.ready();
        right_by(&rig, &rig.alias, |texts| {
            vec![vector_for(&input_type); texts.len()]
        });
    }
}

#[test]
fn an_edit_goes_before_a_large_rename_in_the_queue() {
    let answer = |call: &model::Call| {
        Reply::Answer(json!({"data": vec![json!({"embedding": [1, 2]}); call.texts.len()]}))
    };
    let model = Model::new();
    model.set(answer);
    let mut rig = shop(Rig::new(), &model, 3000);
    edit(&mut rig, json!({"dimensions": 2}));
    rig.ready();

    // The rename has 1,500 texts, which take this model 150 s.
    model.set(move |call| {
        let pause = Duration::from_millis(100) * call.texts.len() as u32;
        tokio::task::block_in_place(|| std::thread::sleep(pause));
        answer(call)
    });
    let awaiting = |status: &indexpipe::api::Status| status.live.as_ref().unwrap().awaiting_vectors;
    rig.db
        .run("update brands set name = 'Renamed' where id = 1");
    rig.until("the queue", |status| awaiting(status) > Some(1000));

    model.paid();
    rig.db
        .run("update products set description = 'Brass telescope' where id = 2999");
    eventually("the edit's vector", || {
        let document = search::document(&rig.alias, "2999");
        document["description"] == "Brass telescope" && document["vector"].is_array()
    });
    let before_it = model.paid().len();
    assert!(before_it < 500, "{before_it} texts went first");

    model.set(answer);
    drained(&rig);
}

#[test]
fn an_input_that_a_transform_never_gives_holds_the_cut_over() {
    let model = Model::new();
    let service = Service::new(|call| call.answer(|sent| json!({"text": sent.document["name"]})));
    let mut rig = shop(Rig::new(), &model, 6).through(&service);
    edit(&mut rig, json!({"input": ["text", "subtitle"]}));
    let warnings = rig.ready().warnings.concat();
    assert!(warnings.contains("a value at subtitle"), "{warnings}");

    // The live index lacks this input too, so readers lose nothing.
    rig.spec["transform"]["version"] = "2".into();
    rig.apply();
    rig.ready();

    // The tables give this field, and the transform leaves it out.
    edit(&mut rig, json!({"input": ["name", "subtitle"]}));
    let message = rig.reason("Ready", "AwaitingApproval");
    mentions(&message, &["a value at name", "embeddings"]);
    assert!(!message.contains("subtitle"), "{message}");
}
