//! Describes how the changes under a view or a query reach the documents.

use crate::{
    document::plan::{Column, Node, Path, PathEnd, Plan, TableName},
    source::text::list,
};

/// Returns a line for each path, each polled table and each comparison with the clock.
pub fn describe(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        let entry = &node.name;
        let following = &node.following;
        for path in &following.paths {
            let source = if path.is_declared { " (declared)" } else { "" };
            let way = describe_path(path, node, plan.own_key_columns(index));
            lines.push(format!("{}: {way}{source}", path.table));
        }
        for polled in &following.polled {
            lines.push(format!("{}: polled every {}", polled.table, polled.every));
        }
        for boundary in &following.boundaries {
            lines.push(format!(
                "the clock: entry {entry} changes as it passes {}",
                boundary.value.name
            ));
        }
        if let Some(every) = following.poll {
            lines.push(format!("entry {entry}: polled every {every}"));
        }
    }
    lines
}

/// Returns the equalities along a path, such as
/// `brands.id = products.brand_id, then products.id = product.id`.
fn describe_path(path: &Path, node: &Node, key: &[Column]) -> String {
    let mut steps = Vec::new();
    let mut arriving = values(&path.table, &path.columns);
    for hop in &path.hops {
        let below = if hop.tree.is_some() {
            " with all rows below"
        } else {
            ""
        };
        steps.push(format!(
            "{arriving} = {}{below}",
            values(&hop.table, &hop.matched)
        ));
        arriving = values(&hop.table, &hop.columns);
    }

    let matched: Vec<&Column> = match &path.end {
        PathEnd::Key(positions) | PathEnd::PartOfId { positions, .. } => {
            positions.iter().map(|&position| &key[position]).collect()
        }
        PathEnd::Rows(columns) => columns.iter().collect(),
        PathEnd::Everything => return "every document".into(),
    };
    let names = matched.iter().map(|column| column.name.clone()).collect();
    steps.push(format!(
        "{arriving} = {} of entry {}",
        as_row(names),
        node.name
    ));
    steps.join(", then ")
}

fn values(table: &TableName, columns: &[Column]) -> String {
    let values = columns.iter().map(|column| match &column.computed {
        Some(expression) if expression.reads.is_empty() => column.name.clone(),
        Some(_) => format!("{} of {}", column.name, table.name),
        None => format!("{}.{}", table.name, column.name),
    });
    as_row(values.collect())
}

fn as_row(mut values: Vec<String>) -> String {
    if values.len() == 1 {
        values.remove(0)
    } else {
        format!("({})", list(values))
    }
}
