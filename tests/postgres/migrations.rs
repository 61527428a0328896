//! What the operator's observation of the catalog makes of a migration: nothing, a gap, or a stop.

use std::collections::BTreeMap;

use indexpipe::{
    api::{IndexPipeline, Reason, RevisionId},
    document::plan::Plan,
    protocol::fingerprint,
    source::{
        Database,
        observation::{ObservationRequest, PlanFit, WatchedRevision},
    },
};
use serde::Deserialize;
use tokio_postgres::Client;

use crate::{
    common::scenario::{Scenario, Step},
    pipeline,
    play::{FULL_IDENTITIES, connect, in_a_new_database, play},
};

/// A published plan, with the fingerprints of the last observation.
struct Watch {
    client: Client,
    database: Database,
    resource: IndexPipeline,
    plan: Plan,
    fingerprints: BTreeMap<String, String>,
}

#[derive(Debug, Default, PartialEq)]
struct Noticed {
    /// The causes of a gap.
    changes: Vec<String>,
    /// Why the pipeline must stop.
    problem: Option<Reason>,
}

impl Watch {
    async fn start(uri: &str, schema: &str, tables: &serde_json::Value) -> Self {
        let client = connect(uri).await;
        client.batch_execute(schema).await.unwrap();
        client.batch_execute(FULL_IDENTITIES).await.unwrap();

        let database = pipeline::open(uri);
        let resource = pipeline::resource(uri, tables);
        let plan = database.admit(&resource).await.unwrap().plan;
        let tables = plan.tables.iter().map(|table| table.name.clone()).collect();
        let publication = resource.names().database_object();
        database
            .slots()
            .unwrap()
            .publish(&publication, &tables)
            .await
            .unwrap();

        let mut watch = Self {
            client,
            database,
            resource,
            plan,
            fingerprints: BTreeMap::new(),
        };
        assert_eq!(watch.after("select 1").await, Noticed::default());
        watch
    }

    /// Observes until the spec has been planned again, which goes on in the background.
    async fn fit(&self) -> PlanFit {
        let id = RevisionId::new("r1");
        loop {
            let spec = &self.resource.spec;
            let revision = WatchedRevision {
                id: id.clone(),
                plan: &self.plan,
                entries: Some(&spec.tables),
            };
            let request = ObservationRequest {
                names: &self.resource.names(),
                spec,
                revisions: vec![revision],
                is_deleting: false,
                doubts_certificate: false,
                binlog: None,
            };
            let fit = self
                .database
                .observe(request)
                .await
                .unwrap()
                .fits
                .remove(&id)
                .unwrap();
            if fit
                .unchecked
                .as_ref()
                .is_none_or(|fault| fault.reason != Reason::Pending)
            {
                return fit;
            }
        }
    }

    async fn after(&mut self, migration: &str) -> Noticed {
        self.client.batch_execute(migration).await.unwrap();
        let fit = self.fit().await;
        let mut changes = Vec::new();
        for (subject, value) in fit.fingerprints {
            let earlier = self.fingerprints.insert(subject.key(), value.clone());
            if earlier.is_some_and(|earlier| fingerprint::has_changed(&earlier, &value)) {
                changes.push(subject.change());
            }
        }
        Noticed {
            changes,
            problem: fit.problem.map(|fault| fault.reason),
        }
    }

    async fn assert_gap(&mut self, migration: &str, cause: &str) {
        let noticed = self.after(migration).await;
        let is_named = noticed.changes.iter().any(|change| change.contains(cause));
        assert!(
            is_named && noticed.problem.is_none(),
            "{noticed:?} after `{migration}`"
        );
    }
}

const FAMILY: &str = "create type mood as enum ('calm', 'wild');
    create function inner_one(text) returns text immutable language sql as 'select upper($1)';
    create function loud(text) returns text immutable language plpgsql as 'begin return inner_one($1); end';
    create text search configuration mine (copy = english);
    create table p (id int primary key, name text, mood mood default 'calm', spare int, language regconfig default 'mine');
    create table c (id int primary key, p_id int references p, v text) partition by range (id);
    create table c1 partition of c for values from (0) to (10);
    insert into p values (1, 'a'), (2, 'b'); insert into c values (1, 1, 'x'), (2, 2, 'y')";

async fn family(uri: &str) -> Watch {
    let tables = "[{name: p, table: p, columns: [id], where: \"mood = 'calm'\",
                    fields: {loud: loud(name), words: 'to_tsvector(language, name)'}},
                   {name: cs, table: c, shape: List, value: v}]";
    Watch::start(uri, FAMILY, &serde_yaml::from_str(tables).unwrap()).await
}

