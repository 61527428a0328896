//! Finds the tables in SQL that MySQL itself has printed.
//!
//! MySQL prints every table after FROM or JOIN, with its name in backticks, so no parser is needed.

use super::tokens::{self, LEXER};

/// The functions whose arguments can have a FROM.
const FUNCTIONS_WITH_FROM: &str = "extract substr substring trim";

/// Returns the parts of each name of a table, a view or a CTE.
pub fn table_names(sql: &str) -> Vec<Vec<String>> {
    let tokens = LEXER.split_checked(sql);
    let mut names = Vec::new();
    // For each open parenthesis, whether it belongs to one of those functions.
    let mut is_in_function = Vec::new();
    let mut expects_table = false;

    for (position, token) in tokens.iter().enumerate() {
        if token.is("(") {
            let before = position
                .checked_sub(1)
                .map(|before| tokens[before].text.to_lowercase());
            is_in_function
                .push(before.is_some_and(|word| tokens::is_among(&word, FUNCTIONS_WITH_FROM)));
            continue;
        }
        if token.is(")") {
            is_in_function.pop();
        }

        if expects_table && token.text.starts_with('`') {
            let mut parts = Vec::from_iter(tokens::name(token.text));
            if let [dot, name, ..] = &tokens[position + 1..]
                && dot.is(".")
            {
                parts.extend(tokens::name(name.text));
            }
            names.push(parts);
        }
        let begins_from_clause = token.is("from") && is_in_function.last() != Some(&true);
        expects_table = begins_from_clause || token.is("join") || token.is("straight_join");
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_told_from_columns() {
        let sql = "select extract(year from `p`.`d`) AS `y`,(select 1 from `x`.`b`) AS `s` \
                   from ((`x`.`a` `p` left join `w` on((`p`.`id` = `w`.`id`))) \
                   join json_table(`p`.`s`, '$[*]' columns (`e` int path '$')) `j`)";
        assert_eq!(table_names(sql), [&["x", "b"][..], &["x", "a"], &["w"]]);
    }
}
