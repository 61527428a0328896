//! PostgreSQL as a `Dialect`.

use super::{
    changed_at::times,
    events::{connector_config, message, old_rows, values},
    expressions::{parsing, references, tokens},
    sql::{self, PostgresSyntax},
    statements::queries::order_by_values,
};
use crate::{
    api::DatabaseKind,
    document::{
        plan::{ChangedAtColumn, Column, Plan},
        types::{Kind, Type},
    },
    source::{
        connector::{Failure, Settings},
        dialect::{Dialect, Events, Language, Statements},
        event::{Event, Unreadable},
        exclusion::Exclusion,
        expression::Expression,
        schema::Table,
        sql::{exclusions, lookups, queries, tokens::Lexer},
        statements::{Lookup, Query},
    },
    stream::connect::Config,
};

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

    fn parse(&self, text: &str) -> Result<Expression, String> {
        parsing::parse(text)
    }

    fn lexer(&self) -> &'static Lexer {
        &tokens::LEXER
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

    /// Names the collations where PostgreSQL would not choose.
    fn agree(
        &self,
        (own, ours): (&Table, &mut Column),
        (other, theirs): (&Table, &mut Column),
    ) -> Result<(), &'static str> {
        let widens =
            ours.ty.kind == theirs.ty.kind && matches!(ours.ty.kind, Kind::Integer | Kind::Text);
        if (ours.ty.array || theirs.ty.array) && !widens && ours.ty.sql != theirs.ty.sql {
            return Err("an array must be of the other side's type; cast one of them");
        }
        // An expression that gives text has the collation of a column that it reads.
        let collation = |table: &Table, column: &Column| {
            let is_text = matches!(column.ty.kind, Kind::Text | Kind::LooseText);
            let reads = column
                .reads()
                .iter()
                .filter_map(|read| table.column(&read.name));
            let mut collated = reads.filter(|_| is_text || column.computed.is_none());
            collated.find_map(|read| Some((read.collation.clone()?, read.deterministic_collation)))
        };
        match (collation(own, ours), collation(other, theirs)) {
            (a, b) if a == b => {}
            (Some((_, false)), _) | (_, Some((_, false))) => {
                return Err(
                    "a join needs two values that agree on what is equal; give them one type and collation",
                );
            }
            (Some((a, _)), Some((b, _))) => (ours.collation, theirs.collation) = (Some(a), Some(b)),
            _ => {}
        }
        Ok(())
    }

    fn index_definition(&self, parts: &[&Column]) -> Option<String> {
        let method = if parts.first()?.ty.array {
            "USING gin "
        } else {
            ""
        };
        let part = |column: &&Column| {
            column
                .computed
                .as_ref()
                .map_or_else(|| column.sql(), |computed| computed.sql.clone())
        };
        Some(format!("{method}({})", sql::list(parts.iter().map(part))))
    }

    fn changed_at(&self, clock: &ChangedAtColumn, schema: Option<&str>) -> String {
        match (schema, &clock.initial) {
            (Some(schema), _) => times::recorded_time(clock, schema),
            (None, Some(initial)) => format!("{}::timestamptz", sql::identifier(&initial.name)),
            (None, None) => "null::timestamptz".into(),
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

    fn values_by(&self, lookup: &Lookup, key: &[Column]) -> String {
        lookups::values_by(&PostgresSyntax, lookup, key)
    }
}

impl Events for PostgresDialect {
    fn connector_class(&self) -> &'static str {
        connector_config::CONNECTOR
    }

    fn connector(&self, settings: &Settings) -> Config {
        connector_config::config(settings)
    }

    fn failure(&self, trace: &str) -> Failure {
        connector_config::failure(trace)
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
        values::value(json, ty)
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
