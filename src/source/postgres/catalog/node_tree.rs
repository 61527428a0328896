//! Reads a `pg_node_tree`, the text in which PostgreSQL stores a parsed expression.
//!
//! A node stands in braces, and has a tag followed by named fields. A field holds plain words,
//! another node, or a list of nodes in parentheses. In short, `NOT archived` is stored as:
//!
//! ```text
//! {BOOLEXPR :boolop not :args ({VAR :varno 1 :varattno 3 :location 11}) :location 7}
//! ```

/// The fields that say where in a statement a node stood, and not what the node means.
const POSITION_FIELDS: [&str; 5] = [
    ":location",
    ":list_start",
    ":list_end",
    ":varno",
    ":varnosyn",
];

#[derive(Debug, Default)]
pub struct TreeNode<'a> {
    pub tag: &'a str,
    /// The name of each field, followed by the field's plain words.
    words: Vec<&'a str>,
    children: Vec<Child<'a>>,
}

#[derive(Debug)]
struct Child<'a> {
    /// The name of the parent's field that holds the node.
    field: &'a str,
    node: TreeNode<'a>,
}

impl<'a> TreeNode<'a> {
    /// Parses the first node in `text`. Returns `None` if the text is not in the expected form.
    pub fn parse(text: &'a str) -> Option<Self> {
        // The nodes whose closing brace is still to come, from the outermost inwards.
        let mut open_nodes: Vec<Self> = Vec::new();

        let mut tokens = Tokens { rest: text };
        while let Some(token) = tokens.next() {
            match token {
                "{" => open_nodes.push(Self {
                    tag: tokens.next()?,
                    ..Self::default()
                }),
                "}" => {
                    let node = open_nodes.pop()?;
                    let Some(parent) = open_nodes.last_mut() else {
                        return Some(node);
                    };
                    let field = *parent.words.last()?;
                    parent.children.push(Child { field, node });
                }
                word => open_nodes.last_mut()?.words.push(word),
            }
        }
        None
    }

    /// Returns the word that follows a field's name, such as `not` for `:boolop`.
    pub fn value(&self, field: &str) -> Option<&'a str> {
        let position = self.words.iter().position(|word| *word == field)?;
        self.words.get(position + 1).copied()
    }

    /// Returns the value of the first of `fields` that the node has.
    pub fn first_value(&self, fields: &[&str]) -> Option<&'a str> {
        fields.iter().find_map(|field| self.value(field))
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().map(|child| &child.node)
    }

    /// Returns the nodes that one field holds.
    pub fn children_in(&self, field: &str) -> impl Iterator<Item = &Self> {
        self.children
            .iter()
            .filter(move |child| child.field == field)
            .map(|child| &child.node)
    }

    /// Returns this node and all its descendants, breadth first.
    pub fn all(&self) -> Vec<&Self> {
        let nodes = self.all_with_depths();
        nodes.into_iter().map(|(_, node)| node).collect()
    }

    /// Returns the nodes of `all`, each after the number of subqueries that the node lies within.
    pub fn all_with_depths(&self) -> Vec<(usize, &Self)> {
        let mut nodes = vec![(0, self)];
        let mut next = 0;
        while let Some(&(depth, node)) = nodes.get(next) {
            let child_depth = if node.tag == "QUERY" {
                depth + 1
            } else {
                depth
            };
            for child in node.children() {
                nodes.push((child_depth, child));
            }
            next += 1;
        }
        nodes
    }

    /// Splits a condition at each AND, and returns a text for each part.
    ///
    /// A part's text is the same wherever the part is written. The terms of a spec's `where` can
    /// therefore be compared with those of a partial index.
    pub fn terms(&self) -> Vec<String> {
        if self.value(":boolop") == Some("and") {
            return self.children().flat_map(Self::terms).collect();
        }
        let term = self.all().into_iter().map(Self::meaning).collect();
        vec![term]
    }

    /// Returns a text for this node alone, without its children and without `POSITION_FIELDS`.
    fn meaning(&self) -> String {
        let mut kept_words: Vec<&str> = Vec::new();
        for field in self.words.chunk_by(|_, next| !next.starts_with(':')) {
            let name = field[0];
            if !POSITION_FIELDS.contains(&name) {
                kept_words.extend(field);
            }
        }
        format!("{} {kept_words:?} {};", self.tag, self.children.len())
    }
}

/// The braces and the words of a text. Spaces and parentheses only separate words.
struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start_matches([' ', '(', ')']);
        let length = match text.chars().next()? {
            '{' | '}' => 1,
            _ => word_length(text),
        };

        let (token, rest) = text.split_at(length);
        self.rest = rest;
        Some(token)
    }
}

/// Returns the length in bytes of the word that `text` begins with. A bracket or a space inside a
/// name comes escaped with a backslash, and does not end the word.
fn word_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (position, character) in text.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            ' ' | '(' | ')' | '{' | '}' => return position,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_open_or_close_a_node() {
        let node =
            TreeNode::parse(r"({A :name \{x\ é\} :args ({B :n 1} {C :n 2}) :last {D}})").unwrap();
        assert_eq!(node.value(":name"), Some(r"\{x\ é\}"));
        assert_eq!(
            node.children_in(":args")
                .map(|child| child.tag)
                .collect::<Vec<_>>(),
            ["B", "C"]
        );
        assert_eq!(node.all().len(), 4);
    }

    #[test]
    fn terms_are_split_at_and_and_ignore_positions() {
        let text = "{BOOLEXPR :boolop and :args ({VAR :varno 1 :varattno 3 :location 7} \
                    {NULLTEST :arg {VAR :varno 2 :varattno 4} :location 9})}";
        assert_eq!(
            TreeNode::parse(text).unwrap().terms(),
            [
                r#"VAR [":varattno", "3"] 0;"#,
                r#"NULLTEST [":arg"] 1;VAR [":varattno", "4"] 0;"#
            ]
        );
    }
}
