//! What a kind of database must say for itself without being asked anything: its SQL, and the form of its events.

use super::{
    connector::{Failure, Settings},
    event::{Event, Unreadable},
    exclusion::Exclusion,
    expression::Expression,
    schema::Table,
    sql::tokens::Lexer,
    statements::{Lookup, Query},
};
use crate::{
    api::DatabaseKind,
    document::{
        plan::{ChangedAtColumn, Column, Plan},
        types::{Kind, Type},
    },
    stream::connect::Config,
};

pub trait Dialect: Language + Statements + Events + Send + Sync {
    fn kind(&self) -> DatabaseKind;

    fn cannot_compute(&self, said: &str) -> String {
        format!("{} cannot compute it: {said}", self.kind())
    }
}

/// For the planner.
pub trait Language {
    fn identifier(&self, name: &str) -> String;
    /// Makes sure that a user's text is one expression. The error completes a sentence about it.
    fn parse(&self, text: &str) -> Result<Expression, String>;
    fn lexer(&self) -> &'static Lexer;

    fn text_type(&self) -> Type;
    /// That of `changedAt`.
    fn time_type(&self) -> Type;
    /// What a parent reads of a List child's field.
    fn list_of(&self, ty: Type) -> Type;
    fn type_name(&self, ty: &Type) -> String;
    fn is_condition(&self, ty: &Type) -> bool;
    /// Whether two sides of a join can be compared, alike in both directions. Adjusts them where that takes it.
    fn agree(
        &self,
        own: (&Table, &mut Column),
        other: (&Table, &mut Column),
    ) -> Result<(), &'static str>;
    /// What follows the table's name in CREATE INDEX, for an index that serves a join by these.
    fn index_definition(&self, parts: &[&Column]) -> Option<String>;
    /// Without the pipeline's schema, the clock's initial value.
    fn changed_at(&self, clock: &ChangedAtColumn, schema: Option<&str>) -> String;
    /// For a table with no key: terms under which rows that still tie look the same.
    fn order_by_values(&self, plan: &Plan, node: usize) -> Vec<String>;
}

pub trait Statements {
    /// See `sql::queries::all`.
    fn queries(&self, plan: &Plan) -> Vec<Query>;
    /// Gives the position and the cells of `Root::read` for the root rows that exist and count.
    fn present(&self, plan: &Plan) -> String;
    /// The same for those that exist, whether or not they count.
    fn existing(&self, plan: &Plan) -> String;
    /// Statements that narrow a root row down, each with what it means if that one is the first to give nothing.
    fn exclusions(&self, plan: &Plan) -> Vec<(Exclusion, String)>;
    fn lookups(&self, plan: &Plan) -> Vec<Lookup>;
    /// Selects what an event would give a lookup, in the rows that have the given values of `key`.
    fn values_by(&self, lookup: &Lookup, key: &[Column]) -> String;
}

/// Debezium's connector, and what it sends. `json` is a value in a row of an event.
pub trait Events {
    fn connector_class(&self) -> &'static str;
    fn connector(&self, settings: &Settings) -> Config;
    /// Why a task failed, by its stack trace.
    fn failure(&self, trace: &str) -> Failure;

    fn decode<'a>(&self, plan: &Plan, payload: &'a [u8]) -> Event<'a>;
    /// Whether the value can be recovered from an event.
    fn can_be_key(&self, ty: &Type) -> bool;
    /// Whether an expression in a join can be given the value as an event has it.
    fn can_be_input(&self, ty: &Type) -> bool;
    /// As a part of a key. `Ok(None)` is SQL null.
    fn value(&self, json: &str, ty: &Type) -> Result<Option<String>, Unreadable>;
    /// Another value that an event spells the same way.
    fn other_spelling(&self, value: &str, kind: Kind) -> Option<String>;
    /// Whether only one value of the type is spelt so.
    fn is_exact(&self, json: &str, ty: &Type) -> bool;

    /// Whether it stands for a large value that an update left alone.
    fn is_unavailable(&self, _json: &str) -> bool {
        false
    }

    /// Whether it may stand for an old value that the log left out.
    fn is_blank(&self, _json: &str) -> bool {
        false
    }
}
