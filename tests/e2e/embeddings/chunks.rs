//! Long articles in HTML, embedded passage by passage.

use super::*;

const LAST_SENTENCE: &str = "The lighthouse keeper fed sardines to an injured puffin all winter.";
/// It shares no word with that sentence.
const QUESTION: &str = "caring for a wounded seabird";

/// Returns an article of about 12,000 characters, none of whose paragraphs is like another.
fn article(id: u32, ending: &str) -> String {
    let subjects = [
        "council",
        "factory",
        "orchestra",
        "bank",
        "railway",
        "school",
        "museum",
    ];
    let objects = [
        "budget",
        "timetable",
        "contract",
        "report",
        "tax",
        "roof",
        "election",
    ];
    let mut random = fastrand::Rng::with_seed(id.into());
    let mut html = String::new();
    for section in 0..40 {
        html += &format!("<p>In week {section} of year {id}, <em>little</em> happened.");
        for _ in 0..random.usize(2..9) {
            let subject = random.choice(subjects).unwrap();
            let object = random.choice(objects).unwrap();
            html += &format!(
                " The {subject} discussed its {object} on day {}.",
                random.u16(..999)
            );
        }
        html += "</p>";
    }
    html + &format!("<script>track()</script><p>{ending}</p>")
}

pub fn articles(rig: Rig, model: &Model) -> Rig {
    let rows = [
        (1, "That is all."),
        (2, LAST_SENTENCE),
        (3, "The end &amp; more."),
    ]
    .map(|(id, ending)| format!("({id}, 'Diary {id}', '{}')", article(id, ending)));
    let schema = format!(
        "create table articles (id int primary key, title text, body text);
         insert into articles values {}, (4, 'Empty', '<p>&nbsp;</p>')",
        rows.join(", ")
    );
    let tables = "[{name: article, table: articles, columns: [title, body], plainText: [body]}]";
    // The stack's model reads 128 tokens.
    let embedding = json!({"field": "passages", "input": ["body"], "chunks": {"size": 400, "prefix": ["title"]},
        "url": model.url(), "model": model::NAME, "dimensions": 384});
    rig.schema(&schema, tables, "")
        .unprivileged()
        .with(json!({"embeddings": [embedding]}))
}

/// Returns the id of the nearest article, and its nearest passage.
fn nearest(rig: &Rig, words: &str) -> (String, String) {
    let vector = model::vectors(model::NAME, &[words]).remove(0);
    let knn = match search::is_elasticsearch() {
        true => json!({"field": "passages.vector", "query_vector": vector, "k": 3}),
        false => json!({"passages.vector": {"vector": vector, "k": 3}}),
    };
    let inner_hits = json!({"size": 1, "_source": ["passages.text"]});
    let query = json!({"nested": {"path": "passages", "query": {"knn": knn}, "score_mode": "max", "inner_hits": inner_hits}});
    let body = json!({"query": query, "_source": false});
    let answer = search::call("POST", &format!("{}/_search", rig.alias), body);

    let hit = &answer["hits"]["hits"][0];
    let passage = &hit["inner_hits"]["passages"]["hits"]["hits"][0]["_source"]["text"];
    (
        hit["_id"].as_str().unwrap().into(),
        passage.as_str().unwrap().into(),
    )
}

/// Checks that the passages are the whole text, and that none has another text's vector. Returns how
/// many of them have no vector.
#[track_caller]
fn passages_without_vectors(rig: &Rig, id: &str) -> usize {
    let document = search::document(&rig.alias, id);
    let title = document["title"].as_str().unwrap();
    let mut whole = String::new();
    let mut lacking = 0;
    for passage in document["passages"].as_array().unwrap() {
        let text = passage["text"].as_str().unwrap();
        whole.extend(text.split_whitespace());
        match model::numbers(&passage["vector"]) {
            Some(vector) => assert_eq!(
                [vector],
                *model::vectors(model::NAME, &[&format!("{title}\n{text}")])
            ),
            None => lacking += 1,
        }
    }
    assert_eq!(
        whole,
        String::from_iter(document["body"].as_str().unwrap().split_whitespace())
    );
    lacking
}

/// For each engine.
pub fn find_the_end_of_an_article(rig: Rig, model: &Model) -> Rig {
    rig.apply();
    assert_eq!(
        rig.holds(&["Ready", "Verified"]).live.unwrap().cut_texts,
        Some(0)
    );
    let body = search::document(&rig.alias, "3")["body"].take();
    let body = body.as_str().unwrap();
    assert!(body.len() > 10_000 && body.starts_with("In week 0 of year 3, little happened."));
    assert!(body.ends_with(".\n\nThe end & more."), "{body}");
    assert_eq!(
        search::document(&rig.alias, "4"),
        json!({"title": "Empty", "body": ""})
    );

    for words in [LAST_SENTENCE, QUESTION] {
        let (id, passage) = nearest(&rig, words);
        assert!(
            id == "2" && passage.ends_with(LAST_SENTENCE),
            "{id} {passage}"
        );
    }

    // While the model is away, only the edited passages are without a vector.
    model.paid();
    model.set(|_| Reply::Refuse(503));
    rig.db.run("update articles set body = replace(body, 'In week 3 of', 'A volcano erupted near the town. In week 3 of') where id = 1");
    eventually("the edit", || {
        search::document(&rig.alias, "1")["body"]
            .to_string()
            .contains("volcano")
    });
    assert!((1..=3).contains(&passages_without_vectors(&rig, "1")));
    model.heal();
    drained(&rig);
    assert_eq!(passages_without_vectors(&rig, "1"), 0);
    assert!((1..=3).contains(&model.paid().len()));
    assert_eq!(nearest(&rig, "lava and ash").0, "1");
    rig
}

#[test]
fn the_end_of_a_long_article_is_found_and_an_edit_costs_few_texts() {
    let model = Model::new();
    let rig = find_the_end_of_an_article(articles(Rig::new(), &model), &model);

    let first = rig.live();
    rig.request("rebuild");
    let status = rig.until("the cut-over", |status| status.previous.is_some());
    let index = status.live.unwrap().index;
    assert_ne!(index, first);

    proof::tamper(&index, "2", |document| {
        document["passages"][0]["vector"] = document["passages"][1]["vector"].clone();
    });
    assert_eq!(rig.request("sweep").sweep.unwrap().repaired, 1);
    assert_eq!(passages_without_vectors(&rig, "2"), 0);
    assert_eq!(model.paid(), NOTHING);
}

#[test]
fn the_commands_show_chunks_and_advise_them() {
    let mut rig = articles(Rig::new(), &Model::new());
    let preview = rig.offline(&["preview", "--id", "2"]).json(0);
    let chunks = preview["embeddings"]["passages"]["chunks"]
        .as_array()
        .unwrap();
    assert!(
        chunks.len() > 30
            && chunks[0]
                .as_str()
                .unwrap()
                .starts_with("Diary 2\nIn week 0")
    );
    assert!(!rig.offline(&["check"]).ok().contains("Give it chunks"));

    rig.spec["embeddings"][0]["chunks"].take();
    mentions(&rig.offline(&["check"]).ok(), &["Give it chunks"]);

    rig.spec["tables"][0]["columns"] = json!(["id", "body"]);
    rig.spec["tables"][0]["plainText"] = json!(["id", "bdoy"]);
    mentions(
        &rig.offline(&["check"]).text,
        &["id, which is no text", "bdoy, which is no field"],
    );
}
