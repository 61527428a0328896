//! Makes boundaries of the comparisons with the clock in an entry's expressions and query.

use std::{mem, slice};

use super::{context::Planner, draft::IndexPurpose, joins::JoinedTable};
use crate::{
    api::{Entry, Reason},
    document::plan::{Boundary, BoundaryRows, Node},
    source::{schema::ClockComparison, sql::objections},
};

impl Planner<'_> {
    pub fn plan_boundaries(&mut self, node: &mut Node, entry: &Entry) {
        let clock = mem::take(&mut self.clock);
        node.following.has_other_clock_use = clock.has_other_use;

        for comparison in clock.comparisons {
            match self.boundary(&comparison, entry) {
                Some(boundary) if node.following.boundaries.contains(&boundary) => {}
                Some(boundary) => node.following.boundaries.push(boundary),
                None if self.is_polled => node.following.has_other_clock_use = true,
                None => {
                    let problem = format!(
                        "its comparison with {} {}",
                        comparison.value,
                        objections::reads_the_clock()
                    );
                    self.refuse(Reason::InvalidExpression, problem);
                }
            }
        }
    }

    /// Returns `None` if the row's side of a comparison is no value of one table's row.
    fn boundary(&mut self, comparison: &ClockComparison, entry: &Entry) -> Option<Boundary> {
        let written = match (&comparison.rows, &entry.through) {
            (BoundaryRows::Table(table), _) => self.read_table(table).written,
            (BoundaryRows::Junction, Some(through)) => &through.table,
            _ => entry.relation(),
        };
        let table = self.catalog.tables[written].as_ref().ok()?;
        let side = JoinedTable { written, table };

        let value = self
            .inferred_side(side, slice::from_ref(&comparison.value))?
            .pop()?;
        self.note_missing_index(side, slice::from_ref(&value), IndexPurpose::Clock);
        Some(Boundary {
            rows: comparison.rows.clone(),
            value,
            clock: comparison.clock.clone(),
        })
    }
}
