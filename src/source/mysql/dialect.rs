//! MySQL as a `Dialect`.

use super::{
    changed_at::times,
    events::{connector_config, message, values},
    expressions::{parsing, tokens},
    sql::{self, MySqlSyntax},
    statements::queries::order_by_values,
    types,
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

    fn parse(&self, text: &str) -> Result<Expression, String> {
        parsing::parse(text)
    }

    fn lexer(&self) -> &'static Lexer {
        &tokens::LEXER
    }

    fn text_type(&self) -> Type {
        types::text(Kind::Text, types::DEFAULT_COLLATION)
    }

    fn time_type(&self) -> Type {
        types::timestamp()
    }

    /// It is a JSON array in SQL, and is mapped as its elements are.
    fn list_of(&self, ty: Type) -> Type {
        if ty.array || ty.kind == Kind::Json {
            types::json()
        } else {
            Type { array: true, ..ty }
        }
    }

    fn type_name(&self, ty: &Type) -> String {
        format!(
            "{}{}",
            if ty.array { "a list of " } else { "" },
            types::name(ty)
        )
    }

    fn is_condition(&self, ty: &Type) -> bool {
        !ty.array
            && matches!(
                ty.kind,
                Kind::Boolean | Kind::Integer | Kind::Unsigned | Kind::Number
            )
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
        conform(own, other);
        conform(other, own);
        Ok(())
    }

    /// MySQL does not use an index on an expression, or on an array's elements, for a join.
    fn index_definition(&self, parts: &[&Column]) -> Option<String> {
        let plain: Vec<_> = parts
            .iter()
            .filter(|column| column.computed.is_none() && !column.ty.array)
            .collect();
        (!plain.is_empty()).then(|| {
            format!(
                "({})",
                sql::list(plain.iter().map(|column| sql::column(column)))
            )
        })
    }

    fn changed_at(&self, clock: &ChangedAtColumn, schema: Option<&str>) -> String {
        schema.map_or_else(
            || times::initial(clock),
            |schema| times::recorded_time(clock, schema),
        )
    }

    fn order_by_values(&self, plan: &Plan, node: usize) -> Vec<String> {
        order_by_values(plan, node)
    }
}

/// JSON is an array of the other side's type. A computed text takes the collation of the column that it meets.
fn conform(side: &mut Column, to: &Column) {
    if side.ty.kind == Kind::Json {
        side.ty = Type {
            array: true,
            ..to.ty.clone()
        };
    } else if let (Some(computed), None, Some(collation)) =
        (&mut side.computed, &to.computed, types::collation(&to.ty))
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

    fn values_by(&self, lookup: &Lookup, key: &[Column]) -> String {
        lookups::values_by(&MySqlSyntax, lookup, key)
    }
}

impl Events for MySqlDialect {
    fn connector_class(&self) -> &'static str {
        connector_config::CONNECTOR
    }

    fn connector(&self, settings: &Settings) -> Config {
        connector_config::config(settings)
    }

    fn failure(&self, trace: &str) -> Failure {
        connector_config::failure(trace)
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
        values::value(json, ty)
    }

    /// A zero date comes as 1970, or as the column's default.
    fn other_spelling(&self, _: &str, kind: Kind) -> Option<String> {
        (kind == Kind::Date).then(|| "0000-00-00".into())
    }

    fn is_exact(&self, json: &str, ty: &Type) -> bool {
        values::is_exact(json, ty)
    }
}
