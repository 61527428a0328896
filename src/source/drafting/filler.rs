//! Puts a spec's tables and expressions in the catalog. `queries` adds its views and queries.

use super::{expressions, scope::Scope};
use crate::{
    api::Entry,
    document::plan::Reference,
    fault::Result,
    source::{
        backend::Inspection,
        catalog::Catalog,
        expression::Expression,
        inference,
        planner::joins,
        schema::{Analysis, AnalysisDepth, Table},
    },
};

/// An entry with the other entries that its expressions can read.
pub struct Family<'a> {
    pub entry: &'a Entry,
    pub parent: Option<&'a Entry>,
    pub children: Vec<&'a Entry>,
}

pub struct CatalogFiller<'a> {
    pub database: &'a dyn Inspection,
    pub catalog: Catalog,
}

impl CatalogFiller<'_> {
    pub async fn add_table(&mut self, written: &str) -> Result<()> {
        if !self.catalog.tables.contains_key(written) {
            let table = self.database.resolve(written).await?;
            self.catalog.tables.insert(written.into(), table);
        }
        Ok(())
    }

    /// Has the database analyse every expression of one entry.
    pub async fn add_expressions(&mut self, family: &Family<'_>) -> Result<()> {
        if let Some(parent) = family.parent {
            for expression in expressions::of_joins(&self.catalog, family.entry, parent) {
                self.add_table_expression(expression.table, expression.text)
                    .await?;
                self.add_compared_values(None, expression.table, expression.text)
                    .await?;
            }
        }
        for text in expressions::of_entry(family.entry) {
            let entry = family.entry;
            self.add_entry_expression(family, text).await?;
            self.add_compared_values(Some(&entry.name), entry.relation(), text)
                .await?;
        }
        Ok(())
    }

    /// Analyses an expression that reads only the table which the spec names as `written`.
    pub async fn add_table_expression(&mut self, written: &str, text: &str) -> Result<()> {
        let catalog = &self.catalog;
        let Ok(table) = &catalog.tables[written] else {
            return Ok(());
        };
        let Ok(expression) = self.database.dialect().parse(text) else {
            return Ok(());
        };
        if catalog.analysis(None, written, &expression.sql).is_some() {
            return Ok(());
        }

        let analysis = self.analyse(table, &expression, Vec::new(), &[]).await?;
        let key = (written.into(), expression.sql);
        self.catalog.expressions.insert(key, analysis);
        Ok(())
    }

    /// Analyses an expression that may read the entry's parent and children.
    async fn add_entry_expression(&mut self, family: &Family<'_>, text: &str) -> Result<()> {
        let entry = family.entry;
        let dialect = self.database.dialect();
        let Ok(table) = &self.catalog.tables[entry.relation()] else {
            return Ok(());
        };
        let Ok(expression) = dialect.parse(text) else {
            return Ok(());
        };

        let references = Scope {
            dialect,
            catalog: &self.catalog,
            table,
            parent: family.parent,
            children: &family.children,
        }
        .resolve(&expression.sql);

        let admitted = entry.admitted_functions();
        let analysis = match references {
            Ok(references) if references.is_empty() && admitted.is_empty() => {
                return self.add_table_expression(entry.relation(), text).await;
            }
            Ok(references) => {
                self.analyse(table, &expression, references, admitted)
                    .await?
            }
            Err(problem) => Err(problem),
        };
        let key = (entry.name.clone(), expression.sql);
        self.catalog.linked_expressions.insert(key, analysis);
        Ok(())
    }

    /// Has the database analyse an expression, and adds what the expression does with the clock.
    async fn analyse(
        &self,
        table: &Table,
        expression: &Expression,
        references: Vec<Reference>,
        admitted: &[String],
    ) -> Result<Result<Analysis, String>> {
        let catalog = &self.catalog;
        let mut analysis = self
            .database
            .analyse(catalog, table, expression, references, admitted)
            .await?;

        if let Ok(analysis) = &mut analysis
            && catalog.analysis_depth == AnalysisDepth::Full
        {
            let grammar = self.database.dialect().grammar();
            let clock = inference::clock_use_of_expression(grammar, table, &expression.sql);
            analysis.clock.comparisons = clock.comparisons;
            analysis.clock.has_other_use |= clock.has_other_use;
        }
        Ok(analysis)
    }

    /// Analyses those of some values that are expressions, and not just columns of the table.
    pub async fn add_values(&mut self, written: &str, values: &[String]) -> Result<()> {
        for value in values {
            let is_expression = self.catalog.tables[written]
                .as_ref()
                .is_ok_and(|table| joins::is_expression(table, value));
            if is_expression {
                self.add_table_expression(written, value).await?;
            }
        }
        Ok(())
    }

    /// Analyses the values that an expression compares with the clock. `entry` is as for
    /// `Catalog::analysis`.
    async fn add_compared_values(
        &mut self,
        entry: Option<&str>,
        written: &str,
        text: &str,
    ) -> Result<()> {
        let Ok(expression) = self.database.dialect().parse(text) else {
            return Ok(());
        };
        let Some(Ok(analysis)) = self.catalog.analysis(entry, written, &expression.sql) else {
            return Ok(());
        };
        let comparisons = analysis.clock.comparisons.iter();
        let values: Vec<String> = comparisons
            .map(|comparison| comparison.value.clone())
            .collect();
        self.add_values(written, &values).await
    }
}
