//! Puts an entry's view or query in the catalog, with all that its paths need.

use super::filler::CatalogFiller;
use crate::{
    api::{Entry, Reason},
    document::{plan::BoundaryRows, template},
    fault::{Fault, Result},
    source::{
        backend::QuerySubject,
        catalog::Catalog,
        inference::{self, Inference, Question},
        query_facts::QueryFacts,
        sql::one_select,
    },
};

impl CatalogFiller<'_> {
    /// Adds the table, the view or the query that gives an entry its rows.
    pub async fn add_rows_of(&mut self, entry: &Entry) -> Result<()> {
        let examined = match &entry.query {
            Some(query) => {
                let examined = self.examine_query(entry, query).await?;
                let outline = examined.as_ref().map(|facts| facts.outline.clone());
                let tables = &mut self.catalog.tables;
                tables.insert(query.clone(), outline.map_err(Fault::clone));
                examined
            }
            None => {
                self.add_table(&entry.table).await?;
                match &self.catalog.tables[&entry.table] {
                    Ok(table) if table.is_derived() => {
                        self.examine(entry, QuerySubject::View(table)).await?
                    }
                    _ => return Ok(()),
                }
            }
        };

        for relation in examined.iter().flat_map(|facts| &facts.relations) {
            let key = Catalog::key_of(&relation.table.name);
            self.catalog.tables.insert(key, Ok(relation.table.clone()));
        }
        self.catalog.queries.insert(entry.name.clone(), examined);
        Ok(())
    }

    /// Infers the paths of an entry's view or query, and has the database analyse the expressions
    /// on those paths and on the declared ones.
    pub async fn add_paths(&mut self, entry: &Entry, is_root: bool) -> Result<()> {
        for follow in entry.followed() {
            let Some(pairs) = &follow.join else {
                continue;
            };
            let own_values: Vec<String> = pairs.keys().cloned().collect();
            self.add_values(&follow.table, &own_values).await?;

            let other = follow.via.as_deref().unwrap_or(entry.relation());
            let other_values: Vec<String> = pairs.values().cloned().collect();
            if self.catalog.tables.contains_key(other) {
                self.add_values(other, &other_values).await?;
            }
        }

        let Some(Ok(facts)) = self.catalog.queries.get(&entry.name) else {
            return Ok(());
        };
        let inferred = inference::infer(self.database.dialect(), facts, &question(entry, is_root));
        if let Ok(inference) = &inferred {
            for (table, values) in inferred_values(inference, entry) {
                self.add_values(&table, values).await?;
            }
        }
        self.catalog.inferences.insert(entry.name.clone(), inferred);
        Ok(())
    }

    async fn examine_query(&self, entry: &Entry, query: &str) -> Result<Result<QueryFacts>> {
        match one_select::parse(self.database.dialect(), query) {
            Ok(checked) => self.examine(entry, QuerySubject::Query(&checked)).await,
            Err(problem) => {
                let message = format!("the query {problem}");
                Ok(Err(Fault::new(Reason::InvalidQuery, message)))
            }
        }
    }

    async fn examine(
        &self,
        entry: &Entry,
        subject: QuerySubject<'_>,
    ) -> Result<Result<QueryFacts>> {
        let admitted = entry.admitted_functions();
        self.database
            .examine(&self.catalog, subject, admitted)
            .await
    }
}

/// Returns what an entry needs to know of its view or query.
fn question(entry: &Entry, is_root: bool) -> Question {
    let key = if !is_root {
        entry
            .join
            .iter()
            .flat_map(|pairs| pairs.keys())
            .cloned()
            .collect()
    } else if let Some(format) = &entry.id_format {
        columns_of_template(format)
    } else {
        entry.id.clone().unwrap_or_default()
    };

    let mut beside_key = Vec::new();
    beside_key.extend(entry.routing.as_deref().map(columns_of_template));
    for follow in entry
        .followed()
        .iter()
        .filter(|follow| follow.via.is_none())
    {
        beside_key.extend(
            follow
                .join
                .as_ref()
                .map(|pairs| pairs.values().cloned().collect()),
        );
    }
    Question { key, beside_key }
}

/// The planner reports a template that cannot be parsed.
fn columns_of_template(written: &str) -> Vec<String> {
    template::parse(written)
        .map(|(_, names)| names)
        .unwrap_or_default()
}

/// Returns every list of values that an inference has, each after its table's key in the catalog.
fn inferred_values<'i>(inference: &'i Inference, entry: &Entry) -> Vec<(String, &'i [String])> {
    let mut lists: Vec<(String, &[String])> = Vec::new();
    for route in inference.tables.values().flat_map(|table| &table.routes) {
        lists.push((Catalog::key_of(&route.table), &route.values));
        for hop in &route.hops {
            lists.push((Catalog::key_of(&hop.table), &hop.matched));
            lists.push((Catalog::key_of(&hop.table), &hop.values));
        }
    }

    let all_sources = inference
        .sources_beside_key
        .values()
        .chain([&inference.key_sources]);
    for source in all_sources.flatten().flatten() {
        lists.push((Catalog::key_of(&source.table), &source.values));
    }

    for source in inference.part_sources.iter().flatten() {
        lists.push((Catalog::key_of(&source.table), &source.values));
    }

    for comparison in &inference.clock.comparisons {
        let table = match &comparison.rows {
            BoundaryRows::Table(table) => Catalog::key_of(table),
            _ => entry.relation().into(),
        };
        lists.push((table, std::slice::from_ref(&comparison.value)));
    }
    lists
}
