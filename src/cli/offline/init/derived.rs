//! Begins the root's entry for a view or a query: guesses its id, and declares what has no path.

use anyhow::{Result, bail};

use super::{entries::ROOT_NAME, names, yaml};
use crate::{
    api::{Entry, Follow, Span},
    document::{plan::Column, types::Kind},
    source::{Database, planner::Draft, schema::Table},
};

const POLL_EVERY: Span = Span::seconds(600);

/// Returns the columns that a query gives, as a table.
pub async fn outline_of_query(database: &Database, query: &str) -> Result<Table> {
    let entry = Entry {
        name: ROOT_NAME.into(),
        query: Some(query.into()),
        ..Entry::default()
    };
    Ok(database.inspection().outline(&entry).await??)
}

/// Returns the lines that give the root its id and make it followable. `query` is `None` for a view.
pub async fn lines(
    database: &Database,
    root: &Table,
    query: Option<&str>,
    has_id_format: bool,
) -> Result<Vec<String>> {
    let mut trial = Trial::new(database, root, query);
    let id = trial.guess_id().await?;
    let id_line = match id.as_slice() {
        [kind, id] => format!(
            "idFormat: {}   # each branch of the union has its own ids",
            yaml::scalar(&format!("{{{kind}}}_{{{id}}}"))
        ),
        _ => format!(
            "id: [{}]   # a guess: it must be unique, and never null",
            yaml::scalars(&id)
        ),
    };

    let mut lines = Vec::new();
    if !has_id_format {
        lines.push(id_line);
    }
    lines.extend(trial.declare_the_rest(&id).await?);
    Ok(lines)
}

/// Plans the root with one id after another.
struct Trial<'a> {
    database: &'a Database,
    root: &'a Table,
    entry: Entry,
}

impl<'a> Trial<'a> {
    fn new(database: &'a Database, root: &'a Table, query: Option<&str>) -> Self {
        let mut entry = Entry {
            name: ROOT_NAME.into(),
            query: query.map(String::from),
            ..Entry::default()
        };
        if query.is_none() {
            entry.table = root.written_name();
        }
        Self {
            database,
            root,
            entry,
        }
    }

    async fn draft(&self, id: &[String]) -> Result<Draft> {
        let entry = Entry {
            id: Some(id.to_vec()),
            columns: Some(id.to_vec()),
            ..self.entry.clone()
        };
        Ok(self.database.inspection().draft(&[entry], None).await?)
    }

    /// Returns the column of the id. In a union, a constant column for the kind comes before it.
    async fn guess_id(&self) -> Result<Vec<String>> {
        let Some(id) = likeliest_id(self.root) else {
            bail!("{} has no columns; select at least an id", self.root.name);
        };
        let alone = vec![id.clone()];
        if self.id_sources(&alone).await?.len() < 2 {
            return Ok(alone);
        }

        for column in &self.root.columns {
            let may_be_kind =
                matches!(column.ty.kind, Kind::Text | Kind::LooseText | Kind::Integer);
            if column.name == *id || !may_be_kind {
                continue;
            }
            let with_kind = vec![column.name.clone(), id.clone()];
            let sources = self.id_sources(&with_kind).await?;
            if !sources.is_empty() && sources.iter().all(|id| is_constant(&id[0])) {
                return Ok(with_kind);
            }
        }
        Ok(alone)
    }

    /// Returns, for each table that ids come from, the values that give those ids.
    async fn id_sources(&self, id: &[String]) -> Result<Vec<Vec<Column>>> {
        let plan = self.draft(id).await?.plan;
        let roots = plan.nodes.into_iter().filter_map(|node| node.derived);
        Ok(roots
            .flat_map(|root| root.id_sources)
            .map(|source| source.id)
            .collect())
    }

    /// Returns the lines without which the entry would be refused. Fails if no line can help.
    async fn declare_the_rest(&mut self, id: &[String]) -> Result<Vec<String>> {
        let draft = self.draft(id).await?;
        let mut lines = Vec::new();
        if draft.needs_poll {
            self.entry.poll = Some(POLL_EVERY);
            lines.push(format!(
                "poll: {POLL_EVERY}   # some changes give no event, so all documents are compared this often"
            ));
        }

        if !draft.tables_without_path.is_empty() {
            lines.push("follows:   # a change in one of these rebuilds every document; give a join where one holds".into());
        }
        for table in draft.tables_without_path {
            lines.push(format!(
                "  - {{table: {}, all: true}}",
                yaml::scalar(&table)
            ));
            self.entry.follows.get_or_insert_default().push(Follow {
                table,
                all: Some(true),
                ..Follow::default()
            });
        }

        if let Some(problem) = self.draft(id).await?.problems.first() {
            bail!("{problem}");
        }
        Ok(lines)
    }
}

/// Returns the column `id`, or else the first whose name ends in `id`, or else the first.
fn likeliest_id(root: &Table) -> Option<&String> {
    let columns = || root.columns.iter().map(|column| &column.name);
    let ends_in_id =
        columns().find(|name| name.ends_with("Id") || name.to_lowercase().ends_with("_id"));
    names::column_for(root, "id")
        .or(ends_in_id)
        .or(columns().next())
}

fn is_constant(value: &Column) -> bool {
    value
        .computed
        .as_ref()
        .is_some_and(|expression| expression.reads.is_empty())
}
