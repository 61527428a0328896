//! Puts the steps of the inference together, and gives their results by names.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
    slice, thread,
};

use sqlparser::ast::{Query, visit_relations};

use super::{
    build::{Builder, ParsedViews, Refusal, Scope},
    choice::Chooser,
    model::Model,
    origins::{self, Origin},
    routes::{self, MAX_PATHS, Route, RouteWriter, TooManyPaths},
    rules::RuleMaker,
    syntax::{self, MAX_OPERATORS},
    value::{ItemId, Value},
    walk,
};
use crate::{
    document::plan::{BoundaryRows, TableName},
    source::{
        dialect::Dialect,
        query_facts::{QueryFacts, QueryText},
        schema::{ClockComparison, ClockUse, Table},
        sql::grammar::Grammar,
    },
};

/// The stack of the thread that does the work. The parser's trees are walked by recursion, and can
/// be as deep as a query has operators. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// What an entry needs to know of its view or query. Each value is written as a spec writes a
/// side of a join.
#[derive(Default)]
pub struct Question {
    /// The id of the root, or the own side of any other entry's join.
    pub key: Vec<String>,
    /// Further values, in lists. The answer tells from which tables each list comes with the key.
    pub beside_key: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Inference {
    /// Each table that is read, with its routes.
    pub tables: BTreeMap<TableName, TableRoutes>,
    /// The tables from which the key comes, if they are known.
    pub key_sources: Option<Vec<ValueSource>>,
    /// For each part of the key, the table that gives it, if one table does.
    pub part_sources: Vec<Option<ValueSource>>,
    /// For each list of `Question::beside_key`, the tables that give the key and then that list.
    pub sources_beside_key: BTreeMap<Vec<String>, Option<Vec<ValueSource>>>,
    /// For each column that only ever holds constants, the SQL of those constants.
    pub constants: BTreeMap<String, BTreeSet<String>>,
    pub may_lack_key: bool,
    /// See `Derived::is_read_key_by_key`.
    pub is_read_key_by_key: bool,
    pub clock: ClockUse,
}

#[derive(Clone, Debug, Default)]
pub struct TableRoutes {
    pub routes: Vec<Route>,
    /// Whether the table is also read at a place from which no route is known.
    pub lacks_a_route: bool,
}

/// A table whose rows each give some values. They are written as the sides of a join are.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueSource {
    pub table: TableName,
    pub values: Vec<String>,
}

/// Answers an entry's question about its view or query. The error completes a sentence about that.
pub fn infer(
    dialect: &dyn Dialect,
    facts: &QueryFacts,
    question: &Question,
) -> Result<Inference, String> {
    on_a_large_stack(|| infer_here(dialect, facts, question))
}

/// Finds what an entry's own expression over `table` does with the clock.
pub fn clock_use_of_expression(grammar: &Grammar, table: &Table, sql: &str) -> ClockUse {
    if syntax::count_clock_readings(grammar, sql) == 0 {
        return ClockUse::default();
    }
    let found = on_a_large_stack(|| clock_use_here(grammar, table, sql));
    found.unwrap_or(ClockUse {
        comparisons: Vec::new(),
        has_other_use: true,
    })
}

/// Returns the parts of each name that the parser finds in a FROM clause. The names of CTEs are
/// among them.
pub fn table_names(grammar: &Grammar, sql: &str) -> Vec<Vec<String>> {
    on_a_large_stack(|| {
        let mut names = Vec::new();
        if let Some(query) = syntax::query(grammar, sql) {
            let _ = visit_relations(&query, |name| {
                names.push(syntax::name_parts(grammar, name));
                ControlFlow::<()>::Continue(())
            });
        }
        names
    })
}

fn on_a_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let worker = builder
            .spawn_scoped(scope, work)
            .expect("a thread can be started");
        worker.join().expect("the inference does not panic")
    })
}

