//! The statements that find the documents which the clock changes.
//!
//! A comparison such as `publish_at <= now()` changes only for the rows whose value the clock has
//! passed. Those rows are treated as changed rows, and are followed to their documents.

use jiff::Timestamp;

use super::{
    ids,
    lookups::{Links, LookupSyntax, LookupWriter},
    paths::pick,
};
use crate::{
    document::plan::{
        Boundary, BoundaryRows, ClockReading, ClockSide, Column, Join, Path, PathEnd, Plan,
        PlannedRetention, TableName,
    },
    source::{
        statements::{DocumentCrossing, Lookup, Period},
        text::list,
    },
};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// The start of the year 1000, in microseconds since 1970. Both databases take any later time.
const EARLIEST_MICROS: i64 = -30_610_224_000 * MICROS_PER_SECOND;

/// How one dialect words the parts of those statements.
pub trait ClockSyntax: LookupSyntax {
    /// Returns the constant that a function of this kind gives when the clock shows `time`.
    fn reading_at(&self, reading: ClockReading, time: Timestamp) -> String;
}

/// Returns the lookups for the documents that the clock may change within a period.
pub fn all(syntax: &dyn ClockSyntax, plan: &Plan, period: Period) -> Vec<Lookup> {
    let writer = LookupWriter { syntax, plan };
    let mut lookups = Vec::new();
    if let Some(retention) = &plan.retention {
        let condition = has_expired(syntax, retention, period);
        lookups.push(writer.of_own_rows(0, &condition));
    }
    for (index, node) in plan.nodes.iter().enumerate() {
        for boundary in &node.following.boundaries {
            let condition = is_passed(syntax, &boundary.value, &boundary.clock, period);
            lookups.extend(writer.of_boundary(index, boundary, &condition));
        }
    }
    lookups
}

/// Returns a query for each boundary that gives a row if the clock passes a value of the passed
/// document within a period.
pub fn of_document<'p>(
    syntax: &dyn ClockSyntax,
    plan: &'p Plan,
    period: Period,
) -> Vec<DocumentCrossing<'p>> {
    let writer = LookupWriter { syntax, plan };
    let mut crossings = Vec::new();
    let mut add = |index: usize, value: &'p Column, from: String, condition: &str| {
        // A row with a null is no result.
        let sql = format!("select distinct case when {condition} then '' end from {from}");
        let entry = &plan.nodes[index].name;
        crossings.push(DocumentCrossing { entry, value, sql });
    };

    if let Some(retention) = &plan.retention {
        let condition = has_expired(syntax, retention, period);
        add(0, &retention.column, writer.rows_of_document(0), &condition);
    }
    for (index, node) in plan.nodes.iter().enumerate() {
        for boundary in &node.following.boundaries {
            let condition = is_passed(syntax, &boundary.value, &boundary.clock, period);
            for rows in writer.boundary_rows_of_document(index, boundary) {
                add(index, &boundary.value, rows, &condition);
            }
        }
    }
    crossings
}

/// Returns the condition that a comparison with the clock changes within a period.
fn is_passed(
    syntax: &dyn ClockSyntax,
    value: &Column,
    clock: &ClockSide,
    period: Period,
) -> String {
    let [from, to] = [period.from_micros, period.to_micros].map(|micros| {
        let time = Timestamp::from_microsecond(micros.max(EARLIEST_MICROS));
        let reading = syntax.reading_at(clock.reading, time.unwrap_or(Timestamp::MAX));
        format!("{}{reading}{}", clock.before, clock.after)
    });

    // The clock's side can also fall, as when a month is added to the last days of a month.
    let value = syntax.column(value);
    let (above, below) = if clock.flips_on_reaching {
        (">", "<=")
    } else {
        (">=", "<")
    };
    format!("{value} {above} least({from}, {to}) and {value} {below} greatest({from}, {to})")
}

