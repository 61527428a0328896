//! MySQL's wording of the statements that lead from changed rows to document ids.

use crate::{
    document::{
        plan::{Column, Join, Plan, TableName},
        types::Type,
    },
    source::{
        mysql::{
            passing,
            sql::{self, MySqlSyntax, aliased, aliases, identifier, list},
            types,
        },
        sql::{
            lookups::{Links, LookupSyntax},
            syntax::Syntax,
        },
    },
};

/// On MySQL, `Links` is a subquery in parentheses, whose columns are `ip:l1`, `ip:l2` and so on.
impl LookupSyntax for MySqlSyntax {
    fn link_type(&self, ty: &Type) -> Type {
        types::of_element(ty)
    }

    fn nullable_parameter(&self, column: &Column) -> Column {
        passing::nullable_parameter(column)
    }

    fn passed_rows(&self, table: &TableName, columns: &[Column]) -> String {
        let rows = passing::passed_rows(columns, &sql::columns(columns));
        format!("{rows} as {}", identifier(&table.name))
    }

    fn evaluate_links(&self, side: &[Column], from: &str) -> String {
        let SideRows { rows, values } = expand_array(from, side, "`ip:own`");
        let texts = side
            .iter()
            .zip(&values)
            .map(|(column, value)| types::key_text(&self.link_type(&column.ty), value));
        format!("select {} from {rows}", list(texts))
    }

    fn select_links(&self, side: &[Column], Links(links): &Links) -> String {
        let names = aliases("l", side.len());
        let pairs = side.iter().zip(&names);
        let texts = pairs.map(|(column, name)| types::key_text(&self.link_type(&column.ty), name));
        format!("select {} from {links} as `ip:links`", list(texts))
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
        Links(passing::passed_rows(links, &aliases("l", links.len())))
    }

    fn rows_among(&self, rows: &str, side: &[Column], links: &Links) -> String {
        let SideRows { rows, values } = expand_array(rows, side, "`ip:other`");
        let linked: Vec<_> = aliases("l", side.len())
            .iter()
            .map(|name| format!("`ip:links`.{name}"))
            .collect();
        let links = format!("{} as `ip:links`", links.0);
        let condition = sql::equal(&values, &linked);

        // No index finds an array by its elements, so a table with an array comes first, and is
        // read only once.
        if side.iter().any(|column| column.ty.array) {
            format!("{rows} straight_join {links} on {condition}")
        } else {
            format!("{links} straight_join {rows} on {condition}")
        }
    }

    fn links_of(&self, side: &[Column], from: &str) -> Links {
        let SideRows { rows, values } = expand_array(from, side, "`ip:own`");
        let mut cells = aliased(&values, &aliases("l", side.len()));

        // The other side may tell apart two texts that are equal on this side. Selecting their
        // bytes too keeps DISTINCT from dropping one of them.
        let mut number = 0;
        for (column, value) in side.iter().zip(&values) {
            if !types::has_one_spelling(&column.ty) {
                number += 1;
                cells += &format!(", cast({value} as binary) as `ip:b{number}`");
            }
        }
        Links(format!("(select distinct {cells} from {rows})"))
    }

    fn links_with_descendants(
        &self,
        table: &TableName,
        side: &[Column],
        step: &Join,
        from: &str,
    ) -> Links {
        let table = sql::table(table);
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
        self.links_of(side, &rows)
    }
}

/// The rows of one side of a join.
struct SideRows {
    /// What stands in the FROM clause.
    rows: String,
    /// The SQL for each of the side's values.
    values: Vec<String>,
}

/// Returns the rows of `from` with a side's values. If the side has an array, each element gets a
/// row under the name `alias`, and takes the array's place among the values.
fn expand_array(from: &str, side: &[Column], alias: &str) -> SideRows {
    let mut rows = from.to_owned();
    let mut values = sql::columns(side);

    if let Some(position) = side.iter().position(|column| column.ty.array) {
        let elements = passing::element_rows(&values[position], &side[position].ty, alias);
        rows += &format!(" straight_join {} on true", elements.table);
        values[position] = elements.element;
    }
    SideRows { rows, values }
}
