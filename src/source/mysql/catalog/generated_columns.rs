//! Finds the *base columns*, from which a generated column is made.
//!
//! A generated column changes with its base columns. So a plan that uses it uses them too.

use super::table::MySqlTable;
use crate::{document::plan::TableUse, source::mysql::expressions::tokens};

/// Adds the base columns of each generated column in use to the columns in use.
pub fn add_base_columns(used: &mut TableUse, table: &MySqlTable) {
    // A base column may be generated itself, but then it stands earlier in the table. So one pass
    // from the last column to the first finds them all.
    for column in table.outline.columns.iter().rev() {
        if !used.columns.contains_key(&column.name) {
            continue;
        }

        let expression = unescape(&table.details[&column.name].generation);
        let names = tokens::possible_columns(&expression);
        for base in &table.outline.columns {
            if names.contains(&base.name.to_lowercase()) {
                used.columns.insert(base.name.clone(), base.into());
            }
        }
    }
}

/// Turns an expression as the catalog shows it back into SQL.
fn unescape(shown: &str) -> String {
    shown.replace("\\'", "'")
}
