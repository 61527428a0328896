//! Plans the expressions of an entry: its fields, value, aggregates, filter and order.

use std::fmt;

use super::context::Planner;
use crate::{
    api::{Entry, Reason},
    document::plan::{BoundaryRows, Output},
    source::{
        schema::{Analysis, ClockUse, Table},
        sql::{objections, order::OrderTerm},
    },
};

/// The key of the spec under which an expression is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExpressionKey {
    Fields,
    Value,
    Aggregates,
    Where,
    OrderBy,
    Join,
    ThroughJoin,
    Ancestors,
    /// A value on a path, whether that was declared or inferred.
    Follows,
}

/// Writes the key as the spec spells it, for messages.
impl fmt::Display for ExpressionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Fields => "fields",
            Self::Value => "value",
            Self::Aggregates => "aggregates",
            Self::Where => "where",
            Self::OrderBy => "orderBy",
            Self::Join => "join",
            Self::ThroughJoin => "through.join",
            Self::Ancestors => "ancestors",
            Self::Follows => "follows",
        })
    }
}

/// Where an expression stands, which decides what it can read.
#[derive(Clone, Copy)]
pub(super) struct ExpressionSite<'a> {
    /// The name that the spec uses for the expression's table.
    table: &'a str,
    /// The entry whose parent and children the expression may read too.
    entry: Option<&'a str>,
}

impl<'a> ExpressionSite<'a> {
    /// Returns the site of an expression that may read an entry's table, parent and children.
    pub fn of_entry(entry: &'a Entry) -> Self {
        Self {
            table: entry.relation(),
            entry: Some(&entry.name),
        }
    }

    /// Returns the site of an expression that reads only the table named as `written`.
    pub fn of_table(written: &'a str) -> Self {
        Self {
            table: written,
            entry: None,
        }
    }
}

/// An expression that the database has accepted.
pub(super) struct CheckedExpression<'a> {
    pub sql: String,
    pub analysis: &'a Analysis,
}

impl<'a> Planner<'a> {
    /// Plans a field, a value or an aggregate.
    ///
    /// An output that has a problem keeps its place as a null, so that the checks of the whole
    /// document still mean something.
    pub fn plan_output(
        &mut self,
        entry: &Entry,
        key: ExpressionKey,
        name: &str,
        text: &str,
    ) -> Output {
        let name = name.into();
        match self.use_expression(ExpressionSite::of_entry(entry), key, text) {
            Some(checked) => Output {
                name,
                sql: checked.sql,
                ty: checked.analysis.ty.clone(),
            },
            None => Output {
                name,
                sql: "null".into(),
                ty: self.dialect.text_type(),
            },
        }
    }

    /// Returns the SQL of a `where`, if there is one.
    pub fn plan_filter(&mut self, site: ExpressionSite, text: Option<&str>) -> Option<String> {
        let CheckedExpression { sql, analysis } =
            self.use_expression(site, ExpressionKey::Where, text?)?;

        if !self.dialect.is_condition(&analysis.ty) {
            let problem = format!("where {sql} is not true or false; compare it with something");
            self.refuse(Reason::InvalidExpression, problem);
        }
        Some(sql)
    }

    /// Returns the terms that sort a child's rows: its `orderBy`, and then its table's key, which
    /// breaks ties.
    pub fn plan_order(&mut self, entry: &Entry, table: &Table) -> Vec<String> {
        let mut order = Vec::new();
        for written in entry.order_by.iter().flatten() {
            if let Some(term) = self.plan_order_term(entry, written) {
                order.push(term);
            }
        }

        if let Some(names) = table.key()
            && let Some(key) = self.use_columns(table, names)
        {
            for column in key {
                order.push(self.dialect.identifier(&column.name));
            }
        }
        order
    }

