//! The layout of the script that `indexpipe sql` prints.

/// Puts each section's statements under a comment that says why they are needed. Leaves out a
/// section that has no statements.
pub fn render(sections: &[(&str, Vec<String>)]) -> String {
    let mut rendered = Vec::new();
    for (why, statements) in sections {
        if !statements.is_empty() {
            rendered.push(format!("-- {why}\n{}\n", statements.join("\n")));
        }
    }
    rendered.join("\n")
}
