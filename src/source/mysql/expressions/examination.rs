//! Has MySQL parse a view or a query, and tell what it gives and what it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::{analysis::shorten_syntax_error, functions, grammar::GRAMMAR, printed, rules, tokens};
use crate::{
    api::Reason,
    document::plan::{TableName, ViewKind},
    fault::{Fault, Result},
    source::{
        backend::QuerySubject,
        inference,
        mysql::{
            catalog::{
                tables,
                views::{self, StoredFunction},
            },
            connection::{
                calls::Connection,
                error::{CallError, DENIED},
                pool::Pool,
            },
            sql::{self, identifier, list},
            types,
        },
        query_facts::{QueryFacts, QueryText, ReadRelation, ViewFacts},
        schema::{Table, TableColumn},
    },
};

/// The trace has each block of the last statement as the server has resolved it.
const START_TRACE: &str =
    "set optimizer_trace = 'enabled=on', optimizer_trace_max_mem_size = 67108864";
const READ_TRACE: &str = "select json_extract(trace, '$**.expanded_query') \
    from information_schema.optimizer_trace where json_valid(trace)";
const END_TRACE: &str = "set optimizer_trace = 'enabled=off'";

/// See `Inspection::examine`.
pub async fn examine(
    pool: &Pool,
    subject: QuerySubject<'_>,
    admitted: &[String],
) -> Result<Result<QueryFacts>> {
    let admitted = views::stored_functions(pool, admitted).await?;
    let (outline, sql, traced) = match subject {
        QuerySubject::View(view) => {
            let sql = format!("(select * from {})", sql::table(&view.name));
            // A missing grant is reported with all the others.
            if let Err(error) = pool.get().await?.run(&format!("{sql} limit 0")).await
                && !error.has_code_in(&DENIED)
            {
                let problem = format!("cannot be read: {}", error.into_complaint()?);
                return Ok(Err(invalid(&view.name, &problem)));
            }
            (view.clone(), sql, BTreeSet::from([view.name.clone()]))
        }
        QuerySubject::Query(query) => {
            if let Some(objection) = rules::objection_to_query(&query.sql, &admitted) {
                return Ok(Err(invalid(&TableName::of_query(), &objection)));
            }
            match probe(pool.get().await?, &query.sql).await {
                Ok(Probed { columns, traced }) => {
                    let traced = qualified(traced, &pool.uri.database);
                    (
                        Table::of_query(&query.sql, columns),
                        query.sql.clone(),
                        traced,
                    )
                }
                Err(error) => return Ok(Err(refusal(error)?)),
            }
        }
    };

    let parsed = qualified(inference::table_names(&GRAMMAR, &sql), &pool.uri.database);
    let mut facts = QueryFacts::of_nothing(&outline);
    facts.aggregates = functions::aggregates().map(String::from).collect();
    facts.opaque_functions = admitted
        .iter()
        .map(|function| function.name.name.to_lowercase())
        .collect();
    facts.has_other_clock_use = rules::has_other_clock_use(&sql);
    if let Err(problem) = add_relations(pool, &mut facts, &parsed | &traced, &admitted).await? {
        return Ok(Err(problem));
    }

    facts.text = QueryText {
        reads: own_reads(&facts, &parsed, &traced),
        sql,
    };
    note_used_columns(&mut facts);
    Ok(Ok(facts))
}

/// What the server tells of a query.
struct Probed {
    columns: Vec<TableColumn>,
    /// The names that it has read as tables, in the query or in any view below.
    traced: Vec<Vec<String>>,
}

async fn probe(mut connection: Connection, query: &str) -> Result<Probed, CallError> {
    // After an error the connection is closed, since its transaction is open. So the trace ends.
    connection.begin_read_only().await?;
    connection.run(START_TRACE).await?;
    let result = connection
        .query(&format!("select * from {query} as `query` limit 0"))
        .await?;
    let trace = connection.query(READ_TRACE).await?.text();
    connection.run(END_TRACE).await?;

    let names: Vec<String> = result
        .columns
        .iter()
        .map(|column| column.name_str().into())
        .collect();
    let collations = list(
        names
            .iter()
            .map(|name| format!("collation(`query`.{})", identifier(name))),
    );
    let of_nulls = format!(
        "select {collations} from (select 1) as `ip:one` left join {query} as `query` on false"
    );
    let collations = connection.query(&of_nulls).await?.rows.remove(0);
    connection.roll_back().await?;

    let mut columns = Vec::new();
    for (position, described) in result.columns.iter().enumerate() {
        let collation = collations[position].as_deref().unwrap_or_default();
        let ty = types::of_result(described, collation);
        columns.push(TableColumn::of_result(
            &names[position],
            position as i32 + 1,
            ty,
        ));
    }
    let blocks: Vec<String> = serde_json::from_str(&trace).unwrap_or_default();
    Ok(Probed {
        columns,
        traced: blocks
            .iter()
            .flat_map(|block| printed::table_names(block))
            .collect(),
    })
}

