//! Observes whether the plan of each revision still fits the catalog.

use std::collections::BTreeMap;

use super::{creation, fingerprints};
use crate::{
    api::{Entry, digest},
    document::plan::Plan,
    fault::{Fault, Result},
    protocol::fingerprint::Subject,
    source::{
        backend::Inspection,
        event::columns_digest,
        mysql::{
            backend::{CachedDraft, MySql},
            catalog::{
                server::ServerFacts,
                table::{MySqlTable, find_table, outlines},
                tables,
            },
            changed_at::times,
            checks::prerequisites,
            connection::pool::Pool,
            dialect::MySqlDialect,
        },
        observation::{ObservationRequest, PlanFit, SourceObservation, WatchedRevision},
        planner::Draft,
        replan,
    },
};

/// Adds to an observation what the catalog says of each revision's plan and tables.
pub async fn observe_plans(
    mysql: &MySql,
    request: &ObservationRequest<'_>,
    server: &ServerFacts,
    observation: &mut SourceObservation,
) -> Result<()> {
    let pool = &mysql.primary;
    let schema = request.names.database_object();
    let revisions = &request.revisions;
    let plans: Vec<_> = revisions.iter().map(|revision| revision.plan).collect();

    if plans.iter().any(|plan| !plan.changed_at.is_empty()) {
        observation.has_changed_at_table = times::has_table(pool, &schema).await?;
    }

    let names = tables::names_of(plans.iter().flat_map(|plan| &plan.tables));
    let creations = creation::stamps(pool, &names).await?;
    let tables = tables::describe_with_cascade_sources(pool, names).await?;
    for table in &tables {
        let name = table.outline.name.clone();
        observation
            .estimated_rows
            .insert(name, table.estimated_rows);
    }

    let mut drafts = mysql.drafts.lock().await;
    drafts.retain(|id, _| revisions.iter().any(|revision| revision.id.as_str() == id));
    for revision in revisions {
        let plan = revision.plan;
        let definitions = fingerprints::of_views_and_functions(pool, plan).await?;
        let catalog = ObservedCatalog {
            tables: &tables,
            definitions: &definitions,
        };
        let draft = current_draft(pool, &mut drafts, revision, &schema, catalog).await;

        let mut problems = prerequisites::table_problems(plan, &tables);
        problems.extend(prerequisites::binlog_problems(server, plan, &schema));
        let mut fit = PlanFit {
            fingerprints: fingerprints::of_tables(plan, &tables, &creations),
            problem: Fault::summary(&problems),
            ..PlanFit::default()
        };
        fit.fingerprints.extend(definitions);
        note_tables(&mut fit, plan, &tables);
        match draft {
            Ok(draft) if fit.problem.is_none() => compare_plans(&mut fit, plan, draft, &tables),
            Ok(_) => {}
            Err(fault) => fit.unchecked = Some(fault),
        }
        observation.fits.insert(revision.id.clone(), fit);
    }
    Ok(())
}

/// Notes the columns of each of the plan's tables, and when each table was last written.
fn note_tables(fit: &mut PlanFit, plan: &Plan, tables: &[MySqlTable]) {
    for used in &plan.tables {
        let Some(table) = find_table(tables, &used.name) else {
            continue;
        };
        let columns = table
            .outline
            .columns
            .iter()
            .map(|column| column.name.as_str());
        fit.columns
            .insert(used.name.clone(), columns_digest(columns));
        if let Some(time) = table.written_at {
            fit.written_at.insert(used.name.clone(), time);
        }
    }
}

/// What has been read of the catalog under one plan.
#[derive(Clone, Copy)]
struct ObservedCatalog<'a> {
    tables: &'a [MySqlTable],
    /// The fingerprints of the plan's views and stored functions.
    definitions: &'a [(Subject, String)],
}

/// Returns a revision's spec as planned against the present catalog. Plans it again only if the
/// draft in `drafts` may be out of date.
async fn current_draft<'a>(
    pool: &Pool,
    drafts: &'a mut BTreeMap<String, CachedDraft>,
    revision: &WatchedRevision<'_>,
    schema: &str,
    catalog: ObservedCatalog<'_>,
) -> Result<&'a Draft> {
    let id = revision.id.as_str();
    let entries =
        replan::spec_to_plan_again(&MySqlDialect, revision, schema, &outlines(catalog.tables));
    let inputs_digest = planning_inputs_digest(catalog, &entries);

    // A draft with problems is never reused, since a problem can rest on a table that is not among
    // the inputs.
    let is_current = drafts.get(id).is_some_and(|cached| {
        cached.inputs_digest == inputs_digest && cached.draft.problems.is_empty()
    });
    if !is_current {
        let cached = CachedDraft {
            inputs_digest,
            draft: pool.draft(&entries, Some(schema)).await?,
        };
        drafts.insert(id.to_string(), cached);
    }
    Ok(&drafts[id].draft)
}

fn planning_inputs_digest(catalog: ObservedCatalog, entries: &[Entry]) -> String {
    let views: Vec<_> = catalog.definitions.iter().map(|(_, value)| value).collect();
    let definitions: Vec<_> = catalog
        .tables
        .iter()
        .map(|table| (&table.outline, &table.details, &table.rules))
        .collect();
    digest(&(definitions, views, entries), 32)
}

/// Notes in `fit` how the stored plan differs from a draft of the same spec.
fn compare_plans(fit: &mut PlanFit, stored: &Plan, draft: &Draft, tables: &[MySqlTable]) {
    let warnings = prerequisites::warnings(draft, tables);
    replan::judge(fit, stored, draft, &outlines(tables), warnings);

    let Some((replanned, _)) = &fit.replanned else {
        return;
    };
    if event_handling_digest(stored) != event_handling_digest(replanned) {
        fit.outdates_indexers = true;
    }
    let cascades = digest(&replanned.cascades, 12);
    fit.fingerprints.push((Subject::Cascades, cascades));
}

/// Returns a digest of all in a plan that decides which documents an event leads to.
fn event_handling_digest(plan: &Plan) -> String {
    let mut tables = Vec::new();
    for used in &plan.tables {
        let identity_columns: Vec<_> = used
            .identity
            .iter()
            .map(|name| used.columns.get(name))
            .collect();
        tables.push((&used.name, (identity_columns, &used.ambiguous)));
    }
    tables.sort_by_key(|(name, _)| *name);
    digest(&(&plan.cascades, tables), 32)
}