    /// Checks an expression, and records the columns, objects and references that it reads.
    pub fn use_expression(
        &mut self,
        site: ExpressionSite,
        key: ExpressionKey,
        text: &str,
    ) -> Option<CheckedExpression<'a>> {
        let checked = match self.check_expression(site, key, text) {
            Ok(checked) => checked,
            Err(problem) => {
                let problem = format!("{key} `{}` {problem}", text.trim());
                self.refuse(Reason::InvalidExpression, problem);
                return None;
            }
        };

        let table = self.catalog.tables[site.table].as_ref().ok()?;
        let analysis = checked.analysis;
        self.use_columns(table, &analysis.columns);
        self.draft.objects.extend(&analysis.objects);
        self.note_clock_use(site, &analysis.clock);
        for reference in &analysis.references {
            if !self.references.contains(reference) {
                self.references.push(reference.clone());
            }
        }
        Some(checked)
    }

    /// Returns the analysis of an expression's checked SQL, or `None` if it has a problem.
    pub fn analysis(&self, site: ExpressionSite, sql: &str) -> Option<&'a Analysis> {
        let analysis = self.catalog.analysis(site.entry, site.table, sql)?;
        analysis.as_ref().ok()
    }

    /// Finds what the database has said about an expression, and makes sure that it suits its key.
    /// The error completes a sentence about the expression.
    fn check_expression(
        &self,
        site: ExpressionSite,
        key: ExpressionKey,
        text: &str,
    ) -> Result<CheckedExpression<'a>, String> {
        let sql = self.dialect.parse(text)?.sql;
        let analysis = match self.catalog.analysis(site.entry, site.table, &sql) {
            Some(Ok(analysis)) => analysis,
            Some(Err(problem)) => return Err(problem.clone()),
            None => return Err("cannot be read; correct its entry first".into()),
        };

        let clock = &analysis.clock;
        let is_in_a_join = matches!(
            key,
            ExpressionKey::Join
                | ExpressionKey::ThroughJoin
                | ExpressionKey::Ancestors
                | ExpressionKey::Follows
        );
        if is_in_a_join && (clock.has_other_use || !clock.comparisons.is_empty()) {
            return Err("reads the clock; move that comparison to where".into());
        }
        if clock.has_other_use && !self.is_polled {
            return Err(objections::reads_the_clock());
        }

        let must_be_aggregate = key == ExpressionKey::Aggregates;
        if analysis.is_aggregate && !must_be_aggregate {
            return Err("is an aggregate; move it to aggregates".into());
        }
        if !analysis.is_aggregate && must_be_aggregate {
            let problem = "is no aggregate; wrap it in one such as max(), or move it to fields";
            return Err(problem.into());
        }
        Ok(CheckedExpression { sql, analysis })
    }

    /// Returns true if an expression over one table can be a value on a path.
    pub fn can_be_on_a_path(&self, site: ExpressionSite, text: &str) -> bool {
        self.check_expression(site, ExpressionKey::Follows, text)
            .is_ok()
    }

    /// Keeps what an expression does with the clock for the entry's boundaries. The only expression
    /// outside joins that reads just one table is the `where` of a junction.
    fn note_clock_use(&mut self, site: ExpressionSite, clock: &ClockUse) {
        self.clock.has_other_use |= clock.has_other_use;
        for comparison in &clock.comparisons {
            let mut comparison = comparison.clone();
            if site.entry.is_none() {
                comparison.rows = BoundaryRows::Junction;
            }
            self.clock.comparisons.push(comparison);
        }
    }

    fn plan_order_term(&mut self, entry: &Entry, written: &str) -> Option<String> {
        let term = OrderTerm::of_spec(written);
        let site = ExpressionSite::of_entry(entry);
        let CheckedExpression { sql, analysis } =
            self.use_expression(site, ExpressionKey::OrderBy, term.expression)?;

        if analysis.columns.is_empty() && analysis.references.is_empty() {
            let problem = format!("orderBy `{written}` reads no column; name one");
            self.refuse(Reason::InvalidExpression, problem);
        }
        Some(format!("{sql}{}", term.sorting))
    }
}
