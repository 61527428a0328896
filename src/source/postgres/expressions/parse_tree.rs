//! PostgreSQL's own parse of an expression, and the facts that can be read from that parse.

use super::{functions::CalledFunction, nodes};
use crate::source::postgres::catalog::node_tree::TreeNode;

/// The parse of a view.
pub struct ParseTree<'a> {
    query: TreeNode<'a>,
    /// Whether the whole view is of interest. Otherwise it selects just one expression.
    is_whole_query: bool,
}

impl<'a> ParseTree<'a> {
    /// Reads the text of a view's `pg_node_tree`. Returns `None` if the text is not understood.
    pub fn new(text: &'a str) -> Option<Self> {
        let query = TreeNode::parse(text)?;
        Some(Self {
            query,
            is_whole_query: false,
        })
    }

    /// Does what `new` does, for a view of which every clause is to be judged.
    pub fn of_query(text: &'a str) -> Option<Self> {
        let query = TreeNode::parse(text)?;
        Some(Self {
            query,
            is_whole_query: true,
        })
    }

    /// Returns the OID of the table or the view at each place that reads one.
    pub fn relation_oids(&self) -> Vec<u32> {
        let relations = self.nodes().filter(|node| nodes::is_table_or_view(node));
        relations
            .filter_map(|node| node.value(":relid")?.parse().ok())
            .collect()
    }

    /// Returns the number of each column that is read, at any depth.
    pub fn column_numbers(&self) -> impl Iterator<Item = i32> {
        self.nodes().filter_map(nodes::column_number)
    }

    /// Returns every node of the expression, with those of its subqueries.
    pub fn nodes(&self) -> impl Iterator<Item = &TreeNode<'a>> {
        let topmost: Vec<&TreeNode> = if self.is_whole_query {
            vec![&self.query]
        } else {
            self.selected_values().collect()
        };
        topmost.into_iter().flat_map(TreeNode::all)
    }

    /// Returns true if the expression has a node with this tag.
    pub fn has_node(&self, tag: &str) -> bool {
        self.nodes().any(|node| node.tag == tag)
    }

    /// Returns the OIDs of the functions that the expression's nodes name.
    pub fn function_oids(&self) -> Vec<u32> {
        self.nodes().filter_map(nodes::function_oid).collect()
    }

    /// Returns the numbers of the columns that the expression reads of the entry's own table.
    pub fn table_column_numbers(&self) -> Vec<i32> {
        // The entry's table is the first item in FROM.
        let mut from_items = self
            .query
            .children_in(":jointree")
            .flat_map(TreeNode::children);
        let table_position = from_items.find_map(|item| item.value(":rtindex"));

        self.outer_variables()
            .into_iter()
            .filter(|variable| variable.value(":varno") == table_position)
            .filter_map(nodes::column_number)
            .collect()
    }

    pub fn reads_whole_row_or_system_column(&self) -> bool {
        self.outer_variables()
            .into_iter()
            .filter_map(nodes::column_number)
            .any(|number| number <= 0)
    }

    pub fn is_aggregate(&self) -> bool {
        self.has_flag(":hasAggs")
    }

    pub fn has_window_function(&self) -> bool {
        self.has_flag(":hasWindowFuncs")
    }

    pub fn returns_a_set(&self) -> bool {
        self.has_flag(":hasTargetSRFs")
    }

    /// Returns true unless the expression is known to give a value for every row.
    pub fn can_fail(&self, functions: &[CalledFunction]) -> bool {
        let has_fallible_node = !self.nodes().all(nodes::is_infallible);
        let has_fallible_function = !functions.iter().all(CalledFunction::is_infallible);
        has_fallible_node || has_fallible_function
    }

    /// Returns true if the expression is IMMUTABLE, and has no subquery.
    pub fn is_immutable(&self, functions: &[CalledFunction]) -> bool {
        // A date's text follows the session's settings, and no function in the tree shows that.
        let spells_a_date = self.nodes().any(nodes::casts_a_date_through_text);
        let has_subquery = self.has_node("SUBLINK");
        let has_keyword = self.has_node("SQLVALUEFUNCTION");
        functions.iter().all(CalledFunction::is_immutable)
            && !has_keyword
            && !has_subquery
            && !spells_a_date
    }

    /// Returns true if the expression turns text into a value of this type for each row.
    pub fn parses_text_as(&self, type_oid: u32) -> bool {
        self.nodes()
            .any(|node| nodes::parses_text_as(node, type_oid))
    }

    /// Returns the conditions that the expression joins with AND, in the form of [`Node::terms`].
    pub fn terms(&self) -> Vec<String> {
        self.selected_values().flat_map(TreeNode::terms).collect()
    }

    /// Returns the topmost node of each value in the view's select list.
    fn selected_values(&self) -> impl Iterator<Item = &TreeNode<'a>> {
        let select_list = self.query.children_in(":targetList");
        select_list.flat_map(TreeNode::children)
    }

    /// Returns the variables that read from the view's own FROM clause, and not from a subquery's.
    fn outer_variables(&self) -> Vec<&TreeNode<'a>> {
        let mut variables = Vec::new();
        for (depth, node) in self.selected_values().flat_map(TreeNode::all_with_depths) {
            // A variable says how many subqueries further out its FROM clause is.
            if node.value(":varlevelsup") == Some(&depth.to_string()) {
                variables.push(node);
            }
        }
        variables
    }

    fn has_flag(&self, field: &str) -> bool {
        self.query.value(field) == Some("true")
    }
}
