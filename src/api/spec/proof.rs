//! How an index is loaded, proved, made live and kept right.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{
    schema::{INDEX_NAME, Object, any_object},
    units::Span,
};

const DEFAULT_MAX_LAG: Span = Span::seconds(60);
const DEFAULT_ROLLBACK_WINDOW: Span = Span::seconds(24 * 3600);

/// What verification checks besides every field of every document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// Report counts for each value or period of one field.
    pub count_by: Option<CountBy>,
    /// Field paths, such as payment.escrow, that are not compared. A path covers all below it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_fields: Vec<String>,
    /// Checks of your own, which share nothing with the document builder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub checks: Vec<Check>,
    /// Compare a sample of the live index with the source every 15s, and sweep if it differs.
    /// Default: true, unless sweep.every is 0s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spot_checks: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searches: Option<Searches>,
}

/// Real searches, which run on the live index and the shadow before a cut-over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Searches {
    /// A ConfigMap in the pipeline's namespace.
    #[schemars(
        length(max = 253),
        regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
    )]
    pub config_map: String,
    /// Its key, which has the body of one search request on each line. Default: searches.ndjson.
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
    /// The least mean share of the first ten hits that both indices must have in common. Default: 0.7.
    #[schemars(range(min = 0, max = 1))]
    pub min_overlap: Option<f64>,
    /// The most searches a second that each index gets. Default: 20.
    #[schemars(range(min = 1, max = 1000))]
    pub per_second: Option<i32>,
}

const DEFAULT_MIN_OVERLAP: f64 = 0.7;
const DEFAULT_SEARCHES_PER_SECOND: i32 = 20;

impl Searches {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("searches.ndjson")
    }

    /// Says how to make the ConfigMap, for a message about its absence.
    pub fn advice_on_creating(&self) -> String {
        format!(
            "create it with kubectl create configmap {} --from-file={}=FILE",
            self.config_map,
            self.key()
        )
    }
}

impl Verification {
    /// Returns the mean overlap of searches below which a cut-over needs approval.
    pub fn min_overlap(&self) -> f64 {
        let given = self
            .searches
            .as_ref()
            .and_then(|searches| searches.min_overlap);
        given.unwrap_or(DEFAULT_MIN_OVERLAP)
    }

    /// Returns the most searches a second that each index gets while searches are compared.
    pub fn searches_per_second(&self) -> u32 {
        let given = self
            .searches
            .as_ref()
            .and_then(|searches| searches.per_second);
        given.unwrap_or(DEFAULT_SEARCHES_PER_SECOND) as u32
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CountBy {
    /// A field's path in the document.
    pub field: String,
    /// Year, Month or Day, for a date. Default: one bucket for each value.
    pub interval: Option<Interval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Interval {
    Year,
    Month,
    Day,
}

/// With sql, two counts that must agree. Without it, a search that must succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// Its name in reports.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// A query that returns one number: how many documents must match.
    pub sql: Option<String>,
    /// A query in the engine's DSL. Default: all documents.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub query: Option<Object>,
    /// The rest of a search request, such as sort and aggs, which must run without error.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub search: Option<Object>,
    /// The fewest documents that must match. Default: 0.
    #[schemars(range(min = 0))]
    pub min_hits: Option<i64>,
}

impl Check {
    /// Returns the search whose hits the check counts.
    pub fn search_body(&self) -> serde_json::Value {
        let mut body = match &self.search {
            Some(search) => search.clone().into(),
            None => serde_json::json!({"size": 0}),
        };
        if let Some(query) = &self.query {
            body["query"] = query.clone().into();
        }
        body
    }
}

/// The rate of a backfill or a sweep for which the spec gives none.
pub const DEFAULT_ROWS_PER_SECOND: i32 = 100_000;

/// When the alias moves to a new index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cutover {
    /// Automatic (the default), or Manual: wait until approve names the revision.
    pub policy: Option<Policy>,
    /// The revision that a person has approved. It never overrides a failed proof.
    #[schemars(length(max = 63))]
    pub approve: Option<String>,
    /// Fields and forms in which an index that indexpipe did not build may differ without approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Accepted>,
    /// How long a proved shadow must stay right before it takes over from a live index. Default: 0s.
    pub soak: Option<Span>,
    /// The age of the oldest change not yet searchable at which Fresh turns false. Default: 60s.
    pub max_lag: Option<Span>,
    /// How many rejected documents the gate lets pass. Default: 0.
    #[schemars(range(min = 0))]
    pub max_rejected: Option<i64>,
    /// How long the former revision is kept current. Default: 24h.
    pub rollback_window: Option<Span>,
    /// Holds the alias on this revision or index.
    #[schemars(length(max = 255))]
    pub pin: Option<String>,
    /// Allows replacing a concrete index that has the alias's name.
    pub replace_index: Option<ReplaceIndex>,
}

impl Cutover {
    /// Returns the lag beyond which an index no longer counts as fresh.
    pub fn max_lag(&self) -> Span {
        self.max_lag.unwrap_or(DEFAULT_MAX_LAG)
    }

    /// Returns how long the former revision is kept current after a cut-over.
    pub fn rollback_window(&self) -> Span {
        self.rollback_window.unwrap_or(DEFAULT_ROLLBACK_WINDOW)
    }

    /// Returns true if a person has approved this revision.
    pub fn approves(&self, revision: &str) -> bool {
        self.approve.as_deref() == Some(revision)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Policy {
    Automatic,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.field) || has(self.form)", "message": "give a field, a form or both"}
]))]
pub struct Accepted {
    /// A field's path, such as payment.escrow. It covers all below it.
    #[schemars(length(min = 1))]
    pub field: Option<String>,
    /// NullOrAbsent, EmptyOrAbsent, SameInstant, NumberAsText or ListOrder: accepts that and no other difference.
    pub form: Option<Form>,
    /// Why the difference is right.
    #[schemars(length(min = 1))]
    pub reason: String,
}

// A way in which two documents can say the same thing and yet be written differently. See
// `verify::forms`. This is not a doc comment, because a doc comment could end up in the CRD.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Form {
    NullOrAbsent,
    EmptyOrAbsent,
    SameInstant,
    NumberAsText,
    ListOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplaceIndex {
    /// The name of the copy that is made before the index is replaced.
    #[schemars(length(max = 255), regex(pattern = INDEX_NAME))]
    pub keep_as: String,
}

/// The periodic comparison with the source, which repairs what it finds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!(has(self.every) && has(self.continuous))", "message": "continuous takes the place of every; remove one"}
]))]
pub struct Sweep {
    /// The time between sweeps; 0s turns the schedule off. Default: 12h.
    pub every: Option<Span>,
    /// The most root rows a second that a sweep or a verification reads. Default: 100000.
    #[schemars(range(min = 1))]
    pub rows_per_second: Option<i32>,
    /// Sweeps without pause, in place of every.
    pub continuous: Option<Continuous>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Continuous {
    /// The root rows a second that it compares. A verification, or a sweep for a gap or a request, is not held to it.
    #[schemars(range(min = 1))]
    pub rows_per_second: i32,
}

/// The first load of a revision's index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backfill {
    /// The most root rows a second that it reads. Default: 100000.
    #[schemars(range(min = 1))]
    pub rows_per_second: Option<i32>,
}
