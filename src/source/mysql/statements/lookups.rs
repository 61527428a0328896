//! MySQL's wording of the statements that lead from changed rows to document ids.

use crate::{
    document::{
        plan::{Column, Join, Node, Plan, TableName},
        types::Type,
    },
    source::{
        mysql::{
            sql::{self, MySqlSyntax, aliased, aliases, identifier, list},
            types,
        },
        sql::{
            lookups::{Links, LookupSyntax},
            syntax::Syntax,
        },
    },
};

/// Here `Links` is a subquery in parentheses, with the columns `ip:l1` and so on.
impl LookupSyntax for MySqlSyntax {
    fn link_type(&self, ty: &Type) -> Type {
        types::of_element(ty)
    }

    fn nullable_parameter(&self, column: &Column) -> Column {
        sql::as_nullable(column)
    }

    fn passed_rows(&self, table: &TableName, columns: &[Column]) -> String {
        let rows = sql::given(columns, &sql::columns(columns));
        format!("{rows} as {}", identifier(&table.name))
    }

    fn evaluate_links(&self, side: &[Column], from: &str) -> String {
        let (from, values) = spread(from, side, "`ip:own`");
        let texts = side
            .iter()
            .zip(&values)
            .map(|(column, value)| types::key_text(&self.link_type(&column.ty), value));
        format!("select {} from {from}", list(texts))
    }

    fn respell_ids(&self, plan: &Plan) -> Option<String> {
        if plan.id.iter().all(|id| types::is_spelt_in_events(&id.ty)) {
            return None;
        }
        Some(format!(
            "select {} from {}",
            list(self.key_texts(&plan.id)),
            self.passed_rows(&plan.nodes[0].table, &plan.id)
        ))
    }

    fn is_spelt_as_id(&self, side: &Column, id: &Column) -> bool {
        side.ty == id.ty && types::has_one_spelling(&id.ty) && types::is_spelt_in_events(&id.ty)
    }

    fn passed_links(&self, links: &[Column]) -> Links {
        Links(sql::given(links, &aliases("l", links.len())))
    }

    fn rows_among(&self, table: &TableName, side: &[Column], links: &Links) -> String {
        let (rows, values) = spread(&sql::table(table), side, "`ip:other`");
        let linked: Vec<_> = aliases("l", side.len())
            .iter()
            .map(|name| format!("`ip:links`.{name}"))
            .collect();
        let links = format!("{} as `ip:links`", links.0);
        let condition = sql::equal(&values, &linked);

        // No index finds an array by its elements, so that table leads and is read once.
        if side.iter().any(|column| column.ty.array) {
            format!("{rows} straight_join {links} on {condition}")
        } else {
            format!("{links} straight_join {rows} on {condition}")
        }
    }

    fn links_of(&self, side: &[Column], from: &str) -> Links {
        let (from, values) = spread(from, side, "`ip:own`");
        let mut cells = aliased(&values, &aliases("l", side.len()));

        // The other side may tell apart two texts that are equal on this one.
        let loose = side
            .iter()
            .zip(&values)
            .filter(|(column, _)| !types::has_one_spelling(&column.ty));
        for ((_, value), number) in loose.zip(1..) {
            cells += &format!(", cast({value} as binary) as `ip:b{number}`");
        }
        Links(format!("(select distinct {cells} from {from})"))
    }

    fn links_with_descendants(&self, node: &Node, step: &Join, from: &str) -> Links {
        let table = sql::table(&node.table);
        let id_columns = sql::columns(&step.own);
        let reached_columns = aliases("at", step.own.len());
        let is_below = sql::equal(&sql::columns(&step.other), &reached_columns);
        let is_reached = sql::equal(&id_columns, &reached_columns);
        let id = list(id_columns);
        let reached = list(reached_columns);

        let rows = format!(
            "(with recursive `ip:below` ({reached}) as (select {id} from {from} \
             union select {id} from `ip:below` straight_join {table} on {is_below}) \
             select * from `ip:below`) as `ip:tree` straight_join {table} on {is_reached}"
        );
        self.links_of(&node.join.own, &rows)
    }
}

/// Gives `from` with a row for each element of the side's array, if it has one, and the SQL for the side's values.
fn spread(from: &str, side: &[Column], alias: &str) -> (String, Vec<String>) {
    let mut values = sql::columns(side);
    let Some(at) = side.iter().position(|column| column.ty.array) else {
        return (from.into(), values);
    };
    let (rows, element) = sql::elements(&values[at], &side[at].ty, alias);
    values[at] = element;
    (format!("{from} straight_join {rows} on true"), values)
}
