//! Implements `Dialect` for PostgreSQL: all that can be said about its expressions, statements and
//! events without a connection. Each method hands its work to the file that has the topic.

use super::{
    changed_at::times,
    events::{connector_config, failures, message, old_rows, values},
    expressions::{grammar, joins, parsing, references, tokens},
    sql::{self, PostgresSyntax},
    statements::queries::order_by_values,
};
use crate::{
    api::DatabaseKind,
    document::{
        plan::{ChangedAtColumn, Column, Plan, TableName},
        types::{Kind, Type},
    },
    source::{
        connector::{ConnectorSettings, TaskFailure},
        dialect::{Dialect, Events, Language, Statements},
        event::{Event, Unreadable},
        exclusion::Exclusion,
        expression::Expression,
        schema::Table,
        sql::{crossings, exclusions, grammar::Grammar, ids, lookups, queries, tokens::Lexer},
        statements::{DocumentCrossing, IdListing, Lookup, Period, Query},
    },
    stream::connect::Config,
};

/// PostgreSQL's SQL, and the events of Debezium's connector for PostgreSQL.
pub struct PostgresDialect;

impl Dialect for PostgresDialect {
    fn kind(&self) -> DatabaseKind {
        DatabaseKind::Postgres
    }
}

impl Language for PostgresDialect {
    fn identifier(&self, name: &str) -> String {
        sql::identifier(name)
    }

    fn table(&self, name: &TableName) -> String {
        name.sql()
    }

    fn parse(&self, text: &str) -> Result<Expression, String> {
        parsing::parse(text)
    }

    fn lexer(&self) -> &'static Lexer {
        &tokens::LEXER
    }

    fn grammar(&self) -> &'static Grammar {
        &grammar::GRAMMAR
    }

    fn text_type(&self) -> Type {
        Type::builtin("text")
    }

    fn time_type(&self) -> Type {
        Type::builtin("timestamptz")
    }

    fn list_of(&self, ty: Type) -> Type {
        references::list_of(ty)
    }

    fn type_name(&self, ty: &Type) -> String {
        ty.cast()
    }

    fn is_condition(&self, ty: &Type) -> bool {
        *ty == Type::builtin("bool")
    }

    fn agree(
        &self,
        own: (&Table, &mut Column),
        other: (&Table, &mut Column),
    ) -> Result<(), &'static str> {
        let (own_table, own_column) = own;
        let (other_table, other_column) = other;
        joins::check_array_types(&own_column.ty, &other_column.ty)?;
        joins::settle_collations(own_table, own_column, other_table, other_column)
    }

    fn index_definition(&self, parts: &[&Column]) -> Option<String> {
        joins::index_definition(parts)
    }

    fn changed_at(&self, watched: &ChangedAtColumn, schema: Option<&str>) -> String {
        match schema {
            Some(schema) => times::recorded_time(watched, schema),
            None => times::initial_time(watched),
        }
    }

    fn order_by_values(&self, plan: &Plan, node: usize) -> Vec<String> {
        order_by_values(plan, node)
    }
}

impl Statements for PostgresDialect {
    fn queries(&self, plan: &Plan) -> Vec<Query> {
        queries::all(&PostgresSyntax, plan)
    }

    fn present(&self, plan: &Plan) -> String {
        queries::present(&PostgresSyntax, plan)
    }

    fn existing(&self, plan: &Plan) -> String {
        queries::existing(&PostgresSyntax, plan)
    }

    fn exclusions(&self, plan: &Plan) -> Vec<(Exclusion, String)> {
        exclusions::all(&PostgresSyntax, plan)
    }

    fn lookups(&self, plan: &Plan) -> Vec<Lookup> {
        lookups::all(&PostgresSyntax, plan)
    }

    fn crossings(&self, plan: &Plan, period: Period) -> Vec<Lookup> {
        crossings::all(&PostgresSyntax, plan, period)
    }

    fn crossings_of_document<'p>(
        &self,
        plan: &'p Plan,
        period: Period,
    ) -> Vec<DocumentCrossing<'p>> {
        crossings::of_document(&PostgresSyntax, plan, period)
    }

    fn derived_ids(&self, plan: &Plan, listing: &IdListing) -> String {
        ids::listing(&PostgresSyntax, plan, listing)
    }

    fn row_without_id(&self, plan: &Plan) -> String {
        queries::row_without_id(&PostgresSyntax, plan)
    }

    fn values_by(&self, lookup: &Lookup, key: &[Column]) -> String {
        lookups::values_by(&PostgresSyntax, lookup, key)
    }
}

impl Events for PostgresDialect {
    fn connector_class(&self) -> &'static str {
        connector_config::CONNECTOR_CLASS
    }

    fn connector(&self, settings: &ConnectorSettings) -> Config {
        connector_config::config(settings)
    }

    fn failure(&self, trace: &str) -> TaskFailure {
        failures::classify(trace)
    }

    fn decode<'a>(&self, _: &Plan, payload: &'a [u8]) -> Event<'a> {
        message::decode(payload)
    }

    fn can_be_key(&self, ty: &Type) -> bool {
        ty.can_be_key()
    }

    fn can_be_input(&self, ty: &Type) -> bool {
        ty.can_be_input()
    }

    fn value(&self, json: &str, ty: &Type) -> Result<Option<String>, Unreadable> {
        values::to_input(json, ty)
    }

    fn other_spelling(&self, value: &str, kind: Kind) -> Option<String> {
        values::other_spelling(value, kind)
    }

    fn is_exact(&self, json: &str, ty: &Type) -> bool {
        values::is_exact(json, ty)
    }

    fn is_unavailable(&self, json: &str) -> bool {
        values::is_unavailable(json)
    }

    fn is_blank(&self, json: &str) -> bool {
        old_rows::is_blank(json)
    }
}
