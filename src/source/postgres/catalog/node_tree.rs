//! Reads a `pg_node_tree`, the text in which PostgreSQL stores a parsed expression.

/// Fields that say where in a statement a node stood, and not what it means.
const INCIDENTAL: [&str; 5] = [
    ":location",
    ":list_start",
    ":list_end",
    ":varno",
    ":varnosyn",
];

#[derive(Debug, Default)]
pub struct Node<'a> {
    pub tag: &'a str,
    /// Its plain fields' names and values, in turn.
    words: Vec<&'a str>,
    /// Each with the name of the field that holds it.
    children: Vec<(&'a str, Node<'a>)>,
}

/// Brackets and spaces inside names come escaped.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    let ends_token = move |c: char| {
        let is_end = !escaped && matches!(c, ' ' | '(' | ')' | '{' | '}');
        escaped = !escaped && c == '\\';
        is_end
    };
    let pieces = text.split_inclusive(ends_token).flat_map(|piece| {
        let (word, last) = piece.split_at(piece.floor_char_boundary(piece.len() - 1));
        [word, last]
    });
    pieces.filter(|token| !["", " ", "(", ")"].contains(token))
}

impl<'a> Node<'a> {
    /// The first node in the text.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut open: Vec<Self> = Vec::new();
        let mut tokens = tokens(text);
        while let Some(token) = tokens.next() {
            match token {
                "{" => open.push(Self {
                    tag: tokens.next()?,
                    ..Self::default()
                }),
                "}" => {
                    let node = open.pop()?;
                    let Some(parent) = open.last_mut() else {
                        return Some(node);
                    };
                    parent.children.push((parent.words.last()?, node));
                }
                word => open.last_mut()?.words.push(word),
            }
        }
        None
    }

    pub fn value(&self, field: &str) -> Option<&'a str> {
        self.words
            .windows(2)
            .find(|pair| pair[0] == field)
            .map(|pair| pair[1])
    }

    /// The first of these fields that it has.
    pub fn first_value(&self, fields: &[&str]) -> Option<&'a str> {
        fields.iter().find_map(|field| self.value(field))
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().map(|(_, child)| child)
    }

    pub fn children_in(&self, field: &str) -> impl Iterator<Item = &Self> {
        self.children
            .iter()
            .filter(move |(name, _)| *name == field)
            .map(|(_, child)| child)
    }

    /// Itself and all below it.
    pub fn all(&self) -> Vec<&Self> {
        self.all_with_depths()
            .into_iter()
            .map(|(_, node)| node)
            .collect()
    }

    /// The same, each with the number of subqueries that it lies within.
    pub fn all_with_depths(&self) -> Vec<(usize, &Self)> {
        let mut nodes = vec![(0, self)];
        let mut next = 0;
        while let Some(&(depth, node)) = nodes.get(next) {
            nodes.extend(
                node.children()
                    .map(|child| (depth + usize::from(node.tag == "QUERY"), child)),
            );
            next += 1;
        }
        nodes
    }

    /// The conditions that AND joins, each as a text that is the same wherever the condition is written.
    pub fn terms(&self) -> Vec<String> {
        match self.value(":boolop") {
            Some("and") => self.children().flat_map(Self::terms).collect(),
            _ => vec![self.all().into_iter().map(Self::meaning).collect()],
        }
    }

    fn meaning(&self) -> String {
        let fields = self.words.chunk_by(|_, next| !next.starts_with(':'));
        let kept: Vec<_> = fields
            .filter(|field| !INCIDENTAL.contains(&field[0]))
            .flatten()
            .collect();
        format!("{} {kept:?} {};", self.tag, self.children.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_open_or_close_a_node() {
        let node =
            Node::parse(r"({A :name \{x\ é\} :args ({B :n 1} {C :n 2}) :last {D}})").unwrap();
        assert_eq!(node.value(":name"), Some(r"\{x\ é\}"));
        assert_eq!(
            node.children_in(":args")
                .map(|child| child.tag)
                .collect::<Vec<_>>(),
            ["B", "C"]
        );
        assert_eq!(node.all().len(), 4);
    }
}
