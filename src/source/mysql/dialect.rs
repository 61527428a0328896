//! Implements `Dialect` for MySQL: all that can be said of its SQL and its events without I/O.

use super::{
    changed_at::times,
    events::{connector_config, failure, message, values},
    expressions::{grammar, parsing, tokens},
    sql::{self, MySqlSyntax},
    statements::queries::order_by_values,
    types,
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

pub struct MySqlDialect;

impl Dialect for MySqlDialect {
    fn kind(&self) -> DatabaseKind {
        DatabaseKind::MySql
    }
}

impl Language for MySqlDialect {
    fn identifier(&self, name: &str) -> String {
        sql::identifier(name)
    }

    fn table(&self, name: &TableName) -> String {
        sql::table(name)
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
        types::text(Kind::Text, types::DEFAULT_COLLATION)
    }

    fn time_type(&self) -> Type {
        types::timestamp()
    }

    /// Returns the type of a list, which is a JSON array in SQL and is mapped as its elements are.
    fn list_of(&self, ty: Type) -> Type {
        if ty.array || ty.kind == Kind::Json {
            types::json()
        } else {
            Type { array: true, ..ty }
        }
    }

    fn type_name(&self, ty: &Type) -> String {
        let name = types::name(ty);
        if ty.array {
            format!("a list of {name}")
        } else {
            name
        }
    }

    fn is_condition(&self, ty: &Type) -> bool {
        let is_numeric = matches!(
            ty.kind,
            Kind::Boolean | Kind::Integer | Kind::Unsigned | Kind::Number
        );
        is_numeric && !ty.array
    }

    fn agree(
        &self,
        (_, own): (&Table, &mut Column),
        (_, other): (&Table, &mut Column),
    ) -> Result<(), &'static str> {
        if own.ty.kind == Kind::Json && other.ty.kind == Kind::Json {
            return Err(
                "only one side can be a JSON array; take a value out of the other with ->>",
            );
        }

        adapt_join_side(own, other);
        adapt_join_side(other, own);
        Ok(())
    }

    /// Lists only the plain columns. For a join, MySQL uses no index on an expression or on an
    /// array's elements.
    fn index_definition(&self, parts: &[&Column]) -> Option<String> {
        let plain_columns: Vec<_> = parts
            .iter()
            .filter(|column| column.computed.is_none() && !column.ty.array)
            .map(|column| sql::column(column))
            .collect();
        if plain_columns.is_empty() {
            return None;
        }
        Some(format!("({})", sql::list(plain_columns)))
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

impl Statements for MySqlDialect {
    fn queries(&self, plan: &Plan) -> Vec<Query> {
        queries::all(&MySqlSyntax, plan)
    }

    fn present(&self, plan: &Plan) -> String {
        queries::present(&MySqlSyntax, plan)
    }

    fn existing(&self, plan: &Plan) -> String {
        queries::existing(&MySqlSyntax, plan)
    }

    fn exclusions(&self, plan: &Plan) -> Vec<(Exclusion, String)> {
        exclusions::all(&MySqlSyntax, plan)
    }

    fn lookups(&self, plan: &Plan) -> Vec<Lookup> {
        lookups::all(&MySqlSyntax, plan)
    }

    fn crossings(&self, plan: &Plan, period: Period) -> Vec<Lookup> {
        crossings::all(&MySqlSyntax, plan, period)
    }

    fn crossings_of_document<'p>(
        &self,
        plan: &'p Plan,
        period: Period,
    ) -> Vec<DocumentCrossing<'p>> {
        crossings::of_document(&MySqlSyntax, plan, period)
    }

    fn derived_ids(&self, plan: &Plan, listing: &IdListing) -> String {
        ids::listing(&MySqlSyntax, plan, listing)
    }

    fn row_without_id(&self, plan: &Plan) -> String {
        queries::row_without_id(&MySqlSyntax, plan)
    }

    fn values_by(&self, lookup: &Lookup, key: &[Column]) -> String {
        lookups::values_by(&MySqlSyntax, lookup, key)
    }
}

impl Events for MySqlDialect {
    fn connector_class(&self) -> &'static str {
        connector_config::CONNECTOR_CLASS
    }

    fn connector(&self, settings: &ConnectorSettings) -> Config {
        connector_config::config(settings)
    }

    fn failure(&self, trace: &str) -> TaskFailure {
        failure::classify(trace)
    }

    fn decode<'a>(&self, plan: &Plan, payload: &'a [u8]) -> Event<'a> {
        message::decode(plan, payload)
    }

    fn can_be_key(&self, ty: &Type) -> bool {
        types::can_be_key(ty)
    }

    fn can_be_input(&self, ty: &Type) -> bool {
        ty.array || ty.kind == Kind::Json || types::can_be_key(ty)
    }

    fn value(&self, json: &str, ty: &Type) -> Result<Option<String>, Unreadable> {
        values::key_part(json, ty)
    }

    /// Returns the zero date for any date, since an event shows a zero date as 1970 or as the
    /// column's default.
    fn other_spelling(&self, _value: &str, kind: Kind) -> Option<String> {
        match kind {
            Kind::Date => Some("0000-00-00".into()),
            _ => None,
        }
    }

    fn is_exact(&self, json: &str, ty: &Type) -> bool {
        values::is_exact(json, ty)
    }
}

/// Adapts one side of a join so that it can be compared with the opposite side.
///
/// JSON is taken for an array of the opposite side's type. A computed text takes the collation of
/// the plain column that it is compared with.
fn adapt_join_side(side: &mut Column, opposite: &Column) {
    if side.ty.kind == Kind::Json {
        side.ty = Type {
            array: true,
            ..opposite.ty.clone()
        };
        return;
    }

    if let Some(computed) = &mut side.computed
        && opposite.computed.is_none()
        && let Some(collation) = types::collation(&opposite.ty)
        && types::collation(&side.ty).is_some_and(|own| own != collation)
    {
        let charset = collation.split('_').next().unwrap_or_default();
        computed.sql = format!(
            "(convert({} using {charset}) collate {collation})",
            computed.sql
        );
        side.ty = types::text(Kind::Text, collation);
    }
}