fn infer_here(
    dialect: &dyn Dialect,
    facts: &QueryFacts,
    question: &Question,
) -> Result<Inference, Refusal> {
    let grammar = dialect.grammar();
    let views = parse_views(grammar, facts)?;
    let parsed = parse_text(grammar, &facts.text)?;

    let mut builder = Builder::new(grammar, facts, &views);
    let query = builder.add_query(parsed.as_deref())?;
    let names = builder.names_of(query, &facts.outline.name);
    let values_of = |expressions: &[String]| -> Vec<Option<Value>> {
        let value_of = |written: &String| {
            let sql = match facts.outline.column(written) {
                Some(column) => (grammar.identifier)(&column.name),
                None => dialect.parse(written).ok()?.sql,
            };
            builder.value(&syntax::expression(grammar, &sql)?, &Scope::of(&names))
        };
        expressions.iter().map(value_of).collect()
    };
    let key = values_of(&question.key);
    let model = &builder.model;

    let is_in_events = |item, value: &Value| is_in_events(dialect, facts, model, item, value);
    let maker = RuleMaker {
        model,
        key_width: key.len(),
        is_in_events: &is_in_events,
    };
    let walked = walk::walk(&maker, query, &key);
    let chosen = Chooser {
        rules: &walked.rules,
        key_width: key.len(),
    }
    .choose();
    let writer = RouteWriter {
        model,
        grammar,
        chosen: &chosen,
    };

    let mut constants = BTreeMap::new();
    for column in &facts.outline.columns {
        let value = values_of(slice::from_ref(&column.name)).remove(0);
        if let Some(found) = value.and_then(|value| constants_of(model, value)) {
            constants.insert(column.name.clone(), found);
        }
    }

    let sources_with = |more: &[Option<Value>]| sources(model, grammar, &key, more);
    let mut clock = clock_use(
        model,
        grammar,
        BoundaryRows::Table,
        BoundaryRows::Everything,
    );
    clock.has_other_use |= facts.has_other_clock_use;
    Ok(Inference {
        tables: routes_by_table(&writer)?,
        key_sources: sources_with(&[]),
        part_sources: key
            .iter()
            .map(|part| only_source(model, grammar, part))
            .collect(),
        sources_beside_key: question
            .beside_key
            .iter()
            .map(|list| (list.clone(), sources_with(&values_of(list))))
            .collect(),
        constants,
        may_lack_key: !key.iter().all(|value| {
            value
                .as_ref()
                .is_some_and(|value| model.is_never_null(value))
        }),
        is_read_key_by_key: walked.joins_a_grouped_subquery_by_key,
        clock,
    })
}

fn clock_use_here(grammar: &Grammar, table: &Table, sql: &str) -> Result<ClockUse, Refusal> {
    let facts = QueryFacts::of_nothing(table);
    let no_views = ParsedViews::new();
    let mut builder = Builder::new(grammar, &facts, &no_views);
    let item = builder.add_table(table)?;
    let names = builder.names_of(item, &table.name);
    builder.add_expression(sql, &Scope::of(&names))?;

    let own_rows = |_| BoundaryRows::Own;
    Ok(clock_use(
        &builder.model,
        grammar,
        own_rows,
        BoundaryRows::Own,
    ))
}

fn parse_views(grammar: &Grammar, facts: &QueryFacts) -> Result<ParsedViews, Refusal> {
    let mut views = ParsedViews::new();
    for relation in &facts.relations {
        if let Some(text) = relation.text()
            && let Some(parsed) = parse_text(grammar, text)?
        {
            views.insert(relation.table.name.clone(), parsed);
        }
    }
    Ok(views)
}

fn parse_text(grammar: &Grammar, text: &QueryText) -> Result<Option<Box<Query>>, Refusal> {
    if syntax::has_too_many_operators(grammar, &text.sql) {
        return Err(format!(
            "has over {MAX_OPERATORS} operators, or reads a view that has; move a part to an \
             entry of its own"
        ));
    }
    Ok(syntax::query(grammar, &text.sql))
}

fn routes_by_table(writer: &RouteWriter) -> Result<BTreeMap<TableName, TableRoutes>, Refusal> {
    let too_many = || format!("has over {MAX_PATHS} paths; move a part to an entry of its own");

    let mut tables: BTreeMap<TableName, TableRoutes> = BTreeMap::new();
    let mut count = 0;
    for item in 0..writer.model.items.len() {
        let Some(table) = writer.model.table(item) else {
            continue;
        };
        let of_table = tables.entry(table.clone()).or_default();
        if !writer.chosen.contains_key(&item) {
            of_table.lacks_a_route = true;
            continue;
        }

        for route in writer.routes(item).map_err(|TooManyPaths| too_many())? {
            if !of_table.routes.contains(&route) {
                of_table.routes.push(route);
                count += 1;
            }
        }
        if count > MAX_PATHS {
            return Err(too_many());
        }
    }
    Ok(tables)
}

