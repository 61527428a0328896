//! PostgreSQL's wording of the statements that list the ids of a view or a query.

use crate::{
    document::plan::Column,
    source::{
        postgres::sql::{self, PostgresSyntax},
        sql::ids::IdSyntax,
    },
};

impl IdSyntax for PostgresSyntax {
    fn sort_value(&self, column: &Column) -> String {
        column.sql()
    }

    fn compare_row(&self, columns: &[Column], operator: &str, values: &[&str]) -> String {
        let pairs = columns.iter().zip(values);
        let literals =
            pairs.map(|(column, value)| format!("{}::{}", sql::literal(value), column.ty.sql));
        format!(
            "({}) {operator} ({})",
            sql::names(columns),
            sql::list(literals)
        )
    }
}