/// Adds those of the named tables and views that exist, and all that those views read.
async fn add_relations(
    pool: &Pool,
    facts: &mut QueryFacts,
    names: BTreeSet<TableName>,
    admitted: &[StoredFunction],
) -> Result<Result<()>> {
    let mut pending = names;
    while !pending.is_empty() {
        let described = tables::describe(pool, &pending).await?;
        let mut definitions = views::read(&mut pool.get().await?, &pending).await?;
        pending.clear();

        for table in described {
            let table = table.outline;
            let mut view = None;
            if let Some(found) = definitions.remove(&table.name) {
                let text = match text_of_view(&table.name, found.printed, admitted) {
                    Ok(text) => text,
                    Err(problem) => return Ok(Err(problem)),
                };
                pending.extend(text.reads.keys().cloned());
                facts.has_other_clock_use |= rules::has_other_clock_use(&text.sql);
                view = Some(ViewFacts {
                    kind: ViewKind::View,
                    definition: found.definition,
                    text: Some(text),
                });
            }
            facts.relations.push(ReadRelation {
                is_visible: table.is_in_default_schema,
                table,
                used_columns: Vec::new(),
                view,
            });
        }
        pending.retain(|name| facts.relation(name).is_none());
    }

    for text in facts.relations.iter().filter_map(ReadRelation::text) {
        if let Some(unseen) = text
            .reads
            .keys()
            .find(|name| facts.relation(name).is_none())
        {
            let problem = format!(
                "a view reads {unseen}, whose changes must be followed, and the user cannot see it; \
                 `indexpipe sql` prints the grants"
            );
            return Ok(Err(Fault::new(Reason::PermissionDenied, problem)));
        }
    }
    Ok(Ok(()))
}

fn text_of_view(
    name: &TableName,
    printed: String,
    admitted: &[StoredFunction],
) -> Result<QueryText> {
    if printed.is_empty() {
        let problem = format!(
            "the user lacks SHOW VIEW on {name}, and so cannot tell which tables it reads; \
             `indexpipe sql` prints the grants"
        );
        return Err(Fault::new(Reason::PermissionDenied, problem));
    }
    if let Some(objection) = rules::objection_to_query(&printed, admitted) {
        return Err(invalid(name, &objection));
    }

    // In a view, a name without its database is that of a CTE.
    let mut names = printed::table_names(&printed);
    names.retain(|parts| parts.len() > 1);
    let reads = qualified(names, &name.schema)
        .into_iter()
        .map(|table| (table, 1));
    Ok(QueryText {
        sql: printed,
        reads: reads.collect(),
    })
}

/// Returns the tables and views that the query's own text reads. Of those that the server has
/// traced, any that no view accounts for must be among them, whatever the parser has found.
fn own_reads(
    facts: &QueryFacts,
    parsed: &BTreeSet<TableName>,
    traced: &BTreeSet<TableName>,
) -> BTreeMap<TableName, usize> {
    let texts = facts.relations.iter().filter_map(ReadRelation::text);
    let read_by_views: BTreeSet<&TableName> = texts.flat_map(|text| text.reads.keys()).collect();

    let mut reads = BTreeMap::new();
    for name in facts.relations.iter().map(|relation| &relation.table.name) {
        if parsed.contains(name) {
            reads.insert(name.clone(), 0);
        } else if traced.contains(name) && !read_by_views.contains(name) {
            reads.insert(name.clone(), 1);
        }
    }
    reads
}

/// Takes a column to be in use if any text has its name, or takes all the columns of some table.
fn note_used_columns(facts: &mut QueryFacts) {
    let mut names = BTreeSet::new();
    let mut takes_all = false;
    let mut texts: Vec<&QueryText> = facts
        .relations
        .iter()
        .filter_map(ReadRelation::text)
        .collect();
    if facts.outline.name == TableName::of_query() {
        texts.push(&facts.text);
    }
    for text in texts {
        names.extend(tokens::possible_columns(&text.sql));
        takes_all |= takes_all_columns(&text.sql);
    }

    for relation in &mut facts.relations {
        for column in &relation.table.columns {
            if takes_all || names.contains(&column.name.to_lowercase()) {
                relation.used_columns.push(column.name.clone());
            }
        }
    }
}

fn takes_all_columns(sql: &str) -> bool {
    let words = tokens::words(sql);
    words.windows(2).any(|pair| {
        matches!(
            [&*pair[0], &*pair[1]],
            ["*", "from" | ","] | ["natural" | "table", _]
        )
    })
}

/// Gives each name without a database the default one.
fn qualified(names: Vec<Vec<String>>, default_schema: &str) -> BTreeSet<TableName> {
    let mut tables = BTreeSet::new();
    for mut parts in names {
        let name = parts.pop().unwrap_or_default();
        let schema = parts.pop().unwrap_or(default_schema.into());
        tables.insert(TableName { schema, name });
    }
    tables
}

/// Returns the problem of a query that MySQL has refused. Fails if the server is at fault.
fn refusal(error: CallError) -> Result<Fault> {
    let complaint = shorten_syntax_error(&error.into_complaint()?);
    let problem =
        format!("is refused by MySQL: {complaint}; it must be one SELECT that runs as it is");
    Ok(invalid(&TableName::of_query(), &problem))
}

fn invalid(name: &TableName, problem: &str) -> Fault {
    Fault::new(Reason::InvalidQuery, format!("{name} {problem}"))
}
