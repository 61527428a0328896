//! The fixes that are given for a DBA's publication.

use indexpipe::source::backend::CheckScope;
use serde_json::json;

use crate::{
    pipeline,
    play::{connect, in_a_new_database},
};

/// PostgreSQL 18 refuses an update whose replica identity has a generated column that is not published.
#[tokio::test]
async fn the_fix_that_publishes_updates_does_not_make_them_fail() {
    in_a_new_database(async |uri| {
        let client = connect(uri).await;
        let schema =
            "create table t (id int primary key, n int, g int generated always as (id) stored);
            alter table t replica identity full; insert into t values (1, 1);
            create publication given for table t with (publish = 'insert')";
        client.batch_execute(schema).await.unwrap();

        let mut resource =
            pipeline::resource(uri, &json!([{"name": "t", "table": "t", "columns": ["n"]}]));
        let source =
            json!({"postgres": {"uri": {"secret": "db", "key": "uri"}, "publication": "given"}});
        resource.spec.source = serde_json::from_value(source).unwrap();
        let database = pipeline::open(uri);
        let draft = database
            .inspection()
            .draft(&resource.spec.tables, None)
            .await
            .unwrap();
        let checking = database.check_plan(&resource, &draft, CheckScope::TablesAndCapture);
        let (findings, _) = checking.await.unwrap();

        let mut problems = findings.problems.iter();
        let fix = problems.find_map(|problem| problem.split_once("leaves out changes. Run: "));
        client.batch_execute(fix.unwrap().1).await.unwrap();
        client.batch_execute("update t set n = 2").await.unwrap();
    })
    .await;
}