#[tokio::test]
async fn harmless_changes_are_not_noticed() {
    in_a_new_database(async |uri| {
        let mut watch = family(uri).await;
        for migration in [
            "alter table p add note text not null default 'n', add at timestamptz default now()",
            "alter table p drop spare",
            "create index concurrently by_name on p (name)",
            "create unique index one_name on p (name); drop index one_name",
            "comment on table p is 'p'; comment on column p.name is 'n'; comment on function loud is 'l'",
            "grant select on p, c to public; revoke select on c from public",
            "grant select (name) on p to public; grant execute on function loud to pg_monitor",
            "grant usage on type mood to pg_monitor",
            "vacuum (freeze, analyze) p, c",
            "alter type mood add value 'mild' before 'wild'",
            "alter table p add check (id > 0), set (fillfactor = 80); create table other (p_id int references p)",
            "create function unrelated() returns int language sql as 'select 1'",
        ] {
            assert_eq!(watch.after(migration).await, Noticed::default(), "{migration}");
        }
    })
    .await;
}

#[tokio::test]
async fn what_changes_documents_without_an_event_opens_a_gap() {
    in_a_new_database(async |uri| {
        let mut watch = family(uri).await;
        for (migration, cause) in [
            (
                "create or replace function inner_one(text) returns text immutable language sql as 'select $1 || $1'",
                "inner_one",
            ),
            ("alter text search configuration mine alter mapping for asciiword with simple", "mine"),
            (
                "alter type mood rename value 'calm' to 'x'; alter type mood rename value 'wild' to 'calm';
                 alter type mood rename value 'x' to 'wild'",
                "a label of an enum was renamed",
            ),
            ("alter table c1 rename to away; alter table c rename to gone; alter table gone rename to c", "public.c"),
            ("alter table p alter name type text using name || '!'", "public.p"),
        ] {
            watch.assert_gap(migration, cause).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_new_partition_without_its_replica_identity_stops_the_pipeline() {
    in_a_new_database(async |uri| {
        let mut watch = family(uri).await;
        let noticed = watch
            .after("create table c2 partition of c for values from (10) to (20)")
            .await;
        assert_eq!(noticed.problem, Some(Reason::ReplicaIdentity));
        assert_eq!(
            watch
                .after("alter table c2 replica identity full")
                .await
                .problem,
            None
        );
    })
    .await;
}

#[derive(Deserialize)]
struct Case {
    stalls: Option<String>,
    #[serde(flatten)]
    scenario: Scenario,
}

fn case(name: &str) -> Case {
    let cases: Vec<Case> = serde_yaml::from_str(include_str!("../common/migrations.yaml")).unwrap();
    cases
        .into_iter()
        .find(|case| case.scenario.name.starts_with(name))
        .unwrap()
}

async fn assert_gaps_or_stops(name: &str) {
    let Case { stalls, scenario } = case(name);
    in_a_new_database(async |uri| {
        let mut watch = Watch::start(uri, &scenario.schema, &scenario.tables).await;
        for step in scenario.steps.iter().map(Step::sql) {
            watch.assert_gap(step, "").await;
        }
        if let Some(migration) = &stalls {
            assert!(watch.after(migration).await.problem.is_some(), "{name}");
        }
    })
    .await;
}

fn assert_is_followed(name: &str) {
    let scenario = case(name).scenario;
    let expected = format!(
        "select d ->> 'id' as id, null::text as routing, d as document from ({}) t (d)",
        scenario.expected
    );
    play(Scenario {
        expected,
        ..scenario
    });
}

#[tokio::test]
async fn each_case_that_no_event_describes_opens_a_gap_or_stops_the_pipeline() {
    for name in [
        "a partition edited",
        "a table edited",
        "the key is widened",
        "an enum label",
    ] {
        assert_gaps_or_stops(name).await;
    }
}

#[test]
fn each_case_of_an_everyday_schema_is_followed() {
    assert_is_followed("a collection");
    assert_is_followed("one live row");
}

/// The stack's PostgreSQL 14 is built without ICU, so `make test-fast` runs these on 18 only.
mod with_icu {
    use super::*;

    #[tokio::test]
    async fn another_collation_opens_a_gap() {
        assert_gaps_or_stops("a column is given").await;
    }

    #[test]
    fn a_foreign_key_between_two_collations_is_followed() {
        assert_is_followed("a foreign key");
    }
}
