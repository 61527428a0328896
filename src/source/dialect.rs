//! What we know about a kind of database without asking a server: its SQL, and the form of its
//! events. A dialect does no I/O.

use super::{
    connector::{ConnectorSettings, TaskFailure},
    event::{Event, Unreadable},
    exclusion::Exclusion,
    expression::Expression,
    schema::Table,
    sql::{grammar::Grammar, tokens::Lexer},
    statements::{DocumentCrossing, IdListing, Lookup, Period, Query},
};
use crate::{
    api::DatabaseKind,
    document::{
        plan::{ChangedAtColumn, Column, Plan, TableName},
        types::{Kind, Type},
    },
    stream::connect::Config,
};

/// All that is known about one kind of database.
pub trait Dialect: Language + Statements + Events + Send + Sync {
    fn kind(&self) -> DatabaseKind;

    /// Returns the reason for rejecting a document whose query failed with the server's `message`.
    fn cannot_compute(&self, message: &str) -> String {
        format!("{} cannot compute it: {message}", self.kind())
    }
}

/// The names, types and pieces of SQL that the planner needs.
pub trait Language {
    /// Quotes a name.
    fn identifier(&self, name: &str) -> String;

    /// Quotes a table's name, with its schema before it.
    fn table(&self, name: &TableName) -> String;

    /// Makes sure that a user's text is one expression. The error completes a sentence about the
    /// text.
    fn parse(&self, text: &str) -> Result<Expression, String>;

    fn lexer(&self) -> &'static Lexer;

    fn grammar(&self) -> &'static Grammar;

    fn text_type(&self) -> Type;

    /// Returns the type of a `changedAt` field.
    fn time_type(&self) -> Type;

    /// Returns the type that a parent sees when it reads a field of a child whose shape is List.
    fn list_of(&self, ty: Type) -> Type;

    /// Returns a type's name, for a message.
    fn type_name(&self, ty: &Type) -> String;

    /// Returns true if a value of this type can be the condition of a `where`.
    fn is_condition(&self, ty: &Type) -> bool;

    /// Makes sure that the two sides of a join can be compared, with the same result in both
    /// directions. Adjusts the columns where that is needed, as by naming their collations.
    fn agree(
        &self,
        own: (&Table, &mut Column),
        other: (&Table, &mut Column),
    ) -> Result<(), &'static str>;

    /// Returns what follows the table's name in CREATE INDEX, for an index that serves a join by
    /// `parts`. Returns `None` if there can be no such index.
    fn index_definition(&self, parts: &[&Column]) -> Option<String>;

    /// Returns SQL for the time at which a column last changed. Without the pipeline's `schema`,
    /// the SQL gives the initial value.
    fn changed_at(&self, changed_at: &ChangedAtColumn, schema: Option<&str>) -> String;

    /// Returns the terms that sort the rows of a node whose table has no key. Rows that still tie
    /// under these terms look the same in a document.
    fn order_by_values(&self, plan: &Plan, node: usize) -> Vec<String>;
}

/// The statements that run a plan.
pub trait Statements {
    /// Returns the queries that read a batch of documents. See `sql::queries::all`.
    fn queries(&self, plan: &Plan) -> Vec<Query>;

    /// Returns a query for the root's rows that exist and count. Each result has the key's
    /// position, and then the cells that `Root::read` takes.
    fn present(&self, plan: &Plan) -> String;

    /// Returns a query like that of `present` for the rows that exist, whether or not they count.
    fn existing(&self, plan: &Plan) -> String;

    /// Returns statements that narrow a root row down step by step. Each comes with what it means
    /// if that statement is the first to give no row.
    fn exclusions(&self, plan: &Plan) -> Vec<(Exclusion, String)>;

    /// Returns every way in which a table's rows reach the plan's documents.
    fn lookups(&self, plan: &Plan) -> Vec<Lookup>;

    /// Returns the lookups for the documents that the clock may change within a period. They take
    /// no keys.
    fn crossings(&self, plan: &Plan, period: Period) -> Vec<Lookup>;

    /// Returns a query for each boundary that gives a row if the clock passes a value of one
    /// document within a period. Each takes the document's id.
    fn crossings_of_document<'p>(
        &self,
        plan: &'p Plan,
        period: Period,
    ) -> Vec<DocumentCrossing<'p>>;

    /// Returns a query for some ids of a root that is a view or a query.
    fn derived_ids(&self, plan: &Plan, listing: &IdListing) -> String;

    /// Returns a query that gives a row if a row of such a root counts, and has a null in its id.
    fn row_without_id(&self, plan: &Plan) -> String;

    /// Returns a query for what an event would give a lookup, in the rows that have the passed
    /// values of `key`.
    fn values_by(&self, lookup: &Lookup, key: &[Column]) -> String;
}

/// Debezium's connector, and the events that it sends. Wherever a method takes `json`, that is one
/// value in a row of an event.
pub trait Events {
    /// Returns the name of the connector's Java class.
    fn connector_class(&self) -> &'static str;

    /// Returns the connector's whole configuration.
    fn connector(&self, settings: &ConnectorSettings) -> Config;

    /// Tells from a stack trace why the connector's task has failed.
    fn failure(&self, trace: &str) -> TaskFailure;

    /// Reads one message of the changes topic.
    fn decode<'a>(&self, plan: &Plan, payload: &'a [u8]) -> Event<'a>;

    /// Returns true if a value of this type can be recovered from an event.
    fn can_be_key(&self, ty: &Type) -> bool;

    /// Returns true if an expression in a join can be given a value of this type as an event has
    /// it.
    fn can_be_input(&self, ty: &Type) -> bool;

    /// Returns the value as a part of a key, or `None` for SQL's null.
    fn value(&self, json: &str, ty: &Type) -> Result<Option<String>, Unreadable>;

    /// Returns another value that an event spells the same way as `value`, if there is one.
    fn other_spelling(&self, value: &str, kind: Kind) -> Option<String>;

    /// Returns true if only one value of the type is spelt as `json`.
    fn is_exact(&self, json: &str, ty: &Type) -> bool;

    /// Returns true if `json` is the placeholder for a large value that an update left alone.
    fn is_unavailable(&self, _json: &str) -> bool {
        false
    }

    /// Returns true if `json` may stand for an old value that the log left out.
    fn is_blank(&self, _json: &str) -> bool {
        false
    }
}