/// Returns true if the events of an item's table have all that it takes to compute a value.
fn is_in_events(
    dialect: &dyn Dialect,
    facts: &QueryFacts,
    model: &Model,
    item: ItemId,
    value: &Value,
) -> bool {
    let Some(relation) = model.table(item).and_then(|table| facts.relation(table)) else {
        return false;
    };
    // No event is read of a table that is polled, but a path can go through it.
    if relation.view.is_some() {
        return true;
    }

    value.columns().into_iter().all(|column| {
        let column = &relation.table.columns[column.position];
        let is_readable = if value.as_column().is_some() && !column.ty.array {
            dialect.can_be_key(&column.ty)
        } else {
            dialect.can_be_input(&column.ty)
        };
        column.is_in_events && is_readable
    })
}

/// Returns the tables that give the key with some `more` values, if in each case one table does.
fn sources(
    model: &Model,
    grammar: &Grammar,
    key: &[Option<Value>],
    more: &[Option<Value>],
) -> Option<Vec<ValueSource>> {
    let values: Option<Vec<Value>> = key.iter().chain(more).cloned().collect();

    let mut sources = Vec::new();
    for case in origins::of_values(model, &values?) {
        if case[..key.len()].contains(&Origin::Null) {
            continue;
        }

        let mut only_item = None;
        let mut written = Vec::new();
        for origin in case {
            let value = match origin {
                Origin::Table(item, value) if *only_item.get_or_insert(item) == item => value,
                Origin::Constant(value) => value,
                Origin::Null => Value::Null,
                Origin::Table(..) | Origin::Unknown => return None,
            };
            if value.has_elements() {
                return None;
            }
            written.push(routes::written(model, grammar, &value));
        }

        let source = ValueSource {
            table: model.table(only_item?)?.clone(),
            values: written,
        };
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
    Some(sources)
}

/// Returns the SQL of each constant that a value can be, unless it can be anything else.
fn constants_of(model: &Model, value: Value) -> Option<BTreeSet<String>> {
    let origins = origins::of_values(model, &[value]).concat();
    let constants = origins.into_iter().map(|origin| match origin {
        Origin::Constant(constant) => Some(constant.sql(&|_| String::new())),
        _ => None,
    });
    constants.collect()
}

fn only_source(model: &Model, grammar: &Grammar, value: &Option<Value>) -> Option<ValueSource> {
    let found = sources(model, grammar, slice::from_ref(value), &[])?;
    let [source] = found.try_into().ok()?;
    Some(source)
}

/// Traces the model's comparisons with the clock to their tables. Each is then on the rows that
/// `rows_of` names for its table, or on `rows_of_constant`.
fn clock_use(
    model: &Model,
    grammar: &Grammar,
    rows_of: impl Fn(TableName) -> BoundaryRows,
    rows_of_constant: BoundaryRows,
) -> ClockUse {
    let mut found = ClockUse {
        comparisons: Vec::new(),
        has_other_use: model.has_other_clock_use,
    };
    for (value, clock) in &model.clock_comparisons {
        for origin in origins::of_values(model, slice::from_ref(value)).concat() {
            let (rows, value) = match origin {
                Origin::Null => continue,
                Origin::Constant(value) => (rows_of_constant.clone(), value),
                Origin::Table(item, value) if !value.has_elements() => {
                    let table = model.table(item).expect("an origin is a table");
                    (rows_of(table.clone()), value)
                }
                Origin::Table(..) | Origin::Unknown => {
                    found.has_other_use = true;
                    continue;
                }
            };
            let comparison = ClockComparison {
                rows,
                value: routes::written(model, grammar, &value),
                clock: clock.clone(),
            };
            if !found.comparisons.contains(&comparison) {
                found.comparisons.push(comparison);
            }
        }
    }
    found
}
