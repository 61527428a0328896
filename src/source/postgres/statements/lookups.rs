//! PostgreSQL's wording of the statements that lead from changed rows to document ids.

use super::arrays;
use crate::{
    document::{
        plan::{Column, Join, Node, Plan, TableName},
        types::Type,
    },
    source::{
        postgres::sql::{
            self, PostgresSyntax, aliases, collated, each_alias, identifier, list, names,
        },
        sql::{
            lookups::{Links, LookupSyntax},
            syntax::Syntax,
        },
    },
};

/// Here `Links` is a SELECT without parentheses.
impl LookupSyntax for PostgresSyntax {
    fn link_type(&self, ty: &Type) -> Type {
        ty.element()
    }

    fn nullable_parameter(&self, column: &Column) -> Column {
        Column::new(&column.name, Type::builtin("text"))
    }

    fn passed_rows(&self, table: &TableName, columns: &[Column]) -> String {
        let parts = each_alias("k", columns.len());

        let mut parameters = Vec::new();
        let mut values = Vec::new();
        for (part, column) in parts.iter().zip(columns) {
            parameters.push(self.nullable_parameter(column));
            values.push(sql::from_nullable(part, column));
        }

        format!(
            "(select {} from {} as \"ip:keys\"({})) as {}({})",
            list(values),
            sql::unnest(&parameters),
            list(&parts),
            identifier(&table.name),
            names(columns)
        )
    }

    fn evaluate_links(&self, side: &[Column], from: &str) -> String {
        let links = each_alias("l", side.len());
        format!(
            "select {} from ({}) as \"ip:links\"({})",
            list(links.iter().map(|link| format!("{link}::text"))),
            self.links_of(side, from).0,
            list(&links)
        )
    }

    fn respell_ids(&self, plan: &Plan) -> Option<String> {
        if plan.id.iter().all(|id| id.ty.has_one_spelling()) {
            return None;
        }
        Some(format!(
            "select {} from {} as given({})",
            list(self.key_texts(&plan.id)),
            sql::unnest(&plan.id),
            names(&plan.id)
        ))
    }

    fn is_spelt_as_id(&self, side: &Column, id: &Column) -> bool {
        side.ty.element() == id.ty && id.ty.has_one_spelling()
    }

    fn passed_links(&self, links: &[Column]) -> Links {
        Links(format!("select * from {}", sql::unnest(links)))
    }

    fn rows_among(&self, table: &TableName, side: &[Column], links: &Links) -> String {
        format!("{} where {}", table.sql(), arrays::among(side, &links.0))
    }

    fn links_of(&self, side: &[Column], from: &str) -> Links {
        Links(format!("select {} from {from}", arrays::elements(side)))
    }

    fn links_with_descendants(&self, node: &Node, step: &Join, from: &str) -> Links {
        let table = node.table.sql();
        let id = names(&step.own);
        let above = collated(&step.other);
        let own = arrays::elements(&node.join.own);
        let reached = aliases("at", step.own.len());
        let links = aliases("link", node.join.own.len());

        Links(format!(
            "with recursive \"ip:below\"({reached}, {links}) as (select {id}, {own} from {from} \
             union select {id}, {own} from \"ip:below\" join {table} on ({above}) = ({reached})) \
             select {links} from \"ip:below\""
        ))
    }
}
