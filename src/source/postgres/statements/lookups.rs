//! PostgreSQL's wording of the statements that lead from changed rows to document ids.
//!
//! In this dialect, a `Links` holds a SELECT with no parentheses around it.

use super::{arrays, keys};
use crate::{
    document::{
        plan::{Column, Join, Plan, TableName},
        types::Type,
    },
    source::{
        postgres::sql::{self, PostgresSyntax, aliases, each_alias, identifier, list},
        sql::{
            lookups::{Links, LookupSyntax},
            syntax::Syntax,
        },
    },
};

impl LookupSyntax for PostgresSyntax {
    fn link_type(&self, ty: &Type) -> Type {
        ty.element()
    }

    fn nullable_parameter(&self, column: &Column) -> Column {
        keys::as_text(column)
    }

    fn passed_rows(&self, table: &TableName, columns: &[Column]) -> String {
        let parts = each_alias("k", columns.len());

        let mut parameters = Vec::new();
        let mut values = Vec::new();
        for (part, column) in parts.iter().zip(columns) {
            parameters.push(self.nullable_parameter(column));
            values.push(sql::from_nullable(part, column));
        }

        let passed = format!(
            "{} as \"ip:keys\"({})",
            sql::unnest(&parameters),
            list(parts)
        );
        let alias = format!("{}({})", identifier(&table.name), sql::names(columns));
        format!("(select {} from {passed}) as {alias}", list(values))
    }

    fn evaluate_links(&self, side: &[Column], from: &str) -> String {
        self.select_links(side, &self.links_of(side, from))
    }

    fn select_links(&self, side: &[Column], Links(links): &Links) -> String {
        let link_aliases = each_alias("l", side.len());
        let texts = list(link_aliases.iter().map(|link| format!("{link}::text")));
        format!(
            "select {texts} from ({links}) as \"ip:links\"({})",
            list(link_aliases)
        )
    }

    fn respell_ids(&self, plan: &Plan) -> Option<String> {
        if plan.id.iter().all(|id| id.ty.has_one_spelling()) {
            return None;
        }

        let texts = list(self.key_texts(&plan.id));
        let passed = sql::unnest(&plan.id);
        let columns = sql::names(&plan.id);
        Some(format!("select {texts} from {passed} as given({columns})"))
    }

    fn is_spelt_as_id(&self, side: &Column, id: &Column) -> bool {
        side.ty.element() == id.ty && id.ty.has_one_spelling()
    }

    fn passed_links(&self, links: &[Column]) -> Links {
        Links(format!("select * from {}", sql::unnest(links)))
    }

    fn rows_among(&self, rows: &str, side: &[Column], links: &Links) -> String {
        let condition = arrays::is_among(side, &links.0);
        format!("{rows} where {condition}")
    }

    fn links_of(&self, side: &[Column], from: &str) -> Links {
        let values = arrays::select_elements(side);
        Links(format!("select {values} from {from}"))
    }

    fn links_with_descendants(
        &self,
        table: &TableName,
        side: &[Column],
        step: &Join,
        from: &str,
    ) -> Links {
        let table = table.sql();
        let id = sql::names(&step.own);
        let id_above = sql::collated(&step.other);
        let own_links = arrays::select_elements(side);

        // The recursive query's own names for the id of a row that it has reached, and for the
        // links of that row.
        let reached = aliases("at", step.own.len());
        let links = aliases("link", side.len());

        // UNION drops a row that was reached before, so the query ends even if rows form a circle.
        let first_rows = format!("select {id}, {own_links} from {from}");
        let rows_below = format!(
            "select {id}, {own_links} from \"ip:below\" join {table} on ({id_above}) = ({reached})"
        );
        Links(format!(
            "with recursive \"ip:below\"({reached}, {links}) as ({first_rows} union {rows_below}) \
             select {links} from \"ip:below\""
        ))
    }
}
