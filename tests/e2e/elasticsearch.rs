//! The core promises on Elasticsearch with security, under just the privileges that docs/install.md lists.

use serde_json::Value;

use crate::{embeddings, extensions, harness::*};

fn documented(row_start: &str) -> Vec<String> {
    let docs = std::fs::read_to_string("docs/install.md").unwrap();
    let row = docs
        .lines()
        .find(|line| line.starts_with(row_start))
        .unwrap();
    row.split('|')
        .nth(2)
        .unwrap()
        .split('`')
        .skip(1)
        .step_by(2)
        .map(Into::into)
        .collect()
}

fn role(rig: &Rig) -> Value {
    let names = [
        rig.alias.clone(),
        format!("{}-*", rig.alias),
        format!("indexpipe-{}-{}-*", rig.namespace, rig.name),
    ];
    json!({"indices": [{"names": names, "privileges": documented("| `<alias>`")}]})
}

fn secured() -> Rig {
    search::use_secured();
    log_in(Rig::catalog(200).unprivileged())
}

fn log_in(rig: Rig) -> Rig {
    let url = format!(
        "https://{}",
        env("SECURED_SEARCH_URL").split_once('@').unwrap().1
    );
    let tls = json!({"ca": key("ca"), "certificate": key("crt"), "key": key("key")});
    let login = json!({"username": rig.alias, "password": key("password")});
    rig.secret(
        "keys",
        json!({"ca": pem("ca.crt"), "crt": pem("client.crt"), "key": pem("client.key"), "password": "top-secret"}),
    );
    rig.with(json!({"search": {"url": url, "tls": tls, "basicAuth": login}}))
}

#[test]
fn a_user_loads_follows_repairs_cuts_over_and_rolls_back() {
    let rig = secured();
    rig.apply();
    rig.reason("Stalled", "SearchLoginFailed");
    search::add_user(&rig.alias, role(&rig));
    let first = rig.recovered().live.unwrap().index;
    rig.step("update products set name = 'secured'; delete from products where id < 5");

    search::call(
        "PUT",
        &format!("{first}/_doc/stray?refresh=true"),
        json!({}),
    );
    assert_eq!(rig.request("sweep").sweep.unwrap().repaired, 1);
    rig.patch(json!({"index": {"settings": {"number_of_shards": 2}}}));
    assert_ne!(rig.recovered().live.unwrap().index, first);
    rig.cli(&["rollback"]).ok();
    eventually("the former index", || {
        search::behind(&rig.alias) == [first.clone()]
    });
    rig.step("update products set name = 'rolled back'");
    rig.delete();
    rig.ends_clean();
    assert!(!search::exists(&first) && !search::exists(&rig.names().ledger_index()));
}

#[test]
fn a_user_searches_by_meaning_and_verifies_vector_columns() {
    search::use_secured();
    let (model, rig) = (model::Model::new(), log_in(Rig::new()));
    search::add_user(&rig.alias, role(&rig));
    let nearest = |rig: &Rig| {
        let search = json!({"query": embeddings::knn(embeddings::WORDS), "_source": ["id"]});
        search::call("POST", &format!("{}/_search", rig.alias), search)["hits"]["hits"][0]["_source"]["id"].take()
    };
    let rig = embeddings::find_by_meaning(embeddings::shop(rig, &model, 6), nearest);
    let other = log_in(rig.neighbour());
    search::add_user(&other.alias, role(&other));
    extensions::verify_vector_columns(other);
}

#[test]
fn a_user_finds_a_passage_and_verifies_sparse_vectors() {
    search::use_secured();
    let model = model::Model::new();
    let rig = log_in(Rig::new());
    search::add_user(&rig.alias, role(&rig));
    let rig = embeddings::chunks::articles(rig, &model);
    let rig = embeddings::chunks::find_the_end_of_an_article(rig, &model);
    rig.request("rebuild");
    let status = rig.until("the cut-over", |status| status.previous.is_some());
    let searches = status.verification.unwrap().searches.unwrap();
    assert!(
        searches.compared > 0 && searches.error.is_none(),
        "{searches:?}"
    );

    let sparse = log_in(rig.neighbour()).schema(
        r#"create table t (id int primary key, tokens jsonb); insert into t values (1, '{"cat": 0.123456789}')"#,
        "[{name: t, table: t, columns: [tokens]}]",
        "select id::text, jsonb_build_object('tokens', tokens) as document from t",
    );
    search::add_user(&sparse.alias, role(&sparse));
    let mappings = json!({"properties": {"tokens": {"type": "sparse_vector"}}});
    let sparse = sparse
        .unprivileged()
        .with(json!({"index": {"mappings": mappings}}));
    sparse.started().assert_sweep_finds_nothing();
}

#[test]
fn a_user_replaces_a_concrete_index() {
    let rig = secured();
    let copy = format!("kept-{}", rig.alias);
    search::fill(&rig.alias, &rig.db, "expected_documents");
    let mut role = role(&rig);
    role["cluster"] = json!(documented("| The cluster, for"));
    role["indices"]
        .as_array_mut()
        .unwrap()
        .push(json!({"names": [copy], "privileges": documented("| An index that")}));
    search::add_user(&rig.alias, role);
    let rig = rig.with(json!({"cutover": {"replaceIndex": {"keepAs": copy}}}));
    rig.apply();
    let documents = rig.recovered().live.unwrap().documents;
    assert_eq!(
        (
            search::behind(&rig.alias),
            search::count(&copy, json!({"match_all": {}}))
        ),
        (vec![rig.live()], documents)
    );
    rig.step("update products set name = 'replaced'");
}