/// Returns the condition that a row expires within a period. See `Root::has_expired`, which goes
/// by whole seconds.
fn has_expired(syntax: &dyn ClockSyntax, retention: &PlannedRetention, period: Period) -> String {
    let keep_micros = i64::try_from(retention.keep.0.as_micros()).unwrap_or(i64::MAX);
    let oldest_kept =
        |micros: i64| (micros - micros % MICROS_PER_SECOND).saturating_sub(keep_micros);
    let clock = ClockSide {
        before: String::new(),
        reading: ClockReading::Timestamp(6),
        after: String::new(),
        flips_on_reaching: false,
    };
    let shifted = Period {
        from_micros: oldest_kept(period.from_micros),
        to_micros: oldest_kept(period.to_micros),
    };
    is_passed(syntax, &retention.column, &clock, shifted)
}

impl LookupWriter<'_> {
    fn of_own_rows(&self, index: usize, condition: &str) -> Lookup {
        let node = &self.plan.nodes[index];
        let rows = self.rows_where(&self.syntax.rows_of(node), &node.table, condition);
        Lookup::of_query(index, &node.table, self.ids_of_rows(index, &rows))
    }

    fn of_boundary(&self, index: usize, boundary: &Boundary, condition: &str) -> Vec<Lookup> {
        let syntax = self.syntax;
        let node = &self.plan.nodes[index];
        match (&boundary.rows, &node.through) {
            (BoundaryRows::Junction, Some(junction)) => {
                let table = &junction.table;
                let rows = self.rows_where(&syntax.table(table), table, condition);
                let links = syntax.links_of(&junction.join.own, &rows);
                vec![Lookup::of_query(
                    index,
                    table,
                    self.ids_by_parent_links(index, &links),
                )]
            }
            (BoundaryRows::Own | BoundaryRows::Junction, _) => {
                vec![self.of_own_rows(index, condition)]
            }
            (BoundaryRows::Everything, _) => {
                vec![self.of_all_ids_if(index, &node.table, condition)]
            }
            (BoundaryRows::Table(table), _) => {
                let rows = self.rows_where(&syntax.table(table), table, condition);
                let paths = node.following.paths.iter();
                paths
                    .filter(|path| path.table == *table)
                    .map(|path| self.of_rows_on_path(index, path, &rows))
                    .collect()
            }
        }
    }

    fn of_rows_on_path(&self, index: usize, path: &Path, rows: &str) -> Lookup {
        if path.end == PathEnd::Everything {
            let has_any = format!("exists (select 1 from {rows})");
            return self.of_all_ids_if(index, &path.table, &has_any);
        }
        let links = self.syntax.links_of(&path.columns, rows);
        Lookup::of_query(index, &path.table, self.ids_by_path(index, path, links))
    }

    /// Returns a lookup that gives every id if a condition holds, and otherwise none.
    fn of_all_ids_if(&self, index: usize, table: &TableName, condition: &str) -> Lookup {
        let alias = self.syntax.alias("all");
        let all_ids = ids::all(self.syntax, self.plan);
        let sql = format!("select * from ({all_ids}) as {alias} where {condition}");
        Lookup {
            gap: self.gap_of_listing_all(index, "the clock"),
            ..Lookup::of_query(index, table, sql)
        }
    }

    /// Returns a subquery with those of some rows that meet a condition, under their table's name.
    fn rows_where(&self, rows: &str, table: &TableName, condition: &str) -> String {
        let columns = match self.plan.table(table) {
            // The role may have been granted only the columns that are in use.
            Some(used) => {
                let names = used.columns.keys().map(|name| self.syntax.identifier(name));
                list(names)
            }
            None => "*".into(),
        };
        let alias = self.syntax.identifier(&table.name);
        format!("(select {columns} from {rows} where {condition}) as {alias}")
    }

    /// Returns what follows FROM for the rows of the passed document that have a boundary's value.
    fn boundary_rows_of_document(&self, index: usize, boundary: &Boundary) -> Vec<String> {
        let node = &self.plan.nodes[index];
        match &boundary.rows {
            BoundaryRows::Own => vec![self.rows_of_document(index)],
            BoundaryRows::Junction => self.junction_rows_of_document(index).into_iter().collect(),
            BoundaryRows::Everything => vec![self.beside_passed_id("(select 1) as one")],
            BoundaryRows::Table(table) => {
                let paths = node.following.paths.iter();
                paths
                    .filter(|path| path.table == *table)
                    .map(|path| self.path_rows_of_document(index, path))
                    .collect()
            }
        }
    }

    /// Returns what follows FROM for a node's rows in the passed document, whatever their `where`.
    fn rows_of_document(&self, index: usize) -> String {
        let syntax = self.syntax;
        let node = &self.plan.nodes[index];
        let key = self.plan.own_key_columns(index);
        let rows = syntax.rows_among(
            &syntax.rows_of(node),
            key,
            &self.key_of_document(index, None),
        );
        match &node.ancestors {
            Some(step) => self.with_ancestors(&node.table, step, &rows),
            None => rows,
        }
    }

    fn junction_rows_of_document(&self, index: usize) -> Option<String> {
        let syntax = self.syntax;
        let node = &self.plan.nodes[index];
        let junction = node.through.as_ref()?;
        let parent_rows = self.rows_of_document(node.parent?);
        let links = syntax.links_of(&junction.join.other, &parent_rows);
        Some(syntax.rows_among(&syntax.table(&junction.table), &junction.join.own, &links))
    }

    /// Returns the values of a node's key in the passed document, or those at some positions.
    fn key_of_document(&self, index: usize, positions: Option<&[usize]>) -> Links {
        let node = &self.plan.nodes[index];
        let Some(parent) = node.parent else {
            return self.syntax.passed_links(&self.plan.id);
        };
        let rows_above = self
            .junction_rows_of_document(index)
            .unwrap_or_else(|| self.rows_of_document(parent));
        match positions {
            Some(positions) => self
                .syntax
                .links_of(&pick(&node.join.other, positions), &rows_above),
            None => self.syntax.links_of(&node.join.other, &rows_above),
        }
    }

    /// Goes along a path backwards, from the passed document to the rows of the path's table.
    fn path_rows_of_document(&self, index: usize, path: &Path) -> String {
        let syntax = self.syntax;
        let mut links = match &path.end {
            PathEnd::Key(positions) => self.key_of_document(index, Some(positions)),
            PathEnd::PartOfId { positions, .. } => syntax.links_of(
                &pick(&self.plan.id, positions),
                &self.rows_of_document(index),
            ),
            PathEnd::Rows(matched) => syntax.links_of(matched, &self.rows_of_document(index)),
            PathEnd::Everything => return self.beside_passed_id(&syntax.table(&path.table)),
        };
        for hop in path.hops.iter().rev() {
            let mut rows = syntax.rows_among(&syntax.table(&hop.table), &hop.columns, &links);
            if let Some(step) = &hop.tree {
                rows = self.with_ancestors(&hop.table, step, &rows);
            }
            links = syntax.links_of(&hop.matched, &rows);
        }
        syntax.rows_among(&syntax.table(&path.table), &path.columns, &links)
    }

    /// Returns what follows FROM for a table's rows in `from`, and for all the rows above them.
    fn with_ancestors(&self, table: &TableName, step: &Join, from: &str) -> String {
        let upwards = Join {
            own: step.other.clone(),
            other: step.own.clone(),
        };
        let ids = self
            .syntax
            .links_with_descendants(table, &step.own, &upwards, from);
        self.syntax
            .rows_among(&self.syntax.table(table), &step.own, &ids)
    }

    /// Returns what follows FROM for all of some rows, in a statement that must take the id.
    fn beside_passed_id(&self, rows: &str) -> String {
        let Links(passed) = self.syntax.passed_links(&self.plan.id);
        format!("{rows} where exists ({passed})")
    }
}
