//! An entry's fields, filter and order.

use super::context::Planner;
use crate::{
    api::{Entry, Reason},
    document::plan::Output,
    fault::Fault,
    source::{
        schema::{Analysis, Table},
        sql::order::OrderTerm,
    },
};

impl<'a> Planner<'a> {
    /// `written` is its table. With `entry`, it may read that entry's parent and children too.
    pub(super) fn expression(
        &mut self,
        entry: Option<&str>,
        written: &str,
        key: &str,
        text: &str,
    ) -> Option<(String, &'a Analysis)> {
        let catalog = self.catalog;
        let checked = self.dialect.parse(text).and_then(|parsed| {
            let analysis = catalog
                .analysis(entry, written, &parsed.sql)
                .ok_or("cannot be read; correct its entry first")?
                .as_ref()?;
            match (analysis.is_aggregate, key == "aggregates") {
                (true, false) => Err("is an aggregate; move it to aggregates".into()),
                (false, true) => Err(
                    "is no aggregate; wrap it in one such as max(), or move it to fields".into(),
                ),
                _ => Ok((parsed.sql, analysis)),
            }
        });
        let refusal = |problem| {
            Fault::new(
                Reason::InvalidExpression,
                format!("{key} `{}` {problem}", text.trim()),
            )
        };
        let (sql, analysis) = self.accept(checked.map_err(refusal))?;
        self.columns(catalog.tables[written].as_ref().ok()?, &analysis.columns);
        self.draft.objects.extend(&analysis.objects);
        for reference in &analysis.references {
            if !self.references.contains(reference) {
                self.references.push(reference.clone());
            }
        }
        Some((sql, analysis))
    }

    /// A field that fails keeps its place, so that the checks of the whole document still mean something.
    pub(super) fn output(&mut self, entry: &Entry, key: &str, name: &str, text: &str) -> Output {
        let checked = self.expression(Some(&entry.name), &entry.table, key, text);
        let (sql, ty) = checked.map_or(
            ("null".into(), self.dialect.text_type()),
            |(sql, analysis)| (sql, analysis.ty.clone()),
        );
        Output {
            name: name.into(),
            sql,
            ty,
        }
    }

    pub(super) fn filter(
        &mut self,
        entry: Option<&str>,
        written: &str,
        text: Option<&String>,
    ) -> Option<String> {
        let (sql, analysis) = self.expression(entry, written, "where", text?)?;
        if !self.dialect.is_condition(&analysis.ty) {
            self.refuse(
                Reason::InvalidExpression,
                format!("where {sql} is not true or false; compare it with something"),
            );
        }
        Some(sql)
    }

    pub(super) fn order(&mut self, entry: &Entry, table: &Table) -> Vec<String> {
        let mut order = Vec::new();
        for term in entry.order_by.iter().flatten() {
            let OrderTerm {
                expression,
                sorting,
            } = OrderTerm::of_spec(term);
            let Some((sql, analysis)) =
                self.expression(Some(&entry.name), &entry.table, "orderBy", expression)
            else {
                continue;
            };
            if analysis.columns.is_empty() && analysis.references.is_empty() {
                self.refuse(
                    Reason::InvalidExpression,
                    format!("orderBy `{term}` reads no column; name one"),
                );
            }
            order.push(format!("{sql}{sorting}"));
        }
        let key = self
            .columns(table, table.key().unwrap_or_default())
            .unwrap_or_default();
        order.extend(
            key.iter()
                .map(|column| self.dialect.identifier(&column.name)),
        );
        order
    }
}
